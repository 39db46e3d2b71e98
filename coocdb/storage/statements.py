"""Fills in the templates of `sql/`, runs them on a connection, and translates DuckDB's errors."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from itertools import count
from threading import Thread
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from coocdb.errors import Error, QueryError, StoreError
from coocdb.runtime.engine import Failure, Sql, failure_of, interruptible, log_statement, template
from coocdb.storage.appends import ROW_GROUP, Appends, Rows

Result = TypeVar("Result")

_PARAMETER = re.compile(r"\$([a-z_]+)")
_OF_FIRST_INDEX = re.compile(r"\b(_[a-z]+_)1\b")
_QUERY_FAULTS = (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError)
_POLL_SECONDS = 0.1
_input_numbers = count()

_Prepared = tuple[str, dict[str, Any] | None]  # a text and its parameters


class Query:
    """A template from `sql/` and its values.

    `$name` is bound as a parameter. `{name}` is replaced by `Sql` text, by a table that reads Arrow
    data, or by another `Query` as a subquery. Templates are written for the first index: the value
    `index`, which is an index's key, turns names such as `_words_1` into those of that index.
    """

    def __init__(self, name: str, /, **values: Any) -> None:
        self.name = name
        self.values = values


class Statements:
    """Runs templates on a connection, and turns DuckDB's failures into coocdb's."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, place: str) -> None:
        self._connection = connection
        self.place = place
        self.writes = 0  # how many statements have been run for their effect
        self.appends = Appends(self._insert)

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """DuckDB's own connection, once the background inserts have finished with it."""
        self.appends.finish()
        return self._connection

    def interrupt(self) -> None:
        """Stop the statement that is running. Any thread may call this."""
        self._connection.interrupt()

    def close(self) -> None:
        self.appends.abandon()
        self._connection.close()

    def is_aborted(self) -> bool:
        """Return whether a failure has aborted the transaction, which a commit would then drop."""
        try:
            self.rows("connection.probe")
        except Error:
            return True
        return False

    def run(self, name: str, /, **values: Any) -> int:
        """Run statements for their effect, and return how many rows the last one changed."""
        self.writes += 1
        rows = self.rows(name, **values)
        return int(rows[0][0]) if rows else 0

    def _insert(self, name: str, rows: Rows, values: dict[str, Any]) -> None:
        with self._filled(Query(name, rows=rows, **values)) as (text, parameters):
            self._connection.execute(text, parameters).fetchall()

    def table(self, name: str, /, **values: Any) -> pa.Table:
        with self._prepared(Query(name, **values)) as (text, parameters):
            return self._connection.sql(text, params=parameters).to_arrow_table()

    def rows(self, name: str, /, **values: Any) -> list[tuple[Any, ...]]:
        with self._prepared(Query(name, **values)) as (text, parameters):
            return self._connection.execute(text, parameters).fetchall()

    @contextmanager
    def reader(self, name: str, size: int, /, **values: Any) -> Iterator[pa.RecordBatchReader]:
        """Stream a result. No other statement may run until it is read to its end."""
        with (
            self._prepared(Query(name, **values)) as (text, parameters),
            self._connection.sql(text, params=parameters).to_arrow_reader(size) as reader,
        ):
            yield pa.RecordBatchReader.from_batches(reader.schema, self.stream(reader))

    def batches(self, name: str, size: int, /, **values: Any) -> Iterator[pa.RecordBatch]:
        with self.reader(name, size, **values) as reader:
            yield from reader

    def stream(self, reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        """Yield the batches of one of DuckDB's results, and translate its errors."""
        try:
            while (batch := self.interruptibly(partial(next, reader, None))) is not None:
                yield batch
        except OSError as error:  # how a failure in mid-stream comes through Arrow
            raise self._lack_of_memory(error) or QueryError(str(error)) from error

    def interruptibly(self, step: Callable[[], Result]) -> Result:
        """Run one step of a streamed query on another thread, so that Ctrl-C can always stop it.

        If Ctrl-C reaches DuckDB while it starts a stream, it may wait for the query to end.
        """
        outcome: Future[Result] = Future()

        def run() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(step())
                except BaseException as error:
                    outcome.set_exception(error)

        try:
            Thread(target=run, daemon=True).start()
            while not wait([outcome], _POLL_SECONDS).done:
                pass  # On Windows, Ctrl-C takes effect only between two waits.
        finally:
            while not (outcome.done() or outcome.cancel()):
                self.interrupt()  # It is repeated, since DuckDB forgets one that comes too early.
                wait([outcome], _POLL_SECONDS)
        with self.translating():
            return outcome.result()

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn DuckDB's errors inside a block into coocdb's."""
        try:
            with interruptible():
                yield
        except (duckdb.Error, RuntimeError) as error:
            if lack := self._lack_of_memory(error):
                raise lack from error
            if isinstance(error, _QUERY_FAULTS):
                raise QueryError(str(error)) from error
            raise StoreError(f"{self.place}: {error}") from error

    def _lack_of_memory(self, error: Exception) -> Error | None:
        """Reword a lack of memory, since DuckDB advises settings that users cannot reach."""
        if (failure := failure_of(error)) is Failure.NO_ROOM_TO_SPILL:
            return Error(
                f"{self.place}: out of memory, and the temporary folder is full. "
                "Allow more with --memory, or set TMPDIR to a folder with more room"
            )
        if failure is Failure.NO_MEMORY:
            return Error(f"{self.place}: out of memory. Allow more with --memory")
        return None

    def _prepared(self, query: Query) -> AbstractContextManager[_Prepared]:
        self.appends.finish()
        return self._filled(query)

    @contextmanager
    def _filled(self, query: Query) -> Iterator[_Prepared]:
        """Yield a query's text and parameters, while its Arrow inputs are registered as tables."""
        parameters: dict[str, Any] = {}
        faults: list[BaseException] = []

        def filled(query: Query) -> str:
            text, values = template(query.name), query.values
            if "index" in values:
                text = _OF_FIRST_INDEX.sub(rf"\g<1>{values['index']}", text)
            parameters.update({name: values[name] for name in _PARAMETER.findall(text)})
            return text.format_map(_Placeholders(values, render))

        def render(value: Any) -> str:
            if isinstance(value, Query):
                return f"({filled(value)})"
            if isinstance(value, Sql):
                return value
            name = f"_input_{next(_input_numbers)}"
            self._connection.register(name, _read_once(value, cleanup, faults))
            cleanup.callback(self.unregister, name)
            return name

        try:
            with self.translating(), ExitStack() as cleanup:
                text = filled(query)
                log_statement(query.name, text, parameters)
                yield text, parameters or None
        except Error:
            if faults:
                raise faults[0] from faults[0].__cause__
            raise

    def unregister(self, name: str) -> None:
        with suppress(duckdb.Error):  # after a failure it goes with the transaction
            self._connection.unregister(name)


class _Placeholders:
    """Renders a value anew at each mention, since Arrow data is handed over to be read once."""

    def __init__(self, values: dict[str, Any], render: Callable[[Any], str]) -> None:
        self._values, self._render = values, render

    def __getitem__(self, name: str) -> str:
        return self._render(self._values[name])


def _read_once(data: Rows, cleanup: ExitStack, faults: list[BaseException]) -> pa.RecordBatchReader:
    """Wrap Arrow data in a reader that frees it as it is read, and notes its errors in `faults`.

    DuckDB keeps what it is given until the transaction ends, and an exhausted reader is small.
    """
    schema = data.schema
    sources = deque([data.to_batches(ROW_GROUP) if isinstance(data, pa.Table) else data])
    cleanup.callback(sources.clear)
    context = copy_context()  # with the progress callback, which DuckDB's threads lack

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            source = iter(sources.pop() if sources else ())
            while (batch := context.run(next, source, None)) is not None:
                yield batch
        except (Exception, KeyboardInterrupt) as error:  # DuckDB would pass on only its text
            faults.append(error)
            raise

    return pa.RecordBatchReader.from_batches(schema, batches())
