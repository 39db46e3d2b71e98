"""Rows of any source become a batch of documents. The rules for ids and empty rows are here."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coocdb.arrays import Flags, Integers
from coocdb.arrays import numbers as as_numpy
from coocdb.sources.batch import DOCUMENTS, MAX_DOCUMENT_BYTES, NO_DOCUMENTS, Batch
from coocdb.sources.fields import Record, constant_column, fields_column
from coocdb.sources.given_tokens import Given, given, token_columns
from coocdb.sources.origin import TOO_LARGE, Faults
from coocdb.sources.plain import as_text, is_missing
from coocdb.sources.roles import Roles, spellings
from coocdb.sources.strings import sizes


@dataclass
class Rows:
    """Columns that a reader has in Arrow stay so; the others come as a dict a row."""

    faults: Faults
    numbers: Integers  # what follows the path in an id; a first 0 gives the bare path
    ids: pa.Array | None = None
    texts: pa.Array | None = None
    tokens: pa.Array | None = None
    records: list[Record] = field(default_factory=list)  # emptied of id, text and tokens

    def batch(self) -> Batch:
        origin, count = self.faults.origin, len(self.numbers)
        if not count:
            return Batch(NO_DOCUMENTS, bad_rows=self.faults.report(), files=origin.files)
        columns = self._columns()
        without_text = sizes(columns["text"]) == 0
        has_id = sizes(columns["id"]) > 0
        is_filled = has_id | _is_valid(columns["text"])
        if "tokens" in columns:
            has_tokens = _is_valid(columns["tokens"])
            without_text &= ~has_tokens
            is_filled |= has_tokens
        for row in np.flatnonzero(~is_filled) if self.records else ():
            is_filled[row] = not all(map(is_missing, self.records[row].values()))
        if basket := origin.options.basket_field:
            for row in np.flatnonzero(is_filled & ~has_id):
                self.faults.add(row, f"{basket!r} is empty, so the row is in no basket")
        if columns["text"].null_count:
            columns["text"] = pc.if_else(without_text, "", columns["text"])
        columns["id"] = self._final_ids(columns["id"], has_id)
        columns["positional"] = pa.array(~has_id & (origin.made_up is None))
        if origin.files:
            columns["source"] = pa.repeat(pa.scalar(origin.name), count)

        kept = is_filled
        if bad_rows := self.faults.report():
            kept &= self.faults.are_sound()
        return Batch(
            documents(columns, kept),
            without_text=int(np.count_nonzero(without_text & kept)),
            bad_rows=bad_rows,
            files=origin.files,
            generated_ids=bool(origin.made_up and (kept & ~has_id).any()),
        )

    def _columns(self) -> dict[str, pa.Array]:
        options = self.faults.origin.options
        roles = Roles.of(options)
        names: set[str] = set().union(*self.records)
        ids, texts = self.ids, self.texts
        if ids is None:
            ids = self._strings(self._take(spellings(roles.id, names)), "the id")
        values = self._take(spellings(roles.text, names)) if texts is None else []
        columns = {} if self.tokens is None else {"tokens": self.tokens}
        if list in map(type, values) or spellings(roles.tokens, names):
            values = values or [None] * len(self.numbers)
            columns = token_columns(self._take_tokens(values, roles, names))
        if texts is None:
            texts = self._strings(values, "the text")
        for row in np.flatnonzero(sizes(texts) > MAX_DOCUMENT_BYTES):
            self.faults.add(row, TOO_LARGE)
        if any(self.records):
            columns["fields"] = fields_column(self.records, self.faults)
        else:
            columns["fields"] = constant_column(options, len(self.numbers))
        return columns | {"id": ids, "text": texts}

    def _take(self, names: list[str]) -> list[Any]:
        """Take a field out of every record, under the first of its spellings that is there."""
        if len(names) == 1:
            return [record.pop(names[0], None) for record in self.records]
        return [_pop(record, names) for record in self.records] if names else []

    def _take_tokens(self, texts: list[Any], roles: Roles, names: set[str]) -> list[Given | None]:
        """Tokens are a list in the text field or in the tokens field, and only they have tags.

        So a count of tokens, or an article's topics named `tags`, is a field like any other.
        """
        token_names, tag_names = spellings(roles.tokens, names), spellings("tags", names)
        is_required = self.faults.origin.options.token_field is not None

        def take(row: int) -> Given | None:
            record = self.records[row]
            tokens = next((record[name] for name in token_names if name in record), None)
            if isinstance(texts[row], list):
                tokens, texts[row] = texts[row], None
            elif isinstance(tokens, list):
                _pop(record, token_names)
            else:
                has_text = not is_missing(texts[row]) or self.texts is not None
                if isinstance(tokens, str) and (is_required or not has_text):
                    self.faults.add(row, f"{roles.tokens!r} is not a list; see --text-field")
                return None
            tags = _pop(record, tag_names)
            return given(tokens, None if is_missing(tags) else tags)

        return self.faults.each(take, range(len(texts)))

    def _strings(self, values: list[Any], what: str) -> pa.Array:
        if not values:
            return pa.nulls(len(self.numbers), pa.string())
        try:  # as one array, which Arrow declines to make beyond 2 GB
            return pa.array(values, pa.large_string()).cast(pa.string())
        except (TypeError, ValueError, pa.ArrowException):  # some are numbers, or are at fault
            return pa.array(self.faults.each(partial(as_text, what=what), values), pa.string())

    def _final_ids(self, ids: pa.Array, has_id: Flags) -> pa.Array:
        origin = self.faults.origin
        if not has_id.all():
            numbers = pa.array(self.numbers).cast(pa.string())
            places = prefixed(f"{origin.made_up or origin.name}:", numbers)
            if not self.numbers[0]:
                path = pa.array([origin.made_up or origin.name])
                places = pa.concat_arrays([path, places[1:]])
            ids = pc.if_else(has_id, ids, places) if has_id.any() else places
        return prefixed(origin.options.id_prefix, ids)


def documents(columns: dict[str, pa.Array], kept: Flags) -> pa.Table:
    """The kept rows of the columns; a column that is not given is null."""
    filled = [
        columns[each.name] if each.name in columns else pa.nulls(len(kept), each.type)
        for each in DOCUMENTS
    ]
    table = pa.Table.from_arrays(filled, schema=DOCUMENTS)
    return table if kept.all() else table.filter(kept)


def prefixed(prefix: str, strings: pa.Array) -> pa.Array:
    return pc.binary_replace_slice(strings, 0, 0, prefix) if prefix else strings


def _pop(record: Record, names: list[str]) -> Any:
    return next((record.pop(name) for name in names if name in record), None)


def _is_valid(column: pa.Array) -> Flags:
    return as_numpy(column.is_valid())
