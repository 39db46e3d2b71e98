"""Parsing the values of fields, and trying `add --where`, on the workers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from coocdb.errors import Error
from coocdb.fields.locales import ColumnFormats
from coocdb.fields.profile import Tally, changes_by_parsing
from coocdb.fields.values import Column
from coocdb.runtime.engine import Sql, literal
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.columns import PUBLIC_COLUMNS, STORED, Fields, distinct_values
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.condition import as_stored, keep_matching
from coocdb.writes.add.parsing import ValueParser, with_parsed_values
from coocdb.writes.add.prepare import Prepared
from coocdb.writes.cluster.partitions import Partition, Read
from coocdb.writes.cluster.staging import Staged, Staging, stage
from coocdb.writes.cluster.worker import open_statements


def parsed_partitions(
    staging: Staging, parser: ValueParser, found: Sequence[Read]
) -> tuple[list[Partition], list[Tally]]:
    """Parse the values of the partitions that have documents. Return those, and their tallies."""
    for each in found:
        parser.formats.observe(each.profile, each.summary.delimiters)
    partitions = [each.partition for each in found if each.partition.size]
    tallies = [each.profile.kinds for each in found]
    if not parser.formats.has_work():
        return partitions, tallies
    parsing = partial(_parse, stage(staging.folder, parser.formats))
    parsed = staging.cluster.map(parsing, partitions, "Reading dates and numbers")
    return [partition for partition, _ in parsed], tallies + [changes for _, changes in parsed]


def _parse(staged: Staged[ColumnFormats], partition: Partition) -> tuple[Partition, Tally]:
    formats, changes = staged.load(), Tally()

    def parsed() -> Iterator[Prepared]:
        for prepared in partition.staged:
            yield with_parsed_values(formats, prepared)
            changes.update(changes_by_parsing(prepared.batch.documents))

    return partition.restaged(parsed()), changes


def matching_partitions(
    session: Session,
    staging: Staging,
    partitions: Sequence[Partition],
    condition: Expression,
    tallies: list[Tally],
) -> list[Partition]:
    """Return the partitions with only their documents that match. `tallies` tally their values."""
    fields = Fields.load(session)
    if condition.names - set(PUBLIC_COLUMNS):
        for tally in tallies:
            fields.add(tally)
    columns = fields.columns()

    def values_of(column: Column) -> Iterator[tuple[str, str]]:
        for values in staging.cluster.map(partial(_values, column), partitions):
            yield from values.load()
        yield from distinct_values(session, STORED, column)

    comparisons = condition.check(columns, values_of)
    ((zone,),) = session.rows("cluster.time_zone")
    condition_filter = _Filter(condition.sql, condition.named(columns), zone)
    results = staging.cluster.map(condition_filter.on_worker, partitions, "Matching")
    with condition.blamed(columns, comparisons):
        # The writer filters the partitions on which a worker failed, or raises the error.
        pairs = zip(results, partitions, strict=True)
        return [result or condition_filter.run(session, partition) for result, partition in pairs]


def _values(column: Column, partition: Partition) -> Staged[list[tuple[str, str]]]:
    values: dict[tuple[str, str], None] = {}
    with open_statements() as session:
        for prepared in partition.staged:
            values |= dict.fromkeys(distinct_values(session, as_stored(prepared), column))
    return stage(partition.staged.path.parent, list(values))


@dataclass(frozen=True)
class _Filter:
    """Rewrites a partition with only the documents that match a condition."""

    condition: Sql
    columns: list[Column]
    time_zone: str

    def run(self, session: Statements, partition: Partition) -> Partition:
        def matching() -> Iterator[Prepared]:
            for prepared in partition.staged:
                if len(prepared.batch.documents):
                    keep_matching(session, prepared, self.condition, self.columns)
                yield prepared

        return partition.restaged(matching())

    def on_worker(self, partition: Partition) -> Partition | None:
        """Try the condition, or return None: it may name tables that only the writer has."""
        with suppress(Error), open_statements() as session:
            session.rows("cluster.set_time_zone", zone=literal(self.time_zone))
            return self.run(session, partition)
        return None
