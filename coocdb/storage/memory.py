"""Divides the --memory budget between DuckDB, the counting and the rows that wait to be stored."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from coocdb.runtime.engine import Sql, literal
from coocdb.runtime.parallel import CORES
from coocdb.storage.statements import Statements
from coocdb.storage.tables.catalog import Catalog

# Shares of the budget. The rest is for the interpreter, the vocabulary and the batches under way.
CELLS_SHARE = 0.29
APPENDS_SHARE = 0.06
_DUCKDB_SHARE_WHEN_COUNTING = 0.125
_DELETION_MARKS_SHARE = 0.3  # it is needed only once the counted cells have been freed

BYTES_PER_COUNTING_THREAD = 250 * 10**6
_LEAST_FOR_DUCKDB = 200 * 10**6
_LEAST_PER_DUCKDB_THREAD = 50 * 10**6
_SHORT_DOCUMENT_BYTES = 16_000
_COPIES_OF_A_ROW = 3  # that DuckDB holds while it stores or reads one
# Once rows all over a table are deleted, DuckDB holds a mark for each of its rows, which it cannot
# spill, until the next checkpoint.
_BYTES_PER_DELETION_MARK = 10


class _Need(NamedTuple):
    """The bytes that one session wants for DuckDB, needs at least, and needs for each thread."""

    wanted: int
    least: int
    per_thread: int
    deletion_marks: int  # on top of those; all sessions share the same marks


class MemoryLimit:
    """The memory limit and the number of threads of a DuckDB instance, which its sessions share."""

    def __init__(self, can_spill: bool) -> None:
        self._can_spill = can_spill  # a store in memory cannot, so it gets no limit
        self._lock = threading.Lock()
        self._needs: dict[Statements, _Need] = {}
        self._bytes, self._marks, self._threads = 0, 0, CORES

    def fit(self, session: Statements, need: _Need) -> None:
        """Set the limit for a session's need, with as many threads as that memory can serve."""
        with self._lock:
            self._needs[session] = need
            limit = max(need.wanted, sum(each.least for each in self._needs.values()))
            threads, marks = min(CORES, limit // need.per_thread), need.deletion_marks
            if len(self._needs) > 1:  # running queries rely on what they were planned with
                threads, marks = self._threads, max(marks, self._marks)
                limit = max(limit, self._bytes, threads * need.per_thread)
            if limit + marks != self._bytes + self._marks:
                size = literal(f"{limit + marks}B" if self._can_spill else "1000TB")
                session.rows("connection.limit_memory", size=size)
            if threads != self._threads or not self._bytes:
                session.rows("connection.limit_threads", threads=Sql(threads))
            self._bytes, self._marks, self._threads = limit, marks, threads

    def forget(self, session: Statements) -> None:
        with self._lock:
            self._needs.pop(session, None)


class SessionMemory:
    """Decides how much of one session's budget goes to DuckDB."""

    def __init__(
        self, session: Statements, limit: MemoryLimit, catalog: Catalog, budget: int, counts: bool
    ) -> None:
        self._session, self._limit, self._catalog = session, limit, catalog
        self._budget = budget
        self._is_sharing = counts
        self._raised_limit = self._marks = 0
        self._gathers_rows = True

    def fit(self) -> None:
        """Give DuckDB its share. Call this again when the largest document has changed."""
        largest = self._catalog.largest_document
        share = _DUCKDB_SHARE_WHEN_COUNTING if self._is_sharing else 1
        per_thread = _LEAST_PER_DUCKDB_THREAD + _COPIES_OF_A_ROW * largest
        least = max(_LEAST_FOR_DUCKDB, per_thread, self._raised_limit)
        # A merge frees the old table's marks only at the commit, so their memory never shrinks.
        self._marks = max(self._marks, min(self._marks_needed, self._marks_allowed))
        wanted = min(int(self._budget * share), self._budget - self._marks)
        self._limit.fit(self._session, _Need(wanted, least, per_thread, self._marks))
        gathers_rows = largest < _SHORT_DOCUMENT_BYTES
        if gathers_rows != self._gathers_rows:
            self._session.rows("connection.gather_rows", gathers_rows=Sql(gathers_rows))
            self._gathers_rows = gathers_rows

    @property
    def allows_upserts(self) -> bool:
        """Say whether the budget holds the deletion marks that upserts into all indexes leave."""
        return self._marks_needed <= self._marks_allowed

    @property
    def _marks_needed(self) -> int:
        catalog = self._catalog
        marked = (i for i in catalog.indexes if i.upserted_cells or catalog.takes_upserts(i))
        return _BYTES_PER_DELETION_MARK * sum(i.base_cells + i.upserted_cells for i in marked)

    @property
    def _marks_allowed(self) -> int:
        return int(self._budget * _DELETION_MARKS_SHARE)

    def raise_limit(self, nbytes: int) -> None:
        """Give DuckDB at least this many bytes, for data that it cannot work on in pieces."""
        self._raised_limit = max(self._raised_limit, nbytes)
        self.fit()

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Leave most memory to other work during a block. DuckDB would fill it all with cache."""
        was_sharing, self._is_sharing = self._is_sharing, True
        self.fit()
        yield  # after a failure the connection may be gone, and the next call starts afresh
        self._is_sharing = was_sharing
        self.fit()
