"""Gets DuckDB's parse trees of the SQL that users write, without running any of it.

`read_only.py` checks these trees. DuckDB gives trees only for plain queries, so an EXPLAIN or a
PIVOT is first rewritten as one. The rewritten text is only checked, and never run.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb

from coocdb.errors import QueryError
from coocdb.fields.uses import Node
from coocdb.storage.session import Session

# DuckDB says only where each token starts. This matches the word or the one sign that stands there.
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
        if isinstance(item := pending.pop(), dict):
            yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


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
    for first in _query_starts(words):
        yield b"".join(tokens[first:]).decode()
        without_pivots = list(tokens)
        for at, new_word in _pivots_as_selects(words):
            without_pivots[at] = new_word + tokens[at][len(words[at]) :]
        yield b"".join(without_pivots[first:]).decode()


def _query_starts(words: list[str]) -> Iterator[int]:
    """Yield the places where the query itself may start: after EXPLAIN, or after its options."""
    first = 0
    while first < len(words) and words[0] == "EXPLAIN" and words[first] in _EXPLAIN_WORDS:
        first += 1
    yield first
    if first and words[first : first + 1] == ["("] and ")" in words[first:]:
        last = words.index(")", first)
        if "(" not in words[first + 1 : last]:  # options that call a function are not skipped
            yield last + 1


def _pivots_as_selects(words: list[str]) -> Iterator[tuple[int, bytes]]:
    """Yield the places and new words that turn `PIVOT t ON a USING b` into `FROM t SELECT a, b`."""
    for start, word in enumerate(words):
        if word not in ("PIVOT", "PIVOT_WIDER"):
            continue
        clause = list(_outside_brackets(words, start))
        # The PIVOT's own ON is the last one, since any others belong to joins.
        on = max((at for at in clause if words[at] == "ON"), default=None)
        if on is None or _is_pivot_clause(words, start):
            continue
        yield start, b" FROM "
        yield on, b" SELECT "
        for at in clause[clause.index(on) :]:
            if words[at] == "USING":
                yield at, b","
                break
            if words[at - 1 : at + 1] == ["IN", "("] and words[at + 1] not in _QUERY_STARTS:
                yield at, b"(SELECT "  # the values in IN (...) may have aliases, as columns may


def _is_pivot_clause(words: list[str], start: int) -> bool:
    """Recognise `t PIVOT (b FOR a IN (...))`, which stands inside a FROM and needs no change."""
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
