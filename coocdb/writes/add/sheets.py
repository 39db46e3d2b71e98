"""The sheet of a workbook that is stored first has the ids `path:row`, others `path#sheet:row`."""

from collections.abc import Mapping
from functools import cached_property

import pyarrow as pa

from coocdb.runtime.arrays import numbers, pc, whole
from coocdb.sources.batch import Batch, Sheet
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches
from coocdb.writes.add.stored_files import StoredFile, documents_of

_SHEETS = pa.schema({"prefix": pa.string(), "source": pa.string(), "name": pa.string()})


class Sheets:
    """The sheets that one call reads. Readers give them all plain ids."""

    def __init__(self, session: Session, prefix: str) -> None:
        self._session = session
        self.prefix = prefix
        self._has_earlier = session.catalog.documents > 0
        self.read: dict[str, Sheet] = {}
        self._is_plain: dict[str, bool] = {}  # settled by a sheet's first rows

    def with_ids(self, batch: Batch) -> pa.Table:
        """The batch's documents, with the sheet's name in the ids that need it."""
        self.read |= batch.sheets
        workbooks = [source for source in batch.files if source in self.read]
        for source in workbooks:
            if source not in self._is_plain:
                texts = batch.documents["text"].filter(_is_placed(batch.documents, source))
                if len(texts):
                    self._is_plain[source] = self._has_plain_ids(source, texts)
        return with_sheet_names(batch, self.prefix, {each: self.in_ids(each) for each in workbooks})

    def in_ids(self, source: str) -> str:
        """What follows the source's name in the ids of this call."""
        sheet = self.read.get(source)
        if sheet is None or self._is_plain.get(source, self._owner(source, sheet) == sheet.name):
            return ""
        return f"#{sheet.name}"

    def unread(self) -> list[str]:
        """The other sheets of the workbooks, for the report."""
        return [
            f"{source} (sheet {name})"
            for source, sheet in self.read.items()
            for name in sheet.all_names
            if name != sheet.name
        ]

    def is_workbook(self, source: str) -> bool:
        return source in self.read

    def is_gone(self, file: StoredFile) -> bool:
        """Whether this is a sheet that its workbook no longer has."""
        sheet = self.read.get(file.source)
        if sheet is None:
            return False
        name = file.sheet[1:] or self._owners.get(file.source)
        return name is not None and name not in sheet.all_names

    def save(self) -> None:
        plain = [source for source, is_plain in self._is_plain.items() if is_plain]
        save_sheets(self._session, [(self.prefix, each, self.read[each].name) for each in plain])

    @cached_property
    def _owners(self) -> dict[str, str]:
        rows = self._session.rows("identity.sheets")
        return {source: name for prefix, source, name in rows if prefix == self.prefix}

    def _owner(self, source: str, sheet: Sheet) -> str | None:
        """The sheet that has the plain ids, going by names alone."""
        owner = self._owners.get(source)
        return owner if owner in sheet.all_names else sheet.name if sheet.is_default else None

    def _has_plain_ids(self, source: str, texts: pa.ChunkedArray) -> bool:
        sheet = self.read[source]
        if not self._has_earlier:
            return True
        if self._owners.get(source) in sheet.all_names:
            return self._owners[source] == sheet.name
        files = [StoredFile(source), StoredFile(source, f"#{sheet.name}")]
        stored = documents_of(self._session, files, self.prefix)
        if numbers(stored["file"]).any():
            return False
        # Rows of a sheet that was renamed since, or whose name format 1 did not keep.
        sample = Documents.of(stored)[: len(texts)]
        shared = sum(
            int(numbers(pc.is_in(batch["text"], whole(texts))).sum())
            for batch in batches(self._session, sample, ["text"], "Comparing")
        )
        return not len(sample) or 2 * shared >= len(sample) or sheet.is_default


def with_sheet_names(batch: Batch, prefix: str, names: Mapping[str, str]) -> pa.Table:
    """The batch's documents, with what `names` has for each source put after it in their ids."""
    documents = batch.documents
    for source in filter(names.get, batch.files):
        at = len(prefix + source)
        named = pc.utf8_replace_slice(documents["id"], at, at, names[source])
        ids = pc.if_else(_is_placed(documents, source), named, documents["id"])
        documents = documents.set_column(documents.column_names.index("id"), "id", ids)
    return documents


def _is_placed(documents: pa.Table, source: str) -> pa.ChunkedArray:
    return pc.and_(pc.equal(documents["source"], source), documents["positional"])


def save_sheets(session: Session, rows: list[tuple[str, str, str]]) -> None:
    if rows:
        sheets = pa.table(list(map(list, zip(*rows, strict=True))), schema=_SHEETS)
        session.run("identity.set_sheets", sheets=sheets)
