"""Counts one word's row of the matrix in each of several groups of documents.

`collocates`, `trend` and `compare` use this where no index has the counts. Only the tokens around
the word are paired, which is much quicker than counting a whole matrix for each group. In the
`Cells` here, a row is a group's position in the list of groups, and a column is a context's id.

A group is the documents that share a value of --group-by, or one side of a comparison. The whole
row is counted first, and only then cut down to the contexts that the answer shows. Those are:

- the ones that the question itself names, as `trend oil price` does; or else
- the ones that --contexts or --words lists, which are the same in every group; or else
- with `--contexts all`, all but those of --hide; or else
- the ones that pass --min-count and --max-words within their own group.

--close-gaps is the exception. It takes the unselected words out of the text before pairing.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.counting.by_document import row_document_frequencies
from coocdb.counting.row_counts import RowCounts
from coocdb.counting.rules import Rules
from coocdb.counting.sums.cells import Cells, pack
from coocdb.indexing.recount import grouped_work, recount_row
from coocdb.options.query import ALL
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import SelectedWords, pair_rules, select_words
from coocdb.queries.plan.typed_words import QueryTerm
from coocdb.runtime.arrays import to_numpy
from coocdb.runtime.progress import track
from coocdb.storage.tables.documents import NONE, Documents

_FEW_GROUPS = 20  # with more, it pays to find and skip the groups that lack the word


def row_table(
    scope: Scope,
    word: QueryTerm,
    groups: Sequence[Documents],
    contexts: Sequence[QueryTerm] | None = None,
    min_documents: int | None = None,
) -> pa.Table:
    """Return the word's pairs in each group, with these `contexts` or else the selected ones.

    The columns are those of `with_margins`, and also `documents` if `min_documents` is given.
    """
    options = scope.selection

    def count(groups: Sequence[Documents], selected: SelectedWords | None) -> pa.Table:
        rules = pair_rules(scope, selected, keep=[word, *(contexts or ())])
        needs_idf = options.rank_by == "tfidf"
        counts = count_row(scope, word, groups, rules, with_documents=needs_idf)
        # These are the four cases at the top of this file.
        if contexts is not None:
            shown = counts.cells[np.isin(counts.cells.columns, [each.id for each in contexts])]
        elif selected:
            shown = only_selected(counts.cells, selected)
        elif options.contexts == ALL:
            shown = _without_hidden(scope, counts.cells)
        else:
            shown = _only_top_words(scope, counts, groups)
        table = with_margins(scope, word, counts, shown)
        if min_documents is None:
            return table
        work = grouped_work(scope.session, scope.narrow_groups(groups, [word.id]), rules)
        frequencies = row_document_frequencies(work, rules, word.id, scope.session.resources)
        documents = frequencies.at(shown.keys)
        table = table.add_column(3, "documents", pa.array(documents, pa.int64()))
        return table.filter(documents >= min_documents)

    if not (scope.closes_gaps and groups):
        # Listed words are the same in every group. Top words are chosen in each, by `count`.
        listed = options.words if options.contexts is None else options.contexts
        is_listed = listed not in (None, ALL) and contexts is None
        return count(groups, select_words(scope) if is_listed else None)
    # With --close-gaps, each group takes out its own unselected words, so each is counted apart.
    tracked = track(groups, "Groups", len(groups), lambda _: 1)
    tables = [count([group], select_words(scope, group)) for group in tracked]
    positions = np.repeat(np.arange(len(groups)), [len(table) for table in tables])
    return pa.concat_tables(tables).set_column(0, "group", pa.array(positions))


def count_row(
    scope: Scope,
    word: QueryTerm,
    groups: Sequence[Documents],
    rules: Rules,
    with_documents: bool = False,
) -> RowCounts:
    """Count the word's cells in each group, and the margins that score them.

    `with_documents` also counts how many documents hold each single word, as TF-IDF needs.
    """
    count = partial(recount_row, scope.session, word=word.id, with_documents=with_documents)
    if len(groups) > _FEW_GROUPS:
        narrowed = scope.narrow_groups(groups, [word.id])
        groups = [each if len(some) else NONE for each, some in zip(groups, narrowed, strict=True)]
    if not scope.patterns:
        return count(groups, rules)
    # Matching patterns is slow, and changes only the documents that contain them. So the result is
    # all documents counted without patterns, minus those documents without, plus them with.
    matching, plain = scope.narrow_groups(groups, [*scope.patterns]), scope.without_patterns(rules)
    before, after = count(matching, plain), count(matching, rules)
    is_whole_store = len(groups) == 1 and len(groups[0]) == scope.session.catalog.documents
    if is_whole_store and scope.counts_like_index and word.id in scope.patterns:
        # A pattern has pairs only where it matches, so the other documents add only margins.
        return _with_stored_margins(scope, before).changed(before, after)
    return count(groups, plain).changed(before, after)


def only_selected(cells: Cells, selected: SelectedWords | None) -> Cells:
    """Keep the cells whose contexts are selected. `None` selects all."""
    return cells[np.isin(cells.columns, to_numpy(selected.columns["id"]))] if selected else cells


def with_margins(scope: Scope, word: QueryTerm, counts: RowCounts, cells: Cells) -> pa.Table:
    """Return each cell's `group`, context `id` and `count`, and what `_scored` needs."""
    # Weighted counts are kept as whole multiples of 1 / scale.
    counting, scaled = scope.counting, cells.counts.astype(np.int64)
    count = scaled if counting.weighting == "none" else scaled / counting.scale
    margins = counts.margins(scope.rules.context, word.id, cells)
    return pa.table({"group": cells.rows, "id": cells.columns, "count": count, **margins})


def with_group_values(rows: pa.Table, values: pa.Array | None) -> pa.Table:
    """Replace the positions in the column `group` with the groups' values, or else drop it."""
    if values is None:
        return rows.drop_columns("group")
    return rows.set_column(0, "group", values.take(rows["group"]))


def _with_stored_margins(scope: Scope, counts: RowCounts) -> RowCounts:
    """Give these counts the margins of the stored index, which saves reading every document."""
    words = scope.session.table("index.statistics", index=scope.index.key)
    ids = to_numpy(words["id"]).astype(np.int64)
    sums = {name: Cells(ids, to_numpy(words[name])) for name in words.column_names[1:]}
    sums = {name: cells[cells.counts != 0] for name, cells in sums.items()}
    total = scope.rules.context.total(scope.index.units, sums["column_sum"].counts)
    return replace(counts, **sums, total=Cells(np.zeros(1, np.int64), np.array([total])))


def _without_hidden(scope: Scope, cells: Cells) -> Cells:
    return cells[~np.isin(cells.columns, scope.hidden.ids)] if scope.selection.hide else cells


def _only_top_words(scope: Scope, counts: RowCounts, groups: Sequence[Documents]) -> Cells:
    """Keep the cells whose contexts pass --min-count and --max-words within their own group."""
    options, min_count = scope.selection, scope.selection.min_count or 0
    cells, frequency = _without_hidden(scope, counts.cells), counts.frequency
    if options.max_words is None:
        return cells[frequency.at(cells.keys) >= min_count]
    frequency = _without_hidden(scope, frequency[frequency.counts >= min_count])
    candidates = {
        "group": frequency.rows,
        "id": frequency.columns,
        "frequency": frequency.counts,
        "documents": counts.documents.at(frequency.keys),
        "all_documents": np.array([len(group) for group in groups], np.int64)[frequency.rows],
    }
    top = scope.session.table(
        "selection.top_of_groups",
        spellings=scope.lexicon.table,
        words=pa.table(candidates),
        rank_by=options.rank_by,
        max_words=options.max_words,
    )
    return cells[np.isin(cells.keys, pack(to_numpy(top["group"]), to_numpy(top["id"])))]
