"""Supplies the pair counts of a scope: its stored index, or else a temporary one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import pyarrow as pa

from coocdb.counting.counter import IndexCounter, count_submatrix
from coocdb.indexing import updates
from coocdb.indexing.recount import recount
from coocdb.options.query import ALL, SelectionOptions
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import (
    SelectedWords,
    pair_rules,
    positions_by_id,
    select_from,
    select_words,
    word_statistics,
)
from coocdb.storage.tables import counts as tables
from coocdb.storage.tables.catalog import Index
from coocdb.storage.tables.documents import Documents

_SUBMATRIX_WORDS = 5000  # with no more words selected, only the pairs among them are counted
_temporary_numbers = count(1)


@dataclass
class Counts:
    """An index that has a scope's counts, in tables that SQL statements can read."""

    scope: Scope
    index: Index
    documents: int  # how many were counted
    kept_words: SelectedWords | None = None  # the words that --close-gaps left in the text
    unwritten: IndexCounter | None = None  # has the cells, if they are not in the tables yet

    @cached_property
    def words(self) -> SelectedWords:
        """The selected words, with their statistics in this index."""
        if self.kept_words:
            return self.kept_words.with_statistics_of(self.scope.session, self.index.words)
        return select_from(self.scope, self.index.words, self.documents)

    @property
    def placeholders(self) -> dict[str, Any]:
        """The values that statements about these counts share.

        `rows` and `columns` are tables of the selected words. `once` is true where (a, b) and
        (b, a) are the same pair, which a list should then show only once.
        """
        selection = self.scope.selection
        rows = columns = self.index.words
        if selection.hides_cells:
            rows, columns = self.words.rows, self.words.columns
        once = self.index.options.symmetric and selection.contexts is None
        return {"index": self.index.key, "rows": rows, "columns": columns, "once": once}

    def cells(self, lowest: int, highest: int) -> Iterator[pa.RecordBatch]:
        """Yield batches of (a, b, count) that include all cells between two word ids.

        Unwritten cells can be read only once, and the words' sums are complete only after that.
        """
        if not self.unwritten:
            yield from tables.stored_cells(self.scope.session, self.index, lowest, highest)
            return
        for run in self.unwritten.blocks():
            yield pa.record_batch({"a": run.rows, "b": run.columns, "count": run.counts})
        self.write()

    def write(self) -> None:
        """Write the words' sums to the tables, and any unwritten cells that were not read."""
        if self.unwritten:
            tables.create_tables(self.scope.session, self.index)
            updates.apply(self.scope.session, self.index, self.unwritten, self.scope.lexicon.table)
            self.unwritten = None


@contextmanager
def counts_of(
    scope: Scope,
    documents: Documents | None = None,
    selected: SelectedWords | None = None,
    write_cells: bool = True,
) -> Iterator[Counts]:
    """Give the counts of these documents, or else of the scope's, for the length of a `with`.

    `selected` takes the place of the words that these documents would select. A caller that
    reads only `Counts.cells` can save time with `write_cells=False`.
    """
    session = scope.session
    if documents is None and scope.is_stored:
        yield Counts(scope, scope.index, session.catalog.documents)
        return
    kept_words = (selected or select_words(scope, documents)) if scope.closes_gaps else None
    counter = _count_pairs(scope, documents, kept_words or selected)
    index = Index(next(_temporary_numbers), scope.index.name, scope.counting, temporary=True)
    tables.create_tables(session, index)
    tables.create_views(session, index)
    apply = updates.apply if write_cells else updates.apply_to_words
    apply(session, index, counter, scope.lexicon.table)
    size = len(scope.documents if documents is None else documents)
    yield Counts(scope, index, size, kept_words, None if write_cells else counter)
    session.run("index.drop", index=index.key)


def _count_pairs(
    scope: Scope, documents: Documents | None, selected: SelectedWords | None
) -> IndexCounter:
    """Count all pairs or, where that is quicker, only those among the selected words."""
    session, counted = scope.session, scope.documents if documents is None else documents
    rules = pair_rules(scope, selected)
    if rules.vocabulary is not None or _most_words(scope.selection) > _SUBMATRIX_WORDS:
        return recount(session, counted, [rules])[0]
    is_selected = positions_by_id(scope, (selected or select_words(scope, documents)).ids) >= 0
    statistics = word_statistics(scope, documents)
    return count_submatrix(
        scope.read(counted, rules), rules, is_selected, statistics, session.resources
    )


def _most_words(options: SelectionOptions) -> float:
    """Return the greatest number of words that these options can select."""
    rows = (options.max_words or math.inf) if options.words is None else len(options.words)
    return math.inf if options.contexts == ALL else rows + len(options.contexts or ())
