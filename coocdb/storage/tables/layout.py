"""Arranges cells into row groups, which decides how much of the table a query must read.

DuckDB skips a row group by the least and greatest values of its columns. A word's cells lie both in
its row `a` and in its column `b`. Sorted by `a` alone, every group would span all of `b`. So cells
are first split into bands of `b`, each twice as wide as the last, and a group holds only one band.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Integers
from coocdb.storage.appends import ROW_GROUP

CELLS = pa.schema({"a": pa.int32(), "b": pa.int32(), "count": pa.int64()})
_SMALLEST_BAND = 8  # smaller ids join the band that starts at this one


class CellBlock(Protocol):
    """Cells to be stored, in order of row and then column. Each array has an entry for each."""

    @property
    def rows(self) -> Integers: ...

    @property
    def columns(self) -> Integers: ...

    @property
    def counts(self) -> Integers: ...


def as_batch(block: CellBlock) -> pa.RecordBatch:
    """Return the cells as Arrow columns (a, b, count)."""
    counts = block.counts.astype(np.int64, copy=False)
    return pa.record_batch([block.rows, block.columns, counts], schema=CELLS)


def banded(block: CellBlock) -> dict[int, pa.RecordBatch]:
    """Split cells into their bands, each of which stays in order."""
    columns = block.columns
    # The exponent of a float is a quick logarithm.
    exponents = np.maximum(columns, _SMALLEST_BAND).astype(np.float32).view(np.int32) >> 23
    bands = exponents.astype(np.uint8)
    order = np.argsort(bands, stable=True)
    cells = block.rows, columns, block.counts.astype(np.int64, copy=False)
    # The stored exponent of a 32-bit id is less than 160.
    starts = np.searchsorted(bands.take(order), np.arange(160, dtype=np.uint8)).tolist()
    # Each band is copied out. A sparse band waits long for its row group to fill, and a slice would
    # keep the whole block in memory meanwhile.
    return {
        band: pa.record_batch([each.take(order[start:stop]) for each in cells], schema=CELLS)
        for band, (start, stop) in enumerate(pairwise(starts))
        if start < stop
    }


def row_groups(blocks: Iterable[dict[int, pa.RecordBatch]]) -> Iterator[pa.Table]:
    """Yield full row groups of one band each, and at the end what is left of every band."""
    waiting: dict[int, list[pa.RecordBatch]] = defaultdict(list)
    for bands in blocks:
        for band, cells in bands.items():
            waiting[band].append(cells)
            if sum(map(len, waiting[band])) >= ROW_GROUP:
                yield from _full_groups(waiting[band])
    rest = [cells for band in sorted(waiting) for cells in waiting[band]]
    yield from _full_groups(rest)
    if rest:
        yield pa.Table.from_batches(rest)


def in_one_piece(group: pa.Table) -> pa.RecordBatch:
    return pa.concat_batches(group.to_batches())


def _full_groups(waiting: list[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Take as many full row groups as there are out of `waiting`."""
    cells = pa.Table.from_batches(waiting, CELLS)
    full = len(cells) - len(cells) % ROW_GROUP
    waiting[:] = filter(len, cells[full:].to_batches())
    return (cells.slice(start, ROW_GROUP) for start in range(0, full, ROW_GROUP))
