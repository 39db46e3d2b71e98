"""Chooses the word vectors for `related`, `cluster`, `shift` and plots, and answers `similar`.

A call uses either the vectors that `embed` stored, or temporary ones. Those are computed as `embed`
would compute them, but are kept only in memory.
"""

from collections.abc import Sequence

import pyarrow as pa

from coocdb.analysis.embed import prepare_embedding
from coocdb.errors import UnknownWordError, notify
from coocdb.indexing.stored_vectors import CorpusState, counting_of, load_vectors, stored_vectors
from coocdb.options.analysis import EmbedOptions, Metric
from coocdb.options.base import declared
from coocdb.options.index import TERM_STEPS, CountingOptions
from coocdb.options.query import ScopeOptions, SelectionOptions
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import first_known, select_words
from coocdb.results.vectors import Vectors
from coocdb.storage.cache import Slot

_NEIGHBOURS = 20
_QUICK_TOKENS = 3_000_000  # up to this size, missing vectors are quick to make for one call
# A call that gives one of these options says what its vectors must be computed from. The other
# selection options, and --stopwords by itself, only filter the answer.
_WHAT_TO_COUNT = {"index", "where", *declared(CountingOptions)} - {"stopwords"}
_TEMPORARY_VECTORS = Slot[Vectors]()


def vectors_for(scope: Scope, make_if_missing: bool = False) -> Vectors:
    """Return the vectors that a call should use: the stored ones, or else temporary ones.

    A large store without vectors is refused, since making them is slow, unless `make_if_missing`.
    """
    if scope.request.gives(*_WHAT_TO_COUNT) or scope.patterns:
        return _vectors_as_counted(scope)
    if stored := stored_vectors(scope.session):
        # Vectors of stems, for example, cannot serve an index that counts whole words.
        needs_temporary = counting_of(stored.vectors).term_steps != scope.counting.term_steps
    else:
        needs_temporary = make_if_missing or scope.session.catalog.tokens <= _QUICK_TOKENS
    if needs_temporary:
        return temporary_vectors(scope.with_options(ScopeOptions.of({})))
    return load_vectors(scope.session)  # warns of stale vectors, and raises if there are none


def _vectors_as_counted(scope: Scope) -> Vectors:
    """Return vectors of exactly the documents, options and patterns that the scope counts.

    The stored vectors serve only if they are up to date, and were counted in just that way.
    """
    stored = stored_vectors(scope.session)
    if stored and scope.selection.where is None and not scope.patterns:
        is_current = stored.made_from == CorpusState.of(scope.session.catalog)
        if is_current and counting_of(stored.vectors) == scope.counting:
            return stored.vectors
    filters = declared(SelectionOptions).keys() - _WHAT_TO_COUNT
    return temporary_vectors(scope.with_options(scope.request.without(*filters)))


def temporary_vectors(scope: Scope) -> Vectors:
    """Make vectors that are not stored. The open store keeps the latest for the next call."""
    session, request = scope.session, scope.request

    def make() -> Vectors:
        vectors = prepare_embedding(scope, EmbedOptions(from_scratch=True)).vectors()
        # Suggest `embed` only where a plain one would store these very vectors.
        if session.path and not request.given:
            command = f"`coocdb embed {session.path}`"
            notify(f"word vectors were made for this call: {command} keeps them")
        return vectors

    # The key has the counting options too, because an index of the same name may be a new one.
    key = request, scope.counting, tuple(scope.terms) if scope.patterns else ()
    return session.cached_until_change(_TEMPORARY_VECTORS, key, make)


def similar(
    scope: Scope, words: Sequence[str], minus: Sequence[str], metric: Metric, limit: int | None
) -> pa.Table:
    """Return the words nearest to the sum of these words' vectors, less those of `minus`."""
    if scope.request.gives(*_WHAT_TO_COUNT):
        vectors = vectors_for(scope)
        reason = "it is too rare for a vector in what this call counts"
    else:
        vectors = load_vectors(scope.session)
        reason = (
            "it is in the store, but was too rare for a vector or came after they were made. "
            "Run embed again, perhaps with a lower --min-count"
        )
    is_filtered = bool(scope.request.given)
    # Typed words must go through the steps that made the vectors' terms, such as stemming.
    if (steps := counting_of(vectors).term_steps) != scope.counting.term_steps:
        changes = dict(zip(TERM_STEPS, steps, strict=True))
        scope = scope.with_options(scope.request.replacing(**changes))
    words, minus = (_as_terms(scope, vectors, each) for each in (words, minus))
    among = select_words(scope).rows["word"].to_pylist() if is_filtered else None
    limit = _NEIGHBOURS if limit is None else limit
    try:
        return vectors.similar(words, minus=minus, metric=metric, among=among, limit=limit)
    except UnknownWordError as error:
        typed = error.word
    # A word has no vector. If it is not in the store at all, `about` raises with suggestions.
    if scope.about(typed).patterns:
        reason = "a phrase or a pattern has a vector only if --phrases or --synonyms counts it"
    raise UnknownWordError(typed, reason=reason)


def _as_terms(scope: Scope, vectors: Vectors, typed: Sequence[str]) -> Sequence[str]:
    """Replace each typed word with its term, where that term has a vector."""
    if not scope.counting.makes_terms:
        return typed
    known = vectors.word_index
    # A typed word stays as it is if it has no vector, so that the error names it. But if it is
    # spelled like another term that has one, it is replaced, or it would get that term's vector.
    return [
        term if term in known or word in known else word
        for word, term in zip(typed, first_known(scope.spellings(typed), known), strict=True)
    ]
