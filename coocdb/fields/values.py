"""Defines the values of fields: their JSON, their kinds, and what a localised one may mean.

A *raw* value is spelled as its source had it. It is *plain* if DuckDB can read it so. Otherwise it
may be *localised*, as 15.03.2024 and 9,5 are. Then it has a *reading*, which is a plain value, for
each *convention* under which it makes sense: day first or month first, and point or comma. A
value's *kind* says which SQL types can hold it.
"""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from coocdb.fields.dates import parse_date, parse_time

DAY_FIRST, MONTH_FIRST, POINT, COMMA = "day first", "month first", "point", "comma"
DATE_ORDERS, DECIMAL_MARKS = frozenset({DAY_FIRST, MONTH_FIRST}), frozenset({POINT, COMMA})
# `readings` returns a dict from each convention to its reading. It may also use these two keys.
ALWAYS = "always"  # for a value that every convention reads alike
NO_CENTURY = "no century"  # for a date whose year has two digits, which gets no reading

# Kinds of value, as the store tallies them. The others are named after their SQL types.
NULL = "NULL"
MISSING = "missing"  # a mark such as NA
WIDE = "wide"  # an integer that a DOUBLE would round
NUMERAL = "numeral"  # a number that is kept as text: "12", 007, or one too long for a BIGINT
LOCALISED = "unsettled"  # a localised value that no option or other value has settled yet
TEXT = "VARCHAR"
TEMPORAL = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")

_MARKS = r"na n/a n.a. #n/a #na <na> nan -nan nat null #null! none \n - -- – — . ?"
MISSING_MARKS = frozenset({"", *_MARKS.split()})
_LONGEST_LOCALISED = 60
_HOUR = r"(?:[01]\d|2[0-3]):\d\d"
_SECONDS = r":\d\d(?:\.\d+)?"
# An ISO 8601 date or time. The last group that matches is named after its SQL type.
_ISO = re.compile(
    rf"(?P<DATE>\d{{4}}-\d\d-\d\d)(?:[T ]{_HOUR}(?:{_SECONDS}"
    rf"(?P<TIMESTAMPTZ>Z|[+-]\d\d(?::?\d\d)?)|(?P<TIMESTAMP>{_SECONDS}|)))?"
    rf"|(?P<TIME>{_HOUR}(?:{_SECONDS})?)",
    re.ASCII,
)
NUMERAL_FORM = re.compile(r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?", re.ASCII)
# A localised value starts with a number, or with a month or weekday before one. This quick test
# rules out most text.
_MAY_BE_LOCALISED = re.compile(r"[-−]?[0-9]|(?:[^\W\d_]+\.?[-,\s]+){1,2}[0-9]")
# The start of a pattern, which `_NUMBERS` completes, for thousands set apart by apostrophes
# or spaces. Telephone numbers and IP addresses come in threes too. So a number with several
# ordinary spaces, or with more than two dots, must have a decimal part.
_GROUPED = r"[1-9]\d{0,2}(?:(?:['’\xa0\u202f\u2009]\d{3})+| \d{3}|(?: \d{3})+(?=[.,])"
# A number under each decimal mark, with groups for its sign, whole part, fraction and exponent.
# With a decimal point, commas may also group digits as in India: 12,34,567.
_NUMBERS = {
    convention: re.compile(
        rf"([-−]?)({_GROUPED}|{groups})|0|[1-9]\d*)(?:{mark}(\d+)([eE][-+]?\d\d?)?)?", re.ASCII
    )
    for convention, groups, mark in (
        (POINT, r"(?:,\d{3})+|(?:,\d\d)+,\d{3}", r"\."),
        (COMMA, r"(?:\.\d{3}){1,2}|(?:\.\d{3})+(?=,)", ","),
    )
}
# For each SQL type, the kinds of value that it can hold. The narrower types come first.
_HOLDS = {
    "BOOLEAN": {"BOOLEAN"},
    "BIGINT": {"BIGINT", WIDE},
    "DOUBLE": {"BIGINT", "DOUBLE"},
    "TIME": {"TIME"},
    **{kind: set(TEMPORAL[: place + 1]) for place, kind in enumerate(TEMPORAL)},
}


class Fraction(str):
    """A JSON number with a point or an exponent. It stays as spelled, since 1.250 may be 1250."""

    __slots__ = ()


def _as_spelled(value: Any) -> msgspec.Raw:
    if type(value) is not Fraction:
        raise TypeError(f"JSON has no {type(value).__name__}")
    return msgspec.Raw(str(value))


decode_fields = msgspec.json.Decoder(float_hook=Fraction).decode
# Takes a JSON object apart, and leaves each value as JSON.
split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
# NaN and the infinities become null.
encode_fields = msgspec.json.Encoder(decimal_format="number", enc_hook=_as_spelled).encode


def kind_of(value: Any) -> str:
    """Return the kind of a value from `decode_fields`."""
    python_type = type(value)
    if python_type is str:
        return _kind_of_text(value) if len(value) <= _LONGEST_LOCALISED else TEXT
    if python_type is int:
        return "BIGINT" if abs(value) <= 2**53 else WIDE if abs(value) < 2**63 else NUMERAL
    if python_type is Fraction:
        # pandas writes integers as 12.0 in a column with gaps. A DOUBLE would round a long one.
        return NUMERAL if value.find(".") > 15 and abs(Decimal(value)) > 2**53 else "DOUBLE"
    if python_type is list:
        return _kind_of_list(value)
    return NULL if value is None else "BOOLEAN" if python_type is bool else "JSON"


def type_holding(kinds: Set[str]) -> str:
    """Return the SQL type that holds values of all these kinds without loss."""
    present = kinds - {NULL}
    if present and all(kind.endswith("[]") for kind in present):
        return type_holding({kind.removesuffix("[]") for kind in present}) + "[]"
    if present and all(kind == "JSON" or kind.endswith("[]") for kind in present):
        return "JSON"
    values = present - {MISSING}
    return next((name for name, held in _HOLDS.items() if values and values <= held), TEXT)


@lru_cache(1 << 15)
def readings(text: str) -> dict[str, Any]:
    """Return what a text means under each convention that can read it.

    1,234 gives {POINT: 1234, COMMA: 1.234}, and 9,5 gives {COMMA: 9.5}. Where the conventions
    agree, the one key is ALWAYS. Ordinary text and ISO dates have no readings.
    """
    if len(text) > _LONGEST_LOCALISED or not _MAY_BE_LOCALISED.match(text) or _iso_kind(text):
        return {}
    found = {
        name: _number(each) for name, form in _NUMBERS.items() if (each := form.fullmatch(text))
    }
    if not found and (date := parse_date(text)):
        found = {DAY_FIRST: date.day_first, MONTH_FIRST: date.month_first}
        found = {name: iso for name, iso in found.items() if iso}
        if date.lacks_century:
            return found | {NO_CENTURY: None}
    if not found and (clock := parse_time(text)):
        return {ALWAYS: clock}
    values = list(found.values())
    return {ALWAYS: values[0]} if len(values) == 2 and values[0] == values[1] else found


def field_readings(raw: Any) -> dict[str, Any]:
    """Return the readings of a value from `decode_fields`. The JSON string "1.5" is just text."""
    is_candidate = type(raw) is Fraction or (type(raw) is str and kind_of(raw) == LOCALISED)
    return readings(raw) if is_candidate else {}


@lru_cache(1 << 15)
def _kind_of_text(text: str) -> str:
    if text.strip().lower() in MISSING_MARKS:
        return MISSING
    if kind := _iso_kind(text):
        return kind
    return NUMERAL if NUMERAL_FORM.fullmatch(text) else LOCALISED if readings(text) else TEXT


def _kind_of_list(items: list[Any]) -> str:
    """Return a list type such as BIGINT[] if one type holds all the items, and otherwise JSON."""
    kinds = {TEXT if type(item) is str else kind_of(item) for item in items} - {NULL}
    is_uniform = kinds <= {TEXT} or any(kinds <= held for held in _HOLDS.values())
    # Of the kinds that share a type, the wider one comes later in the alphabet.
    return f"{max(kinds, default=NULL)}[]" if is_uniform else "JSON"


def _iso_kind(text: str) -> str | None:
    """Return the SQL type of a valid ISO 8601 date or time, and None for any other text."""
    if not (found := _ISO.fullmatch(text)):
        return None
    try:
        (time if found["TIME"] else datetime).fromisoformat(text)
    except ValueError:
        return None
    return found.lastgroup


def _number(found: re.Match[str]) -> Any:
    """Return the plain number for a match of one of `_NUMBERS`."""
    sign, whole, fraction, exponent = found.groups("")
    digits = ("-" if sign else "") + re.sub(r"\D", "", whole)
    return Decimal(f"{digits}.{fraction}{exponent}") if fraction else int(digits)


@dataclass(frozen=True)
class Column:
    """A typed column of `documents`, and the fields that it shows."""

    name: str
    fields: tuple[str, ...]  # the spellings of its name, such as Year and year
    kinds: Counter[str]  # how many documents have a value of each kind
    has_parsed_values: bool

    @property
    def type(self) -> str:
        return type_holding(self.kinds.keys())

    @property
    def is_empty(self) -> bool:
        return self.kinds.keys() <= {NULL}
