"""Adding documents, in one transaction or as a feed of many."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from coocdb.errors import OptionError
from coocdb.options.ingest import AddOptions, SourceOptions
from coocdb.reports import Report
from coocdb.sources.batch import NO_DOCUMENTS, Batch
from coocdb.sources.chunks import Input
from coocdb.storage.file.database import Database
from coocdb.storage.session import Session
from coocdb.writes.add.addition import Addition
from coocdb.writes.add.feed import Feed, with_hint
from coocdb.writes.add.parsing import ValueParser
from coocdb.writes.change import SECONDS_BETWEEN_FEED_MERGES

Writing = Callable[[], AbstractContextManager[Session]]


class _DryRun(Exception):
    """Raised to roll a transaction back."""


def add(
    database: Database,
    writing: Writing,
    source: Input,
    options: AddOptions,
    reading: SourceOptions,
    begin: Callable[..., Addition] = Addition,
) -> Report:
    """`writing` begins a transaction. `begin` makes what does its work: here, or on a cluster."""
    _refuse_conflicts(database, source, options, reading)
    # What one commit of a feed learns of the fields serves the next.
    parser, field_names = ValueParser(reading), set[str]()

    def start(session: Session) -> Addition:
        return begin(session, options, reading, parser, field_names)

    if reading.commit_every is not None:
        return _add_feed(database, writing, start, source, reading)
    if source.is_stream and not _needing_one_commit(source, options):
        source = with_hint(source)
    with suppress(_DryRun), writing() as session:
        report = start(session).run(source)
        if options.dry_run:
            raise _DryRun
    return report


def _add_feed(
    database: Database,
    writing: Writing,
    start: Callable[[Session], Addition],
    source: Input,
    reading: SourceOptions,
) -> Report:
    files, first, merged_at = Batch(NO_DOCUMENTS), None, time.monotonic()
    judged: set[str] = set()

    def commit(some: Input, rest_of_file: Input) -> Report:
        nonlocal first, merged_at
        some.links = rest_of_file.links = source.links
        may_merge = time.monotonic() - merged_at >= SECONDS_BETWEEN_FEED_MERGES
        with writing() as session:
            first = session.catalog.next_document if first is None else first
            session.catalog.fed_at = time.time_ns()
            addition = start(session)
            addition.change.may_merge = may_merge
            report = addition.run(some)
            addition.describe_files(files)
            # Only a whole file shows that it has moved. Until then, its documents stand twice.
            if addition.may_have_moved(first, judged):
                addition = start(session)
                report.include(addition.run(rest_of_file))
                addition.describe_files(files)
                report.include(start(session).end_files(files, source.links, first))
        merged_at = time.monotonic() if may_merge else merged_at
        return report

    def finish(is_whole: bool) -> Report:
        """An empty source still makes its store."""
        if not (is_whole or files.files):
            return Report()
        with writing() as session:
            addition = start(session)
            addition.change.may_merge, session.catalog.fed_at = is_whole, 0
            since = session.catalog.next_document if first is None else first
            return addition.end_files(files, source.links, since)

    report = Feed(*reading.commit_interval, commit, database.release).run(source, finish)
    report.passed_over = list(dict.fromkeys([*source.passed_over, *report.passed_over]))
    return report


def _refuse_conflicts(
    database: Database, source: Input, options: AddOptions, reading: SourceOptions
) -> None:
    in_transaction = database.is_in_transaction
    name = _needing_one_commit(source, options, in_transaction)
    if name and reading.commit_every is not None:
        raise OptionError(f"--commit-every cannot go with {name}, which is one transaction")
    if options.dry_run and in_transaction:
        raise OptionError("--dry-run cannot be part of a transaction() block, which it would undo")
    if options.sync and source.is_pipe:
        raise OptionError(
            "--sync cannot tell a pipe whose producer failed from a shorter source, and would "
            "remove all that did not come. Write to a file, and sync from that if all went well"
        )
    if options.sync and source.is_unnamed and not reading.source:
        raise OptionError(
            "--sync needs to know what this source gave before: name it with --source, "
            "here and whenever you add from it"
        )
    if reading.source and not source.is_unnamed:
        raise OptionError("--source names Python values or a pipe. Files are known by their paths")


def _needing_one_commit(
    source: Input, options: AddOptions, in_transaction: bool = False
) -> str | None:
    needs = {
        "--sync": options.sync,
        "--dry-run": options.dry_run,
        "--scheduler": options.scheduler is not None,
        "--basket-field": source.baskets,
        "a transaction() block": in_transaction,
    }
    return next((name for name, is_given in needs.items() if is_given), None)
