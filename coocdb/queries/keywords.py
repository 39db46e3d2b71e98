"""The words that are typical of a slice, or of each of several groups."""

import numpy as np
import pyarrow as pa

from coocdb.counting.sums.cells import HALF, Cells
from coocdb.errors import OptionError, notify
from coocdb.indexing.recount import recount_row
from coocdb.queries.compare import other_slice, ranking_ends
from coocdb.queries.plan.scope import Scope
from coocdb.queries.words import word_rules
from coocdb.runtime.arrays import Integers, numbers
from coocdb.storage.tables.documents import Documents


def keywords(
    scope: Scope, other_side: str | None, group_by: str | None, limit: int | None, both_ends: bool
) -> pa.Table:
    session, where = scope.session, scope.selection.where
    if where is None and group_by is None:
        raise OptionError("keywords compares documents with others: give --where or --group-by")
    scope.count_patterns_among(scope.selection.words or ())
    values, groups = None, [scope.documents]
    if group_by is not None:
        values, groups = scope.groups(group_by)
    against = None if other_side is None else other_slice(scope, other_side)
    words, all_tokens = _selected(scope, against, is_grouped=values is not None)
    sides = groups if against is None else [*groups, against]
    counted = recount_row(session, sides, word_rules(scope), None).frequency

    # The rest is not counted: it is the whole, less the group.
    ids, of_others = numbers(words["id"]), numbers(words["frequency"])
    totals = np.array([group.tokens for group in groups], np.int64)
    other_totals = all_tokens - totals
    if against is not None:
        of_others = counted.at(ids + np.int64(len(groups) << HALF))
        other_totals = np.full(len(groups), against.tokens)
    if totals.any() and not other_totals.all():
        notify("there are no other documents to compare with, so no word stands out")

    first, last = ranking_ends(limit, both_ends)
    group, row, count = _candidates(counted, len(groups), ids, of_others, first, last)
    counts = {
        "group": group,
        "word": words["word"].take(row),
        "count": count,
        "against_count": of_others[row] - (count if against is None else 0),
        "total": totals[group],
        "against_total": other_totals[group],
    }
    rows = session.table("keywords", counts=pa.table(counts), first=first, last=last)
    if values is None:
        return rows.drop_columns("group")
    return rows.set_column(0, "group", values.take(rows["group"]))


def _selected(scope: Scope, against: Documents | None, is_grouped: bool) -> tuple[pa.Table, int]:
    """The words of both sides together, in alphabetical order, and the tokens of that whole."""
    request = scope.request.replacing(order="word")
    if against is not None and scope.selection.hides_words:
        both = Documents.union([scope.documents, against])
        return Scope(scope.session, request).select(both).rows, both.tokens
    if is_grouped and against is None:
        return Scope(scope.session, request).select().rows, scope.documents.tokens
    whole = Scope(scope.session, request.without("where"))
    return whole.select().rows, scope.session.catalog.tokens


def _candidates(
    counted: Cells, groups: int, ids: Integers, of_others: Integers, first: int | None, last: int
) -> Integers:
    """The group, the word's row and its count, for all that can be among the wanted rows.

    The words that a group lacks rank by their frequency in the others, so only a few can be.
    """
    row_of = np.full(max(ids.max(initial=0), counted.columns.max(initial=0)) + 2, -1)
    row_of[ids] = np.arange(len(ids))
    rising = np.argsort(of_others, kind="stable")[np.count_nonzero(of_others == 0) :]
    parts = [np.zeros((3, 0), np.int64)]
    for group in range(groups):
        own = counted.between(group << HALF, (group + 1) << HALF)
        own = own[row_of[own.columns] >= 0]
        held = row_of[own.columns]
        lacking = rising if first is None else _ends(rising, first + len(held), last + len(held))
        lacking = lacking[~np.isin(lacking, held)]
        lacking = lacking if first is None else _ends(lacking, first, last)
        rows = np.append(held, lacking)
        counts = np.append(own.counts, np.zeros(len(lacking), np.int64))
        parts.append(np.array([np.full(len(rows), group), rows, counts]))
    return np.hstack(parts)


def _ends(values: Integers, first: int, last: int) -> Integers:
    return np.append(values[:first], values[max(first, len(values) - last) :])
