"""Lets a signal end a feed's wait for input, without dropping anything that was read.

A feed is an `add` with --commit-every. Readers wrap each iterator that may block in `awaited`, and
the feed's signal handler calls `Stop.request`.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


class Stop:
    """A request to stop reading. It raises KeyboardInterrupt, but only inside `awaited`."""

    def __init__(self) -> None:
        self.is_requested = False
        self._is_waiting = False
        self._depth = 0  # how many calls of `interruptibly` are running inside each other

    def request(self) -> None:
        """Ask the feed to stop. A signal's handler calls this, in the thread that reads."""
        self.is_requested = True
        if self._is_waiting:
            self._is_waiting = False
            raise KeyboardInterrupt

    def interruptibly(self, items: Iterator[Item]) -> Iterator[Item]:
        """Yield the items, and allow an interruption only while waiting for the next one."""
        self._depth += 1
        depth = self._depth
        try:
            while True:
                received: list[Item] = []
                try:
                    # Only the innermost call may be interrupted. An outer one could be in the
                    # middle of making an item from what the inner one has read.
                    self._is_waiting = depth == self._depth
                    if self._is_waiting and self.is_requested:
                        self.request()
                    # This takes and keeps the item in one step in C, so a signal cannot lose it.
                    received.extend(islice(items, 1))
                    self._is_waiting = False
                except KeyboardInterrupt:
                    if not received:
                        raise
                if not received:
                    return
                yield received[0]
        finally:
            self._is_waiting = False
            self._depth -= 1


current_stop: ContextVar[Stop | None] = ContextVar("stop", default=None)


def awaited(items: Iterator[Item]) -> Iterator[Item]:
    """Wrap an iterator that may block, so that the current `Stop` can interrupt it."""
    stop = current_stop.get()
    return stop.interruptibly(items) if stop else items
