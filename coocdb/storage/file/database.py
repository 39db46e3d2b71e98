"""A store in this process: one lease, one writing thread at a time, and any number of readers."""

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from coocdb.errors import BusyError, StoreError
from coocdb.options.access import AccessOptions
from coocdb.runtime import forks
from coocdb.storage.file.drafts import Draft
from coocdb.storage.file.lease import Lease, missing
from coocdb.storage.file.locks import POLL_SECONDS, Wait
from coocdb.storage.file.upgrades import Migration, UpgradedCopy, upgrade
from coocdb.storage.parquet import parts, stored_parts
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import OldFormatError
from coocdb.storage.user_sql.sandbox import stoppable

# An attached file locks other processes out, so it is let go this soon after a call.
_IDLE_SECONDS = 0.25
# Even with no wait, a thread allows another this long to attach the file for both.
_ATTACHING_SECONDS = 0.5

Creator = Callable[[Session], None]

_databases: "weakref.WeakValueDictionary[Path, Database]" = weakref.WeakValueDictionary()
_databases_lock = threading.Lock()


def database_at(path: Path | None, migrate: Migration) -> "Database":
    """A process can hold a file only once, so all its stores on one path share a database."""
    if path is None:
        return Database(None, migrate)
    with _databases_lock:
        return _databases.setdefault(path, Database(path, migrate))


@dataclass
class _Transaction:
    """One thread's calls, from the outermost call or `transaction` block to its end."""

    writes: bool
    ending: ExitStack
    session: Session | None = None  # begun by the first call
    open_calls: int = 0
    has_failed: bool = False


class Database:
    def __init__(self, path: Path | None, migrate: Migration) -> None:
        self.path = path
        self.migrate = migrate
        self._lease = Lease(path)
        self._copy: UpgradedCopy | None = None  # read in place of a store of an earlier format
        self._transactions: dict[int, _Transaction] = {}  # by thread
        self._writer = threading.RLock()
        self._gate = threading.RLock()  # held to open a session, and to change the lease
        self._is_gate_waiting = False  # for sessions to end, or for another process
        self._is_rewriting = False
        self._activity = threading.Condition()  # guards the three below
        self._sessions: set[Session] = set()
        self._last_used = 0.0
        self._is_watched = False

    @property
    def is_in_transaction(self) -> bool:
        """Whether this thread is inside a call or a `transaction` block."""
        return threading.get_ident() in self._transactions

    @contextmanager
    def call(
        self,
        access: AccessOptions,
        write: bool = False,
        create: Creator | None = None,
        may_recover: bool = False,
        may_upgrade: bool | None = None,
        needs_sound_parts: bool = True,
    ) -> Iterator[Session]:
        """A session for one call, which is a transaction unless its thread is in one already.

        Without `may_upgrade`, which writers have by default, a copy stands in for an old format.
        """
        may_upgrade = write if may_upgrade is None else may_upgrade
        wait, is_nested = Wait(access.wait), self.is_in_transaction
        with self._transaction(wait, write) as current:
            if current.has_failed:
                raise StoreError("an earlier call in this transaction failed, so it is undone")
            if current.open_calls and write:
                raise StoreError("a store cannot be changed while it reads that call's documents")
            if not current.session:
                with ExitStack() as ending:
                    lease, session = ending.enter_context(
                        self._session(
                            access, wait, current.writes, create, may_recover, may_upgrade
                        )
                    )
                    ending.enter_context(lease.transaction(session, access, current.writes))
                    current.ending.push(ending.pop_all())
                current.session = session
            session, writes = current.session, current.session.writes
            current.open_calls += 1
            try:
                with stoppable(session):
                    if needs_sound_parts:
                        stored_parts.verify(session)
                    yield session
            except BaseException:
                current.has_failed = True
                if is_nested and not (write and session.writes > writes):
                    current.has_failed = session.is_aborted()
                raise
            finally:
                current.open_calls -= 1
                session.call_cache.clear()

    @contextmanager
    def transaction(self, access: AccessOptions) -> Iterator[None]:
        """Make this thread's calls in a block one transaction, which begins with the first."""
        with self._transaction(Wait(access.wait), write=True) as current:
            try:
                yield
            except BaseException:
                current.has_failed = True
                raise

    @contextmanager
    def between_transactions(self, access: AccessOptions) -> Iterator[None]:
        """Keep other threads from changing the store, for work on the file itself."""
        if self.is_in_transaction:
            raise StoreError("a store cannot be compacted inside a transaction")
        with self._as_writer(Wait(access.wait)):
            try:
                yield
            finally:
                self.release()

    @contextmanager
    def autocommitting(self, access: AccessOptions) -> Iterator[Session]:
        """A session that reads the store outside a transaction, and so can write another file."""
        with self._session(access, Wait(access.wait), write=False) as (lease, session):
            session.configure(lease.catalog_of(session), access, writing=False)
            stored_parts.locate(session)
            stored_parts.verify(session)
            yield session

    @contextmanager
    def rewriting(self, path: Path, access: AccessOptions) -> Iterator[Path]:
        """Where to write the file that takes the place of this store's, at `path`."""
        with self.between_transactions(access):
            if not os.path.lexists(path):
                raise missing(path)
            self.release()  # whoever has the draft now is waiting for the file
            with Draft.begin(path, access.wait) as draft:
                try:
                    self._is_rewriting = True
                    yield draft.file
                    self._outlast_sessions(wait := Wait(access.wait))
                    with self._alone(wait):
                        # The log belongs to the old file, and must not be replayed onto the new.
                        self._lease.checkpoint()
                        draft.publish(access.wait, let_go=self._lease.close)
                finally:
                    self._is_rewriting = False

    def release(self) -> None:
        """Let go of the file, unless a session needs it."""
        with self._if_unused() as is_unused:
            if is_unused:
                self._lease.release()

    def close(self) -> None:
        """The same as `release`, and a temporary copy goes too."""
        with self._if_unused() as is_unused:
            if is_unused:
                self._lease.release()
                self._drop_copy()

    @contextmanager
    def _transaction(self, wait: Wait, write: bool) -> Iterator[_Transaction]:
        thread = threading.get_ident()
        if current := self._transactions.get(thread):
            yield current
            return
        with ExitStack() as ending:
            if write:
                ending.enter_context(self._as_writer(wait))
            ending.callback(self._transactions.pop, thread, None)
            current = self._transactions[thread] = _Transaction(write, ending)
            yield current
            if write and current.has_failed:
                raise StoreError("a call in this transaction failed, so none of it was kept")

    @contextmanager
    def _session(
        self,
        access: AccessOptions,
        wait: Wait,
        write: bool,
        create: Creator | None = None,
        may_recover: bool = False,
        may_upgrade: bool = False,
    ) -> Iterator[tuple[Lease, Session]]:
        if write and not self._lease.allows(write):
            self._outlast_sessions(wait)
        with ExitStack() as ending:
            with self._at_gate(wait):
                lease = self._lease
                if write:
                    ending.push(self._after_writing)
                if not write and lease.has_nothing_committed:
                    if self.path:
                        raise missing(self.path)
                    # An empty store stands in, so that the first change still sets the options.
                    lease = ending.enter_context(closing(Lease(None)))
                    lease.acquire(None, wait, write, create)
                elif not self._serves(wait, write, may_upgrade):
                    with self._alone(wait):
                        self._renew(access, wait, write, create, may_recover, may_upgrade)
                session = lease.open_session()
                ending.callback(self._close_session, session)
                with self._activity:
                    self._sessions.add(session)
            yield lease, session

    def _outlast_sessions(self, wait: Wait) -> None:
        """Wait with the gate open, or one long read would hold up all the short ones behind us."""
        with self._activity:
            open_now = set(self._sessions)
            self._activity.wait_for(lambda: open_now.isdisjoint(self._sessions), wait.remaining)

    def _serves(self, wait: Wait, write: bool, may_upgrade: bool) -> bool:
        """Whether a new session can join the lease as it is."""
        if self._copy and not self._copy.serves(write, may_upgrade):
            return False
        if not self._lease.allows(write):
            return False
        with self._activity:
            is_changing = self._is_rewriting or any(each.writing for each in self._sessions)
        # While a change keeps the file anyway, readers delay nobody.
        return is_changing or not self._lease.is_wanted(wait.started)

    def _renew(
        self,
        access: AccessOptions,
        wait: Wait,
        write: bool,
        create: Creator | None,
        may_recover: bool,
        may_upgrade: bool,
    ) -> None:
        if self._copy and not self._copy.serves(write, may_upgrade):
            self._drop_copy()
        file = self._copy.file if self._copy else self.path
        try:
            self._lease.acquire(file, wait, write, create, may_recover)
        except OldFormatError:
            assert self.path
            self._copy = upgrade(self.path, self.migrate, access, write, may_upgrade)
            self._lease.acquire(self._copy.file if self._copy else file, wait, write, create)

    def _drop_copy(self) -> None:
        if copy := self._copy:
            self._lease.close()
            self._copy = None
            copy.delete()

    def _after_writing(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure and self._lease.is_provisional:
            with self._gate:
                self._lease.close()
        elif failure:
            self.release()

    def _close_session(self, session: Session) -> None:
        try:
            session.close()
        finally:
            with self._activity:
                self._sessions.discard(session)
                retired: list[parts.Part] = []
                if not self._sessions:  # or one may still read them
                    retired, self._lease.retired = self._lease.retired, []
                self._last_used = time.monotonic()
                self._activity.notify_all()
                if self.path and not (self._sessions or self._is_watched):
                    threading.Thread(target=self._release_when_idle, daemon=True).start()
                    self._is_watched = True
            if self.path and retired:
                parts.delete(parts.folder_of(self.path), retired)

    def _release_when_idle(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._gate:
                if time.monotonic() - self._last_used > _IDLE_SECONDS or self._lease.is_wanted():
                    self.release()
                with self._activity:
                    if self._sessions or not self._lease.is_held:
                        self._is_watched = False
                        return

    @contextmanager
    def _as_writer(self, wait: Wait) -> Iterator[None]:
        writer = self._writer  # a forked child gets another
        if not writer.acquire(timeout=wait.remaining):
            raise wait.failure(self.path, "another thread")
        try:
            yield
        finally:
            writer.release()

    @contextmanager
    def _at_gate(self, wait: Wait) -> Iterator[None]:
        while not self._gate.acquire(timeout=max(wait.remaining, _ATTACHING_SECONDS)):
            if self._is_gate_waiting:  # and not just letting go of the file
                raise wait.failure(self.path, "another thread or process")
        try:
            yield
        finally:
            self._gate.release()

    @contextmanager
    def _alone(self, wait: Wait) -> Iterator[None]:
        """Let the open sessions end, and no new one begin."""
        with self._at_gate(wait):
            try:
                self._is_gate_waiting = True
                with self._activity:
                    if not self._activity.wait_for(lambda: not self._sessions, wait.remaining):
                        raise wait.failure(self.path, "another thread")
                yield
            finally:
                self._is_gate_waiting = False

    @contextmanager
    def _if_unused(self) -> Iterator[bool]:
        """Whether there is a file that no session uses or waits for. None begins meanwhile."""
        with ExitStack() as leaving:
            is_unused = False
            if self.path and not self._is_gate_waiting:
                with suppress(BusyError):
                    leaving.enter_context(self._at_gate(Wait(0)))
                    is_unused = not (self._sessions or self._is_rewriting)
            yield is_unused


def _release_all() -> None:
    for database in list(_databases.values()):
        database.release()


def _start_over() -> None:
    """The parent's lease, locks and transactions are not a forked child's."""
    global _databases_lock
    _databases_lock = threading.Lock()
    for path, database in list(_databases.items()):
        vars(database).update(vars(Database(path, database.migrate)))


atexit.register(_release_all)
forks.before_fork.append(_release_all)
forks.in_child.append(_start_over)
