"""Turns a function and the options of a `Store` method into a Typer command.

Typer reads a command's options from a function's signature. So `Command.register` makes a function
whose signature lists the store, the command's own arguments, and every option.
"""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from coocdb.cli.parsers import CommandParser
from coocdb.errors import OptionError, listed
from coocdb.options.access import NO_LIMIT, AccessOptions
from coocdb.options.base import Option, Options, declared
from coocdb.options.query import SCOPE_OPTIONS
from coocdb.options.signatures import MethodOptions, options_of
from coocdb.store import Store

Function = TypeVar("Function", bound=Callable[..., None])

_SHARED = declared(*SCOPE_OPTIONS, AccessOptions)
_METAVARS = {int: "N", float: "X"}


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


_STORE = Annotated[str, argument("STORE", "The store's file.")]


@dataclass(frozen=True)
class Command:
    """A command's function, with all that is needed to parse its arguments and call it."""

    name: str
    function: Callable[..., None]
    options: Mapping[str, Option]
    refused: Mapping[str, str]
    example: str
    read_only: bool
    opens_store: bool

    def register(self, app: typer.Typer, panel: str | None) -> None:
        """Add the command to `app`, under the title `panel` in the help."""

        def run(store: str, **arguments: Any) -> None:
            given = {name: value for name, value in arguments.items() if value is not None}
            for name in given.keys() & self.options.keys():
                given[name] = _parsed(self.options[name], given[name])
            if not self.opens_store:
                self.function(store, **given)
                return
            access = {name: given.pop(name) for name in AccessOptions.given(given)}
            if "commit_every" in given:  # a feed also waits without limit to open its store
                access.setdefault("wait", NO_LIMIT)
            with Store(store, self.read_only, **access) as opened:
                self.function(opened, **given)

        _, *own = inspect.signature(self.function).parameters.values()
        parameters = [
            inspect.Parameter("store", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=_STORE),
            *(p for p in own if p.kind != p.VAR_KEYWORD and p.name not in self.options),
            *(_parameter(each, name in self.refused) for name, each in self.options.items()),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        help = f"{inspect.getdoc(self.function)}\n\nExample: coocdb {self.example}"
        app.command(self.name.split()[-1], cls=CommandParser, help=help, rich_help_panel=panel)(run)


COMMANDS: list[Command] = []


def command(
    method: Callable[..., Any] | None, *more: type[Options], example: str, writes: bool = False
) -> Callable[[Function], Function]:
    """Turn a function into the command of its name. `index_add` becomes `coocdb index add`.

    The command has the options of `method`, a method of `Store`, and those of the groups in `more`.
    The function is called with the opened store, its own arguments, and the options that the user
    gave. If `method` is None, it gets the store's path in place of the store.
    """
    taken = options_of(method) if method else MethodOptions({}, {})
    offered = [each for each in taken.declared.values() if each.name != "progress"]
    # The help lists the options that most commands share last.
    ordered = sorted([*offered, *declared(*more).values()], key=lambda o: o in _SHARED.values())
    options = {each.name: each for each in ordered}

    def declare(function: Function) -> Function:
        name = function.__name__.replace("_", " ")
        COMMANDS.append(
            Command(name, function, options, taken.refused, example, not writes, bool(method))
        )
        return function

    return declare


def _parsed(option: Option, typed: Any) -> Any:
    """Convert the strings that were typed for a flag, one for each use, to its keyword's value."""
    if option.kind is bool:
        return typed
    if option.commas:
        return ",".join(typed)
    if parse := option.parse:
        return [item for each in typed for item in parse(each)]
    if typing.get_origin(option.kind) is Sequence:
        return list(map(Path, typed)) if option.files else typed
    if len(set(typed)) > 1:  # keeping only the last --where could remove the wrong documents
        raise OptionError(f"{option.flag} takes one value, but is given {listed(typed)}")
    if option.kind in (int, float):
        with suppress(ValueError):  # the option itself refuses text that is not a number
            return option.kind(typed[0])
    return typed[0]


def _parameter(option: Option, hidden: bool) -> inspect.Parameter:
    """Declare an option to Typer. Its default is None, which shows that it was not given."""
    metavar = "A,B,C" if option.commas else _METAVARS.get(option.kind)
    declaration = typer.Option(
        option.flag,
        help=option.help,
        metavar=option.metavar or "|".join(option.choices) or metavar,
        show_default=False,
        hidden=hidden,
        rich_help_panel=option.heading,
    )
    kind = bool if option.kind is bool else list[str]
    annotation = Annotated[kind | None, declaration]  # type: ignore[valid-type]
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
