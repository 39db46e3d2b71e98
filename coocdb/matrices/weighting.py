"""Turning counts into other values: binary, PPMI and TF-IDF."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.errors import OptionError
from coocdb.matrices.blocks import for_each_cell, with_first_rows, with_values
from coocdb.matrices.stream import Margins, MatrixStream
from coocdb.options.query import MatrixOptions
from coocdb.runtime.parallel import threads

# Takes a block and the rows that it covers, and returns the new value of each of its cells.
Weigh = Callable[[csr_array, slice], NDArray[Any]]


def as_binary(stream: MatrixStream) -> MatrixStream:
    """Put 1 in every cell that is not zero."""
    return reweighed(stream, lambda block, _: np.ones(block.nnz, np.int64), values="binary")


def as_ppmi(stream: MatrixStream, smoothing: float = 1, shift: float = 1) -> MatrixStream:
    """Turn counts into max(0, PMI - log2(shift)), with the column sums raised to `smoothing`.

    Both options are those of Levy, Goldberg and Dagan (2015).
    """
    # The options are made only to check the two numbers.
    MatrixOptions(values="ppmi", smoothing=smoothing, shift=shift)
    stream, margins = with_margins(stream)
    columns = margins.columns
    if smoothing != 1 and margins.all_columns.any():
        # The smoothed sums are scaled so that, with the hidden columns, they keep their total.
        sums = margins.all_columns[margins.all_columns > 0]
        columns = columns**smoothing * (sums.sum() / (sums**smoothing).sum())

    def weigh(block: csr_array, rows: slice) -> NDArray[np.float64]:
        # There is only one division, so that a count equal to its expectation gives exactly 0.
        ratio: NDArray[np.float64] = block.data * float(margins.total)
        ratio /= for_each_cell(block, margins.rows[rows] * shift) * columns[block.indices]
        return np.log2(np.maximum(ratio, 1, out=ratio), out=ratio)

    return reweighed(stream, weigh, values="ppmi", smoothing=float(smoothing), shift=float(shift))


def as_tfidf(stream: MatrixStream) -> MatrixStream:
    """Turn counts into TF-IDF as scikit-learn does, with a smoothed IDF and rows of length 1."""
    stream = replace(stream, blocks=list(stream.blocks))
    document_frequencies = np.zeros(len(stream.contexts))
    for block in stream.blocks:
        document_frequencies += np.bincount(block.indices, minlength=len(document_frequencies))
    idf = np.log((1 + len(stream.words)) / (1 + document_frequencies)) + 1

    def weigh(block: csr_array, _: slice) -> NDArray[np.float64]:
        values: NDArray[np.float64] = block.data * idf[block.indices]
        values /= for_each_cell(block, np.sqrt(with_values(block, values**2).sum(axis=1)))
        return values

    return reweighed(stream, weigh, values="tfidf")


def with_margins(stream: MatrixStream) -> tuple[MatrixStream, Margins]:
    """Return the stream and its margins.

    A stream without margins is read into memory and summed, so use the stream that is returned.
    """
    if stream.margins is not None:
        return stream, stream.margins
    blocks = list(stream.blocks)
    rows, columns = np.zeros(len(stream.words)), np.zeros(len(stream.contexts))
    for first, block in with_first_rows(blocks):
        if (block.data < 0).any():
            raise OptionError("PPMI needs counts, but this matrix has negative values")
        rows[first : first + block.shape[0]] = block.sum(axis=1)
        columns += block.sum(axis=0)
    return replace(stream, blocks=blocks), Margins(rows, columns, float(rows.sum()), columns)


def reweighed(stream: MatrixStream, weigh: Weigh, **settings: Any) -> MatrixStream:
    """Apply `weigh` block by block, on all cores, as the stream is read."""

    def apply(numbered_block: tuple[int, csr_array]) -> csr_array:
        first, block = numbered_block
        return with_values(block, weigh(block, slice(first, first + block.shape[0])))

    blocks = threads().map(apply, with_first_rows(stream.blocks))
    return replace(stream, blocks=blocks, settings=stream.settings | settings, margins=None)
