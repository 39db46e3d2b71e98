"""Checks the values of a row, and converts them to what a store can hold.

`plain` turns values of NumPy, pandas, Arrow and the like into Python's own. `as_text` makes an id
or a text of one, and `check_tokens` checks a list of tokens with its tags and other annotations.
"""

import datetime
import enum
import os
import reprlib
import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.sources.batch import DOCUMENTS, MAX_DOCUMENT_BYTES
from coocdb.sources.origin import TOO_LARGE, BadValue

MAX_NESTING = 100

_FORMATTED_TEXT = (
    "a list of tokens or pieces of text holds an object. Where that is formatted text, as in "
    "Telegram's result.json, join the pieces first, with a command such as `jq -c '.messages[] | "
    ".text |= ([.] | flatten | map(.text? // .) | add)' result.json > messages.jsonl`"
)
_ROW_METHODS = ("_asdict", "asDict")  # these make a dict of a named tuple or a database's row
_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})


def plain(value: Any, depth: int = 0) -> Any:
    """Return a deep copy of a value that has only types that JSON can hold."""
    if type(value) in _PLAIN:
        return value
    if depth > MAX_NESTING:
        raise BadValue(f"values may be nested at most {MAX_NESTING} deep")
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    for method in _ROW_METHODS if type(value) is not list else ():
        if hasattr(type(value), method):
            return plain(getattr(value, method)(), depth + 1)
    if isinstance(value, list | tuple | Iterator):
        items = list(value)
        if _PLAIN.issuperset(map(type, items)):
            return items
        return [plain(item, depth + 1) for item in items]
    if isinstance(value, Set):
        return sorted(plain(list(value), depth), key=str)
    return _converted(value, depth)


def _converted(value: Any, depth: int) -> Any:
    """Convert a value that is no ordinary container, such as a date, an enum or a NumPy array."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return value if value.is_finite() else None
    if isinstance(value, uuid.UUID | os.PathLike) or type(value).__name__ in ("Period", "Interval"):
        return str(value)
    if isinstance(value, enum.Enum):
        return plain(value.value, depth + 1)
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "Mm":
        # NumPy would convert a date or duration in nanoseconds to a bare integer.
        value = value.astype(str(value.dtype).replace("[ns]", "[us]"))
    for method in ("tolist", "to_list", "to_pylist", "as_py"):
        if hasattr(value, method):
            return plain(getattr(value, method)(), depth + 1)
    if hasattr(value, "keys"):  # a row from sqlite3 or asyncpg
        return plain(dict(value), depth)
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, range | deque | ValuesView):
        return plain(list(value), depth)
    raise BadValue(f"a {type(value).__name__} cannot be stored: {reprlib.repr(value)}")


def is_missing(value: Any) -> bool:
    return value is None or value != value  # only NaN differs from itself


def as_text(value: Any, what: str) -> str | None:
    """Return a string or a number as text, and None for a missing value. `what` is for errors."""
    if is_missing(value):
        return None
    if isinstance(value, bool | list | dict):
        raise BadValue(f"{what} must be a string, not {reprlib.repr(value)}")
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        value = int(value)  # a column of integers with a gap comes from pandas as floats
    try:
        text = value.decode() if isinstance(value, bytes) else str(value)
        size = len(text.encode())
    except ValueError as error:
        raise BadValue(unfit(what, error)) from error
    if size > MAX_DOCUMENT_BYTES:
        raise BadValue(TOO_LARGE)
    return text


def unfit(what: str, error: Exception) -> str:
    """Return the message for a value that could not be encoded."""
    if isinstance(error, UnicodeEncodeError):
        return f"{what} holds {error.object[error.start]!r}, half of a surrogate pair"
    return f"{what} cannot be stored: {error}"


# The lists that may stand beside tokens, and what one item of each is called.
ANNOTATIONS = {"tags": "tag", "lemmas": "lemma", "heads": "head", "relations": "relation"}


class Pretokenized(NamedTuple):
    """The tokens that a user gave for one document, with the length of each sentence."""

    tokens: list[str]
    sentences: list[int] | None
    tags: list[str] | None = None
    lemmas: list[str | None] | None = None
    heads: list[int | None] | None = None
    relations: list[str | None] | None = None


def check_tokens(tokens: list[Any], annotations: dict[str, Any]) -> Pretokenized:
    """Check a list of tokens or of sentences, and the lists beside it."""
    words, sentences = _flat(tokens)
    lists: dict[str, Any] = {}
    for name, items in annotations.items():
        what = ANNOTATIONS[name]
        if not isinstance(items, list):
            raise BadValue(f"{name!r} must be a list with a {what} for each token")
        items, lengths = _flat(items)
        if len(items) != len(words):
            raise BadValue(f"there are {len(words):,} tokens but {len(items):,} {name}")
        if sentences and lengths and sentences != lengths:
            raise BadValue(f"the {name} are divided into other sentences than the tokens")
        if name == "heads":
            lists[name] = _heads(items, sentences := sentences or lengths)
        else:
            lists[name] = _strings(items, what, may_lack=name != "tags")
    return Pretokenized(_strings(words, "token"), sentences, **lists)


def token_columns(rows: Sequence[Pretokenized | None]) -> dict[str, pa.Array]:
    """Return the Arrow columns for rows' tokens and annotations. A row may be None."""
    columns = zip(*(row or [None] * len(Pretokenized._fields) for row in rows), strict=True)
    return {
        name: pa.array(column, DOCUMENTS.field(name).type)
        for name, column in zip(Pretokenized._fields, columns, strict=True)
    }


def _flat(items: list[Any]) -> tuple[list[Any], list[int] | None]:
    """Flatten a list that may be divided into sentences. If it is, also return their lengths."""
    if items and all(isinstance(item, list) for item in items):
        return list(chain.from_iterable(items)), [len(sentence) for sentence in items if sentence]
    return items, None


def _strings(items: list[Any], what: str, may_lack: bool = False) -> list[Any]:
    """Check that all items are strings or numbers, and return them as strings.

    With `may_lack`, a missing or empty item becomes None.
    """
    try:
        size = len("".join(items).encode())
    except (TypeError, UnicodeEncodeError):  # convert each by itself, to find any bad one
        items = [None if may_lack and is_missing(item) else _token(item, what) for item in items]
        size = sum(map(len, filter(None, items)))
    if size > MAX_DOCUMENT_BYTES:
        raise BadValue(TOO_LARGE)
    return [item or None for item in items] if may_lack else items


def _heads(items: list[Any], sentences: list[int] | None) -> list[int | None]:
    """Check that heads count from 1 in their sentence. Any other way would link wrong words."""
    heads: list[int | None] = []
    for length in sentences or [len(items)]:
        for place, item in enumerate(items[len(heads) : len(heads) + length], 1):
            head = int(item) if isinstance(item, str) and item.isdecimal() else item
            if is_missing(head) or head in ("_", "None"):  # as in tables made of CoNLL-U
                head = None
            elif isinstance(head, bool) or head not in range(length + 1) or head == place:
                raise BadValue(
                    f"token {place} of a sentence of {length} has the head {item!r}. "
                    "Heads count from 1 within the sentence, and the root's is 0"
                )
            heads.append(None if head is None else int(head))
    return heads


def _token(item: Any, what: str) -> str:
    if isinstance(item, dict):
        raise BadValue(_FORMATTED_TEXT)
    text = as_text(item, f"a {what}")
    if text is None:
        raise BadValue(f"a {what} must be a string, not {item!r}")
    return text
