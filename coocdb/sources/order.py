"""Where the value of --order-field puts a row in its session."""

import reprlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from coocdb.fields.locales import LocaleFormat
from coocdb.fields.values import (
    ALWAYS,
    COMMA,
    DAY_FIRST,
    MONTH_FIRST,
    NUMERAL_FORM,
    POINT,
    readings,
)
from coocdb.options.ingest import SourceOptions
from coocdb.sources.origin import BadValue

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LARGEST = 10**28  # what a DECIMAL(38, 9) holds


def positions(
    value: Any, options: SourceOptions, is_cell: bool = False
) -> tuple[Decimal | None, Decimal | None]:
    """A number if the day comes first or the mark is a point, and one if not.

    They differ for 01/02/2024, and one is None for 31/01/2024.
    """
    text = str(value).strip()
    if is_cell and options.decimal_mark == COMMA:  # then the cell 1.250 is 1250
        text = str(readings(text).get(COMMA, text))
    if (plain := _number(text)) is not None:
        return plain, plain
    choices = readings(text)
    given = (DAY_FIRST * options.day_first, MONTH_FIRST * options.month_first, options.decimal_mark)
    settled = next((choices[name] for name in (ALWAYS, *given) if name in choices), None)
    if settled is None and LocaleFormat.of(options).contradicts_option(text):
        raise BadValue(
            f"{options.order_field!r} is {text!r}, which cannot be read as the options say"
        )
    if settled is not None:
        one = other = _number(str(settled))
    else:
        one = _number(str(choices.get(DAY_FIRST, choices.get(POINT))))
        other = _number(str(choices.get(MONTH_FIRST, choices.get(COMMA))))
    if one is None and other is None:
        shown = "empty" if value is None else reprlib.repr(value)
        raise BadValue(f"{options.order_field!r} is {shown}, but must be a number, date or time")
    return one, other


def _number(text: str) -> Decimal | None:
    if NUMERAL_FORM.fullmatch(text):
        return number if abs(number := Decimal(text)) < _LARGEST else None
    with suppress(ValueError):
        moment = datetime.fromisoformat(f"1970-01-01T{text}" if text[2:3] == ":" else text)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return Decimal((moment - _EPOCH) // timedelta.resolution)
    return None
