"""The panels that the pages are made of. Each asks the store one question.

A panel's function returns the values for its template in `templates/panels/`. Among them, `rows`
is the table that can be downloaded, and `picture` names a template in `templates/pictures/`.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coocdb.errors import OptionError, notify
from coocdb.options.query import FAVOUR_RARE_PAIRS, LEAST_COUNTS
from coocdb.runtime.engine import statement, template
from coocdb.store import Store
from coocdb.web.calls import Calls
from coocdb.web.fields import MOST_GROUPS
from coocdb.web.pictures import bar_picture, line_picture, network_picture
from coocdb.web.reading import concordance_line, document_part
from coocdb.web.responses import refusing_odd_values
from coocdb.web.view import A, B, View

Content = dict[str, Any]
Stream = AbstractContextManager[pa.RecordBatchReader]

LINES_ON_A_PAGE = 100
_RESAMPLES = 999
# Few of a small corpus's words stand out, and it takes more shuffles to single those out.
_SMALL_CORPUS_TOKENS, _SHUFFLES_IF_SMALL = 1_000_000, 9_999
_MOST_BARS = 25
_NETWORK_EDGES = 70


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    ask: Callable[["Question"], Content]
    template: str = ""  # if it is not named like the panel
    turn: int = 0  # 0 comes with the page. The browser then fetches all of 1, and then all of 2
    of_pairs: bool = False  # whether the window matters to it, even without a `near` word
    stream: Callable[["Question"], Stream] | None = None  # its download, if not from `ask`


@dataclass(frozen=True)
class Question:
    """One request for a panel."""

    calls: Calls
    view: View
    panel: Panel
    is_download: bool = False
    is_quick: bool = False  # tests and intervals are left for a second request

    @property
    def store(self) -> Store:
        return self.calls.store

    def wanted(self, default: int) -> int:
        """Return how many rows the address asks this panel to show."""
        wanted = self.view.number(f"rows.{self.panel.name}", "the number of rows") or default
        return min(wanted, self.calls.options.max_rows)

    def top(self, default: int, ask: Callable[..., pa.Table]) -> Content:
        """Return the `rows` to show, and how many "Show more" asks for. A download gets all."""
        if self.is_download:
            return {"rows": self.calls.checked(ask(limit=self.calls.limit_for(None)))}
        wanted = self.wanted(default)
        rows = ask(limit=wanted + 1)
        has_more = wanted < min(len(rows), self.calls.options.max_rows)
        return {"rows": self.calls.checked(rows[:wanted]), "more": 4 * wanted if has_more else None}


# The corpus


def _facts(question: Question) -> Content:
    found = question.store.info(**question.view.pair_keywords)
    return {"rows": pa.table({n: [found[n]] for n in ("documents", "tokens", "words", "pairs")})}


def _fields(question: Question) -> Content:
    return {"fields": question.view.summary.fields.values()}


def _words(question: Question) -> Content:
    view = question.view
    ask = partial(question.store.words, hide=view.hide, **view.word_keywords)
    return question.top(12, ask) | {"hides": True}


def _phrases(question: Question) -> Content:
    phrases = question.store.phrases(**question.view.word_keywords)
    return question.top(12, lambda limit: phrases.sort_by([("count", "descending")])[:limit])


def _network(question: Question) -> Content:
    view, store = question.view, question.store
    words = [view.word] if view.word else None
    network = store.network(words=words, limit=_NETWORK_EDGES, **view.pair_keywords)
    edges = network.edges.to_pylist()
    if view.is_pattern or not all(map(str.isalnum, view.word.removeprefix("="))):
        centre = _totals(store.kwic(view.word, totals=True, limit=0, index=view.index))["term"]
        # The network counts a phrase as one token, which brings its neighbours closer to each
        # other. Their own pages and lines do not, so their pairs are scored as they are there.
        apart = [e for e in edges if centre not in (e["word"], e["context"])]
        pairs = [(view.typed(edge["word"]), view.typed(edge["context"])) for edge in apart]
        scores = store.score(pairs, **view.pair_keywords).to_pylist() if pairs else []
        for edge, scored in zip(apart, scores, strict=True):
            edge.update(scored, word=edge["word"], context=edge["context"])
    rows = pa.Table.from_pylist(edges, network.edges.schema)
    return {"rows": rows, "picture": "network", **network_picture(network, edges)}


def _sources(question: Question) -> Content:
    find = {"find": question.view.get("find")}
    return question.top(100, partial(question.calls.sql, template("explorer.sources"), find))


def _answer(question: Question) -> Content:
    content = question.top(100, partial(question.calls.sql, question.view.get("query"), None))
    with refusing_odd_values():  # columns go by position, since two may have the same name
        return content | {"columns": [each.to_pylist() for each in content["rows"].columns]}


def _answer_stream(question: Question) -> Stream:
    limit = question.calls.limit_for(None)
    return question.store.sql_batches(question.view.get("query"), limit=limit)


# A word


def _matches(question: Question) -> Content:
    """Count the word, and list its matches if it is a pattern."""
    view, store = question.view, question.store
    totals = _totals(store.kwic(view.word, totals=True, limit=0, **view.word_keywords))
    if not (view.is_pattern and totals["hits"]):
        return totals
    return totals | question.top(24, partial(store.words, view.word, **view.word_keywords))


def _totals(lines: pa.Table) -> Content:
    """Return a concordance's numbers of `hits` and `documents`, and the `term` that it is of."""
    found = {name.decode(): value.decode() for name, value in lines.schema.metadata.items()}
    return found | {name: int(found[name]) for name in ("hits", "documents")}


def _collocates(question: Question) -> Content:
    view = question.view
    by: Any = view.get("by", "logdice")  # which the store checks
    given = view.number("min_pair_count", "the least count")
    ask = partial(question.store.collocates, view.word, by=by, hide=view.hide, **view.pair_keywords)
    # As in the terminal, a measure that favours rare pairs hides them, unless that leaves none.
    automatic = LEAST_COUNTS if by in FAVOUR_RARE_PAIRS and given is None else ()
    for least in (*automatic, given or 0):
        content = question.top(20, partial(ask, min_pair_count=least))
        if len(content["rows"]):
            break
    return content | {"by": by, "hides": True, "hidden_below": least if automatic else 0}


def _line_keywords(view: View) -> dict[str, Any]:
    order, sample = view.get("order") or None, view.number("sample", "the sample's size")
    keywords = {"near": view.near, "width": 12, "sort": order, "sample": sample}
    if not view.get("relation"):
        return keywords | (view.pair_keywords if view.near else view.word_keywords)
    links = {
        "context": "dependency",
        "relations": [f"={view.get('relation')}"],  # a sketch counts each subtype apart
        "direction": "right" if view.get("role") == "head" else "left",
        "phrases": (),
    }
    return keywords | links | view.word_keywords


def _lines(question: Question) -> Content:
    view, keywords = question.view, _line_keywords(question.view)
    end = (view.number("page", "the page") or 1) * LINES_ON_A_PAGE
    found = question.store.kwic(view.word, offsets=True, totals=True, limit=end, **keywords)
    totals = _totals(found)
    listed = min(totals["hits"], keywords["sample"] or math.inf)
    page = max(math.ceil(len(found) / LINES_ON_A_PAGE), 1)  # the last, if the address is past it
    rows = found[(page - 1) * LINES_ON_A_PAGE :]
    return totals | {
        "rows": rows,
        "lines": [concordance_line(row) for row in rows.to_pylist()],
        "listed": listed,
        "first": len(found) - len(rows) + 1,
        "page": page,
        "pages": math.ceil(listed / LINES_ON_A_PAGE),
    }


def _lines_stream(question: Question) -> Stream:
    view, limit = question.view, question.calls.limit_for(None)
    return question.store.kwic_batches(view.word, limit=limit, **_line_keywords(view))


def _document(question: Question) -> Content:
    id = question.view.get("id")
    if not len(rows := question.store.sql(template("explorer.document"), {"id": id})):
        raise OptionError(f"there is no document {id!r}. It may have been removed")
    if question.is_download:
        return {"rows": rows}
    return {"rows": rows.drop_columns("text"), **document_part(question.store, rows, question.view)}


def _trend(question: Question) -> Content:
    view, store = question.view, question.store
    if not view.summary.fields:
        raise OptionError("a trend runs over a field, such as a year, and no document has one")
    field = view.field(view.get("over") or view.summary.best_for_trends)
    steps, step = field.steps(store, view.where()) if field.is_ordered else ([], "")
    step = view.get(f"step.{field.name}", step)
    keywords = view.pair_keywords if view.near else view.word_keywords
    keywords["resamples"] = None if question.is_quick else _RESAMPLES
    keywords["limit"] = question.calls.limit_for(None)
    rows = store.trend(view.word, view.near, group_by=field.grouping(step), **keywords)
    content = {"field": field, "steps": steps, "step": step, "rows": question.calls.checked(rows)}
    groups = [row for row in rows.to_pylist() if row["group"] is not None]
    if not field.is_ordered:
        groups = sorted((row for row in groups if row["count"]), key=lambda row: -row["count"])
    elif len(groups) > MOST_GROUPS:
        raise OptionError(f"that step gives {len(groups):,} groups: choose a larger one")
    wanted = MOST_GROUPS if field.is_ordered else question.wanted(200)
    content |= {"more": 4 * wanted if len(groups) > wanted else None, "groups": groups[:wanted]}
    for row in content["groups"]:
        row["label"] = field.group_label(row["group"], step)
        row["slice"] = {f"in.{field.name}": field.group_value(row["group"], step)}
    if not groups:
        return content | {"rows": rows[:0]}
    content["is_tested_later"] = question.is_quick
    if field.is_ordered:
        return content | {"picture": "line", **line_picture(groups)}
    commonest = sorted(groups[:_MOST_BARS], key=lambda row: -row["per_million"])
    return content | {"picture": "bars", **bar_picture(commonest)}


def _sketch(question: Question) -> Content:
    view = question.view
    each = None if question.is_download else question.wanted(8)  # in each relation and role
    rows = question.store.sketch(view.word, hide=view.hide, limit=each, **view.word_keywords)
    sizes = rows.group_by(["relation", "role"]).aggregate([([], "count_all")])["count_all"]
    more = 4 * each if each and each in sizes.to_pylist() else None
    return {"rows": question.calls.checked(rows), "more": more, "hides": True}


def _similar(question: Question) -> Content:
    view = question.view
    is_stored = all(value is None for value in view.pair_keywords.values())
    if is_stored and "vectors" not in question.store.sql("SHOW TABLES")["name"].to_pylist():
        raise OptionError("similar words need word vectors, and this corpus has none yet")
    return question.top(20, partial(question.store.similar, view.word, **view.pair_keywords))


# Two slices


def _compared(view: View, side: str) -> dict[str, Any]:
    if not view.choices(A):
        raise OptionError("choose a slice to compare")
    return {
        "where": view.where(side),
        "against": view.where(B if side == A else A),
        "hide": view.hide,
    }


def _share_documents(question: Question) -> bool:
    both = " AND ".join(f"({question.view.where(side)})" for side in (A, B))
    return len(question.store.sql(statement("explorer.any", where=both))) > 0


def _typical(side: str, question: Question) -> Content:
    """List the words, or a word's contexts, that are more frequent on one side than the other."""
    view, store = question.view, question.store
    keywords = _compared(view, side)
    if not question.is_quick and _share_documents(question):
        notify("the slices share documents, so they cannot be tested by shuffling")
    elif not question.is_quick:
        is_small = view.summary.tokens <= _SMALL_CORPUS_TOKENS
        keywords["resamples"] = _SHUFFLES_IF_SMALL if is_small else _RESAMPLES

    def ask(limit: int) -> pa.Table:
        if view.word:
            rows = store.compare(view.word, limit=limit, **view.pair_keywords | keywords)
        else:
            rows = store.keywords(limit=limit, **view.word_keywords | keywords)
        return rows.filter(pc.greater(rows["log_likelihood"], 0))

    slices = [{}, view.swapped()] if side == A else [view.swapped(), {}]
    shown = {"slices": slices, "hides": True, "is_tested_later": question.is_quick}
    return question.top(25, ask) | shown


def _shifted(question: Question) -> Content:
    view = question.view
    keywords = view.pair_keywords | _compared(view, A)
    return question.top(10, partial(question.store.shift, **keywords)) | {"hides": True}


FACTS = Panel("facts", "Size", _facts, turn=1, of_pairs=True)
FIELDS = Panel("fields", "Fields", _fields)
WORDS = Panel("words", "Commonest words", _words, turn=1)
PHRASES = Panel("phrases", "Commonest phrases", _phrases, turn=2)
NETWORK = Panel("network", "Network", _network, turn=1, of_pairs=True)
SOURCES = Panel("sources", "Sources", _sources)
ANSWER = Panel("answer", "Answer", _answer, stream=_answer_stream)
MATCHES = Panel("matches", "Matches", _matches, turn=1)
COLLOCATES = Panel("collocates", "Collocates", _collocates, of_pairs=True)
LINES = Panel("lines", "Concordance", _lines, stream=_lines_stream)
DOCUMENT = Panel("document", "Document", _document)
TREND = Panel("trend", "Trend", _trend)
SKETCH = Panel("sketch", "Sketch", _sketch)
SIMILAR = Panel("similar", "Similar words", _similar, of_pairs=True)
TYPICAL_OF_A = Panel("slice-a", "Typical of A", partial(_typical, A), "typical", turn=1)
TYPICAL_OF_B = Panel("slice-b", "Typical of B", partial(_typical, B), "typical", turn=1)
SHIFTED = Panel("shifted", "Words whose use shifted", _shifted, turn=2, of_pairs=True)
