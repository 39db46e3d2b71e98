"""Counts as sorted runs: a cell is one 64-bit key, and equal keys are summed by sorting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from coocdb.runtime.arrays import Flags, Integers, run_offsets, run_sums

HALF = 32
LOW_HALF = (1 << HALF) - 1
_SLICE = 1 << 16


def pack(rows: Integers, columns: Integers) -> Integers:
    """The cells' keys. A key is negative if its row or its column is."""
    keys: Integers = np.left_shift(rows, HALF, dtype=np.int64)
    keys |= columns
    return keys


@dataclass(frozen=True)
class Cells:
    """Cells in order of row, then column, each once and none of them zero."""

    keys: Integers
    counts: Integers

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, cells: slice | Flags | Integers) -> "Cells":
        return Cells(self.keys[cells], self.counts[cells])

    def __neg__(self) -> "Cells":
        return Cells(self.keys, -self.counts)

    @property
    def rows(self) -> Integers:
        return (self.keys >> HALF).astype(np.int32)

    @property
    def columns(self) -> Integers:
        return self.keys.astype(np.int32)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.counts.nbytes

    def at(self, keys: Integers) -> Integers:
        """The counts of these cells, which is 0 for any that it lacks."""
        places = np.searchsorted(self.keys, keys)
        is_held = np.append(self.keys, -1)[places] == keys
        return np.where(is_held, np.append(self.counts, 0)[places], 0)

    def plus(self, few: "Cells") -> "Cells":
        """The sum with a far shorter run, for which this one need not be sorted again."""
        places = np.searchsorted(self.keys, few.keys)
        is_new = self.at(few.keys) == 0
        counts = self.counts.astype(np.int64)
        counts[places[~is_new]] += few.counts[~is_new]
        keys = np.insert(self.keys, places[is_new], few.keys[is_new])
        counts = np.insert(counts, places[is_new], few.counts[is_new])
        return Cells(keys, counts)[counts != 0]

    def sampled_rows(self, step: int) -> Integers:
        return self.keys[::step] >> HALF

    def between(self, low: int, high: int) -> "Cells":
        return next(self.split(np.array([low, high])))

    def split(self, bounds: Integers) -> Iterator["Cells"]:
        """The cells from each of some keys up to the next."""
        for start, stop in pairwise(self.keys.searchsorted(bounds).tolist()):
            yield self[start:stop] if start < stop else EMPTY

    def narrowed(self) -> "Cells":
        """The same in the smallest type that holds the counts: most are tiny."""
        largest = max(int(self.counts.max(initial=0)), -int(self.counts.min(initial=0)))
        return Cells(self.keys, self.counts.astype(np.min_scalar_type(-largest - 1), copy=False))


EMPTY = Cells(np.empty(0, np.int64), np.empty(0, np.int64))


def count_keys(keys: Integers) -> Cells:
    """How often each key occurs, negative ones aside. Sorts `keys` in place."""
    keys.sort()
    return count_sorted(keys[np.searchsorted(keys, 0) :])


def count_sorted(keys: Integers) -> Cells:
    """How often each of some keys in order occurs. They keep their type."""
    is_last = np.ones(len(keys), bool)
    np.not_equal(keys[:-1], keys[1:], out=is_last[:-1])
    cells = np.count_nonzero(is_last)
    counts: Integers = np.empty(cells, np.int32 if len(keys) < 1 << 31 else np.int64)
    run, done, last = Cells(np.empty(cells, keys.dtype), counts), 0, -1
    # A slice at a time, so that what is computed on the way stays in the cache.
    for start in range(0, len(keys), _SLICE):
        if len(lasts := np.flatnonzero(is_last[start : start + _SLICE])):
            part = run[done : done + len(lasts)]
            keys[start:].take(lasts, out=part.keys, mode="clip")
            part.counts[0] = start + lasts[0] - last
            np.subtract(lasts[1:], lasts[:-1], out=part.counts[1:], casting="unsafe")
            done, last = done + len(lasts), start + lasts[-1]
    return run


def sum_cells(keys: Integers, counts: Integers) -> Cells:
    """Sum the counts of equal keys, given in any order."""
    if not len(keys):
        return EMPTY
    # Sorting plain integers is many times faster than argsort, so each cell's count rides in the
    # low bits of a shortened key. Where the counts are too large for that, its place does.
    first_row, last_row = int(keys.min()) >> HALF, int(keys.max()) >> HALF
    column_bits = (int(np.bitwise_or.reduce(keys)) & LOW_HALF).bit_length()
    tag_bits = 63 - column_bits - (last_row - first_row).bit_length()
    counts_fit = not max(int(counts.max()), -int(counts.min())) >> max(tag_bits - 1, 0)
    if not counts_fit and len(keys).bit_length() >= tag_bits:
        is_early = keys >> HALF <= (first_row + last_row) // 2
        return joined([sum_cells(keys[half], counts[half]) for half in (is_early, ~is_early)])
    squeeze = (1 << HALF) - (1 << column_bits)  # for each row, the keys that no column uses
    tagged = keys >> HALF
    tagged *= -squeeze
    tagged += keys
    tagged -= first_row << column_bits
    tagged <<= tag_bits
    tagged += counts if counts_fit else np.arange(len(keys))
    tagged.sort()
    tags = tagged << 64 - tag_bits
    tags >>= 64 - tag_bits  # with their signs
    tagged -= tags
    tagged >>= tag_bits
    cells, sums = tagged, tags if counts_fit else counts.take(tags).astype(np.int64)
    if (cells[1:] == cells[:-1]).any():
        offsets = run_offsets(cells)
        cells, sums = cells.take(offsets[:-1]), run_sums(sums, offsets)
    keys = cells >> column_bits
    keys *= squeeze
    keys += cells
    keys += first_row << HALF
    run = Cells(keys, sums)
    return run if sums.all() else run[sums != 0]


def row_sums(run: Cells) -> Cells:
    """The sum of each row, in the column 0."""
    offsets = run_offsets(run.rows)
    return Cells(run.keys[offsets[:-1]] >> HALF << HALF, run_sums(run.counts, offsets))


def joined(runs: Sequence[Cells]) -> Cells:
    """Runs end to end, which is a run only if each starts after the one before."""
    return Cells(np.concatenate([r.keys for r in runs]), np.concatenate([r.counts for r in runs]))


def merged(runs: Sequence[Cells]) -> Cells:
    runs = [run for run in runs if len(run)] or [EMPTY]
    if len(runs) == 1:
        return runs[0]
    cells = joined(runs)
    if all(first.keys[-1] < second.keys[0] for first, second in pairwise(runs)):
        return cells
    return sum_cells(cells.keys, cells.counts)
