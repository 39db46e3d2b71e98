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

JOBS = {
    "documents to a CSR of document co-occurrence": (
        "scikit-learn",
        f"""import coocdb, sys
store = coocdb.open(sys.argv[2], context="document", pattern=r"{PATTERN}")
store.add_files(sys.argv[1]); store.matrix().csr""",
        f"""{READ}
from sklearn.feature_extraction.text import CountVectorizer
x = CountVectorizer(binary=True).fit_transform(texts); (x.T @ x).tocsr()""",
    ),
    "documents to the top bigrams by log-likelihood": (
        "NLTK",
        """import coocdb, sys
store = coocdb.open(sys.argv[2], window=1, direction="right")
store.add_files(sys.argv[1]); store.pairs(by="log_likelihood", limit=20)""",
        f"""{READ}
import re
from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder
finder = BigramCollocationFinder.from_documents(re.findall(r"\\w+", t.lower()) for t in texts)
finder.nbest(BigramAssocMeasures.likelihood_ratio, 20)""",
    ),
}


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


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("documents", type=Path)
    documents = parser.parse_args().documents
    with tempfile.TemporaryDirectory() as folder:
        for number, (job, (peer, our_script, their_script)) in enumerate(JOBS.items()):
            path, ours, theirs = Path(folder, f"{number}.duckdb"), [], []
            for _ in range(RUNS):
                path.unlink(missing_ok=True)
                ours.append(measure.process([sys.executable, "-c", our_script, documents, path]))
                theirs.append(measure.process([sys.executable, "-c", their_script, documents]))
            mine, other = measure.median(ours), measure.median(theirs)
            print(f"{job}\n  {'coocdb':13}{mine}\n  {peer:13}{other}")
            print(f"  coocdb is {other.seconds / mine.seconds:.2f} times as fast")
            if peer == "scikit-learn":
                with coocdb.open(path, read_only=True) as store:
                    stored = measure.seconds(store.matrix, RUNS)
                    ratio = other.seconds / stored
                    print(
                        f"  the stored index answers in {stored:.2f} s: {ratio:.1f} times as fast"
                    )
                    check_agreement(documents, store)


if __name__ == "__main__":
    main()
