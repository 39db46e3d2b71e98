"""Handing stored documents to tasks. Workers read the parts, and the writer stages the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Flags, Integers, spans_of_about, to_numpy
from coocdb.storage.parquet.part_files import read_documents
from coocdb.storage.parquet.stored_parts import document_parts, folder_of, holding
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches
from coocdb.writes.cluster.staging import Staged, Staging, stage, stage_all

_TEXT_BYTES_PER_TOKEN = 6


class HasDocuments(Protocol):
    """The documents of one task, which a worker can read in batches."""

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]: ...


@dataclass(frozen=True)
class _InPart:
    """All the documents of a part, except those with the `removed` numbers."""

    path: Path
    removed: Staged[Integers]

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return read_documents(self.path, columns, self.removed.load())


@dataclass(frozen=True)
class _SomeInPart:
    """The documents of a part that have the `wanted` numbers."""

    path: Path
    wanted: Staged[Integers]

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        wanted = self.wanted.load()
        for batch in read_documents(self.path, columns):
            if (is_wanted := among(to_numpy(batch["number"]), wanted)).any():
                yield batch.filter(is_wanted)


@dataclass(frozen=True)
class _Copied:
    """Documents that the writer has copied from the store's file, which no worker can open."""

    staged: Staged[pa.Table]

    def documents(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return (batch.select(columns) for batch in self.staged)


def among(values: Integers, ordered: Integers) -> Flags:
    """Tell which values are in a sorted array."""
    is_among: Flags = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return is_among


def whole_parts(session: Session, staging: Staging, first: int = 0) -> list[HasDocuments]:
    """Return a partition for each part whose documents are numbered from `first` on."""
    return [
        _InPart(path, stage(staging.folder, removed))
        for path, part, removed in document_parts(session)
        if part.first >= first
    ]


def partitions_in_parts(
    session: Session, staging: Staging, documents: Documents
) -> list[HasDocuments]:
    """Return a partition for each part that holds some of the documents."""
    wanted, partitions = documents.numbers, list[HasDocuments]()
    for part in holding(session, wanted)[0]:
        here = wanted[slice(*np.searchsorted(wanted, [part.first, part.last + 1]))]
        partitions.append(_SomeInPart(folder_of(session) / part.name, stage(staging.folder, here)))
    return partitions


def partitions_in_file(
    session: Session, staging: Staging, documents: Documents, columns: Sequence[str]
) -> list[HasDocuments]:
    """Stage these columns of the documents that lie in the store's own file, as partitions."""
    _, is_in_part = holding(session, documents.numbers)
    local = documents[~is_in_part]
    size = staging.task_bytes(local.tokens * _TEXT_BYTES_PER_TOKEN) // _TEXT_BYTES_PER_TOKEN
    return [
        _Copied(stage_all(staging.folder, batches(session, local[span], columns)))
        for span in spans_of_about(size, local.lengths + 1)
    ]
