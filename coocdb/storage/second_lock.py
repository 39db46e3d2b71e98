"""A lock that backs up DuckDB's.

DuckDB takes a POSIX lock, which a process loses when it closes any descriptor of the file, as by
copying it. A `flock` belongs to its own descriptor, and so stays. Where the system makes the two
one kind (macOS, NFS) it cannot be had as well, and DuckDB's lock stands alone.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path


class SecondLock:
    """Close it only after DuckDB has let go of the file."""

    def __init__(self, path: Path, exclusive: bool) -> None:
        self.is_refused = False
        self._descriptor: int | None = None
        if sys.platform == "win32":  # its locks are not lost in this way
            return
        import fcntl

        with suppress(OSError):
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
                fcntl.flock(self._descriptor, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                self.is_refused = True

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


def is_held(path: Path, exclusive: bool) -> bool:
    lock = SecondLock(path, exclusive)
    lock.close()
    return lock.is_refused
