"""Turns the entries of word lists, and typed words, into the ids that they match in documents.

An entry goes through the same steps as text does. First it is cut into tokens, in each of the ways
that a document might have it: these are its *readings*. Then each token may stand as itself or as
its stem or lemma, which gives the entry's *variants*. With stems, "oil prices" has one such
variant for "oil price" and one for "oil prices".
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from coocdb.counting.replacements import Replacements, Sequences
from coocdb.errors import OptionError, listed, notify
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.options.word_lists import exact_term
from coocdb.runtime.arrays import Integers
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.text.entries import spellings
from coocdb.text.folding import fold
from coocdb.text.roots import is_word
from coocdb.text.tokenizer import tokenize_each

Tokens = tuple[str, ...]  # one way to cut an entry of a list
Variant = tuple[int, ...]  # the ids of a sequence of terms that an entry stands for
BaseForms = Callable[[Integers], Integers]  # takes words to their stems or lemmas

PATTERN_MARKS = frozenset("*?|")
# Matches an entry with `*` or `|`, or a single word with `?`. In an entry of several words, a
# question mark is more likely to be punctuation.
_LIKE_PATTERN = re.compile(r"[*|]|^[^\s?]*\?\S*$")
_AFTER_ELISION = re.compile(r"(?<=\w['’])(?=\w)")  # the place after the apostrophe of `l'eau`
_LONGEST_MIXED = 4  # a longer phrase matches only as all base forms, or as it is written


@dataclass(frozen=True)
class Lists:
    """An index's --phrases, --synonyms and --vocabulary, as ids."""

    replacements: tuple[Replacements, ...] = ()  # phrases, then synonyms
    vocabulary: Integers | None = None


def readings(
    entries: Sequence[str], options: CountingOptions, token_options: TokenOptions
) -> list[list[Tokens]]:
    """Return for each entry the ways in which it can appear as tokens, the likeliest first.

    The first is how it would be tokenised in text. The others are how pretokenised documents may
    have it. Every reading always applies, and not just the first that the store has. Otherwise a
    new document could change which one is meant, and with it the counts of older documents.
    """
    found = []
    for entry, tokens in zip(entries, tokenize_each(entries, token_options), strict=True):
        typed = entry.split()
        if tokens == typed:  # the usual case: the entry has no capitals or punctuation
            ways = [typed, [" ".join(typed)]]
        else:
            folded = [fold(word, token_options) for word in typed]
            words = list(filter(is_word, folded)) if options.fold else typed
            ways = [folded, words, [" ".join(folded)], [entry]]
            if len(tokens) > len(typed):  # treebanks cut `l'eau` too, but keep the apostrophe
                cut = _AFTER_ELISION.sub(" ", entry).split()
                ways += [[fold(word, token_options) for word in cut], cut]
            if not _LIKE_PATTERN.search(entry):  # as text, `oil*` would be `oil`
                ways.insert(0, tokens)
        fitting = (way for way in ways if len(way) == 1 or not options.needs_single_tokens)
        found.append([way for way in dict.fromkeys(map(tuple, fitting)) if way and all(way)])
    return found


class ListReader:
    """Finds the terms that entries stand for.

    A listed word stands for its base form (its stem or lemma). It also stands for itself, since the
    user may have listed a base form.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        base_forms: BaseForms | None,
        options: CountingOptions,
        tokens_among: Callable[[Integers], Integers] = lambda ids: ids[:0],
    ) -> None:
        """Make a reader. `tokens_among` filters ids to those that occur in stored documents.

        Only a question passes that function, because the list of an index must mean the same
        whatever is stored.
        """
        self._lexicon, self._base_forms, self._options = lexicon, base_forms, options
        self._tokens_among = tokens_among
        self._token_options = lexicon.session.catalog.token_options
        self.ids: dict[str, int] = {}  # of every word met so far
        self._base_ids: dict[str, int] = {}  # of those words' base forms

    def variants(
        self, entries: Sequence[str], steps: Sequence[Replacements] = (), shortest: int = 1
    ) -> list[list[Variant]]:
        """Return the variants of each entry, the likeliest first, with the `steps` applied.

        Readings of fewer than `shortest` tokens are left out.
        """
        all_ways = readings(entries, self._options, self._token_options)
        all_ways = [[way for way in ways if len(way) >= shortest] for ways in all_ways]
        self._enter(word for ways in all_ways for way in ways for word in way)
        self._keep_whole_words(all_ways)
        found = [[each for way in ways for each in self._mixtures(way)] for ways in all_ways]
        if not steps:
            return found
        sequences = Sequences.of(list(chain.from_iterable(found)))
        for step in steps:
            sequences = step.applied_to(sequences)
        replaced = iter(sequences.tuples())
        return [[next(replaced) for _ in variants] for variants in found]

    def names(self, entries: Sequence[str]) -> list[str]:
        """Return the term that each entry names: its base forms, unless it has punctuation."""
        folded = [[fold(word, self._token_options) for word in each.split()] for each in entries]
        tokens = tokenize_each(entries, self._token_options)
        plain = [words for words, found in zip(folded, tokens, strict=True) if words == found]
        self._enter(chain.from_iterable(plain))
        base_forms = [tuple(self._base_ids[word] for word in words) for words in plain]
        reduced = iter(self.spelled(base_forms))
        return [
            next(reduced) if words == found else " ".join(words)
            for words, found in zip(folded, tokens, strict=True)
        ]

    def spelled(self, variants: Sequence[Variant]) -> list[str]:
        words = iter(self._lexicon.spell(Sequences.of(variants).words).to_pylist())
        return [" ".join([next(words) for _ in variant]) for variant in variants]

    def _enter(self, words: Iterable[str]) -> None:
        new = [word for word in dict.fromkeys(words) if word not in self.ids]
        ids = self._lexicon.enter_words(new)
        self.ids.update(zip(new, ids.tolist(), strict=True))
        self._base_ids.update(zip(new, (self._base_forms or np.copy)(ids).tolist(), strict=True))

    def _keep_whole_words(self, all_ways: Sequence[Sequence[Tokens]]) -> None:
        """Give no base form to a word that text would cut into several tokens.

        The lemma of `l'eau` is `eau`, but the entry must not match `eau` alone. A word that stored
        documents do have as one token keeps its base form.
        """
        wholes = {
            self.ids[way[0]]: way[0]
            for ways in all_ways
            for way in ways
            if len(way) == 1 < len(ways[0])
            and self._base_ids[way[0]] in map(self._base_ids.get, ways[0])
        }
        if len(ids := np.fromiter(wholes, np.int32)):
            for id in np.setdiff1d(ids, self._tokens_among(ids)).tolist():
                self._base_ids[wholes[id]] = id

    def _mixtures(self, way: Tokens) -> Iterable[Variant]:
        """Return the variants in which each word is either itself or its base form."""
        bases, words = (tuple(map(ids.__getitem__, way)) for ids in (self._base_ids, self.ids))
        if bases == words or len(way) > _LONGEST_MIXED:
            return dict.fromkeys([bases, words])
        return product(*map(dict.fromkeys, zip(bases, words, strict=True)))


def compile_lists(
    lexicon: Lexicon, base_forms: BaseForms | None, options: CountingOptions
) -> tuple[Lists, Integers]:
    """Return the options' lists as ids, and the ids of all the words in them."""
    reader, steps = ListReader(lexicon, base_forms, options), []
    found = reader.variants(options.phrases, shortest=2)
    if single_tokens := [
        entry for entry, ways in zip(options.phrases, found, strict=True) if not ways
    ]:
        notify(f"--phrases joins several tokens, so it has no effect on {listed(single_tokens)}")
    if phrases := list(chain.from_iterable(found)):
        terms = lexicon.enter_words(reader.spelled(phrases))
        steps.append(Replacements(Sequences.of(phrases), terms))
    if synonyms := _synonyms(reader, options, steps):
        terms = lexicon.enter_words(list(synonyms.values()))
        steps.append(Replacements(Sequences.of(list(synonyms)), terms))
    vocabulary = None
    if options.vocabulary is not None:
        token_options = lexicon.session.catalog.token_options
        words = [entry for entry in options.vocabulary if not exact_term(entry)]
        entries = {each for word in words for each in spellings(word, token_options)}
        variants = chain.from_iterable(reader.variants(sorted(entries), steps))
        vocabulary = np.union1d(
            np.array([each[0] for each in variants if len(each) == 1], np.int32),
            lexicon.enter_words([*filter(None, map(exact_term, options.vocabulary))]),
        )
    return Lists(tuple(steps), vocabulary), np.fromiter(reader.ids.values(), np.int32)


def _synonyms(
    reader: ListReader, options: CountingOptions, steps: Sequence[Replacements]
) -> dict[Variant, str]:
    """Return the name of each variant's term. Every term is also a variant of itself."""
    terms = [term for term, _ in options.synonyms]
    names = dict(zip(terms, reader.names(terms), strict=True))
    given = [(term, variant) for term, variants in options.synonyms for variant in variants]
    own = [(term, term) for term in terms if PATTERN_MARKS.isdisjoint(term)]
    found = reader.variants([variant for _, variant in given + own], steps)
    # For each variant, the term and the entry that claimed it first.
    chosen: dict[Variant, tuple[str, str]] = {}
    # An entry's likeliest variant may belong to only one term.
    for (term, entry), variants in zip(given, found, strict=False):
        if not variants:
            continue
        other_term, other_entry = chosen.setdefault(variants[0], (term, entry))
        if names[other_term] != names[term]:
            alike = "" if entry == other_entry else f" (as {other_entry!r})"
            raise OptionError(
                f"--synonyms has {entry!r} under {term!r} and under {other_term!r}{alike}: keep one"
            )
    # Every other variant goes to the first entry that has it.
    for claim, variants in zip(given + own, found, strict=True):
        for variant in variants:
            chosen.setdefault(variant, claim)
    return {variant: names[term] for variant, (term, _) in chosen.items()}
