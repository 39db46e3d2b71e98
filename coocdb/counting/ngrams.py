"""Counts frequent n-grams, one length at a time, as the Apriori algorithm does.

An n-gram can be frequent only if it starts with a frequent (n-1)-gram, so only those are extended.
Each is known by its *place* in the sorted list of its length, and a word's place is its id. An
n-gram of any length is then one cell: the row is the place of all but its last word, and the column
is that word. So n-grams are summed as pairs are, in bounded memory.

For "a b c a b c a b" with the ids a=0, b=1, c=2 and a minimum count of 2:

    length 2    place 0: cell 0,1 = "a b"      place 1: cell 1,2 = "b c"     place 2: 2,0 = "c a"
    length 3    place 0: cell 0,2 = "a b c"    place 1: cell 1,0 = "b c a"   place 2: 2,1 = "c a b"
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
# Given a batch's words, it returns the positions at which n-grams may start.
Starts = Callable[[Integers], Integers]


@dataclass(frozen=True)
class SegmentedBatch:
    """The words of some documents, end to end."""

    words: Integers  # with a GAP after each segment, so that no n-gram crosses into the next
    document_offsets: Integers

    @classmethod
    def of(
        cls, words: Integers, segment_offsets: Integers, document_offsets: Integers
    ) -> "SegmentedBatch":
        ends = segment_offsets[1:]
        gaps_before = np.searchsorted(ends, document_offsets, side="right")
        gaps_before[0] = 0  # the gaps of empty segments at the start belong to the first document
        return cls(np.insert(words, ends, GAP), document_offsets + gaps_before)


class _ArrayStore:
    """Keeps groups of arrays to be read again in order, on disk once its memory is used up."""

    def __init__(self, resources: Resources) -> None:
        self._free_bytes, self._folder = resources.memory, resources.folder
        self._file: SpillFile | None = None
        # Each array is kept as a function that returns it, from memory or from the file.
        self._groups: list[list[Callable[[], Integers]]] = []

    def add(self, *arrays: Integers) -> None:
        self._free_bytes -= sum(each.nbytes for each in arrays)
        if self._free_bytes >= 0:
            loaders: list[Callable[[], Integers]] = [each.view for each in arrays]
        else:
            file = self._file = self._file or SpillFile(self._folder)
            loaders = [partial(file.read, file.append(a), a.dtype, 0, len(a)) for a in arrays]
        self._groups.append(loaders)

    def __iter__(self) -> Iterator[list[Integers]]:
        return ([load() for load in group] for group in self._groups)


class Corpus:
    """Keeps batches so that they can be read many times, and counts their words."""

    def __init__(self, batches: Iterable[SegmentedBatch], resources: Resources) -> None:
        # Four things share the memory: the words, the occurrences of the n-grams of two lengths,
        # and the accumulator that sums them.
        self.resources = replace(resources, memory=resources.memory // 4)
        self.frequency: Integers = np.zeros(1, np.int64)  # by id, and then a 0 for GAP
        self._batches = _ArrayStore(self.resources)
        for batch in batches:
            # `bincount` takes no negative number, so GAP is moved to 0 and its count dropped.
            counts = np.append(np.bincount(batch.words + 1, minlength=len(self.frequency))[1:], 0)
            counts[: len(self.frequency)] += self.frequency
            self.frequency = counts
            self._batches.add(batch.words, batch.document_offsets)

    def __iter__(self) -> Iterator[SegmentedBatch]:
        return (SegmentedBatch(*arrays) for arrays in self._batches)


class Ngrams:
    """The n-grams of up to `size` words that occur `min_count` times and begin at `starts`."""

    def __init__(self, corpus: Corpus, size: int, min_count: int, starts: Starts) -> None:
        self._corpus, self._starts = corpus, starts
        self._is_frequent = corpus.frequency >= max(min_count, 1)
        # The frequent n-grams of each length from 2, as in the example at the top.
        self._levels: list[Cells] = []
        # For each batch, what `_extended` returned for the greatest length so far.
        self._occurrences: Iterable[list[Integers]] = repeat([])
        for _ in range(size - 1):
            accumulator, found = CellAccumulator(corpus.resources), _ArrayStore(corpus.resources)
            for last_positions, cells in self.map(self._extended):
                accumulator.add(cells)
                found.add(last_positions, cells.keys, cells.counts)
            frequent = (block[block.counts >= min_count] for block in accumulator.blocks())
            self._levels.append(joined([EMPTY, *frequent]))
            self._occurrences = found

    def map(
        self, function: Callable[[SegmentedBatch, Integers, Integers], Result]
    ) -> Iterator[Result]:
        """Call a function for each batch, with the occurrences of its longest frequent n-grams.

        It gets the batch, the position of each occurrence's last word, and the n-gram's place.
        """

        def call(work: tuple[SegmentedBatch, list[Integers]]) -> Result:
            batch, found = work
            if found:
                last_positions, keys, counts = found
                places = np.repeat(_places_in(self._levels[-1], keys), counts)
                kept = np.flatnonzero(places >= 0)
            else:  # no length has been counted yet, so the n-grams are single words
                last_positions = self._starts(batch.words).astype(np.int32)
                places = batch.words.take(last_positions)
                kept = np.flatnonzero(self._is_frequent.take(places))
            return function(batch, last_positions.take(kept), places.take(kept))

        work = zip(self._corpus, self._occurrences, strict=False)
        return self._corpus.resources.workers.map(call, work)

    def counts(self, size: int) -> Integers:
        """Return how often each n-gram of a size occurs, by its place."""
        return self._corpus.frequency if size == 1 else self._levels[size - 2].counts

    def words(self, size: int, places: Integers) -> Integers:
        """Return the word ids of the n-grams at some places, with a row for each n-gram."""
        columns = []
        for level in reversed(self._levels[: size - 1]):
            cells = level[places]
            places = cells.rows
            columns.append(cells.columns)
        return np.column_stack([places, *reversed(columns)])

    def places(self, words: Integers) -> Integers:
        """Return the place of each row of word ids, or -1 if that n-gram is not frequent."""
        places = words[:, 0]
        for level, column in zip(self._levels, words.T[1:], strict=False):
            places = _places_in(level, pack(places, column))
        return places

    def _extended(
        self, batch: SegmentedBatch, last_positions: Integers, places: Integers
    ) -> tuple[Integers, Cells]:
        """Extend each occurrence by the next word, if that word is frequent.

        Return the new last positions, in the order of their n-grams, and those n-grams' counts.
        """
        following = batch.words[1:].take(last_positions)
        kept = np.flatnonzero(self._is_frequent.take(following))
        keys = pack(places.take(kept), following.take(kept))
        order = np.argsort(keys)
        keys = keys.take(order)
        offsets = run_offsets(keys)
        cells = Cells(keys.take(offsets[:-1]), np.diff(offsets).astype(np.int32))
        return last_positions.take(kept).take(order) + 1, cells


def _places_in(cells: Cells, keys: Integers) -> Integers:
    """Return each key's place among the cells, or -1."""
    if not len(cells):
        return np.full(len(keys), -1)
    found = np.searchsorted(cells.keys, keys)
    return np.where(cells.keys.take(found, mode="clip") == keys, found, -1)
