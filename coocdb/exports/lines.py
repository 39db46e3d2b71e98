"""Builds the lines of text exports in Arrow, since a Python loop over millions of cells is slow."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.matrices.blocks import cell_rows, with_first_rows
from coocdb.runtime.parallel import threads

TEXT = pa.large_string()


def texts(values: Sequence[str] | NDArray[Any]) -> pa.Array:
    """Return the values as Arrow strings. Numbers get the fewest digits that read back exactly."""
    return pa.array(values, None if isinstance(values, np.ndarray) else TEXT).cast(TEXT)


def concatenated(*columns: pa.Array | str) -> pa.Buffer:
    """Join the columns row by row, and return the bytes of all rows. A `str` goes in every row."""
    pieces = (pa.scalar(each, TEXT) if isinstance(each, str) else each for each in (*columns, ""))
    rows = pc.binary_join_element_wise(*pieces)
    # Arrow keeps the strings end to end in one buffer, in which the last offset marks their end.
    _, offsets, data = rows.buffers()
    return data[: np.frombuffer(offsets, np.int64)[len(rows)]]


def cell_lines(
    blocks: Iterable[csr_array], rows: Sequence[str], columns: Sequence[str], ending: str = "\n"
) -> Iterator[tuple[int, pa.Buffer]]:
    """Yield each block's number of cells, and the bytes of a line for each of those cells.

    A line is the row's label, the column's label, the value and `ending`, with nothing between
    them, so the labels must bring their own separators.
    """
    row_texts, column_texts = texts(rows), texts(columns)

    def lines(numbered_block: tuple[int, csr_array]) -> tuple[int, pa.Buffer]:
        first, block = numbered_block
        labels = row_texts.take(cell_rows(block, first)), column_texts.take(block.indices)
        return block.nnz, concatenated(*labels, texts(block.data), ending)

    return threads().map(lines, (each for each in with_first_rows(blocks) if each[1].nnz))
