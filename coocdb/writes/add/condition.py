"""`add --where`: a condition on documents that are not stored yet."""

import os
import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

import pyarrow as pa

from coocdb.errors import StoreError
from coocdb.fields.notation import Notations
from coocdb.fields.profile import changes_by_meanings
from coocdb.fields.values import NULL, Column
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query, Statements
from coocdb.storage.tables.columns import (
    PUBLIC_COLUMNS,
    STORED,
    Fields,
    distinct_values,
    typed_rows,
)
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.prepare import Prepared

_HELD_BYTES = 64 << 20


def matching_batches(
    session: Session,
    batches: Iterable[Prepared],
    condition: Expression,
    notations: Notations,
    earlier_fields: set[str],
) -> Iterator[Prepared]:
    """The batches, each with only its documents that match.

    The last row can change a field's type or settle its dates, so a condition on fields sets the
    batches aside until all are read. `earlier_fields` gathers the names over a feed's commits, any
    of which may lack a field.
    """
    fields = Fields.load(session)
    folder = session.resources.folder
    new_file = partial(SpooledTemporaryFile, _HELD_BYTES, dir=str(folder) if folder else None)
    with new_file() as as_read, new_file() as as_settled:
        if condition.names - set(PUBLIC_COLUMNS):
            batches = _Spool(counted(batches, fields), as_read)
            if notations.with_written_values():
                batches = _Spool(settled(batches, notations, fields), as_settled)
                as_read.close()
        names = {name for name, _ in fields.tally}
        fields.tally.update((name, NULL) for name in earlier_fields - names)
        earlier_fields |= names
        columns = fields.columns()

        def values_of(column: Column) -> Iterator[tuple[str, str]]:
            for prepared in batches if isinstance(batches, _Spool) else ():
                yield from distinct_values(session, as_stored(prepared), column)
            yield from distinct_values(session, STORED, column)

        comparisons = condition.check(columns, values_of)
        for prepared in filter(lambda each: len(each.batch.documents), batches):
            with condition.blamed(columns, comparisons):
                keep_matching(session, prepared, condition.sql, condition.named(columns))
            yield prepared


def keep_matching(
    session: Statements, prepared: Prepared, where: Sql, columns: list[Column]
) -> None:
    documents = typed_rows(as_stored(prepared), columns)
    found = session.table("slices.matching", documents=documents, where=where)
    prepared.batch.keep(prepared.batch.documents.take(found["number"]))


def counted(batches: Iterable[Prepared], fields: Fields) -> Iterator[Prepared]:
    for prepared in batches:
        fields.add(prepared.batch.profiled().kinds)
        yield prepared


def settled(
    batches: Iterable[Prepared], notations: Notations, fields: Fields
) -> Iterator[Prepared]:
    """The documents keep these meanings when they are stored."""
    for prepared in batches:
        prepared.batch.documents = with_settled_meanings(prepared.batch.documents, notations)
        fields.add(changes_by_meanings(prepared.batch.documents))
        yield prepared


def with_settled_meanings(documents: pa.Table, notations: Notations) -> pa.Table:
    if "meanings" in documents.column_names or not notations.with_written_values():
        return _with_meanings(documents)
    return notations.settled(_with_meanings(documents), documents["source"].to_pylist())


def as_stored(prepared: Prepared) -> Query:
    documents = _with_meanings(prepared.batch.documents)
    numbered = documents.append_column("number", pa.arange(0, len(documents)))
    return Query("slices.incoming", documents=numbered)


def _with_meanings(documents: pa.Table) -> pa.Table:
    if "meanings" in documents.column_names:
        return documents
    return documents.append_column("meanings", pa.nulls(len(documents), pa.string()))


class _Spool:
    """Batches that are set aside in a file, to be gone through more than once."""

    def __init__(self, batches: Iterable[Prepared], file: IO[bytes]) -> None:
        self._file = file
        for prepared in batches:
            try:
                pickle.dump(prepared, file, pickle.HIGHEST_PROTOCOL)
                file.flush()
            except OSError as error:
                cause = error.strerror
                raise StoreError(f"cannot set documents aside for --where: {cause}") from error

    def __iter__(self) -> Iterator[Prepared]:
        end = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while self._file.tell() < end:
            yield pickle.load(self._file)
