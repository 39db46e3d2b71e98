"""Applies counted changes to the stored tables of an index."""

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

# Deltas are merged into the base when they pass this share of it. That bounds what they add to
# a query, and spreads each rewrite over changes of a like size.
_DELTA_SHARE = 0.2
_DELTA_ALLOWANCE = 20_000


def apply(
    session: Session, index: Index, counter: IndexCounter, spellings: Sql | Query = STORED_WORDS
) -> None:
    """Add a counter's change to an index."""
    counts.add_cells(session, index, counter.blocks())
    apply_to_words(session, index, counter, spellings)


def apply_to_words(
    session: Session, index: Index, counter: IndexCounter, spellings: Sql | Query
) -> None:
    """The same without the cells. A window's sums are of those that were read so far."""
    index.units += counter.units
    counts.change_words(session, index, counter.words(), spellings)
    counts.set_totals(session, index)


def is_merge_due(index: Index) -> bool:
    return index.delta_cells > index.base_cells * _DELTA_SHARE + _DELTA_ALLOWANCE


def merge_deltas(session: Session, index: Index) -> None:
    if index.delta_cells:
        tally = CellAccumulator(session.resources)
        add_cells(tally, counts.stored_cells(session, index))
        if not session.catalog.cell_parts(index):
            counts.set_cells(session, index, tally.blocks())
            return
        folder = stored_parts.work_folder(session)
        part = write_cells(folder, tally.blocks())
        counts.replace_cells(session, index, folder, [part] if part else [])
