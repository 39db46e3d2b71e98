"""Documents get the meanings of their written values: from their whole file, or by `merge`."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from coocdb.fields.notation import Notations, is_in_doubt
from coocdb.fields.overlay import LAYERS, Layers, decoded, encoded, relayered
from coocdb.fields.profile import FileName
from coocdb.runtime.arrays import numbers, pc
from coocdb.sources.batch import Batch
from coocdb.storage.tables.columns import FIELDS
from coocdb.storage.tables.documents import Documents
from coocdb.writes.add.id_policy import find_ids
from coocdb.writes.change import Change, differing


class Meanings:
    def __init__(self, change: Change, notations: Notations) -> None:
        self.notations = notations
        self._change = change
        self._given: list[pa.Table] = []

    def observe(self, batch: Batch) -> None:
        if (
            self.notations.observe(batch.profiled(), batch.delimiters)
            and not self._change.was_empty
        ):
            self.note_given(batch.documents)

    def note_given(self, documents: pa.Table) -> None:
        """A file that has grown, or an option, may settle documents that are stored already."""
        self._given.append(documents.select(["id", "source"]))

    def finish(self) -> None:
        if not (files := self.notations.with_written_values()):
            return
        session, first_new = self._change.session, self._change.first_new
        if self._change.adds_unsettled:
            self._settle(session.table("fields.stored_since", first=first_new), files)
        if self._given:
            given = pa.concat_tables(self._given)
            rows, found = find_ids(session, given["id"], ["length"], first_new)
            found = found.append_column("source", given["source"].take(rows))
            _, firsts = np.unique(numbers(found["number"]), return_index=True)
            self._settle(found.take(firsts), files)

    def revisit(self, sources: Iterable[str], first: int) -> None:
        """A feed's early commits from these files, which their later rows may have settled."""
        if files := self.notations.with_written_values().intersection(sources):
            self._settle(self._change.session.table("fields.stored_since", first=first), files)

    def _settle(self, documents: pa.Table, files: set[FileName]) -> None:
        wanted = documents.filter(pc.is_in(documents["source"], pa.array(files, pa.string())))
        self._change.settle(self.notations, Documents.of(wanted), wanted["source"])


def settle_from(change: Change, others: pa.Table) -> None:
    """Settle what stored documents leave in doubt, as their copies in another store do."""
    others = others.select(["id", *FIELDS]).filter(pc.not_equal(others["fields"], "{}"))
    if len(others):
        session = change.session
        rows, stored = find_ids(session, others["id"], LAYERS, session.catalog.next_document)
        others = others.take(rows).append_column("number", stored["number"])
        differs = differing(stored, others, ["meanings"])
        stored, others = (each.filter(differs).sort_by("number") for each in (stored, others))
        change.set_fields(stored, relayered(stored, _settled_like, *others.select(FIELDS).columns))


def _settled_like(ours: Layers, fields: str, meanings: str) -> Layers:
    meant, values, theirs = decoded(ours.meanings), decoded(fields), decoded(meanings)
    for name, value in decoded(ours.fields).items():
        if values.get(name) == value and is_in_doubt(name, value, meant):
            meant[name] = theirs.get(name)
    meant = {name: value for name, value in meant.items() if value is not None}
    return ours._replace(meanings=encoded(meant) if meant else "")
