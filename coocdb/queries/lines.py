"""Occurrences of a word, cut out of the text with what stands around them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.arrays import (
    Integers,
    as_lists,
    bytes_of,
    flattened,
    numbers,
    offsets_of,
    pc,
    run_offsets,
    whole,
)
from coocdb.db.documents import Documents, batches, read
from coocdb.db.lexicon import Lexicon
from coocdb.text.spans import byte_spans

LINES = pa.schema(
    {
        "id": pa.string(),
        "before": pa.string(),
        "word": pa.string(),
        "after": pa.string(),
        # Where the near word stands in before + word + after.
        "near_start": pa.int64(),
        "near_end": pa.int64(),
    }
)
# The columns that give an occurrence: its document, and the positions in it, from 0, of its first
# and its last token and of those of the word near it.
HITS = ("number", "length", "first", "last", "near_first", "near_last")

# Given rows of some texts and a position in each, where those tokens start and end in the buffer.
_Spans = Callable[[Integers, Integers], Integers]


def lines(lexicon: Lexicon, hits: pa.Table, width: int) -> pa.Table:
    """A line for each hit, in their order, with `width` tokens on each side."""
    session, order = lexicon.session, np.argsort(numbers(hits["number"]), kind="stable")
    hits = hits.select(HITS).take(order)
    owners = numbers(hits["number"])
    documents = Documents.of(hits)[run_offsets(owners)[:-1]]

    def work() -> Iterator[tuple[pa.Table, pa.Array, _Spans]]:
        for batch in batches(session, documents, ["id", "text", "given"]):
            given = numbers(batch["given"])
            yield from (_with_texts(lexicon, batch.filter(f)) for f in (given, ~given) if f.any())

    def cut(texts: tuple[pa.Table, pa.Array, _Spans]) -> tuple[Integers, pa.Table]:
        held = numbers(texts[0]["number"])
        start, stop = np.searchsorted(owners, [held[0], held[-1] + 1])
        places = start + np.flatnonzero(np.isin(owners[start:stop], held))
        return order[places], _cut(*texts, hits.take(places), width)

    parts = [(order[:0], LINES.empty_table()), *session.resources.workers.map(cut, work())]
    places, tables = zip(*parts, strict=True)
    return pa.concat_tables(tables).take(np.argsort(np.concatenate(places)))


def _with_texts(lexicon: Lexicon, batch: pa.Table) -> tuple[pa.Table, pa.Array, _Spans]:
    """Documents that came as tokens are shown as those, with spaces between them."""
    session = lexicon.session
    if not batch["given"][0].as_py():
        texts = whole(batch["text"])
        return batch, texts, partial(byte_spans, texts, options=session.catalog.token_options)
    documents = Documents(numbers(batch["number"]), np.zeros(len(batch), np.int64))
    tokens, firsts = flattened(read(session, documents, ["tokens"])["tokens"])
    words = lexicon.spell(numbers(tokens))
    texts = pc.binary_join(as_lists(words, firsts), " ")
    starts = offsets_of(numbers(pc.binary_length(words)) + 1)

    def spans(rows: Integers, positions: Integers) -> Integers:
        # The texts stand end to end, with no space after the last word of each.
        places = firsts[rows] + positions
        return np.array([starts[places], starts[places + 1] - 1]) - rows

    return batch, texts, spans


def _cut(batch: pa.Table, texts: pa.Array, spans: _Spans, hits: pa.Table, width: int) -> pa.Table:
    number, length, first, last, near_first, near_last = map(numbers, hits.columns)
    rows = np.searchsorted(numbers(batch["number"]), number)
    left = np.minimum(first - width, near_first).clip(min=0)
    right = np.minimum(np.maximum(last + width, near_last), length - 1)
    wanted = np.concatenate([left, first, near_first, right, last, near_last])
    starts, ends = spans(np.tile(rows, 6), wanted).reshape(2, 6, -1)
    buffer, offsets = bytes_of(texts)
    start = np.where(left > 0, starts[0], offsets[rows])
    end = np.where(right < length - 1, ends[3], offsets[rows + 1])
    data = buffer.to_pybytes()

    def between(starts: Integers, ends: Integers) -> pa.Array:
        pieces = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        return pa.array(pieces, pa.string())

    sides = [between(start, starts[1]), between(starts[1], ends[4]), between(ends[4], end)]
    near = [pc.utf8_length(between(start, edge)) for edge in (starts[2], ends[5])]
    return pa.table([batch["id"].take(rows), *sides, *near], LINES.names).cast(LINES)
