"""Turns values into the short text that a table shows, in a terminal or in a notebook."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

# Control characters, and the marks that reorder or break the lines around them.
_HARMFUL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """Replace each control character by its Python escape, such as `\\x1b`."""
    return _HARMFUL.sub(lambda match: ascii(match.group())[1:-1], text)


def decimals_for(values: Sequence[Any]) -> int:
    """Return how many decimals suit a column. Small numbers get more, and whole ones none."""
    floats = [value for value in values if isinstance(value, float)]
    if all(value.is_integer() for value in floats):
        return 0
    largest = max(map(abs, floats))
    return 1 if largest >= 1000 else 3 if largest >= 0.1 else 5


def cell_text(value: Any, decimals: int = 3) -> str:
    """Return a value as one line of harmless text."""
    if value is None:
        return "NULL"
    if isinstance(value, float):
        is_readable = value == 0 or 10**-decimals <= abs(value) < 1e15
        return f"{value + 0:.{decimals}f}" if is_readable else f"{value:.1e}"
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    return harmless(str(value))


def shown_values(column: "pa.Array | pa.ChunkedArray") -> list[Any]:
    """Return a column's Python values, with each interval spelled as SQL spells it.

    Arrow would show an interval as three bare numbers.
    """
    values: list[Any] = column.to_pylist()
    return _spelled(values) if "month_day_nano_interval" in str(column.type) else values


def _spelled(value: Any) -> Any:
    if hasattr(value, "nanoseconds") and isinstance(value, tuple):
        return _interval_text(*value)
    if isinstance(value, dict):
        return {key: _spelled(each) for key, each in value.items()}
    return [*map(_spelled, value)] if isinstance(value, list | tuple) else value


def _interval_text(months: int, days: int, nanoseconds: int) -> str:
    years = int(months / 12)
    units = {"year": years, "month": months - 12 * years, "day": days}
    parts = [f"{n} {unit}{'s' * (abs(n) != 1)}" for unit, n in units.items() if n]
    if nanoseconds or not parts:
        seconds, fraction = divmod(abs(nanoseconds), 10**9)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        parts.append("-" * (nanoseconds < 0) + clock + f".{fraction:09}".rstrip("0").rstrip("."))
    return " ".join(parts)


def elided(word: str, longest: int) -> str:
    """Shorten a long word by cutting out its middle, since variants mostly differ at the end."""
    if len(word) <= longest:
        return word
    end = longest // 3
    return f"{word[: longest - end - 1]}…{word[len(word) - end :]}"
