"""Refuses a user's condition or ordering if it would misread some value of a field.

A column of text compares and sorts by spelling, which puts 999 after 2000 and 15.03.2024 before
2020-01-01. `uses.py` finds what the SQL does with each column. Here each such use of a text column
is tried on the column's distinct values, and refused if any comes out wrongly.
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

# A text that ends in a year and does not start with one, such as "May 2024".
_YEAR_LAST = re.compile(r"(?!\d{4}).*\b(19|20)\d\d")
# The start of a date such as 31/01/2024, which SQL would not read as that date.
_DAY_BEFORE_YEAR = re.compile(r"\s*\d\d?[-/. ]")


@dataclass(frozen=True)
class _Value:
    """A value of a text column, or a string that a condition compares one with."""

    raw: str
    readings: tuple[Comparable, ...]  # the numbers or dates that it may mean; none for other text
    is_plain: bool  # whether SQL can take it as it is spelled
    is_unparsed: bool = False  # whether it is localised, and the store has no parsed value
    is_in_doubt: bool = False  # whether it has several readings, as 01/02/2024 has

    @classmethod
    def of(cls, raw: str, parsed_json: str | None = None) -> "_Value":
        parsed = decode_fields(parsed_json) if parsed_json else raw
        # A number in doubt, such as 1.250, has its own spelling as its parsed value.
        is_marked_as_text = parsed_json and type(parsed) is str and parsed == raw
        if not is_marked_as_text and (value := _comparable(parsed)) is not None:
            return cls(raw, (value,), is_plain=not parsed_json)
        choices = readings(raw)
        values = tuple(each for each in map(_comparable, choices.values()) if each is not None)
        return cls(raw, values, not values, is_unparsed=bool(values), is_in_doubt=len(choices) > 1)


class Comparisons:
    """Checks what one piece of SQL does with some columns. `values_of` loads their values."""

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
                return checker.message(checker.likely_cause())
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
        """Raise a QueryError if this use of the column would misread a value or the constant."""
        type, constant = self.column.type, use.constant
        if type in TEMPORAL and isinstance(constant, str) and _DAY_BEFORE_YEAR.match(constant):
            raise QueryError(
                f"the field {self.column.name!r} holds dates, which SQL writes as '2024-01-31', "
                f"not {constant!r}"
            )
        if type == TEXT and not self.column.is_empty and (value := next(self._misread(use), None)):
            raise QueryError(self.message(value))

    def likely_cause(self) -> _Value:
        """Return the value that most likely made the column text."""
        return min(self.values, key=lambda value: (not value.is_unparsed, bool(value.readings)))

    def message(self, value: _Value) -> str:
        """Say why the column is text and what to do, given a value that would be misread."""
        cause, name = self.likely_cause(), self.column.name
        # A sound number or date is misread only because another value made the column text.
        if value.readings and not value.is_unparsed and (cause.is_unparsed or not cause.readings):
            value = cause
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
        string = _Value.of(constant) if isinstance(constant, str) else None
        if action == "order" and isinstance(constant, Decimal):  # x < 5 is never safe on text
            return iter(self.values)
        if action == "order" and string and re.search(r"\d", string.raw):  # x < '2024-01-01'
            return (value for value in self.values if not _sorts_rightly(value, string))
        # Other uses are safe in a column of words. Sorting is, even if a few of them are numbers.
        if action == "harmless" or not self.has_typed_values:
            return iter(())
        if action in ("order", "group", "as text") and not self._is_mostly_typed:
            return iter(())
        if action in ("order", "group"):
            return self._out_of_order(is_strict=action == "order")
        if string:  # x = '2024-01-31' would miss 31.01.2024
            return (v for v in (self.values if string.readings else ()) if _is_respelled(v, string))
        if isinstance(constant, Decimal):  # x = 5
            return (value for value in self.values if not _matches_rightly(value, constant))
        # A cast, a function or a match with another column sees only the spelling.
        return (v for v in self.values if not v.is_plain or (action == "match" and _is_fraction(v)))

    def _out_of_order(self, is_strict: bool) -> Iterator[_Value]:
        """Yield the values that sorting by spelling would misplace, or separate from equal ones.

        For --group-by, `is_strict` is false: ordinary text, and codes such as 10 and 9, then pass.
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
    # "May 2024" would sort by its month, and "2020" lies neither before nor after "2020-03".
    if _YEAR_LAST.fullmatch(other) or (other.startswith(value) and value != other):
        return False
    pieces = [re.split(r"(\d+)", text) for text in (value, other)]
    if other[0].isalpha() and pieces[0][0] != pieces[1][0]:
        return True  # the letters before the first digit decide the order
    # A shape has each run of digits replaced by its length: 2020-03 gives [4, "-", 2].
    shapes = ([len(p) if p.isdigit() else p for p in each if p] for each in pieces)
    return all(first == second for first, second in zip(*shapes, strict=False))


def _is_fraction(value: _Value) -> bool:
    return any(isinstance(each, Decimal) and each != int(each) for each in value.readings)


def _matches_rightly(value: _Value, number: Decimal) -> bool:
    """Tell whether `value = number` is safe. DuckDB casts the text, which may fail or round."""
    read = value.readings[0] if value.readings and value.is_plain else None
    return isinstance(read, Decimal) and not 0 < abs(read - number) < 1


def _is_respelled(value: _Value, target: _Value) -> bool:
    """Tell whether a value may mean the same as the target, though it is spelled differently.

    Plain numbers such as 7 and 007 are taken for codes, which differ if their spellings do.
    """
    is_code = value.is_plain and target.is_plain and isinstance(target.readings[0], Decimal)
    is_alike = any(type(a) is type(b) and a == b for a in value.readings for b in target.readings)
    return value.raw != target.raw and is_alike and not is_code
