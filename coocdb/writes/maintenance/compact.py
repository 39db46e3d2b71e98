"""Rewriting a store's file, which is the only way to be rid of what was deleted from it."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from coocdb.counting.counter import add_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.errors import Error, OptionError, StoreError, listed
from coocdb.indexing.stored_vectors import drop_removed_words
from coocdb.indexing.updates import merge_deltas
from coocdb.options.access import AccessOptions
from coocdb.runtime.engine import literal
from coocdb.storage.file.attachment import attached
from coocdb.storage.file.database import Database, database_at
from coocdb.storage.file.paths import wal_path
from coocdb.storage.file.replacement import Replacement
from coocdb.storage.parquet import parts, stored_parts
from coocdb.storage.parquet.part_files import write_documents
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.catalog import Catalog, OldFormatError, save_catalog
from coocdb.storage.tables.counts import set_cells, stored_cells
from coocdb.storage.tables.documents import AS_GIVEN, batches, in_part, insert, measure_largest
from coocdb.storage.tables.lexicon import prune_words
from coocdb.storage.user_sql.slices import matching
from coocdb.writes.maintenance.upgrades import UpgradedCopy


def compact(database: Database, access: AccessOptions, is_copy: bool = False) -> None:
    if database.path is None:
        with database.between_transactions(access), database.call(access, write=True) as session:
            _prune(session)
        return
    with database.rewriting(database.path, access) as file:
        with database.call(access, write=True) as session:
            session.catalog.is_copy |= is_copy
            _prune(session)
        with database.autocommitting(access) as session:
            _copy(session, file)
    _finish_deleting(parts.folder_of(database.path), session.catalog)


def compact_to(database: Database, target: Path, access: AccessOptions) -> None:
    """Leave the store as it is, and make a compact copy of it."""
    if target == database.path:
        raise OptionError("--to names the store itself: leave it out to compact in place")
    if not os.path.isdir(target.parent):  # noqa: PTH112 (Path raises for too long a name)
        raise OptionError(f"cannot write {target}: its folder does not exist")
    with Replacement.begin(target, access.wait, like=database.path) as new:
        with database.between_transactions(access), database.autocommitting(access) as session:
            _refuse_to_overwrite(target, session.catalog, access)
            stored_parts.verify(session, thorough=True)
            _copy(session, new.file)
            if session.catalog.parts_folder is not None:
                _take_in_parts(session, new.file)
        compact(database_at(new.file), access, is_copy=True)
        new.publish(access.wait)


def _copy(session: Session, file: Path) -> None:
    session.run("copying.attach_copy", path=literal(os.fspath(file)))
    try:
        with session.memory.sharing():
            session.run("copying.copy")
    finally:
        with suppress(Error):  # the copy is complete by now, or has failed already
            session.run("copying.detach_copy")


def _prune(session: Session) -> None:
    stored_parts.verify(session, thorough=True)  # once rewritten, damage has a good checksum
    _rewrite_edited_parts(session)
    drop_removed_words(session)
    for index in session.catalog.indexes:
        merge_deltas(session, index)
    prune_words(session)
    session.run("documents.prune_calls")
    session.run("sources.prune", openings=Query("sources.opening_of"))
    save_catalog(session, session.catalog)


def _rewrite_edited_parts(session: Session) -> None:
    if not (edited := [part for part in session.catalog.document_parts if part.is_edited]):
        return
    folder = stored_parts.work_folder(session)
    documents = (batches(session, in_part(session, p), [AS_GIVEN], "Rewriting") for p in edited)
    written = [write_documents(folder, each, datetime.now(UTC)) for each in documents]
    stored_parts.retire(session, edited)
    stored_parts.add(session, folder, [each.part for each in written if each])
    measure_largest(session)


def _finish_deleting(folder: Path, catalog: Catalog) -> None:
    """Other changes may leave a retired part for later, but this one promises that it is gone."""
    retired = [part for part in catalog.parts if part.is_retired]
    parts.delete(folder, retired)
    if left := [str(path) for part in retired if not parts.is_gone(path := folder / part.name)]:
        raise StoreError(
            f"the store is compacted, but what was removed may still be in {listed(left, 3)}, "
            "which could not be deleted. Delete that, or allow it and compact again"
        )


def _take_in_parts(source: Session, file: Path) -> None:
    """Put into a copy of the store's file what lies in the store's parts."""
    with attached(file, write=True, wait=0) as copy:
        copy.rows("connection.begin_writing")
        catalog = replace(source.catalog.copy(), parts=(), parts_folder=None)
        copy.configure(catalog, source.access, writing=True)
        copy.run("parts.documents", rows=stored_parts.documents_in([]))
        copy.run("parts.drop")
        for batch in batches(source, matching(source), [AS_GIVEN], "Copying"):
            insert(copy, batch)
        for index in filter(source.catalog.cell_parts, catalog.indexes):
            tally = CellAccumulator(copy.resources)
            add_cells(tally, stored_cells(source, index))
            copy.run("parts.drop_base", index=index.key)
            set_cells(copy, index, tally.blocks())
        save_catalog(copy, catalog)
        copy.rows("connection.commit")
        copy.run("connection.checkpoint")


def _refuse_to_overwrite(target: Path, source: Catalog, access: AccessOptions) -> None:
    """Only an earlier copy of the same store is replaced."""
    if not os.path.lexists(target) or (target.is_file() and not target.stat().st_size):
        return
    try:
        found = _catalog_at(target, access)
    except Error as error:
        raise StoreError(f"--to will not overwrite {target}: {error}") from error
    is_earlier = found.identity == source.identity and found.revision <= source.revision
    if not (is_earlier and found.is_copy) or wal_path(target).exists():
        raise StoreError(
            f"--to will not overwrite {target}, which is not an earlier, unchanged copy of this "
            "store. If you no longer need it, delete it first"
        )


def _catalog_at(path: Path, access: AccessOptions) -> Catalog:
    """Read the catalog of a store of any format, and leave its file unchanged and detached."""
    database = database_at(path)
    try:
        with database.call(access) as session:
            return session.catalog
    except OldFormatError:
        copy = UpgradedCopy(path, access)
        with copy.database.call(access) as session:
            return session.catalog
    finally:
        database.release()
