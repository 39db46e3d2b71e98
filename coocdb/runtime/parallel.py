"""Spreading work over all cores.

Threads are enough for that, since Arrow, DuckDB, NumPy and SciPy release the GIL.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from coocdb.runtime import forks

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_BYTES_PER_TASK = 32 << 20


class Executor(Protocol):
    def submit(self, function: Callable[[Any], Any], item: Any, /) -> Any:
        """Start a task, and return a future with `result` and `cancel`."""


@dataclass(frozen=True)
class Workers:
    """An executor that is given at most `width` tasks at a time, which bounds their memory."""

    executor: Executor
    width: int

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        nbytes: Callable[[Item], int] = lambda _: 0,
    ) -> Iterator[Result]:
        """Yield the results in order. Items are read only as fast as the results are taken."""
        with closing(TaskQueue(self, function)) as tasks:
            for item in items:
                yield from tasks.put(item, nbytes(item))
            yield from tasks.drain()


class TaskQueue(Generic[Item, Result]):
    """Runs a function on the items that are put in, and gives the results in the same order."""

    def __init__(self, workers: Workers, function: Callable[[Item], Result]) -> None:
        self._workers, self._function = workers, function
        self._pending: deque[tuple[Any, int]] = deque()

    def put(self, item: Item, nbytes: int = 0) -> Iterator[Result]:
        """Start a task. Return the oldest results, which must be taken to keep memory bounded.

        A large item counts as several tasks, in proportion to `nbytes`.
        """
        future = self._workers.executor.submit(self._function, item)
        self._pending.append((future, max(nbytes, _BYTES_PER_TASK)))
        return self._results_beyond(self._workers.width * _BYTES_PER_TASK)

    def drain(self) -> Iterator[Result]:
        """Yield all the remaining results."""
        return self._results_beyond(0)

    def close(self) -> None:
        """Cancel the tasks that have not started."""
        for future, _ in self._pending:
            future.cancel()

    def _results_beyond(self, nbytes: int) -> Iterator[Result]:
        while sum(size for _, size in self._pending) > nbytes:
            yield self._pending.popleft()[0].result()


@dataclass(frozen=True)
class Resources:
    """The threads, the memory and the disk that one piece of work may use."""

    workers: Workers
    memory: int  # the bytes of intermediate results to hold before they go to disk
    folder: Path | None = None  # where temporary files go


@cache
def threads(width: int = CORES) -> Workers:
    """Return the shared pool. A task that waited for another of its tasks could deadlock it."""
    pool = ThreadPoolExecutor(width, thread_name_prefix="coocdb")
    # A Ctrl-C in the midst of starting a thread would hide it from the pool, and the program
    # could then never exit. Only the main thread is interrupted, so another one starts them all.
    starter = threading.Thread(target=_start_threads, args=(pool, width), daemon=True)
    starter.start()
    starter.join()
    return Workers(pool, width)


def _start_threads(pool: ThreadPoolExecutor, width: int) -> None:
    all_started = threading.Event()
    with suppress(RuntimeError):  # the program is already exiting
        for _ in range(width):
            pool.submit(all_started.wait)
    all_started.set()


forks.in_child.append(threads.cache_clear)
