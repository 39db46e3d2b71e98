"""Rows of CSV files and spreadsheets, whose cells are all strings.

Such a table can have millions of cells, so its fields never become a dict for each row. Each
distinct cell is typed and encoded once, and Arrow joins those pieces into the rows' JSON.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.fields.profile import Profile
from coocdb.fields.values import encode_fields
from coocdb.runtime.arrays import Integers, as_lists, numbers, pc
from coocdb.sources.batch import MAX_DOCUMENT_BYTES, Batch
from coocdb.sources.fields import cells_as_json, shared_names, typed
from coocdb.sources.files.lines import sizes
from coocdb.sources.origin import TOO_LARGE
from coocdb.sources.plain import ANNOTATIONS
from coocdb.sources.roles import spellings
from coocdb.sources.rows import Column, RawRows, null_if_blank
from coocdb.sources.tables.arrow import UNNAMED

_ABSENT = -1


@dataclass(frozen=True)
class _EncodedCells:
    """Some columns, in which row r has the JSON `values[places[r, c]]` under `names[c]`."""

    names: list[str]
    values: pa.Array
    places: Integers  # _ABSENT where a row lacks the field

    @classmethod
    def of(cls, columns: dict[str, pa.Array]) -> "_EncodedCells":
        cells = pa.concat_arrays(columns.values()).dictionary_encode()
        values = cells_as_json(cells.dictionary)
        places = numbers(cells.indices).reshape(len(columns), -1).T.copy()
        # Spreadsheets pad their rows with empty columns, which are no fields.
        is_unnamed = np.array([name.startswith(UNNAMED) for name in columns])
        if is_unnamed.any():
            places[numbers(pc.equal(values, "null"))[places] & is_unnamed] = _ABSENT
        return cls(list(columns), values, places)

    def members(self) -> pa.Array:
        """Return each row's fields as the inside of a JSON object, with a comma before each."""
        keys = pa.array([b"," + encode_fields(name) + b":" for name in self.names], pa.string())
        pieces = pa.concat_arrays([self.values, keys]).cast(pa.large_string())
        key_places = np.arange(len(self.values), len(pieces), dtype=np.int32)
        is_present = self.places != _ABSENT
        pairs = np.stack(np.broadcast_arrays(key_places, self.places), axis=-1)
        offsets = np.append(0, 2 * is_present.sum(axis=1).cumsum())
        in_order = pairs.ravel() if is_present.all() else pairs[is_present].ravel()
        rows = as_lists(pieces.take(in_order), offsets)
        return pc.binary_join(rows, pa.scalar("", pa.large_string())).cast(pa.string())

    def has_value(self, row: int) -> bool:
        places = self.places[row]
        return any(
            each != "null" for each in self.values.take(places[places != _ABSENT]).to_pylist()
        )


class Cells(RawRows):
    """Ids and texts stay strings, and the other cells are typed by their spelling.

    Only the few columns that `RawRows` must look at row by row become its records.
    """

    _encoded: _EncodedCells | None = None

    def batch(self) -> Batch:
        batch = super().batch()
        # The encoded cells give the profile far faster than the JSON would, if all rows are kept.
        is_whole = len(batch.documents) == len(self.numbers) and not self.options.basket_field
        if (cells := self._encoded) and is_whole:
            sources = batch.documents["source"]
            batch.profile = Profile.of(pa.chunked_array([self._other_fields]), sources)
            batch.profile.add_table(cells.names, cells.values, cells.places, sources)
        return batch

    def _contents(self) -> dict[str, pa.Array]:
        special = [*self.roles.names, *ANNOTATIONS, *shared_names(self.faults)]
        for_records = {name for each in special for name in spellings(each, self.columns)}
        ordinary = {k: self.columns.pop(k) for k in list(self.columns) if k not in for_records}
        contents = super()._contents()
        if ordinary:
            self._encoded, self._other_fields = _EncodedCells.of(ordinary), contents["fields"]
            contents["fields"] = _with_members(self._encoded.members(), self._other_fields)
            for row in np.flatnonzero(sizes(contents["fields"]) > MAX_DOCUMENT_BYTES):
                self.faults.add(row, TOO_LARGE)
        return contents

    def _has_fields(self, row: int) -> bool:
        return super()._has_fields(row) or bool(self._encoded and self._encoded.has_value(row))

    def _take(self, role: str) -> Column:
        column = super()._take(role)
        if self.options.basket_field or role == self.roles.id:
            column = pc.utf8_trim_whitespace(column)
        return null_if_blank(column)

    def _checked(self, strings: pa.Array) -> pa.Array:
        return strings  # the reader has checked the UTF-8 of whole rows

    def _fields(self, column: pa.Array) -> list[Any]:
        encoded = column.dictionary_encode()
        values = [typed(cell) for cell in encoded.dictionary.to_pylist()]
        return [values[index] for index in numbers(encoded.indices).tolist()]


def _with_members(members: pa.Array, objects: pa.Array) -> pa.Array:
    """Put members, each after its comma, at the front of JSON objects."""
    others = pc.binary_replace_slice(objects, 0, 1, ",")
    joined = pc.binary_join_element_wise(
        members, pc.if_else(pc.equal(objects, "{}"), "}", others), ""
    )
    return pc.if_else(sizes(members) > 0, pc.binary_replace_slice(joined, 0, 1, "{"), objects)
