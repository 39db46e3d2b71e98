"""The staging folder, through which the writer and the tasks hand data to each other.

`stage` pickles a value into a file there, and returns a small `Staged` handle that can be sent
through Dask. The files are deleted when the change ends.
"""

import hashlib
import io
import os
import pickle
import platform
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from coocdb.errors import StoreError
from coocdb.runtime.extras import require
from coocdb.runtime.progress import log
from coocdb.storage.parquet.stored_parts import work_folder
from coocdb.storage.session import Session
from coocdb.writes.cluster.client import Cluster
from coocdb.writes.cluster.worker import resources

Value = TypeVar("Value")

_SUFFIX = ".staged"
# A task's text, in bytes. Larger tasks sum more before the shuffle, and make fewer parts.
LEAST_PER_TASK, MOST_PER_TASK = 8 << 20, 256 << 20
_TASKS_PER_THREAD = 2
_CELL_BYTES_PER_TEXT_BYTE = 4


@dataclass(frozen=True)
class Staged(Generic[Value]):
    """A handle to some pickled values in a file, which can be read any number of times.

    A pickle can run code, and other users may write in a shared folder. So the handle holds each
    pickle's length and digest, and a pickle that differs is never loaded. In the file, each pickle
    is followed by its value's arrays as plain bytes, which cannot run code and need no digest.
    """

    path: Path
    pickles: tuple[tuple[int, bytes], ...]

    def __iter__(self) -> Iterator[Value]:
        with _reporting_os_errors(self.path.parent, "read"), self.path.open("rb") as file:
            for length, digest in self.pickles:
                if hashlib.sha256(head := file.read(length)).digest() != digest:
                    raise self._altered()
                pickled, sizes = pickle.loads(head)
                arrays = [np.empty(size, np.uint8).data for size in sizes]
                if [*map(file.readinto, arrays)] != sizes:
                    raise self._altered()
                yield pickle.loads(pickled, buffers=arrays)

    def _altered(self) -> StoreError:
        return StoreError(f"{self.path} is not as it was written, so nothing was added")

    def load(self) -> Value:
        """Read the value of a file that holds exactly one."""
        (value,) = self
        return value


def new_file(folder: Path) -> Path:
    """Return a random path, so that a task which is run again overwrites no earlier file."""
    return folder / f"{uuid.uuid4().hex}{_SUFFIX}"


def stage_all(folder: Path, values: Iterable[Value]) -> Staged[Value]:
    """Write values to a new file in the staging folder."""
    path, pickles = new_file(folder), []
    with _reporting_os_errors(folder, "write"):
        file = path.open("xb")
    try:
        # Producing a value may read the input, so only the writes are blamed on the folder.
        for head, arrays in map(_pickled, values):
            pickles.append((len(head), hashlib.sha256(head).digest()))
            with _reporting_os_errors(folder, "write"):
                file.writelines([head, *arrays])
    finally:
        with _reporting_os_errors(folder, "write"):
            file.close()
    return Staged(path, tuple(pickles))


def stage(folder: Path, value: Value) -> Staged[Value]:
    return stage_all(folder, [value])


@contextmanager
def _reporting_os_errors(folder: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"{platform.node()} cannot {verb} in {folder}, so nothing was added: {error.strerror}"
        ) from error


def _pickled(value: Any) -> tuple[bytes, list[memoryview]]:
    """Return a pickle of the value and of its arrays' sizes, and those arrays, uncopied."""
    buffers: list[pickle.PickleBuffer] = []
    _pickler()(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL, buffers.append).dump(value)
    arrays = [each.raw() for each in buffers]
    return pickle.dumps((file.getvalue(), [*map(len, arrays)])), arrays


@cache
def _pickler() -> type[Any]:
    """Return cloudpickle's pickler class, changed to use `_reduce_table` for Arrow tables."""
    pickler = require("cloudpickle", "dask", "--scheduler").Pickler
    reducers = {pa.Table: _reduce_table, pa.RecordBatch: _reduce_table, **pickler.dispatch_table}
    return type("Pickler", (pickler,), {"dispatch_table": reducers})


def _reduce_table(rows: pa.Table | pa.RecordBatch) -> tuple[Any, ...]:
    """Pickle a table as a stream. Arrow's own pickle of a slice holds all that it was cut from."""
    sink = pa.BufferOutputStream()
    # Compressing takes less time than it saves on the network to the shared folder.
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, rows.schema, options=options) as stream:
        stream.write(rows)
    return _restore_table, (sink.getvalue(), isinstance(rows, pa.Table))


def _restore_table(data: pa.Buffer, is_table: bool) -> pa.Table | pa.RecordBatch:
    stream = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False))
    return stream.read_all() if is_table else stream.read_next_batch()


@dataclass(frozen=True)
class Staging:
    """A cluster, and a folder that all its workers are known to share with the writer."""

    cluster: Cluster
    folder: Path
    memory: int  # the bytes that a task has for its cells

    def threads(self) -> int:
        """Return the workers' threads: at least one, as workers may start only for tasks."""
        return max(self.cluster.threads(), 1)

    def task_bytes(self, total: int) -> int:
        """Return how much text a task takes, so that all threads are busy and finish together."""
        threads = self.threads()
        most = min(MOST_PER_TASK, self.memory // _CELL_BYTES_PER_TEXT_BYTE)
        rounds = max(_TASKS_PER_THREAD, ceil(total / (most * threads)))
        return max(LEAST_PER_TASK, ceil(total / (rounds * threads)))


@contextmanager
def open_staging(session: Session, cluster: Cluster) -> Iterator[Staging]:
    """Make the staging folder of a change, and delete its files afterwards."""
    with ExitStack() as stack:
        if session.path:
            folder = work_folder(session)
        else:
            temporary = tempfile.TemporaryDirectory(prefix="coocdb-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(temporary))
        _refuse_unshared(session, cluster, folder)
        yield (staging := Staging(cluster, folder, cluster.run(_memory, None)))
        # Deleting gigabytes takes time, so the workers share that work.
        files, tasks = list(folder.glob(f"*{_SUFFIX}")), staging.threads()
        shares = [files[start::tasks] for start in range(min(tasks, len(files)))]
        log.debug("Staged %d bytes", sum(cluster.map(_delete, shares)))


def _refuse_unshared(session: Session, cluster: Cluster, folder: Path) -> None:
    """Check that each worker can read a file of the writer's, and write one that it can read."""
    for host, answer, is_denied in cluster.on_every_worker(_answer, stage(folder, folder)):
        if answer and os.access(answer.path, os.R_OK):
            continue
        if is_denied or (answer and answer.path.exists()):
            remedy = "Run the workers as the user who runs this"
            if session.path:
                remedy += ", or share the store's group with them and give both sides umask 002"
            raise StoreError(
                f"a Dask worker on {host} lacks the permission to exchange files in "
                f"{folder.parent}. {remedy}"
            )
        remedy = "Put the store" if session.path else "Set TMPDIR to a folder"
        raise StoreError(
            f"a Dask worker on {host} does not share the folder {folder.parent}, or cannot "
            f"write in it. {remedy} on a file system that all workers mount at that path"
        )


def _answer(question: Staged[Path]) -> tuple[str, Staged[None] | None, bool]:
    """Read a folder's path from the writer's file, and write an empty answer in that folder.

    Return this worker's host, the answer or None, and whether a permission was lacking.
    """
    try:
        return platform.node(), stage(question.load(), None), False
    except StoreError as error:
        return platform.node(), None, isinstance(error.__cause__, PermissionError)


def _memory(_: None) -> int:
    return resources().memory


def _delete(files: list[Path]) -> int:
    freed = 0
    for file in files:
        with suppress(FileNotFoundError):  # an earlier attempt of this task has deleted it
            freed += file.stat().st_size
            file.unlink()
    return freed
