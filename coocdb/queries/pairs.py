"""The top pairs of a whole index, and the scores of given ones."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from coocdb.counting.document_frequency import pair_document_frequencies
from coocdb.counting.rules import Rules, columns_for
from coocdb.options.query import Ranking
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import look_up
from coocdb.runtime.arrays import whole
from coocdb.runtime.engine import Sql
from coocdb.storage.statements import Query
from coocdb.storage.tables.documents import batches
from coocdb.storage.tables.layout import CELLS

_ROWS_AT_A_TIME = 1 << 16


def pairs(scope: Scope, by: Ranking | None, min_pair_count: float, limit: int | None) -> pa.Table:
    with pairs_reader(scope, by, min_pair_count, None, limit) as reader:
        return reader.read_all()


@contextmanager
def pairs_reader(
    scope: Scope,
    by: Ranking | None,
    min_pair_count: float,
    per_word: int | None,
    limit: int | None,
    min_documents: int | None = None,
) -> Iterator[pa.RecordBatchReader]:
    by, order = by or "count", scope.selection.order
    with scope.counts() as counts:
        name = "pairs.top" if per_word is None else "pairs.per_word"
        blanks = counts.blanks | {
            "cells": Sql(f"_cells_{counts.index.key}"),
            "by": Sql(by),
            "min_pair_count": min_pair_count,
            "order": order,
            "surer_first": by == "confidence" and order != "word",
            "per_word": per_word,
            "limit": limit,
        }
        if min_documents is not None:
            _keep_spread(scope, scope.rules(counts.pinned), min_documents)
            blanks["cells"] = Query("pairs.spread_cells", index=counts.index.key)
            blanks = {"pairs": Query(name, **blanks), "index": counts.index.key}
            name = "pairs.with_documents"
        with scope.session.reader(name, _ROWS_AT_A_TIME, **blanks) as reader:
            yield reader


def _keep_spread(scope: Scope, rules: Rules, min_documents: int) -> None:
    """Make a temporary table of the pairs that are found in enough documents."""
    session = scope.session
    read = batches(session, scope.documents, columns_for([rules]), "Counting")
    blocks = pair_document_frequencies(read, rules, session.resources).blocks()
    kept = (block[block.counts >= min_documents] for block in blocks)
    cells = (pa.record_batch([c.rows, c.columns, c.counts], schema=CELLS) for c in kept)
    found = pa.RecordBatchReader.from_batches(CELLS, cells)
    session.run("pairs.keep_spread", cells=found, symmetric=Sql(rules.options.symmetric))


def score(scope: Scope, given: pa.Table) -> pa.Table:
    """`given` has a `word` and a `context` in each row, as they were typed."""
    typed = pa.concat_arrays([whole(given["word"]), whole(given["context"])]).dictionary_encode()
    with scope.counts() as counts:
        found = look_up(
            scope.session, counts.index.words, typed.dictionary.to_pylist(), scope.spellings
        )
        both = found.select(["word", "id"]).take(typed.indices)
        words, contexts = both[: len(given)], both[len(given) :]
        columns = [words["word"], contexts["word"], words["id"], contexts["id"]]
        wanted = pa.table(columns, ["word", "context", "a", "b"])
        return scope.session.table("score", index=counts.index.key, pairs=wanted)
