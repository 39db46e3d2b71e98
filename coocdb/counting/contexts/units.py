"""Pairs within a sentence, a paragraph or a document: the product of two incidence matrices."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from coocdb.counting.stream import TermStream, owners
from coocdb.counting.sums.cells import Cells, count_keys, pack, sum_cells
from coocdb.errors import InputError
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Integers, run_offsets, run_sums, spans_of_about

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_UNIT_WORDS = 60_000
_PAIRS_PER_JOB = 1_000_000  # a cell takes some 80 bytes on its way from the product to a run


def incidence(words: Integers, offsets: Integers) -> Cells:
    """How often each word (the row) occurs in each stretch (the column)."""
    return count_keys(pack(words, owners(offsets)))


def refuse_huge_units(
    held: Cells, stream: TermStream, ids: pa.ChunkedArray, options: CountingOptions
) -> None:
    sizes = np.bincount(held.columns, minlength=1)
    if (size := int(sizes.max())) > MAX_UNIT_WORDS:
        start = stream.segment_offsets[sizes.argmax()]
        document = ids[int(np.searchsorted(stream.document_offsets, start, side="right")) - 1]
        raise InputError(
            f"document {document.as_py()!r} has {size:,} distinct words in one {options.context}, "
            f"which make {size * (size - 1) // 2:,} pairs; the limit is {MAX_UNIT_WORDS:,} words. "
            "Cut it up with --split, count in a smaller --context or a window, "
            "or restrict the words with --vocabulary"
        )


def unit_jobs(
    words: Cells, contexts: Cells, units: int, symmetric: bool
) -> Iterator[Callable[[], Cells]]:
    """The work of counting, a few rows at a time: one long unit has millions of pairs."""
    if not len(words) or not len(contexts):
        return
    word_ids, by_word = _compressed(words, units)
    context_ids, by_context = _compressed(contexts, units)
    by_unit = by_context.T.tocsr()
    pairs = run_sums(np.diff(by_unit.indptr)[by_word.indices], by_word.indptr)
    for rows in spans_of_about(_PAIRS_PER_JOB, np.minimum(pairs, len(context_ids))):
        yield partial(_count_rows, by_word, by_unit, rows, word_ids, context_ids, symmetric)


def _compressed(held: Cells, units: int) -> "tuple[Integers, csr_array]":
    """The ids of the words that occur, and a matrix of those words by units."""
    from scipy.sparse import csr_array

    ids = held.rows
    offsets = run_offsets(ids).astype(np.int32)
    ones = np.ones(len(held), np.int32)
    return ids[offsets[:-1]], csr_array((ones, held.columns, offsets), (len(offsets) - 1, units))


def _count_rows(
    by_word: "csr_array",
    by_unit: "csr_array",
    rows: slice,
    word_ids: Integers,
    context_ids: Integers,
    symmetric: bool,
) -> Cells:
    product = by_word[rows] @ (by_unit[:, : rows.stop] if symmetric else by_unit)
    words = np.repeat(word_ids[rows], np.diff(product.indptr))
    contexts = context_ids.take(product.indices)
    kept = np.flatnonzero(words > contexts if symmetric else words != contexts)
    return sum_cells(pack(words, contexts).take(kept), product.data.take(kept)).narrowed()
