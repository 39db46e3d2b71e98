"""The sample corpus, for the tests that need text with subjects in it."""

import json
from functools import cache
from pathlib import Path

import coocdb

PATH = Path(__file__).parents[1] / "docs/sample/news.jsonl"
ITEMS = [json.loads(line) for line in PATH.read_text(encoding="utf-8").splitlines()]
SECTION_OF = {item["id"]: item["section"] for item in ITEMS}


def store_of(documents, path=None, **options):
    store = coocdb.open(path, **options)
    store.add(documents)
    return store


@cache
def news():
    """The whole sample with its vectors. It is shared, so leave it unchanged."""
    store = store_of(ITEMS)
    store.embed()
    return store
