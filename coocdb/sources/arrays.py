"""Arrow arrays made from buffers: `pa.array` and `to_numpy` would import pandas, if it is there."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def from_numpy(values: NDArray[Any]) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Numbers or booleans without nulls."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def strings(values: Sequence[bytes | None]) -> pa.Array:
    """The bytes are not checked for being UTF-8."""
    data = pa.py_buffer(b"".join(filter(None, values)))
    return pa.Array.from_buffers(pa.string(), len(values), [*_layout(values), data])


def string(value: str) -> pa.Scalar:
    return strings([value.encode()])[0]


def lists(rows: Sequence[Sized | None], items: pa.Array) -> pa.Array:
    """Divide `items` into lists as long as the rows."""
    return pa.Array.from_buffers(pa.list_(items.type), len(rows), _layout(rows), children=[items])


def between(data: bytes, offsets: Integers) -> pa.Array:
    """The stretches of `data` from each offset to the next, neither copied nor checked."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def spans(data: bytes, starts: Integers, ends: Integers) -> pa.Array:
    """The stretches of `data` from each start to its end, which follow each other."""
    offsets = np.append(np.column_stack([starts, ends]), len(data))
    return between(data, offsets).take(from_numpy(np.arange(0, 2 * len(starts), 2)))


def whole(column: pa.ChunkedArray) -> pa.Array:
    """A column of strings in one piece."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks or [strings([])])


def sizes(array: pa.Array) -> Integers:
    """The bytes in each string."""
    offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
    return np.diff(offsets).astype(np.int64)


def _layout(rows: Sequence[Sized | None]) -> list[pa.Buffer | None]:
    lengths = np.array([0] + [-1 if row is None else len(row) for row in rows])
    offsets = np.maximum(lengths, 0).cumsum(dtype=np.int32)
    return [_bits(lengths[1:] >= 0), pa.py_buffer(offsets)]


def _bits(flags: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
