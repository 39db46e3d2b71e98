"""The matrix that a call's options describe, as a stream of blocks of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.errors import OptionError
from coocdb.matrices.blocks import for_each_cell, with_first_rows, with_values
from coocdb.matrices.stream import MatrixStream
from coocdb.matrices.weighting import as_binary, as_ppmi, as_tfidf, reweighed, with_margins
from coocdb.options.base import flag
from coocdb.options.query import PAIR_SHAPERS, MatrixOptions, ScopeOptions
from coocdb.queries.cells import document_term_matrix, word_matrix
from coocdb.queries.plan.scope import Counts, Scope
from coocdb.queries.query_matrix import query_matrix
from coocdb.runtime.arrays import numbers
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.tables.counts import totals_of


@contextmanager
def matrix_stream(
    session: Session, options: MatrixOptions, request: ScopeOptions, must_fit: bool = True
) -> Iterator[MatrixStream]:
    """Read the blocks inside the `with`. `must_fit` refuses a matrix too large for memory."""
    has_own_sums = options.include_self and options.values not in ("count", "binary")
    must_fit = must_fit or has_own_sums or options.values == "tfidf"
    if options.sql is not None:
        if given := sorted(request.given):
            raise OptionError(f"--sql gives the cells itself: put {flag(given[0])} in the query")
        yield _valued(session, query_matrix(session, options.sql), options, None)
        return
    scope = Scope(session, request)
    if options.rows == "documents":
        request.refuse(*PAIR_SHAPERS, "close_gaps", because="rows of documents count no pairs")
        yield _valued(session, document_term_matrix(scope, must_fit), options, None)
        return
    with scope.counts(pending=True) as counts:
        stream = word_matrix(counts, options.include_self, must_fit, options.min_pair_count)
        by_frequency = stream.margins and not scope.options.counts_units
        yield _valued(session, stream, options, counts if by_frequency else None)


def _valued(
    session: Session,
    stream: MatrixStream,
    options: MatrixOptions,
    counts: Counts | None,
) -> MatrixStream:
    if least := options.min_pair_count:
        if options.values not in ("count", "binary", "tfidf"):  # hidden cells change no score
            stream, margins = with_margins(stream)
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
            return _measured(session, stream, measure, counts)


def _measured(
    session: Session, stream: MatrixStream, measure: str, counts: Counts | None
) -> MatrixStream:
    """Score cells with the SQL of the views. Without `counts`, sums stand in for frequencies."""
    stream, margins = with_margins(stream)
    row_frequencies, column_frequencies = margins.rows, margins.columns
    tokens = margins.total
    if counts:
        sides = counts.selection.rows, counts.selection.columns
        row_frequencies, column_frequencies = (numbers(side["frequency"]) for side in sides)
        _, tokens = totals_of(session, counts.index)

    def blocks() -> Iterator[Any]:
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
            yield with_values(block, numbers(values[0]).copy())

    settings = stream.settings | {"values": measure}
    return replace(stream, blocks=blocks(), settings=settings, margins=None)
