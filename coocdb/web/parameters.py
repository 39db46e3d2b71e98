"""Derives a route's query parameters from the signature and the options of a `Store` method."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.requests import Request

from coocdb.errors import OptionError, with_keywords
from coocdb.options.access import AccessOptions
from coocdb.options.base import Option, Word, Words
from coocdb.options.signatures import options_of
from coocdb.options.word_lists import cells, typed_entries
from coocdb.stopwords import languages, stopwords_of
from coocdb.store import Store

_ARGUMENT_TYPES: dict[Any, Any] = {Word: str, Word | None: str, Words: list[str], bool: bool}
# These arguments are lists of lists of words. Each value in the address is one list, as a CSV row.
_LISTS_OF_WORDS = {"score": "pairs", "coherence": "topics"}


def refuse_repeats(request: Request, is_list: Callable[[str], bool] = lambda _: False) -> None:
    """Refuse an address that has a parameter more than once, unless that takes a list."""
    for name, times in Counter(name for name, _ in request.query_params.multi_items()).items():
        if times > 1 and not is_list(name):
            raise OptionError(f"{name!r} takes one value, but the address gives it {times}")


class Parameters:
    """The parameters of one method. Those that could name a file or a machine are left out.

    `model` is the pydantic model with which FastAPI parses and describes them.
    """

    def __init__(self, name: str, **more: Any) -> None:
        """Take the method's name, and a type and default for each parameter of the server's own."""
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

    def keywords(self, request: Request, given: BaseModel) -> dict[str, Any]:
        """Turn a request's parsed parameters into the method's keywords."""
        fields = self.model.model_fields
        refuse_repeats(request, lambda name: get_origin(fields[name].annotation) is list)
        values = given.model_dump(exclude_none=True, exclude=set(self._more))
        return {name: self._as_in_python(name, value) for name, value in values.items()}

    def call(self, store: Store, keywords: dict[str, Any]) -> Any:
        """Call the method, and pass by position what it does not take by name."""
        named = dict(keywords)
        arguments = [named.pop(name, None) for name in self._positional]
        return getattr(store, self.name)(*arguments, **named)

    def _as_in_python(self, name: str, value: Any) -> Any:
        if name == _LISTS_OF_WORDS.get(self.name):
            return [tuple(cells(each, f"`{name}`", ",")) for each in value]
        if (option := self._options.get(name)) is None:
            return value
        if _takes_language_codes(option):
            return [word for each in value for word in _listed_words(name, each)]
        return value[0] if option.commas and len(value) == 1 else value


def _takes_language_codes(option: Option) -> bool:
    return "CODE|" in option.metavar


def _listed_words(name: str, value: str) -> list[str]:
    """Return the words that a value stands for: a language's stopwords, or a list's entries."""
    if value in languages():
        return stopwords_of(value)
    if "\n" not in value and ("/" in value or "\\" in value or value.endswith((".txt", ".csv"))):
        raise OptionError(f"`{name}` takes words or a language code here, and reads no file")
    return typed_entries(value, name)


def _type_of(option: Option) -> Any:
    """Return an option's type in an address, or None if the option is not offered."""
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
