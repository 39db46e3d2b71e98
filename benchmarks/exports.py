"""Time each matrix format, and train GloVe from an exported .bin.

python benchmarks/exports.py CORPUS.txt [--glove FOLDER] [--words oil,king,three]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from measure import coocdb, seconds
from vectors import MIN_COUNT, read_vectors, train_glove

from coocdb import Store

FORMATS = (".npz", ".mtx", ".parquet", ".csv", ".tsv", ".bin", ".graphml")


def time_formats(store: Path) -> None:
    """`export` is a whole process; `save` is the writing alone, of a matrix in memory."""
    paths = [store.with_name(f"matrix{extension}") for extension in FORMATS]
    exports = []
    for path in paths:  # before the matrix is loaded, whose memory would count towards the peaks
        exports.append(coocdb("export", store, path))
        path.unlink()
    with Store(store, read_only=True) as opened:
        counts = opened.matrix()
    ppmi = counts.ppmi()
    print(f"{counts}\n\n{'':10}{'export':>9}{'memory':>10}{'size':>11}   million cells/s of save")
    print(f"{'counts':>54}{'ppmi':>8}")
    for path, export in zip(paths, exports, strict=True):
        rates = f"{counts.csr.nnz / seconds(partial(counts.save, path)) / 1e6:14.1f}"
        size = path.stat().st_size
        path.unlink()
        if path.suffix != ".bin":
            rates += f"{ppmi.csr.nnz / seconds(partial(ppmi.save, path)) / 1e6:8.1f}"
            path.unlink()
        print(f"{path.suffix:10}{export}{size / 1e6:8.0f} MB{rates}", flush=True)


def show_glove_neighbours(store: Path, glove: Path, words: list[str]) -> None:
    counts = store.with_name("counts.bin")
    as_glove_counts = "--weighting", "harmonic", "--window", 10, "--close-gaps"
    coocdb("export", store, counts, "--min-count", MIN_COUNT, *as_glove_counts)
    _, path = train_glove(glove, counts, counts.with_suffix(".vocab.txt"), 50)
    vectors = read_vectors(path)
    print("\nNeighbours by GloVe, trained from the .bin:")
    for word in filter(vectors.has_index_for, words):
        print(f"{word:10}{', '.join(near for near, _ in vectors.most_similar(word, topn=6))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a text file with a document on each line")
    parser.add_argument("--glove", type=Path, help="the folder of a built Stanford GloVe")
    parser.add_argument("--words", default="oil,king,three,monday", help="to show neighbours of")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store.duckdb")
        coocdb("add", store, arguments.corpus, "--split", "lines")
        time_formats(store)
        if arguments.glove:
            show_glove_neighbours(store, arguments.glove, arguments.words.split(","))


if __name__ == "__main__":
    main()
