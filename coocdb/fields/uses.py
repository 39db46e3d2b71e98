"""Finds in DuckDB's parse tree what a user's SQL does with each column that it names.

`comparisons.py` then checks those uses against the values. Where a function takes `nodes`, they are
all the nodes of the tree, and not only its root.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

Node = dict[str, Any]  # of DuckDB's parse tree
Action = Literal[
    "order",  # x < y, ORDER BY x, max(x)
    "match",  # x = y, x IN (...)
    "cast",  # to another type than text
    "group",  # --group-by
    "harmless",  # x IS NULL, strptime(x, ...)
    "as text",  # anything else, such as x LIKE '2024%'
]
_EQUALITIES = ("EQUAL", "NOTEQUAL", "DISTINCT_FROM", "NOT_DISTINCT_FROM", "IN", "NOT_IN")
# These functions return their argument's text, perhaps trimmed or in another case.
_PASSING_ON = ("coalesce", "ifnull", "nullif", "trim", "ltrim", "rtrim", "lower", "upper")
_ORDERING = ("min", "max", "least", "greatest", "arg_min", "arg_max", "min_by", "max_by", "median")
_PARSING = ("strptime", "try_strptime")


@dataclass(frozen=True)
class Use:
    """What an expression does with a column, and the constant that it compares it with."""

    column: str  # in lower case
    action: Action
    constant: str | Decimal | None = None
    offset: int = 0  # of the column's name in the SQL text, which tells its mentions apart


def comparisons_in(nodes: Iterable[Node]) -> Iterator[Use]:
    """Yield the uses of columns in comparisons, BETWEEN, IN and subqueries."""
    for node in nodes:
        kind, children = node.get("class"), node.get("children") or []
        action = _action_of(str(node.get("type")))
        if kind == "COMPARISON":
            yield from _uses(node["left"], action, node["right"])
            yield from _uses(node["right"], action, node["left"])
        elif kind == "BETWEEN":
            for bound in (node["lower"], node["upper"]):
                yield from _uses(node["input"], action, bound)
                yield from _uses(bound, action, node["input"])
        elif kind == "OPERATOR" and action == "match":
            for item in children[1:]:
                yield from _uses(children[0], action, item)
        elif kind == "SUBQUERY" and node.get("child"):
            yield from _uses(node["child"], _action_of(node["comparison_type"]))


def _action_of(comparison: str) -> Action:
    return "match" if comparison.removeprefix("COMPARE_") in _EQUALITIES else "order"


def _orderings_in(nodes: Iterable[Node]) -> Iterator[Use]:
    """Yield the uses of columns in ORDER BY, in functions such as `max`, and in casts."""
    for node in nodes:
        if node.get("class") == "CAST" and not _casts_to_text(node):
            yield from _uses(node["child"], "cast")
        elif node.get("function_name") in _ORDERING:
            yield from (use for child in _arguments(node) for use in _uses(child, "order"))
        elif "null_order" in node:
            yield from _uses(node["expression"], "order")


def all_uses(nodes: Sequence[Node], grouping: Node | None) -> list[Use]:
    """Return a use for every mention of a column. `grouping` is the expression of --group-by."""
    uses = [*comparisons_in(nodes), *_orderings_in(nodes), *_uses(grouping or {}, "group")]
    for node in nodes:
        if node.get("function_name") in _PARSING or str(node.get("type")).endswith("_NULL"):
            uses += (use for argument in _arguments(node) for use in _uses(argument, "harmless"))
    # Every other mention of a column uses it as text.
    known = {use.offset for use in uses}
    mentions = (node for node in nodes if node.get("class") == "COLUMN_REF")
    return uses + [
        use for node in mentions for use in _uses(node, "as text") if use.offset not in known
    ]


def _uses(node: Node, action: Action, other: Node | None = None) -> Iterator[Use]:
    """Yield a use of each column whose text may be the value of `node`, compared with `other`.

    It looks through expressions that pass a text on, so `trim(year) < '2000'` is a use of `year`.
    """
    kind = node.get("class")
    if kind == "COLUMN_REF":
        yield Use(
            node["column_names"][-1].lower(), action, _constant(other or {}), node["query_location"]
        )
        return
    inner = []
    if kind == "CASE":
        inner = [node["else_expr"], *(each["then_expr"] for each in node["case_checks"])]
    elif kind == "CAST" and _casts_to_text(node):
        inner = [node["child"]]
    elif node.get("type") == "OPERATOR_COALESCE" or node.get("function_name") in _PASSING_ON:
        inner = _arguments(node)
    elif action == "order" and isinstance(_constant(other or {}), str):
        yield from _inputs_of_ordered_text(node)
    for each in inner:
        yield from _uses(each, action, other)


def _inputs_of_ordered_text(node: Node) -> Iterator[Use]:
    """Yield an "order" use of each column in an expression such as `left(day, 7) < '2024-02'`."""
    kind = node.get("class")
    if kind == "COLUMN_REF":
        yield from _uses(node, "order")
    elif kind not in ("CAST", "SUBQUERY") and node.get("function_name") not in _PARSING:
        parts = [*_arguments(node), *([node["child"]] if "child" in node else [])]
        yield from (use for part in parts for use in _inputs_of_ordered_text(part))


def _arguments(node: Node) -> list[Node]:
    return node.get("children") or [each["expression"] for each in node.get("arguments", ())]


def _casts_to_text(node: Node) -> bool:
    name = node.get("type_expr", {}).get("type_name", "")
    return name.lower() in ("varchar", "text", "string", "json")


def _constant(node: Node) -> str | Decimal | None:
    """Return the string or the number that a node stands for, if it is a constant."""
    if isinstance(bound := node.get("bound"), str | int | float):  # a parameter's value
        return bound if isinstance(bound, str) else Decimal(bound)
    constant = node.get("literal", {})
    if constant.get("kind") in ("INTEGER", "NUMERIC"):
        return Decimal(constant["text"])
    return constant.get("text", "") if constant.get("kind") == "STRING" else None
