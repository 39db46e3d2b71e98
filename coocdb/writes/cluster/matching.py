"""`add --where`, with the condition tried where the documents lie."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from coocdb.errors import Error
from coocdb.fields.notation import Notations
from coocdb.fields.profile import Tally
from coocdb.fields.values import Column
from coocdb.runtime.engine import Sql, literal
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.columns import PUBLIC_COLUMNS, STORED, Fields, distinct_values
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.condition import as_stored, keep_matching, settled
from coocdb.writes.add.prepare import Prepared
from coocdb.writes.cluster.portions import Portion
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.worker import statements


def matching_portions(
    session: Session,
    place: Workplace,
    portions: Sequence[Portion],
    condition: Expression,
    notations: Staged[Notations],
    kinds: list[Tally],
) -> list[Portion]:
    """`kinds` are those of the portions' fields, as they are spelled."""
    fields = Fields.load(session)
    if condition.names - set(PUBLIC_COLUMNS):
        if notations.load().with_written_values():
            done = place.cluster.map(partial(_settle, notations), portions)
            portions, kinds = [each for each, _ in done], [*kinds, *(tally for _, tally in done)]
        for tally in kinds:
            fields.add(tally)
    columns = fields.columns()

    def values_of(column: Column) -> Iterator[tuple[str, str]]:
        for values in place.cluster.map(partial(_values, column), portions):
            yield from values.load()
        yield from distinct_values(session, STORED, column)

    comparisons = condition.check(columns, values_of)
    ((zone,),) = session.rows("cluster.time_zone")
    test = _Test(condition.sql, condition.named(columns), zone)
    found = zip(place.cluster.map(test.on_worker, portions, "Matching"), portions, strict=True)
    with condition.blamed(columns, comparisons):
        return [matching or test.run(session, portion) for matching, portion in found]


def _settle(notations: Staged[Notations], portion: Portion) -> tuple[Portion, Tally]:
    changes = Fields()
    return portion.restaged(settled(portion.staged, notations.load(), changes)), changes.tally


def _values(column: Column, portion: Portion) -> Staged[list[tuple[str, str]]]:
    values: dict[tuple[str, str], None] = {}
    with statements() as session:
        for prepared in portion.staged:
            values |= dict.fromkeys(distinct_values(session, as_stored(prepared), column))
    return stage(portion.staged.path.parent, list(values))


@dataclass(frozen=True)
class _Test:
    condition: Sql
    columns: list[Column]
    time_zone: str

    def run(self, session: Statements, portion: Portion) -> Portion:
        def matching() -> Iterator[Prepared]:
            for prepared in portion.staged:
                if len(prepared.batch.documents):
                    keep_matching(session, prepared, self.condition, self.columns)
                yield prepared

        return portion.restaged(matching())

    def on_worker(self, portion: Portion) -> Portion | None:
        """None where it fails: it may name the store's tables, which only the writer has."""
        with suppress(Error), statements() as session:
            session.rows("cluster.set_time_zone", zone=literal(self.time_zone))
            return self.run(session, portion)
        return None
