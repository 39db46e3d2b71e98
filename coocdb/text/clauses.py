"""Clauses: the stretches of text between punctuation, within which `phrases` looks."""

import re

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import Integers, bytes_of, distinct, numbers, offsets_of, whole
from coocdb.text.segments import supplied_sentence_offsets
from coocdb.text.spans import byte_spans, stretches

# What may stand between two words of a clause: spaces within a paragraph, or else a hyphen or an
# apostrophe alone.
_SPACES = r"(?:[^\S\n\u2029]|\u200b)*"
_JOINER = re.compile(rf"{_SPACES}(?:\n{_SPACES})?|[-‐‑־'’]")


def clause_offsets(documents: pa.Table, options: TokenOptions) -> Integers:
    """Return where each clause starts among a batch's tokens, and where the last one ends."""
    lengths = numbers(whole(documents["tokens"]).value_lengths())
    document_offsets, rows = offsets_of(lengths), _with_marks(documents)
    texts, firsts = whole(documents["text"].take(rows)), offsets_of(lengths[rows])
    owners = np.repeat(np.arange(len(rows), dtype=np.int32), lengths[rows])
    positions = np.arange(len(owners)) - firsts[owners]
    edges = np.maximum.accumulate(byte_spans(texts, owners, positions, options).T.ravel())
    # These pieces alternate between a token and the gap after it.
    pieces = stretches(texts, np.append(edges, edges.max(initial=0)))
    gaps = pieces.take(np.arange(1, len(edges), 2)).dictionary_encode()
    is_cut = np.array([not _JOINER.fullmatch(gap) for gap in gaps.dictionary.to_pylist()], bool)
    lasts = np.flatnonzero(is_cut[numbers(gaps.indices)])
    ends = document_offsets[rows[owners[lasts]]] + positions[lasts] + 1
    return distinct(np.append(supplied_sentence_offsets(documents), ends))


def _with_marks(documents: pa.Table) -> Integers:
    """Return the rows whose text has more than ASCII letters, digits and spaces."""
    data, offsets = bytes_of(whole(documents["text"]))
    codes = np.frombuffer(data, np.uint8)[: offsets[-1]]
    is_mark = ((codes | 32) - ord("a") > 25) & (codes - ord("0") > 9) & (codes != ord(" "))
    marks = np.diff(np.searchsorted(np.flatnonzero(is_mark), offsets))
    return np.flatnonzero((marks > 0) & ~numbers(documents["given"]))
