"""Finds the fields that hold a row's id, text and tokens, however they are spelled or nested."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Self

from coocdb.errors import listed
from coocdb.options.ingest import SourceOptions
from coocdb.sources.origin import MissingFieldError, Origin


@dataclass(frozen=True)
class Roles:
    """The name of the field that has each role, or "" where none has.

    For baskets, the basket's field has the role of the id, and the item's that of the text.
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
            return "" if spellings(name, named) else name

        return cls(
            default("id") if options.id_field is None else options.id_field,
            texts or (default("text"),),
            options.token_field or ("" if texts else default("tokens")),
        )

    @property
    def names(self) -> list[str]:
        return [name for name in (self.id, *self.texts, self.tokens, self.order) if name]


def spellings(wanted: str, names: Iterable[str]) -> list[str]:
    """Return the names that mean `wanted`, such as 'Text ' for 'text', with an exact one first."""
    folded = wanted.strip().casefold()
    found = [name for name in names if wanted and name.strip().casefold() == folded]
    return sorted(found, key=lambda name: (name != wanted, name))


def lacking(options: SourceOptions, names: Collection[str]) -> tuple[str, str] | None:
    """Return a field that the call needs and `names` lacks, with the option that names it."""
    roles = Roles.of(options)
    needed = [(options.token_field, "--token-field")]
    if not options.token_field and not spellings(roles.tokens, names):
        if not roles.texts[0]:  # another option took its usual name
            return "text", "--text-field"
        needed += [(name, "--text-field") for name in roles.texts]
    needed += [
        (options.basket_field, "--basket-field"),
        (options.id_field, "--id-field"),
        (options.order_field, "--order-field"),
    ]
    return next(
        ((name, flag) for name, flag in needed if name and not spellings(name, names)), None
    )


def require_fields(origin: Origin, names: Collection[str], hint: str = "") -> None:
    if missing := lacking(origin.options, names):
        name, option = missing
        shown = listed((each[:40] for each in names), 30)
        raise MissingFieldError(
            f"{origin.name or 'the input'} has no field {name!r}, only {shown}. "
            f"Name the right one with {option}{hint}",
            names,
        )


def lift(record: dict[str, Any], path: str) -> None:
    """Move the value at a path such as `payload.body` or `turns.0.text` to a field of that name."""
    if not spellings(path, record) and (found := _taken(record, path)):
        record[path] = found[0]


def _taken(holder: Any, path: str) -> list[Any]:
    """Take out the value at a path, as [value], or [] if there is none. Keys may hold dots."""
    if isinstance(holder, list):
        head, _, rest = path.partition(".")
        if not (head.isdecimal() and int(head) < len(holder)):
            return []
        return _taken(holder[int(head)], rest) if rest else [holder[int(head)]]
    if not isinstance(holder, dict):
        return []
    for name in spellings(path, holder):
        return [holder.pop(name)]
    for dot in (at for at, character in enumerate(path) if character == "."):
        for name in spellings(path[:dot], holder):
            if found := _taken(holder[name], path[dot + 1 :]):
                if not holder[name]:
                    del holder[name]
                return found
    return []
