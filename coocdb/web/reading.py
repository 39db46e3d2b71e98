"""Prepares text for reading: the lines of a concordance, and one part of a document."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from typing import Any

import pyarrow as pa

from coocdb.runtime.engine import template
from coocdb.store import Store
from coocdb.web.view import View

_PART_BYTES = 100_000
_LONGEST_GAP = 200  # characters between the two words of a line
_LONGEST_PATH = 22
# A part ends at the first of these that comes soon enough: a line break, a space, any character.
_PART_ENDS = [re.compile(each) for each in (rb"(?<=\n)", rb"(?<= )", rb"(?=[^\x80-\xbf])")]


def direction(text: str) -> str:
    """Return "rtl" if most letters are written from the right, and otherwise "ltr".

    A browser goes by the first letter alone, and so would misread an Arabic line that starts
    with a Latin name.
    """
    classes = Counter() if text.isascii() else Counter(map(unicodedata.bidirectional, text[:2000]))
    return "rtl" if classes["R"] + classes["AL"] > classes["L"] else "ltr"


def concordance_line(row: dict[str, Any]) -> dict[str, Any]:
    """Add to a row of `kwic` what its template needs.

    `left` and `right` are the two sides, each as the text before, of and after the `near` word.
    """
    passed = len(row["before"]) + len(row["word"])
    left = _split(row["before"], row["near_start"], row["near_end"])
    right = _split(row["after"], row["near_start"] - passed, row["near_end"] - passed)
    if left[1]:
        left[2] = _abridged(left[2])
    if right[1]:
        right[0] = _abridged(right[0])
    id = row["id"]
    return row | {
        "left": left,
        "right": right,
        "direction": direction(row["before"] + row["word"] + row["after"]),
        "short_id": "…/" + id.rpartition("/")[2] if len(id) > _LONGEST_PATH and "/" in id else id,
    }


def document_part(store: Store, document: pa.Table, view: View) -> dict[str, Any]:
    """Return the part of a document that the address asks for, as paragraphs.

    A line's link names its word as `hit`, and the byte at which that starts as `at`. Without a
    `page`, the part that holds this place is shown.
    """
    at, hit = view.number("at", "the place") or 0, view.get("hit").encode()
    text = document["text"][0]
    data = text.as_buffer().to_pybytes() if text.is_valid else None
    if data is None or not data.startswith(hit, at):
        # `kwic` shows a document that came as tokens with spaces between them.
        tokens = store.sql(template("explorer.spaced_tokens"), {"id": view.get("id")})
        spaced = tokens["text"][0].as_py().encode()
        data = spaced if data is None or spaced.startswith(hit, at) else data
    is_found = bool(hit) and data.startswith(hit, at)
    starts = [0, *(_part_end(data, each) for each in range(_PART_BYTES, len(data), _PART_BYTES))]
    page = view.number("page", "the page") or (bisect_right(starts, at) if is_found else 1)
    page = min(page, len(starts))
    start, end = [*starts, len(data)][page - 1 : page + 1]
    paragraphs = []
    for found in re.compile(rb"\S(?:.|\n(?!\s*\n))*").finditer(data, start, end):
        first = at - found.start()
        pieces = _cut(found[0], first, first + len(hit) * is_found)
        paragraphs.append((direction(found[0].decode()), [each.decode() for each in pieces]))
    return {"paragraphs": paragraphs, "is_found": is_found, "page": page, "pages": len(starts)}


def _cut(text: Any, start: int, end: int) -> list[Any]:
    """Return what lies before, within and after a span, which may lie outside the text."""
    start, end = (max(start, 0), max(end, 0)) if end > start else (0, 0)
    return [text[:start], text[start:end], text[end:]]


def _split(text: str, start: int, end: int) -> list[str]:
    return [re.sub(r"\s+", " ", piece) for piece in _cut(text, start, end)]


def _abridged(gap: str) -> str:
    """Leave out the middle of a long stretch of text, at spaces if it has any."""
    if len(gap) <= _LONGEST_GAP:
        return gap
    start, end = gap[: _LONGEST_GAP // 2], gap[-_LONGEST_GAP // 2 :]
    return f"{start.rsplit(' ', 1)[0]} […] {end.split(' ', 1)[-1]}"


def _part_end(data: bytes, place: int) -> int:
    ends = (each.search(data, place, place + _PART_BYTES // 20) for each in _PART_ENDS)
    return next((found.start() for found in ends if found), len(data))
