"""Comparing what a store holds with a fresh count of its tokens, and repairing the difference."""

from coocdb.counting.counter import IndexCounter, add_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.errors import StoreError, listed, notify
from coocdb.indexing.recount import recount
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
    with session.memory.sharing():
        return _check(session, repair)


def _check(session: Session, repair: bool) -> CheckReport:
    catalog, tables = session.catalog, tables_for_questions(session)
    damaged = _damaged_cell_parts(session)
    ((unspelled, doubled),) = session.rows("lexicon.faults")
    if unspelled or doubled:
        raise StoreError(
            f"{session.place} is damaged beyond a recount: {unspelled + doubled:,} words of its "
            "tokens are missing or stand twice. Add its documents to a new store"
        )
    problems = []
    (totals,) = session.rows("documents.totals")
    if totals != (catalog.documents, catalog.tokens):
        problems.append("the totals of documents and tokens are wrong")
    if wrong_fields := _wrong_fields(session):
        problems.append("the tally of the fields' values is wrong")
        if repair:
            wrong_fields.apply(session)
    rules = [tables.rules(index.options) for index in catalog.indexes]
    counters = recount(session, matching(session), rules)
    for index, counter in zip(catalog.indexes, counters, strict=True):
        found = [fault for part, fault in damaged.items() if part.index == index.number]
        if not found and (faults := _faults(session, index, counter)):
            found = [f"index {index.name!r} has {' and '.join(faults)}"]
        problems += found
        if found and repair:
            rebuild(session, index)
    if repair and problems:
        catalog.documents, catalog.tokens = totals
        save_catalog(session, catalog)
    return CheckReport(problems, repaired=repair and bool(problems))


def _damaged_cell_parts(session: Session) -> dict[Part, str]:
    """Only those can be made again, so a damaged part of documents is an error."""
    catalog, damaged = session.catalog, stored_parts.faults(session, thorough=True)
    for fault in (fault for part, fault in damaged.items() if part.index is None):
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


def _wrong_fields(session: Session) -> Fields | None:
    """What the stored tally lacks."""
    fresh = Fields()
    for batch in batches(session, matching(session), FIELDS):
        fresh.count(batch)
    fresh.tally.subtract(Fields.load(session).tally)
    return fresh if any(fresh.tally.values()) else None


def _faults(session: Session, index: Index, fresh: IndexCounter) -> list[str]:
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
