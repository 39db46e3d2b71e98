"""Compacting a store, in place or into a copy.

DuckDB leaves deleted rows in its file, so only a new file is sure to be rid of them. Compacting
first deletes all that the store no longer needs, and then copies the rest into a new file.
"""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from coocdb.counting.counter import add_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.errors import BusyError, Error, OptionError, StoreError, listed
from coocdb.indexing.stored_vectors import drop_removed_words
from coocdb.indexing.updates import merge_deltas
from coocdb.options.access import AccessOptions
from coocdb.runtime.descriptors import is_duckdb_file, may_be_duckdb_file
from coocdb.runtime.engine import literal
from coocdb.storage.file.attachment import attached
from coocdb.storage.file.database import Database, database_at
from coocdb.storage.file.paths import wal_path
from coocdb.storage.file.replacement import Replacement
from coocdb.storage.parquet import parts, stored_parts
from coocdb.storage.parquet.part_files import write_documents
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.catalog import Catalog, listed_parts, save_catalog
from coocdb.storage.tables.counts import set_cells, stored_cells
from coocdb.storage.tables.documents import AS_GIVEN, batches, in_part, insert, measure_largest
from coocdb.storage.tables.lexicon import prune_words
from coocdb.storage.user_sql.slices import matching


def compact(database: Database, access: AccessOptions, is_copy: bool = False) -> None:
    """Rewrite a store in place. `is_copy` marks it as a copy that `compact_to` may refresh."""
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


def compact_to(database: Database, target: Path, access: AccessOptions, overwrite: bool) -> None:
    """Write a compact copy of a store as one file, and leave the store as it is.

    Only an earlier copy of the same store is replaced or, with `overwrite`, any store.
    """
    if target == database.path:
        raise OptionError("--to names the store itself: leave it out to compact in place")
    if not os.path.isdir(target.parent):  # noqa: PTH112 (Path raises for too long a name)
        raise OptionError(f"cannot write {target}: its folder does not exist")
    database_at(target).release()
    # The new file takes its permissions from this one.
    like = target if overwrite and os.path.lexists(target) else database.path
    # From here on, the target's writers wait. Its readers go on until the copy is ready.
    with Replacement.begin(target, access.wait, like) as new, ExitStack() as holding:
        with database.between_transactions(access), database.autocommitting(access) as session:
            _refuse_to_replace(target, session.catalog, access, overwrite)
            stored_parts.verify(session, thorough=True)
            _copy(session, new.file)
            if session.catalog.parts_folder is not None:
                _take_in_parts(session, new.file)
        compact(database_at(new.file), access, is_copy=True)
        old_parts = _lock_and_list_parts(target, access, holding) if overwrite else []
        wal_path(target).unlink(missing_ok=True)  # it must not be replayed onto the new file
        new.publish(access.wait, close_old=holding.close)
    # Delete the parts of the store that was overwritten, unless this store links to them.
    if not (database.path and parts.folder_of(database.path).resolve() == parts.folder_of(target)):
        parts.delete_with_store(target, old_parts)


def _copy(session: Session, file: Path) -> None:
    """Copy every table, view and macro of the store's file into a new `file`."""
    session.run("copying.attach_copy", path=literal(os.fspath(file)))
    try:
        with session.memory.sharing():
            session.run("copying.copy")
    finally:
        with suppress(Error):  # the copy is complete by now, or has failed already
            session.run("copying.detach_copy")


def _prune(session: Session) -> None:
    """Delete what only removed documents needed, and merge pending changes into the counts."""
    stored_parts.verify(session, thorough=True)  # or a rewrite would hide damage for good
    _rewrite_edited_parts(session)
    drop_removed_words(session)
    for index in session.catalog.indexes:
        merge_deltas(session, index)
    prune_words(session)
    session.run("documents.prune_calls")
    session.run("sources.prune", openings=Query("sources.opening_of"))
    save_catalog(session, session.catalog)


def _rewrite_edited_parts(session: Session) -> None:
    """Write each part that has tombstones again, with its documents as they are now."""
    if not (edited := [part for part in session.catalog.document_parts if part.is_edited]):
        return
    folder = stored_parts.work_folder(session)
    written = []
    for part in edited:
        documents = batches(session, in_part(session, part), [AS_GIVEN], "Rewriting")
        written.append(write_documents(folder, documents, datetime.now(UTC)))
    stored_parts.retire(session, edited)
    stored_parts.add(session, folder, [each.part for each in written if each])
    measure_largest(session)


def _finish_deleting(folder: Path, catalog: Catalog) -> None:
    """Delete the retired parts, or fail: they may hold what the user wants erased."""
    retired = [part for part in catalog.parts if part.is_retired]
    parts.delete(folder, retired)
    if left := [str(path) for part in retired if not parts.is_gone(path := folder / part.name)]:
        raise StoreError(
            f"the store is compacted, but what was removed may still be in {listed(left, 3)}, "
            "which could not be deleted. Delete that, or allow it and compact again"
        )


def _take_in_parts(source: Session, file: Path) -> None:
    """Move the documents and cells of the store's parts into `file`, a copy of its file."""
    with attached(file, write=True, wait=0) as copy:
        copy.rows("connection.begin_writing")
        catalog = replace(source.catalog.copy(), parts=(), parts_folder=None)
        copy.configure(catalog, source.access, writing=True)
        copy.run("parts.documents", rows=stored_parts.documents_in([]))
        copy.run("parts.drop")
        for batch in batches(source, matching(source), [AS_GIVEN], "Copying"):
            insert(copy, batch)
        for index in filter(source.catalog.cell_parts, catalog.indexes):
            cells = CellAccumulator(copy.resources)
            add_cells(cells, stored_cells(source, index))
            copy.run("parts.drop_base", index=index.key)
            set_cells(copy, index, cells.blocks())
        save_catalog(copy, catalog)
        copy.rows("connection.commit")
        copy.run("connection.checkpoint")


def _refuse_to_replace(
    target: Path, source: Catalog, access: AccessOptions, overwrite: bool
) -> None:
    """Raise an error unless the copy may take the place of whatever is at `target`.

    It may replace an empty file, or an earlier copy of `source` that nobody has changed. With
    `overwrite`, it may replace any writable store, even a damaged one.
    """
    if not os.path.lexists(target) or (target.is_file() and not target.stat().st_size):
        return
    refusal = f"--to will not overwrite {target}"
    if not may_be_duckdb_file(target):
        raise StoreError(f"{refusal}, which is not a coocdb store")
    if overwrite and not os.access(target, os.W_OK):
        raise StoreError(f"{refusal}, which is read-only")
    try:
        with attached(target, write=False, wait=access.wait) as session:
            is_store = ("_store",) in session.rows("catalog.tables")
            records = session.table("catalog.store").to_pylist() if is_store else []
    except BusyError:
        raise
    except StoreError as error:
        if overwrite and is_duckdb_file(target):  # it is damaged, as when a backup is restored
            return
        raise StoreError(f"{refusal} without --overwrite: {error}") from error
    if not (records and "format_version" in (found := records[0])):
        raise StoreError(f"{refusal}, which is a DuckDB database, but not a coocdb store")
    is_earlier = found["identity"] == source.identity and found["revision"] <= source.revision
    if not (overwrite or (is_earlier and found["is_copy"] and not wal_path(target).exists())):
        raise StoreError(
            f"{refusal}, which is not an earlier, unchanged copy of this store. "
            "If you no longer need it, give --overwrite"
        )


def _lock_and_list_parts(target: Path, access: AccessOptions, holding: ExitStack) -> list[Part]:
    """Wait until nobody uses a store, keep them out until `holding` closes, and list its parts."""
    try:
        return listed_parts(holding.enter_context(attached(target, write=True, wait=access.wait)))
    except BusyError:
        raise
    except StoreError:  # it is missing or damaged, so nobody uses it
        return []
