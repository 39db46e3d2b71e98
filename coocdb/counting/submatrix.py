"""Counts the pairs among a few words, without pairing the other terms."""

from collections.abc import Iterable

import pyarrow as pa

from coocdb.counting.contexts.base import Context, Plan
from coocdb.counting.counter import OCCURRENCES, IndexCounter, count
from coocdb.counting.rules import Rules
from coocdb.counting.stream import TermStream
from coocdb.runtime.arrays import Flags
from coocdb.runtime.parallel import Resources


def count_submatrix(
    batches: Iterable[pa.Table], rules: Rules, wanted: Flags, words: pa.Table, resources: Resources
) -> IndexCounter:
    """Count only the pairs of two wanted terms. The margins are still those of the whole matrix.

    `wanted` has a flag for each id, and then False for GAP. `words` has the OCCURRENCES of the
    batches' terms, which the caller has counted already to choose among them.
    """
    counter = IndexCounter(rules.options, resources, has_all_cells=False)
    counter.statistics.add_table(words, OCCURRENCES)

    def plan(stream: TermStream, _: pa.Table, context: Context) -> Plan:
        return context.plan_submatrix(stream, wanted)

    count(((batch, [rules]) for batch in batches), [counter], resources, planner=plan)
    return counter
