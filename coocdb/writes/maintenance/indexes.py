"""Adding, rebuilding and dropping a store's indexes, and checking the options given for them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from coocdb.errors import OptionError
from coocdb.indexing import updates
from coocdb.indexing.recount import recount, refuse_missing_annotations
from coocdb.indexing.segment_ends import store_ends
from coocdb.indexing.stored_vectors import fit_vectors_view
from coocdb.indexing.terms import TermTables, forget_unused_terms
from coocdb.options.index import CountingOptions, TokenOptions, differences
from coocdb.storage.session import Session
from coocdb.storage.tables import counts
from coocdb.storage.tables.catalog import MAIN, Index, save_catalog
from coocdb.storage.tables.documents import counts_whole_lists
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.storage.user_sql.slices import matching

_TAKEN_BY_DUCKDB = ("coocdb", "coocdb_copy", "memory", "temp", "system")
_BUILT_IN_SCHEMAS = ("information_schema", "pg_catalog")


def refuse_other_options(session: Session, keywords: Mapping[str, Any]) -> None:
    """Refuse token or counting options that differ from those of an existing store."""
    tokens, main = session.catalog.token_options, session.catalog.index(MAIN).options
    asked = replace(TokenOptions(), **vars(tokens) | TokenOptions.given(keywords))
    if difference := differences(tokens, asked):
        raise OptionError(
            f"{session.place} was created with {difference}. Token options are fixed, and even "
            "`index add` counts the stored tokens: for other tokens, make another store"
        )
    given = CountingOptions.given(keywords)
    if difference := differences(main, replace(main, **given)):
        raise OptionError(
            f"{session.place} counts with {difference}. To count in another way too, "
            "use `coocdb index add` (add_index in Python)"
        )


def new_options(session: Session, keywords: Mapping[str, Any]) -> CountingOptions:
    """Return the counting options of a new index: the defaults, overridden by `keywords`.

    In a store of baskets, the default context is the document, since items have no order.
    """
    by_document = not CountingOptions.chooses_context(keywords) and counts_whole_lists(session)
    return CountingOptions(context="document" if by_document else "window").overridden(keywords)


def add_index(
    session: Session,
    name: str,
    options: CountingOptions,
    may_replace: bool,
    fill: Callable[[Session, Index], None],
) -> None:
    """Create an index, or define one anew, and count into it with `fill`, here or on a cluster."""
    indexes = session.catalog.indexes
    existing = next((each for each in indexes if each.name.lower() == str(name).lower()), None)
    if existing and not may_replace:
        raise OptionError(
            f"there is an index {name!r} already. "
            "Define it anew with --replace, or choose another name"
        )
    if not existing:
        _check_name(session, name)
    if session.catalog.documents:
        refuse_missing_annotations(session, options)
    if existing:
        forget_unused_terms(session, [each.options for each in indexes if each is not existing])
        counts.redefine_index(session, existing, options)
    fill(session, existing or counts.create_index(session, name, options))
    if existing:
        fit_vectors_view(session)


def rebuild(session: Session, index: Index) -> None:
    """Empty an index, and count all the stored documents into it."""
    store_ends(session)
    tables = TermTables(Lexicon(session))
    tables.learn_stored(index.options)
    (counter,) = recount(session, matching(session), [tables.rules(index.options)])
    counts.clear(session, index)
    updates.apply(session, index, counter)
    save_catalog(session, session.catalog)


def drop_index(session: Session, name: str) -> None:
    """Drop an index, with the stems, lemmas and lists that only it used."""
    index = session.catalog.index(name)
    if index.name == MAIN:
        raise OptionError("every store has the index 'main', so it cannot be dropped")
    counts.drop_index(session, index)
    forget_unused_terms(session, [each.options for each in session.catalog.indexes])
    save_catalog(session, session.catalog)


def _check_name(session: Session, name: str) -> None:
    """Refuse a name that cannot be the SQL schema of an index."""
    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d_]\w*", name):
        raise OptionError(
            f"an index's name is also its SQL schema: use letters, digits and _, "
            f"starting with a letter, not {name!r}"
        )
    # A plain client calls the database by the file's stem, and would confuse it with the schema.
    stem = session.path.name.partition(".")[0].lower() if session.path else ""
    if name.lower() in (stem, *_TAKEN_BY_DUCKDB, *_BUILT_IN_SCHEMAS):
        raise OptionError(f"in SQL, {name!r} already names a database or a schema: choose another")
