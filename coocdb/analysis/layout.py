"""Where words go on a page, and which of them belong together."""

import numpy as np

from coocdb.matrices.rows import Floats
from coocdb.runtime.arrays import Integers

_STEPS = 300


def positions(distances: Floats, locality: float) -> Floats:
    """Points in a plane at about these distances, by stress majorisation, widest from side to side.

    The higher `locality`, the more the short distances matter.
    """
    if (count := len(distances)) < 3:
        return np.column_stack([np.arange(count), np.zeros(count)])
    distances = np.maximum(distances, max(0.02 * distances.max(), 1e-6))
    weights = distances**-locality
    np.fill_diagonal(weights, 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    # Two points that start in one place would never part.
    jitter = np.random.default_rng(0).normal(0, 0.01 * distances.mean(), (count, 2))
    points = _principal(distances) + jitter
    for _ in range(_STEPS):
        pulls = weights * distances / np.maximum(_between(points), 1e-12)
        points = inverse @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return _principal(_between(points))


def communities(weights: Floats) -> Integers:
    """Each node's community, from 0 for the largest, by merging while modularity rises."""
    labels = np.arange(len(weights))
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


def _between(points: Floats) -> Floats:
    lengths: Floats = np.hypot(*(points.T[:, :, None] - points.T[:, None, :]))
    return lengths


def _principal(distances: Floats) -> Floats:
    """Classical scaling, turned so that the first point lies towards the upper left."""
    squares = distances**2
    means = squares.mean(axis=1)
    values, axes = np.linalg.eigh((means + means[:, None] - means.mean() - squares) / 2)
    points: Floats = axes[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))
    return points * np.where(points[0] * [-1, 1] < 0, -1, 1)
