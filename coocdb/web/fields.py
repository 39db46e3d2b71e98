"""The fields that a slice can be chosen from, and the SQL that a choice stands for."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal, Self

from coocdb.errors import OptionError
from coocdb.runtime.engine import identifier, literal, statement
from coocdb.store import Store

Kind = Literal["whole", "number", "date", "label", "labels", "arrival"]

# `in` picks one group of a trend.
OPERATORS = {"is": "is", "from": "from", "to": "up to", "in": "in the group"}
KINDS: dict[str, Kind] = {
    "BIGINT": "whole",
    "DOUBLE": "number",
    "DATE": "date",
    "TIMESTAMP": "date",
    "TIMESTAMP WITH TIME ZONE": "date",
    "VARCHAR": "label",
    "BOOLEAN": "label",
    "VARCHAR[]": "labels",
    "BIGINT[]": "labels",
}
AGES = ("5 minutes ago", "1 hour ago", "1 day ago", "7 days ago")
_SIGNS = {"is": "=", "from": ">=", "to": "<=", "in": "="}
_MOST_VALUES = 200
_MOST_POINTS = 40  # of a trend over numbers or dates


def round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power: float = 10 ** math.floor(math.log10(least))
    return next((each * power for each in (1, 2, 5) if each * power >= least), 10 * power)


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    values: dict[str, int]  # of labels, the commonest, each with its number of documents
    has_more: bool = False
    low: str | None = None
    high: str | None = None

    @classmethod
    def load(cls, store: Store, name: str, kind: Kind) -> Self:
        empty = cls(name, kind, {})
        if empty.is_ordered:
            (ends,) = store.sql(statement("explorer.range", value=empty._value)).to_pylist()
            return cls(name, kind, {}, **ends)
        rows = store.sql(statement("explorer.values", value=empty._value), limit=_MOST_VALUES + 1)
        values = dict(zip(*rows[:_MOST_VALUES].to_pydict().values(), strict=True))
        return cls(name, kind, values, len(rows) > _MOST_VALUES)

    @property
    def is_ordered(self) -> bool:
        return self.kind in ("whole", "number", "date", "arrival")

    def condition(self, operator: str, values: list[str]) -> str:
        if self.is_ordered:
            value = self.grouping if operator == "in" else self._value
            tests = (f"{value} {_SIGNS[operator]} {self._constant(v)}" for v in values)
            return f"({' OR '.join(tests)})"
        if operator not in ("is", "in"):
            raise OptionError(f"the values of {self.name!r} have no order")
        listed = ", ".join(map(literal, values))
        if self.kind == "labels":
            return f"list_has_any({identifier(self.name)}::VARCHAR[], [{listed}])"
        return f"{self._value} IN ({listed})"

    @property
    def grouping(self) -> str:
        """Groups that are few enough to draw, each named by the value that it starts at."""
        if self.kind == "date":
            return f"date_trunc('{self._period}', {self._value})::DATE"
        if not self.is_ordered or (self.kind == "whole" and self._step == 1):
            return self._value
        start = f"floor({self._value} / {self._step}) * {self._step}"
        return f"({start})::BIGINT" if self.kind == "whole" else f"round({start}, 12)"

    @property
    def groups_label(self) -> str:
        if self.kind == "date":
            return f"{self.name}, a {self._period} at a time"
        is_binned = self.kind == "number" or (self.kind == "whole" and self._step > 1)
        return f"{self.name}, in steps of {self._step:,}" if is_binned else self.name

    @property
    def _value(self) -> str:
        form = {"date": "{}::DATE", "labels": "unnest({})"}.get(self.kind, "{}")
        return form.format(identifier(self.name))

    @property
    def _step(self) -> float:
        least = (float(self.high or 0) - float(self.low or 0)) / _MOST_POINTS
        if not 0 < least < math.inf or (self.kind == "whole" and least <= 1):
            return 1
        return round_step(least)

    @property
    def _period(self) -> str:
        days = self._span.days
        return "day" if days <= 90 else "month" if days <= 5 * 365 else "year"

    @property
    def _span(self) -> timedelta:
        low, high = (datetime.fromisoformat(each or "2000-01-01") for each in (self.low, self.high))
        return high - low

    def _constant(self, text: str) -> str:
        try:
            if self.kind == "date":
                return literal(date.fromisoformat(text).isoformat())
            if math.isfinite(number := float(text)):
                return str(int(text)) if text.lstrip("-").isdecimal() else repr(number)
        except ValueError:
            pass
        wanted = "a date such as 2024-01-31" if self.kind == "date" else "a number"
        raise OptionError(f"{self.name!r} must be {wanted}, not {text!r}")


class Arrival(Field):
    """When documents were added, which is all the time that the messages of a feed may have."""

    def condition(self, operator: str, values: list[str]) -> str:
        if operator == "from" and values[-1] in AGES:
            return f"(added_at >= now() - INTERVAL {values[-1].removesuffix(' ago')})"
        return super().condition(operator, values)

    @property
    def grouping(self) -> str:
        return f"date_trunc('{self._period}', {self._value})"

    @property
    def groups_label(self) -> str:
        return f"{self.name}, one {self._period} at a time"

    @property
    def _value(self) -> str:
        return "added_at::TIMESTAMP(0)"

    @property
    def _period(self) -> str:
        if self._span <= timedelta(hours=2):
            return "minute"
        return "hour" if self._span <= timedelta(days=4) else super()._period

    def _constant(self, text: str) -> str:
        try:
            return literal(datetime.fromisoformat(text).isoformat())
        except ValueError:
            raise OptionError(f"{self.name!r} must be a time, not {text!r}") from None
