"""Expands a typed pattern into the sequences of terms that it matches.

A pattern may have several words (`free trade`), wildcards (`free*`, `wom?n`) and alternatives
(`oil|gas`). Wildcards are matched against the tokens of the text, which then go through the
index's steps, so that `libert*y` finds the stem `liberti`.
"""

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
from coocdb.runtime.arrays import Integers, pc, to_numpy
from coocdb.text.folding import fold
from coocdb.text.roots import can_look_up_lemmas
from coocdb.text.tokenizer import tokenize_each

_MOST_MATCHES = 5_000_000
# The tokenizer would drop wildcards, so two rare letters stand in for them while it works.
_AS_LETTERS, _AS_WILDCARDS = str.maketrans("*?", "ǂǁ"), str.maketrans("ǂǁ", "*?")
_AS_LIKE = str.maketrans({"*": "%", "?": "_", "%": r"\%", "_": r"\_", "\\": r"\\"})


class Patterns:
    """Expands typed words under one set of counting rules."""

    def __init__(self, tables: TermTables, rules: Rules) -> None:
        self._rules, self._lexicon = rules, tables.lexicon
        self._session, self._options = tables.lexicon.session, rules.options
        self._stem_or_lemma_map = tables.stem_or_lemma(rules.options)
        self._reader = ListReader(
            self._lexicon, self._stems_or_lemmas, rules.options, self._tokens_among
        )
        self._matching = cache(self._words_matching)

    def matches(self, typed: str) -> Sequences:
        """Return the sequences of term ids that match, the likeliest first. Some may not occur."""
        alternatives = list(filter(None, map(str.strip, typed.split("|"))))
        plain = [each for each in alternatives if PATTERN_MARKS.isdisjoint(each)]
        parts = (
            [Sequences.of([*chain.from_iterable(self._reader.variants(plain))])] if plain else []
        )
        for alternative in filterfalse(PATTERN_MARKS.isdisjoint, alternatives):
            parts += self._with_wildcards(alternative)
        matches = Sequences.joined(parts)
        for step in self._rules.terms.replacements:
            matches = step.applied_to(matches)
        return matches

    def spellings(self, typed: Sequence[str]) -> list[list[str]]:
        """Return, for each word, the single terms that it may mean, the likeliest first."""
        ways = [[word, fold(word, self._rules.token_options)] for word in typed]
        if typed and self._rules.terms.change_words:
            found = self._reader.variants(typed, self._rules.terms.replacements)
            found = [[variant for variant in each if len(variant) == 1] for each in found]
            spelled = iter(self._reader.spelled([variant for each in found for variant in each]))
            for known, each in zip(ways, found, strict=True):
                known += [next(spelled) for _ in each]
        return ways

    def taken_through_steps(self, typed: Sequence[str]) -> dict[str, str]:
        """Return the term of each word that is in the text, and is also spelled like another term.

        `government` has the stem `govern`, and is itself the stem of `governmental`. Searching the
        text for a word is slow, so it is done only for such words.
        """
        terms, options = self._rules.terms, self._rules.token_options
        # Find the typed words that, as typed or as folded, are spelled like the result of a step.
        results = [made for made, _ in terms.steps_back()]
        results += [] if terms.supplied is None else [to_numpy(terms.supplied["id"])]
        ways = pa.array([way for word in typed for way in (word, fold(word, options))], pa.string())
        ids = self._lexicon.find(ways).reshape(-1, 2)
        is_term = np.isin(ids, np.concatenate(results))
        rows = np.flatnonzero(is_term.any(axis=1))
        if not len(ids := ids[rows, is_term[rows].argmax(axis=1)]):
            return {}
        # Take those words through the steps, and keep the ones that change and occur as tokens.
        stepped = Sequences(self._stems_or_lemmas(ids), np.arange(len(ids) + 1))
        for step in terms.replacements:
            stepped = step.applied_to(stepped)
        if (is_other := stepped.words != ids).any():
            is_other &= np.isin(ids, self._tokens_among(ids[is_other]))
        spelled = self._lexicon.spell(stepped.words[is_other]).to_pylist() if is_other.any() else []
        return {typed[row]: term for row, term in zip(rows[is_other], spelled, strict=True)}

    def name(self, typed: str) -> str:
        """Return the label under which a pattern's matches are counted and shown."""
        if PATTERN_MARKS.isdisjoint(typed):
            return self._reader.names([typed])[0]
        return " ".join(fold(word, self._rules.token_options) for word in typed.split())

    def _with_wildcards(self, typed: str) -> list[Sequences]:
        """Expand one alternative that has wildcards, for each way of cutting it into words."""
        token_options = self._rules.token_options
        lettered = typed.translate(_AS_LETTERS)
        (in_text,) = tokenize_each([lettered], token_options)
        (ways,) = readings([lettered], self._options, token_options)
        # The tokenizer cuts `中*` into two tokens. That reading is tried only if no other matches.
        is_cut = len(in_text) > len(typed.split())
        last_resort = [way for way in ways if is_cut and list(way) == in_text]
        # The tokenizer drops the `#` of `#*`. That reading would match every word, so it goes.
        if not "".join(in_text).strip("ǂǁ") and "".join(typed.split()).strip("*?"):
            ways = [way for way in ways if list(way) != in_text]
        for some in ([way for way in ways if way not in last_resort], last_resort):
            words = [[word.translate(_AS_WILDCARDS) for word in way] for way in some]
            found = [self._product(typed, [*map(self._matching, each)]) for each in words]
            if any(map(len, found)):
                return found
        return []

    def _product(self, typed: str, choices: list[Integers]) -> Sequences:
        """Return every sequence that takes one word from each of the choices in turn."""
        if (size := math.prod(map(len, choices))) > _MOST_MATCHES:
            raise OptionError(
                f"{typed!r} stands for {size:,} phrases, and the limit is {_MOST_MATCHES:,}. "
                "Give more letters beside its wildcards"
            )
        grid = np.meshgrid(*choices, indexing="ij") if size else [np.empty(0, np.int32)]
        return Sequences(np.stack(grid, axis=-1).ravel(), np.arange(size + 1) * len(choices))

    def _words_matching(self, word: str) -> Integers:
        """Return the ids that one word of a pattern matches, before phrases and synonyms."""
        if PATTERN_MARKS.isdisjoint(word):
            ids = self._lexicon.enter_words([word])
            return np.union1d(ids, self._stems_or_lemmas(ids))
        like, spellings = word.translate(_AS_LIKE), self._lexicon.table
        ids = to_numpy(self._session.table("lexicon.like", like=like, spellings=spellings)["id"])
        if not self._options.makes_terms:
            return ids
        # The lexicon also has terms and removed words. Only tokens of stored documents may match.
        tokens = self._stored_tokens(ids)
        words = np.unique(self._folded(tokens))
        if self._stem_or_lemma_map is None:
            return words
        terms = self._stem_or_lemma_map.results[words]
        return np.union1d(terms[terms >= 0], self._supplied_lemmas(tokens)[1])

    def _stored_tokens(self, words: Integers) -> Integers:
        """Return the tokens of stored documents that fold to one of these words."""
        wanted = pa.table({"id": self._unfolded(words).astype(np.int32)})
        return to_numpy(self._session.table("lexicon.occurring", wanted=wanted)["id"])

    def _tokens_among(self, words: Integers) -> Integers:
        """Return those of the folded words that occur as tokens of stored documents."""
        return self._folded(self._stored_tokens(words))

    def _stems_or_lemmas(self, ids: Integers) -> Integers:
        """Return each word's stem or lemma.

        The lemma is the one that documents most often supplied with the word, or else is looked up.
        """
        if self._stem_or_lemma_map is None:
            return ids
        if not self._options.lemmas:
            return self._stem_or_lemma_map(ids)
        tokens, lemmas = self._supplied_lemmas(self._unfolded(ids))
        words = self._folded(tokens)
        commonest = dict(zip(words[::-1].tolist(), lemmas[::-1].tolist(), strict=True))
        needs_lookup = ~np.isin(ids, words)
        if not can_look_up_lemmas():
            needs_lookup &= self._stem_or_lemma_map.results[ids] >= 0
        found = np.array([commonest.get(id, id) for id in ids.tolist()], np.int32)
        found[needs_lookup] = self._stem_or_lemma_map(ids[needs_lookup])
        return found

    def _supplied_lemmas(self, tokens: Integers) -> tuple[Integers, Integers]:
        """Return tokens and the lemmas that documents supplied with them, commonest first."""
        supplied = self._rules.terms.supplied
        if supplied is None or not len(supplied):
            return tokens[:0], tokens[:0]
        pairs = self._session.table("terms.supplied_lemmas", tokens=pa.table({"id": tokens}))
        lemmas = to_numpy(supplied["id"].take(pc.index_in(pairs["lemma"], supplied["word"])))
        return to_numpy(pairs["id"]), self._folded(lemmas)

    def _unfolded(self, words: Integers) -> Integers:
        """Return these words, and the tokens that --fold turns into them."""
        folded = self._rules.terms.folded
        return (
            words if folded is None else np.union1d(words, np.flatnonzero(np.isin(folded, words)))
        )

    def _folded(self, ids: Integers) -> Integers:
        """Return what --fold turns each token into."""
        if (folded := self._rules.terms.folded) is None:
            return ids
        results = folded.take(ids, mode="clip")
        return np.where(results >= 0, results, ids)
