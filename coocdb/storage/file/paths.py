"""The files that make up a store: their names, their state and their permissions."""

import hashlib
import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from coocdb.errors import StoreError

FileState = list[tuple[int, int, int] | None]

LONGEST_NAME = 255  # in bytes, on the usual file systems


def wal_path(path: Path) -> Path:
    """Return the path of DuckDB's log. DuckDB puts `.wal` before a `?`, as it would in a URL."""
    name, mark, rest = path.name.partition("?")
    return path.with_name(f"{name}.wal{mark}{rest}")


def hidden_beside(path: Path, suffix: str) -> Path:
    """Return the path of a hidden file or folder that belongs to a store."""
    name = f".{path.name}{suffix}"
    if "?" in name or len(os.fsencode(name)) > LONGEST_NAME:
        name = f".{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}{suffix}"
    return path.with_name(name)


def delete_database(path: Path) -> None:
    wal_path(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def file_state(path: Path) -> FileState:
    """Return a value that differs after any change to a store's file or to its log."""

    def state(file: Path) -> tuple[int, int, int] | None:
        try:
            status = file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return [state(path), state(wal_path(path))]


def check_name(path: Path, write: bool) -> None:
    """Refuse a path that DuckDB would take for another, or beside which it could keep no log."""
    if any("\\" in name for name in path.parts[1:]):
        raise StoreError(
            f"cannot use {path}: DuckDB takes a backslash for a slash. Choose a path without one"
        )
    if write and any("?" in folder.name for folder in path.parents):
        raise StoreError(
            f"cannot write {path}: DuckDB cannot keep its log in a folder with ? in its name. "
            "Rename the folder, or keep the store in another"
        )
    if (excess := len(os.fsencode(wal_path(path).name)) - LONGEST_NAME) > 0:
        raise StoreError(
            f"cannot use {path}: its name is too long to leave room for its log's, which ends "
            f"in .wal. Shorten it by {excess:,} bytes"
        )


def copy_permissions(source: Path, target: Path) -> None:
    """Give a file or folder the owner and permissions of a store, so that it is just as private."""
    status = source.stat()
    with suppress(OSError, AttributeError):
        os.chown(target, -1, status.st_gid)
        os.chown(target, status.st_uid, -1)
    mode = stat.S_IMODE(status.st_mode)
    if target.is_dir():  # whoever may read the store may enter
        mode |= (mode & 0o444) >> 2 | stat.S_IRWXU
    target.chmod(mode)


def sync(folder: Path) -> None:
    """Write a folder's entries to disk, so that a rename in it survives a power cut."""
    with suppress(OSError), ExitStack() as cleanup:
        descriptor = os.open(folder, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        os.fsync(descriptor)
