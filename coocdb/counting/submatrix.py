"""The pairs among a few words, for which the other tokens are not paired.

The words' row and column sums are still those of the whole matrix, since they need no pairs.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.units import incidence, unit_jobs
from coocdb.counting.contexts.windows import context_weights, window_jobs
from coocdb.counting.counter import COLUMN_SUM, DOCUMENTS, FREQUENCY, ROW_SUM, IndexCounter, Plan
from coocdb.counting.row_counts import sums_by_word
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import GAP, TermStream
from coocdb.counting.sums.cells import Cells
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Flags, Integers, offsets_of
from coocdb.runtime.parallel import Resources

_OPPOSITE = {"left": "right", "right": "left", "both": "both"}


class _PartialCounter(IndexCounter):
    def blocks(self) -> Iterator[Cells]:
        """These cells are too few to give the sums."""
        return self.pairs.blocks()


def count_submatrix(
    batches: Iterable[pa.Table], rules: Rules, wanted: Flags, words: pa.Table, resources: Resources
) -> IndexCounter:
    """`wanted` has a flag for each id, and last one for GAP. `words` has the frequencies."""
    options, counter = rules.options, _PartialCounter(rules.options, resources)
    for statistic, name in ((FREQUENCY, "frequency"), (DOCUMENTS, "documents")):
        counter.add_statistic(statistic, words["id"].to_numpy(), words[name].to_numpy())

    def plan(batch: pa.Table) -> Plan:
        in_context = _in_units if options.counts_units else _in_windows
        return in_context(stream_of(batch, rules), wanted, options)

    for each in resources.workers.map(plan, batches, lambda batch: batch.nbytes):
        counter.units += each.units
        for sums in each.statistics:
            counter.add_statistic(*sums)
        for run in resources.workers.map(lambda job: job(), each.jobs):
            counter.pairs.add(run)
    return counter


def _in_units(stream: TermStream, wanted: Flags, options: CountingOptions) -> Plan:
    words = incidence(stream.words, stream.segment_offsets)
    contexts = words if options.symmetric else incidence(stream.contexts, stream.segment_offsets)
    sums = [(ROW_SUM, *_by_id(words.rows)), (COLUMN_SUM, *_by_id(contexts.rows))]
    units = len(stream.segment_offsets) - 1
    sides = [side[wanted.take(side.rows)] for side in (words, contexts)]
    return Plan(sums, units, list(unit_jobs(sides[0], sides[1], units, options.symmetric)))


def _in_windows(stream: TermStream, wanted: Flags, options: CountingOptions) -> Plan:
    sums = [(COLUMN_SUM, *_by_id(stream.contexts, context_weights(stream, options)))]
    if not options.symmetric:  # or else the counter mirrors them
        turned = replace(stream, words=stream.contexts, contexts=stream.words)
        opposite = options.overridden({"direction": _OPPOSITE[options.direction]})
        weights = context_weights(turned, opposite)
        sums.append((ROW_SUM, *_by_id(stream.words, weights)))
    return Plan(sums, 0, list(window_jobs(_thinned(stream, wanted, options.window), options)))


def _thinned(stream: TermStream, wanted: Flags, window: int) -> TermStream:
    """The wanted tokens that have another within reach, at their distances."""
    hits = np.flatnonzero(wanted.take(stream.counted))
    is_joined = np.zeros(len(hits) + 1, bool)  # to the one before
    is_joined[1:-1] = np.diff(hits) <= window
    is_joined[np.searchsorted(hits, stream.segment_offsets)] = False
    kept = np.flatnonzero(is_joined[:-1] | is_joined[1:])
    hits, is_joined = hits[kept], is_joined[kept]
    ends = offsets_of(np.where(is_joined, np.diff(hits, prepend=0), 1))
    words, contexts = np.full((2, ends[-1]), GAP, np.int32)
    words[ends[1:] - 1], contexts[ends[1:] - 1] = stream.words[hits], stream.contexts[hits]
    segments = np.append(ends[:-1][~is_joined], ends[-1])
    return TermStream(words, contexts, segments, segments, None)


def _by_id(words: Integers, amounts: Integers | None = None) -> tuple[Integers, Integers]:
    sums = sums_by_word(words, amounts)
    return sums.columns, sums.counts
