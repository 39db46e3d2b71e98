"""Supplies word vectors to the commands that read them, and answers `similar`."""

from collections.abc import Sequence
from dataclasses import replace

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
# The options that ask for vectors of other counts. --stopwords alone only filters the answer.
_OTHER_COUNTS = {"index", "where", *declared(CountingOptions)} - {"stopwords"}
_TEMPORARY_VECTORS = Slot[Vectors]()


def vectors_for(scope: Scope, make_if_missing: bool = False) -> Vectors:
    """Return the stored vectors if they suit the call, or else make temporary ones.

    A large store that has no vectors is refused, unless `make_if_missing`.
    """
    session, stored = scope.session, stored_vectors(scope.session)
    if scope.request.gives(*_OTHER_COUNTS) or scope.patterns:
        is_current = stored and stored.made_from == CorpusState.of(session.catalog)
        is_whole = scope.selection.where is None and not scope.patterns
        if stored and is_current and is_whole and counting_of(stored.vectors) == scope.counting:
            return stored.vectors
        request = scope.request.without(*declared(SelectionOptions).keys() - _OTHER_COUNTS)
        return temporary_vectors(scope.with_options(request))
    if stored:
        makes_them = counting_of(stored.vectors).steps != scope.counting.steps
    else:
        makes_them = make_if_missing or session.catalog.tokens <= _QUICK_TOKENS
    if makes_them:
        return temporary_vectors(scope.with_options(ScopeOptions.of({})))
    return load_vectors(session)  # this reports vectors that are stale or missing


def temporary_vectors(scope: Scope) -> Vectors:
    """Make vectors that are not stored. The open store keeps the latest for the next call."""
    session, request = scope.session, scope.request

    def make() -> Vectors:
        vectors = prepare_embedding(scope, EmbedOptions(from_scratch=True)).vectors()
        if session.path and not request.given:
            command = f"`coocdb embed {session.path}`"
            notify(f"word vectors were made for this call: {command} keeps them")
        return vectors

    # The key has the counting options too, because an index of the same name may be a new one.
    typed = tuple(scope.terms) if scope.patterns else ()
    key = replace(session.catalog, indexes=[]), request, scope.counting, typed
    return session.cache.get(_TEMPORARY_VECTORS, key, make, keep=not session.writing)


def similar(
    scope: Scope, words: Sequence[str], minus: Sequence[str], metric: Metric, limit: int | None
) -> pa.Table:
    """Return the words nearest to the sum of these words' vectors, less those of `minus`."""
    if scope.request.gives(*_OTHER_COUNTS):
        vectors = vectors_for(scope)
        reason = "it is too rare for a vector in what this call counts"
    else:
        vectors = load_vectors(scope.session)
        reason = (
            "it is in the store, but was too rare for a vector or came after they were made. "
            "Run embed again, perhaps with a lower --min-count"
        )
    selects = bool(scope.request.given)
    # Typed words must go through the steps that made the vectors' terms, such as stemming.
    if (steps := counting_of(vectors).steps) != scope.counting.steps:
        changes = dict(zip(TERM_STEPS, steps, strict=True))
        scope = scope.with_options(scope.request.replacing(**changes))
    words, minus = (_as_terms(scope, vectors, each) for each in (words, minus))
    among = select_words(scope).rows["word"].to_pylist() if selects else None
    limit = _NEIGHBOURS if limit is None else limit
    try:
        return vectors.similar(words, minus=minus, metric=metric, among=among, limit=limit)
    except UnknownWordError as error:
        typed = error.word
    if scope.about(typed).patterns:  # `about` refuses a word that is not in the store either
        reason = "only terms have vectors. To make it one, count with --phrases or --synonyms"
    raise UnknownWordError(typed, reason=reason)


def _as_terms(scope: Scope, vectors: Vectors, typed: Sequence[str]) -> Sequence[str]:
    """Replace each typed word with its term, where that term has a vector."""
    if not scope.counting.makes_terms:
        return typed
    known = vectors.word_index
    # A word that is spelled like another term must not get that term's vector.
    return [
        term if term in known or word in known else word
        for word, term in zip(typed, first_known(scope.spellings(typed), known), strict=True)
    ]
