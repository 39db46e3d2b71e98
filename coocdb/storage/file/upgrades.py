"""What happens to the file of a store that has an earlier format."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from coocdb.errors import StoreError, notify
from coocdb.options.access import AccessOptions
from coocdb.runtime import descriptors
from coocdb.storage.file.drafts import Draft
from coocdb.storage.file.lease import attached
from coocdb.storage.file.paths import file_state, wal_path
from coocdb.storage.parquet import parts
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import FORMAT_VERSION, OldFormatError, load_catalog

# Writes an old store into a new file. That is a change like any other, so `writes/` supplies it.
Migration = Callable[[Session, Path, AccessOptions, Path], list[parts.Part]]

# A call that only reads would share the file with other readers, so it does not wait long for them.
_READERS_WAIT_SECONDS = 2


class UpgradedCopy:
    """A temporary copy in the current format, which stands in for a store while that is read."""

    def __init__(
        self, path: Path, migrate: Migration, access: AccessOptions, is_last_resort: bool
    ) -> None:
        self._path, self._is_last_resort = path, is_last_resort
        folder = Path(tempfile.mkdtemp(prefix="coocdb-")).resolve()
        self.file = folder / "store.duckdb"
        self.delete = weakref.finalize(self, _delete, folder, os.getpid())
        try:
            with attached(path, write=False, wait=access.wait):
                self._state = file_state(path)
                with descriptors.reading(path) as source, self.file.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                if os.path.lexists(wal_path(path)):
                    shutil.copyfile(wal_path(path), wal_path(self.file))
            _upgrade_file(self.file, path, migrate, access, access.wait)
        except BaseException:
            self.delete()
            raise

    def serves(self, write: bool, may_upgrade: bool) -> bool:
        """Whether it still equals the store, and the caller could do no better."""
        is_best = not may_upgrade or (self._is_last_resort and not write)
        return is_best and file_state(self._path) == self._state


def upgrade(
    path: Path, migrate: Migration, access: AccessOptions, write: bool, may_upgrade: bool
) -> UpgradedCopy | None:
    """Upgrade the store itself or, for a call that may not or a reader that cannot, a copy."""
    if may_upgrade and (write or _is_writable(path)):
        wait = access.wait if write else min(access.wait, _READERS_WAIT_SECONDS)
        with suppress(*(() if write else (StoreError,))):
            if _upgrade_file(path, path, migrate, access, wait):
                notify(
                    f"{path} was upgraded to format {FORMAT_VERSION}, "
                    "which earlier versions of coocdb cannot open"
                )
            return None
    try:
        copy = UpgradedCopy(path, migrate, access, is_last_resort=may_upgrade)
    except OSError as error:
        raise StoreError(f"cannot upgrade a temporary copy of {path}: {error}") from error
    reason = "cannot be written now" if may_upgrade else "is only being read"
    notify(
        f"{path} has an earlier format and {reason}, so a temporary copy was upgraded. "
        "Any command that can write to it, such as `coocdb info`, upgrades it for good"
    )
    return copy


def _upgrade_file(
    path: Path, store: Path, migrate: Migration, access: AccessOptions, wait: float
) -> bool:
    """Returns False if another process has done it meanwhile."""
    with Draft.begin(path, access.wait) as draft, ExitStack() as holding:
        with attached(path, write=False, wait=access.wait) as found, suppress(OldFormatError):
            load_catalog(found)
            return False
        # This clears the old file's log, which must not be replayed onto the new one.
        old = holding.enter_context(attached(path, write=True, wait=wait))
        old_parts = migrate(old, draft.file, access, store)
        draft.publish(access.wait, let_go=holding.close)
    if path == store:
        parts.delete(parts.folder_of(store), old_parts)
    return True


def _is_writable(path: Path) -> bool:
    """A file that is marked as read-only is spared by the superuser too."""
    places = path, path.parent
    return all(os.access(each, os.W_OK) and each.stat().st_mode & 0o222 for each in places)


def _delete(folder: Path, process: int) -> None:
    if os.getpid() == process:  # and not a forked child
        shutil.rmtree(folder, ignore_errors=True)
