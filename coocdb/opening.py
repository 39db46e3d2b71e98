"""Opens a store for a call of a `Store` method, even if it has an earlier format or is still empty.

A change first upgrades a store of an earlier format. A call that only reads never changes the file,
so it is answered from an upgraded copy. The code for upgrades is imported only when it is needed,
since it takes longer to load than a short call takes to run.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from coocdb.errors import NoStoreError, notify
from coocdb.options.access import AccessOptions
from coocdb.storage.file.database import Database, database_at
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import NewStore, OldFormatError

if TYPE_CHECKING:
    from coocdb.writes.maintenance.upgrades import UpgradedCopy


class Opener:
    """Chooses the database for each call: the store's own, or that of an upgraded copy."""

    def __init__(self, path: Path | None) -> None:
        self.database = database_at(path)
        self._copy: UpgradedCopy | None = None
        self._copying = threading.Lock()

    def check(self, access: AccessOptions) -> None:
        """Raise an error unless the file is a store that this version can open."""
        with suppress(OldFormatError), self.database.call(access, needs_sound_parts=False):
            pass

    @contextmanager
    def call(
        self,
        access: AccessOptions,
        write: bool,
        new_store: NewStore | None = None,
        needs_sound_parts: bool = True,
        is_dry_run: bool = False,
    ) -> Iterator[Session]:
        """Yield a session, as `Database.call` does. A dry run writes, but is then rolled back."""
        may_upgrade = (write and not is_dry_run) or self.database.is_in_transaction
        if is_dry_run and not may_upgrade:  # even attaching an old file for writing may change it
            with suppress(NoStoreError):
                self.database_to_read(access)
        copy = None if may_upgrade else self._current_copy()

        with ExitStack() as ending:

            def begin(database: Database) -> Session:
                call = database.call(access, write, new_store, needs_sound_parts)
                return ending.enter_context(call)

            try:
                session = begin(copy.database if copy else self.database)
            except OldFormatError:
                assert self.database.path
                if may_upgrade:
                    self._upgrade(self.database.path, access)
                else:
                    copy = self._make_copy(self.database.path, access)
                session = begin(copy.database if copy else self.database)
            except NoStoreError:
                if self.database.path or not new_store:
                    raise
                session = begin(_empty_database(new_store, access))
            yield session

    def database_to_read(self, access: AccessOptions) -> Database:
        """Return a database that holds the store's documents in the current format."""
        with self.call(access, write=False, needs_sound_parts=False):
            copy = self._current_copy()
        return copy.database if copy else self.database

    def close(self) -> None:
        """Detach the file, and delete the upgraded copy if there is one."""
        self.database.release()
        if copy := self._copy:
            self._copy = None
            copy.delete()

    def _current_copy(self) -> "UpgradedCopy | None":
        copy = self._copy
        if copy and not copy.is_current:
            copy = self._copy = None  # it is deleted when the calls that still read it have ended
        return copy

    def _upgrade(self, path: Path, access: AccessOptions) -> None:
        from coocdb.writes.maintenance.upgrades import upgrade

        upgrade(path, access)
        self._copy = None

    def _make_copy(self, path: Path, access: AccessOptions) -> "UpgradedCopy":
        from coocdb.writes.maintenance.upgrades import UpgradedCopy

        with self._copying:
            if not (copy := self._current_copy()):  # another thread may just have made one
                copy = self._copy = UpgradedCopy(path, access)
                notify(
                    f"{path} has an earlier format, so a temporary copy was upgraded for reading. "
                    "Any command that changes it, such as `coocdb compact`, upgrades it for good"
                )
            return copy


def _empty_database(new_store: NewStore, access: AccessOptions) -> Database:
    """Return a stand-in for a store in memory, whose first change has yet to settle its options."""
    database = Database(None)
    with database.call(access, write=True, new_store=new_store):
        return database
