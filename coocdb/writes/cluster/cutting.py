"""A source is cut into the parts that its readers give, and those are bundled into tasks."""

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
from coocdb.writes.cluster.staging import Staged, Workplace, stage_all
from coocdb.writes.cluster.worker import resources

# A part of a plain file is only its place in it. Other parts hold what was unpacked or parsed.
Bundle = Staged[LazyBatch]


@dataclass(frozen=True)
class _Cut:
    bundles: list[Bundle]
    passed_over: list[str]
    formats: set[str]


def cut(place: Workplace, source: Input, options: SourceOptions) -> list[Bundle]:
    if source.files is None:  # Python values and pipes, which only this process has
        bundles = _bundled(place.folder, source.batches, place.task_bytes)
    else:
        size = place.task_bytes(sum(file.size for file in source.files))
        cutting = partial(_cut_files, place.folder, options, size)
        cuts = place.cluster.map(cutting, _in_groups(source.files, size), "Cutting")
        source.passed_over += [name for each in cuts for name in each.passed_over]
        if formats := {format for each in cuts for format in each.formats}:
            options.check_formats(formats)
        bundles = [bundle for each in cuts for bundle in each.bundles]
    if not source.baskets:
        return bundles
    rows = place.cluster.map(partial(_read_rows, place.folder), bundles, "Reading rows")
    size = place.task_bytes(source.size or 0)
    return place.cluster.run(partial(_gather, place.folder, options, size), rows)


def _in_groups(files: Sequence[File], size: int) -> Iterator[list[File]]:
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
    bundles = _bundled(folder, grouped(walk.chunks(files)), lambda _: size)
    return _Cut(bundles, walk.passed_over, walk.formats)


def _bundled(
    folder: Path, parts: Iterable[LazyBatch], size_after: Callable[[int], int]
) -> list[Bundle]:
    """`size_after` gives the bytes that a bundle should have, from those of all before it."""
    remaining, done = iter(parts), 0

    def next_bundle(first: LazyBatch) -> Iterator[LazyBatch]:
        nonlocal done
        end = done + size_after(done)
        for part in chain([first], remaining):
            done += size_of(part)
            yield part
            if done >= end:
                return

    return [stage_all(folder, next_bundle(first)) for first in remaining]


def _read_rows(folder: Path, bundle: Bundle) -> Staged[Batch]:
    return stage_all(folder, (part.read() for part in bundle))


def _gather(
    folder: Path, options: SourceOptions, size: int, rows: list[Staged[Batch]]
) -> list[Bundle]:
    baskets = gathered(chain.from_iterable(rows), options, 2 * resources().memory)
    return _bundled(folder, baskets, lambda _: size)
