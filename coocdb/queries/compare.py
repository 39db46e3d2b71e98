"""The pairs of words that tell two slices apart."""

from typing import Any

import pyarrow as pa

from coocdb.errors import notify
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.engine import Sql
from coocdb.storage.tables.counts import totals_of
from coocdb.storage.tables.documents import Documents
from coocdb.storage.user_sql.slices import matching

_BARS = (20, 0)  # few cells have high counts, so those are tried first
_FROM_TOP = {"down": Sql("DESC"), "up": Sql("ASC")}
_FROM_BOTTOM = {"down": Sql("ASC"), "up": Sql("DESC")}


def ranking_ends(limit: int | None, both_ends: bool) -> tuple[int | None, int]:
    """Return how many rows to take from the top of a ranking, and how many from its bottom."""
    if limit is None or not both_ends:
        return limit, 0
    return limit - limit // 2, limit // 2


def other_slice(scope: Scope, against: str | None) -> Documents:
    """The documents of --against, or else all that do not match --where."""
    others = matching(scope.session, against, "--against")
    is_shared = others.among(scope.documents)
    if against is None:
        return others[~is_shared]
    if shared := is_shared.sum():
        notify(f"documents on both sides make the differences look smaller: {shared:,}")
    return others


def compare_pairs(
    scope: Scope, against: str | None, min_pair_count: float, limit: int | None, both_ends: bool
) -> pa.Table:
    session, whole = scope.session, Scope(scope.session, scope.request.without("where"))
    within = against is None and whole.is_stored
    others = None if within else other_slice(scope, against)
    # Both slices must show the same words, or a hidden one would pass for an absent one.
    selection = None
    if scope.selection.hides_cells or not whole.is_stored:
        both = None
        if against is not None and others is not None:
            both = Documents.union([scope.documents, others])
        selection = whole.select(both)
    with scope.counts(None, selection) as here, whole.counts(others, selection) as there:
        here_total, there_total = (totals_of(session, each.index)[0] for each in (here, there))
        there_total -= here_total * within
        if here_total and not there_total:
            notify("the other documents have no pairs to compare with, so none stands out")
        blanks = {
            "index": here.index.key,
            "here": Sql(f"_cells_{here.index.key}"),
            "there": Sql(f"_cells_{there.index.key}"),
            "both": Sql("_both"),
            "rows": selection.rows if selection else whole.stored.words,
            "columns": selection.columns if selection else whole.stored.words,
            "once": scope.options.symmetric and scope.selection.contexts is None,
            "within": within,
            "scale": scope.options.scale,
            "here_total": here_total,
            "there_total": there_total,
            "min_pair_count": min_pair_count,
        }
        session.run("compare_pairs.keep_both", **blanks)
        return _ends(scope, blanks, *ranking_ends(limit, both_ends))


def _ends(scope: Scope, blanks: dict[str, Any], first: int | None, last: int) -> pa.Table:
    def ranked(end: dict[str, Sql], limit: int | None, least_absent: float | None) -> pa.Table:
        absent = {"with_absent": least_absent is not None, "least_absent": least_absent}
        return scope.session.table("compare_pairs.ranked", limit=limit, **absent, **end, **blanks)

    # Most pairs are absent from a small slice, and they all come after its typical ones.
    top = ranked(_FROM_TOP, first, None if first else 0)
    if first and (len(top) < first or top["log_likelihood"][-1].as_py() <= 0):
        top = ranked(_FROM_TOP, first, 0)
    if not last:
        return top
    for bar in _BARS:
        ((least, found),) = scope.session.rows(
            "compare_pairs.least_absent", least=bar, limit=last, **blanks
        )
        if found == last:
            break
    bottom, shown = ranked(_FROM_BOTTOM, last, least).to_pylist(), top.to_pylist()
    pairs = {(row["word"], row["context"]) for row in shown}
    shown += [row for row in reversed(bottom) if (row["word"], row["context"]) not in pairs]
    return pa.Table.from_pylist(shown, top.schema)
