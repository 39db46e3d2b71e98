"""Sentences and paragraphs, found in the stored text when an index asks for them."""

import re
from collections.abc import Callable
from functools import partial
from itertools import chain, repeat

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import (
    Flags,
    Integers,
    bytes_of,
    distinct,
    flattened,
    numbers,
    offsets_of,
    pc,
    run_sums,
    whole,
)
from coocdb.text.languages import without_region
from coocdb.text.spans import byte_offsets, byte_spans, stretches, token_spans
from coocdb.text.tokenizer import tokenize
from coocdb.text.words import with_urls_as_words

_LINE_END = r"(?:\r\n|\r(?!\n)|[\n\x85\u2028])"
# Two line ends or more, or a paragraph separator. A leading class makes the search quick.
_PARAGRAPH_START = re.compile(
    r"[\r\n\x85\u2028\u2029]"
    rf"(?:(?<=\u2029)|(?:(?<=\r)\n)?+(?:[^\S\r\n\x85\u2028]*{_LINE_END})+)"
)
_SPACE = re.compile(r"[^\S ]")
_ASCII_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)
# For Arrow, which picks the few texts that Python needs to look into.
_HAS_LINES = r"[\r\n\x85\x{2028}\x{2029}]"
_HAS_URL_OR_ODD_SPACE = r"://|[wW]{3}\.|[^\PZ ]|\x85"
_INNER_MARK = r"[^\pL\pN\pM ,']\s*\S"  # anything that might end a sentence, and then more text
_MAY_END_SENTENCE = np.array([not re.match(rb"[\w ,'-]", bytes([byte])) for byte in range(256)])
_PASSAGE_LENGTH = 1_000_000


def segment_lengths(documents: pa.Table, segment: str, options: TokenOptions) -> Integers:
    """The number of tokens in each document, or in each sentence or paragraph that has any.

    A document given as tokens is one paragraph, and has the sentences that it was given.
    """
    lengths = numbers(whole(documents["tokens"]).value_lengths())
    if segment == "document":
        return lengths
    document_offsets = offsets_of(lengths)
    cuts = [supplied_sentence_offsets(documents) if segment == "sentence" else document_offsets]

    rows = np.flatnonzero(~numbers(documents["given"]) & may_have_sentences(documents))
    texts = whole(documents["text"].take(rows))
    pieces, sizes = _paragraphs(texts)
    if segment == "sentence":
        pieces, in_paragraphs = _sentences(pieces, options)
        sizes = run_sums(in_paragraphs, offsets_of(sizes))
    is_cut = sizes > 1
    rows, pieces = rows[is_cut], pieces.filter(np.repeat(is_cut, sizes))
    offsets = offsets_of(sizes[is_cut])
    tokens = tokenize(pieces, options).lengths().copy()
    # Where a cut went through a token, that belongs to the piece in which it starts.
    torn = np.flatnonzero(run_sums(tokens, offsets) != lengths[rows])
    torn_texts = documents["text"].take(rows[torn]).to_pylist()
    for place, starts in zip(torn, _token_starts(torn_texts, options), strict=True):
        own = slice(offsets[place], offsets[place + 1])
        ends = np.cumsum(numbers(pc.utf8_length(pieces[own])))
        tokens[own] = np.diff(np.searchsorted(starts, ends), prepend=0)
    shifts = document_offsets[rows] - offsets_of(lengths[rows])[:-1]
    cuts.append(np.cumsum(tokens) + np.repeat(shifts, np.diff(offsets)))
    return np.diff(distinct(np.concatenate(cuts)))


def supplied_sentence_offsets(documents: pa.Table) -> Integers:
    """Where each document starts, and each sentence that came with its tokens."""
    document_offsets = flattened(documents["tokens"])[1]
    lengths, offsets = flattened(documents["sentences"])
    starts = offsets_of(numbers(lengths))
    shifts = document_offsets[:-1] - starts[offsets[:-1]]
    return distinct(np.append(document_offsets, starts[:-1] + np.repeat(shifts, np.diff(offsets))))


def may_have_sentences(documents: pa.Table) -> Flags:
    """False for documents that are surely one sentence, which is far quicker to tell."""
    has_mark = pc.match_substring_regex(documents["text"], _INNER_MARK).fill_null(False)
    return numbers(pc.if_else(documents["given"], documents["sentences"].is_valid(), has_mark))


def may_cross_sentences(
    documents: pa.Table, rows: Integers, firsts: Integers, lasts: Integers, options: TokenOptions
) -> Flags:
    """False for runs of tokens, in the texts of these rows, with no mark that might end one."""
    used, owners = np.unique(rows, return_inverse=True)
    texts = whole(documents["text"].take(used))
    spans = byte_spans(texts, owners.repeat(2), np.column_stack([firsts, lasts]).ravel(), options)
    marks = np.flatnonzero(_MAY_END_SENTENCE.take(np.frombuffer(bytes_of(texts)[0], np.uint8)))
    return np.searchsorted(marks, spans[0, ::2]) < np.searchsorted(marks, spans[1, 1::2])


def _paragraphs(texts: pa.Array) -> tuple[pa.Array, Integers]:
    """The paragraphs, which join up to the texts again, and how many each text has."""
    firsts, sizes = offsets_of(numbers(pc.utf8_length(texts))), np.ones(len(texts), np.int64)
    rows = np.flatnonzero(numbers(pc.match_substring_regex(texts, _HAS_LINES)))
    ends = [
        [*map(re.Match.end, _PARAGRAPH_START.finditer(t))] for t in texts.take(rows).to_pylist()
    ]
    sizes[rows] += np.fromiter(map(len, ends), np.int64)
    inner = np.fromiter(chain(*ends), np.int64) + np.repeat(firsts[rows], sizes[rows] - 1)
    return stretches(texts, byte_offsets(texts, np.sort(np.append(firsts, inner)))), sizes


def _sentences(paragraphs: pa.Array, options: TokenOptions) -> tuple[pa.Array, Integers]:
    """The same for the sentences of paragraphs."""
    if not len(paragraphs):  # which spares loading sentencex
        return paragraphs, np.zeros(0, np.int64)
    from sentencex import segment

    split = partial(segment, without_region(options.language))
    found = list(map(_sentence_lengths, _as_prose(paragraphs, options), repeat(split)))
    starts = offsets_of(np.fromiter(chain.from_iterable(found), np.int64))
    sentences = stretches(paragraphs, byte_offsets(paragraphs, starts))
    return sentences, np.fromiter(map(len, found), np.int64)


def _as_prose(texts: pa.Array, options: TokenOptions) -> list[str]:
    """With plain spaces, since wrapped text must split as it would on one line, and no URLs."""
    data, offsets = bytes_of(texts)
    spaced = pa.py_buffer(data.to_pybytes().translate(_ASCII_SPACES))
    prose: list[str] = pa.StringArray.from_buffers(
        len(texts), pa.py_buffer(offsets), spaced
    ).to_pylist()
    for row in np.flatnonzero(numbers(pc.match_substring_regex(texts, _HAS_URL_OR_ODD_SPACE))):
        text = _SPACE.sub(" ", prose[row])
        prose[row] = with_urls_as_words(text) if options.finds_words else text
    return prose


def _sentence_lengths(paragraph: str, split: Callable[[str], list[str]]) -> list[int]:
    lengths: list[int] = []
    done, start, stop = 0, 0, 0
    # sentencex takes quadratic time, so it reads on from the last sentence that it found.
    while stop < len(paragraph):
        stop = start + _PASSAGE_LENGTH
        if ended := [*map(len, split(paragraph[start:stop])[:-1])]:
            ended[0] += start - done
            lengths += ended
            start = done = done + sum(ended)
        else:
            start = stop
    return [*lengths, len(paragraph) - done]


def _token_starts(texts: list[str], options: TokenOptions) -> list[Integers]:
    """For each text. They are searched as one, since a search costs much however short it is."""
    if options.pattern is not None or not texts:  # a pattern may match across spaces
        return [token_spans(text, options)[0] for text in texts]
    passages = re.finditer(rf"(?s).{{1,{_PASSAGE_LENGTH}}}[^ \n]*", "\n".join(texts))
    starts = np.concatenate([each.start() + token_spans(each[0], options)[0] for each in passages])
    firsts = offsets_of(np.array([len(text) + 1 for text in texts]))[:-1]
    by_text = np.split(starts, np.searchsorted(starts, firsts[1:]))
    return [each - first for each, first in zip(by_text, firsts, strict=True)]
