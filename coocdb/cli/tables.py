"""Prints rows as a table of aligned columns, for people to read."""

import os
import shutil
import sys
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

from coocdb.cli.terminal import say, show
from coocdb.display.values import cell_text, decimals_for, harmless, shown_values

if TYPE_CHECKING:
    import pyarrow as pa

_GAP = "  "
_NARROWEST_TEXT = 24
_BOLD, _PLAIN = "\x1b[1m", "\x1b[0m"


def width_of(text: str) -> int:
    """Return how many columns of a terminal the text takes. A Chinese character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int, right: bool = False) -> str:
    padding = " " * (width - width_of(text))
    return padding + text if right else text + padding


def bold(text: str) -> str:
    # Windows Terminal sets this variable. The older console would print the codes as they are.
    has_codes = sys.stdout.isatty() and (sys.platform != "win32" or "WT_SESSION" in os.environ)
    return f"{_BOLD}{text}{_PLAIN}" if has_codes and not os.getenv("NO_COLOR") else text


def show_table(table: "pa.Table", is_grid: bool = False) -> None:
    """Print a table. With `is_grid`, as for a matrix, all columns get the same decimals."""
    import pyarrow as pa

    values = [shown_values(column) for column in table.columns]
    shared = decimals_for([value for column in values for value in column]) if is_grid else None
    columns = [
        [harmless(name), *map(partial(cell_text, decimals=shared or decimals_for(column)), column)]
        for name, column in zip(table.column_names, values, strict=True)
    ]
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    to_right = [any(is_kind(field.type) for is_kind in kinds) for field in table.schema]
    widths = _fitted([max(map(width_of, column)) for column in columns], to_right)
    lines = [
        _GAP.join(
            padded(clipped(cell, width), width, right)
            for cell, width, right in zip(row, widths, to_right, strict=False)
        ).rstrip()
        for row in zip(*columns, strict=True)
    ]
    show("\n".join([bold(lines[0]), *lines[1:]]))
    if hidden := len(columns) - len(widths):
        say(f"{hidden:,} more columns do not fit the terminal: see --format, or pipe to less -S.")


def _fitted(widths: list[int], are_numbers: list[bool]) -> list[int]:
    """Return the widths of the columns that fit the terminal.

    The widest text columns are narrowed first. If that is not enough, the last columns are dropped.
    """
    if not sys.stdout.isatty():
        return widths
    room = shutil.get_terminal_size().columns + len(_GAP)
    for cap in range(max(room, _NARROWEST_TEXT), _NARROWEST_TEXT - 1, -1):
        capped = [w if keep else min(w, cap) for w, keep in zip(widths, are_numbers, strict=True)]
        ends = list(accumulate(width + len(_GAP) for width in capped))
        if ends[-1] <= room:
            break
    return capped[: max(1, sum(end <= room for end in ends))]


def clipped(text: str, width: int, keep_end: bool = False) -> str:
    """Shorten text to `width` columns with an ellipsis, keeping its start or else its end."""
    if width_of(text) <= width:
        return text
    from rich.cells import set_cell_size

    step = -1 if keep_end else 1
    return (set_cell_size(text[::step], max(width - 1, 0)) + "…")[::step]
