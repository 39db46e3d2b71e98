"""Arrow strings laid over bytes that are already in memory."""

import numpy as np
import pyarrow as pa

from coocdb.arrays import Integers


def between(data: bytes, offsets: Integers) -> pa.Array:
    """The stretches of `data` from each offset to the next, neither copied nor checked."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def spans(data: bytes, starts: Integers, ends: Integers) -> pa.Array:
    """The stretches of `data` from each start to its end, which follow each other."""
    offsets = np.append(np.column_stack([starts, ends]), len(data))
    return between(data, offsets).take(np.arange(0, 2 * len(starts), 2))


def sizes(strings: pa.Array) -> Integers:
    """The bytes in each string."""
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
    return offsets[1:] - offsets[:-1]
