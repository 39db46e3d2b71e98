"""Telling a store of items, such as keywords or the goods in baskets, from one of running text."""

from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import MAIN


def counts_whole_lists(session: Session) -> bool:
    """Whether documents are supplied tokens, which `main` pairs wherever they stand."""
    return _sample_shows(session, "are_lists")


def holds_items(session: Session) -> bool:
    """Whether those lists hardly ever repeat a token, as tokenised text does."""
    return _sample_shows(session, "are_items")


def _sample_shows(session: Session, column: str) -> bool:
    counts_documents = session.catalog.index(MAIN).options.context == "document"
    return counts_documents and bool(session.table("documents.lists")[column][0].as_py())
