"""A hash table of words in arrays: a large dict is five times as slow and as big."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.arrays import Flags, Integers, bytes_of, numbers, pc

UNKNOWN = -1
_HASHED_BYTES = 256
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio

Hashes = NDArray[np.uint64]


class WordCache:
    """Open addressing, with all the words of a call probing in step."""

    def __init__(self) -> None:
        # Bytearrays grow in place. Entry 0 stands for no word.
        self._spellings = bytearray()
        self._offsets = bytearray(np.zeros(2, np.int64))
        self._hashes = bytearray(np.zeros(1, np.uint64))
        self._ids = bytearray(np.full(1, UNKNOWN, np.int32))
        self._slots = np.zeros(2, np.int32)  # entries; fewer than half are taken
        self._indexed = 1

    @property
    def nbytes(self) -> int:
        entries = (self._spellings, self._offsets, self._hashes, self._ids)
        return sum(map(len, entries)) + self._slots.nbytes

    def add(self, words: pa.Array, ids: Integers) -> None:
        data, offsets = bytes_of(words)
        self._offsets.extend(offsets[1:].astype(np.int64) - offsets[0] + len(self._spellings))
        self._spellings.extend(data[offsets[0] : offsets[-1]])
        self._hashes.extend(hashes_of(words))
        self._ids.extend(np.ascontiguousarray(ids, np.int32))

    def find(self, words: pa.Array) -> tuple[Integers, Flags]:
        """Each word's id or UNKNOWN, and where a hash collision leaves that in doubt."""
        known = np.frombuffer(self._ids, np.int32)
        self._index(len(known))
        entries = self._slots.take(self._probe(hashes_of(words)))
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._spellings)]
        spellings = pa.Array.from_buffers(pa.large_string(), len(known), buffers)
        differs = numbers(pc.not_equal(spellings.take(entries), words))
        return np.where(differs, np.int32(UNKNOWN), known.take(entries)), differs & (entries > 0)

    def _index(self, size: int) -> None:
        if 2 * size > len(self._slots):
            self._slots, self._indexed = np.zeros(4 << size.bit_length() - 1, np.int32), 1
        entries, self._indexed = np.arange(self._indexed, size), size
        while len(entries):
            slots = self._probe(np.frombuffer(self._hashes, np.uint64).take(entries))
            is_free = self._slots.take(slots) == 0  # or else another word has this very hash
            entries, slots = entries[is_free], slots[is_free]
            self._slots[slots] = entries
            entries = entries[self._slots.take(slots) != entries]  # those that lost their slot

    def _probe(self, hashes: Hashes) -> Integers:
        """The slot that holds each hash, or else the free one that it would take."""
        known, size = np.frombuffer(self._hashes, np.uint64), len(self._slots)
        slots = (hashes >> 65 - size.bit_length()).view(np.int64)
        searching: NDArray[Any] = np.arange(len(hashes))
        while len(searching):
            entries = self._slots.take(slots.take(searching))
            searching = searching[(entries > 0) & (known.take(entries) != hashes.take(searching))]
            slots[searching] = (slots.take(searching) + 1) % size
        return slots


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
