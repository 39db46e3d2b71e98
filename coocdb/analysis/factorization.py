"""Topics as the factors of a matrix of co-occurrence counts."""

import numpy as np
from scipy.linalg import eigh, qr

from coocdb.matrices.rows import Floats
from coocdb.runtime.arrays import Integers

_UPDATES = 60
# Among the words of a topic, the commoner ones name it better.
_FREQUENCY_POWER = 0.2


def find_topics(counts: Floats, frequencies: Integers, topics: int, length: int) -> list[Integers]:
    """Each topic's best words, as rows of the square `counts`; the largest topic comes first.

    No word is in two topics, and a topic that is left with fewer than two words is dropped.
    """
    loadings = _factorise(_affinities(counts), min(topics, len(counts)))
    homes, strengths = loadings.argmax(axis=1), loadings.max(axis=1)
    ranking = np.argsort(-strengths * frequencies**_FREQUENCY_POWER, kind="stable")
    ranking = ranking[strengths[ranking] > 1e-3 * strengths.max(initial=0)]
    sizes = np.bincount(homes[ranking], (strengths * frequencies)[ranking], topics)
    members = (ranking[homes[ranking] == topic] for topic in np.argsort(-sizes, kind="stable"))
    return [words[:length] for words in members if len(words) > 1]


def _affinities(counts: Floats) -> Floats:
    """How far each pair exceeds chance. Square roots even out the noise of small counts."""
    observed = (counts + counts.T).astype(np.float32)
    np.fill_diagonal(observed, 0)
    sums = np.maximum(observed.sum(axis=1), 1e-9)
    excess = np.maximum(np.sqrt(observed) - np.sqrt(np.outer(sums, sums / sums.sum())), 0)
    excess /= np.outer(sums**0.125, sums**0.125)
    # Regularised, as in spectral clustering: neither hubs nor tiny cliques take every topic.
    degrees = excess.sum(axis=1)
    scales = np.maximum(degrees + degrees.mean(), 1e-9) ** -0.5
    affinities: Floats = excess * np.outer(scales, scales)
    return affinities


def _factorise(affinities: Floats, rank: int) -> Floats:
    """The non-negative H for which H·Hᵀ is nearest to the affinities: symmetric NMF."""
    loadings = _first_loadings(affinities, rank)
    loadings += 0.05 * loadings.mean()  # a multiplicative update cannot leave zero
    floor = 1e-6 * loadings.mean()  # and is very slow on subnormal numbers
    for _ in range(_UPDATES):
        fitted = loadings @ (loadings.T @ loadings)
        loadings *= 0.5 + 0.5 * (affinities @ loadings) / np.maximum(fitted, 1e-20)
        np.maximum(loadings, floor, out=loadings)
    return loadings


def _first_loadings(affinities: Floats, rank: int) -> Floats:
    """A start with no chance in it: the top eigenvectors, turned so that each has its own word.

    The words are those that a pivoted QR picks: the most unlike each other.
    """
    size = len(affinities)
    values, axes = eigh(affinities, subset_by_index=(size - rank, size - 1))
    _, anchors = qr(axes.T, mode="r", pivoting=True)
    left, _, right = np.linalg.svd(axes[anchors[:rank]].T)
    loadings: Floats = np.maximum(axes * np.sqrt(np.maximum(values, 0)) @ (left @ right), 0)
    return loadings
