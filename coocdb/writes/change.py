"""`Change`, through which every command that alters documents writes to the store.

A command makes a `Change` inside its transaction, calls its methods to insert, remove or edit
documents, and ends with `finish`. The `Change` keeps all that depends on the documents in step: the
counts of each index, the tally of the fields' values, and the totals in the catalog.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import Counting, Work, counters_for
from coocdb.counting.rules import Rules, columns_for
from coocdb.fields.overlay import LAYERS
from coocdb.fields.profile import Profile, changes_by_parsing
from coocdb.indexing import updates
from coocdb.indexing.terms import TermTables
from coocdb.runtime.arrays import Flags, Integers, pc, to_numpy, whole
from coocdb.sources.batch import DOCUMENTS
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.part_files import WrittenDocuments
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import save_catalog
from coocdb.storage.tables.columns import FIELDS, Fields
from coocdb.storage.tables.documents import (
    ANALYSIS,
    Documents,
    batches,
    delete,
    id_hashes,
    insert,
    pad_rows,
    read,
    update,
)
from coocdb.storage.tables.lexicon import Lexicon, prune_words

# Finding the words that are no longer used takes a full scan, so it waits until the removed tokens
# are this share of the stored ones.
_PRUNING_SHARE = 0.25
# A large index keeps its latest changes in a delta table, and merging that into the base takes
# seconds. A fast feed would stall on it every few commits, so it merges only this often.
SECONDS_BETWEEN_FEED_MERGES = 30
# Up to this many stored batches wait to be counted. That leaves the threads something to count
# while the last rows are being inserted.
_BACKLOG_BATCHES, _BACKLOG_BYTES = 12, 32 << 20
# DuckDB keeps updated values in memory until the commit. It gets twice their size and some room
# for the current batch, up to this share of --memory.
_UPDATES_SHARE, _ROOM_BESIDE_UPDATES = 0.75, 100 * 10**6
# The columns that a batch may lack, and that are then stored as null. ANALYSIS is a parser's tags,
# lemmas and links. sql/storage/schema/tables.sql explains the others.
_OPTIONAL_COLUMNS = {
    **dict.fromkeys(["provenance", "meanings", "overlay"], pa.string()),
    "unterminated": pa.bool_(),
    **{name: DOCUMENTS.field(name).type for name in ANALYSIS},
}


class Change:
    """The writes of one transaction, and the counts that they have yet to add to the indexes.

    Rows are written at once, but counts are gathered first: `counters` has an `IndexCounter` for
    each index, in which a new document counts positively and a removed one negatively. `finish`
    adds the counters to the stored indexes.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.lexicon = Lexicon(session)
        self._terms = TermTables(self.lexicon)
        self.indexes = list(session.catalog.indexes)
        self.counters = counters_for([index.options for index in self.indexes], session.resources)
        self.was_empty = not session.catalog.documents
        self.first_new = session.catalog.next_document  # the number of its first new document
        self.inserted = 0  # how many documents it has stored
        self._has_changed_documents = False  # whether any came, went, or got another id
        self._field_changes = Fields()  # what `finish` adds to the tally of the fields' values
        self._updated_bytes = 0
        # Leave the merging of deltas to a feed, if one has committed lately.
        since_fed = abs(time.time_ns() - session.catalog.fed_at) / 1e9
        self._may_merge = since_fed >= SECONDS_BETWEEN_FEED_MERGES

    def rules(self) -> list[Rules]:
        """Return the rules by which each index counts, with the terms that are known so far."""
        return [self._terms.rules(index.options) for index in self.indexes]

    def learn_terms(self, documents: Sequence[pa.Table]) -> None:
        """Have each index record the stems or lemmas of any words that are new to it."""
        for index in self.indexes:
            self._terms.learn(index.options, documents)

    @contextmanager
    def adding(self, counts: bool = True) -> Iterator[Callable[[pa.Table, Profile | None], None]]:
        """Yield a function that inserts a batch of documents, and counts it in other threads.

        All batches have been counted when the block ends. A dry run turns `counts` off.
        """
        backlog: deque[Work] = deque()

        def add(documents: pa.Table, profile: Profile | None) -> None:
            self.insert(documents, profile)
            # Inserts normally wait for a full row group. But in a store that had documents, the
            # next batch looks its words up in SQL, and must wait for these rows. So start now.
            if not self.was_empty:
                self.session.hurry_appends()
            if counts:
                rules = self.rules()
                backlog.append((documents.select(columns_for(rules)), rules))
            while len(backlog) > _BACKLOG_BATCHES or _bytes_of(backlog) > _BACKLOG_BYTES:
                counting.add(*backlog.popleft())

        with Counting(self.counters, self.session.resources) as counting:
            yield add
            self.session.hurry_appends()
            while backlog:
                counting.add(*backlog.popleft())

    def insert(self, documents: pa.Table, profile: Profile | None = None) -> None:
        """Store documents whose tokens are word ids. The caller counts them into `counters`.

        `profile` tallies the values of their fields, and is made here if the caller has none.
        """
        for name, type in _OPTIONAL_COLUMNS.items():
            if name not in documents.column_names:
                documents = documents.append_column(name, pa.nulls(len(documents), type))
        first = self.session.catalog.next_document
        numbered = documents.append_column("number", pa.arange(first, first + len(documents)))
        insert(self.session, numbered)
        self.learn_terms([documents])
        tokens = to_numpy(whole(documents["tokens"]).value_lengths()).sum()
        self._add_to_totals(len(documents), int(tokens))
        self._field_changes.add((profile or Profile.of(documents["fields"])).kinds)
        self._field_changes.add(changes_by_parsing(documents))

    def insert_parts(self, folder: Path, written: Sequence[WrittenDocuments]) -> None:
        """Enter the parts that a cluster has written to `folder`. The caller counts them.

        Their documents are numbered without a gap, from the next free number on.
        """
        session, catalog = self.session, self.session.catalog
        stored_parts.add(session, folder, [each.part for each in written])
        for each in written:
            self._add_to_totals(each.part.rows, each.tokens)
            self._field_changes.add(each.fields.tally)
            catalog.largest_document = max(catalog.largest_document, each.part.largest)
        session.memory.fit()

    def _add_to_totals(self, documents: int, tokens: int) -> None:
        catalog = self.session.catalog
        catalog.next_document += documents
        catalog.documents += documents
        catalog.tokens += tokens
        self.inserted += documents
        self._has_changed_documents = True

    def remove(self, documents: Documents, counts: bool = True) -> None:
        """Subtract stored documents from the counts, and delete them.

        A cluster turns `counts` off, since its workers have done the subtracting.
        """
        if not len(documents):
            return
        session, catalog = self.session, self.session.catalog
        rules = self.rules()
        columns = [*columns_for(rules), *FIELDS] if counts else FIELDS
        with Counting(self.counters, session.resources, sign=-1) as counting:
            for batch in batches(session, documents, columns, "Removing"):
                self._field_changes.count(batch, sign=-1)
                if counts:
                    counting.add(batch, rules)
        delete(session, documents)
        catalog.documents -= len(documents)
        catalog.tokens -= documents.tokens
        catalog.removed_tokens += documents.tokens
        self._has_changed_documents = True

    def rename(self, documents: pa.Table) -> None:
        """Give the stored document with each `number` the table's `id` and `source`."""
        hashes = id_hashes(documents["id"])
        update(self.session, "sources.rename", documents.append_column("id_hash", hashes))
        self._has_changed_documents = True

    def set_fields(self, before: pa.Table, after: pa.Table) -> int:
        """Change the fields of stored documents, and return how many now show other values.

        Both tables are sorted by `number`, and have the three columns in LAYERS: `fields` (the raw
        values), `meanings` (the parsed ones) and `overlay` (which of them `update` set). The first
        two, called FIELDS, hold all that users see, including the values that `update` set.
        """
        is_visible = differing(before, after, FIELDS)
        self._field_changes.replace(before.filter(is_visible), after.filter(is_visible))
        if (is_changed := differing(before, after, LAYERS)).any():
            growth = _bytes_of_layers(after) - _bytes_of_layers(before)
            self._store_fields(after.filter(is_changed), growth[is_changed])
        return int(is_visible.sum())

    def _store_fields(self, documents: pa.Table, growth: Integers) -> None:
        """Write the LAYERS of documents, each of which grows by so many bytes."""
        session, catalog = self.session, self.session.catalog
        changed = Documents.numbered(to_numpy(documents["number"]))
        # DuckDB loads 2,048 rows at a time, so a long document is followed by empty rows to bound
        # the memory. If one grows much, it and all later documents are written again with more.
        pad_rows(session, changed.numbers, growth)
        self._updated_bytes += documents.nbytes
        most = int(session.access.memory_bytes * _UPDATES_SHARE)
        session.memory.raise_limit(min(_ROOM_BESIDE_UPDATES + 2 * self._updated_bytes, most))
        self.set_columns("fields.set", documents.append_column("growth", [growth]))
        if growth.max() > 0:  # DuckDB's share of the memory follows the largest document
            sizes = to_numpy(read(session, changed, ["size"])["size"])
            catalog.largest_document = max(catalog.largest_document, int(sizes.max()))
            session.memory.fit()

    def set_columns(self, statement: str, documents: pa.Table) -> None:
        """Run the named UPDATE of columns on which no count depends, such as fields or `source`."""
        if len(documents):
            update(self.session, statement, documents)
            catalog = self.session.catalog
            catalog.fields_revision = next_revision(catalog.fields_revision)
            self._mark_as_original()

    def _mark_as_original(self) -> None:
        """Note that the store has changed. `compact --to` overwrites only an unchanged copy."""
        self.session.catalog.is_copy = False

    def mark_as_feed(self, may_merge: bool, is_over: bool) -> None:
        """Let a feed choose whether deltas are merged. Until it is over, other writers do not."""
        self._may_merge = may_merge
        self.session.catalog.fed_at = 0 if is_over else time.time_ns()

    def finish(self) -> None:
        """Add the counts to the indexes, and save the totals. The caller then commits."""
        session, catalog = self.session, self.session.catalog
        if self._has_changed_documents:
            for index, counter in zip(self.indexes, self.counters, strict=True):
                updates.apply(session, index, counter)
            if catalog.removed_tokens > catalog.tokens * _PRUNING_SHARE:
                prune_words(session)
            self._mark_as_original()
            catalog.revision = next_revision(catalog.revision)
            self.merge_deltas()
        if any(self._field_changes.tally.values()):
            self._field_changes.apply(session)
        save_catalog(session, catalog)

    def merge_deltas(self) -> None:
        """Merge each index's delta table into its base table, where that is due and allowed."""
        for index in self.indexes:
            if self._may_merge and updates.is_merge_due(index):
                updates.merge_deltas(self.session, index)


def _bytes_of(backlog: Iterable[Work]) -> int:
    return sum(documents.nbytes for documents, _ in backlog)


def _bytes_of_layers(documents: pa.Table) -> Integers:
    lengths = [to_numpy(pc.binary_length(documents[name]).fill_null(0)) for name in LAYERS]
    total: Integers = np.sum(lengths, axis=0, dtype=np.int64)
    return total


def next_revision(revision: int) -> int:
    """Return a higher revision. It follows the clock, so one that was rolled back never recurs."""
    return max(revision + 1, time.time_ns())


def differing(first: pa.Table, second: pa.Table, columns: Iterable[str]) -> Flags:
    """Tell, row by row, whether two tables differ in any of the columns. Null equals null."""
    differs = np.zeros(len(first), bool)
    for name in columns:
        if not (a := first[name]).equals(b := second[name]):
            differs |= to_numpy(pc.coalesce(pc.not_equal(a, b), pc.xor(a.is_null(), b.is_null())))
    return differs
