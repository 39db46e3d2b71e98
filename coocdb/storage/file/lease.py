"""The hold on a store's file, which DuckDB shares among readers or gives to one writer."""

import math
import os
import stat
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from coocdb.errors import Error, NoStoreError, StoreError
from coocdb.options.access import AccessOptions
from coocdb.runtime.descriptors import is_duckdb_file
from coocdb.runtime.engine import Failure, connect, cursor_of, failure_of, literal
from coocdb.runtime.progress import log
from coocdb.storage.cache import Cache
from coocdb.storage.file.drafts import Draft, clear_abandoned_draft
from coocdb.storage.file.locks import POLL_SECONDS, HeldError, SecondLock, Wait, is_held
from coocdb.storage.file.paths import FileState, check_name, delete_database, file_state, wal_path
from coocdb.storage.file.turns import Queue
from coocdb.storage.memory import MemoryLimit
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.catalog import Catalog, load_catalog

_HEADER_BYTES = 3 * 4096
# Where there is no queue to tell whether other processes wait, they get a turn this often.
_LONGEST_HOLD_SECONDS = 2


def missing(path: Path | None) -> NoStoreError:
    return NoStoreError(f"there is no store at {path}. Adding documents creates one")


@dataclass
class _Attachment:
    file: Path | None
    is_writable: bool
    inode: int | None = None
    is_new: bool = False  # whether attaching made it
    lock: SecondLock | None = None
    since: float = 0

    @property
    def is_replaced(self) -> bool:
        """Whether the file has been deleted, or another has been put in its place."""
        try:
            return self.file is not None and self.file.stat().st_ino != self.inode
        except OSError:
            return True


class Lease:
    """An instance of DuckDB, and the store while it is attached there.

    Sessions may run side by side. It is acquired, released and closed only while none is open.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.is_provisional = False  # made by a change that has not yet been committed
        self.retired: list[Part] = []  # by the last commit, and so to be deleted
        self._place = str(path or "the store in memory")
        self._instance: Statements | None = None
        self._attachment: _Attachment | None = None
        self._catalog: Catalog | None = None  # as last committed, where that is known
        self._cache = Cache()
        self._memory = MemoryLimit(can_spill=self.path is not None)
        self._whole_inode: int | None = None  # of a file that was found not to be cut short
        self._whole_state: FileState | None = None
        self._is_broken = False
        self._owes_pause = False

    @property
    def is_held(self) -> bool:
        return self._attachment is not None

    @property
    def has_nothing_committed(self) -> bool:
        return self.is_provisional or not (self.path or self.is_held)

    def is_wanted(self, asked_at: float = math.inf) -> bool:
        """Whether other processes should have a turn. Calls that waited for this one share it."""
        held = self._attachment
        if not (held and held.file) or asked_at < held.since:
            return False
        with closing(Queue(held.file, held.is_writable)) as queue:
            has_rivals = queue.has_rivals(only_ahead=False)
        if has_rivals is None and time.monotonic() - held.since > _LONGEST_HOLD_SECONDS:
            self._owes_pause = True
        return has_rivals or self._owes_pause

    def allows(self, write: bool) -> bool:
        if not (held := self._attachment) or held.is_replaced or self._is_broken:
            return False
        return held.is_writable or not write

    def acquire(
        self,
        file: Path | None,
        wait: Wait,
        write: bool,
        create: Callable[[Session], None] | None = None,
        may_recover: bool = False,
    ) -> None:
        """Attach the store anew and read its catalog, or create it."""
        self.release()
        if self._owes_pause:
            self._owes_pause = False
            time.sleep(3 * POLL_SECONDS)
        try:
            held = self.attach(file, wait, write, create is not None, may_recover)
            if catalog := load_catalog(self._statements):
                self._catalog = catalog
                if held.is_writable:
                    self.clear_log()
            elif create:
                self.is_provisional = held.is_new
                with closing(self.open_session()) as session:
                    session.rows("connection.begin_writing")
                    create(session)
                    session.rows("connection.commit")
                self._catalog = session.catalog
            else:
                raise missing(self.path)
        except BaseException:
            self.close()
            raise

    def release(self) -> None:
        """Detach the file, but keep the instance and the cache for the next time."""
        if not (held := self._attachment):
            return
        if self._is_broken or held.is_replaced:
            self.close()
            return
        try:
            self._statements.rows("connection.detach")
        except Error:  # what was committed is safe in the log, as on a full disk
            self.close()
        else:
            if held.file and held.is_writable:
                self._whole_state = file_state(held.file)
        self._unlock()

    def close(self) -> None:
        """Close the instance in whatever state it is. A provisional store is deleted."""
        instance, self._instance = self._instance, None
        if self.is_provisional and self.path:  # while the lock is still held
            with suppress(OSError):
                delete_database(self.path)
        self.is_provisional = self._is_broken = False
        self._cache, self._memory = Cache(), MemoryLimit(can_spill=self.path is not None)
        if instance:
            instance.close()
        self._unlock()

    def open_session(self) -> Session:
        with self._statements.translating():
            cursor = cursor_of(self._statements.connection)
        session = Session(cursor, self.path, self._place, self._cache, self._memory)
        session.rows("connection.use")
        return session

    @contextmanager
    def transaction(self, session: Session, access: AccessOptions, write: bool) -> Iterator[None]:
        """Give a session its snapshot. A writer's is committed unless the block fails."""
        committed = None
        try:
            known = self._catalog
            session.rows("connection.begin_writing" if write else "connection.begin_reading")
            if known is not self._catalog:  # a commit has begun meanwhile
                known = None
            session.configure(known.copy() if known else self.catalog_of(session), access, write)
            stored_parts.locate(session)
            if write:
                committed = session.catalog.parts
                stored_parts.begin_change(session)
            yield
        except BaseException:
            self._end(session, commit=False)
            if committed is not None:
                stored_parts.clear_unfinished(session, committed)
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
        if self.path and wal_path(self.path).exists():
            self._statements.rows("connection.clear_log")

    def attach(
        self,
        file: Path | None,
        wait: Wait,
        write: bool,
        may_create: bool = False,
        may_recover: bool = False,
    ) -> _Attachment:
        """Attach a file, or else a database in memory, waiting while others hold it."""
        if file is None:
            self._statements.rows("connection.attach_to_write", path=literal(":memory:"))
            held = _Attachment(None, is_writable=True, is_new=True)
        else:
            with closing(Queue(file, write)) as queue:
                attempt = partial(self._try_in_turn, queue, file, write, may_create, may_recover)
                held = wait.until_free(file, attempt)
        held.since = time.monotonic()
        self._attachment = held
        log.debug("Attached %s for %s", self._place, "writing" if held.is_writable else "reading")
        return held

    @property
    def _statements(self) -> Statements:
        if not self._instance:
            spill = os.fspath(Path(tempfile.gettempdir(), f"coocdb-{uuid.uuid4().hex}"))
            # Each row group is written once it is full, alongside the counting, not at the commit.
            connection = connect(temp_directory=spill, write_buffer_row_group_count=1)
            self._instance = Statements(connection, self._place)
        return self._instance

    def _end(self, session: Session, commit: bool) -> None:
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
            self._is_broken = self.path is not None  # a store in memory has no other instance
            if commit or not isinstance(error, Error):  # closing the session rolls back too
                raise

    def _unlock(self) -> None:
        held, self._attachment, self._catalog = self._attachment, None, None
        if held and held.lock:
            held.lock.close()
            log.debug("Released %s", self._place)

    def _try_in_turn(
        self, queue: Queue, file: Path, write: bool, may_create: bool, may_recover: bool
    ) -> _Attachment:
        check_name(file, write)
        if write and not clear_abandoned_draft(file):
            queue.close()  # whoever is rewriting the store needs a turn first
            raise HeldError
        queue.keep_place()
        if queue.has_rivals(only_ahead=True):
            raise HeldError
        write = write or (may_recover and _needs_recovery(file))
        try:
            return self._try_to_attach(file, write, may_create)
        except HeldError as error:
            # Only DuckDB knows of a plain client, which may stay for good. Others need not wait.
            if isinstance(error.__cause__, StoreError):
                queue.move_to_back()
            raise

    def _try_to_attach(self, file: Path, write: bool, may_create: bool) -> _Attachment:
        if inode := _inode(file):
            return self._attach_existing(file, _Attachment(file, write, inode))
        if not may_create:
            raise missing(file)
        if not file.parent.is_dir():
            raise StoreError(f"cannot create {file}: its folder does not exist")
        # Made in place, a file whose maker was killed could not be told from a store cut short.
        with Draft(file) as draft:
            if _inode(file):
                raise HeldError(None)
            self._statements.rows("connection.attach_to_write", path=literal(os.fspath(draft.file)))
            self._statements.rows("connection.detach")
            wal_path(file).unlink(missing_ok=True)
            draft.publish(wait=0)
            return self._attach_existing(file, _Attachment(file, write, _inode(file), is_new=True))

    def _attach_existing(self, file: Path, held: _Attachment) -> _Attachment:
        statements, write = self._statements, held.is_writable
        if is_held(file, write):
            raise HeldError
        name = "connection.attach_to_write" if write else "connection.attach_to_read"
        try:
            statements.rows(name, path=literal(os.fspath(file)))
        except StoreError as error:
            raise (HeldError(None) if held.is_replaced else _explained(error, file)) from error
        held.lock = SecondLock(file, write)
        try:
            # Between our looking at the file and locking it, another may have begun to replace it.
            if held.is_replaced or (write and not clear_abandoned_draft(file)):
                raise HeldError(None)
            # The test can take longer than a call. A reader harms nothing, so it tests a file once.
            state = file_state(file)
            is_known = state == self._whole_state if write else held.inode == self._whole_inode
            if not is_known and _is_cut_short(statements, file):
                statements.rows("connection.never_write")
                raise _damaged(file)
            self._whole_inode = held.inode
        except BaseException:
            with suppress(StoreError):
                statements.rows("connection.detach")
            held.lock.close()
            raise
        return held


@contextmanager
def attached(path: Path, write: bool, wait: float) -> Iterator[Session]:
    """A session with a lease of its own, outside any transaction and with no catalog loaded."""
    with closing(Lease(path)) as lease:
        lease.attach(path, Wait(wait), write)
        if write:
            lease.clear_log()
        yield lease.open_session()


def _needs_recovery(path: Path) -> bool:
    """Clear what a crash left. Returns whether it left a log, which only a writer clears."""
    has_log = clear_abandoned_draft(path) and os.path.lexists(wal_path(path))
    return has_log and os.access(path, os.W_OK) and not is_held(path, exclusive=True)


def _inode(path: Path) -> int | None:
    """None where there is no file, or an empty one such as `mktemp` leaves."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StoreError(f"cannot open {path}: {error.strerror}") from error
    if stat.S_ISDIR(status.st_mode):
        raise StoreError(f"{path} is a folder, not a store. The store comes first")
    if not stat.S_ISREG(status.st_mode):
        raise StoreError(f"{path} is a device or a pipe, not a store")
    if not status.st_size and os.path.lexists(wal_path(path)):
        raise _damaged(path)
    return status.st_ino if status.st_size else None


def _explained(error: StoreError, path: Path) -> Exception:
    """Why DuckDB would not attach a file."""
    if isinstance(error.__cause__, duckdb.ResourceInUseException):
        return HeldError("a DuckDB connection in this process")
    if failure_of(error) is Failure.LOCKED:
        return HeldError()
    if failure_of(error) is Failure.DAMAGED:
        with suppress(OSError):
            if is_duckdb_file(path):
                return _damaged(path)
        return StoreError(f"{path} is not a coocdb store, or is damaged")
    return StoreError(str(error))


def _is_cut_short(statements: Statements, path: Path) -> bool:
    """DuckDB would notice only on reading what is missing, and would write to it until then."""
    ((blocks, block_bytes),) = statements.rows("connection.blocks")
    present = (path.stat().st_size - _HEADER_BYTES) // block_bytes
    if present >= blocks:
        return False
    # A sound file may be this short too, since DuckDB trims the free blocks at its end.
    try:
        last = statements.rows("connection.last_metadata_block")
        for (table,) in statements.rows("connection.table_names"):
            last += statements.rows("connection.last_block_of", table=literal(table))
    except StoreError as error:
        if failure_of(error) is Failure.DAMAGED:
            return True
        raise
    return any(block >= present for (block,) in last)


def _damaged(path: Path) -> StoreError:
    return StoreError(
        f"{path} is damaged: part of it is missing or unreadable, as when a copy is cut short. "
        "Restore it from a backup, or delete it and add its documents again"
    )
