"""A sparse matrix whose rows and columns are labelled."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from coocdb.errors import OptionError
from coocdb.matrices.blocks import with_values
from coocdb.matrices.rows import Floats
from coocdb.matrices.stream import Margins, MatrixStream
from coocdb.matrices.svd import truncated_svd
from coocdb.matrices.weighting import as_binary, as_ppmi, as_tfidf
from coocdb.options.arguments import checked_flag, checked_number, checked_words, refuse
from coocdb.options.base import FilePath
from coocdb.results.labelled_rows import SHOWN, LabelledRows, checked_array
from coocdb.results.vectors import Vectors
from coocdb.runtime.extras import require

_LARGEST_DENSE_FRAME = 1 << 27  # cells: 1 GB
_CELLS_AT_A_TIME = 1 << 22


class Matrix(LabelledRows):
    """`csr` holds the values, `words` labels its rows and `contexts` its columns.

    The metric `jaccard` compares two words' sets of contexts, whatever their values.
    """

    metrics = (*LabelledRows.metrics, "jaccard")

    def __init__(
        self,
        csr: Any,
        words: Iterable[str],
        contexts: Iterable[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        margins: Margins | None = None,
        frequencies: NDArray[np.int64] | None = None,
    ) -> None:
        super().__init__(words, settings)
        self.contexts = list(self.words) if contexts is None else checked_words(contexts)
        self.csr = _canonical(csr)
        if not isinstance(margins, Margins | None):
            refuse("margins", "those of a Matrix", margins)
        self.margins = margins
        self.frequencies = (
            None if frequencies is None else checked_array(frequencies, "frequencies")
        )
        if self.csr.shape != self.shape:
            raise OptionError(
                f"a matrix of shape {self.csr.shape} cannot be labelled with "
                f"{len(self.words):,} words and {len(self.contexts):,} contexts"
            )

    @classmethod
    def from_stream(cls, stream: MatrixStream) -> Self:
        """Read all blocks of a stream into a matrix."""
        if not isinstance(stream, MatrixStream):
            refuse("stream", "what Matrix.stream() gives", stream)
        csr = stream.joined()
        return cls(
            csr, stream.words, stream.contexts, stream.settings, stream.margins, stream.frequencies
        )

    def stream(self) -> MatrixStream:
        """Return this matrix as a stream of one block, as weightings and exports take it."""
        return MatrixStream(
            self.words,
            self.contexts,
            [self.csr],
            self.settings,
            self.margins,
            self.frequencies,
            self.csr.nnz,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.words), len(self.contexts)

    @cached_property
    def context_index(self) -> dict[str, int]:
        """A dict from each context to its column."""
        return {context: column for column, context in enumerate(self.contexts)}

    def __getitem__(self, cell: tuple[str, str]) -> int | float:
        if not isinstance(cell, tuple) or len(cell) != 2:
            raise OptionError(f"a cell is matrix[word, context], not matrix[{cell!r}]")
        row, column = self.row_of(cell[0]), self._position(self.context_index, cell[1])
        value: int | float = self.csr[row, column].item()
        return value

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False or len(self.words) * len(self.contexts) > _LARGEST_DENSE_FRAME:
            raise OptionError(f"{self!r} is sparse: use its csr, or csr.toarray() for a dense copy")
        return np.asarray(self.csr.toarray(), dtype)

    def binary(self) -> Self:
        """Return a matrix with 1 in every cell that is not zero."""
        return self.from_stream(as_binary(self.stream()))

    def ppmi(self, smoothing: float = 1, shift: float = 1) -> Self:
        """Return max(0, PMI - log2(shift)), with each context's sum raised to `smoothing`."""
        return self.from_stream(as_ppmi(self.stream(), smoothing, shift))

    def tfidf(self) -> Self:
        """Return the values that scikit-learn's `TfidfTransformer` gives."""
        return self.from_stream(as_tfidf(self.stream()))

    def svd(self, k: int, exponent: float = 1) -> Vectors:
        """Return U·S^exponent for the `k` largest singular values.

        Dimensions beyond the matrix's rank are zero.
        """
        if not 1 <= checked_number(k, int, "k") <= min(self.shape):
            raise OptionError(
                f"svd({k!r}): a {self.shape[0]:,} × {self.shape[1]:,} matrix has at most "
                f"{min(self.shape):,} dimensions, and k must be a whole number from 1 to that"
            )
        exponent = checked_number(exponent, float, "the exponent")
        factors = truncated_svd(self.csr, k)
        settings = self.settings | {"exponent": exponent}
        return Vectors(factors.scaled(exponent), self.words, factors.values, settings)

    def to_pandas(self, sparse: bool | None = None) -> Any:
        """Return a labelled DataFrame. By default it is sparse if a dense one would pass 1 GB."""
        pandas = require("pandas", "pandas", "to_pandas()")
        index = pandas.Index(self.words, name="word")
        columns = pandas.Index(self.contexts, name="context")
        if sparse is None:
            sparse = len(index) * len(columns) > _LARGEST_DENSE_FRAME
        if not checked_flag(sparse, "sparse"):
            return pandas.DataFrame(self.csr.toarray(), index, columns, copy=False)
        # Some versions of pandas fill a matrix of floats with NaN.
        return pandas.DataFrame.sparse.from_spmatrix(self.csr, index, columns).fillna(0)

    def save(self, path: FilePath) -> None:
        """Write the format that the extension names. `coocdb.load` reads `.npz` back."""
        from coocdb.exports.matrices import write_matrix

        write_matrix(self.stream(), path)

    def __repr__(self) -> str:
        rows = self.settings.get("rows") or "words"
        return (
            f"<Matrix of {self.settings.get('values', 'count')}: {self.shape[0]:,} {rows} × "
            f"{self.shape[1]:,} contexts, {self.csr.nnz:,} non-zero cells>"
        )

    def _repr_html_(self) -> str:
        return self._html(self.contexts[:SHOWN], self.csr[:SHOWN, :SHOWN].toarray())

    def _row(self, row: int) -> NDArray[np.float64]:
        return np.asarray(self.csr[row : row + 1].toarray()[0], np.float64)

    def _products(self, query: Floats, metric: str) -> tuple[Floats, Floats]:
        values = np.ones(self.csr.nnz) if metric == "jaccard" else self.csr.data.astype(float)
        dots = with_values(self.csr, values) @ query
        return dots, with_values(self.csr, values**2).sum(axis=1)


def _canonical(values: Any) -> csr_array:
    """Return a CSR with sorted columns and no repeated or zero cell. `values` is not changed."""
    try:
        csr = csr_array(values)
    except (IndexError, OverflowError, TypeError, ValueError):
        refuse("a matrix", "a sparse or dense array of numbers", values)
    checked_array(csr.data, "a matrix")
    if not (csr.has_canonical_format and csr.data.all()):
        csr = csr.copy()
        csr.sum_duplicates()
        csr.eliminate_zeros()
    return csr


def dense_rows(matrix: Matrix, limit: int | None) -> pa.RecordBatchReader:
    """Return a matrix as a table to print: a column of labels, then one for each context."""
    label = "id" if matrix.settings.get("rows") == "documents" else "word"
    while label in matrix.contexts:
        label += "_"
    value = pa.from_numpy_dtype(matrix.csr.dtype)
    schema = pa.schema([(label, pa.string()), *((name, value) for name in matrix.contexts)])
    step = _CELLS_AT_A_TIME // len(schema) + 1
    words, csr = matrix.words[:limit], matrix.csr[:limit]
    batches = (
        pa.record_batch([words[at : at + step], *csr[at : at + step].toarray("F").T], schema=schema)
        for at in range(0, len(words), step)
    )
    return pa.RecordBatchReader.from_batches(schema, batches)
