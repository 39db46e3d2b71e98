"""A hash table from words to ids, in NumPy arrays. A large dict is five times as slow and as big.

It uses open addressing with linear probing, and all the words of a call probe together, so Python
loops over the few rounds of probing and never over words. Suppose that the hashes of "oil" and
"gas" both choose slot 1 of 4, and "oil" was added first:

    slots        0  1  2  0          entry    1      2
                                     word     "oil"  "gas"
                                     id       17     40

Looking up both, the first round finds entry 1 for each. Its hash is that of "oil", which is done.
"gas" moves on to slot 2 for a second round. A word that reaches a free slot is unknown. Last, every
hit is compared with its spelling, since two words can have the same hash.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.runtime.arrays import Flags, Integers, bytes_of, pc, to_numpy

UNKNOWN = -1
_HASHED_BYTES = 256
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio

Hashes = NDArray[np.uint64]


class _Entries(NamedTuple):
    """One version of the table. Entry 0 stands for no word.

    A later version shares these arrays while they have space, but only appends entries and fills
    free slots. So a thread can go on searching this version without a lock.
    """

    size: int  # how many entries this version has
    spellings: NDArray[np.uint8]  # the words' bytes, end to end
    offsets: Integers  # where each word starts in `spellings`
    hashes: Hashes
    ids: Integers
    slots: Integers  # each holds the number of an entry, or 0; at least half are free

    def probe(self, hashes: Hashes) -> tuple[Integers, Integers]:
        """Return each hash's slot and entry, or the free slot that it would take and 0."""
        # The number of slots is a power of two, and a hash's top bits choose one.
        slots = (hashes >> 65 - len(self.slots).bit_length()).view(np.int64)
        entries = np.zeros(len(hashes), np.int32)
        searching: Integers = np.arange(len(hashes))
        while len(searching):
            held = self.slots.take(slots.take(searching))
            held[held >= self.size] = 0  # another thread has added these to a later version
            entries[searching] = held
            searching = searching[(held > 0) & (self.hashes.take(held) != hashes.take(searching))]
            slots[searching] = (slots.take(searching) + 1) % len(self.slots)
        return slots, entries

    def assign_slots(self, entries: Integers) -> None:
        """Put entries into free slots. Where several choose one slot, the losers try again."""
        while len(entries):
            slots, found = self.probe(self.hashes.take(entries))
            entries, slots = entries[found == 0], slots[found == 0]  # a hash gets only one slot
            self.slots[slots] = entries
            has_lost = self.slots.take(slots) != entries
            entries = entries[has_lost]


class WordCache:
    """One thread may `add` words while any others `find` them."""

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
        entry_bytes = sum(each[:size].nbytes for each in (offsets, hashes, ids))
        return int(offsets[size]) + entry_bytes + slots.nbytes

    def add(self, words: pa.Array, ids: Integers) -> None:
        """Add words that are not in the cache yet, with their ids."""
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
        new.assign_slots(np.arange(1 if is_crowded else old.size, size))
        self._entries = new

    def find(self, words: pa.Array) -> tuple[Integers, Flags]:
        """Return each word's id or UNKNOWN, and flags for the words that are in doubt.

        A word is in doubt if another one has its hash: it is then UNKNOWN even if it was added.
        """
        known = self._entries
        _, entries = known.probe(hashes_of(words))
        buffers = [None, pa.py_buffer(known.offsets), pa.py_buffer(known.spellings)]
        spellings = pa.Array.from_buffers(pa.large_string(), known.size, buffers)
        differs = to_numpy(pc.not_equal(spellings.take(entries), words))
        ids = known.ids.take(entries)
        ids[differs] = UNKNOWN
        return ids, differs & (entries > 0)


def _extended(array: NDArray[Any], used: int, more: NDArray[Any]) -> NDArray[Any]:
    """Write `more` after the `used` items of an array, or of a larger copy if it is full."""
    if (size := used + len(more)) > len(array):
        array, old = np.empty(2 * size, array.dtype), array
        array[:used] = old[:used]
    array[used:size] = more
    return array


def hashes_of(words: pa.Array) -> Hashes:
    """Hash each word's length and its first bytes, taking eight bytes of all words at a time."""
    data, offsets = bytes_of(words)
    codes = np.append(np.frombuffer(data, np.uint8)[: offsets[-1]], np.zeros(8, np.uint8))
    # A view in which item i is the eight bytes from byte i on.
    eights: Hashes = np.ndarray(len(codes) - 7, "<u8", codes, strides=(1,))
    lengths = np.diff(offsets).astype(np.uint64)
    hashes, longer = lengths * _MULTIPLIER, np.arange(len(words))
    for done in range(0, min(int(lengths.max(initial=0)), _HASHED_BYTES), 8):
        longer = longer[lengths.take(longer) > done]
        # Two shifts clear the bytes that belong to the next word.
        spare = 8 - np.minimum(lengths.take(longer) - done, 8)
        mixed = (eights[offsets.take(longer) + done] << 8 * spare >> 8 * spare) ^ hashes[longer]
        mixed *= _MULTIPLIER
        hashes[longer] = (mixed ^ mixed >> 32) * _MULTIPLIER
    return hashes
