"""Refusing a condition that would misread some value of a column.

A column of text compares and sorts by spelling, which puts 999 after 2000 and 15.03.2024 before
2020-01-01. So each use of one is tried on its values, and refused if any comes out wrongly.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

from coocdb.errors import QueryError
from coocdb.fields.uses import Use
from coocdb.fields.values import (
    MISSING,
    NO_CENTURY,
    NULL,
    NUMERAL_FORM,
    TEMPORAL,
    TEXT,
    Column,
    decode_fields,
    kind_of,
    readings,
)
from coocdb.runtime.engine import identifier, literal

Comparable = Decimal | datetime | bool
# Lists a column's distinct raw values, each with its parsed value as JSON if it has one.
ValuesOf = Callable[[Column], Iterable[tuple[str, str | None]]]

_YEAR_LAST = re.compile(r"(?!\d{4}).*\b(19|20)\d\d")
_DAY_BEFORE_YEAR = re.compile(r"\s*\d\d?[-/. ]")


@dataclass(frozen=True)
class _Value:
    """A value of a text column, or a string that a condition compares one with."""

    raw: str
    readings: tuple[Comparable, ...]  # none for ordinary text
    is_plain: bool  # whether SQL can take it as it is spelled
    is_unparsed: bool = False  # whether it is localised, and the store has no parsed value
    is_in_doubt: bool = False

    @classmethod
    def of(cls, raw: str, parsed_json: str | None = None) -> "_Value":
        parsed = decode_fields(parsed_json) if parsed_json else raw
        is_marked_as_text = parsed_json and type(parsed) is str and parsed == raw
        if not is_marked_as_text and (value := _comparable(parsed)) is not None:
            return cls(raw, (value,), is_plain=not parsed_json)
        choices = readings(raw)
        values = tuple(each for each in map(_comparable, choices.values()) if each is not None)
        return cls(raw, values, not values, is_unparsed=bool(values), is_in_doubt=len(choices) > 1)


class Comparisons:
    """Checks the uses that some SQL makes of these columns."""

    def __init__(self, columns: Sequence[Column], values_of: ValuesOf) -> None:
        self._checkers = {each.name.lower(): _ColumnChecker(each, values_of) for each in columns}

    def check(self, uses: Iterable[Use]) -> None:
        """Raise a QueryError if any of the uses would misread a value."""
        for use in uses:
            if checker := self._checkers.get(use.column):
                checker.check(use)

    def explain_failure(self) -> str:
        """Explain why a column of a failed statement is text, if it has numbers or dates too."""
        for checker in self._checkers.values():
            if checker.column.type == TEXT and checker.has_typed_values:
                return checker.message(checker.misfit())
        return ""


class _ColumnChecker:
    """Tries the uses of one column on its values, which it loads only if it must."""

    def __init__(self, column: Column, values_of: ValuesOf) -> None:
        self.column = column
        self._values_of = values_of
        typed = sum(n for kind, n in column.kinds.items() if kind not in (TEXT, NULL, MISSING))
        self.has_typed_values = typed > 0
        self._is_mostly_typed = typed > 0 and typed >= column.kinds[TEXT]

    @cached_property
    def values(self) -> list[_Value]:
        return [_Value.of(*each) for each in self._values_of(self.column)]

    def check(self, use: Use) -> None:
        type, constant = self.column.type, use.constant
        if type in TEMPORAL and isinstance(constant, str) and _DAY_BEFORE_YEAR.match(constant):
            raise QueryError(
                f"the field {self.column.name!r} holds dates, which SQL writes as '2024-01-31', "
                f"not {constant!r}"
            )
        if type == TEXT and not self.column.is_empty and (value := next(self._misread(use), None)):
            raise QueryError(self.message(value))

    def misfit(self) -> _Value:
        """Return the value that most likely made the column text."""
        return min(self.values, key=lambda value: (not value.is_unparsed, bool(value.readings)))

    def message(self, value: _Value) -> str:
        """Say why the column is text and what to do, given a value that would be misread."""
        misfit, name = self.misfit(), self.column.name
        if value.readings and not value.is_unparsed and (misfit.is_unparsed or not misfit.readings):
            value = misfit
        start = f"the field {name!r} is text, as it holds {value.raw!r}"
        end = f"fields->>{literal(self.column.fields[0])} compares spellings as they are"
        if value.is_unparsed:
            return f"{start}, {_how_to_parse(value)}; {end}"
        column = name if name.isidentifier() else identifier(name)
        remedy = f"Correct or remove the documents with {column} = {literal(value.raw)}"
        typed = next((each.readings[0] for each in self.values if each.readings), None)
        if typed is not None and all(each.is_plain for each in self.values):
            types = {Decimal: "DOUBLE", datetime: "TIMESTAMP", bool: "BOOLEAN"}
            remedy = f"TRY_CAST({column} AS {types[type(typed)]}) reads such values as NULL"
        return f"{start}. {remedy}; {end}"

    def _misread(self, use: Use) -> Iterator[_Value]:
        """Yield the values for which this use of the text column would give a wrong answer."""
        action, constant = use.action, use.constant
        other = _Value.of(constant) if isinstance(constant, str) else None
        if action == "order" and isinstance(constant, Decimal):
            return iter(self.values)
        if action == "order" and other and re.search(r"\d", other.raw):
            return (value for value in self.values if not _sorts_rightly(value, other))
        if action == "harmless" or not self.has_typed_values:
            return iter(())
        if action in ("order", "group", "as text") and not self._is_mostly_typed:
            return iter(())
        if action in ("order", "group"):
            return self._out_of_order(is_strict=action == "order")
        if other:
            return (v for v in (self.values if other.readings else ()) if _is_respelled(v, other))
        if isinstance(constant, Decimal):
            return (value for value in self.values if not _matches_rightly(value, constant))
        return (v for v in self.values if not v.is_plain or (action == "match" and _is_fraction(v)))

    def _out_of_order(self, is_strict: bool) -> Iterator[_Value]:
        """Yield the values that sorting by spelling would misplace, or part from their equals.

        Groups are not strict: they may also be ordinary text, or codes such as 10 and 9.
        """
        yield from (v for v in self.values if v.is_in_doubt or (is_strict and not v.readings))
        typed = sorted((v for v in self.values if v.readings), key=lambda value: value.raw)
        first_seen: dict[Comparable, _Value] = {}
        for value in typed:
            other = first_seen.setdefault(value.readings[0], value)
            if other.raw != value.raw and not (value.is_plain and other.is_plain):
                yield value
        for first, second in pairwise(typed):
            must_sort = is_strict or not (first.is_plain and second.is_plain)
            if must_sort and not _sorts_rightly(first, second):
                yield first


def _how_to_parse(value: _Value) -> str:
    """Say why a localised value was not parsed, and name the command that parses it."""
    choices = readings(value.raw)
    is_date = isinstance(value.readings[0], datetime)
    option = "--day-first or --month-first" if is_date else "--decimal-mark"
    if not value.is_in_doubt:
        return (
            "which an option could not read. Correct it, or read the column again with "
            f"`coocdb update`, --where and {option}"
        )
    doubt = "its column does not show " + ("which is the day" if is_date else "the decimal mark")
    if NO_CENTURY in choices:
        doubt = "two digits do not show which is the year"
    return f"and {doubt}. Settle it with `coocdb update` and {option}"


def _comparable(plain: Any) -> Comparable | None:
    """Return the number, the moment in UTC or the boolean that a plain value spells, if any."""
    text = str(plain)
    if NUMERAL_FORM.fullmatch(text):
        return Decimal(text)
    if kind_of(text) in TEMPORAL:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    return {"true": True, "false": False}.get(text.lower())


def _sorts_rightly(value: _Value, other: _Value) -> bool:
    """Tell whether two values compare by spelling as they do by what they mean."""
    if value.is_in_doubt or other.is_in_doubt:
        return False
    if not (
        value.readings and other.readings and type(value.readings[0]) is type(other.readings[0])
    ):
        return value.is_plain and _have_one_shape(value.raw, other.raw)
    first: Any = value.readings[0]
    second: Any = other.readings[0]
    spellings = value.raw < other.raw, value.raw > other.raw
    return spellings == (first < second, first > second)


def _have_one_shape(value: str, other: str) -> bool:
    """Tell whether two texts' digits line up, as 2020-03 and 2021-11-05 do. $5 and $20 don't."""
    if _YEAR_LAST.fullmatch(other) or (other.startswith(value) and value != other):
        return False
    shapes = [re.split(r"(\d+)", text) for text in (value, other)]
    if other[0].isalpha() and shapes[0][0] != shapes[1][0]:
        return True  # letters decide
    parts = zip(
        *([len(p) if p.isdigit() else p for p in shape if p] for shape in shapes), strict=False
    )
    return all(first == second for first, second in parts)


def _is_fraction(value: _Value) -> bool:
    return any(isinstance(each, Decimal) and each != int(each) for each in value.readings)


def _matches_rightly(value: _Value, number: Decimal) -> bool:
    """Tell whether `value = number` is safe. DuckDB casts the text, which may fail or round."""
    read = value.readings[0] if value.readings and value.is_plain else None
    return isinstance(read, Decimal) and not 0 < abs(read - number) < 1


def _is_respelled(value: _Value, target: _Value) -> bool:
    """Tell whether two spellings may mean the same. Plain numbers, such as 7 and 007, are codes."""
    is_code = value.is_plain and target.is_plain and isinstance(target.readings[0], Decimal)
    is_alike = any(type(a) is type(b) and a == b for a in value.readings for b in target.readings)
    return value.raw != target.raw and is_alike and not is_code
