"""Finds the header of a CSV file or a sheet, below any title and above any further headers."""

import re
from collections.abc import Sequence
from itertools import islice
from statistics import median_high
from typing import NoReturn

from coocdb.options.ingest import SourceOptions
from coocdb.sources.key_fields import missing_field, require_fields
from coocdb.sources.origin import MissingFieldError, Origin
from coocdb.sources.tables.arrow import check_column_count

Row = Sequence[str]

MAX_TITLE_ROWS = 50
_IMPORT_ID = re.compile(r""" *"?\{["']+ImportId["']+:""")  # in the last header row of Qualtrics


def header_row(rows: Sequence[Row], options: SourceOptions) -> int | None:
    """Return the number of the first row that names the fields to read, if that is a header.

    A row of data can hold the word "text" too. So the rows above a header must be a title:
    narrower than the table, set off from it by an empty row, or comments.
    """
    for number, row in enumerate(rows):
        if missing_field(options, row) is None:
            above = [1 if _is_comment(each) else _columns(each) for each in rows[:number]]
            is_last = number + 1 == len(rows)
            is_set_off = above[-1:] == [0] and (is_last or width(rows[number + 1]) > 0)
            # A row that starts with a number, below other rows of several cells, is data.
            is_numbered = row[0].strip().isdigit() and max(above, default=0) > 1
            is_widest = max(above, default=0) < _columns(row) and not is_numbered
            return number if is_set_off or is_widest else None
    return None


def further_header_rows(names: Row, below: Sequence[Row]) -> int:
    """Count the rows, such as the questions' wording, that survey tools put below the names."""
    filled = list(islice(((at, row) for at, row in enumerate(below, 1) if width(row)), 2))
    for count, row in filled:
        if any(map(_IMPORT_ID.match, row)):
            return count
    if not filled:
        return 0
    count, row = filled[0]
    first = row[0].strip()
    keys = [name.replace(" ", "").lower() for name in names]
    is_qualtrics = (keys[0], first) == ("v1", "ResponseID") or (
        keys[0] == "startdate"
        and (first == "Start Date" or ("responseid" in keys and re.fullmatch(r"\D+", first)))
    )
    is_survey_monkey = keys[:2] == ["respondentid", "collectorid"] and not first
    return count if is_qualtrics or is_survey_monkey else 0


def refuse_header(origin: Origin, rows: Sequence[Row], hint: str = "") -> NoReturn:
    """Raise the error for a table without a fitting header, and show its likeliest names."""
    rows = list(filter(width, rows))[:10]
    # A title has few cells and a bad row may have many, so the table's width is a middling one.
    widths = [each for each in map(_columns, rows) if each > 1] or [0]
    names = next((row for row in rows if 3 * _columns(row) >= 2 * median_high(widths)), [])
    check_column_count(names, origin)
    hint += ". A table without a header needs --column-names"
    require_fields(origin, [name for name in names if name.strip()], hint)
    raise MissingFieldError(f"{origin.name} does not start with a header{hint}")


def width(row: Row) -> int:
    """Count the cells that are not blank."""
    return sum(1 for cell in row if cell.strip())


def _is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("# ")


def _columns(row: Row) -> int:
    """Count the filled cells, and the nameless first one above pandas' or R's row numbers."""
    return width(row) + (len(row) > 1 and not row[0].strip() and width(row) == len(row) - 1)
