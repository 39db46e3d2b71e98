"""Pairs within a window, from SQL window functions."""

import threading
from collections.abc import Callable, Iterator
from functools import cache, partial

import duckdb
import numpy as np
import pyarrow as pa

from coocdb.counting.stream import GAP, TermStream
from coocdb.counting.sums.pairs import KeyFormat, Keys, Pairs
from coocdb.errors import Error
from coocdb.options.index import MAX_WINDOW, CountingOptions
from coocdb.runtime import forks
from coocdb.runtime.arrays import Integers
from coocdb.runtime.engine import connect, template

_PAIRS_PER_JOB = 4_000_000
_PAIRS_IN_CACHE = 1 << 17
_ROWS_PER_BATCH = 1 << 16
_WEIGHTED_ID_BITS = KeyFormat.long(MAX_WINDOW.bit_length()).column_bits

_local = threading.local()
forks.in_child.append(lambda: vars(_local).clear())


def window_jobs(stream: TermStream, options: CountingOptions) -> Iterator[Callable[[], Pairs]]:
    """The work of counting a stream, in pieces of bounded size."""
    reach = min(options.window, int(np.diff(stream.segment_offsets).max(initial=0)) - 1)
    if reach < 1:
        return
    if options.weighting != "none" and stream.counted.max() >= 1 << _WEIGHTED_ID_BITS:
        raise Error(f"weighted counts are limited to {1 << _WEIGHTED_ID_BITS:,} distinct words")
    total = len(stream.words)
    jobs = -(-total * reach // _PAIRS_PER_JOB)
    size = -(-total // jobs)
    for start in range(0, total, size):
        yield partial(_pair_span, stream, slice(start, min(start + size, total)), reach, options)


def context_weights(stream: TermStream, options: CountingOptions) -> Integers:
    """What the pairs with each token as their context weigh in all, without making the pairs.

    That is a full window, less what lies beyond the token's segment or in a gap.
    """
    weights, offsets = options.weights(), stream.segment_offsets
    # Where a context's words stand: before it, if it stands on their right.
    steps = {"both": (-1, 1), "right": (-1,), "left": (1,)}[options.direction]
    sums = np.full(len(stream.words), len(steps) * sum(weights), np.int64)
    gaps = np.flatnonzero(stream.words == GAP)
    after = np.searchsorted(offsets, gaps, side="right")
    for step in steps:
        # Walk away from each edge and each gap, to the tokens that would have had a word there.
        edges = offsets[1:] if step > 0 else offsets[:-1] - 1
        gap_room = gaps - offsets[after - 1] if step > 0 else offsets[after] - 1 - gaps
        beyond = np.cumsum(weights[::-1])[::-1].tolist()
        for origins, room, losses in ((edges, np.diff(offsets), beyond), (gaps, gap_room, weights)):
            for distance, loss in enumerate(losses[: room.max(initial=0)], 1):
                sums[origins[room >= distance] - step * distance] -= loss
    return sums


def following(words: Integers, out: Integers) -> None:
    """Fill a row for each distance from 1 with the words that far ahead."""
    if not hasattr(_local, "cursor"):
        _local.cursor = connect(threads=1, preserve_insertion_order=True)
    cursor: duckdb.DuckDBPyConnection = _local.cursor
    cursor.register("stream", pa.table({"word": words}))
    try:
        done = 0
        # In batches, whose memory serves again and again.
        with cursor.sql(_following_query(len(out))).to_arrow_reader(_ROWS_PER_BATCH) as batches:
            for batch in batches:
                part = out[:, done : done + len(batch)]
                for row, lead in zip(part, batch.columns, strict=True):
                    row[:] = lead.to_numpy()[: len(row)]
                done += len(batch)
    finally:
        cursor.unregister("stream")


@cache
def _following_query(reach: int) -> str:
    select, _the_word_itself, lead, table = template("window_pairs.following").splitlines()
    leads = (lead.format(distance=distance) for distance in range(1, reach + 1))
    return "\n".join([select, *leads, table.format(stream="stream")])


def _pair_span(stream: TermStream, span: slice, reach: int, options: CountingOptions) -> Pairs:
    """The pairs whose earlier token lies in the span."""
    weights = (1,) if options.weighting == "none" else tuple(options.weights())
    weight_bits = (len(weights) - 1).bit_length()
    short, long = KeyFormat.short(weight_bits, options.symmetric), KeyFormat.long(weight_bits)
    sides = []  # the earlier tokens, the later ones, and whether those are the pairs' words
    if options.direction != "left":
        sides.append((stream.words, stream.contexts, False))
    if options.direction != "right" and not options.symmetric:
        sides.append((stream.contexts, stream.words, True))

    size, width = span.stop - span.start, max(_PAIRS_IN_CACHE // reach, 1)
    room, long_keys = _scratch(len(sides) * reach * size), []
    for (earlier, later, flip), leads in zip(sides, room.reshape(-1, reach, size), strict=True):
        following(later[span.start : span.stop + reach], leads)
        _drop_crossing(leads, stream.segment_offsets, span)
        for start in range(0, size, width):
            ahead = leads[:, start : start + width]
            rows, columns = earlier[span][start : start + width], ahead
            if options.symmetric:  # one triangle is enough
                rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
            else:
                rows, columns = np.broadcast_arrays(*(columns, rows) if flip else (rows, columns))
            ahead.view(short.dtype)[:], others = _keys_of(rows, columns, short, long)
            long_keys.append(others)

    return Pairs.of({short: room.view(short.dtype), long: np.concatenate(long_keys)}, weights)


def _keys_of(
    rows: Integers, columns: Integers, short: KeyFormat, long: KeyFormat
) -> tuple[Keys, Keys]:
    """Short keys, with a gap for each pair that fits none, and the long keys of those pairs."""
    keys = short.pack(rows, columns, np.arange(len(rows))[:, None])
    places = np.flatnonzero((rows >= short.row_limit) | (columns >= 1 << short.column_bits))
    keys.put(places, np.iinfo(short.dtype).max)
    return keys, long.pack(rows.take(places), columns.take(places), places // rows.shape[1])


def _scratch(size: int) -> Integers:
    """This thread's room for pairs: fresh memory for each job would cost more than filling it."""
    if len(getattr(_local, "room", ())) < size:
        _local.room = np.empty(max(size, _PAIRS_PER_JOB), np.int32)
    room: Integers = _local.room[:size]
    return room


def _drop_crossing(leads: Integers, segment_offsets: Integers, span: slice) -> None:
    """Make gaps of the pairs that start before a segment's end and reach past it."""
    reach, size = leads.shape
    first, last = np.searchsorted(segment_offsets, [span.start + 1, span.stop + reach])
    ends = segment_offsets[first:last] - span.start
    for back in range(1, reach + 1):
        places = ends - back
        leads[back - 1 :, places[(places >= 0) & (places < size)]] = GAP
