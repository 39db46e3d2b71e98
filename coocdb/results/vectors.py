"""A dense vector for each word."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike, NDArray

from coocdb.errors import OptionError
from coocdb.matrices.rows import Floats, vector_table
from coocdb.options.arguments import checked_words
from coocdb.options.base import FilePath
from coocdb.results.labelled_rows import SHOWN, LabelledRows, checked_array
from coocdb.runtime.extras import require

_WORDS_IN_A_PLOT = 60


class Vectors(LabelledRows):
    """`array` has a row for each of `words`; `settings` says how they were made."""

    def __init__(
        self,
        array: ArrayLike,
        words: Iterable[str],
        singular_values: ArrayLike | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(words, settings)
        given = checked_array(array, "vectors")
        self.array: Floats = np.ascontiguousarray(given, np.result_type(given, np.float32))
        self.singular_values: NDArray[np.float64] = np.asarray(
            () if singular_values is None else checked_array(singular_values, "singular_values"),
            np.float64,
        )
        if self.array.ndim != 2 or len(self.array) != len(self.words) or not self.dimensions:
            raise OptionError(
                f"an array of shape {self.array.shape} is not one vector "
                f"for each of {len(self.words):,} words"
            )

    @property
    def dimensions(self) -> int:
        return int(self.array.shape[1])

    def __getitem__(self, word: str) -> Floats:
        vector: Floats = self.array[self.row_of(word)]
        return vector

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype, copy=copy)

    def copy(self) -> "Vectors":
        return Vectors(
            self.array.copy(), self.words, self.singular_values.copy(), deepcopy(self.settings)
        )

    def align(self, other: "Vectors") -> "Vectors":
        """Return these vectors, rotated to lie nearest to `other`'s for the same words.

        The rotation is orthogonal (Procrustes), so similarities among these words stay the same.
        """
        if not isinstance(other, Vectors):
            raise OptionError(f"vectors align to Vectors, not to {type(other).__name__}")
        if other.dimensions != self.dimensions:
            raise OptionError(
                f"cannot align vectors of {self.dimensions} dimensions "
                f"to others of {other.dimensions}"
            )
        mine, theirs = self.shared_rows(other)
        if not mine:
            raise OptionError("cannot align vectors that have no word in common")
        left, _, right = np.linalg.svd((self.array[mine].T @ other.array[theirs]).astype(float))
        rotated = self.array @ (left @ right).astype(self.array.dtype)
        return Vectors(rotated, self.words, self.singular_values, self.settings)

    def to_arrow(self) -> pa.Table:
        """Return a table of `word` and `vector`."""
        return vector_table(self.words, self.array)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each word."""
        pandas = require("pandas", "pandas", "to_pandas()")
        return pandas.DataFrame(self.array, pandas.Index(self.words, name="word"))

    def plot(self, words: Iterable[str] | None = None) -> Any:
        """Draw these words, or else the first 60, and return the matplotlib figure."""
        from coocdb.plots.words import plot_vectors

        typed = self.words[:_WORDS_IN_A_PLOT] if words is None else checked_words(words)
        rows = list(dict.fromkeys(map(self.row_of, typed)))
        return plot_vectors([self.words[row] for row in rows], self.array[rows])

    def save(self, path: FilePath) -> None:
        """Write the format that the extension names. `coocdb.load` reads `.npz` back."""
        from coocdb.exports.vectors import write_vectors

        write_vectors(path, self.words, self.array, self.singular_values, self.settings)

    def __repr__(self) -> str:
        return f"<Vectors: {len(self):,} words × {self.dimensions:,} dimensions>"

    def _repr_html_(self) -> str:
        return self._html(range(self.dimensions)[:SHOWN], self.array[:SHOWN, :SHOWN])

    @cached_property
    def _squares(self) -> NDArray[np.float64]:
        return np.asarray(np.einsum("ij,ij->i", self.array, self.array), np.float64)

    def _row(self, row: int) -> NDArray[np.float64]:
        return np.asarray(self.array[row], np.float64)

    def _products(self, query: Floats, metric: str) -> tuple[Floats, Floats]:
        return self.array @ query.astype(self.array.dtype), self._squares
