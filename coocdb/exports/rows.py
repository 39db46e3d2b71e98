"""Writing the rows of any answer as CSV, TSV, JSON Lines, Parquet or a list of words."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from coocdb.display.values import shown_values
from coocdb.errors import Error, notify
from coocdb.exports.escaping import guard_formulas, quoted
from coocdb.exports.files import atomic_files

_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_EPOCH = datetime.fromtimestamp(0, UTC)
_SECONDS_IN_PYTHON = (-62 * 10**9, 253 * 10**9)  # about the years 1 to 9999


def encoded_rows(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], format: str
) -> Iterator[bytes]:
    """Yield the rows as UTF-8, a batch at a time. `format` is `csv`, `tsv` or `jsonl`."""
    for field in schema:
        # Arrow lacks some of DuckDB's types, such as BIGNUM, VARIANT and GEOMETRY.
        is_extension = b"ARROW:extension:name" in (field.metadata or {})
        if is_extension or isinstance(field.type, pa.OpaqueType):
            raise Error(f"the column {field.name!r} cannot be written as text: cast it to VARCHAR")
    if format == "jsonl":
        names = _unique_names(schema.names)
        for batch in batches:
            rows = zip(*map(shown_values, batch.columns), strict=True)
            yield _JSON.encode_lines([dict(zip(names, row, strict=False)) for row in rows])
    else:
        header = pa.record_batch([[name] for name in schema.names], names=schema.names)
        yield from _delimited_lines(chain([header], batches), "," if format == "csv" else "\t")


def _delimited_lines(batches: Iterable[pa.RecordBatch], delimiter: str) -> Iterator[bytes]:
    """Yield the lines of each batch, and at the end tell the user of any guarded formulas."""
    guarded = 0
    for batch in filter(len, batches):
        cells = []
        for column in batch.columns:
            text = _as_text(column)
            if pa.types.is_temporal(column.type) and _has_date_out_of_range(text):
                raise Error("a date such as 'infinity' cannot be written: cast it to VARCHAR")
            if _holds_text(column.type):
                text, count = guard_formulas(text, delimiter)
                text, guarded = quoted(text, delimiter), guarded + count
            # A NULL is an empty cell, but alone in its row it would be a blank line.
            cells.append(text.fill_null("" if batch.num_columns > 1 else '""'))
        lines = pc.binary_join_element_wise(*cells, delimiter)
        everything = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
        yield everything[0].as_buffer().to_pybytes() + b"\n"
    if guarded:
        notify(
            f"{guarded:,} cells got a ', so that a spreadsheet will not run them as "
            "formulas. JSON Lines and Parquet are exact"
        )


def _has_date_out_of_range(dates: pa.Array) -> bool:
    """Tell whether Arrow wrote an error message into a cell in place of a date."""
    return bool(pc.any(pc.starts_with(dates, "<value out of range")).as_py())


def _holds_text(kind: pa.DataType) -> bool:
    """Say whether values of a type may need quotes, or a guard against being run as formulas."""
    plain = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return not any(is_plain(kind) for is_plain in plain)


def _as_text(column: pa.Array) -> pa.Array:
    """Return a column as strings. Lists, structs and the like become JSON."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return _with_offsets(column)
    if pa.types.is_interval(kind):
        return pa.array(shown_values(column), pa.string())
    if not (pa.types.is_nested(kind) or pa.types.is_binary(kind)):
        return column.cast(pa.string())
    values = shown_values(column)
    return pa.array([None if v is None else _JSON.encode(v) for v in values], pa.string())


def _with_offsets(times: pa.Array) -> pa.Array:
    """Write timestamps as local times with their UTC offsets, in Arrow's format.

    The offsets come from Python's time zones, because Arrow needs those of the operating system,
    which not every system has.
    """
    zone, utc = pa.scalar(0, times.type).as_py().tzinfo, times.cast(pa.timestamp(times.type.unit))
    seconds = pc.floor_temporal(utc, unit="second").cast(pa.timestamp("s"), safe=False)
    # Python looks up the offset of each distinct second, and spells each distinct offset.
    distinct = seconds.cast(pa.int64()).fill_null(0).dictionary_encode()
    moments = distinct.dictionary.to_numpy().clip(*_SECONDS_IN_PYTHON).tolist()
    offsets = [(_EPOCH + timedelta(seconds=each)).astimezone(zone).utcoffset() for each in moments]
    names = {
        offset: f"{_EPOCH.astimezone(timezone(offset or timedelta())):%z}"[:5]  # such as +0130
        for offset in set(offsets)
    }
    endings = pa.array(["Z" if times.type.tz == "UTC" else names[s] for s in offsets], pa.string())
    local = pc.add(utc, pa.array(offsets, pa.duration("s")).take(distinct.indices))
    return pc.binary_join_element_wise(local.cast(pa.string()), endings.take(distinct.indices), "")


def _unique_names(names: list[str]) -> list[str]:
    """Add `_` to each repeated name, since neither JSON nor Parquet can hold a name twice."""
    seen: list[str] = []
    for name in names:
        while name in seen:
            name += "_"
        seen.append(name)
    return seen


def write_rows(rows: pa.RecordBatchReader, path: Path) -> int:
    """Write rows in the format that the extension names, and return how many there were."""
    format, written = path.suffix.lower()[1:], 0

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal written
        for batch in rows:
            written += len(batch)
            yield batch

    with atomic_files(path) as (file,):
        if format == "parquet":
            _write_parquet(rows.schema, batches(), file)
        elif format == "txt":  # a list of words, which are in the first column
            for batch in batches():
                file.writelines(f"{word}\n".encode() for word in batch[0].to_pylist())
        else:
            file.writelines(encoded_rows(rows.schema, batches(), format))
    return written


def _write_parquet(schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    names = _unique_names(schema.names)
    try:
        with pq.ParquetWriter(file, schema.empty_table().rename_columns(names).schema) as writer:
            for batch in batches:
                writer.write_batch(batch.rename_columns(names))
    except pa.ArrowNotImplementedError as error:
        raise Error(f"Parquet cannot hold a column: cast it to VARCHAR. {error}") from error
