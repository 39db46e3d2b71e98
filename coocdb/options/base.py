"""How a group of options is declared, checked and handed its share of a call's keywords."""

import inspect
import os
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, cast

from coocdb.errors import OPTION_CHOICES, OptionError
from coocdb.options.arguments import (
    between_commas,
    checked_choice,
    checked_flag,
    checked_number,
    checked_path,
    checked_text,
    checked_word,
    checked_words,
    one_or_many,
)

FilePath = str | os.PathLike[str]
Word = str | int
Words = Word | Iterable[Word]


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare an option.

    Details: `metavar`, `low`, `high`, `commas` for `a,b,c` lists, `files` for a list that may hold
    paths, `mapping` for one that may be a dict, and `word` for text that may be given as a whole
    number. `flag` is its flag and `python` the source of its type as a keyword, where the field
    does not imply them. `parse` gives the items that each use of a repeatable flag stands for.
    """
    return field(default=default, metadata={"help": help, **details})


@dataclass(frozen=True)
class Option:
    """One declaration, as the signatures and the command line read it."""

    name: str
    kind: Any  # the field's type, less its `| None`
    default: Any
    details: Mapping[str, Any]
    group: "type[Options]"

    @property
    def flag(self) -> str:
        return str(self.details.get("flag") or flag(self.name))

    @property
    def choices(self) -> tuple[str, ...]:
        return _choices_of(self.kind)

    @property
    def help(self) -> str:
        has_default = self.default not in (None, (), "") and self.default is not False
        return str(self.details["help"]) + (f" Default: {self.default}." if has_default else "")


def flag(name: str) -> str:
    """The command line's spelling of a keyword."""
    return "--" + name.replace("_", "-")


def declared(*groups: "type[Options]") -> Mapping[str, Option]:
    """The options of these groups, by name."""
    return _declared(cast(Any, groups))  # mypy takes a class for unhashable


@cache
def _declared(groups: "tuple[type[Options], ...]") -> Mapping[str, Option]:
    return {
        each.name: Option(each.name, _without_none(each.type), each.default, each.metadata, group)
        for group in groups
        for each in fields(group)
    }


def _choices_of(kind: Any) -> tuple[str, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) is Literal else ()


def _without_none(hint: Any) -> Any:
    if hint == FilePath | None:
        return FilePath
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint)[0] if is_union else hint


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. A field's type is `bool`, `int`, `float`, `str`, a `Literal`,
    `Sequence[str]` or `FilePath`, perhaps `| None`; `Any` is left unchecked."""

    def __init_subclass__(cls) -> None:
        for name, hint in inspect.get_annotations(cls).items():
            OPTION_CHOICES.setdefault(name, set()).update(_choices_of(_without_none(hint)))

    def __post_init__(self) -> None:
        for name, each in declared(type(self)).items():
            if (value := getattr(self, name)) is not each.default:
                object.__setattr__(self, name, _checked(flag(name), value, each.kind, each.details))

    @classmethod
    def given(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords that belong to this group. `None` means not given."""
        names = declared(cls)
        return {k: v for k, v in keywords.items() if k in names and v is not None}

    @classmethod
    def of(cls, keywords: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """This group's share of a call's keywords, checked."""
        return cls(**cls.given({**(keywords or {}), **more}))


def refuse_unused(option: Option, value: object, reason: str) -> None:
    """Refuse an option that would have no effect, unless it only repeats its default."""
    if value is not None and not (isinstance(value, str | int) and value == option.default):
        raise OptionError(f"{flag(option.name)} has no effect here: {reason}")


def _checked(what: str, value: Any, kind: Any, details: Mapping[str, Any]) -> Any:
    if choices := _choices_of(kind):
        return checked_choice(value, choices, what)
    if kind is bool:
        return checked_flag(value, what)
    if kind in (int, float):
        limits = {name: details[name] for name in ("low", "high") if name in details}
        return checked_number(value, kind, what, **limits)
    if kind is str:
        return (checked_word if details.get("word") else checked_text)(value, what)
    if kind == FilePath:
        return checked_path(value, what)
    if isinstance(value, Mapping) and details.get("mapping"):
        return dict(value)
    if typing.get_origin(kind) is Sequence:
        if isinstance(value, str) and details.get("commas"):
            return tuple(between_commas(checked_text(value, what)))
        entries = one_or_many(value)
        files = [e for e in entries if isinstance(e, os.PathLike)] if details.get("files") else []
        words = [e for e in entries if not isinstance(e, os.PathLike)] if files else entries
        paths = (Path(checked_path(file, what)) for file in files)
        return (*checked_words(words, f"each of {what}"), *paths)
    return value
