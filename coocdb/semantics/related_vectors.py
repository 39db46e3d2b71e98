"""The word vectors that related, cluster and plot work from: the stored ones, or quick new ones."""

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
# New documents are placed well by old vectors, so a small change is not worth a notice.
_NOTABLE_CHANGE = 0.2
_OTHER_PAIRS = {"where", "context", "window", "direction", "weighting", "boundary"}


def vectors_for(session: Session, keywords: Mapping[str, Any]) -> Vectors:
    """A call that asks for other pairs than the store's gets vectors of its own, unsaved."""
    given = {name: value for name, value in keywords.items() if value is not None}
    state = CorpusState.of(session.catalog)
    if given.keys() & _OTHER_PAIRS:
        chosen = {name: given[name] for name in ("index", "where") if name in given}
        return _unsaved(session, CountingOptions.given(given) | chosen)
    if stored := stored_vectors(session):
        is_recent = state.share_changed_since(stored.made_from) < _NOTABLE_CHANGE
        return stored.vectors if is_recent else load_vectors(session)
    if state.tokens > _QUICK_TOKENS:
        return load_vectors(session)  # which says how to get them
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
