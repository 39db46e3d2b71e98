"""Lets a signal end a feed's wait for input, without dropping anything that was read."""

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
        self._readers = 0

    def request(self) -> None:
        """Ask the feed to stop. A signal's handler calls this, in the thread that reads."""
        self.is_requested = True
        if self._is_waiting:
            self._is_waiting = False
            raise KeyboardInterrupt

    def draw(self, items: Iterator[Item]) -> Iterator[Item]:
        """Yield the items, and allow an interruption only while waiting for the next one."""
        self._readers += 1
        depth = self._readers
        try:
            while True:
                received: list[Item] = []
                try:
                    # Where calls nest, only the innermost knows that no item is half made.
                    self._is_waiting = depth == self._readers
                    if self._is_waiting and self.is_requested:
                        self.request()
                    received.extend(islice(items, 1))  # one step in C, which no handler splits
                    self._is_waiting = False
                except KeyboardInterrupt:
                    if not received:
                        raise
                if not received:
                    return
                yield received[0]
        finally:
            self._is_waiting = False
            self._readers -= 1


current_stop: ContextVar[Stop | None] = ContextVar("stop", default=None)


def awaited(items: Iterator[Item]) -> Iterator[Item]:
    """Wrap an iterator that may block, so that the current `Stop` can interrupt it."""
    stop = current_stop.get()
    return stop.draw(items) if stop else items
