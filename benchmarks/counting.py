"""Count a corpus with coocdb and with GloVe in turn, compare every cell, and print the ratio.

    python benchmarks/counting.py CORPUS GLOVE_FOLDER [--cases plain harmonic-5 ...]

CORPUS has one document a line, in lower-case tokens between spaces, so that both see the same.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import measure
import numpy as np
from scipy.sparse import csr_array

import coocdb


@dataclass(frozen=True)
class Case:
    counting: str
    glove: str
    selection: dict = field(default_factory=dict)


CASES = {
    "plain": Case("--window 5", "-window-size 5 -distance-weighting 0"),
    **{
        f"harmonic-{n}": Case(f"--window {n} --weighting harmonic", f"-window-size {n}")
        for n in (5, 10, 15)
    },
    "one-sided": Case("--direction right", "-window-size 5 -distance-weighting 0 -symmetric 0"),
    "closed-gaps": Case(
        "--window 5", "-window-size 5 -distance-weighting 0", {"min_count": 5, "close_gaps": True}
    ),
}


def glove_matrix(folder: Path, word_index: dict[str, int]) -> csr_array:
    lines = (folder / "vocab.txt").read_text(encoding="utf-8").splitlines()
    if len(lines) != len(word_index):
        sys.exit(f"GloVe has {len(lines):,} words, coocdb {len(word_index):,}")
    places = np.array([0, *(word_index[line.split(" ")[0]] for line in lines)], np.int32)
    records = np.fromfile(folder / "cooccur.bin", np.dtype("<i4, <i4, <f8"))
    cells = records["f2"], (places[records["f0"]], places[records["f1"]])
    return csr_array(cells, shape=(len(lines), len(lines)))


def compare(store_path: Path, folder: Path, case: Case) -> str:
    with coocdb.open(store_path, read_only=True) as store:
        ours = store.matrix(**case.selection)
    theirs = glove_matrix(folder, ours.word_index)
    same_cells = all(
        np.array_equal(getattr(ours.csr, part), getattr(theirs, part))
        for part in ("indptr", "indices")
    )
    tolerance = 1e-6 if "harmonic" in case.counting else 0
    if not same_cells or not np.allclose(ours.csr.data, theirs.data, rtol=tolerance, atol=0):
        sys.exit(f"the counts differ: coocdb has {ours.csr.nnz:,} cells, GloVe {theirs.nnz:,}")
    return f"all {ours.csr.nnz:,} cells agree; they sum to {ours.csr.sum():,.0f}"


def run(case: Case, arguments: argparse.Namespace, folder: Path) -> None:
    store, ours, theirs = folder / "store.duckdb", [], []
    options = [*case.counting.split(), "--memory", arguments.memory, "--split", "lines"]
    min_count = case.selection.get("min_count", 1)
    for _ in range(arguments.runs):
        store.unlink(missing_ok=True)
        ours.append(measure.coocdb("add", store, arguments.corpus, *options))
        theirs.append(
            measure.glove_counts(
                arguments.glove, arguments.corpus, folder, *case.glove.split(), min_count=min_count
            )
        )
    if not case.selection:  # a selection is counted when it is read, so it is only compared
        mine, glove = measure.median(ours), measure.median(theirs)
        print(f"  coocdb {mine}   file {store.stat().st_size / 1e6:,.0f} MB\n  GloVe  {glove}")
        print(f"  coocdb is {glove.seconds / mine.seconds:.2f} times as fast")
    print(f"  {compare(store, folder, case)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("glove", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["plain"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--memory", default="2GB")
    arguments = parser.parse_args()
    for name in arguments.cases:
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            run(CASES[name], arguments, Path(folder))


if __name__ == "__main__":
    main()
