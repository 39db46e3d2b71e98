"""Ranks all pairs of an index for `pairs`, and looks up given ones for `score`."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from coocdb.counting.by_document import pair_document_frequencies
from coocdb.counting.rules import Rules
from coocdb.options.query import Ranking, Resampling
from coocdb.queries.intervals import with_pair_intervals
from coocdb.queries.plan.counts import counts_of
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import look_up_typed, pair_rules
from coocdb.runtime.arrays import to_numpy, whole
from coocdb.runtime.engine import Sql
from coocdb.storage.statements import Query
from coocdb.storage.tables.layout import CELLS

_ROWS_AT_A_TIME = 1 << 16


@contextmanager
def pairs_reader(
    scope: Scope,
    by: Ranking | None,
    min_pair_count: float,
    per_word: int | None,
    limit: int | None,
    min_documents: int | None = None,
) -> Iterator[pa.RecordBatchReader]:
    """Give a reader of the best pairs, or with `per_word` of each word's best contexts."""
    by, order = by or "count", scope.selection.order
    with counts_of(scope) as counts:
        statement, index = "pairs.top" if per_word is None else "pairs.per_word", counts.index.key
        placeholders = counts.placeholders | {
            "cells": Sql(f"_cells_{index}"),
            "by": Sql(by),
            "min_pair_count": min_pair_count,
            "order": order,
            "by_confidence": by == "confidence" and order != "word",
            "per_word": per_word,
            "limit": limit,
        }
        if min_documents is not None:
            _keep_document_frequencies(scope, pair_rules(scope, counts.kept_words), min_documents)
            placeholders["cells"] = Query("pairs.cells_in_enough_documents", index=index)
            placeholders = {"pairs": Query(statement, **placeholders), "index": index}
            statement = "pairs.with_documents"
        with scope.session.reader(statement, _ROWS_AT_A_TIME, **placeholders) as reader:
            yield reader


def _keep_document_frequencies(scope: Scope, rules: Rules, min_documents: int) -> None:
    """Make a temporary table of the pairs that occur in enough documents, and in how many."""
    session, batches = scope.session, scope.read(scope.documents, rules)
    blocks = pair_document_frequencies(batches, rules, session.resources).blocks()
    kept = (block[block.counts >= min_documents] for block in blocks)
    rows = (pa.record_batch([c.rows, c.columns, c.counts], schema=CELLS) for c in kept)
    cells, symmetric = pa.RecordBatchReader.from_batches(CELLS, rows), rules.options.symmetric
    session.run("pairs.keep_document_frequencies", cells=cells, symmetric=Sql(symmetric))


def score(
    scope: Scope, given: pa.Table, by: Ranking | None = None, resampling: Resampling | None = None
) -> pa.Table:
    """Return the count and measures of each row of `given`: a typed `word` and `context`."""
    typed = pa.concat_arrays([whole(given["word"]), whole(given["context"])]).dictionary_encode()
    with counts_of(scope) as counts:
        found = look_up_typed(scope, counts.index.words, typed.dictionary.to_pylist())
        both = found.select(["word", "id"]).take(typed.indices)
        words, contexts = both[: len(given)], both[len(given) :]
        columns = [words["word"], contexts["word"], words["id"], contexts["id"]]
        wanted = pa.table(columns, ["word", "context", "a", "b"])
        rows = scope.session.table("score", index=counts.index.key, pairs=wanted)
    if not resampling:
        return rows
    ids = to_numpy(wanted["a"]), to_numpy(wanted["b"])
    return with_pair_intervals(scope, resampling, rows, *ids, by or "logdice")
