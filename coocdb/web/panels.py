"""The parts of the pages. Each asks the store one question, and has a template of its name."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coocdb.errors import OptionError
from coocdb.runtime.engine import statement, template
from coocdb.web.answers import showing_values
from coocdb.web.calls import Calls
from coocdb.web.pictures import bar_picture, line_picture, network_picture
from coocdb.web.view import OTHER, View

_PASSAGE_CHARACTERS = 200_000
_MOST_BARS = 25
_AT_RANDOM = "sample"

# `rows` is what it downloads as. The rest is for its template.
Content = dict[str, Any]


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    ask: Callable[[Calls, View], Content]
    is_slow: bool = False  # and so fetched once the page is there
    template: str = ""  # if not its own


def _top(calls: Calls, view: View, default: int, ask: Callable[..., pa.Table]) -> Content:
    """As many rows as the view asks for, and how many to ask for to see more."""
    most = calls.options.max_rows - 1
    wanted = min(view.number("rows", default) or default, most)
    rows = calls.rows(lambda limit: ask(limit=limit), wanted + 1)
    return {"rows": rows[:wanted], "more": 4 * wanted if wanted < min(len(rows), most) else None}


def _hidden(view: View) -> dict[str, Any]:
    return {} if view.get("all_words") else {"hide": view.outline.stopwords}


def _facts(calls: Calls, view: View) -> Content:
    found = calls.store.info(**view.pairs)
    return {"rows": pa.table({n: [found[n]] for n in ("documents", "tokens", "words", "pairs")})}


def _fields(_: Calls, view: View) -> Content:
    fields = view.outline.fields.values()
    columns = {
        "field": [each.name for each in fields],
        "low": [each.low for each in fields],
        "high": [each.high for each in fields],
        "commonest": [list(each.values) for each in fields],
    }
    return {"rows": pa.table(columns)}


def _words(calls: Calls, view: View) -> Content:
    return _top(calls, view, 12, partial(calls.store.words, **view.documents, **_hidden(view)))


def _phrases(calls: Calls, view: View) -> Content:
    commonest = calls.store.phrases(**view.documents).sort_by([("count", "descending")])
    return _top(calls, view, 12, lambda limit: commonest[:limit])


def _network(calls: Calls, view: View) -> Content:
    words = [view.word] if view.word else None
    network = calls.store.network(words=words, limit=70, **view.pairs)
    return {"rows": network.edges, "picture": "network", **network_picture(network)}


def _collocates(calls: Calls, view: View) -> Content:
    by = view.get("by", "logdice")
    least = view.number("min_pair_count", 0)
    ranking: dict[str, Any] = {"by": by, "min_pair_count": least, **view.pairs, **_hidden(view)}
    return _top(calls, view, 20, partial(calls.store.collocates, view.word, **ranking)) | {"by": by}


def _links(view: View) -> dict[str, Any] | None:
    """The keywords for the pairs behind a count of a sketch."""
    if not (relation := view.get("relation")):
        return None
    direction = "right" if view.get("role") == "head" else "left"
    links = {"context": "dependency", "relations": [relation], "direction": direction}
    return view.documents | links | {"phrases": ()}


def _lines(calls: Calls, view: View) -> Content:
    near, order = view.get("near").strip() or None, view.get("order") or None

    def ask(limit: int) -> pa.Table:
        chosen = {"sample": limit} if order == _AT_RANDOM else {"sort": order, "limit": limit}
        keywords = chosen | (_links(view) or view.pairs if near else view.documents)
        return calls.store.kwic(view.word, True, True, near=near, width=12, **keywords)

    content = _top(calls, view, 50, ask)
    lines = content["rows"]
    totals = {name: int(lines.schema.metadata[name.encode()]) for name in ("hits", "documents")}
    rows = lines.select(["id", "before", "word", "after"])
    return content | {"rows": rows, "lines": lines, "totals": totals}


def _trend(calls: Calls, view: View) -> Content:
    fields = sorted(
        view.outline.fields.values(), key=lambda f: (f.kind == "arrival", not f.is_ordered)
    )
    if not fields:
        raise OptionError("a trend runs over a field, such as a year, and no document has one")
    field, near = view.field(view.get("over", fields[0].name)), view.get("near").strip() or None
    keywords = {"group_by": field.grouping, **(view.pairs if near else view.documents)}
    rows = calls.rows(lambda n: calls.store.trend(view.word, near, limit=n, **keywords), None)
    rows = rows.filter(rows["group"].is_valid())
    if not field.is_ordered:
        rows = rows.filter(pc.greater(rows["count"], 0)).sort_by([("count", "descending")])
    content = _top(calls, view, 200, lambda limit: rows[:limit]) | {"field": field}
    if not len(rows):
        return content
    if field.is_ordered:
        return content | {"picture": "line", **line_picture(rows.to_pylist())}
    commonest = rows[:_MOST_BARS].sort_by([("per_million", "descending")])
    return content | {"picture": "bars", **bar_picture(commonest.to_pylist())}


def _sketch(calls: Calls, view: View) -> Content:
    each = view.number("rows", 8)  # in each relation and role
    ask = partial(calls.store.sketch, view.word, **view.documents, **_hidden(view))
    rows = calls.rows(lambda _: ask(limit=each), None)
    sizes = rows.group_by(["relation", "role"]).aggregate([([], "count_all")])["count_all"]
    return {"rows": rows, "more": 4 * each if each in sizes.to_pylist() else None}


def _similar(calls: Calls, view: View) -> Content:
    keywords = {name: value for name, value in view.pairs.items() if value is not None}
    return _top(calls, view, 20, partial(calls.store.similar, view.word, **keywords))


def _typical(side: str, calls: Calls, view: View) -> Content:
    """The words, or a word's contexts, that are more frequent in one slice than in the other."""
    if not view.has_slice:
        raise OptionError("choose a slice to compare")
    slices = [view.where(), view.where(OTHER) or view.where(the_rest=True)]
    where, against = slices[::-1] if side else slices
    keywords = {"where": where, "against": against, **_hidden(view)}

    def ask(limit: int) -> pa.Table:
        if view.word:
            rows = calls.store.compare(view.word, limit=limit, **view.pairs | keywords)
        else:
            rows = calls.store.keywords(limit=limit, **view.documents | keywords)
        return rows.filter(pc.greater(rows["log_likelihood"], 0))

    links = [{}, view.other_slice()]
    return _top(calls, view, 25, ask) | {"slices": links[::-1] if side else links}


def _document(calls: Calls, view: View) -> Content:
    """A line names its hit by its own text, so that the link outlasts changes."""
    id, before, hit, after = (view.get(name) for name in ("id", "before", "hit", "after"))
    if not len(rows := calls.sql(template("explorer.document"), {"id": id})):
        raise OptionError(f"there is no document {id!r}. It may have been removed")
    line = before + hit + after

    def passage(source: str) -> dict[str, Any]:
        query = statement("explorer.passage", text=template(f"explorer.{source}"))
        values = {"id": id, "line": line, "size": _PASSAGE_CHARACTERS}
        return dict(calls.sql(query, values).to_pylist()[0])

    found = passage("text")
    if found["text"] is None or line not in found["text"]:
        tokens = passage("spaced_tokens")
        found = tokens if found["text"] is None or line in tokens["text"] else found
    text, pieces, end = found["text"], [], 0
    marks = re.finditer(f"(?<={re.escape(before)}){re.escape(hit)}(?={re.escape(after)})", text)
    for mark in marks if hit else ():
        pieces += [text[end : mark.start()], hit]
        end = mark.end()
    return {
        "rows": rows.append_column("text", [[text]]),
        "pieces": [*pieces, text[end:]],  # every other one is the hit
        "is_cut": found["is_cut"],
    }


def _answer(calls: Calls, view: View) -> Content:
    content = _top(calls, view, 100, partial(calls.sql, view.get("query")))
    with showing_values():  # by position, since two columns may have one name
        return content | {"columns": [each.to_pylist() for each in content["rows"].columns]}


FACTS = Panel("facts", "Size", _facts, is_slow=True)
FIELDS = Panel("fields", "Fields", _fields)
WORDS = Panel("words", "Commonest words", _words, is_slow=True)
PHRASES = Panel("phrases", "Commonest phrases", _phrases, is_slow=True)
NETWORK = Panel("network", "Network", _network, is_slow=True)
COLLOCATES = Panel("collocates", "Collocates", _collocates)
LINES = Panel("lines", "Concordance", _lines)
TREND = Panel("trend", "Trend", _trend)
SKETCH = Panel("sketch", "Sketch", _sketch)
SIMILAR = Panel("similar", "Similar words", _similar)
TYPICAL_OF_A = Panel("slice-a", "Typical of A", partial(_typical, ""), True, "typical")
TYPICAL_OF_B = Panel("slice-b", "Typical of B", partial(_typical, OTHER), True, "typical")
DOCUMENT = Panel("document", "Document", _document)
ANSWER = Panel("answer", "Answer", _answer)
