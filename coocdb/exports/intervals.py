"""Intervals as SQL spells them, where Arrow and Python would show three bare numbers."""

from typing import Any

import pyarrow as pa


def shown_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Python values, with text in place of each interval."""
    values: list[Any] = column.to_pylist()
    return _spelled(values) if str(pa.month_day_nano_interval()) in str(column.type) else values


def _spelled(value: Any) -> Any:
    if isinstance(value, pa.MonthDayNano):
        return _text(*value)
    if isinstance(value, dict):
        return {key: _spelled(each) for key, each in value.items()}
    return [*map(_spelled, value)] if isinstance(value, list | tuple) else value


def _text(months: int, days: int, nanoseconds: int) -> str:
    years = int(months / 12)
    units = {"year": years, "month": months - 12 * years, "day": days}
    parts = [f"{n} {unit}{'s' * (abs(n) != 1)}" for unit, n in units.items() if n]
    if nanoseconds or not parts:
        seconds, fraction = divmod(abs(nanoseconds), 10**9)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        parts.append("-" * (nanoseconds < 0) + clock + f".{fraction:09}".rstrip("0").rstrip("."))
    return " ".join(parts)
