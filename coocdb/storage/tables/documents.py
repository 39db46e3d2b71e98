"""Storing, updating, deleting and reading documents, in the store's file or in its parts.

DuckDB handles 2,048 rows at a time, however long they are. To bound the memory that takes, a long
document is followed by empty rows, its padding. `tables.sql` has the details, and
`parquet/stored_parts.py` explains the tombstones and patches of documents in parts.
"""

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
    pc,
    run_offsets,
    run_sums,
    spans_of_about,
    to_numpy,
    whole,
)
from coocdb.runtime.engine import Sql
from coocdb.runtime.progress import track
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import MAIN
from coocdb.storage.tables.columns import STORED
from coocdb.text.segments import END_COLUMNS

ANALYSIS = ("lemmas", "heads", "relations")
# Two documents with one id are the same if these columns are equal.
CONTENT = ("text", "fields", "given", "tokens", "tags", "sentences", *ANALYSIS)
AS_GIVEN = "* EXCLUDE (number, id_hash, length, size)"  # the columns that are not derived
BATCH_TOKENS = 750_000
_BYTES_PER_TOKEN = 10  # for its id and its share of the text
_BYTES_PER_STRING = 16  # in DuckDB's memory, besides its characters
_BYTES_PER_ROW = 1024  # a larger document gets padding, as tables.sql explains
# Padding cannot be inserted between stored rows. So when documents grow, each 2,048 of them may
# lack this many rows of padding before they are written again.
_PADDING_ALLOWANCE = 8192


@dataclass(frozen=True)
class Documents:
    """Some stored documents: their internal numbers in rising order, and their token counts.

    In a bootstrap sample a document may come several times, and is then read as often.
    """

    numbers: Integers
    lengths: Integers

    @classmethod
    def of(cls, table: pa.Table) -> "Documents":
        return cls(to_numpy(table["number"]), to_numpy(table["length"]))

    @classmethod
    def numbered(cls, wanted: Integers) -> "Documents":
        """Return the documents with these numbers, for a caller that needs no token counts."""
        return cls(wanted, np.zeros_like(wanted))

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
        """Return, for each document, whether `others` has it too."""
        return np.isin(self.numbers, others.numbers)

    def without(self, *others: "Documents") -> "Documents":
        """Return the documents that none of the `others` has."""
        return self[~self.among(Documents.union(others))]

    @property
    def tokens(self) -> int:
        return int(self.lengths.sum())


NONE = Documents(np.empty(0, np.int64), np.empty(0, np.int64))


def find_ids(
    session: Session, ids: pa.ChunkedArray, columns: Sequence[str], before: int
) -> tuple[Integers, pa.Table]:
    """Return the positions of the ids that are stored, and `id` and `columns` of their documents.

    Only the documents with numbers below `before` are searched.
    """
    hashes = pa.table({"id_hash": id_hashes(ids)})
    candidates = Documents.of(
        session.table("documents.with_hashes_of", hashes=hashes, before=before)
    )
    return match_ids(ids, read(session, candidates, ["id", *columns]))


def match_ids(ids: pa.ChunkedArray, stored: pa.Table) -> tuple[Integers, pa.Table]:
    """Return the positions of the ids that are in a table of documents, and their rows."""
    if stored["id"].equals(pa.chunked_array([whole(ids)])):  # as when a file is added again
        return np.arange(len(ids)), stored
    places = pc.index_in(ids, stored["id"])
    return np.flatnonzero(to_numpy(places.is_valid())), stored.take(places.drop_null())


def id_hashes(ids: pa.ChunkedArray) -> pa.Array:
    """Return the CRC-32 of each id. DuckDB's own hash cannot be stored, since it may change."""
    encoded = whole(ids).view(pa.binary()).to_pylist()
    return pa.array(np.fromiter(map(zlib.crc32, encoded), np.uint32, len(encoded)))


def insert(session: Session, documents: pa.Table, growth: Integers | int = 0) -> None:
    """Store numbered documents, which count as added now unless they have `added_at`.

    Each gets padding for its size, and for the `growth` in bytes that it is about to have.
    """
    for name in END_COLUMNS.values():
        if name not in documents.column_names:
            documents = documents.append_column(name, pa.nulls(len(documents), pa.binary()))
    sizes = sizes_of(documents)
    catalog = session.catalog
    catalog.largest_document = max(catalog.largest_document, int(sizes.max(initial=0)))
    session.memory.fit()
    documents = documents.append_column("id_hash", id_hashes(documents["id"]))
    documents = documents.append_column("size", pa.array(sizes))
    padded = sizes + growth
    for span in spans_of_about(2 * BATCH_TOKENS * _BYTES_PER_TOKEN, padded):
        # The padding follows the whole span, since putting it between documents would copy them.
        owners = np.repeat(to_numpy(documents["number"][span]), padded[span] // _BYTES_PER_ROW)
        rows = [documents[span], pa.table({"padding_of": owners})]
        session.append(
            "documents.insert",
            pa.concat_tables(rows, promote_options="default"),
            added_at=Sql("added_at" if "added_at" in documents.column_names else "now()"),
        )


def pad_rows(session: Session, growing: Integers, growth: Integers) -> None:
    """Add the padding that documents need before they grow by `growth` bytes each."""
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
    # All later documents are written again too, since rows must stand in order of number.
    later = session.table("documents.from_number", planned=planned, first=first)
    moved, growth, done = Documents.of(later), to_numpy(later["growth"]), 0
    for batch in batches(session, moved, [AS_GIVEN], "Making room"):
        span = slice(done, done + len(batch))
        delete(session, moved[span])
        insert(session, batch, growth[span])
        done = span.stop


def delete(session: Session, documents: Documents) -> None:
    """Delete documents and their padding. One that lies in a part gets a tombstone instead."""
    catalog, gone = session.catalog, pa.table({"number": documents.numbers})
    if len(in_parts := _add_tombstones(session, gone)):
        session.run("parts.delete_patches", numbers=in_parts)
    session.run("documents.delete", numbers=gone)
    padding = session.run("documents.delete_padding", numbers=gone)
    # If as much padding went as the largest document has, that document may have been deleted.
    if padding >= max(1, catalog.largest_document // _BYTES_PER_ROW):
        measure_largest(session)


def measure_largest(session: Session) -> None:
    """Set `catalog.largest_document` from the documents that are stored now."""
    statements = ["documents.largest"] + (["parts.largest"] if session.catalog.parts else [])
    session.catalog.largest_document = max(session.rows(name)[0][0] for name in statements)


def update(session: Session, statement: str, documents: pa.Table) -> None:
    """Run a statement that updates `{rows}` from `{documents}`, which it matches by `number`.

    A part never changes, so a document in a part gets a patch, and the statement updates that.
    """
    wanted = to_numpy(documents["number"])
    values = {"documents": documents, **bounds_of(documents)}
    session.run(statement, rows=Sql("main._document_row"), **values)
    if len(in_parts := _add_tombstones(session, documents)):
        new = session.table("parts.unpatched", numbers=in_parts, **values)
        if holding := stored_parts.holding(session, to_numpy(new["number"]))[0]:
            files = stored_parts.scan(holding)
            session.run("parts.add_patches", files=files, numbers=new, **values)
        session.run(statement, rows=Sql("main._patch"), **values)
        _take_out_of_parts(session, wanted, np.zeros_like(wanted))


def _take_out_of_parts(session: Session, growing: Integers, growth: Integers) -> None:
    """Move a whole part into the store's file if its patches grow too large to read at once.

    Only the file's table of documents can have padding.
    """
    if not (is_held := stored_parts.holding(session, growing)[1]).any():
        return
    planned = pa.table({"number": growing[is_held], "growth": growth[is_held]})
    allowance = _PADDING_ALLOWANCE * _BYTES_PER_ROW
    long = session.table("parts.long", planned=planned, allowance=allowance, **bounds_of(planned))
    for part in stored_parts.holding(session, to_numpy(long["number"]))[0]:
        for batch in batches(session, in_part(session, part), [AS_GIVEN], "Making room"):
            insert(session, batch)
        stored_parts.retire(session, [part])


def in_part(session: Session, part: Part) -> Documents:
    """Return the documents of a part that have not been removed."""
    rows = stored_parts.documents_in([part])
    return Documents.of(
        session.table("documents.between", rows=rows, first=part.first, last=part.last)
    )


def _add_tombstones(session: Session, documents: pa.Table) -> pa.Table:
    """Give a tombstone to each document that lies in a part, and return their `number`s."""
    holding, is_held = stored_parts.holding(session, to_numpy(documents["number"]))
    in_parts = documents.select(["number"]).filter(is_held)
    if holding:
        session.run("parts.add_tombstones", numbers=in_parts, **bounds_of(in_parts))
        stored_parts.mark_edited(session, holding)
    return in_parts


def bounds_of(documents: pa.Table) -> dict[str, Any]:
    """Return the `first` and `last` number of some documents, by which a scan skips the rest."""
    wanted = to_numpy(documents["number"])
    return {"first": int(wanted.min()), "last": int(wanted.max())}


def not_in_parts(session: Session) -> Documents:
    return Documents.of(session.table("documents.not_in_parts"))


def sizes_of(documents: pa.Table) -> Integers:
    """Return about how many bytes DuckDB needs to hold each document."""
    sizes: Integers = np.sum([_sizes(column) for column in documents.columns], axis=0)
    return sizes


def _sizes(column: pa.Array | pa.ChunkedArray) -> Integers:
    """Return about how many bytes DuckDB needs to hold each value."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    if pa.types.is_list(column.type):
        items, offsets = flattened(column)
        if pa.types.is_primitive(items.type):
            return np.diff(offsets) * int(items.type.byte_width)
        return run_sums(_sizes(items), offsets)
    if pa.types.is_primitive(column.type):
        return np.full(len(column), 8)
    return to_numpy(pc.binary_length(column).fill_null(0)).astype(np.int64) + _BYTES_PER_STRING


def read(session: Session, documents: Documents, columns: Sequence[str]) -> pa.Table:
    """Return `number` and the named columns of some documents, in order of number."""
    offsets = run_offsets(documents.numbers)
    if len(offsets) - 1 < len(documents):  # some are repeated, as in a bootstrap sample
        distinct = read(session, documents[offsets[:-1]], columns)
        return distinct.take(np.repeat(np.arange(len(distinct)), np.diff(offsets)))
    first, last = documents.numbers[[0, -1]].tolist() if len(documents) else (0, -1)
    values: dict[str, Any] = {"columns": Sql(", ".join(columns)), "first": first, "last": last}
    values["rows"] = STORED
    if session.catalog.parts:  # read only the parts that are needed, and not the view of all
        holding, _ = stored_parts.holding(session, documents.numbers)
        values["rows"] = stored_parts.documents_in(holding)
    if last - first + 1 > len(documents):  # the numbers have gaps, so the range is not enough
        listed = pa.table({"number": documents.numbers})
        table = session.table("documents.read_listed", numbers=listed, **values)
    else:
        table = session.table("documents.read", **values)
    is_in_order = np.array_equal(to_numpy(table["number"]), documents.numbers)
    return table if is_in_order else table.sort_by("number")


def batches(
    session: Session,
    documents: Documents,
    columns: Sequence[str],
    description: str = "Reading",
    growth: Integers | int = 0,
) -> Iterator[pa.Table]:
    """Read documents as `read` does, a few megabytes at a time, and show the progress.

    The batches are smaller if each document is about to grow by `growth` bytes. Other statements
    may run between two batches.
    """
    if list(columns) == ["tokens"]:  # their size follows from the lengths, without a query
        spans = spans_of_about(BATCH_TOKENS * _BYTES_PER_TOKEN, 4 * documents.lengths + 16)
    else:
        spans = batch_spans(session, documents, growth)
    with session.memory.sharing():
        for span in track(spans, description, len(spans), lambda _: 1):
            yield read(session, documents[span], columns)


def batch_spans(session: Session, documents: Documents, growth: Integers | int = 0) -> list[slice]:
    """Cut documents into batches of a few megabytes. A longer document ends its batch."""
    batch_bytes = BATCH_TOKENS * _BYTES_PER_TOKEN
    sizes = np.full(len(documents), session.catalog.largest_document) + growth
    if sizes.sum() > batch_bytes:  # otherwise all fit in one batch
        sizes = to_numpy(read(session, documents, ["size"])["size"]) + growth
    return spans_of_about(batch_bytes, sizes)


def documents_per_batch(session: Session) -> int:
    """Return how many documents of average size fill a batch."""
    ((size,),) = session.rows("documents.mean_size")
    return max(1, int(BATCH_TOKENS * _BYTES_PER_TOKEN / size))


def counts_whole_lists(session: Session) -> bool:
    """Say whether the documents came as lists of tokens, and the main index counts by document."""
    return _sample_shows(session, "are_lists")


def holds_items(session: Session) -> bool:
    """Say whether `counts_whole_lists` holds, and the lists hardly repeat a token, as baskets."""
    return _sample_shows(session, "are_items")


def _sample_shows(session: Session, column: str) -> bool:
    """Return a flag of `documents.lists`, which judges by the first 1,000 documents."""
    counts_documents = session.catalog.index(MAIN).options.context == "document"
    return counts_documents and bool(session.table("documents.lists")[column][0].as_py())
