"""Any rows as CSV, TSV or JSON Lines."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from coocdb.display.values import shown_values
from coocdb.errors import Error, notify
from coocdb.exports.escaping import guard_formulas, quoted

_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_EPOCH = datetime.fromtimestamp(0, UTC)
_SECONDS_IN_PYTHON = (-62 * 10**9, 253 * 10**9)  # about the years 1 to 9999


def encoded_rows(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], format: str
) -> Iterator[bytes]:
    """UTF-8, a batch at a time."""
    for field in schema:
        if _is_in_duckdbs_own_bytes(field):
            raise Error(f"the column {field.name!r} cannot be written as text: cast it to VARCHAR")
    if format == "jsonl":
        names = unique_names(schema.names)
        for batch in batches:
            rows = zip(*map(shown_values, batch.columns), strict=True)
            yield _JSON.encode_lines([dict(zip(names, row, strict=False)) for row in rows])
        return
    delimiter, guarded = "," if format == "csv" else "\t", 0
    header = pa.record_batch([[name] for name in schema.names], names=schema.names)
    for batch in (each for group in ([header], batches) for each in group if len(each)):
        cells = []
        for column in batch.columns:
            text = _as_text(column)
            if pa.types.is_temporal(column.type) and _has_failed_to_spell(text):
                raise Error("a date such as 'infinity' cannot be written: cast it to VARCHAR")
            if _holds_text(column.type):
                text, count = guard_formulas(text, delimiter)
                text, guarded = quoted(text, delimiter), guarded + count
            cells.append(text.fill_null("" if batch.num_columns > 1 else '""'))
        lines = pc.binary_join_element_wise(*cells, delimiter)
        everything = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
        yield everything[0].as_buffer().to_pybytes() + b"\n"
    if guarded:
        notify(
            f"{guarded:,} cells got a ', so that a spreadsheet will not run them as "
            "formulas. JSON Lines and Parquet are exact"
        )


def _is_in_duckdbs_own_bytes(field: pa.Field) -> bool:
    """As BIGNUM, VARIANT and GEOMETRY are, for which Arrow has no types."""
    return isinstance(field.type, pa.OpaqueType) or b"ARROW:extension:name" in (
        field.metadata or {}
    )


def _has_failed_to_spell(dates: pa.Array) -> bool:
    """Arrow puts its complaint in the cell."""
    return bool(pc.any(pc.starts_with(dates, "<value out of range")).as_py())


def _holds_text(kind: pa.DataType) -> bool:
    plain = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return not any(is_plain(kind) for is_plain in plain)


def _as_text(column: pa.Array) -> pa.Array:
    """Arrow spells plain values; lists, structures and the like become JSON."""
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
    """Local times as Arrow spells them, but by Python's zones: Arrow needs the system's."""
    zone, utc = pa.scalar(0, times.type).as_py().tzinfo, times.cast(pa.timestamp(times.type.unit))
    seconds = pc.floor_temporal(utc, unit="second").cast(pa.timestamp("s"), safe=False)
    distinct = seconds.cast(pa.int64()).fill_null(0).dictionary_encode()
    known = distinct.dictionary.to_numpy().clip(*_SECONDS_IN_PYTHON).tolist()
    shifts = [(_EPOCH + timedelta(seconds=each)).astimezone(zone).utcoffset() for each in known]
    names = {
        shift: f"{_EPOCH.astimezone(timezone(shift or timedelta())):%z}"[:5]
        for shift in set(shifts)
    }
    endings = pa.array(["Z" if times.type.tz == "UTC" else names[s] for s in shifts], pa.string())
    local = pc.add(utc, pa.array(shifts, pa.duration("s")).take(distinct.indices))
    return pc.binary_join_element_wise(local.cast(pa.string()), endings.take(distinct.indices), "")


def unique_names(names: list[str]) -> list[str]:
    """Neither a JSON object nor Parquet can hold a name twice."""
    seen: list[str] = []
    for name in names:
        while name in seen:
            name += "_"
        seen.append(name)
    return seen
