"""Runs of words that occur often, counted one length at a time.

Only a frequent n-gram is extended, and its place among those of its length stands for it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import TypeVar

import numpy as np

from coocdb.counting.stream import GAP
from coocdb.counting.sums.cells import EMPTY, Cells, joined, pack
from coocdb.counting.sums.external_sort import CellAccumulator, SpillFile
from coocdb.runtime.arrays import Integers, run_offsets
from coocdb.runtime.parallel import Resources

Result = TypeVar("Result")
# Given a batch's words, the positions at which runs may start.
Starts = Callable[[Integers], Integers]


@dataclass(frozen=True)
class SegmentedBatch:
    words: Integers  # with a GAP after each segment, so that no run leaves one
    document_offsets: Integers

    @classmethod
    def of(
        cls, words: Integers, segment_offsets: Integers, document_offsets: Integers
    ) -> "SegmentedBatch":
        ends = segment_offsets[1:]
        gaps_before = np.searchsorted(ends, document_offsets, side="right")
        gaps_before[0] = 0  # those of empty segments at the start must lie in a document too
        return cls(np.insert(words, ends, GAP), document_offsets + gaps_before)


class _Shelf:
    """Groups of arrays to be read again, in order. Those beyond its memory wait on disk."""

    def __init__(self, resources: Resources) -> None:
        self._room, self._folder = resources.memory, resources.folder
        self._file: SpillFile | None = None
        self._groups: list[list[Callable[[], Integers]]] = []

    def add(self, *arrays: Integers) -> None:
        self._room -= sum(each.nbytes for each in arrays)
        if self._room >= 0:
            self._groups.append([each.view for each in arrays])
            return
        file = self._file = self._file or SpillFile(self._folder)
        self._groups.append(
            [partial(file.read, file.append(a), a.dtype, 0, len(a)) for a in arrays]
        )

    def __iter__(self) -> Iterator[list[Integers]]:
        return ([load() for load in group] for group in self._groups)


class Corpus:
    """Batches that are read many times."""

    def __init__(self, batches: Iterable[SegmentedBatch], resources: Resources) -> None:
        # A share each for the words, the occurrences of two lengths, and the tally.
        self.resources = replace(resources, memory=resources.memory // 4)
        self.frequency: Integers = np.zeros(1, np.int64)  # by id, and last a 0 for GAP
        self._shelf = _Shelf(self.resources)
        for batch in batches:
            counts = np.append(np.bincount(batch.words + 1, minlength=len(self.frequency))[1:], 0)
            counts[: len(self.frequency)] += self.frequency
            self.frequency = counts
            self._shelf.add(batch.words, batch.document_offsets)

    def __iter__(self) -> Iterator[SegmentedBatch]:
        return (SegmentedBatch(*arrays) for arrays in self._shelf)


class Ngrams:
    """The runs of up to `size` words that occur `least` times, and that begin at `starts`."""

    def __init__(self, corpus: Corpus, size: int, least: int, starts: Starts) -> None:
        self._corpus, self._starts = corpus, starts
        self._is_frequent = corpus.frequency >= max(least, 1)
        # By length from 2. A cell's row is the run less its last word, and its column that word.
        self._levels: list[Cells] = []
        # For each batch, what `_extended` gave for the greatest length so far.
        self._found: Iterable[list[Integers]] = repeat([])
        for _ in range(size - 1):
            tally, found = CellAccumulator(corpus.resources), _Shelf(corpus.resources)
            for lasts, run in self.map(self._extended):
                tally.add(run)
                found.add(lasts, run.keys, run.counts)
            self._levels.append(joined([EMPTY, *(b[b.counts >= least] for b in tally.blocks())]))
            self._found = found

    def map(
        self, function: Callable[[SegmentedBatch, Integers, Integers], Result]
    ) -> Iterator[Result]:
        """Call it with each batch, and the last positions and the places of its longest runs."""

        def call(work: tuple[SegmentedBatch, list[Integers]]) -> Result:
            batch, found = work
            if found:
                lasts, keys, counts = found
                places = np.repeat(_places_in(self._levels[-1], keys), counts)
                kept = np.flatnonzero(places >= 0)
            else:
                lasts = self._starts(batch.words).astype(np.int32)
                places = batch.words.take(lasts)
                kept = np.flatnonzero(self._is_frequent.take(places))
            return function(batch, lasts.take(kept), places.take(kept))

        return self._corpus.resources.workers.map(
            call, zip(self._corpus, self._found, strict=False)
        )

    def counts(self, size: int) -> Integers:
        """How often each run of a size occurs, by its place. A single word's place is its id."""
        return self._corpus.frequency if size == 1 else self._levels[size - 2].counts

    def words(self, size: int, places: Integers) -> Integers:
        """The ids of some runs' words, with a row for each run."""
        columns = []
        for level in reversed(self._levels[: size - 1]):
            cells = level[places]
            places = cells.rows
            columns.append(cells.columns)
        return np.column_stack([places, *reversed(columns)])

    def places(self, words: Integers) -> Integers:
        """The reverse of `words`."""
        places = words[:, 0]
        for level, column in zip(self._levels, words.T[1:], strict=False):
            places = _places_in(level, pack(places, column))
        return places

    def _extended(
        self, batch: SegmentedBatch, lasts: Integers, places: Integers
    ) -> tuple[Integers, Cells]:
        """The runs of one word more, and the last positions of each in turn."""
        following = batch.words[1:].take(lasts)
        kept = np.flatnonzero(self._is_frequent.take(following))
        keys = pack(places.take(kept), following.take(kept))
        order = np.argsort(keys)
        keys = keys.take(order)
        offsets = run_offsets(keys)
        run = Cells(keys.take(offsets[:-1]), np.diff(offsets).astype(np.int32))
        return lasts.take(kept).take(order) + 1, run


def _places_in(run: Cells, keys: Integers) -> Integers:
    """Each key's place in the run, or -1."""
    if not len(run):
        return np.full(len(keys), -1)
    found = np.searchsorted(run.keys, keys)
    return np.where(run.keys.take(found, mode="clip") == keys, found, -1)
