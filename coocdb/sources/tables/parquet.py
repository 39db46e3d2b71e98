"""Reads Parquet. Workers read row groups themselves, unless one is too large for a batch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coocdb.sources.batch import BATCH_BYTES, BATCH_ROWS, NO_DOCUMENTS, Batch, joined
from coocdb.sources.chunks import Chunk
from coocdb.sources.files.streams import File, reading
from coocdb.sources.origin import Faults, Origin
from coocdb.sources.roles import Roles, spellings
from coocdb.sources.tables.arrow import read_table, require_columns, rows_per_batch, slices

_LARGE_GROUP = 4 * BATCH_BYTES


def chunks(file: File) -> Iterator[Chunk]:
    origin = replace(file.origin, counts_lines=False)
    with file.seekable() as stream:
        parquet = pq.ParquetFile(file.path or stream, buffer_size=1 << 20, pre_buffer=False)
        index = _range_index(parquet)
        require_columns(origin, [*parquet.schema_arrow, *(pa.field(n, pa.int64()) for n in index)])
        if spellings(Roles.of(origin.options).id, index):
            yield Chunk(Batch(NO_DOCUMENTS, indexed=origin.files), 0, 0)
        row, total = 1, parquet.metadata.num_rows
        for groups, size, rows in _group_ranges(parquet.metadata):
            if file.path and size <= _LARGE_GROUP and rows <= BATCH_ROWS:
                found = iter([Chunk(RowGroups(origin, file.path, groups, row), size, rows)])
            else:
                found = _streamed(parquet, groups, rows_per_batch(rows, size), origin, row)
            for chunk in found:
                row += chunk.rows
                if file.path:
                    file.meter.position = file.size * (row - 1) // total
                yield chunk


@dataclass(frozen=True)
class RowGroups:
    origin: Origin
    path: str
    groups: range
    first_row: int

    def read(self) -> Batch:
        with reading(self.origin), pq.ParquetFile(self.path, pre_buffer=False) as parquet:
            found = _streamed(parquet, self.groups, BATCH_ROWS, self.origin, self.first_row)
            return joined([chunk.content.read() for chunk in found])


@dataclass(frozen=True)
class LoadedRows:
    origin: Origin
    table: pa.RecordBatch
    first_row: int

    def read(self) -> Batch:
        numbers = np.arange(self.table.num_rows) + self.first_row
        return read_table(self.table, numbers, Faults(self.origin, numbers))


def _streamed(
    parquet: pq.ParquetFile, groups: range, step: int, origin: Origin, row: int
) -> Iterator[Chunk]:
    index = _range_index(parquet)
    for table in slices(parquet.iter_batches(step, list(groups), use_threads=False)):
        for name, labels in index.items():
            table = table.append_column(name, pa.array(labels[row - 1 : row - 1 + table.num_rows]))
        yield Chunk(LoadedRows(origin, table, row), table.nbytes, table.num_rows)
        row += table.num_rows


def _range_index(parquet: pq.ParquetFile) -> dict[str, range]:
    """Return a pandas RangeIndex under its name. pandas writes only its bounds, and no column."""
    with suppress(TypeError, KeyError, ValueError):  # there is none
        (index,) = parquet.schema_arrow.pandas_metadata["index_columns"]
        labels = range(index["start"], index["stop"], index["step"])
        is_new = index["name"] is not None and index["name"] not in parquet.schema_arrow.names
        if is_new and len(labels) == parquet.metadata.num_rows:
            return {str(index["name"]): labels}
    return {}


def _group_ranges(metadata: pq.FileMetaData) -> Iterator[tuple[range, int, int]]:
    """Yield ranges of row groups that fit a batch, each with its bytes and rows."""
    start = size = rows = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        is_full = size + group.total_byte_size > BATCH_BYTES or rows + group.num_rows > BATCH_ROWS
        if rows and is_full:
            yield range(start, number), size, rows
            start, size, rows = number, 0, 0
        size += group.total_byte_size
        rows += group.num_rows
    if rows:
        yield range(start, metadata.num_row_groups), size, rows
