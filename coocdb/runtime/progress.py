"""Reporting a call's progress: to the log, and to a callback or a progress bar."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from coocdb.display.notebooks import NotebookBar, in_notebook

Item = TypeVar("Item")
ProgressCallback = Callable[[str, int, int | None], object]

log = logging.getLogger("coocdb")

_SECONDS_BEFORE_A_BAR, _SECONDS_BETWEEN_DRAWINGS = 0.4, 0.1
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
    """Yield the items, and report each one's size as progress towards `total`."""
    callback = _callback.get()  # read it now, since another thread may consume the items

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
    """Yield a callback that draws a bar in a notebook or a terminal, once a step turns out long."""
    is_seen = in_notebook() or (sys.stderr and sys.stderr.isatty())
    next_drawing = time.monotonic() + _SECONDS_BEFORE_A_BAR
    bar: NotebookBar | _TerminalBar | None = None

    def draw(description: str, done: int, total: int | None) -> None:
        nonlocal bar, next_drawing
        if is_seen and time.monotonic() > next_drawing:
            bar = bar or (NotebookBar() if in_notebook() else _TerminalBar())
            bar.draw(description, done, total)
            next_drawing = time.monotonic() + _SECONDS_BETWEEN_DRAWINGS

    try:
        yield draw
    finally:
        if bar is not None:
            bar.close()


class _TerminalBar:
    """A progress bar on standard error."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=None)

    def draw(self, description: str, done: int, total: int | None) -> None:
        self._bar.update(self._task, description=description, completed=done, total=total)
        with suppress(OSError):  # the work goes on if the terminal has hung up
            self._bar.start()

    def close(self) -> None:
        with suppress(OSError):
            self._bar.stop()
