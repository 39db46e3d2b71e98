"""`@takes`, which checks the options of a `Store` method and lists them for `help()`.

The command line and the server read the same list, through `options_of`.
"""

import difflib
import inspect
import typing
from collections.abc import Callable, Mapping
from functools import cache, wraps
from typing import Any, NamedTuple, TypeVar, cast

from coocdb.display.notebooks import displayable
from coocdb.errors import OptionError, listed, with_keywords
from coocdb.options.access import AccessOptions, ProgressOptions
from coocdb.options.base import Option, Options, declared, option_in
from coocdb.runtime.progress import reporting_to

Function = TypeVar("Function", bound=Callable[..., Any])

_BY_NAME = inspect.Parameter.KEYWORD_ONLY
_in_python = cache(with_keywords)  # Most methods share most of their help texts.


class MethodOptions(NamedTuple):
    """All options of a method, and for each shared one that it refuses, the reason."""

    declared: Mapping[str, Option]
    refused: Mapping[str, str]

    @property
    def offered(self) -> dict[str, Option]:
        return {name: each for name, each in self.declared.items() if name not in self.refused}


def options_of(function: Callable[..., Any]) -> MethodOptions:
    return cast(MethodOptions, vars(function)["options"])


def takes(
    *groups: type[Options], refuses: Mapping[str, str] | None = None
) -> Callable[[Function], Function]:
    """Declare the groups of options that a method takes in its `**options: Unpack[…]`.

    The method's own options are its annotated parameters. They reach it checked, and `None` gives
    their default. An unknown keyword raises an `OptionError`, and so does an option in `refuses`,
    which maps those that could have no effect to the reason. Long steps of the call report to its
    `progress`, or else to that of its store, and a notebook draws the table that it returns.
    """
    shared = declared(*groups, AccessOptions, ProgressOptions)

    def declare(function: Function) -> Function:
        *parameters, rest = inspect.signature(function).parameters.values()
        own = {each.name: option for each in parameters if (option := _option_of(each))}
        options = MethodOptions(own | shared, refuses or {})
        signature = _public_signature(function, parameters, rest, options.offered)
        names = [name for name in signature.parameters if name != "self"]
        positional = [each.name for each in parameters if each.kind < each.VAR_POSITIONAL]
        # A required keyword that is missing arrives as None, so that the method can raise an error
        # that says more than Python's TypeError.
        required = {p.name: None for p in parameters if p.kind is _BY_NAME and p.default is p.empty}

        def checked(name: str, value: Any) -> Any:
            if name in options.refused:
                options.declared[name].refuse(value, options.refused[name])
            if name not in own:
                return value  # The method checks it, often by making its group.
            return own[name].default if value is None else own[name].checked(value)

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords:
                if name not in names and name not in options.refused:
                    raise _unknown(name, names)
            arguments = (*map(checked, positional, arguments), *arguments[len(positional) :])
            keywords = required | {name: checked(name, value) for name, value in keywords.items()}
            of_store = getattr(arguments[0], "_progress", None) if arguments else None
            with reporting_to(ProgressOptions.of(keywords).progress or of_store):
                return displayable(function(*arguments, **keywords))

        helps = [f"    {name}: {_in_python(each.help)}" for name, each in options.offered.items()]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *helps])
        vars(call).update(__signature__=signature, options=options)
        return cast(Function, call)

    return declare


def _option_of(parameter: inspect.Parameter) -> Option | None:
    default = None if parameter.default is parameter.empty else parameter.default
    return option_in(parameter.annotation, parameter.name, default, "Options")


def _public_signature(
    function: Callable[..., Any],
    parameters: list[inspect.Parameter],
    rest: inspect.Parameter,
    offered: Mapping[str, Option],
) -> inspect.Signature:
    """Return the signature that `help()` shows, with plain types and `**options` written out."""
    types = typing.get_args(rest.annotation)[0].__annotations__
    shown = {
        each.name: each.replace(annotation=each.annotation.__origin__)
        if hasattr(each.annotation, "__metadata__")
        else each
        for each in parameters
    }
    for name in offered:
        if name not in shown:
            hint = types.get(name, Any)  # A new option is missing until keywords.py is written.
            shown[name] = inspect.Parameter(name, _BY_NAME, default=None, annotation=hint)
    returned = function.__annotations__["return"]
    return inspect.Signature(list(shown.values()), return_annotation=returned)


def _unknown(name: str, known: list[str]) -> OptionError:
    near = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"There are: {listed(known, 40)}"
    return OptionError(f"unknown option {name!r}. {hint}")
