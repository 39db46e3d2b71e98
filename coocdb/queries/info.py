"""Describes a store, its corpus and its indexes."""

from typing import Any

import pyarrow as pa

from coocdb.indexing.stored_vectors import describe_vectors
from coocdb.queries.plan.counts import counts_of
from coocdb.queries.plan.scope import Scope
from coocdb.storage.file.paths import wal_path
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import FORMAT_VERSION

_VALUE_BYTES, _INDEX_BYTES = 8, 4  # of a cell in a CSR matrix


def info(scope: Scope) -> dict[str, Any]:
    """Return the sizes and statistics of the scope's counts, and the store's settings."""
    session, catalog, selection = scope.session, scope.session.catalog, scope.selection
    with counts_of(scope) as counts:
        (words,) = session.table("info.words", **counts.placeholders).to_pylist()
        spectrum = session.rows("info.pair_spectrum", **counts.placeholders)
        height = width = words["words"]
        if selection.hides_cells:
            height, width = len(counts.words.rows), len(counts.words.columns)
    # The spectrum says how many cells have each count.
    cells_by_count = {count: cells for count, _, cells in spectrum}
    cells, once = sum(cells_by_count.values()), cells_by_count.get(1, 0)
    is_weighted = scope.counting.weighting != "none"
    files = [session.path, wal_path(session.path)] if session.path else []
    size = sum(file.stat().st_size for file in files if file.exists())
    return {
        "documents": counts.documents,
        "tokens": catalog.tokens if selection.where is None else scope.documents.tokens,
        "words": words["words"],
        "pairs": cells,
        "density": cells / (height * width) if cells else 0.0,
        "words_seen_once": words["words_seen_once"],
        "pairs_seen_once": None if is_weighted else once / max(cells, 1),
        "zipf_slope": words["zipf_slope"],
        "dense_bytes": height * width * _VALUE_BYTES,
        "sparse_bytes": cells * (_VALUE_BYTES + _INDEX_BYTES) + (height + 1) * _INDEX_BYTES,
        "size": size + sum(part.bytes for part in catalog.live_parts) if files else None,
        "format_version": FORMAT_VERSION,
        "settings": catalog.token_options.as_json() | scope.counting.as_json(),
        "indexes": [index.name for index in catalog.indexes],
        "vectors": describe_vectors(session),
    }


def indexes(session: Session) -> pa.Table:
    """Return a row for each index, with its name and counting options."""
    rows = [
        {"name": index.name, "options": index.options.summary()}
        | {name: getattr(index.options, name) for name in ("context", "direction", "weighting")}
        | {"window": index.options.window if index.options.context == "window" else None}
        for index in session.catalog.indexes
    ]
    names = ["name", "context", "window", "direction", "weighting", "options"]
    return pa.Table.from_pylist(rows).select(names)
