"""From a file to its counts, against other tools."""

from pathlib import Path

import coocdb
from benchmarks.case import Figure, case
from benchmarks.glove import UNWEIGHTED, expect_gloves_cells, glove_counts
from benchmarks.measure import expect, python, timed

READ_TEXTS = "import json, sys; texts = [json.loads(line)['text'] for line in open(sys.argv[1])]"
# The pattern is scikit-learn's default.
OUR_CSR = r"""import coocdb, sys
store = coocdb.open("csr.duckdb", context="document", pattern=r"\b\w\w+\b")
store.add_files(sys.argv[1]); store.matrix().csr"""
SCIKIT_LEARN_CSR = f"""{READ_TEXTS}
from sklearn.feature_extraction.text import CountVectorizer
x = CountVectorizer(binary=True).fit_transform(texts); (x.T @ x).tocsr()"""
OUR_BIGRAMS = """import coocdb, sys
store = coocdb.open("bigrams.duckdb", window=1, direction="right")
store.add_files(sys.argv[1]); store.pairs(by="log_likelihood", limit=20)"""
NLTK_BIGRAMS = rf"""{READ_TEXTS}
import re
from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder
finder = BigramCollocationFinder.from_documents(re.findall(r"\w+", t.lower()) for t in texts)
finder.nbest(BigramAssocMeasures.likelihood_ratio, 20)"""


def against_glove(run, label, times_as_fast, ours="", theirs=UNWEIGHTED) -> Figure:
    """Count with both tools, each with its own options. The first run also compares the cells."""
    added, glove = run.add(*ours.split()), glove_counts(run, theirs)
    if glove and run.repeat == 0 and run.side == "current":
        expect_gloves_cells(run, "store.duckdb", theirs)
    return Figure(label, added, glove, times_as_fast=times_as_fast)


def store_size() -> Figure:
    return Figure("The store's size", Path("store.duckdb").stat().st_size, unit="bytes")


@case("english.tok.txt", "GloVe", headline=True)
def counting(run):
    """`add` with a window of 5."""
    yield (added := against_glove(run, "`add`", 4))
    yield Figure("Its peak memory", added.value.peak_bytes, unit="bytes", at_most=500e6)
    yield store_size()


@case("english.tok.txt", "GloVe")
def counting_options(run):
    """`add` with other weights, a one-sided window, and little memory."""
    yield against_glove(run, "Harmonic weights", 4, "--weighting harmonic", "")
    one_sided = "--direction right", f"{UNWEIGHTED} -symmetric 0"
    yield against_glove(run, "A one-sided window", 3.5, *one_sided)
    peak = run.add("--memory", "500MB").peak_bytes
    yield Figure("Peak memory with `--memory 500MB`", peak, unit="bytes", at_most=625e6)


@case("languages.tok.txt", "GloVe")
def counting_languages(run):
    """`add` of a small corpus with a large vocabulary."""
    yield against_glove(run, "`add`", 4)
    yield store_size()


@case("english-x10.tok.txt", "GloVe", repeats=1)
def counting_x10(run):
    """`add` of 137 million tokens."""
    yield against_glove(run, "`add`", 5)
    yield store_size()


@case("reuters.jsonl", "scikit-learn")
def document_matrix(run):
    """From a file to a CSR matrix of the words that share documents."""
    peer = run.peer("scikit-learn", lambda: python(SCIKIT_LEARN_CSR, run.corpus))
    yield Figure("From the file", python(OUR_CSR, run.corpus), peer, times_as_fast=2)
    with coocdb.open("csr.duckdb", read_only=True) as store:
        yield Figure("From the index of an open store", timed(store.matrix), peer)
        if run.repeat == 0:
            expect_scikit_learns_matrices(store)


def expect_scikit_learns_matrices(store: coocdb.Store) -> None:
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    texts = store.sql("SELECT text FROM documents")["text"].to_pylist()
    terms = CountVectorizer().fit_transform(texts)
    for theirs, options in (
        (terms.sign().T @ terms.sign(), {"include_self": True}),
        (terms, {"rows": "documents"}),
        (TfidfTransformer().fit_transform(terms), {"rows": "documents", "values": "tfidf"}),
    ):
        difference = abs(store.matrix(order="word", **options).csr - theirs).max()
        expect(difference < 1e-12, f"the matrix with {options} differs from scikit-learn's")


@case("reuters.jsonl", "NLTK")
def bigrams(run):
    """From a file to the top bigrams by log-likelihood."""
    peer = run.peer("NLTK", lambda: python(NLTK_BIGRAMS, run.corpus))
    yield Figure("The top 20 bigrams", python(OUR_BIGRAMS, run.corpus), peer)
