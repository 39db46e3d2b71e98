"""Whether a condition would treat every value of a column rightly.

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
    COMMA,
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

Meaning = Decimal | datetime | bool
# Each distinct spelling in a column, with its stored meaning as JSON.
ValuesOf = Callable[[Column], Iterable[tuple[str, str | None]]]

_YEAR_LAST = re.compile(r"(?!\d{4}).*\b(19|20)\d\d")
_DAY_BEFORE_YEAR = re.compile(r"\s*\d\d?[-/. ]")


@dataclass(frozen=True)
class _Value:
    spelling: str
    meanings: tuple[Meaning, ...]  # none for text, and several where it is unsettled
    is_plain: bool  # whether a cast reads it rightly
    is_unsettled: bool = False

    @classmethod
    def of(cls, spelling: str, stored: str | None = None) -> "_Value":
        meant = decode_fields(stored) if stored else spelling
        if (plain := _meaning(meant)) is not None and not (stored and meant == spelling):
            return cls(spelling, (plain,), is_plain=not stored)
        choices = readings(spelling)
        meanings = tuple(each for each in map(_meaning, choices.values()) if each is not None)
        return cls(spelling, meanings, is_plain=not meanings, is_unsettled=len(choices) > 1)


class Comparisons:
    """Judges the uses that some SQL makes of these columns."""

    def __init__(self, columns: Sequence[Column], values_of: ValuesOf) -> None:
        self._columns = {each.name.lower(): _Judge(each, values_of) for each in columns}

    def check(self, uses: Iterable[Use]) -> None:
        for use in uses:
            if judge := self._columns.get(use.column):
                judge.check(use)

    def explain_failure(self) -> str:
        """Why columns that a failed statement names are text, where the user may not expect it."""
        judges = (each for each in self._columns.values() if each.column.type == TEXT)
        return next((j.complaint(j.misfit()) for j in judges if j.has_typed_values), "")


class _Judge:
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
        if (
            type == TEXT
            and not self.column.is_empty
            and (offender := next(self._offenders(use), None))
        ):
            raise QueryError(self.complaint(offender))

    def misfit(self) -> _Value:
        """The value that most likely made the column text."""
        return min(self.values, key=lambda value: (not value.is_unsettled, bool(value.meanings)))

    def complaint(self, value: _Value) -> str:
        name = self.column.name
        if value.meanings and not (value.is_unsettled or self.misfit().meanings):
            value = self.misfit()
        start = f"the field {name!r} is text, as it holds {value.spelling!r}"
        spelled = f"fields->>{literal(self.column.fields[0])} compares spellings as they are"
        if value.is_unsettled:
            choices = readings(value.spelling)
            doubt, option = (
                "its file does not show which is the day",
                "--day-first or --month-first",
            )
            if NO_CENTURY in choices:
                doubt = "two digits do not show which is the year"
            elif COMMA in choices:
                doubt, option = "its file does not show the decimal mark", "--decimal-mark"
            return f"{start}, and {doubt}. Settle it with `coocdb update` and {option}; {spelled}"
        column = name if name.isidentifier() else identifier(name)
        remedy = f"Correct or remove the documents with {column} = {literal(value.spelling)}"
        typed = next((each.meanings[0] for each in self.values if each.meanings), None)
        if typed is not None and all(each.is_plain for each in self.values):
            types = {Decimal: "DOUBLE", datetime: "TIMESTAMP", bool: "BOOLEAN"}
            remedy = f"TRY_CAST({column} AS {types[type(typed)]}) reads such values as NULL"
        return f"{start}. {remedy}; {spelled}"

    def _offenders(self, use: Use) -> Iterator[_Value]:
        action, constant = use.action, use.constant
        target = _Value.of(constant) if isinstance(constant, str) else None
        if action == "order" and isinstance(constant, Decimal):
            return iter(self.values)
        if action == "order" and target and re.search(r"\d", target.spelling):
            return (value for value in self.values if not _sorts_rightly(value, target))
        if action == "test" or not self.has_typed_values:
            return iter(())
        if action in ("order", "group", "spell") and not self._is_mostly_typed:
            return iter(())
        if action in ("order", "group"):
            return self._out_of_order(action == "order")
        if target:
            return (v for v in (self.values if target.meanings else ()) if _is_respelled(v, target))
        if isinstance(constant, Decimal):
            return (value for value in self.values if not _matches_rightly(value, constant))
        return (v for v in self.values if not v.is_plain or (action == "match" and _is_fraction(v)))

    def _out_of_order(self, is_strict: bool) -> Iterator[_Value]:
        """Groups may hold text, and codes that sort as text, but no date out of its place."""
        yield from (v for v in self.values if v.is_unsettled or (is_strict and not v.meanings))
        typed = sorted((v for v in self.values if v.meanings), key=lambda value: value.spelling)
        spellings: dict[Meaning, _Value] = {}
        for value in typed:
            other = spellings.setdefault(value.meanings[0], value)
            if other.spelling != value.spelling and not (value.is_plain and other.is_plain):
                yield value
        for first, second in pairwise(typed):
            must_sort = is_strict or not (first.is_plain and second.is_plain)
            if must_sort and not _sorts_rightly(first, second):
                yield first


def _meaning(value: Any) -> Meaning | None:
    """What a plain value stands for."""
    text = str(value)
    if NUMERAL_FORM.fullmatch(text):
        return Decimal(text)
    if kind_of(text) in TEMPORAL:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    return {"true": True, "false": False}.get(text.lower())


def _sorts_rightly(value: _Value, other: _Value) -> bool:
    if value.is_unsettled or other.is_unsettled:
        return False
    if not (
        value.meanings and other.meanings and type(value.meanings[0]) is type(other.meanings[0])
    ):
        return value.is_plain and _have_one_shape(value.spelling, other.spelling)
    first: Any = value.meanings[0]
    second: Any = other.meanings[0]
    spellings = value.spelling < other.spelling, value.spelling > other.spelling
    return spellings == (first < second, first > second)


def _have_one_shape(value: str, other: str) -> bool:
    """Whether their digits line up, as in 2020-03 and 2021-11-05 but not in $5 and $20."""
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
    return any(isinstance(each, Decimal) and each != int(each) for each in value.meanings)


def _matches_rightly(value: _Value, number: Decimal) -> bool:
    """DuckDB casts the text to the number's type, which fails or rounds."""
    meaning = value.meanings[0] if value.meanings and value.is_plain else None
    return isinstance(meaning, Decimal) and not 0 < abs(meaning - number) < 1


def _is_respelled(value: _Value, target: _Value) -> bool:
    """Whether it may mean the same in another spelling. Quoted numbers, such as 007, are codes."""
    is_code = value.is_plain and target.is_plain and isinstance(target.meanings[0], Decimal)
    is_alike = any(type(a) is type(b) and a == b for a in value.meanings for b in target.meanings)
    return value.spelling != target.spelling and is_alike and not is_code
