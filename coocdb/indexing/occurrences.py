"""Finding the documents in which a term occurs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from coocdb.counting.rules import Rules, columns_for, stream_of
from coocdb.counting.terms import TermRules
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Integers
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import NONE, Documents, batch_spans, read

_FIRST_BATCH = 32
_FIRST_STRETCH = 1_000_000  # tokens


class Postings:
    """At least the documents that have a term: those with a word to start it and to end it.

    Iterating gives them by stretches of the store, each searched only when it is first reached.
    """

    def __init__(self, session: Session, rules: TermRules, term: int) -> None:
        self._session, self._rules = session, rules
        firsts, lasts = rules.edges(np.array([term]))
        edges = [firsts] if np.array_equal(firsts, lasts) else [firsts, lasts]
        self._sources = [rules.sources(words) for words in edges]
        self._found: dict[tuple[int, int], Documents] = {}

    def __iter__(self) -> Iterator[Documents]:
        for stretch in _stretches(self._session):
            if stretch not in self._found:
                found, *ending = (self._with_any(each, *stretch) for each in self._sources)
                self._found[stretch] = found[found.among(ending[0])] if ending else found
            yield self._found[stretch]

    def _with_any(self, sources: Integers, start: int, stop: int) -> Documents:
        def search(name: str, **wanted: object) -> Documents:
            return Documents.of(self._session.table(name, start=start, stop=stop, **wanted))

        tokens = sources[sources < self._session.catalog.next_word].astype(np.int32)
        if not len(tokens):
            found = NONE
        elif len(tokens) == 1:
            found = search("documents.holding", word=int(tokens[0]))
        else:
            found = search("documents.holding_any", tokens=pa.table({"id": tokens}))
        if (supplied := self._rules.supplied) is None or not len(supplied):
            return found
        lemmas = supplied.filter(np.isin(supplied["id"], sources))
        return Documents.union([found, search("documents.holding_lemmas", lemmas=lemmas)])


def occurs(session: Session, holders: Postings, rules: Rules, term: int) -> bool:
    """Whether the word lists let the term through anywhere."""
    rules = replace(rules, options=CountingOptions())
    return any(
        (stream_of(batch, rules).words == term).any()
        for documents in holders
        for batch in growing(session, documents, columns_for([rules]))
    )


def growing(session: Session, documents: Documents, columns: list[str]) -> Iterator[pa.Table]:
    """Batches that start small, for callers that may need only the first few documents."""
    start, size = 0, _FIRST_BATCH
    while len(some := documents[start : start + size]):
        yield from (read(session, some[span], columns) for span in batch_spans(session, some))
        start, size = start + size, size * 8


def _stretches(session: Session) -> Iterator[tuple[int, int]]:
    """Ranges of documents' numbers, which start small as those batches do."""
    catalog, cuts, tokens = session.catalog, [0], _FIRST_STRETCH
    while 4 * tokens < catalog.tokens:
        cuts.append(catalog.next_document * tokens // catalog.tokens)
        tokens *= 8
    return pairwise([*cuts, catalog.next_document])
