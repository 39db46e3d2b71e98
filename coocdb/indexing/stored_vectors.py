"""Saves and loads the word vectors that `embed` keeps in a store.

The vectors outlive changes to the documents. They are then stale, and the view `vectors` hides
those of words that no document holds any more. For a term such as a stem, the store also lists the
tokens that it is made from, so that the view can tell.
"""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
import pyarrow as pa

from coocdb.errors import Error, notify
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.index import CountingOptions
from coocdb.results.vectors import Vectors
from coocdb.runtime.arrays import to_numpy, whole
from coocdb.runtime.engine import Sql
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import Catalog

_STORED_VECTORS = Slot["StoredVectors"]()


@dataclass(frozen=True)
class CorpusState:
    """The catalog's totals at one time, which tell later how much the documents have changed."""

    revision: int
    next_document: int
    documents: int
    tokens: int

    @classmethod
    def of(cls, catalog: Catalog) -> Self:
        return cls(catalog.revision, catalog.next_document, catalog.documents, catalog.tokens)

    def share_changed_since(self, earlier: "CorpusState") -> float:
        """Return the share of the documents, or if greater of the tokens, that has changed."""
        added = self.next_document - earlier.next_document
        removed = earlier.documents + added - self.documents
        return max(
            (added + removed) / max(self.documents, 1),
            abs(self.tokens - earlier.tokens) / max(self.tokens, 1),
        )


@dataclass(frozen=True)
class StoredVectors:
    vectors: Vectors
    made_from: CorpusState


def save_vectors(session: Session, vectors: Vectors, made_from: CorpusState) -> None:
    """Store vectors in place of any earlier ones."""
    table = vectors.to_arrow().append_column("place", pa.arange(0, len(vectors)))
    session.run("embedding.create", dimensions=Sql(vectors.dimensions))
    session.memory.raise_limit(4 * table.nbytes)
    session.run("embedding.insert_vectors", vectors=table)
    session.run(
        "embedding.insert_embedding",
        dimensions=vectors.dimensions,
        singular_values=vectors.singular_values.tolist(),
        settings=json.dumps(vectors.settings),
        **asdict(made_from),
    )
    if (counting := counting_of(vectors)).makes_terms:
        session.run(
            "embedding.insert_sources", sources=_tokens_of_terms(session, vectors.words, counting)
        )
    fit_vectors_view(session)


def counting_of(vectors: Vectors) -> CountingOptions:
    """Return the counting options with which the vectors were made."""
    return CountingOptions(**vectors.settings.get("counting", {}))


def fit_vectors_view(session: Session) -> None:
    """Define the view `vectors`, which hides words that no document holds any more.

    If the main index counts every word that has a vector, the view asks it which words remain.
    """
    if _has_vectors(session):
        all_counted = Sql(not session.rows("embedding.uncounted"))
        session.run("embedding.create_views", all_counted=all_counted)


def _tokens_of_terms(session: Session, terms: list[str], counting: CountingOptions) -> pa.Table:
    """Return each term (`word`) with each token (`source`) that it can be made from."""
    tables = tables_for_questions(session)
    steps = tables.rules(counting).terms.steps_back()
    ids = tables.lexicon.enter_words(terms).astype(np.int64)
    pairs = pa.table({"word": pa.array(terms, pa.string()), "id": ids})
    for results, words in steps:  # each step adds the ids that the known ones were made from
        step = pa.table({"id": results.astype(np.int64), "earlier": words.astype(np.int64)})
        earlier = pairs.join(step, "id", join_type="inner").select(["word", "earlier"])
        pairs = pa.concat_tables([pairs, earlier.rename_columns(["word", "id"])])
    return pa.table({"word": pairs["word"], "source": tables.lexicon.spell(to_numpy(pairs["id"]))})


def stored_vectors(session: Session) -> StoredVectors | None:
    """Return the vectors of the words that are still in the store, or None before `embed`."""
    if not _has_vectors(session):
        return None
    ((version, singular_values, settings, *state),) = session.rows("embedding.embedding")

    def load() -> StoredVectors:
        table = session.table("embedding.vectors")
        if len(hidden := session.table("embedding.hidden")):
            table = table.filter(~np.isin(table["place"], hidden["place"]))
        array = to_numpy(whole(table["vector"]).flatten()).reshape(len(table), len(singular_values))
        array.flags.writeable = False  # every caller shares it
        vectors = Vectors(array, table["word"].to_pylist(), singular_values, json.loads(settings))
        return StoredVectors(vectors, CorpusState(*state))

    return session.cache.get(_STORED_VECTORS, (version, session.catalog.revision), load)


def load_vectors(session: Session) -> Vectors:
    """Return the stored vectors, with a notice if the documents have changed since."""
    stored = stored_vectors(session)
    command = f"`coocdb embed {session.path}`" if session.path else "`store.embed()`"
    if stored is None:
        raise Error(f"{session.place} has no word vectors yet: {command} makes them")
    if stored.made_from.revision != session.catalog.revision:
        notify(f"the word vectors are stale, older than the documents: {command} refreshes them")
    return stored.vectors


def describe_vectors(session: Session) -> dict[str, Any] | None:
    """Return `stale`, `words`, `dimensions`, `made_at` and `settings` as JSON values, or None."""
    if not _has_vectors(session):
        return None
    info: dict[str, Any] = session.table("embedding.info").to_pylist()[0]
    made_at = datetime.fromtimestamp(info["made_at"], UTC).isoformat(timespec="seconds")
    return info | {"made_at": made_at, "settings": json.loads(info["settings"])}


def drop_removed_words(session: Session) -> None:
    """Delete the vectors that the `vectors` view only hides."""
    if _has_vectors(session):
        session.run("embedding.drop_removed_words")


def _has_vectors(session: Session) -> bool:
    return ("_embedding",) in session.rows("catalog.tables")
