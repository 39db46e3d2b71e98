"""Stores the ends of sentences and paragraphs in old documents, when a new index needs them.

New documents get their ends as they are tokenised. `text/segments.py` says why they are stored.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from coocdb.runtime.engine import Sql
from coocdb.storage.parquet import stored_parts
from coocdb.storage.parquet.part_files import rewrite_documents
from coocdb.storage.parquet.parts import Part
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import Documents, batches, bounds_of
from coocdb.text.segments import END_COLUMNS, TEXT_COLUMNS, with_ends

# Runs a function on the paths of parts, here or on a cluster.
PartMapper = Callable[[Callable[[Path], Part], Sequence[Path]], Iterable[Part]]
# DuckDB keeps updated values in memory until the commit. These estimate the bytes that takes for
# each document and each token, and the bytes that it needs besides for the current batch.
_BYTES_PER_DOCUMENT, _BYTES_PER_TOKEN, _BYTES_BESIDE = 100, 1, 200 * 10**6


def lacking_ends(session: Session, segment: str) -> Documents:
    """Return the documents whose ends of this kind of segment are not stored."""
    return Documents.of(session.table("documents.lacking", column=Sql(END_COLUMNS[segment])))


def store_ends(session: Session, map_parts: PartMapper | None = None) -> None:
    """Find and store the ends that the indexes count by, for the documents that lack them."""
    catalog = session.catalog
    for segment in catalog.segments:
        lacking = lacking_ends(session, segment)
        parts, is_in_part = stored_parts.holding(session, lacking.numbers)
        _update_rows(session, lacking[~is_in_part], segment)
        if parts:  # a part never changes, so it is written again
            folder = stored_parts.work_folder(session)
            add_ends = partial(with_ends, segments=catalog.segments, options=catalog.token_options)
            rewrite = partial(rewrite_documents, folder=folder, edit=add_ends)
            paths = [stored_parts.folder_of(session) / part.name for part in parts]
            written = (map_parts or session.resources.workers.map)(rewrite, paths)
            stored_parts.substitute(session, folder, parts, list(written))


def _update_rows(session: Session, documents: Documents, segment: str) -> None:
    column, options = END_COLUMNS[segment], session.catalog.token_options

    def find_ends(batch: pa.Table) -> pa.Table:
        return with_ends(batch, [segment], options).select(["number", column])

    updated_bytes = _BYTES_PER_DOCUMENT * len(documents) + _BYTES_PER_TOKEN * documents.tokens
    session.memory.raise_limit(_BYTES_BESIDE + updated_bytes)
    read = batches(session, documents, TEXT_COLUMNS, f"Finding {segment}s")
    for ends in session.resources.workers.map(find_ends, read, lambda batch: batch.nbytes):
        session.run("documents.set_column", column=Sql(column), documents=ends, **bounds_of(ends))
