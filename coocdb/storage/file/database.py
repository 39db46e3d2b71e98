"""Shares one store among the threads of a process.

Every call of a `Store` method runs inside `Database.call`, which gives it a `Session`: a DuckDB
cursor with a snapshot of the store. These are the rules:

- Any number of threads read at once. Each reading call has its own session, and sees the last
  commit.
- One thread at a time is the *writer*. All its calls share one session and one transaction, until
  its outermost call or `transaction` block ends.
- An attached file locks other processes out. So the file is attached when a call needs it, and is
  detached once it has been idle for a moment, or as soon as another process waits for it.
- A writer that is always busy also detaches it every few seconds, to give other processes a turn.
- The file is attached, detached or replaced only while no session is open.

`attachment.py` does the attaching and committing, and `locks.py` the waiting for other processes.
"""

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from coocdb.errors import StoreError
from coocdb.options.access import AccessOptions
from coocdb.runtime import forks
from coocdb.storage.file.attachment import Attachment
from coocdb.storage.file.diagnosis import missing
from coocdb.storage.file.locks import POLL_SECONDS, Wait
from coocdb.storage.file.replacement import Replacement
from coocdb.storage.parquet import parts, stored_parts
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import NewStore
from coocdb.storage.user_sql.sandbox import stoppable

_IDLE_SECONDS = 0.25
# Even a call with `wait=0` gives another thread this long to attach the file for both of them.
_ATTACHING_SECONDS = 0.5

_databases: "weakref.WeakValueDictionary[Path, Database]" = weakref.WeakValueDictionary()
_databases_lock = threading.Lock()


def database_at(path: Path | None, copy: Path | None = None) -> "Database":
    """Return this process's one `Database` for a file, or a new one in memory if `path` is None.

    A process can attach a file only once, so all its `Store`s on one path must share a database.
    With `copy`, that temporary file is attached in place of the store at `path`.
    """
    if path is None:
        return Database(None)
    with _databases_lock:
        return _databases.setdefault(copy or path, Database(path, copy))


@dataclass
class _Transaction:
    """The writer's transaction."""

    ending: ExitStack  # on exit, commits or rolls back, and closes the session
    session: Session | None = None  # opened by the first call
    open_calls: int = 0
    has_failed: bool = False


class Database:
    """Hands out sessions on one store, by the rules above."""

    def __init__(self, path: Path | None, copy: Path | None = None) -> None:
        self.path, self._copy = path, copy
        self._attachment = Attachment(path, copy)
        self._transaction: _Transaction | None = None  # only the writer uses it
        # This guards the attributes below, and wakes the waiting threads when they change.
        self._state = threading.Condition()
        self._writer: int | None = None  # a thread's id
        self._sessions: dict[Session, int] = {}  # the open ones, each with its thread's id
        self._is_exclusive = False  # whether a thread keeps new sessions from opening
        self._is_rewriting = False  # whether the file must stay attached until it is replaced
        self._is_watched = False  # whether `_release_when_idle` is running
        self._last_used = 0.0

    @property
    def is_in_transaction(self) -> bool:
        """Whether this thread is inside a call that writes, or inside a `transaction` block."""
        return self._writer == threading.get_ident() and self._transaction is not None

    @contextmanager
    def call(
        self,
        access: AccessOptions,
        write: bool = False,
        new_store: NewStore | None = None,
        needs_sound_parts: bool = True,
    ) -> Iterator[Session]:
        """Yield the session for one call. A writer creates `new_store` if there is no store yet.

        With `needs_sound_parts`, the call is refused if a Parquet file of the store is damaged.
        """
        if write or self.is_in_transaction:
            opening = self._writer_call(access, write, new_store)
        else:
            opening = self._snapshot_session(access, Wait(access.wait), write=False)
        with opening as session, stoppable(session):
            try:
                if needs_sound_parts:
                    stored_parts.verify(session)
                yield session
            finally:
                session.call_cache.clear()

    @contextmanager
    def transaction(self, access: AccessOptions) -> Iterator[None]:
        """Make this thread's calls in a block one transaction, which begins with the first call."""
        with self._writer_transaction(Wait(access.wait)) as transaction:
            try:
                yield
            except BaseException:
                transaction.has_failed = True
                raise

    def release(self) -> None:
        """Detach the file, unless a thread is using it."""
        with self._state:
            if self.path and not (self._sessions or self._is_exclusive or self._is_rewriting):
                self._attachment.detach()

    # What `compact` needs, since it works on the file as a whole

    @contextmanager
    def between_transactions(self, access: AccessOptions) -> Iterator[None]:
        """Keep other threads from changing the store during a block of several transactions."""
        if self.is_in_transaction:
            raise StoreError("a store cannot be compacted inside a transaction")
        with self._as_writer(Wait(access.wait)):
            try:
                yield
            finally:
                self.release()

    @contextmanager
    def autocommitting(self, access: AccessOptions) -> Iterator[Session]:
        """Yield a session outside any transaction, which can read the store and write a copy."""
        with self._attached_session(Wait(access.wait), write=False) as session:
            session.configure(self._attachment.catalog_of(session), access, writing=False)
            stored_parts.locate(session)
            stored_parts.verify(session)
            yield session

    @contextmanager
    def rewriting(self, path: Path, access: AccessOptions) -> Iterator[Path]:
        """Yield the path of a temporary file, which replaces the store's file after the block."""
        with self.between_transactions(access):
            if not os.path.lexists(path):
                raise missing(path)
            self.release()  # Another process may be compacting, and needs the file to finish.
            with Replacement.begin(path, access.wait) as replacement:
                try:
                    self._is_rewriting = True
                    yield replacement.file
                    wait = Wait(access.wait)
                    self._outlast_open_sessions(wait)
                    with self._exclusively(wait):
                        # The old file's log must not be replayed onto the new file.
                        self._attachment.checkpoint()
                        replacement.publish(access.wait, close_old=self._attachment.close)
                finally:
                    self._is_rewriting = False

    # The writer

    @contextmanager
    def _writer_call(
        self, access: AccessOptions, write: bool, new_store: NewStore | None
    ) -> Iterator[Session]:
        """Yield the session of this thread's transaction, and note whether the call spoils it."""
        wait, is_nested = Wait(access.wait), self.is_in_transaction
        with self._writer_transaction(wait) as transaction:
            if transaction.has_failed:
                raise StoreError("an earlier call in this transaction failed, so it is undone")
            if write and transaction.open_calls:
                raise _changed_while_read()
            if not transaction.session:
                transaction.session = transaction.ending.enter_context(
                    self._snapshot_session(access, wait, True, new_store)
                )
            session, earlier_writes = transaction.session, transaction.session.writes
            transaction.open_calls += 1
            try:
                yield session
            except BaseException:
                # A `transaction` block may catch the error and go on, but only if the call has
                # written nothing and DuckDB has not aborted the transaction.
                has_written = write and session.writes > earlier_writes
                transaction.has_failed = True  # in case the check below is interrupted
                if is_nested and not has_written:
                    transaction.has_failed = session.is_aborted()
                raise
            finally:
                transaction.open_calls -= 1

    @contextmanager
    def _writer_transaction(self, wait: Wait) -> Iterator[_Transaction]:
        """Yield this thread's transaction. If it has none, become the writer and start one."""
        if self.is_in_transaction and self._transaction:
            yield self._transaction
            return
        with self._as_writer(wait):
            try:
                with ExitStack() as ending:
                    transaction = self._transaction = _Transaction(ending)
                    yield transaction
                    if transaction.has_failed:
                        raise StoreError(
                            "a call in this transaction failed, so none of it was kept"
                        )
            except BaseException:
                if self._attachment.is_provisional:  # a first change that fails leaves no store
                    with self._state:
                        self._attachment.close()
                self.release()
                raise
            finally:
                self._transaction = None

    @contextmanager
    def _as_writer(self, wait: Wait) -> Iterator[None]:
        """Make this thread the writer during a block, once no other thread is."""
        thread = threading.get_ident()
        with self._state:
            if thread in self._sessions.values():  # it would wait for its own session to end
                raise _changed_while_read()
            self._wait_until(lambda: self._writer in (None, thread), wait)
            before, self._writer = self._writer, thread
        try:
            yield
        finally:
            with self._state:
                self._writer = before
                self._state.notify_all()

    # Sessions, and the attachment that they share

    @contextmanager
    def _snapshot_session(
        self, access: AccessOptions, wait: Wait, write: bool, new_store: NewStore | None = None
    ) -> Iterator[Session]:
        """Yield a new session that has begun a DuckDB transaction, and end that after the block."""
        with (
            self._attached_session(wait, write, new_store) as session,
            self._attachment.transaction(session, access, write),
        ):
            yield session

    @contextmanager
    def _attached_session(
        self, wait: Wait, write: bool, new_store: NewStore | None = None
    ) -> Iterator[Session]:
        """Yield a new session, after attaching the file anew if that is needed."""
        if write and not self._attachment.allows(write):
            self._outlast_open_sessions(wait)
        with ExitStack() as closing:
            with ExitStack() as exclusive:
                with self._state:
                    if self._may_share_attachment(wait, write):
                        session = self._open_session(closing)
                    else:
                        session = None
                        exclusive.enter_context(self._exclusively(wait))
                if session is None:
                    # This may wait for other processes, so it must not hold `_state`.
                    self._attachment.open(wait, write, new_store)
                    session = self._open_session(closing)
            yield session

    def _may_share_attachment(self, wait: Wait, write: bool) -> bool:
        """Return whether a new session can use the file as it is attached now."""
        attachment = self._attachment
        if threading.get_ident() in self._sessions.values():
            return True  # a read inside another read, which keeps the file attached anyway
        self._wait_until(lambda: not self._is_exclusive, wait, at_least=_ATTACHING_SECONDS)
        if not write and attachment.has_nothing_committed:
            raise missing(self.path)
        if not attachment.allows(write):
            return False
        if self._is_rewriting or any(session.writing for session in self._sessions):
            return True  # the change keeps the file anyway, so a reader delays nobody
        if attachment.is_newer_than(wait):
            return True  # it was attached while this call waited, so this is the call's own turn
        if attachment.is_due_to_pause and not self._sessions:
            return False  # it is time to give other processes a turn
        return not attachment.keeps_others_waiting()

    def _open_session(self, closing: ExitStack) -> Session:
        with self._state:
            session = self._attachment.open_session()
            closing.callback(self._close_session, session)
            self._sessions[session] = threading.get_ident()
        return session

    def _close_session(self, session: Session) -> None:
        try:
            session.close()
        finally:
            retired: list[parts.Part] = []
            with self._state:
                self._sessions.pop(session, None)
                self._last_used = time.monotonic()
                self._state.notify_all()
                if self.path and not self._sessions:
                    # No snapshot is left that could still read the parts that a commit retired.
                    retired, self._attachment.retired = self._attachment.retired, []
                    if not self._is_watched:
                        threading.Thread(target=self._release_when_idle, daemon=True).start()
                        self._is_watched = True
            if retired:
                parts.delete(stored_parts.folder_of(session), retired)

    def _release_when_idle(self) -> None:
        """Detach the file when it is idle or wanted. This thread ends if a session opens first."""
        with self._state:
            while self._attachment.is_attached and not self._sessions:
                self._state.wait(POLL_SECONDS)
                is_idle = time.monotonic() - self._last_used > _IDLE_SECONDS
                if is_idle or self._attachment.keeps_others_waiting():
                    self.release()
            self._is_watched = False

    # Waiting for other threads

    @contextmanager
    def _exclusively(self, wait: Wait) -> Iterator[None]:
        """Keep new sessions from opening during a block, which starts when the open ones end."""
        with self._state:
            self._wait_until(lambda: not self._is_exclusive, wait, at_least=_ATTACHING_SECONDS)
            self._is_exclusive = True
        try:
            self._wait_until(lambda: not self._sessions, wait)
            yield
        finally:
            with self._state:
                self._is_exclusive = False
                self._state.notify_all()

    def _outlast_open_sessions(self, wait: Wait) -> None:
        """Wait for the sessions that are open now, while still letting new ones open.

        A writer does this before `_exclusively`, or one long read would hold up all short ones.
        """
        with self._state:
            open_now = set(self._sessions)
            self._wait_until(lambda: open_now.isdisjoint(self._sessions), wait)

    def _wait_until(self, is_ready: Callable[[], bool], wait: Wait, at_least: float = 0) -> None:
        """Wait for a condition, or raise `BusyError`.

        `at_least` is given when waiting for a thread that attaches the file. That thread may
        itself be waiting for another process.
        """
        with self._state:
            if not self._state.wait_for(is_ready, max(wait.remaining, at_least)):
                holder = "another thread or process" if at_least else "another thread"
                raise wait.busy_error(self.path, holder)


def _changed_while_read() -> StoreError:
    return StoreError(
        "a store cannot be changed inside a call that is still reading it. "
        "Read the whole result first, as `sql` does"
    )


def _release_all() -> None:
    for database in list(_databases.values()):
        database.release()


def _start_over_in_child() -> None:
    """Reset each database after a fork, since its threads and locks belong to the parent."""
    global _databases_lock
    _databases_lock = threading.Lock()
    for database in list(_databases.values()):
        vars(database).update(vars(Database(database.path, database._copy)))


atexit.register(_release_all)
forks.before_fork.append(_release_all)
forks.in_child.append(_start_over_in_child)
