"""Where the sentences, paragraphs and clauses of documents end.

A segment is a sentence, a paragraph or a whole document. Segments are found in the text with
sentencex and the tokenizer, whose answers may change with their versions. So a store keeps the ends
that its indexes have counted by, in the columns of `END_COLUMNS`, and a document's stored ends
always take precedence over its text.

A value in those columns lists the number of tokens before each of a document's segments but the
first, as little-endian 32-bit integers. "Oil rose. Gas fell. Good." has the sentence ends [2, 4].
NULL means that the ends have not been looked for.
"""

import re
from collections.abc import Callable, Container, Iterable, Sequence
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
    offsets_of,
    pc,
    run_sums,
    to_numpy,
    whole,
)
from coocdb.runtime.extras import require
from coocdb.text.ignoring import blanked
from coocdb.text.languages import without_region
from coocdb.text.spans import byte_offsets, byte_spans, stretches, token_spans
from coocdb.text.tokenizer import tokenize
from coocdb.text.words import with_urls_as_words

END_COLUMNS = {"sentence": "sentence_ends", "paragraph": "paragraph_ends"}
TEXT_COLUMNS = ("tokens", "text", "given", "sentences")  # what finding the ends looks at
_END = np.dtype("<i4")

_LINE_END = r"(?:\r\n|\r(?!\n)|[\n\x85\u2028])"
# Two line ends or more, or a paragraph separator. A leading class makes the search quick.
_PARAGRAPH_START = re.compile(
    r"[\r\n\x85\u2028\u2029]"
    rf"(?:(?<=\u2029)|(?:(?<=\r)\n)?+(?:[^\S\r\n\x85\u2028]*{_LINE_END})+)"
)
_SPACE = re.compile(r"[^\S ]")
_ASCII_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)
# These three are for Arrow, which picks the few texts that Python needs to look into.
_HAS_LINES = r"[\r\n\x85\x{2028}\x{2029}]"
_HAS_URL_OR_ODD_SPACE = r"://|[wW]{3}\.|[^\PZ ]|\x85"
_INNER_MARK = r"[^\pL\pN\pM ,']\s*\S"  # anything that might end a sentence, and then more text
_MAY_END_SENTENCE = np.array([not re.match(rb"[\w ,'-]", bytes([byte])) for byte in range(256)])
_PASSAGE_LENGTH = 1_000_000
# What may stand between two words of a clause: spaces within a paragraph, or else a hyphen or an
# apostrophe alone.
_SPACES = r"(?:[^\S\n\u2029]|\u200b)*"
_JOINER = re.compile(rf"{_SPACES}(?:\n{_SPACES})?|[-‐‑־'’]")


def columns_for_ends(segment: str, stored_segments: Container[str]) -> Sequence[str]:
    """Return the columns that `segment_lengths` needs: the stored ends, or else the text."""
    return ["tokens", END_COLUMNS[segment]] if segment in stored_segments else TEXT_COLUMNS


def with_ends(documents: pa.Table, segments: Iterable[str], options: TokenOptions) -> pa.Table:
    """Find the ends of these kinds of segment in the documents that lack them."""
    for segment in segments:
        name = END_COLUMNS[segment]
        if name not in documents.column_names:
            documents = documents.append_column(name, pa.nulls(len(documents), pa.binary()))
        if (is_lacking := to_numpy(documents[name].is_null())).any():
            lacking = documents.select(TEXT_COLUMNS)
            lacking = lacking if is_lacking.all() else lacking.filter(is_lacking)
            found = _encoded(_find_offsets(lacking, segment, options), _document_offsets(lacking))
            ends = pc.replace_with_mask(whole(documents[name]), pa.array(is_lacking), found)
            documents = documents.drop_columns(name).append_column(name, ends)
    return documents


def segment_lengths(documents: pa.Table, segment: str, options: TokenOptions) -> Integers:
    """Return the number of tokens in each document, or each sentence or paragraph that has any."""
    document_offsets = _document_offsets(documents)
    if segment == "document":
        return np.diff(document_offsets)
    ends = with_ends(documents, [segment], options)[END_COLUMNS[segment]]
    return np.diff(_decoded(whole(ends), document_offsets))


def supplied_sentence_offsets(documents: pa.Table) -> Integers:
    """Return the token offsets of the documents, and of the sentences that came with tokens."""
    document_offsets = _document_offsets(documents)
    lengths, offsets = flattened(documents["sentences"])
    starts = offsets_of(to_numpy(lengths))
    shifts = document_offsets[:-1] - starts[offsets[:-1]]
    return distinct(np.append(document_offsets, starts[:-1] + np.repeat(shifts, np.diff(offsets))))


def may_have_sentences(documents: pa.Table) -> Flags:
    """Return False for each document that is surely one sentence, which is quick to tell."""
    has_mark = pc.match_substring_regex(documents["text"], _INNER_MARK).fill_null(False)
    return to_numpy(pc.if_else(documents["given"], documents["sentences"].is_valid(), has_mark))


def may_cross_sentences(
    documents: pa.Table, rows: Integers, firsts: Integers, lasts: Integers, options: TokenOptions
) -> Flags:
    """Return False for each sequence of tokens that has no mark inside that might end a sentence.

    A sequence is given by its document's row, and the positions of its first and last token there.
    """
    used, owners = np.unique(rows, return_inverse=True)
    texts = blanked(whole(documents["text"].take(used)), options)
    spans = byte_spans(texts, owners.repeat(2), np.column_stack([firsts, lasts]).ravel(), options)
    marks = np.flatnonzero(_MAY_END_SENTENCE.take(np.frombuffer(bytes_of(texts)[0], np.uint8)))
    return np.searchsorted(marks, spans[0, ::2]) < np.searchsorted(marks, spans[1, 1::2])


def clause_offsets(documents: pa.Table, options: TokenOptions) -> Integers:
    """Return where each clause starts among a batch's tokens, and where the last one ends.

    A clause is a stretch without punctuation, within which `phrases` looks. No index counts by
    clauses, so they are never stored.
    """
    lengths = to_numpy(whole(documents["tokens"]).value_lengths())
    document_offsets, rows = offsets_of(lengths), _with_marks(documents, options)
    texts, firsts = whole(documents["text"].take(rows)), offsets_of(lengths[rows])
    owners = np.repeat(np.arange(len(rows), dtype=np.int32), lengths[rows])
    positions = np.arange(len(owners)) - firsts[owners]
    spans = byte_spans(blanked(texts, options), owners, positions, options)
    edges = np.maximum.accumulate(spans.T.ravel())
    # These pieces alternate between a token and the gap after it. Ignored text ends a clause.
    pieces = stretches(texts, np.append(edges, edges.max(initial=0)))
    gaps = pieces.take(np.arange(1, len(edges), 2)).dictionary_encode()
    is_cut = np.array([not _JOINER.fullmatch(gap) for gap in gaps.dictionary.to_pylist()], bool)
    lasts = np.flatnonzero(is_cut[to_numpy(gaps.indices)])
    ends = document_offsets[rows[owners[lasts]]] + positions[lasts] + 1
    return distinct(np.append(supplied_sentence_offsets(documents), ends))


def _with_marks(documents: pa.Table, options: TokenOptions) -> Integers:
    """Return the rows whose text may have more than spaces between its tokens."""
    if options.ignored_patterns or "numbers" in options.ignore:
        return np.flatnonzero(~to_numpy(documents["given"]))
    data, offsets = bytes_of(whole(documents["text"]))
    codes = np.frombuffer(data, np.uint8)[: offsets[-1]]
    # Flag each byte that is no ASCII letter, digit or space. `| 32` gives a letter's lower case,
    # and the unsigned subtractions wrap around for bytes below the range.
    is_mark = ((codes | 32) - ord("a") > 25) & (codes - ord("0") > 9) & (codes != ord(" "))
    marks = np.diff(np.searchsorted(np.flatnonzero(is_mark), offsets))
    return np.flatnonzero((marks > 0) & ~to_numpy(documents["given"]))


def _document_offsets(documents: pa.Table) -> Integers:
    return offsets_of(to_numpy(whole(documents["tokens"]).value_lengths()))


def _encoded(offsets: Integers, document_offsets: Integers) -> pa.Array:
    """Turn the sorted offsets of segments among a batch's tokens into a column of ends."""
    rows = np.searchsorted(document_offsets, offsets, side="right") - 1
    ends = offsets - document_offsets[rows]
    rows, ends = rows[ends > 0], ends[ends > 0]
    firsts = np.searchsorted(rows, np.arange(len(document_offsets))) * _END.itemsize
    buffers = [None, pa.py_buffer(firsts.astype(np.int32)), pa.py_buffer(ends.astype(_END))]
    return pa.Array.from_buffers(pa.binary(), len(firsts) - 1, buffers)


def _decoded(column: pa.Array, document_offsets: Integers) -> Integers:
    """Turn a column of ends into the sorted offsets of segments among a batch's tokens."""
    data, firsts = bytes_of(column)
    ends = np.frombuffer(data[int(firsts[0]) : int(firsts[-1])], _END)
    starts = np.repeat(document_offsets[:-1], np.diff(firsts) // _END.itemsize)
    return distinct(np.append(document_offsets, starts + ends))


def _find_offsets(documents: pa.Table, segment: str, options: TokenOptions) -> Integers:
    """Cut the texts into segments, and return the sorted offsets of those among the tokens.

    A document that was given as tokens is one paragraph, and has the sentences that it was given.
    """
    document_offsets = _document_offsets(documents)
    supplied = supplied_sentence_offsets(documents) if segment == "sentence" else document_offsets

    rows = np.flatnonzero(~to_numpy(documents["given"]) & may_have_sentences(documents))
    written = whole(documents["text"].take(rows))
    # Paragraphs are found as they were written, since a line that is ignored would look blank.
    texts, (pieces, sizes) = blanked(written, options), _paragraphs(written)
    pieces = stretches(texts, bytes_of(pieces)[1])
    if segment == "sentence":
        pieces, in_paragraphs = _sentences(pieces, options)
        sizes = run_sums(in_paragraphs, offsets_of(sizes))
    is_cut = sizes > 1
    rows, sizes, pieces = rows[is_cut], sizes[is_cut], pieces.filter(np.repeat(is_cut, sizes))

    lengths, firsts = np.diff(document_offsets)[rows], offsets_of(sizes)
    tokens = tokenize(pieces, options).lengths().copy()
    # Where the pieces have other tokens than the whole, a cut went through a token. That token
    # belongs to the piece in which it starts.
    torn = np.flatnonzero(run_sums(tokens, firsts) != lengths)
    torn_texts = texts.take(np.flatnonzero(is_cut)[torn]).to_pylist()
    for place, starts in zip(torn, _token_starts(torn_texts, options), strict=True):
        own = slice(firsts[place], firsts[place + 1])
        characters = np.cumsum(to_numpy(pc.utf8_length(pieces[own])))
        tokens[own] = np.diff(np.searchsorted(starts, characters), prepend=0)
    totals = offsets_of(tokens)
    ends = totals[1:] - np.repeat(totals[firsts[:-1]], sizes)
    # A text may have more tokens than were stored: under a later tokenizer, or in a licence.
    ends = np.minimum(ends, np.repeat(lengths, sizes))
    return distinct(np.append(supplied, ends + np.repeat(document_offsets[rows], sizes)))


def _paragraphs(texts: pa.Array) -> tuple[pa.Array, Integers]:
    """Return the paragraphs, which join up to the texts again, and how many each text has."""
    firsts, sizes = offsets_of(to_numpy(pc.utf8_length(texts))), np.ones(len(texts), np.int64)
    rows = np.flatnonzero(to_numpy(pc.match_substring_regex(texts, _HAS_LINES)))
    ends = [
        [*map(re.Match.end, _PARAGRAPH_START.finditer(t))] for t in texts.take(rows).to_pylist()
    ]
    sizes[rows] += np.fromiter(map(len, ends), np.int64)
    inner = np.fromiter(chain(*ends), np.int64) + np.repeat(firsts[rows], sizes[rows] - 1)
    return stretches(texts, byte_offsets(texts, np.sort(np.append(firsts, inner)))), sizes


def _sentences(paragraphs: pa.Array, options: TokenOptions) -> tuple[pa.Array, Integers]:
    """Return the sentences, which join up to the paragraphs again, and how many each one has."""
    if not len(paragraphs):  # returning early avoids loading sentencex
        return paragraphs, np.zeros(0, np.int64)
    segment = require("sentencex", "sentences", "finding sentences").segment
    split = partial(segment, without_region(options.language))
    found = list(map(_sentence_lengths, _as_prose(paragraphs, options), repeat(split)))
    starts = offsets_of(np.fromiter(chain.from_iterable(found), np.int64))
    sentences = stretches(paragraphs, byte_offsets(paragraphs, starts))
    return sentences, np.fromiter(map(len, found), np.int64)


def _as_prose(texts: pa.Array, options: TokenOptions) -> list[str]:
    """Prepare texts for sentencex, without changing their lengths.

    All spaces become plain ones, so that wrapped text splits as it would on one line, and URLs
    become words, so that their dots end no sentence.
    """
    data, offsets = bytes_of(texts)
    spaced = pa.py_buffer(data.to_pybytes().translate(_ASCII_SPACES))
    prose: list[str] = pa.StringArray.from_buffers(
        len(texts), pa.py_buffer(offsets), spaced
    ).to_pylist()
    for row in np.flatnonzero(to_numpy(pc.match_substring_regex(texts, _HAS_URL_OR_ODD_SPACE))):
        text = _SPACE.sub(" ", prose[row])
        prose[row] = with_urls_as_words(text) if options.finds_words else text
    return prose


def _sentence_lengths(paragraph: str, split: Callable[[str], list[str]]) -> list[int]:
    """Return the number of characters in each sentence of a paragraph."""
    lengths: list[int] = []
    # `done` is where the last sentence that was found ends.
    done, start, stop = 0, 0, 0
    # sentencex takes quadratic time, so it gets one passage at a time, from the last end it found.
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
    """Return, for each text, the offsets of its tokens' first characters."""
    if options.pattern is not None or not texts:  # a pattern may match across spaces
        return [token_spans(text, options)[0] for text in texts]
    # The texts are searched as one, since a search costs much however short its text is.
    passages = re.finditer(rf"(?s).{{1,{_PASSAGE_LENGTH}}}[^ \n]*", "\n".join(texts))
    starts = np.concatenate([each.start() + token_spans(each[0], options)[0] for each in passages])
    firsts = offsets_of(np.array([len(text) + 1 for text in texts]))[:-1]
    by_text = np.split(starts, np.searchsorted(starts, firsts[1:]))
    return [each - first for each, first in zip(by_text, firsts, strict=True)]
