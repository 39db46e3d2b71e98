"""Ranks one word's contexts, or whole pairs, by how well they tell two slices apart.

The slice of --where is called "here", and the one that it is compared with "there". A ranking
runs from what is most typical of here to what is most typical of there.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.counting.rules import Rules
from coocdb.counting.sums.cells import pack
from coocdb.errors import notify
from coocdb.options.query import Resampling
from coocdb.queries.plan.counts import counts_of
from coocdb.queries.plan.resampling import pair_counts
from coocdb.queries.plan.row import count_row, only_selected, with_margins
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import pair_rules, select_words
from coocdb.queries.significance import permutation_tests, with_tests
from coocdb.runtime.arrays import Integers, pc, to_numpy
from coocdb.runtime.engine import Sql
from coocdb.storage.tables.counts import totals_of
from coocdb.storage.tables.documents import Documents
from coocdb.storage.user_sql.slices import matching

# The commonest absent pairs are first looked for among the few cells with this count or more.
_HIGH_COUNT = 20
_FROM_TOP = {"down": Sql("DESC"), "up": Sql("ASC")}
_FROM_BOTTOM = {"down": Sql("ASC"), "up": Sql("DESC")}


def other_slice(scope: Scope, against: str | None) -> Documents:
    """Return the documents of --against, or else all that do not match --where."""
    others = matching(scope.session, against, "--against")
    is_shared = others.among(scope.documents)
    if against is None:
        return others[~is_shared]
    if shared := is_shared.sum():
        notify(f"documents on both sides make the differences look smaller: {shared:,}")
    return others


def ranking_ends(limit: int | None, both_ends: bool) -> tuple[int | None, int]:
    """Return how many rows to take from the top of a ranking, and how many from its bottom."""
    if limit is None or not both_ends:
        return limit, 0
    return limit - limit // 2, limit // 2


def compare(
    scope: Scope,
    typed: str,
    against: str | None,
    min_pair_count: float,
    limit: int | None,
    both_ends: bool,
    resampling: Resampling | None = None,
) -> pa.Table:
    """Rank one word's contexts."""
    scope = scope.about(typed)
    word, slices = scope.terms[typed], [scope.documents, other_slice(scope, against)]
    # Both slices must show the same contexts, or a hidden one would pass for an absent one.
    selected = select_words(scope, Documents.union(slices)) if scope.selection.hides_cells else None
    rules = pair_rules(scope, selected, keep=[word])
    counts = count_row(scope, word, slices, rules)
    # The sum of the word's row in each of the two slices.
    sums = counts.row_sum.at(pack(np.arange(2), np.zeros(2, int)))
    totals = (sums / scope.counting.scale).tolist()
    others = "do not match --where" if against is None else "match --against"
    for total, which in zip(totals, ("match --where", others), strict=True):
        if not total:
            notify(f"{word.text!r} has no contexts in the documents that {which}")
    first, last = ranking_ends(None if resampling else limit, both_ends)
    rows = scope.session.table(
        "compare",
        spellings=scope.lexicon.table,
        cells=with_margins(scope, word, counts, only_selected(counts.cells, selected)),
        here_total=totals[0],
        there_total=totals[1],
        min_pair_count=min_pair_count,
        first=first,
        last=last,
    )
    if not resampling:
        return rows
    return _ends(_tested(scope, resampling, slices, rules, rows, word.id), limit, both_ends)


def compare_pairs(
    scope: Scope,
    against: str | None,
    min_pair_count: float,
    limit: int | None,
    both_ends: bool,
    resampling: Resampling | None = None,
) -> pa.Table:
    """Rank whole pairs, by counting a matrix for each slice and joining the two in SQL."""
    session, whole_store = scope.session, scope.whole_store()
    # If the index has the whole store's counts, the rest needs no counting: subtract the slice.
    subtracts = against is None and whole_store.is_stored
    others = None if subtracts else other_slice(scope, against)
    # Both slices must show the same words, or a hidden one would pass for an absent one.
    selected = None
    if scope.selection.hides_cells or not whole_store.is_stored:
        # Without --against, the two slices make up the whole store, for which None stands.
        both = None
        if against is not None and others is not None:
            both = Documents.union([scope.documents, others])
        selected = select_words(whole_store, both)
    with (
        counts_of(scope, None, selected) as here,
        counts_of(whole_store, others, selected) as there,
    ):
        here_total, there_total = (totals_of(session, each.index)[0] for each in (here, there))
        if subtracts:
            there_total -= here_total
        if here_total and not there_total:
            notify("the other documents have no pairs to compare with, so none stands out")
        placeholders = {
            "index": here.index.key,
            "here": Sql(f"_cells_{here.index.key}"),
            "there": Sql(f"_cells_{there.index.key}"),
            "both": Sql("_both"),
            "rows": selected.rows if selected else whole_store.index.words,
            "columns": selected.columns if selected else whole_store.index.words,
            "once": scope.counting.symmetric and scope.selection.contexts is None,
            "subtracts": subtracts,
            "scale": scope.counting.scale,
            "here_total": here_total,
            "there_total": there_total,
            "min_pair_count": min_pair_count,
        }
        session.run("compare_pairs.keep_both", **placeholders)
        if not resampling:
            return _ranked_pairs(scope, placeholders, *ranking_ends(limit, both_ends))
        rows = _ranked_pairs(scope, placeholders, None, 0)
    slices = [scope.documents, other_slice(scope, None) if others is None else others]
    rules = pair_rules(scope, selected)
    return _ends(_tested(scope, resampling, slices, rules, rows), limit, both_ends)


def _tested(
    scope: Scope,
    resampling: Resampling,
    slices: list[Documents],
    rules: Rules,
    rows: pa.Table,
    word: int | None = None,
) -> pa.Table:
    """Add `p` and `q` to the whole ranking of one word's contexts, or else of pairs."""

    def ids_in(column: str) -> Integers:
        spellings = rows[column].unique()
        return scope.lexicon.find(spellings).take(to_numpy(pc.index_in(rows[column], spellings)))

    both = Documents.union(slices)
    if word is None:
        counts = pair_counts(scope, both, rules, ids_in("word"), ids_in("context"))
        sizes = counts["n"]
    else:
        (with_word,) = scope.narrow_groups([both], [word])
        counts = pair_counts(scope, with_word, rules, np.full(len(rows), word), ids_in("context"))
        sizes = counts["r"]
    sides = [(slices[0], slices[1])]
    p = permutation_tests(scope, resampling, both, sides, counts["count"], sizes)
    return with_tests(rows, p, np.arange(len(rows)), resampling.resamples)


def _ends(ranking: pa.Table, limit: int | None, both_ends: bool) -> pa.Table:
    """Return the rows of a whole ranking that --limit and --both-ends ask for."""
    if limit is None or limit >= len(ranking):
        return ranking
    first, last = ranking_ends(limit, both_ends)
    return pa.concat_tables([ranking.slice(0, first), ranking.slice(len(ranking) - last)])


def _ranked_pairs(
    scope: Scope, placeholders: dict[str, Any], first: int | None, last: int
) -> pa.Table:
    """Return the `first` pairs of the ranking, or all if that is `None`, and then the `last`.

    Most pairs are absent from a small slice, so as few as possible of those are scored.
    """

    def ranked(end: dict[str, Sql], limit: int | None, least_absent: float | None) -> pa.Table:
        """Rank the pairs that occur here, and those with a count of `least_absent` there."""
        absent = {"with_absent": least_absent is not None, "least_absent": least_absent}
        values = {**absent, **end, **placeholders}
        return scope.session.table("compare_pairs.ranked", limit=limit, **values)

    # An absent pair scores below zero, so it matters to the top only if too few pairs score above.
    top = ranked(_FROM_TOP, first, None if first else 0)
    if first and (len(top) < first or top["log_likelihood"][-1].as_py() <= 0):
        top = ranked(_FROM_TOP, first, 0)
    if not last:
        return top
    # Of the absent pairs, only the `last` with the highest counts there can reach the bottom.
    for min_count in (_HIGH_COUNT, 0):
        ((least, found),) = scope.session.rows(
            "compare_pairs.least_absent", least=min_count, limit=last, **placeholders
        )
        if found == last:
            break
    bottom, shown = ranked(_FROM_BOTTOM, last, least).to_pylist(), top.to_pylist()
    pairs = {(row["word"], row["context"]) for row in shown}
    shown += [row for row in reversed(bottom) if (row["word"], row["context"]) not in pairs]
    return pa.Table.from_pylist(shown, top.schema)
