"""The folder of Parquet files, called parts, that lies beside a store after a cluster's work.

A change writes its files in a work folder `X.unfinished`. Before it commits, it moves those that it
keeps to the folder `X`. If it fails or is killed, the work folder shows that `X` may be deleted.

Only two kinds of file are ever deleted: those of an unfinished change, and parts that the store
lists as retired. Any other file may be another store's, or a user's.
"""

import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from coocdb.errors import StoreError, notify
from coocdb.storage.file.paths import copy_permissions, sync

# A work folder's name is the start of its store's identity, and then random digits.
_IDENTITY_DIGITS = 12
_WORK_FOLDER = re.compile(r"[0-9a-f]{12}-[0-9a-f]{12}\.unfinished")
_PART_NAME = re.compile(r"\w+-\w+/[\w-]+\.parquet")


@dataclass(frozen=True)
class Part:
    """A file of documents or of cells. It never changes once it is written."""

    name: str  # the file's name, to which `keep` adds its subfolder: "X/cells-1a2b.parquet"
    bytes: int
    checksum: int
    rows: int
    first: int  # the least and the greatest `number` of its documents, or `a` of its cells
    last: int
    largest: int = 0  # the greatest `size` of its documents
    index: int | None = None  # the number of the index whose cells it holds
    modified: int = 0  # the file's time when its checksum was last known to hold, in nanoseconds
    is_edited: bool = False  # whether any of its documents has been removed or updated
    is_retired: bool = False  # no longer read, but perhaps not yet deleted


def folder_of(store: Path) -> Path:
    """Return the folder that holds a store's parts."""
    return store.with_name(f"{store.name}.parts")


def checksum(path: Path) -> int:
    """Return the CRC-32 of a file."""
    crc = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Report a failure of the file system as an error that names the folder."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise StoreError(f"cannot write in {folder}: {cause}") from error


def new_work_folder(store: Path, identity: str) -> Path:
    """Make a work folder for one change, with the permissions of the store's file."""
    folder = folder_of(store)
    work = folder / _work_name(identity)
    with writing_in(folder):
        for each in (work,) if folder.is_dir() else (folder, work):
            _make_folder(each, like=store)
    return work


def keep(work: Path, parts: Sequence[Part], store: Path) -> list[Part]:
    """Move parts from the work folder `X.unfinished` to `X`, and return them with their new names.

    A cluster's tasks know only the work folder, so a late task cannot touch the moved files.
    """
    lasting, kept = work.with_suffix(""), []
    with writing_in(work.parent):
        if parts and not lasting.exists():
            _make_folder(lasting, like=store)
        for part in parts:
            path = work / part.name
            if not path.exists() or path.stat().st_size != part.bytes:
                raise StoreError(f"the part {path} is not there as it was written")
            status = path.rename(lasting / part.name).stat()
            name = f"{lasting.name}/{part.name}"
            kept.append(replace(part, name=name, modified=status.st_mtime_ns))
    sync(lasting)
    sync(work.parent)
    return kept


def clear_unfinished(folder: Path, identity: str, committed: Iterable[Part]) -> None:
    """Delete the work folders of earlier changes, and the parts that those did not commit."""
    try:
        unfinished = [each for each in folder.iterdir() if _WORK_FOLDER.fullmatch(each.name)]
    except OSError:
        return
    in_use = {part.name.partition("/")[0] for part in committed}
    for work in unfinished:
        is_ours = work.name.startswith(identity[:_IDENTITY_DIGITS])
        with suppress(OSError):  # the next change tries again
            if is_ours and work.stem not in in_use and work.with_suffix("").exists():
                shutil.rmtree(work.with_suffix(""))
            # Another store's work folder is a leftover too, unless the folder of parts is a link.
            # That store may then share the folder, and be writing in it now.
            if is_ours or not folder.is_symlink():
                # Rename the folder first, since a cluster's tasks may still be making files in it.
                shutil.rmtree(work.rename(folder / _work_name(work.name)))
                folder.rmdir()  # which succeeds only if the folder is now empty


def delete(folder: Path, parts: Iterable[Part]) -> None:
    """Delete retired parts, and the folders that they leave empty."""
    for path in (folder / part.name for part in parts if _PART_NAME.fullmatch(part.name)):
        with suppress(OSError):
            path.unlink(missing_ok=True)
            path.parent.rmdir()
            folder.rmdir()


def delete_with_store(store: Path, parts: Sequence[Part]) -> None:
    """Delete the parts of a store that was overwritten, unless a copy of it may share them."""
    folder = folder_of(store)
    if parts and folder.is_symlink():
        notify(
            f"{store} no longer has parts. A copy of the old store may share the link {folder}, "
            "so delete what that leads to yourself, once no store needs it"
        )
    else:
        delete(folder, parts)


def is_gone(path: Path) -> bool:
    """Return whether a file is surely gone. One that cannot be looked at may still be there."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _work_name(identity: str) -> str:
    return f"{identity[:_IDENTITY_DIGITS]}-{uuid.uuid4().hex[:12]}.unfinished"


def _make_folder(folder: Path, like: Path) -> None:
    folder.mkdir()
    with suppress(OSError):
        copy_permissions(like, folder)
