"""Finds the documents that are most like a stored one, or like a typed text.

`document_space.py` defines the similarity, and a quick upper bound for it. The search here takes
the bounds of all documents, a batch at a time, and the exact similarity of only the few that could
be among the best.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from coocdb.analysis.document_space import (
    Comparison,
    DocumentRows,
    QueryDocument,
    StoreSpace,
    in_batches,
)
from coocdb.analysis.word_vectors import vectors_for
from coocdb.errors import InputError, OptionError
from coocdb.matrices.rows import Floats
from coocdb.queries.plan.scope import Scope
from coocdb.results.vectors import Vectors
from coocdb.runtime.arrays import Flags, Integers, pc
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, id_hashes

_LIMIT = 20
# The first step scores this many documents for each row of the answer, and each later step this
# many times more.
_FIRST_CANDIDATES = 8
_MEMORY_PER_BATCH = 60 * 10**6  # --memory divided by this is how many batches are held at once
_CACHE_SHARE = 0.25  # of --memory
_SEARCHABLE = Slot["_SearchableDocuments"]()


@dataclass
class _SearchableDocuments:
    """A store's documents in batches. As many batches as memory allows stay ready to search."""

    vectors: Vectors
    space: StoreSpace
    batches: list[Documents]
    kept: dict[int, DocumentRows] = field(default_factory=dict)  # by the batch's position

    def visit(self, scope: Scope) -> Iterator[tuple[Integers, DocumentRows, Flags]]:
        """Yield each batch's document numbers, its rows, and which of them match --where."""
        session = scope.session
        matches = [np.ones(len(batch), bool) for batch in self.batches]
        if scope.selection.where is not None:
            is_match = np.zeros(session.catalog.next_document, bool)
            is_match[scope.documents.numbers] = True
            matches = [is_match[batch.numbers] for batch in self.batches]
        # The first batches are kept, as far as they fit. A token or a document takes about 8 bytes.
        sizes = np.cumsum([8 * (len(batch) + batch.tokens) for batch in self.batches])
        fits = sizes <= session.access.memory_bytes * _CACHE_SHARE
        wanted = [at for at, flags in enumerate(matches) if flags.any()]
        # A batch that will be kept is read whole. Of any other, only the matches are read.
        rows_to_read = {at: slice(None) if fits[at] else matches[at] for at in wanted}
        ready = self.kept.copy()  # because searches in other threads add to it
        missing = [self.batches[at][rows_to_read[at]] for at in wanted if at not in ready]
        fresh = self.space.map(self.space.rows, session, missing)
        for at, read in rows_to_read.items():
            rows = ready.get(at) or next(fresh)
            if fits[at]:
                self.kept[at] = rows
            yield self.batches[at].numbers[read], rows, matches[at][read]


def related(scope: Scope, id: str | None, text: str | None, limit: int | None) -> pa.Table:
    """Return the ids and similarities of the documents nearest to the document `id`, or `text`."""
    session = scope.session
    limit = _LIMIT if limit is None else limit
    itself = None if id is None else _with_id(session, id)
    searchable = _searchable(scope.whole_store())
    space = searchable.space
    if itself is None:
        tfidf = space.tfidf_of_terms(_terms_in(scope, text or ""))
    else:
        # `map` reads documents as TF-IDF rows, which here are all that is wanted.
        (tfidf,) = space.map(lambda tfidf: tfidf, session, [itself])
    if not tfidf.nnz:
        asked = "--text" if itself is None else f"the document {id!r}"
        raise InputError(f"{asked} has no word that is counted in {session.place}")
    left_out = -1 if itself is None else int(itself.numbers[0])
    best, scores = _nearest(scope, searchable, QueryDocument.of(space, tfidf), limit, left_out)
    found = session.table("related.ids", wanted=pa.table({"number": best}))
    ids = found["id"].take(pc.index_in(best, found["number"]))
    return pa.table({"id": ids, "similarity": scores.astype(float).round(6).clip(-1, 1)})


def _nearest(
    scope: Scope, searchable: _SearchableDocuments, query: QueryDocument, limit: int, left_out: int
) -> tuple[Integers, Floats]:
    """Return the numbers and similarities of the nearest documents, but for the one `left_out`.

    `floor` is the similarity of the last of the best so far. An exact similarity is computed
    only for a document whose upper bound reaches it, so the answer is still exact.
    """
    best, scores, floor = np.empty(0, np.int64), np.empty(0, np.float32), -np.inf
    visits = searchable.visit(scope) if limit else ()
    workers = scope.session.resources.workers
    comparisons = workers.map(lambda visit: (visit, Comparison(query, visit[1])), visits)
    # Of the batches in memory, those that share most words go first, to raise the floor early.
    at_a_time = 1 + scope.session.access.memory_bytes // _MEMORY_PER_BATCH
    rounds = iter(lambda: list(islice(comparisons, at_a_time)), [])
    ordered = (sorted(each, key=lambda pair: -pair[1].overlaps.max()) for each in rounds)
    for (documents, _, matches), compared in chain.from_iterable(ordered):
        bounds, step = compared.bounds, _FIRST_CANDIDATES * limit
        waiting = np.flatnonzero(matches & (bounds >= floor))
        waiting = waiting[documents[waiting] != left_out]
        # Score the documents with the highest bounds first, in ever larger steps. Each step may
        # raise the floor, and so rule out more of those that wait.
        while len(waiting := waiting[bounds[waiting] >= floor]):
            waiting = waiting[np.argsort(-bounds[waiting])]
            rows, waiting, step = waiting[:step], waiting[step:], _FIRST_CANDIDATES * step
            # Rounded, so that equal documents tie and come in the order in which they were added.
            scores = np.append(scores, compared.similarities(rows).round(6))
            best = np.append(best, documents[rows])
            order = np.lexsort((best, -scores))[:limit]
            best, scores = best[order], scores[order]
            floor = scores[-1] if len(best) == limit else floor
    return best, scores


def _searchable(scope: Scope) -> _SearchableDocuments:
    """Return the store's documents, ready to search. The open store keeps them for later calls."""
    session, vectors = scope.session, vectors_for(scope)
    # The cached value holds on to its vectors, so no other object can get their id meanwhile.
    key = scope.counting, scope.selection, session.access.memory_bytes, id(vectors)

    def prepare() -> _SearchableDocuments:
        space = StoreSpace(scope, vectors)
        return _SearchableDocuments(vectors, space, in_batches(scope.documents))

    return session.cached_until_change(_SEARCHABLE, key, prepare)


def _with_id(session: Session, id: str) -> Documents:
    """Return the one document that has this id, or raise an `InputError`."""
    (id_hash,) = id_hashes(pa.chunked_array([[id]])).to_pylist()
    found = Documents.of(session.table("related.with_id", id=id, id_hash=id_hash))
    if not len(found):
        raise InputError(f"--id: no document in {session.place} has the id {id!r}")
    return found


def _terms_in(scope: Scope, text: str) -> pa.Array:
    """Return a text's terms as spellings, since a cached space may have another call's ids."""
    try:
        return scope.lexicon.spell(scope.finder.terms_in(text))
    except UnicodeError as error:
        raise OptionError("--text is not valid Unicode") from error
