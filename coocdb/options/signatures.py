"""Ties a function's keywords to their declarations, for `help()` and for the other fronts."""

import difflib
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeVar, cast

from coocdb.errors import OptionError, listed, with_keywords
from coocdb.options.access import AccessOptions, ProgressOptions
from coocdb.options.base import Option, Options, declared, refuse_unused
from coocdb.runtime.progress import reporting_to

Function = TypeVar("Function", bound=Callable[..., Any])

_BY_NAME = inspect.Parameter.KEYWORD_ONLY
_in_python = cache(with_keywords)  # most methods share most options


@dataclass(frozen=True)
class Keywords:
    """The groups of options that a function takes, and why it refuses some of their members."""

    groups: tuple[type[Options], ...]
    refused: Mapping[str, str]

    @property
    def offered(self) -> dict[str, Option]:
        return {k: v for k, v in declared(*self.groups).items() if k not in self.refused}


def keywords_of(function: Callable[..., Any]) -> Keywords:
    return cast(Keywords, vars(function)["keywords"])


def takes(
    *groups: type[Options], refuses: Mapping[str, str] | None = None
) -> Callable[[Function], Function]:
    """Declare the options of a function that names its own, and ends in `**options: Unpack[…]`.

    Its signature and docstring come to list them all, and any other keyword is an `OptionError`.
    `refuses` gives the reason for each shared option that could have no effect on it.
    It reports to the call's `progress`, or else to that of its store.
    """
    keywords = Keywords((*groups, AccessOptions, ProgressOptions), refuses or {})

    def declare(function: Function) -> Function:
        signature, offered = inspect.signature(function), keywords.offered
        *own, rest = signature.parameters.values()
        shared = typing.get_args(rest.annotation)[0].__annotations__
        parameters = {each.name: each for each in own} | {
            name: inspect.Parameter(name, _BY_NAME, default=None, annotation=shared[name])
            for name in offered
            if name in shared
        }
        names = [k for k, p in parameters.items() if p.kind in (_BY_NAME, p.POSITIONAL_OR_KEYWORD)]
        # The function itself says what is missing, better than a TypeError would.
        required = {p.name: None for p in own if p.kind is _BY_NAME and p.default is p.empty}

        @wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            for name, value in given.items():
                if name in keywords.refused:
                    refuse_unused(declared(*groups)[name], value, keywords.refused[name])
                elif name not in names:
                    raise _unknown(name, [each for each in names if each != "self"])
            of_store = getattr(arguments[0], "_progress", None) if arguments else None
            with reporting_to(ProgressOptions.of(given).progress or of_store):
                return function(*arguments, **required | given)

        helps = [f"    {name}: {_in_python(each.help)}" for name, each in offered.items()]
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *helps])
        signature = signature.replace(parameters=list(parameters.values()))
        vars(checked).update(__signature__=signature, keywords=keywords)
        return cast(Function, checked)

    return declare


def _unknown(name: str, known: list[str]) -> OptionError:
    near = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"There are: {listed(known, 40)}"
    return OptionError(f"unknown option {name!r}. {hint}")
