"""Tests whether rates differ between two sides, by shuffling the sampling units between them.

Lijffijt et al. (2016) show why such a test must shuffle documents, and not tokens. The statistic is
the root of Pearson's chi-square, up to a constant: an item's count on the first side, less what its
rate on both sides would give there, over the root of the product of the two sides' sizes.

That divisor matters where one side's units are larger than the other's. The shuffled sides then
have other sizes than the real ones, and so their counts vary by other amounts.
"""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.errors import notify
from coocdb.options.query import Resampling
from coocdb.queries.plan.resampling import FEW_UNITS, DocumentCounts, SamplingUnits
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Flags, Integers
from coocdb.runtime.progress import track
from coocdb.storage.tables.documents import Documents

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LEVEL = 0.05  # the q below which a difference counts as found
_SHUFFLES_PER_TASK = 128
_MOST_WEIGHTS = 1 << 24  # a task makes fewer shuffles if there are very many units
_ITEMS_IN_CACHE = 1024  # the statistics of this many items fit in the processor's cache
_ROUNDING_ERROR = 1e-12  # as a share of an item's count; statistics that differ less are a tie
_EXACT_IN_FLOAT32 = 1 << 24

Probabilities = NDArray[np.float64]


def permutation_tests(
    scope: Scope,
    resampling: Resampling,
    documents: Documents,
    comparisons: Iterable[tuple[Documents, Documents]],
    counts: DocumentCounts,
    sizes: DocumentCounts,
) -> Probabilities:
    """Test each item's rate, which is its count out of the one size that all items share.

    Each comparison is of two sides among `documents`. Return p for the items of one
    comparison after another. It is NaN where an item is on neither side, or a side is empty.
    """
    sampling = SamplingUnits(scope, documents, resampling.by)
    tested, small_sides = [np.zeros(0)], []
    for here, there in comparisons:
        both, units, is_here = sampling.of_sides(here, there)
        by_unit, rows = counts.by_unit(both, units)
        unit_sizes = sizes.by_unit(both, units)[0].sum(axis=0)
        # A unit of size 0, such as a document without the compared word, says nothing of a rate.
        kept = np.flatnonzero(unit_sizes)
        by_unit, unit_sizes, is_here = by_unit[:, kept], unit_sizes[kept], is_here[kept]
        if not (smaller := min(is_here.sum(), (~is_here).sum())):
            tested.append(np.full(len(rows), np.nan))
            continue
        tested.append(_p_values(scope, by_unit, unit_sizes, is_here, resampling.resamples)[rows])
        if smaller < FEW_UNITS:
            small_sides.append(smaller)
    if small_sides:
        notify(
            f"too few {sampling.name} for a test to show much: a side has only "
            f"{min(small_sides)} with anything to count, and should have {FEW_UNITS} or more"
        )
    return np.concatenate(tested)


def adjusted(p: Probabilities) -> Probabilities:
    """Return the q of each p, by Benjamini and Hochberg (1995). A NaN is no test, and stays."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q


def with_tests(rows: pa.Table, p: Probabilities, shown: Integers, resamples: int) -> pa.Table:
    """Add the columns `p` and `q`, with NULL for NaN.

    `p` is that of every test that was made, and `shown` has the position of each row's test.
    """
    q = adjusted(p)
    _notify_of_too_few_resamples(p, q, resamples)
    for name, values in (("p", p[shown]), ("q", q[shown])):
        rows = rows.append_column(name, pa.array(values, mask=np.isnan(values)))
    return rows


def _p_values(
    scope: Scope, counts: "csr_array", sizes: NDArray[np.float64], is_here: Flags, resamples: int
) -> Probabilities:
    """Return (1 + k) / (1 + N) for each row of counts by units, where k shuffles are as extreme.

    The real sides count as one more shuffle, so that no p is 0 (Phipson and Smyth 2010).
    """
    totals, total_size, size_here = counts.sum(axis=1), sizes.sum(), sizes[is_here].sum()
    rates = totals / total_size
    observed = np.abs(counts @ is_here - rates * size_here) - _ROUNDING_ERROR * totals
    observed /= math.sqrt(size_here * (total_size - size_here))
    # Single precision is quicker, and sums whole numbers exactly up to a limit.
    kind = np.float32 if totals.max(initial=0) < _EXACT_IN_FLOAT32 else np.float64
    spans = [slice(at, at + _ITEMS_IN_CACHE) for at in range(0, len(totals), _ITEMS_IN_CACHE)]
    parts = [counts[span].astype(kind) for span in spans]
    step = min(_SHUFFLES_PER_TASK, max(_MOST_WEIGHTS // len(is_here), 1))

    def count_extremes(first: int) -> Integers:
        random = np.random.default_rng(first)  # so no result depends on the order of the tasks
        shuffles = random.permuted(np.tile(is_here, (min(step, resamples - first), 1)), axis=1)
        weights, drawn_sizes = shuffles.T.astype(kind, "C"), np.einsum("ij,j->i", shuffles, sizes)
        scales = 1 / np.sqrt(drawn_sizes * (total_size - drawn_sizes))
        extremes = np.zeros(len(totals), np.int64)
        for span, part in zip(spans, parts, strict=True):
            statistics = np.abs(part @ weights - np.outer(rates[span], drawn_sizes))
            statistics *= scales
            extremes[span] = np.count_nonzero(statistics >= observed[span, None], axis=1)
        return extremes

    tasks = range(0, resamples, step)
    counted = scope.session.resources.workers.map(count_extremes, tasks)
    extremes = sum(track(counted, "Shuffling", len(tasks), lambda _: 1))
    return np.where(totals > 0, (1 + extremes) / (1 + resamples), np.nan)


def _notify_of_too_few_resamples(p: Probabilities, q: Probabilities, resamples: int) -> None:
    """Say so if nothing is found, and more shuffles might change that."""
    tests, least = int(np.count_nonzero(~np.isnan(p))), 1 / (1 + resamples)
    at_minimum = int(np.count_nonzero(p == least))
    if tests and not (q < LEVEL).any() and (at_minimum or least >= LEVEL):
        enough = math.ceil(tests / max(at_minimum, 1) / LEVEL)
        notify(
            f"too few resamples for any q to reach {LEVEL}: {at_minimum:,} of the {tests:,} tested "
            f"rows have the least p that --resamples {resamples} can give. It would take "
            f"{enough:,} or more, or else fewer rows, as with a higher minimum count"
        )
