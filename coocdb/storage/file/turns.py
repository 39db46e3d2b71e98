"""Fair turns: processes get a store in order of arrival, but readers go between any two writers.

A place in the queue is a shared lock on one byte of the store's folder. Unlike a lock file, that
writes nothing, needs no right to write, and leaves nothing when its process is killed. The byte's
offset says which store, in which second the place holds, whether it is a writer's, and when it was
taken. So one question to the system finds whether anyone is ahead.

The queue only orders the attempts. What keeps a store safe is the locks on the file itself.
"""

import os
import struct
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path

from coocdb.runtime import descriptors

if sys.platform != "win32":  # where opening a folder fails first
    import fcntl

_NAMES = 1 << 23
_SECONDS = 1 << 6
_ARRIVALS = 1 << 32  # milliseconds; as they wrap round, one turn may be out of order


class Queue:
    """The queue for a file, and this process's place in it."""

    def __init__(self, path: Path, write: bool) -> None:
        self._path, self._write = path, write
        self._name = zlib.crc32(os.fsencode(path.name)) % _NAMES
        self._descriptor: int | None = None
        self._arrival = _milliseconds()

    def keep_place(self) -> None:
        """A place lapses unless it is renewed, so that a suspended process holds up nobody."""
        with suppress(OSError):
            folder, now = self._open(), int(time.time())
            if not self._write and self._arrival and self._is_being_written():
                self._arrival = 0
            for second in (now + 1, now, now - 1):
                action = fcntl.LOCK_UN if second < now else fcntl.LOCK_SH | fcntl.LOCK_NB
                fcntl.lockf(folder, action, 1, self._offset(second, self._write) + self._arrival)

    def move_to_back(self) -> None:
        self.close()
        self._arrival = _milliseconds()

    def has_rivals(self, only_ahead: bool) -> bool | None:
        """Whether a process waits that could not share the file with this one.

        None where folders take no locks, as on Windows.
        """
        now, length = int(time.time()), max(self._arrival, 1) if only_ahead else _ARRIVALS
        rivals = (True, False) if self._write else (True,)
        starts = [self._offset(now, write) for write in rivals]
        try:
            folder = self._open()
            return any(_is_refused(folder, fcntl.F_WRLCK, start, length) for start in starts)
        except OSError:
            return None

    def close(self) -> None:
        """Step out of the queue. `keep_place` returns to the same place."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _is_being_written(self) -> bool:
        if not self._path.is_file():
            return False
        with descriptors.reading(self._path) as file:
            return _is_refused(file.fileno(), fcntl.F_RDLCK, 0, 1)

    def _open(self) -> int:
        if self._descriptor is None:
            flags = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0)
            self._descriptor = os.open(self._path.parent, flags)
        return self._descriptor

    def _offset(self, second: int, write: bool) -> int:
        return ((self._name * _SECONDS + second % _SECONDS) * 2 + write) * _ARRIVALS


def _milliseconds() -> int:
    return time.time_ns() // 10**6 % _ARRIVALS


def _is_refused(descriptor: int, kind: int, start: int, length: int) -> bool:
    """Whether another process stands in the way of a lock. `struct flock` differs by system."""
    if sys.platform == "linux":
        layout, asked, place = "hhqqi0q", (kind, os.SEEK_SET, start, length, 0), 0
    else:
        layout, asked, place = "qqihhi0q", (start, length, 0, kind, os.SEEK_SET, 0), 3
    answer = fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(layout, *asked))
    return bool(struct.unpack(layout, answer)[place] != fcntl.F_UNLCK)
