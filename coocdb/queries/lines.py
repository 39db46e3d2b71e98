"""Cuts the lines of a concordance out of the documents' original text.

The store keeps tokens but not where they stand in the text, so their spans are found again here.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import (
    Integers,
    as_lists,
    bytes_of,
    flattened,
    pc,
    run_offsets,
    to_numpy,
    whole,
)
from coocdb.storage.tables.documents import Documents, batches, read
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.text.ignoring import blanked
from coocdb.text.spans import byte_spans

LINES = pa.schema(
    {
        "id": pa.string(),
        "before": pa.string(),
        "word": pa.string(),
        "after": pa.string(),
        # Where the word of --near stands in before + word + after, in characters.
        "near_start": pa.int64(),
        "near_end": pa.int64(),
        "start_byte": pa.int64(),  # where the word starts in the document's text, as UTF-8
    }
)
OFFSETS = ["near_start", "near_end", "start_byte"]
# The columns of a hit: its document's number and length, then the positions in that document of
# the word's first and last token, and the same for the word of --near.
HITS = ("number", "length", "first", "last", "near_first", "near_last")

# Takes rows of some texts and a token's position in each, and returns the bytes of the texts'
# buffer at which those tokens start and end.
_Spans = Callable[[Integers, Integers], Integers]
_Texts = tuple[pa.Table, pa.Array, _Spans]  # documents, the text to show of each, and its spans
_LAST_SPACE = ord(" ")  # bytes up to this one count as whitespace


def lines(lexicon: Lexicon, hits: pa.Table, width: int) -> pa.Table:
    """Return a line for each hit, in the hits' order, with `width` tokens on each side."""
    session, order = lexicon.session, np.argsort(to_numpy(hits["number"]), kind="stable")
    hits = hits.select(HITS).take(order)
    numbers_of_hits = to_numpy(hits["number"])
    documents = Documents.of(hits)[run_offsets(numbers_of_hits)[:-1]]
    token_options = session.catalog.token_options

    def work() -> Iterator[_Texts]:
        for batch in batches(session, documents, ["id", "text", "given"]):
            given = to_numpy(batch["given"])
            if not given.all():
                texts = whole((found := batch.filter(~given))["text"])
                yield found, texts, partial(_token_spans, texts, token_options)
            if given.any():
                yield _pretokenised_texts(lexicon, batch.filter(given))

    def cut(texts: _Texts) -> tuple[Integers, pa.Table]:
        in_batch = to_numpy(texts[0]["number"])
        start, stop = np.searchsorted(numbers_of_hits, [in_batch[0], in_batch[-1] + 1])
        rows = start + np.flatnonzero(np.isin(numbers_of_hits[start:stop], in_batch))
        return order[rows], _cut(*texts, hits.take(rows), width)

    parts = [(order[:0], LINES.empty_table()), *session.resources.workers.map(cut, work())]
    places, tables = zip(*parts, strict=True)
    return pa.concat_tables(tables).take(np.argsort(np.concatenate(places)))


def _token_spans(
    texts: pa.Array, options: TokenOptions, rows: Integers, positions: Integers
) -> Integers:
    return byte_spans(blanked(texts, options), rows, positions, options)


def _pretokenised_texts(lexicon: Lexicon, batch: pa.Table) -> _Texts:
    """Choose the text to show for documents that came with their own tokens.

    It is the document's text if that spells the tokens, whitespace aside. Otherwise it is the
    tokens, with spaces between them.
    """
    documents = Documents(to_numpy(batch["number"]), np.zeros(len(batch), np.int64))
    tokens, firsts = flattened(read(lexicon.session, documents, ["tokens"])["tokens"])
    words = lexicon.spell(to_numpy(tokens))
    shown, texts = pc.binary_join(as_lists(words, firsts), " "), whole(batch["text"])
    if texts.null_count < len(texts):
        is_spelled = pc.equal(_without_spaces(texts), _without_spaces(shown))
        shown = pc.if_else(pc.and_(is_spelled, texts.is_valid()), texts, shown)
    return batch, shown, partial(_spelled_spans, shown, words, firsts)


def _without_spaces(texts: pa.Array) -> pa.Array:
    data, offsets = bytes_of(texts)
    codes = np.frombuffer(data, np.uint8)
    places = np.flatnonzero(codes > _LAST_SPACE)
    kept = np.searchsorted(places, offsets).astype(np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(kept), pa.py_buffer(codes[places]))


def _spelled_spans(
    texts: pa.Array, words: pa.Array, firsts: Integers, rows: Integers, positions: Integers
) -> Integers:
    """Find tokens in texts that spell them, by counting the bytes that are not whitespace."""
    data, offsets = bytes_of(texts)
    codes = np.frombuffer(data, np.uint8)[: offsets[-1]]
    places = np.append(np.flatnonzero(codes > _LAST_SPACE), len(codes))
    before, tokens = bytes_of(_without_spaces(words))[1], firsts[rows] + positions
    starts = np.minimum(places[before[tokens]], offsets[rows + 1])
    is_blank = before[tokens + 1] == before[tokens]
    return np.array([starts, np.where(is_blank, starts, places[before[tokens + 1] - 1] + 1)])


def _cut(batch: pa.Table, texts: pa.Array, spans: _Spans, hits: pa.Table, width: int) -> pa.Table:
    """Cut the lines of some hits out of their documents' texts, which all lie in this batch."""
    number, length, first, last, near_first, near_last = map(to_numpy, hits.columns)
    rows = np.searchsorted(to_numpy(batch["number"]), number)
    left = np.minimum(first - width, near_first).clip(min=0)
    right = np.minimum(np.maximum(last + width, near_last), length - 1)
    wanted = np.concatenate([left, first, near_first, right, last, near_last])
    # Each of `starts` and `ends` has six rows, for the six tokens of a line in `wanted`.
    starts, ends = spans(np.tile(rows, 6), wanted).reshape(2, 6, -1)
    (left_start, word_start, near_start), (right_end, word_end, near_end) = starts[:3], ends[3:]
    buffer, offsets = bytes_of(texts)
    # A line that reaches an end of its document also shows the punctuation there.
    start = np.where(left > 0, left_start, offsets[rows])
    end = np.where(right < length - 1, right_end, offsets[rows + 1])
    data = buffer.to_pybytes()

    def between(starts: Integers, ends: Integers) -> pa.Array:
        pieces = [data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        return pa.array(pieces, pa.string())

    sides = [between(start, word_start), between(word_start, word_end), between(word_end, end)]
    near = [pc.utf8_length(between(start, edge)) for edge in (near_start, near_end)]
    columns = [batch["id"].take(rows), *sides, *near, word_start - offsets[rows]]
    return pa.table(columns, LINES.names).cast(LINES)
