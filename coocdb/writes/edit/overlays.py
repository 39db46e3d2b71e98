"""What becomes of the fields that `update` set, when their documents are added again."""

from collections.abc import Collection
from functools import cache, partial

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError, listed, notify
from coocdb.fields.overlay import LAYERS, Layers, decoded, encoded, relayered, without
from coocdb.runtime.arrays import Flags, numbers
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches
from coocdb.writes.add.stored_files import digests
from coocdb.writes.change import Change


def reconcile(
    change: Change, stored: pa.Table, again: pa.Table, overriding: Collection[str]
) -> tuple[Flags, int]:
    """Which updated documents, of the same text, came with fields that are no conflict.

    Those take the fields. Also returns how many then show other values, through `overriding`.
    """
    agrees = cache(lambda fields, *layers: Layers(*layers).agrees_with(fields, overriding))
    columns = (
        each.fill_null("").to_pylist() for each in (again["fields"], *stored.select(LAYERS).columns)
    )
    is_same = np.fromiter(map(agrees, *columns), bool, len(stored))
    rows = np.flatnonzero(is_same)
    rows = rows[np.unique(numbers(stored["number"])[rows], return_index=True)[1]]
    is_merged = "source_fields" in again.column_names
    beneath = again["source_fields"] if is_merged else pa.nulls(len(again), pa.string())
    before, take = stored.take(rows), partial(Layers.given_again, overriding=overriding)
    after = relayered(before, take, again["fields"].take(rows), beneath.take(rows))
    return is_same, change.set_fields(before, after)


def carry_over(
    change: Change, old: Documents, unused: Documents, first: int, overriding: Collection[str]
) -> list[str]:
    """Hand the overlays of `old` documents to those from number `first` on, but the `unused`.

    Returns the ids of those that had only a place in a file, and whose text is no longer in it.
    """
    session = change.session
    if not len(old) or not session.rows("overlays.any", old=_listed(old)):
        return []
    found = session.table("overlays.candidates", old=_listed(old), first=first)
    found = found.filter(~Documents.of(found).among(unused))
    for name, with_fields in (("content", True), ("text", False)):
        found = found.append_column(name, [digests(session, Documents.of(found), with_fields)])
    heirs = session.table("overlays.heirs", documents=found, first=first)
    dropped: list[str] = heirs.filter(heirs["number"].is_null())["id"].to_pylist()
    heirs = heirs.filter(heirs["number"].is_valid())

    def inherit(layers: Layers, overlay: str, meanings: str) -> Layers:
        kept = without(decoded(overlay), [*overriding, *decoded(layers.overlay)])
        return layers.patched(encoded(kept), meanings)

    done = 0
    for batch in batches(session, Documents.of(heirs), LAYERS):
        left = heirs[done : (done := done + len(batch))]
        change.set_fields(batch, relayered(batch, inherit, left["overlay"], left["meanings"]))
    if dropped:
        notify(
            f"the fields that `update` gave to {listed(dropped)} are dropped: those ids are "
            "only places in a file, which no longer has that text"
        )
    return dropped


def refuse_shifts_between_commits(session: Session, old: Documents) -> None:
    """An overlay finds the row to which its text has shifted only within one transaction."""
    if len(old) and (found := session.rows("overlays.file_with_updated_places", old=_listed(old))):
        raise InputError(
            f"{found[0][0]} has changed, and --commit-every would lose the fields that `update` "
            "gave to its rows, should they have shifted. Add it without --commit-every"
        )


def _listed(documents: Documents) -> pa.Table:
    return pa.table({"number": documents.numbers})
