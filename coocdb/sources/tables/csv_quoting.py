"""Which lines of a CSV file make a row, so that its parts can be parsed apart.

A quote opens a cell only at the cell's start; elsewhere, as in `5" nails`, it is just text. A line
that starts no well-quoted row is a row by itself, so a stray quote never takes in other rows.
"""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coocdb.runtime.arrays import Flags, Integers, numbers, offsets_of
from coocdb.sources.files.lines import Lines, between

# Lines with this many tabs or bars each are rows, whatever their quotes say.
_TELLING_MARKS = 3
_ROW_NUMBER = re.compile(rb"[0-9]{1,18}")
_DIGITS = re.compile(rb"[0-9]+")
_KEY_BYTES = 4
_PUNCTUATION = re.compile(rb"[,;][ \r\n]|[0-9],[0-9]{3}(?![0-9])")
# In place of the line that ends a row.
_STRAY, _UNCLOSED, _UNKNOWN = -1, -2, -3


class Quoting(IntEnum):
    STANDARD = 0
    BACKSLASHES = 1  # \" inside quotes, as from Spark and R's write.table
    PLAIN = 2  # the quotes are text, as in much TSV
    STRAY = 3
    UNCLOSED = 4
    AMBIGUOUS = 5  # a well-quoted cell whose lines would pass for rows


class Dialect(NamedTuple):
    delimiter: str
    marks: int | None  # the delimiters in a row; None where quotes are to be trusted
    may_be_plain: bool  # whether its kind is often written with no regard to quotes


def needs_quotes(head: list[bytes], dialect: Dialect) -> bool:
    """Whether a file's first lines make sense only if quotes count."""
    mark, quoted = dialect.delimiter.encode(), (line for line in head if b'"' in line)
    return any(b'""' in line or line.count(mark) != dialect.marks for line in quoted)


def rows_of(
    lines: Lines, dialect: Dialect, need_quotes: list[bool], files: Integers | None
) -> tuple[Integers, Integers]:
    """The last line of each row, and its `Quoting`. The first line must start a row.

    `need_quotes` has a flag for each file, and `files` the file of each line. Without that, the
    lines are the start of a longer file, and the rows stop where later lines could change them.
    """
    count = len(lines) - (files is None)
    quotes = np.flatnonzero(np.frombuffer(lines.data, np.uint8) == ord('"'))
    quoted = np.flatnonzero(np.diff(np.searchsorted(quotes, lines.offsets[: count + 1])))
    del quotes
    texts = between(lines.data, lines.offsets).view(pa.binary()).take(quoted)
    ends, kinds = _ends(texts, quoted, dialect.delimiter, files), np.zeros(len(quoted), np.int64)
    if (is_bad := np.isin(ends, (_STRAY, _UNCLOSED))).any() and b'\\"' in lines.data:
        others = _ends(pc.replace_substring(texts, '\\"', '""'), quoted, dialect.delimiter, files)
        fits = is_bad & ~np.isin(others, (_STRAY, _UNCLOSED))
        ends[fits], kinds[fits] = others[fits], Quoting.BACKSLASHES
    kinds[ends == _STRAY], kinds[ends == _UNCLOSED] = Quoting.STRAY, Quoting.UNCLOSED
    if dialect.may_be_plain:
        kinds[kinds >= Quoting.STRAY] = Quoting.PLAIN
    if dialect.marks is not None:
        is_certain = dialect.may_be_plain and dialect.marks >= _TELLING_MARKS
        is_quoting = np.take(need_quotes, np.zeros_like(quoted) if files is None else files[quoted])
        are_rows = _look_like_rows(lines, quoted, ends, dialect, is_quoting)
        kinds[are_rows] = Quoting.PLAIN if is_certain else Quoting.AMBIGUOUS
    ends = np.where(kinds >= Quoting.PLAIN, quoted, ends)

    ends_row, by_line = np.ones(max(count, 0), bool), np.zeros(len(lines), np.int64)
    by_line[quoted], free = kinds, 0
    for start, end in np.column_stack([quoted, ends])[ends != quoted].tolist():
        if start >= free:
            free = count if end == _UNKNOWN else end + 1
            ends_row[start : count if end == _UNKNOWN else end] = False
    last_lines = np.flatnonzero(ends_row)
    return last_lines, by_line[np.append(0, last_lines + 1)[:-1]]


def in_standard_form(row: bytes, quoting: int, delimiter: str) -> bytes:
    if quoting == Quoting.BACKSLASHES:
        return row.replace(b'\\"', b'""')
    cells = row.rstrip(b"\r\n").replace(b'"', b'""').split(delimiter.encode())
    return delimiter.encode().join(b'"%s"' % cell for cell in cells) + b"\n"


def _ends(texts: pa.Array, at: Integers, delimiter: str, files: Integers | None) -> Integers:
    """Where a row would end that started at each of the lines with quotes, which are `at`."""
    mark, inside = f"\\x{ord(delimiter):02x}", '(?:[^"]|"")*'
    cell = f'(?:"{inside}"|[^"{mark}][^{mark}]*|)'
    closed, left_open = f"(?:{mark}{cell})*[\\r\\n]*", f'(?:{cell}{mark})*"{inside}'

    def match(pattern: str, some: pa.Array) -> Flags:
        return numbers(pc.match_substring_regex(some, f"^(?:{pattern})$"))

    is_row = match(cell + closed, texts)
    ends = np.where(is_row, at, _STRAY)
    odd = np.flatnonzero(~is_row)
    opening = odd[match(left_open, texts.take(odd))] if len(odd) else odd
    if not len(opening):
        return ends
    stops = np.flatnonzero(~match(f'{inside}(?:"{mark}{left_open})?', texts))
    last = np.where(match(f'{inside}"{closed}', texts.take(stops)), at[stops], _UNCLOSED)
    last = np.append(last, _UNKNOWN if files is None else _UNCLOSED)
    last = last[np.searchsorted(stops, opening, "right")]
    if files is not None:
        last[files[np.maximum(last, 0)] != files[at[opening]]] = _UNCLOSED
    ends[opening] = last
    return ends


def _look_like_rows(
    lines: Lines, starts: Integers, ends: Integers, dialect: Dialect, is_quoting: Flags
) -> Flags:
    """Whether the first line of each stretch has a row's delimiters, and so have most others.

    Commas and semicolons are common in text, so there the lines must have keys as well, or the
    file must make as much sense without its quotes.
    """
    are_rows: Flags = ends > starts
    if not are_rows.any():
        return are_rows
    found = np.flatnonzero(np.frombuffer(lines.data, np.uint8) == ord(dialect.delimiter))
    is_filled = ~lines.are_blank()
    is_whole = is_filled & (np.diff(np.searchsorted(found, lines.offsets)) == dialect.marks)
    votes = offsets_of(2 * is_whole - is_filled)
    are_rows &= is_whole[starts] & (votes[np.maximum(ends, 0) + 1] > votes[starts + 1])
    if not dialect.may_be_plain:
        for at in np.flatnonzero(are_rows).tolist():
            stretch = lines.data[lines.offsets[starts[at]] : lines.ends[ends[at]]]
            rows = [line.split(dialect.delimiter.encode()) for line in stretch.splitlines()]
            may_be_unquoted = not (is_quoting[at] or _PUNCTUATION.search(stretch))
            are_rows[at] = _have_keys(rows) or (may_be_unquoted and _have_same_columns(rows))
    return are_rows


def _have_same_columns(rows: list[list[bytes]]) -> bool:
    """Whether the lines all have as many cells, with numbers in the same ones."""
    return len({tuple(map(bytes.isdigit, row)) for row in rows}) == 1


def _have_keys(rows: list[list[bytes]]) -> bool:
    """Whether the lines all start, or all end, with cells that the text of one cell would not.

    Those are numbers in sequence, or the like of dates, ids and labels: alike but for their digits.
    """
    rows = [row for row in rows if row != [b""]]
    this, below = (_ROW_NUMBER.fullmatch(row[0]) for row in rows[:2])
    if this and below and int(below[0]) == int(this[0]) + 1:
        return True
    for side in (0, -1):
        shapes = {_DIGITS.sub(b"0", row[side]) for row in rows}
        # With two lines, a short one may be chance, as in `1,"We had` above `5,000 guests"`.
        is_telling = len(rows) > 2 or min(len(row[side]) for row in rows) >= _KEY_BYTES
        if is_telling and len(shapes) == 1 and shapes.pop().strip(b' "'):
            return True
    return False
