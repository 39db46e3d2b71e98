"""Gathers the rows of --basket-field, which hold one item each, into one document for each basket.

This step comes between the readers and the rest of `add`. A basket's rows may lie anywhere in the
input, so all rows first go into a temporary DuckDB database, where `baskets.sql` groups them.
With --order-field a basket is *ordered*: it keeps its items in that order, with their repeats.
The manual calls an ordered basket a session.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import duckdb
import msgspec
import pyarrow as pa

from coocdb.errors import InputError
from coocdb.fields.profile import FileName, Profile
from coocdb.fields.values import Fraction, decode_fields, encode_fields, split_object
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import pc, whole
from coocdb.runtime.engine import connect, interruptible, statement
from coocdb.sources.batch import BATCH_ROWS, NO_DOCUMENTS, Batch, Sheet
from coocdb.sources.order import Positions, positions


def gathered(rows: Iterable[Batch], options: SourceOptions, memory: int) -> Iterator[Batch]:
    """Yield the baskets that the rows make. `memory` is the limit for grouping them, in bytes.

    In `rows`, each document is one row, with the basket as its id and the item as its text. Each
    of those batches is passed on without its documents, so that its bad rows are still reported.
    """
    with (
        tempfile.TemporaryDirectory(prefix="coocdb-") as scratch,
        connect(memory_limit=f"{memory}B", temp_directory=scratch) as connection,
    ):
        _run(connection, "create_rows")
        sheets: dict[str, Sheet] = {}
        delimiters: dict[FileName, str] = {}
        for batch in rows:
            connection.register("batch", _rows_to_insert(batch, options).to_reader())
            _run(connection, "insert_rows")
            sheets |= batch.sheets
            delimiters |= batch.delimiters
            yield replace(batch.without_documents(), without_text=0)

        evidence = _run(connection, "evidence_of_order").to_pylist()
        files = _files_of_month_or_comma(evidence, delimiters, options)
        yield Batch(NO_DOCUMENTS, profile=_profile_of(evidence, options))
        # A group is as many whole baskets as can be gathered in memory at once.
        _run(connection, "sort_into_groups", rows=2 * BATCH_ROWS, month_or_comma_files=files)
        for group in _run(connection, "groups")["group_number"].to_pylist():
            for some in _baskets_of(connection, group, options).to_batches(BATCH_ROWS):
                baskets = pa.Table.from_batches([some])
                yield Batch(baskets, sheets=sheets, has_keywords=bool(options.separator))


def _rows_to_insert(batch: Batch, options: SourceOptions) -> pa.Table:
    """Return a batch's documents with the columns of the SQL table `arrived`.

    Each field's JSON becomes a string, since DuckDB would spell the number 1.230 as 1.23.
    """
    rows = batch.documents.select(["id", "text", "tokens", "source"])
    # Many rows have the same fields, so only the distinct ones are taken apart.
    distinct = whole(batch.documents["fields"]).dictionary_encode()
    records = [
        {name: bytes(value).decode() for name, value in split_object(fields).items()}
        for fields in distinct.dictionary.to_pylist()
    ]
    if options.order_field and records:
        values = pa.array([record.pop(options.order_field) for record in records], pa.string())
        rows = rows.append_column("order_value", values.take(distinct.indices))
        rows = _with_positions(rows, list(batch.delimiters), options)
    fields = pa.array(map(encode_fields, records), pa.string())
    return rows.append_column("fields", fields.take(distinct.indices))


def _with_positions(rows: pa.Table, csv_files: list[FileName], options: SourceOptions) -> pa.Table:
    """Add a column for each of the two positions of the rows' `order_value`."""
    is_from_csv = pc.is_in(rows["source"], pa.array(csv_files, pa.string()))
    # The first character of each key is 1 for a row of a CSV file, and otherwise 0.
    keys = pc.binary_join_element_wise(pc.if_else(is_from_csv, "1", "0"), rows["order_value"], "")
    distinct = whole(keys).dictionary_encode()
    found = [
        positions(decode_fields(key[1:]), options, is_from_csv=key[0] == "1")
        for key in distinct.dictionary.to_pylist()
    ]
    for name, column in zip(Positions._fields, zip(*found, strict=True), strict=True):
        texts = pa.array([None if each is None else str(each) for each in column], pa.string())
        rows = rows.append_column(name, texts.take(distinct.indices))
    return rows


def _files_of_month_or_comma(
    evidence: Sequence[dict[str, Any]], delimiters: Mapping[FileName, str], options: SourceOptions
) -> list[str]:
    """Return the files whose ambiguous --order-field values have the month first or a comma.

    A file's own values decide. If they show nothing, 1.250 is a fraction unless semicolons part
    the cells, and for any other value the other files of the call decide. "" stands for no file.
    """
    shown = {
        file["source"]: {name for name in Positions._fields if file[name]} for file in evidence
    }
    shown_in_call = set().union(*shown.values())
    files = []
    for file in (each for each in evidence if each["ambiguous"]):
        source, value = file["source"], decode_fields(file["ambiguous"])
        is_fraction = type(value) is Fraction and delimiters.get(source) != ";"
        formats = shown[source] or ({"day_or_point"} if is_fraction else shown_in_call)
        if len(formats) != 1:
            raise InputError(
                f"{options.order_field!r} holds {file['ambiguous']}, which can be read in "
                "two ways. Give --day-first, --month-first or --decimal-mark"
            )
        if "month_or_comma" in formats:
            files.append(source or "")
    return files


def _profile_of(evidence: Sequence[dict[str, Any]], options: SourceOptions) -> Profile:
    """Return the values that showed each file's locale format, as examples of --order-field.

    A basket keeps only its last value. With these examples, that is parsed as it was sorted.
    """
    found = [(file, name) for file in evidence for name in Positions._fields if file[name]]
    fields = [encode_fields({options.order_field: msgspec.Raw(file[name])}) for file, name in found]
    sources = [file["source"] for file, _ in found]
    columns = (pa.chunked_array([each], pa.string()) for each in (fields, sources))
    return Profile(examples=Profile.of(*columns).examples)


def _baskets_of(
    connection: duckdb.DuckDBPyConnection, group: int, options: SourceOptions
) -> pa.Table:
    """Return one group's baskets, with the columns of DOCUMENTS and up to two more.

    `files` lists all of a basket's sources. An ordered basket also has `first_position`, that of
    its first row, by which --extend tells whether the rows are later than the stored ones.
    """
    baskets = _run(connection, "ordered_items" if options.order_field else "items", group=group)
    fields = _run(connection, "fields", group=group, order_field=options.order_field or "")
    baskets = baskets.append_column("fields", fields["fields"])
    baskets = baskets.append_column("positional", pa.repeat(False, len(baskets)))
    return pa.concat_tables([NO_DOCUMENTS, baskets], promote_options="default")


def _run(connection: duckdb.DuckDBPyConnection, name: str, **parameters: Any) -> pa.Table:
    """Run the statement of this name in `baskets.sql`, and return its rows if it has any."""
    try:
        with interruptible():
            result = connection.sql(statement(f"baskets.{name}"), params=parameters)
            return None if result is None else result.to_arrow_table()
    except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
        raise InputError(
            "the rows cannot be gathered into baskets. Allow more with --memory, "
            "or set TMPDIR to a folder with more room"
        ) from error
