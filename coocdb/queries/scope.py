"""What a reading command looks at: a stored index, or a fresh count of some stored tokens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.arrays import Integers, numbers
from coocdb.counting.counter import Counter
from coocdb.counting.replacements import Replacements, Runs
from coocdb.counting.stream import Rules, stream_of
from coocdb.db import counts
from coocdb.db.catalog import Index
from coocdb.db.documents import Documents
from coocdb.db.listed_terms import PATTERN_MARKS
from coocdb.db.occurrences import holding, occurs
from coocdb.db.recount import recount, refuse_missing_annotations
from coocdb.db.session import Session
from coocdb.db.slices import grouped, matching
from coocdb.db.terms import tables_for_questions
from coocdb.db.word_cache import UNKNOWN
from coocdb.errors import LONGEST_TYPO, OptionError, UnknownWordError, notify
from coocdb.options.arguments import checked_word
from coocdb.options.index import CountingOptions
from coocdb.options.query import ScopeOptions
from coocdb.queries.hidden import Hidden
from coocdb.queries.patterns import Patterns
from coocdb.queries.selection import Selection, select
from coocdb.sources.batch import DOCUMENTS
from coocdb.text.folding import fold
from coocdb.text.tokenizer import tokenize, tokenize_each

_temporary_numbers = count(1)


@dataclass(frozen=True)
class Word:
    """A term, or a pattern that is counted as one."""

    id: int
    text: str


@dataclass
class Counts:
    """An index, perhaps a temporary one, and the words selected from it."""

    scope: "Scope"
    index: Index
    documents: int
    pinned: Selection | None = None  # words that were chosen from another count
    pending: Counter | None = None  # has the cells and their sums, until `settle`

    def __post_init__(self) -> None:
        self.session, self.options = self.scope.session, self.scope.selection

    @cached_property
    def selection(self) -> Selection:
        if self.pinned:
            return self.pinned.from_index(self.session, self.index)
        return select(
            self.session,
            self.index,
            self.options,
            self.documents,
            self.scope.spellings,
            self.scope.hidden.table,
        )

    def cells(self, lowest: int, highest: int) -> Iterator[pa.RecordBatch]:
        """At least the rows (a, b, count) between two ids. Pending ones come only once."""
        if self.pending:
            for run in self.pending.blocks():
                yield pa.record_batch({"a": run.rows, "b": run.columns, "count": run.counts})
            self.settle()
        else:
            yield from counts.stored_cells(self.session, self.index, lowest, highest)

    def settle(self) -> None:
        """Put the words' sums in the index's tables, and the cells that are still pending."""
        if self.pending:
            counts.create_tables(self.session, self.index)
            counts.apply(self.session, self.index, self.pending, self.scope.lexicon.table)
            self.pending = None

    @property
    def blanks(self) -> dict[str, Any]:
        """For statements: the index, and the selected words as `rows` and `columns`.

        `once` says that a cell may stand for its mirror image too.
        """
        rows = columns = self.index.words
        if self.options.hides_cells:
            rows, columns = self.selection.rows, self.selection.columns
        once = self.index.options.symmetric and self.options.contexts is None
        return {"index": self.index.key, "rows": rows, "columns": columns, "once": once}


class Scope:
    """The counting and selection options of one call, applied to a store.

    `stream_of(batch, scope.rules())` gives its terms as ids, and `scope.lexicon` spells them.
    A pattern is a synonym for this call, from the moment that `word` is asked about it.
    """

    def __init__(self, session: Session, request: ScopeOptions) -> None:
        self.session = session
        self.request = request
        self.selection = request.selection
        self.stored = session.catalog.index(self.selection.index)
        self.options = request.counting_over(self.stored.options)
        if self.options != self.stored.options:
            refuse_missing_annotations(session, self.options)
        if self.selection.close_gaps and self.options.keep_gaps:
            raise OptionError("--close-gaps and --keep-gaps contradict each other: give one")
        if not self.options.stopwords and self.options.vocabulary is None:
            request.refuse("keep_gaps", because="no --stopwords or --vocabulary takes words out")
        self._mention_replaced_stopwords()
        self._tables = tables_for_questions(session)
        self.lexicon = self._tables.lexicon
        self._named: dict[str, Word] = {}
        self._variants: dict[int, Runs] = {}  # of each pattern
        self._holding: dict[int, Documents] = {}
        self._rules: Rules | None = None
        if request.named:
            self.count_patterns_among(request.named)

    @cached_property
    def documents(self) -> Documents:
        """Those that match --where."""
        documents = matching(self.session, self.selection.where)
        if self.selection.where is not None and not len(documents):
            notify(f"no document matches --where {self.selection.where!r}")
        return documents

    def groups(self, group_by: str) -> tuple[pa.Array, list[Documents]]:
        among = None if self.selection.where is None else self.documents
        return grouped(self.session, group_by, among)

    @cached_property
    def _index_rules(self) -> Rules:
        return self._tables.rules(self.options)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self._tables, self._index_rules)

    @cached_property
    def hidden(self) -> Hidden:
        return Hidden(self._tables, self._index_rules, self.selection.hide)

    @property
    def closes_gaps(self) -> bool:
        return self.selection.close_gaps and self.selection.hides_words

    @property
    def is_whole_index(self) -> bool:
        """Whether the stored index has the counts that are asked for, but for any pattern."""
        is_whole = self.selection.where is None and not self.closes_gaps
        return is_whole and self.options == self.stored.options

    @property
    def is_stored(self) -> bool:
        """Whether the stored index has the very counts that are asked for."""
        return self.is_whole_index and not self._variants

    @property
    def pattern_terms(self) -> list[int]:
        return list(self._variants)

    @contextmanager
    def counts(
        self,
        documents: Documents | None = None,
        selection: Selection | None = None,
        pending: bool = False,
    ) -> Iterator[Counts]:
        """The counts of these documents, or else of the --where slice.

        --close-gaps keeps the words of any `selection`, or else those that are selected here.
        A caller that only reads `cells` can leave fresh ones `pending`, which saves storing them.
        """
        pinned = (selection or self.select(documents)) if self.closes_gaps else None
        rules = self.rules(pinned) if pinned else None
        with self._counted(documents, rules, True, pending) as counted:
            yield replace(counted, pinned=pinned)

    def select(self, documents: Documents | None = None) -> Selection:
        """The selected words alone, for which no pairs need counting."""
        with self._counted(documents, None, pairs=False) as counted:
            return counted.selection

    def rules(self, selection: Selection | None = None, focus: tuple[Word, ...] = ()) -> Rules:
        """The rules to count by, with --close-gaps taking out what is not in the selection."""
        rules = self._with_patterns()
        if not self.closes_gaps:
            return rules
        selection = selection or self.select()
        sides = [numbers(selection.rows["id"]), numbers(selection.columns["id"])]
        ids = np.concatenate([*sides, np.array([word.id for word in focus], np.int32)])
        return replace(rules, vocabulary=ids[ids != UNKNOWN])

    def without_links(self) -> "Scope":
        """For a question that pairs no words, in which a phrase can do no harm to a link."""
        if self.options.context != "dependency":
            return self
        return Scope(self.session, self.request.replacing(context="window", relations=None))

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
            self._named[typed] = self._stored_term(typed) or self._term_or_pattern(typed)
            self._rules = None
            if self._variants:  # scopes that are made from this one count the patterns too
                self.request = replace(self.request, named=tuple(self._named))
        if counted and not self.is_counted(self._named[typed]):
            raise UnknownWordError(typed, reason="--stopwords or --vocabulary takes it out")
        return self._named[typed]

    def count_patterns_among(self, typed: Sequence[str]) -> None:
        """For a list, whose unknown words are left to the selection."""
        tokens = tokenize_each(typed, self.session.catalog.token_options)
        may_be = [
            len(t) > 1 or not PATTERN_MARKS.isdisjoint(w)
            for w, t in zip(typed, tokens, strict=True)
        ]
        # The plain words too, so that no pattern takes them in.
        for word in typed if any(may_be) else ():
            with suppress(UnknownWordError):
                self.word(word, counted=False)

    def terms_in(self, text: str) -> Integers:
        """The terms that would be counted in a text that is not stored."""
        found = tokenize(pa.array([text], pa.string()), self.session.catalog.token_options)
        columns = {"tokens": self.lexicon.encode(found.words, found.documents), "text": [text]}
        absent = {name: pa.nulls(1, DOCUMENTS.field(name).type) for name in ("lemmas", "sentences")}
        document = pa.table(columns | absent | {"given": [False]})
        self._tables.learn(self.options, [document])
        rules = replace(self._tables.rules(self.options), options=CountingOptions())
        return stream_of(document, rules).words

    def holding(self, term: int) -> Documents:
        """At least the documents of the whole store that have a term."""
        if term not in self._holding:
            self._holding[term] = holding(self.session, self._with_patterns().terms, term)
        return self._holding[term]

    def holders(self, groups: Sequence[Documents], terms: Sequence[int]) -> list[Documents]:
        """Each group, less documents that have none of the terms."""
        is_held = np.zeros(self.session.catalog.next_document, bool)
        for term in terms:
            is_held[self.holding(term).numbers] = True
        return [group[is_held[group.numbers]] for group in groups]

    def is_counted(self, word: Word) -> bool:
        if not self.options.stopwords and self.options.vocabulary is None:
            return True
        rules = self._with_patterns()
        if rules.terms.change_words:
            return occurs(self.session, self.holding(word.id), rules, word.id)
        is_stopword = rules.stopwords is not None and word.id in rules.stopwords
        return not is_stopword and (rules.vocabulary is None or word.id in rules.vocabulary)

    def _stored_term(self, typed: str) -> Word | None:
        """The quick answer for most words. As typed they win, and otherwise folded as text is."""
        if self.options.steps != self.stored.options.steps:
            return None
        folded = fold(typed, self.session.catalog.token_options)
        spellings = {"typed": typed, "folded": folded}
        ids = dict(self.session.rows("selection.ids", **spellings, index=self.stored.key))
        text = typed if typed in ids or self.stored.options.takes_words_out else folded
        return Word(ids[text], text) if text in ids else None

    def _term_or_pattern(self, typed: str) -> Word:
        rules, variants = self._index_rules.keeping_all, self.patterns.variants(typed)
        is_plain = PATTERN_MARKS.isdisjoint(typed)
        exact = self.lexicon.known([typed, fold(typed, rules.token_options)])
        singles = variants[variants.lengths == 1].words if is_plain else exact
        for id in dict.fromkeys([*exact.tolist(), *singles.tolist()]):
            if occurs(self.session, holding(self.session, rules.terms, id), rules, id):
                return Word(id, self.lexicon.spell(np.array([id]))[0].as_py())

        if len(variants := variants[variants.lengths > 1] if is_plain else variants):
            name = self.patterns.name(typed)
            (id,) = self.lexicon.enter_words([name]).tolist()
            # Where two ways to type a pattern meet, it has the matches of both.
            variants = Runs.joined([self._variants.get(id, Runs.of([])), variants])
            rules = _with_replacements(rules, {id: variants})
            if occurs(self.session, held := holding(self.session, rules.terms, id), rules, id):
                self._variants[id], self._holding[id] = variants, held
                return Word(id, name)
        raise self._unknown(typed)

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
        return occurs(self.session, holding(self.session, rules.terms, id), rules, id)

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

    def _mention_replaced_stopwords(self) -> None:
        stored, given = self.stored.options.stopwords, self.options.stopwords
        is_news = given and given != stored and self.session.memo.get("stopwords") != given
        if is_news and (lost := len({*stored} - {*given})):
            self.session.memo["stopwords"] = given
            notify(
                f"--stopwords replaces the list of the index {self.stored.name!r}, so {lost:,} of "
                "its stopwords count here. To keep words out of the answer instead, use --hide"
            )

    @contextmanager
    def _counted(
        self, documents: Documents | None, rules: Rules | None, pairs: bool, pending: bool = False
    ) -> Iterator[Counts]:
        session = self.session
        is_whole = documents is None and self.selection.where is None and not self._variants
        if is_whole and rules is None and self.options == self.stored.options:
            yield Counts(self, self.stored, session.catalog.documents)
            return
        documents = self.documents if documents is None else documents
        (counter,) = recount(session, documents, [rules or self._with_patterns()], pairs)
        index = Index(next(_temporary_numbers), self.stored.name, self.options, temporary=True)
        counts.create_tables(session, index)
        counts.create_views(session, index)
        apply = counts.apply_to_words if pending else counts.apply
        apply(session, index, counter, self.lexicon.table)
        yield Counts(self, index, len(documents), pending=counter if pending else None)
        session.run("index.drop", index=index.key)


def _with_replacements(rules: Rules, variants: dict[int, Runs]) -> Rules:
    """With a last step that makes terms of patterns. One is in the vocabulary if a match is."""
    if not variants:
        return rules
    runs = Runs.joined(list(variants.values()))
    terms: Integers = np.repeat(list(variants), [len(each) for each in variants.values()])
    steps = (*rules.terms.replacements, Replacements(runs, terms))
    if (vocabulary := rules.vocabulary) is not None:
        is_listed = np.isin(runs.firsts, vocabulary) & np.isin(runs.lasts, vocabulary)
        vocabulary = np.append(vocabulary, terms[is_listed])
    return replace(rules, vocabulary=vocabulary, terms=replace(rules.terms, replacements=steps))
