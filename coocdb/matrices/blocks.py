"""Cuts a sparse matrix into blocks of consecutive rows, and joins them again.

Weightings and exports work on one block at a time, so that they never copy a whole matrix.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.runtime.parallel import threads

BLOCK_CELLS = 1 << 20


def split_rows(matrix: csr_array, cells: int = BLOCK_CELLS) -> Iterator[csr_array]:
    """Yield blocks of whole rows, with about `cells` cells each."""
    if matrix.nnz <= cells:
        yield matrix
        return
    cuts = np.searchsorted(matrix.indptr, np.arange(cells, matrix.nnz, cells))
    for start, stop in pairwise(np.unique([0, *cuts, matrix.shape[0]]).tolist()):
        first, last = matrix.indptr[start], matrix.indptr[stop]
        indptr, shape = matrix.indptr[start : stop + 1] - first, (stop - start, matrix.shape[1])
        yield csr_array((matrix.data[first:last], matrix.indices[first:last], indptr), shape)


def with_first_rows(blocks: Iterable[csr_array]) -> Iterator[tuple[int, csr_array]]:
    """Cut blocks into small ones, and yield pairs of a first row's number and its block."""
    first = 0
    for block in blocks:
        for piece in split_rows(block):
            yield first, piece
            first += piece.shape[0]


def join_rows(blocks: Iterable[csr_array], shape: tuple[int, int], capacity: int = 0) -> csr_array:
    """Stack blocks into one matrix, using little more memory than the result needs.

    The arrays start with space for `capacity` cells, and grow in place if more come. Growing is
    slow, while space that is never written costs nothing, so the capacity may be generous.
    """
    data: NDArray[Any] = np.empty(0, np.int64)
    indices = np.empty(0, np.int32)
    lengths = np.zeros(shape[0] + 1, np.int64)
    row = cells = 0
    # Other threads copy the blocks into place, since the first write to fresh memory is slow.
    copies: list[Future[None]] = []

    def finish_copies() -> None:
        while copies:
            copies.pop().result()

    for block in blocks:
        end = cells + block.nnz
        if not cells:  # the first cells decide the values' type, unless later ones need a wider one
            data, indices = (np.empty(max(end, capacity), kind) for kind in (block.dtype, np.int32))
        elif end > len(data) or not np.can_cast(block.dtype, data.dtype):
            finish_copies()
            data = data.astype(np.result_type(data, block.dtype), copy=False)
            data.resize(max(end + end // 8, len(data)), refcheck=False)
            indices.resize(len(data), refcheck=False)
        moves = (data[cells:end], block.data), (indices[cells:end], block.indices)
        copies += [threads().executor.submit(lambda move: np.copyto(*move), each) for each in moves]
        lengths[row + 1 : row + 1 + block.shape[0]] = np.diff(block.indptr)
        row, cells = row + block.shape[0], end
    finish_copies()
    data.resize(cells, refcheck=False)
    indices.resize(cells, refcheck=False)
    index_type = np.int32 if cells < 2**31 else np.int64
    return csr_array((data, indices, np.cumsum(lengths, dtype=index_type)), shape)


def for_each_cell(block: csr_array, row_values: NDArray[Any]) -> NDArray[Any]:
    """Repeat each row's value once for every cell of that row."""
    return np.repeat(row_values, np.diff(block.indptr))


def with_values(block: csr_array, values: NDArray[Any]) -> csr_array:
    """Return the block with new values in its cells, dropping those that are now zero."""
    if values.all():
        return csr_array((values, block.indices, block.indptr), block.shape)
    result = csr_array((values, block.indices.copy(), block.indptr.copy()), block.shape)
    result.eliminate_zeros()
    return result


def cell_rows(block: csr_array, first: int) -> NDArray[np.int32]:
    """Return each cell's row number, given that the block starts at row `first`."""
    return for_each_cell(block, np.arange(first, first + block.shape[0], dtype=np.int32))
