"""Creates, writes and reads the tables and views of an index, which `index.sql` defines.

An index has a table of its words' statistics, and two of cells (a, b, count). The *base* has each
cell once, and may lie in Parquet parts instead. The *delta* has signed changes that are not in the
base yet. `indexing/updates.py` decides when they are moved there.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.runtime.arrays import to_numpy
from coocdb.runtime.engine import Sql, identifier, literal
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.catalog import Index, as_json, create_catalog
from coocdb.storage.tables.layout import CELLS, CellBlock, banded, in_one_piece, row_groups

_CELLS_AT_A_TIME = 1 << 19
_CELLS_PER_UPSERT = 200_000  # each takes some 300 bytes of DuckDB's memory
_LARGEST_ID = 2**31 - 1


def create_store(
    session: Session, token_options: TokenOptions, indexes: Mapping[str, CountingOptions]
) -> None:
    """Create the tables of a store with no documents, and give the session its catalog."""
    session.catalog = create_catalog(session, token_options)
    for name, options in indexes.items():
        create_index(session, name, options)


def create_index(session: Session, name: str, options: CountingOptions) -> Index:
    """Create a stored index with no counts yet, and its public views."""
    indexes = session.catalog.indexes
    index = Index(max((each.number for each in indexes), default=0) + 1, name, options)
    indexes.append(index)
    session.run("catalog.insert_index", number=index.number, name=name, options=as_json(options))
    _create_objects(session, index)
    return index


def redefine_index(session: Session, index: Index, options: CountingOptions) -> None:
    """Empty an index and give it other options. What users have put in its schema stays."""
    _drop_objects(session, index)
    index.options = options
    session.run("catalog.set_index_options", number=index.number, options=as_json(options))
    _create_objects(session, index)


def _drop_objects(session: Session, index: Index) -> None:
    _clear_cells(session, index)
    session.run("index.drop", index=index.key)


def _create_objects(session: Session, index: Index) -> None:
    create_tables(session, index)
    create_views(session, index)
    session.run("counts.publish", index=index.key, schema=identifier(index.name))


def create_views(session: Session, index: Index) -> None:
    """Create the views and macros that questions read."""
    options = index.options
    session.run(
        "index.create_views",
        index=index.key,
        temporary=_temporary(index),
        symmetric=Sql(options.symmetric),
        unscaled=Sql("stored" if options.weighting == "none" else f"stored / {options.scale}"),
        counts_units=Sql(options.counts_units),
    )
    set_totals(session, index)
    fit_views(session, index)


def totals_of(session: Session, index: Index) -> tuple[float, float]:
    """Return the measures' `n` and `t`: the sum of all cells, and the number of tokens.

    In an index that counts units, both are the number of units.
    """
    if index.options.counts_units:
        return index.units, index.units
    ((total, tokens),) = session.rows("index.sums", index=index.key)
    return total, tokens


def set_totals(session: Session, index: Index) -> None:
    """Write the `totals_of` an index into the macros that its views use."""
    total, tokens = (literal(repr(each)) for each in totals_of(session, index))
    placeholders = {"index": index.key, "temporary": _temporary(index)}
    session.run("index.set_totals", total=total, tokens=tokens, **placeholders)


def fit_views(session: Session, index: Index) -> None:
    """Define the views to add in the delta only if it has rows, since that makes them slow."""
    if index.delta_cells:
        session.run("index.cells_with_delta", index=index.key)
        session.run("counts.counts_with_delta", index=index.key)
        return
    session.run("index.cells", index=index.key, temporary=_temporary(index))
    if not index.temporary:
        session.run("counts.counts", index=index.key)


def _temporary(index: Index) -> Sql:
    return Sql("TEMPORARY" if index.temporary else "")


def drop_index(session: Session, index: Index) -> None:
    session.run("counts.drop", schema=identifier(index.name), index=index.key)
    _drop_objects(session, index)
    session.run("catalog.delete_index", number=index.number)
    session.catalog.indexes.remove(index)


def clear(session: Session, index: Index) -> None:
    """Delete all the words and cells of an index."""
    create_tables(session, index)
    fit_views(session, index)


def create_tables(session: Session, index: Index) -> None:
    """Create the empty tables of an index, in place of any that it has."""
    session.run("index.create_words", index=index.key, temporary=_temporary(index))
    _clear_cells(session, index)
    index.units = 0


def set_cells(session: Session, index: Index, blocks: Iterable[CellBlock]) -> None:
    """Replace all the cells of an index with these, in the store's own file."""
    _clear_cells(session, index)
    insert_cells(session, index, blocks)
    fit_views(session, index)


def replace_cells(session: Session, index: Index, folder: Path, parts: Sequence[Part]) -> None:
    """Replace all the cells of an index with parts from a work folder. No cell may repeat."""
    _clear_cells(session, index)
    if parts:
        stored_parts.add(session, folder, parts, index.number)
        files = stored_parts.scan(session.catalog.cell_parts(index))
        session.run("parts.base", index=index.key, files=files)
        index.base_cells = sum(part.rows for part in parts)
    fit_views(session, index)


def append_cells(session: Session, index: Index, folder: Path, parts: Sequence[Part]) -> None:
    """Copy the cells of parts in a work folder into the delta of an index."""
    if parts:
        paths = Sql(", ".join(stored_parts.as_pattern(folder / part.name) for part in parts))
        index.delta_cells += session.run("parts.append_to_delta", index=index.key, paths=paths)
        fit_views(session, index)


def cell_files(session: Session, index: Index, folder: Path) -> list[Path]:
    """Return Parquet files with all the stored rows. Tables are exported to the work folder."""
    files = [stored_parts.folder_of(session) / p.name for p in session.catalog.cell_parts(index)]
    tables = [f"_base_{index.key}"] if index.base_cells and not files else []
    tables += [f"_delta_{index.key}"] if index.delta_cells else []
    for table in tables:
        files.append(folder / f"{table}.parquet")
        session.rows("parts.export", cells=Sql(table), path=literal(os.fspath(files[-1])))
    return files


def stored_cells(
    session: Session, index: Index, lowest: int = 0, highest: int = _LARGEST_ID
) -> Iterator[pa.RecordBatch]:
    """Yield the rows (a, b, count) whose ids lie in a range. A cell may have several rows."""
    bounds = {"lowest": lowest, "highest": highest}
    return session.batches("index.stored_rows", _CELLS_AT_A_TIME, index=index.key, **bounds)


def _clear_cells(session: Session, index: Index) -> None:
    if parts := session.catalog.cell_parts(index):
        session.run("parts.drop_base", index=index.key)
        stored_parts.retire(session, parts)
    session.run("index.create_cells", index=index.key, temporary=_temporary(index))
    index.base_cells = index.delta_cells = index.upserted_cells = 0


def insert_cells(session: Session, index: Index, blocks: Iterable[CellBlock]) -> None:
    """Write cells into the base of an empty index, or else append them to its delta.

    If that makes the delta's first rows, the caller must `fit_views`.
    """
    workers = session.resources.workers
    groups = workers.map(in_one_piece, row_groups(workers.map(banded, blocks)))
    cells = pa.RecordBatchReader.from_batches(CELLS, groups)
    if index.base_cells or index.delta_cells:
        index.delta_cells += session.run("index.append_to_delta", index=index.key, cells=cells)
    else:
        index.base_cells += session.run("index.append_to_base", index=index.key, cells=cells)


def upsert_delta(session: Session, index: Index) -> None:
    """Move the delta into the base, without rewriting the rest. The caller must `fit_views`."""
    # DuckDB marks deleted rows in memory, and needs more of it if the base has grown.
    session.memory.fit()
    for first, last in session.rows("index.delta_ranges", index=index.key, size=_CELLS_PER_UPSERT):
        values = {"index": index.key, "first": first, "last": last}
        deleted = session.table("index.delete_changed_cells", **values)
        appended = session.run("index.append_new_totals", deleted=deleted, **values)
        index.base_cells += appended - len(deleted)
    session.run("index.empty_delta", index=index.key)
    index.upserted_cells += index.delta_cells
    index.delta_cells = 0


def change_words(session: Session, index: Index, changes: pa.Table, spellings: Sql | Query) -> None:
    """Add changes to the words' statistics. Insert new words, and delete those that are gone."""
    if not len(changes):
        return
    updated = session.run("index.update_words", changes=changes, index=index.key)
    if updated < len(changes):
        session.run("index.insert_words", changes=changes, spellings=spellings, index=index.key)
    if (to_numpy(changes["frequency"]) < 0).any():
        session.run("index.delete_unused_words", index=index.key)
