"""Words as labelled dots, perhaps with lines between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from coocdb.arrays import Integers
from coocdb.matrices.rows import Floats
from coocdb.plots.figure import INK, MUTED, Plot, as_labels, colour, new_plot
from coocdb.plots.fonts import ignoring_missing_glyphs, lettering
from coocdb.plots.labels import label_centres

# Lengths are in points.
_FONT_SIZE, _LINE_HEIGHT = 9.5, 11.5
_MARGIN, _TITLE_ROOM = np.array([60, 26]), 18
_DOT_GAP = 17
_NEEDS_A_LEADER = 9


def draw_map(
    words: Sequence[str],
    points: Floats,
    groups: Integers,
    radii: Floats,
    links: Integers | None = None,
    widths: Floats | None = None,
    stressed: str | None = None,
) -> Plot:
    """Dots coloured by group, perhaps with `links`, which are pairs of their positions."""
    inches = np.array([7.2, 5.0]) * max(1, (len(words) / 70) ** 0.5)
    figure, page = new_plot(*inches, fitted=False), inches * 72
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, page[0]), ylim=(0, page[1]))
    axes.set_axis_off()
    page[1] -= _TITLE_ROOM
    points = _spread(_fitted(points, page))
    lines = np.empty((0, 2, 2)) if links is None else points[links]
    if links is not None:
        tints = [(colour(a), 0.45) if a == b else (MUTED, 0.28) for a, b in groups[links]]
        axes.add_collection(LineCollection(list(lines), colors=tints, linewidths=widths))
    x, y = points.T
    colours = [colour(group) for group in groups]
    axes.scatter(x, y, s=(2 * radii) ** 2, c=colours, edgecolors="white", lw=0.7, zorder=3)

    labels = as_labels(words)
    style: dict[str, Any] = {
        "fontsize": _FONT_SIZE,
        "color": INK,
        "ha": "center",
        "va": "center_baseline",
    }
    style |= lettering(labels) | {"path_effects": [withStroke(linewidth=2, foreground="#ffffffd0")]}
    texts = [
        axes.text(0, 0, label, fontweight="bold" if word == stressed else None, zorder=4, **style)
        for word, label in zip(words, labels, strict=True)
    ]
    with ignoring_missing_glyphs():
        sizes = np.array([(text.get_window_extent().width + 3, _LINE_HEIGHT) for text in texts])
    centres = label_centres(points, radii, sizes / 2, lines, page)
    for text, centre, point, radius, half in zip(
        texts, centres, points, radii, sizes / 2, strict=True
    ):
        text.set_position(tuple(centre))
        edge = np.clip(point, centre - half, centre + half)
        if np.hypot(*(edge - point)) - radius >= _NEEDS_A_LEADER:
            axes.plot(*np.transpose([point, edge]), color=MUTED, linewidth=0.5, linestyle=":")
    return figure


def _fitted(points: Floats, page: Floats) -> Floats:
    """Fill the page, stretching one way by at most a half more than the other."""
    low, high = points.min(axis=0), points.max(axis=0)
    scales = (page - 2 * _MARGIN) / np.maximum(high - low, 1e-9)
    fitted: Floats = (points - (low + high) / 2) * np.minimum(scales, 1.5 * scales.min()) + page / 2
    return fitted


def _spread(points: Floats) -> Floats:
    """Nudge apart the dots that would hide each other."""
    low, high = points.min(axis=0) - _DOT_GAP, points.max(axis=0) + _DOT_GAP
    for _ in range(60):
        offsets = points[:, None] - points
        gaps = np.maximum(np.hypot(offsets[..., 0], offsets[..., 1]), 1e-6)
        pushes = offsets * (np.maximum(_DOT_GAP - gaps, 0) / gaps)[..., None]
        points = np.clip(points + pushes.sum(axis=1) / 4, low, high)
    return points
