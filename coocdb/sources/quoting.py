"""Which line breaks of a CSV file end a row, so that its parts can be parsed apart."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coocdb.sources.arrays import Flags, Integers
from coocdb.sources.lines import CR, LF, Lines

QUOTE = ord('"')


@dataclass(frozen=True)
class Quoting:
    """The runs of quotes in some lines that start with a row.

    A run of even length changes nothing. An odd one closes a quoted cell, or opens one if it
    stands at a cell's start; elsewhere, as in `5" nails`, it is just text.
    """

    starts: Integers
    is_open_after: Flags
    strays: Integers  # where a quoted cell is closed but goes on

    @classmethod
    def of(cls, data: bytes, delimiter: str) -> Self:
        codes = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(codes == QUOTE)
        starts = quotes[np.diff(quotes, prepend=-2) > 1]
        stops = quotes[np.diff(quotes, append=len(data) + 1) > 1] + 1
        is_odd = (stops - starts) % 2 == 1
        is_edge = np.isin(np.arange(256), [ord(delimiter), LF, CR])
        starts_cell = is_edge[codes[starts - 1]] | (starts == 0)
        ends_cell = is_edge[codes.take(stops, mode="clip")] | (stops == len(data))
        flips = np.cumsum(is_odd & starts_cell)
        flips_when_shut = np.maximum.accumulate(np.where(is_odd & ~starts_cell, flips, 0))
        is_open_after = (flips - flips_when_shut) % 2 == 1
        was_quoted = np.append(False, is_open_after[:-1]) | starts_cell
        return cls(starts, is_open_after, starts[was_quoted & ~is_open_after & ~ends_cell])

    def last_lines(self, lines: Lines) -> Integers:
        is_open = np.append(False, self.is_open_after)[np.searchsorted(self.starts, lines.ends)]
        return np.flatnonzero(~is_open)
