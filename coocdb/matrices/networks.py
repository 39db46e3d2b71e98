"""Finds the communities in a graph of words, and lays the words out in a plane for a plot."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from coocdb.matrices.rows import Floats
from coocdb.runtime.arrays import Integers, pc, to_numpy

_STEPS = 300


@dataclass(frozen=True)
class Network:
    """An undirected graph of words.

    `nodes` has `word`, `frequency`, `community` (1 is the largest), `x` and `y`. `edges` has the
    columns of `pairs`, with the strongest pair by the measure `by` first.
    """

    nodes: pa.Table
    edges: pa.Table
    by: str

    @property
    def links(self) -> Integers:
        """Return the rows in `nodes` of each edge's two words."""
        return edge_nodes(self.edges, self.nodes["word"])


def edge_nodes(edges: pa.Table, words: pa.Array) -> Integers:
    """Return the positions in `words` of each edge's two words."""
    return np.column_stack(
        [to_numpy(pc.index_in(edges[end], words)) for end in ("word", "context")]
    )


def positions(distances: Floats, locality: float) -> Floats:
    """Place points in a plane so that they have about these `distances`, a square matrix.

    The method is stress majorisation (Gansner, Koren and North 2004). The higher `locality` is, the
    more the short distances matter. The points have their widest spread along x.
    """
    if (count := len(distances)) < 3:
        return np.column_stack([np.arange(count), np.zeros(count)])
    # A distance near 0 would get a weight that outweighs all others.
    distances = np.maximum(distances, max(0.02 * distances.max(), 1e-6))
    weights = distances**-locality
    np.fill_diagonal(weights, 0)
    inverse_laplacian = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    # Two points that start at the same position would never separate.
    jitter = np.random.default_rng(0).normal(0, 0.01 * distances.mean(), (count, 2))
    points = _classical_scaling(distances) + jitter
    for _ in range(_STEPS):
        pulls = weights * distances / np.maximum(_distances_between(points), 1e-12)
        points = inverse_laplacian @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return _classical_scaling(_distances_between(points))


def communities(weights: Floats) -> Integers:
    """Return each node's community, 0 for the largest, from a symmetric matrix of edge weights.

    Every node starts alone, and the two communities that raise modularity most are merged until no
    merge raises it (Newman 2004).
    """
    labels = np.arange(len(weights))
    # gains[i, j] is in proportion to the rise in modularity if communities i and j are merged.
    shares = weights / max(weights.sum(), 1e-12)
    degrees = shares.sum(axis=1)
    gains = shares - np.outer(degrees, degrees)
    np.fill_diagonal(gains, -np.inf)
    while gains.max() > 1e-12:
        kept, merged = np.unravel_index(gains.argmax(), gains.shape)
        gains[kept] += gains[merged]
        gains[:, kept] = gains[kept]
        gains[merged] = gains[:, merged] = -np.inf
        labels[labels == merged] = kept
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(by_size)[labels]


def _distances_between(points: Floats) -> Floats:
    lengths: Floats = np.hypot(*(points.T[:, :, None] - points.T[:, None, :]))
    return lengths


def _classical_scaling(distances: Floats) -> Floats:
    """Return points by classical scaling, flipped so that the first is towards the upper left."""
    squares = distances**2
    means = squares.mean(axis=1)
    values, axes = np.linalg.eigh((means + means[:, None] - means.mean() - squares) / 2)
    largest = [-1, -2]  # eigenvalues come in rising order
    points: Floats = axes[:, largest] * np.sqrt(np.maximum(values[largest], 0))
    return points * np.where(points[0] * [-1, 1] < 0, -1, 1)
