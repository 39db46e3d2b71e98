"""Cutting a sparse matrix into runs of rows, and joining them again."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

BLOCK_CELLS = 1 << 20


def split_rows(matrix: csr_array, cells: int = BLOCK_CELLS) -> Iterator[csr_array]:
    """Runs of whole rows with about `cells` cells each."""
    if matrix.nnz <= cells:
        yield matrix
        return
    cuts = np.searchsorted(matrix.indptr, np.arange(cells, matrix.nnz, cells))
    for start, stop in pairwise(np.unique([0, *cuts, matrix.shape[0]]).tolist()):
        first, last = matrix.indptr[start], matrix.indptr[stop]
        parts = matrix.data[first:last], matrix.indices[first:last]
        yield csr_array(
            (*parts, matrix.indptr[start : stop + 1] - first), (stop - start, matrix.shape[1])
        )


def with_first_rows(blocks: Iterable[csr_array]) -> Iterator[tuple[int, csr_array]]:
    """Small blocks, each with the number that its first row has in the whole matrix."""
    first = 0
    for block in blocks:
        for part in split_rows(block):
            yield first, part
            first += part.shape[0]


def join_rows(blocks: Iterable[csr_array], shape: tuple[int, int]) -> csr_array:
    """Stack blocks. Each is freed once copied, so the peak is little more than the result."""
    pending = deque(blocks)
    cells = sum(block.nnz for block in pending)
    index_type = np.int32 if max(cells, *shape) < 2**31 else np.int64
    value_type = np.result_type(*{block.dtype for block in pending} or {np.int64})
    data, indices = np.empty(cells, value_type), np.empty(cells, index_type)
    indptr = np.full(shape[0] + 1, cells, index_type)
    row = cell = 0
    while pending:
        block = pending.popleft()
        data[cell : cell + block.nnz] = block.data
        indices[cell : cell + block.nnz] = block.indices
        indptr[row : row + block.shape[0]] = block.indptr[:-1].astype(index_type) + cell
        row, cell = row + block.shape[0], cell + block.nnz
    return csr_array((data, indices, indptr), shape)


def for_each_cell(block: csr_array, row_values: NDArray[Any]) -> NDArray[Any]:
    """Repeat each row's value once for every cell of that row."""
    return np.repeat(row_values, np.diff(block.indptr))


def with_values(block: csr_array, values: NDArray[Any]) -> csr_array:
    """The block's cells with other values, less those that are now zero."""
    if values.all():
        return csr_array((values, block.indices, block.indptr), block.shape)
    result = csr_array((values, block.indices.copy(), block.indptr.copy()), block.shape)
    result.eliminate_zeros()
    return result


def cell_rows(block: csr_array, first: int) -> NDArray[np.int32]:
    """Each cell's row, in a matrix where the block starts at row `first`."""
    return for_each_cell(block, np.arange(first, first + block.shape[0], dtype=np.int32))
