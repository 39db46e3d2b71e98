"""`add` on a cluster. Each step is a round of tasks, between which the writer decides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from coocdb.counting.counter import count
from coocdb.counting.rules import columns_for
from coocdb.reports import Report
from coocdb.runtime.arrays import whole
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Input
from coocdb.storage.parquet.part_files import WrittenDocuments, write_documents
from coocdb.storage.tables.documents import Documents
from coocdb.storage.user_sql.slices import Expression
from coocdb.writes.add.addition import Addition
from coocdb.writes.add.fingerprint import Fingerprint
from coocdb.writes.cluster.cells import count_portions, store_cells
from coocdb.writes.cluster.client import Cluster
from coocdb.writes.cluster.cutting import cut
from coocdb.writes.cluster.matching import matching_portions, parsed_portions
from coocdb.writes.cluster.portions import Portion, Read, Reader, first_rows, tokenize
from coocdb.writes.cluster.repeats import HashedIds, hash_ids, may_have_repeats
from coocdb.writes.cluster.sifting import sift
from coocdb.writes.cluster.staging import Workplace, workplace
from coocdb.writes.cluster.stored import (
    HasDocuments,
    portions_in_file,
    portions_in_parts,
    whole_parts,
)
from coocdb.writes.cluster.terms import examples
from coocdb.writes.cluster.vocabulary import number_words


class ClusterAddition(Addition):
    def __init__(self, cluster: Cluster, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._cluster = cluster
        self._incoming: Sequence[HasDocuments] = ()

    def run(self, source: Input) -> Report:
        with workplace(self._session, self._cluster) as self._place:
            return super().run(source)

    def _take(self, source: Input, condition: Expression | None, defers: bool) -> str | None:
        """The counting waits for `_retract`, so that the cells are summed only once."""
        place, digest = self._place, None
        found = self._read_all(place, source, defers, takes_all=not (defers or condition))
        portions, kinds = parsed_portions(place, self._parser, found)
        if condition:
            portions = _filled(matching_portions(self._session, place, portions, condition, kinds))
        for portion in portions if self._options.sync else ():
            self._seen.note_taken(portion.origins)
        extended: list[pa.Table] = []
        if not self.change.was_empty:
            if any(each.has_given_tokens for each in found):  # which are compared as ids
                portions = self._numbered(place, portions)
            incomplete = [id for each in found for id in each.notes.incomplete]
            portions, extended = sift(
                self._policy, place, portions, incomplete, self._options.extend
            )
        if portions := self._numbered(place, _filled(portions)):
            if any(each.notes.generated_ids for each in found):
                digest = self._cluster.run(_digest_of_call, portions)
            self._incoming = self._store_all(place, portions)
        baskets = (Batch(each) for each in extended if len(each))
        count(self._store(baskets), self.change.counters, self._session.resources)
        return digest

    def _retract(self, documents: Documents) -> None:
        session, place, change = self._session, self._place, self.change
        if not (self._incoming or len(documents)):
            return
        rules = change.rules()
        outgoing = portions_in_parts(session, place, documents)
        outgoing += portions_in_file(session, place, documents, columns_for(rules))
        counted = count_portions(place, self._incoming, rules, outgoing)
        for each in zip(change.indexes, change.counters, counted, strict=True):
            store_cells(session, place, *each)
        change.discard(documents)

    def _read_all(
        self, place: Workplace, source: Input, defers: bool, takes_all: bool
    ) -> list[Read]:
        sheets, bundles = self._sheets, cut(place, source, self._reading)
        reader = Reader(
            self._session.catalog.token_options,
            self._session.catalog.segments,
            defers,
            takes_all,
            sheets.prefix,
            self._reading.source,
            source.links,
            sheets={},
            sheet_names={},
        )
        found = self._cluster.map(reader, bundles, "Reading")
        sheets.read |= {file: sheet for each in found for file, sheet in each.notes.sheets.items()}
        # The store decides the ids of a workbook's rows, which are then read again.
        if again := [at for at, each in enumerate(found) if sheets.read.keys() & each.notes.files]:
            portions = [found[at].portion for at in again]
            for rows in chain(*self._cluster.map(partial(first_rows, [*sheets.read]), portions)):
                sheets.with_ids(rows)
            names = {file: sheets.in_ids(file) for file in sheets.read}
            reader = replace(reader, sheets=sheets.read, sheet_names=names)
            reread = self._cluster.map(reader, [bundles[at] for at in again])
            for at, each in zip(again, reread, strict=True):
                found[at] = each
        for each in found:
            self._note(each.notes)
        self._refuse_all_bad(any(each.portion.size for each in found))
        return found

    def _numbered(self, place: Workplace, portions: list[Portion]) -> list[Portion]:
        if all(each.is_numbered for each in portions):
            return portions
        if not portions[0].vocabulary:
            catalog = self._session.catalog
            tokenizing = partial(tokenize, catalog.token_options, catalog.segments)
            portions = self._cluster.map(tokenizing, portions, "Tokenising")
        vocabularies = [each.vocabulary for each in portions if each.vocabulary]
        onward = number_words(place, self.change.lexicon, vocabularies)
        return [
            replace(portion, word_ids=portion.word_ids + rest, is_numbered=True)
            for portion, rest in zip(portions, onward, strict=True)
        ]

    def _store_all(self, place: Workplace, portions: Sequence[Portion]) -> Sequence[HasDocuments]:
        """Returns them as they are best read again: a part gives its tokens without its text."""
        session, change = self._session, self.change
        if not session.path:  # a store in memory has no parts
            for documents in chain.from_iterable(each.documents() for each in portions):
                self._policy.store(documents)
            return portions
        ((now,),) = session.rows("cluster.now")
        firsts = accumulate((each.size for each in portions), initial=change.first_new)
        writing = partial(_write, place.folder, datetime.fromtimestamp(now, UTC))
        written = self._cluster.map(writing, zip(portions, firsts, strict=False), "Storing")
        change.insert_parts(place.folder, [part for part, _ in written])
        self._report.added += sum(each.size for each in portions)
        self._policy.may_have_repeats = may_have_repeats(place, [ids for _, ids in written])
        parts = whole_parts(session, place, change.first_new)
        change.learn_terms(examples(place, parts, [each.options for each in change.indexes]))
        return parts


def _filled(portions: Sequence[Portion]) -> list[Portion]:
    return [portion for portion in portions if portion.size]


def _digest_of_call(portions: Sequence[Portion]) -> str | None:
    fingerprint = Fingerprint()
    for batch in chain.from_iterable(portion.batches() for portion in portions):
        if batch.generated_ids:
            fingerprint.update(batch.documents)
    return fingerprint.digest


def _write(
    folder: Path, added_at: datetime, task: tuple[Portion, int]
) -> tuple[WrittenDocuments, HashedIds]:
    (portion, first), ids = task, []

    def numbered(number: int) -> Iterator[pa.Table]:
        for batch in portion.documents():
            ids.append(whole(batch["id"]).take(pa.arange(0, len(batch))))  # a copy frees the batch
            numbers = pa.arange(number, number := number + len(batch))
            yield batch.append_column("number", numbers)

    written = write_documents(folder, numbered(first), added_at)
    assert written
    return written, hash_ids(folder, pa.chunked_array(ids))
