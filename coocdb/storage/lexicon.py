"""The ids of words."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat

import numpy as np
import pyarrow as pa

from coocdb.arrays import Integers, as_lists, flattened, numbers
from coocdb.counting.stream import Rules
from coocdb.options.counting import CountingOptions
from coocdb.options.tokens import TokenOptions
from coocdb.storage.session import Session
from coocdb.text.folding import fold

UNKNOWN = -1
_BYTES_PER_WORD = 130
_MEMORY_SHARE = 0.15


class Lexicon:
    """Looks words up as they are needed, so that a small change never loads the vocabulary."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ids: dict[str, int] = {}
        self._holds_all = session.catalog.next_word == 0
        self._capacity = session.access.memory_bytes * _MEMORY_SHARE / _BYTES_PER_WORD

    def find(self, words: list[str]) -> Integers:
        """Each word's id, or UNKNOWN."""
        if len(self._ids) > self._capacity:
            self._ids, self._holds_all = {}, False
        ids = self._remembered(words)
        if not self._holds_all and len(places := np.flatnonzero(ids == UNKNOWN)):
            missing = [words[place] for place in places.tolist()]
            wanted = pa.table({"word": pa.array(missing, pa.string())})
            found = self._session.table("lexicon.find", wanted=wanted)
            self._ids.update(zip(found["word"].to_pylist(), found["id"].to_pylist(), strict=True))
            ids[places] = self._remembered(missing)
        return ids

    def enter(self, words: pa.Array) -> Integers:
        """The ids of distinct words, with new ones given out in order."""
        strings = words.to_pylist()
        ids = self.find(strings)
        if len(new := np.flatnonzero(ids == UNKNOWN)):
            catalog = self._session.catalog
            ids[new] = np.arange(catalog.next_word, catalog.next_word + len(new))
            catalog.next_word += len(new)
            self._ids.update(zip(map(strings.__getitem__, new.tolist()), ids[new].tolist()))  # noqa: B905
            entries = pa.table({"id": ids[new], "word": words.take(new)})
            self._session.run("lexicon.insert", words=entries)
        return ids

    def encode(self, words: pa.Array, documents: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Turn lists of positions in `words` into lists of ids."""
        tokens, offsets = flattened(documents)
        frequencies = np.bincount(numbers(tokens), minlength=len(words))
        # Common words get small ids, which pack tighter and keep their cells together.
        used = np.argsort(-frequencies, kind="stable")[: np.count_nonzero(frequencies)]
        ids = np.empty(len(words), np.int32)
        ids[used] = self.enter(words.take(used))
        return as_lists(pa.array(ids).take(tokens), offsets)

    def rules(self, options: CountingOptions) -> Rules:
        """An index's rules, for the words that have ids by now."""
        token_options = self._session.catalog.token_options

        def ids_of(typed: Sequence[str]) -> Integers:
            ids = self.find(_spellings(tuple(typed), token_options))
            return ids[ids != UNKNOWN]

        return Rules(
            options,
            token_options,
            ids_of(options.stopwords) if options.stopwords else None,
            None if options.vocabulary is None else ids_of(options.vocabulary),
        )

    def _remembered(self, words: list[str]) -> Integers:
        return np.fromiter(map(self._ids.get, words, repeat(UNKNOWN)), np.int32, len(words))


@lru_cache(maxsize=8)
def _spellings(typed: tuple[str, ...], options: TokenOptions) -> list[str]:
    # Both always apply. Were one a fallback, a new document could change how old ones count.
    return list({*typed, *(fold(word, options) for word in typed)})


def prune_words(session: Session) -> None:
    """Forget the words that no document holds any more."""
    if session.catalog.removed_tokens:
        session.run("lexicon.prune")
        session.catalog.removed_tokens = 0
