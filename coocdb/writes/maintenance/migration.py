"""Writing a store of format 1 again in the current format.

Nothing but this module and `migration.sql` knows format 1. Only what users gave is read from
it. All that follows from that, such as tokens, counts and views, is made as in any other change.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import Work, count
from coocdb.fields.notation import UNKNOWN_DELIMITER, Notations
from coocdb.fields.profile import FileName, Profile
from coocdb.indexing.stored_vectors import CorpusState, counting_of, save_vectors
from coocdb.matrices.vectors import Vectors
from coocdb.options.access import AccessOptions
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.options.ingest import NotationOptions
from coocdb.runtime.arrays import numbers, run_offsets, spans_of_about, whole
from coocdb.runtime.engine import Sql, identifier, literal
from coocdb.runtime.progress import track
from coocdb.storage.file.lease import attached
from coocdb.storage.file.paths import delete_database
from coocdb.storage.session import Session
from coocdb.storage.statements import Statements
from coocdb.storage.tables.catalog import save_catalog
from coocdb.storage.tables.documents import Documents, batches
from coocdb.text.tokenizer import tokenize
from coocdb.writes.add.fingerprint import Fingerprint
from coocdb.writes.change import Change
from coocdb.writes.maintenance.indexes import create_store

_CSV = re.compile(r"\.(csv|tsv|tab)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_BATCH_TOKENS = 750_000
_BATCH_BYTES = 8 << 20
_WORDS_AT_A_TIME = 1 << 18
# What DuckDB needs to read the old file: at least, for the longest document, and for the index.
_LEAST_MEMORY, _MEMORY_PER_TOKEN, _MEMORY_PER_DOCUMENT = 200 * 10**6, 80, 100


def migrate(old: Session, file: Path, access: AccessOptions) -> None:
    """Write a new `file` from `old`, which is attached for writing, but is left as it is."""
    (store,) = old.table("migration.store").to_pylist()
    indexes = old.rows("migration.indexes")
    documents = Documents.of(old.table("migration.numbers"))
    old.run("connection.limit_memory", size=literal(f"{_memory_for(documents, access)}B"))

    _start_with_users_objects(old, file, indexes)
    with attached(file, write=True, wait=0) as new:
        new.rows("connection.begin_writing")
        create_store(
            new,
            TokenOptions.recorded(json.loads(store["token_options"])),
            {name: CountingOptions(**json.loads(options)) for _, name, options in indexes},
        )
        new.configure(new.catalog, access, writing=True)
        _move_words(old, new, store)
        # The next number stays the same, since it tells how far the vectors lag behind.
        first = new.catalog.next_document = store["next_document"] - len(documents)
        has_new_tokens = _move_documents(old, new, documents)
        for digest, number in old.rows("migration.calls"):
            place = int(np.searchsorted(documents.numbers, number))
            new.run("id_policy.insert_call", digest=digest, document=first + place)
        for name in ("identity", "is_copy", "revision", "removed_tokens"):
            setattr(new.catalog, name, store[name])
        if has_new_tokens:
            _digest_calls_again(new)
            new.catalog.revision += 1  # which makes the vectors stale
            new.run("lexicon.prune")
        save_catalog(new, new.catalog)
        if ("_embedding",) in old.rows("catalog.tables"):
            _move_vectors(old, new)
        new.rows("connection.commit")
        new.run("connection.checkpoint")
    if old.path:
        with suppress(OSError):  # what a `compact` of that format left when it was killed
            delete_database(old.path.with_name(f".{old.path.name}.compacting"))


def _memory_for(documents: Documents, access: AccessOptions) -> int:
    longest = int(documents.lengths.max(initial=0))
    needed = _LEAST_MEMORY + _MEMORY_PER_TOKEN * longest + _MEMORY_PER_DOCUMENT * len(documents)
    return max(needed, access.memory_bytes // 8)


def _start_with_users_objects(old: Statements, file: Path, indexes: list[tuple[Any, ...]]) -> None:
    """Create the file, with any tables, views and macros that other DuckDB clients added."""
    old.run("copying.attach_copy", path=literal(os.fspath(file)))
    old.run("migration.copy_definitions")
    for number, name, _ in indexes:
        old.run("migration.drop_index", schema=identifier(name), number=Sql(number))
    old.run("migration.drop_store")
    for schema, table, columns in old.rows("migration.users_tables"):
        name = Sql(f"{identifier(schema)}.{identifier(table)}")
        old.run("migration.copy_rows", table=name, columns=Sql(", ".join(map(identifier, columns))))
    old.run("migration.detach_copy")


def _move_words(old: Statements, new: Session, store: dict[str, Any]) -> None:
    """Words keep their ids, from which the digests of calls were made."""
    for words in old.batches("migration.words", _WORDS_AT_A_TIME):
        new.run("lexicon.insert", rows=pa.Table.from_batches([words]))
    new.catalog.next_word = store["next_word"]


def _move_documents(old: Statements, new: Session, documents: Documents) -> bool:
    """Returns whether today's rules gave any text other tokens."""
    change, has_new_tokens = Change(new), False

    def work() -> Iterator[Work]:
        nonlocal has_new_tokens
        for batch in track(_batches(old, documents), "Upgrading", len(documents), len):
            tokens = _tokens_today(batch, change)
            has_new_tokens |= not tokens.equals(whole(batch["tokens"]).cast(tokens.type))
            batch = batch.drop_columns("tokens").append_column("tokens", tokens)
            change.insert(batch)
            yield batch, change.rules()

    old.run("migration.begin_fetching")
    count(work(), change.counters, new.resources)
    old.rows("connection.rollback")
    _settle(change)
    change.finish()
    return has_new_tokens


def _tokens_today(batch: pa.Table, change: Change) -> pa.Array:
    """Only the rules for finding words have changed, and supplied tokens stay as they are."""
    stored, options = whole(batch["tokens"]), change.session.catalog.token_options
    is_text = ~numbers(batch["given"])
    if not (options.finds_words and is_text.any()):
        return stored
    found = tokenize(whole(batch["text"].filter(is_text)), options)
    tokens = change.lexicon.encode(found.words, found.documents)
    places = np.where(is_text, len(stored) + np.cumsum(is_text) - 1, np.arange(len(stored)))
    return pa.concat_arrays([stored.cast(tokens.type), tokens]).take(places)


def _digest_calls_again(new: Session) -> None:
    """A call that is run again has today's tokens, and so must the digest that recognises it."""
    stored = new.table("migration.documents_of_calls").combine_chunks()

    def parts() -> Iterator[tuple[int, pa.Table]]:
        for batch in batches(new, Documents.of(stored), ["tokens", "text", "fields"]):
            places = np.searchsorted(numbers(stored["number"]), numbers(batch["number"]))
            calls = numbers(stored["call"])[places]
            for start, stop in pairwise(run_offsets(calls).tolist()):
                yield int(calls[start]), batch[start:stop]

    digests = {}
    for call, its_parts in groupby(parts(), lambda part: part[0]):
        fingerprint = Fingerprint()
        for _, documents in its_parts:
            fingerprint.update(documents)
        digests[call] = fingerprint.digest
    if digests:
        calls = pa.table({"digest": list(digests.values()), "document": list(digests)})
        new.run("migration.insert_calls", calls=calls)


def _settle(change: Change) -> None:
    """Format 1 kept dates and numbers as text, and did not record how files were delimited."""
    notations, stored = Notations(NotationOptions()), change.session.table("migration.files")
    tables = filter(None, map(_CSV.search, stored["file"].unique().to_pylist()))
    delimiters: dict[FileName, str] = {
        t.string: UNKNOWN_DELIMITER if t[1].lower() == "csv" else "\t" for t in tables
    }
    done = 0
    for batch in batches(change.session, Documents.of(stored), ["fields"]):
        files = stored["file"][done : (done := done + len(batch))]
        notations.observe(Profile.of(batch["fields"], files), delimiters)
    if notations.with_written_values():
        change.settle(notations, Documents.of(stored), stored["file"])


def _batches(old: Statements, documents: Documents) -> Iterator[pa.Table]:
    """Format 1 records no sizes but those of the tokens, so each batch is sized by the last."""
    rows = 1
    for span in spans_of_about(_BATCH_TOKENS, documents.lengths + 5):
        waiting = documents.numbers[span]
        while len(waiting):
            wanted, waiting = waiting[:rows], waiting[rows:]
            listed = Sql(", ".join(map(str, wanted.tolist())))
            batch = old.table("migration.documents", numbers=listed)
            rows = max(1, min(2 * rows, len(batch) * _BATCH_BYTES // batch.nbytes))
            yield batch.sort_by("number").drop_columns("number")


def _move_vectors(old: Statements, new: Session) -> None:
    ((made_at, singular_values, settings, *state),) = old.rows("migration.embedding")
    table = old.table("migration.vectors")
    array = numbers(whole(table["vector"]).flatten()).reshape(len(table), len(singular_values))
    vectors = Vectors(array, table["word"].to_pylist(), singular_values, json.loads(settings))
    # Options that came later are at their defaults, so that `embed` still refreshes these.
    vectors.settings |= {"counting": counting_of(vectors).as_json(), "hide": None}
    vectors.settings["tokens"] = dict(vars(new.catalog.token_options))  # with a standard language
    save_vectors(new, vectors, CorpusState(*state))
    new.run("migration.keep_made_at", made_at=made_at)
