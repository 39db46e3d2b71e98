"""How far the steps of a call have come: for the log, and for a callback or a progress bar."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
ProgressCallback = Callable[[str, int, int | None], object]

log = logging.getLogger("coocdb")

_SECONDS_BEFORE_A_BAR = 0.4
_callback: ContextVar[ProgressCallback | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_to(callback: ProgressCallback | None) -> Iterator[None]:
    """Call `callback(description, done, total)` as this thread's steps advance, and draw no bar.

    `total` is None where it is not known. Without a callback, nothing changes.
    """
    token = _callback.set(callback or _callback.get())
    try:
        yield
    finally:
        _callback.reset(token)


def track(
    items: Iterable[Item], description: str, total: int | None, size: Callable[[Item], int]
) -> Iterator[Item]:
    """Pass items through, counting the size of each towards the total."""
    callback = _callback.get()  # now, since another thread may draw the items

    def tracked() -> Iterator[Item]:
        log.debug("%s", description)
        started, done = time.monotonic(), 0
        with _bar() as draw:
            report = callback or draw
            report(description, done, total)
            for item in items:
                yield item
                done += size(item)
                report(description, done, total)
        log.debug("%s took %.3f s", description, time.monotonic() - started)

    return iter(items) if total == 0 else tracked()


@contextmanager
def _bar() -> Iterator[ProgressCallback]:
    """Draws on standard error, but only on a terminal and only once the step turns out long."""
    is_terminal, started = sys.stderr and sys.stderr.isatty(), time.monotonic()
    bar = None

    def draw(description: str, done: int, total: int | None) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)
        elif is_terminal and time.monotonic() - started > _SECONDS_BEFORE_A_BAR:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(description, total=total, completed=done)
            bar.start()

    try:
        yield draw
    finally:
        if bar is not None:
            bar.stop()
