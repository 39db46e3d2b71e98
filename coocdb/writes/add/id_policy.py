"""The rules for ids: which incoming documents are added, skipped, replaced or refused."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from coocdb.errors import ConflictError, InputError, listed, notify
from coocdb.fields.overlay import LAYERS, same_fields, source_fields
from coocdb.fields.profile import Profile
from coocdb.options.ingest import SourceOptions
from coocdb.reports import Report
from coocdb.runtime.arrays import Flags, Integers, flattened, numbers, pc, run_sums, whole
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import (
    ANALYSIS,
    CONTENT,
    NONE,
    Documents,
    batches,
    perhaps_with_ids,
    read,
)
from coocdb.writes.add.baskets import extended
from coocdb.writes.add.provenance import WHEREABOUTS, follow_sources
from coocdb.writes.add.stored_files import Locations
from coocdb.writes.change import Change
from coocdb.writes.edit.overlays import carry_over, reconcile

_TEXT_AND_TOKENS = tuple(name for name in CONTENT if name != "fields")
# What the rules look at in a stored document, besides its text and tokens.
BESIDE_CONTENT = ("length", *LAYERS, *(f'"{name}"' for name in WHEREABOUTS))


class IdPolicy:
    """Applies the rules to the documents of one call, and keeps its `report`.

    A call that is refused still runs to its end, so that it can say what --replace would do.
    `overriding` are the fields of --set, which prevail over what `update` set.
    """

    repeat_remedy = "Give each document its own id, or name another field with --id-field"

    def __init__(
        self,
        change: Change,
        replace: bool,
        extend: SourceOptions | None = None,
        overriding: Collection[str] = (),
    ) -> None:
        """With `extend`, baskets that were read under those options join the stored ones."""
        self.change, self._session = change, change.session
        self.first_new = change.first_new  # earlier, where a feed has committed part of the call
        self._may_replace, self._extend, self._overriding = replace or extend, extend, overriding
        self.report = Report()
        self.may_have_repeats = True  # unless the caller knows that it gives no id twice
        self.locations = Locations(change.session)
        self._skipped: list[Documents] = []
        self._replaced: list[Documents] = []
        self._withdrawn: list[Documents] = []
        self._perhaps_grown: list[Documents] = []
        self._refused_id: str | None = None
        self._has_mentioned_analysis = False

    @property
    def is_refused(self) -> bool:
        return self._refused_id is not None

    @property
    def skipped(self) -> Documents:
        """The stored documents that were given again."""
        return Documents.union(self._skipped)

    @property
    def replaced(self) -> Documents:
        """The stored documents whose ids were given other content."""
        return Documents.union(self._replaced)

    @property
    def withdrawn(self) -> Documents:
        """The documents that this call stored and took back."""
        return Documents.union(self._withdrawn)

    def sift(
        self, incoming: pa.Table, incomplete: Sequence[str] = (), stored: pa.Table | None = None
    ) -> tuple[pa.Table, pa.Table]:
        """The documents to store, and those to skip. Only given tokens need to be ids yet.

        The documents with `incomplete` ids were not wholly read, and so replace nothing. A caller
        that has the `stored` documents with these ids may have digests for the content of both.
        """
        if self.change.was_empty or not len(incoming):
            return incoming, incoming.slice(0, 0)
        incoming, is_skipped = self._compare_with_stored(incoming, incomplete, stored)
        self.report.skipped += int(is_skipped.sum())
        if not is_skipped.any():
            return incoming, incoming.slice(0, 0)
        if is_skipped.all():
            return incoming.slice(0, 0), incoming
        return incoming.filter(~is_skipped), incoming.filter(is_skipped)

    def store(self, documents: pa.Table, profile: Profile | None = None) -> None:
        """Store sifted documents whose tokens are ids."""
        if len(documents):
            self.change.insert(documents, profile)
            self.report.added += len(documents)

    def note_repeated(self, stored: pa.Table, is_same: Flags) -> None:
        """Note stored documents whose ids came again, with the same content or with other."""
        documents = Documents.of(stored)
        self._skipped.append(documents[is_same])
        self._replaced.append(documents[~is_same])
        if not (is_same.all() or self._may_replace or self.is_refused):
            may_grow = documents.among(self._unterminated)
            self._perhaps_grown.append(documents[may_grow & ~is_same])
            if not (is_allowed := is_same | may_grow).all():
                self._refused_id = stored["id"][int(is_allowed.argmin())].as_py()

    def check_last_lines(self) -> None:
        """An unterminated last line may be replaced by a longer one, but by nothing else."""
        lines, self._perhaps_grown = Documents.union(self._perhaps_grown), []
        if len(lines) and not self.is_refused:
            wanted = pa.table({"number": lines.numbers})
            found = self._session.rows("id_policy.last_lines", numbers=wanted, first=self.first_new)
            edited = (
                id for id, has_grown, *both in found if not (has_grown and same_fields(*both))
            )
            self._refused_id = next(edited, None)

    def withdraw(self, incoming: Documents, instead: Documents) -> None:
        """Take back documents that this call stored, and keep older ones instead."""
        self._withdrawn.append(incoming)
        replaced = self.replaced
        self._replaced = [replaced[~replaced.among(instead)]]

    def finish(self, missing: Documents = NONE, are_baskets: bool = False) -> Documents:
        """The documents to take out: replaced, given twice, or `missing` from their source."""
        replaced = self.replaced
        self.check_last_lines()
        if self.is_refused:
            raise self.refusal(missing, are_baskets)
        if (is_both := replaced.among(self.skipped)).any():
            raise self._two_contents(read(self._session, replaced[is_both][:1], ["id"])["id"][0])
        withdrawn, repeats = self.withdrawn, self._repeats()
        repeats = repeats[~repeats.among(withdrawn)]
        old, unused = Documents.union([replaced, missing]), Documents.union([repeats, withdrawn])
        self.report.updates_dropped = carry_over(
            self.change, old, unused, self.first_new, self._overriding
        )
        self.report.added -= len(replaced) + len(repeats) + len(withdrawn)
        self.report.skipped += len(repeats)
        self.report.replaced += len(replaced)
        self.report.removed += len(missing)
        return Documents.union([old, unused])

    def refusal(self, missing: Documents | None, are_baskets: bool) -> InputError:
        """What is `missing` is None where the source was not read to its end."""
        replaced = self.replaced
        effect = f"at least {len(replaced):,}"
        if missing is not None:
            effect = f"{len(replaced):,} and remove {len(missing):,}"
        at_stake = pa.table({"number": Documents.union([replaced, missing or NONE]).numbers})
        sources = [name for (name,) in self._session.rows("id_policy.sources_of", numbers=at_stake)]
        remedy = "To add these rows to the stored baskets, use --extend"
        return ConflictError(
            f"the id {self._refused_id!r} is already stored with other content. "
            f"--replace would overwrite {effect} of the "
            f"documents stored{f' from {listed(sources, 3)}' if sources else ''}. "
            + (remedy if are_baskets else "To keep both, use --id-prefix")
        )

    @cached_property
    def _unterminated(self) -> Documents:
        return Documents.of(self._session.table("id_policy.unterminated", first=self.first_new))

    def _compare_with_stored(
        self, incoming: pa.Table, incomplete: Sequence[str], stored: pa.Table | None
    ) -> tuple[pa.Table, Flags]:
        is_skipped = np.zeros(len(incoming), bool)
        # A text decides its tokens.
        texts = _TEXT_AND_TOKENS if pc.any(incoming["given"]).as_py() else ("text", "given")
        if stored is None:
            columns = [*texts, *BESIDE_CONTENT]
            rows, stored = find_ids(self._session, incoming["id"], columns, self.change.first_new)
        else:
            rows, stored = _with_ids(incoming["id"], stored)
        if not len(rows):
            return incoming, is_skipped
        if self._extend:
            earlier = stored.select(["id", "tokens"]).append_column("fields", source_fields(stored))
            incoming = extended(self._session, self._extend, incoming, rows, earlier)
        again = incoming if len(rows) == len(incoming) else incoming.take(rows)
        is_same = self._have_same_fields(again, stored, self._same_but_fields(again, stored, texts))
        if incomplete:
            is_same |= numbers(pc.is_in(again["id"], pa.array(incomplete)))
        self.note_repeated(stored, is_same)
        moved = follow_sources(self.change, self.locations, stored, again, is_same)
        self.report.moved += moved
        self.report.skipped -= moved
        is_skipped[rows[is_same]] = True
        return incoming, is_skipped

    def _same_but_fields(self, again: pa.Table, stored: pa.Table, columns: Sequence[str]) -> Flags:
        """A treebank that was stored without its lemmas and syntax, as in format 1, is no other."""
        is_same = _same(again, stored, columns)
        if self._may_replace or is_same.all() or ANALYSIS[0] not in columns:
            return is_same
        is_bare = _lack_analysis(stored)
        is_alike = _same(again, stored, [name for name in columns if name not in ANALYSIS])
        if (is_alike & is_bare & ~is_same).any() and not self._has_mentioned_analysis:
            self._has_mentioned_analysis = True
            notify(
                "some of these documents are already stored without their lemmas, heads and "
                "relations, and are skipped. To take those in, use --replace"
            )
        return is_same | (is_alike & (is_bare | _lack_analysis(again)))

    def _have_same_fields(self, again: pa.Table, stored: pa.Table, among: Flags) -> Flags:
        """Which of some documents came with the fields that their source gave before."""
        is_same = _same_fields(again["fields"], source_fields(stored), among)
        in_doubt = among & numbers(stored["overlay"].is_valid())
        if len(rows := np.flatnonzero(in_doubt if self._overriding else in_doubt & ~is_same)):
            is_same[rows], updated = reconcile(
                self.change, stored.take(rows), again.take(rows), self._overriding
            )
            self.report.updated += updated
        return is_same

    def _repeats(self) -> Documents:
        """The later copies of documents that this call gave more than once."""
        if self.report.added < 2 or not self.may_have_repeats:
            return NONE
        session = self._session
        repeats = session.table("id_policy.repeated", first=self.change.first_new)
        first_copies = numbers(repeats["first"])
        for later in batches(session, Documents.of(repeats), ["id", *CONTENT]):
            wanted = first_copies[np.searchsorted(numbers(repeats["number"]), later["number"])]
            distinct, places = np.unique(wanted, return_inverse=True)
            earlier = read(session, Documents(distinct, np.zeros_like(distinct)), CONTENT)
            if not (is_same := _same_content(later, earlier.take(places))).all():
                raise self._two_contents(later["id"][int(is_same.argmin())])
        return Documents.of(repeats)

    def _two_contents(self, id: pa.Scalar) -> InputError:
        return InputError(
            f"the id {id.as_py()!r} is given twice, with different contents. " + self.repeat_remedy
        )


def find_ids(
    session: Session, ids: pa.ChunkedArray, columns: Sequence[str], before: int
) -> tuple[Integers, pa.Table]:
    """The positions of the ids that are stored under numbers `before` one, and their documents."""
    return _with_ids(ids, read(session, perhaps_with_ids(session, ids, before), ["id", *columns]))


def _with_ids(ids: pa.ChunkedArray, stored: pa.Table) -> tuple[Integers, pa.Table]:
    if stored["id"].equals(pa.chunked_array([whole(ids)])):  # as when a file is added again
        return np.arange(len(ids)), stored
    places = pc.index_in(ids, stored["id"])
    return np.flatnonzero(numbers(places.is_valid())), stored.take(places.drop_null())


def _lack_analysis(documents: pa.Table) -> Flags:
    lack: Flags = np.all([numbers(documents[name].is_null()) for name in ANALYSIS], axis=0)
    return lack


def _same_content(first: pa.Table, second: pa.Table) -> Flags:
    """Row by row, whether two tables hold the same documents."""
    return _same_fields(first["fields"], second["fields"], _same(first, second, _TEXT_AND_TOKENS))


def _same(first: pa.Table, second: pa.Table, columns: Sequence[str]) -> Flags:
    is_same: Flags = np.all([_equal(whole(first[c]), whole(second[c])) for c in columns], axis=0)
    return is_same


def _same_fields(first: pa.ChunkedArray, second: pa.ChunkedArray, among: Flags) -> Flags:
    is_same = among.copy()
    for row in np.flatnonzero(among & numbers(pc.not_equal(first, second))).tolist():
        is_same[row] = same_fields(first[row].as_py(), second[row].as_py())
    return is_same


def _equal(first: pa.Array, second: pa.Array) -> Flags:
    """Element by element, with null equal to null."""
    if not pa.types.is_list(first.type):
        both_null = pc.and_(first.is_null(), second.is_null())
        return numbers(pc.coalesce(pc.equal(first, second), both_null))
    equal = _equal(first.value_lengths(), second.value_lengths())
    (items, offsets), (others, _) = flattened(first.filter(equal)), flattened(second.filter(equal))
    equal[equal] = run_sums(~_equal(items, others), offsets) == 0
    return equal
