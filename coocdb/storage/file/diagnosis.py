"""Finds out why a file cannot be used as a store: it is missing, locked, damaged or no store."""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

import duckdb

from coocdb.errors import NoStoreError, StoreError
from coocdb.runtime.descriptors import is_duckdb_file
from coocdb.runtime.engine import Failure, failure_of, literal
from coocdb.storage.file.locks import LockedError
from coocdb.storage.file.paths import wal_path
from coocdb.storage.statements import Statements

if sys.platform == "win32":
    import _winapi

_HEADER_BYTES = 3 * 4096
_CANNOT_OPEN = re.compile(r'Cannot open file "([^"]+)"')
_SHARING_VIOLATION = 32  # Windows' error code for a file that another program holds
_SHARE_ALL = 7  # FILE_SHARE_READ, FILE_SHARE_WRITE and FILE_SHARE_DELETE


def missing(path: Path | None) -> NoStoreError:
    return NoStoreError(f"there is no store at {path}. Adding documents creates one")


def damaged(path: Path) -> StoreError:
    return StoreError(
        f"{path} is damaged: part of it is missing or unreadable, as when a copy is cut short. "
        "Restore it from a backup, or delete it and add its documents again"
    )


def status_of(path: Path) -> os.stat_result | None:
    """Return a store file's status, or None if it is missing, or empty as `mktemp` leaves it."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StoreError(f"cannot open {path}: {error.strerror}") from error
    if stat.S_ISDIR(status.st_mode):
        raise StoreError(f"{path} is a folder, not a store. The store comes first")
    if not stat.S_ISREG(status.st_mode):
        raise StoreError(f"{path} is a device or a pipe, not a store")
    if not status.st_size and os.path.lexists(wal_path(path)):
        raise damaged(path)
    return status if status.st_size else None


def explain(error: StoreError, path: Path, write: bool) -> Exception:
    """Return the error to raise when DuckDB has refused to attach a file."""
    # Outside Windows, another coocdb would have shown by its `BackupLock`. So the first two are
    # plain DuckDB clients, which may stay for good, and readers need not wait along with a writer.
    if isinstance(error.__cause__, duckdb.ResourceInUseException):
        return LockedError("a DuckDB connection in this process", must_stand_aside=True)
    if failure_of(error) is Failure.LOCKED:
        return LockedError(must_stand_aside=True)
    if _was_in_use_on_windows(error, write):
        return LockedError()
    if failure_of(error) is Failure.DAMAGED:
        with suppress(OSError):
            if is_duckdb_file(path):
                return damaged(path)
        return StoreError(f"{path} is not a coocdb store, or is damaged")
    return StoreError(str(error))


def _was_in_use_on_windows(error: StoreError, write: bool) -> bool:
    """Open the file again to get an error code, since DuckDB's reason is in the user's language."""
    if sys.platform == "win32" and (match := _CANNOT_OPEN.search(str(error))):
        rights = _winapi.GENERIC_READ | (_winapi.GENERIC_WRITE if write else 0)
        try:
            handle = _winapi.CreateFile(
                match[1], rights, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, 0, 0
            )
        except OSError as refusal:
            return refusal.winerror == _SHARING_VIOLATION
        _winapi.CloseHandle(handle)
        return True  # its holder has just closed it
    return False


def is_cut_short(statements: Statements, path: Path) -> bool:
    """Return whether the attached file ends before a block that is in use.

    DuckDB would notice only when it reads that block, and would write to the file until then.
    """
    ((blocks, block_bytes),) = statements.rows("connection.blocks")
    present = (path.stat().st_size - _HEADER_BYTES) // block_bytes
    if present >= blocks:
        return False
    # A sound file may be this short too, since DuckDB trims the free blocks at its end.
    try:
        last = statements.rows("connection.last_metadata_block")
        for (table,) in statements.rows("connection.table_names"):
            last += statements.rows("connection.last_block_of", table=literal(table))
    except StoreError as error:
        if failure_of(error) is Failure.DAMAGED:
            return True
        raise
    return any(block >= present for (block,) in last)
