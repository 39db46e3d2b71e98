"""Partitions, the documents that one task works on, and the tasks that read and tokenise them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.fields.profile import Profile
from coocdb.runtime.arrays import Integers, as_lists, flattened, pc
from coocdb.sources.batch import Batch, joined
from coocdb.writes.add.labels import with_column
from coocdb.writes.add.prepare import Prepared, Preparer
from coocdb.writes.cluster.cutting import ReadingTask
from coocdb.writes.cluster.staging import Staged, stage, stage_all
from coocdb.writes.cluster.vocabulary import (
    Vocabulary,
    WordIds,
    load_ids,
    merge_into,
    vocabulary_of,
)


@dataclass(frozen=True)
class Partition:
    """One task's documents, which wait in the staging folder between the steps.

    Tokens index each batch's own words. Once the partition `is_numbered`, `word_ids` maps the
    words of all its batches, joined end to end, to the store's ids.
    """

    staged: Staged[Prepared]
    size: int  # in documents
    vocabulary: Staged[Vocabulary] | None = None
    word_ids: WordIds = ()
    is_numbered: bool = False

    def batches(self) -> Iterator[Batch]:
        """Yield the batches that have documents. Once `is_numbered`, their tokens are word ids."""
        ids, done = load_ids(self.word_ids) if self.is_numbered else None, 0
        for batch, words, _ in self.staged:
            if ids is not None and words is not None:
                positions, offsets = flattened(batch.documents["tokens"])
                tokens = as_lists(pa.array(ids[done : done + len(words)]).take(positions), offsets)
                batch.documents = with_column(batch.documents, "tokens", tokens)
                done += len(words)
            if len(batch.documents):
                yield batch

    def documents(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        for batch in self.batches():
            yield batch.documents if columns is None else batch.documents.select(columns)

    def restaged(self, batches: Iterable[Prepared]) -> "Partition":
        """Return the partition with new batches, which have the same words as its old ones."""
        staged = partition_of(self.staged.path.parent, batches)
        return replace(self, staged=staged.staged, size=staged.size)


def partition_of(folder: Path, batches: Iterable[Prepared]) -> Partition:
    """Stage batches as a new partition."""
    size = 0

    def counted() -> Iterator[Prepared]:
        nonlocal size
        for prepared in batches:
            size += len(prepared.batch.documents)
            yield prepared

    staged = stage_all(folder, counted())
    return Partition(staged, size)


def tokenized_partition(folder: Path, preparer: Preparer, batches: Iterable[Prepared]) -> Partition:
    """Tokenise and stage batches, and merge their words into the partition's vocabulary."""
    vocabularies = []

    def with_tokens() -> Iterator[Prepared]:
        for each in batches:
            prepared = preparer.tokenized(each)
            vocabularies.append(vocabulary_of(prepared))
            yield prepared

    partition = partition_of(folder, with_tokens())
    vocabulary, places = merge_into(folder, vocabularies)
    word_ids = (stage(folder, np.concatenate(places)),)
    return replace(partition, vocabulary=vocabulary, word_ids=word_ids)


def tokenize(preparer: Preparer, partition: Partition) -> Partition:
    return tokenized_partition(partition.staged.path.parent, preparer, partition.staged)


def without_rows(task: tuple[Partition, Staged[Integers]]) -> Partition:
    """Stage a partition again, without the documents at the given positions."""
    partition, rows = task
    is_kept = np.ones(partition.size, bool)
    is_kept[rows.load()] = False

    def kept() -> Iterator[Prepared]:
        done = 0
        for prepared in partition.staged:
            documents = prepared.batch.documents
            prepared.batch.keep(documents.filter(is_kept[done : done + len(documents)]))
            done += len(documents)
            yield prepared

    return partition.restaged(kept())


@dataclass(frozen=True)
class Read:
    """A partition, and all that was noticed while reading it."""

    partition: Partition
    summary: Batch  # without documents
    profile: Profile
    has_given_tokens: bool


@dataclass(frozen=True)
class Reader:
    """The task that parses some batches into a partition."""

    preparer: Preparer
    takes_all: bool  # whether no document will be left out, so that it can gather the words now

    def __call__(self, task: ReadingTask) -> Read:
        summaries, profile, has_given_tokens = [], Profile(), False

        def batches() -> Iterator[Prepared]:
            nonlocal has_given_tokens
            for lazy in task:
                prepared = self.preparer.read(lazy)
                batch = prepared.batch
                profile.add(batch.profiled())
                summaries.append(batch.without_documents())
                has_given_tokens |= bool(pc.any(batch.documents["given"]).as_py())
                yield prepared

        if self.takes_all:
            partition = tokenized_partition(task.path.parent, self.preparer, batches())
        else:
            partition = partition_of(task.path.parent, batches())
        return Read(partition, joined(summaries), profile, has_given_tokens)
