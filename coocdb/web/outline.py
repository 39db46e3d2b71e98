"""What every page needs to know of the store, read again only when it has changed."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from coocdb.options.index import TokenOptions
from coocdb.runtime.engine import template
from coocdb.stopwords import languages
from coocdb.storage.tables.catalog import MAIN
from coocdb.storage.tables.columns import PUBLIC_COLUMNS
from coocdb.store import Store
from coocdb.web.fields import KINDS, Arrival, Field, Kind

_MOST_FIELDS = 30


@dataclass(frozen=True)
class Outline:
    version: str
    documents: int
    holds_items: bool  # such as keywords, which have no function words and form no phrases
    stopwords: str | None  # the code of the built-in list for the store's language
    indexes: dict[str, dict[str, Any]]
    fields: dict[str, Field]
    other_fields: int  # how many are not offered
    has_syntax: bool
    has_vectors: bool = False


def state_of(store: Store, wait: float) -> dict[str, Any]:
    state: dict[str, Any] = store.sql(template("explorer.state"), wait=wait).to_pylist()[0]
    return state


def token_options_of(store: Store) -> TokenOptions:
    """It does not wait for a busy store."""
    (stored,) = store.sql(template("catalog.store"), wait=0)["token_options"].to_pylist()
    return TokenOptions(**json.loads(stored))


class Outlines:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._latest: Outline | None = None

    def current(self, wait: float) -> Outline:
        state = state_of(self._store, wait)
        with self._lock:
            if self._latest is None or self._latest.version != state["version"]:
                self._latest = self._load(state)
            outline = self._latest
        tables = self._store.sql("SHOW TABLES")["name"].to_pylist()  # `embed` makes no new version
        return replace(outline, has_vectors="vectors" in tables)

    def _load(self, state: dict[str, Any]) -> Outline:
        store, language = self._store, state["language"].replace("_", "-").partition("-")[0]
        columns = store.sql(template("explorer.columns")).to_pydict().values()
        own = {n: type for n, type in zip(*columns, strict=True) if n not in PUBLIC_COLUMNS}
        usable = [(name, KINDS[type]) for name, type in own.items() if type in KINDS]
        fields = {name: Field.load(store, name, kind) for name, kind in _offered(usable)}
        other_fields = len(own) - len(fields)
        if len((sources := Field.load(store, "source", "label")).values) > 1:
            fields["source"] = sources
        if (arrival := Arrival.load(store, "added_at", "arrival")).low != arrival.high:
            fields["added_at"] = arrival
        indexes = {each["name"]: each for each in store.indexes().to_pylist()}
        holds_items = (
            indexes[MAIN]["context"] == "document"
            and store.sql(template("documents.lists"))["are_items"][0].as_py()
        )
        return Outline(
            state["version"],
            state["documents"],
            holds_items=holds_items,
            stopwords=language if language in languages() and not holds_items else None,
            indexes=indexes,
            fields=fields,
            other_fields=other_fields,
            has_syntax=len(store.sql(template("documents.any_parsed"))) > 0,
        )


def _offered(fields: list[tuple[str, Kind]]) -> list[tuple[str, Kind]]:
    """Each kind in turn, so that a wide table's year is not crowded out by its columns of text."""
    counters: defaultdict[Kind, Iterator[int]] = defaultdict(count)
    turns = {name: next(counters[kind]) for name, kind in fields}
    chosen = set(sorted(turns, key=turns.__getitem__)[:_MOST_FIELDS])
    return [(name, kind) for name, kind in fields if name in chosen]
