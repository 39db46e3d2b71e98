"""The word vectors that a reading call works from: the stored ones, or quick new ones."""

from collections.abc import Mapping
from typing import Any

from coocdb.errors import notify
from coocdb.matrices.vectors import Vectors
from coocdb.options.counting import CountingOptions
from coocdb.options.embedding import EmbedOptions
from coocdb.semantics.embedding import prepare_embedding
from coocdb.storage.session import Session
from coocdb.storage.vectors import CorpusState, load_vectors, stored_vectors

_QUICK_TOKENS = 3_000_000
_OTHER_PAIRS = {"where", "context", "window", "direction", "weighting", "boundary"}


def asks_for_other_pairs(keywords: Mapping[str, Any]) -> bool:
    return any(keywords.get(name) is not None for name in _OTHER_PAIRS)


def vectors_for(session: Session, keywords: Mapping[str, Any]) -> Vectors:
    """A call that asks for other pairs than the store's gets vectors of its own, unsaved."""
    if asks_for_other_pairs(keywords):
        chosen = {name: keywords.get(name) for name in ("index", "where")}
        return _unsaved(session, CountingOptions.given(keywords) | chosen)
    if session.catalog.tokens > _QUICK_TOKENS or stored_vectors(session):
        return load_vectors(session)  # which says so if they are stale or missing
    return _unsaved(session, {})


def _unsaved(session: Session, keywords: dict[str, Any]) -> Vectors:
    key = session.catalog.identity, CorpusState.of(session.catalog), repr(keywords)
    known_key, vectors = session.cache.get("unsaved vectors", (None, None))
    if isinstance(vectors, Vectors) and known_key == key:
        return vectors
    vectors = prepare_embedding(session, EmbedOptions(from_scratch=True), keywords).vectors()
    if session.path and not keywords:
        notify(f"word vectors were made for this call: `coocdb embed {session.path}` keeps them")
    if not session.writing:  # a transaction may be undone, and its revision given out again
        session.cache["unsaved vectors"] = key, vectors
    return vectors
