"""A progress bar on standard error, shown only on a terminal and only once work turns out long."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_PATIENCE_SECONDS = 0.4


def track(
    items: Iterable[Item], description: str, total: int | None, size: Callable[[Item], int]
) -> Iterator[Item]:
    """Pass items through, counting the size of each towards the total."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    started, done, remaining = time.monotonic(), 0, iter(items)
    for item in remaining:
        yield item
        done += size(item)
        if time.monotonic() - started > _PATIENCE_SECONDS:
            break
    else:
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in remaining:
            yield item
            bar.advance(task, size(item))
