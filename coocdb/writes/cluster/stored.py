"""Stored documents for tasks. Workers read the parts, and the writer hands out the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Flags, Integers, numbers, spans_of_about
from coocdb.storage.parquet.part_files import read_documents
from coocdb.storage.parquet.stored_parts import document_parts, folder_of, holding
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches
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
class _SomeInPart:
    path: Path
    wanted: Staged[Integers]

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        wanted = self.wanted.load()
        for batch in read_documents(self.path, columns):
            if (is_wanted := among(numbers(batch["number"]), wanted)).any():
                yield batch.filter(is_wanted)


@dataclass(frozen=True)
class _Copied:
    staged: Staged[pa.Table]

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return (batch.select(columns) for batch in self.staged)


def among(values: Integers, ordered: Integers) -> Flags:
    is_among: Flags = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return is_among


def whole_parts(session: Session, place: Workplace, first: int = 0) -> list[HasDocuments]:
    """The parts of the documents from a number on."""
    parts = (each for each in document_parts(session) if each[1].first >= first)
    return [_InPart(path, stage(place.folder, removed)) for path, _, removed in parts]


def portions_in_parts(
    session: Session, place: Workplace, documents: Documents
) -> list[HasDocuments]:
    """Those of some documents that lie in parts."""
    wanted, portions = documents.numbers, list[HasDocuments]()
    for part in holding(session, wanted)[0]:
        here = wanted[slice(*np.searchsorted(wanted, [part.first, part.last + 1]))]
        portions.append(_SomeInPart(folder_of(session) / part.name, stage(place.folder, here)))
    return portions


def portions_in_file(
    session: Session, place: Workplace, documents: Documents, columns: Sequence[str]
) -> list[HasDocuments]:
    """Those that lie in the store's own file, with at least these columns."""
    local = documents[~holding(session, documents.numbers)[1]]
    size = place.task_bytes(local.tokens * _TEXT_BYTES_PER_TOKEN) // _TEXT_BYTES_PER_TOKEN
    return [
        _Copied(stage_all(place.folder, batches(session, local[span], columns)))
        for span in spans_of_about(size, local.lengths + 1)
    ]
