"""Where a table's header is, in a file that may have a title above it."""

from collections.abc import Sequence

from coocdb.options.sources import SourceOptions
from coocdb.sources.roles import lacking

MAX_TITLE_ROWS = 50


def header_row(rows: Sequence[Sequence[str]], options: SourceOptions) -> int | None:
    """The first row that names the fields to read.

    A row of data can hold the word "text" too. It gives itself away by the rows above it:
    a title is narrower than the table, or set off from it by an empty row.
    """
    widths = [width(row) for row in rows]
    for number, row in enumerate(rows):
        if lacking(options, row) is None:
            above = widths[:number]
            is_set_off = above[-1:] == [0] and (number + 1 == len(rows) or widths[number + 1] > 0)
            return number if is_set_off or max(above, default=0) < widths[number] else None
    return None


def likely_names(rows: Sequence[Sequence[str]]) -> list[str]:
    """What to show as the columns when no header was found."""
    return [cell for cell in max(rows[:10], key=width, default=[]) if cell.strip()]


def width(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())
