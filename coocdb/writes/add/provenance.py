"""What tells two sources with one name apart, and the source that a skipped document takes."""

from collections.abc import Callable, Mapping

import msgspec
import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import Flags, numbers, pc, whole
from coocdb.sources.batch import Batch, Sheet
from coocdb.sources.files.listing import link_to
from coocdb.writes.add.stored_files import Locations
from coocdb.writes.change import Change, differing

# The columns that say where a document was last read, as opposed to what it holds.
WHEREABOUTS = ("source", "provenance", "positional", "unterminated")


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stored as JSON. It is null in a document from format 1, which did not record it."""

    prefix: str = ""
    sheet: str = ""
    is_other_sheet: bool = False  # than the one that is read by default
    is_name: bool = False  # the source is that of --source, or null, and so no path
    is_merged: bool = False
    link: str = ""  # by which a folder led to the file, which lies outside it

    @classmethod
    def of_file(cls, prefix: str, sheet: Sheet | None, link: str = "") -> "Provenance":
        if sheet:
            return cls(prefix, sheet.name, not sheet.is_default, link=link)
        return cls(prefix, link=link)

    @classmethod
    def parse(cls, stored: str | None) -> "Provenance":
        return msgspec.json.decode(stored or "{}", type=cls)

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def with_provenance(
    batch: Batch,
    sheets: Mapping[str, Sheet],
    links: Mapping[str, str],
    prefix: str,
    name: str | None,
) -> pa.Table:
    """The batch's documents, with all of WHEREABOUTS. Those of no file get `name` as source."""
    documents, sources = batch.documents, batch.documents["source"]

    def of(source: str | None) -> str:
        if source is None:
            return str(Provenance(prefix, is_name=True))
        return str(Provenance.of_file(prefix, sheets.get(source), link_to(source, links)))

    provenance = _for_distinct(of, sources, pa.string())
    unterminated = pa.array(np.zeros(len(documents), bool))
    if batch.unterminated:
        unterminated = pc.is_in(whole(documents["id"]), pa.array(batch.unterminated))
    if name:
        documents = documents.drop_columns("source").append_column(
            "source", sources.fill_null(name)
        )
    documents = documents.append_column("provenance", provenance)
    return documents.append_column("unterminated", unterminated)


def as_merged(provenance: pa.ChunkedArray) -> pa.Array:
    def merged(stored: str | None) -> str:
        return str(msgspec.structs.replace(Provenance.parse(stored), is_merged=True))

    return _for_distinct(merged, provenance, pa.string())


def follow_sources(
    change: Change, locations: Locations, stored: pa.Table, again: pa.Table, is_skipped: Flags
) -> int:
    """Give skipped documents their latest source. Returns how many left a file that is gone."""
    if not (is_skipped & differing(stored, again, WHEREABOUTS)).any():
        return 0
    rows = np.flatnonzero(is_skipped)[::-1]  # the last time that each was given
    rows = rows[np.unique(numbers(stored["number"])[rows], return_index=True)[1]]
    before = stored.select(WHEREABOUTS).take(rows)
    now = again.select(WHEREABOUTS).append_column("number", stored["number"]).take(rows)
    change.set_columns("identity.set_sources", now.filter(differing(before, now, WHEREABOUTS)))
    is_name = _for_distinct(lambda p: Provenance.parse(p).is_name, before["provenance"], pa.bool_())
    has_left = (
        differing(before, now, ["source"]) & numbers(now["source"].is_valid()) & ~numbers(is_name)
    )
    left = before["source"].filter(has_left).drop_null()
    is_gone = _for_distinct(lambda source: locations.now(source) != source, left, pa.bool_())
    return int(numbers(is_gone).sum())


def _for_distinct(
    function: Callable[[str], object], column: pa.Array, type: pa.DataType
) -> pa.Array:
    encoded = whole(column).dictionary_encode(null_encoding="encode")
    return pa.array(map(function, encoded.dictionary.to_pylist()), type).take(encoded.indices)
