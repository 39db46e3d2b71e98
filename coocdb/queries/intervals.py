"""Gives rates and measures their 95% intervals, by the percentile bootstrap.

A resample draws as many sampling units as there are, with repeats. The interval runs from the
2.5th to the 97.5th percentile of the figure in all resamples. Each group is resampled by itself.
See Efron and Tibshirani (1993).
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.errors import notify
from coocdb.options.query import Resampling
from coocdb.queries.plan.resampling import (
    FEW_UNITS,
    DocumentCounts,
    SamplingUnits,
    pair_counts,
    token_counts,
)
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import pair_rules, select_words
from coocdb.runtime.arrays import Integers, spans_of_about, to_numpy
from coocdb.runtime.engine import Sql
from coocdb.runtime.progress import track
from coocdb.storage.tables.documents import Documents

# Of 40 resamples, one lies below a 95% interval and one above it.
_TAIL = 40
# More units than this are dealt at random into so many pools, which are drawn in their place. Sums
# of pools vary as sums of their units do, and a resample of a large corpus needs far fewer draws.
_MOST_UNITS = 2500
_SUMS_AT_A_TIME = 1 << 19

Values = NDArray[np.float64]  # with a row for each row of an answer, and a column for each resample
Figure = Callable[[Mapping[str, Values]], Values]
Counts = Mapping[str, DocumentCounts]


def with_rate_intervals(
    scope: Scope,
    resampling: Resampling,
    rows: pa.Table,
    counts: DocumentCounts,
    groups: Sequence[Documents] | None = None,
) -> pa.Table:
    """Add `low` and `high` after `per_million`, for rows with these counts."""
    both = {"count": counts, "tokens": token_counts(scope, scope.documents, len(rows))}
    bounds = _intervals(scope, resampling, rows, groups, lambda _: both, _per_million)
    return _with_bounds(rows, "per_million", bounds)


def with_pair_intervals(
    scope: Scope,
    resampling: Resampling,
    rows: pa.Table,
    words: Integers,
    contexts: Integers,
    measure: str,
    groups: Sequence[Documents] | None = None,
) -> pa.Table:
    """Add `low` and `high` after a measure or `per_million`, for rows with these pairs of ids."""
    asked_about = list(scope.terms.values())

    def count(documents: Documents) -> Counts:
        selected = select_words(scope, documents) if scope.closes_gaps else None
        rules = pair_rules(scope, selected, keep=asked_about)
        counts = pair_counts(scope, documents, rules, words, contexts)
        return counts | {"tokens": token_counts(scope, documents, len(rows))}

    # With --close-gaps, each group takes out its own unselected words, so each is counted apart.
    shared = None if scope.closes_gaps else count(scope.documents)
    figure = partial(_measure, scope, measure)
    bounds = _intervals(scope, resampling, rows, groups, lambda g: shared or count(g), figure)
    return _with_bounds(rows, measure, bounds)


def _per_million(sums: Mapping[str, Values]) -> Values:
    return sums["count"] * (1e6 / np.maximum(sums["tokens"], 1))


def _measure(scope: Scope, measure: str, sums: Mapping[str, Values]) -> Values:
    """Score resampled pairs with `_scored`. A pair that a resample lacks gets minus infinity."""
    scaled = ("count", "r", "c", "n")
    sums = {name: sums[name] / (scope.counting.scale if name in scaled else 1) for name in sums}
    if measure == "count":
        return sums["count"]
    if measure == "per_million":
        return _per_million(sums)
    occurs = sums["count"] > 0
    cells = pa.table({name: each[occurs] for name, each in sums.items()})
    values = np.full(occurs.shape, -np.inf)
    values[occurs] = to_numpy(scope.session.table("matrix", measure=Sql(measure), cells=cells)[0])
    return values


def _intervals(
    scope: Scope,
    resampling: Resampling,
    rows: pa.Table,
    groups: Sequence[Documents] | None,
    counts_in: Callable[[Documents], Counts],
    figure: Figure,
) -> Values:
    """Return the two bounds of each row. With `groups`, its `group` is a position among those.

    A row has no bounds if its count is 0 or its group is one unit, since no resample then differs.
    """
    sampling, resamples = SamplingUnits(scope, scope.documents, resampling.by), resampling.resamples
    group_of = to_numpy(rows["group"]) if groups else np.zeros(len(rows), int)
    groups = groups or [scope.documents]
    bounds, unreliable = np.full((len(rows), 2), np.nan), 0
    outside = max((resamples + 1) // _TAIL - 1, 0)  # how many resamples lie beyond each bound
    for position in track(np.unique(group_of), "Resampling", len(groups), lambda _: 1):
        group, own = groups[position], np.flatnonzero(group_of == position)
        if not len(group):
            continue
        units, weights = _draw(sampling.of(group), resamples)
        counts = {name: each[own].by_unit(group, units) for name, each in counts_in(group).items()}
        by_unit, places = counts["count"]
        units_with_count = np.diff(by_unit.indptr)[places]
        unreliable += int(np.count_nonzero((units_with_count > 0) & (units_with_count < FEW_UNITS)))
        varying = np.flatnonzero((units_with_count > 0) & (len(weights) > 1))
        # Sum each count in all resamples, for a few rows at a time. Rows often share a count, such
        # as the number of tokens, so each distinct one is multiplied only once.
        for span in spans_of_about(_SUMS_AT_A_TIME, np.full(len(varying), resamples)):
            sums = {}
            for name, (by_unit, places) in counts.items():
                distinct, repeats = np.unique(places[varying[span]], return_inverse=True)
                sums[name] = (by_unit[distinct] @ weights)[repeats]
            bounds[own[varying[span]]] = np.sort(figure(sums))[:, [outside, -1 - outside]]
    if unreliable:
        notify(
            f"too few {sampling.name} to rely on {unreliable:,} of the {len(rows):,} intervals: "
            f"their counts come from fewer than {FEW_UNITS}"
        )
    if resamples + 1 < _TAIL:
        notify(f"too few resamples for a 95% interval, which takes {_TAIL - 1}. 999 is usual")
    return bounds


def _draw(units: Integers, resamples: int) -> tuple[Integers, Values]:
    """Return each document's unit or pool, and how often each resample draws each of those."""
    random, size = np.random.default_rng(0), int(units.max()) + 1
    if size > _MOST_UNITS:
        units, size = random.permutation(size)[units] % _MOST_UNITS, _MOST_UNITS
    weights = np.zeros((size, resamples))
    for span in spans_of_about(_SUMS_AT_A_TIME, np.full(resamples, size)):
        width = span.stop - span.start
        # Number each draw by its cell in this block of `weights`, so that one bincount fills it.
        drawn = random.integers(size, size=(size, width)) * width + np.arange(width)
        weights[:, span] = np.bincount(drawn.ravel(), minlength=size * width).reshape(size, width)
    return units, weights


def _with_bounds(rows: pa.Table, after: str, bounds: Values) -> pa.Table:
    """Put the columns `low` and `high` after another. A bound that is not finite becomes NULL."""
    place = rows.column_names.index(after) + 1
    for name, values in (("high", bounds[:, 1]), ("low", bounds[:, 0])):
        rows = rows.add_column(place, name, pa.array(values, mask=~np.isfinite(values)))
    return rows
