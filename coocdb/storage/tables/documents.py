"""Storing documents, choosing among them, and reading them back in batches."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import (
    Flags,
    Integers,
    flattened,
    numbers,
    pc,
    run_sums,
    spans_of_about,
    whole,
)
from coocdb.runtime.engine import Sql
from coocdb.runtime.progress import track
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import MAIN
from coocdb.storage.tables.columns import STORED

# The columns that make two documents with one id the same or not.
ANALYSIS = ("lemmas", "heads", "relations")
CONTENT = ("text", "fields", "given", "tokens", "tags", "sentences", *ANALYSIS)
AS_GIVEN = "* EXCLUDE (number, id_hash, length, size)"  # what is needed to store one again
BATCH_TOKENS = 750_000
_BYTES_PER_TOKEN = 10  # with its text
_BYTES_PER_STRING = 16  # in DuckDB's memory, besides its characters
_BYTES_PER_ROW = 1024  # a larger document gets padding, as tables.sql explains
# Padding cannot be put between stored rows. So it may fall this many rows short, in as many
# documents as DuckDB reads at a time, before those are written again.
_PADDING_ALLOWANCE = 8192


@dataclass(frozen=True)
class Documents:
    """Stored documents by their internal numbers, in the order in which they were added."""

    numbers: Integers
    lengths: Integers

    @classmethod
    def of(cls, table: pa.Table) -> "Documents":
        return cls(numbers(table["number"]), numbers(table["length"]))

    @classmethod
    def union(cls, groups: Iterable["Documents"]) -> "Documents":
        groups = [NONE, *groups]
        distinct, places = np.unique(np.concatenate([g.numbers for g in groups]), return_index=True)
        return cls(distinct, np.concatenate([group.lengths for group in groups])[places])

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, places: slice | Flags | Integers) -> "Documents":
        return Documents(self.numbers[places], self.lengths[places])

    def among(self, others: "Documents") -> Flags:
        return np.isin(self.numbers, others.numbers)

    @property
    def tokens(self) -> int:
        return int(self.lengths.sum())


NONE = Documents(np.empty(0, np.int64), np.empty(0, np.int64))


def perhaps_with_ids(session: Session, ids: pa.ChunkedArray, before: int) -> Documents:
    """The documents with these ids and, as only hashes are compared, perhaps a few others."""
    hashes = pa.table({"id_hash": id_hashes(ids)})
    return Documents.of(session.table("documents.with_hashes_of", hashes=hashes, before=before))


def id_hashes(ids: pa.ChunkedArray) -> pa.Array:
    """Part of the file format, which DuckDB's own hash, free to change, could not be."""
    encoded = whole(ids).view(pa.binary()).to_pylist()
    return pa.array(np.fromiter(map(zlib.crc32, encoded), np.uint32, len(encoded)))


def insert(session: Session, documents: pa.Table, room: Integers | int = 0) -> None:
    """Store numbered documents, as added now unless they have `added_at`, with `room` to grow."""
    sizes = sizes_of(documents)
    catalog = session.catalog
    catalog.largest_document = max(catalog.largest_document, int(sizes.max(initial=0)))
    session.memory.fit()
    documents = documents.append_column("id_hash", id_hashes(documents["id"]))
    documents = documents.append_column("size", pa.array(sizes))
    padded = sizes + room
    for span in spans_of_about(2 * BATCH_TOKENS * _BYTES_PER_TOKEN, padded):
        # After the whole span, since padding between its documents would take a copy of them.
        owners = np.repeat(numbers(documents["number"][span]), padded[span] // _BYTES_PER_ROW)
        rows = [documents[span], pa.table({"padding_of": owners})]
        session.append(
            "documents.insert",
            pa.concat_tables(rows, promote_options="default"),
            added_at=Sql("added_at" if "added_at" in documents.column_names else "now()"),
        )


def pad_rows(session: Session, growing: Integers, growth: Integers) -> None:
    """Before the documents with these numbers, in order, grow by so many bytes each."""
    if growth.max(initial=0) < _BYTES_PER_ROW:
        return
    _take_out_of_parts(session, growing, growth)
    planned = pa.table({"number": growing, "growth": growth})
    ((first,),) = session.rows(
        "documents.first_short_of_padding",
        planned=planned,
        bytes_per_row=_BYTES_PER_ROW,
        allowance=_PADDING_ALLOWANCE,
    )
    if first is None:
        return
    # All that follow go along, since rows stand in order of number.
    later = session.table("documents.from_number", planned=planned, first=first)
    room, done = numbers(later["growth"]), 0
    for batch in batches(session, Documents.of(later), [AS_GIVEN], "Making room"):
        delete(session, Documents.of(later)[done : done + len(batch)])
        insert(session, batch, room[done : done + len(batch)])
        done += len(batch)


def delete(session: Session, documents: Documents) -> None:
    catalog, gone = session.catalog, pa.table({"number": documents.numbers})
    if len(buried := _bury(session, documents.numbers)):
        session.run("parts.delete_amendments", numbers=buried)
    session.run("documents.delete", numbers=gone)
    padding = session.run("documents.delete_padding", numbers=gone)
    if padding >= max(1, catalog.largest_document // _BYTES_PER_ROW):  # perhaps the largest went
        measure_largest(session)


def measure_largest(session: Session) -> None:
    statements = ["documents.largest", *["parts.largest"] * bool(session.catalog.parts)]
    session.catalog.largest_document = max(session.rows(name)[0][0] for name in statements)


def update(session: Session, statement: str, documents: pa.Table) -> None:
    """Run an UPDATE by `number`. For a document in a part, it changes the amendment."""
    wanted = numbers(documents["number"])
    values = {"documents": documents, **_bounds(wanted)}
    session.run(statement, rows=Sql("main._document_row"), **values)
    if len(buried := _bury(session, wanted)):
        new = session.table("parts.unamended", numbers=buried, **values)
        if holding := stored_parts.holding(session, numbers(new["number"]))[0]:
            session.run("parts.amend", files=stored_parts.scan(holding), numbers=new, **values)
        session.run(statement, rows=Sql("main._amendment"), **values)
        _take_out_of_parts(session, wanted, np.zeros_like(wanted))


def _take_out_of_parts(session: Session, growing: Integers, growth: Integers) -> None:
    """Amendments have no padding, so where they would need it a whole part moves to the table."""
    if not (is_held := stored_parts.holding(session, growing)[1]).any():
        return
    planned = pa.table({"number": growing[is_held], "growth": growth[is_held]})
    allowance = _PADDING_ALLOWANCE * _BYTES_PER_ROW
    long = session.table("parts.long", planned=planned, allowance=allowance, **_bounds(growing))
    for part in stored_parts.holding(session, numbers(long["number"]))[0]:
        for batch in batches(session, in_part(session, part), [AS_GIVEN], "Making room"):
            insert(session, batch)
        stored_parts.retire(session, [part])


def in_part(session: Session, part: Part) -> Documents:
    rows = stored_parts.documents_in([part])
    return Documents.of(
        session.table("documents.between", rows=rows, first=part.first, last=part.last)
    )


def _bury(session: Session, wanted: Integers) -> pa.Table:
    """Give tombstones to those of some documents that lie in parts. Returns their `number`."""
    holding, is_held = stored_parts.holding(session, wanted)
    buried = pa.table({"number": wanted[is_held]})
    if holding:
        session.run("parts.bury", numbers=buried, **_bounds(wanted))
        stored_parts.mark_edited(session, holding)
    return buried


def _bounds(wanted: Integers) -> dict[str, Any]:
    return {"first": int(wanted.min()), "last": int(wanted.max())}


def not_in_parts(session: Session) -> Documents:
    return Documents.of(session.table("documents.not_in_parts"))


def sizes_of(documents: pa.Table) -> Integers:
    sizes: Integers = np.sum([_sizes(column) for column in documents.columns], axis=0)
    return sizes


def _sizes(column: pa.Array | pa.ChunkedArray) -> Integers:
    """About how many bytes DuckDB needs to hold each value."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    if pa.types.is_list(column.type):
        items, offsets = flattened(column)
        if pa.types.is_primitive(items.type):
            return np.diff(offsets) * int(items.type.byte_width)
        return run_sums(_sizes(items), offsets)
    if pa.types.is_primitive(column.type):
        return np.full(len(column), 8)
    return numbers(pc.binary_length(column).fill_null(0)).astype(np.int64) + _BYTES_PER_STRING


def read(session: Session, documents: Documents, columns: Sequence[str]) -> pa.Table:
    """`number` and the named columns of `_document`, in order of number."""
    first, last = documents.numbers[[0, -1]].tolist() if len(documents) else (0, -1)
    values: dict[str, Any] = {"columns": Sql(", ".join(columns)), "first": first, "last": last}
    values["rows"] = STORED
    if session.catalog.parts:  # the view would open every part
        holding, _ = stored_parts.holding(session, documents.numbers)
        values["rows"] = stored_parts.documents_in(holding)
    if last - first + 1 > len(documents):
        listed = pa.table({"number": documents.numbers})
        table = session.table("documents.read_listed", numbers=listed, **values)
    else:
        table = session.table("documents.read", **values)
    is_in_order = np.array_equal(numbers(table["number"]), documents.numbers)
    return table if is_in_order else table.sort_by("number")


def batches(
    session: Session,
    documents: Documents,
    columns: Sequence[str],
    description: str = "Reading",
    growth: Integers | int = 0,
) -> Iterator[pa.Table]:
    """The same in batches, which allow for `growth`. Other statements may run between them."""
    if list(columns) == ["tokens"]:  # whose size is known without asking
        spans = spans_of_about(BATCH_TOKENS * _BYTES_PER_TOKEN, 4 * documents.lengths + 16)
    else:
        spans = batch_spans(session, documents, growth)
    with session.memory.sharing():
        for span in track(spans, description, len(spans), lambda _: 1):
            yield read(session, documents[span], columns)


def batch_spans(session: Session, documents: Documents, growth: Integers | int = 0) -> list[slice]:
    """Where to cut documents so that a batch is a few megabytes, or ends with a longer document."""
    batch_bytes = BATCH_TOKENS * _BYTES_PER_TOKEN
    sizes = np.full(len(documents), session.catalog.largest_document) + growth
    if sizes.sum() > batch_bytes:  # or else it is not worth asking
        sizes = numbers(read(session, documents, ["size"])["size"]) + growth
    return spans_of_about(batch_bytes, sizes)


def documents_per_batch(session: Session) -> int:
    """How many documents of average size fill a batch."""
    ((size,),) = session.rows("documents.mean_size")
    return max(1, int(BATCH_TOKENS * _BYTES_PER_TOKEN / size))


def counts_whole_lists(session: Session) -> bool:
    """Whether documents are supplied tokens, which `main` pairs wherever they stand."""
    return _sample_shows(session, "are_lists")


def holds_items(session: Session) -> bool:
    """Whether those lists hardly ever repeat a token, as tokenised text does."""
    return _sample_shows(session, "are_items")


def _sample_shows(session: Session, column: str) -> bool:
    counts_documents = session.catalog.index(MAIN).options.context == "document"
    return counts_documents and bool(session.table("documents.lists")[column][0].as_py())
