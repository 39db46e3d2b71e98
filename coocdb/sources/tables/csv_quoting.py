"""Finds which lines of a CSV file make a row, so that blocks of the file can be parsed apart.

A quote opens a cell only at the cell's start; elsewhere, as in `5" nails`, it is just text. A line
whose quotes make no valid row is a bad row by itself, so one stray quote never takes in others.
"""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coocdb.runtime.arrays import Flags, Integers, to_numpy
from coocdb.sources.files.lines import Lines, between

# `_row_ends` gives these in place of a last line. A quoted cell goes on after its closing quote, is
# never closed, or may be closed in lines that have not been read yet.
_STRAY, _UNCLOSED, _NOT_READ_YET = -1, -2, -3


class Quoting(Enum):
    DOUBLED = "doubled"  # a quote inside a quoted cell is "", as the standard has it
    BACKSLASH = "backslash"  # it is \", as from Spark and R's write.table
    NONE = "none"  # quotes are text, as in much TSV

    def standardize(self, data: bytes) -> bytes:
        """Double the quotes inside cells. Every byte keeps its position."""
        return data.replace(b'\\"', b'""') if self is Quoting.BACKSLASH else data


class QuotingChoice:
    """Finds a file's way of quoting. The first block that two ways read differently decides."""

    def __init__(self, delimiter: str, may_be_unquoted: bool, ignore_quotes: bool) -> None:
        self.quoting = Quoting.NONE if ignore_quotes else Quoting.DOUBLED
        self._may_be_unquoted, self._may_have_backslashes = may_be_unquoted, True
        # The characters that end a cell, for use inside a regex's [...].
        self._cell_ends = rb"\r\n" + re.escape(delimiter.encode())

    def observe(self, data: bytes, is_at_end: bool) -> None:
        """Take the next lines of the file into account. They must begin with a row."""
        if self.quoting is Quoting.NONE or b'"' not in data:
            return
        # At the first \", choose backslashes if they make more of the data valid than doubling.
        # The search for a lone backslash comes first because it is far quicker.
        if self._may_have_backslashes and b"\\" in data and b'\\"' in data:
            doubled = self._valid_length(data, is_at_end)
            escaped = Quoting.BACKSLASH.standardize(data)
            if doubled < len(data) and self._valid_length(escaped, is_at_end) > doubled:
                self.quoting = Quoting.BACKSLASH
            self._may_have_backslashes = False
        # A wrongly quoted cell shows that quotes are text. A rightly quoted one shows they are not.
        if self._may_be_unquoted:
            if self._valid_length(self.quoting.standardize(data), is_at_end) < len(data):
                self.quoting = Quoting.NONE
            elif re.search(rb'"(?<![^%s]")(?:[^"]++|"")*+"' % self._cell_ends, data):
                self._may_be_unquoted = False

    def _valid_length(self, data: bytes, is_at_end: bool) -> int:
        """Return how many bytes come before the first cell that is wrongly quoted."""
        closing = rb'"(?![^%s])' % self._cell_ends  # a quote at a cell's end
        if not is_at_end:  # the closing quote may be in data that has not been read yet
            closing = rb"(?:%s|\Z)" % closing
        within_cell = rb'(?<=[^%s])"' % self._cell_ends
        valid = re.match(rb'(?:[^"]++|%s|"(?:[^"]++|"")*+%s)*+' % (within_cell, closing), data)
        return valid.end() if valid else 0


class RowLines(NamedTuple):
    """The rows of some lines, and which of them are wrongly quoted."""

    last_lines: Integers
    is_stray: Flags  # a quoted cell goes on after its closing quote
    is_unclosed: Flags


def find_rows(lines: Lines, delimiter: str, files: Integers | None) -> RowLines:
    """Group lines with doubled quotes into rows. The first line must start a row.

    `files` has the file of each line, since no cell runs from one file into the next. Without it,
    the lines are the start of a longer file, and the rows stop where later lines could change them.
    """
    count = max(len(lines) - (files is None), 0)
    is_quote = np.frombuffer(lines.data, np.uint8) == ord('"')
    quoted = np.flatnonzero(np.logical_or.reduceat(is_quote, lines.offsets[:-1])[:count])
    del is_quote  # it is as large as the data
    texts = between(lines.data, lines.offsets).view(pa.binary()).take(quoted)
    ends = _row_ends(texts, quoted, delimiter, files)

    # Each line ends a row, except those that a row of several lines runs over.
    is_last, first_free = np.ones(count, bool), 0
    runs_on = (ends > quoted) | (ends == _NOT_READ_YET)
    for start, end in zip(quoted[runs_on].tolist(), ends[runs_on].tolist(), strict=True):
        if start >= first_free:  # otherwise this line is inside the row before, and starts none
            stop = count if end == _NOT_READ_YET else end
            is_last[start:stop], first_free = False, stop + 1
    last_lines = np.flatnonzero(is_last)
    starts = np.append(0, last_lines + 1)[:-1]
    faulty = (np.isin(starts, quoted[ends == fault]) for fault in (_STRAY, _UNCLOSED))
    return RowLines(last_lines, *faulty)


def _row_ends(texts: pa.Array, at: Integers, delimiter: str, files: Integers | None) -> Integers:
    """Return the line on which a row would end if it started at each of the lines `at`.

    `texts` are those lines. They are the only ones with quotes, so only they can close a cell.
    """
    mark = f"\\x{ord(delimiter):02x}"
    inside = '(?:[^"]|"")*'  # what stands between a cell's quotes
    cell = f'(?:"{inside}"|[^"{mark}][^{mark}]*|)'  # quoted, unquoted or empty
    rest_of_row = f"(?:{mark}{cell})*[\\r\\n]*"
    leaves_open = f'(?:{cell}{mark})*"{inside}'  # whole cells, and then an unclosed one

    def match(pattern: str, some: pa.Array) -> Flags:
        return to_numpy(pc.match_substring_regex(some, f"^(?:{pattern})$"))

    is_row = match(cell + rest_of_row, texts)
    ends = np.where(is_row, at, _STRAY)
    others = np.flatnonzero(~is_row)
    opening = others[match(leaves_open, texts.take(others))] if len(others) else others
    if not len(opening):
        return ends
    # An open row goes on to the next line that does not end inside a cell again.
    stops = np.flatnonzero(~match(f'{inside}(?:"{mark}{leaves_open})?', texts))
    last = np.where(match(f'{inside}"{rest_of_row}', texts.take(stops)), at[stops], _UNCLOSED)
    last = np.append(last, _NOT_READ_YET if files is None else _UNCLOSED)
    last = last[np.searchsorted(stops, opening, "right")]
    if files is not None:
        last[files[np.maximum(last, 0)] != files[at[opening]]] = _UNCLOSED
    ends[opening] = last
    return ends


def merged_rows(
    lines: Lines, bounds: Integers, delimiter: str, per_row: int, punctuation: str | None
) -> Iterator[int]:
    """Yield the rows that may be several rows between two stray quotes.

    The last line of such a row, and most of its lines, have `per_row` delimiters, and its first
    line has no fewer. Delimiters within a match of `punctuation` do not count. Row i has the lines
    from `bounds[i]` to `bounds[i + 1]`.
    """
    all_texts = between(lines.data, lines.offsets).view(pa.binary())

    def delimiters_in(some: Integers) -> Integers:
        texts = all_texts.take(some)
        if punctuation:
            texts = pc.replace_substring_regex(texts, punctuation, "")
        return to_numpy(pc.count_substring(texts, delimiter))

    rows = np.flatnonzero(np.diff(bounds) > 1)
    rows = rows[delimiters_in(bounds[rows + 1] - 1) == per_row]
    for row in rows[delimiters_in(bounds[rows]) >= per_row].tolist():
        below = np.arange(bounds[row] + 1, bounds[row + 1])
        filled = below[lines.ends[below] > lines.offsets[below]]
        if 2 * (1 + np.sum(delimiters_in(filled) == per_row)) > 1 + len(filled):
            yield row
