"""The table of sources, and finding out where the files that it lists lie now.

A file has a *name*, which stands in its documents' ids, and an absolute *path*. Both are written
with forward slashes here. A name is the file's path from the *base*, which is the store's folder
or `relative_to`. A file outside the base has its absolute path as its name.

`InputFiles` names the files of a call before they are read. Afterwards a `Survey` answers what the
rules for equal files and for --sync ask about stored files, such as whether one is gone.
"""

# ruff: noqa: PTH113, PTH116, PTH117 (making a Path for each of many files is slow)
import os
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from coocdb.options.ingest import SourceOptions
from coocdb.runtime.real_paths import real_path
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Input
from coocdb.sources.files.listing import home_of, link_to, source_name, source_path
from coocdb.storage.session import Session
from coocdb.writes.add.labels import Labeller, Provenance


class StoredFile(NamedTuple):
    """A row of `_source`: a file, or one sheet of it. sources.sql explains the columns."""

    name: str
    prefix: str
    suffix: str
    sheet: str = ""
    path: str | None = None
    link: str = ""
    opening: str | None = None


def stored_files(session: Session, statement: str, **values: object) -> list[StoredFile]:
    """Run a statement of sources.sql that selects rows of `_source`."""
    return [StoredFile(*row) for row in session.rows(f"sources.{statement}", **values)]


def as_table(files: Sequence[StoredFile]) -> pa.Table:
    """Return the files as a table, with their positions in the column `file`."""
    columns = {
        name: pa.array([file[at] for file in files], pa.string())
        for at, name in enumerate(StoredFile._fields)
    }
    return pa.table({"file": pa.arange(0, len(files)), **columns})


def documents_of(session: Session, files: Sequence[StoredFile]) -> pa.Table:
    """Return the stored documents whose ids are places in these files, in order of `number`."""
    return session.table("sources.documents", files=as_table(files))


class InputFiles:
    """The files of one call, and the names by which the store knows them."""

    def __init__(self, incoming: Input, reading: SourceOptions) -> None:
        self.input, self.reading, self.are_uploads = incoming, reading, incoming.are_uploads
        self.has_own_base = bool(incoming.relative_to) and not self.are_uploads
        self.base = ""
        self._listed_as: dict[str, str] = {}  # a file's name from the base, by its stored name
        self._openings: dict[str, str] = {}  # kept from the first commit of a feed for later ones

    def use_stored_names(self, session: Session) -> None:
        """Give each file that lies at the recorded path of a source that source's name.

        The two names differ once the store has moved without the file. Call this before reading.
        """
        self.base = source_name(self.input.relative_to or home_of(session.path), "")
        if self.input.relative_to or not (self.input.files and session.catalog.documents):
            return
        stored_names: dict[str, str] = {}
        for name, listed in session.rows("sources.displaced", base=self.base):
            # Map the folders too, since the call lists an archive where the store has its members.
            stored_names |= zip(ancestors(listed), ancestors(name), strict=False)
        files = [file for file in self.input.files if file.origin.name in stored_names]
        names = [file.origin.name for file in files]
        known = {row.name for row in self.stored_rows(session, names)}
        for file in files:
            if (listed := file.origin.name) not in known:
                self._listed_as[stored_names[listed]] = listed
                file.origin = replace(file.origin, name=stored_names[listed])

    def labeller(self, session: Session) -> Labeller:
        """Return the `Labeller` of this call, which knows the stored sheets of workbooks."""
        sheets: dict[str, dict[str, str]] = defaultdict(dict)
        if self.input.roots and session.catalog.documents:
            for file in stored_files(session, "sheets", prefix=self.reading.id_prefix):
                sheets[file.name][file.suffix] = file.sheet
        prefix, name = self.reading.id_prefix, self.reading.source
        return Labeller(prefix, name, self.are_uploads, self.has_own_base, sheets)

    def describe(self, summary: Batch, labeller: Labeller) -> dict[str, StoredFile]:
        """Return a row of `_source` for each file that was read, by its name."""
        self._openings = summary.openings | self._openings
        described = {}
        for name in summary.files:
            sheet = summary.sheets.get(name)
            described[name] = StoredFile(
                name,
                labeller.prefix,
                labeller.suffix(name, sheet),
                sheet.name if sheet else "",
                None if self.are_uploads else self.path_of(name),
                link_to(self._listed(name), self.input.links),
                self._openings.get(name, ""),
            )
        return described

    def path_of(self, name: str) -> str:
        """Return the path at which this call has found a file, or would find it."""
        listed = self._listed(name)
        return listed if os.path.isabs(listed) else self.base + listed

    def _listed(self, name: str) -> str:
        """Return the name that a stored name would have from the present base."""
        stored = nearest(name, self._listed_as) if self._listed_as else None
        return self._listed_as[stored] + name.removeprefix(stored) if stored else name

    def stored_rows(self, session: Session, names: Collection[str]) -> list[StoredFile]:
        """Return the rows of `_source` that have these names, and this call's id prefix."""
        if not names:
            return []
        wanted = pa.table({"name": pa.array(names, pa.string())})
        return stored_files(session, "named", names=wanted, prefix=self.reading.id_prefix)


class Survey:
    """Answers questions about stored sources, once a call has read its whole input.

    The *roots* are the paths that the call names. Every stored file under a root was read, or is
    known to be unread, or else is gone. `files_read` has a row of `_source` for each file that was
    read.
    """

    def __init__(self, session: Session, files: InputFiles, summary: Batch) -> None:
        self._session, self._files, self.summary = session, files, summary
        self.labeller = files.labeller(session)
        self.files_read = files.describe(summary, self.labeller)
        roots = () if files.are_uploads else files.input.roots
        self._roots = {source_name(root, "").rstrip("/"): None for root in roots}

    def save_sources(self) -> None:
        """Enter the files that gave documents in the table of sources, or update their rows."""
        files = [file for file in self.files_read.values() if file.name in self.summary.giving]
        stored = set(self._files.stored_rows(self._session, [file.name for file in files]))
        if changed := [file for file in files if file not in stored]:
            self._session.run("sources.save", files=as_table(changed))

    def is_named(self, name: str | None, provenance: Provenance) -> bool:
        """Tell whether a stored source lies under a root, or is one that the call names."""
        if name is None or provenance.is_name:
            return name is not None and name == self._files.reading.source
        if provenance.is_upload or self._files.are_uploads:
            return provenance.is_upload == self._files.are_uploads and name in self.files_read
        if provenance.has_own_base or self._files.has_own_base:
            # Names from different bases say nothing about each other, so only the path counts.
            path = self._recorded_path(name)
            return name in self.files_read or bool(path and nearest(path, self._roots) is not None)
        return self._root_of(name) is not None

    def is_unread(self, name: str, provenance: Provenance) -> bool:
        """Tell whether a named source may still hold documents that the call could not read."""
        if provenance.is_name:
            return bool(self.summary.bad_rows)
        return any(nearest(place, self._unread) is not None for place in self._places(name))

    def is_silent(self, name: str, provenance: Provenance) -> bool:
        """Tell whether a named source, or the root that it lies under, gave no document."""
        if provenance.is_path:
            return self._root_of(name) not in self._giving
        return (None if provenance.is_name else name) not in self.summary.giving

    def silent_roots(self) -> list[str]:
        """Return the names of the roots and named sources that gave no document."""
        names = [r.removeprefix(self._files.base) for r in self._roots if r not in self._giving]
        if self._files.are_uploads:
            names += [name for name in self.files_read if name not in self.summary.giving]
        if (name := self._files.reading.source) and None not in self.summary.giving:
            names.append(name)
        return names

    def empty_place(self, name: str) -> str | None:
        """Return the outermost file or folder around a source that exists but gave no document."""
        for place in reversed([*ancestors(self._places(name)[0])]):
            if place not in self._giving and nearest(place, self._roots) is not None:
                return place.removeprefix(self._files.base) if _exists(place) else None
        return None

    def is_gone(self, name: str) -> bool:
        """Tell whether a stored file lies at neither of its paths."""
        return name not in self.files_read and not any(map(self._is_there, self._paths(name)))

    def _is_there(self, path: str) -> bool:
        """Tell whether a file still lies at a path, which may lead into an archive."""
        existing = next(filter(_exists, ancestors(path)), None)
        if existing is None:
            return False
        native = source_path(existing, "")
        if source_name(real_path(native), "") != existing:
            return False  # a link lies there now, and a file behind a link has another name
        if existing == path:
            return True
        # A member of an archive counts as there, unless this call has read the archive without it.
        was_read = existing in self._giving and nearest(path, self._unread) is None
        return os.path.isfile(native) and not was_read

    def _recorded_path(self, name: str) -> str | None:
        return self._stored[name].path if name in self._stored else None

    def _paths(self, name: str) -> list[str]:
        """Return where the name leads from the base and, if it differs, the recorded path."""
        paths = [self._files.path_of(name), self._recorded_path(name)]
        return list(dict.fromkeys(filter(None, paths)))

    def _places(self, name: str) -> list[str]:
        """Return the paths at which --sync takes a file to lie, and that of any link to it.

        A file has two paths once the store has been moved or copied. If the file's corpus has
        stayed behind, the file is not missing from the new folder: it lies where it is found.
        """
        file = self.files_read.get(name) or self._stored.get(name)
        paths = [self._files.path_of(name)] if name in self.files_read else self._paths(name)
        if len(paths) > 1 and not self._has_corpus_come_along(name, recorded_path=paths[1]):
            paths = list(filter(self._is_there, paths)) or paths
        return [*paths, self._files.path_of(file.link)] if file and file.link else paths

    def _has_corpus_come_along(self, name: str, recorded_path: str) -> bool:
        """Tell whether a file's top folder, or another file from its old base, is in the base."""
        top, slash, _ = name.partition("/")
        is_folder_here = bool(slash) and _exists(self._files.path_of(top))
        return is_folder_here or recorded_path.removesuffix(name) in self._former_bases

    def _root_of(self, name: str) -> str | None:
        roots = (nearest(place, self._roots) for place in self._places(name))
        return next((root for root in roots if root is not None), None)

    @cached_property
    def _stored(self) -> dict[str, StoredFile]:
        files = stored_files(self._session, "all", prefix=self.labeller.prefix)
        return {file.name: file for file in files}

    @cached_property
    def _former_bases(self) -> set[str]:
        """The bases from which files were last named that this call has found at other paths."""
        return {
            path.removesuffix(name)
            for name, file in self.files_read.items()
            if (path := self._recorded_path(name)) and path != file.path
        }

    @cached_property
    def _unread(self) -> set[str]:
        """The paths of the files and folders that were passed over, or have bad rows."""
        summary = self.summary
        names = [*self._files.input.passed_over, *summary.partly_read, *summary.passed_over]
        return set(map(self._files.path_of, names))

    @cached_property
    def _giving(self) -> set[str]:
        """The files that gave documents, and all folders, archives and links around them."""
        places = (place for name in self.summary.giving if name for place in self._places(name))
        return {each for place in places for each in ancestors(place)}


def ancestors(path: str) -> Iterator[str]:
    """Yield a path or a name, and then each folder around it. The top folder is ""."""
    yield path
    while "/" in path:
        yield (path := path.rpartition("/")[0])


def nearest(path: str, places: Container[str]) -> str | None:
    """Return the innermost of the places that a path is, or lies under."""
    return next((each for each in ancestors(path) if each in places), None)


def _exists(path: str) -> bool:
    """Tell whether something lies at a path. Without permission to look, assume that it does."""
    try:
        os.stat(source_path(path, ""))
    except (OSError, ValueError) as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True
