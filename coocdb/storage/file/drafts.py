"""Writing a new file that takes a store's place in one step.

The draft lies in a hidden folder beside the store. A lock in that folder admits one drafter at a
time, keeps the store's writers out, and tells a draft in progress from one that a crash left.
"""

import hashlib
import os
import shutil
import stat
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from coocdb.errors import StoreError
from coocdb.storage.file.locks import HeldError, Wait
from coocdb.storage.file.paths import LONGEST_NAME, check_name, file_state

if sys.platform != "win32":
    import fcntl

CAN_REPLACE_OPEN_FILES = sys.platform != "win32"
_LOCK = "lock"

_drafters: dict[Path, tuple[int, int]] = {}  # a folder's process and thread


class Draft:
    """A context in which to write `file`, and then `publish` it. Raises `HeldError` if taken.

    The result has the owner and permissions of `like`, by default the file that it replaces.
    """

    def __init__(self, target: Path, like: Path | None = None) -> None:
        check_name(target, write=True)
        folder = _folder_for(target)
        self.file = folder / f"{uuid.uuid4().hex}.duckdb"
        self._target, self._like = target, like or target
        try:
            with ExitStack() as cleanup:
                if not _is_ours(folder):  # as when `compact` finds that it must upgrade first
                    _take(folder, cleanup)
                    with suppress(OSError):
                        copy_permissions(self._like, folder)
                self._cleanup = cleanup.pop_all()
        except OSError as error:
            raise self._failure(error) from error

    @classmethod
    def begin(cls, target: Path, wait: float, like: Path | None = None) -> Self:
        return Wait(wait).until_free(target, lambda: cls(target, like))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._cleanup.close()
        if isinstance(error, OSError):
            raise self._failure(error) from error

    def publish(self, wait: float, let_go: Callable[[], object] = lambda: None) -> None:
        """`let_go` closes the old file: afterwards if possible, so that nobody gets in between."""
        with suppress(FileNotFoundError):
            copy_permissions(self._like, self.file)
        if not CAN_REPLACE_OPEN_FILES:
            let_go()
        state = file_state(self._target)

        def replace() -> None:
            if file_state(self._target) != state:
                raise StoreError(f"{self._target} was changed while it was rewritten. Try again")
            try:
                self.file.replace(self._target)
            except PermissionError as error:
                if CAN_REPLACE_OPEN_FILES:
                    raise
                raise HeldError from error

        Wait(wait).until_free(self._target, replace)
        sync(self._target.parent)
        let_go()

    def _failure(self, error: OSError) -> StoreError:
        return StoreError(f"cannot write {self._target}: {error.strerror or error}")


def clear_abandoned_draft(target: Path) -> bool:
    """Returns whether the store is free, and not being rewritten by someone else."""
    folder = _folder_for(target)
    if os.path.lexists(folder) and not _is_ours(folder):
        try:
            with suppress(OSError), ExitStack() as cleanup:
                _take(folder, cleanup)
        except HeldError:
            return False
    return True


def _folder_for(target: Path) -> Path:
    name = f".{target.name}.draft"
    if "?" in name or len(os.fsencode(name)) > LONGEST_NAME:
        name = f".{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.draft"
    return target.with_name(name)


def _is_ours(folder: Path) -> bool:
    return _drafters.get(folder) == (os.getpid(), threading.get_ident())


def _take(folder: Path, cleanup: ExitStack) -> None:
    """Lock the folder and empty it. `cleanup` then removes it."""
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    if folder.is_symlink():
        raise StoreError(f"{folder} is in the way: coocdb needs that name for a folder of its own")
    with ExitStack() as locked:
        _lock(folder / _LOCK, locked)
        cleanup.callback(_remove_if_empty, folder)
        cleanup.push(locked.pop_all())
    _drafters[folder] = os.getpid(), threading.get_ident()
    cleanup.callback(_drafters.pop, folder)
    cleanup.callback(_empty, folder)
    _empty(folder)


def _lock(path: Path, cleanup: ExitStack) -> None:
    """Lock a file that is deleted as it is unlocked."""
    flags = os.O_RDWR | os.O_CREAT
    if sys.platform == "win32":  # which deletes it however its process ends
        try:
            cleanup.callback(os.close, os.open(path, flags | os.O_EXCL | os.O_TEMPORARY))
        except (FileExistsError, FileNotFoundError) as error:
            raise HeldError from error
        return
    try:
        descriptor = os.open(path, flags | os.O_NOFOLLOW)
        cleanup.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(descriptor), path.stat()):
            raise HeldError(None)
    except BlockingIOError as error:
        raise HeldError from error
    except FileNotFoundError as error:  # its last holder has just finished
        raise HeldError(None) from error
    cleanup.callback(path.unlink, missing_ok=True)
    with suppress(OSError):
        os.fchmod(descriptor, 0o666)  # the folder decides who may use it


def _empty(folder: Path) -> None:
    with suppress(OSError):
        for path in folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != _LOCK:
                path.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):  # the next drafter may be in it already
        folder.rmdir()


def copy_permissions(source: Path, target: Path) -> None:
    """A private store stays private, and its owner's."""
    status = source.stat()
    with suppress(OSError, AttributeError):
        os.chown(target, -1, status.st_gid)
        os.chown(target, status.st_uid, -1)
    mode = stat.S_IMODE(status.st_mode)
    if target.is_dir():  # whoever may read the store may enter
        mode |= (mode & 0o444) >> 2 | stat.S_IRWXU
    target.chmod(mode)


def sync(folder: Path) -> None:
    """After a power cut, the new file's log must not be found beside the old file."""
    with suppress(OSError), ExitStack() as cleanup:
        descriptor = os.open(folder, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        os.fsync(descriptor)
