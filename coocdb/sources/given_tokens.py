"""Tokens, tags and sentences that come with a document."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from coocdb.sources.batch import DOCUMENTS, MAX_DOCUMENT_BYTES
from coocdb.sources.origin import TOO_LARGE, BadValue
from coocdb.sources.plain import as_text


class Given(NamedTuple):
    tokens: list[str]
    tags: list[str] | None
    sentences: list[int] | None


def given(tokens: list[Any], tags: Any) -> Given:
    """Check a list of tokens or of sentences, and the tags beside it."""
    words, sentences = _flat(tokens, "token")
    if tags is None:
        return Given(words, None, sentences)
    if not isinstance(tags, list):
        raise BadValue("'tags' must be a list with a tag for each token")
    labels, tagged_sentences = _flat(tags, "tag")
    if len(labels) != len(words):
        raise BadValue(f"there are {len(words):,} tokens but {len(labels):,} tags")
    if sentences and tagged_sentences and sentences != tagged_sentences:
        raise BadValue("the tags are divided into other sentences than the tokens")
    return Given(words, labels, sentences)


def token_columns(rows: Sequence[Given | None]) -> dict[str, pa.Array]:
    columns = zip(*(row or (None, None, None) for row in rows), strict=True)
    return {
        name: pa.array(column, DOCUMENTS.field(name).type)
        for name, column in zip(Given._fields, columns, strict=True)
    }


def _flat(items: list[Any], what: str) -> tuple[list[str], list[int] | None]:
    lengths = None
    if items and all(isinstance(item, list) for item in items):
        lengths = [len(sentence) for sentence in items if sentence]
        items = list(chain.from_iterable(items))
    try:
        size = len("".join(items).encode())
    except (TypeError, UnicodeEncodeError):  # some are numbers, or are at fault
        items = [_token(item, what) for item in items]
        size = sum(map(len, items))
    if size > MAX_DOCUMENT_BYTES:
        raise BadValue(TOO_LARGE)
    return items, lengths


def _token(item: Any, what: str) -> str:
    text = as_text(item, f"a {what}")
    if text is None:
        raise BadValue(f"a {what} must be a string, not {item!r}")
    return text
