"""Spills a task's sorted cells to the shared folder, where other tasks read ranges of them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from coocdb.counting.sums.cells import EMPTY, Cells, merged
from coocdb.counting.sums.external_sort import (
    Sample,
    SpilledBlock,
    SpilledCells,
    SpillFile,
    range_bounds,
)
from coocdb.writes.cluster.staging import Staged, new_file, stage

# A file notes the position of one key in this many. That is fewer than in a local sort, because
# every task that reads a range loads those positions for every file.
_INDEX_STEP = 1 << 12


@dataclass(frozen=True)
class SharedCells:
    """One task's sorted cells, in a file that any worker can read."""

    path: Path
    blocks: Staged[list[SpilledBlock]]
    size: int

    def between(self, low: int, high: int) -> Cells:
        with closing(SpillFile(self.path.parent, self.path.open("rb"))) as file:
            return merged(SpilledCells(file, self.blocks.load()).between(low, high))


def share(folder: Path, blocks: Iterable[Cells], step: int) -> tuple[SharedCells, Sample]:
    """Spill cells to a shared file, and sample the row of one cell in each `step`."""
    path, spilled, sampled = new_file(folder), [], [EMPTY.keys]
    # Start at random: the tasks' cells are much alike, so equal starts would sample the same rows.
    start = int(np.random.default_rng().integers(step))
    with closing(SpillFile(folder, path.open("xb"))) as file:
        for block in filter(len, blocks):
            spilled.append(SpilledBlock.write(file, block, _INDEX_STEP))
            sampled.append(block[start:].sampled_rows(step))
            start = (start - len(block)) % step
    rows, size = np.concatenate(sampled), sum(block.length for block in spilled)
    return SharedCells(path, stage(folder, spilled), size), Sample(rows, np.full(len(rows), step))


def even_ranges(samples: Sequence[Sample], count: int) -> Iterator[tuple[int, int]]:
    """Cut all keys into at most `count` ranges of whole rows, with about equally many cells."""
    cells = sum(int(sample.cells.sum()) for sample in samples)
    return pairwise(range_bounds(samples, cells // count + 1))
