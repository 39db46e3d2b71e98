"""SQL that users write: whole queries, conditions and expressions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import pyarrow as pa

from coocdb.engine import Sql
from coocdb.errors import QueryError
from coocdb.options.base import checked_text
from coocdb.storage.session import Session

Parameters = Sequence[Any] | Mapping[str, Any] | None

_ROWS_AT_A_TIME = 1 << 16
_WRITING_NODES = ("INSERT", "UPDATE", "DELETE", "MERGE", "COPY")


def expression(text: str | None, option: str) -> Sql:
    """One expression, safe to put inside a statement; `true` where there is none."""
    if text is None:
        return Sql("true")
    try:
        duckdb.SQLExpression(text)
    except duckdb.Error as error:
        raise QueryError(f"{option} {text!r}: {_first_part(error)}") from error
    return Sql(f"(\n{text}\n)")  # on lines of its own, in case it ends in a comment


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Name the user's part of a statement that fails, and hide the rest."""
    try:
        yield
    except QueryError as error:
        raise QueryError(f"{place}: {_first_part(error)}") from error


def columns_named_in(session: Session, text: str) -> set[str]:
    nodes = _parse_tree(session, f"SELECT {text}")
    return {name for node in nodes for name in node.get("column_names", ())}


def reading_relation(
    session: Session, query: str, parameters: Parameters = None
) -> duckdb.DuckDBPyRelation:
    """The user's query, refused unless it is one statement that only reads."""
    with session.translating():
        statements = session.connection.extract_statements(checked_text(query, "the query"))
    if len(statements) != 1:
        raise QueryError(f"give one SQL statement, not {len(statements)}")
    if not _only_reads(session, statements[0].type, query):
        raise QueryError(
            "sql only reads, and this is not a query that does. "
            "Change a store with add, remove and index"
        )
    with session.translating():
        return session.connection.sql(query, params=parameters)


@contextmanager
def query_reader(
    session: Session, query: str, parameters: Parameters, limit: int | None
) -> Iterator[pa.RecordBatchReader]:
    relation = reading_relation(session, query, parameters)
    with session.translating():
        reader = relation.to_arrow_reader(_ROWS_AT_A_TIME)

    def batches() -> Iterator[pa.RecordBatch]:
        wanted = limit
        for batch in session.stream(reader):
            yield batch.slice(0, wanted)
            if wanted is not None and (wanted := wanted - len(batch)) <= 0:
                return

    with reader:
        yield pa.RecordBatchReader.from_batches(reader.schema, batches())


def _only_reads(session: Session, kind: duckdb.StatementType, query: str) -> bool:
    # A read-only transaction is the second guard, but it lets COPY TO through, and calls inside
    # transaction() have none.
    if kind == duckdb.StatementType.EXPLAIN:
        # What is explained starts at the first token from which the rest is a statement.
        for at, _ in duckdb.tokenize(query)[1:]:
            explained = query.encode()[at:].decode()
            with suppress(duckdb.ParserException):
                (statement,) = session.connection.extract_statements(explained)
                return _only_reads(session, statement.type, explained)
    if kind == duckdb.StatementType.MULTI:  # PIVOT first makes a temporary type for its columns
        with session.translating():
            session.connection.extract_statements(f"FROM (\n{query.rstrip().rstrip(';')}\n)")
        if session.writing:
            raise QueryError("inside a transaction, a PIVOT must list its values: ON x IN (...)")
        return True
    types = {str(node.get("type")) for node in _parse_tree(session, query)}
    writes = any(each.startswith(_WRITING_NODES) and each.endswith("NODE") for each in types)
    return kind == duckdb.StatementType.SELECT and not writes


def _parse_tree(session: Session, query: str) -> list[dict[str, Any]]:
    nodes: list[dict[str, Any]] = []
    ((tree,),) = session.rows("user_sql.parse", query=query)
    json.loads(tree, object_hook=nodes.append)
    return nodes


def _first_part(error: Exception) -> str:
    return " ".join(str(error).partition("\n\nLINE")[0].split())
