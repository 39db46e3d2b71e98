"""The Classify step of `add` and `merge`: comparing documents with stored ones of the same ids.

In this module `stored` and `again` are tables with matching rows: the stored documents whose ids
have come again, and their incoming versions.
"""

from collections.abc import Collection, Sequence
from functools import cache, partial

import numpy as np
import pyarrow as pa

from coocdb.errors import ConflictError, InputError, listed, notify
from coocdb.fields.overlay import LAYERS, Layers, decoded, edit_layers, same_fields, without
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import Flags, Integers, flattened, pc, run_sums, to_numpy, whole
from coocdb.storage.session import Session
from coocdb.storage.statements import Query, Statements
from coocdb.storage.tables.documents import (
    ANALYSIS,
    CONTENT,
    NONE,
    Documents,
    batches,
    find_ids,
    match_ids,
    read,
)
from coocdb.writes.add.baskets import extended
from coocdb.writes.add.labels import LABELS, Provenance, map_distinct
from coocdb.writes.change import Change, differing

TEXT_AND_TOKENS = tuple(name for name in CONTENT if name != "fields")
# What the comparison needs of a stored document, besides its text and tokens.
_LABEL_COLUMNS = tuple(f'"{name}"' for name in LABELS)
BESIDE_CONTENT = ("length", *LAYERS, *_LABEL_COLUMNS)
KEYED = ("id", "source", "text", "tokens")  # the columns that `text_keys` needs
_LISTED_IDS = 100_000  # in a `ConflictError`, from which a feed learns which rows to leave out


class Classifier:
    """Sorts the stored documents whose ids come again into `same` and `changed`.

    It changes no document until `update_skipped` is called. `overriding` names the fields of --set,
    which prevail over what `update` set. With `extend`, incoming baskets are joined to the stored
    ones.
    """

    def __init__(
        self,
        change: Change,
        may_replace: bool,
        extend: SourceOptions | None = None,
        overriding: Collection[str] = (),
        are_baskets: bool = False,
    ) -> None:
        self._change, self._session = change, change.session
        self._may_replace = may_replace or extend is not None
        self._extend, self._overriding, self._are_baskets = extend, overriding, are_baskets
        self.skipped = 0  # how many incoming documents were the same as stored ones
        self.known_files: set[str] = set()  # the files with a row whose place is a stored id
        self.conflict: str | None = None  # the first id that would need --replace
        self._same: list[Documents] = []
        self._changed: list[Documents] = []
        self._last_lines: list[Documents] = []  # changed, but allowed if they have only grown
        self._new_labels: list[pa.Table] = []
        self._overridden: list[tuple[pa.Table, pa.Table]] = []
        self._has_mentioned_analysis = False

    @property
    def same(self) -> Documents:
        return Documents.union(self._same)

    @property
    def changed(self) -> Documents:
        return Documents.union(self._changed)

    def classify(
        self, incoming: pa.Table, incomplete: Sequence[str] = (), stored: pa.Table | None = None
    ) -> tuple[pa.Table, Flags]:
        """Return the incoming documents, and which of them are stored already.

        Given tokens must be word ids, while texts need no tokens yet. The documents with
        `incomplete` ids lack a bad line, and so replace nothing. A caller that has fetched the
        `stored` documents may put digests in place of the texts and tokens of both tables.
        """
        is_skipped = np.zeros(len(incoming), bool)
        if self._change.was_empty or not len(incoming):
            return incoming, is_skipped
        # Equal texts have equal tokens, so tokens are compared only where they were given.
        compared = TEXT_AND_TOKENS if pc.any(incoming["given"]).as_py() else ("text", "given")
        if stored is None:
            columns, first = [*compared, *BESIDE_CONTENT], self._change.first_new
            rows, stored = find_ids(self._session, incoming["id"], columns, first)
        else:
            rows, stored = match_ids(incoming["id"], stored)
        if not len(rows):
            return incoming, is_skipped
        if self._extend:
            incoming = extended(self._session, self._extend, incoming, rows, stored)
        again = incoming if len(rows) == len(incoming) else incoming.take(rows)
        is_same = _same_fields(stored, again, self._same_texts(stored, again, compared))
        self._plan_overrides(stored, again, is_same)
        if incomplete:
            is_same |= to_numpy(pc.is_in(again["id"], pa.array(incomplete)))
        self._record(stored, again, is_same)
        self._plan_labels(stored, again, is_same)
        is_skipped[rows[is_same]] = True
        return incoming, is_skipped

    def former_files(self) -> pa.Table:
        """Return the skipped documents that now come from another source than their stored file.

        The table has their `number` and `length`, and that file's name in `former`.
        """
        empty = pa.schema({"number": "int64", "length": "int32", "former": "str"}).empty_table()
        tables = [table.select(empty.column_names).drop_null() for table in self._new_labels]
        return pa.concat_tables([empty, *tables])

    def update_skipped(self) -> int:
        """Give the same documents their latest source, and the fields of --set.

        Return how many documents show other fields as a result.
        """
        for labels in self._new_labels:
            self._change.set_columns("sources.relabel", labels)
        release, updated = partial(Layers.released, names=self._overriding), 0
        for stored, given in self._overridden:
            updated += self._change.set_fields(stored, edit_layers(stored, release, *given.columns))
        return updated

    def refuse_conflict(self, removed: Documents | None) -> None:
        """Raise an error if an id is stored with other content, and that is not allowed.

        The message says what --replace would do, for which `removed` are the documents that it
        would remove, or None if the input is still being read.
        """
        if self.conflict is None:
            return
        changed = self.changed
        effect = f"at least {len(changed):,}"
        if removed is not None:
            effect = f"{len(changed):,} and remove {len(removed):,}"
        at_stake = numbers_table(Documents.union([changed, removed or NONE]))
        sources = [name for (name,) in self._session.rows("changes.sources_of", numbers=at_stake)]
        remedy = "To keep both, use --id-prefix"
        if self._are_baskets:
            remedy = "To add these rows to the stored baskets, use --extend"
        error = ConflictError(
            f"the id {self.conflict!r} is already stored with other content. "
            f"--replace would overwrite {effect} of the "
            f"documents stored{f' from {listed(sources, 3)}' if sources else ''}. {remedy}"
        )
        certain = changed.without(*self._last_lines)
        error.ids = [
            self.conflict,
            *read(self._session, certain[:_LISTED_IDS], ["id"])["id"].to_pylist(),
        ]
        raise error

    def refuse_edited_last_lines(self) -> None:
        """Raise if the newly stored version of an unfinished last line is not just a longer one."""
        if not len(lines := Documents.union(self._last_lines)):
            return
        rows = self._session.rows("changes.last_lines", successors=successors(self._change, lines))
        for id, has_longer_text, fields, overlay, new_fields in rows:
            old, new = without(decoded(fields), decoded(overlay)), decoded(new_fields)
            values = (
                (str(was), str(new.get(name))) for name, was in old.items() if was is not None
            )
            if not (has_longer_text and all(now.startswith(was) for was, now in values)):
                self.conflict = id
                self.refuse_conflict(NONE)

    def _same_texts(self, stored: pa.Table, again: pa.Table, columns: Sequence[str]) -> Flags:
        """Compare all but the fields. Without --replace, lemmas and syntax may be missing."""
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

    def _record(self, stored: pa.Table, again: pa.Table, is_same: Flags) -> None:
        """Note which documents are the same and which changed, and the first conflict."""
        documents = Documents.of(stored)
        self.skipped += int(is_same.sum())
        self._same.append(documents[is_same])
        self._changed.append(documents[~is_same])
        self.known_files.update(again["source"].filter(again["positional"]).unique().to_pylist())
        if self._may_replace:
            return
        # Without --replace, only the unfinished last line of the same file may change.
        may_grow = to_numpy(stored["unterminated"].fill_null(False))
        may_grow = may_grow & ~differing(stored, again, ["source"])
        self._last_lines.append(documents[may_grow & ~is_same])
        if self.conflict is None and not (is_allowed := is_same | may_grow).all():
            self.conflict = stored["id"][int(is_allowed.argmin())].as_py()

    def _plan_labels(self, stored: pa.Table, again: pa.Table, is_same: Flags) -> None:
        """Plan that each skipped document belongs to the source that gave it last."""
        if not (is_same & differing(stored, again, LABELS)).any():
            return
        rows = _last_rows(stored, is_same)
        before = stored.select(["number", "length", *LABELS]).take(rows)
        after = again.select(LABELS).take(rows)
        was_file = map_distinct(lambda each: Provenance.parse(each).is_path, before["provenance"])
        has_left = differing(before, after, ["source"]) & to_numpy(after["source"].is_valid())
        former = pc.if_else(has_left & to_numpy(was_file), before["source"], None)
        labels = after.append_column("former", former)
        for name in ("number", "length"):
            labels = labels.append_column(name, before[name])
        self._new_labels.append(labels.filter(differing(before, after, LABELS)))

    def _plan_overrides(self, stored: pa.Table, again: pa.Table, is_same: Flags) -> None:
        """Plan that the fields of --set overrule what `update` set on the skipped documents."""
        is_overridden = is_same & to_numpy(stored["overlay"].is_valid())
        if self._overriding and is_overridden.any():
            rows = _last_rows(stored, is_overridden)
            given = again.select(["fields", "meanings"]).take(rows)
            self._overridden.append((stored.select(["number", *LAYERS]).take(rows), given))


def successors(change: Change, old: Documents) -> Query:
    """Return a query that pairs old documents with the newly stored ones of the same ids."""
    return Query("changes.successors", old=numbers_table(old), first=change.first_new)


def find_repeats(change: Change, classifier: Classifier, may_exist: bool, remedy: str) -> Documents:
    """Return the new documents whose id an earlier new one has, or refuse them if the two differ.

    The caller removes those later copies. The search is skipped unless they `may_exist`. `remedy`
    ends the message of a refusal.
    """
    session = change.session

    def refusal(id: pa.Scalar, *sources: pa.Scalar) -> InputError:
        names = dict.fromkeys(each.as_py() for each in sources if each.is_valid)
        places = f", in {' and '.join(map(repr, names))}" if names else ""
        return InputError(
            f"the id {id.as_py()!r} is given twice, with different contents{places}. {remedy}"
        )

    # A stored document that is both the same and changed was given in two versions.
    changed = classifier.changed
    if len(both := changed[changed.among(classifier.same)]):
        raise refusal(read(session, both[:1], ["id"])["id"][0])
    if change.inserted < 2 or not may_exist:
        return NONE
    repeats = session.table("changes.repeated", first=change.first_new)
    first_copies, columns = to_numpy(repeats["first"]), [*CONTENT, *_LABEL_COLUMNS]
    for later in batches(session, Documents.of(repeats), ["id", *columns]):
        wanted = first_copies[np.searchsorted(to_numpy(repeats["number"]), later["number"])]
        distinct, places = np.unique(wanted, return_inverse=True)
        earlier = read(session, Documents.numbered(distinct), columns).take(places)
        is_same = _same_fields(earlier, later, _same(earlier, later, TEXT_AND_TOKENS))
        if not is_same.all():
            at = int(is_same.argmin())
            raise refusal(later["id"][at], earlier["source"][at], later["source"][at])
        # The first copy stays, but it belongs to the source that gave it last.
        rows = _last_rows(earlier, is_same)
        rows = rows[differing(earlier, later, LABELS)[rows]]
        labels = later.select(LABELS).append_column("number", earlier["number"])
        change.set_columns("sources.relabel", labels.take(rows))
    return Documents.of(repeats)


def text_keys(statements: Statements, documents: pa.Table, prefix: str = "") -> pa.Table:
    """Return a hash of each row's text (`text_key`), and of it with its place (`place_key`)."""
    return statements.table("changes.text_keys", documents=documents.select(KEYED), prefix=prefix)


def stored_text_keys(session: Session, documents: Documents, prefix: str = "") -> pa.Table:
    """Return the `text_keys` of one or more stored documents."""
    texts = batches(session, documents, KEYED, "Comparing")
    return pa.concat_tables([text_keys(session, batch, prefix) for batch in texts])


def numbers_table(documents: Documents) -> pa.Table:
    return pa.table({"number": documents.numbers})


def _last_rows(stored: pa.Table, among: Flags) -> Integers:
    """Return the last of the rows `among` for each document, in order of `number`."""
    rows = np.flatnonzero(among)[::-1]
    return rows[np.unique(to_numpy(stored["number"])[rows], return_index=True)[1]]


def _same_fields(stored: pa.Table, again: pa.Table, among: Flags) -> Flags:
    """Tell which of the rows `among` have the same fields, apart from those that `update` set.

    A merged document may have an overlay of its own, whose fields are compared.
    """
    is_same = among.copy()
    rows = np.flatnonzero(among & to_numpy(pc.not_equal(stored["fields"], again["fields"])))
    columns = [
        table[name].take(rows).to_pylist() if name in table.column_names else [None] * len(rows)
        for name in ("fields", "overlay")
        for table in (stored, again)
    ]

    @cache
    def agree(old: str, new: str, old_overlay: str | None, new_overlay: str | None) -> bool:
        return same_fields(old, new, without(decoded(old_overlay), decoded(new_overlay)))

    is_same[rows] = list(map(agree, *columns))
    return is_same


def _lack_analysis(documents: pa.Table) -> Flags:
    lack: Flags = np.all([to_numpy(documents[name].is_null()) for name in ANALYSIS], axis=0)
    return lack


def _same(first: pa.Table, second: pa.Table, columns: Sequence[str]) -> Flags:
    """Tell, row by row, whether two tables agree in all these columns."""
    is_same: Flags = np.all([_equal(whole(first[c]), whole(second[c])) for c in columns], axis=0)
    return is_same


def _equal(first: pa.Array, second: pa.Array) -> Flags:
    """Compare two arrays of values or of lists, element by element. Null equals null."""
    if not pa.types.is_list(first.type):
        both_null = pc.and_(first.is_null(), second.is_null())
        return to_numpy(pc.coalesce(pc.equal(first, second), both_null))
    equal = _equal(first.value_lengths(), second.value_lengths())
    (items, offsets), (others, _) = flattened(first.filter(equal)), flattened(second.filter(equal))
    equal[equal] = run_sums(~_equal(items, others), offsets) == 0
    return equal
