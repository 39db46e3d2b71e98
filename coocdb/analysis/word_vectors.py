"""The word vectors that a reading call works from, stored or quickly made, and a word's nearest."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from coocdb.analysis.embed import prepare_embedding
from coocdb.errors import UnknownWordError, notify
from coocdb.indexing.stored_vectors import CorpusState, counting_of, load_vectors, stored_vectors
from coocdb.matrices.vectors import Vectors
from coocdb.options.analysis import EmbedOptions, Metric
from coocdb.options.base import declared
from coocdb.options.index import TERM_STEPS, CountingOptions
from coocdb.options.query import ScopeOptions, SelectionOptions
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import first_known
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session

_NEIGHBOURS = 20
_QUICK_TOKENS = 3_000_000
# Alone, `stopwords` only keeps words out of an answer.
_OTHER_PAIRS = {"index", "where", *declared(CountingOptions)} - {"stopwords"}
_UNSAVED_VECTORS = Slot[Vectors]()


def vectors_for(scope: Scope) -> Vectors:
    """A call that names its counts gets vectors of those, unsaved unless they are stored."""
    session = scope.session
    if scope.request.gives(*_OTHER_PAIRS) or scope.pattern_terms:
        is_whole = scope.selection.where is None and not scope.pattern_terms
        if is_whole and (stored := _stored_for(session, scope.options)):
            return stored
        return _unsaved(
            session, scope.request.without(*declared(SelectionOptions).keys() - _OTHER_PAIRS)
        )
    kept = stored_vectors(session)
    are_of_other_terms = kept and counting_of(kept.vectors).steps != scope.options.steps
    if not are_of_other_terms and (kept or session.catalog.tokens > _QUICK_TOKENS):
        return load_vectors(session)  # which says so if they are stale or missing
    return _unsaved(session, ScopeOptions.of({}))


def _stored_for(session: Session, counting: CountingOptions) -> Vectors | None:
    """The stored vectors, if they are current and of these very counts."""
    stored = stored_vectors(session)
    if stored is None or stored.made_from != CorpusState.of(session.catalog):
        return None
    return stored.vectors if counting_of(stored.vectors) == counting else None


def _unsaved(session: Session, request: ScopeOptions) -> Vectors:
    counting = Scope(session, request).options  # an index or a word list may have changed
    key = replace(session.catalog, indexes=[]), request, counting

    def embed() -> Vectors:
        vectors = prepare_embedding(session, EmbedOptions(from_scratch=True), request).vectors()
        if session.path and not request.given:
            notify(
                f"word vectors were made for this call: `coocdb embed {session.path}` keeps them"
            )
        return vectors

    return session.cache.get(_UNSAVED_VECTORS, key, embed, keep=not session.writing)


def _as_terms(scope: Scope, vectors: Vectors, typed: Sequence[str]) -> Sequence[str]:
    """Each word as the term that has a vector, or else as it was typed."""
    if not scope.options.makes_terms or all(word in vectors.word_index for word in typed):
        return typed
    ways = [[*terms, word] for terms, word in zip(scope.spellings(typed), typed, strict=True)]
    return first_known(ways, vectors.word_index)


def similar(
    scope: Scope, words: Sequence[str], minus: Sequence[str], metric: Metric, limit: int | None
) -> pa.Table:
    if scope.request.gives(*_OTHER_PAIRS):
        vectors = vectors_for(scope)
        reason = "it is too rare for a vector in what this call counts"
    else:
        vectors = load_vectors(scope.session)
        reason = (
            "it is in the store, but was too rare for a vector or came after they were made. "
            "Run embed again, perhaps with a lower --min-count"
        )
    selects = bool(scope.request.given)
    if (counting := counting_of(vectors)).steps != scope.options.steps:
        steps = dict(zip(TERM_STEPS, counting.steps, strict=True))
        scope = Scope(scope.session, scope.request.replacing(**steps))
    words, minus = (_as_terms(scope, vectors, each) for each in (words, minus))
    among = scope.select().rows["word"].to_pylist() if selects else None
    limit = _NEIGHBOURS if limit is None else limit
    try:
        return vectors.similar(words, minus=minus, metric=metric, among=among, limit=limit)
    except UnknownWordError as error:
        typed = error.word
    word = scope.word(typed)  # refuses a word that is not in the store either
    if word.id in scope.pattern_terms:
        reason = "only terms have vectors. To make it one, count with --phrases or --synonyms"
    raise UnknownWordError(typed, reason=reason)
