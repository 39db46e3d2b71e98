"""Telling a store of items, such as keywords or the goods in baskets, from one of running text."""

from coocdb.arrays import numbers
from coocdb.db.catalog import MAIN
from coocdb.db.documents import batches
from coocdb.db.session import Session
from coocdb.db.slices import matching

_SAMPLE = 1000
_MOST_REPEATS = 0.02  # of the tokens. Even single sentences repeat several times as many


def counts_whole_lists(session: Session) -> bool:
    """Whether documents are supplied tokens, which `main` pairs wherever they stand."""
    if session.catalog.index(MAIN).options.context != "document":
        return False
    sample = batches(session, matching(session)[:_SAMPLE], ["given"])
    return all(numbers(batch["given"]).all() for batch in sample)


def holds_items(session: Session) -> bool:
    """Whether those lists are as good as sets, which tokenised text is not."""
    if not counts_whole_lists(session):
        return False
    documents = matching(session)[:_SAMPLE]
    repeats = 0
    for batch in batches(session, documents, ["tokens"]):
        repeats += sum(len(each) - len(set(each)) for each in batch["tokens"].to_pylist())
        if repeats > _MOST_REPEATS * documents.tokens:
            return False
    return True
