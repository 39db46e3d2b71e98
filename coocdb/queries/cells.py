"""Builds matrices of plain counts: words by contexts, and documents by words."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.counting.contexts import context_of
from coocdb.counting.counter import Triplets, Work, add_cells
from coocdb.counting.rules import stream_of
from coocdb.counting.sums.cells import EMPTY, Cells, count_sorted, pack, sum_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.indexing.recount import stored_work
from coocdb.matrices.blocks import with_values
from coocdb.matrices.stream import Margins, MatrixStream
from coocdb.options.index import CountingOptions
from coocdb.queries.plan.counts import Counts
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import positions_by_id, select_words
from coocdb.runtime.arrays import Integers, to_numpy
from coocdb.runtime.machine import fits_in_memory, refuse_matrix
from coocdb.storage.tables.documents import read


def word_matrix(
    counts: Counts, include_self: bool, must_fit: bool, min_pair_count: float = 0
) -> MatrixStream:
    """Return the counts of the selected words with the selected contexts."""
    scope, selected = counts.scope, counts.words
    rows, columns = selected.rows, selected.columns
    if must_fit:
        _refuse_too_many_cells(counts, min_pair_count)
    row_of, column_of = (positions_by_id(scope, to_numpy(side["id"])) for side in (rows, columns))

    def in_matrix(a: Integers, b: Integers, values: Integers) -> Triplets:
        if scope.counting.symmetric:  # then only one triangle is stored
            a, b, values = np.append(a, b), np.append(b, a), np.append(values, values)
        return row_of.take(a), column_of.take(b), values

    cells, ids = CellAccumulator(scope.session.resources), selected.ids
    bounds = (int(ids.min()), int(ids.max())) if len(ids) else (0, -1)
    add_cells(cells, counts.cells(*bounds), in_matrix)
    if include_self:
        cells.add(_own_frequencies(rows, column_of, scope.counting))
    most_cells = min(cells.cells, len(rows) * len(columns))
    return MatrixStream(
        words := rows["word"].to_pylist(),
        words if selected.is_square else columns["word"].to_pylist(),
        _as_csr(cells.blocks("Building the matrix"), len(rows), len(columns), scope.counting),
        _settings(scope, "words"),
        None if include_self else _margins(counts),
        to_numpy(rows["frequency"]),
        most_cells,
    )


def document_term_matrix(scope: Scope, must_fit: bool) -> MatrixStream:
    """Return how often each selected word occurs in each of the scope's documents."""
    session, documents, columns = scope.session, scope.documents, select_words(scope).columns
    cells = int(to_numpy(columns["documents"]).sum())
    if must_fit and not fits_in_memory(cells):
        refuse_matrix((len(documents), len(columns)), cells)
    column_of = positions_by_id(scope, to_numpy(columns["id"]))
    work = stored_work(session, documents, [scope.rules])
    return MatrixStream(
        read(session, documents, ["id"])["id"].to_pylist(),
        columns["word"].to_pylist(),
        session.resources.workers.map(partial(_document_rows, column_of, len(columns)), work),
        _settings(scope, "documents"),
        most_cells=cells,
    )


def _as_csr(
    blocks: Iterable[Cells], height: int, width: int, counting: CountingOptions
) -> Iterator[csr_array]:
    """Turn sorted blocks of whole rows into CSR blocks, which also include the empty rows."""

    def block_of(cells: Cells, first: int, stop: int) -> csr_array:
        starts = pack(np.arange(first, stop + 1), np.zeros(1, np.int32))
        offsets = np.searchsorted(cells.keys, starts).astype(np.int32)
        values: NDArray[Any] = cells.counts.astype(np.int64, copy=False)
        if counting.weighting != "none":  # weights are stored as integers, times a scale
            values = values / counting.scale
        return csr_array((values, cells.columns, offsets), (stop - first, width))

    first = 0
    for cells in blocks:
        stop = int(cells[-1:].rows[0]) + 1
        yield block_of(cells, first, stop)
        first = stop
    yield block_of(EMPTY, first, height)


def _own_frequencies(rows: pa.Table, column_of: Integers, options: CountingOptions) -> Cells:
    """Return the cells that --include-self adds: each word's frequency, in its own column."""
    own = to_numpy(rows[context_of(options).sizes[0]]) * options.scale
    keys = pack(np.arange(len(rows)), column_of[to_numpy(rows["id"])])
    return sum_cells(keys[keys >= 0], own[keys >= 0])


def _document_rows(column_of: Integers, width: int, work: Work) -> csr_array:
    documents, (rules,) = work
    stream = stream_of(documents, rules)
    block = term_counts(column_of.take(stream.counted), stream.document_offsets, width)
    return with_values(block, block.data.astype(np.int64))


def term_counts(columns: Integers, offsets: Integers, width: int) -> csr_array:
    """Count the tokens between each two offsets into a row. A token is a column, or else -1."""
    # Each token becomes one key, its row above its column, so that one sort groups equal cells.
    height, bits = len(offsets) - 1, width.bit_length()
    key_type = np.uint32 if height << bits < 1 << 32 else np.int64
    starts: NDArray[Any] = (np.arange(height + 1) << bits).astype(key_type)
    keys = np.repeat(starts[:-1], np.diff(offsets))
    np.bitwise_or(keys, columns, out=keys, dtype=keys.dtype, casting="unsafe")
    # The column -1 sets all the bits of a key. Such keys sort after all rows if the type is
    # unsigned, and before them if it is signed, so both ends are cut off.
    keys.sort()
    first, last = keys.searchsorted(starts[[0, -1]])
    cells = count_sorted(keys[first:last])
    indptr = cells.keys.searchsorted(starts).astype(np.int32)
    indices = (cells.keys & (1 << bits) - 1).astype(np.int32)
    return csr_array((cells.counts, indices, indptr), (height, width))


def _margins(counts: Counts) -> Margins:
    """Return the selected words' row and column sums in the whole index, and its total."""
    sums = counts.scope.session.table("index.margins", index=counts.index.key)

    def of(words: pa.Table, side: str) -> NDArray[np.float64]:
        by_id = np.zeros(counts.scope.lexicon.size + 1)  # the last entry serves the id UNKNOWN
        by_id[to_numpy(sums["id"])] = to_numpy(sums[side])
        return by_id.take(to_numpy(words["id"]))

    return Margins(
        of(counts.words.rows, "r"),
        of(counts.words.columns, "c"),
        sums["total"][0].as_py() if len(sums) else 0.0,
        np.sort(to_numpy(sums["c"])),
    )


def _settings(scope: Scope, rows: str) -> dict[str, Any]:
    """Return the record of how a matrix was made, which is saved with it."""
    return {
        "tokens": scope.session.catalog.token_options.as_json(),
        "counting": scope.counting.as_json(),
        "values": "count",
        "rows": rows,
        "where": scope.selection.where,
    }


def _refuse_too_many_cells(counts: Counts, min_pair_count: float) -> None:
    """Raise an error if the selected cells would not fit in memory."""
    index, rows, columns = counts.index, counts.words.rows, counts.words.columns
    # A symmetric index stores one triangle, so a stored cell may give two cells of the matrix.
    sides = [(rows, columns), (columns, rows)][: 2 if index.options.symmetric else 1]
    stored = (
        counts.unwritten.pairs.cells if counts.unwritten else index.base_cells + index.delta_cells
    )
    if fits_in_memory(min(len(rows) * len(columns), stored * len(sides))):
        return
    counts.write()  # that was an upper bound, and the exact number takes a statement
    cells = sum(
        counts.scope.session.rows(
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
