"""A user's query as a matrix."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from coocdb.errors import QueryError
from coocdb.matrices.stream import MatrixStream
from coocdb.runtime.arrays import numbers
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.user_sql.statements import blaming, reading_relation

_CELLS_AT_A_TIME = 1 << 20


def query_matrix(session: Session, query: str) -> MatrixStream:
    """Labels are sorted, cells that come twice are added up, and NULL values are left out."""
    relation = reading_relation(session, query)
    if len(relation.columns) != 3:
        raise QueryError(
            "--sql must give three columns (row label, column label, value), "
            f"but this gives {len(relation.columns)}: {', '.join(relation.columns)}"
        )
    is_whole = str(relation.types[2]).endswith(("INT", "INTEGER", "BOOLEAN"))
    value_type = Sql("BIGINT" if is_whole else "DOUBLE")
    with blaming("--sql"):
        inner = Sql(f"(\n{relation.sql_query()}\n)")
        session.run("user_sql.keep_cells", query=inner, type=value_type)
    ((unlabelled, not_finite),) = session.rows("user_sql.faults")
    if unlabelled or not_finite:
        fault = "a NULL label" if unlabelled else "a value that is NaN or infinite"
        raise QueryError(f"--sql gives {fault} in {unlabelled or not_finite:,} rows")

    sides = {f"{side}s": Query("user_sql.labels", side=Sql(side)) for side in ("word", "context")}
    words, contexts = (
        session.table("user_sql.label_texts", labels=side)[0].to_pylist() for side in sides.values()
    )
    # Numbered into a table first, so that other statements may run between its pages.
    session.run("user_sql.number_cells", type=value_type, **sides)
    settings = {"values": "count" if is_whole else "value", "rows": "query", "sql": query}
    return MatrixStream(words, contexts, _blocks(session, len(words), len(contexts)), settings)


def _blocks(session: Session, height: int, width: int) -> Iterator[csr_array]:
    first = 0
    for (last,) in [*session.rows("user_sql.page_ends", size=_CELLS_AT_A_TIME), (height,)]:
        cells: pa.Table = session.table("user_sql.page", first=first, last=last)
        rows, columns, values = map(numbers, cells.columns)
        offsets = np.searchsorted(rows, np.arange(first, last + 1)).astype(np.int32)
        yield csr_array((values.copy(), columns.copy(), offsets), (last - first, width))
        first = last
