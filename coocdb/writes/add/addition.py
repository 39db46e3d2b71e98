"""One transaction of an `add`: read, tokenise, store and count documents, batch by batch."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import starmap

from coocdb.counting.counter import Work, count
from coocdb.counting.rules import columns_for
from coocdb.errors import InputError, listed, notify
from coocdb.indexing.recount import refuse_missing_annotations
from coocdb.options.ingest import AddOptions, SourceOptions
from coocdb.reports import Report
from coocdb.runtime.parallel import drawn_ahead
from coocdb.runtime.progress import track
from coocdb.sources.baskets import gathered
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Input
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import NONE, Documents, read
from coocdb.storage.tables.lexicon import Lookup
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.baskets import refuse_misplaced_baskets
from coocdb.writes.add.condition import matching_batches
from coocdb.writes.add.fingerprint import Fingerprint, record_call
from coocdb.writes.add.homes import note_home
from coocdb.writes.add.id_policy import IdPolicy
from coocdb.writes.add.missing import missing_from
from coocdb.writes.add.moves import Moves
from coocdb.writes.add.parsing import ValueParser
from coocdb.writes.add.prepare import Prepared, prepare, size_of, tokenized
from coocdb.writes.add.provenance import with_provenance
from coocdb.writes.add.sheets import Sheets
from coocdb.writes.add.stored_files import StoredFile, documents_of
from coocdb.writes.add.sync import Reading, no_longer_given
from coocdb.writes.change import Change
from coocdb.writes.edit.overlays import refuse_shifts_between_commits


class Addition:
    def __init__(
        self,
        session: Session,
        options: AddOptions,
        reading: SourceOptions,
        parser: ValueParser,
        field_names: set[str],
    ) -> None:
        self._session, self._options, self._reading = session, options, reading
        self._workers = session.resources.workers
        self.change = Change(session)
        self._policy = IdPolicy(
            self.change,
            options.replace or options.sync,
            reading if options.extend else None,
            reading.assignments,
        )
        self._report = self._policy.report
        self._parser, self._field_names = parser, field_names
        self._sheets = Sheets(session, reading.id_prefix)
        self._fingerprint = Fingerprint()
        self._seen = Reading()
        # A feed follows moves in a step of their own, once their files are whole.
        self._follows_moves = reading.commit_every is None

    def end_files(self, files: Batch, links: dict[str, str], first: int) -> Report:
        """A feed has read these files. `first` is the number of its first document."""
        self._policy.first_new, self._follows_moves = first, True
        self.change.merge_deltas()
        return self.run(Input(iter([files]), links=links))

    def run(self, source: Input) -> Report:
        session, where = self._session, self._options.where
        refuse_misplaced_baskets(session, self._reading, self._options.extend)
        condition = None if where is None else Expression(session, where, "--where")
        # Only what is not stored yet needs tokens, unless the condition counts them.
        defers = not (self.change.was_empty or (condition and condition.uses("length")))
        call_digest = self._take(source, condition, defers)

        # The rest needs every file whole.
        self._sheets.save()
        self._follow_moves(source)
        if self._options.replace and self._reading.commit_every is not None:
            refuse_shifts_between_commits(session, self._policy.replaced)
        missing = self._missing(source)
        outgoing = self._policy.finish(missing, source.baskets)
        self._list_passed_over(source)
        if self._options.dry_run:
            self._report.ids = read(session, missing, ["id"])["id"].to_pylist()
            return self._report
        self._retract(outgoing)
        self._check_tokens()
        self._report.unparsed += self._parser.finish(self.change, self._policy.skipped)
        record_call(self.change, call_digest)
        self.change.finish()
        return self._report

    def may_have_moved(self, first: int, judged: set[str]) -> bool:
        """Whether a file that a feed began here may be stored already, from before `first`."""
        if not (first and (files := self._files())):
            return False
        numbers = {"start": self.change.first_new, "stop": self._session.catalog.next_document}
        begun = {name for name, _ in self._session.rows("identity.sources_between", **numbers)}
        if begun <= judged:
            return False
        judged |= begun
        return Moves(self._policy, self._sheets, {}, first).may_be_due(files)

    def describe_files(self, batch: Batch) -> None:
        """Add what was seen of the files to a batch's notes."""
        batch.files += [name for name in self._seen.files if [name] != batch.files[-1:]]
        batch.partly_read = list({*batch.partly_read, *self._seen.partly_read})
        batch.sheets |= self._sheets.read

    def _take(self, source: Input, condition: Expression | None, defers: bool) -> str | None:
        """Store and count the documents that are new. Returns the digest of a `Fingerprint`."""
        session = self._session
        # These steps are lazy, so that a few batches are in memory at a time.
        batches = track(self._read(source, defers), "Adding", source.size, lambda p: p.batch.size)
        batches = self._parser.parse(session, batches)
        if condition:
            batches = matching_batches(session, batches, condition, self._field_names)
        new = self._with_word_ids(self._sift(batches, source))
        # Counting lags a little, and so has work left while the last documents are being stored.
        work = drawn_ahead(self._store(new), lambda work: work[0].nbytes)
        count(work, self.change.counters, session.resources)
        return self._fingerprint.digest

    def _retract(self, documents: Documents) -> None:
        self.change.retract(documents)

    def _read(self, source: Input, defers: bool) -> Iterator[Prepared]:
        session, parts, name = self._session, source.batches, self._reading.source
        if source.baskets:
            rows = session.resources.workers.map(lambda part: part.read(), parts)
            parts = gathered(rows, self._reading, session.access.memory_bytes // 2)
        options, segments = session.catalog.token_options, session.catalog.segments
        preparing = partial(prepare, options=options, segments=segments, defers=defers)
        has_documents = False
        for prepared in self._workers.map(preparing, parts, size_of):
            batch = prepared.batch
            batch.documents = self._sheets.with_ids(batch)
            batch.documents = with_provenance(
                batch, self._sheets.read, source.links, self._sheets.prefix, name
            )
            self._note(batch)
            has_documents |= len(batch.documents) > 0
            yield prepared
        self._refuse_all_bad(has_documents)

    def _note(self, batch: Batch) -> None:
        self._seen.note(batch)
        self._report.without_text += batch.without_text
        self._report.bad_rows += batch.bad_rows
        self._refuse_renumbered(batch.indexed)

    def _refuse_all_bad(self, has_documents: bool) -> None:
        is_whole = self._reading.commit_every is None
        if (bad_rows := self._report.bad_rows) and is_whole and not has_documents:
            more = f" (and {len(bad_rows) - 1:,} more)" if bad_rows[1:] else ""
            raise InputError(f"no row could be read: {bad_rows[0]}{more}")

    def _refuse_renumbered(self, sources: list[str]) -> None:
        """Rows that are stored under their places would be counted again under their own ids."""
        if sources and not (self._options.replace or self._options.sync or self.change.was_empty):
            stored = documents_of(self._session, [*map(StoredFile, sources)], self._sheets.prefix)
            if len(stored):
                raise InputError(
                    f"{sources[stored['file'][0].as_py()]} is stored with its rows numbered, but "
                    "has ids in its pandas index. --replace stores it under those, "
                    "and --id-field '' keeps the numbers"
                )

    def _sift(self, batches: Iterable[Prepared], source: Input) -> Iterator[Prepared]:
        """Leave out the documents that are stored already."""
        for prepared in batches:
            if self._policy.is_refused and source.is_stream:  # which may never end
                raise self._policy.refusal(None, source.baskets)
            batch = prepared.batch
            if self._options.sync:
                self._seen.note_taken(batch.documents)
            if prepared.words is not None and not self.change.was_empty:  # compared as ids
                prepared = Prepared(self._encoded(*self._looked_up(prepared)), is_encoded=True)
            batch.keep(self._policy.sift(batch.documents, batch.incomplete)[0])
            if len(batch.documents):
                yield prepared

    def _with_word_ids(self, batches: Iterable[Prepared]) -> Iterator[Batch]:
        found = self._workers.map(self._looked_up, batches, lambda each: size_of(each.batch))
        return starmap(self._encoded, found)

    def _looked_up(self, prepared: Prepared) -> tuple[Batch, Lookup | None]:
        catalog = self._session.catalog
        batch, words, _ = tokenized(prepared, catalog.token_options, catalog.segments)
        if words is None:
            return batch, None
        return batch, self.change.lexicon.look_up(words, batch.documents["tokens"])

    def _encoded(self, batch: Batch, lookup: Lookup | None) -> Batch:
        if lookup:
            tokens = self.change.lexicon.complete(lookup)
            batch.documents = batch.documents.drop_columns("tokens").append_column("tokens", tokens)
        return batch

    def _store(self, batches: Iterable[Batch]) -> Iterator[Work]:
        for batch in batches:
            if batch.generated_ids and self._reading.commit_every is None:
                self._fingerprint.update(batch.documents)
            self._policy.store(batch.documents, batch.profile)
            if not self.change.was_empty:  # the next batch's lookups will wait for these rows
                self._session.hurry_appends()
            if not (self._policy.is_refused or self._options.dry_run):
                rules = self.change.rules()
                yield batch.documents.select(columns_for(rules)), rules
        self._session.hurry_appends()

    def _files(self) -> list[StoredFile]:
        """The files that were read, if the store may hold earlier documents of theirs."""
        names = () if self.change.was_empty else self._seen.files
        return [StoredFile(name, self._sheets.in_ids(name)) for name in names]

    def _follow_moves(self, source: Input) -> None:
        if self._seen.files:
            note_home(self._session, self.change.first_new)
        first = self._policy.first_new
        has_added = first < self._session.catalog.next_document
        if self._follows_moves and first and has_added and (files := self._files()):
            moves = Moves(self._policy, self._sheets, source.links, first)
            self._report.moved += moves.follow(files, self._seen.partly_read)
            self._seen.renamed = moves.renamed

    def _missing(self, source: Input) -> Documents:
        """What the sources no longer have, if the call removes that or must say so."""
        policy, seen, options = self._policy, self._seen, self._options
        policy.check_last_lines()
        if self._reading.commit_every is not None or self.change.was_empty:
            return NONE
        files = self._files() if options.replace or options.sync or policy.is_refused else []
        if options.sync:
            files = [file for file in files if file.source in seen.partly_read]
        missing = (
            missing_from(policy, files, seen.partly_read, self._sheets.prefix) if files else NONE
        )
        if not options.sync:
            return missing
        gone = no_longer_given(policy, source, seen, self._sheets.read, self._reading)
        return Documents.union([missing, gone])

    def _list_passed_over(self, source: Input) -> None:
        self._report.passed_over = list(source.passed_over)
        if self._reading.sheet is None:
            self._report.passed_over += self._sheets.unread()
        for cause, files in self._seen.without_text.items():
            self._report.passed_over = sorted([*self._report.passed_over, *files])
            notify(f"passed over {listed(files, 3)}: {cause}")

    def _check_tokens(self) -> None:
        catalog = self._session.catalog
        if self._report.added and self.change.was_empty:
            for index in catalog.indexes:
                refuse_missing_annotations(self._session, index.options)
        if self._report.added and not catalog.tokens and catalog.token_options.pattern:
            notify("--pattern matched nothing. Without --keep-case, it sees the text in lower case")
