"""What a typed word stands for: phrases, wildcards and alternatives, as runs of term ids."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import chain, filterfalse

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Sequences
from coocdb.counting.rules import Rules
from coocdb.errors import OptionError
from coocdb.indexing.listed_terms import PATTERN_MARKS, ListReader, readings
from coocdb.indexing.terms import TermTables
from coocdb.runtime.arrays import Integers, numbers, pc
from coocdb.text.folding import fold
from coocdb.text.roots import can_look_up_lemmas
from coocdb.text.tokenizer import tokenize_each

MOST_VARIANTS = 5_000_000
# Letters stand in for the wildcards while a pattern is cut into tokens.
_AS_LETTERS, _AS_WILDCARDS = str.maketrans("*?", "ǂǁ"), str.maketrans("ǂǁ", "*?")
_AS_LIKE = str.maketrans({"*": "%", "?": "_", "%": r"\%", "_": r"\_", "\\": r"\\"})


class Patterns:
    """Takes typed words through the steps of some rules."""

    def __init__(self, tables: TermTables, rules: Rules) -> None:
        self._tables, self._rules, self._lexicon = tables, rules, tables.lexicon
        self._session, self._options = tables.lexicon.session, rules.options
        self._rooting = tables.rooting(rules.options)
        self._reader = ListReader(self._lexicon, self._roots, rules.options, self._tokens_among)
        self._matching = cache(self._words_matching)

    def variants(self, typed: str) -> Sequences:
        """The runs of terms that match, whether or not each occurs. The likeliest comes first."""
        alternatives = list(filter(None, map(str.strip, typed.split("|"))))
        plain = [each for each in alternatives if PATTERN_MARKS.isdisjoint(each)]
        parts = (
            [Sequences.of([*chain.from_iterable(self._reader.variants(plain))])] if plain else []
        )
        for alternative in filterfalse(PATTERN_MARKS.isdisjoint, alternatives):
            parts += self._with_wildcards(alternative)
        runs = Sequences.joined(parts)
        for step in self._rules.terms.replacements:
            runs = step.applied_to(runs)
        return runs

    def spellings(self, typed: Sequence[str]) -> list[list[str]]:
        """For each word, the single terms that it may mean, the likeliest first."""
        ways = [[word, fold(word, self._rules.token_options)] for word in typed]
        if typed and self._rules.terms.change_words:
            found = self._reader.variants(typed, self._rules.terms.replacements)
            found = [[variant for variant in each if len(variant) == 1] for each in found]
            spelled = iter(self._reader.spelled([variant for each in found for variant in each]))
            for known, each in zip(ways, found, strict=True):
                known += [next(spelled) for _ in each]
        return ways

    def name(self, typed: str) -> str:
        """What a pattern's term is called."""
        if PATTERN_MARKS.isdisjoint(typed):
            return self._reader.names([typed])[0]
        return " ".join(fold(word, self._rules.token_options) for word in typed.split())

    def _with_wildcards(self, typed: str) -> list[Sequences]:
        token_options = self._rules.token_options
        lettered = typed.translate(_AS_LETTERS)
        (in_text,) = tokenize_each([lettered], token_options)
        (ways,) = readings([lettered], self._options, token_options)
        # Text would cut `中*` in two, so its reading comes in only where no other matches.
        is_cut = len(in_text) > len(typed.split())
        last_resort = [way for way in ways if is_cut and list(way) == in_text]
        # Nor may `#*` come to match everything, where text would drop the mark.
        if not "".join(in_text).strip("ǂǁ") and "".join(typed.split()).strip("*?"):
            ways = [way for way in ways if list(way) != in_text]
        for some in ([way for way in ways if way not in last_resort], last_resort):
            words = [[word.translate(_AS_WILDCARDS) for word in way] for way in some]
            found = [self._product(typed, [*map(self._matching, each)]) for each in words]
            if any(map(len, found)):
                return found
        return []

    def _product(self, typed: str, choices: list[Integers]) -> Sequences:
        if (size := math.prod(map(len, choices))) > MOST_VARIANTS:
            raise OptionError(
                f"{typed!r} stands for {size:,} phrases, and the limit is {MOST_VARIANTS:,}. "
                "Give more letters beside its wildcards"
            )
        grid = np.meshgrid(*choices, indexing="ij") if size else [np.empty(0, np.int32)]
        return Sequences(np.stack(grid, axis=-1).ravel(), np.arange(size + 1) * len(choices))

    def _words_matching(self, word: str) -> Integers:
        """What one word of a pattern stands for, before any phrase or synonym."""
        if PATTERN_MARKS.isdisjoint(word):
            ids = self._lexicon.enter_words([word])
            return np.union1d(ids, self._roots(ids))
        like, spellings = word.translate(_AS_LIKE), self._lexicon.table
        ids = numbers(self._session.table("lexicon.like", like=like, spellings=spellings)["id"])
        if not self._options.makes_terms:
            return ids
        # The lexicon also holds terms, and words that have gone, whose roots may still be in use.
        tokens = self._stored_tokens(ids)
        words = np.unique(self._folded(tokens))
        if self._rooting is None:
            return words
        roots = self._rooting.results[words]
        return np.union1d(roots[roots >= 0], self._supplied(tokens)[1])

    def _stored_tokens(self, words: Integers) -> Integers:
        wanted = pa.table({"id": self._sources(words).astype(np.int32)})
        return numbers(self._session.table("lexicon.occurring", wanted=wanted)["id"])

    def _tokens_among(self, words: Integers) -> Integers:
        return self._folded(self._stored_tokens(words))

    def _roots(self, ids: Integers) -> Integers:
        """A word's lemma is the one that it most often came with, or else is looked up."""
        if self._rooting is None:
            return ids
        if not self._options.lemmas:
            return self._rooting(ids)
        tokens, lemmas = self._supplied(self._sources(ids))
        words = self._folded(tokens)
        commonest = dict(zip(words[::-1].tolist(), lemmas[::-1].tolist(), strict=True))
        is_open = ~np.isin(ids, words)
        if not can_look_up_lemmas():
            is_open &= self._rooting.results[ids] >= 0
        found = np.array([commonest.get(id, id) for id in ids.tolist()], np.int32)
        found[is_open] = self._rooting(ids[is_open])
        return found

    def _supplied(self, tokens: Integers) -> tuple[Integers, Integers]:
        """Pairs of one of these tokens and a lemma that came with it, the commonest first."""
        supplied = self._rules.terms.supplied
        if supplied is None or not len(supplied):
            return tokens[:0], tokens[:0]
        pairs = self._session.table("terms.supplied_lemmas", tokens=pa.table({"id": tokens}))
        lemmas = numbers(supplied["id"].take(pc.index_in(pairs["lemma"], supplied["word"])))
        return numbers(pairs["id"]), self._folded(lemmas)

    def _sources(self, words: Integers) -> Integers:
        """The tokens that are these words once they are folded."""
        folded = self._rules.terms.folded
        return (
            words if folded is None else np.union1d(words, np.flatnonzero(np.isin(folded, words)))
        )

    def _folded(self, ids: Integers) -> Integers:
        if (folded := self._rules.terms.folded) is None:
            return ids
        results = folded.take(ids, mode="clip")
        return np.where(results >= 0, results, ids)
