"""Ranks one word's contexts: all together for `collocates`, and by relation for `sketch`."""

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.dependencies import links_of
from coocdb.counting.rules import stream_of
from coocdb.counting.terms import beside_tokens
from coocdb.options.query import WORD_CHOOSERS, Ranking, Resampling
from coocdb.queries.intervals import with_pair_intervals
from coocdb.queries.plan.row import row_table, with_group_values
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import select_words
from coocdb.runtime.arrays import whole
from coocdb.runtime.engine import Sql
from coocdb.storage.statements import Query
from coocdb.storage.tables.documents import Documents

_LINKS = pa.schema({"relation": pa.string(), "is_head": pa.bool_(), "id": pa.int32()})


def collocates(
    scope: Scope,
    typed: str,
    by: Ranking | None,
    min_pair_count: float,
    group_by: str | None,
    limit: int | None,
    min_documents: int | None = None,
    resampling: Resampling | None = None,
) -> pa.Table:
    """Return the word's contexts with their counts and measures, the best first."""
    scope = scope.about(typed)
    session, word, measure = scope.session, scope.terms[typed], by or "logdice"
    ranking = {"by": Sql(measure), "min_pair_count": min_pair_count, "limit": limit}

    def with_intervals(rows: pa.Table, groups: list[Documents] | None = None) -> pa.Table:
        if not resampling:
            return rows
        pairs = np.full(len(rows), word.id), scope.lexicon.find(whole(rows["context"]))
        return with_pair_intervals(scope, resampling, rows, *pairs, measure, groups)

    if scope.is_stored and group_by is None and min_documents is None:
        stored = {"index": scope.index.key, "contexts": _stored_contexts(scope)}
        return with_intervals(session.table("collocates.stored", word=word.id, **stored, **ranking))
    values, groups = scope.groups(group_by)
    cells = row_table(scope, word, groups, min_documents=min_documents)
    counted = {"cells": cells, "spellings": scope.lexicon.table}
    rows = session.table("collocates.recounted", word=word.text, **counted, **ranking)
    return with_group_values(with_intervals(rows, groups), values)


def _stored_contexts(scope: Scope) -> Sql | Query:
    """Return a table of the index's words that may be shown as contexts, with their margins."""
    index = scope.index.key
    if scope.request.gives(*WORD_CHOOSERS, "contexts") and scope.selection.hides_cells:
        columns = select_words(scope).columns
        return Query("collocates.selected_contexts", index=index, columns=columns)
    if scope.selection.hide:
        return Query("collocates.unhidden_contexts", index=index, hidden=scope.hidden.table)
    return Sql(f"_margins_{index}")


def sketch(scope: Scope, typed: str, min_pair_count: float, limit: int | None) -> pa.Table:
    """Return the word's best partners in each relation. The scope must count dependency links."""
    scope = scope.about(typed)
    session, word, rules = scope.session, scope.terms[typed], scope.rules

    def links_in(batch: pa.Table) -> pa.Table:
        stream = stream_of(batch, rules)
        links = links_of(stream, rules.options.direction)
        own = np.flatnonzero(stream.words[links.words] == word.id)
        contexts, dependents = links.contexts[own], links.dependents[own]
        relations = beside_tokens(batch, "relations").take(stream.tokens_at(dependents)[0])
        return pa.table([relations, contexts == dependents, stream.contexts[contexts]], _LINKS)

    batches = scope.read(Documents.union(scope.documents_with(word)), rules)
    links = [_LINKS.empty_table(), *session.resources.workers.map(links_in, batches)]
    return session.table(
        "sketch",
        links=pa.concat_tables(links),
        contexts=select_words(scope).columns,
        min_pair_count=min_pair_count,
        limit=limit,
    )
