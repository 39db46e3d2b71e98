"""A matrix that arrives a few rows at a time, so that it need not fit in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.matrices.blocks import join_rows
from coocdb.runtime.machine import fits_in_memory


@dataclass(frozen=True)
class Margins:
    """The sums of the whole count matrix, from before a selection hid any words.

    PMI divides by these, so a cell has the same PMI whichever other words are shown.
    """

    rows: NDArray[np.float64]  # the sum of each row that is shown
    columns: NDArray[np.float64]  # the sum of each column that is shown
    total: float
    all_columns: NDArray[np.float64]  # the sums of hidden columns too, which smoothing needs


@dataclass(frozen=True)
class MatrixStream:
    """A matrix's labels, and its cells as blocks of consecutive rows."""

    words: list[str]
    contexts: list[str]
    # The blocks are in row order, and each has all columns, sorted, with no zero or repeated
    # cell. They may come from a generator, so they can be read only once.
    blocks: Iterable[csr_array]
    # JSON values: "tokens" and "counting" (those options as dicts), "values", "rows", "where".
    settings: dict[str, Any] = field(default_factory=dict)
    margins: Margins | None = None  # given only if the values are plain counts
    frequencies: NDArray[np.int64] | None = None  # of each row's word; None for documents
    most_cells: int = 0  # an upper bound on the number of cells, or 0 if none is known

    def joined(self) -> csr_array:
        """Read all blocks into one matrix."""
        capacity = self.most_cells if fits_in_memory(self.most_cells) else 0
        return join_rows(self.blocks, (len(self.words), len(self.contexts)), capacity)
