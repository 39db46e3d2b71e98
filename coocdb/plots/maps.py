"""Draws words as dots whose labels do not overlap, for `plot words` and `plot network`.

Lengths are in points, of which an inch has 72.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.patheffects import withStroke
from matplotlib.text import Text

from coocdb.matrices.rows import Floats
from coocdb.plots.figure import INK, MUTED, Plot, as_labels, colour, new_plot, style_chart, tint
from coocdb.plots.fonts import font_keywords, ignoring_missing_glyphs
from coocdb.runtime.arrays import Integers

_FONT_SIZE, _LINE_HEIGHT = 9, 11
_PAGE, _WORDS_ON_A_PAGE = np.array([518, 360]), 70
_LONGEST_LABEL = 42
_MARGIN, _TITLE_ROOM = 10, 20
_GAP = np.array([8, 7])  # between two words, across and up
_NUDGES, _GROWTH = 120, 1.1  # if labels still overlap after so many moves, the page grows so much


def draw_map(
    words: Sequence[str],
    points: Floats,
    groups: Integers,
    radii: Floats,
    links: Integers | None = None,
    widths: Floats | None = None,
    highlighted: str | None = None,
    legend_room: float = 0,
) -> Plot:
    """Draw each word on a dot in its group's colour, moving the dots until no labels overlap.

    Each row of `links` holds the positions of two words to join, by a line of its `widths`.
    """
    figure = new_plot(*_PAGE / 72, fitted=False)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    labels = as_labels(words, _LONGEST_LABEL)
    style, halo = font_keywords(labels), withStroke(linewidth=2, foreground="#ffffffb0")
    style.update(fontsize=_FONT_SIZE, color=INK, ha="center", va="center_baseline")
    style.update(path_effects=[halo], zorder=4)
    texts = [
        axes.text(0, 0, label, fontweight="bold" if word == highlighted else None, **style)
        for word, label in zip(words, labels, strict=True)
    ]
    with ignoring_missing_glyphs():
        sizes = np.array([(text.get_window_extent().width, _LINE_HEIGHT) for text in texts])
    points, page = _separate_boxes(points, np.maximum(sizes / 2, radii[:, None]) + _GAP / 2)
    for text, point in zip(texts, points, strict=True):
        text.set_position(tuple(point))
    low, high = -_MARGIN - np.array([0, legend_room]), page + _MARGIN + (0, _TITLE_ROOM)
    figure.set_size_inches(*(high - low) / 72)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))

    if links is not None:
        shades = [to_rgba(colour(a) if a == b else MUTED, 0.38) for a, b in groups[links]]
        axes.add_collection(LineCollection(list(points[links]), colors=shades, linewidths=widths))
    fills = [tint(group) for group in groups]
    rims = [to_rgba(colour(group), 0.55) for group in groups]
    x, y = points.T
    axes.scatter(x, y, s=(2 * radii) ** 2, facecolors=fills, edgecolors=rims, lw=0.6, zorder=3)
    return figure


def draw_scatter(words: Sequence[str], points: Floats, highlighted: str | None = None) -> Plot:
    """Draw each word at its own two coordinates, with axes. Only labels move to avoid overlaps."""
    figure = new_plot(6.4, 4.8)
    axes = figure.add_subplot()
    axes.scatter(points[:, 0], points[:, 1], s=18, color=colour(0), zorder=3)
    axes.margins(0.12)
    style_chart(axes, "dimension 1", "dimension 2")
    figure.draw_without_rendering()  # lays out the axes, so that the dots' positions are known
    labels = as_labels(words, _LONGEST_LABEL)
    style = font_keywords(labels)
    style.update(fontsize=_FONT_SIZE, color=INK)
    style.update(ha="center", va="center_baseline", textcoords="offset points", in_layout=False)
    line = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 0}
    texts = [
        axes.annotate(label, tuple(point), (0, 0), arrowprops=line, **style)
        for label, point in zip(labels, points, strict=True)
    ]
    with ignoring_missing_glyphs():
        sizes = np.array([(Text.get_window_extent(text).width, _LINE_HEIGHT) for text in texts])
    dots = axes.transData.transform(points)
    centres = _free_places(dots, sizes / 2 + 1, axes.bbox.get_points())
    for word, text, offset in zip(words, texts, centres - dots, strict=True):
        text.set(position=tuple(offset), fontweight="bold" if word == highlighted else "normal")
    return figure


def _free_places(dots: Floats, half_sizes: Floats, frame: Floats) -> Floats:
    """Return a centre for each dot's label: the nearest place that covers no dot or other label.

    `half_sizes` holds half of each label's width and height, and `frame` the corners of the axes.
    """
    angles = np.linspace(np.pi / 2, 2.5 * np.pi, 12, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    # The boxes to avoid are at first the dots, and then also each label that has been placed.
    centres, taken_halves = dots, np.full(dots.shape, 3.0)
    for dot, half in zip(dots, half_sizes, strict=True):
        rings = [directions * (half + distance) for distance in range(4, 100, 8)]
        places = dot + np.concatenate(rings)
        clashes = (abs(places[:, None] - centres) < half + taken_halves).all(axis=2).sum(axis=1)
        clashes += ((places - half < frame[0]) | (places + half > frame[1])).any(axis=1)
        centres = np.vstack([centres, places[clashes.argmin()]])
        taken_halves = np.vstack([taken_halves, half])
    return centres[len(dots) :]


def _separate_boxes(points: Floats, half_sizes: Floats) -> tuple[Floats, Floats]:
    """Move boxes apart until none overlap, and return their centres and the page's size.

    `half_sizes` holds half of each box's width and height. The page grows if they do not fit.
    """
    page = (_PAGE - 2 * _MARGIN) * max(1, (len(points) / _WORDS_ON_A_PAGE) ** 0.5)
    # Two boxes that start in one place would never separate.
    jitter = np.random.default_rng(0).normal(0, 0.1, points.shape)
    points = _scale_to_fit(points, page - 2 * half_sizes.max(axis=0)) + page / 2 + jitter
    least_distances = half_sizes[:, None] + half_sizes
    least_distances[np.diag_indices(len(points))] = 0
    while True:
        for _ in range(_NUDGES):
            offsets = points[:, None] - points
            overlaps = least_distances - abs(offsets)
            first, second = np.nonzero((overlaps[..., 0] > 0) & (overlaps[..., 1] > 0))
            if not len(first):
                return points, page
            # Each of two boxes moves by half of their overlap, along the axis where that is less.
            axis = overlaps[first, second].argmin(axis=1)
            steps = np.copysign(
                overlaps[first, second, axis] / 2 + 0.3, offsets[first, second, axis]
            )
            np.add.at(points, (first, axis), steps)
            points = np.clip(points + jitter, half_sizes, page - half_sizes)
        points, page = points * _GROWTH, page * _GROWTH


def _scale_to_fit(points: Floats, room: Floats) -> Floats:
    """Scale points to fill `room`, centred on 0. One axis may stretch 1.5 times the other's."""
    low, high = points.min(axis=0), points.max(axis=0)
    scales = room / np.maximum(high - low, 1e-9)
    fitted: Floats = (points - (low + high) / 2) * np.minimum(scales, 1.5 * scales.min())
    return fitted
