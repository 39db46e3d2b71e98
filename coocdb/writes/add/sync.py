"""What --sync removes: the documents that the named sources gave before, and no longer have."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain

import pyarrow as pa

from coocdb.errors import listed, notify
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import pc, whole
from coocdb.sources.batch import Batch, Sheet
from coocdb.sources.chunks import Input
from coocdb.sources.files.listing import home_of, link_to, source_name, source_path
from coocdb.storage.tables.documents import NONE, Documents, read
from coocdb.writes.add.homes import FormerHomes
from coocdb.writes.add.id_policy import IdPolicy
from coocdb.writes.add.provenance import Provenance


@dataclass
class Reading:
    """What a call has seen of its sources."""

    files: dict[str, None] = field(default_factory=dict)  # in the order of reading
    partly_read: set[str] = field(default_factory=set)
    without_text: dict[str, list[str]] = field(default_factory=dict)  # files, by the cause
    giving: set[str] = field(default_factory=set)  # the files that gave documents
    renamed: dict[str, str] = field(default_factory=dict)  # the new source of each that moved
    gave_values: bool = False  # documents of no file
    lost_values: bool = False  # bad rows of no file

    def note(self, batch: Batch) -> None:
        self.files.update(dict.fromkeys(batch.files))
        self.partly_read.update(batch.partly_read)
        self.lost_values |= bool(batch.bad_rows)
        for file, cause in batch.passed_over.items():
            self.without_text.setdefault(cause, []).append(file)

    def note_taken(self, documents: pa.Table) -> None:
        """Note the documents that --where has let through."""
        origins = documents.select(["source", "provenance"]).to_pydict().values()
        for source, provenance in set(zip(*origins, strict=True)):
            if Provenance.parse(provenance).is_name:
                self.gave_values = True
            else:
                self.giving.add(source)


def no_longer_given(
    policy: IdPolicy,
    source: Input,
    seen: Reading,
    sheets: Mapping[str, Sheet],
    options: SourceOptions,
) -> Documents:
    session, prefix = policy.change.session, options.id_prefix
    values = {"first": policy.first_new, "prefix": prefix, "plain": str(Provenance(prefix))}
    found = session.table("sync.sources", **values)
    files = _Files(policy, source, seen, found["source"].unique().to_pylist())
    silent = files.silent_roots()
    if options.source and not seen.gave_values:
        silent.append(options.source)
    if silent:
        notify(f"no documents came from {listed(silent)}, so none of theirs were removed")

    def is_synced(name: str, stored: Provenance, first: int) -> bool:
        if stored.is_merged or stored.prefix != prefix:
            return False
        if stored.is_name:
            return name == options.source and seen.gave_values and not seen.lost_values
        if name in seen.files:
            is_this_sheet = stored.sheet == Provenance.of_file(prefix, sheets.get(name)).sheet
        elif stored.sheet and options.sheet:
            is_this_sheet = stored.sheet.casefold() == options.sheet.casefold()
        else:
            is_this_sheet = not stored.is_other_sheet
        return is_this_sheet and files.is_known_whole(name, stored.link, first)

    rows = zip(*found.select(["source", "provenance", "first"]).to_pydict().values(), strict=True)
    is_chosen = [is_synced(name, Provenance.parse(stored), first) for name, stored, first in rows]
    chosen = found.filter(pa.array(is_chosen, pa.bool_()))
    if len(in_doubt := _not_given(policy, chosen.filter(pc.field("is_in_doubt")))):
        ids = read(session, in_doubt, ["id"])["id"].to_pylist()
        notify(
            f"--sync leaves {listed(ids)}, which did not come again: coocdb 0.1 did not record "
            "their --id-prefix, so they may be another source's. If they are gone, `remove` them"
        )
    return _not_given(policy, chosen.filter(~pc.field("is_in_doubt")))


def _not_given(policy: IdPolicy, sources: pa.Table) -> Documents:
    if not len(sources):
        return NONE
    lists = sources.select(["numbers", "lengths"]).columns
    documents = Documents.union([Documents(*(whole(each).flatten().to_numpy() for each in lists))])
    return documents[~documents.among(Documents.union([policy.skipped, policy.replaced]))]


class _Files:
    """Everything under a named path was read, passed over or reported as bad, or else is gone."""

    def __init__(self, policy: IdPolicy, source: Input, seen: Reading, stored: list[str]) -> None:
        session = policy.change.session
        self._home, self._seen = home_of(session.path), seen
        self._former_homes, self._locations = FormerHomes(session), policy.locations
        self._roots = dict.fromkeys(source.roots)
        unread = chain(source.passed_over, seen.partly_read, *seen.without_text.values())
        self._unread = set(self._paths(unread))
        links = filter(None, (link_to(name, source.links) for name in seen.giving))
        giving = self._paths([*seen.giving, *links])
        self._giving_roots = {each for path in giving for each in _within(path, self._roots)}
        self._renamed_roots = self._find_renamed_roots(stored)

    def silent_roots(self) -> list[str]:
        return [source_name(r, self._home) for r in self._roots if r not in self._giving_roots]

    def is_known_whole(self, source: str, link: str, first: int) -> bool:
        """Whether the call gave all that a file has now. `first` is its earliest document."""
        if source in self._seen.partly_read:
            return False
        if source in self._seen.giving:
            return True
        (path,) = self._paths([source])
        if _within(path, self._roots):
            return self._was_read(path)
        if link and self._was_read(*self._paths([link])):
            return not _within(path, self._unread)
        paths = list(self._former_homes.paths(source, first))
        for old in _within(path, self._renamed_roots):
            paths.append(self._renamed_roots[old] + path.removeprefix(old))
        return any(map(self._was_read, paths)) and self._locations.now(source) is None

    def _find_renamed_roots(self, stored: list[str]) -> dict[str, str]:
        """The named folders by their old paths: gone, with most of their files moved."""
        renamed, moved = self._seen.renamed, Counter[tuple[str, str]]()
        for old, new in zip(self._paths(renamed), self._paths(renamed.values()), strict=True):
            for root in _within(new, self._roots):
                if (inner := new.removeprefix(root)) and old.endswith(inner):
                    moved[old.removesuffix(inner), root] += 1
        gone = {old for old, _ in moved if not os.path.lexists(old)}
        paths = self._paths(stored if gone else ())
        left = Counter(old for path in paths for old in _within(path, gone))
        return {old: root for (old, root), n in moved.items() if old in gone and n > left[old]}

    def _was_read(self, path: str) -> bool:
        roots = _within(path, self._roots)
        return bool(roots) and roots[0] in self._giving_roots and not _within(path, self._unread)

    def _paths(self, sources: Iterable[str]) -> list[str]:
        return [os.path.normpath(source_path(source, self._home)) for source in sources]


def _within(path: str, places: Collection[str]) -> list[str]:
    """Those of the places that a path is or lies under, the nearest first."""
    found = [path] if path in places else []
    while (parent := os.path.dirname(path)) != path:  # noqa: PTH120 (a Path for each is slow)
        found += [parent] if parent in places else []
        path = parent
    return found
