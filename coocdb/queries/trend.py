"""Follows the rate of words, or of pairs, through groups of documents such as years."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from coocdb.counting.sums.cells import pack
from coocdb.indexing.recount import recount_row
from coocdb.options.query import Resampling
from coocdb.queries.intervals import with_pair_intervals, with_rate_intervals
from coocdb.queries.plan.resampling import word_counts
from coocdb.queries.plan.row import row_table, with_group_values
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.typed_words import QueryTerm
from coocdb.runtime.arrays import to_numpy
from coocdb.storage.tables.documents import Documents


def trend(
    scope: Scope,
    typed: str,
    typed_contexts: Sequence[str],
    group_by: str,
    resampling: Resampling | None = None,
    resampled: str = "per_million",
) -> pa.Table:
    """Return the word's count, rate and measures with each context in each group.

    With `resampling`, the column named by `resampled` gets an interval.
    """
    scope = scope.about(typed, *typed_contexts)
    contexts = [scope.terms[each] for each in typed_contexts]
    values, groups = scope.groups(group_by)
    word, points = scope.terms[typed], _points(groups, contexts)
    cells = row_table(scope, word, groups, contexts)
    rows = scope.session.table("trend", points=points, cells=cells)
    if resampling:
        pairs = np.full(len(rows), word.id), to_numpy(points["id"])
        rows = with_pair_intervals(scope, resampling, rows, *pairs, resampled, groups)
    return with_group_values(rows, values)


def word_trend(
    scope: Scope, typed: Sequence[str], group_by: str, resampling: Resampling | None = None
) -> pa.Table:
    """Return each word's own count and rate in each group."""
    scope = scope.allowing_phrases().about(*typed)
    words = [scope.terms[each] for each in typed]
    values, groups = scope.groups(group_by)
    narrowed = scope.narrow_groups(groups, [word.id for word in words])
    frequency = recount_row(scope.session, narrowed, scope.rules.unpaired(), None).frequency
    points = _points(groups, words)
    counts = frequency.at(pack(to_numpy(points["group"]), to_numpy(points["id"])))
    columns = {
        "group": points["group"],
        "word": points["term"],
        "count": counts.astype(np.int64),
        "tokens": points["tokens"],
        "per_million": counts * (1e6 / np.maximum(to_numpy(points["tokens"]), 1)),
    }
    rows = pa.table(columns)
    if resampling:
        by_document = word_counts(scope, Documents.union(narrowed), to_numpy(points["id"]))
        rows = with_rate_intervals(scope, resampling, rows, by_document, groups)
    return with_group_values(rows, values)


def _points(groups: Sequence[Documents], terms: Sequence[QueryTerm]) -> pa.Table:
    """Return a row for each group and term, with the number of tokens in the group."""
    positions = np.repeat(np.arange(len(groups)), len(terms))
    points = {
        "group": positions,
        "id": np.tile([term.id for term in terms], len(groups)).astype(np.int32),
        "term": pa.array([term.text for term in terms] * len(groups), pa.string()),
        "tokens": np.array([group.tokens for group in groups], np.int64)[positions],
    }
    return pa.table(points)
