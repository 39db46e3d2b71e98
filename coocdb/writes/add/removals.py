"""Which stored documents --replace and --sync remove, and when --sync refuses to."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError, listed, notify
from coocdb.runtime.arrays import numbers, offsets_of, whole
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import NONE, Documents, read
from coocdb.writes.add.classify import Classifier, stored_text_keys
from coocdb.writes.add.labels import Provenance
from coocdb.writes.add.sources import Survey, documents_of

_UNSUSPICIOUS_LOSS = 100  # documents


@dataclass
class Removals:
    """The fate of the stored documents that their sources no longer give."""

    removed: Documents = NONE
    withheld: Documents = NONE  # they stay, since what was not read may still hold them
    frozen_files: list[str] = field(default_factory=list)  # see `settle_partly_read`


def plan_replace(session: Session, survey: Survey, classifier: Classifier) -> Removals:
    """Plan to remove the rows that the files which were read have lost, where ids are places."""
    if not (files := list(survey.read.values())):
        return Removals()
    table = documents_of(session, files)
    documents, partly_read = Documents.of(table), set(survey.notes.partly_read)
    is_absent = ~documents.among(Documents.union([classifier.same, classifier.changed]))
    is_unread = np.array([file.name in partly_read for file in files])[numbers(table["file"])]
    return Removals(documents[is_absent & ~is_unread], documents[is_absent & is_unread])


class _Source(NamedTuple):
    """A stored source that the call names, and where its documents lie among all stored ones."""

    name: str
    provenance: Provenance
    is_recorded: bool
    rows: slice


class Sync:
    """The stored documents whose sources a call of --sync names."""

    def __init__(self, session: Session, survey: Survey, sheet: str | None) -> None:
        self._session, self._survey, self._sheet = session, survey, sheet
        groups = session.table("sources.groups")
        lists = [whole(groups[name]) for name in ("numbers", "lengths")]
        self._stored = Documents(*(numbers(each.flatten()) for each in lists))
        self._sources = list(self._named(groups, offsets_of(numbers(lists[0].value_lengths()))))

    def plan(self, classifier: Classifier) -> Removals:
        """Plan to remove the documents that the named sources gave before, and no longer give."""
        is_removed, is_withheld, is_unrecorded = np.zeros((3, len(self._stored)), bool)
        is_absent = ~self._stored.among(Documents.union([classifier.same, classifier.changed]))
        for source in self._sources:
            if not (is_absent[source.rows].any() and self._is_synced(source)):
                continue
            if self._survey.is_unread(source.name, source.provenance):
                is_withheld[source.rows] = True
            elif not self._survey.is_silent(source.name, source.provenance):
                (is_removed if source.is_recorded else is_unrecorded)[source.rows] = True
        if silent := self._survey.silent_roots():
            notify(f"no documents came from {listed(silent)}, so none of theirs were removed")
        removed, withheld, unrecorded = (
            Documents.union([self._stored[each & is_absent]])
            for each in (is_removed, is_withheld, is_unrecorded)
        )
        if len(unrecorded):
            ids = read(self._session, unrecorded, ["id"])["id"].to_pylist()
            notify(
                f"--sync leaves {listed(ids)}, which did not come again: coocdb 0.1 did not record "
                "their origin, so they may be another source's. If they are gone, `remove` them"
            )
        return Removals(removed, withheld)

    def of_other_sources(self, documents: Documents) -> Documents:
        """Return those of the documents that belong to no source that is being synced."""
        is_ours = np.zeros(len(self._stored), bool)
        for source in self._sources:
            is_ours[source.rows] = self._is_synced(source) or not source.is_recorded
        return documents[~documents.among(self._stored[is_ours])]

    def refuse_suspicious_loss(self, vanished: Documents) -> None:
        """Refuse a loss that looks like a disk that is not mounted, or an export that failed."""
        if len(vanished) <= _UNSUSPICIOUS_LOSS:
            return
        has_vanished, total, emptied = self._stored.among(vanished), 0, Counter[str | None]()
        for source in filter(self._is_synced, self._sources):
            total += source.rows.stop - source.rows.start
            if source.provenance.is_path and (lost := int(has_vanished[source.rows].sum())):
                emptied[self._survey.empty_place(source.name)] += lost
        del emptied[None]
        if 2 * len(vanished) > total:
            cause = f"{len(vanished):,} of the {total:,} documents from there have vanished"
        elif emptied and (worst := emptied.most_common(1)[0])[1] > _UNSUSPICIOUS_LOSS:
            cause = f"{worst[0]!r} gave {worst[1]:,} documents, and is now empty"
        else:
            return
        raise InputError(
            f"--sync stopped, since {cause}. Is a disk not mounted, or did an export fail? "
            "To remove them all the same, give --allow-removals"
        )

    def _named(self, groups: pa.Table, offsets: np.ndarray) -> Iterator[_Source]:
        rows = zip(groups["source"].to_pylist(), groups["provenance"].to_pylist(), strict=True)
        for at, (name, stored) in enumerate(rows):
            provenance = Provenance.parse(stored)
            # A basket belongs to each file that gave it rows.
            files = (name, *provenance.other_files)
            if name := next((f for f in files if self._survey.is_named(f, provenance)), None):
                span = slice(int(offsets[at]), int(offsets[at + 1]))
                yield _Source(name, provenance, stored is not None, span)

    def _is_synced(self, source: _Source) -> bool:
        """Tell whether the call reads a source as it was read before: same prefix, same sheet."""
        stored = source.provenance
        if stored.is_merged or stored.prefix != self._survey.labeller.prefix:
            return False
        if file := self._survey.read.get(source.name):
            return stored.sheet == file.sheet or not source.is_recorded
        if stored.sheet and self._sheet:
            return stored.sheet.casefold() == self._sheet.casefold()
        return not stored.is_other_sheet


def settle_partly_read(
    session: Session,
    survey: Survey,
    classifier: Classifier,
    removals: Removals,
    keys_of: Callable[[Sequence[str]], pa.Table],
) -> Removals:
    """Amend the plan for the files with bad rows whose good rows have shifted to other places.

    A withheld row whose text now comes at another place is removed after all. But a shifted
    file no longer shows whether a row was edited or could not be read. So if such a row would be
    overwritten, the file is *frozen*: it stays as it was stored.
    """
    names = sorted(classifier.known_files.intersection(survey.notes.partly_read))
    table = documents_of(session, [survey.read[name] for name in names])
    is_open = Documents.of(table).among(Documents.union([classifier.changed, removals.withheld]))
    if not is_open.any():
        return removals
    old, files = Documents.of(table)[is_open], numbers(table["file"])[is_open]
    new = keys_of(names).to_pydict()
    incoming = Counter(zip(new["file"], new["text_key"], strict=True))
    keys = stored_text_keys(session, old)["text_key"].to_pylist()
    has_shifted = np.zeros(len(old), bool)
    for at, key in enumerate(zip(files.tolist(), keys, strict=True)):
        has_shifted[at] = incoming[key] > 0
        incoming[key] -= 1
    is_changed = old.among(classifier.changed)
    frozen = np.intersect1d(files[has_shifted], files[is_changed & ~has_shifted])
    is_frozen = np.isin(files, frozen)
    left = old[has_shifted & ~is_changed & ~is_frozen]
    withheld = removals.withheld[~removals.withheld.among(left)]
    return Removals(
        Documents.union([removals.removed, left]),
        Documents.union([withheld, old[is_frozen]]),
        [names[at] for at in frozen],
    )
