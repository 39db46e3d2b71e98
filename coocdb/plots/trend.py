"""Draws `plot trend`: a value in each group, such as a year, and the counts behind each point."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from coocdb.matrices.rows import Floats
from coocdb.plots.figure import MUTED, Plot, as_labels, colour, new_plot, rounded, style_chart
from coocdb.plots.fonts import font_keywords

_MOST_TICKS = 12
_MOST_NAMES = 48
_NAME_WIDTH = 0.22  # inches that a slanted name needs on the axis
_MARKERS = "os^Dv"
_FEW = 5  # a point that rests on a lower count is hollow, and its lines are dotted
_SMALLEST, _LARGEST = 3.5, 11  # markers, in points

_PERIODS = "century|decade|year|quarter|month|week|weekday|day|hour|minute"
# Matches the start of `date_trunc('month', d)`, `extract(month FROM d)` or `month(d)`.
_PERIOD_OF_DATE = re.compile(
    rf"(?:date_?(?:trunc|part)\(\s*'|extract\(\s*)?({_PERIODS})s?(?:'|\(|\s+from)"
)
_STEPS = re.compile(r"(.+?)\s*//\s*(\d+)\s*\)?\s*\*\s*\2")  # such as `year // 10 * 10`
_PERIOD_OF_YEARS = {"10": "decade", "100": "century"}


def plot_trend(
    trends: Mapping[str, pa.Table], column: str, *, heading: str, x_label: str, y_label: str
) -> Plot:
    """Draw a series for each trend's `column`, above bars of each group's tokens.

    All tables have the same groups. Markers grow with `count`. Lines join the points if the groups
    are numbers or dates. Any columns `low` and `high` give each point an interval.
    """
    first = next(iter(trends.values()))
    groups = first["group"].to_pylist()
    is_ordered = all(isinstance(g, Number | date) and not isinstance(g, bool) for g in groups)
    width = 7.2 if is_ordered else max(7.2, 2.2 + _NAME_WIDTH * min(len(groups), _MOST_NAMES))
    figure = new_plot(width, max(4.6, 3.4 + 0.24 * len(trends)))
    axes, below = figure.subplots(2, sharex=True, height_ratios=[5, 1])
    places: Any = groups if is_ordered else np.arange(len(groups))
    counts = np.array([trend["count"].to_pylist() for trend in trends.values()], float)
    # Markers shrink where there are more than 30 groups.
    largest = _LARGEST * min(1, max(0.6, 30 / len(groups)))

    def sizes(shown: Floats) -> Floats:
        return _SMALLEST + (largest - _SMALLEST) * np.sqrt(shown / max(counts.max(), _FEW))

    series, has_intervals = [], "low" in first.column_names
    for number, (trend, count) in enumerate(zip(trends.values(), counts, strict=True)):
        values = np.array(trend[column].to_pylist(), float)  # NULL becomes a break in the line
        ink, marker, x = colour(number), _MARKERS[number % len(_MARKERS)], places
        if is_ordered:
            (dotted,) = axes.plot(x, values, lw=1, ls=":", color=ink, clip_on=False)
            solid = np.where(count[:, None] < _FEW, np.nan, dotted.get_xydata())
            axes.add_collection(LineCollection([solid], colors=ink, lw=1.6), autolim=False)
        else:  # the series stand side by side above each name
            x = places + 0.6 * ((number + 0.5) / len(trends) - 0.5)
            if not has_intervals:
                axes.vlines(x, 0, values, lw=1, color=ink)
        if has_intervals:
            _draw_intervals(axes, x, trend, ink, is_ordered)
        fills = np.where(count < _FEW, "white", ink).tolist()
        style: dict[str, Any] = {"edgecolors": ink, "lw": 0.8, "zorder": 3, "clip_on": False}
        axes.scatter(x, values, sizes(count) ** 2, fills, marker=marker, **style)
        series.append(Line2D([], [], color=ink, marker=marker, ms=5, lw=1.4 * is_ordered))
    if column in ("per_million", "count"):
        axes.set_ylim(bottom=0)
    style_chart(axes, "", y_label)
    axes.tick_params(axis="x", length=0)

    _draw_tokens(below, places, first["tokens"].to_pylist())
    style_chart(below, as_labels([x_label], 60)[0], "tokens")
    _mark_groups(below, groups, is_ordered)
    figure.align_ylabels()

    _add_legend(axes, heading, as_labels(trends), series, top=True)
    examples = np.unique([*counts[counts < _FEW][:1], *_examples(counts[counts >= _FEW])])
    dots = [
        Line2D([], [], ls="", marker="o", ms=size, color=MUTED, mfc="white" if n < _FEW else MUTED)
        for n, size in zip(examples, sizes(examples), strict=True)
    ]
    names = [f"under {_FEW}" if n < _FEW else rounded(n) for n in examples]
    _add_legend(axes, "count", names, dots, top=False)
    return figure


def _draw_tokens(axes: Axes, places: Any, tokens: list[int]) -> None:
    """Draw a bar for the number of tokens in each group."""
    axes.vlines(places, 0, tokens, lw=min(14, max(0.5, 200 / len(tokens))), color=MUTED, alpha=0.55)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_intervals(axes: Axes, x: Any, trend: pa.Table, ink: str, is_ordered: bool) -> None:
    """Draw a bar from each `low` to its `high`, and a band between those of ordered groups.

    A point that lacks either bound gets no bar.
    """
    low, high = (np.array(trend[name].to_pylist(), float) for name in ("low", "high"))
    axes.vlines(x, low, high, lw=1.2, color=ink, alpha=0.4 if is_ordered else 1)
    if is_ordered:
        axes.fill_between(x, low, high, color=ink, alpha=0.12, lw=0)


def group_label(group_by: str, fields: Collection[str], is_condition: bool) -> str:
    """Return an axis label for a --group-by expression, such as "decade" for `year // 10 * 10`.

    `fields` are the fields that the expression uses.
    """
    plain = group_by.strip().replace('"', "").replace("_", " ")
    expression, names = group_by.strip().lower(), ", ".join(sorted(fields)).replace("_", " ")
    if is_condition:
        return plain.replace("'", "").replace("<>", "≠").replace(">=", "≥").replace("<=", "≤")
    if plain.lower() == names:
        return plain
    if steps := _STEPS.fullmatch(expression):
        period = _PERIOD_OF_YEARS.get(steps[2]) if "year" in steps[1] else None
        return period or f"{'year' if 'year' in steps[1] else names}, in steps of {steps[2]}"
    if period_of_date := _PERIOD_OF_DATE.match(expression):
        return period_of_date[1]
    return f"groups by {names}" if names else "group"


def _examples(counts: Floats) -> list[float]:
    """Choose counts for the legend: the largest, and the least and middle if they differ enough."""
    examples: list[float] = []
    for count in np.quantile(counts, [1, 0, 0.5], method="nearest").tolist() if len(counts) else []:
        if all(max(count, other) >= 1.5 * min(count, other) for other in examples):
            examples.append(count)
    return examples


def _mark_groups(axes: Axes, groups: list[Any], is_ordered: bool) -> None:
    """Put ticks on the horizontal axis that suit names, dates or whole numbers."""
    if not is_ordered:
        shown = range(0, len(groups), 1 + len(groups) // _MOST_NAMES)
        values = (groups[place] for place in shown)
        names = as_labels(("no", "yes")[g] if isinstance(g, bool) else str(g) for g in values)
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        is_crowded = len(names) * max(map(len, names)) > 60
        axes.set_xticks(shown, names, **font_keywords(names) | (slant if is_crowded else {}))
        axes.set_xlim(-0.6, len(groups) - 0.4)
    elif isinstance(groups[0], date):
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif all(isinstance(group, int) for group in groups):
        axes.ticklabel_format(axis="x", useOffset=False, style="plain")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        if len(groups) <= _MOST_TICKS and len(set(np.diff(groups))) <= 1:
            axes.set_xticks(groups)


def _add_legend(
    axes: Axes, title: str, labels: list[str], handles: list[Line2D], top: bool
) -> None:
    """Add a legend to the right of the axes, level with their top or their bottom."""
    corner, anchor = ("upper left", (1.02, 1)) if top else ("lower left", (1.02, 0))
    style: dict[str, Any] = {"frameon": False, "alignment": "left", "borderaxespad": 0}
    style.update(loc=corner, bbox_to_anchor=anchor, fontsize=9)
    legend = Legend(axes, handles, labels, title=title, **style)
    axes.add_artist(legend).set_clip_on(False)
    font = font_keywords([title, *labels])
    for text in (legend.get_title(), *legend.get_texts()):
        text.set(**font)
