"""Reads Parquet files.

Small row groups are left for the workers to read from the file. Large ones, and those of a file in
an archive or a pipe, are read here and handed on in slices.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from coocdb.sources.batch import BATCH_BYTES, BATCH_ROWS, NO_DOCUMENTS, Batch, joined
from coocdb.sources.chunks import Chunk, Deferred
from coocdb.sources.files.streams import File, reading
from coocdb.sources.key_fields import KeyFields, matching_names
from coocdb.sources.origin import Origin
from coocdb.sources.tables.arrow import read_table, require_columns, rows_per_batch, slices

_LARGE_GROUP = 4 * BATCH_BYTES


def chunks(file: File) -> Iterator[Chunk]:
    origin = replace(file.origin, counts_lines=False)
    with file.seekable() as stream:
        parquet = pq.ParquetFile(file.path or stream, buffer_size=1 << 20, pre_buffer=False)
        index = _range_index(parquet)
        require_columns(origin, [*parquet.schema_arrow, *(pa.field(n, pa.int64()) for n in index)])
        if matching_names(KeyFields.of(origin.options).id, index):
            yield Chunk(Batch(NO_DOCUMENTS, indexed=origin.files), 0, 0)
        row, total = 1, parquet.metadata.num_rows
        for groups, size, rows in _group_ranges(parquet.metadata):
            if file.path and size <= _LARGE_GROUP and rows <= BATCH_ROWS:
                content = Deferred(_read_groups, origin, file.path, groups, row)
                found = iter([Chunk(content, size, rows)])
            else:
                found = _streamed(parquet, groups, rows_per_batch(rows, size), origin, row)
            for chunk in found:
                row += chunk.rows
                if file.path:
                    file.meter.position = file.size * (row - 1) // total
                yield chunk


def _read_groups(origin: Origin, path: str, groups: range, first_row: int) -> Batch:
    with reading(origin), pq.ParquetFile(path, pre_buffer=False) as parquet:
        found = _streamed(parquet, groups, BATCH_ROWS, origin, first_row)
        return joined([chunk.content.read() for chunk in found])


def _streamed(
    parquet: pq.ParquetFile, groups: range, step: int, origin: Origin, row: int
) -> Iterator[Chunk]:
    """Read row groups `step` rows at a time, and yield them as chunks. `row` numbers the first."""
    index = _range_index(parquet)
    for table in slices(parquet.iter_batches(step, list(groups), use_threads=False)):
        for name, labels in index.items():
            table = table.append_column(name, pa.array(labels[row - 1 : row - 1 + table.num_rows]))
        yield Chunk(Deferred(read_table, table, origin, row), table.nbytes, table.num_rows)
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
