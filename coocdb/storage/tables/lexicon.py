"""The ids of words."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import Integers, as_lists, flattened, numbers, whole
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.word_cache import UNKNOWN, WordCache
from coocdb.text.folding import listed_spellings

_MEMORY_SHARE = 0.1
STORED_WORDS = Sql("main._word")


class Lookup(NamedTuple):
    """Documents' tokens as ids, but for the words that were not in the cache."""

    tokens: Integers
    offsets: Integers
    unknown: pa.Array  # those words
    places: Integers  # where they stand among the tokens
    ranks: Integers  # and which of them stands there


class Lexicon:
    """Looks words up as they are needed, so that a small change never loads the vocabulary.

    Tokens and terms share the ids. Unless it `is_kept`, new words get theirs only in this object.
    """

    def __init__(self, session: Session, is_kept: bool = True) -> None:
        self.session, self.is_kept = session, is_kept
        self._cache = WordCache()
        self._caches_all = session.catalog.next_word == 0
        self._passing: list[pa.Table] = []

    @property
    def size(self) -> int:
        """Every id is less than this."""
        return self.session.catalog.next_word + sum(map(len, self._passing))

    @property
    def table(self) -> Sql | Query:
        """For statements: every `id` and its `word`."""
        if not self._passing:
            return STORED_WORDS
        return Query("lexicon.with_passing", passing=pa.concat_tables(self._passing))

    def find(self, words: pa.Array) -> Integers:
        """Each word's id, or UNKNOWN."""
        if self.is_kept and self._cache.nbytes > self.session.access.memory_bytes * _MEMORY_SHARE:
            self._cache, self._caches_all = WordCache(), False
        ids, in_doubt = self._cache.find(words)
        if len(places := np.flatnonzero(in_doubt if self._caches_all else ids == UNKNOWN)):
            wanted = pa.table({"word": words.take(places), "place": places})
            found = self.session.table("lexicon.find", wanted=wanted, spellings=self.table)
            ids[numbers(found["place"])] = numbers(found["id"])
            self._cache.add(whole(found["word"]), numbers(found["id"]))
        return ids

    def enter(self, words: pa.Array) -> Integers:
        """The ids of distinct words, with new ones given out in order."""
        ids = self.find(words)
        if len(new := np.flatnonzero(ids == UNKNOWN)):
            ids[new], new_words = np.arange(self.size, self.size + len(new)), words.take(new)
            self._cache.add(new_words, ids[new])
            rows = pa.table({"id": ids[new], "word": new_words})
            if self.is_kept:
                self.session.catalog.next_word += len(new)
                self.session.append("lexicon.insert", rows)
            else:
                self._passing.append(rows)
        return ids

    def encode(self, words: pa.Array, documents: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Turn lists of positions in `words` into lists of ids."""
        return self.complete(self.look_up(words, documents))

    def look_up(self, words: pa.Array, documents: pa.Array | pa.ChunkedArray) -> Lookup:
        """The part of `encode` that any thread may do."""
        positions, offsets = flattened(documents)
        tokens = self._cache.find(words)[0].take(numbers(positions))
        places = np.flatnonzero(tokens == UNKNOWN)
        unknown = numbers(positions).take(places)
        frequencies = np.bincount(unknown, minlength=len(words))
        # Common words get small ids, which pack tighter and keep their cells together.
        wanted = np.flatnonzero(frequencies)
        wanted = wanted[np.argsort(-frequencies[wanted], kind="stable")]
        ranks = np.empty(len(words), np.int32)
        ranks[wanted] = np.arange(len(wanted))
        return Lookup(tokens, offsets, words.take(wanted), places, ranks.take(unknown))

    def complete(self, lookup: Lookup) -> pa.Array:
        lookup.tokens[lookup.places] = self.enter(lookup.unknown).take(lookup.ranks)
        return as_lists(lookup.tokens, lookup.offsets)

    def enter_words(self, words: Sequence[str]) -> Integers:
        """As `enter`, for words that may repeat."""
        encoded = pa.array(words, pa.string()).dictionary_encode()
        return self.enter(encoded.dictionary).take(numbers(encoded.indices))

    def known(self, words: Sequence[str]) -> Integers:
        """The ids of those of the words that have one."""
        ids = self.find(pa.array(words, pa.string()))
        return np.extract(ids != UNKNOWN, ids)

    def listed(self, words: Sequence[str]) -> Integers:
        """The ids of the tokens that a list of words stands for."""
        return self.known(_spellings(tuple(words), self.session.catalog.token_options))

    def spell(self, ids: Integers) -> pa.Array:
        """The word of each id."""
        distinct, places = np.unique(ids, return_inverse=True)
        wanted = pa.table({"id": distinct.astype(np.int32)})
        found = self.session.table("lexicon.spell", wanted=wanted, spellings=self.table)
        return whole(found["word"]).take(places)


@lru_cache(maxsize=8)
def _spellings(typed: tuple[str, ...], options: TokenOptions) -> list[str]:
    # Both always apply. Were one a fallback, a new document could change how old ones count.
    return list({each for word in typed for each in listed_spellings(word, options)})


def prune_words(session: Session, even_if_none_removed: bool = False) -> None:
    """Forget the words that no document holds any more, and what they had become."""
    if session.catalog.removed_tokens or even_if_none_removed:
        session.run("lexicon.prune")
        session.catalog.removed_tokens = 0
