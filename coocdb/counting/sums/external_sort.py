"""The one reducer: sums any number of runs in bounded memory."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from coocdb.counting.sums.cells import EMPTY, HALF, Cells
from coocdb.counting.sums.pairs import Pairs, summed
from coocdb.errors import StoreError
from coocdb.runtime.arrays import Integers
from coocdb.runtime.parallel import Resources
from coocdb.runtime.progress import track

_BLOCK_CELLS = 1 << 18
_SAMPLE_STEP = 1 << 9
_PAST_ALL_KEYS = np.iinfo(np.int64).max


class CellAccumulator:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.workers = resources.workers
        self._held: list[Cells | Pairs] = []
        self._held_bytes = 0
        self._spilled: list[_SpilledRun] = []
        self._file: SpillFile | None = None
        self.cells = 0  # at least as many as the sum will have

    def add(self, run: Cells | Pairs) -> None:
        if not len(run):
            return
        self._held.append(run)
        self._held_bytes += run.nbytes
        self.cells += len(run)
        if self._held_bytes > self._resources.memory:
            self._spill()

    def blocks(self, description: str = "Summing") -> Iterator[Cells]:
        """The sum, in consecutive blocks of whole rows. This empties the tally."""
        spilled, self._spilled = self._spilled, []
        file, self._file = self._file, None
        cells, self.cells = self.cells, 0
        try:
            blocks = self._merge(spilled)
            for block, _ in track(blocks, description, cells, lambda each: each[1]):
                if len(block):
                    yield block
        finally:
            if file:
                file.close()

    def _merge(self, spilled: "list[_SpilledRun]") -> Iterator[tuple[Cells, int]]:
        """Merge by ranges of keys that hold about equally many cells, in parallel."""
        held, self._held, self._held_bytes = self._held, [], 0
        samples = [run.sampled_rows(_SAMPLE_STEP) for run in held]
        samples += [run.samples >> HALF for run in spilled]
        step = _BLOCK_CELLS // _SAMPLE_STEP
        cuts = np.sort(np.concatenate([EMPTY.keys, *samples]))[step::step] << HALF
        firsts = np.array([run.samples[0] for run in spilled], np.int64)
        lasts = np.array([run.last_key for run in spilled], np.int64)

        def merge_range(job: tuple[Any, ...]) -> tuple[Cells, int]:
            (low, high), *parts = job
            overlapping = np.flatnonzero((firsts < high) & (lasts >= low))
            parts += [spilled[place].between(low, high) for place in overlapping]
            return summed(parts), sum(map(len, parts))

        bounds = np.array([0, *sorted(set(cuts.tolist())), _PAST_ALL_KEYS])
        pieces = [run.split(bounds) for run in held]
        return self.workers.map(merge_range, zip(pairwise(bounds.tolist()), *pieces, strict=True))

    def _spill(self) -> None:
        file = self._file = self._file or SpillFile(self._resources.folder)
        for block, cells in self._merge([]):
            self.cells += len(block) - cells
            if len(block):
                self._spilled.append(_SpilledRun(block.narrowed(), file))


class SpillFile:
    """A file without a name, so that not even a crash leaves it behind."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or tempfile.gettempdir()
        self._lock = threading.Lock()
        with self._naming_folder():
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, _close_quietly, self._file)

    def append(self, array: Integers) -> int:
        with self._lock, self._naming_folder():
            position = self._file.seek(0, os.SEEK_END)
            self._file.write(array.data)
            self._file.flush()
            return position

    def read(self, position: int, dtype: np.dtype, start: int, stop: int) -> Integers:
        with self._lock:
            self._file.seek(position + start * dtype.itemsize)
            return np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype)

    @contextmanager
    def _naming_folder(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot write temporary counts in {self._folder}: {error.strerror}"
            ) from error


def _close_quietly(file: IO[bytes]) -> None:
    with suppress(OSError):  # on a full disk, closing tries the failed write again
        file.close()


class _SpilledRun:
    def __init__(self, run: Cells, file: SpillFile) -> None:
        self._file = file
        self._length = len(run)
        self._columns = [(file.append(each), each.dtype) for each in (run.keys, run.counts)]
        self.samples = run.keys[::_SAMPLE_STEP].copy()
        self.last_key = int(run.keys[-1])

    def between(self, low: int, high: int) -> Cells:
        first, last = np.searchsorted(self.samples, [low, high]).tolist()
        start, stop = max(first - 1, 0) * _SAMPLE_STEP, min(last * _SAMPLE_STEP, self._length)
        keys, counts = (self._file.read(*column, start, stop) for column in self._columns)
        return Cells(keys, counts).between(low, high)
