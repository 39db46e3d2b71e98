"""One transaction of an `add`: read, classify, write, count.

The functions here decide what happens to each document, and an `Executor` does the bulk work.
"""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from coocdb.errors import ConflictError, InputError, listed, notify
from coocdb.indexing.recount import refuse_missing_annotations
from coocdb.reports import Report
from coocdb.runtime.arrays import numbers
from coocdb.sources.chunks import Input, LazyBatch
from coocdb.storage.tables.documents import NONE, Documents, read
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add import equal_files
from coocdb.writes.add.baskets import refuse_lost_items, refuse_misplaced_baskets
from coocdb.writes.add.classify import Classifier, find_repeats, successors
from coocdb.writes.add.condition import matching_batches
from coocdb.writes.add.executor import Call, Executor, noting_stored_ids
from coocdb.writes.add.labels import Provenance, map_distinct
from coocdb.writes.add.parsing import ValueParser
from coocdb.writes.add.prepare import Prepared, Preparer, with_working_columns
from coocdb.writes.add.removals import Removals, Sync, plan_replace, settle_partly_read
from coocdb.writes.add.sources import Survey, documents_of
from coocdb.writes.change import Change
from coocdb.writes.edit.overlays import carry_over, refuse_shifts_between_commits

_REPEAT_REMEDY = "Give each document its own id, or name another field with --id-field"


@dataclass
class Plan:
    """What a call does to the documents that were stored before it."""

    classifier: Classifier
    kept_out: list[Documents] = field(default_factory=list)  # see `_read`
    lookalikes: Documents = NONE  # of the gone files that the user told from equal new ones
    replaced: Documents = NONE
    removals: Removals = field(default_factory=Removals)


def add_documents(change: Change, call: Call, source: Input, executor: Executor) -> Report:
    """Add the input's documents within the change's transaction, and finish the change."""
    session = change.session
    plan = _read(change, call, source, executor)
    survey = None if change.was_empty else _classify(change, call, executor, plan)
    if survey:
        _plan_removals(change, call, executor, survey, plan)

    updated = plan.classifier.apply()
    executor.write()
    survey = survey or Survey(session, call.files, executor.notes)
    giving = [file for file in survey.read.values() if file.name in survey.notes.giving]
    call.files.save(session, giving)
    repeats, dropped = _check_written(change, call, executor, survey, plan)

    report = _report(change, call, survey, plan, repeats)
    report.updated, report.updates_dropped = updated, dropped
    if call.options.dry_run:
        report.ids = read(session, plan.removals.removed, ["id"])["id"].to_pylist()
        return report
    executor.count(Documents.union([plan.replaced, plan.removals.removed, repeats]))
    report.unparsed = call.parser.finish(change, plan.classifier.same)
    _check_tokens(change)
    _record_call(change, executor.digest)
    change.finish()
    return report


def follow_moves(change: Change, call: Call, source: Input, executor: Executor) -> None:
    """Apply the rule for equal files to the input, and add nothing. A feed does this first."""
    _classify(change, call, executor, _read(change, call, source, executor))
    change.finish()


def _read(change: Change, call: Call, source: Input, executor: Executor) -> Plan:
    """Have the executor read the documents that match --where.

    Under --sync, the plan's `kept_out` get all stored documents whose ids were read, matching or
    not. Those that go are no suspicious loss.
    """
    session, options = change.session, call.options
    refuse_misplaced_baskets(session, call.reading, options.extend)
    extend = call.reading if options.extend else None
    may_replace = options.replace or options.sync
    plan = Plan(Classifier(change, may_replace, extend, call.reading.assignments, source.baskets))
    condition = None if options.where is None else Expression(session, options.where, "--where")
    needs_tokens = bool(condition and condition.uses("length"))
    if condition and source.baskets and not needs_tokens:
        source, condition = _matching_rows(change, call, source, condition, plan), None
    # Only what is not stored yet needs tokens, unless the condition counts them.
    defers, catalog = not (change.was_empty or needs_tokens), session.catalog
    labeller = call.files.labeller(session)
    executor.read(source, Preparer(labeller, catalog.token_options, catalog.segments, defers))
    if condition:
        if options.sync and not change.was_empty:
            executor.note_stored_ids(plan.kept_out)
        executor.keep_matching(condition)
    return plan


def _matching_rows(
    change: Change, call: Call, source: Input, condition: Expression, plan: Plan
) -> Input:
    """Return the input with only its rows that match, before they are gathered into baskets."""

    def read_rows(batch: LazyBatch) -> Prepared:
        rows = batch.read()
        rows.giving = set(rows.documents["source"].unique().to_pylist())
        return Prepared(with_working_columns(rows))

    session = change.session
    rows = session.resources.workers.map(read_rows, source.batches)
    rows = noting_stored_ids(change, ValueParser(call.reading).parse(session, rows), plan.kept_out)
    matching = matching_batches(session, rows, condition, set())
    return replace(source, batches=(each.batch for each in matching), files=None)


def _classify(change: Change, call: Call, executor: Executor, plan: Plan) -> Survey:
    """Drop the documents that are stored already, also as those of a file that has moved."""
    session, classifier = change.session, plan.classifier
    executor.drop_stored(classifier)
    survey = Survey(session, call.files, executor.notes)
    names = survey.notes.openings.keys() - classifier.known_files
    new = [file for file in survey.read.values() if file.name in names and file.path]
    if new and (equal := equal_files.find_equal_files(session, survey, new, executor.keys_of)):
        if equal_files.have_moved(equal, survey, call.options):
            equal_files.rename(change, equal)
            call.moved.append(Documents.of(equal.documents))
            executor.drop_stored(classifier)  # their ids are stored now
            equal_files.list_files_left_behind(session, survey, equal, call.options.sync)
        else:
            plan.lookalikes = Documents.of(equal.documents)
    return survey


def _plan_removals(
    change: Change, call: Call, executor: Executor, survey: Survey, plan: Plan
) -> None:
    """Complete the plan with what is replaced and removed, or refuse the call."""
    session, options, classifier = change.session, call.options, plan.classifier
    plan.replaced = classifier.changed
    _refuse_renumbered(change, call, survey)
    if call.reading.commit_every is not None:  # a commit holds only a part of its files
        classifier.refuse_conflict(NONE)
        if options.replace:
            refuse_shifts_between_commits(session, plan.replaced)
        return
    if classifier.conflict is not None:
        classifier.refuse_conflict(plan_replace(session, survey, classifier).removed)
    if not (options.sync or options.replace):
        return
    sync = Sync(session, survey, call.reading.sheet) if options.sync else None
    plan.removals = sync.plan(classifier) if sync else plan_replace(session, survey, classifier)
    if survey.notes.partly_read:
        plan.removals = settle_partly_read(
            session, survey, classifier, plan.removals, executor.keys_of
        )
    if plan.removals.frozen_files:
        executor.drop_rows_of(plan.removals.frozen_files)
        plan.replaced = plan.replaced[~plan.replaced.among(plan.removals.withheld)]
    if sync and not options.replace:
        _refuse_to_overwrite(change, sync.of_other_sources(plan.replaced))
    if sync and not options.allow_removals:
        removed = plan.removals.removed
        sync.refuse_suspicious_loss(removed[~removed.among(Documents.union(plan.kept_out))])


def _refuse_to_overwrite(change: Change, documents: Documents) -> None:
    if len(documents):
        (first,) = read(change.session, documents[:1], ["id", "source", "provenance"]).to_pylist()
        origin = repr(first["source"]) if first["source"] else "a call without a file"
        stored = Provenance.parse(first["provenance"])
        note = f" (its sheet {stored.sheet!r})" if stored.sheet else ""
        if stored.is_merged or stored.is_upload:
            note = f" (it came by {'`merge`' if stored.is_merged else 'upload'})"
        raise ConflictError(
            f"the id {first['id']!r} is already stored with other content, from {origin}, which "
            f"--sync does not name{note}. To overwrite such documents ({len(documents):,}), give "
            "--replace too. To keep both, use --id-prefix"
        )


def _refuse_renumbered(change: Change, call: Call, survey: Survey) -> None:
    """Refuse to count rows again under their own ids, which are stored under their places."""
    files = [survey.read[name] for name in survey.notes.indexed if name in survey.read]
    if files and not (call.options.replace or call.options.sync):
        for at in documents_of(change.session, files)["file"][:1].to_pylist():
            raise InputError(
                f"{files[at].name} is stored with its rows numbered, but has ids in its pandas "
                "index. --replace stores it under those, and --id-field '' keeps the numbers"
            )


def _check_written(
    change: Change, call: Call, executor: Executor, survey: Survey, plan: Plan
) -> tuple[Documents, list[str]]:
    """Apply the rules that compare whole old and new documents, which the store now has both.

    Return the new documents that repeat an id, and the ids that lose what `update` set.
    """
    classifier, options = plan.classifier, call.options
    classifier.refuse_edited_last_lines()
    repeats = find_repeats(change, classifier, executor.may_repeat_ids, _REPEAT_REMEDY)
    outgoing = Documents.union([plan.replaced, plan.removals.removed])
    if (
        call.files.input.baskets
        and len(outgoing)
        and not (options.extend or options.allow_removals)
    ):
        refuse_lost_items(change.session, successors(change, outgoing), survey)
    related = outgoing[~outgoing.among(plan.lookalikes)]
    return repeats, carry_over(change, related, classifier.same, repeats, call.reading.assignments)


def _report(change: Change, call: Call, survey: Survey, plan: Plan, repeats: Documents) -> Report:
    classifier, notes, removals = plan.classifier, survey.notes, plan.removals
    # Documents with ids of their own have moved if the file that last gave them is gone.
    left = classifier.former_files()
    has_moved = numbers(map_distinct(survey.is_gone, left["former"]).cast(pa.bool_()))
    moved = Documents.union([*call.moved, Documents.of(left)[has_moved]]).among(classifier.same)
    frozen = [
        f"{name}: left as it was stored, since its rows have shifted and some cannot be read. "
        "Fix those, or remove its documents first"
        for name in removals.frozen_files
    ]
    return Report(
        added=change.inserted - len(plan.replaced) - len(repeats),
        skipped=classifier.skipped - int(moved.sum()) + len(repeats),
        replaced=len(plan.replaced),
        removed=len(removals.removed),
        moved=int(moved.sum()),
        withheld=len(removals.withheld),
        without_text=notes.without_text,
        bad_rows=[*notes.bad_rows, *frozen],
        passed_over=_passed_over(call, survey),
    )


def _passed_over(call: Call, survey: Survey) -> list[str]:
    """List the files and sheets that gave no text, and tell the user the causes that are known."""
    names = [] if call.reading.commit_every else list(call.files.input.passed_over)
    for source, sheet in survey.notes.sheets.items() if call.reading.sheet is None else ():
        names += [f"{source} (sheet {name})" for name in sheet.all_names if name != sheet.name]
    causes = survey.notes.passed_over
    for cause in dict.fromkeys(causes.values()):
        notify(f"passed over {listed((f for f in causes if causes[f] == cause), 3)}: {cause}")
    return sorted([*names, *causes]) if causes else names


def _check_tokens(change: Change) -> None:
    catalog = change.session.catalog
    if change.inserted and change.was_empty:
        for index in catalog.indexes:
            refuse_missing_annotations(change.session, index.options)
    if change.inserted and not catalog.tokens and catalog.token_options.pattern:
        notify("--pattern matched nothing. Without --keep-case, it sees the text in lower case")


def _record_call(change: Change, digest: str | None) -> None:
    """Remember a call whose documents had no ids, and say so if it was made before."""
    if digest is None:
        return
    if change.session.rows("changes.seen_call", digest=digest):
        notify(
            "an earlier call added exactly these documents. They have no ids, so they are "
            "now counted again. Give them ids, and a repeated call is skipped"
        )
    change.session.run("changes.insert_call", digest=digest, document=change.first_new)
