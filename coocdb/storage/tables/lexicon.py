"""Gives each word an id, and finds the word of each id, in the table `_word` and a cache of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Integers, as_lists, flattened, to_numpy, whole
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.word_cache import UNKNOWN, WordCache

_MEMORY_SHARE = 0.1  # the cache is emptied when it takes this share of --memory
STORED_WORDS = Sql("main._word")


class Lookup(NamedTuple):
    """Documents' tokens as ids, with UNKNOWN for the words that were not in the cache."""

    tokens: Integers
    offsets: Integers
    unknown: pa.Array  # the words that were not in the cache, the commonest first
    places: Integers  # the positions of their occurrences among the tokens
    ranks: Integers  # for each of those positions, the word's index in `unknown`


class Lexicon:
    """Looks words up as they are needed, so that a small change never loads the vocabulary.

    Tokens and terms share one range of ids. New words are stored if the lexicon `is_kept`.
    Otherwise their ids are temporary, and only this object knows them.
    """

    def __init__(self, session: Session, is_kept: bool = True) -> None:
        self.session, self.is_kept = session, is_kept
        self._cache = WordCache()
        # While this holds, a word that is not in the cache is new, and SQL need not be asked.
        self._caches_all = session.catalog.next_word == 0
        self._temporary: list[pa.Table] = []

    @property
    def size(self) -> int:
        """Return a number that is greater than every id."""
        return self.session.catalog.next_word + sum(map(len, self._temporary))

    @property
    def table(self) -> Sql | Query:
        """Return every `id` and its `word`, as a table for a statement."""
        if not self._temporary:
            return STORED_WORDS
        return Query("lexicon.with_temporary", temporary=pa.concat_tables(self._temporary))

    def find(self, words: pa.Array) -> Integers:
        """Return each word's id, or UNKNOWN."""
        if self.is_kept and self._cache.nbytes > self.session.access.memory_bytes * _MEMORY_SHARE:
            self._cache, self._caches_all = WordCache(), False
        ids, in_doubt = self._cache.find(words)
        # A word is in doubt if the cache cannot tell, since another word has the same hash.
        needs_query = in_doubt if self._caches_all else ids == UNKNOWN
        if len(places := np.flatnonzero(needs_query)):
            wanted = pa.table({"word": words.take(places), "place": places})
            found = self.session.table("lexicon.find", wanted=wanted, spellings=self.table)
            ids[to_numpy(found["place"])] = to_numpy(found["id"])
            self._cache.add(whole(found["word"]), to_numpy(found["id"]))
        return ids

    def enter(self, words: pa.Array) -> Integers:
        """Return the ids of distinct words. New words get the next free ids, in their order."""
        ids = self.find(words)
        if len(new := np.flatnonzero(ids == UNKNOWN)):
            ids[new], new_words = np.arange(self.size, self.size + len(new)), words.take(new)
            self._cache.add(new_words, ids[new])
            rows = pa.table({"id": ids[new], "word": new_words})
            if self.is_kept:
                self.session.catalog.next_word += len(new)
                self.session.append("lexicon.insert", rows)
            else:
                self._temporary.append(rows)
        return ids

    def encode(self, words: pa.Array, documents: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Return each document's tokens as ids. They come as lists of positions in `words`."""
        return self.complete(self.look_up(words, documents))

    def look_up(self, words: pa.Array, documents: pa.Array | pa.ChunkedArray) -> Lookup:
        """Do the first half of `encode`, which only reads the cache and so suits any thread."""
        positions, offsets = flattened(documents)
        tokens = self._cache.find(words)[0].take(to_numpy(positions))
        places = np.flatnonzero(tokens == UNKNOWN)
        unknown = to_numpy(positions).take(places)
        frequencies = np.bincount(unknown, minlength=len(words))
        # Common words get small ids, which pack tighter and keep their cells together.
        wanted = np.flatnonzero(frequencies)
        wanted = wanted[np.argsort(-frequencies[wanted], kind="stable")]
        ranks = np.empty(len(words), np.int32)
        ranks[wanted] = np.arange(len(wanted))
        return Lookup(tokens, offsets, words.take(wanted), places, ranks.take(unknown))

    def complete(self, lookup: Lookup) -> pa.Array:
        """Do the second half of `encode`, which enters new words. Only one thread may do this."""
        lookup.tokens[lookup.places] = self.enter(lookup.unknown).take(lookup.ranks)
        return as_lists(lookup.tokens, lookup.offsets)

    def enter_words(self, words: Sequence[str]) -> Integers:
        """Do as `enter`, for words that may repeat."""
        encoded = pa.array(words, pa.string()).dictionary_encode()
        return self.enter(encoded.dictionary).take(to_numpy(encoded.indices))

    def known(self, words: Sequence[str]) -> Integers:
        """Return the ids of those of the words that have one."""
        ids = self.find(pa.array(words, pa.string()))
        return np.extract(ids != UNKNOWN, ids)

    def spell(self, ids: Integers) -> pa.Array:
        """Return the word of each id."""
        distinct, places = np.unique(ids, return_inverse=True)
        wanted = pa.table({"id": distinct.astype(np.int32)})
        found = self.session.table("lexicon.spell", wanted=wanted, spellings=self.table)
        return whole(found["word"]).take(places)


def prune_words(session: Session, even_if_none_removed: bool = False) -> None:
    """Delete the words that no document holds any more, with their stems and lemmas."""
    if session.catalog.removed_tokens or even_if_none_removed:
        session.run("lexicon.prune")
        session.catalog.removed_tokens = 0
