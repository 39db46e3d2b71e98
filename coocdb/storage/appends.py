"""Inserts rows in the background, while the thread that made them goes on with its work.

This makes a large `add` faster in two ways. The inserts overlap with the counting. And the rows are
gathered into whole row groups, which DuckDB copies less often and compresses side by side.

The inserts run on the session's own connection, since they belong to its transaction. A connection
runs one statement at a time, so `Statements` calls `finish` before it runs any other.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa

from coocdb.runtime.parallel import Executor

ROW_GROUP = 122_880

Rows: TypeAlias = pa.Table | pa.RecordBatchReader
Values = dict[str, Any]


@dataclass
class _Waiting:
    """The rows that wait for one INSERT statement."""

    values: Values
    tables: list[pa.Table] = field(default_factory=list)
    rows: int = 0
    nbytes: int = 0
    is_hurried: bool = False  # whether to insert them before they fill a row group

    @property
    def is_due(self) -> bool:
        return self.rows >= (1 if self.is_hurried else ROW_GROUP)

    def add(self, table: pa.Table) -> None:
        self.tables.append(table)
        self.rows += len(table)
        self.nbytes += table.nbytes

    def take(self) -> pa.RecordBatchReader:
        """Remove the rows that are due, one batch a row group: smaller ones are written twice."""
        rows = pa.concat_tables(self.tables, promote_options="default")
        taken = len(rows) if self.is_hurried else len(rows) - len(rows) % ROW_GROUP
        groups = [rows.slice(start, ROW_GROUP) for start in range(0, taken, ROW_GROUP)]
        self.tables, self.rows, self.nbytes = [], 0, 0
        if taken < len(rows):
            self.add(rows[taken:])

        def batches() -> Iterator[pa.RecordBatch]:
            while groups:
                yield from groups.pop(0).combine_chunks().to_batches()

        return pa.RecordBatchReader.from_batches(rows.schema, batches())


class Appends:
    """Buffers rows for INSERT statements, which run one at a time and keep the rows in order."""

    def __init__(self, insert: Callable[[str, Rows, Values], None]) -> None:
        self._insert = insert
        self._inserting = threading.Lock()
        self._failure: BaseException | None = None  # raised again by every later insert
        self._lock = threading.Lock()  # guards the next two
        self._waiting: dict[str, _Waiting] = {}
        self._is_started = False

    def add(
        self, name: str, rows: pa.Table, values: Values, executor: Executor, limit: int
    ) -> None:
        """Queue rows for the statement `name`. If over `limit` bytes wait, insert them at once."""
        if rows.nbytes > limit:
            self.finish()
            self._insert(name, rows, values)
            return
        if name in self._waiting and self._waiting[name].values != values:
            self.finish()
        with self._lock:
            waiting = self._waiting.setdefault(name, _Waiting(values))
            waiting.add(rows)
            waiting.is_hurried = waiting.nbytes * ROW_GROUP > limit * waiting.rows
        if waiting.nbytes > limit or self._failure:
            self._insert_due()
        else:
            self._start(executor)

    def hurry(self, executor: Executor) -> None:
        """Insert rows as they come, without gathering row groups, until the next `finish`."""
        self._hurry()
        self._start(executor)

    def finish(self) -> None:
        """Return once all rows are in their tables."""
        if self._waiting:
            self._hurry()
            self._insert_due()
            with self._lock:
                self._waiting.clear()

    def abandon(self) -> None:
        """Drop the rows that wait, and return once no insert is using the connection."""
        with self._lock:
            self._waiting.clear()
        with self._inserting:
            self._failure = None

    def _hurry(self) -> None:
        with self._lock:
            for waiting in self._waiting.values():
                waiting.is_hurried = True

    def _start(self, executor: Executor) -> None:
        with self._lock:
            if not self._is_started and any(each.is_due for each in self._waiting.values()):
                self._is_started = True
                executor.submit(Appends._insert_due, self)

    def _insert_due(self) -> None:
        with self._inserting:
            if self._failure:
                raise self._failure
            try:
                while statement := self._next_due():
                    self._insert(*statement)
            except BaseException as failure:
                self._failure = failure
                raise

    def _next_due(self) -> tuple[str, Rows, Values] | None:
        with self._lock:
            for name, waiting in self._waiting.items():
                if waiting.is_due:
                    return name, waiting.take(), waiting.values
            self._is_started = False
            return None
