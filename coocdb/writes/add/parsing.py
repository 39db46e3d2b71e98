"""Parses documents' local dates and numbers, and puts the results in the column `meanings`.

A value such as 01/02/2024 or 1.250 has two readings. It is *settled* by an option such as
--day-first, or else by another value of its column in the same file, such as 31/01/2024. Until then
it is *in doubt*, and stays text. `fields/locales.py` has these rules.

Incoming documents are parsed before they are stored. A stored value is parsed again in three cases:

- Its file is added again. An option then overrules the stored reading, while the file's new rows
  only settle what was in doubt. A feed's later rows do the same for its earlier commits.
- `update` is given such an option.
- `merge` brings a copy of its document in which the value is settled.
"""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from functools import cache
from pathlib import PurePath
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import pyarrow as pa

from coocdb.errors import StoreError, notify
from coocdb.fields.locales import ColumnFormats, LocaleFormat, is_in_doubt
from coocdb.fields.overlay import LAYERS, decoded, encoded
from coocdb.fields.profile import FileName, Profile
from coocdb.fields.values import field_readings
from coocdb.options.ingest import LocaleOptions, SourceOptions, UpdateOptions
from coocdb.reports import Report
from coocdb.runtime.arrays import pc
from coocdb.sources.formats import FORMAT_OF_SUFFIX
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches, find_ids
from coocdb.writes.add.labels import with_column
from coocdb.writes.add.prepare import Prepared
from coocdb.writes.change import Change, differing

_SPOOLED_IN_MEMORY = 64 << 20
# In a CSV file 1.234 may mean 1234, but a JSON number never does. A `LocaleFormat` takes its values
# for CSV text if it has a delimiter, so this one is given where the real delimiter is unknown.
_ANY_DELIMITER = ","


class _StoredValue(NamedTuple):
    """One field of a stored document."""

    id: str
    source: FileName
    name: str
    raw: Any
    parsed: Any  # its entry in `meanings`, or None
    is_from_source: bool  # and was not set by `update`


class ValueParser:
    """Parses the values of one `add`. A feed uses the same parser for all its commits."""

    def __init__(self, options: SourceOptions) -> None:
        constants = dict.fromkeys(options.assignments, _delimiter_of_set(options))
        self.formats = ColumnFormats(options, constants, options.source)
        self._is_file_by_file = not options.basket_field  # baskets come in no order of files
        self._reported = 0  # how many of the unparsed values earlier commits have reported
        self._committed: dict[int, int] = {}  # ranges of document numbers, as {stop: start}

    def parse(self, session: Session, incoming: Iterable[Prepared]) -> Iterator[Prepared]:
        """Yield the batches in their order, with their `meanings` filled in.

        A file's last row can settle its first. So from the first ambiguous value on, the batches
        wait in a spool until that file has ended.
        """
        awaited: set[FileName] = set()  # the files with a value that later rows may settle
        with Spool(session) as waiting:
            for prepared in incoming:
                batch = prepared.batch
                self.formats.observe(batch.profiled(), batch.delimiters)
                sources = set(batch.documents["source"].unique().to_pylist())
                if self._is_file_by_file and sources and sources.isdisjoint(awaited):
                    yield from (with_parsed_values(self.formats, each) for each in waiting.drain())
                if sources:
                    awaited = set(filter(self.formats.is_ambiguous, sources))
                if awaited or not waiting.is_empty:
                    waiting.append(prepared)
                else:
                    yield with_parsed_values(self.formats, prepared)
            yield from (with_parsed_values(self.formats, each) for each in waiting.drain())

    def finish(self, change: Change, skipped: Documents) -> list[str]:
        """Parse stored values again by what this commit has read, and list those left unparsed.

        An option, or a file that has grown, settles the documents that were `skipped` as stored
        already. A feed's later rows settle its earlier commits.
        """
        formats, session, stored = self.formats, change.session, [skipped]
        if formats.is_revised:  # new rows have settled a column that earlier commits left in doubt
            formats.is_revised = False
            for stop, start in self._committed.items():
                stored.append(Documents.of(session.table("fields.between", start=start, stop=stop)))
        if formats.decided:  # the names of the columns that an option or their values settle
            _reparse(change, Documents.union(stored), self._as_in_its_file, formats.decided)
        # This commit's range continues the last one, unless another writer came between them.
        start = self._committed.pop(change.first_new, change.first_new)
        self._committed[session.catalog.next_document] = start
        unparsed = list(formats.unparsed.values())[self._reported :]
        self._reported += len(unparsed)
        return _announced(unparsed)

    def _as_in_its_file(self, value: _StoredValue) -> Any:
        """Let an option overrule a stored reading, and a file settle a value that has none."""
        format = self.formats.of_column(value.source, value.name)
        raw, parsed = value.raw, value.parsed
        if not (format and value.is_from_source and format.decides(raw)):
            return parsed
        is_unsettled = parsed is None or is_in_doubt(raw, parsed)
        return format.parse(raw) if is_unsettled or format.is_decided_by_option(raw) else parsed


def with_parsed_values(formats: ColumnFormats, prepared: Prepared) -> Prepared:
    """Fill in a batch's `meanings`, once all of its files have been observed."""
    documents = prepared.batch.documents
    parsed_json = formats.parse(documents["fields"], documents["source"])
    prepared.batch.documents = with_column(documents, "meanings", parsed_json)
    return prepared


def parse_table(
    fields: pa.ChunkedArray, delimiter: str | None, options: LocaleOptions
) -> tuple[pa.Array, list[str]]:
    """Return the `meanings` for all rows of one table, and the values left unparsed."""
    formats = ColumnFormats(options)
    formats.observe(Profile.of(fields), {None: delimiter} if delimiter else {})
    no_sources = pa.chunked_array([pa.nulls(len(fields), pa.string())])
    return formats.parse(fields, no_sources), _announced(formats.unparsed.values())


def parse_constants(fields: str, options: UpdateOptions) -> tuple[str, list[str]]:
    """Return the `meanings` of the fields of --set, or "", and the values left unparsed."""
    column = pa.chunked_array([[fields]])
    parsed_json, unparsed = parse_table(column, _delimiter_of_set(options), options)
    return parsed_json[0].as_py() or "", unparsed


def _delimiter_of_set(options: SourceOptions | UpdateOptions) -> str | None:
    """Say how to read the values of --set: FIELD=VALUE as CSV text, and a dict's as they are."""
    return None if isinstance(options.set, Mapping) else _ANY_DELIMITER


def parse_again(
    session: Session, documents: Documents, options: LocaleOptions, only_doubts: bool
) -> Report:
    """Parse stored values again as the options say. With `only_doubts`, settled ones are kept."""
    json_format = LocaleFormat.of(options)
    csv_format = replace(json_format, delimiter=_ANY_DELIMITER)
    is_csv = cache(_is_csv)
    unparsed: dict[str, str] = {}

    def as_options_say(value: _StoredValue) -> Any:
        name, raw, parsed = value.name, value.raw, value.parsed
        # The number 1.234 of a JSON file or of Python must never become 1234. Such a number
        # never has an entry in `meanings`, so a value that has one was text.
        is_from_csv = parsed is not None or (is_csv(value.source) and value.is_from_source)
        format = csv_format if is_from_csv else json_format
        if not format.is_decided_by_option(raw) or (only_doubts and not is_in_doubt(raw, parsed)):
            return parsed
        if format.contradicts_option(raw):
            unparsed.setdefault(name, f"{name} = {str(raw)!r} in {value.id}")
        return format.parse(raw)

    change = Change(session)
    updated = _reparse(change, documents, as_options_say)
    change.finish()
    report = Report(updated=updated, skipped=len(documents) - updated)
    report.unparsed = _announced(unparsed.values())
    return report


def parse_stored(change: Change, documents: Documents, files: pa.ChunkedArray) -> None:
    """Fill in `meanings` for documents that were stored without it. JSON numbers stay as they are.

    `files` are the documents' files, within which each column settles itself.
    """
    formats, done = ColumnFormats(LocaleOptions()), 0
    for batch in batches(change.session, documents, ["fields"]):
        formats.observe(Profile.of(batch["fields"], files.slice(done, len(batch))), {})
        done += len(batch)
    done = 0
    for batch in batches(change.session, documents, LAYERS) if formats.has_work() else ():
        parsed_json = formats.parse(batch["fields"], files.slice(done, len(batch)))
        change.set_fields(batch, with_column(batch, "meanings", parsed_json))
        done += len(batch)


def _announced(unparsed: Iterable[str]) -> list[str]:
    """Warn of values that an option could not read, and return them for the report."""
    if values := list(unparsed):
        notify(
            "some values cannot be read as the options say, and stay text. "
            f"One for each field: {'; '.join(values[:10])}"
        )
    return values


def _is_csv(source: FileName) -> bool:
    suffixes = PurePath((source or "").lower()).suffixes
    return any(FORMAT_OF_SUFFIX.get(suffix) in ("csv", "tsv") for suffix in suffixes)


def settle_from(change: Change, others: pa.Table) -> None:
    """Settle the values that stored documents leave in doubt, as their copies in `others` do."""
    session = change.session
    others = others.filter(pc.not_equal(others["fields"], "{}"))
    if not len(others):
        return
    rows, stored = find_ids(
        session, others["id"], ["length", *LAYERS], session.catalog.next_document
    )
    others = others.select(["id", "fields", "meanings"]).take(rows)
    differs = differing(stored, others, ["meanings"])
    copies = {copy["id"]: copy for copy in others.filter(differs).to_pylist()}

    def as_in_the_copy(value: _StoredValue) -> Any:
        copy, name = copies[value.id], value.name
        if is_in_doubt(value.raw, value.parsed) and decoded(copy["fields"]).get(name) == value.raw:
            return decoded(copy["meanings"]).get(name)
        return value.parsed

    _reparse(change, Documents.of(stored.filter(differs).sort_by("number")), as_in_the_copy)


def _reparse(
    change: Change,
    documents: Documents,
    parse: Callable[[_StoredValue], Any],
    names: Set[str] | None = None,
) -> int:
    """Give each localised value the entry that `parse` returns, in all fields or in `names`.

    Return how many documents changed.
    """

    def parsed_values_of(document: dict[str, Any]) -> str | None:
        parsed, updated = decoded(document["meanings"]), decoded(document["overlay"])
        for name, raw in decoded(document["fields"]).items():
            if (names is None or name in names) and field_readings(raw):
                place = document["id"], document["source"], name
                parsed[name] = parse(
                    _StoredValue(*place, raw, parsed.get(name), name not in updated)
                )
        parsed = {name: value for name, value in parsed.items() if value is not None}
        return encoded(parsed) if parsed else None

    changed, columns = 0, ["id", "source", *LAYERS]
    for batch in batches(change.session, documents, columns, "Reading dates and numbers"):
        parsed_json = pa.array(map(parsed_values_of, batch.to_pylist()), pa.string())
        before = batch.select(["number", *LAYERS])
        changed += change.set_fields(before, with_column(before, "meanings", parsed_json))
    return changed


class Spool:
    """Batches that are set aside to be read again: in memory at first, and then in a file."""

    def __init__(self, session: Session) -> None:
        folder = str(session.resources.folder or "") or None
        self._file = SpooledTemporaryFile(_SPOOLED_IN_MEMORY, dir=folder)  # noqa: SIM115

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def is_empty(self) -> bool:
        return not self._file.seek(0, os.SEEK_END)

    def append(self, prepared: Prepared) -> None:
        try:
            self._file.seek(0, os.SEEK_END)
            pickle.dump(prepared, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise StoreError(f"cannot set documents aside: {error.strerror}") from error

    def __iter__(self) -> Iterator[Prepared]:
        end = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while self._file.tell() < end:
            yield pickle.load(self._file)

    def drain(self) -> Iterator[Prepared]:
        """Yield all batches, and then forget them."""
        yield from self
        self._file.truncate(0)
