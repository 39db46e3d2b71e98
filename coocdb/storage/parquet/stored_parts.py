"""The parts that a store lists, and the views that read them."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.errors import OptionError, StoreError
from coocdb.runtime.arrays import Flags, Integers, numbers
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
    """A new folder for a change's parts and temporary files. It goes when the transaction ends."""
    return parts.new_work_folder(_file_of(session), session.catalog.identity)


def locate(session: Session) -> None:
    """Make the views read the parts beside the store, wherever it was when they were written."""
    if session.catalog.parts_folder is not None:
        session.rows("parts.locate", folder=as_pattern(folder_of(session)))


def verify(session: Session, thorough: bool = False) -> None:
    for fault in faults(session, thorough).values():
        raise StoreError(fault)


def faults(session: Session, thorough: bool = False) -> dict[Part, str]:
    """The parts that are missing or altered, each with a message.

    Unless it is `thorough`, this reads only files whose time has changed, and those only once.
    """
    if not (listed := session.catalog.live_parts):
        return {}
    folder, found, doubted = folder_of(session), {}, []
    verified = _verified_times(session)
    for part in listed:
        try:
            status = os.stat(f"{folder}/{part.name}")  # noqa: PTH116 (Path is slow for thousands)
        except OSError as error:
            found[part] = _unreadable(session, part, error)
            continue
        if status.st_size != part.bytes:
            found[part] = _altered(session, part)
        elif thorough or status.st_mtime_ns not in (part.modified, verified.get(part.name)):
            doubted.append((part, status.st_mtime_ns))

    def fault_of(part: Part) -> str | None:
        try:
            is_sound = parts.checksum(folder / part.name) == part.checksum
        except OSError as error:
            return _unreadable(session, part, error)
        return None if is_sound else _altered(session, part)

    if doubted:
        results = threads().map(fault_of, (part for part, _ in doubted))
        results = track(results, "Checking parts", len(doubted), lambda _: 1)
        for (part, modified), fault in zip(doubted, results, strict=True):
            if fault:
                found[part] = fault
            else:
                verified[part.name] = modified
    return found


def strays(session: Session) -> list[Path]:
    """The sub-folders in which this store has no part, and the parts in others that it lacks."""
    if not (session.path and os.path.isdir(folder := folder_of(session))):  # noqa: PTH112 (a long name)
        return []
    listed = {folder / part.name for part in session.catalog.parts}
    in_use = {path.parent for path in listed}
    found = {each for each in folder.glob("*") if each.is_dir() and not each.suffix}
    found.update(path for each in in_use for path in each.glob("*.parquet"))
    return sorted(found - in_use - listed)


def begin_change(session: Session) -> None:
    """Catch up with what has happened to the folder: a move, a copy, a crash or a deletion."""
    catalog = session.catalog
    if catalog.parts_folder is not None:
        folder = folder_of(session)
        is_left_behind = catalog.live_parts and parts.is_gone(folder)
        if catalog.parts_folder != os.fspath(folder) and not is_left_behind:
            _refuse_shared_folder(session, Path(catalog.parts_folder))
            _point_views(session)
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
    if session.path and not session.is_inherited:
        parts.clear_unfinished(folder_of(session), session.catalog.identity, committed)


def add(session: Session, work: Path, written: Sequence[Part], index: int | None = None) -> None:
    """List parts that lie in a work folder: of documents, or of the cells of an index."""
    if not written:
        return
    if session.catalog.parts_folder is None:
        session.run("parts.create")
        _point_views(session)
        locate(session)
    session.catalog.is_copy = False  # or `compact --to` would replace it, and leave its parts
    kept = parts.keep(work, [replace(part, index=index) for part in written], _file_of(session))
    _save(session, [*session.catalog.parts, *kept])


def retire(session: Session, old: Sequence[Part]) -> None:
    """They are deleted after the commit, when no reader of an earlier snapshot is left."""
    _mark(session, old, is_retired=True)
    for part in (part for part in old if part.is_edited):
        session.run("parts.forget_edits", first=Sql(part.first), last=Sql(part.last))


def mark_edited(session: Session, edited: Sequence[Part]) -> None:
    _mark(session, edited, is_edited=True)


def holding(session: Session, wanted: Integers) -> tuple[list[Part], Flags]:
    """The parts that hold any of these documents, and for each document whether one does."""
    listed = session.catalog.document_parts
    bounds = [bound for part in listed for bound in (part.first, part.last + 1)]
    places = np.searchsorted(bounds, wanted, "right")
    is_held = places % 2 == 1
    return [listed[place] for place in np.unique(places[is_held] // 2)], is_held


def document_parts(session: Session) -> list[tuple[Path, Part, Integers]]:
    """Each part of documents with its path, and the numbers of those that have been removed."""
    if not (listed := session.catalog.document_parts):
        return []
    folder, removed = folder_of(session), numbers(session.table("parts.removed")["number"])
    return [
        (folder / p.name, p, removed[slice(*np.searchsorted(removed, [p.first, p.last + 1]))])
        for p in listed
    ]


def documents_in(some: Sequence[Part]) -> Sql:
    """A subquery for the documents of these parts, and for all those in the store's file."""
    branches = []
    for name, is_edited in (("parts.unedited", False), ("parts.edited", True)):
        if alike := [part for part in some if part.is_edited == is_edited]:
            bounds = {"first": str(alike[0].first), "last": str(alike[-1].last)}
            branches.append(statement(name, files=scan(alike), **bounds))
    return Sql("(" + "\nUNION ALL\n".join([*branches, statement("parts.not_in_parts")]) + ")")


def scan(some: Sequence[Part]) -> Sql:
    return statement("parts.scan", names=", ".join(literal(part.name) for part in some))


def as_pattern(path: Path) -> Sql:
    """DuckDB takes every path for a pattern."""
    return literal(re.sub(r"[*?\[]", r"[\g<0>]", path.as_posix()))


def _verified_times(session: Session) -> dict[str, int]:
    """By name, the files' times at which this process has found their checksums right."""
    return session.cache.get(_VERIFIED_TIMES, None, dict)


def _file_of(session: Session) -> Path:
    if session.path is None:
        raise OptionError("a store in memory has no folder for a cluster to write to: use a file")
    return session.path


def _mark(session: Session, some: Sequence[Part], **marks: Any) -> None:
    names = {part.name for part in some}
    listed = session.catalog.parts
    _save(session, [replace(part, **marks) if part.name in names else part for part in listed])


def _save(session: Session, listed: Sequence[Part]) -> None:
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
    folder = folder_of(session)
    session.catalog.parts_folder = os.fspath(folder)
    session.run("parts.point", folder=literal(os.fspath(folder)), pattern=as_pattern(folder))


def _refuse_shared_folder(session: Session, earlier: Path) -> None:
    """A copy of a link is no copy of the parts, and each store would delete the other's."""
    other, folder = earlier.with_suffix(""), folder_of(session)
    try:
        is_shared = earlier.samefile(folder) and not other.samefile(_file_of(session))
    except OSError:
        return
    if is_shared:
        raise StoreError(
            f"{session.place} cannot be changed while it shares its parts with {other}. "
            f"Make {folder} a copy of that store's folder, and not a link to it"
        )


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
