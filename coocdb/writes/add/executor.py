"""What holds the documents of an `add` between its steps, and does the bulk work on them.

`addition.py` decides what happens. An `Executor` carries it out: `LocalExecutor` in this process's
threads, and `writes/cluster/executor.py` on a cluster.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any, Protocol

import pyarrow as pa

from coocdb.errors import InputError
from coocdb.options.ingest import AddOptions, SourceOptions
from coocdb.runtime.arrays import flattened, pc, to_numpy, whole
from coocdb.runtime.progress import track
from coocdb.sources.baskets import gathered
from coocdb.sources.batch import NO_DOCUMENTS, Batch, joined
from coocdb.sources.chunks import Input
from coocdb.storage.statements import Statements
from coocdb.storage.tables.documents import Documents
from coocdb.storage.tables.lexicon import Lookup
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.classify import Classifier, text_keys
from coocdb.writes.add.condition import matching_batches, noting_stored_ids
from coocdb.writes.add.labels import with_column
from coocdb.writes.add.parsing import Spool, ValueParser
from coocdb.writes.add.prepare import Prepared, Preparer, size_of
from coocdb.writes.add.sources import InputFiles
from coocdb.writes.change import Change


@dataclass
class Call:
    """One call of `add`, with all that the commits of a feed share."""

    options: AddOptions
    reading: SourceOptions
    files: InputFiles
    parser: ValueParser
    field_names: set[str] = field(default_factory=set)  # the fields that --where has seen
    moved: list[Documents] = field(default_factory=list)  # the documents of moved files

    def sum_up(self, summaries: Sequence[Batch]) -> Batch:
        """Join what was found in all batches. Refuse an input of nothing but bad rows."""
        summary = joined(summaries)
        if (bad_rows := summary.bad_rows) and not (summary.giving or self.reading.commit_every):
            more = f" (and {len(bad_rows) - 1:,} more)" if bad_rows[1:] else ""
            raise InputError(f"no row could be read: {bad_rows[0]}{more}")
        return summary


class Executor(Protocol):
    """Holds the incoming documents, and runs the steps of an `add` on all of them.

    `addition.py` calls the methods in this order, and each acts on the documents that the last one
    left. A method may only set its step up: reading is sure to be over only after `drop_stored` or
    `write`.
    """

    summary: Batch  # without documents: the files, bad rows and all else that reading has found
    may_repeat_ids: bool  # after `write`: False if the written ids are known to be distinct
    digest: str | None  # after `write`: the `CallDigest` of the documents without ids

    def read(self, incoming: Input, preparer: Preparer) -> None:
        """Read the input, and parse the values of its fields."""

    def note_stored_ids(self, found: list[Documents]) -> None:
        """Add to `found` the stored documents that have the ids of incoming ones."""

    def keep_matching(self, condition: Expression) -> None:
        """Keep only the documents that match."""

    def drop_stored(self, classifier: Classifier) -> None:
        """Classify the documents, and drop those that are stored already. It can be repeated."""

    def keys_of(self, files: Sequence[str]) -> pa.Table:
        """Return what `keys_in_files` gives for all the documents."""

    def drop_rows_of(self, files: Sequence[str]) -> None:
        """Drop the documents whose ids are places in these files."""

    def write(self) -> None:
        """Store the documents. Unless this is a dry run, their counting may begin."""

    def count(self, outgoing: Documents) -> None:
        """Finish counting the written documents. Subtract the `outgoing` ones, and delete them."""


MakeExecutor = Callable[[Change, Call], AbstractContextManager[Executor]]


@contextmanager
def local_executor(change: Change, call: Call) -> Iterator[Executor]:
    with ExitStack() as spools:
        yield LocalExecutor(change, call, spools)


class LocalExecutor:
    """Passes batches from step to step, so that only a few are in memory at a time.

    In an empty store they flow from the reader straight into the tables. Otherwise those that are
    not stored yet wait in a spool until the whole input is classified.
    """

    may_repeat_ids = True

    def __init__(self, change: Change, call: Call, spools: ExitStack) -> None:
        self._change, self._session, self._call, self._spools = change, change.session, call, spools
        self._workers = change.session.resources.workers
        self._batches: Iterable[Prepared] = ()
        self.summary = Batch(NO_DOCUMENTS)
        self.digest: str | None = None

    def read(self, incoming: Input, preparer: Preparer) -> None:
        session, lazy = self._session, incoming.batches
        if incoming.baskets:
            rows = self._workers.map(lambda batch: batch.read(), lazy)
            lazy = gathered(rows, self._call.reading, session.access.memory_bytes // 2)
        self._preparer, self._is_endless = preparer, incoming.may_never_end
        batches = self._summarizing(self._workers.map(preparer.read, lazy, size_of))
        title = "Adding" if self._change.was_empty else "Reading"
        batches = track(batches, title, incoming.size, lambda each: each.batch.size)
        self._batches = self._call.parser.parse(session, batches)

    def _summarizing(self, batches: Iterable[Prepared]) -> Iterator[Prepared]:
        """Yield the batches, and set `summary` once the last has passed."""
        summaries = []
        for prepared in batches:
            summaries.append(prepared.batch.without_documents())
            yield prepared
        self.summary = self._call.sum_up(summaries)

    def note_stored_ids(self, found: list[Documents]) -> None:
        self._batches = noting_stored_ids(self._change, self._batches, found)

    def keep_matching(self, condition: Expression) -> None:
        names = self._call.field_names
        self._batches = matching_batches(self._session, self._batches, condition, names)

    def drop_stored(self, classifier: Classifier) -> None:
        def new_documents() -> Iterator[Prepared]:
            for prepared in self._batches:
                if prepared.words is not None:  # given tokens are compared as word ids
                    prepared = Prepared(self._encoded(*self._looked_up(prepared)), is_encoded=True)
                batch = prepared.batch
                documents, is_skipped = classifier.classify(batch.documents, batch.incomplete)
                if self._is_endless:  # report a conflict now, since the input may never end
                    classifier.refuse_conflict(removed=None)
                batch.keep(documents.filter(~is_skipped) if is_skipped.any() else documents)
                yield prepared

        self._set_aside(new_documents())

    def keys_of(self, files: Sequence[str]) -> pa.Table:
        documents = (prepared.batch.documents for prepared in self._batches)
        return keys_in_files(self._session, documents, files, self._call.reading.id_prefix)

    def drop_rows_of(self, files: Sequence[str]) -> None:
        self._set_aside(without_rows_of(files, self._batches))

    def _set_aside(self, batches: Iterable[Prepared]) -> None:
        """Run all earlier steps to their end, and keep the resulting batches in a spool."""
        spool = self._spools.enter_context(Spool(self._session))
        for prepared in batches:
            if len(prepared.batch.documents):
                spool.append(prepared)
        self._batches = spool

    def write(self) -> None:
        batches: Iterator[Prepared] = (each for each in self._batches if len(each.batch.documents))
        if not self._change.was_empty:
            batches = track(batches, "Adding", None, lambda each: len(each.batch.documents))
        looked_up = self._workers.map(self._looked_up, batches, lambda each: size_of(each.batch))
        digest = CallDigest()
        with self._change.adding(counts=not self._call.options.dry_run) as add:
            for batch in starmap(self._encoded, looked_up):
                if batch.generated_ids and self._call.reading.commit_every is None:
                    digest.update(batch.documents)
                add(batch.documents, batch.profile)
        self.digest = digest.result()

    def count(self, outgoing: Documents) -> None:
        self._change.remove(outgoing)

    def _looked_up(self, prepared: Prepared) -> tuple[Batch, Lookup | None]:
        """Tokenise a batch, and find the ids of its known words. Any thread may do this."""
        batch, words, _ = self._preparer.tokenized(prepared)
        if words is None:
            return batch, None
        return batch, self._change.lexicon.look_up(words, batch.documents["tokens"])

    def _encoded(self, batch: Batch, lookup: Lookup | None) -> Batch:
        """Number a batch's new words, and put word ids in its `tokens`."""
        if lookup:
            tokens = self._change.lexicon.complete(lookup)
            batch.documents = with_column(batch.documents, "tokens", tokens)
        return batch


def keys_in_files(
    statements: Statements, batches: Iterable[pa.Table], files: Sequence[str], prefix: str
) -> pa.Table:
    """Return the `text_keys` of the rows of some files, with each row's position in `file`."""
    names = pa.array(files, pa.string())
    keys = [pa.schema({"text_key": "uint64", "place_key": "uint64", "file": "int32"}).empty_table()]
    for documents in batches:
        if len(rows := documents.filter(_is_row_of(names, documents))):
            file = pc.index_in(rows["source"], names)
            keys.append(text_keys(statements, rows, prefix).append_column("file", file))
    return pa.concat_tables(keys)


def without_rows_of(files: Sequence[str], batches: Iterable[Prepared]) -> Iterator[Prepared]:
    names = pa.array(files, pa.string())
    for prepared in batches:
        documents = prepared.batch.documents
        prepared.batch.keep(documents.filter(pc.invert(_is_row_of(names, documents))))
        yield prepared


def _is_row_of(files: pa.Array, documents: pa.Table) -> pa.ChunkedArray:
    return pc.and_(documents["positional"], pc.is_in(documents["source"], files))


class CallDigest:
    """A digest of the documents that came without ids, by which a repeated call is noticed."""

    def __init__(self) -> None:
        # Tokens, texts and fields each have a digest of their contents and one of their lengths.
        # With one digest for all, the result would depend on where the batches are cut.
        self._digests = [hashlib.sha1(usedforsecurity=False) for _ in range(6)]
        self._is_empty = True

    def update(self, documents: pa.Table) -> None:
        """Take in a batch whose tokens are word ids."""
        tokens, offsets = flattened(documents["tokens"])
        columns: list[Any] = [to_numpy(tokens), offsets[1:] - offsets[:-1]]
        for name in ("text", "fields"):
            strings = whole(documents[name]).fill_null("").cast(pa.binary())
            everything = pa.ListArray.from_arrays([0, len(strings)], strings)
            columns += [pc.binary_join(everything, b"")[0].as_buffer()]
            columns += [to_numpy(pc.binary_length(strings))]
        for digest, column in zip(self._digests, columns, strict=True):
            digest.update(column)
        self._is_empty = False

    def result(self) -> str | None:
        """Return the digest, or None if it has seen no batch."""
        parts = b"".join(each.digest() for each in self._digests)
        return None if self._is_empty else hashlib.sha1(parts, usedforsecurity=False).hexdigest()
