"""One word's contexts: in a slice, in each of several groups, or in two slices compared."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.counting.document_frequency import row_document_frequencies
from coocdb.counting.row_counts import RowCounts
from coocdb.counting.rules import Rules
from coocdb.counting.sums.cells import Cells, pack, row_sums
from coocdb.errors import notify
from coocdb.indexing.recount import grouped_work, recount_row
from coocdb.options.query import ALL, WORD_CHOOSERS, Ranking
from coocdb.queries.compare import other_slice, ranking_ends
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import Selection
from coocdb.queries.plan.typed_words import Word
from coocdb.runtime.arrays import numbers
from coocdb.runtime.engine import Sql
from coocdb.runtime.progress import track
from coocdb.storage.statements import Query
from coocdb.storage.tables.documents import NONE, Documents

_FEW_GROUPS = 20


def collocates(
    scope: Scope,
    typed: str,
    by: Ranking | None,
    min_pair_count: float,
    group_by: str | None,
    limit: int | None,
    min_documents: int | None = None,
) -> pa.Table:
    session, word = scope.session, scope.word(typed)
    order = {"by": Sql(by or "logdice"), "min_pair_count": min_pair_count}
    if group_by is None and min_documents is None and scope.is_stored:
        with scope.counts() as counts:
            contexts: Sql | Query = Sql(f"_margins_{counts.index.key}")
            if scope.request.gives(*WORD_CHOOSERS, "contexts"):
                contexts = Query("collocates.selected_contexts", **counts.blanks)
            elif scope.selection.hide:
                hidden = scope.hidden.table
                contexts = Query(
                    "collocates.unhidden_contexts", index=counts.index.key, hidden=hidden
                )
            blanks = {"index": counts.index.key, "contexts": contexts, **order}
            return session.table("collocates.stored", word=word.id, limit=limit, **blanks)
    values, groups = (None, [scope.documents]) if group_by is None else scope.groups(group_by)
    cells = _cells(scope, word, groups, min_documents=min_documents)
    rows = session.table(
        "collocates.recounted",
        spellings=scope.lexicon.table,
        word=word.text,
        cells=cells,
        limit=limit,
        **order,
    )
    if values is None:
        return rows.drop_columns("group")
    return rows.set_column(0, "group", values.take(rows["group"]))


def trend(scope: Scope, typed: str, typed_contexts: Sequence[str], group_by: str) -> pa.Table:
    """A row for each group and context."""
    word, contexts = scope.word(typed), [scope.word(each) for each in typed_contexts]
    values, groups = scope.groups(group_by)
    places = np.repeat(np.arange(len(groups)), len(contexts))
    points = {
        "group": places,
        "id": np.tile([each.id for each in contexts], len(groups)).astype(np.int32),
        "context": pa.array([each.text for each in contexts] * len(groups), pa.string()),
        "tokens": np.array([group.tokens for group in groups], np.int64)[places],
    }
    cells = _cells(scope, word, groups, named=contexts)
    rows = scope.session.table("trend", points=pa.table(points), cells=cells)
    return rows.set_column(0, "group", values.take(rows["group"]))


def compare(
    scope: Scope,
    typed: str,
    against: str | None,
    min_pair_count: float,
    limit: int | None,
    both_ends: bool,
) -> pa.Table:
    session, word = scope.session, scope.word(typed)
    slices = [scope.documents, other_slice(scope, against)]
    # Both slices must show the same contexts, or a hidden one would pass for an absent one.
    selection = scope.select(Documents.union(slices)) if scope.selection.hides_cells else None
    counts = _focused(scope, word, slices, scope.rules(selection, (word,)))
    sums = counts.row_sum.at(pack(np.arange(2), np.zeros(2, int)))
    totals = (sums / scope.options.scale).tolist()
    others = "do not match --where" if against is None else "match --against"
    for total, which in zip(totals, ("match --where", others), strict=True):
        if not total:
            notify(f"{word.text!r} has no contexts in the documents that {which}")
    first, last = ranking_ends(limit, both_ends)
    return session.table(
        "compare",
        spellings=scope.lexicon.table,
        cells=_with_margins(scope, word, counts, _among(counts.cells, selection)),
        here_total=totals[0],
        there_total=totals[1],
        min_pair_count=min_pair_count,
        first=first,
        last=last,
    )


def _cells(
    scope: Scope,
    word: Word,
    groups: Sequence[Documents],
    named: Sequence[Word] | None = None,
    min_documents: int | None = None,
) -> pa.Table:
    """The word's cells in each group, with the named contexts or else with the selected ones."""
    options = scope.selection

    def counted(groups: Sequence[Documents], selection: Selection | None) -> pa.Table:
        rules = scope.rules(selection, (word, *(named or ())))
        counts = _focused(scope, word, groups, rules, options.rank_by == "tfidf")
        if named is not None:
            shown = counts.cells[np.isin(counts.cells.columns, [each.id for each in named])]
        elif selection:
            shown = _among(counts.cells, selection)
        elif options.contexts == ALL:
            shown = _visible(scope, counts.cells)
        else:
            shown = _among_top_words(scope, counts, groups)
        if min_documents is None:
            return _with_margins(scope, word, counts, shown)
        work = grouped_work(scope.session, scope.holders(groups, [word.id]), rules)
        found = row_document_frequencies(work, rules, word.id, scope.session.resources).at(
            shown.keys
        )
        cells = _with_margins(scope, word, counts, shown)
        cells = cells.add_column(3, "documents", pa.array(found, pa.int64()))
        return cells.filter(found >= min_documents)

    if not (scope.closes_gaps and groups):
        listed = options.words if options.contexts is None else options.contexts
        is_listed = listed not in (None, ALL) and named is None
        return counted(groups, scope.select() if is_listed else None)
    # Each group takes out other words, and so is counted by rules of its own.
    tables = [
        counted([g], scope.select(g)) for g in track(groups, "Groups", len(groups), lambda _: 1)
    ]
    places = np.repeat(np.arange(len(groups)), [len(table) for table in tables])
    return pa.concat_tables(tables).set_column(0, "group", pa.array(places))


def _focused(
    scope: Scope,
    word: Word,
    groups: Sequence[Documents],
    rules: Rules,
    with_documents: bool = False,
) -> RowCounts:
    """A pattern changes only the documents that hold it, so only they are counted with it."""
    counted = partial(recount_row, scope.session, word=word.id, with_documents=with_documents)
    if len(groups) > _FEW_GROUPS:  # those without the word have no cells, and need no margins
        holders = scope.holders(groups, [word.id])
        groups = [group if len(held) else NONE for group, held in zip(groups, holders, strict=True)]
    if not scope.pattern_terms:
        return counted(groups, rules)
    holders, plain = scope.holders(groups, scope.pattern_terms), scope.without_patterns(rules)
    before, after = counted(holders, plain), counted(holders, rules)
    is_all = len(groups) == 1 and len(groups[0]) == scope.session.catalog.documents
    if is_all and scope.is_whole_index and word.id in scope.pattern_terms:
        return _stored_margins(scope, before).changed(before, after)
    return counted(groups, plain).changed(before, after)


def _stored_margins(scope: Scope, counts: RowCounts) -> RowCounts:
    """The counts of one word, with the margins of the whole index."""
    words = scope.session.table("index.statistics", index=scope.stored.key)
    ids = numbers(words["id"]).astype(np.int64)
    sums = {name: Cells(ids, numbers(words[name])) for name in words.column_names[1:]}
    sums = {name: run[run.counts != 0] for name, run in sums.items()}
    total = scope.stored.units if scope.options.counts_units else sums["column_sum"].counts.sum()
    return replace(counts, **sums, total=Cells(np.zeros(1, np.int64), np.array([total])))


def _visible(scope: Scope, cells: Cells) -> Cells:
    return cells[~np.isin(cells.columns, scope.hidden.ids)] if scope.selection.hide else cells


def _among(cells: Cells, selection: Selection | None) -> Cells:
    return cells[np.isin(cells.columns, numbers(selection.columns["id"]))] if selection else cells


def _among_top_words(scope: Scope, counts: RowCounts, groups: Sequence[Documents]) -> Cells:
    """The cells whose contexts pass --min-count and --max-words in their own group."""
    options, cells, words = scope.selection, _visible(scope, counts.cells), counts.frequency
    least = options.min_count or 0
    if options.max_words is None:
        return cells[words.at(cells.keys) >= least]
    words = _visible(scope, words[words.counts >= least])
    candidates = {
        "group": words.rows,
        "id": words.columns,
        "frequency": words.counts,
        "documents": counts.documents.at(words.keys),
        "all_documents": np.array([len(group) for group in groups], np.int64)[words.rows],
    }
    top = scope.session.table(
        "selection.top_of_groups",
        spellings=scope.lexicon.table,
        words=pa.table(candidates),
        rank_by=options.rank_by,
        max_words=options.max_words,
    )
    return cells[np.isin(cells.keys, pack(numbers(top["group"]), numbers(top["id"])))]


def _with_margins(scope: Scope, word: Word, counts: RowCounts, cells: Cells) -> pa.Table:
    """Cells as the macro `_scored` takes them, after their `group` and their context's `id`."""
    options, groups = scope.options, cells.rows
    of_group = pack(groups, np.zeros(1, int))
    r, c = counts.row_sum.at(of_group), counts.column_sum.at(cells.keys)
    f1, f2, t = r, c, counts.total.at(of_group)
    if not options.counts_units:
        t = row_sums(counts.frequency).at(of_group)
        f1 = counts.frequency.at(pack(groups, np.array([word.id])))
        f2 = counts.frequency.at(cells.keys)
    stored = cells.counts.astype(np.int64)
    sums = {"r": r, "c": c, "n": counts.total.at(of_group)}
    return pa.table(
        {
            "group": groups,
            "id": cells.columns,
            "count": stored if options.weighting == "none" else stored / options.scale,
            **{name: each / options.scale for name, each in sums.items()},
            "t": t.astype(float),
            "f1": f1.astype(float),
            "f2": f2.astype(float),
        }
    )
