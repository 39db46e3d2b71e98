"""One transaction's view of a store: a DuckDB cursor, and the catalog of what that cursor sees."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from coocdb.options.access import AccessOptions
from coocdb.runtime.parallel import CORES, Resources, threads
from coocdb.storage.cache import Cache, Slot, Value
from coocdb.storage.memory import (
    APPENDS_SHARE,
    BYTES_PER_COUNTING_THREAD,
    CELLS_SHARE,
    MemoryLimit,
    SessionMemory,
)
from coocdb.storage.statements import Statements
from coocdb.storage.tables.catalog import Catalog

_DEFAULT_ACCESS = AccessOptions()


class Session(Statements):
    """What every query and change is given: it runs SQL, and `catalog` describes the store.

    Temporary tables last as long as the session. `call_cache` lasts for one call of a `Store`
    method. `cache` is shared with other sessions and threads, so a value that depends on the
    documents needs `catalog.revision` in its key.
    """

    # Both are set by `configure`.
    catalog: Catalog
    memory: SessionMemory

    def __init__(
        self,
        cursor: duckdb.DuckDBPyConnection,
        place: str,  # how messages name the store
        path: Path | None,
        file: Path | None,
        cache: Cache,
        memory_limit: MemoryLimit,
    ) -> None:
        super().__init__(cursor, place)
        self.path = path  # the store's path, or None for a store in memory
        self.file = file  # the attached file: the store, or an upgraded copy of it
        self.cache, self.call_cache = cache, Cache()
        self.access = _DEFAULT_ACCESS
        self.writing = False
        self.is_stopped = False  # set by another thread, through a `Sandbox`
        self._memory_limit = memory_limit
        self._process = os.getpid()

    def configure(self, catalog: Catalog, access: AccessOptions, writing: bool) -> None:
        """Give the session its catalog and its memory, once its transaction has begun."""
        self.catalog, self.access, self.writing = catalog, access, writing
        self.memory = SessionMemory(self, self._memory_limit, catalog, access.memory_bytes, writing)
        self.memory.fit()  # sets DuckDB's memory limit

    @property
    def resources(self) -> Resources:
        """The threads, the memory and the temporary folder that counting may use."""
        budget = self.access.memory_bytes
        width = max(1, min(CORES, budget // BYTES_PER_COUNTING_THREAD))
        # The system's temporary folder is often in memory, so a change spills beside the store.
        folder = self.path.parent if self.path and self.writing else None
        return Resources(threads(width), int(budget * CELLS_SHARE), folder)

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, which must leave its parent's transaction alone."""
        return self._process != os.getpid()

    def cached_until_change(
        self, slot: Slot[Value], key: object, compute: Callable[[], Value]
    ) -> Value:
        """Compute a value, or reuse an earlier call's if its key and the documents are the same.

        A change of the indexes alone keeps the value, so `key` must hold any counting options.
        """
        documents = replace(self.catalog, indexes=[])
        return self.cache.get(slot, (documents, key), compute, keep=not self.writing)

    def append(self, name: str, rows: pa.Table, /, **values: Any) -> None:
        """Run the INSERT statement called `name` in the background, with `rows` as its `{rows}`.

        Any other statement of this session first waits for it.
        """
        self.writes += 1
        buffer_bytes = int(self.access.memory_bytes * APPENDS_SHARE)
        self.appends.add(name, rows, values, self.resources.workers.executor, buffer_bytes)

    def hurry_appends(self) -> None:
        """Start to insert the rows that wait, even if they do not fill a row group."""
        self.appends.hurry(self.resources.workers.executor)

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn DuckDB's errors into coocdb's. Every statement runs here, so a stop is seen here."""
        if self.is_stopped:
            raise KeyboardInterrupt  # as DuckDB does if it is stopped during a statement
        with super().translating():
            yield

    def close(self) -> None:
        if not self.is_inherited:
            self._memory_limit.forget(self)
            super().close()
