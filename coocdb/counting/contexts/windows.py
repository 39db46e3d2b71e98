"""Pairs the terms that stand within a window of each other, by SQL window functions.

DuckDB's `lead()` gives the term that stands 1, 2, ... positions after each term. For the segments
"a b c" and "d e" and a window of 2, with a dot for GAP:

                  from SQL       without the leads that leave their segment
    terms         a b c d e      a b c d e
    distance 1    b c d e .      b c . e .
    distance 2    c d e . .      c . . . .

Each lead that remains makes a pair with the term above it: ab, bc, de and ac. The pair's key then
overwrites the lead, and `sums/pairs.py` sorts the keys.
"""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from math import ceil

import duckdb
import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.base import Amounts, Context, Job, Plan
from coocdb.counting.stream import GAP, TermStream
from coocdb.counting.sums.cells import Cells, row_sums, sums_by_group, sums_by_id
from coocdb.counting.sums.pairs import KeyFormat, Keys, Pairs, summed
from coocdb.errors import Error
from coocdb.options.index import MAX_WINDOW, CountingOptions
from coocdb.runtime import forks
from coocdb.runtime.arrays import Flags, Integers, offsets_of, ranges, run_offsets
from coocdb.runtime.engine import connect, statement

_PAIRS_PER_JOB = 4_000_000
_PAIRS_IN_CACHE = 1 << 17  # this many keys are made at a time, to fit the processor's cache
_ROWS_PER_BATCH = 1 << 16
_WEIGHTED_ID_BITS = KeyFormat.long(MAX_WINDOW.bit_length()).column_bits
_OPPOSITE = {"left": "right", "right": "left", "both": "both"}

_local = threading.local()  # each thread's DuckDB connection, and its buffer for leads
forks.in_child.append(lambda: vars(_local).clear())


class WindowContext(Context):
    """A pair is two terms of one segment that are at most --window positions apart."""

    def plan(self, stream: TermStream, documents: pa.Table) -> Plan:
        return Plan(list(window_jobs(stream, self.options)))

    def plan_submatrix(self, stream: TermStream, wanted: Flags) -> Plan:
        options = self.options
        weights = _context_weights(stream, options, options.direction)
        row_sum = column_sum = Amounts(*sums_by_id(stream.contexts, weights))
        if not options.symmetric:  # the row sums are the column sums of the transposed matrix
            transposed = replace(stream, words=stream.contexts, contexts=stream.words)
            weights = _context_weights(transposed, options, _OPPOSITE[options.direction])
            row_sum = Amounts(*sums_by_id(stream.words, weights))
        jobs = window_jobs(_only_wanted(stream, wanted, options.window), options)
        return Plan(list(jobs), {"row_sum": row_sum, "column_sum": column_sum})

    def count_row(
        self, stream: TermStream, groups: Integers, word: int
    ) -> Iterator[tuple[str, Cells]]:
        options = self.options
        weights = _context_weights(stream, options, options.direction)
        column_sums = sums_by_group(groups, stream.document_offsets, stream.contexts, weights)
        yield from [("column_sum", column_sums), ("total", row_sums(column_sums))]
        around, direction = _around_word(stream, groups, word, options.window), options.direction
        if direction == "both":  # which gives a triangle, and this matrix is not symmetric
            around, direction = _followed_by_reverse(around), "right"
        shape = {"window": options.window, "weighting": options.weighting, "direction": direction}
        for job in window_jobs(around, CountingOptions.of(shape)):
            cells = summed([job()])
            yield from [("cells", cells), ("row_sum", row_sums(cells))]

    def pair_positions(
        self, stream: TermStream, word: int, context: int
    ) -> tuple[Integers, Integers]:
        window, direction = self.options.window, self.options.direction
        words = np.flatnonzero(stream.words == word)
        contexts = np.flatnonzero(stream.contexts == context)
        before, after = (0 if direction == side else window for side in ("right", "left"))
        firsts, stops = np.searchsorted(contexts, _windows_at(stream, words, before, after))
        words, contexts = np.repeat(words, stops - firsts), contexts[ranges(firsts, stops)]
        differ = words != contexts  # no token is its own context
        return words[differ], contexts[differ]


def window_jobs(stream: TermStream, options: CountingOptions) -> Iterator[Job]:
    """Cut the pairing of a stream into jobs of equal size, none with over _PAIRS_PER_JOB pairs."""
    reach = min(options.window, int(np.diff(stream.segment_offsets).max(initial=0)) - 1)
    if reach < 1:
        return
    if options.weighting != "none" and stream.counted.max() >= 1 << _WEIGHTED_ID_BITS:
        raise Error(f"weighted counts are limited to {1 << _WEIGHTED_ID_BITS:,} distinct words")
    total = len(stream.words)
    jobs = ceil(total * reach / _PAIRS_PER_JOB)
    size = ceil(total / jobs)
    for start in range(0, total, size):
        yield partial(_pair_span, stream, slice(start, min(start + size, total)), reach, options)


def _pair_span(stream: TermStream, span: slice, reach: int, options: CountingOptions) -> Pairs:
    """Make the pairs whose earlier term lies in the span, up to a distance of `reach`."""
    weights = (1,) if options.weighting == "none" else tuple(options.weights())
    weight_bits = (len(weights) - 1).bit_length()
    short, long = KeyFormat.short(weight_bits, options.symmetric), KeyFormat.long(weight_bits)
    sides = []  # the earlier terms, the later terms, and whether the later ones are the words
    if options.direction != "left":
        sides.append((stream.words, stream.contexts, False))
    if options.direction != "right" and not options.symmetric:
        sides.append((stream.contexts, stream.words, True))

    size, width = span.stop - span.start, max(_PAIRS_IN_CACHE // reach, 1)
    buffer, long_keys = _thread_buffer(len(sides) * reach * size), []
    for (earlier, later, flip), leads in zip(sides, buffer.reshape(-1, reach, size), strict=True):
        fill_leads(later[span.start : span.stop + reach], leads)
        _drop_crossing(leads, stream.segment_offsets, span)
        for start in range(0, size, width):
            ahead = leads[:, start : start + width]
            rows, columns = earlier[span][start : start + width], ahead
            if options.symmetric:  # only the triangle is counted
                rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
            else:
                rows, columns = np.broadcast_arrays(*(columns, rows) if flip else (rows, columns))
            # The short keys overwrite the leads that they were made from.
            ahead.view(short.dtype)[:], too_wide = _keys_of(rows, columns, short, long)
            long_keys.append(too_wide)

    return Pairs.of({short: buffer.view(short.dtype), long: np.concatenate(long_keys)}, weights)


def fill_leads(terms: Integers, leads: Integers) -> None:
    """Fill row d - 1 of `leads` with the term that stands d positions after each term."""
    if not hasattr(_local, "cursor"):
        _local.cursor = connect(threads=1, preserve_insertion_order=True)
    cursor: duckdb.DuckDBPyConnection = _local.cursor
    cursor.register("stream", pa.table({"word": terms}))
    try:
        done = 0
        # Reading the result in small batches lets DuckDB use the same memory for each.
        with cursor.sql(_leads_query(len(leads))).to_arrow_reader(_ROWS_PER_BATCH) as batches:
            for batch in batches:
                filled = leads[:, done : done + len(batch)]
                for row, lead in zip(filled, batch.columns, strict=True):
                    row[:] = lead.to_numpy()[: len(row)]
                done += len(batch)
    finally:
        cursor.unregister("stream")


@cache
def _leads_query(reach: int) -> str:
    leads = (statement("window_pairs.lead", distance=str(d)) for d in range(1, reach + 1))
    return statement("window_pairs.following", leads=", ".join(leads), stream="stream")


def _drop_crossing(leads: Integers, segment_offsets: Integers, span: slice) -> None:
    """Put a GAP in place of each lead that lies beyond the end of its term's segment."""
    reach, size = leads.shape
    first, last = np.searchsorted(segment_offsets, [span.start + 1, span.stop + reach])
    ends = segment_offsets[first:last] - span.start
    for back in range(1, reach + 1):
        positions = ends - back
        leads[back - 1 :, positions[(positions >= 0) & (positions < size)]] = GAP


def _keys_of(
    rows: Integers, columns: Integers, short: KeyFormat, long: KeyFormat
) -> tuple[Keys, Keys]:
    """Return a short key for each pair, and long keys for the pairs that fit no short one.

    `rows` and `columns` have the shape (distances, positions). A pair that does not fit gets the
    highest short key, which is dropped after sorting, as are the keys of pairs with a GAP.
    """
    keys = short.pack(rows, columns, np.arange(len(rows))[:, None])
    wide = np.flatnonzero((rows >= short.row_limit) | (columns >= 1 << short.column_bits))
    keys.put(wide, np.iinfo(short.dtype).max)
    return keys, long.pack(rows.take(wide), columns.take(wide), wide // rows.shape[1])


def _thread_buffer(size: int) -> Integers:
    """Return this thread's buffer. Fresh memory for each job would cost more than filling it."""
    if len(getattr(_local, "buffer", ())) < size:
        _local.buffer = np.empty(max(size, _PAIRS_PER_JOB), np.int32)
    buffer: Integers = _local.buffer[:size]
    return buffer


def _context_weights(stream: TermStream, options: CountingOptions, direction: str) -> Integers:
    """Return for each position the weight of all pairs in which it is the context.

    No pairs are made. Each position starts with the weight of a full window, and loses that of
    each distance at which there is a GAP or its segment has ended.
    """
    weights, offsets = options.weights(), stream.segment_offsets
    # The way from a context to its words: a context on the right has its words before it.
    steps = {"both": (-1, 1), "right": (-1,), "left": (1,)}[direction]
    sums = np.full(len(stream.words), len(steps) * sum(weights), np.int64)
    gaps = np.flatnonzero(stream.words == GAP)
    segments = stream.segments_at(gaps)
    # A segment's edge costs the weight of its own distance, and of all greater distances too.
    edge_losses = np.cumsum(weights[::-1])[::-1].tolist()
    for step in steps:
        # Walk back from each edge and each gap, to the positions that would have had a word there.
        edges = offsets[1:] if step > 0 else offsets[:-1] - 1
        gap_reach = gaps - offsets[segments] if step > 0 else offsets[segments + 1] - 1 - gaps
        walks = (edges, np.diff(offsets), edge_losses), (gaps, gap_reach, weights)
        for origins, reach, losses in walks:
            for distance, loss in enumerate(losses[: reach.max(initial=0)], 1):
                sums[origins[reach >= distance] - step * distance] -= loss
    return sums


def _only_wanted(stream: TermStream, wanted: Flags, window: int) -> TermStream:
    """Shrink a stream to the wanted terms that have another within their window.

    They keep their distances. With a, b and c wanted and a window of 2, "x a y b x x x c x"
    becomes "a . b", where the dot is a GAP.
    """
    hits = np.flatnonzero(wanted.take(stream.counted))
    near_previous = np.zeros(len(hits) + 1, bool)
    near_previous[1:-1] = np.diff(hits) <= window
    near_previous[np.searchsorted(hits, stream.segment_offsets)] = False
    kept = np.flatnonzero(near_previous[:-1] | near_previous[1:])
    hits, near_previous = hits[kept], near_previous[kept]
    # A hit that is far from the previous one follows it directly, and starts a new segment.
    ends = offsets_of(np.where(near_previous, np.diff(hits, prepend=0), 1))
    words, contexts = np.full((2, ends[-1]), GAP, np.int32)
    words[ends[1:] - 1], contexts[ends[1:] - 1] = stream.words[hits], stream.contexts[hits]
    segments = np.append(ends[:-1][~near_previous], ends[-1])
    return TermStream(words, contexts, segments, segments)


def _around_word(stream: TermStream, groups: Integers, word: int, window: int) -> TermStream:
    """Shrink a stream to the windows around one word.

    In the result's `words`, each occurrence is the number of its document's group and all else is
    a GAP. Pairing it therefore gives a row for each group.
    """
    hits = np.flatnonzero(stream.words == word)
    starts, stops = _windows_at(stream, hits, window, window)
    starts[1:] = np.maximum(starts[1:], stops[:-1])  # windows may overlap
    positions = ranges(starts, stops)
    labels = np.full(len(positions), GAP, np.int32)
    documents = np.searchsorted(stream.document_offsets, hits, side="right") - 1
    labels[np.searchsorted(positions, hits)] = groups[documents]
    segments = offsets_of(stops - starts)[run_offsets(stream.segments_at(hits))]
    return TermStream(labels, stream.contexts[positions], segments, segments)


def _followed_by_reverse(stream: TermStream) -> TermStream:
    """Append the stream backwards, so that one pass to the right finds the pairs of both sides."""
    words, contexts = (np.append(each, each[::-1]) for each in (stream.words, stream.contexts))
    segments = np.append(stream.segment_offsets, len(words) - stream.segment_offsets[:-1][::-1])
    return TermStream(words, contexts, segments, segments)


def _windows_at(
    stream: TermStream, positions: Integers, before: int, after: int
) -> tuple[Integers, Integers]:
    """Return where the window around each position starts and stops, within its segment."""
    segments = stream.segments_at(positions)
    return (
        np.maximum(positions - before, stream.segment_offsets[segments]),
        np.minimum(positions + after + 1, stream.segment_offsets[segments + 1]),
    )
