"""Applies counted changes to the stored tables of an index.

An index's cells lie in a large base table, which is written in order so that queries can skip most
of it. A change is first appended to a delta table, and then one of three things happens:

- Merge: if a fifth of the base has changed since it was written, it is written anew.
- Upsert: otherwise the changed cells are deleted from the base, and appended with their new totals.
- Nothing, if the base is too large for an upsert or lies in Parquet parts. The views then add the
  delta to the base as they are read, which makes them many times as slow.
"""

from coocdb.counting.counter import IndexCounter, add_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.runtime.engine import Sql
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.part_files import write_cells
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables import counts
from coocdb.storage.tables.catalog import Index
from coocdb.storage.tables.lexicon import STORED_WORDS

# The base is written anew when the cells that have changed since the last time pass this share of
# it, plus the allowance. That bounds what they cost a query, and makes rewrites rare.
_DELTA_SHARE = 0.2
_DELTA_ALLOWANCE = 20_000


def apply(
    session: Session, index: Index, counter: IndexCounter, spellings: Sql | Query = STORED_WORDS
) -> None:
    """Add a counter's change to an index. The caller should then merge, if `is_merge_due`.

    `spellings` has the `id` and `word` of any word that is new to the index.
    """
    had_delta = index.delta_cells > 0
    counts.insert_cells(session, index, counter.blocks())
    can_upsert = session.catalog.takes_upserts(index) and session.memory.allows_upserts
    if index.delta_cells and can_upsert and not is_merge_due(index):
        counts.upsert_delta(session, index)
    if had_delta != (index.delta_cells > 0):
        counts.fit_views(session, index)
    apply_to_words(session, index, counter, spellings)


def apply_to_words(
    session: Session, index: Index, counter: IndexCounter, spellings: Sql | Query
) -> None:
    """Add a counter's change to an index's words and totals, but not to its cells.

    Margins that the counter sums from its cells are 0 unless its `blocks` have been read.
    """
    index.units += counter.units
    counts.change_words(session, index, counter.words(), spellings)
    counts.set_totals(session, index)


def is_merge_due(index: Index) -> bool:
    """Say whether so many cells have changed that the base should be written anew."""
    changed = index.delta_cells + index.upserted_cells
    return changed > index.base_cells * _DELTA_SHARE + _DELTA_ALLOWANCE


def merge_deltas(session: Session, index: Index) -> None:
    """Write the base anew, in order and with the delta added in, if any cell has changed."""
    if not (index.delta_cells or index.upserted_cells):
        return
    accumulator = CellAccumulator(session.resources)
    add_cells(accumulator, counts.stored_cells(session, index))
    if session.catalog.cell_parts(index):
        folder = stored_parts.work_folder(session)
        part = write_cells(folder, accumulator.blocks())
        counts.replace_cells(session, index, folder, [part] if part else [])
    else:
        counts.set_cells(session, index, accumulator.blocks())
