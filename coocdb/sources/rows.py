"""Turns the rows of any source into a batch of documents, with their ids, texts and fields.

Every reader ends here. `key_fields.py` says which of a row's fields are its id, text and tokens.
"""

import reprlib
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coocdb.fields.overlay import Record
from coocdb.runtime.arrays import Flags, Integers
from coocdb.runtime.arrays import to_numpy as as_numpy
from coocdb.sources.batch import DOCUMENTS, MAX_DOCUMENT_BYTES, Batch
from coocdb.sources.fields import fields_column, items_of
from coocdb.sources.files.decoding import check_utf8
from coocdb.sources.files.lines import sizes
from coocdb.sources.key_fields import KeyFields, lift_nested, matching_names, require_fields
from coocdb.sources.order import positions
from coocdb.sources.origin import TOO_LARGE, BadValue, Faults, MissingFieldError
from coocdb.sources.plain import (
    ANNOTATIONS,
    Pretokenized,
    as_text,
    check_tokens,
    is_missing,
    plain,
    token_columns,
)

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_TOKENS = pa.list_(pa.string())
_NOT_A_LIST = "for items in one cell see --separator, and for running text --text-field"

Column: TypeAlias = pa.Array | list[Any]


@dataclass
class RawRows:
    """Rows as a reader has them: either Arrow `columns`, or `records`, a dict for each row.

    `batch` takes the id, text and tokens out of them, and what is left becomes the fields. Ids,
    texts and tokens stay in Arrow where it can cast them; all else goes through Python.
    """

    faults: Faults
    numbers: Integers  # what follows the path in an id; 0 gives the bare path
    records: list[Record] = field(default_factory=list)
    columns: dict[str, pa.Array] = field(default_factory=dict)
    is_outside_book: Flags | None = None  # see `Batch.outside_book`

    def __post_init__(self) -> None:
        self.options = self.faults.origin.options
        self.keys = KeyFields.of(self.options)
        for path in self.keys.names:  # move nested key fields, such as payload.body, to the top
            if "." in path and not matching_names(path, self.columns):
                self._to_records()
                for record in self.records:
                    lift_nested(record, path)
        self.names = set(self.columns).union(*self.records)  # of the fields not yet taken out

    def batch(self) -> Batch:
        """Return the documents. A row without text is an empty one; a wholly empty row is none."""
        if not len(self.numbers):
            return self.faults.batch()
        columns = self._contents()
        without_text = sizes(columns["text"]) == 0
        has_id = sizes(columns["id"]) > 0
        is_filled = has_id | _is_valid(columns["text"])
        if "tokens" in columns:
            has_tokens = _is_valid(columns["tokens"])
            without_text &= ~has_tokens
            is_filled |= has_tokens
        for row in np.flatnonzero(~is_filled):
            is_filled[row] = self._has_fields(int(row))
        if self.options.basket_field:
            self._check_basket_rows(is_filled, has_id)
        if columns["text"].null_count:
            columns["text"] = pc.if_else(without_text, "", columns["text"])
        columns |= self._identities(columns["id"], has_id)

        kept = is_filled & self.faults.are_sound() if self.faults.causes else is_filled
        filled = [columns.get(each.name) or pa.nulls(len(kept), each.type) for each in DOCUMENTS]
        table = pa.Table.from_arrays(filled, schema=DOCUMENTS)
        batch = self.faults.batch(table if kept.all() else table.filter(kept))
        batch.without_text = int(np.count_nonzero(without_text & kept))
        batch.generated_ids = bool((kept & ~has_id & ~as_numpy(columns["positional"])).any())
        batch.has_keywords = bool(self.options.separator)
        if self.is_outside_book is not None:
            batch.outside_book = columns["id"].filter(self.is_outside_book & kept).to_pylist()
        return batch

    def _check_basket_rows(self, is_filled: Flags, has_id: Flags) -> None:
        """Note the rows that name no basket, or whose --order-field cannot be sorted."""
        basket = self.options.basket_field
        for row in np.flatnonzero(is_filled & ~has_id):
            self.faults.add(row, f"{basket!r} is empty, so the row is in no basket")
        for row in np.flatnonzero(is_filled) if self.keys.order else ():
            try:
                positions(self.records[row][self.keys.order], self.options)
            except BadValue as cause:
                self.faults.add(row, str(cause))

    def _contents(self) -> dict[str, pa.Array]:
        """Take the key fields out of the rows, and return them with the rest as `fields`."""
        contents = {"id": self._strings(self._take(self.keys.id), "the id")}
        contents |= self._take_text_and_tokens()
        for row in np.flatnonzero(sizes(contents["text"]) > MAX_DOCUMENT_BYTES):
            self.faults.add(row, TOO_LARGE)
        if order := self.keys.order:  # it stays a field, under the name that the option gives
            self.records = self.records or [{} for _ in self.numbers]
            names = self._names_for(order)
            for record in self.records:
                record[order] = _pop(record, names)
        return contents | {"fields": fields_column(self.records, self.faults)}

    def _take_text_and_tokens(self) -> dict[str, pa.Array]:
        """Return the column `text`, and those of the tokens and annotations if rows have any."""
        keys, tokens, keywords = self.keys, {}, None
        holders = [name for each in (*keys.texts, keys.tokens) for name in self._names_for(each)]
        is_annotated = any(map(self._names_for, ANNOTATIONS))
        if self.options.separator:
            keywords = self._take(self.options.token_field or "")
        elif len(holders) == 1 and not is_annotated and self._are_tokens(holders[0]):
            # A column of token lists stays in Arrow.
            tokens["tokens"] = self.columns.pop(holders[0]).cast(_TOKENS)
            self.names.remove(holders[0])
        has_text_column = bool(matching_names(keys.texts[0], self.columns))
        texts = self._take_texts()
        self._to_records()
        has_lists_as_texts = isinstance(texts, list) and list in map(type, texts)
        if keywords is not None:
            texts = self._strings(texts, "the text")
            tokens["tokens"] = self._keywords(keywords, sizes(texts) > 0)
        elif has_lists_as_texts or self._names_for(keys.tokens):
            has_text_column &= not isinstance(texts, list)
            texts = texts if isinstance(texts, list) else self._values(texts)
            self.records = self.records or [{} for _ in texts]
            tokens |= token_columns(self._take_tokens(texts, has_text_column))
        return tokens | {"text": self._strings(texts, "the text")}

    def _has_fields(self, row: int) -> bool:
        return bool(self.records) and not all(map(is_missing, self.records[row].values()))

    def _names_for(self, key_field: str) -> list[str]:
        return matching_names(key_field, self.names)

    def _take_texts(self) -> Column:
        """Take out the text fields, and join those that are filled with a blank line."""
        texts, *others = map(self._take, self.keys.texts)
        for other in others:
            first, second = (null_if_blank(self._strings(x, "the text")) for x in (texts, other))
            texts = pc.coalesce(pc.binary_join_element_wise(first, second, "\n\n"), first, second)
        return texts

    def _keywords(self, cells: Column, has_text: Flags) -> pa.Array:
        """Split cells at --separator. A row with a text but no items gets no tokens."""

        def items(row: int) -> list[str] | None:
            parts = values[row] if isinstance(values[row], list) else [values[row]]
            texts = (as_text(part, "an item") or "" for part in parts)
            found = items_of(item for text in texts for item in text.split(self.options.separator))
            return found if found or has_text[row] else None

        values = cells if isinstance(cells, list) else self._values(cells)
        return pa.array(self.faults.each(items, range(len(values))), _TOKENS)

    def _take(self, key_field: str) -> Column:
        """Take a field out of every row, under the first of its names that the row has.

        The result is Arrow strings if the column holds strings or integers, and otherwise a list.
        """
        if not (names := self._names_for(key_field)):
            return pa.nulls(len(self.numbers), pa.string())
        self.names.difference_update(names)
        if names[0] in self.columns:
            column = self.columns.pop(names[0])
            if pa.types.is_dictionary(column.type) and column.type.value_type in _STRINGS:
                column = column.dictionary.cast(pa.large_string()).take(column.indices)
            if column.type not in _STRINGS and not pa.types.is_integer(column.type):
                return self._values(column)
            return self._checked(column.cast(pa.string()))
        if len(names) == 1:
            return [record.pop(names[0], None) for record in self.records]
        return [_pop(record, names) for record in self.records]

    def _checked(self, strings: pa.Array) -> pa.Array:
        return check_utf8(strings, self.faults)

    def _are_tokens(self, name: str) -> bool:
        """Tell whether a column is lists of strings, with nothing to check row by row."""
        column = self.columns.get(name, pa.nulls(0))
        is_list = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
        if not is_list or column.type.value_type not in _STRINGS:
            return False
        column.validate(full=True)
        return not column.flatten().null_count and column.nbytes <= MAX_DOCUMENT_BYTES

    def _to_records(self) -> None:
        """Turn the remaining Arrow columns into a dict for each row."""
        if self.columns:
            rows = zip(*map(self._fields, self.columns.values()), strict=True)
            self.records = [dict(zip(self.columns, row, strict=True)) for row in rows]
            self.columns = {}

    def _fields(self, column: pa.Array) -> list[Any]:
        """Return a column's values as fields. `Cells` overrides this to type its strings."""
        return self._values(column)

    def _values(self, column: pa.Array) -> list[Any]:
        kind = column.type
        if getattr(kind, "unit", None) == "ns":  # Python has no nanoseconds
            coarser = pa.type_for_alias(str(kind).partition("[")[0] + "[us]")
            zone = getattr(kind, "tz", None)
            column = column.cast(pa.timestamp("us", zone) if zone else coarser, safe=False)
        return self.faults.each(plain, column.to_pylist(maps_as_pydicts="lossy"))

    def _take_tokens(self, texts: list[Any], has_texts: bool) -> list[Pretokenized | None]:
        """Take out each row's list of tokens, from the text or tokens field, with its annotations.

        A list in `texts` is replaced by None. In a row without a list of tokens, a number named
        `tokens` or a list named `tags` stays a field.
        """
        keys, is_required = self.keys, self.options.token_field is not None
        token_names = self._names_for(keys.tokens)
        beside = {name: names for name in ANNOTATIONS if (names := self._names_for(name))}

        def take(row: int) -> Pretokenized | None:
            record = self.records[row]
            tokens = next((record[name] for name in token_names if name in record), None)
            if isinstance(texts[row], list):
                tokens, texts[row] = texts[row], None
            elif isinstance(tokens, list):
                _pop(record, token_names)
            else:
                has_text = has_texts or not is_missing(texts[row])
                if isinstance(tokens, str) and (is_required or not has_text):
                    self.faults.add(row, f"{keys.tokens!r} is not a list; {_NOT_A_LIST}")
                return None
            return check_tokens(tokens, _pop_annotations(record, beside))

        return self.faults.each(take, range(len(texts)))

    def _strings(self, values: Column, what: str) -> pa.Array:
        if not isinstance(values, list):
            return values
        try:  # through large_string, since Arrow would cut a `string` array past 2 GB into chunks
            return pa.array(values, pa.large_string()).cast(pa.string())
        except (TypeError, ValueError, pa.ArrowException):  # convert each, to find any bad one
            return pa.array(self.faults.each(partial(as_text, what=what), values), pa.string())

    def _identities(self, ids: pa.Array, has_id: Flags) -> dict[str, pa.Array]:
        """Return the final ids, with `path:number` for rows that have none, and the sources."""
        origins, files = self.faults.origins, self.faults.origin_of_row

        def by_row(names: list[str | None]) -> pa.Array:
            """Given a name for each origin, return that of each row."""
            column = pa.array(names, pa.string())
            return column.take(files) if names[1:] else pa.repeat(column[0], len(files))

        sources = by_row([each.name if each.is_file else None for each in origins])
        if not has_id.all():
            paths = by_row([each.random_name or each.name for each in origins])
            numbers = pa.array(self.numbers, mask=self.numbers == 0).cast(pa.string())
            places = pc.binary_join_element_wise(paths, numbers, ":", null_handling="skip")
            ids = pc.if_else(has_id, ids, places) if has_id.any() else places
        if prefix := self.options.id_prefix:
            ids = pc.binary_replace_slice(ids, 0, 0, prefix)
        return {"id": ids, "source": sources, "positional": pa.array(~has_id & _is_valid(sources))}


def read_items(items: list[Any], faults: Faults, is_first: bool) -> Batch:
    """Make a document of each item: a dict, a text or a list of tokens.

    If these are the first items of their source, some must have the text field.
    """
    text_field = KeyFields.of(faults.origin.options).texts[0]
    has_bare_items = not {dict}.issuperset(map(type, items))

    def record(item: Any) -> Record:
        if isinstance(item, dict):
            return item
        if is_missing(item) or isinstance(item, str | list):
            return {text_field: "" if is_missing(item) else item}
        raise BadValue(f"expected a text, a list of tokens or fields, not {reprlib.repr(item)}")

    records = [each or {} for each in faults.each(record, items)] if has_bare_items else items
    rows = RawRows(faults, faults.places, records)
    if is_first and rows.names:
        try:
            require_fields(faults.origin, sorted(rows.names))
        except MissingFieldError as error:
            return faults.origin.left_out(error)
    return rows.batch()


def null_if_blank(column: pa.Array) -> pa.Array:
    is_blank = (sizes(column) == 0) | as_numpy(pc.utf8_is_space(column).fill_null(False))
    return pc.if_else(is_blank, None, column) if is_blank.any() else column


def _pop(record: Record, names: list[str]) -> Any:
    return next((record.pop(name) for name in names if name in record), None)


def _pop_annotations(record: Record, spelled: dict[str, list[str]]) -> dict[str, Any]:
    """Take out the lists that annotate tokens. `relations` without `heads` stays a field."""
    found: dict[str, Any] = {}
    for name, names in spelled.items():
        value = next((record[each] for each in names if each in record), None)
        fits = isinstance(value, list) and (name != "relations" or "heads" in found)
        if fits or name == "tags" or value is None:
            _pop(record, names)
            if not is_missing(value):
                found[name] = value
    return found


def _is_valid(column: pa.Array) -> Flags:
    return as_numpy(column.is_valid())
