"""The SVD and word vectors: their time and their quality."""

import shutil
from pathlib import Path

import numpy as np

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import CORES, cli, once, python, timed

DIMENSIONS, MIN_COUNT = 100, 5
EMBED = "--dimensions", DIMENSIONS, "--min-count", MIN_COUNT
SKIP_GRAM = f"""import sys
from gensim.models import Word2Vec
options = dict(sg=1, vector_size={DIMENSIONS}, min_count={MIN_COUNT}, workers={CORES})
Word2Vec(corpus_file=sys.argv[1], **options).wv.save_word2vec_format("gensim.bin", binary=True)"""


def ppmi_matrix(run) -> coocdb.Matrix:
    with coocdb.open(run.store(), read_only=True) as store:
        return store.matrix(values="ppmi", min_count=MIN_COUNT)


@case("english.tok.txt", headline=True)
def svd(run):
    """`Matrix.svd` of the PPMI matrix."""
    yield Figure("`Matrix.svd`", once(ppmi_matrix(run).svd, DIMENSIONS))


@case("english.tok.txt", repeats=1)
def svd_peers(run):
    """That SVD against SciPy's, which is exact, and scikit-learn's."""
    from scipy.sparse.linalg import svds
    from sklearn.utils.extmath import randomized_svd

    def solve(singular_values) -> tuple[float, float]:
        """Return the seconds of a solver, and the sum of the squares of its singular values."""
        found = []
        return once(lambda: found.append(singular_values())), (found[0] ** 2).sum()

    matrix = ppmi_matrix(run)
    ours = solve(lambda: matrix.svd(DIMENSIONS).singular_values)
    exact = solve(lambda: svds(matrix.csr, DIMENSIONS, solver="propack", rng=0)[1])
    randomized = solve(lambda: randomized_svd(matrix.csr, DIMENSIONS, n_iter=5, random_state=0)[1])
    for name, peer in (("SciPy's PROPACK", exact), ("`randomized_svd`", randomized)):
        yield Figure(f"Time, against {name}", ours[0], peer[0])
        shares = ours[1] / exact[1], peer[1] / exact[1]
        yield Figure(f"Share of the exact Σσ², against {name}", *shares, unit="score")


def scores(path: str) -> dict[str, float]:
    """Score a word2vec file on the test sets that come with gensim."""
    from gensim.models import KeyedVectors
    from gensim.test.utils import datapath

    vectors = KeyedVectors.load_word2vec_format(path, binary=True)
    analogies, _ = vectors.evaluate_word_analogies(datapath("questions-words.txt"), 30_000)
    return {
        "WordSim-353": vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))[1].statistic,
        "SimLex-999": vectors.evaluate_word_pairs(datapath("simlex999.txt"))[1].statistic,
        "Google analogies": analogies,
    }


@case("english.tok.txt", "gensim's skip-gram", repeats=1)
def vectors(run):
    """From a text file to saved word vectors."""
    ours = run.add() + cli("embed", "store.duckdb", "--out", "ours.bin", *EMBED)
    peer, peer_scores = run.peer(
        "skip-gram", lambda: (python(SKIP_GRAM, run.corpus), scores("gensim.bin"))
    )
    yield Figure("`add` and `embed`", ours, peer, times_as_fast=25)
    for name, score in scores("ours.bin").items():
        yield Figure(name, score, peer_scores[name], unit="score")


@case("english.tok.txt", "A cold `embed`", repeats=1)
def refresh(run):
    """`embed` again after 1% more documents."""
    lines = run.lines()
    most = "\n".join(line for number, line in enumerate(lines) if number % 100)
    Path("most.txt").write_text(most, encoding="utf-8")
    Path("rest.txt").write_text("\n".join(lines[::100]), encoding="utf-8")
    cli("add", "store.duckdb", "most.txt", "--split", "lines")
    cli("embed", "store.duckdb", "--out", "earlier.npz", *EMBED)
    cli("add", "store.duckdb", "rest.txt", "--split", "lines")
    shutil.copy("store.duckdb", "indexed.duckdb")
    cli("index", "add", "indexed.duckdb", "wide", "--window", 8, "--weighting", "harmonic")
    cold = cli("embed", "store.duckdb", "--where", "true", "--out", "cold.npz", *EMBED)
    yield Figure("A refresh", cli("embed", "store.duckdb", *EMBED), cold)
    yield Figure("A refresh from an index", cli("embed", "indexed.duckdb", *EMBED), cold)
    earlier = coocdb.load("earlier.npz")
    with coocdb.open("store.duckdb", read_only=True) as store:
        later = store.vectors()
        yield Figure("`similar`, in an open store", timed(store.similar, later.words[0]))
    pairs = [(earlier[word], later[word]) for word in later.words[:10_000] if word in earlier]
    cosine = np.mean([a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs])
    yield Figure("Mean cosine with the earlier vectors", float(cosine), unit="score")
