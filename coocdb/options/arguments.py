"""Checks of a caller's arguments. Each returns a plain Python value or raises `OptionError`."""

import math
import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from coocdb.errors import OptionError, listed
from coocdb.runtime.real_paths import real_path, with_home

Number = TypeVar("Number", int, float)


def refuse(what: str, expected: str, value: object) -> NoReturn:
    raise OptionError(f"{what} must be {expected}, not {reprlib.repr(value)}")


def native(value: Any) -> Any:
    """Convert a NumPy, pandas, Arrow or Polars scalar or column to a Python value or list."""
    for method in ("to_pylist", "as_py", "tolist", "to_list"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    return value


def one_or_many(value: Any) -> list[Any]:
    value = native(value)
    is_one = isinstance(value, str | bytes | bytearray) or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


def between_commas(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(","))))


def checked_flag(value: object, what: str) -> bool:
    if not isinstance(flag := native(value), int) or flag not in (True, False):
        refuse(what, "True or False", value)
    return bool(flag)


def checked_number(
    value: Any, kind: type[Number], what: str, low: float = -math.inf, high: float = math.inf
) -> Number:
    family: Any = numbers.Integral if kind is int else numbers.Real
    # Also false for NaN, and for an integer too large to be a float.
    if not isinstance(value, family) or isinstance(value, bool) or not abs(value) < 1e308:
        refuse(what, "a whole number" if kind is int else "a number", value)
    if not low <= (number := kind(value)) <= high:
        refuse(what, f"from {low:,} to {high:,}" if high < math.inf else f"at least {low:,}", value)
    return number


def checked_choice(value: object, choices: tuple[str, ...], what: str) -> str:
    if not isinstance(value, str) or value not in choices:
        refuse(what, f"one of {listed(choices, 40)}", value)
    return value


def checked_text(value: object, what: str) -> str:
    """Return a string or a path as text, and refuse it if it cannot be stored as UTF-8."""
    if not isinstance(value, str | os.PathLike):
        refuse(what, "text", value)
    text = str(os.fspath(value))
    try:
        text.encode()
    except UnicodeEncodeError as error:
        near = text[max(error.start - 20, 0) : error.end + 20]
        raise OptionError(f"{what} is not valid UTF-8: {near!r}") from None
    return text


def checked_path(value: object, what: str) -> str:
    """Return a path as a string, and refuse it if no file could have that name."""
    with suppress(UnicodeEncodeError):
        if isinstance(value, str | os.PathLike) and b"\0" not in (encoded := os.fsencode(value)):
            return os.fsdecode(encoded)
    refuse(what, "a path", value)


def resolved(path: str | os.PathLike[str]) -> Path:
    return Path(real_path(with_home(path)))


def checked_word(value: object, what: str = "a word") -> str:
    """Return a word, a label or an id as text. A whole number stands for its digits."""
    word = native(value)
    if isinstance(word, bool) or not isinstance(word, str | int):
        refuse(what, "a string or a whole number", value)
    return checked_text(word if isinstance(word, str) else str(int(word)), what)


def checked_words(values: object, what: str = "a word") -> list[str]:
    """Return one word or several as a list of strings."""
    words = one_or_many(values)
    if set(map(type, words)) == {str}:  # a whole vocabulary is checked in one step
        checked_text(" ".join(words), what)
        return words
    return [checked_word(word, what) for word in words]


def checked_parameters(values: object) -> list[Any] | dict[str, Any] | None:
    """Return a query's parameters: a list for `?`, or a dict for `$name`."""
    if isinstance(values, Mapping):
        return {checked_word(name, "a parameter's name"): each for name, each in values.items()}
    if not isinstance(given := native(values), list | tuple | range | None):
        refuse("parameters", "a list, such as [2020], or a dict", values)
    return None if given is None else list(given)
