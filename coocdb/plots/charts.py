"""Charts of a matrix: a heatmap of its cells, and the Zipf curves of its counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.ticker import LogFormatter
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse import csr_array

from coocdb.matrices.rows import Floats, unit_rows
from coocdb.plots.figure import (
    INK,
    MUTED,
    Plot,
    as_labels,
    colour,
    measure_name,
    new_plot,
    style_chart,
)
from coocdb.plots.fonts import font_keywords
from coocdb.runtime.arrays import Integers, to_numpy

_LARGEST_CELL = 0.45  # inches, which is room for its value


def plot_heatmap(
    matrix: csr_array, words: list[str], contexts: list[str], measure: str, regroup: bool
) -> Plot:
    """Draw a matrix as coloured cells, with a dot in each empty one.

    `regroup` puts words with similar rows side by side.
    """
    values = matrix.toarray().astype(float)
    rows, columns = np.arange(len(words)), np.arange(len(contexts))
    if regroup:
        # Each word is made its own strongest context, so that the two words of a pair look alike.
        is_square = words == contexts
        rows = _clustered_order(values + is_square * np.eye(*values.shape) * values.max())
        columns = rows if is_square else columns
    # The cells fill 4.6 inches if they stay readable at that size, and never more than 24.
    inches = min(_LARGEST_CELL, max(0.19, 4.6 / max(values.shape)), 24 / max(values.shape))
    figure = new_plot(len(columns) * inches + 2.2, max(len(rows) * inches + 1.2, 2.6))
    axes = figure.add_subplot()
    scale, palette = _colouring(values[values != 0])
    cells = np.ma.masked_equal(values[np.ix_(rows, columns)], 0)
    mesh = axes.pcolormesh(cells, norm=scale, cmap=palette, edgecolors="white", lw=inches * 2)
    empty_rows, empty_columns = np.nonzero(np.ma.getmaskarray(cells))
    axes.plot(empty_columns + 0.5, empty_rows + 0.5, ".", color=MUTED, markersize=9 * inches, mew=0)
    if inches == _LARGEST_CELL:
        _write_values(axes, cells, mesh.to_rgba(cells))
    words, contexts = as_labels(words), as_labels(contexts)
    font = font_keywords(words + contexts)
    font.update(fontsize=min(9, inches * 55), color=INK)
    slant: Any = {"rotation": 50, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, [contexts[i] for i in columns], **font | slant)
    axes.set_yticks(np.arange(len(rows)) + 0.5, [words[i] for i in rows], **font)
    axes.set(aspect="equal", xlim=(0, len(columns)), ylim=(len(rows), 0), frame_on=False)
    axes.tick_params(length=0)
    axes.tick_params(axis="x", pad=6)
    plain = LogFormatter(labelOnlyBase=True) if isinstance(scale, LogNorm) else None
    bar = figure.colorbar(mesh, shrink=0.6, aspect=22, pad=0.02, format=plain)
    bar.set_label(measure_name(measure), color=INK)
    bar.ax.tick_params(labelsize=9, labelcolor=INK)
    bar.outline.set_visible(False)
    return figure


def _write_values(axes: Axes, cells: Any, colours: Any) -> None:
    """Write each cell's value in it, in black or white according to the cell's brightness."""
    for row, column in zip(*cells.nonzero(), strict=True):
        value = cells[row, column]
        text = f"{value:.0f}" if value.is_integer() or abs(value) >= 100 else f"{value:.2f}"
        if abs(value) >= 1e5 or abs(value) < 0.005:
            text = f"{value:.0e}"
        brightness = colours[row, column, :3] @ (0.3, 0.6, 0.1)  # of red, green and blue
        ink = INK if brightness > 0.55 else "white"
        axes.text(column + 0.5, row + 0.5, text, color=ink, fontsize=8, ha="center", va="center")


def _colouring(values: Floats) -> tuple[Normalize, str]:
    """Choose a scale and a palette: diverging if any value is negative, else linear or log."""
    if (values < 0).any():
        return CenteredNorm(0, abs(values).max()), "RdBu_r"
    if len(values) and values.max() > 100 * values.min() and values.max() > 20:
        return LogNorm(values.min(), values.max()), "YlGnBu"
    return Normalize(0, values.max(initial=0) or 1), "YlGnBu"


def _clustered_order(values: Floats) -> Integers:
    """Return an order of the rows in which similar ones are neighbours."""
    if len(values) < 3:
        return np.arange(len(values))
    profiles = unit_rows(np.sqrt(np.maximum(values, 0)))
    order: Integers = leaves_list(linkage(profiles, "average", optimal_ordering=True))
    return order


def plot_zipf(spectra: Mapping[str, pa.Table]) -> Plot:
    """Draw count against rank, with a curve for each named frequency spectrum.

    A spectrum says how many `items` have each `count`, and starts with the largest count.
    """
    figure = new_plot(6.4, 4.2)
    axes = figure.add_subplot(xscale="log", yscale="log")
    for number, (name, spectrum) in enumerate(spectra.items()):
        if len(spectrum):
            counts, items = to_numpy(spectrum["count"]), to_numpy(spectrum["items"])
            # Items with equal counts make a flat step, from their first rank to their last.
            last = items.cumsum()
            ranks = np.column_stack([last - items + 1, last]).ravel()
            label = f"{name} ({last[-1]:,})"
            axes.plot(ranks, counts.repeat(2), color=colour(number), linewidth=1.8, label=label)
            axes.plot(1, counts[0], "o", color=colour(number), markersize=3.5)
    top = max(spectrum["count"][0].as_py() for spectrum in spectra.values() if len(spectrum))
    axes.plot([1, top], [top, 1], "--", color=MUTED, linewidth=1, label="Zipf's law: slope −1")
    style_chart(axes, "rank", "count")
    axes.legend(frameon=False, loc="upper right")
    return figure
