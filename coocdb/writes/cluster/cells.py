"""Counts on a cluster, by the same external sort as on one machine, in two rounds of tasks.

In the first, each task counts some documents and spills their sorted cells to a shared file. In the
second, each task sums one range of rows from all those files, and writes it as a Parquet part.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coocdb.counting.counter import IndexCounter, WordStatistics, add_cells, count, counters_for
from coocdb.counting.rules import Rules, columns_for
from coocdb.counting.sums.cells import HALF
from coocdb.counting.sums.external_sort import PAST_ALL_KEYS, CellAccumulator, Sample
from coocdb.indexing import updates
from coocdb.runtime.progress import log
from coocdb.storage.parquet.part_files import read_cells, write_cells
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.tables import counts
from coocdb.storage.tables.catalog import Index
from coocdb.writes.cluster.shuffle import SharedCells, even_ranges, share
from coocdb.writes.cluster.staging import Staged, Staging, stage
from coocdb.writes.cluster.stored import HasDocuments
from coocdb.writes.cluster.worker import resources

# The cells that a task sums. Every question opens every part, so there should be few.
LEAST_PER_RANGE, _MOST_PER_RANGE = 1 << 22, 1 << 27
_SAMPLES_PER_RANGE = 64
_BYTES_PER_CELL = 12


@dataclass(frozen=True)
class Counted:
    """What one task's documents change in one index."""

    cells: SharedCells
    sample: Sample
    words: Staged[pa.Table]
    units: int


def count_partitions(
    staging: Staging,
    partitions: Sequence[HasDocuments],
    rules: Sequence[Rules],
    outgoing: Sequence[HasDocuments] = (),
) -> list[Sequence[Counted]]:
    """Run the first round, and return its results for each index. `outgoing` is counted out."""
    counting = partial(_count, stage(staging.folder, rules), LEAST_PER_RANGE // _SAMPLES_PER_RANGE)
    tasks = [(each, 1) for each in partitions] + [(each, -1) for each in outgoing]
    return list(zip(*staging.cluster.map(counting, tasks, "Counting"), strict=True))


def _count(
    staged: Staged[Sequence[Rules]], step: int, task: tuple[HasDocuments, int]
) -> list[Counted]:
    """Count one partition for each index, with the task's sign. Sample one in `step` cells."""
    partition, sign = task
    rules, folder, allowed = staged.load(), staged.path.parent, resources()
    counters = counters_for([each.options for each in rules], allowed)
    work = ((batch, rules) for batch in partition.documents(columns_for(rules)))
    count(work, counters, allowed, sign)
    return [
        Counted(*share(folder, each.blocks(), step), stage(folder, each.words()), each.units)
        for each in counters
    ]


def store_cells(
    session: Session,
    staging: Staging,
    index: Index,
    counter: IndexCounter,
    counted: Sequence[Counted],
) -> None:
    """Run the second round for one index, and store its cells in the delta or as a new base.

    The totals of words and units go to `counter`, from which the caller updates the index.
    """
    counter.units += sum(each.units for each in counted)
    words = staging.cluster.reduce(_sum_words, [each.words for each in counted]).load()
    shared, samples = [each.cells for each in counted], [each.sample for each in counted]
    cells = sum(each.size for each in shared)
    log.debug("Shuffling %d bytes", sum(each.path.stat().st_size for each in shared))
    if not session.path:  # a store in memory has no parts, so the counter takes the cells too
        counter.add_words(words)
        for part in _summed(staging, shared, [], samples, cells):
            path = staging.folder / part.name
            add_cells(counter.pairs, read_cells(path, 0, PAST_ALL_KEYS >> HALF))
        return
    counter.statistics.add_table(words)
    # The writer appends to the delta alone, while all threads share the summing of a new base.
    # So appending is quicker only if the change is small.
    is_small = cells <= max(LEAST_PER_RANGE, index.base_cells // staging.threads())
    grown = replace(index, delta_cells=index.delta_cells + cells)
    if index.base_cells and is_small and not updates.is_merge_due(grown):
        parts = _summed(staging, shared, [], samples, cells)
        counts.append_cells(session, index, staging.folder, parts)
        return
    earlier = counts.cell_files(session, index, staging.folder)
    samples += staging.cluster.map(_sample_of_file, earlier)
    cells += index.base_cells + index.delta_cells
    parts = _summed(staging, shared, earlier, samples, cells)
    counts.replace_cells(session, index, staging.folder, parts)


def _sum_words(group: Sequence[Staged[pa.Table]]) -> Staged[pa.Table]:
    statistics = WordStatistics()
    for words in group:
        statistics.add_table(words.load())
    return stage(group[0].path.parent, statistics.table())


def _sample_of_file(path: Path) -> Sample:
    """Sample a Parquet file of cells from its metadata: the middle row of each row group."""
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    rows = [(each.column(0).statistics.min + each.column(0).statistics.max) // 2 for each in groups]
    return Sample(np.array(rows, np.int64), np.array([each.num_rows for each in groups], np.int64))


def _summed(
    staging: Staging,
    shared: list[SharedCells],
    earlier: list[Path],
    samples: list[Sample],
    cells: int,
) -> list[Part]:
    """Sum the shared cells and the `earlier` Parquet files into a part for each range."""
    threads = staging.threads()
    most = min(_MOST_PER_RANGE, staging.memory // _BYTES_PER_CELL)
    # There are as few ranges as fit in memory, rounded up so that no thread is left idle.
    ranges = min(ceil(cells / (most * threads)) * threads, ceil(cells / LEAST_PER_RANGE))
    bounds = even_ranges(samples, max(ranges, 1))
    summing = partial(_sum_range, stage(staging.folder, (shared, earlier)))
    return [part for part in staging.cluster.map(summing, bounds, "Summing") if part]


def _sum_range(
    inputs: Staged[tuple[list[SharedCells], list[Path]]], bounds: tuple[int, int]
) -> Part | None:
    (shared, earlier), (low, high) = inputs.load(), bounds
    accumulator = CellAccumulator(resources())
    for each in shared:
        accumulator.add(each.between(low, high))
    for path in earlier:
        add_cells(accumulator, read_cells(path, low >> HALF, high >> HALF))
    return write_cells(inputs.path.parent, accumulator.blocks())
