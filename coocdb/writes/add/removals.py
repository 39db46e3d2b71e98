"""Which stored documents --replace and --sync remove, and when the call is refused instead.

This runs after the whole input is classified, so a stored document is known to be *absent* if the
`Classifier` has it neither as `same` nor as `changed`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.errors import ConflictError, InputError, listed, notify
from coocdb.runtime.arrays import offsets_of, to_numpy, whole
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
    frozen_files: list[str] = field(default_factory=list)  # these stay just as they were stored


def plan_replace(session: Session, survey: Survey, classifier: Classifier) -> Removals:
    """Plan to remove the rows that the files which were read have lost, where ids are places."""
    if not (files := list(survey.files_read.values())):
        return Removals()
    table = documents_of(session, files)
    documents, partly_read = Documents.of(table), set(survey.summary.partly_read)
    is_absent = ~documents.among(Documents.union([classifier.same, classifier.changed]))
    is_unread = np.array([file.name in partly_read for file in files])[to_numpy(table["file"])]
    return Removals(documents[is_absent & ~is_unread], documents[is_absent & is_unread])


def plan_replace_sources(session: Session, names: list[str], classifier: Classifier) -> Removals:
    """Plan to remove what an upload lacks of the sources whose place it takes.

    The call is refused if it would overwrite a document of any other source.
    """
    documents = Documents.of(session.table("sources.documents_by_name", names=names))
    if len(others := classifier.changed.without(documents)):
        (id,) = read(session, others[:1], ["id"])["id"].to_pylist()
        raise ConflictError(f"the id {id!r} is already stored with other content")
    return Removals(documents.without(classifier.same, classifier.changed))


def refuse_renumbered_rows(session: Session, survey: Survey) -> None:
    """Refuse to add rows under the ids of a pandas index, if they are stored under row numbers."""
    indexed = set(survey.summary.indexed)
    files = [file for name, file in survey.files_read.items() if name in indexed]
    if files and len(stored := documents_of(session, files)):
        raise InputError(
            f"{files[stored['file'][0].as_py()].name} is stored with its rows numbered, but has "
            "ids in its pandas index. --replace stores it under those, and --id-field '' keeps "
            "the numbers"
        )


class _Source(NamedTuple):
    """A stored source that the call names."""

    name: str
    provenance: Provenance
    is_recorded: bool  # False if an earlier format did not record its provenance
    rows: slice  # its documents' positions in `Sync._stored`


class Sync:
    """The stored documents whose sources a call of --sync names."""

    def __init__(self, session: Session, survey: Survey, sheet: str | None) -> None:
        self._session, self._survey, self._sheet = session, survey, sheet
        groups = session.table("sources.groups")
        lists = [whole(groups[name]) for name in ("numbers", "lengths")]
        self._stored = Documents(*(to_numpy(each.flatten()) for each in lists))
        self._sources = list(self._named(groups, offsets_of(to_numpy(lists[0].value_lengths()))))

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
                f"--sync leaves {listed(ids)}, which did not come again: an earlier coocdb did "
                "not record their origin, so they may be another source's. If they are gone, "
                "`remove` them"
            )
        return Removals(removed, withheld)

    def refuse_to_overwrite_others(self, replaced: Documents) -> None:
        """Refuse to replace a document that belongs to no source that is being synced."""
        is_ours = np.zeros(len(self._stored), bool)
        for source in self._sources:
            is_ours[source.rows] = self._is_synced(source) or not source.is_recorded
        if not len(others := replaced.without(self._stored[is_ours])):
            return
        (first,) = read(self._session, others[:1], ["id", "source", "provenance"]).to_pylist()
        origin = repr(first["source"]) if first["source"] else "a call without a file"
        stored = Provenance.parse(first["provenance"])
        note = f" (its sheet {stored.sheet!r})" if stored.sheet else ""
        if stored.is_merged or stored.is_upload:
            note = f" (it came by {'`merge`' if stored.is_merged else 'upload'})"
        raise ConflictError(
            f"the id {first['id']!r} is already stored with other content, from {origin}, which "
            f"--sync does not name{note}. To overwrite such documents ({len(others):,}), give "
            "--replace too. To keep both, use --id-prefix"
        )

    def refuse_suspicious_loss(self, vanished: Documents) -> None:
        """Refuse a loss that looks like a disk that is not mounted, or an export that failed."""
        if len(vanished) <= _UNSUSPICIOUS_LOSS:
            return
        has_vanished, total = self._stored.among(vanished), 0
        emptied = Counter[str | None]()  # the documents lost by each file or folder that is empty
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
        if file := self._survey.files_read.get(source.name):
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
    names = sorted(classifier.known_files.intersection(survey.summary.partly_read))
    table = documents_of(session, [survey.files_read[name] for name in names])
    is_in_doubt = Documents.of(table).among(
        Documents.union([classifier.changed, removals.withheld])
    )
    if not is_in_doubt.any():
        return removals
    old, files = Documents.of(table)[is_in_doubt], to_numpy(table["file"])[is_in_doubt]
    new = keys_of(names).to_pydict()
    incoming = Counter(zip(new["file"], new["text_key"], strict=True))
    keys = stored_text_keys(session, old)["text_key"].to_pylist()
    # An old row has shifted if its text comes at another place. Each new row explains only one.
    has_shifted = np.zeros(len(old), bool)
    for at, key in enumerate(zip(files.tolist(), keys, strict=True)):
        has_shifted[at] = incoming[key] > 0
        incoming[key] -= 1
    is_changed = old.among(classifier.changed)
    frozen = np.intersect1d(files[has_shifted], files[is_changed & ~has_shifted])
    is_frozen = np.isin(files, frozen)
    moved_away = old[has_shifted & ~is_changed & ~is_frozen]
    withheld = removals.withheld.without(moved_away)
    return Removals(
        Documents.union([removals.removed, moved_away]),
        Documents.union([withheld, old[is_frozen]]),
        [names[at] for at in frozen],
    )
