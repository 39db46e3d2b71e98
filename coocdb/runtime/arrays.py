"""Small helpers for NumPy and Arrow arrays.

Many take or give *offsets*, as in Arrow's lists and CSR matrices: n consecutive groups of items
have n + 1 offsets, and group i is `items[offsets[i]:offsets[i + 1]]`.
"""

import importlib
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Integers = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]


class _Compute:
    """Stands in for `pyarrow.compute`, whose import takes longer than a simple question does."""

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("pyarrow.compute"), name)


pc = _Compute()


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as a single Arrow array, joining its chunks if it has several."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Convert a column without nulls to a NumPy array, which may be read-only."""
    array: NDArray[Any] = whole(column).to_numpy(zero_copy_only=False)
    return array


def bytes_of(strings: pa.Array) -> tuple[pa.Buffer, Integers]:
    """Return the buffer that holds the strings, and their offsets in it."""
    _, offsets, data = strings.buffers()
    places = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    return data or pa.py_buffer(b""), places


def offsets_of(lengths: Integers | Flags) -> Integers:
    """Return the offsets of groups with these lengths: [2, 3] gives [0, 2, 5]."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def flattened(lists: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Integers]:
    """Return the items of a column of lists, and the lists' offsets among them."""
    lists = whole(lists)
    return lists.flatten(), offsets_of(to_numpy(lists.value_lengths().fill_null(0)))


def as_lists(items: Any, offsets: Integers) -> pa.Array:
    """Group items into a column of lists. This undoes `flattened`."""
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items)


def ranges(starts: Integers, stops: Integers) -> Integers:
    """Return the numbers from each start up to its stop: [1, 7] and [3, 8] give [1, 2, 7]."""
    offsets = offsets_of(stops - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)


def run_offsets(values: Integers) -> Integers:
    """Return the offsets of the runs of equal values: [7, 7, 4] gives [0, 2, 3]."""
    changes = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:-1])
    return np.flatnonzero(changes)


def distinct(values: Integers) -> Integers:
    """Return the sorted distinct values. `np.unique` is much slower where most values differ."""
    ordered = np.sort(values)
    return ordered[run_offsets(ordered)[:-1]]


def run_sums(values: Integers | Flags, offsets: Integers) -> Integers:
    """Return the sum of each group of values."""
    return np.diff(offsets_of(values).take(offsets))


def spans_of_about(size: int, weights: Integers) -> list[slice]:
    """Cut items into consecutive slices whose weights sum to about `size`."""
    ends = run_offsets(offsets_of(weights)[:-1] // size).tolist()
    return [slice(start, end) for start, end in pairwise(ends)]
