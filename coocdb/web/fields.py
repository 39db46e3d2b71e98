"""The fields that documents are sliced and grouped by, and the SQL that a choice stands for.

A field with an order is grouped in *steps*, such as "10" or "month". A group is named by the value
at which it starts.
"""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal, Self

import msgspec
import numpy as np

from coocdb.errors import OptionError
from coocdb.runtime.engine import identifier, literal, statement
from coocdb.store import Store

# "labels" is a list of labels. Only `added_at` is a "time".
Kind = Literal["whole", "number", "date", "time", "label", "labels"]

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
OPERATORS = ("is", "from", "to", "in")  # "in" picks one group of a trend
AGES = ("5 minutes ago", "1 hour ago", "1 day ago", "7 days ago")
MOST_GROUPS = 1000  # of a trend over a field with an order

_BEST_GROUPS = 60
_MOST_VALUES = 200
_SIGNS = {"is": "=", "from": ">=", "to": "<="}
_DAYS_IN = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.3, "year": 365.25, "decade": 3652.5}
_PERIODS: dict[str, dict[str, float]] = {
    "date": _DAYS_IN,
    "time": {"minute": 1 / 1440, "hour": 1 / 24, **_DAYS_IN},
}
_LETTERS_OF_PERIOD = {"minute": 16, "hour": 16, "month": 7, "year": 4}  # of an ISO date and time


def encoded(value: Any) -> str:
    """Spell a label so that it survives an address and a form.

    An address drops an empty value, and a form changes line breaks. Such labels become JSON.
    """
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if text and text.isprintable() and text[0] != '"' else json.dumps(text)


def decoded(text: str) -> str:
    """Undo `encoded`."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=str) if text.startswith('"') else text
    return text


def readable(label: Any) -> str:
    """Return a label as it is shown: on one line, and never invisible."""
    text = str(label).lower() if isinstance(label, bool) else str(label)
    return " ".join(text.split()) or "(blank)"


@dataclass(frozen=True)
class Field:
    """A column of `documents`, with its range if it has an order, or else its commonest values."""

    name: str
    kind: Kind
    low: str | None = None
    high: str | None = None
    documents: int = 0  # how many have a value in that range
    values: dict[str, int] = field(default_factory=dict)  # each with its number of documents
    has_more: bool = False

    def loaded(self, store: Store) -> Self:
        """Return the field with its range or its values, as they are in the store."""
        if self.is_ordered:
            (ends,) = store.sql(statement("explorer.range", value=self._value)).to_pylist()
            return replace(self, **ends)
        rows = store.sql(statement("explorer.values", value=self._value), limit=_MOST_VALUES + 1)
        values = dict(zip(*rows[:_MOST_VALUES].to_pydict().values(), strict=True))
        return replace(self, values=values, has_more=len(rows) > _MOST_VALUES)

    @property
    def is_ordered(self) -> bool:
        return self.kind not in ("label", "labels")

    # Slices

    def condition(self, operator: str, values: list[str]) -> str:
        """Return the SQL for one choice of an address, such as `from` 1990."""
        if not self.is_ordered:
            if operator not in ("is", "in"):
                raise OptionError(f"the values of {self.name!r} have no order")
            listed = ", ".join(literal(decoded(each)) for each in values)
            if self.kind == "labels":
                return f"list_has_any({identifier(self.name)}::VARCHAR[], [{listed}])"
            return f"{self._value} IN ({listed})"
        if operator == "in":
            start, _, step = values[0].partition("/")
            return f"{self.grouping(step)} = {self._constant(start)}"
        if self.kind == "time" and operator == "from" and values[0] in AGES:
            return f"added_at >= now() - INTERVAL {values[0].removesuffix(' ago')}"
        tests = (f"{self._value} {_SIGNS[operator]} {self._constant(each)}" for each in values)
        return f"({' OR '.join(tests)})"

    def described(self, operator: str, values: list[str]) -> str:
        """Return the same choice in words, such as "year from 1990"."""
        if operator == "in" and self.is_ordered:
            start, _, step = values[0].partition("/")
            return f"{self.name} {self.group_label(start, step)}"
        verb = {"from": "from", "to": "up to"}.get(operator, "is")
        return f"{self.name} {verb} {' or '.join(readable(decoded(each)) for each in values)}"

    # Groups

    def steps(self, store: Store, where: str | None) -> tuple[list[str], str]:
        """Return the steps that suit the values in a slice, and the best of them.

        That is the finest which leaves at most 60 groups. Empty groups do not count, so a stray
        value, such as the year 9999, does not make the step coarser.
        """
        days_or_number = f"epoch({self._value}) / 86400" if self.kind in _PERIODS else self._value
        query = statement("explorer.distinct", value=days_or_number, where=where or "true")
        values = store.sql(query)["value"].to_numpy()
        sizes = _PERIODS.get(self.kind) or self._round_steps(values)
        groups = {step: len(np.unique(np.floor(values / size))) for step, size in sizes.items()}
        steps = [step for step in groups if groups[step] <= MOST_GROUPS] or [*groups][-1:]
        return steps, next((step for step in steps if groups[step] <= _BEST_GROUPS), steps[-1])

    def grouping(self, step: str = "") -> str:
        """Return the SQL for the start of each document's group."""
        value = self._value
        if not self.is_ordered:
            return value
        if self.kind in _PERIODS:
            if step not in _PERIODS[self.kind]:
                raise OptionError(f"a step of {self.name!r} is a period such as year, not {step!r}")
            start = f"date_trunc('{step}', {value})"
            return f"{start}::DATE" if self.kind == "date" else start
        size, scale = self._step_size(step).as_integer_ratio()
        if self.kind == "whole":
            return f"({value} - ({value} % {size} + {size}) % {size})"
        # In binary, 1.2 / 0.1 is just below 12. So take the nearest start, and step back if the
        # value lies below that. Dividing whole numbers gives exactly the double that 1.2 is.
        nearest = f"round({value} * {scale} / {size})"
        return f"(({nearest} - ({value} < {nearest} * {size} / {scale})::INT) * {size} / {scale})"

    def group_value(self, group: Any, step: str) -> str:
        """Return how an address names a group, such as "1990/10"."""
        return f"{group}/{step}" if self.is_ordered else encoded(group)

    def group_label(self, group: Any, step: str) -> str:
        """Return how a page names a group, such as "1990–1999"."""
        if not self.is_ordered:
            return readable(group)
        self._constant(start := str(group))
        if self.kind in _PERIODS:
            if step in ("week", "quarter", "decade"):
                return f"{step} from {start[: 4 if step == 'decade' else 10]}"
            return start[: _LETTERS_OF_PERIOD.get(step, 10)]
        first, size = Decimal(start), self._step_size(step)
        if self.kind == "number":
            return f"{first.normalize():f} to under {(first + size).normalize():f}"
        return start if size == 1 else f"{start}–{first + size - 1:f}"

    def _round_steps(self, values: Any) -> dict[str, float]:
        """Return 1, 2 and 5 times each power of ten from the values' least gap to their span."""
        if len(values) < 2:
            return {"1": 1}
        highest = min(math.floor(math.log10(values[-1] - values[0])), 17)
        # A gap of 0.1 may come out as 0.0999…
        lowest = max(math.floor(math.log10(np.diff(values).min() * 1.001)), -9)
        powers = range(0 if self.kind == "whole" else min(lowest, highest), highest + 1)
        sizes = (Decimal(digit).scaleb(power) for power in powers for digit in (1, 2, 5))
        return {f"{size:f}": float(size) for size in sizes}

    def _step_size(self, step: str) -> Decimal:
        with suppress(ArithmeticError):
            size = Decimal(step)
            is_fitting = self.kind == "number" or size == size.to_integral_value()
            if is_fitting and Decimal("1e-18") <= size <= 10**18 and len(step) < 25:
                return size
        wanted = "a whole number" if self.kind == "whole" else "a number"
        raise OptionError(f"a step of {self.name!r} must be {wanted} above 0, not {step!r}")

    @property
    def _value(self) -> str:
        """The SQL for a document's value. For a list, it gives a row for each item."""
        forms = {"date": "{}::DATE", "time": "{}::TIMESTAMP(0)", "labels": "unnest({})"}
        return forms.get(self.kind, "{}").format(identifier(self.name))

    def _constant(self, text: str) -> str:
        """Return a typed date or number as SQL."""
        with suppress(ValueError):
            if self.kind in _PERIODS:
                parse = (date if self.kind == "date" else datetime).fromisoformat
                return literal(parse(text).isoformat())
            if math.isfinite(number := float(text)):
                return str(int(text)) if text.lstrip("-").isdecimal() else repr(number)
        wanted = {"date": "a date such as 2024-01-31", "time": "a time"}.get(self.kind, "a number")
        raise OptionError(f"{self.name!r} must be {wanted}, not {text!r}")
