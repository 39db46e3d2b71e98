"""Stored documents for tasks. Workers read the parts, and the writer hands out the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from coocdb.arrays import Integers, spans_of_about
from coocdb.db.documents import batches, not_in_parts
from coocdb.db.part_files import read_documents
from coocdb.db.session import Session
from coocdb.db.stored_parts import document_parts
from coocdb.writes.cluster.staging import Staged, Workplace, stage, stage_all

_TEXT_BYTES_PER_TOKEN = 6


class HasDocuments(Protocol):
    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]: ...


@dataclass(frozen=True)
class _InPart:
    path: Path
    removed: Staged[Integers]

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return read_documents(self.path, columns, self.removed.load())


@dataclass(frozen=True)
class _Copied:
    staged: Staged[pa.Table]

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return (batch.select(columns) for batch in self.staged)


def portions_in_parts(session: Session, place: Workplace, first: int = 0) -> list[HasDocuments]:
    """The parts of the documents from a number on."""
    parts = (each for each in document_parts(session) if each[1].first >= first)
    return [_InPart(path, stage(place.folder, removed)) for path, _, removed in parts]


def stored_portions(
    session: Session, place: Workplace, columns: Sequence[str]
) -> list[HasDocuments]:
    """All the store's documents, with at least these columns."""
    folder, local = place.folder, not_in_parts(session)
    size = place.task_bytes(local.tokens * _TEXT_BYTES_PER_TOKEN) // _TEXT_BYTES_PER_TOKEN
    return [
        *portions_in_parts(session, place),
        *(
            _Copied(stage_all(folder, batches(session, local[span], columns)))
            for span in spans_of_about(size, local.lengths + 1)
        ),
    ]
