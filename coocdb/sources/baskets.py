"""Rows of one item each become baskets or sessions, which are known only once all rows are read."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import duckdb
import msgspec
import pyarrow as pa

from coocdb.errors import InputError
from coocdb.fields.values import decode_fields, encode_fields
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import whole
from coocdb.runtime.engine import connect, interruptible, statement
from coocdb.sources.batch import BATCH_ROWS, NO_DOCUMENTS, Batch, Sheet
from coocdb.sources.order import positions

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def gathered(rows: Iterable[Batch], options: SourceOptions, memory: int) -> Iterator[Batch]:
    """Yield the notes of each batch of rows, and then the baskets that the rows make.

    In `rows`, each document is one row, with the basket as its id and the item as its text. A
    basket has the further column `files`, which lists all its sources. A session also has `first`,
    the JSON of its first value of --order-field.
    """
    with (
        tempfile.TemporaryDirectory(prefix="coocdb-") as scratch,
        connect(memory_limit=f"{memory}B", temp_directory=scratch) as connection,
    ):
        run = partial(_run, connection)
        run("create")
        sheets: dict[str, Sheet] = {}
        for batch in rows:
            connection.register(
                "batch", _as_rows(batch.documents, options, bool(batch.delimiters)).to_reader()
            )
            run("insert")
            sheets |= batch.sheets
            yield replace(batch.without_documents(), without_text=0)
        (found,) = run("readings").to_pylist()
        if found["ambiguous"] and found["needs_one"] == found["needs_other"]:
            raise InputError(
                f"{options.order_field!r} holds {found['ambiguous']}, which can be read in "
                "two ways. Give --day-first, --month-first or --decimal-mark"
            )
        run("divide", rows=2 * BATCH_ROWS, needs_other=bool(found["needs_other"]))
        for part in run("parts")["part"].to_pylist():
            columns = run("sessions" if options.order_field else "baskets", part=part)
            fields = run("fields", part=part, order_field=options.order_field or "")
            positional = pa.repeat(False, len(columns))
            table = columns.append_column("fields", fields[0]).append_column(
                "positional", positional
            )
            table = pa.concat_tables([NO_DOCUMENTS, table], promote_options="default")
            for some in table.to_batches(BATCH_ROWS):
                baskets = pa.Table.from_batches([some])
                yield Batch(baskets, sheets=sheets, has_keywords=bool(options.separator))


def _as_rows(documents: pa.Table, options: SourceOptions, are_cells: bool) -> pa.Table:
    """Return the columns of the table `arrived`.

    Each field's JSON becomes a string, since DuckDB would spell the number 1.230 as 1.23.
    """
    encoded = whole(documents["fields"]).dictionary_encode()
    records = [
        {name: bytes(value).decode() for name, value in _split(fields).items()}
        for fields in encoded.dictionary.to_pylist()
    ]
    columns: dict[str, Sequence[Any]] = {}
    if options.order_field and records:
        moments = columns["moment"] = [record.pop(options.order_field) for record in records]
        places = {
            moment: positions(decode_fields(moment), options, are_cells) for moment in set(moments)
        }
        for side, name in enumerate(("one", "other")):
            columns[name] = [None if (at := places[m][side]) is None else str(at) for m in moments]
    columns["fields"] = list(map(encode_fields, records))
    rows = documents.select(["id", "text", "tokens", "source"])
    for name, values in columns.items():
        rows = rows.append_column(name, pa.array(values, pa.string()).take(encoded.indices))
    return rows


def _run(connection: duckdb.DuckDBPyConnection, name: str, **parameters: Any) -> pa.Table:
    try:
        with interruptible():
            result = connection.sql(statement(f"baskets.{name}"), params=parameters)
            return None if result is None else result.to_arrow_table()
    except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
        raise InputError(
            "the rows cannot be gathered into baskets. Allow more with --memory, "
            "or set TMPDIR to a folder with more room"
        ) from error
