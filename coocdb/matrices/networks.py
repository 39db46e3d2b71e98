"""Graphs of words: their communities, and where each word goes on a page."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from coocdb.matrices.rows import Floats
from coocdb.runtime.arrays import Integers, numbers, pc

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
    return np.column_stack([numbers(pc.index_in(edges[end], words)) for end in ("word", "context")])


def positions(distances: Floats, locality: float) -> Floats:
    """Return points in a plane at about these distances, with their widest spread along x.

    The method is stress majorisation (Gansner, Koren and North 2004). The higher `locality` is, the
    more the short distances matter.
    """
    if (count := len(distances)) < 3:
        return np.column_stack([np.arange(count), np.zeros(count)])
    distances = np.maximum(distances, max(0.02 * distances.max(), 1e-6))
    weights = distances**-locality
    np.fill_diagonal(weights, 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    # Two points that start at the same position would never separate.
    jitter = np.random.default_rng(0).normal(0, 0.01 * distances.mean(), (count, 2))
    points = _classical_scaling(distances) + jitter
    for _ in range(_STEPS):
        pulls = weights * distances / np.maximum(_distances_between(points), 1e-12)
        points = inverse @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return _classical_scaling(_distances_between(points))


def communities(weights: Floats) -> Integers:
    """Return each node's community, 0 for the largest, by greedy merging (Newman 2004)."""
    labels = np.arange(len(weights))
    # gains[i, j] is in proportion to the rise in modularity if communities i and j are merged.
    shares = weights / max(weights.sum(), 1e-12)
    ends = shares.sum(axis=1)
    gains = shares - np.outer(ends, ends)
    np.fill_diagonal(gains, -np.inf)
    while gains.max() > 1e-12:
        kept, merged = np.unravel_index(gains.argmax(), gains.shape)
        gains[kept] += gains[merged]
        gains[:, kept] = gains[kept]
        gains[merged] = gains[:, merged] = -np.inf
        labels[labels == merged] = kept
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _distances_between(points: Floats) -> Floats:
    lengths: Floats = np.hypot(*(points.T[:, :, None] - points.T[:, None, :]))
    return lengths


def _classical_scaling(distances: Floats) -> Floats:
    """Return points by classical scaling, flipped so that the first is towards the upper left."""
    squares = distances**2
    means = squares.mean(axis=1)
    values, axes = np.linalg.eigh((means + means[:, None] - means.mean() - squares) / 2)
    points: Floats = axes[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))
    return points * np.where(points[0] * [-1, 1] < 0, -1, 1)
