"""Cutting the input into batches that are not parsed yet, and grouping those into tasks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from coocdb.options.ingest import SourceOptions
from coocdb.sources.baskets import gathered
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Input, LazyBatch, grouped
from coocdb.sources.files.discovery import Walk
from coocdb.sources.files.streams import File
from coocdb.writes.add.prepare import size_of
from coocdb.writes.cluster.staging import Staged, Staging, stage_all
from coocdb.writes.cluster.worker import resources

# The batches that one task parses. For a plain file, a batch holds only a range of its bytes to
# read. For a packed file or a pipe, it holds the data.
ReadingTask = Staged[LazyBatch]


@dataclass(frozen=True)
class _Cut:
    """What a worker found when it walked a group of files."""

    tasks: list[ReadingTask]
    passed_over: list[str]
    formats: set[str]


def cut(staging: Staging, incoming: Input, options: SourceOptions) -> list[ReadingTask]:
    """Return the tasks that read the input. Rows of baskets are first gathered by one worker."""
    if incoming.files is None:  # Python values and pipes, which only this process has
        tasks = _as_tasks(staging.folder, incoming.batches, staging.task_bytes)
    else:
        size = staging.task_bytes(sum(file.size for file in incoming.files))
        cutting = partial(_cut_files, staging.folder, options, size)
        cuts = staging.cluster.map(cutting, _in_groups(incoming.files, size), "Cutting")
        incoming.passed_over += [name for each in cuts for name in each.passed_over]
        if formats := {format for each in cuts for format in each.formats}:
            options.check_formats(formats)
        tasks = [task for each in cuts for task in each.tasks]
    if not incoming.baskets:
        return tasks
    rows = staging.cluster.map(partial(_read_rows, staging.folder), tasks, "Reading rows")
    size = staging.task_bytes(incoming.size or 0)
    return staging.cluster.run(partial(_gather, staging.folder, options, size), rows)


def _in_groups(files: Sequence[File], size: int) -> Iterator[list[File]]:
    """Group consecutive files, so that a group has at most `size` bytes, or one file."""
    group, total = list[File](), 0
    for file in files:
        if group and total + file.size > size:
            yield group
            group, total = [], 0
        group.append(file)
        total += file.size
    if group:
        yield group


def _cut_files(folder: Path, options: SourceOptions, size: int, files: list[File]) -> _Cut:
    walk = Walk(options, [])
    tasks = _as_tasks(folder, grouped(walk.chunks(files)), lambda _: size)
    return _Cut(tasks, walk.passed_over, walk.formats)


def _as_tasks(
    folder: Path, batches: Iterable[LazyBatch], size_after: Callable[[int], int]
) -> list[ReadingTask]:
    """Stage the batches in groups. `size_after` gives a group's bytes from those of all before."""
    remaining, done = iter(batches), 0

    def next_task(first: LazyBatch) -> Iterator[LazyBatch]:
        nonlocal done
        end = done + size_after(done)
        for batch in chain([first], remaining):
            done += size_of(batch)
            yield batch
            if done >= end:
                return

    return [stage_all(folder, next_task(first)) for first in remaining]


def _read_rows(folder: Path, task: ReadingTask) -> Staged[Batch]:
    return stage_all(folder, (batch.read() for batch in task))


def _gather(
    folder: Path, options: SourceOptions, size: int, rows: list[Staged[Batch]]
) -> list[ReadingTask]:
    baskets = gathered(chain.from_iterable(rows), options, 2 * resources().memory)
    return _as_tasks(folder, baskets, lambda _: size)
