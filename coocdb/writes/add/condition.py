"""`add --where`: a condition on documents that are not stored yet."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from coocdb.fields.profile import Tally, changes_by_parsing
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
from coocdb.writes.add.parsing import Spool
from coocdb.writes.add.prepare import Prepared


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
                fields.add(kinds_in(prepared))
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


def keep_matching(
    session: Statements, prepared: Prepared, where: Sql, columns: list[Column]
) -> None:
    """Drop the documents that do not match `where`, which may name these typed columns."""
    documents = typed_rows(as_stored(prepared), columns)
    found = session.table("slices.matching", documents=documents, expression=where)
    prepared.batch.keep(prepared.batch.documents.take(found["number"]))


def kinds_in(prepared: Prepared) -> Tally:
    """Tally the kinds of a batch's values, taking the parsed one where there is one."""
    kinds = changes_by_parsing(prepared.batch.documents)
    kinds.update(prepared.batch.profiled().kinds)
    return kinds


def as_stored(prepared: Prepared) -> Query:
    """Return a query that shows a batch with the columns of a stored document."""
    documents = prepared.batch.documents
    numbered = documents.append_column("number", pa.arange(0, len(documents)))
    return Query("slices.incoming", documents=numbered)
