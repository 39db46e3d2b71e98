"""The fields that `update` set, which lie over those that a document's source gave.

An overlay is a JSON object, in which null takes a field away. A document that has one keeps its
source's fields in `source_fields`, so that `fields` can always be what the views show. A value
that the overlay hides is kept only as a digest, which is enough to know it when it comes again.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeGuard

import pyarrow as pa

from coocdb.fields.values import decode_fields, encode_fields
from coocdb.runtime.arrays import pc, whole

Record = dict[str, Any]

_DIGEST_PREFIX = "coocdb-digest:"
_DIGEST = re.compile(_DIGEST_PREFIX + "[0-9a-f]{32}")


class Layers(NamedTuple):
    """A document's stored columns, as JSON. Null stands as the empty string."""

    fields: str
    meanings: str
    source_fields: str
    overlay: str

    @property
    def given(self) -> str:
        return self.source_fields or self.fields

    def patched(self, patch: str, meanings: str) -> "Layers":
        """With more fields in the overlay, whose written values have these meanings."""
        values = decoded(patch)
        overlay = _covered(decoded(self.overlay), values)
        meant = without(decoded(self.meanings), values) | only(decoded(meanings), values)
        return _layers(self.given, overlay, meant)

    def given_again(self, fields: str, source_fields: str, overriding: Collection[str]) -> "Layers":
        """With these as its source's fields, of which some are to show through the overlay.

        A merged copy has `source_fields` too. Those may be digests, so they only go where hidden.
        """
        overlay = decoded(self.overlay)
        meant = without(decoded(self.meanings), only(overlay, overriding))
        overlay = without(overlay, overriding)
        if source_fields:
            hidden = only(decoded(source_fields), overlay)
            fields = encoded(without(decoded(fields), overlay) | hidden)
        return _layers(fields, overlay, meant)

    def agrees_with(self, fields: str, overriding: Collection[str]) -> bool:
        """Whether a source's fields differ at most where they override or repeat the overlay."""
        incoming, overlay = decoded(fields), decoded(self.overlay)
        ignored = {name for name, value in overlay.items() if incoming.get(name) == value}
        ignored |= only(overlay, overriding).keys()
        old, new = (encoded(without(each, ignored)) for each in (decoded(self.given), incoming))
        return same_fields(old, new)


LAYERS = Layers._fields


def relayered(documents: pa.Table, edit: Callable[..., Layers], *more: pa.Array) -> pa.Table:
    """`number` and LAYERS after `edit(layers, *more)`, which sees each distinct row once."""
    columns = [whole(each).fill_null("") for each in (*documents.select(LAYERS).columns, *more)]
    rows = pc.binary_join_element_wise(*columns, "\0").dictionary_encode()  # JSON has no raw NUL
    split = (row.split("\0") for row in rows.dictionary.to_pylist())
    edited = [edit(Layers(*row[: len(LAYERS)]), *row[len(LAYERS) :]) for row in split]
    result = documents.select(["number"])
    for place, name in enumerate(LAYERS):
        values = pa.array([layers[place] or None for layers in edited], pa.string())
        result = result.append_column(name, values.take(rows.indices))
    return result


def source_fields(documents: pa.Table) -> pa.ChunkedArray:
    return pc.coalesce(documents["source_fields"], documents["fields"])


def without(record: Record, names: Iterable[str]) -> Record:
    """Names that differ only in case are one column."""
    folded = set(map(str.casefold, names))
    return {name: value for name, value in record.items() if name.casefold() not in folded}


def only(record: Record, names: Iterable[str]) -> Record:
    folded = set(map(str.casefold, names))
    return {name: value for name, value in record.items() if name.casefold() in folded}


def decoded(text: str | None) -> Record:
    return decode_fields(text) if text else {}


def encoded(record: Record) -> str:
    return encode_fields(record).decode()


def canonical(fields: str) -> str:
    """The same for equal fields, whatever their order and their nulls."""
    present = {name: value for name, value in json.loads(fields).items() if value is not None}
    return json.dumps(present, sort_keys=True)


def same_fields(first: str, second: str) -> bool:
    """Whether two sources gave equal fields. Either may have digests for some values."""
    names = digested_names(first) | digested_names(second)
    return canonical(with_digests(first, names)) == canonical(with_digests(second, names))


def digest(name: str, value: Any) -> str | None:
    """What stands for a hidden value. This is part of the store's format."""
    if value is None or is_digest(value):
        return value
    spelled = canonical(encoded({name: value})).encode()
    return _DIGEST_PREFIX + hashlib.sha256(spelled).hexdigest()[:32]


def is_digest(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and bool(_DIGEST.fullmatch(value))


def digested_names(fields: str) -> set[str]:
    if _DIGEST_PREFIX not in fields:
        return set()
    return {name for name, value in decoded(fields).items() if is_digest(value)}


def with_digests(fields: str, names: Collection[str]) -> str:
    if not names:
        return fields
    return encoded({k: digest(k, v) if k in names else v for k, v in decoded(fields).items()})


def _covered(record: Record, values: Record) -> Record:
    """A name that is spelled alike hides only itself, since a record may have it in two cases."""
    return without(record, values.keys() - record.keys()) | values


def _layers(given: str, overlay: Record, meant: Record) -> Layers:
    meanings = encoded(meant) if meant else ""
    if not overlay:
        return Layers(given, meanings, "", "")
    source = decoded(given)
    # What an earlier overlay hid, under a name in another case, cannot show again.
    erased = {k for k, v in only(source, overlay).items() if is_digest(v)} - overlay.keys()
    unset = {k for k, v in overlay.items() if v is None}
    shown = {k: v for k, v in _covered(source, overlay).items() if not (k in unset or k in erased)}
    hidden = {name for name in source if name in overlay or name not in shown}
    return Layers(encoded(shown), meanings, with_digests(given, hidden), encoded(overlay))
