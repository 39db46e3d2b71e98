"""Edits the fields that `update` set, which lie over those that a document's source gave.

An overlay is a JSON object of those fields, in which null unsets one. A document's `fields` always
hold what the views show, so nothing is kept of a value that the overlay hides. When the source
gives the document again, the fields that the overlay names are left out of the comparison.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pyarrow as pa

from coocdb.fields.values import decode_fields, encode_fields
from coocdb.runtime.arrays import pc, whole

Record = dict[str, Any]


class Layers(NamedTuple):
    """The stored columns that hold a document's fields, as JSON. "" stands for NULL."""

    fields: str  # the raw values
    meanings: str  # the parsed values; see `locales.py`
    overlay: str

    def patched(self, patch: str, parsed_patch: str) -> "Layers":
        """Return the layers with the fields of a JSON object set, or unset where it has null."""
        values = decoded(patch)
        fields = _covered(decoded(self.fields), values)
        fields = {k: v for k, v in fields.items() if v is not None or k not in values}
        parsed = without(decoded(self.meanings), values) | only(decoded(parsed_patch), values)
        return _layers(fields, parsed, _covered(decoded(self.overlay), values))

    def released(self, fields: str, parsed: str, names: Iterable[str]) -> "Layers":
        """Take the named fields out of the overlay, and give them the source's values again.

        `fields` and `parsed` are the raw and the parsed values that the source gives.
        """
        names = only(decoded(self.overlay), names)
        return _layers(
            without(decoded(self.fields), names) | only(decoded(fields), names),
            without(decoded(self.meanings), names) | only(decoded(parsed), names),
            without(decoded(self.overlay), names),
        )


LAYERS = Layers._fields


def edit_layers(documents: pa.Table, edit: Callable[..., Layers], *more: pa.Array) -> pa.Table:
    """Return `number` and the LAYERS that `edit(layers, *more)` gives for each document.

    `more` are columns of JSON. `edit` is called once for each distinct row.
    """
    columns = [whole(each).fill_null("") for each in (*documents.select(LAYERS).columns, *more)]
    rows = pc.binary_join_element_wise(*columns, "\0").dictionary_encode()  # JSON has no raw NUL
    split = (row.split("\0") for row in rows.dictionary.to_pylist())
    edited = [edit(Layers(*row[: len(LAYERS)]), *row[len(LAYERS) :]) for row in split]
    result = documents.select(["number"])
    for place, name in enumerate(LAYERS):
        values = pa.array([layers[place] or None for layers in edited], pa.string())
        result = result.append_column(name, values.take(rows.indices))
    return result


def same_fields(first: str, second: str, ignored: Iterable[str] = ()) -> bool:
    """Tell whether two JSON objects are equal, apart from order, nulls and the ignored names."""
    return comparable(first, ignored) == comparable(second, ignored)


def comparable(fields: str, ignored: Iterable[str] = ()) -> dict[str, str]:
    """Return the filled fields that are not ignored, with each value spelled in one fixed way."""
    record = without(json.loads(fields), ignored)
    return {k: json.dumps(v, sort_keys=True) for k, v in record.items() if v is not None}


def without(record: Record, names: Iterable[str]) -> Record:
    """Return a record without some fields. Names that differ only in case are one column."""
    folded = set(map(str.casefold, names))
    return {name: value for name, value in record.items() if name.casefold() not in folded}


def only(record: Record, names: Iterable[str]) -> Record:
    """Return the fields of a record that have these names, in any case."""
    folded = set(map(str.casefold, names))
    return {name: value for name, value in record.items() if name.casefold() in folded}


def decoded(text: str | None) -> Record:
    return decode_fields(text) if text else {}


def encoded(record: Record) -> str:
    return encode_fields(record).decode()


def _covered(record: Record, values: Record) -> Record:
    """Return a record with `values` laid over it.

    A value replaces the field of exactly its name, or else those with its name in another case.
    """
    return without(record, values.keys() - record.keys()) | values


def _layers(fields: Record, parsed: Record, overlay: Record) -> Layers:
    return Layers(encoded(fields), *(encoded(each) if each else "" for each in (parsed, overlay)))
