"""Recognising the files of a call that are already stored under a path that is gone.

This follows the reading, when a file is known whole. It compares stored documents alone, and reads
the text only of files whose outlines agree.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.runtime.arrays import numbers
from coocdb.sources.files.listing import home_of, link_to, source_name
from coocdb.sources.formats import COMPRESSED, PACKED
from coocdb.storage.statements import Query
from coocdb.storage.tables.documents import Documents
from coocdb.writes.add.homes import FormerHomes
from coocdb.writes.add.id_policy import IdPolicy
from coocdb.writes.add.provenance import Provenance
from coocdb.writes.add.sheets import Sheets
from coocdb.writes.add.stored_files import StoredFile, digests, documents_of, rename

# Where files are deleted once added, any number may have had one name. Only the latest are read.
_SPARE_NAMESAKES = 3
_ARCHIVE = re.compile(f"({'|'.join(map(re.escape, PACKED))})(?=/|$)", re.IGNORECASE)


class _Outline(NamedTuple):
    documents: int
    lengths: int  # a hash of them


class Moves:
    def __init__(
        self, policy: IdPolicy, sheets: Sheets, links: Mapping[str, str], first: int
    ) -> None:
        """A file is new if its documents are all numbered from `first` on."""
        self._first, self._links = first, links
        self._change, self._session = policy.change, policy.change.session
        self._policy, self._sheets = policy, sheets
        self.renamed: dict[str, str] = {}  # the new source of each that moved
        # The files that are not matched yet.
        self._old: dict[StoredFile, _Outline] = {}
        self._new: dict[StoredFile, _Outline] = {}
        # Old sources that still exist, under another name: the store moved, or a link was made.
        self._aliases: dict[str, str] = {}
        self._left_behind: set[str] = set()  # those of them that the store's own move explains

    def follow(self, files: Sequence[StoredFile], partly_read: Collection[str]) -> int:
        """Give moved documents their new ids, and withdraw their copies. Returns how many."""
        self._find_candidates(files, partly_read)
        return self._follow_store() + self._follow_equal() + self._follow_changed(partly_read)

    def may_be_due(self, files: Sequence[StoredFile]) -> bool:
        """Whether any of these files, of which only the start may be stored yet, may have moved."""
        self._find_candidates(files, ())
        if self._aliases or not (self._old and self._new):
            return bool(self._aliases)
        documents = documents_of(self._session, [*self._old, *self._new], self._sheets.prefix)
        starts = Documents.of(
            self._session.table("identity.starts", documents=documents, first=self._first)
        )
        contents, is_old = digests(self._session, starts), starts.numbers < self._first
        return bool(np.isin(contents[~is_old], contents[is_old]).any())

    def _find_candidates(self, files: Sequence[StoredFile], partly_read: Collection[str]) -> None:
        first, read = self._first, {file.source for file in files}
        locations, gone, workbooks = self._policy.locations, set(), False
        unpacked = _archives(read) - _archives(partly_read)
        for (source,) in self._session.rows("identity.similar_sources", first=first):
            if source in read:
                workbooks |= self._sheets.is_workbook(source)
            elif (name := locations.now(source)) is None or (
                unpacked and locations.archive_of(source) in unpacked
            ):
                gone.add(source)
            elif name in read:
                gone.add(source)
                self._aliases[source] = name
        for source, name in self._former_names(read).items():
            gone.add(source)
            self._left_behind.add(source)
            self._aliases[source] = name
        if not (gone or workbooks):
            return
        sources = pa.table({"source": [*gone, *read]})
        placed = Query("identity.placed", files=sources, prefix=self._sheets.prefix)
        for source, sheet, earliest, *outline in self._session.rows(
            "identity.outlines", placed=placed
        ):
            file = StoredFile(source, sheet)
            if earliest >= first:
                self._new[file] = _Outline(*outline)
            elif source in gone or self._sheets.is_gone(file):
                self._old[file] = _Outline(*outline)
        for file in files:  # a renamed sheet may have kept its ids
            self._old.pop(file, None)

    def _former_names(self, read: Collection[str]) -> dict[str, str]:
        """What files that were read were called before the store moved, and what they are now."""
        homes, home, names = FormerHomes(self._session), home_of(self._session.path), {}
        if homes.until:
            rows = self._session.rows("identity.sources_between", start=0, stop=homes.until)
            for source, number in rows:
                for name in (source_name(path, home) for path in homes.paths(source, number)):
                    if name in read and self._policy.locations.now(source) is None:
                        names[source] = name
        return names

    def _follow_store(self) -> int:
        """A file that only the store's move has renamed is the same, however it has changed."""
        olds = [old for old in self._old if old.source in self._left_behind]
        same = ((old, old._replace(source=self._aliases[old.source])) for old in olds)
        pairs = [self._take(old, new) for old, new in same if new in self._new]
        files = [file for pair in pairs for file in pair]
        return self._move(files, self._with_digests(files), pairs) if pairs else 0

    def _follow_equal(self) -> int:
        common = {*self._old.values()} & {*self._new.values()}
        outlines = self._old | self._new
        files = sorted(file for file, outline in outlines.items() if outline in common)
        if not files:
            return 0
        documents = self._with_digests(files)
        rows = self._session.rows("identity.file_digests", documents=documents)
        contents = {files[position]: digest for position, digest in rows}
        pairs = [
            *self._match(contents, lambda file: self._aliases.get(file.source, file.source)),
            *self._match(contents, lambda file: _name(file.source), unaliased=True),
            *self._match(contents, lambda _: None, unaliased=True),
        ]
        return self._move(files, documents, pairs)

    def _match(
        self,
        contents: dict[StoredFile, int],
        key: Callable[[StoredFile], Hashable],
        unaliased: bool = False,
    ) -> list[tuple[StoredFile, StoredFile]]:
        """Pair old and new files with the same content and key, one to one in order of name."""
        waiting, pairs = defaultdict(list), []
        for old in sorted(self._old.keys() & contents, reverse=True):
            if not (unaliased and old.source in self._aliases):
                waiting[contents[old], key(old)].append(old)
        for new in sorted(self._new.keys() & contents):
            if equals := waiting.get((contents[new], key(new))):
                pairs.append(self._take(equals.pop(), new))
        return pairs

    def _follow_changed(self, partly_read: Collection[str]) -> int:
        """A file that kept its name and all its rows has grown. An alias may differ in any way."""
        names = Counter(_name(file.source) for file in self._new)
        room = {name: count + _SPARE_NAMESAKES for name, count in names.items()}
        largest = max((outline.documents for outline in self._new.values()), default=0)
        files = []
        for old, outline in self._old.items():
            if room.get(name := _name(old.source)) and outline.documents < 2 * largest:
                room[name] -= 1
                files.append(old)
        if not files:
            return 0
        wanted = {_name(file.source) for file in files}
        files += [new for new in self._new if _name(new.source) in wanted]
        documents, pairs = self._with_digests(files), []
        named = pa.table({"file": np.arange(len(files)), "name": [_name(f.source) for f in files]})
        for at, new_at, shared in self._session.rows(
            "identity.shared", documents=documents, files=named, first=self._first
        ):
            old, new = files[at], files[new_at]
            if old not in self._old or new not in self._new:
                continue
            alias = self._aliases.get(old.source)
            # Rows that could not be read cannot be compared.
            needed = self._old[old].documents
            needed = needed // 2 + 1 if new.source in partly_read else needed
            if alias == new.source if alias else shared >= needed:
                pairs.append(self._take(old, new))
        return self._move(files, documents, pairs)

    def _take(self, old: StoredFile, new: StoredFile) -> tuple[StoredFile, StoredFile]:
        del self._old[old], self._new[new]
        self.renamed[old.source] = new.source
        return old, new

    def _with_digests(self, files: Sequence[StoredFile]) -> pa.Table:
        table = documents_of(self._session, files, self._sheets.prefix)
        return table.append_column("digest", pa.array(digests(self._session, Documents.of(table))))

    def _move(
        self,
        files: Sequence[StoredFile],
        documents: pa.Table,
        pairs: Iterable[tuple[StoredFile, StoredFile]],
    ) -> int:
        """The stored documents stay, with the time when they came. The rules for ids then apply."""
        positions = {file: position for position, file in enumerate(files)}
        moves = [
            {
                "old_file": positions[old],
                "new_file": positions[new],
                "provenance": str(self._provenance(new.source)),
                **new._asdict(),
            }
            for old, new in pairs
        ]
        if not moves:
            return 0
        moved = self._session.table(
            "identity.counterparts",
            documents=documents,
            moves=pa.Table.from_pylist(moves),
            prefix=self._sheets.prefix,
        )
        rename(self._change, moved)
        again = moved.filter(moved["new_number"].is_valid())
        is_same = numbers(again["is_same"])
        self._policy.note_repeated(again, is_same)
        copies = Documents(numbers(again["new_number"]), numbers(again["new_length"]))[is_same]
        self._policy.withdraw(copies, instead=Documents.of(again)[is_same])
        return len(np.unique(numbers(again["number"])[is_same]))

    def _provenance(self, source: str) -> Provenance:
        sheet, link = self._sheets.read.get(source), link_to(source, self._links)
        return Provenance.of_file(self._sheets.prefix, sheet, link)


def _archives(sources: Iterable[str]) -> set[str]:
    """The names that these sources have or lie under, where those are an archive's."""
    return {source[: found.end()] for source in sources for found in _ARCHIVE.finditer(source)}


def _name(source: str) -> str:
    """A file's own name, whether it is compressed or not."""
    name = source.rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in COMPRESSED else name
