"""Subclasses of Typer's parsers that pass on each value as a string, just as it was typed.

Typer would convert the values with pydantic, and importing that takes a fifth of a short command's
time. coocdb's options check their own values, so a bad value gets the same message as in Python.
"""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption


class _Argument(TyperArgument):
    def process_value(self, ctx: Any, value: Any) -> Any:
        if self.required and self.value_is_missing(value):
            ctx.fail(f"Missing argument {self.display_name_raw}.")
        return list(value) if isinstance(value, tuple) else value

    def get_usage_pieces(self, ctx: Any) -> list[str]:
        return [self.display_name_raw]

    def display_type_rich(self, ctx: Any) -> None:
        """Leave the column of Python types out of the help."""


class _Option(TyperOption):
    def process_value(self, ctx: Any, value: Any) -> Any:
        return self.callback(ctx, self, value) if self.callback else value

    def display_type_rich(self, ctx: Any) -> str | None:
        return self.metavar


def _as_typed(parameters: list[Any]) -> list[Any]:
    # Typer lets a program choose the class of a command, but not that of its parameters.
    for each in parameters:
        each.__class__ = _Option if isinstance(each, TyperOption) else _Argument
    return parameters


class CommandParser(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _as_typed(super().get_params(ctx))


class GroupParser(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _as_typed(super().get_params(ctx))
