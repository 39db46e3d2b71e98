"""A method's parameters over HTTP, from its signature and the declarations of its options."""

import csv
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from coocdb.errors import OptionError, with_keywords
from coocdb.options.access import AccessOptions
from coocdb.options.base import Option, Word, Words
from coocdb.options.signatures import options_of
from coocdb.stopwords import languages, stopwords_of
from coocdb.store import Store

_ARGUMENT_TYPES: dict[Any, Any] = {Word: str, Word | None: str, Words: list[str], bool: bool}
# Python takes a file for these too. Here each value is one list of words, with commas between them.
_LISTS_OF_WORDS = {"score": "pairs", "coherence": "topics"}


class Parameters:
    """Only plain values are offered. Whatever could name a file or another machine is not."""

    def __init__(self, name: str, **more: Any) -> None:
        """`more` holds the type and default of each parameter that only the server reads."""
        self.name = name
        self._more = more
        method = getattr(Store, name)
        self._options = options_of(method).offered
        _, *own = inspect.signature(method).parameters.values()
        self._positional = [each.name for each in own if each.kind is each.POSITIONAL_ONLY]
        fields: dict[str, Any] = {}
        for each in own:
            option = self._options.get(each.name)
            kind = _type_of(option) if option else _ARGUMENT_TYPES.get(each.annotation)
            if each.name == _LISTS_OF_WORDS.get(name):
                fields[each.name] = list[str], Field(description="A row of CSV. Repeatable.")
            elif kind is not None and each.kind is not each.VAR_POSITIONAL:
                default = ... if each.default is each.empty else None
                fields[each.name] = kind, Field(default, **(_described(option) if option else {}))
        self.model: type[BaseModel] = create_model(
            name, __config__=ConfigDict(extra="forbid"), **fields | more
        )

    def keywords(self, given: BaseModel) -> dict[str, Any]:
        values = given.model_dump(exclude_none=True, exclude=set(self._more))
        return {name: self._as_in_python(name, value) for name, value in values.items()}

    def bound(self, store: Store, keywords: dict[str, Any]) -> Callable[..., Any]:
        """The call with these keywords, which more keywords override."""
        named = dict(keywords)
        arguments = [named.pop(name, None) for name in self._positional]
        return lambda **more: getattr(store, self.name)(*arguments, **named | more)

    def _as_in_python(self, name: str, value: Any) -> Any:
        if name == _LISTS_OF_WORDS.get(self.name):
            return [tuple(_between_commas(name, each)) for each in value]
        if (option := self._options.get(name)) is None:
            return value
        if _takes_language_codes(option):
            return [word for each in value for word in _listed_words(name, each)]
        return value[0] if option.commas and len(value) == 1 else value


def _takes_language_codes(option: Option) -> bool:
    return "CODE|" in option.metavar


def _listed_words(name: str, value: str) -> list[str]:
    """In a list, Python takes every string for a word."""
    if value in languages():
        return stopwords_of(value)
    if "/" in value or "\\" in value:
        raise OptionError(f"`{name}` takes words or a language code here, and reads no file")
    return list(filter(None, _between_commas(name, value)))


def _between_commas(name: str, value: str) -> list[str]:
    """A row of CSV, since a word such as 1,000 holds a comma itself."""
    try:
        (words,) = csv.reader([value], skipinitialspace=True, strict=True)
    except csv.Error as error:
        raise OptionError(f'`{name}` takes words as in a row of CSV: "1,000",tonnes') from error
    return [word.strip() for word in words]


def _type_of(option: Option) -> Any:
    kind = option.kind
    if option.metavar == "CODE|FILE|A,B,C":
        return list[str]
    if _takes_language_codes(option):
        return list[Literal[*languages()]]  # type: ignore[misc]
    if option.name in AccessOptions.declared or option.files or "FILE" in option.metavar:
        return None
    if kind in (bool, int, float, str) or option.choices:
        return kind
    return {Word: str, Sequence[str]: list[str]}.get(kind)


def _described(option: Option) -> dict[str, Any]:
    # The options check their own bounds, with better messages.
    limits = {"minimum": option.low, "maximum": option.high}
    bounds = {name: value for name, value in limits.items() if math.isfinite(value)}
    return {"description": with_keywords(option.help), "json_schema_extra": bounds}
