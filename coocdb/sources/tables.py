"""Arrow tables as rows: those of Parquet, of CSV and spreadsheets, and from Python."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coocdb.arrays import Integers
from coocdb.arrays import numbers as as_numpy
from coocdb.errors import InputError
from coocdb.sources.batch import BATCH_BYTES, BATCH_ROWS, MAX_DOCUMENT_BYTES, Batch
from coocdb.sources.cells import typed
from coocdb.sources.encoding import check_utf8
from coocdb.sources.origin import Faults, Origin
from coocdb.sources.plain import plain
from coocdb.sources.roles import Roles, spellings
from coocdb.sources.rows import Rows
from coocdb.sources.strings import sizes

UNNAMED = "column_"
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())


def distinct_names(names: Iterable[Any], origin: Origin) -> list[str]:
    """Number the columns that have no name, or the name of an earlier one."""
    roles = Roles.of(origin.options)
    given = [str(name).strip() for name in names]
    distinct: dict[str, None] = {}
    for number, name in enumerate(given, 1):
        if name in distinct and spellings(name, [roles.id, roles.text, roles.tokens]):
            raise InputError(f"{origin.name or 'the table'} has two columns {name!r}: rename one")
        free = name or f"{UNNAMED}{number}"
        while free in distinct or (free != name and free in given):
            free = f"{free}_{number}"
        distinct[free] = None
    return list(distinct)


def slices(tables: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, in tables of about a batch."""
    waiting: list[pa.RecordBatch] = []
    size = count = 0
    for table in tables:
        weight = table.nbytes
        step = rows_per_batch(table.num_rows, weight)
        for start in range(0, table.num_rows, step):
            waiting.append(table.slice(start, step))
            count += waiting[-1].num_rows
            size += weight * waiting[-1].num_rows // table.num_rows
            if 2 * size >= BATCH_BYTES or 2 * count >= BATCH_ROWS:
                yield pa.concat_batches(waiting)
                waiting, size, count = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)


def rows_per_batch(rows: int, size: int) -> int:
    return max(1, min(BATCH_ROWS, rows * BATCH_BYTES // max(size, 1)))


def read_table(table: pa.RecordBatch, numbers: Integers, faults: Faults) -> Batch:
    """Rows whose columns have types."""
    names = distinct_names(table.schema.names, faults.origin)
    columns = dict(zip(names, table.columns, strict=True))
    columns.pop("__index_level_0__", None)  # the row numbers of a pandas frame
    rows = Rows(faults, numbers)
    try:
        roles = Roles.of(faults.origin.options)
        rows.ids = _take_strings(columns, roles.id, faults)
        rows.texts = _take_strings(columns, roles.text, faults)
        rows.tokens = _take_token_lists(columns, roles)
        values = {name: _values(column, faults) for name, column in columns.items()}
    except (pa.ArrowException, ValueError, OverflowError) as error:
        place = faults.origin.place(int(faults.places[0]))
        raise InputError(f"a value at or after {place} cannot be read: {error}") from error
    rows.records = _records(values)
    return rows.batch()


def read_cells(names: list[str], cells: list[pa.Array], numbers: Integers, faults: Faults) -> Batch:
    """Rows whose columns are all strings. Ids and texts stay so."""
    columns = dict(zip(names, cells, strict=True))
    roles = Roles.of(faults.origin.options)
    rows = Rows(faults, numbers)
    if found := spellings(roles.id, names):
        rows.ids = pc.utf8_trim_whitespace(columns.pop(found[0]))
    if found := spellings(roles.text, names):
        rows.texts = _null_if_blank(columns.pop(found[0]))
        if faults.origin.options.basket_field:
            rows.texts = pc.utf8_trim_whitespace(rows.texts)
    rows.records = _records({name: _typed(column) for name, column in columns.items()})
    # Spreadsheets pad their rows with empty columns.
    for name in (name for name in columns if name.startswith(UNNAMED)):
        for record in rows.records:
            if record[name] is None:
                del record[name]
    return rows.batch()


def _take_strings(columns: dict[str, pa.Array], role: str, faults: Faults) -> pa.Array | None:
    """The column of a role, where Arrow itself can make strings of it."""
    for name in spellings(role, columns)[:1]:
        kind = columns[name].type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        if kind in _STRINGS or pa.types.is_integer(kind):
            column = columns.pop(name)
            if pa.types.is_dictionary(column.type):  # decoded last, as views cannot be
                column = column.dictionary.cast(pa.large_string()).take(column.indices)
            strings = column.cast(pa.string())
            check_utf8(strings, faults)
            return strings
    return None


def _take_token_lists(columns: dict[str, pa.Array], roles: Roles) -> pa.Array | None:
    """A column of tokens, where there is nothing to check or match row by row."""
    names = spellings(roles.text, columns) + spellings(roles.tokens, columns)
    if len(names) != 1 or spellings("tags", columns):
        return None
    column = columns[names[0]]
    is_list = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
    if not is_list or column.type.value_type not in _STRINGS or column.flatten().null_count:
        return None
    if column.nbytes > MAX_DOCUMENT_BYTES:
        return None
    column.validate(full=True)
    return columns.pop(names[0]).cast(pa.list_(pa.string()))


def _values(column: pa.Array, faults: Faults) -> list[Any]:
    kind = column.type
    if getattr(kind, "unit", None) == "ns":  # Python has no nanoseconds
        coarser = pa.type_for_alias(str(kind).partition("[")[0] + "[us]")
        zone = getattr(kind, "tz", None)
        column = column.cast(pa.timestamp("us", zone) if zone else coarser, safe=False)
    return faults.each(plain, column.to_pylist(maps_as_pydicts="lossy"))


def _typed(column: pa.Array) -> list[Any]:
    encoded = column.dictionary_encode()
    values = [typed(cell) for cell in encoded.dictionary.to_pylist()]
    return [values[index] for index in as_numpy(encoded.indices).tolist()]


def _null_if_blank(column: pa.Array) -> pa.Array:
    is_blank = (sizes(column) == 0) | as_numpy(pc.utf8_is_space(column))
    if not is_blank.any():
        return column
    return pc.if_else(is_blank, None, column)


def _records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    names = list(columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
