"""The transactions of a feed, which store its good rows even if others are refused."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coocdb.errors import ConflictError, Error, InputError, QueryError, notify
from coocdb.reports import Report
from coocdb.runtime.arrays import Flags, pc, to_numpy, whole
from coocdb.sources.batch import Batch, joined
from coocdb.sources.chunks import Input
from coocdb.sources.origin import SKIP_BAD_HINT
from coocdb.storage.session import Session
from coocdb.writes.add.addition import add_documents
from coocdb.writes.add.executor import Call, local_executor
from coocdb.writes.change import SECONDS_BETWEEN_FEED_MERGES, Change

Writing = Callable[[], AbstractContextManager[Session]]  # each call begins a transaction

_LISTED_BAD_ROWS = 1000


class Commits:
    """Stores what a feed has read, and sums up the reports."""

    def __init__(self, call: Call, writing: Writing, release_store: Callable[[], None]) -> None:
        self._call, self._writing, self.release_store = call, writing, release_store
        self.report = Report()
        self._count = 0  # the commits that stored any rows
        self._rows_done = 0  # the committed rows of the batches that `add` is working on
        self._merged_at = time.monotonic()

    def bad_row_error(self, batch: Batch) -> InputError | None:
        """Return the error for a batch's first bad row, unless --skip-bad allows it."""
        if batch.bad_rows and not self._call.reading.skip_bad:
            return InputError(batch.bad_rows[0] + SKIP_BAD_HINT)
        return None

    def add(self, batches: Sequence[Batch], fail: Callable[[Error], None]) -> None:
        """Commit the good rows. `fail` gets the error of any row that must end the feed.

        This is one transaction, unless it is refused. Then it is tried again without the rows
        whose own ids conflict, or else in halves, until one row is left to blame.
        """
        if error := next(filter(None, map(self.bad_row_error, batches)), None):
            fail(error)
            # Drop the documents that a bad row belongs to, and commit all the others.
            batches = [_without(each, _has_id(each, each.incomplete)) for each in batches]
            batches = [replace(each, bad_rows=[]) for each in batches if len(each.documents)]
        waiting = [batches] if batches else []
        while waiting:
            batches = waiting.pop()
            try:
                self._commit(batches)
            except (InputError, QueryError) as refusal:
                batch = joined(batches)
                ids = refusal.ids if isinstance(refusal, ConflictError) else ()
                is_conflicting = _has_id(batch, ids) & ~to_numpy(batch.documents["positional"])
                if is_conflicting.any():
                    if self._call.reading.skip_bad:
                        batch.bad_rows += _conflicts_in(batch.documents.filter(is_conflicting))
                    else:
                        fail(refusal)
                    waiting.append([_without(batch, is_conflicting)])
                elif len(batch.documents) > 1:
                    waiting += ([half] for half in reversed(_in_two(batch)))
                else:
                    raise
        self._rows_done = 0

    def _commit(self, batches: Sequence[Batch]) -> None:
        may_merge = time.monotonic() - self._merged_at >= SECONDS_BETWEEN_FEED_MERGES
        with self._writing() as session:
            change = Change(session)
            change.mark_as_feed(may_merge, is_over=False)
            with local_executor(change, self._call) as executor:
                report = add_documents(change, self._call, Input(iter(batches)), executor)
        if may_merge:
            self._merged_at = time.monotonic()
        rows = sum(len(batch.documents) for batch in batches)
        self._count += bool(rows)
        self._rows_done += rows
        self.report.include(report)
        if unlisted := self.report.bad_rows[_LISTED_BAD_ROWS:]:
            del self.report.bad_rows[_LISTED_BAD_ROWS:]
            notify("\n  ".join([f"more bad rows left out ({len(unlisted):,}):", *unlisted]))

    def finish(self) -> None:
        """Make the store even if the input was empty, and merge the deltas if that is due."""
        with self._writing() as session:
            change = Change(session)
            change.mark_as_feed(may_merge=True, is_over=True)
            change.merge_deltas()
            change.finish()

    def describe_in(self, error: BaseException, pending_rows: int) -> None:
        """Give an error the `report` of what stays committed, and say that in its message."""
        error.report = self.report  # type: ignore[attr-defined]
        note = "Nothing was committed"
        if self._count:
            batches = "1 batch stays" if self._count == 1 else f"{self._count:,} batches stay"
            note = f"{batches} committed: {self.report}"
        if rows := pending_rows - self._rows_done:
            note += f". Documents read but not committed: {rows:,}"
        if isinstance(error, Error):
            error.args = (f"{error.args[0].rstrip('.')}. {note}", *error.args[1:])
        else:
            error.add_note(note)


def _has_id(batch: Batch, ids: Iterable[str]) -> Flags:
    return to_numpy(pc.is_in(batch.documents["id"], pa.array(ids, pa.string())))


def _without(batch: Batch, is_dropped: Flags) -> Batch:
    return replace(batch, documents=batch.documents.filter(~is_dropped), profile=None)


def _conflicts_in(documents: pa.Table) -> list[str]:
    sources = dict(zip(documents["id"].to_pylist(), documents["source"].to_pylist(), strict=True))
    return [
        f"{source or 'the input'}: the id {id!r} is already stored with other content"
        for id, source in sources.items()
    ]


def _in_two(batch: Batch) -> tuple[Batch, Batch]:
    """Split a batch: the rows that repeat an id come second, or if none does, the later half."""
    ids = whole(batch.documents["id"]).dictionary_encode()
    if len(ids.dictionary) == len(ids):
        return batch.split(len(ids) // 2)
    is_repeat = np.ones(len(ids), bool)
    is_repeat[np.unique(to_numpy(ids.indices), return_index=True)[1]] = False
    reordered = batch.documents.take(np.argsort(is_repeat, stable=True))
    return replace(batch, documents=reordered).split(len(ids.dictionary))
