"""Turns stored tokens into terms, which are what an index counts.

The steps are --fold, then --lemmas or --stem, then --phrases, and last --synonyms and a question's
patterns. All work on ids, so no token is spelled out. With stems and the phrase "oil price", the
tokens "oil prices rose" become the terms "oil price", DROPPED, "rose".
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Matches, Replacements, lie_between
from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import Flags, Integers, flattened, offsets_of, pc, to_numpy
from coocdb.text.segments import (
    END_COLUMNS,
    TEXT_COLUMNS,
    may_cross_sentences,
    may_have_sentences,
    segment_lengths,
)

DROPPED = -2  # a token that takes up no position: --fold drops it, or it is inside a phrase


@dataclass(frozen=True)
class TermRules:
    """The steps from tokens to terms, as ids. A step that is None changes nothing."""

    folded: Integers | None = None  # by id: a pretokenised word folded, or DROPPED
    base_forms: Integers | None = None  # by id: the word's stem or looked-up lemma
    supplied: pa.Table | None = None  # with --lemmas, the `id` and `word` of supplied lemmas
    replacements: tuple[Replacements, ...] = ()  # in order: phrases, synonyms and patterns

    @property
    def joins_words(self) -> bool:
        return any(step.joins_words for step in self.replacements)

    @property
    def change_words(self) -> bool:
        return self.folded is not None or self.base_forms is not None or bool(self.replacements)

    def edges(self, terms: Integers) -> tuple[Integers, Integers]:
        """Return the words that these terms can start with, and those that they can end with."""
        firsts = lasts = terms
        for step in reversed(self.replacements):
            firsts = np.union1d(firsts, step.variants.firsts[np.isin(step.terms, firsts)])
            lasts = np.union1d(lasts, step.variants.lasts[np.isin(step.terms, lasts)])
        return firsts, lasts

    def steps_back(self) -> list[tuple[Integers, Integers]]:
        """Return the steps from last to first, for tracing terms back to their tokens.

        Each step is two arrays: its results, and the first word of what each result was made from.
        """
        steps = [(step.terms, step.variants.firsts) for step in reversed(self.replacements)]
        maps = (step for step in (self.base_forms, self.folded) if step is not None)
        return steps + [(step[step >= 0], np.flatnonzero(step >= 0)) for step in maps]

    def sources(self, words: Integers) -> Integers:
        """Return these words, and all tokens and supplied lemmas that fold or reduce to them."""
        for step in (self.base_forms, self.folded):
            if step is not None:
                words = np.union1d(words, np.flatnonzero(np.isin(step, words)))
        return words


@dataclass(frozen=True)
class Terms:
    """The terms of a batch. Each array has an entry for each stored token."""

    words: Integers  # the term that starts at the token, or DROPPED
    # The forms that are compared with stopwords: the token, the folded token and the lemma.
    forms: list[Integers]
    lasts: Integers | None = None  # the place of each term's last token, if any has several


def terms_of(documents: pa.Table, rules: TermRules, token_options: TokenOptions) -> Terms:
    """Take the tokens of a batch of documents through all the steps."""
    tokens, offsets = flattened(documents["tokens"])
    forms = [words := to_numpy(tokens)]
    if rules.folded is not None:
        is_pretokenised = np.repeat(to_numpy(documents["given"]), np.diff(offsets))
        forms.append(words := np.where(is_pretokenised, rules.folded.take(words), words))
    if rules.base_forms is not None:
        is_dropped, words = words == DROPPED, rules.base_forms.take(words)
        if rules.supplied is not None:
            _put_supplied_lemmas(words, documents, rules)
            forms.append(words)
        words[is_dropped] = DROPPED
    if not rules.replacements:
        return Terms(words, forms)

    words, sentences = words.copy(), Sentences(documents, token_options)
    lasts = np.arange(len(words), dtype=np.int32) if rules.joins_words else None
    for step in rules.replacements:
        # A match may span dropped tokens, so the search sees only those that are present.
        places = np.flatnonzero(words >= 0) if words.min(initial=0) < 0 else None
        present = words if places is None else words[places]
        found = step.find(present, partial(sentences.hold, places))
        firsts = _at(places, found.firsts)
        words[firsts] = found.terms
        if lasts is not None:
            lasts[firsts] = lasts[_at(places, found.lasts)]
            words[_at(places, found.absorbed)] = DROPPED
    return Terms(words, forms, lasts)


def beside_tokens(documents: pa.Table, column: str) -> pa.Array:
    """Return a column such as `tags` with a value for each token, or null where it has none."""
    values, _ = flattened(documents[column])
    if not documents[column].null_count:
        return values
    lengths = np.diff(flattened(documents["tokens"])[1])
    has_value = np.repeat(to_numpy(documents[column].is_valid()), lengths)
    return values.take(pa.array(offsets_of(has_value)[:-1], mask=~has_value))


def _put_supplied_lemmas(words: Integers, documents: pa.Table, rules: TermRules) -> None:
    """Overwrite the looked-up lemmas in `words` with those that came with the documents."""
    assert rules.supplied is not None
    if documents["lemmas"].null_count < len(documents):
        places = pc.index_in(beside_tokens(documents, "lemmas"), rules.supplied["word"])
        lemmas = to_numpy(rules.supplied["id"].take(places.drop_null()))
        has_lemma = np.flatnonzero(to_numpy(places.is_valid()))
        if rules.folded is not None:
            lemmas = rules.folded.take(lemmas)
            # A word whose lemma is a mark, as "&" may be for "and", is still a word.
            tokens = to_numpy(flattened(documents["tokens"])[0])[has_lemma]
            lemmas = np.where(lemmas == DROPPED, rules.folded.take(tokens), lemmas)
        words[has_lemma] = lemmas


def _at(places: Integers | None, among_present: Integers) -> Integers:
    """Turn indexes among the present tokens, which stand at `places`, into indexes among all."""
    return among_present if places is None else places[among_present]


class Sentences:
    """Says whether matches lie within one sentence.

    Unless the documents come with their stored ends, the sentences must be found in the text. That
    is slow, so it is done only in documents where a match has punctuation in it.
    """

    def __init__(self, documents: pa.Table, options: TokenOptions) -> None:
        self._documents, self._options = documents, options
        self._offsets = flattened(documents["tokens"])[1]
        # The known starts of sentences, which at first are only those of the documents.
        self._starts = self._offsets
        self._is_segmented = np.zeros(len(documents), bool)

    def hold(self, places: Integers | None, matches: Matches) -> Flags:
        """Flag the matches that lie within one sentence. `places` is as for `_at`."""
        firsts, lasts = _at(places, matches.firsts), _at(places, matches.lasts)
        if END_COLUMNS["sentence"] in self._documents.column_names:
            lengths = segment_lengths(self._documents, "sentence", self._options)
            return lie_between(offsets_of(lengths), firsts, lasts)
        rows = np.searchsorted(self._offsets, firsts, side="right") - 1
        # First rule out matches that cross into the next document.
        is_unbroken = lasts < self._offsets[rows + 1]
        # Of the rest, only a match of several words in a document of several sentences is in doubt.
        doubtful = np.flatnonzero(is_unbroken & (firsts < lasts))
        if len(doubtful):
            doubtful = doubtful[may_have_sentences(self._documents)[rows[doubtful]]]
            doubtful = doubtful[np.argsort(firsts[doubtful], kind="stable")]
        # In a document with text, the doubt remains only if there is punctuation inside the match.
        is_pretokenised = to_numpy(self._documents["given"])[rows[doubtful]]
        if len(in_text := doubtful[~is_pretokenised]):
            first, last = (each[in_text] - self._offsets[rows[in_text]] for each in (firsts, lasts))
            has_mark = may_cross_sentences(
                self._documents, rows[in_text], first, last, self._options
            )
            doubtful = np.append(doubtful[is_pretokenised], in_text[has_mark])
        self._find_sentences(np.unique(rows[doubtful][~self._is_segmented[rows[doubtful]]]))
        is_unbroken[doubtful] = lie_between(self._starts, firsts[doubtful], lasts[doubtful])
        return is_unbroken

    def _find_sentences(self, rows: Integers) -> None:
        """Find the sentences of these documents, and add their starts to the known ones."""
        if len(rows):
            self._is_segmented[rows] = True
            some = self._documents.select(TEXT_COLUMNS).take(rows)
            starts = offsets_of(segment_lengths(some, "sentence", self._options))[:-1]
            # The starts count the tokens of these documents alone. Shift them to the whole batch.
            offsets = offsets_of(np.diff(self._offsets)[rows])
            owners = np.searchsorted(offsets, starts, side="right") - 1
            starts += (self._offsets[rows] - offsets[:-1])[owners]
            self._starts = np.sort(np.concatenate([self._starts, starts]))
