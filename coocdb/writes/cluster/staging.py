"""Files by which tasks hand data to each other, in a folder that lasts as long as the change."""

import pickle
import platform
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa

from coocdb.db.session import Session
from coocdb.db.stored_parts import work_folder
from coocdb.errors import StoreError
from coocdb.extras import require
from coocdb.progress import log
from coocdb.writes.cluster.client import Cluster
from coocdb.writes.cluster.worker import resources

Value = TypeVar("Value")

_SUFFIX = ".staged"
# A task's text, in bytes. Larger tasks sum more before the shuffle, and make fewer parts.
LEAST_PER_TASK, MOST_PER_TASK = 8 << 20, 256 << 20
_TASKS_PER_THREAD = 2
_RUN_BYTES_PER_TEXT_BYTE = 4


@dataclass(frozen=True)
class Staged(Generic[Value]):
    """Some values in a file, which can be read any number of times."""

    path: Path

    def __iter__(self) -> Iterator[Value]:
        with self.path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

    def load(self) -> Value:
        """The only one."""
        (value,) = self
        return value


def new_file(folder: Path) -> Path:
    """A task that is run again never touches the files of an earlier attempt."""
    return folder / f"{uuid.uuid4().hex}{_SUFFIX}"


def stage_all(folder: Path, values: Iterable[Value]) -> Staged[Value]:
    pickler = require("cloudpickle", "dask", "--scheduler").Pickler
    reducers = {pa.Table: _reduced, pa.RecordBatch: _reduced, **pickler.dispatch_table}
    pickler = type("Pickler", (pickler,), {"dispatch_table": reducers})
    path = new_file(folder)
    with _naming(folder):
        path.touch(exist_ok=False)
    for value in values:  # whose own failures are not the folder's
        with _naming(folder), path.open("ab") as file:
            pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return Staged(path)


def stage(folder: Path, value: Value) -> Staged[Value]:
    return stage_all(folder, [value])


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"{platform.node()} cannot write in {folder}, so nothing was added: {error.strerror}"
        ) from error


def _reduced(rows: pa.Table | pa.RecordBatch) -> tuple[Any, ...]:
    """Arrow's own pickle of a slice holds all that it was cut from."""
    sink = pa.BufferOutputStream()
    # The network to the shared folder is slower than LZ4.
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, rows.schema, options=options) as stream:
        stream.write(rows)
    return _restored, (sink.getvalue(), isinstance(rows, pa.Table))


def _restored(data: pa.Buffer, is_table: bool) -> pa.Table | pa.RecordBatch:
    stream = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False))
    return stream.read_all() if is_table else stream.read_next_batch()


@dataclass(frozen=True)
class Workplace:
    """A cluster, and a folder that all its workers are known to share with the writer."""

    cluster: Cluster
    folder: Path
    memory: int  # that a task has for its runs

    def task_bytes(self, total: int) -> int:
        """How much text a task takes, so that all threads are busy and end at about one time."""
        threads = max(self.cluster.threads(), 1)
        most = min(MOST_PER_TASK, self.memory // _RUN_BYTES_PER_TEXT_BYTE)
        rounds = max(_TASKS_PER_THREAD, -(-total // (most * threads)))
        return max(LEAST_PER_TASK, -(-total // (rounds * threads)))


@contextmanager
def workplace(session: Session, cluster: Cluster) -> Iterator[Workplace]:
    with ExitStack() as stack:
        if session.path:
            folder = work_folder(session)
        else:
            temporary = tempfile.TemporaryDirectory(prefix="coocdb-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(temporary))
        for host, answer in cluster.on_every_worker(_answer, stage(folder, folder)):
            if not (answer and answer.path.exists()):
                remedy = "Put the store" if session.path else "Set TMPDIR to a folder"
                raise StoreError(
                    f"a Dask worker on {host} does not share the folder {folder.parent}, or cannot "
                    f"write in it. {remedy} on a file system that all workers mount at that path"
                )
        yield Workplace(cluster, folder, cluster.run(_memory, None))
        # Freeing gigabytes takes time, which need not be the writer's.
        files, tasks = list(folder.glob(f"*{_SUFFIX}")), max(cluster.threads(), 1)
        shares = [files[start::tasks] for start in range(min(tasks, len(files)))]
        log.debug("Staged %d bytes", sum(cluster.map(_delete, shares)))


def _answer(question: Staged[Path]) -> tuple[str, Staged[None] | None]:
    with suppress(OSError, StoreError):
        return platform.node(), stage(question.load(), None)
    return platform.node(), None


def _memory(_: None) -> int:
    return resources().memory


def _delete(files: list[Path]) -> int:
    freed = 0
    for file in files:
        with suppress(FileNotFoundError):  # an earlier attempt got this far
            freed += file.stat().st_size
            file.unlink()
    return freed
