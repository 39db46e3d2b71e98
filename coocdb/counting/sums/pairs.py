"""Pairs that are sorted but not yet summed, most of them in 32 bits each.

A window makes several pairs for each token, and sorting them is most of the work of counting.
Common words have small ids, so most pairs fit a short key of 32 bits, which sorts twice as fast as
a long one. With harmonic weights and a window of 5, the words 700 and 12 at a distance of 2 have
this key:

    | row: 700 | column: 12 | index of the weight: 1 |
      17 bits    12 bits      3 bits

A pair with an id that is too large for its field gets a long key with the same three fields.

A summed cell takes 9 bytes or more, and within one batch most pairs occur only once. So a job keeps
its sorted keys as they are, at 4 bytes each, and they are summed only once, with those of all other
jobs. The exception is the first rows, which belong to the commonest words and repeat much:

    sorted keys    0,0 0,0 0,0 0,0 0,0 1,0 1,0 1,0 1,0 1,0 | 7,2 9,4 9,5
    kept as        the cells 0,0:5 and 1,0:5               | the keys 7,2 9,4 9,5
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coocdb.counting.sums.cells import HALF, Cells, count_sorted, merged, pack
from coocdb.runtime.arrays import Integers, offsets_of, run_offsets, run_sums

Keys = NDArray[Any]  # of the type that their format names

_SAMPLES = 1 << 12


class KeyFormat(NamedTuple):
    """The fields of a key, from its highest bits down: the row, the column and a weight's index."""

    dtype: type[np.integer[Any]]
    row_limit: int  # every row is less than this
    column_bits: int
    weight_bits: int

    @classmethod
    def short(cls, weight_bits: int, is_triangle: bool) -> "KeyFormat":
        """Return the 32-bit format. A pair with a GAP gets a key in the row `row_limit`.

        In a triangle the column is the smaller id of the two, so it needs fewer bits than the row.
        """
        bits = 32 - weight_bits
        column_bits = bits // 2 - (2 if is_triangle else 0)
        return cls(np.uint32, (1 << bits - column_bits) - 1, column_bits, weight_bits)

    @classmethod
    def long(cls, weight_bits: int) -> "KeyFormat":
        """Return the 64-bit format. A pair with a GAP gets a negative key."""
        column_bits = (62 - weight_bits) // 2
        return cls(np.int64, 1 << column_bits, column_bits, weight_bits)

    @property
    def row_shift(self) -> int:
        return self.column_bits + self.weight_bits

    def pack(self, rows: Keys, columns: Keys, weights: Keys) -> Keys:
        """Return the keys of pairs. `weights` are indexes into the list of weights."""
        keys: Keys = rows.astype(self.dtype, order="C")
        keys <<= self.column_bits
        np.bitwise_or(keys, columns, out=keys, dtype=self.dtype, casting="unsafe")
        if self.weight_bits:
            keys <<= self.weight_bits
            keys |= weights.astype(self.dtype)
        return keys

    def split(self, keys: Keys, rows: Integers) -> Iterator[Keys]:
        """Yield the sorted keys from each of some rows up to the next. Gaps are in no row."""
        # With bounds of another type, NumPy would convert all the keys.
        bounds = (rows.clip(max=self.row_limit) << self.row_shift).astype(self.dtype)
        return (keys[start:stop] for start, stop in pairwise(keys.searchsorted(bounds).tolist()))


@dataclass(frozen=True)
class Pairs:
    """The result of one job: a key for each occurrence of a pair, unless it is in `cells`."""

    keys: dict[KeyFormat, Keys]  # sorted
    weights: tuple[int, ...]  # what a key counts for, by the index in its lowest bits
    cells: Cells  # the pairs that are summed already

    @classmethod
    def of(cls, keys: dict[KeyFormat, Keys], weights: tuple[int, ...]) -> "Pairs":
        """Sort the keys in place, drop the gaps, and sum the pairs of the commonest words."""
        kept, sums = {}, []
        cell_bytes = 8 + np.min_scalar_type(max(weights)).itemsize
        for key_format, each in keys.items():
            each.sort()
            (each,) = key_format.split(each, np.array([0, key_format.row_limit]))
            cut = _worth_summing(each, key_format, cell_bytes)
            sums.append(_sum(each[:cut], key_format, 0, weights))
            kept[key_format] = each[cut:].copy()  # the caller uses its buffer again
        return cls(kept, weights, merged(sums).narrowed())

    def __len__(self) -> int:
        return sum(map(len, self.keys.values())) + len(self.cells)

    def __neg__(self) -> "Pairs":
        return Pairs(self.keys, tuple(-weight for weight in self.weights), -self.cells)

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes for keys in self.keys.values()) + self.cells.nbytes

    def sampled_rows(self, step: int) -> Integers:
        """Return the row of one cell in each `step`. Two keys take the memory of one cell."""
        rows = [keys[:: 2 * step] >> key_format.row_shift for key_format, keys in self.keys.items()]
        return np.concatenate([*rows, self.cells.sampled_rows(step)], dtype=np.int64)

    def split(self, bounds: Integers) -> Iterator["Pairs"]:
        """Yield the pairs between each two bounds, which are keys of `Cells` that start a row."""
        rows = -(-bounds >> HALF)  # rounded up, since the last bound lies past all keys
        pieces = [key_format.split(keys, rows) for key_format, keys in self.keys.items()]
        for cells, *keys in zip(self.cells.split(bounds), *pieces, strict=True):
            yield Pairs(dict(zip(self.keys, keys, strict=True)), self.weights, cells)


def _worth_summing(keys: Keys, key_format: KeyFormat, cell_bytes: int) -> int:
    """Estimate how many of the first sorted keys repeat so much that summing halves their size."""
    step = 1 + len(keys) // _SAMPLES
    # For a sample of the keys: whether the next key belongs to another cell.
    ends_cell = (keys[:-1:step] ^ keys[1::step]) >> key_format.weight_bits != 0
    # Summing frees each key's bytes, and a cell is charged twice its own. Cut at the best total.
    saved = offsets_of(keys.itemsize - 2 * cell_bytes * ends_cell)
    return int(saved.argmax()) * step


def summed(pieces: Sequence[Cells | Pairs]) -> Cells:
    """Return the sum of some cells and pairs."""
    # Keys can be sorted together only if they have the same weights, which a removal negates.
    alike: dict[tuple[int, ...], dict[KeyFormat, list[Keys]]] = defaultdict(dict)
    for piece in pieces:
        if isinstance(piece, Pairs):
            for key_format, keys in piece.keys.items():
                if len(keys):
                    alike[piece.weights].setdefault(key_format, []).append(keys)
    sums = [piece if isinstance(piece, Cells) else piece.cells for piece in pieces]
    for weights, by_format in alike.items():
        all_keys = {key_format: np.concatenate(each) for key_format, each in by_format.items()}
        keys, key_format, first_row = _in_one_format(all_keys)
        keys.sort()
        sums.append(_sum(keys, key_format, first_row, weights))
    return merged(sums)


def _sum(keys: Keys, key_format: KeyFormat, first_row: int, weights: tuple[int, ...]) -> Cells:
    """Turn sorted keys, whose rows count from `first_row`, into cells."""
    distinct = count_sorted(keys)
    cells = distinct.keys
    if key_format.weight_bits:
        amounts = np.array(weights, np.int64).take(cells & (1 << key_format.weight_bits) - 1)
        amounts *= distinct.counts
        cells >>= key_format.weight_bits
        offsets = run_offsets(cells)
        cells, counts = cells.take(offsets[:-1]), run_sums(amounts, offsets)
    else:
        counts = np.multiply(distinct.counts, weights[0], dtype=np.int64)
    rows = cells >> key_format.column_bits
    rows += first_row
    cells &= (1 << key_format.column_bits) - 1
    return Cells(pack(rows, cells), counts)


def _in_one_format(pieces: dict[KeyFormat, Keys]) -> tuple[Keys, KeyFormat, int]:
    """Join keys of several formats. Return them, their format, and the row that they count from.

    A range has few rows, so counting rows from its first one usually makes even long keys fit
    32 bits. This overwrites the pieces.
    """
    (key_format, keys), *others = pieces.items()
    if not others:
        return keys, key_format, 0
    first_row = min(int(keys.min()) >> key_format.row_shift for key_format, keys in pieces.items())
    last_row = max(int(keys.max()) >> key_format.row_shift for key_format, keys in pieces.items())
    row_shift = max(
        (int(np.bitwise_or.reduce(keys)) & (1 << key_format.row_shift) - 1).bit_length()
        for key_format, keys in pieces.items()
    )
    row_shift = max(row_shift, key_format.weight_bits)
    dtype = np.uint32 if (last_row - first_row).bit_length() + row_shift <= 32 else np.int64
    joined: Keys = np.empty(sum(map(len, pieces.values())), dtype)
    done = 0
    for key_format, keys in pieces.items():
        moved = joined[done : done + len(keys)]
        np.right_shift(keys, key_format.row_shift, out=moved, casting="unsafe")
        moved -= first_row
        moved <<= row_shift
        keys &= (1 << key_format.row_shift) - 1
        moved |= keys.astype(dtype, copy=False)
        done += len(keys)
    column_bits = row_shift - key_format.weight_bits
    common = KeyFormat(dtype, last_row - first_row + 1, column_bits, key_format.weight_bits)
    return joined, common, first_row
