"""Pairs as lines between words, with communities in colour."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import shortest_path

from coocdb.plots.figure import Plot
from coocdb.plots.layout import communities, positions
from coocdb.plots.maps import draw_map

_BETWEEN_COMMUNITIES = 1.6  # the length of such a link; the others have about 1
_FARTHEST = 5.0  # also the distance of words that no path joins


def plot_network(
    pairs: Sequence[tuple[str, str]], frequencies: Mapping[str, int], stressed: str | None
) -> Plot:
    """The strongest pair comes first. A dot's area grows with frequency."""
    words = list(dict.fromkeys(word for pair in pairs for word in pair))
    places = {word: place for place, word in enumerate(words)}
    links = np.array([(places[word], places[context]) for word, context in pairs])
    # By rank, since the measures differ so much in scale.
    strengths = np.linspace(1, 0, len(links)) ** 2
    weights = np.zeros((len(words), len(words)))
    weights[links[:, 0], links[:, 1]] = 1 + strengths
    weights = np.maximum(weights, weights.T)
    groups = communities(weights)
    lengths = (weights > 0) * np.where(groups[:, None] == groups, 1, _BETWEEN_COMMUNITIES)
    distances = np.minimum(shortest_path(lengths, directed=False), _FARTHEST)
    counts = np.array([frequencies[word] for word in words])
    radii = 2.5 + 4.5 * np.sqrt(counts / counts.max())
    points = positions(distances, locality=2)
    return draw_map(words, points, groups, radii, links, 0.6 + 2.4 * strengths, stressed)
