"""How a group of options is declared, checked and handed its share of a call's keywords."""

import difflib
import math
import numbers
import os
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from coocdb.errors import OptionError, listed

FilePath = str | os.PathLike[str]


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare an option. Details: `metavar`, `low`, `high`, and `commas` for `a,b,c` lists."""
    return field(default=default, metadata={"help": help, **details})


def flag(name: str) -> str:
    """The command line's spelling of a keyword."""
    return "--" + name.replace("_", "-")


def option_types(group: type) -> dict[str, Any]:
    """Each option's type, less its `| None`."""
    return {each.name: _without_none(each.type) for each in fields(group)}


def _without_none(hint: Any) -> Any:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint)[0] if is_union else hint


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. A field's type is `bool`, `int`, `float`, `str`, a `Literal`,
    `Sequence[str]` or `FilePath`, perhaps `| None`; `Any` is left unchecked."""

    def __post_init__(self) -> None:
        kinds = option_types(type(self))
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not each.default:
                value = _checked(each.name, value, kinds[each.name], each.metadata)
                object.__setattr__(self, each.name, value)

    @classmethod
    def given(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords that belong to this group. `None` means not given."""
        names = option_types(cls)
        return {k: v for k, v in keywords.items() if k in names and v is not None}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        return cls(**cls.given(keywords))


def accept(keywords: Mapping[str, Any], *groups: type[Options]) -> None:
    """Refuse a keyword that belongs to none of the groups."""
    known = [name for group in groups for name in option_types(group)]
    for name in keywords:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"There are: {listed(known, 40)}"
            raise OptionError(f"unknown option {name!r}. {hint}")


def checked_text(value: object, what: str) -> str:
    """A string or a path, as text that can be stored."""
    if not isinstance(value, str | os.PathLike):
        raise OptionError(f"{what} must be text, not {value!r}")
    text = str(os.fspath(value))
    try:
        text.encode()
    except UnicodeEncodeError as error:
        near = text[max(error.start - 20, 0) : error.end + 20]
        raise OptionError(f"{what} is not valid UTF-8: {near!r}") from None
    return text


def _checked(name: str, value: Any, kind: Any, details: Mapping[str, Any]) -> Any:
    def refuse(expected: str) -> typing.NoReturn:
        raise OptionError(f"{flag(name)} must be {expected}, not {value!r}")

    if typing.get_origin(kind) is Literal:
        if value not in typing.get_args(kind):
            refuse(f"one of {listed(typing.get_args(kind), 40)}")
    elif kind is bool:
        if value not in (True, False):
            refuse("True or False")
    elif kind in (int, float):
        family = numbers.Integral if kind is int else numbers.Real
        low, high = details.get("low", -math.inf), details.get("high", math.inf)
        if not isinstance(value, family) or isinstance(value, bool) or not math.isfinite(value):
            refuse("a whole number" if kind is int else "a number")
        if not low <= kind(value) <= high:
            refuse(f"from {low:,} to {high:,}" if high < math.inf else f"at least {low:,}")
        return kind(value)
    elif kind is str:
        return checked_text(value, flag(name))
    elif typing.get_origin(kind) is Sequence:
        if isinstance(value, str) and details.get("commas"):
            return tuple(filter(None, map(str.strip, checked_text(value, flag(name)).split(","))))
        single = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
        items = (value,) if single else tuple(value)
        if not all(isinstance(item, str | os.PathLike) for item in items):
            refuse("a list of strings")
        checked_text("".join(item for item in items if isinstance(item, str)), flag(name))
        return items
    return value
