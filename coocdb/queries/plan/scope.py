"""The plan of a question: which documents it reads, and how their tokens are counted.

Every reading command starts from a `Scope`, and derives others from it where it needs them:

    scope = open_scope(session, request)  # applies the call's options to the store
    scope = scope.about("oil", "pric*")   # resolves the typed words, and returns a new scope
    scope.terms["pric*"]                  # the term that the pattern stands for
    scope.is_stored                       # False: no index counts "pric*" as one word

A scope never changes, and it counts nothing. `selection.py` chooses the words that an answer
shows, and `counts.py` supplies the pair counts.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from coocdb.counting.replacements import Sequences
from coocdb.counting.rules import Rules, columns_for
from coocdb.errors import OptionError, UnknownWordError, notify
from coocdb.indexing.occurrences import Postings, occurs
from coocdb.indexing.recount import refuse_missing_annotations
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.index import CountingOptions
from coocdb.options.query import ScopeOptions, SelectionOptions
from coocdb.queries.plan.hidden import HiddenTerms
from coocdb.queries.plan.typed_words import QueryTerm, TermFinder, with_patterns
from coocdb.runtime.arrays import offsets_of, run_sums
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import Index
from coocdb.storage.tables.documents import NONE, Documents, batches
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.storage.user_sql.slices import grouped, matching, sampling_units

_Cached = TypeVar("_Cached")
# The place in the session's cache for the values of `Scope.cached`.
_RESULTS = Slot[dict[Hashable, Any]]()


@dataclass(frozen=True)
class Scope:
    """One call's options, applied to a store, and the terms that the call asks about."""

    session: Session
    request: ScopeOptions  # the selection and counting options, as the call gave them
    terms: Mapping[str, QueryTerm]  # by the word that was typed for each
    sample: Documents | None = None  # the documents that --bootstrap-seed drew

    # Deriving other scopes

    def about(self, *typed: str, allow_uncounted: bool = False) -> Self:
        """Return a scope that also has the terms of these typed words.

        A word is refused if it occurs nowhere in the store. Unless `allow_uncounted`, so is a
        word that --stopwords or --vocabulary takes out.
        """
        scope = self._with_terms(typed)
        for word in typed:
            if word not in scope.terms:
                raise self.finder.unknown_word_error(word)
            if not (allow_uncounted or scope.is_counted(scope.terms[word])):
                raise UnknownWordError(word, reason="--stopwords or --vocabulary takes it out")
        return scope

    def about_list(self, typed: Sequence[str]) -> Self:
        """Return a scope that counts the patterns in a list, such as that of --words.

        A list of plain words needs no resolving here: the selection looks them up all at once,
        and reports those that are unknown.
        """
        return self._with_terms(typed) if self.finder.may_have_patterns(typed) else self

    def about_each_listed(self) -> list[Self]:
        """Return scopes that share out the entries of --words, so that none has two that overlap.

        If `climate change` and `change` were counted together, the phrase would use up tokens of
        the word. So each entry joins the first scope whose entries match none of its words.
        """
        typed = self.selection.words or ()
        if not (whole := self.about_list(typed)).patterns:
            return [whole]
        words_of_groups: list[set[int]] = []
        group_of_term: dict[int, int] = {}
        for term in whole.terms.values():
            words = {term.id, *(term.matches.words.tolist() if term.matches else ())}
            free = (at for at, taken in enumerate(words_of_groups) if taken.isdisjoint(words))
            group = group_of_term.setdefault(term.id, next(free, len(words_of_groups)))
            if group == len(words_of_groups):
                words_of_groups.append(set())
            words_of_groups[group] |= words
        groups: list[list[str]] = [[] for _ in words_of_groups]
        for word in typed:
            groups[group_of_term[whole.terms[word].id] if word in whole.terms else 0].append(word)
        return [self.with_options(self.request.replacing(words=g)).about_list(g) for g in groups]

    def with_options(self, request: ScopeOptions) -> Self:
        """Return a scope with other options, under which the same typed words are resolved."""
        return replace(self, request=request, terms={})._with_terms(list(self.terms))

    def whole_store(self) -> Self:
        """Return the same scope without --where."""
        return self.with_options(self.request.without("where"))

    def bootstrapped(self, seed: int | None, resample_by: str | None) -> Self:
        """Return a scope that reads a bootstrap sample of this one's documents, if given a seed."""
        if seed is None:
            return self
        units = sampling_units(self.session, self.documents, resample_by)
        size = units.max(initial=-1) + 1
        times = np.bincount(np.random.default_rng(seed).integers(size, size=size), minlength=size)
        return replace(self, sample=self.documents[np.repeat(np.arange(len(units)), times[units])])

    def allowing_phrases(self) -> Self:
        """Return a scope for a question that pairs no words, and so may be about a phrase.

        Dependency links join single tokens, so an index of them would refuse the phrase. The scope
        gets a window instead, which makes no difference where no pairs are counted.
        """
        if self.counting.context != "dependency":
            return self
        return self.with_options(self.request.replacing(context="window", relations=None))

    def _with_terms(self, typed: Sequence[str]) -> Self:
        return replace(self, terms={**self.terms, **self.finder.find_all(typed)}) if typed else self

    # Which documents are read

    @property
    def documents(self) -> Documents:
        """The documents that match --where, or else all. In a bootstrap sample, some repeat."""
        if self.sample is not None:
            return self.sample
        where = self.selection.where

        def find() -> Documents:
            documents = matching(self.session, where)
            if where is not None and not len(documents):
                notify(f"no document matches --where {where!r}")
            return documents

        return self.cached(("documents", where), find)

    @property
    def has_all_documents(self) -> bool:
        """Whether the scope reads each of the store's documents, and reads it once."""
        return self.selection.where is None and self.sample is None

    def groups(self, group_by: str | None) -> tuple[pa.Array | None, list[Documents]]:
        """Split the documents by an SQL expression. Return its values, and a group for each.

        Without an expression there are no values, and the documents are a single group.
        """
        if group_by is None:
            return None, [self.documents]
        within = None if self.has_all_documents else self.documents
        return grouped(self.session, group_by, within)

    def postings(self, term: int) -> Postings:
        """Find the documents that may contain a term, ignoring --where.

        They come in chunks, one for each range of the store. All terms use the same ranges.
        """
        return self.finder.postings(term, self.patterns.get(term))

    def documents_with(self, *terms: QueryTerm) -> Iterator[Documents]:
        """Yield the scope's documents that may contain all these terms.

        The store is searched one range at a time, so a caller that has enough can stop early.
        """
        for found, *others in zip(*(self.postings(term.id) for term in terms), strict=True):
            if not self.has_all_documents:
                others.append(self.documents)
            for each in others:
                found = found[found.among(each)]
            yield found

    def narrow_groups(self, groups: Sequence[Documents], terms: Sequence[int]) -> list[Documents]:
        """Keep in each group only the documents that may contain one of these terms."""
        has_term = np.zeros(self.session.catalog.next_document, bool)
        for found in chain.from_iterable(map(self.postings, terms)):
            has_term[found.numbers] = True
        # There may be very many groups, so all are checked in one array.
        kept = has_term.take(np.concatenate([NONE.numbers, *(group.numbers for group in groups)]))
        offsets = offsets_of(np.fromiter(map(len, groups), np.int64))
        narrowed = [NONE] * len(groups)
        for at in np.flatnonzero(run_sums(kept, offsets)).tolist():
            narrowed[at] = groups[at][kept[offsets[at] : offsets[at + 1]]]
        return narrowed

    def read(self, documents: Documents, rules: Rules) -> Iterator[pa.Table]:
        """Read documents in batches, with the columns that counting by these rules needs."""
        return batches(self.session, documents, columns_for([rules]), "Counting")

    # How their tokens are counted

    @cached_property
    def index(self) -> Index:
        """The stored index that --index names."""
        return self.session.catalog.index(self.selection.index)

    @cached_property
    def counting(self) -> CountingOptions:
        """The index's counting options, overridden by those that the call gave."""
        return self.request.counting_over(self.index.options)

    @cached_property
    def patterns(self) -> dict[int, Sequences]:
        """The matches of each term that is a pattern, by the term's id.

        `Oil*` and `oil*` are one term, which has the matches of both.
        """
        matches: dict[int, list[Sequences]] = {}
        for term in self.terms.values():
            if term.matches is not None:
                matches.setdefault(term.id, []).append(term.matches)
        return {id: Sequences.joined(parts) for id, parts in matches.items()}

    @cached_property
    def rules(self) -> Rules:
        """The rules that turn stored tokens into terms, with each pattern counted as one term.

        A word that is asked about beside a pattern stays itself: in a question about `oil` and
        `oil*`, the pattern takes in `oils` but not `oil`.
        """
        plain = [term.id for term in self.terms.values() if term.id not in self.patterns]
        # A match is a sequence of words. Drop those that are just one of the plain words.
        patterns = {
            id: matches[(matches.lengths > 1) | ~np.isin(matches.firsts, plain)]
            for id, matches in self.patterns.items()
        }
        return with_patterns(self.finder.rules, patterns)

    def without_patterns(self, rules: Rules) -> Rules:
        """Return these rules with the index's own terms, so that no pattern is counted."""
        return replace(rules, terms=self.finder.rules.terms)

    def is_counted(self, term: QueryTerm) -> bool:
        """Return whether --stopwords and --vocabulary leave any occurrence of a term."""
        if not self.counting.stopwords and self.counting.vocabulary is None:
            return True
        rules = self.rules
        if rules.terms.change_words:
            # Stopwords are taken out before stemming, so only a stem's occurrences can tell.
            return occurs(self.session, self.postings(term.id), rules, term.id)
        is_stopword = rules.stopwords is not None and term.id in rules.stopwords
        return not is_stopword and (rules.vocabulary is None or term.id in rules.vocabulary)

    @property
    def closes_gaps(self) -> bool:
        """Whether the words that are not selected are taken out before pairs are counted."""
        return self.selection.close_gaps and self.selection.hides_words

    @property
    def counts_like_index(self) -> bool:
        """Whether the scope has the index's documents and options. It may still add patterns."""
        has_all_tokens = self.has_all_documents and not self.closes_gaps
        return has_all_tokens and self.counting == self.index.options

    @property
    def is_stored(self) -> bool:
        """Whether the index has exactly the counts that are asked for, so none need counting."""
        return self.counts_like_index and not self.patterns

    # Words

    @property
    def selection(self) -> SelectionOptions:
        """The call's selection options, such as --where and --max-words."""
        return self.request.selection

    @property
    def finder(self) -> TermFinder:
        """Resolves typed words under this scope's counting options."""
        key = "finder", self.index.name, self.counting
        return self.cached(key, lambda: TermFinder(self.session, self.index, self.counting))

    @property
    def lexicon(self) -> Lexicon:
        """Spells the ids of words, including the temporary ids of terms that no index has."""
        return self.finder.lexicon

    @cached_property
    def hidden(self) -> HiddenTerms:
        """The terms that --hide keeps out of the answer."""
        tables = tables_for_questions(self.session)
        return HiddenTerms(tables, self.finder.rules, self.selection.hide)

    def spellings(self, typed: Sequence[str]) -> list[list[str]]:
        """Return, for each typed word, the terms that it may mean, the likeliest first."""
        guesses = self.finder.spellings(typed) if typed else []
        return [
            [self.terms[word].text] if word in self.terms else guess
            for word, guess in zip(typed, guesses, strict=True)
        ]

    def cached(self, key: Hashable, compute: Callable[[], _Cached]) -> _Cached:
        """Compute a value once for all of a call's scopes. The key names what it depends on."""
        results = self.session.call_cache.get(_RESULTS, key=None, compute=dict)
        if key not in results:
            results[key] = compute()
        value: _Cached = results[key]
        return value


def open_scope(session: Session, request: ScopeOptions) -> Scope:
    """Return a call's first scope, and refuse options that make no sense for this store."""
    scope = Scope(session, request, terms={})
    counting, index = scope.counting, scope.index
    if counting != index.options:
        # The index's own vocabulary was checked when the index was made.
        vocabulary = counting.vocabulary if request.gives("vocabulary") else None
        refuse_missing_annotations(session, replace(counting, vocabulary=vocabulary))
    if scope.selection.close_gaps and counting.keep_gaps:
        raise OptionError("--close-gaps and --keep-gaps contradict each other: give one")
    if not counting.stopwords and counting.vocabulary is None:
        request.refuse("keep_gaps", because="no --stopwords or --vocabulary takes words out")
    if counting.stopwords and (lost := len({*index.options.stopwords} - {*counting.stopwords})):
        notify(
            f"--stopwords replaces the list of the index {index.name!r}, so {lost:,} of "
            "its stopwords count here. To keep words out of the answer instead, use --hide"
        )
    return scope
