"""Upgrading a store of format 1 or 2, by writing its contents into a new store.

The new store starts out as any other, so it has today's schema by construction. It then gets what
users gave to the old one: options, documents, vectors, and their own tables and views. What follows
from those, such as the counts and the typed columns, is computed as in any other change.

Only this module, `format_1.py` and `migration.sql` know the old formats. A change of format needs a
step in `_options`, or in `_move_contents` for the documents and the tables that refer to them.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import Work, count
from coocdb.errors import StoreError
from coocdb.indexing.stored_vectors import CorpusState, counting_of, save_vectors
from coocdb.indexing.terms import TermTables
from coocdb.options.access import AccessOptions
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.results.vectors import Vectors
from coocdb.runtime.arrays import run_offsets, spans_of_about, to_numpy, whole
from coocdb.runtime.engine import Sql, identifier, literal
from coocdb.runtime.progress import track
from coocdb.sources.files.listing import home_of, source_name, source_path
from coocdb.storage.file.attachment import attached
from coocdb.storage.parquet import parts, stored_parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import save_catalog
from coocdb.storage.tables.counts import create_store
from coocdb.storage.tables.documents import Documents, batches
from coocdb.storage.tables.lexicon import Lexicon
from coocdb.text.segments import with_ends
from coocdb.writes.add.executor import CallDigest
from coocdb.writes.add.sources import StoredFile, as_table
from coocdb.writes.change import Change
from coocdb.writes.maintenance.format_1 import Format1

_BATCH_BYTES = 8 << 20
_ROWS_AT_A_TIME = 1 << 18
# DuckDB needs this much to read the old file: a base, and more for the longest document's tokens
# and for each document.
_LEAST_MEMORY, _MEMORY_PER_TOKEN, _MEMORY_PER_DOCUMENT = 200 * 10**6, 80, 100


@dataclass(frozen=True)
class OldStore:
    """The store that is being upgraded."""

    session: Session
    path: Path  # of the store itself, while the session may have a copy of it
    record: dict[str, Any]  # the row of its table `_store`
    tables: set[str]
    documents: Documents

    @property
    def version(self) -> int:
        return int(self.record["format_version"])

    def new_number(self, number: int) -> int:
        """Return the new number of a document or, if that was removed, of the next one.

        The new numbers have no gaps, and end where the old ones did: the next free number tells
        how far the vectors lag behind the documents.
        """
        later = len(self.documents) - int(np.searchsorted(self.documents.numbers, number))
        return int(self.record["next_document"]) - later


def migrate(session: Session, file: Path, access: AccessOptions, store: Path) -> list[Part]:
    """Write the upgraded store to the new `file`, which takes in the documents of any parts.

    `session` has the old `store`, or a copy of its file, attached for writing. It is left as it
    is. Return the old parts, which the caller deletes once `file` has taken the store's place.
    """
    tables = {name for (name,) in session.rows("catalog.tables")}
    old_parts = _open_parts(session, store) if "_part" in tables else []
    (record,) = session.table("catalog.store").to_pylist()
    old = OldStore(session, store, record, tables, Documents.of(session.table("migration.numbers")))
    session.run("connection.limit_memory", size=literal(f"{_memory_for(old.documents, access)}B"))

    _copy_users_objects(session, file)
    with attached(file, write=True, wait=0) as new:
        new.rows("connection.begin_writing")
        create_store(new, *_options(old))
        new.configure(new.catalog, access, writing=True)
        _move_contents(old, new)
        new.rows("connection.commit")
        new.run("connection.checkpoint")
    return old_parts


def _options(old: OldStore) -> tuple[TokenOptions, dict[str, CountingOptions]]:
    """Return the token options, and the counting options of each index by its name."""
    indexes = old.session.rows("migration.indexes")
    return (
        TokenOptions.recorded(json.loads(old.record["token_options"])),
        {name: CountingOptions(**json.loads(options)) for name, options in indexes},
    )


def _move_contents(old: OldStore, new: Session) -> None:
    """Fill the new store with the words, documents, sources and vectors of the old one."""
    catalog = new.catalog
    catalog.next_word, catalog.next_document = old.record["next_word"], old.new_number(0)
    # The words keep their ids, and the stems, lemmas and phrases that they became.
    for table in sorted(old.tables & {"_word", "_mapped", "_listed"}):
        _copy_table(old, new, table)
    tables = TermTables(Lexicon(new))
    for index in catalog.indexes:  # in which a stopword such as `e-mail` had no effect
        tables.store_folded_readings(index.options)

    change = Change(new)
    format_1 = Format1(old.session, change) if old.version == 1 else None
    old_batches = format_1.batches(old.documents) if format_1 else _batches(old)

    def work() -> Iterator[Work]:
        for batch in track(old_batches, "Upgrading", len(old.documents), len):
            # No old format stored the ends of sentences, so they are found now.
            documents = with_ends(
                batch.drop_columns("number"), catalog.segments, catalog.token_options
            )
            change.insert(documents)
            yield documents, change.rules()

    count(work(), change.counters, new.resources)
    if format_1:
        format_1.parse_fields()
    change.finish()

    # It is still the same store, so its copies and vectors must be as current as they were.
    for name in ("identity", "is_copy", "revision", "fields_revision", "removed_tokens"):
        setattr(catalog, name, old.record.get(name, 0))
    _record_calls(old, new)
    _record_sources(old, new)
    if format_1:
        format_1.finish()
    save_catalog(new, catalog)
    if "_embedding" in old.tables:
        _move_vectors(old, new)


def _batches(old: OldStore) -> Iterator[pa.Table]:
    """Read the documents of format 2 in order, with all their columns."""
    sizes = to_numpy(old.session.table("migration.sizes")["size"])
    for span in spans_of_about(_BATCH_BYTES, sizes):
        first, last = old.documents.numbers[span][[0, -1]].tolist()
        yield old.session.table("migration.documents", first=first, last=last).sort_by("number")


def _record_calls(old: OldStore, new: Session) -> None:
    """Fill the table `_call`, by which `add` notices that documents without ids come again.

    The old digests were made in another way, so each call's documents are digested again.
    """
    firsts = [old.new_number(number) for (number,) in old.session.rows("migration.calls")]
    calls = pa.table({"document": pa.array(firsts, pa.int64())})
    stored = new.table("migration.documents_of_calls", calls=calls).combine_chunks()
    digests: dict[int, CallDigest] = defaultdict(CallDigest)
    for batch in batches(new, Documents.of(stored), ["tokens", "text", "fields"]):
        places = np.searchsorted(to_numpy(stored["number"]), to_numpy(batch["number"]))
        owners = to_numpy(stored["call"])[places]
        for start, stop in pairwise(run_offsets(owners).tolist()):
            digests[int(owners[start])].update(batch[start:stop])
    if digests:
        results = [digest.result() for digest in digests.values()]
        new.run(
            "migration.insert_calls", calls=pa.table({"digest": results, "document": [*digests]})
        )


def _record_sources(old: OldStore, new: Session) -> None:
    """Fill the table of sources with the files that the documents came from.

    No old format recorded a file's path. It is looked for beside the store, and then in the
    folders that the store and those merged into it have lain in.

    Nor did they tell an upload from a file beside the store. So if not even the first part of a
    file's name is found, its documents are marked as of unrecorded origin, and --sync leaves them.
    """
    folders, sheets = [source_name(home_of(old.path), "")], {}
    if old.version == 2:
        folders += [path for (path,) in old.session.rows("migration.folders")]
        rows = old.session.rows("migration.rows", table=Sql("_sheet"))
        sheets = {(name, prefix): sheet for prefix, name, sheet in rows}

    def paths_of(name: str) -> list[str]:
        return [source_path(name, source_path(folder, "")) for folder in folders]

    files, not_found = [], []
    for name, prefix, suffix, sheet, link, opening in new.rows("migration.sources"):
        paths = paths_of(name)
        path = source_name(next(filter(os.path.exists, paths), paths[0]), "")
        sheet = sheet or suffix[1:] or sheets.get((name, prefix), "")
        files.append(StoredFile(name, prefix, suffix, sheet, path, link, opening))
        if not any(map(os.path.exists, paths_of(name.partition("/")[0]))):
            not_found.append(files[-1])
    new.run("sources.add_missing", files=as_table(files))
    new.run("migration.forget_origins", files=as_table(not_found))


def _copy_table(old: OldStore, new: Session, table: str) -> None:
    """Copy a table whose columns have not changed."""
    for rows in old.session.batches("migration.rows", _ROWS_AT_A_TIME, table=Sql(table)):
        new.run("migration.insert_rows", table=Sql(table), rows=pa.Table.from_batches([rows]))


def _move_vectors(old: OldStore, new: Session) -> None:
    ((made_at, singular_values, settings, *state),) = old.session.rows("migration.embedding")
    table = old.session.table("migration.vectors")
    array = to_numpy(whole(table["vector"]).flatten()).reshape(len(table), len(singular_values))
    vectors = Vectors(array, table["word"].to_pylist(), singular_values, json.loads(settings))
    # `embed` refreshes vectors only if their settings are complete, so later options are filled in.
    vectors.settings.setdefault("hide", None)
    vectors.settings["counting"] = counting_of(vectors).as_json()
    vectors.settings["tokens"] = new.catalog.token_options.as_json()
    save_vectors(new, vectors, CorpusState(*state))
    new.run("migration.keep_made_at", made_at=made_at)


def _open_parts(session: Session, store: Path) -> list[Part]:
    """Point the old views to the parts beside the store, and return the list of those parts.

    The parts of documents are verified first, since damage could not be noticed after the upgrade.
    """
    folder = parts.folder_of(store)
    listed = [Part(*row) for row in session.rows("migration.rows", table=Sql("_part"))]
    for part in (part for part in listed if part.index is None and not part.is_retired):
        path = folder / part.name
        if not path.is_file() or parts.checksum(path) != part.checksum:
            raise StoreError(
                f"cannot upgrade {store}: its part {path} is missing or has been altered. "
                "Move the folder of parts along with the store, or restore it from a backup"
            )
    session.rows("parts.locate", folder=stored_parts.as_pattern(folder))
    return listed


def _memory_for(documents: Documents, access: AccessOptions) -> int:
    """Return the bytes of memory that DuckDB gets for reading the old file."""
    longest = int(documents.lengths.max(initial=0))
    needed = _LEAST_MEMORY + _MEMORY_PER_TOKEN * longest + _MEMORY_PER_DOCUMENT * len(documents)
    return max(needed, access.memory_bytes // 8)


def _copy_users_objects(old: Session, file: Path) -> None:
    """Create `file` with the tables, views and macros that other DuckDB clients added.

    DuckDB can copy only all the definitions of a database, so coocdb's own are dropped again.
    """
    old.run("copying.attach_copy", path=literal(os.fspath(file)))
    old.run("migration.copy_definitions")
    for kind, schema, name in old.rows("migration.own_objects"):
        old.run("migration.drop", kind=Sql(kind), name=_qualified(schema, name))
    for schema, table, columns in old.rows("migration.users_tables"):
        listed = Sql(", ".join(map(identifier, columns)))
        old.run("migration.copy_rows", table=_qualified(schema, table), columns=listed)
    old.run("migration.detach_copy")


def _qualified(schema: str, name: str) -> Sql:
    return Sql(f"{identifier(schema)}.{identifier(name)}")
