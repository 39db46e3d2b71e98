"""How long questions take in an open store, beside adding the corpus and beside GloVe.

    python benchmarks/questions.py CORPUS GLOVE_FOLDER

CORPUS has one document a line.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import measure

import coocdb
from coocdb.options.query import MEASURES


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("glove", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "store.duckdb")
        plain = "-window-size", 5, "-distance-weighting", 0
        glove = measure.glove_counts(arguments.glove, arguments.corpus, folder, *plain).seconds
        add = measure.coocdb("add", path, arguments.corpus, "--split", "lines").seconds
        print(f"GloVe counts in {glove:.2f} s; add takes {add:.2f} s")
        with coocdb.open(path, read_only=True) as store:
            vocabulary = store.sql("FROM vocabulary")["word"].to_pylist()
            words = [vocabulary[rank] for rank in (0, 10, 100, 1000, len(vocabulary) // 2)]
            print(f"Milliseconds for {', '.join(words)}")
            for label, ask in {
                "a row of counts": lambda word: store.sql("FROM counts WHERE word = ?", [word]),
                "top 20 collocates": partial(store.collocates, limit=20),
                "20 lines of kwic": partial(store.kwic, limit=20),
            }.items():
                times = [measure.seconds(partial(ask, word), 9) * 1000 for word in words]
                print(f"  {label:20}" + "".join(f"{each:7.1f}" for each in times))
            tops = {
                by: measure.seconds(partial(store.pairs, by=by, limit=20), 3)
                for by in ("count", *MEASURES)
            }
            print("Top 20 pairs: " + ", ".join(f"{by} {each:.2f} s" for by, each in tops.items()))
            one_percent = "hash(id) % 100 = 0"
            for label, call in {
                "recount, to collocates": partial(store.collocates, words[3], where="true"),
                "recount, to a matrix": partial(store.matrix, where="true"),
                "1% slice, to collocates": partial(store.collocates, words[3], where=one_percent),
                "1% slice, to a matrix": partial(store.matrix, where=one_percent),
            }.items():
                seconds = measure.seconds(call, 5)
                print(f"{label:26}{seconds:6.3f} s  {seconds / add:.1%} of add")
        exports = [measure.coocdb("export", path, folder / f"{n}.npz") for n in range(3)]
        export = measure.median(exports)
        share = f"{export.seconds / glove:.0%} of GloVe (target: 15%)"
        print(f"export to .npz, whole process {export}  {share}")
        bare, whole = [], []
        for _ in range(9):
            bare.append(measure.process([sys.executable, "-c", "import duckdb, pyarrow"]))
            whole.append(measure.coocdb("collocates", path, words[3]))
        ours, imports = measure.median(whole).seconds, measure.median(bare).seconds
        print(f"collocates, whole process {ours:.3f} s  {ours / imports:.2f}x the bare imports")


if __name__ == "__main__":
    main()
