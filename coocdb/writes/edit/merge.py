"""`merge`: adding other stores' documents, with the tokens and counts that those already have.

The documents are classified and stored as in an `add`, but nothing is tokenised. Their tokens and
cells only have to be renumbered, since each store has its own word ids.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import IndexCounter, Work, add_cells, count
from coocdb.errors import OptionError, notify
from coocdb.indexing.terms import index_counted_alike
from coocdb.options.index import differences
from coocdb.reports import Report
from coocdb.runtime.arrays import Integers, as_lists, flattened, pc, to_numpy
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import MAIN, Index
from coocdb.storage.tables.counts import stored_cells
from coocdb.storage.tables.documents import CONTENT, NONE, Documents, batches
from coocdb.storage.tables.word_cache import UNKNOWN
from coocdb.storage.user_sql.slices import matching
from coocdb.text.segments import END_COLUMNS, with_ends
from coocdb.writes.add.classify import Classifier, find_repeats
from coocdb.writes.add.labels import as_merged
from coocdb.writes.add.parsing import settle_from
from coocdb.writes.add.sources import as_table, stored_files
from coocdb.writes.change import Change
from coocdb.writes.edit.overlays import carry_over

_COPIED = (
    "id",
    "source",
    "added_at",
    '"positional"',
    "unterminated",
    "provenance",
    "meanings",
    "overlay",
    *CONTENT,
    *END_COLUMNS.values(),
)


def merge(
    session: Session,
    others: Sequence[AbstractContextManager[Session]],
    replace: bool,
    id_prefix: str,
) -> Report:
    """Add the documents of other stores, which are opened one at a time."""
    change = Change(session)
    classifier = Classifier(change, replace)
    for opening in others:
        with opening as other:
            ours, theirs = session.catalog.token_options, other.catalog.token_options
            if difference := differences(ours, theirs):
                raise OptionError(
                    f"cannot merge {other.place}, which has other tokens: "
                    f"{session.place} was created with {difference}"
                )
            _warn_of_baskets(session, other)
            files = stored_files(other, "all", prefix="")
            files = [file._replace(prefix=id_prefix + file.prefix) for file in files]
            session.run("sources.add_missing", files=as_table(files))
            _merge_store(change, classifier, other, id_prefix)
    classifier.refuse_conflict(NONE)
    classifier.refuse_edited_last_lines()
    remedy = "Merge these stores one at a time, or with an --id-prefix each"
    replaced, repeats = classifier.changed, find_repeats(change, classifier, True, remedy)
    classifier.update_skipped()
    dropped = carry_over(change, replaced, NONE, repeats)
    change.remove(Documents.union([replaced, repeats]))
    change.finish()
    return Report(
        added=change.inserted - len(replaced) - len(repeats),
        skipped=classifier.skipped + len(repeats),
        replaced=len(replaced),
        updates_dropped=dropped,
    )


def _warn_of_baskets(session: Session, other: Session) -> None:
    ours, theirs = (each.catalog.index(MAIN).options for each in (session, other))
    if theirs.context == "document" and not ours.counts_units:
        notify(
            f"{other.place} counts whole documents, but this store counts in a window. "
            "That means nothing for baskets, whose items have no order"
        )


def _merge_store(change: Change, classifier: Classifier, other: Session, id_prefix: str) -> None:
    """Store another store's new documents, and count them into each index.

    Where the other store has an index that counts alike, its counts are reused, less those of the
    documents that are skipped. For any other index, the new documents are counted from their
    tokens.
    """
    resources = change.session.resources
    new_ids = _enter_words(change, other)
    alike = [index_counted_alike(change.session, index.options, other) for index in change.indexes]
    reused = [at for at, theirs in enumerate(alike) if theirs]
    recounted = [at for at, theirs in enumerate(alike) if not theirs]

    catalog = change.session.catalog
    had_documents = catalog.documents > 0

    def work() -> Iterator[Work]:
        for batch in batches(other, matching(other), _COPIED, "Merging"):
            tokens, offsets = flattened(batch["tokens"])
            incoming = (
                batch.drop_columns(["number", "id", "tokens", "provenance"])
                .append_column("provenance", as_merged(batch["provenance"], id_prefix))
                .append_column("id", pc.binary_join_element_wise(id_prefix, batch["id"], ""))
                .append_column("tokens", as_lists(new_ids.take(to_numpy(tokens)), offsets))
            )
            incoming = with_ends(incoming, catalog.segments, catalog.token_options)
            if had_documents:
                settle_from(change, incoming)
            incoming, is_skipped = classifier.classify(incoming)
            stored, skipped = incoming.filter(~is_skipped), incoming.filter(is_skipped)
            if len(stored):
                change.insert(stored)
            rules = change.rules()
            if len(skipped) and reused:  # both stores have counted these
                overlap = [(skipped, [rules[at] for at in reused])]
                count(overlap, [change.counters[at] for at in reused], resources, sign=-1)
            yield stored, [rules[at] for at in recounted]

    count(work(), [change.counters[at] for at in recounted], resources)
    for theirs, counter in zip(alike, change.counters, strict=True):
        if theirs:
            _take_counts(other, theirs, counter, new_ids)


def _enter_words(change: Change, other: Session) -> Integers:
    """Enter the words of another store's documents, and return the new id for each of its ids."""
    new_ids = np.full(other.catalog.next_word, UNKNOWN, np.int32)
    has_terms = any(index.options.makes_terms for index in other.catalog.indexes)
    may_have_unused = other.catalog.removed_tokens or has_terms
    words = other.table("lexicon.in_use" if may_have_unused else "lexicon.all")
    for batch in words.to_batches(1 << 18):
        new_ids[to_numpy(batch["id"])] = change.lexicon.enter(batch["word"])
    return new_ids


def _take_counts(other: Session, index: Index, counter: IndexCounter, new_ids: Integers) -> None:
    words = other.table("index.words", index=index.key)
    counter.add_words(words.set_column(0, "id", pa.array(new_ids[to_numpy(words["id"])])))
    counter.units += index.units
    renumber = partial(_renumbered, new_ids=new_ids, symmetric=index.options.symmetric)
    add_cells(counter.pairs, stored_cells(other, index), renumber)


def _renumbered(
    rows: Integers, columns: Integers, counts: Integers, new_ids: Integers, symmetric: bool
) -> tuple[Integers, Integers, Integers]:
    rows, columns = new_ids.take(rows), new_ids.take(columns)
    if symmetric:  # only the cells on and below the diagonal are stored
        rows, columns = np.maximum(rows, columns), np.minimum(rows, columns)
    return rows, columns, counts
