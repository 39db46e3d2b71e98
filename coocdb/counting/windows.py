"""Pairs within a window, from SQL window functions."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial

import duckdb
import numpy as np
import pyarrow as pa

from coocdb.arrays import Integers
from coocdb.counting.runs import Run, count_keys, merged
from coocdb.counting.stream import GAP, Stream
from coocdb.engine import connect, statement
from coocdb.options.counting import CountingOptions

_PAIRS_PER_JOB = 4_000_000

_cursors = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: vars(_cursors).clear())


def window_jobs(stream: Stream, options: CountingOptions) -> Iterator[Callable[[], Run]]:
    """The work of counting a stream, in pieces of bounded size."""
    reach = min(options.window, int(np.diff(stream.segment_offsets).max(initial=0)) - 1)
    if reach < 1:
        return
    total = len(stream.words)
    jobs = -(-total * reach // _PAIRS_PER_JOB)
    size = -(-total // jobs)
    for start in range(0, total, size):
        yield partial(_count_span, stream, slice(start, min(start + size, total)), reach, options)


def following(words: Integers, reach: int) -> pa.Table:
    """For each distance from 1, a column of the words that far ahead."""
    if not hasattr(_cursors, "cursor"):
        _cursors.cursor = connect(threads=1, preserve_insertion_order=True)
    cursor: duckdb.DuckDBPyConnection = _cursors.cursor
    cursor.register("stream", pa.table({"word": words}))
    try:
        return cursor.sql(_pairs_query(reach)).to_arrow_table()
    finally:
        cursor.unregister("stream")


@cache
def _pairs_query(reach: int) -> str:
    leads = (statement("window_pairs.lead", distance=str(d)) for d in range(1, reach + 1))
    return statement("window_pairs.pairs", leads=", ".join(leads))


def _count_span(stream: Stream, span: slice, reach: int, options: CountingOptions) -> Run:
    """Count the pairs whose earlier token lies in the span."""
    runs = []
    if options.direction != "left":
        runs.append(_count_ahead(stream.words, stream.contexts, stream, span, reach, options))
    if options.direction != "right" and not options.symmetric:
        runs.append(
            _count_ahead(stream.contexts, stream.words, stream, span, reach, options, flip=True)
        )
    return merged(runs).narrowed()


def _count_ahead(
    earlier: Integers,
    later: Integers,
    stream: Stream,
    span: slice,
    reach: int,
    options: CountingOptions,
    flip: bool = False,
) -> Run:
    size = span.stop - span.start
    leads = following(later[span.start : span.stop + reach], reach).slice(0, size)
    # Each key is written as its two 32-bit halves, column first. A gap in either makes the row
    # negative, and negative keys are not counted.
    halves = np.empty((reach, size, 2), "<i4")
    for of_distance, lead in zip(halves, leads.columns, strict=True):
        done = 0
        for chunk in lead.chunks:
            here = slice(done, done + len(chunk))
            first, second = earlier[span][here], chunk.to_numpy()
            _write_keys(of_distance[here], *((second, first) if flip else (first, second)), options)
            done += len(chunk)
    _drop_crossing(halves[:, :, 1], stream.segment_offsets, span)
    keys = halves.view("<i8").reshape(reach, size)
    if options.weighting == "none":
        return count_keys(keys.ravel())
    return _weighted(keys, options.weights())


def _write_keys(
    halves: Integers, words: Integers, contexts: Integers, options: CountingOptions
) -> None:
    if options.symmetric:  # one triangle is enough
        words, contexts = np.maximum(words, contexts), np.minimum(words, contexts)
    halves[:, 0] = contexts
    np.bitwise_or(words, contexts >> 31, out=halves[:, 1])


def _drop_crossing(rows: Integers, segment_offsets: Integers, span: slice) -> None:
    """Make gaps of the pairs that start before a segment's end and reach past it."""
    reach, size = rows.shape
    first, last = np.searchsorted(segment_offsets, [span.start + 1, span.stop + reach])
    ends = segment_offsets[first:last] - span.start
    for back in range(1, reach + 1):
        places = ends - back
        rows[back - 1 :, places[(places >= 0) & (places < size)]] = GAP


def _weighted(keys: Integers, weights: list[int]) -> Run:
    """Sum each pair's weights over the distances, which are the rows of `keys`."""
    runs = [count_keys(of_distance) for of_distance in keys]
    return merged([Run(r.keys, r.counts * w) for r, w in zip(runs, weights, strict=False)])
