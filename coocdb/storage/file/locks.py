"""Sharing a file with other processes: waiting for it, and keeping it."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from coocdb.errors import BusyError, notify
from coocdb.runtime import descriptors

if sys.platform != "win32":
    import fcntl

POLL_SECONDS = 0.01
_QUIET_SECONDS = 0.5

Result = TypeVar("Result")


class HeldError(Exception):
    """Says who holds the file, or nothing where it only changed during the attempt."""

    def __init__(self, holder: str | None = "another process") -> None:
        super().__init__(holder)
        self.holder = holder


class Wait:
    """The seconds that a call may spend waiting, counted from now."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self.started = seconds, time.monotonic()

    @property
    def remaining(self) -> float:
        return min(max(self.started + self._seconds - time.monotonic(), 0), threading.TIMEOUT_MAX)

    def failure(self, path: Path | None, holder: str) -> BusyError:
        return BusyError(
            f"{path or 'the store'} is busy: {holder} still holds it after {self._seconds:g} s. "
            "Let that one finish or close it, or raise --wait"
        )

    def until_free(self, path: Path, attempt: Callable[[], Result]) -> Result:
        """Repeat an attempt for as long as it raises `HeldError`."""
        has_told = False
        while True:
            try:
                return attempt()
            except HeldError as error:
                holder = error.holder
            if holder and not self.remaining:
                raise self.failure(path, holder)
            if holder and time.monotonic() - self.started > _QUIET_SECONDS and not has_told:
                notify(f"{path} is busy: waiting up to {self._seconds:g} s for {holder}")
                has_told = True
            time.sleep(POLL_SECONDS)


class SecondLock:
    """A lock that backs up DuckDB's. Close it only after DuckDB has let go of the file.

    DuckDB takes a POSIX lock, which a process loses when it closes any descriptor of the file, as
    by copying it. A `flock` belongs to its own descriptor, and so stays. Where the system makes the
    two one kind (macOS, NFS) it cannot be had as well, and DuckDB's lock stands alone.
    """

    def __init__(self, path: Path, exclusive: bool) -> None:
        self.is_refused = False
        self._exclusive = exclusive
        self._descriptor: int | None = None
        if sys.platform == "win32":  # whose locks are not lost in this way
            return
        with suppress(OSError):
            self._descriptor = descriptors.acquire(path)
            try:
                kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
                fcntl.flock(self._descriptor, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                self.is_refused = True

    def close(self, was_attached: bool = True) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is None:
            return
        # Readers in one process share one POSIX lock, which the first to close takes from all.
        # Taken again here, it lasts until the other reader closes the file.
        with suppress(OSError):
            if was_attached and not self._exclusive and descriptors.is_open_elsewhere(descriptor):
                fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        descriptors.release(descriptor)


def is_held(path: Path, exclusive: bool) -> bool:
    lock = SecondLock(path, exclusive)
    lock.close(was_attached=False)
    return lock.is_refused
