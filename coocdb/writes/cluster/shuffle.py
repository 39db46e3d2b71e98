"""Sorted runs in shared files, from which any task reads a range of keys."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coocdb.counting.sums.cells import EMPTY, HALF, Cells, joined
from coocdb.runtime.arrays import Integers, offsets_of
from coocdb.writes.cluster.staging import Staged, new_file, stage

PAST_ALL_KEYS = (2**31 - 1) << HALF


class _Block(NamedTuple):
    first_key: int
    last_key: int
    position: int
    cells: int
    count_type: str


class Sample(NamedTuple):
    """Some rows of the matrix, and how many cells each stands for."""

    rows: Integers
    cells: Integers


@dataclass(frozen=True)
class RunFile:
    path: Path
    blocks: Staged[list[_Block]]
    cells: int

    def between(self, low: int, high: int) -> Cells:
        runs = [EMPTY.narrowed()]
        for block in self.blocks.load():
            if block.first_key < high and block.last_key >= low:
                # Mapped, so that the search reads only the pages that it looks at.
                keys = np.memmap(self.path, np.int64, "r", block.position, block.cells)
                after = block.position + keys.nbytes
                counts = np.memmap(self.path, block.count_type, "r", after, block.cells)
                runs.append(Cells(keys, counts).between(low, high))
        return joined(runs)


def write_run(folder: Path, blocks: Iterable[Cells], step: int) -> tuple[RunFile, Sample]:
    """The sample has one cell in each `step`, from a random start, since tasks' runs are alike."""
    path, written, rows = new_file(folder), [], [EMPTY.keys]
    start = int(np.random.default_rng().integers(step))
    with path.open("xb") as file:
        for block in map(Cells.narrowed, filter(len, blocks)):
            first, last = block.keys[[0, -1]].tolist()
            written.append(_Block(first, last, file.tell(), len(block), block.counts.dtype.str))
            file.write(block.keys.data)
            file.write(block.counts.data)
            file.write(bytes(-file.tell() % block.keys.itemsize))
            rows.append(block.keys[start::step] >> HALF)
            start = (start - len(block)) % step
    sampled = np.concatenate(rows)
    run = RunFile(path, stage(folder, written), sum(block.cells for block in written))
    return run, Sample(sampled, np.full(len(sampled), step))


def key_ranges(samples: Sequence[Sample], count: int) -> Iterator[tuple[int, int]]:
    """At most so many ranges of whole rows, which hold all keys and about equally many cells."""
    rows, cells = (np.concatenate(each) for each in zip(*samples, strict=True))
    order = np.argsort(rows)
    before = offsets_of(cells[order])
    places = before[:-1].searchsorted(np.arange(1, count) * (before[-1] / count))
    cuts = rows[order][places[places < len(rows)]] << HALF
    return pairwise(sorted({0, *cuts.tolist(), PAST_ALL_KEYS}))
