"""Writes a new file that takes a store's place in one step, as `compact` and an upgrade need.

The new file is written in a hidden folder beside the store. A lock in that folder admits one
replacement at a time, keeps the store's writers out, and tells work in progress from what a crash
left behind.
"""

import os
import shutil
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from coocdb.errors import StoreError
from coocdb.storage.file.locks import LockedError, LockFile, Wait
from coocdb.storage.file.paths import check_name, copy_permissions, file_state, hidden_beside, sync

CAN_REPLACE_OPEN_FILES = sys.platform != "win32"
_FOLDER_SUFFIX = ".draft"
_LOCK_NAME = "lock"

_owners: dict[Path, tuple[int, int]] = {}  # the process and the thread that hold each folder


class Replacement:
    """A `with` block in which to write the temporary `file`, and then `publish` it as `target`.

    The result gets the owner and the permissions of `like`, which by default is the file that it
    replaces. If another replacement of the target is under way, this raises `LockedError`.
    """

    def __init__(self, target: Path, like: Path | None = None) -> None:
        check_name(target, write=True)
        folder = hidden_beside(target, _FOLDER_SUFFIX)
        self.file = folder / f"{uuid.uuid4().hex}.duckdb"
        self._target, self._like = target, like or target
        try:
            with ExitStack() as cleanup:
                _take(folder, cleanup)
                with suppress(OSError):
                    copy_permissions(self._like, folder)
                self._cleanup = cleanup.pop_all()
        except OSError as error:
            raise self._failure(error) from error

    @classmethod
    def begin(cls, target: Path, wait: float, like: Path | None = None) -> Self:
        """Begin a replacement, after waiting for any other to end."""
        return Wait(wait).retry(target, lambda: cls(target, like))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._cleanup.close()
        if isinstance(error, OSError):
            raise self._failure(error) from error

    def publish(self, wait: float, close_old: Callable[[], object] = lambda: None) -> None:
        """Rename the new file to the target.

        The old file is closed afterwards where the system allows it, so that no other program can
        open it in between. On Windows it is closed first, and other programs are waited for.
        """
        with suppress(FileNotFoundError):
            copy_permissions(self._like, self.file)
        if not CAN_REPLACE_OPEN_FILES:
            close_old()
        state = file_state(self._target)

        def rename() -> None:
            if file_state(self._target) != state:
                raise StoreError(f"{self._target} was changed while it was rewritten. Try again")
            try:
                self.file.replace(self._target)
            except PermissionError as error:
                if CAN_REPLACE_OPEN_FILES:
                    raise
                raise LockedError from error

        Wait(wait).retry(self._target, rename)
        sync(self._target.parent)  # or a power cut could leave the new log beside the old file
        close_old()

    def _failure(self, error: OSError) -> StoreError:
        return StoreError(f"cannot write {self._target}: {error.strerror or error}")


def is_being_replaced(target: Path) -> bool:
    """Return whether someone else is replacing the file, and delete what a crash left of that."""
    folder = hidden_beside(target, _FOLDER_SUFFIX)
    if os.path.lexists(folder) and _owners.get(folder) != (os.getpid(), threading.get_ident()):
        try:
            with suppress(OSError), ExitStack() as cleanup:
                _take(folder, cleanup)
        except LockedError:
            return True
    return False


def _take(folder: Path, cleanup: ExitStack) -> None:
    """Make, lock and empty the folder. Closing `cleanup` removes it again."""
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    if folder.is_symlink():
        raise StoreError(f"{folder} is in the way: coocdb needs that name for a folder of its own")
    lock = LockFile(folder / _LOCK_NAME)
    try:
        if not lock.acquire():
            raise LockedError
    except FileNotFoundError as error:  # the last holder has just removed the folder
        raise LockedError(None) from error
    cleanup.callback(_remove_if_empty, folder)
    cleanup.callback(lock.release)
    _owners[folder] = os.getpid(), threading.get_ident()
    cleanup.callback(_owners.pop, folder)
    cleanup.callback(_empty, folder)
    _empty(folder)


def _empty(folder: Path) -> None:
    with suppress(OSError):
        for path in folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != _LOCK_NAME:
                path.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):  # the next replacement may have begun in it already
        folder.rmdir()
