"""Spherical k-means, with the same result on every run."""

import numpy as np
from scipy.sparse import csr_array

from coocdb.matrices.rows import Floats, unit_rows
from coocdb.matrices.svd import main_axes
from coocdb.runtime.arrays import Integers

_FEWEST_AXES = 16
_STARTS = 10
_MOST_STEPS = 50
_LEAST_GAIN = 1e-5


def find_centres(points: Floats, clusters: int) -> Floats:
    """The best of several starts, for points of length 1."""
    # The clusters lie along the main axes. The others add noise, and local optima with it.
    axes = main_axes(points, max(2 * clusters, _FEWEST_AXES))
    points = unit_rows(points @ axes)
    random = np.random.default_rng(0)
    starts = min(_STARTS, max(1, 20 * _STARTS // clusters))
    fits = (_refined(points, _seeds(points, clusters, random)) for _ in range(starts))
    centres: Floats = max(fits, key=lambda fit: fit[0])[1] @ axes.T
    return centres


def nearest(points: Floats, centres: Floats) -> Integers:
    homes: Integers = (points @ centres.T).argmax(axis=1)
    return homes


def membership(homes: Integers, clusters: int) -> csr_array:
    """A row for each cluster, with a 1 for each of its points."""
    ones = np.ones(len(homes), np.float32)
    return csr_array((ones, (homes, np.arange(len(homes)))), (clusters, len(homes)))


def _seeds(points: Floats, clusters: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++: of a few points drawn by their distance, the one that helps most."""
    chosen = [int(random.integers(len(points)))]
    distances = np.maximum(1 - points @ points[chosen[0]], 1e-9)
    for _ in range(clusters - 1):
        chances = distances.astype(float)
        drawn = random.choice(len(points), 4, p=chances / chances.sum())
        outcomes = np.clip(1 - points[drawn] @ points.T, 1e-9, distances)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(int(drawn[best]))
        distances = outcomes[best]
    return points[chosen]


def _refined(points: Floats, centres: Floats) -> tuple[float, Floats]:
    """The mean cosine of a point with its centre, and the centres."""
    fit = 0.0
    for _ in range(_MOST_STEPS):
        sums = membership(nearest(points, centres), len(centres)) @ points
        centres = unit_rows(sums)
        before, fit = fit, float((sums * centres).sum()) / len(points)
        if fit - before < _LEAST_GAIN:
            break
    return fit, centres
