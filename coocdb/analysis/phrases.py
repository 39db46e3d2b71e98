"""Finding the expressions that are worth counting as one term."""

from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.analysis.content_words import are_listed
from coocdb.counting.ngrams import Corpus, Ngrams, SegmentedBatch
from coocdb.counting.replacements import Matches, Replacements, Sequences, lie_between
from coocdb.counting.stream import GAP
from coocdb.counting.terms import Sentences
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.index import CountingOptions
from coocdb.queries.plan.hidden import Hidden
from coocdb.queries.plan.scope import Scope
from coocdb.queries.words import spelled
from coocdb.runtime.arrays import Flags, Integers, as_lists, flattened, numbers, offsets_of, pc
from coocdb.stopwords import languages, stopwords_of
from coocdb.storage.tables.documents import batches
from coocdb.text.clauses import clause_offsets
from coocdb.text.languages import without_region

_COLUMNS = ("tokens", "text", "given", "sentences")
_LONGEST = 4
_MIN_COUNT = 5
_COMMON_WORDS = 5000
_FRAGMENT_SHARE = 0.75  # of a run's occurrences that one longer expression may account for
# Tokens that were given, or split at whitespace, may be punctuation or have some at an edge.
_BARE_WORD = r"^[\pL\pN](?:.*[\pL\pN\pM])?$"
_SPELLED_OUT = r"\pL.|.\pL|\p{Lo}"


@dataclass(frozen=True)
class _Kinds:
    """What each word may do in a phrase, by its id."""

    inside: Flags
    at_end: Flags  # not a function word
    at_start: Flags  # nor a number or an initial


def phrases(scope: Scope, limit: int | None) -> pa.Table:
    corpus, tables = _clauses(scope), tables_for_questions(scope.session)
    hidden = Hidden(tables, tables.rules(CountingOptions()), scope.selection.hide)
    least = _MIN_COUNT if scope.selection.min_count is None else scope.selection.min_count
    kinds = _kinds(scope, corpus.frequency, least, hidden)
    # Runs of one word more show which of the longest are only a piece of some stock sentence.
    ngrams = Ngrams(corpus, _LONGEST + 1, least, lambda ids: np.flatnonzero(kinds.at_end.take(ids)))
    inside = {size: np.zeros(len(ngrams.counts(size)), np.int64) for size in range(2, _LONGEST + 2)}
    found = []
    for size in reversed(inside):
        places, scores = _cohesive(scope, ngrams, size, kinds)
        counts = ngrams.counts(size)[places].astype(np.int64)
        is_whole = inside[size][places] <= _FRAGMENT_SHARE * counts
        words, counts = ngrams.words(size, places[is_whole]), counts[is_whole]
        if size <= _LONGEST:
            rows = {"phrase": spelled(scope, words), "count": counts, "score": scores[is_whole]}
            rows["words"] = as_lists(
                words.ravel().astype(np.int32), np.arange(len(words) + 1) * size
            )
            found.append(pa.table(rows).filter(~hidden.are_in(words)))
        for start, stop in combinations(range(size + 1), 2):
            if (2 if size <= _LONGEST else _LONGEST) <= stop - start < size:
                parts = ngrams.places(words[:, start:stop])
                np.maximum.at(inside[stop - start], parts[parts >= 0], counts[parts >= 0])
    best = scope.session.table("phrases.best", phrases=pa.concat_tables(found), limit=limit)
    ids, offsets = flattened(best["words"])
    counts = numbers(best["count"]) + _punctuated(scope, corpus, Sequences(numbers(ids), offsets))
    return pa.table({"phrase": best["phrase"], "count": counts, "score": best["score"]})


def _punctuated(scope: Scope, corpus: Corpus, runs: Sequences) -> Integers:
    """How often each has punctuation inside, within a sentence. `kwic` and --phrases take those."""
    finder = Replacements(runs, np.arange(len(runs)))

    def across_clauses(batch: SegmentedBatch) -> tuple[Matches, int]:
        places = np.flatnonzero(batch.words != GAP)
        found = finder.all_matches(batch.words.take(places))
        firsts, lasts = places[found.firsts], places[found.lasts]
        is_parted = np.flatnonzero(lasts - firsts > found.lasts - found.firsts)
        is_inside = lie_between(batch.document_offsets, firsts[is_parted], lasts[is_parted])
        return found[is_parted[is_inside]], len(places)

    session, counts = scope.session, np.zeros(len(runs), np.int64)
    parts, done = [np.zeros((3, 0), np.int64)], 0
    for found, tokens in session.resources.workers.map(across_clauses, corpus):
        parts.append(np.array([found.firsts + done, found.lasts + done, found.terms]))
        done += tokens
    matches = Matches(*np.hstack(parts))
    starts = offsets_of(scope.documents.lengths)
    owners = np.searchsorted(starts, matches.firsts, side="right") - 1

    def in_sentences(batch: pa.Table) -> Integers:
        rows = np.searchsorted(scope.documents.numbers, numbers(batch["number"]))
        own = np.flatnonzero((owners >= rows[0]) & (owners <= rows[-1]))
        shifts = (flattened(batch["tokens"])[1][:-1] - starts[rows])[rows.searchsorted(owners[own])]
        some = Matches(
            matches.firsts[own] + shifts, matches.lasts[own] + shifts, matches.terms[own]
        )
        return some.terms[Sentences(batch, session.catalog.token_options).hold(None, some)]

    read = batches(session, scope.documents[np.unique(owners)], _COLUMNS, "Counting")
    for terms in session.resources.workers.map(in_sentences, read, lambda each: each.nbytes):
        np.add.at(counts, terms, 1)
    return counts


def _clauses(scope: Scope) -> Corpus:
    session = scope.session

    def prepared(documents: pa.Table) -> SegmentedBatch:
        tokens, offsets = flattened(documents["tokens"])
        clauses = clause_offsets(documents, session.catalog.token_options)
        return SegmentedBatch.of(numbers(tokens), clauses, offsets)

    read = batches(session, scope.documents, _COLUMNS, "Counting")
    workers = session.resources.workers
    return Corpus(workers.map(prepared, read, lambda each: each.nbytes), session.resources)


def _kinds(scope: Scope, frequency: Integers, least: int, hidden: Hidden) -> _Kinds:
    """Function words are the index's stopwords, and those of the corpus's languages."""
    session = scope.session
    ids = np.flatnonzero(frequency >= max(least, 1))
    words = pc.utf8_lower(scope.lexicon.spell(ids))
    common = np.argsort(-frequency[ids], kind="stable")[:_COMMON_WORDS]
    spellings = words.take(common).to_pylist()
    listed = [*compress(spellings, are_listed(spellings, frequency[ids[common]]))]
    language = without_region(session.catalog.token_options.language)
    listed += stopwords_of(language) if language in languages() else ()
    listed += [word.lower() for word in scope.options.stopwords]

    def by_id(flags: pa.ChunkedArray) -> Flags:
        marked = np.zeros(len(frequency), bool)
        marked[ids] = numbers(flags)
        return marked

    inside = by_id(pc.match_substring_regex(words, _BARE_WORD))
    inside &= ~by_id(pc.is_in(words, pc.utf8_lower(hidden.table["word"])))
    at_end = inside & ~by_id(pc.is_in(words, pa.array(listed, pa.string())))
    return _Kinds(inside, at_end, at_end & by_id(pc.match_substring_regex(words, _SPELLED_OUT)))


def _cohesive(
    scope: Scope, ngrams: Ngrams, size: int, kinds: _Kinds
) -> tuple[Integers, NDArray[np.float64]]:
    """The places and scores of the runs whose parts attract each other.

    Function words between two parts belong to neither: "bank of england" is "bank" with "england".
    """
    counts = ngrams.counts(size)
    words = ngrams.words(size, np.arange(len(counts)))
    is_content = kinds.at_end[words]
    may_be = kinds.at_start[words[:, 0]] & is_content[:, -1] & kinds.inside[words].all(axis=1)
    splits = []
    for left, right in combinations(range(size), 2):
        has_content_between = is_content[:, left + 1 : right].any(axis=1)
        adjoin = is_content[:, left] & is_content[:, right] & ~has_content_between
        places = np.flatnonzero(may_be & adjoin)
        r, c = (
            ngrams.counts(part.shape[1])[ngrams.places(part)].astype(float)
            for part in (words[places, : left + 1], words[places, right:])
        )
        splits.append(pa.table({"place": places, "count": counts[places], "r": r, "c": c}))
    scored = scope.session.table(
        "phrases.cohesive", splits=pa.concat_tables(splits), tokens=scope.documents.tokens
    )
    return numbers(scored["place"]), numbers(scored["score"])
