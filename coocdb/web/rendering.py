"""The templates, and how values look in them. Every value is escaped, in SVG too."""

import math
import re
from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from coocdb.options.query import MEASURES
from coocdb.web.fields import AGES, OPERATORS
from coocdb.web.pictures import shortened
from coocdb.web.view import OTHER

# What XML cannot hold, and what would turn the text around it back to front.
_UNSHOWABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\u202d\u202e\ud800-\udfff\ufffe\uffff]")
_LONGEST_CELL = 300


def render(name: str, /, **values: Any) -> Markup:
    return Markup(_UNSHOWABLE.sub("\ufffd", _templates.get_template(name).render(values)))


def _figure(value: Any) -> str:
    """A count or a score."""
    if value is None:
        return "–"
    is_whole = isinstance(value, int) or (math.isfinite(value) and abs(value) >= 100)
    return f"{value:,.0f}" if is_whole else f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def _cell(value: Any) -> str:
    """A value of a field or of a query."""
    if isinstance(value, list):
        value = ", ".join(map(_cell, value))
    elif isinstance(value, datetime):
        value = value.isoformat(" ", "seconds")
    elif isinstance(value, float):
        value = round(value, 6) if abs(value) >= 1e-3 else value
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def _sentence(message: str) -> Markup:
    """A message as a page shows it. One that starts with a file's name keeps its spelling."""
    if message.partition(" ")[0].isalpha():
        message = message[0].upper() + message[1:]
    message += "" if message.endswith((".", "?")) else "."
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


_templates = Environment(
    loader=PackageLoader("coocdb.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(figure=_figure, cell=_cell, sentence=_sentence, shortened=shortened)
_templates.globals.update(
    MEASURES=("count", *MEASURES), OPERATORS=OPERATORS, AGES=AGES, OTHER=OTHER
)
