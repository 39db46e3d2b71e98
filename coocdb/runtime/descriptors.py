"""Opening a database file without harm to this process's locks on it.

DuckDB takes a POSIX lock, which a process loses when it closes any descriptor of the file. So
while something else here has the file open, ours is not closed, but kept for the next use.
"""

import os
import stat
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
    """A descriptor for reading, to be given to `release`."""
    status = path.stat()
    with _guard:
        descriptor = next((each for each in _spare if _refers_to(each, status)), None)
        if descriptor is None:
            flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
            descriptor = os.open(path, flags)
        _spare.discard(descriptor)
        _in_use.add(descriptor)
    return descriptor


def release(descriptor: int) -> None:
    with _guard:
        _in_use.discard(descriptor)
        _spare.add(descriptor)
        for each in [each for each in _spare if not is_open_elsewhere(each)]:
            _spare.remove(each)
            os.close(each)


def is_open_elsewhere(descriptor: int) -> bool:
    """Whether this process has the same file open other than through this module."""
    status = os.fstat(descriptor)
    return any(_refers_to(each, status) for each in _all_descriptors() - _in_use - _spare)


def open_databases() -> Iterator[os.stat_result]:
    """The DuckDB files that this process has open."""
    for descriptor in _all_descriptors():
        with suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and os.pread(descriptor, 4, 8) == b"DUCK":
                yield status


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """In place of `path.open("rb")`."""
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


def _all_descriptors() -> set[int]:
    try:
        return {int(entry.name) for entry in Path("/dev/fd").iterdir()}
    except OSError:  # as on Windows, where locks belong to handles
        return set()


def _refers_to(descriptor: int, status: os.stat_result) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), status)
    return False


def _start_over() -> None:
    """A forked child has none of its parent's locks, and must not share its descriptors."""
    global _guard
    _guard = threading.RLock()
    for descriptors in (_in_use, _spare):
        while descriptors:
            os.close(descriptors.pop())


forks.in_child.append(_start_over)
