"""The parts that a store lists in its table `_part`, and the views that read them.

A part's file never changes. When one of its documents is removed or updated, a *tombstone* in the
store hides the old row, and a *patch* holds any new values (`parts.sql`). A part that is no longer
needed is *retired*, and deleted after the commit. `parts.py` explains the folder.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.errors import OptionError, StoreError
from coocdb.runtime.arrays import Flags, Integers, to_numpy
from coocdb.runtime.descriptors import is_same_file
from coocdb.runtime.engine import Sql, literal, statement
from coocdb.runtime.parallel import threads
from coocdb.runtime.progress import track
from coocdb.storage.cache import Slot
from coocdb.storage.parquet import parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session

_VERIFIED_TIMES = Slot[dict[str, int]]()


def folder_of(session: Session) -> Path:
    return parts.folder_of(_file_of(session))


def work_folder(session: Session) -> Path:
    """Make a folder for a change's files. It is deleted when the transaction ends."""
    return parts.new_work_folder(_file_of(session), session.catalog.identity)


def locate(session: Session) -> None:
    """Point this session's views at the folder beside the store, which may have been moved."""
    if session.catalog.parts_folder is not None:
        session.rows("parts.locate", folder=as_pattern(folder_of(session)))
        # On Windows, the cache would miss a user's file being rewritten within the same second.
        if sys.platform != "win32":
            session.rows("parts.cache_metadata")


def verify(session: Session, thorough: bool = False) -> None:
    """Raise the first fault that `faults` finds."""
    for fault in faults(session, thorough).values():
        raise StoreError(fault)


def faults(session: Session, thorough: bool = False) -> dict[Part, str]:
    """Return a message for each part that is missing or has been altered.

    With `thorough`, every checksum is compared. Otherwise a file is read only if its modification
    time has changed, and only once in each process.
    """
    if not (listed := session.catalog.live_parts):
        return {}
    folder, verified = folder_of(session), _verified_times(session)
    found, to_read = {}, {}  # `to_read` has the time of each file whose checksum must be compared
    for part in listed:
        try:
            status = os.stat(f"{folder}/{part.name}")  # noqa: PTH116 (Path is slow for thousands)
        except OSError as error:
            found[part] = _unreadable(session, part, error)
            continue
        if status.st_size != part.bytes:
            found[part] = _altered(session, part)
        elif thorough or status.st_mtime_ns not in (part.modified, verified.get(part.name)):
            to_read[part] = status.st_mtime_ns

    def fault_of(part: Part) -> str | None:
        try:
            is_sound = parts.checksum(folder / part.name) == part.checksum
        except OSError as error:
            return _unreadable(session, part, error)
        return None if is_sound else _altered(session, part)

    if to_read:
        results = threads().map(fault_of, to_read)
        results = track(results, "Checking parts", len(to_read), lambda _: 1)
        for part, fault in zip(to_read, results, strict=True):
            if fault:
                found[part] = fault
            else:
                verified[part.name] = to_read[part]
    return found


def strays(session: Session) -> list[Path]:
    """Return the sub-folders and the Parquet files in the folder that the store does not use."""
    if not (session.path and os.path.isdir(folder := folder_of(session))):  # noqa: PTH112 (a long name)
        return []
    listed = {folder / part.name for part in session.catalog.parts}
    in_use = {path.parent for path in listed}
    found = {each for each in folder.glob("*") if each.is_dir() and not each.suffix}
    found.update(path for each in in_use for path in each.glob("*.parquet"))
    return sorted(found - in_use - listed)


def sharing(session: Session) -> str | None:
    """Return a message if another store may delete this store's parts.

    If the folder of parts is a link, copying a store with it gives two stores that read the same
    files. The original does not know of the copy, and deletes the parts that it no longer needs.
    A copy shows by its recorded folder, which is not where the folder is now. So does a store that
    was only moved, until its next change records the new path.
    """
    catalog = session.catalog
    if not catalog.live_parts or catalog.parts_folder == os.fspath(folder := folder_of(session)):
        return None
    remedy = f"Make {folder} a copy of the folder that it leads to, and not a link"
    if other := _other_owner(session):
        return f"it shares its parts with {other}, whose changes delete them. {remedy}"
    if folder.is_symlink():
        return (
            f"it was moved or copied with its parts behind a link, so it may share its parts. "
            f"If it is a copy: {remedy}. If it was moved, run `check --repair`"
        )
    return None


def _other_owner(session: Session) -> Path | None:
    """Return the store that this one was copied from, if both lead to the same folder of parts."""
    recorded = Path(session.catalog.parts_folder or "")
    other = recorded.with_suffix("")
    is_another_store = other.exists() and not is_same_file(other, _file_of(session))
    return other if is_another_store and is_same_file(recorded, folder_of(session)) else None


def begin_change(session: Session) -> None:
    """Bring the list of parts up to date with the folder, before a change.

    Since the last change, the store may have been moved or copied, a writer may have crashed, and
    retired parts may have been deleted.
    """
    catalog = session.catalog
    if catalog.parts_folder is not None:
        folder = folder_of(session)
        # If the store was moved without its parts, keep the old path, which the error will name.
        is_left_behind = catalog.live_parts and parts.is_gone(folder)
        if catalog.parts_folder != os.fspath(folder) and not is_left_behind:
            if _other_owner(session):  # each store would delete parts that the other still reads
                raise StoreError(f"{session.place} cannot be changed: {sharing(session)}")
            _point_views(session)
        # Checking the parts records their files' new times, which are then saved so that later
        # calls need not read the files. A fault stops only the calls that read parts.
        faults(session)
        times = _verified_times(session)
        current = [
            replace(part, modified=times[part.name]) if part.name in times else part
            for part in catalog.parts
            if not (part.is_retired and parts.is_gone(folder / part.name))
        ]
        _save(session, current)
    clear_unfinished(session, catalog.parts)


def clear_unfinished(session: Session, committed: Iterable[Part]) -> None:
    """Delete what unfinished changes left. A forked child leaves that to its parent."""
    if session.path and not session.is_inherited:
        parts.clear_unfinished(folder_of(session), session.catalog.identity, committed)


def add(session: Session, work: Path, written: Sequence[Part], index: int | None = None) -> None:
    """Keep parts from a work folder: of documents, or else of the cells of an `index`."""
    if not written:
        return
    if session.catalog.parts_folder is None:
        session.run("parts.create")
        _point_views(session)
        locate(session)
    # `compact --to` overwrites a store that is marked as a copy, which would orphan these parts.
    session.catalog.is_copy = False
    kept = parts.keep(work, [replace(part, index=index) for part in written], _file_of(session))
    _save(session, [*session.catalog.parts, *kept])


def substitute(session: Session, work: Path, old: Sequence[Part], new: Sequence[Part]) -> None:
    """Replace parts of documents with new ones of the same rows, whose edits still apply."""
    _mark(session, old, is_retired=True)
    pairs = zip(old, new, strict=True)
    add(session, work, [replace(part, is_edited=earlier.is_edited) for earlier, part in pairs])


def retire(session: Session, old: Sequence[Part]) -> None:
    """Stop reading parts. They are deleted after the commit, once no earlier call reads them."""
    _mark(session, old, is_retired=True)
    for part in (part for part in old if part.is_edited):
        session.run("parts.forget_edits", first=Sql(part.first), last=Sql(part.last))


def mark_edited(session: Session, edited: Sequence[Part]) -> None:
    """Note that these parts have tombstones, which their views must now look at."""
    _mark(session, edited, is_edited=True)


def holding(session: Session, wanted: Integers) -> tuple[list[Part], Flags]:
    """Return the parts that hold any of these documents, and which documents lie in a part."""
    listed = session.catalog.document_parts
    # The bounds alternate between the start and the end of a part's range of numbers, so a number
    # that falls at an odd place lies inside a part.
    bounds = [bound for part in listed for bound in (part.first, part.last + 1)]
    places = np.searchsorted(bounds, wanted, "right")
    is_held = places % 2 == 1
    return [listed[place] for place in np.unique(places[is_held] // 2)], is_held


def document_parts(session: Session) -> list[tuple[Path, Part, Integers]]:
    """Return each part of documents with its path, and the numbers of its removed documents."""
    if not (listed := session.catalog.document_parts):
        return []
    folder, removed = folder_of(session), to_numpy(session.table("parts.removed")["number"])
    return [
        (folder / p.name, p, removed[slice(*np.searchsorted(removed, [p.first, p.last + 1]))])
        for p in listed
    ]


def documents_in(some: Sequence[Part]) -> Sql:
    """Return a subquery for the documents of these parts, and all those in the store's file."""
    branches = []
    for name, is_edited in (("parts.unedited", False), ("parts.edited", True)):
        if alike := [part for part in some if part.is_edited == is_edited]:
            bounds = {"first": str(alike[0].first), "last": str(alike[-1].last)}
            branches.append(statement(name, files=scan(alike), **bounds))
    return Sql("(" + "\nUNION ALL\n".join([*branches, statement("parts.not_in_parts")]) + ")")


def scan(some: Sequence[Part]) -> Sql:
    """Return the SQL that reads the files of these parts."""
    return statement("parts.scan", names=", ".join(literal(part.name) for part in some))


def as_pattern(path: Path) -> Sql:
    """Return a path as a SQL string with its wildcards escaped, since DuckDB expands them."""
    return literal(re.sub(r"[*?\[]", r"[\g<0>]", path.as_posix()))


def _verified_times(session: Session) -> dict[str, int]:
    """Return, by name, the modification times at which this process has verified parts."""
    return session.cache.get(_VERIFIED_TIMES, None, dict)


def _file_of(session: Session) -> Path:
    if session.file is None:
        raise OptionError("a store in memory has no folder for a cluster to write to: use a file")
    return session.file


def _mark(session: Session, some: Sequence[Part], **marks: Any) -> None:
    """Set flags such as `is_retired` on some of the store's parts."""
    names = {part.name for part in some}
    listed = session.catalog.parts
    _save(session, [replace(part, **marks) if part.name in names else part for part in listed])


def _save(session: Session, listed: Sequence[Part]) -> None:
    """Make these the store's parts, and fit the view `_document` to them."""
    catalog, earlier = session.catalog, session.catalog.document_parts
    if tuple(listed) == catalog.parts:
        return
    catalog.parts = tuple(listed)
    session.run("parts.clear")
    if listed:
        session.run("parts.insert", parts=pa.Table.from_pylist([asdict(part) for part in listed]))
    if (rows := documents_in(catalog.document_parts)) != documents_in(earlier):
        session.run("parts.documents", rows=rows)


def _point_views(session: Session) -> None:
    """Record the folder's present path, by which plain DuckDB clients find the parts."""
    folder = folder_of(session)
    session.catalog.parts_folder = os.fspath(folder)
    session.run("parts.point", folder=literal(os.fspath(folder)), pattern=as_pattern(folder))


def _unreadable(session: Session, part: Part, error: OSError) -> str:
    folder = folder_of(session)
    if not isinstance(error, FileNotFoundError):
        return f"cannot read the part {folder / part.name}: {error.strerror}"
    remedy = _remedy(part)
    if not folder.exists():
        remedy = (
            f"The store's parts were in {session.catalog.parts_folder}: "
            "that folder must be moved, renamed or copied along with it"
        )
    return f"the part {folder / part.name} is missing. {remedy}"


def _altered(session: Session, part: Part) -> str:
    return f"the part {folder_of(session) / part.name} has been altered. {_remedy(part)}"


def _remedy(part: Part) -> str:
    recount = "" if part.index is None else ", or count its cells again with `check --repair`"
    return f"Restore it from a backup{recount}"
