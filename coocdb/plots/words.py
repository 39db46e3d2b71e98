"""Draws `plot words`: a map on which words with similar vectors lie near each other."""

import numpy as np

from coocdb.errors import OptionError
from coocdb.matrices.networks import communities, positions
from coocdb.matrices.rows import Floats, unit_rows
from coocdb.plots.figure import Plot
from coocdb.plots.maps import draw_map, draw_scatter

MOST_WORDS = 500


def plot_vectors(words: list[str], vectors: Floats, highlighted: str | None = None) -> Plot:
    """Draw words, given a row of `vectors` for each.

    Vectors of two dimensions are drawn as they are, with axes. Longer ones are laid out as a map,
    with groups of similar words in colour.
    """
    check_size(len(words))
    if vectors.shape[1] == 2:
        return draw_scatter(words, vectors, highlighted)
    # Subtract the mean, so that the map shows the words' differences and not what they all share.
    directions = unit_rows(vectors.astype(float))
    directions = unit_rows(directions - directions.mean(axis=0))
    similarities = np.maximum(directions @ directions.T, 0)
    # In many dimensions all distances are much alike, and a faithful map is an even disc.
    # Comparing words by the neighbours that they share brings out the groups.
    profiles = unit_rows(similarities @ directions)
    distances = 1 - 0.75 * profiles @ profiles.T - 0.25 * directions @ directions.T
    points = positions(np.maximum(distances, 0), locality=1)
    np.fill_diagonal(similarities, 0)
    groups = communities(similarities**2)
    return draw_map(words, points, groups, np.full(len(words), 7.5), highlighted=highlighted)


def check_size(words: int) -> None:
    """Refuse to plot no words, or too many."""
    if not words:
        raise OptionError("there are no words to plot: add documents, or select more of them")
    if words > MOST_WORDS:
        raise OptionError(f"a plot has room for {MOST_WORDS} words, not {words:,}")
