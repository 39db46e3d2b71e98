"""Turning the figures of several repeats into Markdown tables, and judging them."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from benchmarks.case import Case, Figure
from benchmarks.measure import Usage


@dataclass(frozen=True)
class Row:
    """One figure as each repeat gave it, for this checkout and for the baseline."""

    current: list[Figure]
    baseline: list[Figure]

    def against_peer(self) -> float | None:
        """Return our median divided by the peer's."""
        peers = [float(each.peer) for each in self.current if each.peer is not None]
        return _median(self.current) / median(peers) if peers and median(peers) else None

    def target(self) -> tuple[str, bool | None]:
        """Return the target in words, and whether it is met: None if the peer was not run."""
        figure, value, ratio = self.current[0], _median(self.current), self.against_peer()
        if figure.at_most is not None:
            return f"at most {_amount(figure.at_most, figure.unit)}", value <= figure.at_most
        if figure.at_least is not None:
            return f"at least {_amount(figure.at_least, figure.unit)}", value >= figure.at_least
        if figure.times_as_fast:
            return f"{figure.times_as_fast:g}× as fast", ratio and ratio <= 1 / figure.times_as_fast
        if most := figure.times_the_peer:
            return f"at most {_share(most)}", ratio and ratio <= most
        return "", True

    def change(self) -> float:
        """Return our median divided by the baseline's."""
        return _median(self.current) / (_median(self.baseline) or float("nan"))

    def noise(self) -> float:
        """Return the range of the repeats as a share of their median, on the noisier side."""
        sides = ([float(each.value) for each in side] for side in (self.current, self.baseline))
        return max((max(values) - min(values)) / (median(values) or 1) for values in sides)

    def verdict(self) -> str:
        """Return "better" or "worse" if the change exceeds the noise. That needs repeats."""
        if len(self.baseline) < 2 or not abs(self.change() - 1) > self.noise():
            return ""
        more_is_better = self.current[0].unit in ("rate", "score")
        return "better" if (self.change() > 1) == more_is_better else "worse"

    def problems(self) -> Iterator[str]:
        label, (target, is_met) = self.current[0].label, self.target()
        if is_met is None:
            yield f"{label}: not checked, since the peer was not run"
        elif not is_met:
            yield f"{label}: misses its target, {target}"
        if self.verdict() == "worse":
            yield f"{label}: worse than the baseline, {self.change():.2f} ± {self.noise():.0%}"


def rows_of(current: list[list[Figure]], baseline: list[list[Figure]]) -> list[Row]:
    """Gather the figures of all repeats by their labels."""

    def labelled(label: str, repeats: list[list[Figure]]) -> list[Figure]:
        return [figure for figures in repeats for figure in figures if figure.label == label]

    return [Row(labelled(f.label, current), labelled(f.label, baseline)) for f in current[0]]


def manual_table(case: Case, rows: list[Row]) -> str:
    lines = []
    for row in rows:
        figure, ratio, (target, is_met) = row.current[0], row.against_peer(), row.target()
        if ratio is None or figure.unit == "score":
            compared = ""
        elif figure.unit == "seconds" and not figure.times_the_peer:
            compared = f"{_number(1 / ratio, 2)}× as fast"
        else:
            compared = _share(ratio)
        ours = _summary([each.value for each in row.current], figure.unit)
        peers = _summary([each.peer for each in row.current], figure.unit)
        lines.append([figure.label, ours, peers, compared, target + ", missed" * (is_met is False)])
    return _markdown(["Figure", "coocdb", case.peer, "Ratio", "Target"], lines)


def baseline_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        if row.baseline:
            figure = row.current[0]
            sides = [[each.value for each in side] for side in (row.current, row.baseline)]
            values = [_summary(side, figure.unit) for side in sides]
            noise = f"{row.noise():.0%}" if len(row.baseline) > 1 else ""
            lines.append([figure.label, *values, f"{row.change():.2f}", noise, row.verdict()])
    return _markdown(["Figure", "Now", "Baseline", "Ratio", "Noise", "Verdict"], lines)


def replace_table(manual: str, case: Case, table: str) -> str:
    """Replace the table that follows the comment `<!-- NAME -->` in the manual."""
    marker = f"<!-- {case.name} -->\n"
    if marker not in manual:
        sys.exit(f"the manual has no line {marker.strip()} to put the table under")
    return re.sub(re.escape(marker) + r"(\|.*\n)*", lambda _: f"{marker}{table}\n", manual)


def _median(figures: list[Figure]) -> float:
    return median(float(figure.value) for figure in figures)


def _summary(values: list[float | Usage | None], unit: str) -> str:
    """Write the median of the repeats and, for whole processes, the highest peak of memory."""
    if None in values:
        return ""
    text = _amount(median(map(float, values)), unit)
    if isinstance(values[0], Usage):
        text += f", {max(value.peak_bytes for value in values) / 1e9:.2f} GB"
    return text


def _amount(value: float, unit: str) -> str:
    if unit == "seconds":
        return f"{_number(value * 1000, 2)} ms" if value < 0.1 else f"{_number(value)} s"
    if unit == "bytes":
        return f"{_number(value / 1e6)} MB" if value < 1e9 else f"{_number(value / 1e9)} GB"
    return f"{value:.3f}" if unit == "score" else _number(value) + "×" * (unit == "times")


def _share(ratio: float) -> str:
    return f"{_number(ratio * 100, 2)}%" if ratio < 1 else f"{_number(ratio)}×"


def _number(value: float, digits: int = 3) -> str:
    """Round to significant digits, and write the result without an exponent."""
    return f"{float(f'{value:.{digits}g}'):,.10g}"


def _markdown(headings: list[str], lines: list[list[str]]) -> str:
    """Lay out a table, without the columns that are empty."""
    kept = [n for n in range(len(headings)) if any(line[n] for line in lines)]
    rows = ["| " + " | ".join(line[n] for n in kept) + " |" for line in (headings, *lines)]
    return "\n".join([rows[0], "|" + "---|" * len(kept), *rows[1:]])
