"""Taking hold of a store's file, which DuckDB shares among readers or gives to one writer."""

import os
import time
from contextlib import suppress
from pathlib import Path

import duckdb

from coocdb.engine import literal
from coocdb.errors import BusyError, NoStoreError, StoreError, notify
from coocdb.storage.session import Session

_POLL_SECONDS = 0.02
_QUIET_SECONDS = 0.5
_HEADER_BYTES = 3 * 4096


def scratch_path(path: Path) -> Path:
    """Where a store is rewritten before it takes the place of `path`."""
    return path.with_name(f".{path.name}.compacting")


def wal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def has_leftovers(path: Path) -> bool:
    """Whether a crash may have left files that only a writer can clear away."""
    return wal_path(path).exists() or scratch_path(path).exists()


def delete_database(path: Path) -> None:
    wal_path(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def missing(path: Path | None) -> NoStoreError:
    return NoStoreError(f"there is no store at {path}. Adding documents creates one")


def attach(session: Session, write: bool, may_create: bool, wait: float) -> bool:
    """Attach the store, waiting while others hold it. Returns whether this made the file."""
    name = "connection.attach_to_write" if write else "connection.attach_to_read"
    if (path := session.path) is None:
        session.rows(name, path=literal(":memory:"))
        return True
    started, has_told = time.monotonic(), False
    while True:
        before = _identity(path, may_create)
        try:
            session.rows(name, path=literal(os.fspath(path)))
        except StoreError as error:
            if _is_busy(error):
                waited = time.monotonic() - started
                if waited >= wait:
                    raise BusyError(
                        f"{path} is busy: another process still holds it after {wait:g} s. "
                        "Close that one, or raise --wait"
                    ) from error
                if waited > _QUIET_SECONDS and not has_told:
                    notify(f"{path} is busy: waiting up to {wait:g} s for another process")
                    has_told = True
                time.sleep(_POLL_SECONDS)
            elif not _is_stillborn(path):
                if "not a valid DuckDB" in str(error):
                    raise StoreError(f"{path} is not a coocdb store") from error
                raise
            elif not may_create:
                raise missing(path) from error
            else:
                path.unlink()
                if before is None:  # this very attempt failed, as on a full disk
                    raise
            continue
        # Between our opening the file and locking it, its last holder may have replaced it.
        if before in (None, _identity(path, True)) and path.exists():
            if write:
                delete_database(scratch_path(path))
            return before is None
        session.rows("connection.detach")


def _identity(path: Path, may_create: bool) -> int | None:
    try:
        if path.is_dir():
            raise StoreError(f"{path} is a folder, not a store. The store comes first")
        return path.stat().st_ino
    except FileNotFoundError:
        if not may_create:
            raise missing(path) from None
        if not path.parent.is_dir():
            raise StoreError(f"cannot create {path}: its folder does not exist") from None
        return None
    except OSError as error:
        raise StoreError(f"cannot open {path}: {error.strerror}") from error


def _is_stillborn(path: Path) -> bool:
    """Whether a file is empty, as `mktemp` leaves it, or ends within DuckDB's own headers."""
    with suppress(OSError):
        if path.stat().st_size < _HEADER_BYTES:
            content = path.read_bytes()
            return not content or content[8:12] == b"DUCK"
    return False


def _is_busy(error: StoreError) -> bool:
    signs = ("Could not set lock", "used by another process", "already open in")
    in_use = isinstance(error.__cause__, duckdb.ResourceInUseException)
    return in_use or any(sign in str(error) for sign in signs)
