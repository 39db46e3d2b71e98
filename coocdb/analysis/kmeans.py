"""Spherical k-means (Dhillon and Modha 2001), with a fixed seed, so that every call agrees."""

import numpy as np
from scipy.sparse import csr_array

from coocdb.matrices.rows import Floats, unit_rows
from coocdb.matrices.svd import main_axes
from coocdb.runtime.arrays import Integers

_FEWEST_AXES = 16
_STARTS = 10
_MOST_STEPS = 50
_LEAST_GAIN = 1e-5  # in the mean cosine; a step that gains less is the last


def find_centres(points: Floats, clusters: int) -> Floats:
    """Return the cluster centres of points of length 1: the best fit of several starts."""
    # Clusters differ along the principal axes. The other axes add noise, and so local optima.
    axes = main_axes(points, max(2 * clusters, _FEWEST_AXES))
    points = unit_rows(points @ axes)
    random = np.random.default_rng(0)
    # Beyond 20 clusters, make fewer starts, so that the time does not grow with the clusters.
    starts = min(_STARTS, max(1, 20 * _STARTS // clusters))
    fits = (_refined(points, _seeds(points, clusters, random)) for _ in range(starts))
    centres: Floats = max(fits, key=lambda fit: fit[0])[1] @ axes.T
    return centres


def nearest(points: Floats, centres: Floats) -> Integers:
    """Return the number of each point's nearest centre."""
    labels: Integers = (points @ centres.T).argmax(axis=1)
    return labels


def membership(labels: Integers, clusters: int) -> csr_array:
    """Return a matrix with a row for each cluster, and a 1 in the column of each of its points."""
    ones = np.ones(len(labels), np.float32)
    return csr_array((ones, (labels, np.arange(len(labels)))), (clusters, len(labels)))


def _seeds(points: Floats, clusters: int, random: np.random.Generator) -> Floats:
    """Pick starting centres by greedy k-means++: draw a few by distance, and keep the best."""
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
    """Move the centres until they settle. Return the mean cosine of the fit, and the centres."""
    fit = 0.0
    for _ in range(_MOST_STEPS):
        sums = membership(nearest(points, centres), len(centres)) @ points
        centres = unit_rows(sums)
        before, fit = fit, float((sums * centres).sum()) / len(points)
        if fit - before < _LEAST_GAIN:
            break
    return fit, centres
