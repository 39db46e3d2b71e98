"""Finds the column names and the delimiter of a CSV or TSV file in its first lines.

Those lines are parsed once with each likely delimiter. The right delimiter is the one that gives a
row with the fields that the call needs, such as `text`, and that row is the header.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from coocdb.errors import InputError
from coocdb.options.ingest import SourceOptions
from coocdb.sources.files.blocks import BlockCutter
from coocdb.sources.files.decoding import decode_as, undecodable
from coocdb.sources.key_fields import missing_field, require_fields
from coocdb.sources.origin import Origin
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
# For two delimiters, how prose uses them, as in "Yes, about 5,000".
_PUNCTUATION = {",": r",?[ $(]\d{1,3}(?:,\d{3})+\b|, ", ";": "; "}
_QUOTED = re.compile(r'"[^"]*(?:"|\Z)')
# Quoted cells with spaces between them, as R's write.table writes by default.
_SPACED_NAMES = re.compile(rb'"[^"]*"( "[^"]*"|\r?\n"[^"]*" )')
# What R leaves unquoted: missing values, booleans, numbers, dates and times.
_BARE_VALUE = re.compile(r"NA|NaN|-?Inf|TRUE|FALSE|[-+.,:\deETZ]*\d[-+.,:\dZ]*")


class Header(NamedTuple):
    """A file's column names, and what its start shows about how to parse its rows."""

    names: list[str]
    delimiter: str
    quotes_all_text: bool  # as R's files do; a bare NA is then a missing value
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
        """The number of cells in each row that is not blank."""
        return [len(row) for row in self.rows if width(row)]

    @property
    def fit(self) -> int:
        """How regular the table is: the most rows as long as an early one, or one cell longer."""
        lengths = self.lengths
        fits = (
            sum(0 <= later - length <= 1 for later in lengths[at:])
            for at, length in enumerate(lengths[:10])
            if length > 1
        )
        return max(fits, default=0)


def read_header(cutter: BlockCutter) -> Header:
    """Return a file's header, and take it off the start of the file with all lines above it."""
    origin, options = cutter.file.origin, cutter.file.origin.options
    head = cutter.buffer[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_LINES]
    is_tsv = (options.input_format or cutter.file.suffix) in ("tsv", ".tsv", ".tab")
    samples = _samples(head, is_tsv, options)
    if names := list(options.column_names or ()):
        require_fields(origin, names)
        fitting = [each for each in samples if each.lengths[:1] == [len(names)]]
        delimiter, quotes_all_text = (fitting or samples)[0].delimiter, False
    else:
        names, delimiter, quotes_all_text = _take_names(cutter, head, samples)
    # In a CSV file of one column, every line of every cell looks like a row.
    trusts_quotes = options.trust_quotes or (len(names) == 1 and not is_tsv)
    has_spaces_after_delimiters = len(names) > 1 and all(name[:1] == " " for name in names[1:])
    is_often_unquoted = delimiter in "\t|" or len(names) == 1
    return Header(
        distinct_names(names, origin),
        delimiter if len(names) > 1 else _NO_DELIMITER,
        quotes_all_text,
        trusts_quotes,
        punctuation=None if has_spaces_after_delimiters else _PUNCTUATION.get(delimiter),
        may_be_unquoted=is_often_unquoted and not (trusts_quotes or quotes_all_text),
    )


def _take_names(
    cutter: BlockCutter, head: list[bytes], samples: list[_Sample]
) -> tuple[list[str], str, bool]:
    """Drop the header's lines. Return its names, the delimiter, and whether all text is quoted."""
    origin, options = cutter.file.origin, cutter.file.origin.options
    (delimiter, rows, last_lines), number = _find_names(samples, head, origin)
    names = rows[number]
    check_column_count(names, origin)
    from_names_on = head[last_lines[number] - 1 :]
    quotes_all_text = not options.ignore_quotes and _quotes_all_text(from_names_on, delimiter)
    last = number + further_header_rows(names, rows[number + 1 :])
    header, data_rows = b"".join(head[: last_lines[last]]), list(filter(width, rows[last + 1 :]))
    if len(header) == _HEAD_BYTES:
        raise InputError(f"{origin.name}: a header may hold at most {_HEAD_BYTES >> 20} MB")
    _refuse_undecodable(header, origin)
    if delimiter == "\t" and not quotes_all_text:  # a stray quote may have hidden rows
        unquoted = filter(width, _sample(head[last_lines[last] :], "\t", ignore_quotes=True).rows)
        data_rows = max(data_rows, [row for row in unquoted if len(row) >= len(names)], key=len)
    cutter.drop(len(header), last_lines[last])
    return _fitted(names, data_rows, delimiter, quotes_all_text), delimiter, quotes_all_text


def _refuse_undecodable(lines: bytes, origin: Origin) -> None:
    decode_as(lines, "utf-8", origin, undecodable(origin.options.encoding))


def _samples(head: list[bytes], is_tsv: bool, options: SourceOptions) -> list[_Sample]:
    """Parse the first lines with --delimiter, or else with each one that may be right."""
    if options.delimiter:
        return [_sample(head, options.delimiter, options.ignore_quotes)]
    usual, *others = list("\t,;|" if is_tsv else ",;\t|")
    first, start = _sample(head, usual, options.ignore_quotes), b"".join(head)
    others += [" "] if _SPACED_NAMES.match(start) else []
    # If the usual delimiter makes a header of the first line, only another in that line can win.
    if first.lengths[:1] > [1] and not missing_field(options, first.rows[0]):
        start = head[0]
    others = [each for each in others if each.encode() in start]
    return [first, *(_sample(head, each, options.ignore_quotes) for each in others)]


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
        _refuse_undecodable(head[0], origin)
        # Decimal commas can make a table as regular as the semicolons do, but a narrower one.
        best = max(samples, key=lambda each: (each.fit, sum(each.lengths)))
        refuse_header(origin, best.rows if 2 * best.fit > len(best.lengths) else best.rows[:1])

    def rank(candidate: tuple[_Sample, int]) -> tuple[int, int, int]:
        sample, number = candidate
        return sample.last_lines[number], -len(sample.rows[number]), -sample.fit

    return min(found, key=rank)


def _fitted(names: list[str], rows: list[list[str]], delimiter: str, quoted: bool) -> list[str]:
    """Add or drop empty names where most rows have another number of cells than the header.

    `quoted` says whether the file quotes all its text, as R does.
    """
    length, count = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
    if length == len(names) or 2 * count <= len(rows) or not (names[1:] or quoted):
        return names
    rows = [row for row in rows if len(row) == length]
    if length < len(names):  # the header may end in a delimiter that the rows lack
        return names if width(names[length:]) else names[:length]
    # R starts each row with a unique row name, and writes no column name above those.
    has_row_names = length == len(names) + 1 and len({row[0] for row in rows}) == count
    if not (quoted and has_row_names) and not any(width(row[len(names) :]) for row in rows):
        return names + [""] * (length - len(names))  # the rows end in a delimiter
    # An extra cell may also come from a comma in the text, so R must show in another way too.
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
    with suppress(csv.Error):  # stop at a cell that is too long for `csv`, which no header has
        for row in islice(reader, MAX_TITLE_ROWS):
            sample.rows.append(row)
            sample.last_lines.append(reader.line_num)
    return sample
