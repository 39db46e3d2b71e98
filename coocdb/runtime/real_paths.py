"""Gives each file one path, however it was typed, since stores and ids are known by their paths."""

import os
import re
import stat
import sys
import unicodedata
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# macOS finds a name in any case and any Unicode form, and `realpath` keeps it as it was typed.
# On Windows, `realpath` corrects the case itself.
_KEEPS_TYPED_SPELLING = sys.platform == "darwin"


def with_home(path: str | os.PathLike[str]) -> str:
    """Replace a leading `~` by the user's home folder, and leave a name such as `~a.csv` alone."""
    path = os.fspath(path)
    if sys.platform == "win32" and not re.match(r"~($|[/\\])", path):
        return path  # Python would take the rest for a user's name, though there is no such user
    return os.path.expanduser(path)  # noqa: PTH111 (Path refuses ~a.csv, and reads "" as ".")


def real_path(path: str) -> str:
    """Return the absolute path without links, with each name spelled as its folder lists it."""
    real = os.path.realpath(path)
    if not _KEEPS_TYPED_SPELLING:
        return real
    top, *names = Path(real).parts
    found = Path(top)
    for name in names:
        found /= _listed_name(found, name)
    return str(found)


def is_link(entry: os.DirEntry[str]) -> bool:
    """Return whether a folder's entry is a symbolic link or, on Windows, a junction."""
    if sys.platform == "win32" and (
        entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    ):
        return True
    return entry.is_symlink()


def _listed_name(folder: Path, name: str) -> str:
    with suppress(OSError):  # a folder may be entered though it cannot be listed
        if os.path.lexists(folder / name):
            names = _names_in(folder, folder.stat().st_mtime_ns)
            return names.get(name) or names.get(_folded(name), name)
    return name


@lru_cache(32)
def _names_in(folder: Path, modified: int) -> dict[str, str]:
    """Map a folder's names, as they are and folded, to the names. `modified` expires the cache."""
    names = [path.name for path in folder.iterdir()]
    return {_folded(name): name for name in names} | {name: name for name in names}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name.casefold())
