"""The truncated singular value decomposition of a sparse matrix."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.matrices.blocks import join_rows
from coocdb.matrices.rows import Floats


@dataclass(frozen=True)
class Factors:
    left: Floats
    values: NDArray[np.float64]

    def scaled(self, exponent: float) -> Floats:
        scales = np.power(self.values, exponent, where=self.values > 0, out=0 * self.values)
        return self.left * scales.astype(self.left.dtype)


def truncated_svd(blocks: Iterable[csr_array], shape: tuple[int, int], k: int) -> Factors:
    matrix = join_rows(blocks, shape).astype(float)
    if shape[0] * shape[1] <= 1 << 19 or k >= min(shape):
        left, values, _ = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        from scipy.sparse.linalg import svds

        left, values, _ = svds(matrix, k, rng=0)
        left, values = left[:, ::-1], values[::-1]
    return Factors(left[:, :k], np.where(values > values[0] * 1e-12, values, 0)[:k])
