"""One change to the documents, and everything that must follow it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import Counting, Work, count, counters_for
from coocdb.counting.rules import Rules, columns_for
from coocdb.fields.overlay import LAYERS
from coocdb.fields.profile import Profile, changes_by_parsing
from coocdb.indexing import updates
from coocdb.indexing.terms import TermTables
from coocdb.runtime.arrays import Flags, Integers, numbers, pc, whole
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

# Unused words are looked for once this share of the tokens has gone, since it takes a full scan.
_PRUNING_SHARE = 0.25
# A fast feed makes a merge of the deltas due every few commits, and each holds it up for seconds.
SECONDS_BETWEEN_FEED_MERGES = 30
# Counting lags this far behind storing, so that it has work left while the last rows are inserted.
_BACKLOG, _BACKLOG_BYTES = 12, 32 << 20
_UPDATES_SHARE = 0.75  # of --memory
_ROOM_BESIDE_UPDATES = 100 * 10**6  # for the batch under way
_OPTIONAL_COLUMNS = {
    **dict.fromkeys(["provenance", "meanings", "overlay"], pa.string()),
    "unterminated": pa.bool_(),
    **{name: DOCUMENTS.field(name).type for name in ANALYSIS},
}


class Change:
    """Writes documents within one transaction, and keeps the totals in step with them.

    Documents that come or go are counted into `counters`, one for each index. `finish` adds those
    counts to the indexes, and saves the totals of documents, tokens and fields.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.lexicon = Lexicon(session)
        self._terms = TermTables(self.lexicon)
        self.indexes = list(session.catalog.indexes)
        self.counters = counters_for([index.options for index in self.indexes], session.resources)
        self.was_empty = not session.catalog.documents
        self.first_new = session.catalog.next_document
        self._field_changes = Fields()
        self._updated_bytes = 0
        self.inserted = 0  # how many documents it has stored
        self.has_changed = False
        # While a feed is at work, it chooses when the deltas are merged.
        since_fed = abs(time.time_ns() - session.catalog.fed_at) / 1e9
        self.may_merge = since_fed >= SECONDS_BETWEEN_FEED_MERGES

    def rules(self) -> list[Rules]:
        """Return the rules by which each index counts, with the terms that are known so far."""
        return [self._terms.rules(index.options) for index in self.indexes]

    def learn_terms(self, documents: Sequence[pa.Table]) -> None:
        """Have each index record the stems or lemmas of any words that are new to it."""
        for index in self.indexes:
            self._terms.learn(index.options, documents)

    @contextmanager
    def adding(self, counts: bool = True) -> Iterator[Callable[[pa.Table, Profile | None], None]]:
        """Yield a function that stores a batch of documents, and then has it counted."""
        backlog: deque[Work] = deque()

        def add(documents: pa.Table, profile: Profile | None) -> None:
            self.insert(documents, profile)
            if not self.was_empty:  # the next batch's lookup of words will wait for these rows
                self.session.hurry_appends()
            if counts:
                rules = self.rules()
                backlog.append((documents.select(columns_for(rules)), rules))
            while len(backlog) > _BACKLOG or sum(b.nbytes for b, _ in backlog) > _BACKLOG_BYTES:
                counting.add(*backlog.popleft())

        with Counting(self.counters, self.session.resources) as counting:
            yield add
            self.session.hurry_appends()
            while backlog:
                counting.add(*backlog.popleft())

    def insert(self, documents: pa.Table, profile: Profile | None = None) -> None:
        """Store documents whose tokens are ids. The caller counts them."""
        session, catalog = self.session, self.session.catalog
        for name, type in _OPTIONAL_COLUMNS.items():
            if name not in documents.column_names:
                documents = documents.append_column(name, pa.nulls(len(documents), type))
        first = catalog.next_document
        numbered = documents.append_column("number", pa.arange(first, first + len(documents)))
        insert(session, numbered)
        self.learn_terms([documents])
        catalog.next_document += len(documents)
        catalog.documents += len(documents)
        self.inserted += len(documents)
        catalog.tokens += int(numbers(whole(documents["tokens"]).value_lengths()).sum())
        self._field_changes.add((profile or Profile.of(documents["fields"])).kinds)
        self._field_changes.add(changes_by_parsing(documents))
        self.has_changed = True

    def insert_parts(self, folder: Path, written: Sequence[WrittenDocuments]) -> None:
        """Take in parts with new numbers from a work folder. The caller counts their documents."""
        session, catalog = self.session, self.session.catalog
        stored_parts.add(session, folder, [each.part for each in written])
        for each in written:
            catalog.next_document = max(catalog.next_document, each.part.last + 1)
            catalog.documents += each.part.rows
            self.inserted += each.part.rows
            catalog.tokens += each.tokens
            catalog.largest_document = max(catalog.largest_document, each.part.largest)
            self._field_changes.add(each.fields.tally)
            self.has_changed = True
        session.memory.fit()

    def retract(self, documents: Documents) -> None:
        """Count stored documents out, and delete them."""
        if not len(documents):
            return
        session, rules = self.session, self.rules()

        def work() -> Iterable[Work]:
            for batch in batches(session, documents, [*columns_for(rules), *FIELDS], "Removing"):
                self._field_changes.count(batch, sign=-1)
                yield batch, rules

        count(work(), self.counters, session.resources, sign=-1)
        self._delete(documents)

    def discard(self, documents: Documents) -> None:
        """Delete stored documents whose tokens the caller has counted out."""
        if len(documents):
            for batch in batches(self.session, documents, FIELDS, "Removing"):
                self._field_changes.count(batch, sign=-1)
            self._delete(documents)

    def _delete(self, documents: Documents) -> None:
        catalog = self.session.catalog
        delete(self.session, documents)
        catalog.documents -= len(documents)
        catalog.tokens -= documents.tokens
        catalog.removed_tokens += documents.tokens
        self.has_changed = True

    def set_fields(self, before: pa.Table, after: pa.Table) -> int:
        """Replace documents' LAYERS with those in `after`; both tables are sorted by `number`.

        Return how many documents' visible fields changed.
        """
        shows, differs = (differing(before, after, names) for names in (FIELDS, LAYERS))
        self._field_changes.replace(before.filter(shows), after.filter(shows))
        if differs.any():
            growth = _bytes_of_layers(after) - _bytes_of_layers(before)
            self._store_fields(after.append_column("growth", [growth]).filter(differs))
        return int(shows.sum())

    def _store_fields(self, documents: pa.Table) -> None:
        session, catalog = self.session, self.session.catalog
        growing, growth = numbers(documents["number"]), numbers(documents["growth"])
        pad_rows(session, growing, growth)
        # DuckDB keeps updated values in memory until the commit.
        self._updated_bytes += documents.nbytes
        most = int(session.access.memory_bytes * _UPDATES_SHARE)
        session.memory.raise_limit(min(_ROOM_BESIDE_UPDATES + 2 * self._updated_bytes, most))
        self.set_columns("fields.set", documents)
        if growth.max() > 0:
            sizes = read(session, Documents(growing, np.zeros_like(growing)), ["size"])["size"]
            catalog.largest_document = max(catalog.largest_document, int(numbers(sizes).max()))
            session.memory.fit()

    def rename(self, documents: pa.Table) -> None:
        """Give the documents with each `number` another `id` and `source`."""
        hashes = id_hashes(documents["id"])
        update(self.session, "sources.rename", documents.append_column("id_hash", hashes))
        self.has_changed = True

    def feed(self, may_merge: bool, is_over: bool) -> None:
        """Mark this as a change by a feed, which chooses when the deltas are merged."""
        self.may_merge, self.session.catalog.fed_at = may_merge, 0 if is_over else time.time_ns()

    def set_columns(self, statement: str, documents: pa.Table) -> None:
        """Run an UPDATE that leaves counts and vectors as they are."""
        if len(documents):
            update(self.session, statement, documents)
            catalog = self.session.catalog
            catalog.fields_revision = next_revision(catalog.fields_revision)
            catalog.is_copy = False

    def finish(self) -> None:
        """Add the counts to the indexes, and save the totals. The caller then commits."""
        session, catalog = self.session, self.session.catalog
        if self.has_changed:
            for index, counter in zip(self.indexes, self.counters, strict=True):
                updates.apply(session, index, counter)
            if catalog.removed_tokens > catalog.tokens * _PRUNING_SHARE:
                prune_words(session)
            catalog.is_copy = False
            catalog.revision = next_revision(catalog.revision)
            self.merge_deltas()
        if any(self._field_changes.tally.values()):
            self._field_changes.apply(session)
            catalog.is_copy = False
        save_catalog(session, catalog)

    def merge_deltas(self) -> None:
        """Merge each index's pending cells into its base table, where that is due."""
        for index in filter(updates.is_merge_due, self.indexes if self.may_merge else ()):
            updates.merge_deltas(self.session, index)


def _bytes_of_layers(documents: pa.Table) -> Integers:
    lengths = [numbers(pc.binary_length(documents[name]).fill_null(0)) for name in LAYERS]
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
            differs |= numbers(pc.coalesce(pc.not_equal(a, b), pc.xor(a.is_null(), b.is_null())))
    return differs
