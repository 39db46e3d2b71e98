"""The files that make up a store, and the names that they can have."""

import os
from pathlib import Path

from coocdb.errors import StoreError

FileState = list[tuple[int, int, int] | None]

LONGEST_NAME = 255  # in bytes, on the usual file systems


def wal_path(path: Path) -> Path:
    """DuckDB takes a question mark for the start of a URL's query, and ends the name there."""
    name, mark, rest = path.name.partition("?")
    return path.with_name(f"{name}.wal{mark}{rest}")


def delete_database(path: Path) -> None:
    wal_path(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def file_state(path: Path) -> FileState:
    """Differs after any change of a store's file or its log."""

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
