"""Labelling each incoming document with where it came from, as part of the Read step.

This needs no store, so it runs in the threads or on the workers that read.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import pc, whole
from coocdb.sources.batch import Batch, Sheet

# The columns that say where a document was last read, as opposed to what it holds.
LABELS = ("source", "provenance", "positional", "unterminated")
_OPENING_CHARACTERS = 200  # as in `opening_of` of sources.sql


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True):
    """What tells two sources of one name apart. It is stored as JSON in each document.

    The column is null where an older format did not record the document's origin.
    """

    prefix: str = ""  # the --id-prefix
    sheet: str = ""
    is_other_sheet: bool = False  # the sheet is not the one that is read by default
    is_name: bool = False  # the source is the name given by --source, or null
    is_upload: bool = False
    is_merged: bool = False
    has_own_base: bool = False  # the file is named from `relative_to`, not the store's folder
    other_files: tuple[str, ...] = ()  # the files besides its source that gave a basket items

    @classmethod
    def parse(cls, stored: str | None) -> "Provenance":
        return msgspec.json.decode(stored or "{}", type=cls)

    @property
    def is_path(self) -> bool:
        """Whether the document's source is the path of a file on disk."""
        return not (self.is_name or self.is_upload)

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


@dataclass(frozen=True)
class Labeller:
    """Gives batches their LABELS and their final ids. Any thread or worker may call it."""

    prefix: str
    name: str | None  # the source of documents that are in no file
    are_uploads: bool
    has_own_base: bool
    stored_sheets: Mapping[str, Mapping[str, str]]  # workbook -> suffix in ids -> sheet

    def __call__(self, batch: Batch) -> Batch:
        _note_sources(batch)
        documents = batch.documents
        for source, sheet in batch.sheets.items():
            if suffix := self.suffix(source, sheet):
                documents = self._with_suffix(documents, source, suffix)
        unterminated = pa.array(np.zeros(len(documents), bool))
        if batch.unterminated:
            unterminated = pc.is_in(whole(batch.documents["id"]), pa.array(batch.unterminated))
        documents = documents.append_column("unterminated", unterminated)
        documents = documents.append_column("provenance", self._provenance(batch))
        if self.name:
            documents = with_column(documents, "source", documents["source"].fill_null(self.name))
        batch.documents = documents
        return batch

    def suffix(self, source: str, sheet: Sheet | None) -> str:
        """Return what follows a file's name in its ids: nothing, or `#sheet`.

        The sheet that was stored first has the plain ids. If the workbook no longer has a sheet
        of that name, they pass to the sheet that is read by default.
        """
        if sheet is None:
            return ""
        stored, suffix = self.stored_sheets.get(source, {}), f"#{sheet.name}"
        first_sheet = stored.get("") or sheet.name
        is_plain = first_sheet == sheet.name or (
            first_sheet not in sheet.all_names and sheet.is_default
        )
        return "" if is_plain and suffix not in stored else suffix

    def _with_suffix(self, documents: pa.Table, source: str, suffix: str) -> pa.Table:
        """Put the suffix after the file's name, in the ids of that file's rows."""
        at = len(self.prefix + source)
        longer = pc.utf8_replace_slice(documents["id"], at, at, suffix)
        is_row = pc.and_(pc.equal(documents["source"], source), documents["positional"])
        return with_column(documents, "id", pc.if_else(is_row, longer, documents["id"]))

    def _provenance(self, batch: Batch) -> pa.Array:
        def provenance_of(files: str | None) -> str:
            if files is None:
                return str(Provenance(self.prefix, is_name=True))
            source, *others = files.split("\0")
            sheet = batch.sheets.get(source)
            provenance = Provenance(
                self.prefix,
                sheet.name if sheet else "",
                is_other_sheet=bool(sheet and not sheet.is_default),
                is_upload=self.are_uploads,
                has_own_base=self.has_own_base,
                other_files=tuple(others),
            )
            return str(provenance)

        return map_distinct(provenance_of, _files_of(batch.documents))


def _files_of(documents: pa.Table) -> pa.ChunkedArray:
    """Return each document's source. A basket may have several, which are joined by NUL."""
    if "files" in documents.column_names:
        return pc.binary_join(documents["files"], "\0")
    return documents["source"]


def _note_sources(batch: Batch) -> None:
    """Fill in a batch's `giving`, the sources that gave documents, and its `openings`.

    A file's opening is a digest of the start of its first text. Equal files have the same opening.
    """
    documents = batch.documents
    distinct = _files_of(documents).unique().to_pylist()
    batch.giving = batch.giving.union(*(each.split("\0") if each else [None] for each in distinct))
    rows = np.flatnonzero(documents["positional"])
    sources = whole(documents["source"]).dictionary_encode().indices.take(rows)
    _, first_of_each = np.unique(sources, return_index=True)
    firsts = documents.select(["source", "text"]).take(rows[first_of_each])
    starts = pc.utf8_slice_codeunits(firsts["text"].fill_null(""), 0, _OPENING_CHARACTERS)
    batch.openings = {
        source: hashlib.md5(start.encode(), usedforsecurity=False).hexdigest()
        for source, start in zip(firsts["source"].to_pylist(), starts.to_pylist(), strict=True)
    }


def as_merged(provenance: pa.ChunkedArray, id_prefix: str) -> pa.Array:
    """Return the provenance that another store's documents have once they are merged."""

    def merged(stored: str | None) -> str:
        old = Provenance.parse(stored)
        return str(msgspec.structs.replace(old, prefix=id_prefix + old.prefix, is_merged=True))

    return map_distinct(merged, provenance)


def map_distinct(function: Callable[[str], object], column: pa.ChunkedArray) -> pa.Array:
    """Apply a function to a column of strings, once for each distinct value."""
    encoded = whole(column).dictionary_encode(null_encoding="encode")
    results = [function(value) for value in encoded.dictionary.to_pylist()]
    return pa.array(results, None if results else pa.string()).take(encoded.indices)


def with_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """Return the table with other values in one of its columns."""
    return table.set_column(table.column_names.index(name), name, values)
