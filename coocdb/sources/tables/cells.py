"""Turns the rows of CSV files and spreadsheets, whose cells are all strings, into documents.

Here a *cell* is one of such a table, which can have millions of them. So its fields never become a
dict for each row. Each distinct cell is typed and encoded as JSON once, and Arrow joins those
pieces into each row's JSON object.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.fields.profile import FieldValues, Profile
from coocdb.fields.values import encode_fields
from coocdb.runtime.arrays import as_lists, offsets_of, pc, to_numpy, whole
from coocdb.sources.batch import MAX_DOCUMENT_BYTES, Batch
from coocdb.sources.fields import cells_as_json, shared_names, typed
from coocdb.sources.files.lines import sizes
from coocdb.sources.key_fields import matching_names
from coocdb.sources.origin import TOO_LARGE
from coocdb.sources.plain import ANNOTATIONS
from coocdb.sources.rows import Column, RawRows, null_if_blank
from coocdb.sources.tables.arrow import UNNAMED


class Cells(RawRows):
    """Rows of strings. Ids and texts stay strings, and the other cells are typed by their spelling.

    The columns that `RawRows` must see, such as the id, the text and those that --set overrides,
    are left to it. All other columns are encoded here, and joined to the fields that it makes.
    """

    _encoded: FieldValues | None = None  # the cells of those other columns

    def batch(self) -> Batch:
        batch = super().batch()
        # The encoded cells give the profile far faster than the JSON would, if all rows are kept.
        is_whole = len(batch.documents) == len(self.numbers) and not self.options.basket_field
        if (cells := self._encoded) and is_whole:
            sources = batch.documents["source"]
            batch.profile = Profile.of(pa.chunked_array([self._base_fields]), sources)
            batch.profile.add_values(cells, whole(sources), np.ones(len(sources), np.int64))
        return batch

    def _contents(self) -> dict[str, pa.Array]:
        special = [*self.keys.names, *ANNOTATIONS, *shared_names(self.faults)]
        for_records = {name for each in special for name in matching_names(each, self.columns)}
        ordinary = {k: self.columns.pop(k) for k in list(self.columns) if k not in for_records}
        contents = super()._contents()
        if ordinary:
            self._encoded, self._base_fields = _encode(ordinary), contents["fields"]
            contents["fields"] = _joined(self._encoded, self._base_fields)
            for row in np.flatnonzero(sizes(contents["fields"]) > MAX_DOCUMENT_BYTES):
                self.faults.add(row, TOO_LARGE)
        return contents

    def _has_fields(self, row: int) -> bool:
        if cells := self._encoded:
            start, stop = np.searchsorted(cells.rows, [row, row + 1])
            if set(cells.values.take(cells.places[start:stop]).to_pylist()) - {"null"}:
                return True
        return super()._has_fields(row)

    def _take(self, role: str) -> Column:
        column = super()._take(role)
        if self.options.basket_field or role == self.keys.id:
            column = pc.utf8_trim_whitespace(column)
        return null_if_blank(column)

    def _checked(self, strings: pa.Array) -> pa.Array:
        return strings  # the reader has checked the UTF-8 of whole rows

    def _fields(self, column: pa.Array) -> list[Any]:
        encoded = column.dictionary_encode()
        values = [typed(cell) for cell in encoded.dictionary.to_pylist()]
        return [values[index] for index in to_numpy(encoded.indices).tolist()]


def _encode(table: dict[str, pa.Array]) -> FieldValues:
    """Type the cells of these columns, and list them row by row."""
    cells = pa.concat_arrays(table.values()).dictionary_encode()
    values = cells_as_json(cells.dictionary)
    places = to_numpy(cells.indices).reshape(len(table), -1).T
    # Spreadsheets pad their rows with unnamed, empty cells, which are no fields.
    is_unnamed = np.array([name.startswith(UNNAMED) for name in table])
    is_field = ~(to_numpy(pc.equal(values, "null"))[places] & is_unnamed)
    rows, columns = np.nonzero(is_field)
    return FieldValues(list(table), values, rows, columns, places[is_field])


def _joined(cells: FieldValues, others: pa.Array) -> pa.Array:
    """Return each row's JSON object: its cells, and then the fields of its object in `others`."""
    keys = pa.array([b"," + encode_fields(name) + b":" for name in cells.names], pa.string())
    pieces = pa.concat_arrays([cells.values, keys])
    # For each cell, the piece that is its key and then the piece that is its value.
    in_order = np.column_stack([len(cells.values) + cells.columns, cells.places]).ravel()
    offsets = offsets_of(2 * np.bincount(cells.rows, minlength=len(others)))
    members = pc.binary_join(as_lists(pieces.take(in_order), offsets), "")  # ,"a":1,"b":2
    # Append each object of `others` without its "{", and turn the very first comma into one.
    rest = pc.if_else(pc.equal(others, "{}"), "}", pc.binary_replace_slice(others, 0, 1, ","))
    objects = pc.binary_replace_slice(pc.binary_join_element_wise(members, rest, ""), 0, 1, "{")
    return pc.if_else(sizes(members) > 0, objects, others)
