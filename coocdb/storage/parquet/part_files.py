"""Writing and reading the files of parts. This needs no store, so it runs on any worker."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Integers, offsets_of, run_offsets, spans_of_about, to_numpy, whole
from coocdb.storage.parquet.parts import Part, checksum, writing_in
from coocdb.storage.tables.columns import Fields
from coocdb.storage.tables.documents import NONE, id_hashes, sizes_of
from coocdb.storage.tables.layout import CELLS, CellBlock, as_batch

_STRINGS, _INTEGERS = pa.list_(pa.string()), pa.list_(pa.int32())
# The columns of `_document`, in its order.
DOCUMENTS = pa.schema(
    {
        "number": pa.int64(),
        "id": pa.string(),
        "id_hash": pa.uint32(),
        "text": pa.string(),
        "length": pa.int32(),
        "source": pa.string(),
        "positional": pa.bool_(),
        "provenance": pa.string(),
        "unterminated": pa.bool_(),
        "added_at": pa.timestamp("us", "UTC"),
        "fields": pa.string(),
        "meanings": pa.string(),
        "overlay": pa.string(),
        "given": pa.bool_(),
        "tokens": _INTEGERS,
        "tags": _STRINGS,
        "lemmas": _STRINGS,
        "heads": _INTEGERS,
        "relations": _STRINGS,
        "sentences": _INTEGERS,
        "sentence_ends": pa.binary(),
        "paragraph_ends": pa.binary(),
        "size": pa.int64(),
    }
)
_DERIVED = ("id_hash", "length", "size")  # these are computed from the other columns
# A reader holds one row group at a time, so this size bounds its memory.
_ROW_GROUP_BYTES = 8 << 20
_DOCUMENT_ENCODINGS = {
    "use_dictionary": ["source", "provenance", "added_at", "fields", "meanings"]
    + [f"{name}.list.element" for name in ("tags", "lemmas", "relations")],
    "column_encoding": {"number": "DELTA_BINARY_PACKED"},
    "compression": "zstd",
    "write_statistics": ["number", "length", "source", "positional", "unterminated", "added_at"],
}
_CELLS_PER_STRIP, _CELLS_PER_GROUP = 1 << 21, 1 << 16
_CELL_ENCODINGS = {
    "use_dictionary": ["count"],
    "column_encoding": dict.fromkeys("ab", "DELTA_BINARY_PACKED"),
    "compression": "zstd",
}


class WrittenDocuments(NamedTuple):
    """A part of documents, with what it adds to the store's totals."""

    part: Part
    tokens: int
    fields: Fields


def write_documents(
    folder: Path, batches: Iterable[pa.Table], added_at: datetime
) -> WrittenDocuments | None:
    """Write documents as a new part in `folder`, or return None if there are none.

    Their tokens are word ids, and they come in order of `number`. Documents without the column
    `added_at` get the given time, and any other missing column is NULL.
    """
    tokens, largest, fields = 0, 0, Fields()

    def completed() -> Iterator[pa.Table]:
        nonlocal tokens, largest
        for batch in filter(len, batches):
            documents = _with_all_columns(batch, added_at)
            tokens += int(to_numpy(documents["length"]).sum())
            largest = max(largest, int(to_numpy(documents["size"]).max()))
            fields.count(documents)
            yield documents

    groups = _groups_of_documents(completed())
    part = _write(folder, "documents", DOCUMENTS, groups, _DOCUMENT_ENCODINGS)
    return WrittenDocuments(replace(part, largest=largest), tokens, fields) if part else None


def rewrite_documents(path: Path, folder: Path, edit: Callable[[pa.Table], pa.Table]) -> Part:
    """Write a new part with all the rows of the part at `path`, each batch put through `edit`."""
    batches = map(edit, read_documents(path, DOCUMENTS.names[1:]))
    written = write_documents(folder, batches, datetime.now(UTC))
    assert written, "no part is empty"
    return written.part


def write_cells(folder: Path, blocks: Iterable[CellBlock]) -> Part | None:
    """Write blocks of sorted cells as a new part in `folder`, or return None if there are none."""
    return _write(folder, "cells", CELLS, _groups_of_cells(blocks), _CELL_ENCODINGS)


def read_documents(
    path: Path, columns: Sequence[str], without: Integers = NONE.numbers
) -> Iterator[pa.Table]:
    """Read `number` and the named columns of a part, a few megabytes at a time.

    The documents whose numbers are in `without` are left out. Patches are not applied.
    """
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            documents = file.read_row_group(group, ["number", *columns], use_threads=False)
            if len(without):
                documents = documents.filter(~np.isin(to_numpy(documents["number"]), without))
            if len(documents):
                yield documents


def read_cells(path: Path, low: int, high: int) -> Iterator[pa.RecordBatch]:
    """Read the cells (a, b, count) of a part for which `low` <= a < `high`."""
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            bounds = file.metadata.row_group(group).column(0).statistics
            if bounds.min < high and bounds.max >= low:
                cells = file.read_row_group(group, use_threads=False)
                rows = to_numpy(cells["a"])
                yield from cells.filter((rows >= low) & (rows < high)).to_batches()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with pa.OSFile(os.fspath(path)) as file:
        yield pq.ParquetFile(file)


def _with_all_columns(documents: pa.Table, added_at: datetime) -> pa.Table:
    """Return the documents with exactly the columns of `DOCUMENTS`."""
    given = [name for name in documents.column_names if name in DOCUMENTS.names]
    columns = {name: documents[name] for name in given if name not in _DERIVED}
    columns["size"] = sizes_of(pa.table(columns))
    columns["id_hash"] = id_hashes(documents["id"])
    columns["length"] = whole(documents["tokens"]).value_lengths()
    now = pa.scalar(added_at, DOCUMENTS.field("added_at").type)
    columns.setdefault("added_at", pa.repeat(now, len(documents)))
    every = [columns.get(each.name, pa.nulls(len(documents), each.type)) for each in DOCUMENTS]
    return pa.table(every, schema=DOCUMENTS)


def _groups_of_documents(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Cut batches of documents anew, into row groups of about `_ROW_GROUP_BYTES`."""
    waiting = DOCUMENTS.empty_table()
    for batch in batches:
        waiting = pa.concat_tables([waiting, batch])
        *full, rest = spans_of_about(_ROW_GROUP_BYTES, to_numpy(waiting["size"]))
        yield from (waiting[span] for span in full)
        waiting = waiting[rest]
    if len(waiting):
        yield waiting


def _groups_of_cells(blocks: Iterable[CellBlock]) -> Iterator[pa.RecordBatch]:
    """Arrange sorted cells into row groups that let a query for one word skip most of the file.

    The matrix is cut into strips of whole rows, and each strip by its columns. A word's row then
    lies in one strip, and its column in one group of each other strip. Parquet is slower to scan
    than a table, so these groups are narrower than the bands of `layout.py`.
    """
    waiting: list[pa.RecordBatch] = []
    for block in filter(len, map(as_batch, blocks)):
        waiting.append(block)
        if sum(map(len, waiting)) >= _CELLS_PER_STRIP:
            strip, waiting = pa.concat_batches(waiting), []
            yield from _cut_by_column(strip)
    if waiting:
        yield from _cut_by_column(pa.concat_batches(waiting))


def _cut_by_column(strip: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Cut a strip into groups of about `_CELLS_PER_GROUP` cells with neighbouring `b`."""
    columns = to_numpy(strip["b"])
    # The ids are binned on a log scale, since small ids have most cells. The leading bits of a
    # float are a quick logarithm, here with 32 steps to each doubling.
    steps = columns.astype(np.float32).view(np.int32) >> 18
    cells_before_step = offsets_of(np.bincount(steps))
    group_of_step = (cells_before_step[:-1] // _CELLS_PER_GROUP).astype(np.int16)
    order = np.argsort(group_of_step.take(steps), stable=True)
    cells = [to_numpy(column) for column in strip.columns]
    for places in np.split(order, cells_before_step[run_offsets(group_of_step)[1:-1]]):
        yield pa.record_batch([each.take(places) for each in cells], schema=CELLS)


def _write(
    folder: Path,
    kind: str,
    schema: pa.Schema,
    groups: Iterable[pa.Table | pa.RecordBatch],
    encodings: dict[str, Any],
) -> Part | None:
    """Write row groups to a new file, and return it as a Part, or None if they hold no row.

    The file's name is random, so a task that runs twice overwrites nothing.
    """
    import pyarrow.parquet as pq

    path = folder / f"{kind}-{uuid.uuid4().hex[:16]}.parquet"
    rows, bounds = 0, []
    with writing_in(folder):
        with pa.OSFile(os.fspath(path), "w") as file:
            with pq.ParquetWriter(file, schema, store_schema=False, **encodings) as writer:
                for group in filter(len, groups):
                    writer.write(group, row_group_size=len(group))
                    keys = to_numpy(group.column(0))
                    rows += len(group)
                    bounds += [int(keys.min()), int(keys.max())]
            os.fsync(file.fileno())
        if not rows:
            path.unlink()
            return None
        return Part(path.name, path.stat().st_size, checksum(path), rows, min(bounds), max(bounds))
