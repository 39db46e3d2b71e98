"""Stanford GloVe's counting programs, as a peer and as a check of every cell."""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import coocdb
from benchmarks.measure import Usage, expect, process
from benchmarks.run import Run

UNWEIGHTED = "-distance-weighting 0"


def glove_counts(run: Run, options: str = UNWEIGHTED) -> Usage | None:
    """Measure `vocab_count` and `cooccur` on the corpus. Return None without --glove."""
    if run.glove is None:
        return None
    programs = run.glove / "build" if (run.glove / "build").is_dir() else run.glove
    vocabulary, cells = _outputs(run, options)

    def count() -> Usage:
        words = process(
            programs / "vocab_count", "-min-count", 1, stdin=run.corpus, stdout=vocabulary
        )
        settings = ["-memory", 1, "-window-size", 5, "-verbose", 0, *options.split()]
        if len(vocabulary.read_bytes().splitlines()) < 4000:
            settings += ["-max-product", 6]  # with few words, GloVe would double its first record
        return words + process(
            programs / "cooccur",
            "-vocab-file",
            vocabulary,
            *settings,
            stdin=run.corpus,
            stdout=cells,
        )

    return run.peer(f"GloVe {options}", count)


def expect_gloves_cells(run: Run, store_path: str, options: str = UNWEIGHTED) -> None:
    """Check that the store holds exactly the cells that `glove_counts` found."""
    vocabulary, cells = _outputs(run, options)
    with coocdb.open(store_path, read_only=True) as store:
        ours = store.matrix()
    words = [line.split(" ")[0] for line in vocabulary.read_text(encoding="utf-8").splitlines()]
    expect(set(words) == set(ours.words), "GloVe has other words")
    rows = np.array(
        [0, *(ours.word_index[word] for word in words)], np.int32
    )  # GloVe counts from 1
    records = np.fromfile(cells, np.dtype("<i4, <i4, <f8"))
    theirs = csr_array((records["f2"], (rows[records["f0"]], rows[records["f1"]])), ours.shape)
    tolerance = 0 if UNWEIGHTED in options else 1e-6
    expect(
        np.array_equal(ours.csr.indptr, theirs.indptr)
        and np.array_equal(ours.csr.indices, theirs.indices)
        and np.allclose(ours.csr.data, theirs.data, rtol=tolerance, atol=0),
        f"the counts differ: coocdb has {ours.csr.nnz:,} cells, and GloVe {theirs.nnz:,}",
    )


def _outputs(run: Run, options: str) -> tuple[Path, Path]:
    folder = run.folder_for("GloVe", options)
    return folder / "vocab.txt", folder / "cooccur.bin"
