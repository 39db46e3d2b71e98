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
    """R, C and N of what was counted, from before a selection hid anything."""

    rows: NDArray[np.float64]  # R for each row
    columns: NDArray[np.float64]  # C for each column
    total: float
    all_columns: NDArray[np.float64]  # C for every counted word: smoothing rescales over them all


@dataclass(frozen=True)
class MatrixStream:
    words: list[str]
    contexts: list[str]
    # Canonical and of full width, one after another from the first row to the last. Read once.
    blocks: Iterable[csr_array]
    # JSON values: "tokens" and "counting" (those options as dicts), "values", "rows", "where".
    settings: dict[str, Any] = field(default_factory=dict)
    margins: Margins | None = None  # where the values are plain counts
    frequencies: NDArray[np.int64] | None = None  # of the rows' words, where rows are words
    most_cells: int = 0  # where it is known, the room that the blocks may need

    def joined(self) -> csr_array:
        room = self.most_cells if fits_in_memory(self.most_cells) else 0
        return join_rows(self.blocks, (len(self.words), len(self.contexts)), room)
