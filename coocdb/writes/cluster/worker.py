"""The worker's side of Dask: checking its versions, and what a task may use there."""

import hashlib
import os
import platform
import sys
import unicodedata
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import coocdb
from coocdb.errors import Error, StoreError, collecting_notices
from coocdb.runtime.engine import connect
from coocdb.runtime.extras import require
from coocdb.runtime.parallel import Resources, Workers
from coocdb.storage.statements import Statements

SAME_VERSIONS = "Install the same versions on every worker as here, and restart them"
_LIBRARIES = ("duckdb", "icu4py", "pyarrow", "regex", "sentencex")
# A task sums its cells in this share of the memory that is left after the two allowances below.
# The share is low because Dask pauses a worker at 80% of its limit.
_CELLS_SHARE = 0.4
_BYTES_PER_WORKER = 250 * 10**6
_BYTES_PER_THREAD = 150 * 10**6  # for a batch and its pairs
_LEAST_FOR_CELLS, _MOST_FOR_CELLS = 32 * 10**6, 1500 * 10**6


@cache
def versions() -> dict[str, str]:
    """Return the versions of all that decides tokens and hashes, with a digest of coocdb's code."""
    digest, package = hashlib.sha256(), Path(coocdb.__file__).parent
    files = (file for file in package.rglob("*") if file.suffix in (".py", ".txt"))
    for name in sorted(file.relative_to(package).as_posix() for file in files):
        if not name.startswith("sql/"):  # a clone keeps that folder elsewhere
            digest.update((package / name).read_text(encoding="utf-8").encode())
    return {
        "coocdb": f"{coocdb.__version__} (code {digest.hexdigest()[:8]})",
        "Python": ".".join(map(str, sys.version_info[:2])),
        "Unicode": unicodedata.unidata_version,
        **{name: metadata.version(name) if find_spec(name) else "missing" for name in _LIBRARIES},
    }


@dataclass(frozen=True)
class CheckedCall:
    """A call that is made when it is unpickled, after a check of the worker's versions.

    Every task makes that check, since a worker may join at any time.
    """

    function: Callable[[Any], Any]
    item: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _call_if_alike, (versions(), self.function, self.item)


def _call_if_alike(
    expected: dict[str, str], function: Callable[[Any], Any], item: Any
) -> tuple[Any, list[str]]:
    """Call the function if this worker has the writer's versions. Return its result and notices."""
    for name, version in expected.items():
        if (found := versions().get(name)) != version:
            raise Error(
                f"a Dask worker on {platform.node()} has {name} {found}, not {version}, and might "
                f"give other results, so nothing was added. {SAME_VERSIONS}"
            )
    try:
        with collecting_notices() as notices:
            return function(item), notices
    except OSError as error:
        raise StoreError(
            f"a Dask worker on {platform.node()} cannot use "
            f"{error.filename or 'the folder of parts'}, so nothing was added: "
            f"{os.strerror(error.errno) if error.errno else error}"
        ) from error


def is_stalled(dask_worker: Any) -> bool:
    """Tell whether a worker is paused for lack of memory, with no task that could free some."""
    return dask_worker.status.name == "paused" and not dask_worker.state.executing


class _InThisThread:
    """Runs jobs at once, since Dask gives each task one thread and keeps all cores busy."""

    def submit(self, function: Callable[[Any], Any], item: Any, /) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(item))
        return future


def resources() -> Resources:
    """Return a task's share of its worker's memory, and the worker's disk for what overflows."""
    worker = require("distributed", "dask", "--scheduler").get_worker()
    memory = _MOST_FOR_CELLS
    if limit := worker.memory_manager.memory_limit:
        free = (limit - _BYTES_PER_WORKER) // worker.state.nthreads - _BYTES_PER_THREAD
        memory = min(max(int(free * _CELLS_SHARE), _LEAST_FOR_CELLS), memory)
    return Resources(Workers(_InThisThread(), 0), memory, Path(worker.local_directory))


@contextmanager
def open_statements() -> Iterator[Statements]:
    """Open a connection for SQL on Arrow tables. It sees neither the store nor any file."""
    with connect(threads=1, enable_external_access=False) as connection:
        yield Statements(connection, f"a Dask worker on {platform.node()}")
