"""Draws `plot network`: pairs as lines between words, communities in colour, and the legends."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from coocdb.matrices.networks import Network
from coocdb.matrices.rows import Floats
from coocdb.options.index import CountingOptions
from coocdb.plots.figure import (
    COLOURS,
    FAINT,
    MUTED,
    Plot,
    add_legend,
    colour,
    measure_name,
    pair_meaning,
    rounded,
    tint,
)
from coocdb.plots.maps import draw_map
from coocdb.runtime.arrays import to_numpy

# In points: the least and greatest width of a line and radius of a dot, and the legends' height.
_WIDTHS, _RADII = (0.6, 4), (5, 12)
_LEGEND_ROOM = 56


def plot_network(network: Network, counting: CountingOptions, highlighted: str | None) -> Plot:
    """Draw a network. A line's width grows with the measure, and a dot's size with frequency."""
    nodes = network.nodes
    strengths, frequencies = to_numpy(network.edges[network.by]), to_numpy(nodes["frequency"])
    groups = to_numpy(nodes["community"]) - 1
    figure = draw_map(
        nodes["word"].to_pylist(),
        np.column_stack([to_numpy(nodes["x"]), to_numpy(nodes["y"])]),
        groups,
        _sizes(frequencies, frequencies, _RADII),
        network.links,
        _sizes(strengths, strengths, _WIDTHS),
        highlighted,
        _LEGEND_ROOM,
    )
    figure.network = network
    lines = {
        rounded(value): Line2D([], [], color=MUTED, lw=width, solid_capstyle="butt")
        for value, width in _examples(strengths, _WIDTHS)
    }
    dots = {
        rounded(value): _dot(radius, FAINT, MUTED)
        for value, radius in _examples(frequencies, _RADII)
    }
    swatches = {
        str(group + 1) if group < len(COLOURS) else "others": _dot(4, tint(group), colour(group))
        for group in np.unique(groups).tolist()
    }
    measure = f"{measure_name(network.by)}\n{pair_meaning(counting)}"
    legend = partial(add_legend, figure, top=_LEGEND_ROOM)
    legend(measure, lines, left=0.02)
    legend("word frequency", dots, left=0.37, labelspacing=1.3, handlelength=2.6)
    legend("community", swatches, left=0.74, ncols=5, handlelength=0.7, columnspacing=0.7)
    return figure


def _sizes(values: Floats, among: Floats, limits: tuple[float, float]) -> Floats:
    """Return a size between `limits` for each value, by where it lies in the range of `among`.

    Sizes follow the square root, since a few values are usually far above the rest.
    """
    shares = (values - among.min()) / max(np.ptp(among), 1e-12)
    sizes: Floats = limits[0] + (limits[1] - limits[0]) * np.sqrt(shares)
    return sizes


def _examples(values: Floats, limits: tuple[float, float]) -> list[tuple[float, float]]:
    """Return the least, a middling and the greatest value, each with its size, for the legend."""
    middling = values[abs(_sizes(values, values, (0, 1)) - 0.5).argmin()]
    shown = np.array([values.min(), middling, values.max()])
    return list(zip(shown, _sizes(shown, values, limits), strict=True))


def _dot(radius: float, fill: Any, rim: str) -> Line2D:
    return Line2D([], [], ls="", marker="o", ms=2 * radius, mfc=fill, mec=rim, mew=0.6)
