"""A hash table of words in arrays: a large dict is five times as slow and as big."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.runtime.arrays import Flags, Integers, bytes_of, numbers, pc

UNKNOWN = -1
_HASHED_BYTES = 256
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio

Hashes = NDArray[np.uint64]


class _Entries(NamedTuple):
    """Entry 0 stands for no word. The arrays have room for more, and what they hold stays."""

    size: int
    spellings: NDArray[np.uint8]
    offsets: Integers
    hashes: Hashes
    ids: Integers
    slots: Integers  # each holds an entry, and most are free

    def probe(self, hashes: Hashes) -> tuple[Integers, Integers]:
        """The slot and the entry of each hash, or else the free slot that it would take, and 0."""
        slots = (hashes >> 65 - len(self.slots).bit_length()).view(np.int64)
        entries = np.zeros(len(hashes), np.int32)
        searching: Integers = np.arange(len(hashes))
        while len(searching):
            held = self.slots.take(slots.take(searching))
            held[held >= self.size] = 0  # added since
            entries[searching] = held
            searching = searching[(held > 0) & (self.hashes.take(held) != hashes.take(searching))]
            slots[searching] = (slots.take(searching) + 1) % len(self.slots)
        return slots, entries

    def give_slots(self, entries: Integers) -> None:
        while len(entries):
            slots, holders = self.probe(self.hashes.take(entries))
            entries, slots = entries[holders == 0], slots[holders == 0]  # one word for each hash
            self.slots[slots] = entries
            entries = entries[self.slots.take(slots) != entries]  # those that lost their slot


class WordCache:
    """Open addressing, with a call's words probing in step. One thread adds, while any may find."""

    def __init__(self) -> None:
        self._entries = _Entries(
            size=1,
            spellings=np.zeros(0, np.uint8),
            offsets=np.zeros(2, np.int64),
            hashes=np.zeros(1, np.uint64),
            ids=np.full(1, UNKNOWN, np.int32),
            slots=np.zeros(2, np.int32),
        )

    @property
    def nbytes(self) -> int:
        size, _, offsets, hashes, ids, slots = self._entries
        return (
            int(offsets[size]) + sum(e[:size].nbytes for e in (offsets, hashes, ids)) + slots.nbytes
        )

    def add(self, words: pa.Array, ids: Integers) -> None:
        old, (data, offsets) = self._entries, bytes_of(words)
        size, end = old.size + len(words), int(old.offsets[old.size])
        is_crowded = 2 * size > len(old.slots)
        new = _Entries(
            size,
            _extended(old.spellings, end, np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]),
            _extended(old.offsets, old.size + 1, offsets[1:].astype(np.int64) - offsets[0] + end),
            _extended(old.hashes, old.size, hashes_of(words)),
            _extended(old.ids, old.size, ids),
            np.zeros(2 << size.bit_length(), np.int32) if is_crowded else old.slots,
        )
        new.give_slots(np.arange(1 if is_crowded else old.size, size))
        self._entries = new

    def find(self, words: pa.Array) -> tuple[Integers, Flags]:
        """Each word's id or UNKNOWN, and where a hash collision leaves that in doubt."""
        known = self._entries
        _, entries = known.probe(hashes_of(words))
        buffers = [None, pa.py_buffer(known.offsets), pa.py_buffer(known.spellings)]
        spellings = pa.Array.from_buffers(pa.large_string(), known.size, buffers)
        differs = numbers(pc.not_equal(spellings.take(entries), words))
        ids = known.ids.take(entries)
        ids[differs] = UNKNOWN
        return ids, differs & (entries > 0)


def _extended(array: NDArray[Any], used: int, more: NDArray[Any]) -> NDArray[Any]:
    if (size := used + len(more)) > len(array):
        array, old = np.empty(2 * size, array.dtype), array
        array[:used] = old[:used]
    array[used:size] = more
    return array


def hashes_of(words: pa.Array) -> Hashes:
    """Of their lengths and their first bytes, taken eight at a time."""
    data, offsets = bytes_of(words)
    codes = np.append(np.frombuffer(data, np.uint8)[: offsets[-1]], np.zeros(8, np.uint8))
    eights: Hashes = np.ndarray(len(codes) - 7, "<u8", codes, strides=(1,))
    lengths = np.diff(offsets).astype(np.uint64)
    hashes, longer = lengths * _MULTIPLIER, np.arange(len(words))
    for done in range(0, min(int(lengths.max(initial=0)), _HASHED_BYTES), 8):
        longer = longer[lengths.take(longer) > done]
        spare = 8 - np.minimum(lengths.take(longer) - done, 8)
        mixed = (eights[offsets.take(longer) + done] << 8 * spare >> 8 * spare) ^ hashes[longer]
        mixed *= _MULTIPLIER
        hashes[longer] = (mixed ^ mixed >> 32) * _MULTIPLIER
    return hashes
