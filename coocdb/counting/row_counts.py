"""Counts one word's row of the matrix, separately in each of some groups of documents.

Only the terms around the word are paired. Each of its occurrences is relabelled with the number of
its document's group, so one pass gives a matrix of groups by contexts. The margins are those that
the whole matrix of each group would have; they follow from where the terms stand.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.counting.contexts.base import Context
from coocdb.counting.contexts.units import incidence
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.sums.cells import (
    EMPTY,
    Cells,
    count_keys,
    joined,
    merged,
    pack,
    row_sums,
    sums_by_group,
)
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.runtime.arrays import Integers
from coocdb.runtime.parallel import Resources

# A batch of documents with their tokens as ids, and the group of each. A document that is in
# several groups comes once for each.
GroupedWork = tuple[pa.Table, Integers]


@dataclass(frozen=True)
class RowCounts:
    """Matrices with a row for each group. Weighted counts are scaled, as they are in an index."""

    # These have a column for each term.
    cells: Cells = EMPTY  # the term as the word's context
    frequency: Cells = EMPTY
    documents: Cells = EMPTY  # empty unless it was asked for
    column_sum: Cells = EMPTY
    # These have only the column 0.
    row_sum: Cells = EMPTY  # of the word
    total: Cells = EMPTY

    def changed(self, before: "RowCounts", after: "RowCounts") -> "RowCounts":
        """Correct these counts for a few documents, by subtracting `before` and adding `after`."""
        fields = zip(*(vars(each).values() for each in (self, before, after)), strict=True)
        return RowCounts(*(whole.plus(merged([-old, new])) for whole, old, new in fields))

    def margins(self, context: Context, word: int, cells: Cells) -> dict[str, NDArray[np.float64]]:
        """Return r, c, n, t, f1 and f2 for some of the word's cells, as `_scored` takes them."""
        of_group = pack(cells.rows, np.zeros(1, int))
        r, c, n = self.row_sum.at(of_group), self.column_sum.at(cells.keys), self.total.at(of_group)
        t, f1, f2 = n, r, c  # as they are where units are counted
        if context.margins_are_sums:  # the margins count pairs, so tokens are counted separately
            t = row_sums(self.frequency).at(of_group)
            f1 = self.frequency.at(pack(cells.rows, np.array([word])))
            f2 = self.frequency.at(cells.keys)
        scale = context.options.scale
        sizes = {"t": t.astype(float), "f1": f1.astype(float), "f2": f2.astype(float)}
        return {"r": r / scale, "c": c / scale, "n": n / scale, **sizes}


def count_row(
    work: Iterable[GroupedWork],
    rules: Rules,
    word: int | None,
    resources: Resources,
    with_documents: bool = False,
) -> RowCounts:
    """Count the word's row in each group. Without a word, count only the terms' frequencies."""

    def count_batch(batch: GroupedWork) -> list[tuple[str, Cells]]:
        stream, groups = stream_of(batch[0], rules), batch[1]
        counts = [("frequency", sums_by_group(groups, stream.document_offsets, stream.counted))]
        if with_documents:
            terms = incidence(stream.counted, stream.document_offsets)
            counts.append(("documents", count_keys(pack(groups[terms.columns], terms.rows))))
        if word is not None:
            counts.extend(rules.context.count_row(stream, groups, word))
        return counts

    sums: dict[str, CellAccumulator] = defaultdict(partial(CellAccumulator, resources))
    for counts in resources.workers.map(count_batch, work, lambda each: each[0].nbytes):
        for name, cells in counts:
            sums[name].add(cells)
    return RowCounts(**{name: joined([EMPTY, *each.blocks()]) for name, each in sums.items()})
