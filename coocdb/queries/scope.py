"""What a reading command looks at: a stored index, or a fresh count of some stored tokens."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from coocdb.arrays import Integers, numbers, offsets_of, run_sums
from coocdb.counting.among import count_among
from coocdb.counting.counter import Counter
from coocdb.counting.replacements import Replacements, Runs
from coocdb.counting.stream import Rules, stream_of
from coocdb.db import counts
from coocdb.db.catalog import Index
from coocdb.db.documents import NONE, Documents, batches, columns_for
from coocdb.db.listed_terms import PATTERN_MARKS
from coocdb.db.occurrences import holding, occurs
from coocdb.db.recount import recount, refuse_missing_annotations
from coocdb.db.session import Session
from coocdb.db.slices import grouped, matching
from coocdb.db.statements import Query
from coocdb.db.terms import tables_for_questions
from coocdb.db.word_cache import UNKNOWN
from coocdb.errors import LONGEST_TYPO, OptionError, UnknownWordError, notify
from coocdb.options.arguments import checked_word
from coocdb.options.index import CountingOptions
from coocdb.options.query import ALL, PAIR_SHAPERS, ScopeOptions, SelectionOptions
from coocdb.queries.hidden import Hidden
from coocdb.queries.patterns import Patterns
from coocdb.queries.selection import Selection, Vocabulary, look_up, select
from coocdb.sources.batch import DOCUMENTS
from coocdb.text.folding import fold
from coocdb.text.tokenizer import tokenize, tokenize_each

Found = TypeVar("Found")

_FEW_WORDS = 5000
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
            return self.pinned.counted_in(self.session, self.index.words)
        return self.scope.select_from(self.index.words, self.documents)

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
        self._rules: Rules | None = None
        if request.named:
            self.count_patterns_among(request.named)

    @cached_property
    def documents(self) -> Documents:
        """Those that match --where."""
        where = self.selection.where
        documents = self._once(("documents", where), partial(matching, self.session, where))
        if where is not None and not len(documents):
            notify(f"no document matches --where {where!r}")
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
        if documents is None and self.is_stored:
            yield Counts(self, self.stored, self.session.catalog.documents)
            return
        session, counter = self.session, self._recount(documents, pinned or selection)
        index = Index(next(_temporary_numbers), self.stored.name, self.options, temporary=True)
        counts.create_tables(session, index)
        counts.create_views(session, index)
        apply = counts.apply_to_words if pending else counts.apply
        apply(session, index, counter, self.lexicon.table)
        size = len(self.documents if documents is None else documents)
        yield Counts(self, index, size, pinned, counter if pending else None)
        session.run("index.drop", index=index.key)

    def select(self, documents: Documents | None = None) -> Selection:
        """The selected words alone, for which no pairs need counting."""
        size = self.session.catalog.documents
        if documents is not None or self.selection.where is not None:
            size = len(self.documents if documents is None else documents)
        return self.select_from(self._vocabulary(documents), size)

    def look_up(self, typed: Sequence[str]) -> pa.Table:
        """These words in their order, with their ids and statistics, whichever are selected."""
        return look_up(self.session, self._vocabulary(None), typed, self.spellings)

    def select_from(self, words: Vocabulary, documents: int) -> Selection:
        hidden = self.hidden.table
        return select(self.session, words, self.selection, documents, self.spellings, hidden)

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

    def holding(self, term: int) -> Documents:
        """At least the documents of the whole store that have a term."""
        return self._holding(term, self._variants.get(term))

    def holders(self, groups: Sequence[Documents], terms: Sequence[int]) -> list[Documents]:
        """Each group, less documents that have none of the terms."""
        is_held = np.zeros(self.session.catalog.next_document, bool)
        for term in terms:
            is_held[self.holding(term).numbers] = True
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

    @property
    def _has_stored_words(self) -> bool:
        """Whether the stored index has the frequencies, which no way of pairing changes."""
        shape = {name: getattr(self.stored.options, name) for name in PAIR_SHAPERS}
        return (
            self.selection.where is None and replace(self.options, **shape) == self.stored.options
        )

    def _once(self, key: tuple[Hashable, ...], find: Callable[[], Found]) -> Found:
        """The scopes of one call share what they have found."""
        known: dict[Hashable, Found] = self.session.memo.setdefault("scopes", {})
        if key not in known:
            known[key] = find()
        return known[key]

    def _holding(self, term: int, variants: Runs | None = None) -> Documents:
        def find() -> Documents:
            rules = _with_replacements(self._index_rules, {term: variants} if variants else {})
            return holding(self.session, rules.terms, term)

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
            variants = Runs.joined([self._variants.get(id, Runs.of([])), variants])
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

    def _vocabulary(self, documents: Documents | None) -> Vocabulary:
        if documents is None and self._has_stored_words and not self._variants:
            return self.stored.words
        counted = self._statistics(documents)
        return Query("selection.counted", statistics=counted, spellings=self.lexicon.table)

    def _statistics(self, documents: Documents | None) -> pa.Table:
        """Each term's frequency and documents. A pattern changes only those that hold it."""
        session, rules = self.session, self._with_patterns()
        # No pairs are made, and so no sentences need finding.
        rules = replace(rules, options=replace(self.options, context="window", boundary="document"))

        def counted() -> pa.Table:
            if documents is not None or not self._has_stored_words:
                among = self.documents if documents is None else documents
                return recount(session, among, [rules], pairs=False)[0].words()
            holders = Documents.union(map(self.holding, self._variants))
            before, after = recount(session, holders, [self.without_patterns(rules), rules], False)
            after.add_words(before.words(), -1)
            after.add_words(session.table("index.words", index=self.stored.key))
            return after.words()

        named = tuple(self._named) if self._variants else ()
        key = "statistics", self.stored.name, self.options, self.selection.where, named
        return self._once(key, counted) if documents is None else counted()

    def _recount(self, documents: Documents | None, selection: Selection | None) -> Counter:
        """With few selected words, only the pairs among those are counted."""
        session, counted = self.session, self.documents if documents is None else documents
        rules = self.rules(selection)
        is_thin = rules.vocabulary is not None or self.options.context == "dependency"
        if is_thin or _most_words(self.selection) > _FEW_WORDS:
            return recount(session, counted, [rules])[0]
        selection = selection or self.select(documents)
        wanted = np.zeros(self.lexicon.size + 1, bool)
        for side in (selection.rows, selection.columns):
            wanted[numbers(side["id"])] = True
        wanted[UNKNOWN] = False
        read = batches(session, counted, columns_for([rules]), "Counting")
        return count_among(read, rules, wanted, self._statistics(documents), session.resources)


def _most_words(options: SelectionOptions) -> float:
    rows = (options.max_words or math.inf) if options.words is None else len(options.words)
    return math.inf if options.contexts == ALL else rows + len(options.contexts or ())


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
