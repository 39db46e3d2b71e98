"""How a word's contexts change from group to group."""

from collections.abc import Mapping
from datetime import date
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.ticker import MaxNLocator

from coocdb.plots.figure import Plot, as_labels, colour, measure_name, new_plot, style_chart
from coocdb.plots.fonts import lettering

_MOST_TICKS = 12
_MOST_NAMES = 48
_NAME_WIDTH = 0.22  # inches that a slanted name needs on the axis
_MOST_MARKERS = 40
_MARKERS = "os^Dv"


def plot_trend(word: str, trends: Mapping[str, pa.Table], column: str, group_by: str) -> Plot:
    """A line for each context's `trend`, or bars where the groups have no order of their own."""
    groups = next(iter(trends.values()))["group"].to_pylist()
    is_scale = all(isinstance(g, Number | date) and not isinstance(g, bool) for g in groups)
    shown = range(0, len(groups), 1 + len(groups) // _MOST_NAMES)
    figure = new_plot(6.8 if is_scale else max(6.8, 2.2 + _NAME_WIDTH * len(shown)), 4)
    axes = figure.add_subplot()
    handles: list[Any] = []
    for number, trend in enumerate(trends.values()):
        values = np.array(trend[column].to_pylist(), float)  # NULL becomes a break in the line
        if is_scale:
            marker = _MARKERS[number % len(_MARKERS)]
            size = 4.5 if len(groups) <= _MOST_MARKERS else 2
            (line,) = axes.plot(groups, values, marker=marker, ms=size, lw=1.7, clip_on=False)
            line.set_color(colour(number))
            handles.append(line)
        else:
            width = 0.8 / len(trends)
            places = np.arange(len(groups)) - 0.4 + (number + 0.5) * width
            handles.append(axes.bar(places, values, width, color=colour(number)))
    if not is_scale:
        names = as_labels(str(groups[place]) for place in shown)
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        is_crowded = len(names) * max(map(len, names)) > 60
        axes.set_xticks(shown, names, **lettering(names) | (slant if is_crowded else {}))
    elif isinstance(groups[0], date):
        figure.autofmt_xdate()
    elif all(isinstance(group, int) for group in groups):
        axes.ticklabel_format(axis="x", useOffset=False, style="plain")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        if len(groups) <= _MOST_TICKS and len(set(np.diff(groups))) <= 1:
            axes.set_xticks(groups)
    if column in ("per_million", "count"):
        axes.set_ylim(bottom=0)
    x_label, *contexts = as_labels([group_by], 60) + as_labels(trends)
    style_chart(axes, x_label, measure_name(column))
    title = f"“{as_labels([word])[0]}” with"
    legend = axes.legend(handles, contexts, title=title, frameon=False, loc=(1.02, 0.4))
    legend.set_alignment("left")
    font = lettering([title, *contexts])
    for text in (legend.get_title(), *legend.get_texts()):
        text.set(**font)
    return figure
