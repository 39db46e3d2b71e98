"""Counts documents into the matrix of an index.

Additions, removals, new indexes, slices and checks all go through `Counting`. It turns each batch
into a stream of terms, has the index's context plan the jobs that pair them, and runs those jobs in
threads. An `IndexCounter` for each index collects the cells and the words' statistics.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts import context_of
from coocdb.counting.contexts.base import Amounts, Context, Job, Plan
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import TermStream, owners
from coocdb.counting.sums.cells import HALF, LOW_HALF, Cells, pack, sum_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.counting.sums.pairs import Pairs
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Flags, Integers, run_offsets, to_numpy
from coocdb.runtime.parallel import Resources, TaskQueue

# What an index keeps for each word: how often it occurs, in how many documents, and its margins.
OCCURRENCES = ("frequency", "documents")
STATISTICS = (*OCCURRENCES, "row_sum", "column_sum")

# A batch of documents with their tokens as ids, and the rules of each counter that it goes to.
Work = tuple[pa.Table, Sequence[Rules]]
# Decides what is counted in a batch: all pairs, some of them, or only the words.
Planner = Callable[[TermStream, pa.Table, Context], Plan]
Triplets = tuple[Integers, Integers, Integers]  # the rows, columns and counts of some cells


class WordStatistics:
    """Running sums of some named statistics, for each word id."""

    def __init__(self, names: Sequence[str] = STATISTICS) -> None:
        self._names = names
        self._sums = np.zeros((len(names), 0), np.int64)

    def add(self, name: str, ids: Integers, amounts: Integers) -> None:
        size, needed = self._sums.shape[1], int(ids.max(initial=-1)) + 1
        if needed > size:
            grown = np.zeros((len(self._names), max(needed, 2 * size)), np.int64)
            grown[:, :size] = self._sums
            self._sums = grown
        np.add.at(self._sums[self._names.index(name)], ids, amounts.astype(np.int64, copy=False))

    def add_table(self, words: pa.Table, names: Sequence[str] = STATISTICS, sign: int = 1) -> None:
        """Add the named columns of a table that has a row for each `id`."""
        for name in names:
            self.add(name, to_numpy(words["id"]), sign * to_numpy(words[name]))

    def table(self) -> pa.Table:
        """Return the `id` and the sums of each word that has a sum other than 0."""
        ids = np.flatnonzero(self._sums.any(axis=0))
        sums = dict(zip(self._names, self._sums[:, ids], strict=True))
        return pa.table({"id": ids.astype(np.int32), **sums})


class IndexCounter:
    """Collects the change that some documents make to one index.

    Once they are counted, read `blocks` to its end, and only then `words`: the margins are
    usually summed from the cells while they are read. If only some cells are counted, give
    `has_all_cells=False`, and the margins are taken from the plans instead.
    """

    def __init__(
        self, options: CountingOptions, resources: Resources, has_all_cells: bool = True
    ) -> None:
        self.options = options
        self.pairs = CellAccumulator(resources)
        self.statistics = WordStatistics()
        self.units = 0
        self._sums_margins = has_all_cells and context_of(options).margins_are_sums

    def add_words(self, words: pa.Table, sign: int = 1) -> None:
        """Add words' statistics from another count. Margins are skipped if `blocks` sums them."""
        self.statistics.add_table(words, OCCURRENCES if self._sums_margins else STATISTICS, sign)

    def blocks(self) -> Iterator[Cells]:
        """Yield the summed cells in order, in blocks of whole rows. They can be read only once."""
        if not self._sums_margins:
            yield from self.pairs.blocks()
            return
        # A symmetric matrix is its triangle plus the transpose, so a cell adds to both margins of
        # both of its words. That sum is made once, and stored under both names.
        row, column = ("both", "both") if self.options.symmetric else ("row_sum", "column_sum")
        margins = WordStatistics(list({row, column}))
        for block, rows, columns in self.pairs.workers.map(_block_with_sums, self.pairs.blocks()):
            margins.add(row, *rows)
            margins.add(column, *columns)
            yield block
        sums = margins.table()
        self.statistics.add("row_sum", to_numpy(sums["id"]), to_numpy(sums[row]))
        self.statistics.add("column_sum", to_numpy(sums["id"]), to_numpy(sums[column]))

    def words(self) -> pa.Table:
        """Return the words whose STATISTICS have changed, and by how much."""
        return self.statistics.table()


def _block_with_sums(block: Cells) -> tuple[Cells, Amounts, Amounts]:
    """Return the block, and what it adds to the sums of rows and of columns."""
    rows, offsets = block.row_offsets()
    counts = block.counts.astype(np.int64, copy=False)
    row_sums = np.add.reduceat(counts, offsets[:-1])
    return block, Amounts(rows, row_sums), Amounts(block.keys & LOW_HALF, counts)


def counters_for(options: Sequence[CountingOptions], resources: Resources) -> list[IndexCounter]:
    """Make a counter for each index. They share the memory equally."""
    share = replace(resources, memory=resources.memory // max(len(options), 1))
    return [IndexCounter(each, share) for each in options]


def plan_all(stream: TermStream, documents: pa.Table, context: Context) -> Plan:
    """Plan to count all the pairs of a batch, and its words' OCCURRENCES."""
    plan = context.plan(stream, documents)
    return replace(plan, statistics={**_occurrences(stream), **plan.statistics})


def plan_occurrences(stream: TermStream, documents: pa.Table, context: Context) -> Plan:
    """Plan to count no pairs, but only the words' OCCURRENCES."""
    return Plan([], _occurrences(stream))


class Counting:
    """Counts batches of documents into some counters, or with a sign of -1 out of them.

    Use it in a `with` block, at whose end the counters are complete. The work is done by other
    threads, in two stages: a batch is planned, and then the jobs of its plans are run.
    """

    def __init__(
        self,
        counters: Sequence[IndexCounter],
        resources: Resources,
        sign: int = 1,
        planner: Planner = plan_all,
    ) -> None:
        self._counters, self._sign = counters, sign
        self._planning = TaskQueue(resources.workers, partial(_plans, planner))
        self._pairing = TaskQueue(resources.workers, _run_job)

    def add(self, documents: pa.Table, rules: Sequence[Rules]) -> None:
        """Count a batch, by the rules of each counter. This waits if the threads are behind."""
        self._start_jobs(self._planning.put((documents, rules), documents.nbytes))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with closing(self._planning), closing(self._pairing):
            if not failure:
                self._start_jobs(self._planning.drain())
                self._collect(self._pairing.drain())

    def _start_jobs(self, planned: Iterable[list[Plan]]) -> None:
        for plans in planned:
            for counter, plan in zip(self._counters, plans, strict=True):
                counter.units += self._sign * plan.units
                for name, (ids, amounts) in plan.statistics.items():
                    counter.statistics.add(name, ids, self._sign * amounts)
                for job in plan.jobs:
                    self._collect(self._pairing.put((counter, job)))

    def _collect(self, results: Iterable[tuple[IndexCounter, Cells | Pairs]]) -> None:
        for counter, counted in results:
            counter.pairs.add(counted if self._sign > 0 else -counted)


def _plans(planner: Planner, work: Work) -> list[Plan]:
    documents, all_rules = work
    return [planner(stream_of(documents, rules), documents, rules.context) for rules in all_rules]


def _run_job(task: tuple[IndexCounter, Job]) -> tuple[IndexCounter, Cells | Pairs]:
    counter, job = task
    return counter, job()


def count(
    work: Iterable[Work],
    counters: Sequence[IndexCounter],
    resources: Resources,
    sign: int = 1,
    planner: Planner = plan_all,
) -> None:
    """Count all the batches, as `Counting` does."""
    with Counting(counters, resources, sign, planner) as counting:
        for documents, rules in work:
            counting.add(documents, rules)


def count_submatrix(
    batches: Iterable[pa.Table], rules: Rules, wanted: Flags, words: pa.Table, resources: Resources
) -> IndexCounter:
    """Count only the pairs of two wanted terms. The margins are still those of the whole matrix.

    `wanted` has a flag for each id, and then False for GAP. `words` has the OCCURRENCES of the
    batches' terms, which the caller has counted already to choose among them.
    """
    counter = IndexCounter(rules.options, resources, has_all_cells=False)
    counter.statistics.add_table(words, OCCURRENCES)

    def plan(stream: TermStream, _: pa.Table, context: Context) -> Plan:
        return context.plan_submatrix(stream, wanted)

    count(((batch, [rules]) for batch in batches), [counter], resources, planner=plan)
    return counter


def _occurrences(stream: TermStream) -> dict[str, Amounts]:
    """Count how often each term occurs, and in how many documents."""
    keys = pack(stream.counted, owners(stream.document_offsets))
    keys.sort()
    keys = keys[np.searchsorted(keys, 0) :]  # without the gaps
    repeats = np.flatnonzero(keys[1:] == keys[:-1])  # the term occurs again in the same document
    keys >>= HALF
    offsets = run_offsets(keys)
    ids, frequencies = keys.take(offsets[:-1]), np.diff(offsets)
    documents = frequencies - np.diff(np.searchsorted(repeats, offsets))
    return {"frequency": Amounts(ids, frequencies), "documents": Amounts(ids, documents)}


def add_cells(
    accumulator: CellAccumulator,
    cells: Iterable[pa.RecordBatch],
    transform: Callable[..., Triplets] | None = None,
) -> None:
    """Add batches of (row, column, count), which may come in any order, to an accumulator.

    `transform` takes and returns those three arrays. It drops a cell by giving it a negative id.
    """

    def sort(batch: pa.RecordBatch) -> Cells:
        rows, columns, counts = map(to_numpy, batch.columns)
        if transform:
            rows, columns, counts = transform(rows, columns, counts)
        keys = pack(rows, columns)
        if not (is_kept := keys >= 0).all():
            keys, counts = keys[is_kept], counts[is_kept]
        return sum_cells(keys, counts).narrowed()

    for sorted_cells in accumulator.workers.map(sort, cells):
        accumulator.add(sorted_cells)
