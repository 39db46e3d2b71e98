"""The files that documents came from: where they are now, and which documents they gave."""

# ruff: noqa: PTH110, PTH113, PTH114, PTH116, PTH118, PTH120 (a Path for each file is slow)
import os
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.fields.overlay import digested_names, source_fields, with_digests
from coocdb.runtime.arrays import Integers, numbers
from coocdb.sources.files.listing import home_of, source_name, source_path
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.documents import CONTENT, Documents, batches, id_hashes, update
from coocdb.writes.change import Change


class StoredFile(NamedTuple):
    """A file, or one sheet of it. Its ids are a prefix, these two, and a place such as `:7`."""

    source: str
    sheet: str = ""  # "#name", or empty


class Locations:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._real_folder = cache(os.path.realpath)

    def now(self, source: str) -> str | None:
        """The name that a stored source would get today, or None if its path is gone."""
        for folder in self._folders:
            path = source_path(source, folder)
            if _exists(path) or _archive_around(path):
                return source_name(self._real(path), self._folders[0])
        return None

    def archive_of(self, source: str) -> str | None:
        """The name of the file that a source lies in, if any."""
        archive = _archive_around(source_path(source, self._folders[0]))
        return archive and source_name(archive, self._folders[0])

    @cached_property
    def _folders(self) -> list[str]:
        merged = self._session.rows("identity.folders")
        return [home_of(self._session.path), *(source_path(path, "") for (path,) in merged)]

    def _real(self, path: str) -> str:
        if os.path.islink(path):
            return os.path.realpath(path)
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)


def _exists(path: str) -> bool:
    """A file that cannot be looked at is not thereby gone."""
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _archive_around(path: str) -> str | None:
    while (parent := os.path.dirname(path)) != path and not os.path.exists(parent):
        path = parent
    return parent if os.path.isfile(parent) else None


def documents_of(session: Session, files: Sequence[StoredFile], prefix: str) -> pa.Table:
    """Each document's `number`, `length` and `place`, and its `file` as a position in `files`."""
    table = pa.table(
        {
            "file": np.arange(len(files)),
            "source": pa.array([file.source for file in files], pa.string()),
            "sheet": pa.array([file.sheet for file in files], pa.string()),
        }
    )
    placed = Query("identity.placed", files=table, prefix=prefix)
    return session.table("identity.documents", placed=placed, files=table)


def digests(session: Session, documents: Documents, with_fields: bool = True) -> Integers:
    """A number for each document's content as its source gave it, to compare with one another.

    They are DuckDB's hashes, so they are never stored.
    """
    # A field of which one document has only a digest is compared by its digest in all.
    hidden: set[str] = set()
    for batch in batches(session, documents, ["source_fields"]) if with_fields else ():
        hidden.update(*map(digested_names, batch["source_fields"].drop_null().unique().to_pylist()))
    found = [np.empty(0, np.uint64)]
    for batch in batches(session, documents, [*CONTENT, "source_fields"], "Comparing"):
        fields = source_fields(batch)
        if hidden:
            fields = pa.array([with_digests(each, hidden) for each in fields.to_pylist()])
        given = batch.drop_columns("fields").append_column("fields", fields)
        hashes = session.table("identity.digests", documents=given, with_fields=with_fields)
        found.append(numbers(hashes["digest"]))
    return np.concatenate(found)


def rename(change: Change, documents: pa.Table) -> None:
    """Give the documents with each `number` another `id`, `source` and `provenance`."""
    if len(documents):
        renamed = documents.select(["number", "id", "source", "provenance"])
        hashes = id_hashes(renamed["id"])
        update(change.session, "identity.rename", renamed.append_column("id_hash", hashes))
        change.has_changed = True
