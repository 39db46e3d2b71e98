"""Gathers what every page needs to know about the store, and keeps it until the store changes."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.runtime.engine import template
from coocdb.stopwords import languages
from coocdb.storage.tables.catalog import MAIN
from coocdb.storage.tables.columns import PUBLIC_COLUMNS
from coocdb.store import Store
from coocdb.text.languages import without_region
from coocdb.web.fields import KINDS, Field

_MOST_FIELDS = 30


@dataclass(frozen=True)
class Summary:
    version: str  # differs after any change to the documents, their fields or the indexes
    documents: int
    tokens: int
    holds_items: bool  # such as keywords, which have no function words and form no phrases
    stopwords: str | None  # the code of the built-in list for the store's language
    indexes: dict[str, CountingOptions]
    fields: dict[str, Field]  # those that the pages offer
    other_fields: int  # how many more there are
    has_syntax: bool

    @property
    def best_for_trends(self) -> str:
        """The field that a trend starts with: a date or a year if there is one, `added_at` last.

        Among equals, it is the one that most documents have.
        """

        def rank(field: Field) -> tuple[int, ...]:
            is_date = field.kind == "date" or "year" in field.name.lower()
            return field.kind == "time", not field.is_ordered, not is_date, -field.documents

        return min(self.fields.values(), key=rank).name


class Summaries:
    """Gives the store's current `Summary`, to any thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._latest: Summary | None = None

    def current(self, wait: float | None) -> Summary:
        state = state_of(self._store, wait)
        with self._lock:
            if self._latest is None or self._latest.version != state["version"]:
                self._latest = _summary_of(self._store, state)
            return self._latest


def state_of(store: Store, wait: float | None) -> dict[str, Any]:
    """Return the store's `version`, its numbers of `documents` and `tokens`, and its `language`."""
    state: dict[str, Any] = store.sql(template("explorer.state"), wait=wait).to_pylist()[0]
    return state


def token_options_of(store: Store) -> TokenOptions:
    """Return the store's token options, or raise at once if it is busy."""
    (stored,) = store.sql(template("catalog.store"), wait=0)["token_options"].to_pylist()
    return TokenOptions(**json.loads(stored))


def _summary_of(store: Store, state: dict[str, Any]) -> Summary:
    columns = store.sql(template("explorer.columns")).to_pydict().values()
    types = {name: type for name, type in zip(*columns, strict=True) if name not in PUBLIC_COLUMNS}
    usable = [Field(name, KINDS[type]) for name, type in types.items() if type in KINDS]
    fields = {field.name: field.loaded(store) for field in _offered(usable)}
    other_fields = len(types) - len(fields)
    # These two are offered only if documents differ in them.
    if len((sources := Field("source", "label").loaded(store)).values) > 1:
        fields["source"] = sources
    if (times := Field("added_at", "time").loaded(store)).low != times.high:
        fields["added_at"] = times
    indexes = {
        row["name"]: CountingOptions(**json.loads(row["options"]))
        for row in store.sql(template("explorer.indexes")).to_pylist()
    }
    holds_items = (
        indexes[MAIN].context == "document"
        and store.sql(template("documents.lists"))["are_items"][0].as_py()
    )
    language = without_region(state["language"])
    return Summary(
        state["version"],
        state["documents"],
        state["tokens"],
        holds_items=holds_items,
        stopwords=language if language in languages() and not holds_items else None,
        indexes=indexes,
        fields=fields,
        other_fields=other_fields,
        has_syntax=len(store.sql(template("documents.any_parsed"))) > 0,
    )


def _offered(fields: list[Field]) -> list[Field]:
    """Take fields of each kind in turn, so that columns of text do not crowd out a table's year."""
    counters: defaultdict[str, Iterator[int]] = defaultdict(count)
    turns = {field.name: next(counters[field.kind]) for field in fields}
    chosen = set(sorted(turns, key=turns.__getitem__)[:_MOST_FIELDS])
    return [field for field in fields if field.name in chosen]
