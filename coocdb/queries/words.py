"""Lists the commonest words or n-grams, with their rates and their dispersion."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from coocdb.counting.ngrams import Corpus, Ngrams, Result, SegmentedBatch
from coocdb.counting.replacements import Sequences, hold_any
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import owners
from coocdb.counting.sums.cells import Cells, count_keys, pack
from coocdb.errors import notify
from coocdb.options.query import Resampling
from coocdb.queries.intervals import with_rate_intervals
from coocdb.queries.plan.resampling import DocumentCounts
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import positions_by_id, select_words, top_words
from coocdb.runtime.arrays import Integers, as_lists, pc, to_numpy
from coocdb.storage.tables.documents import Documents

# In prose, the k-th commonest trigram occurs more than once in k times this many tokens.
_TOKENS_PER_RANK = 1000
_THRESHOLD_STEP = 16
# A batch's counts, with a row for each listed item and a column for each document, and the
# number of its documents.
_BatchCounts = tuple[Cells, int]


def words(
    scope: Scope,
    typed: str | None,
    size: int,
    limit: int | None,
    resampling: Resampling | None = None,
) -> pa.Table:
    """List words or n-grams: all, or those that contain a match of the typed word."""
    scope = scope if typed is None else scope.allowing_phrases()
    documents, matches = scope.documents, None
    if typed is not None:
        documents, matches = _find(scope, typed, allow_uncounted=size > 1)
    if size > 1:
        if matches and (longest := matches.lengths.max()) > size:
            notify(f"a match of {typed!r} has {longest} words, too many for --size {size}")
        return _list_ngrams(scope, documents, size, matches, limit, resampling)
    if matches is None:
        return _list_words(scope, documents, None, limit, resampling)
    # A pattern's matches may have several lengths, and each length is counted by itself.
    lists = [_list_words(scope, documents, matches[matches.lengths == 1].words, limit, resampling)]
    for length in np.setdiff1d(matches.lengths, [1]).tolist():
        of_length = matches[matches.lengths == length]
        lists.append(_list_ngrams(scope, documents, length, of_length, limit, resampling))
    rows = pa.concat_tables(lists)
    return scope.session.table("words", rows=rows, order=scope.selection.order, limit=limit)


def spell_ngrams(scope: Scope, ngrams: Integers) -> pa.Array:
    """Return each row of word ids as text, with a space between the words."""
    offsets = np.arange(0, ngrams.size + 1, ngrams.shape[1])
    return pc.binary_join(as_lists(scope.lexicon.spell(ngrams.ravel()), offsets), " ")


def _find(scope: Scope, typed: str, allow_uncounted: bool) -> tuple[Documents, Sequences]:
    """Return the documents that may contain a typed word, and the sequences that it matches."""
    scope = scope.about(typed, allow_uncounted=allow_uncounted)
    term = scope.terms[typed]
    is_pattern = term.id in scope.patterns
    matches = scope.finder.patterns.matches(typed) if is_pattern else Sequences.of([[term.id]])
    return Documents.union(scope.documents_with(term)), matches


def _list_words(
    scope: Scope,
    documents: Documents,
    only: Integers | None,
    limit: int | None,
    resampling: Resampling | None,
) -> pa.Table:
    """List the selected words, or those of them whose ids are in `only`."""
    scopes = scope.about_each_listed()
    rows = pa.concat_tables(
        _list_counted_together(each, documents, only, limit, resampling) for each in scopes
    )
    if len(scopes) > 1 and scope.selection.order == "word":
        rows = rows.sort_by("word")
    elif len(scopes) > 1:
        # Put the rows of the several scopes back into the order of --words.
        typed = scope.selection.words or ()
        terms = pa.array(chain.from_iterable(scope.about_list(typed).spellings(typed)))
        rows = rows.take(np.argsort(to_numpy(pc.index_in(rows["word"], terms))))
    return rows.slice(0, limit)


def _list_counted_together(
    scope: Scope,
    documents: Documents,
    only: Integers | None,
    limit: int | None,
    resampling: Resampling | None,
) -> pa.Table:
    """Do as `_list_words`, for words that can be counted together."""
    if only is None and limit and scope.selection.order == "frequency":
        listed = top_words(scope, limit)
    else:
        listed = select_words(scope).rows
    if only is not None:
        listed = listed.filter(np.isin(to_numpy(listed["id"]), only))
    listed = listed.slice(0, limit)
    rules = scope.rules.unpaired()  # this comes first, since it may give ids to new terms
    row_of = positions_by_id(scope, to_numpy(listed["id"]))

    def count(batch: SegmentedBatch) -> _BatchCounts:
        rows = row_of.take(batch.words)
        positions = np.flatnonzero(rows >= 0)
        return _count_by_document(batch, positions, rows.take(positions))

    counts = _map_batches(scope, documents, rules, count) if len(listed) else ()
    return _with_dispersion(scope, documents, listed, counts, resampling)


def _list_ngrams(
    scope: Scope,
    documents: Documents,
    size: int,
    matches: Sequences | None,
    limit: int | None,
    resampling: Resampling | None,
) -> pa.Table:
    """List the n-grams within sentences: all, or those that contain one of the `matches`."""
    session, options = scope.session, scope.selection
    # In alphabetical order the first rows are not the commonest, so `limit` is then no bound.
    bounds = [options.max_words, limit if options.order == "frequency" else None]
    most = min((each for each in bounds if each is not None), default=None)
    rules = scope.rules.unpaired(boundary="sentence")
    # An n-gram is a run of the text as it stands. So it keeps its stopwords, and any other word
    # that is taken out leaves a gap that no n-gram crosses.
    rules = replace(rules, options=replace(rules.options, keep_gaps=True), stopwords=None)
    corpus = Corpus(_map_batches(scope, documents, rules, lambda batch: batch), session.resources)

    # Counting is quick if rare n-grams can be dropped early. So start with a high threshold,
    # and lower it until enough pass. An n-gram's `place` is its number in `Ngrams`.
    min_count, threshold = options.min_count or 1, 0
    if most and not matches:
        threshold = int(corpus.frequency.sum()) // (_TOKENS_PER_RANK * most)
    while True:
        ngrams = Ngrams(corpus, size, max(threshold, min_count), partial(_starts, size, matches))
        places = np.arange(len(ngrams.counts(size)))
        if matches or options.hide:
            ids = ngrams.words(size, places)
            is_wanted = matches is None or hold_any(ids, matches)
            places = places[is_wanted & ~scope.hidden.are_in(ids)]
        if threshold <= min_count or len(places) >= (most or 0):
            break
        threshold //= _THRESHOLD_STEP

    listed = _commonest_ngrams(scope, ngrams, size, places, most)
    listed = (listed.sort_by("word") if options.order == "word" else listed).slice(0, limit)
    row_of = np.full(len(ngrams.counts(size)), -1, np.int32)
    row_of[to_numpy(listed["place"])] = np.arange(len(listed))
    counts = ngrams.map(lambda batch, at, found: _count_by_document(batch, at, row_of.take(found)))
    return _with_dispersion(scope, documents, listed, counts, resampling)


def _starts(size: int, matches: Sequences | None, words: Integers) -> Integers:
    """Return the positions at which an n-gram that contains one of the matches could start."""
    if matches is None:
        return np.arange(len(words))
    found = np.flatnonzero(np.isin(words, matches.firsts, kind="table"))
    is_start = np.zeros(len(words), bool)
    for before in range(size - int(matches.lengths.min()) + 1):
        is_start[found[found >= before] - before] = True
    return np.flatnonzero(is_start)


def _commonest_ngrams(
    scope: Scope, ngrams: Ngrams, size: int, places: Integers, most: int | None
) -> pa.Table:
    """Return the `most` commonest of these n-grams. Only those that have a chance are spelled."""
    counts = ngrams.counts(size)[places].astype(np.int64)
    least = np.partition(counts, -most)[-most] if most and most < len(counts) else 0
    places, counts = places[counts >= least], counts[counts >= least]
    labels = spell_ngrams(scope, ngrams.words(size, places))
    rows = pa.table({"place": places, "word": labels, "frequency": counts})
    return scope.session.table("words", rows=rows, order="frequency", limit=most)


def _map_batches(
    scope: Scope, documents: Documents, rules: Rules, function: Callable[[SegmentedBatch], Result]
) -> Iterator[Result]:
    """Turn the documents into batches of terms, and call a function with each, on all cores."""

    def call(batch: pa.Table) -> Result:
        stream = stream_of(batch, rules)
        offsets = stream.segment_offsets, stream.document_offsets
        return function(SegmentedBatch.of(stream.counted, *offsets))

    batches = scope.read(documents, rules)
    return scope.session.resources.workers.map(call, batches, lambda each: each.nbytes)


def _count_by_document(batch: SegmentedBatch, positions: Integers, rows: Integers) -> _BatchCounts:
    """Count the items of these rows of the list, which occur at these positions of the batch."""
    documents = owners(batch.document_offsets).take(positions)
    return count_keys(pack(rows, documents)), len(batch.document_offsets) - 1


def _with_dispersion(
    scope: Scope,
    documents: Documents,
    listed: pa.Table,
    counts: Iterable[_BatchCounts],
    resampling: Resampling | None,
) -> pa.Table:
    """Add each item's rate with any interval, its document frequency and its DP (Gries 2008).

    Let a be a document's share of the item's occurrences, and b its share of all tokens. DP is
    half the sum of |a - b| over all documents. That equals 1 less the sum of min(a, b), to which
    only the documents that contain the item add.
    """
    frequency, tokens = to_numpy(listed["frequency"]), max(scope.documents.tokens, 1)
    document_frequency, overlap = np.zeros(len(listed), np.int64), np.zeros(len(listed))
    by_document = []
    for cells, batch_size in counts:
        batch, documents = documents[:batch_size], documents[batch_size:]
        rows, shares = cells.rows, batch.lengths / tokens
        np.add.at(document_frequency, rows, 1)
        np.add.at(overlap, rows, np.minimum(cells.counts / frequency[rows], shares[cells.columns]))
        if resampling:
            by_document.append(Cells(pack(batch.numbers[cells.columns], rows), cells.counts))
    table = pa.table(
        {
            "word": listed["word"],
            "frequency": frequency,
            "per_million": frequency * (1e6 / tokens),
            "documents": document_frequency,
            "dispersion": pa.array(np.maximum(1 - overlap, 0), mask=frequency == 0),
        }
    )
    if not resampling:
        return table
    resampled = DocumentCounts.of(scope, by_document, np.arange(len(listed)))
    return with_rate_intervals(scope, resampling, table, resampled)
