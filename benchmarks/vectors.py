"""Time and score `embed` beside gensim's skip-gram and CBOW, and GloVe's trainer.

python benchmarks/vectors.py CORPUS.txt [--glove FOLDER] [--peers skip-gram,cbow] [--dimensions 100]

The corpus has a document on each line, in lower case, with spaces between its tokens. Times run
from that file to saved vectors. The test sets are those that gensim ships.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Measurement, coocdb, glove_counts, process, seconds

from coocdb.runtime.parallel import CORES

MIN_COUNT = 5
ANALOGY_WORDS = 30_000
WORD2VEC = """
import sys
from gensim.models import Word2Vec
corpus, out, (sg, size, least, cores) = *sys.argv[1:3], map(int, sys.argv[3:])
model = Word2Vec(corpus_file=corpus, sg=sg, vector_size=size, min_count=least, workers=cores)
model.wv.save_word2vec_format(out, binary=True)
"""

# What it took, and the file of vectors that it gave.
Run = tuple[Measurement, Path]


def train_glove(glove: Path, counts: Path, vocabulary: Path, dimensions: int) -> Run:
    """Run `shuffle` and `glove` with the settings of GloVe's demo."""
    programs = (glove / "build" if (glove / "build").is_dir() else glove).resolve()
    folder, shuffled = counts.parent, counts.with_suffix(".shuffled")
    taken = process([programs / "shuffle", "-memory", 1, "-seed", 1], counts, shuffled, folder)
    files = ["-input-file", shuffled, "-vocab-file", vocabulary, "-save-file", folder / "glove"]
    settings = ["-vector-size", dimensions, "-iter", 15, "-x-max", 10, "-seed", 1]
    taken += process([programs / "glove", *files, *settings, "-threads", CORES, "-write-header", 1])
    return taken, folder / "glove.txt"


def read_vectors(path: Path):
    from gensim.models import KeyedVectors

    return KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin")


def scores(path: Path) -> str:
    from gensim.test.utils import datapath

    vectors = read_vectors(path)
    similarity = [
        vectors.evaluate_word_pairs(datapath(name))[1].statistic
        for name in ("wordsim353.tsv", "simlex999.txt")
    ]
    analogies, _ = vectors.evaluate_word_analogies(datapath("questions-words.txt"), ANALOGY_WORDS)
    return "".join(f"{score:11.3f}" for score in (*similarity, analogies))


def embed(store: Path, name: str, *options: object) -> Run:
    out = store.with_name(f"{name}.bin")
    return coocdb("embed", store, "--out", out, *options), out


def refreshes(corpus: Path, folder: Path, *options: object) -> tuple[dict[str, Run], Path]:
    """Embed 99% of the lines, add the rest, and embed again. Also gives the earlier vectors."""
    most, rest = folder / "most.txt", folder / "rest.txt"
    with corpus.open("rb") as lines, most.open("wb") as first, rest.open("wb") as second:
        for number, line in enumerate(lines):
            (first if number % 100 else second).write(line)
    store, indexed = folder / "growing.duckdb", folder / "indexed.duckdb"
    coocdb("add", store, most, "--split", "lines")
    _, earlier = embed(store, "earlier", *options)
    coocdb("add", store, rest, "--split", "lines")
    shutil.copy(store, indexed)
    coocdb("index", "add", indexed, "wide", "--window", 8, "--weighting", "harmonic")
    runs = {
        "embed, cold": embed(store, "cold", "--where", "true", *options),
        "refresh": embed(store, "refreshed", *options),
        "refresh, index": embed(indexed, "indexed", *options),
    }
    return runs, earlier


def print_runs(runs: dict[str, Run]) -> None:
    first, _ = next(iter(runs.values()))
    headings = "".join(f"{name:>11}" for name in ("WordSim", "SimLex", "analogies"))
    print(f"\n{'':16}{'time':>9}{'memory':>10}{'ratio':>8}{headings}")
    for name, (taken, path) in runs.items():
        print(f"{name:16}{taken}{taken.seconds / first.seconds:8.2f}{scores(path)}", flush=True)


def print_stability(earlier_path: Path, later_path: Path) -> None:
    earlier, later = read_vectors(earlier_path), read_vectors(later_path)
    words = [word for word in later.index_to_key[:10_000] if word in earlier]
    cosines = [earlier.get_vector(word, True) @ later.get_vector(word, True) for word in words]
    print(f"\nmean cosine of the {len(words):,} commonest words across it: {np.mean(cosines):.4f}")


def print_search_time(path: Path) -> None:
    from coocdb import Store

    with Store(path, read_only=True) as store:
        word = store.vectors().words[0]
        print(f"similar, in an open store: {seconds(lambda: store.similar(word), 21) * 1e3:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--glove", type=Path, help="the folder of a built Stanford GloVe")
    parser.add_argument("--peers", default="skip-gram,cbow", help="which of gensim's to train")
    parser.add_argument("--dimensions", type=int, default=100)
    arguments = parser.parse_args()
    corpus, dimensions = arguments.corpus.resolve(), arguments.dimensions
    options = "--dimensions", dimensions, "--min-count", MIN_COUNT
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        adding = coocdb("add", store := folder / "store.duckdb", corpus, "--split", "lines")
        embedding, out = embed(store, "coocdb", *options)
        runs = {"add + embed": (adding + embedding, out)}
        for skips, name in enumerate(("cbow", "skip-gram")):
            if name in arguments.peers.split(","):
                values = corpus, (out := folder / f"{name}.bin"), skips, dimensions, MIN_COUNT
                runs[name] = process([sys.executable, "-c", WORD2VEC, *values, CORES]), out
        if glove := arguments.glove:
            counting = glove_counts(glove, corpus, folder, "-window-size", 10, min_count=MIN_COUNT)
            files = folder / "cooccur.bin", folder / "vocab.txt"
            training, out = train_glove(glove, *files, dimensions)
            runs["GloVe"] = counting + training, out
        if "skip-gram" in runs:
            ratio = runs["skip-gram"][0].seconds / runs["add + embed"][0].seconds
            print(f"add {adding}, embed {embedding}")
            print(f"together {ratio:.1f} times as fast as skip-gram (target: 25)", flush=True)
        later_runs, earlier = refreshes(corpus, folder, *options)
        # Scoring comes last, or its memory would count towards the peaks.
        print_runs(runs)
        print("\nAfter adding the last 1% of the lines:", end="")
        print_runs(later_runs)
        print_stability(earlier, later_runs["refresh"][1])
        print_search_time(store)


if __name__ == "__main__":
    main()
