"""Reads the rows of Arrow tables: those of Parquet, of CSV and spreadsheets, and from Python."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError
from coocdb.sources.batch import BATCH_BYTES, BATCH_ROWS, Batch
from coocdb.sources.key_fields import KeyFields, matching_names, require_fields
from coocdb.sources.origin import Faults, Origin
from coocdb.sources.rows import RawRows

UNNAMED = "column_"  # goes before the number of a column that has no name
MAX_COLUMNS = 20_000  # as many as a store may have fields


def check_column_count(names: Sized, origin: Origin) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{origin.name or 'the table'} has over {MAX_COLUMNS:,} columns, the limit"
        )


def distinct_names(names: Iterable[Any], origin: Origin) -> list[str]:
    """Return the names, with a number for each column that has none or repeats an earlier one."""
    keys = KeyFields.of(origin.options)
    given = [str(name).strip() for name in names]
    check_column_count(given, origin)
    distinct: dict[str, None] = {}
    taken = set(given)
    for number, name in enumerate(given, 1):
        if name in distinct and matching_names(name, keys.names):
            raise InputError(f"{origin.name or 'the table'} has two columns {name!r}: rename one")
        free = name or f"{UNNAMED}{number}"
        while free in distinct or (free != name and free in taken):
            free = f"{free}_{number}"
        distinct[free] = None
    return list(distinct)


def require_columns(origin: Origin, schema: Iterable[pa.Field]) -> None:
    """Refuse a table that lacks a field that the call needs. Paths into nested columns count."""
    wanted, names = KeyFields.of(origin.options).names, []
    paths = [(column.name, column.type) for column in schema]
    for path, kind in paths:  # the loop appends to `paths`, so outer names come before inner ones
        names.append(path)
        if pa.types.is_struct(kind):
            paths += [(f"{path}.{inner.name}", inner.type) for inner in kind]
        elif pa.types.is_nested(kind):  # only the rows show what lists and maps hold
            names += [name for name in wanted if name.startswith(f"{path}.")]
    require_fields(origin, names)


def slices(tables: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Cut and join tables, so that each holds about a batch of their rows."""
    waiting: list[pa.RecordBatch] = []
    size = count = 0
    for table in tables:
        weight = table.nbytes
        step = rows_per_batch(table.num_rows, weight)
        for start in range(0, table.num_rows, step):
            waiting.append(table.slice(start, step))
            count += waiting[-1].num_rows
            size += weight * waiting[-1].num_rows // table.num_rows
            if 2 * size >= BATCH_BYTES or 2 * count >= BATCH_ROWS:
                yield pa.concat_batches(waiting)
                waiting, size, count = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)


def rows_per_batch(rows: int, size: int) -> int:
    """Return how many rows fill a batch, if `rows` of them take `size` bytes."""
    return max(1, min(BATCH_ROWS, rows * BATCH_BYTES // max(size, 1)))


def read_table(table: pa.RecordBatch, origin: Origin, first_row: int) -> Batch:
    """Turn a table whose columns have types into documents. Its rows count from `first_row`."""
    names = distinct_names(table.schema.names, origin)
    numbers = np.arange(table.num_rows) + first_row
    columns = dict(zip(names, table.columns, strict=True))
    columns.pop("__index_level_0__", None)  # the row numbers of a pandas frame
    try:
        return RawRows(Faults(origin, numbers), numbers, columns=columns).batch()
    except InputError:
        raise
    except (pa.ArrowException, ValueError, OverflowError) as error:
        place = origin.place(first_row)
        raise InputError(f"a value at or after {place} cannot be read: {error}") from error
