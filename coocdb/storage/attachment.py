"""Taking hold of a store's file, which DuckDB shares among readers or gives to one writer."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from coocdb.engine import literal
from coocdb.errors import BusyError, NoStoreError, StoreError, notify
from coocdb.storage.second_lock import SecondLock, is_held
from coocdb.storage.session import Session

POLL_SECONDS = 0.02
_SIGNS_OF_A_LOCK = ("Could not set lock", "used by another process", "already open in")
_QUIET_SECONDS = 0.5
_HEADER_BYTES = 3 * 4096


def scratch_path(path: Path) -> Path:
    """Where a store is rewritten before it takes the place of `path`."""
    return path.with_name(f".{path.name}.compacting")


def wal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def has_leftovers(path: Path) -> bool:
    """Whether a crash may have left files that only a writer can clear away."""
    return any(map(os.path.exists, (wal_path(path), scratch_path(path))))


def delete_database(path: Path) -> None:
    wal_path(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def missing(path: Path | None) -> NoStoreError:
    return NoStoreError(f"there is no store at {path}. Adding documents creates one")


@dataclass
class Attachment:
    """A store that DuckDB has attached."""

    path: Path | None
    is_writable: bool
    is_new: bool  # whether attaching made it
    inode: int | None = None
    lock: SecondLock | None = None
    since: float = field(default_factory=time.monotonic)

    @property
    def is_replaced(self) -> bool:
        """Whether the file has been deleted, or another has been put in its place."""
        try:
            return self.path is not None and self.path.stat().st_ino != self.inode
        except OSError:
            return True

    def unlock(self) -> None:
        if self.lock:
            self.lock.close()


def attach(session: Session, write: bool, may_create: bool, wait: float) -> Attachment:
    """Attach the store, waiting while others hold it."""
    if (path := session.path) is None:
        session.rows("connection.attach_to_write", path=literal(":memory:"))
        return Attachment(None, is_writable=True, is_new=True)
    started, has_told = time.monotonic(), False
    while not isinstance(outcome := _try_to_attach(session, path, write, may_create), Attachment):
        waited = time.monotonic() - started
        if outcome and waited >= wait:
            raise BusyError(
                f"{path} is busy: {outcome} still holds it after {wait:g} s. "
                "Close that one, or raise --wait"
            )
        if outcome and waited > _QUIET_SECONDS and not has_told:
            notify(f"{path} is busy: waiting up to {wait:g} s for {outcome}")
            has_told = True
        time.sleep(POLL_SECONDS)
    return outcome


def _try_to_attach(
    session: Session, path: Path, write: bool, may_create: bool
) -> Attachment | str | None:
    """The attachment, or else who holds the file, or None where it is worth trying again."""
    before = _identity(path, may_create)
    if is_held(path, write):
        return "another process"
    name = "connection.attach_to_write" if write else "connection.attach_to_read"
    try:
        session.rows(name, path=literal(os.fspath(path)))
    except StoreError as error:
        if isinstance(error.__cause__, duckdb.ResourceInUseException):
            return "a DuckDB connection in this process"
        if any(sign in str(error) for sign in _SIGNS_OF_A_LOCK):
            return "another process"
        if not _is_stillborn(path):
            if "not a valid DuckDB" in str(error):
                raise StoreError(f"{path} is not a coocdb store") from error
            raise
        if not may_create:
            raise missing(path) from error
        path.unlink()
        if before is None:  # this very attempt failed, as on a full disk
            raise
        return None
    attachment = Attachment(path, write, before is None, before or _identity(path, True))
    # Between our opening the file and locking it, its last holder may have replaced it.
    if attachment.is_replaced:
        session.rows("connection.detach")
        return None
    attachment.lock = SecondLock(path, write)
    if write:
        with suppress(OSError):
            delete_database(scratch_path(path))
    return attachment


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
