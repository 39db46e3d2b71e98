"""Renders the templates, and words values and messages for them. All text is escaped."""

import math
import re
from datetime import datetime
from typing import Any

import duckdb
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from coocdb.errors import with_keywords
from coocdb.options.index import CountingOptions
from coocdb.options.query import MEASURES
from coocdb.web.fields import AGES, decoded, encoded, readable
from coocdb.web.pictures import shortened
from coocdb.web.view import A, B, address

# The options that have a control on some page, with that control's label.
LABELS = {
    "text_field": "Text",
    "id_field": "Id",
    "split": "A document is",
    "encoding": "Encoding",
    "language": "Language",
    "skip_bad": "Leave out rows that cannot be read",
    "sheet": "Sheet",
    "delimiter": "Between cells",
    "ignore_quotes": "Quotation marks are plain text",
    "trust_quotes": "A quoted cell may hold many lines",
    "column_names": "Column names",
    "day_first": "Dates",
    "month_first": "Dates",
    "decimal_mark": "Decimal mark",
    "window": "Window",
    "near": "Near",
    "sample": "Sample",
}

# What XML cannot hold, and what would turn the text around it back to front.
_UNSHOWABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\u202d\u202e\ud800-\udfff\ufffe\uffff]")
_LONGEST_CELL = 300
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""  # users' text, as `repr` gives it
_CODE = re.compile(rf"{_QUOTED}|`(?P<name>\w+)[^`]*`|(?<![^\s(])--(?P<flag>[a-z][a-z-]+)")
_CLAUSE = re.compile(rf"(?:{_QUOTED}|`[^`]*`|(?![.;:] ).)+|.", re.DOTALL)
_ASIDE = re.compile(r" \((?:`|--)([\w-]+)[^()]*\)")  # such as " (`skip_bad` leaves out bad rows)"
_ADVICE = re.compile(r"(?i)\W*(add|coocdb|drop|give|or|raise|run|see|set|store|to|try|use|with)\b")
_REWORDINGS = {
    rf"`(where|against|group_by)` {_QUOTED}": "this slice",
    r"(?<=\. )[^.`]*`encoding`[^.]*": "Choose its `encoding`",
    r"too few resamples for any q.*": "the shuffles are too few to single out any of so many words",
    r"`stopwords` or `vocabulary`": "this index",
    r"\n+LINE \d+:(.|\n)*|\b\w+ Error: ": "",
}


def render(name: str, /, **values: Any) -> Markup:
    return Markup(_UNSHOWABLE.sub("\ufffd", _templates.get_template(name).render(values)))


def in_page_words(message: str) -> str:
    """Reword a message that was written for Python or the command line.

    An option is called by the label of its control. Advice that needs an option without a control
    is left out, since it cannot be followed on a page.
    """

    def labelled(match: re.Match[str]) -> str:
        if not (name := match["name"] or match["flag"]):
            return match[0]
        if name in LABELS:
            return f"“{LABELS[name]}”"
        return "this index" if name in CountingOptions.declared else re.sub("[_-]", " ", name)

    message = _ASIDE.sub(lambda aside: aside[0] * (aside[1] in LABELS), with_keywords(message))
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    clauses, is_first_sentence = [""], True
    for piece in _CLAUSE.findall(message):
        if piece in (".", ";", ":"):
            clauses.append("")
        clauses[-1] += piece
    kept: list[str] = []
    for clause in clauses:
        is_first_sentence &= not clause.startswith(".")
        names = {match["name"] or match["flag"] for match in _CODE.finditer(clause)}
        is_advice = not is_first_sentence or _ADVICE.match(clause)
        if not (kept and is_advice and names - {None, *LABELS}):
            kept.append(_CODE.sub(labelled, clause))
    return _sentence(re.sub(r"(“[^”]+”),? or \1", r"\1", "".join(kept)))


def sql_fault(message: str, query: str) -> dict[str, Any]:
    """Split an error in a user's query into its `cause` and its place.

    The place is a `line` number, and that line's text before, of and after the name at fault.
    """
    cause, _, quoted = message.partition("\n\nLINE ")
    fault = {"cause": _sentence(re.sub(r"^\w+ Error: ", "", cause).replace("\n", " ")), "line": 0}
    named = re.search(r"""["']([^"']+)["']|with name (\w+)""", cause)
    name = (named[1] or named[2]).lower() if named else "\0"
    hinted = int(quoted.partition(":")[0] or 0)  # the line that DuckDB names, if it does
    data = query.encode()
    starts = [len(data[:start].decode(errors="ignore")) for start, _ in duckdb.tokenize(query)]
    places = []
    for start in starts:
        if found := re.compile(rf"""(?i)(["']?){re.escape(name)}\1(?!\w)""").match(query, start):
            before, after = query[:start], query[found.end() :]
            pieces = [before.rpartition("\n")[2], found[0], after.partition("\n")[0].rstrip()]
            places.append({"line": before.count("\n") + 1, "pieces": pieces})
    places = [each for each in places if hinted in (0, each["line"])]
    if hinted and len(places) != 1:  # DuckDB's own marker tells which is meant
        text, _, marker = quoted.partition("\n")
        at, size = marker.find("^") - len("LINE "), marker.count("^")
        pieces = [text[:at].partition(": ")[2], text[at : at + size], text[at + size :]]
        places = [{"line": hinted, "pieces": pieces}]
    return fault | (places[0] if places else {})


def _sentence(message: str) -> str:
    """Give a message a capital and a full stop. A file's name at its start keeps its spelling."""
    if message.partition(" ")[0].isalpha():
        message = message[0].upper() + message[1:]
    return message if message.endswith((".", "?", "!")) else f"{message}."


def _figure(value: Any) -> str:
    """Spell a count or a score."""
    if value is None:
        return "–"
    is_whole = isinstance(value, int) or (math.isfinite(value) and abs(value) >= 100)
    return f"{value:,.0f}" if is_whole else f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _cell(value: Any) -> str:
    """Spell a value of a field or of a query."""
    if isinstance(value, list):
        value = ", ".join(map(_cell, value))
    elif isinstance(value, datetime):
        value = value.isoformat(" ", "seconds")
    elif isinstance(value, float):
        value = round(value, 6) if abs(value) >= 1e-3 else value
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


_templates = Environment(
    loader=PackageLoader("coocdb.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    cell=_cell,
    counted=_counted,
    decoded=decoded,
    encoded=encoded,
    figure=_figure,
    in_page_words=in_page_words,
    readable=readable,
    sentence=_sentence,
    shortened=shortened,
)
_templates.globals.update(A=A, B=B, AGES=AGES, LABELS=LABELS, MEASURES=("count", *MEASURES))
_templates.globals.update(address=address, sql_fault=sql_fault)
