"""`add --where`: trying a condition on documents that are not stored yet.

Each batch is shown to SQL with the columns that it would have in the store, so that a condition
means the same here as in a query.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from coocdb.fields.profile import changes_by_parsing
from coocdb.fields.values import NULL, Column
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.engine import Sql
from coocdb.sources.chunks import Input, LazyBatch
from coocdb.storage.session import Session
from coocdb.storage.statements import Query, Statements
from coocdb.storage.tables.columns import (
    PUBLIC_COLUMNS,
    STORED,
    Fields,
    distinct_values,
    typed_rows,
)
from coocdb.storage.tables.documents import Documents, find_ids
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.parsing import Spool, ValueParser
from coocdb.writes.add.prepare import Prepared, with_working_columns
from coocdb.writes.change import Change


def matching_batches(
    session: Session, batches: Iterable[Prepared], condition: Expression, earlier_fields: set[str]
) -> Iterator[Prepared]:
    """Yield the batches, which have their `meanings`, each with only its documents that match.

    The last row can change a field's type, so a condition on fields sets the batches aside until
    all are read. `earlier_fields` gathers the fields' names over the commits of a feed, since a
    commit may lack a field that the condition names.
    """
    fields = Fields.load(session)
    with Spool(session) as waiting:
        if condition.names - set(PUBLIC_COLUMNS):
            for prepared in batches:
                fields.add(prepared.batch.profiled().kinds)
                fields.add(changes_by_parsing(prepared.batch.documents))
                waiting.append(prepared)
            batches = waiting
        names = {name for name, _ in fields.tally}
        fields.tally.update((name, NULL) for name in earlier_fields - names)
        earlier_fields |= names
        columns = fields.columns()

        def values_of(column: Column) -> Iterator[tuple[str, str]]:
            for prepared in waiting:
                yield from distinct_values(session, as_stored(prepared), column)
            yield from distinct_values(session, STORED, column)

        comparisons = condition.check(columns, values_of)
        for prepared in batches:
            if len(prepared.batch.documents):
                with condition.blamed(columns, comparisons):
                    keep_matching(session, prepared, condition.sql, condition.named(columns))
            yield prepared


def with_matching_rows(
    change: Change,
    incoming: Input,
    reading: SourceOptions,
    condition: Expression,
    seen: list[Documents],
) -> Input:
    """Return an input of baskets' rows with only the rows that match.

    As it is read, `seen` gets the stored baskets that any row belongs to, matching or not.
    """

    def read_rows(batch: LazyBatch) -> Prepared:
        rows = batch.read()
        rows.giving = set(rows.documents["source"].unique().to_pylist())
        return Prepared(with_working_columns(rows))

    session = change.session
    rows = session.resources.workers.map(read_rows, incoming.batches)
    rows = noting_stored_ids(change, ValueParser(reading).parse(session, rows), seen)
    matching = matching_batches(session, rows, condition, set())
    return replace(incoming, batches=(each.batch for each in matching), files=None)


def noting_stored_ids(
    change: Change, batches: Iterable[Prepared], found: list[Documents]
) -> Iterator[Prepared]:
    """Yield the batches, and add the stored documents with their ids to `found`."""
    for prepared in batches:
        ids = prepared.batch.documents["id"]
        _, stored = find_ids(change.session, ids, ["length"], change.first_new)
        found.append(Documents.of(stored))
        yield prepared


def keep_matching(
    session: Statements, prepared: Prepared, where: Sql, columns: list[Column]
) -> None:
    """Drop the documents that do not match `where`, which may name these typed columns."""
    documents = typed_rows(as_stored(prepared), columns)
    found = session.table("slices.matching", documents=documents, expression=where)
    prepared.batch.keep(prepared.batch.documents.take(found["number"]))


def as_stored(prepared: Prepared) -> Query:
    """Return a query that shows a batch with the columns of a stored document."""
    documents = prepared.batch.documents
    numbered = documents.append_column("number", pa.arange(0, len(documents)))
    return Query("slices.incoming", documents=numbered)
