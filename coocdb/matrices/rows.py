"""Dense arrays whose rows are vectors."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


def row_lengths(array: Floats) -> Floats:
    """Return the Euclidean length of each row."""
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", array, array))
    return lengths


def unit_rows(array: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays as it is."""
    lengths = row_lengths(array)[:, None]
    return array / np.where(lengths > 0, lengths, 1)


def vector_table(words: list[str], array: Floats) -> pa.Table:
    """Return a table of `word` and `vector`."""
    vectors = pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])
    return pa.table({"word": pa.array(words, pa.string()), "vector": vectors})
