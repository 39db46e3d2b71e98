"""One call's hold on a store, within a transaction."""

from pathlib import Path
from typing import Any

import duckdb

from coocdb.counting.tally import Resources
from coocdb.engine import literal
from coocdb.options.access import AccessOptions
from coocdb.parallel import CORES, threads
from coocdb.storage.catalog import Catalog
from coocdb.storage.statements import Statements

# Of --memory. The rest is for the interpreter, the vocabulary and the batches under way.
_RUNS_SHARE = 0.4
_DUCKDB_SHARE_WHEN_WRITING = 0.125
_BYTES_PER_THREAD = 250 * 10**6
_LEAST_FOR_DUCKDB = 200 * 10**6


class Session(Statements):
    """`catalog` describes the store. `cache` outlives the call: key it by `catalog.revision`."""

    catalog: Catalog

    def __init__(self, connection: duckdb.DuckDBPyConnection, path: Path | None) -> None:
        super().__init__(connection, str(path or "the store in memory"))
        self.path = path
        self.cache: dict[str, Any] = {}
        self.access = AccessOptions()
        self.writing = False
        self._memory_limit = 0

    def configure(self, access: AccessOptions, writing: bool) -> None:
        self.access, self.writing = access, writing
        share = _DUCKDB_SHARE_WHEN_WRITING if writing else 1
        self._limit_memory(max(int(access.memory_bytes * share), _LEAST_FOR_DUCKDB))

    def make_room(self, nbytes: int) -> None:
        """Raise DuckDB's memory limit for this call: it cannot work on part of a document."""
        self._limit_memory(max(self._memory_limit, nbytes))

    @property
    def resources(self) -> Resources:
        memory = self.access.memory_bytes
        width = max(1, min(CORES, memory // _BYTES_PER_THREAD))
        # Temporary folders are often in memory, so a change spills beside the store.
        folder = self.path.parent if self.path and self.writing else None
        return Resources(threads(width), int(memory * _RUNS_SHARE), folder)

    def _limit_memory(self, limit: int) -> None:
        if limit != self._memory_limit:
            self.rows(
                "connection.limit_memory", size=literal(f"{limit}B" if self.path else "1000TB")
            )
            self._memory_limit = limit
