"""One call's view of a store: its own cursor, its snapshot and its share of memory."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from coocdb.options.access import AccessOptions
from coocdb.runtime.engine import Sql, literal
from coocdb.runtime.parallel import CORES, Resources, threads
from coocdb.storage.statements import Statements
from coocdb.storage.tables.catalog import Catalog

# Of --memory. The rest is for the interpreter, the vocabulary and the batches under way.
_RUNS_SHARE = 0.29
_APPENDS_SHARE = 0.06
_DUCKDB_SHARE_WHEN_COUNTING = 0.125
_BYTES_PER_THREAD = 250 * 10**6
_LEAST_FOR_DUCKDB = 200 * 10**6
_LEAST_PER_DUCKDB_THREAD = 50 * 10**6
_SHORT_DOCUMENT_BYTES = 16_000
_COPIES_OF_A_ROW = 3  # that DuckDB holds while it stores or reads one
_DEFAULT_ACCESS = AccessOptions()


class _Need(NamedTuple):
    """In bytes."""

    wanted: int
    least: int
    per_thread: int


class MemoryLimit:
    """DuckDB has one limit and one pool of threads for all the sessions of an instance."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._needs: dict[Session, _Need] = {}
        self._bytes, self._threads = 0, CORES

    def fit(self, session: "Session", need: _Need) -> None:
        """Allow only as many threads as can each hold the largest document."""
        with self._lock:
            self._needs[session] = need
            limit = max(need.wanted, sum(each.least for each in self._needs.values()))
            width = min(CORES, limit // need.per_thread)
            if len(self._needs) > 1:  # running queries count on what they were planned with
                width = self._threads
                limit = max(limit, self._bytes, width * need.per_thread)
            if limit != self._bytes:
                size = literal(f"{limit}B" if session.path else "1000TB")
                session.rows("connection.limit_memory", size=size)
            if width != self._threads or not self._bytes:
                session.rows("connection.limit_threads", threads=Sql(width))
            self._bytes, self._threads = limit, width

    def forget(self, session: "Session") -> None:
        with self._lock:
            self._needs.pop(session, None)


class Session(Statements):
    """`catalog` describes the snapshot, and temporary tables last as long as the session.

    `cache` outlives it and is shared between threads: key entries by `catalog.revision`, and fetch
    one only once. Another thread can stop it through a `Sandbox`.
    """

    catalog: Catalog

    def __init__(
        self,
        cursor: duckdb.DuckDBPyConnection,
        path: Path | None,
        place: str,
        cache: dict[str, Any],
        memory: MemoryLimit,
    ) -> None:
        super().__init__(cursor, place)
        self.path = path
        self.cache = cache
        self.access = _DEFAULT_ACCESS
        self.writing = False
        self.memo: dict[str, Any] = {}  # what the parts of one call share
        self.is_stopped = False
        self._memory = memory
        self._room = 0
        self._is_sharing = False
        self._gathers_rows = True
        self._process = os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, which must leave its parent's transaction alone."""
        return self._process != os.getpid()

    def configure(self, catalog: Catalog, access: AccessOptions, writing: bool) -> None:
        self.catalog, self.access, self.writing = catalog, access, writing
        self._is_sharing = writing
        self.fit_memory()

    def append(self, name: str, rows: pa.Table, /, **values: Any) -> None:
        """Run an INSERT of `{rows}` in the background. The next other statement waits for it."""
        self.writes += 1
        room = int(self.access.memory_bytes * _APPENDS_SHARE)
        self.appends.add(name, rows, values, self.resources.workers.executor, room)

    def hurry_appends(self) -> None:
        """Start on the rows that wait, without gathering more."""
        self.appends.hurry(self.resources.workers.executor)

    @contextmanager
    def translating(self) -> Iterator[None]:
        if self.is_stopped:
            raise KeyboardInterrupt  # as a statement does that is interrupted while it runs
        with super().translating():
            yield

    def close(self) -> None:
        if not self.is_inherited:
            self._memory.forget(self)
            super().close()

    @contextmanager
    def sharing_memory(self) -> Iterator[None]:
        """Leave most memory to other work, as a change does: DuckDB would fill all with cache."""
        was_sharing, self._is_sharing = self._is_sharing, True
        self.fit_memory()
        yield  # after a failure the connection may be gone, and the next call starts afresh
        self._is_sharing = was_sharing
        self.fit_memory()

    def raise_memory_limit(self, nbytes: int) -> None:
        """Raise DuckDB's memory limit for this call, for data that it cannot work on in parts."""
        self._room = max(self._room, nbytes)
        self.fit_memory()

    def fit_memory(self) -> None:
        """Give DuckDB its share, by what the session does and the largest document."""
        share = _DUCKDB_SHARE_WHEN_COUNTING if self._is_sharing else 1
        per_thread = _LEAST_PER_DUCKDB_THREAD + _COPIES_OF_A_ROW * self.catalog.largest_document
        least = max(_LEAST_FOR_DUCKDB, per_thread, self._room)
        self._memory.fit(self, _Need(int(self.access.memory_bytes * share), least, per_thread))
        gathers_rows = self.catalog.largest_document < _SHORT_DOCUMENT_BYTES
        if gathers_rows != self._gathers_rows:
            self.rows("connection.gather_rows", gathers_rows=Sql(gathers_rows))
            self._gathers_rows = gathers_rows

    @property
    def resources(self) -> Resources:
        memory = self.access.memory_bytes
        width = max(1, min(CORES, memory // _BYTES_PER_THREAD))
        # Temporary folders are often in memory, so a change spills beside the store.
        folder = self.path.parent if self.path and self.writing else None
        return Resources(threads(width), int(memory * _RUNS_SHARE), folder)
