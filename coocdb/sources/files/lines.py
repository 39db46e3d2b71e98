"""Finds the lines of some bytes, and lays Arrow strings over them, without a Python loop."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coocdb.runtime.arrays import Flags, Integers, bytes_of
from coocdb.runtime.arrays import to_numpy as as_numpy

LF, CR = b"\n\r"

# The byte-order mark, and the Ctrl-Z that ends a file from DOS. Joined files have them inside.
FILE_MARKS = "\ufeff\x1a"
# The UTF-8 of all that a blank line may hold: those marks, and Unicode's spaces.
_SPACES = [
    space.encode()
    for space in f"{FILE_MARKS} \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    + "".join(map(chr, range(0x2000, 0x200B)))
]
_SPACE_STARTS = sorted({space[0] for space in _SPACES})
_BLANK = "^({})*$".format("|".join("\\x" + space.hex(" ").replace(" ", "\\x") for space in _SPACES))


@dataclass(frozen=True)
class Lines:
    """The lines of some bytes. Each ends with LF, CR LF or a lone CR, except perhaps the last."""

    data: bytes
    offsets: Integers  # where each line starts, and then where the last one stops
    ends: Integers  # where each line's ending starts

    @classmethod
    def of(cls, data: bytes) -> Self:
        codes = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(codes == LF)
        stops = ends + 1
        if CR in data:  # a CR before an LF starts that line's ending, and any other CR is one
            returns = np.flatnonzero(codes == CR)
            lone = returns[codes.take(returns + 1, mode="clip") != LF]
            ends = np.sort(np.append(ends - (codes.take(ends - 1, mode="clip") == CR), lone))
            stops = np.sort(np.append(stops, lone + 1))
        if data and data[-1] not in (LF, CR):
            ends, stops = np.append(ends, len(data)), np.append(stops, len(data))
        return cls(data, np.append(0, stops), ends)

    def __len__(self) -> int:
        return len(self.ends)

    def are_blank(self) -> Flags:
        """Tell for each line whether it holds nothing but spaces, of any script."""
        # Only lines that start with a space are searched, and as binary, for they may not be UTF-8.
        lines = between(self.data, self.offsets).view(pa.binary())
        is_blank = np.isin(np.frombuffer(self.data, np.uint8)[self.offsets[:-1]], _SPACE_STARTS)
        doubtful = np.flatnonzero(is_blank & (self.ends > self.offsets[:-1]))
        if len(doubtful):
            matches = pc.match_substring_regex(lines.take(doubtful), _BLANK)
            is_blank[doubtful] = as_numpy(matches)
        return is_blank


def between(data: bytes, offsets: Integers) -> pa.Array:
    """Return the strings from each offset to the next, neither copied nor checked to be UTF-8."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def spans(data: bytes, starts: Integers, ends: Integers) -> pa.Array:
    """Return the strings from each start to its end. They must be in order, and not overlap."""
    offsets = np.append(np.column_stack([starts, ends]), len(data))
    return between(data, offsets).take(np.arange(0, 2 * len(starts), 2))


def sizes(strings: pa.Array) -> Integers:
    """Return the length of each string in bytes."""
    return np.diff(bytes_of(strings)[1])
