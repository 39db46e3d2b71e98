"""Finds a row's key fields: those that hold its id, text and tokens, and are no metadata.

Options such as --text-field name them. A name matches in any case, and may be a nested path.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Self

from coocdb.errors import listed
from coocdb.options.ingest import SourceOptions
from coocdb.sources.origin import MissingFieldError, Origin


@dataclass(frozen=True)
class KeyFields:
    """The names of a call's key fields. "" means that there is no such field.

    For baskets, --basket-field is read as the id and --token-field as the text.
    """

    id: str
    texts: tuple[str, ...]
    tokens: str
    order: str = ""

    @classmethod
    def of(cls, options: SourceOptions) -> Self:
        if options.basket_field and options.token_field:
            return cls(options.basket_field, (options.token_field,), "", options.order_field or "")
        texts = tuple(filter(None, options.text_field or ()))
        named = [name for name in (options.id_field, *texts, options.token_field) if name]

        def default(name: str) -> str:
            """Return a key field's usual name, unless an option has taken that for another."""
            return "" if matching_names(name, named) else name

        return cls(
            default("id") if options.id_field is None else options.id_field,
            texts or (default("text"),),
            options.token_field or ("" if texts else default("tokens")),
        )

    @property
    def names(self) -> list[str]:
        return [name for name in (self.id, *self.texts, self.tokens, self.order) if name]


def matching_names(wanted: str, names: Iterable[str]) -> list[str]:
    """Return the names that mean `wanted`, such as 'Text ' for 'text', with an exact one first."""
    folded = wanted.strip().casefold()
    found = [name for name in names if wanted and name.strip().casefold() == folded]
    return sorted(found, key=lambda name: (name != wanted, name))


def missing_field(options: SourceOptions, names: Collection[str]) -> tuple[str, str] | None:
    """Return a field that the call needs and `names` lacks, with the option that names it."""
    keys = KeyFields.of(options)
    needed = [(options.token_field, "--token-field")]
    if not options.token_field and not matching_names(keys.tokens, names):
        if not keys.texts[0]:  # another option took its usual name
            return "text", "--text-field"
        needed += [(name, "--text-field") for name in keys.texts]
    needed += [
        (options.basket_field, "--basket-field"),
        (options.id_field, "--id-field"),
        (options.order_field, "--order-field"),
    ]
    return next(
        ((name, flag) for name, flag in needed if name and not matching_names(name, names)), None
    )


def require_fields(origin: Origin, names: Collection[str], hint: str = "") -> None:
    """Raise a MissingFieldError if `names` lacks a field that the call needs."""
    if missing := missing_field(origin.options, names):
        name, option = missing
        shown = listed((each[:40] for each in names), 30)
        raise MissingFieldError(
            f"{origin.name or 'the input'} has no field {name!r}, only {shown}. "
            f"Name the right one with {option}{hint}",
            names,
        )


def lift_nested(record: dict[str, Any], path: str) -> None:
    """Move the value at a path such as `payload.body` or `turns.0.text` to a field of that name."""
    if not matching_names(path, record) and (found := _pop_path(record, path)):
        record[path] = found[0]


def _pop_path(holder: Any, path: str) -> list[Any]:
    """Take out the value at a path, and return [value], or [] if there is none.

    A key may itself hold dots, so the path is tried whole and then split at each dot.
    """
    if isinstance(holder, list):
        head, _, rest = path.partition(".")
        if not (head.isdecimal() and int(head) < len(holder)):
            return []
        return _pop_path(holder[int(head)], rest) if rest else [holder[int(head)]]
    if not isinstance(holder, dict):
        return []
    for name in matching_names(path, holder):
        return [holder.pop(name)]
    for dot in (at for at, character in enumerate(path) if character == "."):
        for name in matching_names(path[:dot], holder):
            if found := _pop_path(holder[name], path[dot + 1 :]):
                if not holder[name]:
                    del holder[name]
                return found
    return []
