"""Places the marks of the pages' pictures. The templates in `pictures/` draw them as SVG."""

import math
import unicodedata
from datetime import date, datetime
from typing import Any

import numpy as np

from coocdb.display.values import elided
from coocdb.matrices.networks import Network
from coocdb.matrices.rows import Floats

_NETWORK = (640, 560)
_LABEL_HEIGHT, _LETTER_WIDTH, _LONGEST_LABEL = 19, 8.6, 22
_SPREADING_STEPS = 200
_TREND = (760, 320)
_TREND_MARGINS = (56, 34, 20, 34)  # left, top, right, bottom
_WIDEST_GAP = 6  # times the usual gap between two points of a trend
_BAR_HEIGHT, _BAR_LABELS = 24, 170


def shortened(text: str) -> str:
    return elided(text, _LONGEST_LABEL)


def network_picture(network: Network, edges: list[dict[str, Any]]) -> dict[str, Any]:
    """Place each word as a dot with its label beneath, moved just enough to overlap no other."""
    nodes, size = network.nodes.to_pylist(), np.array(_NETWORK)
    frequencies = np.array([node["frequency"] for node in nodes])
    radii = 3 + 6 * np.sqrt(frequencies / max(frequencies.max(), 1))
    widths = [max(_width(shortened(node["word"])), 20) + 6 for node in nodes]
    boxes = np.column_stack([widths, 2 * radii + _LABEL_HEIGHT + 2])
    points = np.array([(node["x"], node["y"]) for node in nodes])
    shares = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    centres = _spread(40 + shares * (size - 80), boxes, size)
    for node, (x, y), radius in zip(nodes, centres.round(1).tolist(), radii.tolist(), strict=True):
        node.update(x=x, y=y - _LABEL_HEIGHT / 2, radius=round(radius, 1))
    for rank, (edge, (start, end)) in enumerate(zip(edges, network.links.tolist(), strict=True)):
        width = 0.8 + 2.2 * (1 - rank / len(edges)) ** 2
        edge.update(start=nodes[start], end=nodes[end], width=round(width, 1))
    return {"size": _NETWORK, "nodes": nodes, "edges": edges}


def line_picture(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Place a dot for the rate of each group of numbers or dates. Its area grows with the count.

    A very wide gap, as before a stray year 9999, is drawn shorter, and the line breaks there. So
    the dots come as `runs`, each of which is joined by a line.
    """
    (width, height), (left, top, right, bottom) = _TREND, _TREND_MARGINS
    ticks = _ticks(max(max(_rates(row)) for row in rows))
    gaps = np.diff([float(_position(row["group"])) for row in rows])
    widest = _WIDEST_GAP * np.quantile(gaps, 0.5, method="lower") if len(gaps) else 1
    places = np.cumsum([0, *np.minimum(gaps, widest)])
    xs = np.interp(places, [-1e-9, places[-1] + 1e-9], [left + 24, width - right - 24]).round(1)
    most = max(1, *(row["count"] for row in rows))

    def y_of(rate: float) -> float:
        return round(height - bottom - rate / ticks[-1] * (height - bottom - top), 1)

    runs: list[list[dict[str, Any]]] = []
    free_from = -math.inf
    for row, x, gap in zip(rows, xs.tolist(), [math.inf, *gaps], strict=True):
        is_date = isinstance(row["group"], date)
        tick = row["label"].rpartition("from ")[2] if is_date else f"{row['group']:.15g}"
        if is_labelled := x - _width(tick) / 2 >= free_from:
            free_from = x + _width(tick) / 2 + 24
        y, *interval = map(y_of, _rates(row))
        radius = round(2.5 + 4 * math.sqrt(row["count"] / most), 1)
        if gap > widest:
            runs.append([])
        marks = {"x": x, "y": y, "interval": interval, "radius": radius}
        runs[-1].append(row | marks | {"tick": tick if is_labelled else ""})
    rules = [(tick, y_of(tick)) for tick in ticks]
    return {"size": _TREND, "left": left, "runs": runs, "rules": rules}


def bar_picture(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Place a bar for the rate of each group, and a line for its interval."""
    width, most = _TREND[0], max(max(_rates(row)) for row in rows) or 1
    bars = []
    for place, row in enumerate(rows):
        x, low, high = (round((width - _BAR_LABELS - 70) * r / most, 1) for r in _rates(row))
        bars.append(row | {"y": 28 + place * _BAR_HEIGHT, "width": x, "interval": (low, high)})
    return {"size": (width, 32 + len(rows) * _BAR_HEIGHT), "left": _BAR_LABELS, "bars": bars}


def _rates(row: dict[str, Any]) -> list[float]:
    """Return a group's rate and the ends of its interval, which without one are the rate too."""
    rate = row["per_million"]
    return [rate, *(rate if row.get(end) is None else row[end] for end in ("low", "high"))]


def _position(group: date | float) -> float:
    if isinstance(group, datetime):
        return (group - datetime.min).total_seconds()
    return group.toordinal() if isinstance(group, date) else group


def _width(text: str) -> float:
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return _LETTER_WIDTH * (len(text) + wide)


def _spread(centres: Floats, boxes: Floats, size: Floats) -> Floats:
    """Push overlapping boxes apart, each pair along the axis on which it overlaps less."""
    reach = (boxes[:, None] + boxes) / 2
    order = np.sign(np.arange(len(boxes))[:, None] - np.arange(len(boxes)))[..., None]
    for _ in range(_SPREADING_STEPS):
        centres = np.clip(centres, boxes / 2, size - boxes / 2)
        gaps = centres[:, None] - centres + 1e-3 * order  # separates two at the same place
        overlaps = np.maximum(reach - np.abs(gaps), 0)
        pushes = np.sign(gaps) * overlaps * (overlaps == overlaps.min(axis=2, keepdims=True))
        if np.abs(pushes).max() < 0.5:
            break
        centres = centres + 0.55 * pushes.sum(axis=1)
    return centres


def _ticks(highest: float) -> list[float]:
    """Return about five round values from 0 to at least `highest`."""
    power = 10 ** math.floor(math.log10(least := (highest or 1) / 5))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= least)
    return [step * each for each in range(math.ceil((highest or 1) / step) + 1)]
