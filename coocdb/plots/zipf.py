"""Count against rank, for words and for pairs."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from coocdb.plots.figure import MUTED, Plot, colour, new_plot, style_chart
from coocdb.runtime.arrays import numbers


def plot_zipf(spectra: Mapping[str, pa.Table]) -> Plot:
    """A curve for each table of how many `items` have each `count`, the largest count first."""
    figure = new_plot(6.4, 4.2)
    axes = figure.add_subplot(xscale="log", yscale="log")
    for number, (name, spectrum) in enumerate(spectra.items()):
        if len(spectrum):
            counts, items = numbers(spectrum["count"]), numbers(spectrum["items"])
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
