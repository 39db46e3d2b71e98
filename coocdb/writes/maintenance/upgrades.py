"""Upgrades a store that has an earlier format: in place for a change, or as a copy for reading.

This module handles the files and their locks. `migration.py` writes the new contents.
"""

import os
import shutil
import tempfile
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

from coocdb.errors import StoreError, notify
from coocdb.options.access import AccessOptions
from coocdb.runtime import descriptors
from coocdb.storage.file.attachment import attached
from coocdb.storage.file.database import Database, database_at
from coocdb.storage.file.paths import file_state, wal_path
from coocdb.storage.file.replacement import Replacement
from coocdb.storage.parquet import parts
from coocdb.storage.tables.catalog import FORMAT_VERSION, OldFormatError, load_catalog
from coocdb.writes.maintenance.migration import migrate


def upgrade(path: Path, access: AccessOptions) -> None:
    """Replace a store by one in the current format, unless another process has just done so."""
    if _replace_by_upgraded(path, path, access):
        notify(
            f"{path} was upgraded to format {FORMAT_VERSION}, "
            "which earlier versions of coocdb cannot open"
        )


class UpgradedCopy:
    """A temporary copy of a store in the current format, which `database` reads in its place.

    The copy is deleted by `delete`, or when nothing refers to this object any more.
    """

    def __init__(self, path: Path, access: AccessOptions) -> None:
        self._path = path
        try:
            file = Path(tempfile.mkdtemp(prefix="coocdb-")).resolve() / "store.duckdb"
            self.database = database_at(path, copy=file)
            self.delete = weakref.finalize(self, _delete, self.database, file.parent, os.getpid())
            with ExitStack() as on_failure:
                on_failure.callback(self.delete)
                with attached(path, write=False, wait=access.wait):  # no writer gets in
                    self._state = file_state(path)
                    _copy_with_log(path, file)
                _replace_by_upgraded(file, path, access)
                on_failure.pop_all()
        except OSError as error:
            raise StoreError(f"cannot upgrade a temporary copy of {path}: {error}") from error

    @property
    def is_current(self) -> bool:
        """Whether the store is still as it was when it was copied."""
        return file_state(self._path) == self._state


def _replace_by_upgraded(file: Path, store: Path, access: AccessOptions) -> bool:
    """Upgrade `file`, which is `store` or a copy of it. Return False if there was no need."""
    with Replacement.begin(file, access.wait) as new, ExitStack() as holding:
        with attached(file, write=False, wait=access.wait) as found, suppress(OldFormatError):
            load_catalog(found)  # this raises unless another process has upgraded the store
            return False
        # Attaching for writing clears the old log, which must not be replayed onto the new file.
        old = holding.enter_context(attached(file, write=True, wait=access.wait))
        old_parts = migrate(old, new.file, access, store)
        new.publish(access.wait, close_old=holding.close)
    if file == store:
        parts.delete_with_store(store, old_parts)
    return True


def _copy_with_log(path: Path, target: Path) -> None:
    with descriptors.reading(path) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    if os.path.lexists(wal_path(path)):
        shutil.copyfile(wal_path(path), wal_path(target))


def _delete(database: Database, folder: Path, process: int) -> None:
    if os.getpid() == process:  # a forked child leaves the copy to its parent
        database.release()
        shutil.rmtree(folder, ignore_errors=True)
