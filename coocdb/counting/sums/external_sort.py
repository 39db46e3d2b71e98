"""Sums any number of sorted cells in bounded memory, by an external merge sort.

The inputs wait in memory. Whenever they outgrow it, their sum is spilled to a temporary file. At
the end the rows are cut into ranges with about equally many cells, and each thread sums one range
of all the inputs at a time. With the cells written as row,column:count, and a cut before row 2:

                  rows 0 and 1             rows from 2
    on disk       0,0:1  1,0:2             3,1:1
    in memory            1,0:1  1,1:4      3,1:-1  4,0:1
    the blocks    0,0:1  1,0:3  1,1:4      4,0:1

Every input is sorted, so its share of a range is found by binary search, and nothing else is read.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from coocdb.counting.sums.cells import EMPTY, HALF, Cells
from coocdb.counting.sums.pairs import Pairs, summed
from coocdb.errors import StoreError
from coocdb.runtime.arrays import Integers, offsets_of
from coocdb.runtime.parallel import Resources
from coocdb.runtime.progress import track

_BLOCK_CELLS = 1 << 18
_SAMPLE_STEP = 1 << 9
PAST_ALL_KEYS = np.iinfo(np.int64).max


class CellAccumulator:
    """Takes cells and pairs with `add`, and gives their sum with `blocks`."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.workers = resources.workers
        self._held: list[Cells | Pairs] = []
        self._held_bytes = 0
        self._spilled: list[SpilledBlock] = []
        self._file: SpillFile | None = None
        self.cells = 0  # an upper bound on the number of cells in the sum

    def add(self, counted: Cells | Pairs) -> None:
        if not len(counted):
            return
        self._held.append(counted)
        self._held_bytes += counted.nbytes
        self.cells += len(counted)
        if self._held_bytes > self._resources.memory:
            self._spill()

    def blocks(self, description: str = "Summing") -> Iterator[Cells]:
        """Yield the sum in order, in blocks of whole rows. This empties the accumulator."""
        spilled, self._spilled = self._spilled, []
        file, self._file = self._file, None
        cells, self.cells = self.cells, 0
        try:
            blocks = self._merge(SpilledCells(file, spilled) if file else None)
            for block, _ in track(blocks, description, cells, lambda each: each[1]):
                if len(block):
                    yield block
        finally:
            if file:
                file.close()

    def _merge(self, spilled: "SpilledCells | None") -> Iterator[tuple[Cells, int]]:
        """Yield the sum of each range, and the number of input cells that went into it."""
        held, self._held, self._held_bytes = self._held, [], 0
        # A sample of all the inputs' rows shows where to cut the ranges.
        sampled = [each.sampled_rows(_SAMPLE_STEP) for each in held]
        sampled += [block.samples >> HALF for block in spilled.blocks] if spilled else []
        rows = np.concatenate([EMPTY.keys, *sampled])
        bounds = range_bounds([Sample(rows, np.full(len(rows), _SAMPLE_STEP))], _BLOCK_CELLS)

        def sum_range(job: tuple[Any, ...]) -> tuple[Cells, int]:
            (low, high), *pieces = job
            pieces += spilled.between(low, high) if spilled else []
            return summed(pieces), sum(map(len, pieces))

        # Each job gets a range's bounds, and every held input's share of that range.
        shares = [each.split(np.array(bounds)) for each in held]
        return self.workers.map(sum_range, zip(pairwise(bounds), *shares, strict=True))

    def _spill(self) -> None:
        file = self._file = self._file or SpillFile(self._resources.folder)
        for block, cells in self._merge(None):
            self.cells += len(block) - cells
            if len(block):
                self._spilled.append(SpilledBlock.write(file, block, _SAMPLE_STEP))


class Sample(NamedTuple):
    """Some rows of a matrix, which may repeat, and how many cells each stands for."""

    rows: Integers
    cells: Integers


def range_bounds(samples: Sequence[Sample], cells_per_range: int) -> list[int]:
    """Return the keys that cut all keys into ranges of whole rows, of about so many cells each."""
    rows, cells = (np.concatenate(each) for each in zip(*samples, strict=True))
    order = np.argsort(rows)
    before = offsets_of(cells[order])[:-1]
    firsts = before.searchsorted(np.arange(0, before.max(initial=0) + 1, cells_per_range)[1:])
    return sorted({0, *(rows[order[firsts]] << HALF).tolist(), PAST_ALL_KEYS})


class SpillFile:
    """A file of arrays, which any thread may append to or read."""

    def __init__(self, folder: Path | None, file: IO[bytes] | None = None) -> None:
        """Use `file` if given, or else a nameless file in `folder`, which no crash leaves there."""
        self._folder = folder or tempfile.gettempdir()
        self._lock = threading.Lock()
        with self._explaining_errors():
            self._file = file or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, _close_quietly, self._file)

    def append(self, array: Integers) -> int:
        """Write an array, and return its position in the file."""
        with self._lock, self._explaining_errors():
            position = self._file.seek(0, os.SEEK_END)
            self._file.write(array.data)
            self._file.flush()
            return position

    def read(self, position: int, dtype: np.dtype, start: int, stop: int) -> Integers:
        """Return the items from `start` up to `stop` of the array at a position."""
        with self._lock:
            self._file.seek(position + start * dtype.itemsize)
            return np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot write temporary counts in {self._folder}: {error.strerror}"
            ) from error


def _close_quietly(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries the failed write again
        file.close()


@dataclass(frozen=True)
class SpilledBlock:
    """Where some sorted cells lie in a SpillFile, with a sample of their keys as an index."""

    length: int
    arrays: list[tuple[int, np.dtype]]  # the position and type of the keys, and of the counts
    step: int
    samples: Integers  # one key in each `step`
    last_key: int

    @classmethod
    def write(cls, file: SpillFile, cells: Cells, step: int) -> "SpilledBlock":
        cells = cells.narrowed()
        arrays = [(file.append(each), each.dtype) for each in (cells.keys, cells.counts)]
        return cls(len(cells), arrays, step, cells.keys[::step].copy(), int(cells.keys[-1]))

    def read(self, file: SpillFile, low: int, high: int) -> Cells:
        """Return the cells with keys from `low` up to `high`, reading little more than those."""
        first, last = np.searchsorted(self.samples, [low, high]).tolist()
        start, stop = max(first - 1, 0) * self.step, min(last * self.step, self.length)
        keys, counts = (file.read(*array, start, stop) for array in self.arrays)
        return Cells(keys, counts).between(low, high)


class SpilledCells:
    """Reads a range of keys from all the blocks in a file."""

    def __init__(self, file: SpillFile, blocks: Sequence[SpilledBlock]) -> None:
        self._file, self.blocks = file, blocks
        self._first_keys = np.array([block.samples[0] for block in blocks], np.int64)
        self._last_keys = np.array([block.last_key for block in blocks], np.int64)

    def between(self, low: int, high: int) -> list[Cells]:
        overlapping = np.flatnonzero((self._first_keys < high) & (self._last_keys >= low))
        return [self.blocks[each].read(self._file, low, high) for each in overlapping.tolist()]
