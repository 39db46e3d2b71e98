"""What the words, patterns and languages of --hide stand for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Sequences, hold_any
from coocdb.counting.rules import Rules, columns_for, stream_of
from coocdb.indexing.listed_terms import PATTERN_MARKS
from coocdb.indexing.terms import TermTables
from coocdb.options.index import CountingOptions
from coocdb.queries.plan.patterns import Patterns
from coocdb.runtime.arrays import Flags, Integers
from coocdb.stopwords import languages, stopwords_of
from coocdb.storage.cache import Slot
from coocdb.storage.tables.documents import batches
from coocdb.storage.user_sql.slices import matching
from coocdb.text.folding import listed_spellings
from coocdb.text.roots import is_word
from coocdb.text.tokenizer import tokenize_each

# Of a term's occurrences. So `beings` do not save the stem `be`, but `mining` saves `mine`.
_FUNCTION_WORD_SHARE = 0.9
_CONTENT_WORDS = Slot[set[str]]()


class Hidden:
    def __init__(self, tables: TermTables, rules: Rules, typed: Sequence[str]) -> None:
        self._lexicon, self._session = tables.lexicon, tables.lexicon.session
        self._rules, self._typed, self._patterns = rules, typed, Patterns(tables, rules)

    @cached_property
    def terms(self) -> list[str]:
        if not self._typed:
            return []
        named, function_words = self._typed, list[str]()
        if self._rules.terms.change_words:
            named, function_words = _without_languages(self._typed)
        terms = self._meant_by(function_words) - self._content_words(function_words)
        terms |= self._meant_by(named)
        if len(matches := self._matches([each for each in named if _is_pattern(each)], 1)):
            terms.update(self._lexicon.spell(matches.words).to_pylist())
        return list(terms)

    @property
    def table(self) -> pa.Table:
        return pa.table({"word": pa.array(self.terms, pa.string())})

    @cached_property
    def ids(self) -> Integers:
        return self._lexicon.known(self.terms) if self.terms else np.empty(0, np.int32)

    def are_in(self, runs: Integers) -> Flags:
        """Which rows of term ids hold a hidden term or phrase."""
        found: Flags = np.isin(runs, self.ids).any(axis=1) | hold_any(runs, self._phrases)
        return found

    @cached_property
    def _phrases(self) -> Sequences:
        tokens = tokenize_each(self._typed, self._rules.token_options)
        pairs = zip(self._typed, tokens, strict=True)
        return self._matches([each for each, cut in pairs if " " in each or len(cut) > 1], 2)

    def _meant_by(self, typed: Sequence[str]) -> set[str]:
        options = self._rules.token_options
        spellings = sorted({each for word in typed for each in listed_spellings(word, options)})
        return {term for ways in self._patterns.spellings(spellings) for term in ways}

    def _matches(self, typed: Sequence[str], words: int) -> Sequences:
        """Those of one word, or of two and more. A token that is spelled like a pattern wins."""
        if not typed:
            return Sequences.of([])
        if words == 1:
            ids = self._lexicon.find(pa.array(typed, pa.string()))
            is_stored = (ids >= 0) & (ids < self._session.catalog.next_word)
            typed = [each for each, known in zip(typed, is_stored, strict=True) if not known]
        runs = self._patterns.variants("|".join(typed))
        return runs[np.minimum(runs.lengths, 2) == words]

    def _content_words(self, function_words: list[str]) -> set[str]:
        """The terms of function words that often come from other tokens, which takes a count."""
        options = self._rules.options
        if not (function_words and (options.stem or options.lemmas or options.synonyms)):
            return set()
        key = replace(self._session.catalog, indexes=[]), options, function_words

        def find() -> set[str]:
            return set(self._lexicon.spell(self._often_spared(function_words)).to_pylist())

        keep = not self._session.writing
        return set(self._session.cache.get(_CONTENT_WORDS, key, find, keep))

    def _often_spared(self, function_words: list[str]) -> Integers:
        """Their terms of which --stopwords would leave more than a little."""
        ids = self._lexicon.known(list(self._meant_by(function_words)))
        rules, size = replace(self._rules, options=CountingOptions()), self._lexicon.size
        stopwords = self._lexicon.listed([*self._rules.options.stopwords, *function_words])
        both = rules, replace(rules, stopwords=stopwords)

        def frequencies(batch: pa.Table) -> Integers:
            streams = (stream_of(batch, each) for each in both)
            return np.array([np.bincount(each.words, minlength=size)[ids] for each in streams])

        stored = batches(self._session, matching(self._session), columns_for(both), "Counting")
        counted = self._session.resources.workers.map(frequencies, stored)
        every, spared = sum(counted, np.zeros((2, len(ids)), np.int64))
        return ids[spared > (1 - _FUNCTION_WORD_SHARE) * every]


def _is_pattern(typed: str) -> bool:
    """In a list of words to hide, a lone `*` or `?` is punctuation."""
    return not PATTERN_MARKS.isdisjoint(typed) and is_word(typed)


def _without_languages(typed: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words that were named one by one, and those that came as a language's whole list."""
    named, listed = Counter(typed), set[str]()
    for words in (Counter(stopwords_of(code)) for code in languages()):
        while words <= named:
            named -= words
            listed.update(words)
    return list(named), sorted(listed)
