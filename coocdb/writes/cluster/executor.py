"""The `Executor` of an `add` on a cluster; `writes/add/executor.py` describes its methods.

Each step is a round of tasks, one for each partition. The documents stay in files in the staging
folder, and the writer holds only their `Partition`s, which name those files.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

import pyarrow as pa

from coocdb.counting.rules import columns_for
from coocdb.runtime.arrays import whole
from coocdb.sources.batch import NO_DOCUMENTS, Batch
from coocdb.sources.chunks import Input
from coocdb.storage.parquet.part_files import WrittenDocuments, write_documents
from coocdb.storage.tables.documents import Documents
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.classify import Classifier
from coocdb.writes.add.executor import Call, CallDigest, Executor, keys_in_files, without_rows_of
from coocdb.writes.add.prepare import Preparer
from coocdb.writes.change import Change
from coocdb.writes.cluster.cells import count_partitions, store_cells
from coocdb.writes.cluster.classify import (
    HashedIds,
    classify_partitions,
    hash_ids,
    may_have_repeats,
    stored_candidates,
)
from coocdb.writes.cluster.client import Cluster
from coocdb.writes.cluster.cutting import cut
from coocdb.writes.cluster.indexing import examples
from coocdb.writes.cluster.matching import matching_partitions, parsed_partitions
from coocdb.writes.cluster.partitions import Partition, Reader, tokenize
from coocdb.writes.cluster.staging import Staged, Staging, open_staging, stage
from coocdb.writes.cluster.stored import (
    HasDocuments,
    partitions_in_file,
    partitions_in_parts,
    whole_parts,
)
from coocdb.writes.cluster.vocabulary import number_words
from coocdb.writes.cluster.worker import open_statements


@contextmanager
def cluster_executor(cluster: Cluster, change: Change, call: Call) -> Iterator[Executor]:
    with open_staging(change.session, cluster) as staging:
        yield ClusterExecutor(change, call, staging)


class ClusterExecutor:
    """Keeps the documents in the staging folder, where workers read and rewrite them."""

    def __init__(self, change: Change, call: Call, staging: Staging) -> None:
        self._change, self._session, self._call = change, change.session, call
        self._staging, self._cluster = staging, staging.cluster
        self._partitions: list[Partition] = []
        self._extended: list[pa.Table] = []  # baskets that the writer has joined to stored ones
        self._written: Sequence[HasDocuments] = ()
        self.summary = Batch(NO_DOCUMENTS)
        self.may_repeat_ids = True
        self.digest: str | None = None

    def read(self, incoming: Input, preparer: Preparer) -> None:
        self._preparer = preparer
        reader = Reader(preparer, takes_all=not preparer.defers and not self._call.options.where)
        found = self._cluster.map(
            reader, cut(self._staging, incoming, self._call.reading), "Reading"
        )
        self.summary = self._call.sum_up([each.summary for each in found])
        self._has_given_tokens = any(each.has_given_tokens for each in found)
        self._partitions, self._tallies = parsed_partitions(self._staging, self._call.parser, found)

    def note_stored_ids(self, found: list[Documents]) -> None:
        candidates = stored_candidates(self._session, self._staging, self._partitions)
        found += [documents for _, documents, _ in candidates]

    def keep_matching(self, condition: Expression) -> None:
        session, staging = self._session, self._staging
        self._keep(
            matching_partitions(session, staging, self._partitions, condition, self._tallies)
        )

    def drop_stored(self, classifier: Classifier) -> None:
        if self._has_given_tokens:  # given tokens are compared with stored ones as word ids
            self._number_words()
        partitions, extended = classify_partitions(
            self._session,
            self._staging,
            self._partitions,
            classifier,
            self.summary.incomplete,
            self._call.options.extend,
        )
        self._keep(partitions)
        self._extended += filter(len, extended)

    def keys_of(self, files: Sequence[str]) -> pa.Table:
        prefix, names = self._call.reading.id_prefix, stage(self._staging.folder, files)
        keys = self._cluster.map(partial(_keys, names, prefix), self._partitions, "Comparing")
        empty = keys_in_files(self._session, [], files, prefix)
        return pa.concat_tables([empty, *(each.load() for each in keys)])

    def drop_rows_of(self, files: Sequence[str]) -> None:
        self._keep(self._cluster.map(partial(_without_rows_of, files), self._partitions))

    def write(self) -> None:
        """Store the documents. Their counting waits, so that the cells are summed only once."""
        change = self._change
        self._number_words()
        if self._partitions and self.summary.generated_ids:
            self.digest = self._cluster.run(_digest_of_call, self._partitions)
        if not self._session.path:  # a store in memory has no parts
            for documents in chain.from_iterable(each.documents() for each in self._partitions):
                change.insert(documents)
            self._written = self._partitions
        elif self._partitions:
            self._write_parts()
        with change.adding(counts=not self._call.options.dry_run) as add:
            for baskets in self._extended:
                add(baskets, None)

    def count(self, outgoing: Documents) -> None:
        session, staging, change = self._session, self._staging, self._change
        if not (self._written or len(outgoing)):
            return
        rules = change.rules()
        stored = partitions_in_parts(session, staging, outgoing)
        stored += partitions_in_file(session, staging, outgoing, columns_for(rules))
        counted = count_partitions(staging, self._written, rules, stored)
        for index, counter, results in zip(change.indexes, change.counters, counted, strict=True):
            store_cells(session, staging, index, counter, results)
        change.remove(outgoing, counts=False)

    def _keep(self, partitions: Sequence[Partition]) -> None:
        self._partitions = [partition for partition in partitions if partition.size]

    def _number_words(self) -> None:
        """Tokenise the documents if they are not yet, and give their words the store's ids."""
        partitions = self._partitions
        if all(each.is_numbered for each in partitions):
            return
        if not partitions[0].vocabulary:
            tokenizing = partial(tokenize, self._preparer)
            partitions = self._cluster.map(tokenizing, partitions, "Tokenising")
        vocabularies = [each.vocabulary for each in partitions if each.vocabulary]
        chains = number_words(self._staging, self._change.lexicon, vocabularies)
        self._partitions = [
            replace(partition, word_ids=partition.word_ids + rest, is_numbered=True)
            for partition, rest in zip(partitions, chains, strict=True)
        ]

    def _write_parts(self) -> None:
        """Have the workers write a part for each partition, and enter those in the store."""
        session, staging, change = self._session, self._staging, self._change
        ((now,),) = session.rows("cluster.now")
        sizes = (each.size for each in self._partitions)
        tasks = zip(self._partitions, accumulate(sizes, initial=change.first_new), strict=False)
        writing = partial(_write, staging.folder, datetime.fromtimestamp(now, UTC))
        written = self._cluster.map(writing, tasks, "Storing")
        change.insert_parts(staging.folder, [part for part, _ in written])
        self.may_repeat_ids = may_have_repeats(staging, [ids for _, ids in written])
        # Later steps read the parts, where they can get the tokens without the texts.
        self._written = whole_parts(session, staging, change.first_new)
        options = [index.options for index in change.indexes]
        change.learn_terms(examples(staging, self._written, options))


def _keys(files: Staged[Sequence[str]], prefix: str, partition: Partition) -> Staged[pa.Table]:
    with open_statements() as statements:
        keys = keys_in_files(statements, partition.documents(), files.load(), prefix)
    return stage(files.path.parent, keys)


def _without_rows_of(files: Sequence[str], partition: Partition) -> Partition:
    return partition.restaged(without_rows_of(files, partition.staged))


def _digest_of_call(partitions: Sequence[Partition]) -> str | None:
    digest = CallDigest()
    for batch in chain.from_iterable(partition.batches() for partition in partitions):
        if batch.generated_ids:
            digest.update(batch.documents)
    return digest.result()


def _write(
    folder: Path, added_at: datetime, task: tuple[Partition, int]
) -> tuple[WrittenDocuments, HashedIds]:
    """Write a partition as a part, numbering its documents from the given number on."""
    (partition, first), ids = task, []

    def numbered(number: int) -> Iterator[pa.Table]:
        for batch in partition.documents():
            # The ids are copied, or they would keep the whole batch in memory.
            ids.append(whole(batch["id"]).take(pa.arange(0, len(batch))))
            numbers = pa.arange(number, number := number + len(batch))
            yield batch.append_column("number", numbers)

    written = write_documents(folder, numbered(first), added_at)
    assert written
    return written, hash_ids(folder, pa.chunked_array(ids))
