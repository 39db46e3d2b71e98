"""Listed and typed words go through the steps that tokens go through."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from coocdb.counting.replacements import Replacements, Sequences
from coocdb.errors import OptionError
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.runtime.arrays import Integers
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.text.folding import fold, listed_spellings
from coocdb.text.roots import is_word
from coocdb.text.tokenizer import tokenize_each

Reading = tuple[str, ...]
Variant = tuple[int, ...]
Rooting = Callable[[Integers], Integers]

PATTERN_MARKS = frozenset("*?|")
# In an entry of several words, a question mark is more likely to be punctuation.
_LIKE_PATTERN = re.compile(r"[*|]|^[^\s?]*\?\S*$")
_AFTER_ELISION = re.compile(r"(?<=\w['’])(?=\w)")
_LONGEST_MIXED = 4  # a longer phrase stands only for all its roots, or for all its words


@dataclass(frozen=True)
class Lists:
    replacements: tuple[Replacements, ...] = ()  # phrases, then synonyms
    vocabulary: Integers | None = None


def readings(
    entries: Sequence[str], options: CountingOptions, token_options: TokenOptions
) -> list[list[Reading]]:
    """The tokens that each entry may stand for: in text, which comes first, or as supplied ones.

    All of them always apply. Were one a fallback, a new document could change how old ones count.
    """
    found = []
    for entry, tokens in zip(entries, tokenize_each(entries, token_options), strict=True):
        typed = entry.split()
        if tokens == typed:  # as most are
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
    """A listed word stands for its root, and for itself, since it may be a root already."""

    def __init__(
        self,
        lexicon: Lexicon,
        rooting: Rooting | None,
        options: CountingOptions,
        tokens_among: Callable[[Integers], Integers] = lambda ids: ids[:0],
    ) -> None:
        """Only a question may go by which words are stored tokens: a list always means the same."""
        self._lexicon, self._rooting, self._options = lexicon, rooting, options
        self._tokens_among = tokens_among
        self._token_options = lexicon.session.catalog.token_options
        self.ids: dict[str, int] = {}
        self._roots: dict[str, int] = {}

    def variants(
        self, entries: Sequence[str], steps: Sequence[Replacements] = (), shortest: int = 1
    ) -> list[list[Variant]]:
        """For each entry, the runs of terms that it stands for. The likeliest comes first."""
        all_ways = readings(entries, self._options, self._token_options)
        all_ways = [[way for way in ways if len(way) >= shortest] for ways in all_ways]
        self._enter(word for ways in all_ways for way in ways for word in way)
        self._leave_unrooted(all_ways)
        found = [[each for way in ways for each in self._mixtures(way)] for ways in all_ways]
        if not steps:
            return found
        runs = Sequences.of(list(chain.from_iterable(found)))
        for step in steps:
            runs = step.applied_to(runs)
        replaced = iter(runs.tuples())
        return [[next(replaced) for _ in variants] for variants in found]

    def names(self, entries: Sequence[str]) -> list[str]:
        """What a term that the user named is called: its roots, unless it has punctuation."""
        folded = [[fold(word, self._token_options) for word in each.split()] for each in entries]
        tokens = tokenize_each(entries, self._token_options)
        plain = [words for words, found in zip(folded, tokens, strict=True) if words == found]
        self._enter(chain.from_iterable(plain))
        rooted = iter(self.spelled([tuple(map(self._roots.__getitem__, each)) for each in plain]))
        return [
            next(rooted) if words == found else " ".join(words)
            for words, found in zip(folded, tokens, strict=True)
        ]

    def spelled(self, variants: Sequence[Variant]) -> list[str]:
        words = iter(self._lexicon.spell(Sequences.of(variants).words).to_pylist())
        return [" ".join([next(words) for _ in variant]) for variant in variants]

    def _enter(self, words: Iterable[str]) -> None:
        new = [word for word in dict.fromkeys(words) if word not in self.ids]
        ids = self._lexicon.enter_words(new)
        self.ids.update(zip(new, ids.tolist(), strict=True))
        self._roots.update(zip(new, (self._rooting or np.copy)(ids).tolist(), strict=True))

    def _leave_unrooted(self, all_ways: Sequence[Sequence[Reading]]) -> None:
        """Taken whole, `l'eau` has the root of `eau`, and must not stand for that word alone."""
        wholes = {
            self.ids[way[0]]: way[0]
            for ways in all_ways
            for way in ways
            if len(way) == 1 < len(ways[0]) and self._roots[way[0]] in map(self._roots.get, ways[0])
        }
        if len(ids := np.fromiter(wholes, np.int32)):
            for id in np.setdiff1d(ids, self._tokens_among(ids)).tolist():
                self._roots[wholes[id]] = id

    def _mixtures(self, way: Reading) -> Iterable[Variant]:
        roots, words = (tuple(map(ids.__getitem__, way)) for ids in (self._roots, self.ids))
        if roots == words or len(way) > _LONGEST_MIXED:
            return dict.fromkeys([roots, words])
        return product(*map(dict.fromkeys, zip(roots, words, strict=True)))


def compile_lists(
    lexicon: Lexicon, rooting: Rooting | None, options: CountingOptions
) -> tuple[Lists, Integers]:
    """The lists as ids, and the words in them."""
    reader, steps = ListReader(lexicon, rooting, options), []
    if phrases := list(chain.from_iterable(reader.variants(options.phrases, shortest=2))):
        steps.append(
            Replacements(Sequences.of(phrases), lexicon.enter_words(reader.spelled(phrases)))
        )
    if synonyms := _synonyms(reader, options, steps):
        steps.append(
            Replacements(Sequences.of(list(synonyms)), lexicon.enter_words([*synonyms.values()]))
        )
    vocabulary = None
    if options.vocabulary is not None:
        token_options = lexicon.session.catalog.token_options
        entries = {e for word in options.vocabulary for e in listed_spellings(word, token_options)}
        variants = chain.from_iterable(reader.variants(sorted(entries), steps))
        vocabulary = np.unique(np.array([each[0] for each in variants if len(each) == 1], np.int32))
    return Lists(tuple(steps), vocabulary), np.fromiter(reader.ids.values(), np.int32)


def _synonyms(
    reader: ListReader, options: CountingOptions, steps: Sequence[Replacements]
) -> dict[Variant, str]:
    """The name of each variant's term. A term is a variant of itself."""
    terms = [term for term, _ in options.synonyms]
    names = dict(zip(terms, reader.names(terms), strict=True))
    listed = [(term, variant) for term, variants in options.synonyms for variant in variants]
    own = [(term, term) for term in terms if PATTERN_MARKS.isdisjoint(term)]
    found = reader.variants([variant for _, variant in listed + own], steps)
    chosen: dict[Variant, tuple[str, str]] = {}
    for (term, variant), ways in zip(listed, found, strict=False):
        rival, rivals_variant = chosen.setdefault(ways[0], (term, variant)) if ways else (term, "")
        if names[rival] != names[term]:
            alike = "" if variant == rivals_variant else f" (as {rivals_variant!r})"
            raise OptionError(
                f"--synonyms has {variant!r} under {term!r} and under {rival!r}{alike}: keep one"
            )
    for entry, ways in zip(listed + own, found, strict=True):
        for way in ways:
            chosen.setdefault(way, entry)
    return {variant: names[term] for variant, (term, _) in chosen.items()}
