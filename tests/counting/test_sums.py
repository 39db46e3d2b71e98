"""The parts under the counting path whose limits small corpora never reach."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import window_counts
from support import examples, tiny_sizes

from coocdb.counting.contexts.windows import fill_leads, window_jobs
from coocdb.counting.stream import GAP, TermStream
from coocdb.counting.sums import pairs
from coocdb.counting.sums.cells import pack, sum_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import offsets_of
from coocdb.runtime.parallel import Resources, threads

word_ids = st.sampled_from([0, 1, 2, 65_536, 2**30, 2**31 - 2, 2**31 - 1]) | st.integers(
    0, 2**31 - 1
)
counts = st.sampled_from([1, -1, 127, 128, -128, 32_767, 2**31, -(2**31), 2**55, -(2**55)])
cell_lists = st.lists(st.tuples(word_ids, word_ids, counts), max_size=20)


def cells_of(cells):
    rows, columns, counts = np.array(cells, np.int64).reshape(-1, 3).T
    return sum_cells(pack(rows.astype(np.int32), columns.astype(np.int32)), counts)


def listed(found):
    return list(
        zip(found.rows.tolist(), found.columns.tolist(), found.counts.tolist(), strict=True)
    )


def summed(cells):
    sums = Counter()
    for row, column, count in cells:
        sums[row, column] += count
    return sorted((*cell, count) for cell, count in sums.items() if count)


def test_streaming_lead_keeps_the_order_of_millions_of_ids():
    words = np.arange(5_000_000, dtype=np.int32)
    leads = np.empty((3, len(words)), np.int32)
    fill_leads(words, leads)
    for distance, lead in enumerate(leads, 1):
        assert np.array_equal(lead[:-distance], words[distance:])


@examples(100)
@given(cell_lists)
def test_cells_are_summed_and_sorted(cells):
    found = cells_of(cells)
    assert listed(found) == listed(found.narrowed()) == summed(cells)
    assert listed(-found.narrowed()) == listed(-found)


@examples(60)
@given(st.lists(cell_lists, max_size=6), st.sampled_from([0, 200, 10**9]))
def test_an_accumulator_sums_cells_in_any_memory(batches, memory):
    with tiny_sizes():
        accumulator = CellAccumulator(Resources(threads(2), memory))
        for cells in batches:
            accumulator.add(cells_of(cells).narrowed())
        for cells in batches[:1]:
            accumulator.add(-cells_of(cells).narrowed())
        blocks = [listed(block) for block in accumulator.blocks()]
    assert [cell for block in blocks for cell in block] == summed(
        cell for cells in batches[1:] for cell in cells
    )
    rows = [row for block in blocks for row in {cell[0] for cell in block}]
    assert len(rows) == len(set(rows)), "a row was split over blocks"


def stream_of_ids(segments, has_own_contexts=False):
    words, contexts = np.array([token for each in segments for token in each], np.int32).T.copy()
    offsets = offsets_of(np.array([len(each) for each in segments]))
    return TermStream(words, contexts if has_own_contexts else words, offsets, offsets, None)


def expected_cells(segments, options):
    named = [[[each != GAP and str(each) for each in token] for token in s] for s in segments]
    counts = window_counts(named, options.window, options.direction, options.weighting)
    cells = {(int(row), int(column)): count for (row, column), count in counts.items()}
    if options.symmetric:
        cells = {(a, b): count / (1 + (a == b)) for (a, b), count in cells.items() if a >= b}
    return sorted((*cell, round(count * options.scale)) for cell, count in cells.items())


@pytest.mark.parametrize("shape", [{}, {"direction": "left"}, {"context_tags": ["ADJ"]}])
@pytest.mark.parametrize(
    ("weighting", "window"),
    [("none", 3), ("harmonic", 4), ("harmonic", 5), ("linear", 1000)],
)
def test_ids_at_the_edge_of_every_key_width_are_counted_exactly(shape, weighting, window):
    options = CountingOptions.of({"window": window, "weighting": weighting, **shape})
    has_own_contexts = "context_tags" in shape
    random = np.random.default_rng(window)
    for bits in [*range(9, 20), 22, 31 if weighting == "none" else 26]:
        # Each width decides for rows in one format, and for columns in another.
        near = [(1 << bits - less) + by for less in (1, 2, 4, 5) for by in (-2, -1, 0)]
        ids = [GAP, 0, 1, *near, (1 << bits) - 2, (1 << bits) - 1, (1 << bits) - 1]
        words = random.choice(ids, 28)
        contexts = random.choice(ids, 28) if has_own_contexts else words
        tokens = list(zip(words.tolist(), contexts.tolist(), strict=True))
        segments = [tokens[:1], [], tokens[1:7], tokens[7:9], tokens[9:]]
        with tiny_sizes(tiny := (bits + window) % 5 == 0 and window < 1000):
            accumulator = CellAccumulator(
                Resources(threads(2), 600 if tiny and bits % 2 else 10**9)
            )
            for job in window_jobs(stream_of_ids(segments, has_own_contexts), options):
                accumulator.add(job())
            for job in window_jobs(stream_of_ids(segments[:-1], has_own_contexts), options):
                accumulator.add(-job())
            cells = [cell for block in accumulator.blocks() for cell in listed(block)]
        assert cells == expected_cells(segments[-1:], options), bits


@pytest.mark.parametrize("weighting", ["none", "harmonic"])
def test_only_pairs_that_repeat_much_are_summed_at_once(weighting):
    options = CountingOptions.of({"weighting": weighting})
    repeated = [[(word, word) for word in (0, 7, 2**20, 2**21, GAP, 7) * 40]]
    (job,) = window_jobs(stream_of_ids(repeated), options)
    found = job()
    assert len(found) < 2 * len(found.cells)
    assert listed(pairs.summed([found])) == expected_cells(repeated, options)
    (job,) = window_jobs(stream_of_ids([[(word, word) for word in range(240)]]), options)
    assert not len(job().cells)
