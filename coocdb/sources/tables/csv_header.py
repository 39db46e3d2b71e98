"""The names and the delimiter of a CSV or TSV file, from its first lines."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from coocdb.sources.files.streams import File, decode
from coocdb.sources.roles import lacking, require_fields
from coocdb.sources.tables.arrow import distinct_names
from coocdb.sources.tables.csv_quoting import Dialect
from coocdb.sources.tables.headers import (
    MAX_TITLE_ROWS,
    further_header_rows,
    header_row,
    refuse_header,
    width,
)

# A table of one column has no delimiter: its commas are part of the text.
_NO_DELIMITER = "\x1f"
_QUOTED = re.compile(r'"[^"]*(?:"|\Z)')
_SPACED_NAMES = re.compile(rb'"[^"]*"( "[^"]*"|\r?\n"[^"]*" )')  # R's write.table by default
_BARE_VALUE = re.compile(r"NA|NaN|-?Inf|TRUE|FALSE|[-+.,:\deETZ]*\d[-+.,:\dZ]*")


class Header(NamedTuple):
    names: list[str]
    dialect: Dialect
    quotes_text: bool = False  # as R does, which leaves the quotes off NA


class _Reading(NamedTuple):
    """The first rows, if this is the delimiter."""

    delimiter: str
    rows: list[list[str]]
    ends: list[int]  # the line on which each row ends

    @property
    def lengths(self) -> Counter[int]:
        return Counter(len(row) for row in self.rows if width(row))


def find_header(head: list[bytes], file: File) -> tuple[Header, int]:
    """The header, and the lines up to its end.

    Of the usual delimiters, only the right one shows a cell with the text field's name.
    """
    origin, options = file.origin, file.origin.options
    is_tsv = (options.input_format or file.suffix) in ("tsv", ".tsv", ".tab")
    usual, start = "\t,;|" if is_tsv else ",;\t|", b"".join(head)
    marks = usual[0] + "".join(mark for mark in usual[1:] if mark.encode() in start)
    marks = options.delimiter or marks + " " * bool(_SPACED_NAMES.match(start))
    readings = [_read(head, marks[0], options.ignore_quotes)]
    if readings[0].rows and readings[0].rows[0][1:] and not lacking(options, readings[0].rows[0]):
        marks = marks[0] + "".join(mark for mark in marks[1:] if mark.encode() in head[0])
    readings += [_read(head, mark, options.ignore_quotes) for mark in marks[1:]]

    def header(names: list[str], delimiter: str, quotes_text: bool = False) -> Header:
        is_trusted = quotes_text or options.input_format == "csv"
        may_be_plain = not is_trusted and (delimiter in "\t|" if names[1:] else is_tsv)
        count = len(names) - 1 if may_be_plain or (names[1:] and not is_trusted) else None
        mark = delimiter if names[1:] else _NO_DELIMITER
        dialect = Dialect(mark, count, may_be_plain)
        return Header(distinct_names(names, origin), dialect, quotes_text)

    if names := list(options.column_names or ()):
        require_fields(origin, names)
        fitting = [r for r in readings if len(next(filter(width, r.rows), [])) == len(names)]
        return header(names, (fitting or readings)[0].delimiter), 0

    found = [
        (each, number)
        for each in readings
        if (number := header_row(each.rows, options)) is not None
        and not (number and any(_is_table(other) for other in readings if other is not each))
    ]
    if not found:
        decode(head[0], origin, "utf-8")
        best = max(readings, key=_fit)
        has_columns = 2 * _fit(best) > best.lengths.total()
        refuse_header(origin, best.rows if has_columns else best.rows[:1])

    def rank(candidate: tuple[_Reading, int]) -> tuple[int, int, int]:
        reading, number = candidate
        return reading.ends[number], -len(reading.rows[number]), -_fit(reading)

    (delimiter, rows, ends), number = min(found, key=rank)
    decode(b"".join(head[: ends[number]]), origin, "utf-8")
    quotes_text = not options.ignore_quotes and _quotes_text(head[ends[number] - 1 :], delimiter)
    last = number + further_header_rows(rows[number], rows[number + 1 :])
    below = list(filter(width, rows[last + 1 :]))
    if delimiter == "\t" and not quotes_text:  # a stray quote may have hidden rows
        plain = filter(width, _read(head[ends[last] :], delimiter, ignore_quotes=True).rows)
        below = max(below, [row for row in plain if len(row) >= len(rows[number])], key=len)
    names = _fitted(rows[number], below, delimiter, quotes_text)
    return header(names, delimiter, quotes_text), ends[last]


def _fitted(names: list[str], rows: list[list[str]], delimiter: str, quoted: bool) -> list[str]:
    """The names for a file in which most rows have another number of cells than the header."""
    length, count = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
    if length == len(names) or 2 * count <= len(rows) or not (names[1:] or quoted):
        return names
    rows = [row for row in rows if len(row) == length]
    if length < len(names):  # only the header ends in a delimiter
        return names if width(names[length:]) else names[:length]
    # R writes no name over the row names. Other commas that no name is for may be in the text.
    has_row_names = length == len(names) + 1 and len({row[0] for row in rows}) == count
    if not (quoted and has_row_names) and not any(width(row[len(names) :]) for row in rows):
        return names + [""] * (length - len(names))  # each row does, as from Web of Science
    are_numbered = all(row[0].isdigit() for row in rows)
    is_from_r = quoted or (delimiter == "\t" and (are_numbered or count > 2))
    return ["", *names] if has_row_names and is_from_r else names


def _is_table(reading: _Reading) -> bool:
    """Whether all rows have the same number of cells, and more than one."""
    return len(reading.lengths) == 1 and 1 not in reading.lengths


def _fit(reading: _Reading) -> int:
    """The most rows that have the cells of one above them, or one more."""
    lengths = [len(row) for row in reading.rows if width(row)]
    return max(
        (
            sum(0 <= later - length <= 1 for later in lengths[at:])
            for at, length in enumerate(lengths[:10])
            if length > 1
        ),
        default=0,
    )


def _quotes_text(lines: list[bytes], delimiter: str) -> bool:
    """Whether the header and the first rows have no word outside quotes."""
    if not lines[0].startswith(b'"'):
        return False
    text = b"".join(lines).decode(errors="replace")
    return any(
        all(map(_BARE_VALUE.fullmatch, _QUOTED.sub("", each).replace(delimiter, " ").split()))
        for each in {text, text.replace('\\"', "")}
    )


def _read(head: list[bytes], delimiter: str, ignore_quotes: bool) -> _Reading:
    lines = (line.decode(errors="replace") for line in head)
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_NONE if ignore_quotes else csv.QUOTE_MINIMAL
    )
    reading = _Reading(delimiter, [], [])
    with suppress(csv.Error):  # a cell too long for this module is no header's
        for row in islice(reader, MAX_TITLE_ROWS):
            reading.rows.append(row)
            reading.ends.append(reader.line_num)
    return reading
