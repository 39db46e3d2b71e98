"""The terms that a call's typed words stand for, and the documents that hold them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Replacements, Sequences
from coocdb.counting.rules import Rules, stream_of
from coocdb.errors import LONGEST_TYPO, UnknownWordError
from coocdb.indexing.listed_terms import PATTERN_MARKS
from coocdb.indexing.occurrences import Postings, occurs
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.arguments import checked_word
from coocdb.options.index import CountingOptions
from coocdb.options.query import ScopeOptions
from coocdb.queries.plan.patterns import Patterns
from coocdb.queries.plan.selection import look_up
from coocdb.runtime.arrays import Integers, offsets_of, run_sums
from coocdb.sources.batch import DOCUMENTS
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import NONE, Documents
from coocdb.storage.tables.word_cache import UNKNOWN
from coocdb.text.folding import fold
from coocdb.text.tokenizer import tokenize, tokenize_each

Found = TypeVar("Found")
_FOUND = Slot[dict[Hashable, Any]]()


@dataclass(frozen=True)
class Word:
    """A term, or a pattern that is counted as one."""

    id: int
    text: str


class TypedWords:
    """A pattern is a synonym for this call, from the moment that `word` is asked about it."""

    def __init__(self, session: Session, request: ScopeOptions) -> None:
        self.session, self.request = session, request
        self.stored = session.catalog.index(request.selection.index)
        self.options = request.counting_over(self.stored.options)
        self._tables = tables_for_questions(session)
        self.lexicon = self._tables.lexicon
        self._named: dict[str, Word] = {}
        self._variants: dict[int, Sequences] = {}  # of each pattern
        self._rules: Rules | None = None

    @cached_property
    def _index_rules(self) -> Rules:
        return self._tables.rules(self.options)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self._tables, self._index_rules)

    @property
    def pattern_terms(self) -> list[int]:
        return list(self._variants)

    def without_patterns(self, rules: Rules) -> Rules:
        return replace(rules, terms=self._index_rules.terms)

    def spellings(self, typed: Sequence[str]) -> list[list[str]]:
        """For each typed word, the terms that it may mean, the likeliest first."""
        if not typed:
            return []
        found = self.patterns.spellings(typed)
        named = (self._named.get(word) for word in typed)
        return [[word.text] if word else ways for word, ways in zip(named, found, strict=True)]

    def word(self, typed: str, counted: bool = True) -> Word:
        """The term that is spelled so, or that the typed word becomes; or else a pattern.

        It occurs in the store and, if it has to be `counted`, the word lists let it through.
        """
        typed = checked_word(typed)
        if typed not in self._named:
            if not (word := self._find(typed)):
                raise self._unknown(typed)
            self._name({typed: word})
        if counted and not self.is_counted(self._named[typed]):
            raise UnknownWordError(typed, reason="--stopwords or --vocabulary takes it out")
        return self._named[typed]

    def count_patterns_among(self, typed: Sequence[str]) -> None:
        """For a list, whose unknown words are left to the selection."""
        if not typed:
            return
        tokens = tokenize_each(typed, self.session.catalog.token_options)
        may_be = [
            len(t) > 1 or not PATTERN_MARKS.isdisjoint(w)
            for w, t in zip(typed, tokens, strict=True)
        ]
        if not any(may_be):
            return
        # The plain words too, so that no pattern takes them in.
        if self.options.steps == self.stored.options.steps:
            found = look_up(self.session, self.stored.words, typed).select(["id", "word"])
            stored = (Word(*row.values()) for row in found.to_pylist() if row["id"] != UNKNOWN)
            self._name({word.text: word for word in stored})
        for each in typed:
            if each not in self._named and (word := self._find(each)):
                self._name({each: word})

    def terms_in(self, text: str) -> Integers:
        """The terms that would be counted in a text that is not stored."""
        found = tokenize(pa.array([text], pa.string()), self.session.catalog.token_options)
        columns = {"tokens": self.lexicon.encode(found.words, found.documents), "text": [text]}
        absent = {name: pa.nulls(1, DOCUMENTS.field(name).type) for name in ("lemmas", "sentences")}
        document = pa.table(columns | absent | {"given": [False]})
        self._tables.learn(self.options, [document])
        rules = replace(self._tables.rules(self.options), options=CountingOptions())
        return stream_of(document, rules).words

    def holding(self, term: int) -> Postings:
        """At least the documents of the whole store that have a term."""
        return self._holding(term, self._variants.get(term))

    def holders(self, groups: Sequence[Documents], terms: Sequence[int]) -> list[Documents]:
        """Each group, less documents that have none of the terms."""
        is_held = np.zeros(self.session.catalog.next_document, bool)
        for found in chain.from_iterable(map(self.holding, terms)):
            is_held[found.numbers] = True
        kept = is_held.take(np.concatenate([NONE.numbers, *(group.numbers for group in groups)]))
        offsets = offsets_of(np.fromiter(map(len, groups), np.int64))
        holders = [NONE] * len(groups)
        for at in np.flatnonzero(run_sums(kept, offsets)).tolist():
            holders[at] = groups[at][kept[offsets[at] : offsets[at + 1]]]
        return holders

    def is_counted(self, word: Word) -> bool:
        if not self.options.stopwords and self.options.vocabulary is None:
            return True
        rules = self._with_patterns()
        if rules.terms.change_words:
            return occurs(self.session, self.holding(word.id), rules, word.id)
        is_stopword = rules.stopwords is not None and word.id in rules.stopwords
        return not is_stopword and (rules.vocabulary is None or word.id in rules.vocabulary)

    def _once(self, key: tuple[Hashable, ...], find: Callable[[], Found]) -> Found:
        """The scopes of one call share what they have found."""
        known: dict[Hashable, Found] = self.session.call_cache.get(_FOUND, None, dict)
        if key not in known:
            known[key] = find()
        return known[key]

    def _holding(self, term: int, variants: Sequences | None = None) -> Postings:
        def find() -> Postings:
            rules = _with_replacements(self._index_rules, {term: variants} if variants else {})
            return Postings(self.session, rules.terms, term)

        return self._once(("holding", self.options, term, variants and variants.key), find)

    def _name(self, words: dict[str, Word]) -> None:
        self._named |= words
        self._rules = None
        if self._variants:  # scopes that are made from this one count the patterns too
            self.request = replace(self.request, named=tuple(self._named))

    def _find(self, typed: str) -> Word | None:
        return self._stored_term(typed) or self._term_or_pattern(typed)

    def _stored_term(self, typed: str) -> Word | None:
        """The quick answer for most words. As typed they win, and otherwise folded as text is."""
        if self.options.steps != self.stored.options.steps:
            return None
        folded = fold(typed, self.session.catalog.token_options)
        spellings = {"typed": typed, "folded": folded}
        ids = dict(self.session.rows("selection.ids", **spellings, index=self.stored.key))
        text = typed if typed in ids or self.stored.options.takes_words_out else folded
        return Word(ids[text], text) if text in ids else None

    def _term_or_pattern(self, typed: str) -> Word | None:
        rules = self._index_rules.keeping_all
        variants = self._once(
            ("variants", self.options, typed), lambda: self.patterns.variants(typed)
        )
        is_plain = PATTERN_MARKS.isdisjoint(typed)
        exact = self.lexicon.known([typed, fold(typed, rules.token_options)])
        singles = variants[variants.lengths == 1].words if is_plain else exact
        for id in dict.fromkeys([*exact.tolist(), *singles.tolist()]):
            if occurs(self.session, self._holding(id), rules, id):
                return Word(id, self.lexicon.spell(np.array([id]))[0].as_py())

        if len(variants := variants[variants.lengths > 1] if is_plain else variants):
            name = self.patterns.name(typed)
            (id,) = self.lexicon.enter_words([name]).tolist()
            # Where two ways to type a pattern meet, it has the matches of both.
            variants = Sequences.joined([self._variants.get(id, Sequences.of([])), variants])
            rules = _with_replacements(rules, {id: variants})
            if occurs(self.session, self._holding(id, variants), rules, id):
                self._variants[id] = variants
                return Word(id, name)
        return None

    def _unknown(self, typed: str) -> UnknownWordError:
        options = self.session.catalog.token_options
        is_phrase = any(len(each) > 1 for each in tokenize_each(typed.split("|"), options))
        if is_phrase and (reason := self.options.needs_single_tokens):
            return UnknownWordError(typed, reason=f"it is a phrase, but {reason}")
        if self._occurs_before_replacements(typed):
            reason = "it occurs only as part of a term that --phrases or --synonyms makes"
            return UnknownWordError(typed, reason=reason)
        if not PATTERN_MARKS.isdisjoint(typed):
            return UnknownWordError(typed, reason="nothing matches this pattern")
        folded = fold(typed, options)[:LONGEST_TYPO]
        near = self.session.rows("selection.near_spellings", word=folded, index=self.stored.key)
        return UnknownWordError(typed, [word for (word,) in near])

    def _occurs_before_replacements(self, typed: str) -> bool:
        rules = self._index_rules.keeping_all
        if not rules.terms.joins_words:
            return False
        (id,) = self.lexicon.enter_words([self.patterns.name(typed)]).tolist()
        rules = replace(rules, terms=replace(rules.terms, replacements=()))
        if not len(variants := Patterns(self._tables, rules).variants(typed)):
            return False
        rules = _with_replacements(rules, {id: variants})
        return occurs(self.session, Postings(self.session, rules.terms, id), rules, id)

    def _with_patterns(self) -> Rules:
        if self._rules is None:
            # A term that is asked for beside a pattern stays itself.
            own = [word.id for word in self._named.values() if word.id not in self._variants]
            others = {
                id: runs[(runs.lengths > 1) | ~np.isin(runs.firsts, own)]
                for id, runs in self._variants.items()
            }
            self._rules = _with_replacements(self._index_rules, others)
        return self._rules


def _with_replacements(rules: Rules, variants: dict[int, Sequences]) -> Rules:
    """With a last step that makes terms of patterns. One is in the vocabulary if a match is."""
    if not variants:
        return rules
    runs = Sequences.joined(list(variants.values()))
    terms: Integers = np.repeat(list(variants), [len(each) for each in variants.values()])
    steps = (*rules.terms.replacements, Replacements(runs, terms))
    if (vocabulary := rules.vocabulary) is not None:
        is_listed = np.isin(runs.firsts, vocabulary) & np.isin(runs.lasts, vocabulary)
        vocabulary = np.append(vocabulary, terms[is_listed])
    return replace(rules, vocabulary=vocabulary, terms=replace(rules.terms, replacements=steps))
