"""Types the cells of a table by their spelling, and encodes each row's fields as JSON.

A cell is typed by itself, never by its neighbours, so a row reads the same as its file grows.
"""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from coocdb.errors import OptionError
from coocdb.fields.overlay import Record
from coocdb.fields.values import Fraction, encode_fields
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import pc
from coocdb.sources.batch import MAX_DOCUMENT_BYTES
from coocdb.sources.origin import TOO_LARGE, BadValue, Faults
from coocdb.sources.plain import MAX_NESTING, plain, unfit

# These do not match codes such as 007, +4930123 and 12E3, which therefore stay text.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})")
# A cell that is already the JSON of its value.
_OWN_JSON = f"^(0|-?[1-9][0-9]{{0,17}}|{_FRACTION.pattern})$"
# Brackets around nothing, or around something that starts as a string, number or list does.
_LIST = re.compile(r"""\[[][\s]*(["'0-9-].*)?\]""", re.DOTALL)
# A quoted string. The second group matches if another string follows without a comma.
_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s*(?=['"]))?""", re.DOTALL)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"  # stands for NULL in a folder's name
_BOOLEANS = {"true": True, "false": False}


def typed(cell: str) -> Any:
    """Return the number, boolean or list that a cell spells, None if it is empty, or its text."""
    cell = cell.strip()
    if not cell:
        return None
    if _INTEGER.fullmatch(cell):
        return int(cell) if abs(int(cell)) < 2**63 else cell
    if _FRACTION.fullmatch(cell):
        return Fraction(cell)
    if _LIST.fullmatch(cell):
        items = _list(cell)
        return items if _is_json_list(items) else cell
    return _BOOLEANS.get(cell.lower(), cell)


def _is_json_list(value: Any) -> bool:
    """Tell whether a value is a list that JSON holds exactly, without sets, bytes or `...`."""
    try:
        json.dumps(value, ensure_ascii=False).encode()
        return isinstance(plain(value), list)
    except (TypeError, ValueError, RecursionError, BadValue):
        return False


def cells_as_json(cells: pa.Array) -> pa.Array:
    """Return the JSON of each cell's typed value. Most numbers are spelled as their JSON is."""
    is_other = pc.invert(pc.match_substring_regex(cells, _OWN_JSON))
    others = [encode_fields(typed(cell)) for cell in cells.filter(is_other).to_pylist()]
    return pc.replace_with_mask(cells, is_other, pa.array(others, pa.string()))


def _list(cell: str) -> Any:
    """Parse a list as JSON spells it, or as Python or NumPy does in a table that pandas wrote."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if cell.lstrip("[ ")[0] not in "'\"":
        return None
    # Add the commas that NumPy leaves out, or Python would join its strings into one.
    cell = _STRING.sub(lambda match: match[1] + ("" if match[2] is None else ","), cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(cell)
    return None


def constants(options: SourceOptions) -> Record:
    """Return the fields that --set gives to every document."""
    given = options.assignments
    try:
        has_types = isinstance(options.set, Mapping)  # unlike FIELD=VALUE
        record: Record = plain(given) if has_types else {k: typed(v) for k, v in given.items()}
        as_json(record)  # raises if the fields cannot be stored
    except BadValue as cause:
        raise OptionError(f"--set: {cause}") from cause
    return record


def shared_names(faults: Faults) -> set[str]:
    """Return the names of the fields that `fields_column` adds to a batch's own."""
    folder_fields = (_fields_of_folders(origin.folders) for origin in faults.origins)
    return set(faults.origin.options.assignments).union(*folder_fields)


def fields_column(records: list[Record], faults: Faults) -> pa.Array:
    """Return each row's fields as JSON, with those of its file's folders and those of --set."""
    shared = constants(faults.origin.options)
    folder_fields = [_fields_of_folders(origin.folders) for origin in faults.origins]
    if any(folder_fields):
        rows = zip(records or [{}] * len(faults.places), faults.origin_of_row.tolist(), strict=True)
        # A row's own fields come first, and win over those of its folders.
        records = [record | folder_fields[file] | record for record, file in rows]
    elif not any(records):
        return pa.repeat(pa.scalar(as_json(shared), pa.string()), len(faults.places))
    if shared:
        records = [record | shared for record in records]
    return pa.array(faults.each(as_json, records), pa.string())


def _fields_of_folders(folders: Iterable[str]) -> Record:
    """Return the fields in the names of folders such as year=1990, as Hive and Spark write them."""
    record: Record = {}
    for folder in folders:
        name, value = map(unquote, folder.split("=", 1))
        is_padded = re.fullmatch("0[0-9]", value)  # month=01
        record[name] = int(value) if is_padded else None if value == _NO_VALUE else typed(value)
    return record


def items_of(parts: Iterable[str]) -> list[str]:
    """Return the distinct items of a basket or of a list of keywords."""
    return sorted({" ".join(part.split()) for part in parts} - {""})


def as_json(record: Record) -> bytes:
    """Encode a row's fields, or raise BadValue if JSON or the store cannot hold them."""
    try:
        encoded = encode_fields(record)
    except (ValueError, TypeError, RecursionError) as error:
        raise BadValue(unfit("a field", error)) from error
    if len(encoded) > MAX_DOCUMENT_BYTES:
        raise BadValue(TOO_LARGE)
    if len(encoded) > MAX_NESTING and encoded.count(b"[") + encoded.count(b"{") > MAX_NESTING:
        plain(record)  # raises if the values really are nested that deep
    return encoded
