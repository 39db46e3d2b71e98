"""Gets DuckDB's parse trees of the SQL that users write, without running any of it."""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb

from coocdb.errors import QueryError
from coocdb.fields.uses import Node
from coocdb.storage.session import Session

_TOKEN_START = re.compile(rb"[\w$\x80-\xff]+|.", re.DOTALL)
_EXPLAIN_WORDS = ("EXPLAIN", "ANALYZE", "ANALYSE")
_QUERY_STARTS = ("SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "(")
_QUERY_ENDS = (")", ";", "UNION", "EXCEPT", "INTERSECT")


def query_tree(session: Session, query: str) -> Node | None:
    """Return the tree of one query, or None for any other text.

    DuckDB gives no tree for EXPLAIN, nor for a PIVOT that looks up its own columns. For those this
    is the tree of a plain query with all the same tables, expressions and subqueries.
    """
    for plain in _plain_forms(query):
        if tree := _select_tree(session, plain):
            return tree
    return None


def expression_tree(session: Session, text: str) -> Node:
    """Return the tree of one expression, as DuckDB reads it between brackets."""
    try:
        duckdb.SQLExpression(text)
    except duckdb.Error as error:
        raise QueryError(str(error)) from error
    # Text that also parses without the brackets cannot close them early.
    bare, bracketed = (_select_tree(session, f"SELECT {each}") for each in (text, f"(\n{text}\n)"))
    if not (bare and bracketed):
        raise QueryError("this is not one SQL expression")
    (tree,) = bracketed["select_list"]
    return dict(tree)


def nodes(tree: Node) -> Iterator[Node]:
    """Yield the tree and every node below it."""
    pending: list[Any] = [tree]
    while pending:
        if isinstance(part := pending.pop(), dict):
            yield part
            pending.extend(part.values())
        elif isinstance(part, list):
            pending.extend(part)


def _select_tree(session: Session, query: str) -> Node | None:
    ((serialized,),) = session.rows("user_sql.parse", query=query)
    try:
        statements = json.loads(serialized).get("statements", ())
    except RecursionError:
        raise QueryError("this SQL is nested too deeply") from None
    return statements[0]["node"] if len(statements) == 1 else None


def _plain_forms(query: str) -> Iterator[str]:
    """Yield the query, and then its forms without EXPLAIN and with SELECT in place of PIVOT."""
    yield query
    encoded = query.encode()
    starts = [start for start, _ in duckdb.tokenize(query)]
    tokens = [encoded[a:b] for a, b in zip(starts, [*starts[1:], None], strict=False)]
    words = [match[0].decode().upper() for t in tokens if (match := _TOKEN_START.match(t))]
    for first in _explained(words):
        yield b"".join(tokens[first:]).decode()
        changes = dict(_pivots_as_selects(words))
        changed = (
            changes[at] + token[len(words[at]) :] if at in changes else token
            for at, token in enumerate(tokens)
        )
        yield b"".join(list(changed)[first:]).decode()


def _explained(words: list[str]) -> Iterator[int]:
    """Yield the places where the query itself may start: after EXPLAIN, or after its options."""
    first = 0
    while first < len(words) and words[0] == "EXPLAIN" and words[first] in _EXPLAIN_WORDS:
        first += 1
    yield first
    if first and words[first : first + 1] == ["("] and ")" in words[first:]:
        last = words.index(")", first)
        if "(" not in words[first + 1 : last]:  # so the options call nothing
            yield last + 1


def _pivots_as_selects(words: list[str]) -> Iterator[tuple[int, bytes]]:
    """Yield the places and new words that turn `PIVOT t ON a USING b` into `FROM t SELECT a, b`."""
    for start, word in enumerate(words):
        if word not in ("PIVOT", "PIVOT_WIDER"):
            continue
        clause = list(_outside_brackets(words, start))
        on = max((at for at in clause if words[at] == "ON"), default=None)  # joins have others
        if on is None or _is_pivot_clause(words, start):
            continue
        yield start, b" FROM "
        yield on, b" SELECT "
        for at in clause[clause.index(on) :]:
            if words[at] == "USING":
                yield at, b","
                break
            if words[at - 1 : at + 1] == ["IN", "("] and words[at + 1] not in _QUERY_STARTS:
                yield at, b"(SELECT "  # listed values may have aliases


def _is_pivot_clause(words: list[str], start: int) -> bool:
    """Recognise `t PIVOT (b FOR a IN (...))`, which is part of a FROM and needs no change."""
    inside = _outside_brackets(words, start + 2)
    return words[start + 1] == "(" and any(words[at] == "FOR" for at in inside)


def _outside_brackets(words: list[str], start: int) -> Iterator[int]:
    """Yield the places of the words from `start` to the query's end, except those in brackets."""
    depth = 0
    for at in range(start, len(words)):
        if not depth:
            if words[at] in _QUERY_ENDS:
                return
            yield at
        depth += (words[at] in ("(", "[")) - (words[at] in (")", "]"))
