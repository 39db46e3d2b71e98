"""Keeps values that are slow to compute, so that a later step or call can use them again."""

from collections.abc import Callable
from typing import Generic, TypeVar, cast

Value = TypeVar("Value")


class Slot(Generic[Value]):
    """A place in a cache for one value of a certain type. Its user declares it as a constant."""


class Cache:
    """Holds the latest value of each slot, with the key that it was computed for.

    Threads may share a cache. If two of them miss at the same time, each computes the value.
    """

    def __init__(self) -> None:
        self._entries: dict[object, tuple[object, object]] = {}

    def get(
        self, slot: Slot[Value], key: object, compute: Callable[[], Value], keep: bool = True
    ) -> Value:
        """Return the slot's value if it was computed for an equal key, or else compute it.

        If the key holds the store's revision, pass `keep=False` in a session that writes. Its
        transaction may be rolled back, and the same revision then stands for other documents.
        """
        entry = self._entries.get(slot)
        if entry is not None and entry[0] == key:
            return cast(Value, entry[1])
        # Free the old value first, since it may be as large as the new one.
        del entry
        self._entries.pop(slot, None)
        value = compute()
        if keep:
            self._entries[slot] = key, value
        return value

    def clear(self) -> None:
        self._entries.clear()
