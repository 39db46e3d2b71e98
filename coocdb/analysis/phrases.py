"""Finds the multiword expressions that are worth counting as one term.

A candidate is a frequent n-gram within a clause that starts and ends with a content word. It is a
phrase if its parts attract each other wherever it is split, and it is not mostly a fragment of one
longer phrase. An n-gram's `place` is its number among those of its length in `Ngrams`.
"""

from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.analysis.content_words import are_stopwords
from coocdb.counting.ngrams import Corpus, Ngrams, SegmentedBatch
from coocdb.counting.replacements import Matches, Replacements, Sequences, lie_between
from coocdb.counting.stream import GAP
from coocdb.counting.terms import Sentences
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.index import CountingOptions
from coocdb.queries.plan.hidden import HiddenTerms
from coocdb.queries.plan.scope import Scope
from coocdb.queries.words import spell_ngrams
from coocdb.runtime.arrays import Flags, Integers, as_lists, flattened, offsets_of, pc, to_numpy
from coocdb.stopwords import languages, stopwords_of
from coocdb.storage.tables.documents import batches
from coocdb.text.languages import without_region
from coocdb.text.segments import TEXT_COLUMNS, clause_offsets, columns_for_ends

_LONGEST = 4
_MIN_COUNT = 5
_COMMON_WORDS = 5000
_FRAGMENT_SHARE = 0.75  # an n-gram is a fragment if one longer phrase has more of its count
# Pretokenised words, and those split at whitespace, may be punctuation or have some at an edge.
_BARE_WORD = r"^[\pL\pN](?:.*[\pL\pN\pM])?$"
_SPELLED_OUT = r"\pL.|.\pL|\p{Lo}"  # a letter and another character, or a letter without case


@dataclass(frozen=True)
class _AllowedWords:
    """Where each word may stand in a phrase, by its id."""

    inside: Flags  # any word that is not hidden and has no punctuation at its edges
    at_end: Flags  # those of them that are not function words
    at_start: Flags  # those of them that are not numbers or initials either


def phrases(scope: Scope, limit: int | None) -> pa.Table:
    """Return the likeliest phrases, with their counts and scores."""
    corpus, tables = _clauses(scope), tables_for_questions(scope.session)
    hidden = HiddenTerms(tables, tables.rules(CountingOptions()), scope.selection.hide)
    min_count = _MIN_COUNT if scope.selection.min_count is None else scope.selection.min_count
    allowed = _allowed_words(scope, corpus.frequency, min_count, hidden)
    # N-grams of one word more show which of the longest phrases are fragments of a stock sentence.
    ngrams = Ngrams(
        corpus, _LONGEST + 1, min_count, lambda ids: np.flatnonzero(allowed.at_end.take(ids))
    )
    # For each n-gram, the highest count of a longer phrase that contains it.
    longer = {size: np.zeros(len(ngrams.counts(size)), np.int64) for size in range(2, _LONGEST + 2)}
    found = []
    for size in reversed(longer):
        places, scores = _cohesive(scope, ngrams, size, allowed)
        counts = ngrams.counts(size)[places].astype(np.int64)
        is_whole = longer[size][places] <= _FRAGMENT_SHARE * counts
        words, counts = ngrams.words(size, places[is_whole]), counts[is_whole]
        if size <= _LONGEST:
            lists = as_lists(words.ravel().astype(np.int32), np.arange(len(words) + 1) * size)
            columns = [spell_ngrams(scope, words), counts, scores[is_whole], lists]
            rows = pa.table(columns, ["phrase", "count", "score", "words"])
            found.append(rows.filter(~hidden.are_in(words)))
        # Record each phrase's count for the shorter n-grams inside it. An n-gram of the extra
        # length is no phrase itself, so it marks only those of the longest length as fragments.
        for start, stop in combinations(range(size + 1), 2):
            if (2 if size <= _LONGEST else _LONGEST) <= stop - start < size:
                parts = ngrams.places(words[:, start:stop])
                np.maximum.at(longer[stop - start], parts[parts >= 0], counts[parts >= 0])
    best = scope.session.table("phrases.best", phrases=pa.concat_tables(found), limit=limit)
    ids, offsets = flattened(best["words"])
    punctuated = _count_across_punctuation(scope, corpus, Sequences(to_numpy(ids), offsets))
    counts = to_numpy(best["count"]) + punctuated
    return pa.table({"phrase": best["phrase"], "count": counts, "score": best["score"]})


def _count_across_punctuation(scope: Scope, corpus: Corpus, phrases: Sequences) -> Integers:
    """Count each phrase's occurrences that have punctuation inside, but lie within a sentence.

    They are no evidence for the phrase. But `kwic` and --phrases match them, so its count has them.
    """
    finder = Replacements(phrases, np.arange(len(phrases)))

    # A GAP stands between two clauses. Match the phrases with the gaps left out, and keep the
    # matches that had one inside and lie within one document.
    def across_clauses(batch: SegmentedBatch) -> tuple[Matches, int]:
        places = np.flatnonzero(batch.words != GAP)
        found = finder.all_matches(batch.words.take(places))
        firsts, lasts = places[found.firsts], places[found.lasts]
        spans_clauses = np.flatnonzero(lasts - firsts > found.lasts - found.firsts)
        is_inside = lie_between(batch.document_offsets, firsts[spans_clauses], lasts[spans_clauses])
        return found[spans_clauses[is_inside]], len(places)

    session, counts = scope.session, np.zeros(len(phrases), np.int64)
    parts, done = [np.zeros((3, 0), np.int64)], 0
    for found, tokens in session.resources.workers.map(across_clauses, corpus):
        parts.append(np.array([found.firsts + done, found.lasts + done, found.terms]))
        done += tokens
    matches = Matches(*np.hstack(parts))
    # Only the documents with such a match are read again, to see if it lies within a sentence.
    starts = offsets_of(scope.documents.lengths)
    owners = np.searchsorted(starts, matches.firsts, side="right") - 1

    def in_sentences(batch: pa.Table) -> Integers:
        rows = np.searchsorted(scope.documents.numbers, to_numpy(batch["number"]))
        own = np.flatnonzero((owners >= rows[0]) & (owners <= rows[-1]))
        # Turn positions among all the scope's tokens into positions in this batch.
        shifts = (flattened(batch["tokens"])[1][:-1] - starts[rows])[rows.searchsorted(owners[own])]
        some = Matches(
            matches.firsts[own] + shifts, matches.lasts[own] + shifts, matches.terms[own]
        )
        return some.terms[Sentences(batch, session.catalog.token_options).hold(None, some)]

    columns = columns_for_ends("sentence", session.catalog.segments)
    read = batches(session, scope.documents[np.unique(owners)], columns, "Counting")
    for terms in session.resources.workers.map(in_sentences, read, lambda each: each.nbytes):
        np.add.at(counts, terms, 1)
    return counts


def _clauses(scope: Scope) -> Corpus:
    """Read the scope's documents as tokens, cut into clauses at punctuation."""
    session = scope.session

    def prepared(documents: pa.Table) -> SegmentedBatch:
        tokens, offsets = flattened(documents["tokens"])
        clauses = clause_offsets(documents, session.catalog.token_options)
        return SegmentedBatch.of(to_numpy(tokens), clauses, offsets)

    read = batches(session, scope.documents, TEXT_COLUMNS, "Counting")
    workers = session.resources.workers
    return Corpus(workers.map(prepared, read, lambda each: each.nbytes), session.resources)


def _allowed_words(
    scope: Scope, frequency: Integers, min_count: int, hidden: HiddenTerms
) -> _AllowedWords:
    """Work out where each word may stand in a phrase.

    The stopwords of the index, and those of the corpus's languages, are the function words.
    """
    session = scope.session
    ids = np.flatnonzero(frequency >= max(min_count, 1))
    words = pc.utf8_lower(scope.lexicon.spell(ids))
    common = np.argsort(-frequency[ids], kind="stable")[:_COMMON_WORDS]
    spellings = words.take(common).to_pylist()
    listed = [*compress(spellings, are_stopwords(spellings, frequency[ids[common]]))]
    language = without_region(session.catalog.token_options.language)
    listed += stopwords_of(language) if language in languages() else ()
    listed += [word.lower() for word in scope.counting.stopwords]

    def by_id(flags: pa.ChunkedArray) -> Flags:
        marked = np.zeros(len(frequency), bool)
        marked[ids] = to_numpy(flags)
        return marked

    inside = by_id(pc.match_substring_regex(words, _BARE_WORD))
    inside &= ~by_id(pc.is_in(words, pc.utf8_lower(pa.array(hidden.terms, pa.string()))))
    at_end = inside & ~by_id(pc.is_in(words, pa.array(listed, pa.string())))
    at_start = at_end & by_id(pc.match_substring_regex(words, _SPELLED_OUT))
    return _AllowedWords(inside, at_end, at_start)


def _cohesive(
    scope: Scope, ngrams: Ngrams, size: int, allowed: _AllowedWords
) -> tuple[Integers, NDArray[np.float64]]:
    """Return the places and scores of the n-grams whose parts attract each other.

    Function words between two parts belong to neither: "bank of england" is "bank" with "england".
    """
    counts = ngrams.counts(size)
    words = ngrams.words(size, np.arange(len(counts)))
    is_content = allowed.at_end[words]
    may_be = allowed.at_start[words[:, 0]] & is_content[:, -1] & allowed.inside[words].all(axis=1)
    splits = []
    for left, right in combinations(range(size), 2):
        has_content_between = is_content[:, left + 1 : right].any(axis=1)
        adjoin = is_content[:, left] & is_content[:, right] & ~has_content_between
        places = np.flatnonzero(may_be & adjoin)
        # `r` and `c` are the counts of the left part and of the right part.
        r, c = (
            ngrams.counts(part.shape[1])[ngrams.places(part)].astype(float)
            for part in (words[places, : left + 1], words[places, right:])
        )
        splits.append(pa.table({"place": places, "count": counts[places], "r": r, "c": c}))
    scored = scope.session.table(
        "phrases.cohesive", splits=pa.concat_tables(splits), tokens=scope.documents.tokens
    )
    return to_numpy(scored["place"]), to_numpy(scored["score"])
