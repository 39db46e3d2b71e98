"""Work spread over all cores. Threads suffice: Arrow, DuckDB, numpy and SciPy release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

from coocdb.runtime import forks

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_BYTES_PER_TASK = 32 << 20
_MOST_AHEAD = 12


class Executor(Protocol):
    def submit(self, function: Callable[[Any], Any], item: Any, /) -> Any:
        """Start a task, and return a future with `result` and `cancel`."""


@dataclass(frozen=True)
class Workers:
    """An executor, and how many tasks it is given at a time, which bounds memory."""

    executor: Executor
    width: int

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        nbytes: Callable[[Item], int] = lambda _: 0,
    ) -> Iterator[Result]:
        """Yield results in order, drawing items only as fast as results are taken.

        An item of many bytes takes the place of several.
        """
        pending: deque[tuple[Any, int]] = deque()
        try:
            for item in items:
                size = max(nbytes(item), _BYTES_PER_TASK)
                pending.append((self.executor.submit(function, item), size))
                while sum(size for _, size in pending) > self.width * _BYTES_PER_TASK:
                    yield pending.popleft()[0].result()
            while pending:
                yield pending.popleft()[0].result()
        finally:
            for future, _ in pending:
                future.cancel()


@dataclass(frozen=True)
class Resources:
    """The threads, the memory and the disk that one piece of work may use."""

    workers: Workers
    memory: int  # the bytes of intermediate results to hold before they go to disk
    folder: Path | None = None  # where temporary files go


def drawn_ahead(items: Iterable[Item], nbytes: Callable[[Item], int]) -> Iterator[Item]:
    """The items, of which some megabytes more have been drawn than yielded."""
    drawn: deque[Item] = deque()
    for item in items:
        drawn.append(item)
        while sum(map(nbytes, drawn)) > _BYTES_PER_TASK or len(drawn) > _MOST_AHEAD:
            yield drawn.popleft()
    while drawn:
        yield drawn.popleft()


@cache
def threads(width: int = CORES) -> Workers:
    """A shared pool. Its tasks must not wait for other tasks."""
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
