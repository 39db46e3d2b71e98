"""Whole jobs beside scikit-learn and NLTK, whole process against whole process.

python benchmarks/peers.py DOCUMENTS.jsonl
"""

import argparse
import sys
import tempfile
from pathlib import Path

import measure

import coocdb

PATTERN = r"\b\w\w+\b"  # scikit-learn's default
READ = "import json, sys; texts = [json.loads(line)['text'] for line in open(sys.argv[1])]"
RUNS = 5

CSR = f"""import coocdb, sys
store = coocdb.open(*sys.argv[2:], context="document", pattern=r"{PATTERN}")
store.add_files(sys.argv[1]); store.matrix().csr"""
SCIKIT_LEARN = f"""{READ}
from sklearn.feature_extraction.text import CountVectorizer
x = CountVectorizer(binary=True).fit_transform(texts); (x.T @ x).tocsr()"""
BIGRAMS = """import coocdb, sys
store = coocdb.open(*sys.argv[2:], window=1, direction="right")
store.add_files(sys.argv[1]); store.pairs(by="log_likelihood", limit=20)"""
NLTK = f"""{READ}
import re
from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder
finder = BigramCollocationFinder.from_documents(re.findall(r"\\w+", t.lower()) for t in texts)
finder.nbest(BigramAssocMeasures.likelihood_ratio, 20)"""


def check_agreement(documents: Path, store: coocdb.Store) -> None:
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    vectorizer = CountVectorizer()
    terms = vectorizer.fit_transform(store.sql("SELECT text FROM documents")["text"].to_pylist())
    held = terms.sign()
    together = (held.T @ held).tocsr()
    expected = {
        "document co-occurrence": (together, {"include_self": True}),
        "document-term matrix": (terms, {"rows": "documents"}),
        "TF-IDF": (
            TfidfTransformer().fit_transform(terms),
            {"rows": "documents", "values": "tfidf"},
        ),
    }
    for name, (theirs, options) in expected.items():
        difference = abs(store.matrix(order="word", **options).csr - theirs).max()
        if difference > 1e-12:
            sys.exit(f"{name} of {documents} differs from scikit-learn's by {difference}")
        print(f"  {name} agrees with scikit-learn")


def race(ours: str, peer: str, theirs: str, documents: Path, store: Path) -> float:
    """Returns the peer's time. The peer keeps nothing, as a store in memory does."""
    arguments = {
        peer: [theirs, documents],
        "store in a file": [ours, documents, store],
        "store in memory": [ours, documents],
    }
    runs = {name: [] for name in arguments}
    for _ in range(RUNS):
        store.unlink(missing_ok=True)
        for name, words in arguments.items():
            runs[name].append(measure.process([sys.executable, "-c", *words]))
    other = measure.median(runs[peer]).seconds
    for name, each in runs.items():
        taken = measure.median(each)
        print(f"  {name:16}{taken}  {other / taken.seconds:.2f} times as fast")
    return other


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("documents", type=Path)
    documents = parser.parse_args().documents
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "store.duckdb")
        print("documents to a CSR of document co-occurrence (target: twice as fast)")
        other = race(CSR, "scikit-learn", SCIKIT_LEARN, documents, path)
        with coocdb.open(path, read_only=True) as store:
            stored = measure.seconds(store.matrix, RUNS)
            ratio = other / stored
            print(f"  the stored index answers in {stored:.2f} s: {ratio:.1f} times as fast")
            check_agreement(documents, store)
        print("documents to the top bigrams by log-likelihood")
        race(BIGRAMS, "NLTK", NLTK, documents, path)


if __name__ == "__main__":
    main()
