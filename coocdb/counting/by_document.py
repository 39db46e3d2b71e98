"""Counts terms and pairs separately in each document, for resampling and for --min-documents.

The method is relabelling. Each term gets a different label in each document, and the index's
context pairs the labels as it would pair terms. So no two documents share a cell.

An argument that chooses terms has a flag for each id, and then False for GAP.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coocdb.counting.row_counts import GroupedWork, count_row
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import GAP, TermStream, owners
from coocdb.counting.sums.cells import (
    EMPTY,
    HALF,
    Cells,
    count_keys,
    joined,
    pack,
    sum_cells,
    sums_by_id,
)
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.counting.sums.pairs import summed
from coocdb.runtime.arrays import Flags, Integers, to_numpy
from coocdb.runtime.parallel import Resources


def count_terms(batch: pa.Table, rules: Rules, wanted: Flags) -> Cells:
    """Count the wanted terms, as a matrix with a row for each document's stored number."""
    stream = stream_of(batch, rules)
    documents = np.repeat(to_numpy(batch["number"]), np.diff(stream.document_offsets))
    return count_keys(pack(documents, stream.counted)[wanted.take(stream.counted)])


class DocumentPairs:
    """The pairs of some words with some contexts in each document of a batch, and their margins.

    Only those words and contexts get labels of their own. All other terms of a document share one
    label, which is enough for the margins. Weighted counts are scaled, as they are in an index.
    """

    def __init__(self, batch: pa.Table, rules: Rules, words: Flags, contexts: Flags) -> None:
        stream, self._context = stream_of(batch, rules), rules.context
        labels = owners(stream.document_offsets)  # the shared label is the document's row
        positions = np.flatnonzero((words | contexts).take(stream.counted))
        keys = pack(labels[positions], stream.counted[positions])
        keys, places = np.unique(keys, return_inverse=True)
        labels[positions] = len(batch) + places
        document_of = np.append(np.arange(len(batch)), keys >> HALF)

        # These have an entry for each label.
        self.documents: Integers = to_numpy(batch["number"])[document_of]
        self.terms: Integers = np.append(np.full(len(batch), GAP, np.int32), keys.astype(np.int32))
        self._is_word, self._is_context = words.take(self.terms), contexts.take(self.terms)

        self._stream = _relabelled(stream, labels)
        # A document without any of the words has no pair to count.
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
        """Return the margins that `_scored` takes, each with a row for each document's number.

        r, c, f1 and f2 have a column for each term. The totals n and t have only the column 0.
        """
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


def pair_document_frequencies(
    batches: Iterable[pa.Table], rules: Rules, resources: Resources
) -> CellAccumulator:
    """Count the documents of every pair. A symmetric index gives a triangle, as for its counts."""
    resources = replace(resources, memory=resources.memory // 2)  # for two accumulators
    frequencies = CellAccumulator(resources)
    for batch in batches:
        stream = stream_of(batch, rules)
        # Within a document the labels keep the order of the ids, so a cell stays on its side of
        # the diagonal. Adding 1 to the ids keeps the key of a GAP from being negative.
        keys = pack(owners(stream.document_offsets), stream.counted + 1)
        distinct, labels = np.unique(keys, return_inverse=True)
        term_of = distinct.astype(np.int32) - 1
        plan = rules.context.plan(_relabelled(stream, labels.astype(np.int32)), batch)
        cells = CellAccumulator(resources)
        for counted in resources.workers.map(lambda job: job(), plan.jobs):
            cells.add(counted)
        for block in cells.blocks():  # each cell is one pair in one document, whatever its count
            frequencies.add(count_keys(pack(term_of[block.rows], term_of[block.columns])))
    return frequencies


def row_document_frequencies(
    work: Iterable[GroupedWork], rules: Rules, word: int, resources: Resources
) -> Cells:
    """Count, for each group and context, the documents in which the word has that context."""
    frequencies = CellAccumulator(resources)
    for batch, groups in work:
        own_groups = np.arange(len(batch), dtype=np.int32)  # each document is a group by itself
        cells = count_row([(batch, own_groups)], rules, word, resources).cells
        frequencies.add(count_keys(pack(groups[cells.rows], cells.columns)))
    return joined([EMPTY, *frequencies.blocks()])


def _relabelled(stream: TermStream, labels: Integers) -> TermStream:
    """Return the stream with each position's label in place of its term. Gaps stay gaps."""
    words, contexts = (np.where(s == GAP, GAP, labels) for s in (stream.words, stream.contexts))
    return replace(stream, words=words, contexts=contexts)
