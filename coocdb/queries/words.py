"""Frequencies: lists of words or of runs of them, and words group by group."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.counting.ngrams import Corpus, Ngrams, Result, SegmentedBatch
from coocdb.counting.replacements import Sequences, hold_any
from coocdb.counting.rules import Rules, columns_for, stream_of
from coocdb.counting.stream import GAP, owners
from coocdb.counting.sums.cells import Cells, count_keys, pack
from coocdb.errors import notify
from coocdb.indexing.recount import recount_row
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Integers, as_lists, numbers, pc
from coocdb.storage.tables.documents import Documents, batches

# In prose, the k-th commonest run of three words occurs more than once in this times k tokens.
_TOKENS_PER_RANK = 1000
_LOWERING = 16


def words(scope: Scope, typed: str | None, size: int, limit: int | None) -> pa.Table:
    scope = scope if typed is None else scope.without_links()
    scope.count_patterns_among(scope.selection.words or ())
    documents, variants = scope.documents, None
    if typed is not None:
        documents, variants = _matches(scope, typed, counted=size == 1)
    if size > 1:
        if variants and (longest := variants.lengths.max()) > size:
            notify(f"a match of {typed!r} has {longest} words, too many for --size {size}")
        return _runs(scope, documents, size, variants, limit)
    if variants is None:
        return _single_words(scope, documents, None, limit)
    lists = [_single_words(scope, documents, variants[variants.lengths == 1].words, limit)]
    for length in np.setdiff1d(variants.lengths, [1]).tolist():
        lists.append(_runs(scope, documents, length, variants[variants.lengths == length], limit))
    return _in_order(scope, pa.concat_tables(lists), scope.selection.order, limit)


def word_trend(scope: Scope, typed: Sequence[str], group_by: str) -> pa.Table:
    """A row for each group and word."""
    scope = scope.without_links()
    words = [scope.word(each) for each in typed]
    values, groups = scope.groups(group_by)
    holders = scope.holders(groups, [word.id for word in words])
    frequency = recount_row(scope.session, holders, word_rules(scope), None).frequency
    places = np.repeat(np.arange(len(groups)), len(words))
    counts = frequency.at(pack(places, np.tile([word.id for word in words], len(groups))))
    tokens = np.array([group.tokens for group in groups], np.int64)[places]
    return pa.table(
        {
            "group": values.take(places),
            "word": pa.array([word.text for word in words] * len(groups), pa.string()),
            "count": counts.astype(np.int64),
            "tokens": tokens,
            "per_million": counts * (1e6 / np.maximum(tokens, 1)),
        }
    )


def word_rules(scope: Scope, boundary: str = "document", **changes: Any) -> Rules:
    """The scope's rules for work that pairs no words, and so needs none of the index's units."""
    rules = scope.rules()
    changes |= {"context": "window", "boundary": boundary}
    return replace(rules, options=replace(rules.options, **changes))


def spelled(scope: Scope, runs: Integers) -> pa.Array:
    """Rows of word ids as text, with a space between the words."""
    offsets = np.arange(0, runs.size + 1, runs.shape[1])
    return pc.binary_join(as_lists(scope.lexicon.spell(runs.ravel()), offsets), " ")


def _matches(scope: Scope, typed: str, counted: bool) -> tuple[Documents, Sequences]:
    """At least the documents that hold the typed term or pattern, and what it matches."""
    merging = Scope(scope.session, scope.request)  # which then counts a pattern as one term
    word = merging.word(typed, counted)
    is_pattern = word.id in merging.pattern_terms
    variants = scope.patterns.variants(typed) if is_pattern else Sequences.of([[word.id]])
    return Documents.union(merging.with_words(word)), variants


def _single_words(
    scope: Scope, documents: Documents, among: Integers | None, limit: int | None
) -> pa.Table:
    options, selecting = scope.selection, scope
    is_top = options.order == "frequency" and not scope.request.gives("words", "max_words")
    if among is None and limit and is_top:  # then the rest need not be sorted
        selecting = Scope(scope.session, scope.request.replacing(max_words=limit))
    listed = selecting.select().rows
    if among is not None:
        listed = listed.filter(np.isin(numbers(listed["id"]), among))
    listed = listed.slice(0, limit)
    ids = numbers(listed["id"])
    rows = _rows_by_id(ids)

    def held(batch: SegmentedBatch) -> tuple[Cells, int]:
        found = rows.take(np.minimum(batch.words, len(rows) - 1))
        positions = np.flatnonzero(found >= 0)
        return _by_document(batch, positions, found.take(positions))

    counted = _map_batches(scope, documents, word_rules(scope), held) if len(listed) else ()
    return _with_spread(scope, documents, listed, counted)


def _runs(
    scope: Scope, documents: Documents, size: int, variants: Sequences | None, limit: int | None
) -> pa.Table:
    """With `variants`, only the runs that hold one of those."""
    options = scope.selection
    # In alphabetical order, the first rows are not the commonest.
    bounds = [options.max_words, limit if options.order == "frequency" else None]
    most = min((each for each in bounds if each is not None), default=None)
    rules = replace(word_rules(scope, boundary="sentence", keep_gaps=True), stopwords=None)
    corpus = Corpus(
        _map_batches(scope, documents, rules, lambda batch: batch), scope.session.resources
    )

    # The higher the bar, the less is counted. So it sinks until enough runs pass.
    least = options.min_count or 1
    bar = int(corpus.frequency.sum()) // (_TOKENS_PER_RANK * most) if most and not variants else 0
    while True:
        ngrams = Ngrams(corpus, size, max(bar, least), partial(_starts, size, variants))
        places = np.arange(len(ngrams.counts(size)))
        if variants or options.hide:
            runs = ngrams.words(size, places)
            is_wanted = variants is None or hold_any(runs, variants)
            places = places[is_wanted & ~scope.hidden.are_in(runs)]
        if bar <= least or len(places) >= (most or 0):
            break
        bar //= _LOWERING

    listed = _in_order(scope, _labelled(scope, ngrams, size, places, most), "frequency", most)
    listed = (listed.sort_by("word") if options.order == "word" else listed).slice(0, limit)
    rows = np.full(len(ngrams.counts(size)), -1, np.int32)
    rows[numbers(listed["place"])] = np.arange(len(listed))
    held = ngrams.map(lambda batch, lasts, places: _by_document(batch, lasts, rows.take(places)))
    return _with_spread(scope, documents, listed, held)


def _starts(size: int, variants: Sequences | None, words: Integers) -> Integers:
    if variants is None:
        return np.arange(len(words))
    found = np.flatnonzero(np.isin(words, variants.firsts, kind="table"))
    is_start = np.zeros(len(words), bool)
    for before in range(size - int(variants.lengths.min()) + 1):
        is_start[found[found >= before] - before] = True
    return np.flatnonzero(is_start)


def _labelled(
    scope: Scope, ngrams: Ngrams, size: int, places: Integers, most: int | None
) -> pa.Table:
    """Only the runs that can be among the `most` commonest are spelled out."""
    counts = ngrams.counts(size)[places].astype(np.int64)
    least = np.partition(counts, -most)[-most] if most and most < len(counts) else 0
    places, counts = places[counts >= least], counts[counts >= least]
    labels = spelled(scope, ngrams.words(size, places))
    return pa.table({"place": places, "word": labels, "frequency": counts})


def _in_order(scope: Scope, rows: pa.Table, order: str, limit: int | None) -> pa.Table:
    return scope.session.table("words", rows=rows, order=order, limit=limit)


def _rows_by_id(ids: Integers) -> Integers:
    """Each id's row or -1. The last entry stands for all greater ids, and for GAP."""
    rows = np.full(ids.max(initial=0) + 2, -1, np.int32)
    rows[ids] = np.arange(len(ids))
    rows[GAP] = -1
    return rows


def _map_batches(
    scope: Scope, documents: Documents, rules: Rules, function: Callable[[SegmentedBatch], Result]
) -> Iterator[Result]:
    def prepared(batch: pa.Table) -> Result:
        stream = stream_of(batch, rules)
        return function(
            SegmentedBatch.of(stream.counted, stream.segment_offsets, stream.document_offsets)
        )

    read = batches(scope.session, documents, columns_for([rules]), "Counting")
    return scope.session.resources.workers.map(prepared, read, lambda each: each.nbytes)


def _by_document(batch: SegmentedBatch, positions: Integers, rows: Integers) -> tuple[Cells, int]:
    """How often each listed item occurs in each of a batch's documents, and how many those are."""
    documents = owners(batch.document_offsets).take(positions)
    return count_keys(pack(rows, documents)), len(batch.document_offsets) - 1


def _with_spread(
    scope: Scope, documents: Documents, listed: pa.Table, counted: Iterable[tuple[Cells, int]]
) -> pa.Table:
    """Adds each item's rate, its documents and Gries's DP.

    DP is half the sum of |a - b| over all documents, for two shares that each sum to 1. That is
    1 less the sum of min(a, b), to which only the documents that hold the item add.
    """
    frequency, tokens = numbers(listed["frequency"]), max(scope.documents.tokens, 1)
    holders, overlap = np.zeros(len(listed), np.int64), np.zeros(len(listed))
    shares = documents.lengths / tokens
    for held, done in counted:
        rows = held.rows
        np.add.at(holders, rows, 1)
        np.add.at(overlap, rows, np.minimum(held.counts / frequency[rows], shares[held.columns]))
        shares = shares[done:]
    return pa.table(
        {
            "word": listed["word"],
            "frequency": frequency,
            "per_million": frequency * (1e6 / tokens),
            "documents": holders,
            "dispersion": pa.array(np.maximum(1 - overlap, 0), mask=frequency == 0),
        }
    )
