"""Tokens, tags and sentences that come with a document."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.sources import arrays
from coocdb.sources.batch import MAX_DOCUMENT_BYTES
from coocdb.sources.origin import TOO_LARGE, BadValue
from coocdb.sources.plain import as_text, as_texts


class Given(NamedTuple):
    tokens: list[bytes]
    tags: list[bytes] | None
    sentences: list[int] | None


def given(tokens: list[Any], tags: Any) -> Given:
    """Check a list of tokens or of sentences, and the tags beside it."""
    words, sentences = _flat(tokens, "token")
    if sum(map(len, words)) > MAX_DOCUMENT_BYTES:
        raise BadValue(TOO_LARGE)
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
    tokens, tags, sentences = zip(*(row or (None, None, None) for row in rows), strict=True)
    return {
        "tokens": arrays.lists(tokens, arrays.strings(_joined(tokens))),
        "tags": arrays.lists(tags, arrays.strings(_joined(tags))),
        "sentences": arrays.lists(
            sentences, arrays.from_numpy(np.array(_joined(sentences), np.int32))
        ),
    }


def _flat(items: list[Any], what: str) -> tuple[list[bytes], list[int] | None]:
    lengths = None
    if items and all(isinstance(item, list) for item in items):
        lengths = [len(sentence) for sentence in items if sentence]
        items = _joined(items)
    return as_texts(items) or [_token(item, what) for item in items], lengths


def _token(item: Any, what: str) -> bytes:
    encoded = as_text(item, f"a {what}")
    if encoded is None:
        raise BadValue(f"a {what} must be a string, not {item!r}")
    return encoded


def _joined(rows: Sequence[list[Any] | None]) -> list[Any]:
    return list(chain.from_iterable(filter(None, rows)))
