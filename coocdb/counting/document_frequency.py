"""Counts in how many documents each pair is found.

Each document is made to have cells of its own, and those cells are then counted, whatever their
values are.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coocdb.counting.row_counts import GroupedWork, count_row
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import GAP, owners
from coocdb.counting.sums.cells import EMPTY, HALF, Cells, count_keys, joined, pack
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.runtime.parallel import Resources


def pair_document_frequencies(
    batches: Iterable[pa.Table], rules: Rules, resources: Resources
) -> CellAccumulator:
    """Count the documents of every pair. A symmetric index gives a triangle, as for its counts."""
    resources = replace(resources, memory=resources.memory // 2)
    frequencies = CellAccumulator(resources)
    for batch in batches:
        stream = stream_of(batch, rules)
        # Each term gets another label in each document. Within a document the labels keep the
        # order of the ids, so a cell stays on its side of the diagonal.
        keys = owners(stream.document_offsets).astype(np.int64) << HALF | stream.counted + 1
        distinct, labels = np.unique(keys, return_inverse=True)
        term_of = distinct.astype(np.int32) - 1
        words, contexts = (
            np.where(side == GAP, GAP, labels).astype(np.int32)
            for side in (stream.words, stream.contexts)
        )
        plan = rules.context.plan(replace(stream, words=words, contexts=contexts), batch)
        cells = CellAccumulator(resources)
        for counted in resources.workers.map(lambda job: job(), plan.jobs):
            cells.add(counted)
        for block in cells.blocks():
            frequencies.add(count_keys(pack(term_of[block.rows], term_of[block.columns])))
    return frequencies


def row_document_frequencies(
    work: Iterable[GroupedWork], rules: Rules, word: int, resources: Resources
) -> Cells:
    """Count, for each group and context, the documents in which the word has that context."""
    frequencies = CellAccumulator(resources)
    for batch, groups in work:
        a_group_each = batch, np.arange(len(batch), dtype=np.int32)
        cells = count_row([a_group_each], rules, word, resources).cells
        frequencies.add(count_keys(pack(groups[cells.rows], cells.columns)))
    return joined([EMPTY, *frequencies.blocks()])
