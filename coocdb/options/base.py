"""Declares options, so that Python, the command line and the server share one description of each.

An option is a type annotation with an `Option` in it, followed by its default:

    window: Annotated[int, Option("Count words up to this far apart.", low=1)] = 5

It is a parameter of the `Store` method that it belongs to. Options that several methods share, or
that are passed on together, are the fields of a subclass of `Options`.
"""

import math
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, dataclass_transform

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


@dataclass(frozen=True, eq=False)
class Option:
    """The help text of an option, and the values that it accepts.

    Its type may be `bool`, `int`, `float`, `str`, a `Literal`, `Sequence[str]`, `Word`, `Words` or
    `FilePath`, each perhaps with `| None`. A value of type `Any` is not checked.
    """

    description: str
    metavar: str = ""  # what stands for the value in the command line's help
    low: float = -math.inf
    high: float = math.inf
    commas: bool = False  # whether a list may be written as "a,b,c"
    files: bool = False  # whether a list may hold paths
    mapping: bool = False  # whether a list may be given as a dict
    parse: Callable[[str], list[str]] | None = None  # turns one use of the flag into list items
    python: str = ""  # the type that editors show, where callers may pass more than `kind`
    flag: str = ""  # the command line's spelling, if it does not follow from the name

    # `option_in` fills in the rest from the place where the option is declared.
    name: str = ""
    kind: Any = Any
    default: Any = None
    heading: str = ""  # the title under which the help lists it

    @property
    def choices(self) -> tuple[str, ...]:
        return typing.get_args(self.kind) if typing.get_origin(self.kind) is Literal else ()

    @property
    def help(self) -> str:
        has_default = self.default not in (None, (), "") and self.default is not False
        return self.description + (f" Default: {self.default}." if has_default else "")

    def checked(self, value: Any) -> Any:
        """Return the value in its one plain form, or raise an `OptionError`."""
        what = flag(self.name)
        if self.choices:
            return checked_choice(value, self.choices, what)
        if self.kind in (int, float):
            return checked_number(value, self.kind, what, self.low, self.high)
        if check := _CHECKS.get(self.kind):
            return check(value, what)
        if isinstance(value, Mapping) and self.mapping:
            return dict(value)
        if self.kind != Sequence[str]:
            return value
        if isinstance(value, str) and self.commas:
            return tuple(between_commas(checked_text(value, what)))
        entries = one_or_many(value)
        files = [each for each in entries if isinstance(each, os.PathLike)] if self.files else []
        words = [e for e in entries if not isinstance(e, os.PathLike)] if files else entries
        paths = (Path(checked_path(file, what)) for file in files)
        return (*checked_words(words, f"each of {what}"), *paths)

    def refuse(self, value: object, reason: str) -> None:
        """Refuse a value that would have no effect, unless it only repeats the default."""
        if value is not None and not (isinstance(value, str | int) and value == self.default):
            raise OptionError(f"{flag(self.name)} has no effect here: {reason}")


_CHECKS: dict[Any, Callable[[Any, str], Any]] = {
    bool: checked_flag,
    str: checked_text,
    Word: checked_word,
    FilePath: checked_path,
}


def option_in(annotation: Any, name: str, default: Any, heading: str = "") -> Option | None:
    """Return the option that a field or a parameter declares, or None if it declares none."""
    if not hasattr(annotation, "__metadata__"):
        return None
    hint, declaration = typing.get_args(annotation)
    option: Option = replace(
        declaration,
        name=name,
        flag=declaration.flag or flag(name),
        kind=_kind_of(hint),
        default=default,
        heading=declaration.heading or heading,
    )
    # `errors.py` needs the options' names and choices to spell flags as Python keywords.
    OPTION_CHOICES.setdefault(name, set()).update(option.choices)
    return option


def _kind_of(hint: Any) -> Any:
    """Return the type that an option's values are checked against: the hint without `| None`."""
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return hint
    unions = {FilePath | None: FilePath, Word | None: Word, Words | None: Sequence[str]}
    return unions.get(hint | None, typing.get_args(hint)[0])


def flag(name: str) -> str:
    """Return the command line's spelling of a keyword."""
    return "--" + name.replace("_", "-")


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Options:
    """A group of options. Each subclass is a frozen dataclass that checks its values."""

    declared: ClassVar[Mapping[str, Option]]

    def __init_subclass__(cls, heading: str) -> None:
        group: Any = dataclass(frozen=True, kw_only=True)(cls)
        found = (option_in(each.type, each.name, each.default, heading) for each in fields(group))
        cls.declared = {option.name: option for option in found if option}

    def __post_init__(self) -> None:
        for name, option in self.declared.items():
            if (value := getattr(self, name)) is not option.default:
                self._set(name, option.checked(value))

    def _set(self, name: str, value: Any) -> None:
        """Replace a field's value while the frozen object is still being made."""
        object.__setattr__(self, name, value)

    @classmethod
    def given(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Return the keywords that belong to this group. A value of `None` counts as not given."""
        return {k: v for k, v in keywords.items() if k in cls.declared and v is not None}

    @classmethod
    def of(cls, keywords: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """Make this group from those of a call's keywords that belong to it."""
        return cls(**cls.given({**(keywords or {}), **more}))


def declared(*groups: type[Options]) -> dict[str, Option]:
    """Return the options of these groups, by name."""
    return {name: option for group in groups for name, option in group.declared.items()}
