"""Placing labels clear of each other, of dots and of lines. Lengths and costs are in points."""

import numpy as np

from coocdb.arrays import Integers
from coocdb.errors import notify
from coocdb.matrices.rows import Floats

_ANGLES = np.radians([0, 180, 90, 270, 30, 150, 330, 210, 60, 120, 300, 240])  # the best first
_DISTANCES = [1.5, 5, 10, 16, 24, 34, 46, 62, 80, 105, 135]
_REACHES = np.repeat(_DISTANCES, len(_ANGLES))
_DIRECTIONS = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_DISTANCES), 1))
_PREFERENCES = _REACHES + np.tile(np.arange(len(_ANGLES)) * 0.1, len(_DISTANCES))
_NO_SIZE = np.zeros(2)
# How much farther from its dot a label will go to avoid each of these.
_OFF_THE_PAGE, _ON_A_LABEL, _ON_A_DOT = 10_000, 1000, 200
_ACROSS_A_LEADER, _BESIDE_ANOTHER_DOT, _ON_A_LINE = 25, 5, 1.5
_ROUNDS = 3  # later ones let the early labels make use of what is left


def label_centres(
    points: Floats, radii: Floats, halves: Floats, lines: Floats, page: Floats
) -> Floats:
    """The best place around each dot for a label of this half width and half height."""
    dots = np.column_stack([radii, radii])
    along_lines = np.linspace(lines[:, 0], lines[:, 1], 12).reshape(-1, 2)
    choices = []
    for label, (point, half) in enumerate(zip(points, halves, strict=True)):
        anchors = point + _DIRECTIONS * (radii[label] + _REACHES)[:, None]
        centres = anchors + np.clip(1.6 * _DIRECTIONS, -1, 1) * half  # a side or a corner faces in
        others = np.delete(points, label, axis=0), np.delete(dots, label, axis=0)
        costs = _PREFERENCES + _OFF_THE_PAGE * ((centres < half) | (centres > page - half)).any(1)
        costs += _ON_A_DOT * _overlaps(centres, half - 1, *others)
        costs += _BESIDE_ANOTHER_DOT * _overlaps(centres, half + 3, *others)
        costs += _ON_A_LINE * _overlaps(centres, half, along_lines, _NO_SIZE)
        choices.append((centres, (point + anchors) / 2, costs))

    # A leader, the line from a dot to a far label, is known here by its middle.
    chosen, leaders = np.full_like(points, np.inf), np.full_like(points, np.inf)
    collisions = np.zeros(len(points), int)
    ease = [-np.sort(costs)[: len(_ANGLES)].sum() for *_, costs in choices]
    for label in np.tile(np.argsort(ease, kind="stable"), _ROUNDS):
        centres, middles, costs = choices[label]
        chosen[label] = leaders[label] = np.inf
        hits = _overlaps(centres, halves[label], chosen, halves)
        crossings = _overlaps(middles, _NO_SIZE, chosen, halves)
        crossings += _overlaps(centres, halves[label], leaders, _NO_SIZE)
        best = np.argmin(costs + _ON_A_LABEL * hits + _ACROSS_A_LEADER * crossings)
        chosen[label], leaders[label], collisions[label] = centres[best], middles[best], hits[best]
    if collisions.any():
        notify("there is no room for every label, so some overlap: plot fewer words")
    return chosen


def _overlaps(centres: Floats, half: Floats, others: Floats, other_halves: Floats) -> Integers:
    """How many of the other boxes a box would overlap at each of these centres."""
    reach = half + other_halves
    across, up = (abs(centres[:, [axis]] - others[:, axis]) < reach[..., axis] for axis in (0, 1))
    counts: Integers = (across & up).sum(axis=1)
    return counts
