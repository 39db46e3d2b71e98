"""Counts the units (sentences, paragraphs or documents) that hold both words of a pair.

The incidence matrix has a row for each word and a column for each unit, with a 1 where the unit
holds the word. The counts are that matrix times its transpose, without the diagonal.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.base import Amounts, Context, Plan
from coocdb.counting.stream import TermStream, owners
from coocdb.counting.sums.cells import HALF, Cells, count_keys, pack, sum_cells
from coocdb.errors import InputError
from coocdb.runtime.arrays import Flags, Integers, run_sums, spans_of_about

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_UNIT_WORDS = 60_000
_PAIRS_PER_JOB = 1_000_000  # a cell takes some 80 bytes between the product and its sum


class UnitContext(Context):
    """Pairs the terms that share a unit. The stream comes cut into segments, one for each unit.

    The measures compare a pair with the numbers of units that hold each of its words. So those
    numbers serve as the margins, and as the words' frequencies f1 and f2 (`sizes`).
    """

    columns = ("id",)  # to name a document that is refused
    margins_are_sums = False
    sizes = ("row_sum", "column_sum")

    def total(self, units: int, column_sums: Integers) -> int:
        return units

    def plan(self, stream: TermStream, documents: pa.Table) -> Plan:
        words, contexts = self._incidences(stream)
        for side in (words, contexts):
            self._refuse_huge_units(side, stream, documents["id"])
        return self._plan(stream, words, contexts, _margins(words, contexts))

    def plan_submatrix(self, stream: TermStream, wanted: Flags) -> Plan:
        words, contexts = self._incidences(stream)
        margins = _margins(words, contexts)
        words, contexts = (side[wanted.take(side.rows)] for side in (words, contexts))
        return self._plan(stream, words, contexts, margins)

    def count_row(
        self, stream: TermStream, groups: Integers, word: int
    ) -> Iterator[tuple[str, Cells]]:
        """Count one word's cells and margins, apart for each group. `groups` has each document's.

        In each result the row is the group, which a key holds in its upper half.
        """
        assert stream.segment_counts is not None
        unit_groups = np.repeat(groups, stream.segment_counts)
        contexts = incidence(stream.contexts, stream.segment_offsets)
        units = np.unique(stream.segments_at(np.flatnonzero(stream.words == word)))
        yield "column_sum", count_keys(pack(unit_groups[contexts.columns], contexts.rows))
        yield "row_sum", count_keys(unit_groups[units].astype(np.int64) << HALF)
        yield "total", count_keys(unit_groups.astype(np.int64) << HALF)
        # One product serves all groups if the word gets a different id, or label, in each. The
        # product drops the pairs of equal ids, so the labels start above the ids of all contexts.
        first_label = int(stream.contexts.max(initial=0)) + 1
        labels = count_keys(pack(unit_groups[units] + first_label, units))
        others = contexts[(contexts.rows != word) & np.isin(contexts.columns, units)]
        for job in _product_jobs(labels, others, len(unit_groups), is_triangle=False):
            cells = job()
            yield "cells", Cells(cells.keys - (first_label << HALF), cells.counts)

    def pair_positions(
        self, stream: TermStream, word: int, context: int
    ) -> tuple[Integers, Integers]:
        """Return the first occurrences of the word and the context in each unit that has both."""
        words = np.flatnonzero(stream.words == word)
        if word == context:  # no word is its own context
            return words[:0], words[:0]
        contexts = np.flatnonzero(stream.contexts == context)
        _, first_words, first_contexts = np.intersect1d(
            stream.segments_at(words), stream.segments_at(contexts), return_indices=True
        )
        return words[first_words], contexts[first_contexts]

    def _incidences(self, stream: TermStream) -> tuple[Cells, Cells]:
        """Return the incidence matrices of the words and of the contexts."""
        words = incidence(stream.words, stream.segment_offsets)
        if self.options.symmetric:
            return words, words
        return words, incidence(stream.contexts, stream.segment_offsets)

    def _plan(
        self, stream: TermStream, words: Cells, contexts: Cells, margins: dict[str, Amounts]
    ) -> Plan:
        units = len(stream.segment_offsets) - 1
        jobs = _product_jobs(words, contexts, units, self.options.symmetric)
        return Plan(list(jobs), margins, units)

    def _refuse_huge_units(self, terms: Cells, stream: TermStream, ids: pa.ChunkedArray) -> None:
        sizes = np.bincount(terms.columns, minlength=1)
        if (size := int(sizes.max())) > MAX_UNIT_WORDS:
            start = stream.segment_offsets[sizes.argmax()]
            document = ids[int(np.searchsorted(stream.document_offsets, start, side="right")) - 1]
            raise InputError(
                f"document {document.as_py()!r} has {size:,} distinct words in one "
                f"{self.options.context}, which make {size * (size - 1) // 2:,} pairs; "
                f"the limit is {MAX_UNIT_WORDS:,} words. "
                "Cut it up with --split, count in a smaller --context or a window, "
                "or restrict the words with --vocabulary"
            )


def incidence(terms: Integers, offsets: Integers) -> Cells:
    """Count how often each term (the row) occurs between each two offsets (the column)."""
    return count_keys(pack(terms, owners(offsets)))


def _margins(words: Cells, contexts: Cells) -> dict[str, Amounts]:
    """Count the units that hold each term, from the two incidence matrices."""
    margins = {}
    for name, side in (("row_sum", words), ("column_sum", contexts)):
        ids, offsets = side.row_offsets()
        margins[name] = Amounts(ids, np.diff(offsets))
    return margins


def _product_jobs(
    words: Cells, contexts: Cells, units: int, is_triangle: bool
) -> Iterator[Callable[[], Cells]]:
    """Yield jobs that each multiply a few words' rows, as one unit can have millions of pairs."""
    if not len(words) or not len(contexts):
        return
    word_ids, by_word = _as_sparse(words, units)
    context_ids, by_context = _as_sparse(contexts, units)
    by_unit = by_context.T.tocsr()

    def multiply(rows: slice) -> Cells:
        product = by_word[rows] @ (by_unit[:, : rows.stop] if is_triangle else by_unit)
        a = np.repeat(word_ids[rows], np.diff(product.indptr))
        b = context_ids.take(product.indices)
        kept = np.flatnonzero(a > b if is_triangle else a != b)
        return sum_cells(pack(a, b).take(kept), product.data.take(kept)).narrowed()

    # A word has at most as many cells as its units have contexts, which sizes the jobs.
    pairs_by_word = run_sums(np.diff(by_unit.indptr)[by_word.indices], by_word.indptr)
    for rows in spans_of_about(_PAIRS_PER_JOB, np.minimum(pairs_by_word, len(context_ids))):
        yield partial(multiply, rows)


def _as_sparse(terms: Cells, units: int) -> "tuple[Integers, csr_array]":
    """Return the ids of the terms that occur, and an incidence matrix with a row for each."""
    from scipy.sparse import csr_array

    ids, offsets = terms.row_offsets()
    ones = np.ones(len(terms), np.int32)
    return ids, csr_array((ones, terms.columns, offsets.astype(np.int32)), (len(ids), units))
