"""Lets processes share a store's file: one that writes, or any number that read.

DuckDB locks the file in just that way, but it never waits, and it favours nobody. `Wait` adds the
waiting. `WaitingRoom` decides which of the waiting processes may try next, so that none starves.
`BackupLock` closes a gap in DuckDB's lock.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from coocdb.errors import BusyError, notify
from coocdb.options.access import NO_LIMIT
from coocdb.runtime import descriptors
from coocdb.storage.file.paths import hidden_beside

if TYPE_CHECKING:
    from filelock import BaseFileLock

if sys.platform != "win32":
    import fcntl

POLL_SECONDS = 0.01
_QUIET_SECONDS = 0.5  # a shorter wait gets no notice
_SUSPENDED_SECONDS = 3

Result = TypeVar("Result")


class LockedError(Exception):
    """An attempt found the file locked, and should be repeated.

    `holder` is None if nobody is in the way, and the file only changed during the attempt. With
    `must_stand_aside`, a writer waits without holding up other processes.
    """

    def __init__(
        self, holder: str | None = "another process", must_stand_aside: bool = False
    ) -> None:
        super().__init__(holder)
        self.holder, self.must_stand_aside = holder, must_stand_aside


class Wait:
    """The time that one call may spend waiting, counted from now."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self.started = seconds, time.monotonic()

    @property
    def remaining(self) -> float:
        return min(max(self.started + self._seconds - time.monotonic(), 0), threading.TIMEOUT_MAX)

    def busy_error(self, path: Path | None, holder: str) -> BusyError:
        return BusyError(
            f"{path or 'the store'} is busy: {holder} still holds it after {self._seconds:g} s. "
            "Let that one finish or close it, or raise --wait"
        )

    def retry(self, path: Path, attempt: Callable[[], Result]) -> Result:
        """Repeat an attempt while it raises `LockedError`, until the time is up."""
        has_told = False
        while True:
            try:
                return attempt()
            except LockedError as error:
                holder = error.holder
            if holder and not self.remaining:
                raise self.busy_error(path, holder)
            if holder and time.monotonic() - self.started > _QUIET_SECONDS and not has_told:
                limit = "" if self._seconds >= NO_LIMIT else f" up to {self._seconds:g} s"
                notify(f"{path} is busy: waiting{limit} for {holder}")
                has_told = True
            time.sleep(POLL_SECONDS)


class LockFile:
    """An exclusive lock, whose file is deleted on release. It is freed if its process dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: BaseFileLock | None = None

    @property
    def is_ours(self) -> bool:
        return self._lock is not None

    def acquire(self) -> bool:
        """Take the lock without waiting, and return whether that succeeded."""
        from filelock import FileLock, Timeout

        # A soft lock would outlive a killed process. The folder decides who may use the file.
        lock = FileLock(self.path, mode=0o666, thread_local=False, fallback_to_soft=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            self._lock = lock
        return self.is_ours

    def release(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            if sys.platform != "win32":  # where filelock deletes the file itself
                with suppress(OSError):
                    self.path.unlink()
            lock.release()


class _Signal(LockFile):
    """A lock that only tells other processes that its holder is waiting.

    No data depends on it, so it is simply left out where it cannot be made, as in a read-only
    folder. Its holder keeps the file's time fresh, so that a suspended process can be ignored.
    """

    def hold(self) -> bool:
        """Take or renew the signal, and return whether this process has it."""
        try:
            if self.is_ours or (not self.is_held_by_another() and self.acquire()):
                os.utime(self.path, (time.time(),) * 2)
        except OSError:
            self.release()
        return self.is_ours

    def is_held_by_another(self) -> bool:
        """Return whether another waiter has the signal, and delete one that was left behind."""
        if self.is_ours:
            return False
        with suppress(OSError):  # above all, there is no file when nobody waits
            renewed = self.path.stat().st_mtime
            age = abs(time.time() - renewed)
            if age < 3 * POLL_SECONDS:  # which saves trying the lock at every poll
                return True
            if age > _SUSPENDED_SECONDS:
                self.path.unlink()
            elif not self.acquire():
                return True
            self.release()
        return False


class WaitingRoom:
    """Makes waiting readers and waiting writers alternate, by three signals beside the store.

    - `readers` is held by any one of the readers that wait.
    - `writer` is held by the writer that goes next.
    - `gate` is held by that writer too, but only once the waiting readers have gone in. It keeps
      later readers out until the writer has the file.

    A process that gets the file at its first attempt makes no signal, and writes nothing.
    """

    def __init__(self, file: Path, write: bool) -> None:
        self._file, self._write = file, write
        self._readers = _Signal(hidden_beside(file, ".readers.lock"))
        self._writer = _Signal(hidden_beside(file, ".writer.lock"))
        self._gate = _Signal(hidden_beside(file, ".gate.lock"))
        self._is_past_gate = False

    def enter(self, wait: Wait, attach: Callable[[], Result]) -> Result:
        """Call `attach` whenever nobody else should go first, until it succeeds."""

        def attempt() -> Result:
            try:
                if not self._may_try():
                    raise LockedError
                return attach()
            except LockedError as error:
                if wait.remaining:
                    self._signal(error)
                raise

        try:
            return wait.retry(self._file, attempt)
        finally:
            self._leave()

    def is_anyone_kept_out(self) -> bool:
        """Return whether a process waits that cannot share the file with this one."""
        rivals = (self._readers, self._writer) if self._write else (self._gate,)
        return any(signal.is_held_by_another() for signal in rivals)

    def _leave(self) -> None:
        for signal in (self._gate, self._writer, self._readers):
            signal.release()

    def _may_try(self) -> bool:
        self._is_past_gate = self._is_past_gate or not self._gate.is_held_by_another()
        if not self._write:
            return self._is_past_gate
        return self._gate.is_ours or not self.is_anyone_kept_out()

    def _signal(self, error: LockedError) -> None:
        if not self._write:
            self._readers.hold()
        elif error.must_stand_aside:
            self._leave()
        elif self._writer.hold() and (self._gate.is_ours or not self._readers.is_held_by_another()):
            self._gate.hold()


class BackupLock:
    """A second lock on the store's file. Close it only after DuckDB has closed the file.

    DuckDB takes a POSIX lock, which a process loses when it closes any descriptor of the file, for
    instance after copying it. A `flock` belongs to its own descriptor, and so it stays. Where the
    system treats the two as one kind (macOS, NFS), only DuckDB's lock can be had. Windows does not
    lose locks in this way.
    """

    def __init__(self, path: Path, exclusive: bool) -> None:
        self.is_refused = False
        self._exclusive = exclusive
        self._descriptor: int | None = None
        if sys.platform == "win32":
            return
        with suppress(OSError):
            self._descriptor = descriptors.acquire(path)
            try:
                kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
                fcntl.flock(self._descriptor, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                self.is_refused = True

    @classmethod
    def is_taken(cls, path: Path, exclusive: bool) -> bool:
        """Return whether the lock would be refused now."""
        lock = cls(path, exclusive)
        lock.close(was_attached=False)
        return lock.is_refused

    def close(self, was_attached: bool = True) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is None:
            return
        # If the user's own DuckDB connection reads the file too, it has just lost its POSIX lock
        # along with ours. Take that lock again; it then lasts until they close the file.
        with suppress(OSError):
            if was_attached and not self._exclusive and descriptors.is_open_elsewhere(descriptor):
                fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        descriptors.release(descriptor)
