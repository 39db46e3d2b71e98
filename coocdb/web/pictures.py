"""Where the marks of the pages' pictures go. The templates in `pictures/` draw them as SVG."""

import math
import unicodedata
from datetime import date, datetime
from typing import Any

import numpy as np

from coocdb.display.values import elided
from coocdb.matrices.networks import Network
from coocdb.matrices.rows import Floats
from coocdb.web.fields import round_step

_NETWORK = (640, 560)
_LABEL_HEIGHT, _LETTER_WIDTH, _LONGEST_LABEL = 19, 8.6, 22
_SPREADING_STEPS = 200
_TREND = (760, 320)
_TREND_MARGINS = (56, 34, 20, 34)  # left, top, right, bottom
_BAR_HEIGHT, _BAR_LABELS = 24, 170


def shortened(text: str) -> str:
    return elided(text, _LONGEST_LABEL)


def network_picture(network: Network) -> dict[str, Any]:
    """Each word is a dot with its label beneath, moved just enough to keep clear of the others."""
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
    edges = network.edges.to_pylist()
    for rank, (edge, (start, end)) in enumerate(zip(edges, network.links.tolist(), strict=True)):
        width = 0.8 + 2.2 * (1 - rank / len(edges)) ** 2
        edge.update(start=nodes[start], end=nodes[end], width=round(width, 1))
    return {"size": _NETWORK, "nodes": nodes, "edges": edges}


def line_picture(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Rates over numbers or dates. A dot's area grows with its count."""
    (width, height), (left, top, right, bottom) = _TREND, _TREND_MARGINS
    ticks = _ticks(max(row["per_million"] for row in rows))
    places = [_position(row["group"]) for row in rows]
    xs = np.interp(
        places, [min(places) - 1e-9, max(places) + 1e-9], [left + 16, width - right - 16]
    )
    most = max(1, *(row["count"] for row in rows))

    def y_of(rate: float) -> float:
        return round(height - bottom - rate / ticks[-1] * (height - bottom - top), 1)

    points, free_from = [], -math.inf
    for row, x in zip(rows, xs.round(1).tolist(), strict=True):
        half = _width(str(row["group"])) / 2
        if is_labelled := x - half >= free_from:
            free_from = x + half + 24
        radius = round(2.5 + 4 * math.sqrt(row["count"] / most), 1)
        y = y_of(row["per_million"])
        points.append(row | {"x": x, "y": y, "radius": radius, "is_labelled": is_labelled})
    rules = [(tick, y_of(tick)) for tick in ticks]
    return {"size": _TREND, "left": left, "points": points, "rules": rules}


def bar_picture(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Rates in groups that have no order."""
    width, most = _TREND[0], max(row["per_million"] for row in rows) or 1
    room = width - _BAR_LABELS - 70
    bars = [
        row | {"y": 28 + place * _BAR_HEIGHT, "width": round(room * row["per_million"] / most, 1)}
        for place, row in enumerate(rows)
    ]
    return {"size": (width, 32 + len(rows) * _BAR_HEIGHT), "left": _BAR_LABELS, "bars": bars}


def _position(group: date | float) -> float:
    if isinstance(group, datetime):
        return (group - datetime.min).total_seconds()
    return group.toordinal() if isinstance(group, date) else group


def _width(text: str) -> float:
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return _LETTER_WIDTH * (len(text) + wide)


def _spread(centres: Floats, boxes: Floats, size: Floats) -> Floats:
    """Push boxes that overlap apart, each pair along the axis on which it overlaps less."""
    reach = (boxes[:, None] + boxes) / 2
    order = np.sign(np.arange(len(boxes))[:, None] - np.arange(len(boxes)))[..., None]
    for _ in range(_SPREADING_STEPS):
        centres = np.clip(centres, boxes / 2, size - boxes / 2)
        gaps = centres[:, None] - centres + 1e-3 * order  # so that two in one place part
        overlaps = np.maximum(reach - np.abs(gaps), 0)
        pushes = np.sign(gaps) * overlaps * (overlaps == overlaps.min(axis=2, keepdims=True))
        if np.abs(pushes).max() < 0.5:
            break
        centres = centres + 0.55 * pushes.sum(axis=1)
    return centres


def _ticks(highest: float) -> list[float]:
    step = round_step((highest or 1) / 5)
    return [step * each for each in range(math.ceil((highest or 1) / step) + 1)]
