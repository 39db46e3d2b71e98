"""What becomes of the fields that `update` set or unset, when their documents are replaced.

A document's *overlay* records those fields. It normally passes to the new document with the same
id. But where ids are paths or places, rows shift and files swap their names. There it follows the
text, if exactly one old and one new document match. The document that gets it is the *heir*.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError, listed, notify
from coocdb.fields.overlay import (
    LAYERS,
    Layers,
    Record,
    comparable,
    decoded,
    edit_layers,
    encoded,
    only,
    without,
)
from coocdb.runtime.arrays import pc, to_numpy
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches, read
from coocdb.writes.add.classify import numbers_table, stored_text_keys
from coocdb.writes.change import Change


@dataclass(eq=False)
class _Row:
    """An old or a new document, with a hash in place of its text."""

    number: int
    id: str
    source: str
    positional: bool
    text_key: int
    fields: str
    meanings: str | None
    overlay: str | None

    @cached_property
    def updates(self) -> Record:
        return decoded(self.overlay)

    @cached_property
    def unsets(self) -> Record:
        return {name: None for name, value in self.updates.items() if value is None}

    @cached_property
    def given(self) -> dict[str, str]:
        """The fields of its source that `update` has not hidden."""
        return comparable(self.fields, self.updates)


# For each new document that inherits anything: the old one, and the part of its overlay.
_Heirs = dict[_Row, tuple[_Row, Record]]


def carry_over(
    change: Change,
    outgoing: Documents,
    skipped: Documents,
    repeats: Documents,
    overriding: Collection[str] = (),
) -> list[str]:
    """Hand the overlays of outgoing documents on to the documents that the change has stored.

    Return the ids whose updates are dropped. The fields named in `overriding` are not handed on.
    """
    session = change.session
    if not len(outgoing):
        return []
    table = session.table("changes.updated", first=change.first_new)
    updated = Documents.of(table)
    # An unset field is left out of comparisons. So a skipped row that has one may really be
    # another row, which differs only in that field.
    doubtful = updated[updated.among(skipped) & to_numpy(table["may_hide_row"])]
    if not (len(doubtful) or updated.among(outgoing).any()):
        return []
    stored = Documents.of(session.table("changes.stored_since", first=change.first_new))
    rows = _load(session, Documents.union([outgoing, doubtful, stored.without(repeats)]))
    kept = set(doubtful.numbers.tolist())
    old = [row for row in rows if row.number < change.first_new and row.number not in kept]
    new = [row for row in rows if row.number >= change.first_new]
    heirs, dropped = _find_heirs(old, new, [row for row in rows if row.number in kept], overriding)
    _hand_on(change, heirs, overriding)
    if dropped:
        notify(
            f"the fields that `update` gave to {listed(dropped)} are dropped: those ids are only "
            "places, and no single new document has the same text and fields"
        )
    return dropped


def _load(session: Session, documents: Documents) -> list[_Row]:
    """Return the documents that share an id or a file with an updated one.

    A file in which one of their texts turns up is included too.
    """
    table = read(session, documents, ["id", "source", '"positional"', *LAYERS])
    updated = table.filter(table["overlay"].is_valid())
    is_placed = to_numpy(table["positional"])
    is_near = to_numpy(pc.is_in(table["id"], updated["id"]))
    keys = np.zeros(len(table), np.uint64)
    if len(files := updated["source"].filter(updated["positional"])):
        keys[is_placed] = to_numpy(stored_text_keys(session, documents[is_placed])["text_key"])
        is_near = is_near | (is_placed & to_numpy(pc.is_in(table["source"], files)))
        files = table["source"].filter(is_placed & np.isin(keys, keys[is_near & is_placed]))
        is_near |= is_placed & to_numpy(pc.is_in(table["source"], files))
    return [
        _Row(**row) for row in table.append_column("text_key", [keys]).filter(is_near).to_pylist()
    ]


def _find_heirs(
    old: Sequence[_Row], new: Sequence[_Row], skipped: Sequence[_Row], overriding: Collection[str]
) -> tuple[_Heirs, list[str]]:
    """Return the heirs with what they inherit, and the ids whose updates are dropped.

    An overlay goes to the one new row that matches its row. Failing that, it stays with its id,
    unless the rows of its file have shifted. Then its row is an *orphan*, and the overlay is
    dropped.
    """
    successors = {row.id: row for row in new}
    partners = _partners(old, new)
    follows = {a: partners[a][0] for a in old if _is_unique(a, partners)}
    matched = set(follows.values())
    # A file has shifted if one of its texts has left its place and turns up at another.
    displaced = [
        a for a in old if a.id not in successors or successors[a.id].text_key != a.text_key
    ]
    lost_texts, new_texts = {a.text_key for a in displaced}, {b.text_key for b in new}
    shifted = {row.source for a, b in follows.items() if a.id != b.id for row in (a, b)}
    # In a file that has lost a place, an edited row may be a later row that has moved up.
    shifted |= {a.source for a in displaced if a.text_key in new_texts or a.id not in successors}
    shifted |= {b.source for b in new if b.text_key in lost_texts}

    heirs: _Heirs = {}
    orphans = []
    for row in filter(lambda row: row.updates, old):
        heir = successors.get(row.id)
        if row in follows:
            heirs[follows[row]] = row, row.updates
        elif heir and not (row.positional and row.source in shifted):
            heirs[heir] = row, row.updates
        elif row.positional:
            orphans.append(row)
            if heir and heir not in matched and heir.text_key not in lost_texts and row.unsets:
                heirs[heir] = row, row.unsets  # it may have been edited in its place
    # The strangers are the new rows that match no old one.
    strangers = [row for row in new if row.positional and row not in matched]
    replaced = {row.id for row in old}
    suspects = _partners(skipped, [row for row in strangers if row.id in replaced])
    still_read = {row.source for row in new}
    renamed = {a.source: b.source for a, b in follows.items() if a.source not in still_read}
    _refuse_lost_unsets(strangers, orphans, renamed, suspects, heirs, overriding)
    return heirs, [row.id for row in orphans if row.source in still_read or row.id != row.source]


def _partners(old: Iterable[_Row], new: Iterable[_Row]) -> dict[_Row, list[_Row]]:
    """Return, for each row, at least the first two rows of the other side that match it."""
    # Rows with the same text and the same field names can be compared by one hash join.
    groups: dict[int, list[dict[frozenset[str], list[_Row]]]] = {}
    for side, rows in enumerate((old, new)):
        for row in filter(lambda row: row.positional, rows):
            sides = groups.setdefault(row.text_key, [defaultdict(list), defaultdict(list)])
            sides[side][frozenset(row.given)].append(row)
    partners: dict[_Row, list[_Row]] = defaultdict(list)
    for olds, news in groups.values():
        for old_names, new_names in product(olds, news):
            common = sorted(old_names & new_names)
            joined: dict[tuple[str, ...], tuple[list[_Row], list[_Row]]] = {}
            for side, rows in enumerate((olds[old_names], news[new_names])):
                for row in rows:
                    values = tuple(row.given[name] for name in common)
                    joined.setdefault(values, ([], []))[side].append(row)
            for these, those in joined.values():
                for row in these:
                    partners[row] += those[:2]
                for row in those:
                    partners[row] += these[:2]
    return partners


def _is_unique(row: _Row, partners: dict[_Row, list[_Row]]) -> bool:
    return len(partners[row]) == 1 and len(partners[partners[row][0]]) == 1


def _refuse_lost_unsets(
    strangers: Sequence[_Row],
    orphans: Sequence[_Row],
    renamed: dict[str, str],
    suspects: dict[_Row, list[_Row]],
    heirs: _Heirs,
    overriding: Collection[str],
) -> None:
    """Refuse a change in which a new row without a match may bring back a value that was unset.

    Such a row may be an edited version of any of the `orphans` of its file or with its text. Its
    `suspects` are the skipped rows that it equals apart from their unset fields.
    `renamed` gives, for a file that has no new rows, the file that its rows went to.
    """
    erased: dict[str | int, dict[str, _Row]] = defaultdict(dict)
    for row in orphans:
        for key in (renamed.get(row.source, row.source), row.text_key):
            erased[key] |= dict.fromkeys(row.unsets, row)
    for row in strangers:
        at_risk = erased[row.source] | erased[row.text_key]
        at_risk |= {name: suspect for suspect in suspects[row] for name in suspect.unsets}
        hidden = [*overriding, *(heirs[row][1] if row in heirs else ())]
        for name, old in only(at_risk, without(row.given, hidden)).items():
            raise InputError(
                f"`update` unset {name!r} in {old.id!r}, but the rows of its file have changed "
                f"places, and the value may come back in {row.id!r}. Take the field out of the "
                "file, or `remove` the file's documents, add it again and unset the field again"
            )


def _hand_on(change: Change, heirs: _Heirs, overriding: Collection[str]) -> None:
    def inherit(layers: Layers, overlay: str, meanings: str) -> Layers:
        # A merged document has an overlay of its own, which prevails.
        kept = without(decoded(overlay), [*overriding, *decoded(layers.overlay)])
        return layers.patched(encoded(kept), meanings)

    by_number = {heir.number: (encoded(kept), old.meanings) for heir, (old, kept) in heirs.items()}
    wanted = np.array(sorted(by_number), np.int64)
    for batch in batches(change.session, Documents.numbered(wanted), LAYERS):
        inherited = zip(*map(by_number.get, batch["number"].to_pylist()), strict=True)
        columns = (pa.array(column, pa.string()) for column in inherited)
        change.set_fields(batch, edit_layers(batch, inherit, *columns))


def refuse_shifts_between_commits(session: Session, old: Documents) -> None:
    """Refuse to let a feed replace rows of an updated file: only one commit can follow a shift."""
    if len(old) and (
        found := session.rows("changes.file_with_updated_rows", old=numbers_table(old))
    ):
        raise InputError(
            f"{found[0][0]} has changed, and --commit-every would lose the fields that `update` "
            "gave to its rows, should they have shifted. Add it without --commit-every"
        )
