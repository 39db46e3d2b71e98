"""The documents of one task, as they wait between the steps, and the tasks that read them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from coocdb.fields.profile import Profile
from coocdb.runtime.arrays import Integers, as_lists, flattened, pc
from coocdb.sources.batch import Batch, joined
from coocdb.writes.add.prepare import Prepared, Preparer
from coocdb.writes.cluster.cutting import Bundle
from coocdb.writes.cluster.staging import Staged, stage_all
from coocdb.writes.cluster.vocabulary import Vocabulary, WordIds, merge_into, vocabulary_of


@dataclass(frozen=True)
class Portion:
    """Batches have their own words. `word_ids` leads from those, end to end, towards their ids."""

    staged: Staged[Prepared]
    size: int  # in documents
    vocabulary: Staged[Vocabulary] | None = None
    word_ids: WordIds = WordIds()  # noqa: RUF009 (it is frozen)
    is_numbered: bool = False

    def batches(self) -> Iterator[Batch]:
        """With their tokens as ids, once the words are numbered."""
        ids, done = self.word_ids.load() if self.is_numbered else None, 0
        for batch, words, _ in self.staged:
            if ids is not None and words is not None:
                places, offsets = flattened(batch.documents["tokens"])
                tokens = as_lists(pa.array(ids[done : done + len(words)]).take(places), offsets)
                documents = batch.documents.drop_columns("tokens")
                batch.documents, done = documents.append_column("tokens", tokens), done + len(words)
            if len(batch.documents):
                yield batch

    def documents(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        for batch in self.batches():
            yield batch.documents if columns is None else batch.documents.select(columns)

    def restaged(self, batches: Iterable[Prepared]) -> "Portion":
        """With these in place of its batches, one for one."""
        staged = portion_of(self.staged.path.parent, batches)
        return replace(self, staged=staged.staged, size=staged.size)


def portion_of(folder: Path, batches: Iterable[Prepared]) -> Portion:
    size = 0

    def noted() -> Iterator[Prepared]:
        nonlocal size
        for prepared in batches:
            size += len(prepared.batch.documents)
            yield prepared

    staged = stage_all(folder, noted())
    return Portion(staged, size)


def distinct(rows: pa.Table) -> pa.Table:
    return rows.group_by(rows.column_names, use_threads=False).aggregate([])


def tokenized_portion(folder: Path, preparer: Preparer, batches: Iterable[Prepared]) -> Portion:
    vocabularies = []

    def with_tokens() -> Iterator[Prepared]:
        for each in batches:
            prepared = preparer.tokenized(each)
            vocabularies.append(vocabulary_of(prepared))
            yield prepared

    portion = portion_of(folder, with_tokens())
    vocabulary, places = merge_into(folder, vocabularies)
    word_ids = WordIds().then(folder, np.concatenate(places))
    return replace(portion, vocabulary=vocabulary, word_ids=word_ids)


def tokenize(preparer: Preparer, portion: Portion) -> Portion:
    return tokenized_portion(portion.staged.path.parent, preparer, portion.staged)


def without_rows(task: tuple[Portion, Staged[Integers]]) -> Portion:
    portion, rows = task
    is_kept = np.ones(portion.size, bool)
    is_kept[rows.load()] = False

    def kept() -> Iterator[Prepared]:
        done = 0
        for prepared in portion.staged:
            documents = prepared.batch.documents
            prepared.batch.keep(documents.filter(is_kept[done : done + len(documents)]))
            done += len(documents)
            yield prepared

    return portion.restaged(kept())


@dataclass(frozen=True)
class Read:
    """A portion, and all that was noticed while reading it."""

    portion: Portion
    notes: Batch  # without documents
    profile: Profile
    has_given_tokens: bool


@dataclass(frozen=True)
class Reader:
    preparer: Preparer
    takes_all: bool  # whether no document will be left out, so that the words can be counted now

    def __call__(self, bundle: Bundle) -> Read:
        notes, profile, has_given_tokens = [], Profile(), False

        def batches() -> Iterator[Prepared]:
            nonlocal has_given_tokens
            for part in bundle:
                prepared = self.preparer.read(part)
                batch = prepared.batch
                profile.add(batch.profiled())
                notes.append(batch.without_documents())
                has_given_tokens |= bool(pc.any(batch.documents["given"]).as_py())
                yield prepared

        if self.takes_all:
            portion = tokenized_portion(bundle.path.parent, self.preparer, batches())
        else:
            portion = portion_of(bundle.path.parent, batches())
        return Read(portion, joined(notes), profile, has_given_tokens)
