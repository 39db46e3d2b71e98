"""What a reading command looks at: a stored index, or a fresh count of some stored tokens."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import IndexCounter
from coocdb.counting.rules import Rules, columns_for
from coocdb.counting.submatrix import count_submatrix
from coocdb.errors import OptionError, notify
from coocdb.indexing import updates
from coocdb.indexing.recount import recount, refuse_missing_annotations
from coocdb.options.query import ALL, PAIR_SHAPERS, ScopeOptions, SelectionOptions
from coocdb.queries.plan.hidden import Hidden
from coocdb.queries.plan.selection import Selection, Vocabulary, look_up, select
from coocdb.queries.plan.typed_words import TypedWords, Word
from coocdb.runtime.arrays import numbers
from coocdb.storage.cache import Slot
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables import counts
from coocdb.storage.tables.catalog import Index
from coocdb.storage.tables.documents import Documents, batches
from coocdb.storage.tables.word_cache import UNKNOWN
from coocdb.storage.user_sql.slices import grouped, matching

_FEW_WORDS = 5000
_temporary_numbers = count(1)
_MENTIONED_STOPWORDS = Slot[set[object]]()


@dataclass
class Counts:
    """An index, perhaps a temporary one, and the words selected from it."""

    scope: "Scope"
    index: Index
    documents: int
    pinned: Selection | None = None  # words that were chosen from another count
    pending: IndexCounter | None = None  # has the cells and their sums, until `settle`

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
            updates.apply(self.session, self.index, self.pending, self.scope.lexicon.table)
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


class Scope(TypedWords):
    """The counting and selection options of one call, applied to a store.

    `stream_of(batch, scope.rules())` gives its terms as ids, and `scope.lexicon` spells them.
    """

    def __init__(self, session: Session, request: ScopeOptions) -> None:
        super().__init__(session, request)
        self.selection = request.selection
        if self.options != self.stored.options:
            refuse_missing_annotations(session, self.options)
        if self.selection.close_gaps and self.options.keep_gaps:
            raise OptionError("--close-gaps and --keep-gaps contradict each other: give one")
        if not self.options.stopwords and self.options.vocabulary is None:
            request.refuse("keep_gaps", because="no --stopwords or --vocabulary takes words out")
        self._mention_replaced_stopwords()
        self.count_patterns_among(request.named)

    @cached_property
    def documents(self) -> Documents:
        """Those that match --where."""
        where = self.selection.where
        documents = self._once(("documents", where), partial(matching, self.session, where))
        if where is not None and not len(documents):
            notify(f"no document matches --where {where!r}")
        return documents

    def with_words(self, *words: Word) -> Iterator[Documents]:
        """At least those of them that have all these words, a stretch of the store at a time."""
        for found, *others in zip(*(self.holding(word.id) for word in words), strict=True):
            if self.selection.where is not None:
                others.append(self.documents)
            for each in others:
                found = found[found.among(each)]
            yield found

    def groups(self, group_by: str) -> tuple[pa.Array, list[Documents]]:
        among = None if self.selection.where is None else self.documents
        return grouped(self.session, group_by, among)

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
        apply = updates.apply_to_words if pending else updates.apply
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

    @property
    def _has_stored_words(self) -> bool:
        """Whether the stored index has the frequencies, which no way of pairing changes."""
        shape = {name: getattr(self.stored.options, name) for name in PAIR_SHAPERS}
        return (
            self.selection.where is None and replace(self.options, **shape) == self.stored.options
        )

    def _mention_replaced_stopwords(self) -> None:
        stored, given = self.stored.options.stopwords, self.options.stopwords
        mentioned = self.session.call_cache.get(_MENTIONED_STOPWORDS, None, set)
        is_news = given and given != stored and given not in mentioned
        if is_news and (lost := len({*stored} - {*given})):
            mentioned.add(given)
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
            holders = Documents.union(chain.from_iterable(map(self.holding, self._variants)))
            before, after = recount(session, holders, [self.without_patterns(rules), rules], False)
            after.add_words(before.words(), -1)
            after.add_words(session.table("index.words", index=self.stored.key))
            return after.words()

        named = tuple(self._named) if self._variants else ()
        key = "statistics", self.stored.name, self.options, self.selection.where, named
        return self._once(key, counted) if documents is None else counted()

    def _recount(self, documents: Documents | None, selection: Selection | None) -> IndexCounter:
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
        return count_submatrix(read, rules, wanted, self._statistics(documents), session.resources)


def _most_words(options: SelectionOptions) -> float:
    rows = (options.max_words or math.inf) if options.words is None else len(options.words)
    return math.inf if options.contexts == ALL else rows + len(options.contexts or ())
