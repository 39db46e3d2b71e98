"""Stores with parts, made as a cluster makes them but in this process."""

from datetime import UTC, datetime

import pyarrow as pa
from support import built

from coocdb.counting.counter import add_cells, count
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.indexing.terms import TermTables
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.part_files import read_cells, write_cells, write_documents
from coocdb.storage.tables import counts
from coocdb.storage.tables.documents import AS_GIVEN, read
from coocdb.storage.user_sql.slices import matching
from coocdb.text.segments import with_ends
from coocdb.writes.change import Change


def built_in_parts(documents, path, **options):
    store = built([], path, **options)
    add_as_parts(store, documents)
    return store


def add_as_parts(store, documents, per_part=3, to_delta=False):
    """Add documents with new ids, and write the cells of every index as two parts."""
    with built(documents)._reading() as source:
        batch = read(source, matching(source), [AS_GIVEN]).drop_columns(["number", "added_at"])
        words = source.table("lexicon.all")["word"].combine_chunks()
    with store._writing() as session:
        change, folder = Change(session), stored_parts.work_folder(session)
        tokens = change.lexicon.encode(words, batch["tokens"].combine_chunks())
        numbers = pa.arange(change.first_new, change.first_new + len(batch))
        batch = batch.drop_columns("tokens").append_column("tokens", tokens)
        batch = batch.append_column("number", numbers)
        batch = with_ends(batch, session.catalog.segments, session.catalog.token_options)
        pieces = [batch[at : at + per_part] for at in range(0, len(batch), per_part)]
        now = datetime.now(UTC)
        change.insert_parts(folder, [write_documents(folder, [each], now) for each in pieces])
        terms = TermTables(change.lexicon)
        for index in change.indexes:
            terms.learn(index.options, [batch])
        rules = [terms.rules(index.options) for index in change.indexes]
        count([(batch, rules)], change.counters, session.resources)
        for index, counter in zip(change.indexes, change.counters, strict=True):
            old = [] if to_delta else counts.cell_files(session, index, folder)
            parts = _summed(session, folder, list(counter.blocks()), old)
            (counts.append_cells if to_delta else counts.replace_cells)(
                session, index, folder, parts
            )
        change.finish()


def _summed(session, folder, blocks, old):
    parts = []
    for low, high in ((0, 3), (3, 2**31 - 1)):
        tally = CellAccumulator(session.resources)
        for block in blocks:
            tally.add(block.between(low << 32, high << 32))
        for file in old:
            add_cells(tally, read_cells(file, low, high))
        parts.append(write_cells(folder, tally.blocks()))
    return [part for part in parts if part]


def part_files(path, kind="*"):
    return sorted(path.with_name(f"{path.name}.parts").glob(f"*/{kind}-*.parquet"))
