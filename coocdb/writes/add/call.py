"""The entry point of `add`: it checks the options, and then opens one transaction or a feed.

`addition.py` does the work of each transaction, and `feed.py` chooses when a feed commits.
"""

from contextlib import suppress
from dataclasses import replace

from coocdb.errors import OptionError
from coocdb.options.ingest import AddOptions, SourceOptions
from coocdb.reports import Report
from coocdb.sources.batch import NO_DOCUMENTS, Batch
from coocdb.sources.chunks import Input, grouped
from coocdb.sources.files.discovery import Walk
from coocdb.sources.files.streams import File
from coocdb.storage.file.database import Database
from coocdb.storage.session import Session
from coocdb.writes.add.addition import add_documents, follow_moves
from coocdb.writes.add.commits import Commits, Writing
from coocdb.writes.add.executor import Call, MakeExecutor, local_executor
from coocdb.writes.add.feed import Feed, with_hint
from coocdb.writes.add.parsing import ValueParser
from coocdb.writes.add.sources import InputFiles, Survey, stored_files
from coocdb.writes.change import Change


class _RollBack(Exception):
    """Raised to leave a transaction without committing it."""


def add(
    database: Database,
    writing: Writing,
    incoming: Input,
    options: AddOptions,
    reading: SourceOptions,
    make_executor: MakeExecutor = local_executor,
) -> Report:
    """Add an input's documents. Each call of `writing` begins a transaction."""
    _refuse_conflicts(database, incoming, options, reading)
    call = Call(options, reading, InputFiles(incoming, reading), ValueParser(reading))
    if reading.commit_every is not None:
        return _add_feed(database, writing, call)
    if incoming.may_never_end and not _needing_one_commit(incoming, options):
        incoming = with_hint(incoming)
    with suppress(_RollBack), writing() as session:
        call.files.use_stored_names(session)
        with make_executor(change := Change(session), call) as executor:
            report = add_documents(change, call, incoming, executor)
        if options.dry_run:
            raise _RollBack
    return report


def _add_feed(database: Database, writing: Writing, call: Call) -> Report:
    incoming = call.files.input
    if incoming.roots and not incoming.are_uploads:
        _check_files(writing, call)
    commits = Commits(call, writing, database.release)
    report = Feed(commits, *call.reading.commit_interval).run(incoming)
    report.passed_over = list(dict.fromkeys([*incoming.passed_over, *report.passed_over]))
    return report


def _check_files(writing: Writing, call: Call) -> None:
    """Apply the rule for equal files before a feed starts, in a transaction of its own.

    Only a whole file shows that it equals a stored one, while a commit sees only some of its rows.
    So the files that may have moved are read once beforehand.
    """
    with suppress(_RollBack), writing() as session:
        call.files.use_stored_names(session)
        if files := _perhaps_moved(session, call.files):
            copies = [replace(file) for file in files]  # reading a `File` changes it
            incoming = Input(grouped(Walk(call.reading, []).chunks(copies)))
            check = replace(call, parser=ValueParser(call.reading))
            with local_executor(change := Change(session), check) as executor:
                follow_moves(change, check, incoming, executor)
        if not call.moved:
            raise _RollBack


def _perhaps_moved(session: Session, files: InputFiles) -> list[File]:
    """Return the files that the store does not know, if any that it knows is gone."""
    stored = stored_files(session, "all", prefix=files.reading.id_prefix)
    known = {file.name for file in stored if not file.sheet}
    new = [file for file in files.input.files or () if file.origin.name not in known]
    survey = Survey(session, files, Batch(NO_DOCUMENTS))
    return new if new and any(f.sheet or survey.is_gone(f.name) for f in stored) else []


def _refuse_conflicts(
    database: Database, incoming: Input, options: AddOptions, reading: SourceOptions
) -> None:
    """Refuse options that do not fit this kind of input, or an open transaction."""
    in_transaction = database.is_in_transaction
    name = _needing_one_commit(incoming, options, in_transaction)
    if name and reading.commit_every is not None:
        raise OptionError(f"--commit-every cannot go with {name}, which is one transaction")
    if options.dry_run and in_transaction:
        raise OptionError("--dry-run cannot be part of a transaction() block, which it would undo")
    if options.sync and incoming.has_pipe:
        raise OptionError(
            "--sync cannot tell a pipe whose producer failed from a shorter source, and would "
            "remove all that did not come. Write to a file, and sync from that if all went well"
        )
    if options.sync and incoming.is_from_python and not reading.source:
        raise OptionError(
            "--sync needs to know what this source gave before: name it with --source, "
            "here and whenever you add from it"
        )
    if reading.source and not (incoming.is_from_python or incoming.has_pipe):
        raise OptionError("--source names Python values or a pipe. Files are known by their paths")


def _needing_one_commit(
    incoming: Input, options: AddOptions, in_transaction: bool = False
) -> str | None:
    """Name the first thing about a call that needs it to be one transaction."""
    needs = {
        "--sync": options.sync,
        "--dry-run": options.dry_run,
        "--scheduler": options.scheduler is not None,
        "--basket-field": incoming.baskets,
        "a transaction() block": in_transaction,
    }
    return next((name for name, is_given in needs.items() if is_given), None)
