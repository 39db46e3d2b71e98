"""The one counting path: additions, removals, new indexes, slices and checks all go through it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.dependencies import dependency_jobs
from coocdb.counting.contexts.units import incidence, refuse_huge_units, unit_jobs
from coocdb.counting.contexts.windows import window_jobs
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import TermStream, owners
from coocdb.counting.sums.cells import HALF, LOW_HALF, Cells, pack, sum_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.counting.sums.pairs import Pairs
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Integers, numbers, run_offsets
from coocdb.runtime.parallel import Resources

# What is kept for each word. In a unit index its two sums are the units that hold it.
STATISTICS = ("frequency", "documents", "row_sum", "column_sum")
FREQUENCY, DOCUMENTS, ROW_SUM, COLUMN_SUM = range(len(STATISTICS))

# Documents with their tokens as word ids, and the rules of each counter that they go to.
Work = tuple[pa.Table, Sequence[Rules]]
Amounts = tuple[Integers, Integers]  # ids, which may repeat, and how much each gets
Triplets = tuple[Integers, Integers, Integers]  # rows, columns and counts


class IndexCounter:
    """The change that some documents make to one index."""

    def __init__(self, options: CountingOptions, resources: Resources) -> None:
        self.options = options
        self.pairs = CellAccumulator(resources)
        self.units = 0
        self._statistics = np.zeros((len(STATISTICS), 0), np.int64)

    def add_statistic(self, statistic: int, ids: Integers, amounts: Integers) -> None:
        room, needed = self._statistics.shape[1], int(ids.max(initial=-1)) + 1
        if needed > room:
            grown = np.zeros((len(STATISTICS), max(needed, 2 * room)), np.int64)
            grown[:, :room] = self._statistics
            self._statistics = grown
        np.add.at(self._statistics[statistic], ids, amounts.astype(np.int64, copy=False))

    def add_words(self, words: pa.Table, sign: int = 1) -> None:
        """Take in statistics from elsewhere. A window's sums follow from its cells instead."""
        for statistic, name in enumerate(STATISTICS):
            if self.options.counts_units or statistic in (FREQUENCY, DOCUMENTS):
                self.add_statistic(statistic, numbers(words["id"]), sign * numbers(words[name]))

    def blocks(self) -> Iterator[Cells]:
        """The summed cells. A window's row and column sums are complete once these are read."""
        if self.options.counts_units:
            yield from self.pairs.blocks()
            return
        for block, rows, columns in self.pairs.workers.map(_with_margins, self.pairs.blocks()):
            self.add_statistic(ROW_SUM, *rows)
            self.add_statistic(COLUMN_SUM, *columns)
            yield block

    def words(self) -> pa.Table:
        """The words whose statistics changed, and by how much."""
        ids = np.flatnonzero(self._statistics.any(axis=0))
        changed = self._statistics[:, ids]
        if self.options.symmetric and not self.options.counts_units:
            changed[[ROW_SUM, COLUMN_SUM]] = changed[ROW_SUM] + changed[COLUMN_SUM]
        return pa.table({"id": ids.astype(np.int32), **dict(zip(STATISTICS, changed, strict=True))})


def _with_margins(block: Cells) -> tuple[Cells, Amounts, Amounts]:
    """The block, and what it adds to the sums of rows and of columns."""
    rows, offsets = _words_of(block)
    counts = block.counts.astype(np.int64, copy=False)
    return block, (rows, np.add.reduceat(counts, offsets[:-1])), (block.keys & LOW_HALF, counts)


def counters_for(options: Sequence[CountingOptions], resources: Resources) -> list[IndexCounter]:
    """Counters that share the memory between them."""
    share = replace(resources, memory=resources.memory // max(len(options), 1))
    return [IndexCounter(each, share) for each in options]


@dataclass(frozen=True)
class Plan:
    """One batch for one counter: its words' statistics, and the jobs that count its pairs."""

    statistics: list[tuple[int, Integers, Integers]]
    units: int
    jobs: list[Callable[[], Cells | Pairs]]


def count(
    work: Iterable[Work],
    counters: Sequence[IndexCounter],
    resources: Resources,
    sign: int = 1,
    pairs: bool = True,
) -> None:
    """Count documents into the counters, or with a sign of -1 out of them."""

    def jobs() -> Iterator[tuple[IndexCounter, Callable[[], Cells | Pairs]]]:
        planning = partial(_plans, pairs=pairs)
        for plans in resources.workers.map(planning, work, lambda each: each[0].nbytes):
            for counter, plan in zip(counters, plans, strict=True):
                counter.units += sign * plan.units
                for statistic, ids, amounts in plan.statistics:
                    counter.add_statistic(statistic, ids, sign * amounts)
                yield from ((counter, job) for job in plan.jobs)

    for counter, run in resources.workers.map(lambda job: (job[0], job[1]()), jobs()):
        counter.pairs.add(run if sign > 0 else -run)


def add_cells(
    tally: CellAccumulator,
    cells: Iterable[pa.RecordBatch],
    transform: Callable[..., Triplets] | None = None,
) -> None:
    """Feed a tally with cells that come in any order. `transform` drops one by a negative id."""

    def as_run(batch: pa.RecordBatch) -> Cells:
        rows, columns, counts = map(numbers, batch.columns)
        if transform:
            rows, columns, counts = transform(rows, columns, counts)
        keys = pack(rows, columns)
        if not (is_kept := keys >= 0).all():
            keys, counts = keys[is_kept], counts[is_kept]
        return sum_cells(keys, counts).narrowed()

    for run in tally.workers.map(as_run, cells):
        tally.add(run)


def _plans(work: Work, pairs: bool) -> list[Plan]:
    documents, all_rules = work
    return [
        plan_of(stream_of(documents, rules), documents, rules.options, pairs) for rules in all_rules
    ]


def plan_of(
    stream: TermStream, documents: pa.Table, options: CountingOptions, pairs: bool = True
) -> Plan:
    statistics = _occurrences(stream)
    if not pairs:
        return Plan(statistics, 0, [])
    if not options.counts_units:
        jobs = dependency_jobs if options.context == "dependency" else window_jobs
        return Plan(statistics, 0, list(jobs(stream, options)))

    words = incidence(stream.words, stream.segment_offsets)
    contexts = words if options.symmetric else incidence(stream.contexts, stream.segment_offsets)
    for statistic, held in ((ROW_SUM, words), (COLUMN_SUM, contexts)):
        refuse_huge_units(held, stream, documents["id"], options)
        ids, offsets = _words_of(held)
        statistics.append((statistic, ids, np.diff(offsets)))
    units = len(stream.segment_offsets) - 1
    return Plan(statistics, units, list(unit_jobs(words, contexts, units, options.symmetric)))


def _occurrences(stream: TermStream) -> list[tuple[int, Integers, Integers]]:
    """How often each word occurs, and in how many documents."""
    keys = pack(stream.counted, owners(stream.document_offsets))
    keys.sort()
    keys = keys[np.searchsorted(keys, 0) :]
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    keys >>= HALF
    offsets = run_offsets(keys)
    ids, frequencies = keys.take(offsets[:-1]), np.diff(offsets)
    documents = frequencies - np.diff(np.searchsorted(repeats, offsets))
    return [(FREQUENCY, ids, frequencies), (DOCUMENTS, ids, documents)]


def _words_of(held: Cells) -> tuple[Integers, Integers]:
    rows = held.rows
    offsets = run_offsets(rows)
    return rows[offsets[:-1]], offsets
