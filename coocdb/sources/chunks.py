"""The input of one call, cut into chunks that any thread or worker can parse by itself.

A reader cuts each file into chunks of at most one batch. `grouped` then gathers small chunks, such
as those of many short files, until they fill a batch.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from coocdb.runtime.arrays import Integers
from coocdb.sources.batch import BATCH_BYTES, BATCH_ROWS, Batch, joined
from coocdb.sources.files.streams import File

Item = TypeVar("Item")


class LazyBatch(Protocol):
    """Documents that are parsed when `read` is called. It can be pickled and sent to a worker."""

    def read(self) -> Batch: ...


class Deferred(partial[Batch]):
    """A `LazyBatch` that is a function with its arguments."""

    def read(self) -> Batch:
        return self()


@dataclass
class Input:
    """All that one call adds: its batches, and what is known of where they come from."""

    batches: Iterator[LazyBatch]  # in order
    size: int | None = None  # the sum of the batches' sizes, where it is known
    passed_over: list[str] = field(default_factory=list)  # complete once `batches` is exhausted
    baskets: bool = False  # whether the batches hold rows that are yet to be gathered into baskets
    roots: list[str] = field(default_factory=list)  # the real paths of the named files and folders
    # For each file or folder outside those, the link in them that leads to it. Both are source
    # names.
    links: dict[str, str] = field(default_factory=dict)
    relative_to: str = ""  # the folder that its files are named from, if it is not the store's
    are_uploads: bool = False  # whether its files are known by their names, and not as paths
    replaced_sources: list[str] = field(default_factory=list)  # uploads take the place of these
    is_from_python: bool = False  # whether it is the values of `Store.add`, and not files
    has_pipe: bool = False  # whether some of it comes from standard input or another pipe
    may_never_end: bool = False  # true of pipes and generators
    files: list[File] | None = None  # all of the input, if another process can open these


class Chunk(NamedTuple):
    """At most one batch of one file, with its size."""

    content: LazyBatch
    weight: int  # bytes, once unpacked
    rows: int


@dataclass
class ChunkGroup:
    """The contents of consecutive chunks that together make one batch."""

    contents: list[LazyBatch] = field(default_factory=list)
    size: int = 0  # bytes on disk
    weight: int = 0  # bytes, once unpacked
    rows: int = 0

    def read(self) -> Batch:
        """Parse the chunks. Neighbours of a class that has `read_all` are parsed in one call.

        That is for small files, where an Arrow table for each would cost more than the parsing.
        """
        batches = []
        for read_all, group in groupby(self.contents, lambda each: getattr(each, "read_all", None)):
            alike = list(group)
            batches += [read_all(alike)] if read_all else [each.read() for each in alike]
        batch = joined(batches)
        batch.size = self.size
        return batch


def grouped(chunks: Iterator[tuple[Chunk | None, int]]) -> Iterator[LazyBatch]:
    """Gather chunks into batches.

    Each chunk comes with the bytes on disk that were read since the one before, for the progress
    bar. None in place of a chunk only adds such bytes.
    """
    group = ChunkGroup()
    for chunk, size in chunks:
        if chunk is not None:
            is_full = group.weight + chunk.weight > BATCH_BYTES
            if group.contents and (is_full or group.rows + chunk.rows > BATCH_ROWS):
                yield group
                group = ChunkGroup()
            group.contents.append(chunk.content)
            group.weight += chunk.weight
            group.rows += chunk.rows
        group.size += size
    if group.contents or group.size:
        yield group


def batched(items: Iterable[tuple[Item, int]]) -> Iterator[tuple[list[Item], Integers, int]]:
    """Cut (item, size) pairs into batches. Yield each one's items, row numbers and total size."""
    remaining, first = iter(items), 1
    while True:
        some, total = [], 0
        for item, size in islice(remaining, BATCH_ROWS):
            some.append(item)
            if (total := total + size) >= BATCH_BYTES:
                break
        if not some:
            return
        yield some, np.arange(len(some)) + first, total
        first += len(some)
