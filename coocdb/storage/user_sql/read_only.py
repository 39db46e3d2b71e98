"""Checks that a user's SQL only reads. Whatever is not allowed here is refused before it runs.

A read-only transaction would not do: it lets COPY TO through, some functions escape it, and a
condition in `remove` or a query in `transaction()` runs where writing is allowed.
"""

import difflib
import re
from collections.abc import Iterable

from coocdb.errors import LONGEST_TYPO, QueryError
from coocdb.fields.uses import Node
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.user_sql.parse_trees import nodes, query_tree
from coocdb.storage.user_sql.sandbox import is_sandboxed

ONLY_READS = "SQL here only reads, and {}. Change a store with add, remove and index"
_ONLY_THE_STORE = "SQL here reads only the store, and no file of the machine: {}"

_QUERY_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
# A CTE's name must not also name a file, or one of DuckDB's own views, which describe the machine.
_CTE_NAME = re.compile(r"(?!duckdb_|pg_|pragma_|sqlite_)[\w ]+")

# DuckDB's catalog says which scalar functions have side effects, but not which table functions.
_SANDBOX_TABLE_FUNCTIONS = frozenset(
    """
    generate_series json_each json_tree range repeat repeat_row summary test_all_types unnest
    """.split()  # noqa: SIM905
)
_TABLE_FUNCTIONS = _SANDBOX_TABLE_FUNCTIONS.union(
    """
    query_table glob read_blob read_text read_csv read_csv_auto sniff_csv read_duckdb
    read_json read_json_auto read_json_objects read_json_objects_auto
    read_ndjson read_ndjson_auto read_ndjson_objects
    read_parquet parquet_scan parquet_bloom_probe parquet_file_metadata parquet_full_metadata
    parquet_kv_metadata parquet_metadata parquet_page_index parquet_schema

    duckdb_columns duckdb_constraints duckdb_databases duckdb_dependencies duckdb_extensions
    duckdb_functions duckdb_indexes duckdb_keywords duckdb_memory duckdb_optimizers duckdb_schemas
    duckdb_sequences duckdb_settings duckdb_table_sample duckdb_tables duckdb_temporary_files
    duckdb_types duckdb_variables duckdb_views icu_calendar_names pg_timezone_names
    pragma_collations pragma_database_size pragma_metadata_info pragma_platform pragma_show
    pragma_storage_info pragma_table_info pragma_user_agent pragma_version
    """.split()  # noqa: SIM905
)

# Exceptions to DuckDB's catalog. It declares side effects for harmless functions whose value must
# not be reused, such as `random`, and none for `json_serialize_plan`, which binds SQL in a string.
_IS_HARMLESS = dict.fromkeys(
    ("error", "gen_random_uuid", "random", "setseed", "stats", "uuid", "uuidv4", "uuidv7"), True
) | {"json_serialize_plan": False}

# With these, the CSV reader makes tables, which could hide the store's own.
_TABLE_MAKING_OPTIONS = {"store_rejects", "rejects_table", "rejects_scan"}

# The functions that have passed the check, outside a sandbox and inside one.
_ALLOWED_FUNCTIONS = {False: Slot[set[str]](), True: Slot[set[str]]()}


def check_only_reads(session: Session, tree: Node, callers: frozenset[str] = frozenset()) -> None:
    """Refuse a tree that holds anything but queries and allowed functions.

    When the tree is the body of a macro, `callers` names the macros that led to it.
    """
    called = set()
    for node in nodes(tree):
        if "cte_map" in node and node.get("type") not in _QUERY_NODES:
            kind = str(node.get("type")).partition("_")[0]
            raise QueryError(ONLY_READS.format(f"{kind} is not a query that does"))
        if "function_name" in node:
            called.add(node["function_name"].lower())
        if node.get("type") == "TABLE_FUNCTION":
            for option in _TABLE_MAKING_OPTIONS.intersection(_argument_names(node["function"])):
                raise QueryError(ONLY_READS.format(f"{option} makes a table"))
    if is_sandboxed() and not callers:
        _check_tables(session, tree)
    _check_functions(session, called - callers, callers)


def _check_tables(session: Session, tree: Node) -> None:
    """Refuse unknown table names, since DuckDB would read a file of that name instead."""
    all_nodes = list(nodes(tree))
    names = {
        tuple(part.lower() for part in node["qualified_name"]["path"])
        for node in all_nodes
        if node.get("type") == "BASE_TABLE"
    }
    # The scope of a CTE is not checked here. Outside it, DuckDB would look the name up as a table
    # or a file, so only names that are safe to look up are let through.
    ctes = (each["key"] for node in all_nodes for each in node.get("cte_map", {}).get("map", ()))
    names -= {(name.lower(),) for name in ctes if _CTE_NAME.fullmatch(name.lower())}
    tables = session.rows("user_sql.tables") if names else []
    known = {*tables, *((table,) for schema, table in tables if schema == "main")}
    for name in map(".".join, sorted(names - known)):
        close = difflib.get_close_matches(name[:LONGEST_TYPO], map(".".join, known), n=1)
        if close:
            raise QueryError(f"the store has no table {name!r}. Did you mean {close[0]!r}?")
        raise QueryError(_ONLY_THE_STORE.format(f"it has no table {name!r}"))


def _check_functions(session: Session, names: set[str], callers: frozenset[str]) -> None:
    """Refuse a name unless all its overloads are allowed. DuckDB reports unknown names itself."""
    passed = session.cache.get(_ALLOWED_FUNCTIONS[is_sandboxed()], None, set)
    if not (unchecked := names - passed):
        return
    functions = session.rows("user_sql.functions", names=sorted(unchecked))
    for name, kind, has_side_effects, definition in functions:
        if kind in ("macro", "table_macro"):
            tree = query_tree(session, f"SELECT {definition}" if kind == "macro" else definition)
            if is_allowed := tree is not None:
                check_only_reads(session, tree, callers | {name})
        elif kind == "table":
            is_allowed = name in _TABLE_FUNCTIONS
            if is_allowed and is_sandboxed() and name not in _SANDBOX_TABLE_FUNCTIONS:
                raise QueryError(_ONLY_THE_STORE.format(f"{name}() is not offered"))
        else:
            is_allowed = _IS_HARMLESS.get(name, has_side_effects is False)
        if not is_allowed:
            raise QueryError(ONLY_READS.format(f"{name}() is not among the functions that do"))
    # Inside a macro nothing is remembered, since calls back to its unchecked callers were skipped.
    if not callers:
        passed.update(name for name, *_ in functions)


def _argument_names(call: Node) -> Iterable[str]:
    """Yield the names of a table function's options, as in `name := value` or `name = value`."""
    for argument in call.get("arguments", ()):
        value = argument["expression"]
        names = [
            argument.get("name"),
            value.get("alias"),
            *value.get("left", {}).get("column_names", ()),
        ]
        yield from (name.lower() for name in names if name)
