"""Ranks the words that are typical of a slice, or of each of several groups."""

import numpy as np
import pyarrow as pa

from coocdb.counting.sums.cells import HALF, Cells
from coocdb.errors import OptionError, notify
from coocdb.indexing.recount import recount_row
from coocdb.options.query import Resampling
from coocdb.queries.compare import other_slice, ranking_ends
from coocdb.queries.plan.resampling import token_counts, word_counts
from coocdb.queries.plan.row import with_group_values
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import select_words
from coocdb.queries.significance import Probabilities, permutation_tests, with_tests
from coocdb.runtime.arrays import Integers, pc, to_numpy
from coocdb.storage.tables.documents import Documents


def keywords(
    scope: Scope,
    against: str | None,
    group_by: str | None,
    limit: int | None,
    both_ends: bool,
    resampling: Resampling | None = None,
) -> pa.Table:
    """Compare each group's frequencies with those of --against, or else with those of the rest."""
    if scope.selection.where is None and group_by is None:
        raise OptionError("keywords compares documents with others: give --where or --group-by")
    values, groups = scope.groups(group_by)
    reference = None if against is None else other_slice(scope, against)
    first, last = ranking_ends(limit, both_ends)
    # There is one scope, unless --words lists patterns that overlap and so are counted apart.
    scopes = scope.about_each_listed()
    selected = [_words_of_both_sides(each, reference, group_by is not None) for each in scopes]
    counts = pa.concat_tables(
        _count(each, groups, reference, words, all_tokens, first, last)
        for each, (words, all_tokens) in zip(scopes, selected, strict=True)
    )
    rows = scope.session.table("keywords", counts=counts, first=first, last=last)
    if resampling:
        if reference is None and group_by is None:
            reference = other_slice(scope, None)
        tested = [
            _test_all_words(each, resampling, to_numpy(words["id"]), groups, reference)
            for each, (words, _) in zip(scopes, selected, strict=True)
        ]
        # `p` has a value for each group and word, since q must allow for all tests, shown or not.
        p = np.hstack(tested).ravel()
        labels = pa.concat_tables(words for words, _ in selected)["word"]
        shown = to_numpy(rows["group"]) * len(labels) + to_numpy(pc.index_in(rows["word"], labels))
        rows = with_tests(rows, p, shown, resampling.resamples)
    return with_group_values(rows, values)


def _count(
    scope: Scope,
    groups: list[Documents],
    reference: Documents | None,
    words: pa.Table,
    all_tokens: int,
    first: int | None,
    last: int,
) -> pa.Table:
    """Count on both sides the words that can be among the `first` or the `last` of a group."""
    sides = groups if reference is None else [*groups, reference]
    frequency = recount_row(scope.session, sides, scope.rules.unpaired(), None).frequency
    ids, totals = to_numpy(words["id"]), np.array([group.tokens for group in groups], np.int64)
    if reference is None:  # the rest is not counted: it is the whole, less the group
        elsewhere, other_totals = to_numpy(words["frequency"]), all_tokens - totals
    else:
        # The reference was counted as one more group, after the others.
        elsewhere = frequency.at(ids + np.int64(len(groups) << HALF))
        other_totals = np.full(len(groups), reference.tokens)
    if totals.any() and not other_totals.all():
        notify("there are no other documents to compare with, so no word stands out")

    group, row, count = _candidates(frequency, len(groups), ids, elsewhere, first, last)
    return pa.table(
        {
            "group": group,
            "word": words["word"].take(row),
            "count": count,
            "against_count": elsewhere[row] - (count if reference is None else 0),
            "total": totals[group],
            "against_total": other_totals[group],
        }
    )


def _test_all_words(
    scope: Scope,
    resampling: Resampling,
    ids: Integers,
    groups: list[Documents],
    reference: Documents | None,
) -> Probabilities:
    """Return a row of p for each group, against the reference or else the rest of the scope."""
    both = scope.documents if reference is None else Documents.union([scope.documents, reference])
    sides = ((g, both[~both.among(g)] if reference is None else reference) for g in groups)
    counts, sizes = word_counts(scope, both, ids), token_counts(scope, both, 1)
    p = permutation_tests(scope, resampling, both, sides, counts, sizes)
    return p.reshape(len(groups), len(ids))


def _words_of_both_sides(
    scope: Scope, reference: Documents | None, is_grouped: bool
) -> tuple[pa.Table, int]:
    """Select the words, in alphabetical order, from all documents that are compared.

    Also return the number of tokens that they were selected from.
    """
    scope = scope.with_options(scope.request.replacing(order="word"))
    if reference is not None and scope.selection.hides_words:
        both = Documents.union([scope.documents, reference])
        return select_words(scope, both).rows, both.tokens
    if is_grouped and reference is None:
        return select_words(scope).rows, scope.documents.tokens
    return select_words(scope.whole_store()).rows, scope.session.catalog.tokens


def _candidates(
    frequency: Cells, groups: int, ids: Integers, elsewhere: Integers, first: int | None, last: int
) -> Integers:
    """Return three arrays, of groups, rows of `ids` and counts, for the words worth scoring.

    Those are all the words that a group has, and a few that it lacks. The absent words rank by
    their frequency `elsewhere`, so only the `first` rarest and the `last` commonest can be shown.
    """
    # Map each word's id to its position in `ids`, or to -1.
    row_of = np.full(max(ids.max(initial=0), frequency.columns.max(initial=0)) + 2, -1)
    row_of[ids] = np.arange(len(ids))
    # A word that is on neither side is not ranked, so those with no frequency elsewhere are cut.
    rarest_first = np.argsort(elsewhere, kind="stable")[np.count_nonzero(elsewhere == 0) :]
    parts = [np.zeros((3, 0), np.int64)]
    for group in range(groups):
        cells = frequency.between(group << HALF, (group + 1) << HALF)
        cells = cells[row_of[cells.columns] >= 0]
        present = row_of[cells.columns]
        if first is None:
            absent = rarest_first[~np.isin(rarest_first, present)]
        else:
            # Take enough from both ends that, without the words that are present, enough remain.
            near_ends = _ends(rarest_first, first + len(present), last + len(present))
            absent = _ends(near_ends[~np.isin(near_ends, present)], first, last)
        rows = np.append(present, absent)
        counts = np.append(cells.counts, np.zeros(len(absent), np.int64))
        parts.append(np.array([np.full(len(rows), group), rows, counts]))
    return np.hstack(parts)


def _ends(values: Integers, first: int, last: int) -> Integers:
    """Return the `first` values and the `last`, and none of them twice."""
    return np.append(values[:first], values[max(first, len(values) - last) :])
