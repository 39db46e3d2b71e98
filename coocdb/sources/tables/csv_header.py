"""Finds the column names and the delimiter of a CSV or TSV file in its first lines."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from coocdb.errors import InputError
from coocdb.sources.files.blocks import BlockCutter
from coocdb.sources.files.decoding import decode_as, undecodable
from coocdb.sources.origin import Origin
from coocdb.sources.roles import lacking, require_fields
from coocdb.sources.tables.arrow import check_column_count, distinct_names
from coocdb.sources.tables.headers import (
    MAX_TITLE_ROWS,
    further_header_rows,
    header_row,
    refuse_header,
    width,
)

_HEAD_BYTES, _HEAD_LINES = 2 << 20, 10 * MAX_TITLE_ROWS
_NO_DELIMITER = "\x1f"  # for a table of one column, whose commas are part of the text
_PUNCTUATION = {",": r",?[ $(]\d{1,3}(?:,\d{3})+\b|, ", ";": "; "}  # as in "Yes, about 5,000"
_QUOTED = re.compile(r'"[^"]*(?:"|\Z)')
_SPACED_NAMES = re.compile(rb'"[^"]*"( "[^"]*"|\r?\n"[^"]*" )')  # R's write.table by default
_BARE_VALUE = re.compile(r"NA|NaN|-?Inf|TRUE|FALSE|[-+.,:\deETZ]*\d[-+.,:\dZ]*")


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    quotes_all_text: bool  # as R does, which leaves the quotes off NA
    trusts_quotes: bool  # whether a quoted cell is one cell even if its lines look like rows
    punctuation: str | None  # a regex for the delimiter as prose uses it, unless the header does
    may_be_unquoted: bool  # whether such files are often written with no regard to quotes


class _Sample(NamedTuple):
    """The first rows of a file, as they are if this is its delimiter."""

    delimiter: str
    rows: list[list[str]]
    last_lines: list[int]  # of each row, from 1

    @property
    def lengths(self) -> list[int]:
        return [len(row) for row in self.rows if width(row)]

    @property
    def fit(self) -> int:
        """The most rows that have as many cells as one of the first rows, or one more."""
        lengths = self.lengths
        fits = (
            sum(0 <= later - length <= 1 for later in lengths[at:])
            for at, length in enumerate(lengths[:10])
            if length > 1
        )
        return max(fits, default=0)


def read_header(cutter: BlockCutter) -> Header:
    """Take the header, and all above it, off the start of a file."""
    origin, options = cutter.file.origin, cutter.file.origin.options
    head = cutter.buffer[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_LINES]
    is_tsv = (options.input_format or cutter.file.suffix) in ("tsv", ".tsv", ".tab")
    delimiters = options.delimiter or _possible_delimiters(b"".join(head), is_tsv)
    samples = [_sample(head, delimiters[0], options.ignore_quotes)]
    starts_with_names = samples[0].lengths[:1] > [1] and not lacking(options, samples[0].rows[0])
    samples += [
        _sample(head, each, options.ignore_quotes)
        for each in delimiters[1:]
        if each.encode() in head[0] or not starts_with_names  # otherwise it could not win
    ]
    if names := list(options.column_names or ()):
        require_fields(origin, names)
        fitting = [each for each in samples if each.lengths[:1] == [len(names)]]
        delimiter, quotes_all_text = (fitting or samples)[0].delimiter, False
    else:
        (delimiter, rows, last_lines), number = _find_names(samples, head, origin)
        check_column_count(rows[number], origin)
        quotes_all_text = not options.ignore_quotes and _quotes_all_text(
            head[last_lines[number] - 1 :], delimiter
        )
        last = number + further_header_rows(rows[number], rows[number + 1 :])
        above, below = b"".join(head[: last_lines[last]]), list(filter(width, rows[last + 1 :]))
        if len(above) == _HEAD_BYTES:
            raise InputError(f"{origin.name}: a header may hold at most {_HEAD_BYTES >> 20} MB")
        decode_as(above, "utf-8", origin, undecodable(options.encoding))
        if delimiter == "\t" and not quotes_all_text:  # a stray quote may have hidden rows
            unquoted = filter(width, _sample(head[last_lines[last] :], "\t", True).rows)
            below = max(below, [row for row in unquoted if len(row) >= len(rows[number])], key=len)
        names = _fitted(rows[number], below, delimiter, quotes_all_text)
        cutter.drop(len(above), last_lines[last])
    # In a CSV file of one column, every line of every cell looks like a row.
    trusts_quotes = options.trust_quotes or (len(names) == 1 and not is_tsv)
    is_spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    is_tabbed = delimiter in "\t|" or len(names) == 1
    return Header(
        distinct_names(names, origin),
        delimiter if len(names) > 1 else _NO_DELIMITER,
        quotes_all_text,
        trusts_quotes,
        punctuation=None if is_spaced else _PUNCTUATION.get(delimiter),
        may_be_unquoted=is_tabbed and not (trusts_quotes or quotes_all_text),
    )


def _possible_delimiters(start: bytes, is_tsv: bool) -> str:
    usual = "\t,;|" if is_tsv else ",;\t|"
    found = "".join(each for each in usual[1:] if each.encode() in start)
    return usual[0] + found + (" " if _SPACED_NAMES.match(start) else "")


def _find_names(samples: list[_Sample], head: list[bytes], origin: Origin) -> tuple[_Sample, int]:
    """Return the sample of the right delimiter, and the number of its row of names.

    Only the right delimiter gives a cell with the name of the text field. Of several that do, the
    one with the earliest and then the widest header wins.
    """
    # Where one delimiter makes a regular table, another's "header" further down is just a cell.
    tables = [each for each in samples if len(set(each.lengths)) == 1 and each.lengths[0] > 1]
    found = [
        (each, number)
        for each in samples
        if (number := header_row(each.rows, origin.options)) is not None
        and (number == 0 or all(table is each for table in tables))
    ]
    if not found:
        decode_as(head[0], "utf-8", origin, undecodable(origin.options.encoding))
        best = max(samples, key=lambda each: each.fit)
        refuse_header(origin, best.rows if 2 * best.fit > len(best.lengths) else best.rows[:1])

    def rank(candidate: tuple[_Sample, int]) -> tuple[int, int, int]:
        sample, number = candidate
        return sample.last_lines[number], -len(sample.rows[number]), -sample.fit

    return min(found, key=rank)


def _fitted(names: list[str], rows: list[list[str]], delimiter: str, quoted: bool) -> list[str]:
    """Add or drop empty names where most rows have another number of cells than the header."""
    length, count = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
    if length == len(names) or 2 * count <= len(rows) or not (names[1:] or quoted):
        return names
    rows = [row for row in rows if len(row) == length]
    if length < len(names):  # only the header ends in a delimiter
        return names if width(names[length:]) else names[:length]
    # R writes no name over the row names. Other commas that no name is for may be in the text.
    has_row_names = length == len(names) + 1 and len({row[0] for row in rows}) == count
    if not (quoted and has_row_names) and not any(width(row[len(names) :]) for row in rows):
        return names + [""] * (length - len(names))  # only the rows end in a delimiter
    are_numbered = all(row[0].isdigit() for row in rows)
    is_from_r = quoted or (delimiter == "\t" and (are_numbered or count > 2))
    return ["", *names] if has_row_names and is_from_r else names


def _quotes_all_text(lines: list[bytes], delimiter: str) -> bool:
    """Tell whether the header and the first rows have no word outside quotes."""
    if not lines[0].startswith(b'"'):
        return False
    text = b"".join(lines).decode(errors="replace")
    return any(
        all(map(_BARE_VALUE.fullmatch, _QUOTED.sub("", each).replace(delimiter, " ").split()))
        for each in {text, text.replace('\\"', "")}
    )


def _sample(head: list[bytes], delimiter: str, ignore_quotes: bool) -> _Sample:
    lines = (line.decode(errors="replace") for line in head)
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_NONE if ignore_quotes else csv.QUOTE_MINIMAL
    )
    sample = _Sample(delimiter, [], [])
    with suppress(csv.Error):  # a cell too long for this module is no header's
        for row in islice(reader, MAX_TITLE_ROWS):
            sample.rows.append(row)
            sample.last_lines.append(reader.line_num)
    return sample
