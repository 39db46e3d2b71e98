"""Opens DuckDB connections, and loads the statements in `sql/` that are run on them."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from coocdb.runtime import forks

# A wheel has `sql/` inside the package, and a clone has it beside the package.
_PACKAGE = Path(__file__).parents[1]
_SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"

_log = logging.getLogger("coocdb.sql")

_BLOCK_NAME = re.compile(r"^-- name: (\w+)\n", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^\s*--.*\n", re.MULTILINE)
_EXAMPLE = r"'[^']*'|\w+|\((?:[^()]|\([^()]*\))*\)"  # a string, a word, or a subquery
_PLACEHOLDER_WITH_EXAMPLE = re.compile(rf"/\*(\S+)\*/ (?:{_EXAMPLE})")
_PARAMETER_OR_QUOTED = re.compile(r"""\$(?P<name>\w+)|\?|'[^']*'|"[^"]*"|--.*""")


class Sql(str):
    """Text that goes into a statement as SQL. Any other value is bound as a parameter."""


class Failure(Enum):
    """Kinds of failure, by their text. Their type differs in a commit, a checkpoint or a stream."""

    INTERRUPTED = r"^Query interrupted$|^INTERRUPT Error|failed: KeyboardInterrupt:"
    NO_ROOM_TO_SPILL = r"failed to offload data block"
    NO_MEMORY = r"Out of Memory Error: |\([\d.]+ \w+/[\d.]+ \w+ used\)|\(SET memory_limit="
    LOCKED = r"Could not set lock"
    DAMAGED = r"not a valid DuckDB|Could not read|Corrupt database"


def failure_of(error: Exception) -> Failure | None:
    return next((each for each in Failure if re.search(each.value, str(error))), None)


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise `KeyboardInterrupt` for Ctrl-C, which DuckDB reports as an error of its own."""
    try:
        yield
    except (duckdb.Error, RuntimeError) as error:
        if failure_of(error) is Failure.INTERRUPTED:
            raise KeyboardInterrupt from None
        raise


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """Open a connection in memory that loads no extensions and never reads Python variables."""
    safe = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with interruptible():
        return _set_up(duckdb.connect(config=safe | settings))


def cursor_of(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Open another connection to the same instance, with a transaction of its own."""
    return _set_up(connection.cursor())


def _set_up(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    forks.never_closed_in_child.add(connection)
    connection.execute("SET python_enable_replacements = false")
    # In Jupyter without ipywidgets the bar is off already, and DuckDB refuses to set it at all.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


def log_statement(name: str, text: str, parameters: Any = None) -> None:
    """Log a statement with its parameters written in, so that it can be pasted into DuckDB."""
    if not _log.isEnabledFor(logging.DEBUG):
        return
    by_name = parameters if isinstance(parameters, dict) else dict(enumerate(parameters or (), 1))
    values, places = {str(key): value for key, value in by_name.items()}, count(1)

    def written_in(match: re.Match[str]) -> str:
        key = str(next(places)) if match[0] == "?" else match["name"]
        with suppress(KeyError, duckdb.Error):  # running the statement will report these
            return str(duckdb.ConstantExpression(values[key]))
        return match[0]

    _log.debug("-- %s\n%s;", name, _PARAMETER_OR_QUOTED.sub(written_in, text))


@cache
def _sql_files() -> dict[str, Path]:
    return {path.stem: path for path in _SQL_FOLDER.rglob("*.sql")}


def source(name: str) -> str:
    """Return the file `NAME.sql`, or for `FILE.BLOCK` the part of it under `-- name: BLOCK`."""
    file, _, block = name.partition(".")
    text = _sql_files()[file].read_text(encoding="utf-8")
    pieces = _BLOCK_NAME.split(text)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))[block] if block else text


@cache
def template(name: str) -> str:
    """Return a statement's source without its comments and example values (see sql/README.md)."""
    text = _PLACEHOLDER_WITH_EXAMPLE.sub(r"\1", _COMMENT_LINE.sub("", source(name)))
    return text.strip().removesuffix(";")


def statement(name: str, /, **fragments: str) -> Sql:
    """Return a template with each `{fragment}` filled in."""
    return Sql(template(name).format_map(fragments))


def identifier(name: str) -> Sql:
    return Sql('"' + name.replace('"', '""') + '"')


def literal(text: str) -> Sql:
    """Quote text as a string constant, for the places where DuckDB takes no parameter."""
    return Sql("'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'")
