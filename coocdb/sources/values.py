"""Turns the argument of `Store.add` into its `Input`.

An *item* is one document: a string, a list of tokens or a dict. The argument may also be a table, a
frame or a database cursor, or an iterable that has tables among its items.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError, notify
from coocdb.options.index import TokenOptions
from coocdb.options.ingest import SourceOptions
from coocdb.sources.batch import BATCH_BYTES, BATCH_ROWS, Batch
from coocdb.sources.chunks import Input, LazyBatch
from coocdb.sources.fields import constants
from coocdb.sources.files.waiting import awaited
from coocdb.sources.origin import BadValue, Faults, Origin
from coocdb.sources.plain import plain
from coocdb.sources.rows import read_items
from coocdb.sources.tables.arrow import distinct_names, read_table, require_columns, slices
from coocdb.text.tokenizer import tokenize_each

_FRAME_ROWS = 10_000
_CURSOR_ROWS = 100


def read_values(values: Any, options: SourceOptions) -> Input:
    """Return the input for `Store.add`. Values are copied as they come, since they may change."""
    options.check_values()
    constants(options)  # raises for a bad --set, before any value is read
    if isinstance(values, str | bytes | os.PathLike):
        raise InputError(
            "add takes a list of documents, not one string or path. "
            "For a text, call add([text]); for a file or a folder, call add_files(path)"
        )
    if isinstance(values, Mapping):
        raise InputError("add takes a list of documents, not one dict. Call add([document])")
    if _looks_like_tokens(values):
        notify(
            "each string is a document of its own, so single words form no pairs. "
            "To add them as the tokens of one document, call add([tokens])"
        )
    origin, is_arrow_stream = (
        Origin.without_file("", options),
        isinstance(values, pa.RecordBatchReader),
    )
    if _is_table(values):
        values = [values]
    elif hasattr(values, "fetchmany"):
        values = _cursor_records(values, origin)
    try:
        items = iter(values)
    except TypeError as error:
        if isinstance(values, Iterable) and getattr(values, "ndim", None) != 0:
            raise  # the error is from the user's own iterable
        raise InputError(f"add takes a list of documents, not {type(values).__name__}") from error
    may_never_end = is_arrow_stream or not isinstance(values, Sized)
    batches = Collector(origin).batches(items)
    return Input(
        batches,
        baskets=bool(options.basket_field),
        is_from_python=True,
        may_never_end=may_never_end,
    )


def _looks_like_tokens(values: Any) -> bool:
    """Return whether the values are a list of several strings that are each a single word."""
    if not isinstance(values, list | tuple) or len(values) < 2:
        return False
    if not all(isinstance(each, str) and each.isprintable() and " " not in each for each in values):
        return False
    # Chinese, Japanese and Thai sentences have no spaces either, but they have many tokens.
    starts = [each[:100] for each in values[:100]]
    return sum(map(len, tokenize_each(starts, TokenOptions()))) < 2 * len(starts)


@dataclass(frozen=True)
class Value:
    """A `LazyBatch` of one item, for --commit-every. A commit parses all its items together."""

    origin: Origin
    number: int
    item: Any
    weight: int

    def read(self) -> Batch:
        return self.read_all([self])

    @staticmethod
    def read_all(values: list["Value"]) -> Batch:
        return _parsed([each.item for each in values], values[0].number, values[0].origin)


class Collector:
    """Gathers items until they fill a batch. With --commit-every, it hands each on at once."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.is_feed = origin.options.commit_every is not None
        self._start_at(1)

    def batches(self, values: Iterator[Any]) -> Iterator[LazyBatch]:
        yield from self._full_batches(awaited(values))
        yield from self._flush()

    def _full_batches(self, values: Iterable[Any]) -> Iterator[LazyBatch]:
        for value in values:
            if isinstance(value, str | dict | list) or not _is_table(value):
                try:
                    item = _copied(value)
                except BadValue as cause:
                    item = cause
                if self.is_feed:
                    self.first += 1
                    yield Value(self.origin, self.first - 1, item, _weight(item))
                    continue
                self.items.append(item)
                self.weight += _weight(item)
                if self.weight >= BATCH_BYTES or len(self.items) >= BATCH_ROWS:
                    yield from self._flush()
            elif _is_instance(value, "pandas", "DataFrame"):
                yield from self._full_batches(awaited(_frame_records(value, self.origin)))
            else:
                yield from self._flush()
                yield from self._arrow_batches(value)

    def _flush(self) -> Iterator[Batch]:
        if self.items:
            yield replace(_parsed(self.items, self.first, self.origin), size=self.weight)
            self._start_at(self.first + len(self.items))

    def _start_at(self, number: int) -> None:
        """Begin an empty batch, whose first item has this number in the whole call."""
        self.first = number
        self.items: list[Any] = []
        self.weight = 0

    def _arrow_batches(self, table: Any) -> Iterator[Batch]:
        if _is_instance(table, "polars", "LazyFrame"):
            table = table.collect()
        if not isinstance(table, pa.RecordBatchReader):
            table = pa.RecordBatchReader.from_stream(table)
        if table.schema.names:
            require_columns(self.origin, table.schema)
        arriving = (rows for each in awaited(iter(table)) for rows in slices([each]))
        for rows in arriving if self.is_feed else slices(table):
            yield replace(read_table(rows, self.origin, self.first), size=rows.nbytes)
            self._start_at(self.first + rows.num_rows)


def _parsed(items: list[Any], first: int, origin: Origin) -> Batch:
    """Turn items into documents. One that could not be copied is there as its `BadValue`."""
    faults = Faults(origin, np.arange(len(items)) + first)
    for row in [row for row, item in enumerate(items) if isinstance(item, BadValue)]:
        faults.add(row, str(items[row]))
        items[row] = {}
    return read_items(items, faults, is_first=first == 1)


def _copied(item: Any) -> Any:
    """Return a plain copy of an item, or raise BadValue for what is often passed by mistake."""
    if isinstance(item, os.PathLike):
        raise BadValue(f"{item} is a path: files are added with add_files")
    if isinstance(item, tuple) and _is_row(item):
        raise BadValue("a row needs names for its cells: give dicts, or the cursor itself")
    tokens = item.get("tokens") if isinstance(item, dict) else item
    # NLTK's (word, tag) pairs would otherwise be read as sentences of two words.
    if (
        isinstance(tokens, list)
        and tokens
        and all(type(t) is tuple and len(t) == 2 for t in tokens)
    ):
        raise BadValue("pairs of a word and a tag go in as {'tokens': [...], 'tags': [...]}")
    return plain(item)


def _is_row(cells: tuple[Any, ...]) -> bool:
    """Tell a database row from a tuple of tokens: a row has a phrase and also a non-string."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    return len(texts) < len(cells) and any(" " in text for text in texts)


def _weight(value: Any) -> int:
    """Estimate the bytes of a plain value."""
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, dict):
        return sum(map(_weight, value.values()))
    if isinstance(value, list) and value:
        return sum(map(_weight, value)) if isinstance(value[0], list | dict) else 8 * len(value)
    return 8


def as_arrow(value: Any, what: str) -> pa.Table | None:
    """Return an Arrow, pandas or Polars table as Arrow, and None for anything else."""
    if not _is_table(value):
        return None
    try:
        if _is_instance(value, "pandas", "DataFrame"):  # only an index with a name is a column
            return pa.Table.from_pandas(_with_named_index(value), preserve_index=False)
        return pa.table(value.collect() if _is_instance(value, "polars", "LazyFrame") else value)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{what} cannot be read as a table: {error}") from error


def _is_table(value: Any) -> bool:
    if _is_instance(value, "polars", "LazyFrame"):
        return True
    has_arrow = hasattr(type(value), "__arrow_c_stream__")
    return has_arrow and (hasattr(type(value), "columns") or hasattr(type(value), "schema"))


def _is_instance(value: Any, package: str, name: str) -> bool:
    """Tell whether a value is of a package's class, without importing that package."""
    return package in sys.modules and isinstance(value, getattr(sys.modules[package], name))


def _cursor_records(cursor: Any, origin: Origin) -> Iterator[Any]:
    """Yield a database cursor's rows as dicts. Some drivers know the names only after a fetch."""
    while rows := cursor.fetchmany(_CURSOR_ROWS):
        described = [column[0] for column in getattr(cursor, "description", None) or ()]
        names = distinct_names(described, origin)
        for row in rows:
            is_bare = names and not isinstance(row, Mapping | str)
            yield dict(zip(names, row, strict=True)) if is_bare else row


def _with_named_index(frame: Any) -> Any:
    """Return a pandas frame in which each named level of the index is a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _frame_records(frame: Any, origin: Origin) -> Iterator[dict[str, Any]]:
    """Yield a pandas frame's rows as dicts, since Arrow refuses a column of mixed types."""
    frame = _with_named_index(frame)
    names = distinct_names(frame.columns, origin)
    for start in range(0, len(frame), _FRAME_ROWS):
        columns = [column.tolist() for _, column in frame.iloc[start : start + _FRAME_ROWS].items()]
        for row in zip(*columns, strict=True):
            yield dict(zip(names, row, strict=True))
