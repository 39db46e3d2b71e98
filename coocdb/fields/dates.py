"""Parses dates and times as people write them into ISO 8601. The patterns see lower-case text."""

import re
from collections import defaultdict
from datetime import date, datetime
from functools import cache
from typing import NamedTuple

# The languages in which the names of months and weekdays are known. ICU supplies the names.
_LANGUAGES = "en cs da de el es fi fr id it nb nl pl pt ru sv tr uk"
_WORD = r"[^\W\d_]{2,}\.?"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?:\s?(?:(?P<half>[ap])\.?m\.?|uhr|h))?"
)
# The time zones of mail and RSS, and of central Europe, in hours from UTC.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "edt": -4, "est": -5}
_ZONES |= {"cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_ZONE = rf"(?:\s?(?:(?P<zone>{'|'.join(_ZONES)})|(?:utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)))?"
# A time with its zone. It ends the text, or only the year follows, as in "Jan 31 21:05 2024".
_CLOCK = re.compile(rf"(?:(?:^|t|,?\s+(?:at\s)?){_TIME}{_ZONE})(?=$|\s\d{{4}}$)")
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?", r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = rf"(?:(?P<weekday>{_WORD}),?\s+)?"
# Forms that show which part is the day: 2024/01/31, 2024年1月31日, 31 Jan 2024, Jan 31, 2024.
_IN_ORDER = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})(?P<mark>[-/.])\s?(?P<month>\d\d?)(?P=mark)\s?(?P<day>\d\d?)\.?",
        r"(?P<year>\d{4})[年년]\s?(?P<month>\d\d?)[月월]\s?(?P<day>\d\d?)[日일]",
        rf"{_WEEKDAY}{_DAY}(?:\s(?:de|of))?[-/\s]?(?P<month>{_WORD})(?:\sde)?[-/,\s]*{_YEAR}",
        rf"{_WEEKDAY}(?P<month>{_WORD})[-\s]+{_DAY}[-,\s]+{_YEAR}",
    )
]
# Forms such as 01/02/2024, in which either number may be the day. With dots and a year of two
# digits, the day and month need two digits too, since 1.2.10 is more likely a version.
_EITHER_ORDER = re.compile(
    r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|(?<=[-/])\d\d|(?<=\d\d\.\d\d\.)\d\d)"
)
# A year of two digits is from 1969 to 2068, as in POSIX.
_FIRST_SHORT_YEAR = 1969


class ParsedDate(NamedTuple):
    """A date in ISO 8601, read in both orders. An order that gives no valid date has None."""

    day_first: str | None
    month_first: str | None
    lacks_century: bool


def parse_date(text: str) -> ParsedDate | None:
    """Parse a date, which may have a time of day. Return None if the text is no date."""
    text, time = text.lower(), ""
    if clock := _CLOCK.search(text):
        text, time = text[: clock.start()] + text[clock.end() :], _iso_time(clock)
    if found := _EITHER_ORDER.fullmatch(text):
        first, _, second, year = found.groups()
        orders = _iso(year, int(second), first, time), _iso(year, int(first), second, time)
        return ParsedDate(*orders, len(year) == 2) if any(orders) else None
    for found in filter(None, (form.fullmatch(text) for form in _IN_ORDER)):
        year, month, weekday = found["year"], found["month"], found.groupdict().get("weekday")
        number = int(month) if month.isdigit() else _month_numbers().get(month.rstrip("."), 0)
        # Any word before the date matches as its weekday, so check that it is one.
        has_no_other_word = not weekday or weekday.rstrip(".") in _names("EEE", "EEEE")
        if has_no_other_word and (iso := _iso(year, number, found["day"], time)):
            return ParsedDate(iso, iso, len(year) == 2)
    return None


def parse_time(text: str) -> str | None:
    """Parse a time of day that stands alone, such as 9:30 PM."""
    clock = _CLOCK.fullmatch(text.lower())
    if clock and not (clock["zone"] or clock["offset"]) and text[0].isdigit():
        iso = _iso("2000", 1, "1", _iso_time(clock))  # any day will do to validate the time
        return iso and iso.partition("T")[2]
    return None


def _iso(year: str, month: int, day: str, time: str) -> str | None:
    """Join the parts into ISO 8601, or return None if the calendar has no such moment."""
    number = int(year)
    if len(year) == 2:
        number = (number - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR
    iso = f"{number:04}-{month:02}-{int(day):02}{time}"
    try:
        datetime.fromisoformat(iso)
    except ValueError:
        return None
    return iso


def _iso_time(clock: re.Match[str]) -> str:
    """Return a match of `_CLOCK` as the part of an ISO 8601 timestamp that starts with T."""
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    fraction = f".{clock['fraction']}" if clock["fraction"] else ""
    zone = f"{_ZONES[clock['zone']]:+03}" if clock["zone"] else clock["offset"]
    return f"T{hour:02}:{clock['minute']}:{clock['second'] or '00'}{fraction}{zone or ''}"


@cache
def _month_numbers() -> dict[str, int]:
    """Map the names of months to their numbers, except where languages disagree."""
    months = _names("MMM", "MMMM", "LLL", "LLLL") | {"sept": {9}, "mrz": {3}}
    return {name: min(numbers) for name, numbers in months.items() if len(numbers) == 1}


@cache
def _names(*patterns: str) -> dict[str, set[int]]:
    """Map each name that these ICU date patterns give to the months in which they gave it."""
    from icu4py.messageformat import MessageFormat

    message = "|".join(f"{{day,date,{pattern}}}" for pattern in patterns)
    names = defaultdict(set)
    for language in _LANGUAGES.split():
        spell = MessageFormat(message, language).format
        for month in range(1, 13):  # the 15ths of a year fall on every weekday
            for name in spell({"day": date(2024, month, 15)}).lower().split("|"):
                names[name.rstrip(".")].add(month)
    return dict(names)
