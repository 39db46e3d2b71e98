"""Opens a file that may be a database, without making this process lose its lock on it.

DuckDB takes a POSIX lock, and a process loses such a lock when it closes any descriptor of the
file. So if something else in the process has the file open, this module does not close its own
descriptor, but keeps it as a spare for the next time.
"""

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from coocdb.runtime import forks

_in_use: set[int] = set()
_spare: set[int] = set()
_guard = threading.RLock()


def acquire(path: Path) -> int:
    """Return a descriptor for reading a file. Give it to `release` instead of closing it."""
    status = path.stat()
    with _guard:
        # Only an inode number proves that a spare descriptor is of this very file.
        spares = (each for each in _spare if status.st_ino and _refers_to(each, status))
        descriptor = next(spares, None)
        if descriptor is None:
            flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
            descriptor = os.open(path, flags)
        _spare.discard(descriptor)
        _in_use.add(descriptor)
    return descriptor


def release(descriptor: int) -> None:
    """Give a descriptor back, and close every spare one whose file is not open elsewhere."""
    with _guard:
        _in_use.discard(descriptor)
        _spare.add(descriptor)
        for each in [each for each in _spare if not is_open_elsewhere(each)]:
            _spare.remove(each)
            os.close(each)


def is_open_elsewhere(descriptor: int) -> bool:
    """Return whether this process has the same file open, other than through this module."""
    status = os.fstat(descriptor)
    return any(_refers_to(each, status) for each in _all_descriptors() - _in_use - _spare)


def open_databases() -> Iterator[os.stat_result]:
    """Yield the status of each DuckDB file that this process has open."""
    for descriptor in _all_descriptors():
        with suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and os.pread(descriptor, 4, 8) == b"DUCK":
                yield status


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a file as `path.open("rb")` does, but keep this process's lock on it."""
    descriptor = acquire(path)
    try:
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            if file.seekable():
                file.seek(0)
            yield file
    finally:
        release(descriptor)


def is_duckdb_file(path: Path) -> bool:
    with reading(path) as file:
        return file.read(12)[8:] == b"DUCK"


def may_be_duckdb_file(path: Path) -> bool:
    """Return True also for a file that cannot be read, as on Windows while DuckDB writes it."""
    try:
        return path.is_file() and is_duckdb_file(path)
    except PermissionError:
        return True


def _all_descriptors() -> set[int]:
    if sys.platform != "win32":  # where a lock belongs to its handle, and is never lost
        with suppress(OSError):
            return {int(entry.name) for entry in Path("/dev/fd").iterdir()}
    return set()


def is_same_file(one: Path, other: Path) -> bool:
    """Return whether two paths lead to one file. Unlike `samefile`, this needs no inode numbers."""
    with suppress(OSError):
        return _identity(one.stat()) == _identity(other.stat())
    return False


def _refers_to(descriptor: int, status: os.stat_result) -> bool:
    with suppress(OSError):
        return _identity(os.fstat(descriptor)) == _identity(status)
    return False


def _identity(status: os.stat_result) -> tuple[int, ...]:
    if status.st_ino:
        return status.st_dev, status.st_ino
    # Some network drives give all files the inode number 0.
    return status.st_dev, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _start_over() -> None:
    """Close the descriptors in a forked child, which must not share its parent's locks."""
    global _guard
    _guard = threading.RLock()
    for descriptors in (_in_use, _spare):
        while descriptors:
            os.close(descriptors.pop())


forks.in_child.append(_start_over)
