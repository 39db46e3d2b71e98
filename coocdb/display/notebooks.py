"""Shows tables, concordances and progress as HTML in a notebook, using only IPython itself.

Results stay plain `pyarrow.Table`s, whose class cannot be given a `_repr_html_`. So under IPython
each result is marked in its schema's metadata, and IPython is given a formatter that draws only
the marked tables. The mark survives `slice`, `filter` and `sort_by`.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar

from coocdb.display.values import cell_text, decimals_for, shown_values

if TYPE_CHECKING:
    import pyarrow as pa

Result = TypeVar("Result")

_MARK = b"coocdb"
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 50, 40, 300
_CONCORDANCE = ("before", "word", "after")


def _shell() -> Any:
    """Return the running IPython shell, or None. This never imports IPython."""
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def in_notebook() -> bool:
    """Return whether this process is a notebook's kernel, which can show HTML."""
    return hasattr(_shell(), "kernel")


def displayable(result: Result) -> Result:
    """Mark an Arrow table so that a notebook draws it. Anything else is returned as it is."""
    table: Any = result
    arrow = sys.modules.get("pyarrow")
    if not (arrow and isinstance(table, arrow.Table) and in_notebook()):
        return result
    _add_formatter(_shell())
    marked: Result = table.replace_schema_metadata({**(table.schema.metadata or {}), _MARK: b""})
    return marked


@cache
def _add_formatter(shell: Any) -> None:
    def draw(table: "pa.Table") -> Any:
        if _MARK in (table.schema.metadata or ()):
            return arrow_html(table)
        return earlier and earlier(table)

    formatter = shell.display_formatter.formatters["text/html"]
    earlier: Callable[..., Any] | None = formatter.for_type(sys.modules["pyarrow"].Table, draw)


def arrow_html(table: "pa.Table") -> str:
    """Draw the first rows of a table. The lines of a concordance are aligned on their word."""
    corner = table.select(range(min(table.num_columns, _MOST_COLUMNS))).slice(0, _MOST_ROWS)
    names, columns = corner.column_names, [shown_values(column) for column in corner.columns]
    is_concordance = set(_CONCORDANCE) <= set(names)
    styles, texts = [], []
    for name, values in zip(names, columns, strict=True):
        is_number = any(type(value) in (int, float) for value in values)
        style = "text-align:right" if is_number else "text-align:left"
        styles.append(_concordance_style(name) or style if is_concordance else style)
        decimals = decimals_for(values)
        texts.append([_shortened(value, decimals) for value in values])
    caption = f"{len(table):,} row{'s' * (len(table) != 1)}"
    if len(corner) < len(table):
        caption = f"The first {len(corner)} of {caption}"
    if corner.num_columns < table.num_columns:
        caption += f", and {corner.num_columns} of {table.num_columns:,} columns"
    return table_html(names, zip(*texts, strict=True), styles, caption)


def _concordance_style(column: str) -> str | None:
    return {
        "before": "text-align:right;padding-right:0",
        "word": "text-align:center;font-weight:bold;white-space:nowrap",
        "after": "text-align:left;padding-left:0",
    }.get(column)


def _shortened(value: Any, decimals: int) -> str:
    text = cell_text(" ".join(value.split()) if isinstance(value, str) else value, decimals)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"


def table_html(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    styles: Sequence[str] | None = None,
    caption: str = "",
) -> str:
    """Return an HTML table of texts, all of them escaped. `styles` has each column's CSS."""

    def row_html(tag: str, texts: Sequence[str]) -> str:
        cells = zip(texts, styles or ["text-align:left"] * len(texts), strict=True)
        return "".join(
            f'<{tag} style="{style}"><bdi>{escape(cell_text(text))}</bdi></{tag}>'
            for text, style in cells
        )

    body = "".join(f"<tr>{row_html('td', row)}</tr>" for row in rows)
    # The classes stop MathJax from taking the text between two dollar signs for a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<thead><tr>{row_html('th', headings)}</tr></thead><tbody>{body}</tbody>"
        f"</table><small>{escape(cell_text(caption))}</small></div>"
    )


class NotebookBar:
    """A progress bar in the output of the running cell."""

    def __init__(self) -> None:
        self._output = sys.modules["IPython"].display.display({}, raw=True, display_id=True)

    def draw(self, description: str, done: int, total: int | None) -> None:
        amount = "" if total is None else f' value="{done}" max="{total}"'
        html = f"<progress{amount}></progress> {escape(description)}"
        self._output.update({"text/html": html}, raw=True)

    def close(self) -> None:
        self._output.update({"text/html": ""}, raw=True)
