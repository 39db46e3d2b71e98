"""Each task counts its documents into runs, and each range of rows is then summed into a part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coocdb.counting.counter import (
    COLUMN_SUM,
    STATISTICS,
    IndexCounter,
    add_cells,
    count,
    counters_for,
)
from coocdb.counting.rules import Rules, columns_for
from coocdb.counting.sums.cells import HALF
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.indexing import updates
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import numbers
from coocdb.runtime.progress import log
from coocdb.storage.parquet.part_files import read_cells, write_cells
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.tables import counts
from coocdb.storage.tables.catalog import Index
from coocdb.writes.cluster.shuffle import PAST_ALL_KEYS, RunFile, Sample, key_ranges, write_run
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.stored import HasDocuments
from coocdb.writes.cluster.worker import resources

# The cells that a task sums. Every question opens every part, so there should be few.
LEAST_PER_RANGE, _MOST_PER_RANGE = 1 << 22, 1 << 27
_SAMPLES_PER_RANGE = 64
_BYTES_PER_CELL = 12


@dataclass(frozen=True)
class Counted:
    """One task's documents in one index."""

    run: RunFile
    sample: Sample
    words: Staged[pa.Table]
    units: int


def count_portions(
    place: Workplace,
    portions: Sequence[HasDocuments],
    rules: Sequence[Rules],
    outgoing: Sequence[HasDocuments] = (),
) -> list[Sequence[Counted]]:
    """For each index. The `outgoing` are counted with a minus sign."""
    counting = partial(_count, stage(place.folder, rules), LEAST_PER_RANGE // _SAMPLES_PER_RANGE)
    tasks = [(each, 1) for each in portions] + [(each, -1) for each in outgoing]
    return list(zip(*place.cluster.map(counting, tasks, "Counting"), strict=True))


def _count(
    staged: Staged[Sequence[Rules]], step: int, task: tuple[HasDocuments, int]
) -> list[Counted]:
    (portion, sign), rules, folder, allowed = task, staged.load(), staged.path.parent, resources()
    counters = counters_for([each.options for each in rules], allowed)
    work = ((batch, rules) for batch in portion.documents(columns_for(rules)))
    count(work, counters, allowed, sign)
    return [
        Counted(*write_run(folder, each.blocks(), step), stage(folder, each.words()), each.units)
        for each in counters
    ]


def store_cells(
    session: Session,
    place: Workplace,
    index: Index,
    counter: IndexCounter,
    counted: Sequence[Counted],
) -> None:
    """Give the index these cells, and its counter the rest of the change."""
    counter.units += sum(each.units for each in counted)
    summing = partial(_sum_words, index.options)
    words = place.cluster.reduce(summing, [each.words for each in counted]).load()
    runs, samples = [each.run for each in counted], [each.sample for each in counted]
    cells = sum(run.cells for run in runs)
    log.debug("Shuffling %d bytes", sum(run.path.stat().st_size for run in runs))
    if not session.path:  # a store in memory has no parts
        counter.add_words(words)
        for part in _summed(place, runs, [], samples, cells):
            add_cells(counter.pairs, read_cells(place.folder / part.name, 0, PAST_ALL_KEYS >> HALF))
        return
    _add_totals(counter, words)
    # The writer copies a delta alone, while all threads share the summing of a new base.
    is_quicker = cells <= max(LEAST_PER_RANGE, index.base_cells // place.threads())
    grown = replace(index, delta_cells=index.delta_cells + cells)
    if index.base_cells and is_quicker and not updates.is_merge_due(grown):
        counts.append_cells(session, index, place.folder, _summed(place, runs, [], samples, cells))
        return
    earlier = counts.cell_files(session, index, place.folder)
    samples += place.cluster.map(_sample_of_file, earlier)
    cells += index.base_cells + index.delta_cells
    counts.replace_cells(
        session, index, place.folder, _summed(place, runs, earlier, samples, cells)
    )


def _add_totals(counter: IndexCounter, words: pa.Table) -> None:
    """Take in `words` with their sums. A symmetric window has one sum under two names."""
    is_folded = counter.options.symmetric and not counter.options.counts_units
    for statistic, name in enumerate(STATISTICS):
        if not (is_folded and statistic == COLUMN_SUM):
            counter.add_statistic(statistic, numbers(words["id"]), numbers(words[name]))


def _sum_words(options: CountingOptions, group: Sequence[Staged[pa.Table]]) -> Staged[pa.Table]:
    counter = IndexCounter(options, resources())
    for words in group:
        _add_totals(counter, words.load())
    return stage(group[0].path.parent, counter.words())


def _sample_of_file(path: Path) -> Sample:
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    rows = [(each.column(0).statistics.min + each.column(0).statistics.max) // 2 for each in groups]
    return Sample(np.array(rows, np.int64), np.array([each.num_rows for each in groups], np.int64))


def _summed(
    place: Workplace, runs: list[RunFile], earlier: list[Path], samples: list[Sample], cells: int
) -> list[Part]:
    threads = place.threads()
    most = min(_MOST_PER_RANGE, place.memory // _BYTES_PER_CELL)
    ranges = min(-(-cells // (most * threads)) * threads, -(-cells // LEAST_PER_RANGE))
    summing = partial(_sum_range, stage(place.folder, (runs, earlier)))
    parts = place.cluster.map(summing, key_ranges(samples, max(ranges, 1)), "Summing")
    return [part for part in parts if part]


def _sum_range(
    inputs: Staged[tuple[list[RunFile], list[Path]]], bounds: tuple[int, int]
) -> Part | None:
    (runs, earlier), (low, high), tally = inputs.load(), bounds, CellAccumulator(resources())
    for run in runs:
        tally.add(run.between(low, high))
    for path in earlier:
        add_cells(tally, read_cells(path, low >> HALF, high >> HALF))
    return write_cells(inputs.path.parent, tally.blocks())
