"""Gives the matrix that a call asks for, as a stream of blocks of rows, with its --values."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from coocdb.counting.contexts import context_of
from coocdb.errors import OptionError, QueryError
from coocdb.matrices.blocks import for_each_cell, with_first_rows, with_values
from coocdb.matrices.stream import MatrixStream
from coocdb.matrices.weighting import as_binary, as_ppmi, as_tfidf, reweighed, with_margins
from coocdb.options.base import flag
from coocdb.options.query import PAIR_SHAPERS, MatrixOptions, ScopeOptions
from coocdb.queries.cells import document_term_matrix, word_matrix
from coocdb.queries.plan.counts import Counts, counts_of
from coocdb.queries.plan.scope import Scope, open_scope
from coocdb.runtime.arrays import to_numpy
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.counts import totals_of
from coocdb.storage.user_sql.statements import blaming, reading_relation

_CELLS_AT_A_TIME = 1 << 20


@contextmanager
def matrix_stream(
    session: Session, options: MatrixOptions, request: ScopeOptions, must_fit: bool = True
) -> Iterator[MatrixStream]:
    """Give the matrix of --sql, or else of the store's counts. Read it inside the `with`.

    With `must_fit`, a matrix of counts that is too large for memory is refused.
    """
    if options.sql is None:
        scope = open_scope(session, request)
        scope = scope.bootstrapped(options.bootstrap_seed, options.resample_by)
        with scope_matrix(scope, options, must_fit) as stream:
            yield replace(stream, settings=stream.settings | options.sampling)
        return
    if given := sorted(request.given):
        raise OptionError(f"--sql gives the cells itself: put {flag(given[0])} in the query")
    yield _weighted(session, _query_matrix(session, options.sql), options)


@contextmanager
def scope_matrix(
    scope: Scope, options: MatrixOptions, must_fit: bool = True
) -> Iterator[MatrixStream]:
    """Give the matrix of a scope's counts, as `matrix_stream` does."""
    # These values need sums of the matrix itself, so all its blocks will be in memory at once.
    has_own_sums = options.include_self and options.values not in ("count", "binary")
    must_fit = must_fit or has_own_sums or options.values == "tfidf"
    if options.rows == "documents":
        scope.request.refuse(
            *PAIR_SHAPERS, "close_gaps", because="rows of documents count no pairs"
        )
        yield _weighted(scope.session, document_term_matrix(scope, must_fit), options)
        return
    with counts_of(scope, write_cells=False) as counts:
        stream = word_matrix(counts, options.include_self, must_fit, options.min_pair_count)
        # Measures such as logDice take the words' frequencies from the index. In a matrix of units,
        # or one with --include-self, the row and column sums stand in for those.
        has_frequencies = stream.margins and "frequency" in context_of(scope.counting).sizes
        yield _weighted(scope.session, stream, options, counts if has_frequencies else None)


def _weighted(
    session: Session, stream: MatrixStream, options: MatrixOptions, counts: Counts | None = None
) -> MatrixStream:
    """Drop the cells below --min-pair-count, and turn the other counts into the --values."""
    if least := options.min_pair_count:
        if options.values not in ("count", "binary", "tfidf"):
            stream, margins = with_margins(stream)  # first, so that dropping changes no score
            stream = replace(stream, margins=margins)
        kept = reweighed(stream, lambda b, _: b.data * (b.data >= least), min_pair_count=least)
        stream = replace(kept, margins=stream.margins)
    match options.values:
        case "count":
            return stream
        case "binary":
            return as_binary(stream)
        case "ppmi":
            return as_ppmi(stream, options.smoothing, options.shift)
        case "tfidf":
            return as_tfidf(stream)
        case measure:
            return _as_measure(session, stream, measure, counts)


def _as_measure(
    session: Session, stream: MatrixStream, measure: str, counts: Counts | None
) -> MatrixStream:
    """Score the cells with `_scored`, the SQL macro that the views use.

    The words' frequencies come from `counts`. Without it, row and column sums take their place.
    """
    stream, margins = with_margins(stream)
    row_frequencies, column_frequencies, tokens = margins.rows, margins.columns, margins.total
    if counts:
        sides = counts.words.rows, counts.words.columns
        row_frequencies, column_frequencies = (to_numpy(side["frequency"]) for side in sides)
        _, tokens = totals_of(session, counts.index)

    def blocks() -> Iterator[csr_array]:
        for first, block in with_first_rows(stream.blocks):
            rows = slice(first, first + block.shape[0])
            table = {
                "count": block.data,
                "r": for_each_cell(block, margins.rows[rows]),
                "c": margins.columns[block.indices],
                "n": np.full(block.nnz, margins.total),
                "t": np.full(block.nnz, tokens),
                "f1": for_each_cell(block, row_frequencies[rows]),
                "f2": column_frequencies[block.indices],
            }
            cells = pa.table({name: np.asarray(each, float) for name, each in table.items()})
            values = session.table("matrix", measure=Sql(measure), cells=cells)
            yield with_values(block, to_numpy(values[0]).copy())

    settings = stream.settings | {"values": measure}
    return replace(stream, blocks=blocks(), settings=settings, margins=None)


def _query_matrix(session: Session, query: str) -> MatrixStream:
    """Make a matrix of a user's query, whose columns are a row label, a column label and a value.

    The labels are sorted, cells that come twice are added up, and NULL values are left out.
    """
    relation = reading_relation(session, query)
    if len(relation.columns) != 3:
        raise QueryError(
            "--sql must give three columns (row label, column label, value), "
            f"but this gives {len(relation.columns)}: {', '.join(relation.columns)}"
        )
    is_integer = str(relation.types[2]).endswith(("INT", "INTEGER", "BOOLEAN"))
    value_type = Sql("BIGINT" if is_integer else "DOUBLE")
    with blaming("--sql"):
        inner = Sql(f"(\n{relation.sql_query()}\n)")
        session.run("user_sql.keep_cells", query=inner, type=value_type)
    ((unlabelled, not_finite),) = session.rows("user_sql.faults")
    if unlabelled or not_finite:
        fault = "a NULL label" if unlabelled else "a value that is NaN or infinite"
        raise QueryError(f"--sql gives {fault} in {unlabelled or not_finite:,} rows")

    sides = {f"{side}s": Query("user_sql.labels", side=Sql(side)) for side in ("word", "context")}
    words, contexts = (
        session.table("user_sql.label_texts", labels=side)[0].to_pylist() for side in sides.values()
    )
    # The cells go into a table first, so that other statements may run between the blocks.
    session.run("user_sql.number_cells", type=value_type, **sides)
    settings = {"values": "count" if is_integer else "value", "rows": "query", "sql": query}
    return MatrixStream(
        words, contexts, _query_blocks(session, len(words), len(contexts)), settings
    )


def _query_blocks(session: Session, height: int, width: int) -> Iterator[csr_array]:
    first = 0
    for (last,) in [*session.rows("user_sql.page_ends", size=_CELLS_AT_A_TIME), (height,)]:
        cells: pa.Table = session.table("user_sql.page", first=first, last=last)
        rows, columns, values = map(to_numpy, cells.columns)
        offsets = np.searchsorted(rows, np.arange(first, last + 1)).astype(np.int32)
        yield csr_array((values.copy(), columns.copy(), offsets), (last - first, width))
        first = last
