"""Finding the documents in which a term occurs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coocdb.arrays import Integers
from coocdb.counting.stream import Rules, stream_of
from coocdb.counting.terms import TermRules
from coocdb.db.documents import NONE, Documents, batch_spans, columns_for, read
from coocdb.db.session import Session
from coocdb.options.index import CountingOptions

_FIRST_BATCH = 32


def holding(session: Session, rules: TermRules, term: int) -> Documents:
    """At least the documents that have the term: those with a word to start it and to end it."""
    firsts, lasts = rules.edges(np.array([term]))
    found = _with_any(session, rules, firsts)
    if np.array_equal(firsts, lasts):
        return found
    return found[found.among(_with_any(session, rules, lasts))]


def occurs(session: Session, documents: Documents, rules: Rules, term: int) -> bool:
    """Whether the word lists let the term through anywhere in these documents."""
    rules = replace(rules, options=CountingOptions())
    return any(
        (stream_of(batch, rules).words == term).any()
        for batch in growing(session, documents, columns_for([rules]))
    )


def growing(session: Session, documents: Documents, columns: list[str]) -> Iterator[pa.Table]:
    """Batches that start small, for callers that may need only the first few documents."""
    start, size = 0, _FIRST_BATCH
    while len(some := documents[start : start + size]):
        yield from (read(session, some[span], columns) for span in batch_spans(session, some))
        start, size = start + size, size * 8


def _with_any(session: Session, rules: TermRules, words: Integers) -> Documents:
    sources = rules.sources(words)
    tokens = pa.table({"id": sources[sources < session.catalog.next_word].astype(np.int32)})
    if not len(tokens):
        found = NONE
    elif len(tokens) == 1:
        found = Documents.of(session.table("documents.holding", word=tokens["id"][0].as_py()))
    else:
        found = Documents.of(session.table("documents.holding_any", tokens=tokens))
    if rules.supplied is None or not len(rules.supplied):
        return found
    lemmas = rules.supplied.filter(np.isin(rules.supplied["id"], sources))
    with_lemmas = Documents.of(session.table("documents.holding_lemmas", lemmas=lemmas))
    return Documents.union([found, with_lemmas])
