"""Turns a value of --order-field into a position: a number by which rows can be sorted."""

import reprlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from coocdb.fields.locales import LocaleFormat
from coocdb.fields.values import (
    ALWAYS,
    COMMA,
    DAY_FIRST,
    MONTH_FIRST,
    NUMERAL_FORM,
    POINT,
    Fraction,
    readings,
)
from coocdb.options.ingest import SourceOptions
from coocdb.sources.origin import BadValue

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LARGEST = 10**28  # what a DECIMAL(38, 9) holds


class Positions(NamedTuple):
    """A value's position in each of two locale formats, or None where that cannot read it.

    The two differ for 01/02/2024 and for 1,250. For 31/01/2024, the second is None.
    """

    day_or_point: Decimal | None  # if the day comes first, or the decimal mark is a point
    month_or_comma: Decimal | None  # if the month comes first, or the decimal mark is a comma


def positions(value: Any, options: SourceOptions, is_from_csv: bool = False) -> Positions:
    """Return the positions that a raw value may have, or raise BadValue if it has none.

    Where an option says how to read the value, both positions are the same.
    """
    text = str(value).strip()
    # In CSV, 1.250 may be 1250, and 9.5 shows the decimal mark. In JSON they are just numbers.
    is_csv_fraction = is_from_csv and type(value) is Fraction
    if not is_csv_fraction and (plain := _position(text)) is not None:
        return Positions(plain, plain)
    choices = readings(text)
    given = LocaleFormat.of(options).given
    if settled := choices.keys() & {ALWAYS, *given}:
        first = second = _position(choices[settled.pop()])
    elif is_csv_fraction and (options.decimal_mark or not choices):
        first = second = _position(text)
    elif LocaleFormat(given).contradicts_option(text):
        raise BadValue(
            f"{options.order_field!r} is {text!r}, which cannot be read as the options say"
        )
    else:
        first = _position(choices.get(DAY_FIRST, choices.get(POINT)))
        second = _position(choices.get(MONTH_FIRST, choices.get(COMMA)))
    if first is None and second is None:
        shown = "empty" if value is None else reprlib.repr(value)
        raise BadValue(f"{options.order_field!r} is {shown}, but must be a number, date or time")
    return Positions(first, second)


def _position(plain: Any) -> Decimal | None:
    """Return a number as it is, and an ISO date or time as microseconds since 1970."""
    text = str(plain)
    if NUMERAL_FORM.fullmatch(text):
        return number if abs(number := Decimal(text)) < _LARGEST else None
    with suppress(ValueError):
        is_time_of_day = text[2:3] == ":"
        moment = datetime.fromisoformat(f"1970-01-01T{text}" if is_time_of_day else text)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return Decimal((moment - _EPOCH) // timedelta.resolution)
    return None
