"""Attaches a store's file to a DuckDB instance, runs transactions on it, and detaches it again.

While a file is attached, DuckDB locks it: for this process alone if it is attached for writing,
and otherwise together with other readers. `database.py` decides when to attach and to detach.
"""

import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from coocdb.errors import Error, StoreError
from coocdb.options.access import AccessOptions
from coocdb.runtime.engine import connect, cursor_of, literal
from coocdb.runtime.progress import log
from coocdb.storage.cache import Cache
from coocdb.storage.file.diagnosis import damaged, explain, is_cut_short, missing, status_of
from coocdb.storage.file.locks import POLL_SECONDS, BackupLock, LockedError, Wait, WaitingRoom
from coocdb.storage.file.paths import FileState, check_name, delete_database, file_state, wal_path
from coocdb.storage.file.replacement import Replacement, is_being_replaced
from coocdb.storage.memory import MemoryLimit
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.catalog import Catalog, NewStore, load_catalog
from coocdb.storage.tables.counts import create_store

# A reader that may not write in the store's folder cannot signal that it waits. For its sake, a
# writer that is always busy pauses this often.
_LONGEST_WRITING_SECONDS = 10


@dataclass
class _Hold:
    """How the file is attached at present."""

    is_writable: bool
    is_new: bool = False  # whether the file was created for this
    inode: int = 0  # 0 where the file system has no such numbers
    lock: BackupLock | None = None
    since: float = 0


class Attachment:
    """A DuckDB instance, to which one store is attached from time to time.

    `path` is the store as users know it, or None for a store in memory. `file` is what is attached:
    the same file, or a temporary copy. Sessions may run side by side, but `open`, `detach` and
    `close` may be called only while there are none.
    """

    def __init__(self, path: Path | None, file: Path | None = None) -> None:
        self.path, self.file = path, file or path
        self.is_provisional = False  # created for a change that has not been committed yet
        self.retired: list[Part] = []  # the parts that the last commit left to be deleted
        self._place = str(path or "the store in memory")
        self._instance: Statements | None = None
        self._hold: _Hold | None = None
        self._catalog: Catalog | None = None  # as last committed, where that is known
        self._cache, self._memory_limit = Cache(), MemoryLimit(can_spill=path is not None)
        self._is_broken = False  # whether a commit or a rollback has failed
        # The file, as it was when it was last known not to be cut short.
        self._sound_inode = 0
        self._sound_state: FileState | None = None

    @property
    def is_attached(self) -> bool:
        return self._hold is not None

    @property
    def has_nothing_committed(self) -> bool:
        return self.is_provisional or not (self.file or self.is_attached)

    @property
    def is_due_to_pause(self) -> bool:
        hold = self._hold
        if not (hold and hold.is_writable and self.file):
            return False
        return time.monotonic() - hold.since > _LONGEST_WRITING_SECONDS

    def allows(self, write: bool) -> bool:
        """Return whether a session that reads, or one that writes, can be opened now."""
        hold = self._hold
        if not hold or self._is_broken or self._is_replaced(hold):
            return False
        return hold.is_writable or not write

    def keeps_others_waiting(self) -> bool:
        """Return whether another process waits for this one to detach the file."""
        hold = self._hold
        if not (hold and self.file):
            return False
        return WaitingRoom(self.file, hold.is_writable).is_anyone_kept_out()

    def is_newer_than(self, wait: Wait) -> bool:
        """Return whether the file was attached after a call began to wait."""
        return self._hold is not None and self._hold.since > wait.started

    def open(self, wait: Wait, write: bool, new_store: NewStore | None = None) -> None:
        """Attach the store anew and read its catalog. If there is no store, create `new_store`."""
        must_pause = self.is_due_to_pause
        self.detach()
        if must_pause:
            time.sleep(3 * POLL_SECONDS)
        try:
            hold = self.attach(wait, write, may_create=new_store is not None)
            self._catalog = load_catalog(self._statements)
            if self._catalog:
                self.clear_log()
            elif new_store:
                self.is_provisional = hold.is_new
                with closing(self.open_session()) as session:
                    session.rows("connection.begin_writing")
                    create_store(session, new_store.token_options, new_store.indexes)
                    session.rows("connection.commit")
                self._catalog = session.catalog
            else:
                raise missing(self.path)
        except BaseException:
            self.close()
            raise

    def attach(self, wait: Wait, write: bool, may_create: bool = False) -> _Hold:
        """Attach the file, whatever it holds, after waiting for other processes."""
        if file := self.file:
            check_name(file, write)
            room = WaitingRoom(file, write)
            hold = room.enter(wait, lambda: self._try_to_attach(file, write, may_create))
        else:
            self._statements.rows("connection.attach_to_write", path=literal(":memory:"))
            hold = _Hold(is_writable=True, is_new=True)
        hold.since = time.monotonic()
        self._hold = hold
        log.debug("Attached %s for %s", self._place, "writing" if write else "reading")
        return hold

    def detach(self) -> None:
        """Detach the file, but keep the instance and the cache for the next time."""
        if not (hold := self._hold):
            return
        if self._is_broken or self.is_provisional or self._is_replaced(hold):
            self.close()
            return
        try:
            self._statements.rows("connection.detach")
        except Error:  # as on a full disk; what was committed is safe in the log
            self.close()
        else:
            if self.file and hold.is_writable:
                self._sound_state = file_state(self.file)
        self._unlock()

    def close(self) -> None:
        """Close the instance in whatever state it is, and delete a provisional store."""
        instance, self._instance = self._instance, None
        if self.is_provisional and self.file:  # while it is still locked
            with suppress(OSError):
                delete_database(self.file)
        self.is_provisional = self._is_broken = False
        self._cache, self._memory_limit = Cache(), MemoryLimit(can_spill=self.path is not None)
        if instance:
            instance.close()
        self._unlock()

    def open_session(self) -> Session:
        with self._statements.translating():
            cursor = cursor_of(self._statements.connection)
        session = Session(
            cursor, self._place, self.path, self.file, self._cache, self._memory_limit
        )
        session.rows("connection.use")
        return session

    @contextmanager
    def transaction(self, session: Session, access: AccessOptions, write: bool) -> Iterator[None]:
        """Give a session a snapshot and its catalog. Commit its writes unless the block fails."""
        committed_parts = None
        try:
            known = self._catalog
            session.rows("connection.begin_writing" if write else "connection.begin_reading")
            if known is not self._catalog:  # another thread has begun to commit meanwhile
                known = None
            session.configure(known.copy() if known else self.catalog_of(session), access, write)
            stored_parts.locate(session)
            if write:
                committed_parts = session.catalog.parts
                stored_parts.begin_change(session)
            yield
        except BaseException:
            self._end(session, commit=False)
            if committed_parts is not None:
                stored_parts.clear_unfinished(session, committed_parts)
            raise
        try:
            self._end(session, commit=write)
        except BaseException:
            if self.is_provisional:  # otherwise only the next change can tell what was committed
                stored_parts.clear_unfinished(session, ())
            raise
        if write:
            stored_parts.clear_unfinished(session, session.catalog.parts)

    def catalog_of(self, session: Session) -> Catalog:
        if not (catalog := load_catalog(session)):
            raise missing(self.path)
        return catalog

    def checkpoint(self) -> None:
        self._statements.rows("connection.checkpoint")

    def clear_log(self) -> None:
        """Move a log that a crash left into the file, if that is attached for writing."""
        if self.file and self._hold and self._hold.is_writable and wal_path(self.file).exists():
            self._statements.rows("connection.clear_log")

    @property
    def _statements(self) -> Statements:
        if not self._instance:
            spill = os.fspath(Path(tempfile.gettempdir(), f"coocdb-{uuid.uuid4().hex}"))
            # Each row group is written once it is full, alongside the counting, not at the commit.
            connection = connect(temp_directory=spill, write_buffer_row_group_count=1)
            self._instance = Statements(connection, self._place)
        return self._instance

    def _end(self, session: Session, commit: bool) -> None:
        """Commit or roll back a session's transaction."""
        if session.is_inherited:
            return
        try:
            if commit:
                self._catalog = None
                session.rows("connection.commit")
                self._catalog, self.is_provisional = session.catalog, False
                self.retired = [part for part in session.catalog.parts if part.is_retired]
                log.debug("Committed to %s", self._place)
            else:
                session.appends.abandon()
                session.rows("connection.rollback")
        except BaseException as error:
            self._is_broken = self.file is not None  # a store in memory cannot be attached anew
            if commit or not isinstance(error, Error):  # closing the session rolls back too
                raise

    def _unlock(self) -> None:
        hold, self._hold, self._catalog = self._hold, None, None
        if hold and hold.lock:
            hold.lock.close()
            log.debug("Released %s", self._place)

    def _is_replaced(self, hold: _Hold) -> bool:
        """Return whether the file has been deleted, or another has been put in its place."""
        try:
            return self.file is not None and self.file.stat().st_ino != hold.inode
        except OSError:
            return True

    def _try_to_attach(self, file: Path, write: bool, may_create: bool) -> _Hold:
        """Attach the file, or a new empty one. Raise `LockedError` if it must be tried again."""
        if write and is_being_replaced(file):
            raise LockedError(must_stand_aside=True)  # the replacement may need the file first
        if status := status_of(file):
            return self._lock_and_attach(file, _Hold(write, inode=status.st_ino))
        if not may_create:
            raise missing(file)
        if not file.parent.is_dir():
            raise StoreError(f"cannot create {file}: its folder does not exist")
        # If it were created in place, a crash could leave what looks like a store cut short.
        with Replacement(file) as new:
            if status_of(file):
                raise LockedError(None)
            self._statements.rows("connection.attach_to_write", path=literal(os.fspath(new.file)))
            self._statements.rows("connection.detach")
            wal_path(file).unlink(missing_ok=True)
            new.publish(wait=0)
            return self._lock_and_attach(file, _Hold(write, is_new=True, inode=file.stat().st_ino))

    def _lock_and_attach(self, file: Path, hold: _Hold) -> _Hold:
        statements, write = self._statements, hold.is_writable
        if BackupLock.is_taken(file, write):
            raise LockedError
        name = "connection.attach_to_write" if write else "connection.attach_to_read"
        try:
            statements.rows(name, path=literal(os.fspath(file)))
        except StoreError as error:
            if self._is_replaced(hold):
                raise LockedError(None) from error
            raise explain(error, file, write) from error
        hold.lock = BackupLock(file, write)
        try:
            # Another process may have begun to replace the file before it was locked here.
            if self._is_replaced(hold) or (write and is_being_replaced(file)):
                raise LockedError(None)
            self._refuse_if_cut_short(file, hold)
        except BaseException:
            with suppress(StoreError):
                statements.rows("connection.detach")
            hold.lock.close()
            raise
        return hold

    def _refuse_if_cut_short(self, file: Path, hold: _Hold) -> None:
        """Test the file, unless it is known to be sound: the test can take longer than a call."""
        if hold.is_writable:
            is_known = file_state(file) == self._sound_state
        else:  # a reader harms nothing, so it tests each file only once
            is_known = hold.inode != 0 and hold.inode == self._sound_inode
        if not is_known and is_cut_short(self._statements, file):
            self._statements.rows("connection.never_write")
            raise damaged(file)
        self._sound_inode = hold.inode


@contextmanager
def attached(path: Path, write: bool, wait: float) -> Iterator[Session]:
    """Yield a session on a file of any format, with no transaction begun and no catalog loaded."""
    with closing(Attachment(path)) as attachment:
        attachment.attach(Wait(wait), write)
        attachment.clear_log()
        yield attachment.open_session()
