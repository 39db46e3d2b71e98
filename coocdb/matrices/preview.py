"""The top left corner of a labelled array, for a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Any

from numpy.typing import NDArray

SHOWN = 10


def html_corner(
    title: str, rows: Sequence[str], columns: Sequence[str], cells: NDArray[Any]
) -> str:
    def heading(label: str) -> str:
        return f"<th>{escape(label if len(label) <= 40 else label[:39] + '…')}</th>"

    form = "," if cells.dtype.kind in "iu" else ".4g"
    lines = ["<th></th>" + "".join(map(heading, columns[:SHOWN]))]
    for label, values in zip(rows, cells.tolist(), strict=False):
        lines.append(heading(label) + "".join(f"<td>{value:{form}}</td>" for value in values))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><caption>{escape(title)}</caption>{body}</table>"
