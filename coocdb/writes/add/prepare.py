"""Reading and tokenising a batch. This needs no store, so any thread or worker can do it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import as_lists, flattened, pc, to_numpy, whole
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import ChunkGroup, LazyBatch
from coocdb.sources.fields import items_of
from coocdb.text.folding import fold
from coocdb.text.ignoring import blanked
from coocdb.text.segments import with_ends
from coocdb.text.tokenizer import Tokens, refuse_slow_pattern, tokenize
from coocdb.writes.add.labels import Labeller


class Prepared(NamedTuple):
    """A batch on its way to be stored, in one of three states.

    At first its texts have no tokens. Once it has `words`, its `tokens` are positions in that
    array. Once it `is_encoded`, they are the store's word ids.
    """

    batch: Batch
    words: pa.Array | None = None
    is_encoded: bool = False


def size_of(lazy: LazyBatch) -> int:
    """Return about how many bytes a batch holds, or 0 if that is not known before it is read."""
    if isinstance(lazy, Batch):
        return int(lazy.documents.nbytes)
    return lazy.weight if isinstance(lazy, ChunkGroup) else 0


@dataclass(frozen=True)
class Preparer:
    """Reads and tokenises the batches of one transaction."""

    labeller: Labeller
    options: TokenOptions
    segments: Sequence[str]  # the kinds of segment whose ends the store keeps
    defers: bool  # whether texts wait for their tokens until they are known to be new

    def read(self, lazy: LazyBatch) -> Prepared:
        """Parse a batch, and label its documents. Tokenise it too, unless that can be deferred."""
        batch = lazy.read()
        batch.profiled()
        prepared = Prepared(self.labeller(with_working_columns(batch)))
        can_wait = self.defers and not to_numpy(prepared.batch.documents["given"]).any()
        return prepared if can_wait else self.tokenized(prepared)

    def tokenized(self, prepared: Prepared) -> Prepared:
        """Give a batch its tokens and the ends of its segments, unless it has them."""
        if prepared.words is not None or prepared.is_encoded:
            return prepared
        batch, documents = prepared.batch, prepared.batch.documents
        tokens = _tokens_of(batch, self.options)
        documents = documents.drop_columns("tokens").append_column("tokens", tokens.documents)
        documents = with_ends(documents, self.segments, self.options)
        return Prepared(replace(batch, documents=documents), tokens.words)


def with_working_columns(batch: Batch) -> Batch:
    """Return the batch with the columns `given` and `meanings`, which the parser will fill."""
    documents = batch.documents.append_column("given", batch.documents["tokens"].is_valid())
    documents = documents.append_column("meanings", pa.nulls(len(documents), pa.string()))
    return replace(batch, documents=documents)


def _tokens_of(batch: Batch, options: TokenOptions) -> Tokens:
    """Tokenise the texts of a batch, and take the tokens of the documents that were given some."""
    documents, given = batch.documents, to_numpy(batch.documents["given"])
    groups = []
    if not given.all() or not len(given):
        texts = documents["text"].filter(~given) if given.any() else documents["text"]
        texts = blanked(whole(texts), options)
        refuse_slow_pattern(texts, options)
        groups.append(tokenize(texts, options))
    if given.any():
        lists = documents["tokens"].drop_null()
        groups.append(Tokens.of_lists(_folded(lists, options) if batch.has_keywords else lists))
    tokens = groups[0] if len(groups) == 1 else _interleaved(groups, np.argsort(given, stable=True))
    if batch.outside_book and "gutenberg" in options.ignore:
        is_outside = to_numpy(pc.is_in(documents["id"], pa.array(batch.outside_book)))
        return tokens.only(np.repeat(~is_outside, tokens.lengths()))
    return tokens


def _folded(keywords: pa.ChunkedArray, options: TokenOptions) -> pa.Array:
    """Fold sets of keywords as text is folded. Two spellings may thereby become one keyword."""
    folded = cache(lambda keyword: fold(keyword, options))
    return pa.array([items_of(map(folded, each)) for each in keywords.to_pylist()], keywords.type)


def _interleaved(groups: list[Tokens], rows: np.ndarray) -> Tokens:
    """Join groups of documents over one list of words, putting the i-th document at `rows[i]`."""
    spelled = []
    for group in groups:
        positions, offsets = flattened(group.documents)
        spelled.append(as_lists(group.words.take(positions), offsets))
    return Tokens.of_lists(pa.concat_arrays(spelled).take(np.argsort(rows)))
