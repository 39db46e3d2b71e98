"""Sparse matrices of counts as sorted arrays.

A cell's key is one 64-bit integer, with the row in its high half and the column in its low half.
Sorting the keys thus brings equal cells together, and leaves the matrix in order of rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from coocdb.runtime.arrays import Flags, Integers, run_offsets, run_sums

HALF = 32
LOW_HALF = (1 << HALF) - 1
_KEYS_IN_CACHE = 1 << 16
_DENSE_CELLS_PER_ID = 2  # up to this size, a dense table of sums is quicker than a sort


def pack(rows: Integers, columns: Integers) -> Integers:
    """Return the keys of cells. A key is negative if its row or its column is."""
    keys: Integers = np.left_shift(rows, HALF, dtype=np.int64)
    keys |= columns
    return keys


@dataclass(frozen=True)
class Cells:
    """The cells of a sparse matrix in order of their keys. Each comes once, and none is zero."""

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

    def row_offsets(self) -> tuple[Integers, Integers]:
        """Return the rows that have cells, and the offsets between which their cells lie."""
        rows = self.rows
        offsets = run_offsets(rows)
        return rows[offsets[:-1]], offsets

    def at(self, keys: Integers) -> Integers:
        """Return the count of each key, or 0 where there is no such cell."""
        places = np.searchsorted(self.keys, keys)
        is_found = np.append(self.keys, -1)[places] == keys
        return np.where(is_found, np.append(self.counts, 0)[places], 0)

    def plus(self, few: "Cells") -> "Cells":
        """Add far fewer cells to these, without sorting these again."""
        places = np.searchsorted(self.keys, few.keys)
        is_new = self.at(few.keys) == 0
        counts = self.counts.astype(np.int64)
        counts[places[~is_new]] += few.counts[~is_new]
        keys = np.insert(self.keys, places[is_new], few.keys[is_new])
        counts = np.insert(counts, places[is_new], few.counts[is_new])
        return Cells(keys, counts)[counts != 0]

    def sampled_rows(self, step: int) -> Integers:
        """Return the row of one cell in each `step`."""
        return self.keys[::step] >> HALF

    def between(self, low: int, high: int) -> "Cells":
        """Return the cells whose keys are at least `low` and less than `high`."""
        return next(self.split(np.array([low, high])))

    def split(self, bounds: Integers) -> Iterator["Cells"]:
        """Yield the cells `between` each two of some ascending keys."""
        for start, stop in pairwise(self.keys.searchsorted(bounds).tolist()):
            yield self[start:stop] if start < stop else EMPTY

    def narrowed(self) -> "Cells":
        """Return the cells with their counts in the smallest type that fits, often one byte."""
        largest = max(int(self.counts.max(initial=0)), -int(self.counts.min(initial=0)))
        # Asking for a negative number gives a signed type, which a removal needs.
        return Cells(self.keys, self.counts.astype(np.min_scalar_type(-largest - 1), copy=False))


EMPTY = Cells(np.empty(0, np.int64), np.empty(0, np.int64))


def count_keys(keys: Integers) -> Cells:
    """Count how often each key occurs, leaving out negative ones. This sorts `keys` in place."""
    keys.sort()
    return count_sorted(keys[np.searchsorted(keys, 0) :])


def count_sorted(keys: Integers) -> Cells:
    """Count how often each of some sorted keys occurs. The keys may have any integer type."""
    is_last = np.ones(len(keys), bool)  # flags the last of each run of equal keys
    np.not_equal(keys[:-1], keys[1:], out=is_last[:-1])
    size = np.count_nonzero(is_last)
    counts: Integers = np.empty(size, np.int32 if len(keys) < 1 << 31 else np.int64)
    cells, done, previous = Cells(np.empty(size, keys.dtype), counts), 0, -1
    # A count is the distance from one last key to the next. Working on a slice at a time keeps
    # the temporary arrays in the processor's cache.
    for start in range(0, len(keys), _KEYS_IN_CACHE):
        if len(lasts := np.flatnonzero(is_last[start : start + _KEYS_IN_CACHE])):
            piece = cells[done : done + len(lasts)]
            keys[start:].take(lasts, out=piece.keys, mode="clip")
            piece.counts[0] = start + lasts[0] - previous
            np.subtract(lasts[1:], lasts[:-1], out=piece.counts[1:], casting="unsafe")
            done, previous = done + len(lasts), start + lasts[-1]
    return cells


def sum_cells(keys: Integers, counts: Integers) -> Cells:
    """Sum the counts of equal keys, which may come in any order.

    Sorting plain integers is many times faster than `argsort`. So each key is shortened to the bits
    that these rows and columns need, and the freed low bits take a tag that is sorted along:

        | row - first_row | column | tag |

    The tag is the cell's count or, if the counts are too large for that, its index in `counts`.
    """
    if not len(keys):
        return EMPTY
    first_row, last_row = int(keys.min()) >> HALF, int(keys.max()) >> HALF
    column_bits = (int(np.bitwise_or.reduce(keys)) & LOW_HALF).bit_length()
    tag_bits = 63 - column_bits - (last_row - first_row).bit_length()
    counts_fit = not max(int(counts.max()), -int(counts.min())) >> max(tag_bits - 1, 0)
    if not counts_fit and len(keys).bit_length() >= tag_bits:
        # Neither tag fits. Sum each half of the rows by itself, since that frees another bit.
        is_early = keys >> HALF <= (first_row + last_row) // 2
        return joined([sum_cells(keys[half], counts[half]) for half in (is_early, ~is_early)])

    # Subtracting `unused` once for each row closes the gap between a key's row and its column. The
    # steps work in place, since each temporary array would be as large as the keys.
    unused = (1 << HALF) - (1 << column_bits)
    tagged = keys >> HALF
    tagged *= -unused
    tagged += keys
    tagged -= first_row << column_bits
    tagged <<= tag_bits
    tagged += counts if counts_fit else np.arange(len(keys))
    tagged.sort()

    tags = tagged << 64 - tag_bits
    tags >>= 64 - tag_bits  # which keeps the sign of a negative count
    tagged -= tags
    tagged >>= tag_bits
    short_keys, sums = tagged, tags if counts_fit else counts.take(tags).astype(np.int64)
    if (short_keys[1:] == short_keys[:-1]).any():
        offsets = run_offsets(short_keys)
        short_keys, sums = short_keys.take(offsets[:-1]), run_sums(sums, offsets)

    keys = short_keys >> column_bits
    keys *= unused
    keys += short_keys
    keys += first_row << HALF
    cells = Cells(keys, sums)
    return cells if sums.all() else cells[sums != 0]


def sums_by_id(ids: Integers, amounts: Integers | None = None) -> tuple[Integers, Integers]:
    """Return the distinct ids other than -1, and the sum of each one's amounts, or its count."""
    sums = np.zeros(int(ids.max(initial=0)) + 2, np.int64)  # the last entry takes the id -1
    np.add.at(sums, ids.astype(np.intp, copy=False), 1 if amounts is None else amounts)
    found = np.flatnonzero(sums[:-1] != 0)
    return found, sums[found]


def sums_by_group(
    groups: Integers, offsets: Integers, ids: Integers, amounts: Integers | None = None
) -> Cells:
    """Do as `sums_by_id` in each group, and return a matrix of groups by ids.

    The offsets cut `ids` into stretches, and `groups` has the group of each stretch.
    """
    first, last, width = int(groups.min()), int(groups.max()), int(ids.max(initial=0)) + 2
    if (last - first) * width <= _DENSE_CELLS_PER_ID * len(ids):
        # Number the cells of a dense table of groups by ids, row by row, and sum by those numbers.
        # The id -1 lands in the spare last column of the row before, which is dropped.
        if first < last:
            ids = np.repeat((groups - first) * np.int64(width), np.diff(offsets)) + ids
        places, sums = sums_by_id(ids, amounts)
        rows, columns = np.divmod(places, width)
        return Cells(pack(rows + first, columns), sums)[columns < width - 1]
    keys = pack(np.repeat(groups, np.diff(offsets)), ids)
    return count_keys(keys) if amounts is None else sum_cells(keys[keys >= 0], amounts[keys >= 0])


def row_sums(cells: Cells) -> Cells:
    """Return the sum of each row, as a matrix with only the column 0."""
    rows, offsets = cells.row_offsets()
    return Cells(rows.astype(np.int64) << HALF, run_sums(cells.counts, offsets))


def joined(pieces: Sequence[Cells]) -> Cells:
    """Put cells end to end. The result is in order only if each piece starts after the last."""
    keys, counts = [piece.keys for piece in pieces], [piece.counts for piece in pieces]
    return Cells(np.concatenate(keys), np.concatenate(counts))


def merged(pieces: Sequence[Cells]) -> Cells:
    """Return the sum of some matrices."""
    pieces = [piece for piece in pieces if len(piece)] or [EMPTY]
    if len(pieces) == 1:
        return pieces[0]
    cells = joined(pieces)
    if all(first.keys[-1] < second.keys[0] for first, second in pairwise(pieces)):
        return cells
    return sum_cells(cells.keys, cells.counts)
