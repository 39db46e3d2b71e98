"""Parsing the values of fields, and trying `add --where`, on the workers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from coocdb.errors import Error
from coocdb.fields.locales import ColumnFormats
from coocdb.fields.profile import Tally, changes_by_meanings
from coocdb.fields.values import Column
from coocdb.runtime.engine import Sql, literal
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.columns import PUBLIC_COLUMNS, STORED, Fields, distinct_values
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.condition import as_stored, keep_matching
from coocdb.writes.add.parsing import ValueParser, with_parsed_values
from coocdb.writes.add.prepare import Prepared
from coocdb.writes.cluster.portions import Portion, Read
from coocdb.writes.cluster.staging import Staged, Workplace, stage
from coocdb.writes.cluster.worker import statements


def parsed_portions(
    place: Workplace, parser: ValueParser, found: Sequence[Read]
) -> tuple[list[Portion], list[Tally]]:
    """Return the filled portions with their `meanings`, and the tallies of their values."""
    for each in found:
        parser.formats.observe(each.profile, each.notes.delimiters)
    portions = [each.portion for each in found if each.portion.size]
    kinds = [each.profile.kinds for each in found]
    if not parser.formats.has_work():
        return portions, kinds
    parsing = partial(_parse, stage(place.folder, parser.formats))
    parsed = place.cluster.map(parsing, portions, "Reading dates and numbers")
    return [portion for portion, _ in parsed], kinds + [changes for _, changes in parsed]


def _parse(staged: Staged[ColumnFormats], portion: Portion) -> tuple[Portion, Tally]:
    formats, changes = staged.load(), Tally()

    def parsed() -> Iterator[Prepared]:
        for prepared in portion.staged:
            yield with_parsed_values(formats, prepared)
            changes.update(changes_by_meanings(prepared.batch.documents))

    return portion.restaged(parsed()), changes


def matching_portions(
    session: Session,
    place: Workplace,
    portions: Sequence[Portion],
    condition: Expression,
    kinds: list[Tally],
) -> list[Portion]:
    """Return the portions with only their documents that match. `kinds` tally their values."""
    fields = Fields.load(session)
    if condition.names - set(PUBLIC_COLUMNS):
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
