"""One word's cells in groups of documents, for which only the tokens around it are paired.

The word's occurrences are relabelled with the number of their group. The usual jobs then count a
matrix of groups by contexts, so that one pass serves all groups. The margins need no pairs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.dependencies import links_of
from coocdb.counting.contexts.units import incidence, unit_jobs
from coocdb.counting.contexts.windows import context_weights, window_jobs
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import GAP, TermStream
from coocdb.counting.sums.cells import (
    EMPTY,
    HALF,
    Cells,
    count_keys,
    joined,
    merged,
    pack,
    row_sums,
    sum_cells,
)
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.counting.sums.pairs import summed
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Integers, offsets_of, run_offsets
from coocdb.runtime.parallel import Resources

# Documents with their tokens as word ids, and the group of each. A document may come in several.
GroupedWork = tuple[pa.Table, Integers]

_DENSE_CELLS = 2  # for each token


@dataclass(frozen=True)
class RowCounts:
    """Each run has a row for each group and a column for each word, and is scaled as counts are."""

    cells: Cells = EMPTY
    frequency: Cells = EMPTY
    documents: Cells = EMPTY  # only where asked for
    column_sum: Cells = EMPTY
    # These two have the one column 0.
    row_sum: Cells = EMPTY
    total: Cells = EMPTY

    def changed(self, before: "RowCounts", after: "RowCounts") -> "RowCounts":
        """These counts, with those of some of the documents exchanged."""
        runs = zip(*(vars(each).values() for each in (self, before, after)), strict=True)
        return RowCounts(*(whole.plus(merged([-old, new])) for whole, old, new in runs))


def count_row(
    work: Iterable[GroupedWork],
    rules: Rules,
    word: int | None,
    resources: Resources,
    with_documents: bool = False,
) -> RowCounts:
    """Without a word, only the frequencies are counted."""
    tallies: dict[str, CellAccumulator] = defaultdict(partial(CellAccumulator, resources))

    def runs_of(batch: GroupedWork) -> list[tuple[str, Cells]]:
        stream, groups = stream_of(batch[0], rules), batch[1]
        pairs = {"window": _in_windows, "dependency": _in_links}.get(
            rules.options.context, _in_units
        )
        return [
            *_words(stream, groups, with_documents),
            *(() if word is None else pairs(stream, groups, word, rules.options)),
        ]

    for runs in resources.workers.map(runs_of, work, lambda each: each[0].nbytes):
        for name, run in runs:
            tallies[name].add(run)
    return RowCounts(**{name: joined([EMPTY, *each.blocks()]) for name, each in tallies.items()})


def _words(
    stream: TermStream, groups: Integers, with_documents: bool
) -> Iterator[tuple[str, Cells]]:
    yield "frequency", _by_word(groups, stream.document_offsets, stream.counted)
    if with_documents:
        held = incidence(stream.counted, stream.document_offsets)
        yield "documents", count_keys(pack(groups[held.columns], held.rows))


def _in_windows(
    stream: TermStream, groups: Integers, word: int, options: CountingOptions
) -> Iterator[tuple[str, Cells]]:
    weights = context_weights(stream, options)
    sums = _by_word(groups, stream.document_offsets, stream.contexts, weights)
    yield from [("column_sum", sums), ("total", row_sums(sums))]
    around = _around(stream, groups, word, options.window)
    side = options.direction
    if side == "both":  # rows of groups make no triangle, and one job costs less than two
        around, side = _there_and_back(around), "right"
    shape = {"window": options.window, "weighting": options.weighting, "direction": side}
    for job in window_jobs(around, CountingOptions.of(shape)):
        cells = summed([job()])
        yield from [("cells", cells), ("row_sum", row_sums(cells))]


def _there_and_back(stream: TermStream) -> TermStream:
    """The tokens and then the same backwards, where what stood on the left is on the right."""
    words, contexts = (np.append(each, each[::-1]) for each in (stream.words, stream.contexts))
    segments = np.append(stream.segment_offsets, len(words) - stream.segment_offsets[:-1][::-1])
    return TermStream(words, contexts, segments, segments, None)


def _around(stream: TermStream, groups: Integers, word: int, window: int) -> TermStream:
    """The tokens within reach of the word. Its occurrences are the only words: their groups."""
    hits = np.flatnonzero(stream.words == word)
    following = np.searchsorted(stream.segment_offsets, hits, side="right")
    segment_starts = stream.segment_offsets[following - 1]
    stops = np.minimum(hits + window + 1, stream.segment_offsets[following])
    starts = np.maximum(hits - window, segment_starts)
    starts[1:] = np.maximum(starts[1:], stops[:-1])  # windows may overlap
    offsets = offsets_of(stops - starts)
    positions = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
    labels = np.full(len(positions), GAP, np.int32)
    documents = np.searchsorted(stream.document_offsets, hits, side="right") - 1
    labels[np.searchsorted(positions, hits)] = groups[documents]
    segments = offsets[run_offsets(following)]
    return TermStream(labels, stream.contexts[positions], segments, segments, None)


def _in_links(
    stream: TermStream, groups: Integers, word: int, options: CountingOptions
) -> Iterator[tuple[str, Cells]]:
    links = links_of(stream, options.direction)
    labels = np.repeat(groups, np.diff(stream.document_offsets))[links.words]
    keys = pack(labels, stream.contexts[links.contexts])
    cells, sums = count_keys(keys[stream.words[links.words] == word]), count_keys(keys)
    yield from [("column_sum", sums), ("total", row_sums(sums))]
    yield from [("cells", cells), ("row_sum", row_sums(cells))]


def _in_units(
    stream: TermStream, groups: Integers, word: int, _: CountingOptions
) -> Iterator[tuple[str, Cells]]:
    assert stream.units is not None
    unit_groups = np.repeat(groups, stream.units)
    contexts = incidence(stream.contexts, stream.segment_offsets)
    hits = np.flatnonzero(stream.words == word)
    units = np.unique(np.searchsorted(stream.segment_offsets, hits, side="right") - 1)
    yield "column_sum", count_keys(pack(unit_groups[contexts.columns], contexts.rows))
    yield "row_sum", count_keys(unit_groups[units].astype(np.int64) << HALF)
    yield "total", count_keys(unit_groups.astype(np.int64) << HALF)
    # No word is its own context in a unit, so no label may equal the id of a context.
    first_label = int(stream.contexts.max(initial=0)) + 1
    labels = count_keys(pack(unit_groups[units] + first_label, units))
    others = contexts[(contexts.rows != word) & np.isin(contexts.columns, units)]
    for job in unit_jobs(labels, others, len(unit_groups), symmetric=False):
        cells = job()
        yield "cells", Cells(cells.keys - (first_label << HALF), cells.counts)


def sums_by_word(words: Integers, amounts: Integers | None = None) -> Cells:
    """The sum of the tokens' amounts, or else their number, for each word, in the row 0."""
    sums = np.zeros(int(words.max(initial=0)) + 2, np.int64)
    np.add.at(sums, words.astype(np.intp, copy=False), 1 if amounts is None else amounts)
    ids = np.flatnonzero(sums[:GAP] != 0)
    return Cells(ids, sums[ids])


def _by_word(
    groups: Integers, offsets: Integers, words: Integers, amounts: Integers | None = None
) -> Cells:
    """The same for each group and word."""
    first, last, width = int(groups.min()), int(groups.max()), int(words.max(initial=0)) + 2
    if (last - first) * width <= _DENSE_CELLS * len(words):  # then no sort is needed
        if first < last:  # a GAP lands in the spare last column of the row before
            words = np.repeat((groups - first) * np.int64(width), np.diff(offsets)) + words
        sums = sums_by_word(words, amounts)
        rows, columns = np.divmod(sums.keys, width)
        return Cells(pack(rows + first, columns), sums.counts)[columns < width - 1]
    keys = pack(np.repeat(groups, np.diff(offsets)), words)
    return count_keys(keys) if amounts is None else sum_cells(keys[keys >= 0], amounts[keys >= 0])
