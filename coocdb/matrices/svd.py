"""The truncated singular value decomposition of a sparse matrix.

A small matrix is made dense and goes to LAPACK. A large one gets randomised subspace iteration in
float32 (Halko, Martinsson and Tropp, 2011): a random basis is multiplied by AᵀA and made
orthonormal, round after round. Each round subtracts about half the smallest eigenvalue found so
far, which damps the unwanted components sooner. A "tall" array here has many rows and few columns.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, sparray
from threadpoolctl import threadpool_limits

from coocdb.matrices.rows import Floats
from coocdb.runtime.parallel import CORES, threads

# LAPACK takes a matrix that is within both of these limits.
_EXACT_WORK = 10**9  # rows × columns × the fewer of the two
_EXACT_CELLS = 1 << 23
_ROUNDS_WORK = 10**9  # extra rounds are added until they take this many multiplications
_MOST_ROUNDS = 40
_STRIP = 32  # columns that are multiplied at a time, so that they stay in the processor's cache
_ROWS_PER_TASK = 4096
_RIDGE = 1e-9  # is added to the diagonal of a Gram matrix before it is factorised
_NEARLY_DEPENDENT = 0.01  # the sine of a column's angle to the earlier ones
# A singular value below this share of the largest is only a rounding error, and counts as 0.
_FLOAT32_NOISE, _FLOAT64_NOISE = 1e-5, 1e-12


@dataclass(frozen=True)
class Factors:
    """The left singular vectors U and the singular values S. Beyond the rank, both are zero."""

    left: Floats
    values: NDArray[np.float64]

    def scaled(self, exponent: float) -> Floats:
        """Return U·S^exponent."""
        scales = np.power(self.values, exponent, where=self.values > 0, out=0 * self.values)
        return self.left * scales.astype(self.left.dtype)


def truncated_svd(
    matrix: csr_array, k: int, start: Floats | None = None, least_rounds: int = 5
) -> Factors:
    """Find the `k` largest components. The result is the same on every run.

    `start` is a guess at U, which may be rotated. The better it is, the fewer rounds are needed. A
    matrix whose rounds are cheap gets more than `least_rounds`.
    """
    cells = matrix.shape[0] * matrix.shape[1]
    with one_blas_thread():
        if cells <= _EXACT_CELLS and cells * min(matrix.shape) <= _EXACT_WORK:
            left, values, _ = np.linalg.svd(matrix.toarray().astype(float), full_matrices=False)
            noise = _FLOAT32_NOISE if matrix.dtype == np.float32 else _FLOAT64_NOISE
        else:
            left, values = _iterate(matrix, k, start, least_rounds)
            noise = _FLOAT32_NOISE
    values = np.where(values > values[0] * noise, values, 0)[:k]
    left = left[:, :k]
    # A component's sign is arbitrary, so choose the one that makes its largest entry positive.
    signs = np.where(left.max(axis=0) >= -left.min(axis=0) * (1 - 1e-6), 1, -1) * (values > 0)
    left = left * signs.astype(left.dtype)
    left[np.diff(matrix.indptr) == 0] = 0  # rounding noise would give an empty row a direction
    return Factors(left, values)


def main_axes(points: Floats, most: int) -> Floats:
    """Return, as columns, the `most` directions in which the points reach farthest from 0."""
    return np.linalg.eigh(points.T @ points)[1][:, -most:]


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread. Its idle threads spin, which takes the cores from our own."""
    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits


def _iterate(
    matrix: csr_array, k: int, start: Floats | None, least_rounds: int
) -> tuple[Floats, NDArray[np.float64]]:
    """Return U and S by subspace iteration. A few spare components help the first `k` converge."""
    # Scale the values, since the squares of large counts would overflow float32.
    scale = float(max(matrix.data.max(initial=0), -matrix.data.min(initial=0))) or 1
    if matrix.dtype != np.float32 or not 1e-3 < scale < 1e3:
        values = np.divide(matrix.data, scale, out=np.empty(matrix.nnz, np.float32))
        matrix = csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
    else:
        scale = 1
    width = min(k + max(12, k // 8), *matrix.shape)
    work = width * (matrix.nnz + width * matrix.shape[1])
    rounds = max(least_rounds, min(_ROUNDS_WORK // work, _MOST_ROUNDS))
    random = np.random.default_rng(0)
    # The columns of `right` approach the right singular vectors.
    right: Floats = random.random((matrix.shape[1], width), np.float32) - 0.5
    if start is not None:
        guess = _product([matrix.T], _tall_svd(start)[0])
        # Where the guess has fewer than k components, the rest stay random.
        right[:, :k] = np.where(guess.any(axis=0), guess, right[:, :k])
        right = right if rounds else right[:, :k]  # only rounds gain from the spare columns
    right, _ = _orthonormal(right)
    shift = 0.0
    for _ in range(rounds):
        right, eigenvalues = _orthonormal(_product([matrix, matrix.T], right) - shift * right)
        if eigenvalues[-1] > eigenvalues[0] * _FLOAT32_NOISE:
            shift = max(shift, (float(eigenvalues[-1]) + shift) / 2)
    left, values = _tall_svd(_product([matrix], right))
    return left, values * scale


def _product(factors: list[sparray], dense: Floats) -> Floats:
    """Multiply `dense` by each factor in turn, a strip of its columns on each core.

    Columns do not affect each other, so the result is the same for any number of cores.
    """
    columns = dense.shape[1]
    strips = min(columns, -(-columns // (_STRIP * CORES)) * CORES)
    result = np.empty((factors[-1].shape[0], columns), np.float32)

    def multiply(edges: tuple[int, int]) -> None:
        strip = np.ascontiguousarray(dense[:, slice(*edges)], np.float32)
        for factor in factors:
            strip = factor @ strip
        result[:, slice(*edges)] = strip

    list(threads().map(multiply, pairwise(columns * n // strips for n in range(strips + 1))))
    return result


def _orthonormal(tall: Floats, passes: int = 3) -> tuple[Floats, NDArray[np.float64]]:
    """Return an orthonormal basis for the columns, by Cholesky QR, and their singular values.

    Each column is only mixed with earlier ones, so large components do not drown small ones.
    Columns that are nearly dependent lose precision, which a further pass restores.
    """
    gram = _gram(tall)
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    # Without the ridge, a column that depends on the others would have its noise magnified.
    triangle = np.linalg.cholesky(gram / np.outer(lengths, lengths) + _RIDGE * np.eye(len(gram))).T
    basis = _multiplied(tall, np.linalg.inv(triangle) / lengths[:, None])
    if passes > 1 and np.diag(triangle).min() < _NEARLY_DEPENDENT:
        basis, _ = _orthonormal(basis, passes - 1)
    return basis, np.linalg.svdvals(triangle * lengths)


def _tall_svd(tall: Floats) -> tuple[Floats, NDArray[np.float64]]:
    """Return U and S of a tall array, from the eigenvectors of its Gram matrix."""
    eigenvalues, vectors = np.linalg.eigh(_gram(tall))
    values = np.sqrt(np.maximum(eigenvalues[::-1], 0))
    is_real = values > values[0] * _FLOAT32_NOISE
    return _multiplied(tall, vectors[:, ::-1] / np.where(is_real, values, np.inf)), values


def _gram(tall: Floats) -> NDArray[np.float64]:
    """Return tallᵀ·tall, in double precision."""

    def of_rows(rows: slice) -> NDArray[np.float64]:
        precise = tall[rows].astype(np.float64)
        return precise.T @ precise

    return reduce(np.add, threads().map(of_rows, _row_slices(tall)))


def _multiplied(tall: Floats, small: Floats) -> Floats:
    """Return tall·small, computed on all cores."""
    result, small = np.empty_like(tall), small.astype(tall.dtype)
    tasks = threads().map(lambda at: np.matmul(tall[at], small, out=result[at]), _row_slices(tall))
    list(tasks)  # waits until they have filled `result`
    return result


def _row_slices(tall: Floats) -> list[slice]:
    """Cut the rows into one slice for each task."""
    return [slice(first, first + _ROWS_PER_TASK) for first in range(0, len(tall), _ROWS_PER_TASK)]
