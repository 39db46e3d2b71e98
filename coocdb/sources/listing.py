"""The files that some paths stand for, in a stable order, and their names in ids."""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from coocdb.errors import InputError
from coocdb.options.sources import SourceOptions
from coocdb.sources.file import File, Meter, reading
from coocdb.sources.origin import Origin


def is_hidden(name: str) -> bool:
    """With what macOS, Windows, Office and Spark leave beside people's files."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "desktop.ini", "_SUCCESS")


def printable(name: str) -> str:
    """A file's name need not be Unicode, but an id must."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


class Listing:
    """Looks at files without opening them: closing the store's would drop DuckDB's lock."""

    def __init__(self, options: SourceOptions, store_path: Path | None) -> None:
        self.options = options
        self.passed_over: list[str] = []
        self.store_files: set[tuple[int, int]] = set()
        self.home = None
        if store_path is not None:
            store = store_path.resolve()
            self.home = str(store.parent).rstrip(os.sep) + os.sep
            own = (store.with_name(store.name + suffix) for suffix in ("", ".wal", ".tmp"))
            self.store_files = {_identity(path.stat()) for path in own if path.exists()}

    def files(self, given: str) -> Iterator[File]:
        if given == "-":
            origin = Origin.passing("standard input", self.options)
            if sys.stdin is None:
                raise InputError("standard input is closed")
            yield File(origin, "", Meter(), sys.stdin.buffer)
            return
        path = os.path.expanduser(given)  # noqa: PTH111 (a Path would read "" as ".")
        with reading(Origin(printable(given) or "''", self.options), ValueError):
            status = os.stat(path)  # noqa: PTH116
        name = Path(path).name
        if _identity(status) in self.store_files:
            raise InputError(f"{given} is the store itself, so it cannot be a source")
        if stat.S_ISDIR(status.st_mode):
            yield from self._walk(os.path.realpath(path), {_identity(status)})
        elif stat.S_ISREG(status.st_mode):
            real = os.path.realpath(path)
            origin = Origin(self._name(real), self.options)
            yield File(origin, name, Meter(), real, status.st_size)
        else:  # a pipe, as from the shell's <(...)
            origin = Origin.passing(printable(given), self.options)
            yield File(origin, name, Meter(), path)

    def _walk(self, folder: str, seen: set[tuple[int, int]]) -> Iterator[File]:
        with reading(Origin(self._name(folder), self.options)), os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            try:
                status = os.stat(path)  # noqa: PTH116 (on Windows, entry.stat() has no inode)
            except OSError:  # a link to nothing
                status = None
            if not status or is_hidden(entry.name) or _identity(status) in self.store_files:
                self.passed_over.append(self._name(entry.path))
            elif stat.S_ISREG(status.st_mode):
                origin = Origin(self._name(path), self.options, named=False)
                yield File(origin, entry.name, Meter(), path, status.st_size)
            elif stat.S_ISDIR(status.st_mode) and _identity(status) not in seen:
                yield from self._walk(path, seen | {_identity(status)})
            else:
                self.passed_over.append(self._name(entry.path))

    def _name(self, path: str) -> str:
        return printable(path.removeprefix(self.home or "").replace(os.sep, "/"))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
