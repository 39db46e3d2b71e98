"""The ids of words."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from coocdb.arrays import Integers, as_lists, flattened, numbers, whole
from coocdb.db.session import Session
from coocdb.db.statements import Query
from coocdb.db.word_cache import UNKNOWN, WordCache
from coocdb.engine import Sql
from coocdb.options.index import TokenOptions
from coocdb.text.folding import listed_spellings

_MEMORY_SHARE = 0.1
STORED_WORDS = Sql("main._word")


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
            found = self.session.table("lexicon.find", wanted=wanted)
            ids[numbers(found["place"])] = numbers(found["id"])
            self._cache.add(whole(found["word"]), numbers(found["id"]))
        return ids

    def enter(self, words: pa.Array) -> Integers:
        """The ids of distinct words, with new ones given out in order."""
        ids = self.find(words)
        new = np.flatnonzero(ids == UNKNOWN)
        ids[new] = self._numbered(words.take(new))
        return ids

    def encode(self, words: pa.Array, documents: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Turn lists of positions in `words` into lists of ids."""
        tokens, offsets = flattened(documents)
        ids, positions = self.find(words), numbers(tokens).astype(np.intp)
        frequencies = np.bincount(positions, minlength=len(words))
        new = np.flatnonzero((ids == UNKNOWN) & (frequencies > 0))
        # Common words get small ids, which pack tighter and keep their cells together.
        new = new[np.argsort(-frequencies[new], kind="stable")]
        ids[new] = self._numbered(words.take(new))
        return as_lists(ids.take(positions, mode="wrap"), offsets)

    def _numbered(self, words: pa.Array) -> Integers:
        """Give new words the next ids."""
        ids = np.arange(self.size, self.size + len(words), dtype=np.int32)
        if len(words):
            self._cache.add(words, ids)
            rows = pa.table({"id": ids, "word": words})
            if self.is_kept:
                self.session.catalog.next_word += len(words)
                self.session.append("lexicon.insert", rows)
            else:
                self._passing.append(rows)
        return ids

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
