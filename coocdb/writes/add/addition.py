"""One transaction of an `add`, in four steps: read, classify, write, count.

1. Read: the input becomes batches of documents, and --where filters them.
2. Classify: each document is compared with any stored one that has its id, and is dropped if the
   two are the same. A `Plan` then says which stored documents are replaced or removed.
3. Write: the remaining documents are stored, beside those that they replace.
4. Count: the new documents are added to the counts, and the outgoing ones subtracted and deleted.

The rules, which docs/reference/changes.md gives in full:

- A document is known by its id. An id that is stored with other content is a *conflict*, which
  refuses the call unless --replace or --sync is given. The one exception is a file's unfinished
  last line, which any `add` replaces once it has grown.
- A document without an id of its own gets its file's name and its *place* there, as in `a.csv:7`.
  So a moved file looks new. If a new file equals a gone one, the user must say whether it moved.
- Only --replace and --sync remove documents: those that the files no longer give. A document is
  *withheld* from removal if its file could not be read in full.
- An upload may take the place of stored sources. It then replaces or removes all their documents
  that it does not give again, and no others.
- --sync refuses a *suspicious loss*: so many removals that a disk may be missing.

This module only decides, with three helpers. The `Call` has the options and the list of files. The
`Executor` holds the documents between the steps and does the bulk work, here or on a cluster. The
`Survey`, made after reading, tells which files were read and which stored files are gone. An error
in any step rolls the whole transaction back.
"""

from dataclasses import dataclass, field

import pyarrow as pa

from coocdb.errors import listed, notify
from coocdb.indexing.recount import refuse_missing_annotations
from coocdb.reports import Report
from coocdb.runtime.arrays import to_numpy
from coocdb.sources.chunks import Input
from coocdb.storage.tables.documents import NONE, Documents, read
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add import equal_files
from coocdb.writes.add.baskets import refuse_lost_items, refuse_misplaced_baskets
from coocdb.writes.add.classify import Classifier, find_repeats, successors
from coocdb.writes.add.condition import with_matching_rows
from coocdb.writes.add.executor import Call, Executor
from coocdb.writes.add.labels import map_distinct
from coocdb.writes.add.prepare import Preparer
from coocdb.writes.add.removals import (
    Removals,
    Sync,
    plan_replace,
    plan_replace_sources,
    refuse_renumbered_rows,
    settle_partly_read,
)
from coocdb.writes.add.sources import Survey
from coocdb.writes.change import Change
from coocdb.writes.edit.overlays import carry_over, refuse_shifts_between_commits

_REPEAT_REMEDY = "Give each document its own id, or name another field with --id-field"


@dataclass
class Plan:
    """What a call does to the documents that were stored before it. Each step fills in some."""

    classifier: Classifier  # has the stored documents whose ids came again, as `same` or `changed`
    # The stored documents whose ids were read before --where filtered the input. If --sync removes
    # one of these, it was kept out on purpose, and does not count toward a suspicious loss.
    seen_unfiltered: list[Documents] = field(default_factory=list)
    # The documents of gone files that equal a new file, where the user said `--equal-files new`.
    # The likeness is then a coincidence, so the new documents inherit none of their updates.
    lookalikes: Documents = NONE
    replaced: Documents = NONE  # each has a successor, a new document with the same id
    removals: Removals = field(default_factory=Removals)  # what is removed, and what is withheld

    @property
    def outgoing(self) -> Documents:
        """The stored documents that will be deleted, with or without a successor."""
        return Documents.union([self.replaced, self.removals.removed])


def add_documents(change: Change, call: Call, incoming: Input, executor: Executor) -> Report:
    """Add the input's documents within the change's transaction, and finish the change."""
    session = change.session
    plan = _read(change, call, incoming, executor)

    if change.was_empty:
        # Nothing can be stored already, so the documents are written as they are read.
        updated = 0
        executor.write()
        survey = Survey(session, call.files, executor.summary)
    else:
        survey = _classify(change, call, executor, plan)
        _plan_removals(change, call, executor, survey, plan)
        # Documents that are stored already may still get new fields, as from --set.
        updated = plan.classifier.update_skipped()
        executor.write()
    survey.save_sources()

    # The store now holds both versions of each replaced document, so SQL can compare them. A plain
    # `add` may replace a file's unfinished last line, but only by a longer version of it.
    plan.classifier.refuse_edited_last_lines()
    # If the input gave a document twice, both copies were written. The later one is deleted below.
    repeats = find_repeats(change, plan.classifier, executor.may_repeat_ids, _REPEAT_REMEDY)
    checks_items = incoming.baskets and not (call.options.extend or call.options.allow_removals)
    if checks_items and len(plan.outgoing):
        refuse_lost_items(session, successors(change, plan.outgoing), survey)
    # What `update` set on an outgoing document passes to its successor.
    old = plan.outgoing.without(plan.lookalikes)
    lost_updates = carry_over(change, old, plan.classifier.same, repeats, call.reading.assignments)

    report = _report(change, call, survey, plan, repeats)
    report.updated, report.updates_dropped = updated, lost_updates
    if call.options.dry_run:  # the caller rolls the transaction back
        report.ids = read(session, plan.removals.removed, ["id"])["id"].to_pylist()
        return report

    # This counts the new documents, and subtracts and deletes the ones that it is given.
    executor.count(Documents.union([plan.outgoing, repeats]))
    report.unparsed = call.parser.finish(change, plan.classifier.same)
    _check_tokens(change)
    _record_call(change, executor.digest)
    change.finish()
    return report


def follow_moves(change: Change, call: Call, incoming: Input, executor: Executor) -> None:
    """Rename the documents of files that have moved, and add nothing. A feed does this first."""
    plan = _read(change, call, incoming, executor)
    _classify(change, call, executor, plan)
    change.finish()


def _read(change: Change, call: Call, incoming: Input, executor: Executor) -> Plan:
    """Have the executor read the documents that match --where, and return a plan to fill in."""
    session, options, reading = change.session, call.options, call.reading
    refuse_misplaced_baskets(session, reading, options.extend)
    classifier = Classifier(
        change,
        may_replace=options.replace or options.sync,
        extend=reading if options.extend else None,
        overriding=reading.assignments,
        are_baskets=incoming.baskets,
    )
    plan = Plan(classifier)

    condition = None if options.where is None else Expression(session, options.where, "--where")
    needs_tokens = bool(condition and condition.uses("length"))
    if condition and incoming.baskets and not needs_tokens:
        # The condition is about single rows, so it applies before they are gathered into baskets.
        incoming = with_matching_rows(change, incoming, reading, condition, plan.seen_unfiltered)
        condition = None

    preparer = Preparer(
        call.files.labeller(session),
        session.catalog.token_options,
        session.catalog.segments,
        # Tokenising is slow, so it waits until the documents that are stored already are dropped.
        defers=not (change.was_empty or needs_tokens),
    )
    executor.read(incoming, preparer)
    if condition:
        if options.sync and not change.was_empty:
            executor.note_stored_ids(plan.seen_unfiltered)
        executor.keep_matching(condition)
    return plan


def _classify(change: Change, call: Call, executor: Executor, plan: Plan) -> Survey:
    """Drop the documents that are stored already, and return a survey of the files that were read.

    A file none of whose ids are stored may be a stored file that has moved. If so, the stored
    documents take the new ids, and the input is compared with the store once more.
    """
    session, classifier = change.session, plan.classifier
    executor.drop_stored(classifier)
    survey = Survey(session, call.files, executor.summary)
    equal = equal_files.find_equal_files(session, survey, classifier.known_files, executor.keys_of)
    if equal and equal_files.have_moved(equal, survey, call.options):
        equal_files.rename(change, equal)
        call.moved.append(Documents.of(equal.documents))
        executor.drop_stored(classifier)
        equal_files.list_files_left_behind(session, survey, equal, call.options.sync)
    elif equal:
        plan.lookalikes = Documents.of(equal.documents)
    return survey


def _plan_removals(
    change: Change, call: Call, executor: Executor, survey: Survey, plan: Plan
) -> None:
    """Fill in which stored documents are replaced and removed, or refuse the call."""
    session, options, classifier = change.session, call.options, plan.classifier
    plan.replaced = classifier.changed
    is_feed = call.reading.commit_every is not None

    if not (options.sync or options.replace):
        # A plain `add` removes nothing. A conflict's message says what --replace would remove.
        refuse_renumbered_rows(session, survey)
        if classifier.conflict is not None:
            would_go = NONE if is_feed else plan_replace(session, survey, classifier).removed
            classifier.refuse_conflict(would_go)
        return
    if is_feed:
        # One commit sees only some rows of a file, so it cannot tell which rows the file has lost.
        refuse_shifts_between_commits(session, plan.replaced)
        return
    if names := call.files.input.replaced_sources:
        plan.removals = plan_replace_sources(session, names, classifier)
        return

    sync = Sync(session, survey, call.reading.sheet) if options.sync else None
    plan.removals = sync.plan(classifier) if sync else plan_replace(session, survey, classifier)
    if survey.summary.partly_read:  # some files had bad rows, which --skip-bad has left out
        plan.removals = settle_partly_read(
            session, survey, classifier, plan.removals, executor.keys_of
        )
    # If such a file's rows have also shifted, nothing shows which old row is which new one. The
    # file is then *frozen*: its incoming rows are dropped, and its stored ones stay.
    if plan.removals.frozen_files:
        executor.drop_rows_of(plan.removals.frozen_files)
        plan.replaced = plan.replaced.without(plan.removals.withheld)
    if sync and not options.replace:
        sync.refuse_to_overwrite_others(plan.replaced)
    if sync and not options.allow_removals:
        sync.refuse_suspicious_loss(plan.removals.removed.without(*plan.seen_unfiltered))


def _report(change: Change, call: Call, survey: Survey, plan: Plan, repeats: Documents) -> Report:
    """Sum up the call. `repeats` are the second copies of documents that the input gave twice."""
    summary, removals = survey.summary, plan.removals
    moved = _count_moved(call, survey, plan.classifier)
    frozen = [
        f"{name}: left as it was stored, since its rows have shifted and some cannot be read. "
        "Fix those, or remove its documents first"
        for name in removals.frozen_files
    ]
    return Report(
        added=change.inserted - len(plan.replaced) - len(repeats),
        skipped=plan.classifier.skipped - moved + len(repeats),
        replaced=len(plan.replaced),
        removed=len(removals.removed),
        moved=moved,
        withheld=len(removals.withheld),
        without_text=summary.without_text,
        bad_rows=[*summary.bad_rows, *frozen],
        passed_over=_passed_over(call, survey),
    )


def _count_moved(call: Call, survey: Survey, classifier: Classifier) -> int:
    """Count the unchanged documents that were renamed, or that came from a file which is gone."""
    relabelled = classifier.former_files()
    is_gone = to_numpy(map_distinct(survey.is_gone, relabelled["former"]).cast(pa.bool_()))
    moved = Documents.union([*call.moved, Documents.of(relabelled)[is_gone]])
    return int(moved.among(classifier.same).sum())


def _passed_over(call: Call, survey: Survey) -> list[str]:
    """List the files and sheets that gave no text, and tell the user the causes that are known."""
    # A feed lists the files that were skipped while listing folders only once, when it ends.
    names = [] if call.reading.commit_every else list(call.files.input.passed_over)
    if call.reading.sheet is None:
        for file, sheet in survey.summary.sheets.items():
            names += [f"{file} (sheet {name})" for name in sheet.all_names if name != sheet.name]
    causes = survey.summary.passed_over
    for cause in dict.fromkeys(causes.values()):
        notify(f"passed over {listed((f for f in causes if causes[f] == cause), 3)}: {cause}")
    return sorted([*names, *causes]) if causes else names


def _check_tokens(change: Change) -> None:
    """Refuse a first add without the tags or syntax that an index needs. Warn of no tokens."""
    catalog = change.session.catalog
    if change.inserted and change.was_empty:
        for index in catalog.indexes:
            refuse_missing_annotations(change.session, index.options)
    if change.inserted and not catalog.tokens and catalog.token_options.pattern:
        notify("--pattern matched nothing. Without --keep-case, it sees the text in lower case")


def _record_call(change: Change, digest: str | None) -> None:
    """Store the digest of the documents that came without ids, and warn if they came before."""
    if digest is None:
        return
    if change.session.rows("changes.seen_call", digest=digest):
        notify(
            "an earlier call added exactly these documents. They have no ids, so they are "
            "now counted again. Give them ids, and a repeated call is skipped"
        )
    change.session.run("changes.insert_call", digest=digest, document=change.first_new)
