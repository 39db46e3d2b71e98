"""Resolves the words, patterns and languages of --hide to the terms that they hide."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Sequences, hold_any
from coocdb.counting.rules import Rules, columns_for, stream_of
from coocdb.errors import OptionError, listed
from coocdb.indexing.listed_terms import PATTERN_MARKS
from coocdb.indexing.terms import TermTables
from coocdb.options.index import CountingOptions
from coocdb.options.word_lists import exact_term
from coocdb.queries.plan.patterns import Patterns
from coocdb.runtime.arrays import Flags, Integers
from coocdb.stopwords import languages, stopwords_of
from coocdb.storage.cache import Slot
from coocdb.storage.tables.documents import batches
from coocdb.storage.user_sql.slices import matching
from coocdb.text.entries import single_tokens, token_runs
from coocdb.text.roots import is_word
from coocdb.text.tokenizer import tokenize_each

# A language's stopwords hide a stem only if they make up this share of its occurrences. So `be`
# is hidden in spite of a few `beings`, but `mine` stays in a corpus about `mining`.
_FUNCTION_WORD_SHARE = 0.9
_CONTENT_TERMS = Slot[set[str]]()


class HiddenTerms:
    """The terms that a list hides under one set of counting rules, found when first needed."""

    def __init__(self, tables: TermTables, rules: Rules, typed: Sequence[str]) -> None:
        self._lexicon, self._session = tables.lexicon, tables.lexicon.session
        self._rules, self._patterns = rules, Patterns(tables, rules)
        self._exact = [*filter(None, map(exact_term, typed))]
        self._typed = [word for word in typed if not exact_term(word)]

    @cached_property
    def terms(self) -> list[str]:
        """The spellings of the hidden terms."""
        if not self._typed:
            return self._exact
        named, function_words = self._typed, list[str]()
        if self._rules.terms.change_words:
            named, function_words = _without_languages(self._typed)
        terms = self._meant_by(function_words) - self._content_terms(function_words)
        terms |= self._meant_by(named)
        if len(matches := self._matches([*filter(_is_pattern, named)], of_phrases=False)):
            terms.update(self._lexicon.spell(matches.words).to_pylist())
        return list(terms.union(self._exact))

    @property
    def table(self) -> pa.Table:
        """The hidden terms, for an answer that lists single terms."""
        self._refuse_runs()
        return pa.table({"word": pa.array(self.terms, pa.string())})

    @cached_property
    def ids(self) -> Integers:
        """The ids of the hidden terms."""
        self._refuse_runs()
        return self._lexicon.known(self.terms) if self.terms else np.empty(0, np.int32)

    def are_in(self, ngrams: Integers) -> Flags:
        """Return, for each row of term ids, whether it contains a hidden term or phrase."""
        is_hidden = np.isin(ngrams, self._lexicon.known(self.terms))
        found: Flags = is_hidden.any(axis=1) | hold_any(ngrams, self._phrases)
        return found

    def _refuse_runs(self) -> None:
        """Refuse an entry of several tokens, unless it is a term or cannot occur."""
        runs = token_runs(tuple(self._typed), self._rules.token_options)
        named = set(_without_languages(self._typed)[0]) if runs else ()
        stored = self._session.catalog.next_word  # greater ids last only for this call

        def hides_nothing(entry: str) -> bool:
            # An entry with a token that the store lacks cannot occur, so it does no harm.
            if np.count_nonzero(self._lexicon.known(runs[entry]) < stored) < len(runs[entry]):
                return False
            matches = self._patterns.matches(entry)
            is_term = (matches.lengths == 1) & (matches.firsts < stored)
            return bool((matches.lengths[:1] > 1).any() and not is_term.any())

        if entry := next((each for each in runs if each in named and hides_nothing(each)), None):
            raise OptionError(
                f"--hide hides whole terms, but {entry!r} is the tokens {listed(runs[entry])}. "
                "Hide those, or give it to --stopwords, which takes them out where they meet"
            )

    @cached_property
    def _phrases(self) -> Sequences:
        """The sequences of terms that the entries of several tokens match."""
        tokens = tokenize_each(self._typed, self._rules.token_options)
        pairs = zip(self._typed, tokens, strict=True)
        phrases = [word for word, tokens in pairs if " " in word or len(tokens) > 1]
        return self._matches(phrases, of_phrases=True)

    def _meant_by(self, typed: Sequence[str]) -> set[str]:
        """Return every term that one of these plain words may mean."""
        spellings = sorted(single_tokens(tuple(typed), self._rules.token_options))
        return {term for ways in self._patterns.spellings(spellings) for term in ways}

    def _matches(self, typed: Sequence[str], of_phrases: bool) -> Sequences:
        """Return the patterns' matches of several words, or else their matches of one word.

        A stored token such as `ti?` means only itself, though it is spelled like a pattern.
        """
        if not typed:
            return Sequences.of([])
        if not of_phrases:
            ids = self._lexicon.find(pa.array(typed, pa.string()))
            is_stored = (ids >= 0) & (ids < self._session.catalog.next_word)
            typed = [each for each, known in zip(typed, is_stored, strict=True) if not known]
        matches = self._patterns.matches("|".join(typed))
        return matches[matches.lengths > 1 if of_phrases else matches.lengths == 1]

    def _content_terms(self, function_words: list[str]) -> set[str]:
        """Return the function words' terms that also stand for content words, and so stay shown.

        Finding them reads the whole store, so the answer is kept for later calls.
        """
        options = self._rules.options
        if not (function_words and (options.stem or options.lemmas or options.synonyms)):
            return set()

        def find() -> set[str]:
            return set(self._lexicon.spell(self._count_content_terms(function_words)).to_pylist())

        return self._session.cached_until_change(_CONTENT_TERMS, (options, function_words), find)

    def _count_content_terms(self, function_words: list[str]) -> Integers:
        """Count the function words' terms with and without those words, and compare."""
        ids = self._lexicon.known(list(self._meant_by(function_words)))
        rules, size = replace(self._rules, options=CountingOptions()), self._lexicon.size
        entries = (*self._rules.options.stopwords, *function_words)
        stopwords = self._lexicon.known([*single_tokens(entries, rules.token_options)])
        both = rules, replace(rules, stopwords=stopwords)

        def frequencies(batch: pa.Table) -> Integers:
            streams = (stream_of(batch, each) for each in both)
            return np.array([np.bincount(each.words, minlength=size)[ids] for each in streams])

        stored = batches(self._session, matching(self._session), columns_for(both), "Counting")
        counted = self._session.resources.workers.map(frequencies, stored)
        in_all, without_stopwords = sum(counted, np.zeros((2, len(ids)), np.int64))
        return ids[without_stopwords > (1 - _FUNCTION_WORD_SHARE) * in_all]


def _is_pattern(typed: str) -> bool:
    """Return whether a word to hide is a pattern. A lone `*` or `?` is punctuation here."""
    return not PATTERN_MARKS.isdisjoint(typed) and is_word(typed)


def _without_languages(typed: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split a list into the words named one by one and the whole stop lists of languages."""
    named, listed = Counter(typed), set[str]()
    for words in (Counter(stopwords_of(code)) for code in languages()):
        while words <= named:
            named -= words
            listed.update(words)
    return list(named), sorted(listed)
