"""Counts chosen terms and pairs separately in each document, for resampling.

In the `Cells` here, a row is a document's stored number. An argument that chooses terms has a flag
for each id, and then False for GAP.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import GAP, owners
from coocdb.counting.sums.cells import HALF, Cells, count_keys, pack, sum_cells, sums_by_id
from coocdb.counting.sums.pairs import summed
from coocdb.runtime.arrays import Flags, Integers, numbers


def count_terms(batch: pa.Table, rules: Rules, wanted: Flags) -> Cells:
    """Count how often each wanted term occurs in each document."""
    stream = stream_of(batch, rules)
    documents = np.repeat(numbers(batch["number"]), np.diff(stream.document_offsets))
    return count_keys(pack(documents, stream.counted)[wanted.take(stream.counted)])


class DocumentPairs:
    """The pairs of some words with some contexts in each document of a batch, and their margins.

    Each of those terms gets another label in each document, and a document's other terms share one
    label. The index's context pairs the labels as it would pair terms, which keeps the documents
    apart. Weighted counts are scaled, as they are in an index.
    """

    def __init__(self, batch: pa.Table, rules: Rules, words: Flags, contexts: Flags) -> None:
        stream, self._context = stream_of(batch, rules), rules.context
        labels = owners(stream.document_offsets)  # the first labels are those of the other terms
        positions = np.flatnonzero((words | contexts).take(stream.counted))
        keys = pack(labels[positions], stream.counted[positions])
        keys, places = np.unique(keys, return_inverse=True)
        labels[positions] = len(batch) + places
        document_of = np.append(np.arange(len(batch)), keys >> HALF)

        # These have an entry for each label.
        self.documents: Integers = numbers(batch["number"])[document_of]
        self.terms: Integers = np.append(np.full(len(batch), GAP, np.int32), keys.astype(np.int32))
        self._is_word, self._is_context = words.take(self.terms), contexts.take(self.terms)

        sides = (np.where(side == GAP, GAP, labels) for side in (stream.words, stream.contexts))
        self._stream = replace(stream, words=next(sides), contexts=next(sides))
        has_word = np.bincount(document_of[self._is_word], minlength=len(batch)) > 0
        is_paired = np.append((self.terms != GAP) & has_word[document_of], False)
        self._plan = self._context.plan_submatrix(self._stream, is_paired)

    def cells(self) -> Iterator[tuple[Integers, Integers, Integers]]:
        """Yield the labels of some words, those of their contexts, and the pairs' counts.

        A pair may come several times, with a part of its count each time.
        """
        for job in self._plan.jobs:
            cells = summed([job()])
            sides = [(cells.rows, cells.columns), (cells.columns, cells.rows)]
            for a, b in sides if self._context.options.symmetric else sides[:1]:
                kept = np.flatnonzero(self._is_word.take(a) & self._is_context.take(b))
                yield a.take(kept), b.take(kept), cells.counts.take(kept)

    def margins(self) -> dict[str, Cells]:
        """Return the margins that `_scored` takes: r, c, f1 and f2 by term, n and t in column 0."""
        rows, columns = self._plan.statistics["row_sum"], self._plan.statistics["column_sum"]
        r, c = self._by_term(*rows), self._by_term(*columns)
        if not self._context.margins_are_sums:
            units = self._stream.segment_counts
            assert units is not None
            n = self._by_document(np.arange(len(units)), units)
            return {"r": r, "c": c, "n": n, "t": n, "f1": r, "f2": c}
        frequencies = sums_by_id(self._stream.counted)
        n, t = self._by_document(*columns), self._by_document(*frequencies)
        f = self._by_term(*frequencies)
        return {"r": r, "c": c, "n": n, "t": t, "f1": f, "f2": f}

    def _by_term(self, labels: Integers, amounts: Integers) -> Cells:
        keys = pack(self.documents[labels], self.terms[labels])
        return sum_cells(keys[keys >= 0], amounts[keys >= 0])

    def _by_document(self, labels: Integers, amounts: Integers) -> Cells:
        return sum_cells(pack(self.documents[labels], np.zeros(1, int)), amounts)
