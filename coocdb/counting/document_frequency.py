"""In how many documents each pair is found.

The usual jobs count pairs of words that are relabelled apart in each document. Each cell that they
give is then one pair in one document.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import plan_of
from coocdb.counting.row_counts import GroupedWork, count_row
from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import GAP, owners
from coocdb.counting.sums.cells import EMPTY, HALF, Cells, count_keys, joined, pack
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.runtime.parallel import Resources


def pair_document_frequencies(
    batches: Iterable[pa.Table], rules: Rules, resources: Resources
) -> CellAccumulator:
    """The documents of each cell. Those of a symmetric index are a triangle, as its counts are."""
    resources = replace(resources, memory=resources.memory // 2)
    spread = CellAccumulator(resources)
    for batch in batches:
        stream = stream_of(batch, rules)
        # Within a document the labels keep the order of the words, and so the triangle.
        keys = owners(stream.document_offsets).astype(np.int64) << HALF | stream.counted + 1
        distinct, labels = np.unique(keys, return_inverse=True)
        word_of = distinct.astype(np.int32) - 1
        words, contexts = (
            np.where(side == GAP, GAP, labels).astype(np.int32)
            for side in (stream.words, stream.contexts)
        )
        relabelled = replace(stream, words=words, contexts=contexts)
        cells, jobs = CellAccumulator(resources), plan_of(relabelled, batch, rules.options).jobs
        for run in resources.workers.map(lambda job: job(), jobs):
            cells.add(run)
        for block in cells.blocks():
            spread.add(count_keys(pack(word_of[block.rows], word_of[block.columns])))
    return spread


def row_document_frequencies(
    work: Iterable[GroupedWork], rules: Rules, word: int, resources: Resources
) -> Cells:
    """For each group and context, the documents in which the word has that context."""
    spread = CellAccumulator(resources)
    for batch, groups in work:
        apart = batch, np.arange(len(batch), dtype=np.int32)
        cells = count_row([apart], rules, word, resources).cells
        spread.add(count_keys(pack(groups[cells.rows], cells.columns)))
    return joined([EMPTY, *spread.blocks()])
