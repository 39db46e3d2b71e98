"""The documents nearest to a stored one or to a typed text."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from coocdb.analysis.document_space import Comparison, DocumentSpace, Points, Probe, in_groups
from coocdb.analysis.word_vectors import vectors_for
from coocdb.errors import InputError, OptionError
from coocdb.matrices.rows import Floats
from coocdb.matrices.vectors import Vectors
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Flags, Integers, pc
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, id_hashes

_LIMIT = 20
_FIRST_CANDIDATES = 8  # for each row of the answer
_MEMORY_PER_GROUP = 60 * 10**6  # of --memory, for each that waits its turn: ten times its size
_CACHE_SHARE = 0.25  # of --memory
_PLACED_DOCUMENTS = Slot["_PlacedDocuments"]()


@dataclass
class _PlacedDocuments:
    """A store's documents in groups, with the points of as many groups as memory allows."""

    vectors: Vectors
    space: DocumentSpace
    groups: list[Documents]
    points: dict[int, Points] = field(default_factory=dict)

    def visit(self, scope: Scope) -> Iterator[tuple[Integers, Points, Flags]]:
        """Documents' numbers and points, and which of them match --where."""
        matches = [np.ones(len(group), bool) for group in self.groups]
        if scope.selection.where is not None:
            is_match = np.zeros(scope.session.catalog.next_document, bool)
            is_match[scope.documents.numbers] = True
            matches = [is_match[group.numbers] for group in self.groups]
        ends = np.cumsum([8 * (len(group) + group.tokens) for group in self.groups])
        fits = ends <= scope.session.access.memory_bytes * _CACHE_SHARE
        wanted = [place for place, flags in enumerate(matches) if flags.any()]
        # A group that will be kept is placed whole; of any other, only the matches are.
        parts = {place: slice(None) if fits[place] else matches[place] for place in wanted}
        known = self.points.copy()  # other threads' searches add to them
        missing = [self.groups[place][parts[place]] for place in wanted if place not in known]
        placed = self.space.map(self.space.points, scope, missing)
        for place, part in parts.items():
            points = known.get(place) or next(placed)
            if fits[place]:
                self.points[place] = points
            yield self.groups[place].numbers[part], points, matches[place][part]


def related(scope: Scope, id: str | None, text: str | None, limit: int | None) -> pa.Table:
    session = scope.session
    limit = _LIMIT if limit is None else limit
    itself = None if id is None else _with_id(session, id)
    placed = _placed(Scope(session, scope.request.without("where")))
    if itself is None:
        query = _of_text(scope, placed.space, text or "")
    else:
        (query,) = placed.space.map(lambda wordings: wordings, scope, [itself])
    if not query.nnz:
        asked = "--text" if itself is None else f"the document {id!r}"
        raise InputError(f"{asked} has no word that is counted in {session.place}")
    left_out = -1 if itself is None else int(itself.numbers[0])
    best, scores = _nearest(scope, placed, Probe.of(placed.space, query), limit, left_out)
    found = session.table("related.ids", wanted=pa.table({"number": best}))
    ids = found["id"].take(pc.index_in(best, found["number"]))
    return pa.table({"id": ids, "similarity": scores.astype(float).round(6).clip(-1, 1)})


def _nearest(
    scope: Scope, placed: _PlacedDocuments, probe: Probe, limit: int, left_out: int
) -> tuple[Integers, Floats]:
    """Numbers and similarities. Only documents whose bound leaves them a chance are compared."""
    best, scores, floor = np.empty(0, np.int64), np.empty(0, np.float32), -np.inf
    visits = placed.visit(scope) if limit else ()
    workers = scope.session.resources.workers
    comparisons = workers.map(lambda visit: (visit, Comparison(probe, visit[1])), visits)
    # Starting where the most words are shared raises the floor early.
    at_a_time = 1 + scope.session.access.memory_bytes // _MEMORY_PER_GROUP
    rounds = iter(lambda: list(islice(comparisons, at_a_time)), [])
    ordered = (sorted(each, key=lambda group: -group[1].overlaps.max()) for each in rounds)
    for (documents, _, matches), compared in chain.from_iterable(ordered):
        bounds, step = compared.bounds, _FIRST_CANDIDATES * limit
        waiting = np.flatnonzero(matches & (bounds >= floor))
        waiting = waiting[documents[waiting] != left_out]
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


def _placed(scope: Scope) -> _PlacedDocuments:
    session, vectors = scope.session, vectors_for(scope)
    memory = session.access.memory_bytes
    # The cached value holds on to its vectors, so no other object can get their id meanwhile.
    key = replace(session.catalog, indexes=[]), scope.options, scope.selection, memory, id(vectors)

    def place() -> _PlacedDocuments:
        return _PlacedDocuments(vectors, DocumentSpace(scope, vectors), in_groups(scope.documents))

    return session.cache.get(_PLACED_DOCUMENTS, key, place, keep=not session.writing)


def _with_id(session: Session, id: str) -> Documents:
    (id_hash,) = id_hashes(pa.chunked_array([[id]])).to_pylist()
    found = Documents.of(session.table("related.with_id", id=id, id_hash=id_hash))
    if not len(found):
        raise InputError(f"--id: no document in {session.place} has the id {id!r}")
    return found


def _of_text(scope: Scope, space: DocumentSpace, text: str) -> csr_array:
    try:
        ids = scope.terms_in(text)
    except UnicodeError as error:
        raise OptionError("--text is not valid Unicode") from error
    return space.of_terms(scope.lexicon.spell(ids))
