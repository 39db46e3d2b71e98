"""The part of adding that needs no store, and so runs on any thread or worker."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import as_lists, flattened, numbers, whole
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import ChunkGroup, LazyBatch
from coocdb.sources.fields import items_of
from coocdb.text.folding import fold
from coocdb.text.segments import with_ends
from coocdb.text.tokenizer import Tokens, tokenize


class Prepared(NamedTuple):
    """A batch with the column `given`. Once it has `words`, its `tokens` are positions in them."""

    batch: Batch
    words: pa.Array | None = None
    is_encoded: bool = False  # whether the store's ids have taken the place of the positions


def size_of(part: LazyBatch) -> int:
    """About how many bytes a part holds, where that is known before it is read."""
    if isinstance(part, Batch):
        return int(part.documents.nbytes)
    return part.weight if isinstance(part, ChunkGroup) else 0


def prepare(
    part: LazyBatch, options: TokenOptions, segments: Sequence[str], defers: bool
) -> Prepared:
    """Read a part. If it `defers`, a batch of nothing but texts is not tokenised yet."""
    batch = part.read()
    batch.profiled()
    given = batch.documents["tokens"].is_valid()
    documents = batch.documents.append_column("given", given)
    documents = documents.append_column("meanings", pa.nulls(len(documents), pa.string()))
    prepared = Prepared(replace(batch, documents=documents))
    if defers and not numbers(given).any():
        return prepared
    return tokenized(prepared, options, segments)


def tokenized(prepared: Prepared, options: TokenOptions, segments: Sequence[str]) -> Prepared:
    """Give a batch its tokens, and the ends of these kinds of segment, unless it has them."""
    if prepared.words is not None or prepared.is_encoded:
        return prepared
    batch, documents = prepared.batch, prepared.batch.documents
    given = numbers(documents["given"])
    groups = []
    if not given.all() or not len(given):
        texts = documents["text"].filter(~given) if given.any() else documents["text"]
        groups.append(tokenize(whole(texts), options))
    if given.any():
        lists = documents["tokens"].drop_null()
        groups.append(Tokens.of_lists(_folded(lists, options) if batch.has_keywords else lists))
    tokens = groups[0] if len(groups) == 1 else _interleaved(groups, np.argsort(given, stable=True))
    documents = documents.drop_columns("tokens").append_column("tokens", tokens.documents)
    documents = with_ends(documents, segments, options)
    return Prepared(replace(batch, documents=documents), tokens.words)


def _folded(keywords: pa.ChunkedArray, options: TokenOptions) -> pa.Array:
    """Sets of keywords, in which two spellings may become one."""
    folded = cache(lambda keyword: fold(keyword, options))
    return pa.array([items_of(map(folded, each)) for each in keywords.to_pylist()], keywords.type)


def _interleaved(groups: list[Tokens], rows: np.ndarray) -> Tokens:
    """Groups of documents over one list of words, with the i-th document at `rows[i]`."""
    spelled = []
    for group in groups:
        positions, offsets = flattened(group.documents)
        spelled.append(as_lists(group.words.take(positions), offsets))
    return Tokens.of_lists(pa.concat_arrays(spelled).take(np.argsort(rows)))
