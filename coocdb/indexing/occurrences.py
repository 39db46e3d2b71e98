"""Finds the documents in which a term occurs, for `kwic` and for looking up a typed word.

A store has no inverted index, so this scans the stored tokens. Callers often need only the first
few documents, so the scan starts with a small range of them and goes on to ever larger ones.
"""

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
    """The documents that may hold a term: all that do, and perhaps a few others.

    They are those with a token that can start the term and a token that can end it. Iterating
    yields them for one range of the store after another, and a range is searched only when it is
    reached.
    """

    def __init__(self, session: Session, rules: TermRules, term: int) -> None:
        self._session, self._rules = session, rules
        firsts, lasts = rules.edges(np.array([term]))
        edges = [firsts] if np.array_equal(firsts, lasts) else [firsts, lasts]
        self._edge_tokens = [rules.sources(words) for words in edges]
        self._found: dict[tuple[int, int], Documents] = {}

    def __iter__(self) -> Iterator[Documents]:
        for bounds in _document_ranges(self._session):
            if bounds not in self._found:
                starting, *ending = (self._with_any(each, *bounds) for each in self._edge_tokens)
                self._found[bounds] = starting[starting.among(ending[0])] if ending else starting
            yield self._found[bounds]

    def _with_any(self, words: Integers, start: int, stop: int) -> Documents:
        """Return the documents numbered from `start` up to `stop` that hold any of these words."""

        def search(name: str, **wanted: object) -> Documents:
            return Documents.of(self._session.table(name, start=start, stop=stop, **wanted))

        # Greater ids are temporary, so no stored document has them.
        tokens = words[words < self._session.catalog.next_word].astype(np.int32)
        if not len(tokens):
            found = NONE
        elif len(tokens) == 1:
            found = search("documents.holding", word=int(tokens[0]))
        else:
            found = search("documents.holding_any", tokens=pa.table({"id": tokens}))
        if (supplied := self._rules.supplied) is None or not len(supplied):
            return found
        lemmas = supplied.filter(np.isin(supplied["id"], words))
        return Documents.union([found, search("documents.holding_lemmas", lemmas=lemmas)])


def occurs(session: Session, postings: Postings, rules: Rules, term: int) -> bool:
    """Say whether the term is counted anywhere, after stopwords and vocabulary are applied."""
    # The rules keep their terms and word lists. Default options spare finding sentences or tags.
    rules = replace(rules, options=CountingOptions())
    return any(
        (stream_of(batch, rules).words == term).any()
        for documents in postings
        for batch in growing(session, documents, columns_for([rules]))
    )


def growing(session: Session, documents: Documents, columns: list[str]) -> Iterator[pa.Table]:
    """Read documents in batches that start small, for callers that may need only the first few."""
    start, size = 0, _FIRST_BATCH
    while len(some := documents[start : start + size]):
        yield from (read(session, some[span], columns) for span in batch_spans(session, some))
        start, size = start + size, size * 8


def _document_ranges(session: Session) -> Iterator[tuple[int, int]]:
    """Cut the documents' numbers into ranges that start small and grow eightfold."""
    catalog, cuts, tokens = session.catalog, [0], _FIRST_STRETCH
    while 4 * tokens < catalog.tokens:
        cuts.append(catalog.next_document * tokens // catalog.tokens)
        tokens *= 8
    return pairwise([*cuts, catalog.next_document])
