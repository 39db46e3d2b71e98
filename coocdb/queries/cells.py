"""Stored cells and tokens become the rows of a matrix, in the selection's order."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.counting.counter import Triplets, Work, add_cells
from coocdb.counting.rules import stream_of
from coocdb.counting.sums.cells import EMPTY, Cells, count_sorted, pack, sum_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.indexing.recount import stored_work
from coocdb.matrices.blocks import with_values
from coocdb.matrices.stream import Margins, MatrixStream
from coocdb.options.index import CountingOptions
from coocdb.queries.plan.scope import Counts, Scope
from coocdb.runtime.arrays import Integers, numbers
from coocdb.runtime.machine import fits_in_memory, refuse_matrix
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import read
from coocdb.storage.tables.word_cache import UNKNOWN


def word_matrix(
    counts: Counts, include_self: bool, must_fit: bool, min_pair_count: float = 0
) -> MatrixStream:
    session, options = counts.session, counts.index.options
    rows, columns = counts.selection.rows, counts.selection.columns
    if must_fit:
        _refuse_too_many_cells(counts, min_pair_count)
    row_of, column_of = (places_of(s["id"], counts.scope.lexicon.size) for s in (rows, columns))
    ids = np.concatenate([numbers(rows["id"]), numbers(columns["id"])])
    ids = ids[ids != UNKNOWN]

    def placed(a: Integers, b: Integers, values: Integers) -> Triplets:
        if options.symmetric:
            a, b, values = np.append(a, b), np.append(b, a), np.append(values, values)
        return row_of.take(a), column_of.take(b), values

    tally = CellAccumulator(session.resources)
    bounds = (int(ids.min()), int(ids.max())) if len(ids) else (0, -1)
    add_cells(tally, counts.cells(*bounds), placed)
    if include_self:
        tally.add(_own_frequencies(rows, column_of, options))
    shape = len(rows), len(columns)
    most_cells = min(tally.cells, len(rows) * len(columns))
    return MatrixStream(
        words := rows["word"].to_pylist(),
        words if counts.selection.is_square else columns["word"].to_pylist(),
        _as_blocks(tally.blocks("Building the matrix"), shape, _divisor(options)),
        _settings(session, options, counts.options.where, "words"),
        None if include_self else _margins(counts),
        numbers(rows["frequency"]),
        most_cells,
    )


def document_term_matrix(scope: Scope, must_fit: bool) -> MatrixStream:
    session, documents, columns = scope.session, scope.documents, scope.select().columns
    cells = int(numbers(columns["documents"]).sum())
    if must_fit and not fits_in_memory(cells):
        refuse_matrix((len(documents), len(columns)), cells)
    column_of = places_of(columns["id"], scope.lexicon.size)
    work = stored_work(session, documents, [scope.rules()])
    return MatrixStream(
        read(session, documents, ["id"])["id"].to_pylist(),
        columns["word"].to_pylist(),
        session.resources.workers.map(partial(_document_rows, column_of, len(columns)), work),
        _settings(session, scope.options, scope.selection.where, "documents"),
        most_cells=cells,
    )


def _as_blocks(runs: Iterable[Cells], shape: tuple[int, int], divisor: int | None) -> Iterator[Any]:
    """Runs of whole rows as CSR blocks that leave out no row."""
    first = 0
    for run in runs:
        last = int(run[-1:].rows[0]) + 1
        yield _block(run, range(first, last), shape[1], divisor)
        first = last
    yield _block(EMPTY, range(first, shape[0]), shape[1], divisor)


def _block(run: Cells, rows: range, width: int, divisor: int | None) -> csr_array:
    starts = pack(np.arange(rows.start, rows.stop + 1), np.zeros(1, np.int32))
    offsets = np.searchsorted(run.keys, starts).astype(np.int32)
    values = run.counts / divisor if divisor else run.counts.astype(np.int64, copy=False)
    return csr_array((values, run.columns, offsets), (len(rows), width))


def _divisor(options: CountingOptions) -> int | None:
    return None if options.weighting == "none" else options.scale


def places_of(ids: pa.ChunkedArray, size: int) -> Integers:
    """For each id below `size`, its place among these, or -1. The id -1 has no place either."""
    places = np.full(size + 1, -1, np.int32)
    places[numbers(ids)] = np.arange(len(ids))
    places[-1] = -1
    return places


def _own_frequencies(rows: pa.Table, column_of: Integers, options: CountingOptions) -> Cells:
    own = numbers(rows["row_sum" if options.counts_units else "frequency"]) * options.scale
    keys = pack(np.arange(len(rows)), column_of[numbers(rows["id"])])
    return sum_cells(keys[keys >= 0], own[keys >= 0])


def _document_rows(column_of: Integers, width: int, work: Work) -> csr_array:
    documents, (rules,) = work
    stream = stream_of(documents, rules)
    block = term_counts(column_of.take(stream.counted), stream.document_offsets, width)
    return with_values(block, block.data.astype(np.int64))


def term_counts(columns: Integers, offsets: Integers, width: int) -> csr_array:
    """How often each column, other than -1, comes between each two offsets."""
    height, bits = len(offsets) - 1, width.bit_length()
    key_type = np.uint32 if height << bits < 1 << 32 else np.int64
    starts: NDArray[Any] = (np.arange(height + 1) << bits).astype(key_type)
    keys = np.repeat(starts[:-1], np.diff(offsets))
    np.bitwise_or(keys, columns, out=keys, dtype=keys.dtype, casting="unsafe")
    keys.sort()  # -1 goes to one end or the other
    first, last = keys.searchsorted(starts[[0, -1]])
    cells = count_sorted(keys[first:last])
    indptr = cells.keys.searchsorted(starts).astype(np.int32)
    indices = (cells.keys & (1 << bits) - 1).astype(np.int32)
    return csr_array((cells.counts, indices, indptr), (height, width))


def _margins(counts: Counts) -> Margins:
    sums = counts.session.table("index.margins", index=counts.index.key)

    def of(words: pa.Table, side: str) -> NDArray[np.float64]:
        by_id = np.zeros(counts.scope.lexicon.size + 1)  # the last serves UNKNOWN
        by_id[numbers(sums["id"])] = numbers(sums[side])
        return by_id.take(numbers(words["id"]))

    return Margins(
        of(counts.selection.rows, "r"),
        of(counts.selection.columns, "c"),
        sums["total"][0].as_py() if len(sums) else 0.0,
        np.sort(numbers(sums["c"])),
    )


def _settings(
    session: Session, options: CountingOptions, where: str | None, rows: str
) -> dict[str, Any]:
    return {
        "tokens": dict(vars(session.catalog.token_options)),
        "counting": options.as_json(),
        "values": "count",
        "rows": rows,
        "where": where,
    }


def _refuse_too_many_cells(counts: Counts, min_pair_count: float) -> None:
    index, rows, columns = counts.index, counts.selection.rows, counts.selection.columns
    sides = [(rows, columns), (columns, rows)][: 2 if index.options.symmetric else 1]
    stored = counts.pending.pairs.cells if counts.pending else index.base_cells + index.delta_cells
    if fits_in_memory(min(len(rows) * len(columns), stored * len(sides))):
        return
    counts.settle()
    cells = sum(
        counts.session.rows(
            "index.stored_rows_between",
            index=index.key,
            first=first,
            second=second,
            min_pair_count=min_pair_count,
        )[0][0]
        for first, second in sides
    )
    if not fits_in_memory(cells):
        refuse_matrix((len(rows), len(columns)), cells)
