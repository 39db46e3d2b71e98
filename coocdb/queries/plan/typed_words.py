"""Resolves the words that a user types to the terms that are counted.

`=term` means exactly that term. A word of the text means the term that it becomes, as by stemming.
Any other word means the first of these that occurs in the store: the term that is spelled so; the
term that it would become; or a pattern, which is a phrase or has wildcards or alternatives.

A pattern gets a temporary id, and all its matches count as that term.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Replacements, Sequences
from coocdb.counting.rules import Rules, stream_of
from coocdb.errors import LONGEST_TYPO, UnknownWordError, notify
from coocdb.indexing.listed_terms import PATTERN_MARKS
from coocdb.indexing.occurrences import Postings, occurs
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.index import CountingOptions
from coocdb.options.word_lists import exact, exact_term
from coocdb.queries.plan.patterns import Patterns
from coocdb.runtime.arrays import Integers
from coocdb.sources.batch import DOCUMENTS
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import Index
from coocdb.text.folding import fold
from coocdb.text.ignoring import blanked
from coocdb.text.tokenizer import tokenize, tokenize_each

_LONGEST_CORRECTED = 5  # tokens of a misspelt phrase
_PHRASES_TRIED = 6  # as its corrections, each of which searches the documents
_FEW_WORDS = 2  # up to this many, a statement for each is quicker than one join for all


@dataclass(frozen=True)
class QueryTerm:
    """A term that a question asks about. Only a pattern has `matches`: sequences of term ids."""

    id: int
    text: str
    matches: Sequences | None = field(default=None, compare=False)


class TermFinder:
    """Resolves typed words for one way of counting. Each word is resolved by itself."""

    def __init__(self, session: Session, index: Index, counting: CountingOptions) -> None:
        self._session, self._index, self._counting = session, index, counting
        self._token_options = session.catalog.token_options
        self._tables = tables_for_questions(session)
        self.lexicon = self._tables.lexicon
        self._index_has_terms = counting.term_steps == index.options.term_steps
        self._found: dict[str, QueryTerm | None] = {}
        self._postings: dict[Hashable, Postings] = {}

    @cached_property
    def rules(self) -> Rules:
        """The rules of the counting options alone, without any pattern."""
        return self._tables.rules(self._counting)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self._tables, self.rules)

    def may_have_patterns(self, typed: Sequence[str]) -> bool:
        """Return whether any of these words has a pattern's marks, or is several tokens."""
        typed = [word for word in typed if not exact_term(word)]
        if any(not PATTERN_MARKS.isdisjoint(word) for word in typed):
            return True
        return bool(typed) and any(len(t) > 1 for t in tokenize_each(typed, self._token_options))

    def find_all(self, typed: Sequence[str]) -> dict[str, QueryTerm]:
        """Return the term of each typed word that occurs in the store."""
        for word, text in self._fixed_terms([w for w in typed if w not in self._found]).items():
            self._found[word] = self._find_term(text)
            if not exact_term(word):
                other = exact(fold(word, self._token_options))
                notify(f"{word!r} is counted as the term {text!r}. For the other, give {other!r}")
        new = [word for word in typed if word not in self._found]
        if len(new) > _FEW_WORDS and self._index_has_terms:
            wanted = pa.table({"word": pa.array(new, pa.string())})
            stored = self._session.rows("selection.ids_of", wanted=wanted, index=self._index.key)
            self._found |= {word: QueryTerm(id, word) for word, id in stored}
        for word in new:
            if word not in self._found:
                self._found[word] = self._find_in_index(word) or self._find_in_documents(word)
        return {word: term for word in typed if (term := self._found[word])}

    def spellings(self, typed: Sequence[str]) -> list[list[str]]:
        """Return, for each word, the single terms that it may mean, the likeliest first."""
        fixed = self._fixed_terms(typed)
        guesses = iter(self.patterns.spellings([word for word in typed if word not in fixed]))
        return [[fixed[word]] if word in fixed else next(guesses) for word in typed]

    def postings(self, term: int, matches: Sequences | None = None) -> Postings:
        """Return the documents that may contain a term, or a pattern with these matches."""
        key = term, matches and matches.key
        if key not in self._postings:
            rules = with_patterns(self.rules, {term: matches} if matches else {})
            self._postings[key] = Postings(self._session, rules.terms, term)
        return self._postings[key]

    def terms_in(self, text: str) -> Integers:
        """Return the ids of the terms that would be counted in a text that is not stored."""
        options = self._token_options
        found = tokenize(blanked(pa.array([text], pa.string()), options), options)
        columns = {"tokens": self.lexicon.encode(found.words, found.documents), "text": [text]}
        absent = {name: pa.nulls(1, DOCUMENTS.field(name).type) for name in ("lemmas", "sentences")}
        document = pa.table(columns | absent | {"given": [False]})
        self._tables.learn(self._counting, [document])
        rules = replace(self._tables.rules(self._counting), options=CountingOptions())
        return stream_of(document, rules).words

    def unknown_word_error(self, typed: str) -> UnknownWordError:
        """Return an error that says why a word was not found, or suggests other spellings."""
        if exact_term(typed):
            return UnknownWordError(typed, reason="no term is spelled exactly so")
        if "numbers" in self._token_options.ignore and not any(map(str.isalpha, typed)):
            return UnknownWordError(typed, reason="the store was made with --ignore numbers")
        alternatives = tokenize_each(typed.split("|"), self._token_options)
        is_phrase = any(len(tokens) > 1 for tokens in alternatives)
        if is_phrase and (reason := self._counting.needs_single_tokens):
            return UnknownWordError(typed, reason=f"it is a phrase, but {reason}")
        if self._occurs_inside_other_terms(typed):
            reason = "it occurs only as part of a term that --phrases or --synonyms makes"
            return UnknownWordError(typed, reason=reason)
        if not PATTERN_MARKS.isdisjoint(typed):
            return UnknownWordError(typed, reason="nothing matches this pattern")
        folded = fold(typed, self._token_options)[:LONGEST_TYPO]
        near = self._session.rows("selection.near_spellings", word=folded, index=self._index.key)
        error = UnknownWordError(typed, [word for (word,) in near])
        error.suggestions = self._corrections(alternatives[0]) or error.suggestions
        return error

    def _corrections(self, tokens: Sequence[str]) -> list[str]:
        """Return the words that are the fewest edits from a token, or a phrase from several."""
        if not 0 < len(tokens) <= _LONGEST_CORRECTED or max(map(len, tokens)) > LONGEST_TYPO:
            return []
        near = [
            self._session.rows("selection.slips", word=t, index=self._index.key) for t in tokens
        ]
        if len(near) == 1:
            return [word for word, edits in near[0] if edits == near[0][0][1]]
        ranked = sorted(product(*near), key=lambda words: sum(edits for _, edits in words))
        phrases = (" ".join(word for word, _ in words) for words in ranked[:_PHRASES_TRIED])
        return list(islice((phrase for phrase in phrases if self.find_all([phrase])), 1))

    def _fixed_terms(self, typed: Sequence[str]) -> dict[str, str]:
        """Return the terms of the words whose own spelling would find the wrong term, or none.

        Those are the words with `=`, and the words of the text that are spelled like another term.
        """
        fixed = {word: term for word in typed if (term := exact_term(word))}
        words = [word for word in typed if word not in fixed]
        if words and self._counting.makes_terms and self.rules.terms.change_words:
            fixed |= self.patterns.taken_through_steps(words)
        return fixed

    def _find_term(self, text: str) -> QueryTerm | None:
        """Look for exactly this term in the index, and then in the stored tokens."""
        if (term := self._find_in_index(text)) and term.text == text:
            return term
        rules = self.rules.keeping_all  # making them gives ids to the terms that no index has
        for id in self.lexicon.known([text]).tolist():
            if occurs(self._session, self.postings(id), rules, id):
                return QueryTerm(id, text)
        return None

    def _find_in_index(self, typed: str) -> QueryTerm | None:
        """Look for the word in the index, as typed and then case-folded. Most words end here."""
        if not self._index_has_terms:
            return None
        folded = fold(typed, self._token_options)
        spellings = {"typed": typed, "folded": folded}
        ids = dict(self._session.rows("selection.ids", **spellings, index=self._index.key))
        # An index that takes words out may lack the typed spelling though the documents have it.
        text = typed if typed in ids or self._index.options.takes_words_out else folded
        return QueryTerm(ids[text], text) if text in ids else None

    def _find_in_documents(self, typed: str) -> QueryTerm | None:
        """Search the stored tokens for the word as a single term, and then as a pattern."""
        rules, matches = self.rules.keeping_all, self.patterns.matches(typed)
        candidates = self.lexicon.known([typed, fold(typed, self._token_options)]).tolist()
        if PATTERN_MARKS.isdisjoint(typed):  # then only a match of several words is a pattern
            candidates += matches[matches.lengths == 1].words.tolist()
            matches = matches[matches.lengths > 1]
        for id in dict.fromkeys(candidates):
            if occurs(self._session, self.postings(id), rules, id):
                return QueryTerm(id, self.lexicon.spell(np.array([id]))[0].as_py())
        if not len(matches):
            return None
        name = self.patterns.name(typed)
        (id,) = self.lexicon.enter_words([name]).tolist()
        rules = with_patterns(rules, {id: matches})
        is_found = occurs(self._session, self.postings(id, matches), rules, id)
        return QueryTerm(id, name, matches) if is_found else None

    def _occurs_inside_other_terms(self, typed: str) -> bool:
        """Return whether the word would be found without --phrases and --synonyms."""
        rules = self.rules.keeping_all
        if not rules.terms.joins_words:
            return False
        (id,) = self.lexicon.enter_words([self.patterns.name(typed)]).tolist()
        rules = replace(rules, terms=replace(rules.terms, replacements=()))
        if not len(matches := Patterns(self._tables, rules).matches(typed)):
            return False
        rules = with_patterns(rules, {id: matches})
        return occurs(self._session, Postings(self._session, rules.terms, id), rules, id)


def with_patterns(rules: Rules, patterns: dict[int, Sequences]) -> Rules:
    """Add a last step to the rules, which replaces each pattern's matches with its id.

    A pattern joins the rules' --vocabulary if one of its matches starts and ends with words of it.
    """
    if not patterns:
        return rules
    matches = Sequences.joined(list(patterns.values()))
    terms: Integers = np.repeat(list(patterns), [len(each) for each in patterns.values()])
    steps = (*rules.terms.replacements, Replacements(matches, terms))
    if (vocabulary := rules.vocabulary) is not None:
        is_listed = np.isin(matches.firsts, vocabulary) & np.isin(matches.lasts, vocabulary)
        vocabulary = np.append(vocabulary, terms[is_listed])
    return replace(rules, vocabulary=vocabulary, terms=replace(rules.terms, replacements=steps))
