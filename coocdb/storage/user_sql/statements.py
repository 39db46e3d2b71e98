"""Checks and runs the SQL that users write: whole queries, conditions and expressions."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa

from coocdb.errors import Error, OptionError, QueryError
from coocdb.fields.comparisons import Comparisons
from coocdb.fields.uses import Node, comparisons_in
from coocdb.options.arguments import checked_text
from coocdb.runtime.engine import Sql, identifier, log_statement
from coocdb.storage.session import Session
from coocdb.storage.tables.columns import STORED, Fields, distinct_values
from coocdb.storage.tables.documents import documents_per_batch
from coocdb.storage.user_sql.parse_trees import expression_tree, nodes, query_tree
from coocdb.storage.user_sql.read_only import ONLY_READS, check_only_reads

Parameters = Sequence[Any] | Mapping[str, Any] | None

_ROWS_AT_A_TIME = 1 << 16
_SPOOLED_IN_MEMORY = 1 << 24  # bytes
# Matches the types BIT and TIMETZ within a type's name. Group 1 matches quoted text instead, such
# as a struct's field or an enum's value, which must stay as it is.
_QUOTED_OR_NOT_IN_ARROW = re.compile(
    r"""('[^']*'|"[^"]*")|\b(?:BIT|TIME WITH TIME ZONE)(?=[,)\[]|$)"""
)


def expression(session: Session, text: str, option: str) -> tuple[Sql, Node]:
    """Check that text is one expression that only reads. Return it in brackets, with its tree."""
    with blaming(f"{option} {text!r}"):
        tree = expression_tree(session, text)
        check_only_reads(session, tree)
    return Sql(f"(\n{text}\n)"), tree  # on lines of its own, in case it ends in a comment


@contextmanager
def blaming(label: str) -> Iterator[None]:
    """Start an SQL error with `label`, such as the user's option, and drop its quoted statement.

    That statement is mostly coocdb's own SQL, which would only confuse the user.
    """
    try:
        yield
    except QueryError as error:
        message = " ".join(str(error).partition("\n\nLINE")[0].split())
        raise QueryError(f"{label}: {message}") from error


def reading_relation(
    session: Session, query: str, parameters: Parameters = None
) -> duckdb.DuckDBPyRelation:
    """Prepare a user's query, or refuse it unless it is one statement that only reads."""
    with session.translating():
        statements = session.connection.extract_statements(checked_text(query, "the query"))
    if len(statements) != 1:
        raise QueryError(f"give one SQL statement, not {len(statements)}")
    if (tree := query_tree(session, query)) is None:
        raise QueryError(ONLY_READS.format("this is not a query that does"))
    check_only_reads(session, tree)
    _check_comparisons(session, list(nodes(tree)), parameters)
    # A PIVOT that looks up its own columns becomes several statements, and one makes a type.
    if session.writing and statements[0].type == duckdb.StatementType.MULTI:
        raise QueryError("inside a transaction, a PIVOT must list its values: ON x IN (...)")
    log_statement("the user's query", query, parameters)
    with session.translating():
        return session.connection.sql(query, params=parameters)


@contextmanager
def users_tables(session: Session, tables: Mapping[str, pa.Table]) -> Iterator[None]:
    """Let queries read these tables by name. A name that would hide a store's table is refused."""
    taken = {name for (name,) in session.rows("user_sql.table_names")} if tables else set()
    with ExitStack() as cleanup:
        for name, table in tables.items():
            if name.lower() in taken or not name or name.startswith("_"):
                raise OptionError(f"tables: the name {name!r} is empty or taken: choose another")
            taken.add(name.lower())
            with session.translating():
                session.connection.register(name, table)
            cleanup.callback(session.unregister, name)
        yield


@contextmanager
def query_reader(
    session: Session, query: str, parameters: Parameters, limit: int | None
) -> Iterator[pa.RecordBatchReader]:
    """Stream up to `limit` rows of a user's query, in smaller batches if it returns documents."""
    size = min(_ROWS_AT_A_TIME, limit or _ROWS_AT_A_TIME)
    relation = reading_relation(session, query, parameters)
    if {"text", "fields"} & {*relation.columns}:
        size = min(size, documents_per_batch(session))
    reader = session.interruptibly(lambda: _fit_for_arrow(relation).to_arrow_reader(size))

    def batches() -> Iterator[pa.RecordBatch]:
        remaining = limit
        for batch in session.stream(reader):
            yield batch.slice(0, remaining)
            if remaining is not None and (remaining := remaining - len(batch)) <= 0:
                return

    with reader:
        yield pa.RecordBatchReader.from_batches(reader.schema, batches())


@contextmanager
def spooled(query: AbstractContextManager[pa.RecordBatchReader]) -> Iterator[pa.RecordBatchReader]:
    """Run a query to its end, into a temporary file, and stream its rows from there."""
    with tempfile.SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as file:
        try:
            with query as reader, pa.ipc.new_stream(file, reader.schema) as writer:
                for batch in reader:
                    writer.write_batch(batch)
        except OSError as error:
            raise Error(f"cannot keep the query's rows in the temporary folder: {error}") from error
        file.seek(0)
        with pa.ipc.open_stream(file) as rows:
            yield rows


def _fit_for_arrow(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Cast BIT and TIMETZ to text. Arrow would get DuckDB's raw bytes, or lose the offset."""
    types = [str(each) for each in relation.types]
    fitting = [_QUOTED_OR_NOT_IN_ARROW.sub(lambda m: m[1] or "VARCHAR", each) for each in types]
    if fitting == types:
        return relation
    columns = enumerate(zip(relation.columns, types, fitting, strict=True), 1)
    return relation.project(
        ", ".join(
            f"#{place}{f'::{new}' * (new != old)} AS {identifier(name)}"
            for place, (name, old, new) in columns
        )
    )


def _check_comparisons(session: Session, all_nodes: list[Node], parameters: Parameters) -> None:
    """Refuse a query whose comparisons would treat some values of a field wrongly.

    It may still sort, group and cast a column of mixed types, since that is how one inspects it.
    """
    if not _names_documents(all_nodes):
        return
    # A parameter's value is written into its node, so that it is checked as a constant would be.
    values = parameters or {}
    values = values if isinstance(values, Mapping) else {str(n): v for n, v in enumerate(values, 1)}
    for node in all_nodes:
        if node.get("class") == "PARAMETER":
            node["bound"] = values.get(node["identifier"])
    # A name that is also an alias may not mean the field. It is checked only in the WHERE of a
    # SELECT that reads `documents` directly.
    aliases = {str(node.get("alias")).lower() for node in all_nodes}
    uses = [use for use in comparisons_in(all_nodes) if use.column not in aliases]
    for select in (node for node in all_nodes if node.get("where_clause") and "from_table" in node):
        tables = list(nodes(select["from_table"]))
        if _names_documents(tables) and not any("subquery" in node for node in tables):
            uses += comparisons_in(nodes(select["where_clause"]))
    if uses := [use for use in uses if use.action == "order" or use.constant is not None]:
        values_of = partial(distinct_values, session, STORED)
        Comparisons(Fields.load(session).columns(), values_of).check(uses)


def _names_documents(all_nodes: list[Node]) -> bool:
    return any(str(node.get("table_name")).lower() == "documents" for node in all_nodes)
