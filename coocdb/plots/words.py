"""Words in two dimensions, as near to each other as their vectors are."""

from collections.abc import Iterable

import numpy as np

from coocdb.analysis.layout import communities, positions
from coocdb.analysis.plotted_words import NO_WORDS
from coocdb.errors import OptionError
from coocdb.matrices.rows import unit_rows
from coocdb.matrices.vectors import Vectors
from coocdb.options.arguments import checked_words
from coocdb.plots.figure import Plot
from coocdb.plots.maps import draw_map, draw_scatter

MOST_WORDS = 500
_USUAL_WORDS = 60


def plot_vectors(
    vectors: Vectors, words: Iterable[str] | None = None, highlighted: str | None = None
) -> Plot:
    """Draw these words, or else the first ones.

    Vectors of two dimensions are drawn as they are, with axes. Longer ones are laid out as a map,
    with groups of similar words in colour.
    """
    typed = vectors.words[:_USUAL_WORDS] if words is None else checked_words(words)
    rows = list(dict.fromkeys(vectors.row_of(word) for word in typed))
    check_size(len(rows))
    labels = [vectors.words[row] for row in rows]
    if vectors.dimensions == 2:
        return draw_scatter(labels, vectors.array[rows], highlighted)
    # Less their mean, the words' differences show and not what they all share.
    units = unit_rows(vectors.array[rows].astype(float))
    units = unit_rows(units - units.mean(axis=0))
    similarities = np.maximum(units @ units.T, 0)
    # In many dimensions all distances are much alike, and a faithful map is an even disc.
    # Comparing words by the neighbours that they share brings out the groups.
    profiles = unit_rows(similarities @ units)
    distances = 1 - 0.75 * profiles @ profiles.T - 0.25 * units @ units.T
    points = positions(np.maximum(distances, 0), locality=1)
    np.fill_diagonal(similarities, 0)
    groups = communities(similarities**2)
    return draw_map(labels, points, groups, np.full(len(rows), 7.5), highlighted=highlighted)


def check_size(words: int) -> None:
    if not words:
        raise OptionError(NO_WORDS)
    if words > MOST_WORDS:
        raise OptionError(f"a plot has room for {MOST_WORDS} words, not {words:,}")
