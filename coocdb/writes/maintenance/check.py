"""Comparing what a store holds with a fresh count of its tokens, and repairing the difference."""

from coocdb.counting.counter import IndexCounter, add_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.errors import StoreError, listed, notify
from coocdb.indexing.recount import recount
from coocdb.indexing.segment_ends import lacking_ends
from coocdb.indexing.terms import tables_for_questions
from coocdb.reports import CheckReport
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import Index, save_catalog
from coocdb.storage.tables.columns import FIELDS, Fields
from coocdb.storage.tables.counts import stored_cells, totals_of
from coocdb.storage.tables.documents import batches
from coocdb.storage.user_sql.slices import matching
from coocdb.writes.maintenance.indexes import rebuild


def check(session: Session, repair: bool) -> CheckReport:
    """Report what differs from a fresh count and, with `repair`, store the fresh values."""
    with session.memory.sharing():
        damaged_parts = _check_parts(session)
        _check_tokens(session)
        problems = _check_totals(session, repair) + _check_fields(session, repair)
        problems += _check_indexes(session, damaged_parts, repair)
    return CheckReport(problems, repaired=repair and bool(problems))


def _check_parts(session: Session) -> dict[Part, str]:
    """Return the damaged parts of cells with their faults, and warn of misplaced files.

    Cells can be counted again, but documents cannot. So a damaged part of documents is an error.
    """
    catalog, damaged = session.catalog, stored_parts.faults(session, thorough=True)
    if shared := stored_parts.sharing(session):
        raise StoreError(f"{session.place} is not safe: {shared}")
    for part, fault in damaged.items():
        if part.index is None:
            raise StoreError(fault)
    if catalog.live_parts and catalog.parts_folder != str(stored_parts.folder_of(session)):
        notify(
            f"plain DuckDB clients still look for this store's parts in {catalog.parts_folder}. "
            "`check --repair`, or any change, points them to where the store is now"
        )
    if strays := stored_parts.strays(session):
        notify(
            f"this store does not use {listed(map(str, strays))}. That may belong to another "
            "store that had its name, or to a backup, so coocdb leaves it to you to delete"
        )
    return damaged


def _check_tokens(session: Session) -> None:
    """Raise an error if what the counts are made from is damaged."""
    ((unspelled, doubled),) = session.rows("lexicon.faults")
    if unspelled or doubled:
        raise StoreError(
            f"{session.place} is damaged beyond a recount: {unspelled + doubled:,} words of its "
            "tokens are missing or stand twice. Add its documents to a new store"
        )
    for segment in session.catalog.segments:
        if lacking := len(lacking_ends(session, segment)):
            raise StoreError(
                f"{session.place} is damaged: {lacking:,} documents lack the ends of their "
                f"{segment}s. Define each index that needs them anew, with `index add --replace`"
            )


def _check_totals(session: Session, repair: bool) -> list[str]:
    catalog, (totals,) = session.catalog, session.rows("documents.totals")
    if totals == (catalog.documents, catalog.tokens):
        return []
    if repair:
        catalog.documents, catalog.tokens = totals
        save_catalog(session, catalog)
    return ["the totals of documents and tokens are wrong"]


def _check_fields(session: Session, repair: bool) -> list[str]:
    """Compare the stored tally of the fields' values with a fresh one."""
    difference = Fields()
    for batch in batches(session, matching(session), FIELDS):
        difference.count(batch)
    difference.tally.subtract(Fields.load(session).tally)
    if not any(difference.tally.values()):
        return []
    if repair:
        difference.apply(session)
    return ["the tally of the fields' values is wrong"]


def _check_indexes(session: Session, damaged_parts: dict[Part, str], repair: bool) -> list[str]:
    indexes, tables = session.catalog.indexes, tables_for_questions(session)
    counters = recount(session, matching(session), [tables.rules(each.options) for each in indexes])
    problems = []
    for index, counter in zip(indexes, counters, strict=True):
        found = [fault for part, fault in damaged_parts.items() if part.index == index.number]
        if not found and (faults := _differences(session, index, counter)):
            found = [f"index {index.name!r} has {' and '.join(faults)}"]
        problems += found
        if found and repair:
            rebuild(session, index)
    return problems


def _differences(session: Session, index: Index, fresh: IndexCounter) -> list[str]:
    """Describe how the cells, words and totals of an index differ from a fresh count."""
    difference = CellAccumulator(session.resources)
    for block in fresh.blocks():
        difference.add(-block.narrowed())
    add_cells(difference, stored_cells(session, index))
    cells = sum(map(len, difference.blocks("Comparing")))
    ((words,),) = session.rows("index.wrong_words", fresh=fresh.words(), index=index.key)
    wrong = {"cells": cells, "words": words, "total of units": int(fresh.units != index.units)}
    if not any(wrong.values()):
        (stored,) = session.rows("index.totals", index=index.key)
        wrong["total"] = int(stored != totals_of(session, index))
    return [f"{count:,} wrong {what}" for what, count in wrong.items() if count]
