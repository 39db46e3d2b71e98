"""Reads JSON a row at a time: an array of rows, rows one after another, or one object."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from coocdb.errors import InputError
from coocdb.sources.batch import MAX_DOCUMENT_BYTES, joined
from coocdb.sources.chunks import Chunk, batched
from coocdb.sources.files.blocks import BlockCutter
from coocdb.sources.files.decoding import undecodable
from coocdb.sources.files.streams import File
from coocdb.sources.origin import TOO_LARGE, Faults
from coocdb.sources.rows import read_items
from coocdb.sources.tables.json_lines import not_json
from coocdb.sources.tables.json_tables import rows_in

_SPACE = r"[ \t\r\n\ufeff\x1a]*"
_START = re.compile(rf"{_SPACE}(\[?){_SPACE}")
# What follows a row, and what follows the last one: in an array, and without one.
_ARRAY = re.compile(rf"{_SPACE}(?:,{_SPACE}|(?=\]))"), re.compile(rf"\]{_SPACE}\Z")
_SERIES = re.compile(_SPACE), re.compile(r"\Z")
_decode = json.JSONDecoder().raw_decode
# No number, keyword or escape is longer, so an error this near the end may be just the end.
_MARGIN = 64
_MORE = "not valid JSON: more follows the array; try --input-format jsonl"


def chunks(file: File) -> Iterator[Chunk]:
    origin = replace(file.origin, counts_lines=False)
    with file.open() as stream:
        for items, numbers, size in batched(_with_error(_rows(BlockCutter(file, stream)))):
            error = items.pop() if isinstance(items[-1], InputError) else None
            faults = Faults(origin, numbers[: len(items)])
            left_out = [origin.left_out(error)] if error else []
            batch = read_items(items, numbers[: len(items)], faults, is_first=numbers[0] == 1)
            yield Chunk(joined([batch, *left_out]), size, len(items))


def _with_error(rows: Iterator[tuple[Any, int]]) -> Iterator[tuple[Any, int]]:
    """Yield the rows, and an error as the last item, so that --skip-bad keeps those before it."""
    try:
        yield from rows
    except InputError as error:
        yield error, 0


def _rows(cutter: BlockCutter) -> Iterator[tuple[Any, int]]:
    """Yield each row, with the number of characters that it took.

    A row that fails to parse near the end of the buffer is tried again once more has been read.
    """
    text, column = _text(cutter), 0
    start = _START.match(text)
    assert start
    at, (gap, ending) = start.end(), _ARRAY if start[1] else _SERIES
    first = None if start[1] else at  # where a value starts that may be the whole file
    while not (cutter.is_at_end and ending.match(text, at)):
        try:
            value, end = _decode(text, at)
            after = gap.match(text, end)
            if not after or (not cutter.is_at_end and after.end() + _MARGIN > len(text)):
                raise json.JSONDecodeError(
                    "expected ',' or ']'", text, after.end() if after else end
                )
            is_whole = at == first and after.end() == len(text) and isinstance(value, dict)
            rows = rows_in(value, cutter.file.origin.options) if is_whole else [value]
            for row in rows:
                yield {} if row is None else row, (end - at) // len(rows)
            at = after.end()
            continue
        except json.JSONDecodeError as error:
            place, may_go_on = error.pos, "Unterminated" in error.msg
            error.colno += column if error.lineno == 1 else 0
            cause = _MORE if start[1] and text.startswith("]", at) else not_json(error)
            may_go_on |= len(text[place:].strip()) < _MARGIN
        except (ValueError, RecursionError) as error:
            place, may_go_on, cause = at, False, not_json(error)
        if len(text) - at > MAX_DOCUMENT_BYTES:
            place, may_go_on, cause = at, False, TOO_LARGE
        if cutter.is_at_end or not may_go_on:
            line = cutter.line + text.count("\n", 0, place)
            raise InputError(f"{cutter.file.origin.place(line)}: {cause}")
        lines = text.count("\n", 0, at)
        column = at - text.rfind("\n", 0, at) - 1 + (0 if lines else column)
        cutter.drop(len(text[:at].encode()), lines)
        cutter.fill()
        text, at, first = _text(cutter), 0, 0 if at == first else None


def _text(cutter: BlockCutter) -> str:
    try:
        return codecs.utf_8_decode(cutter.buffer, None, cutter.is_at_end)[0]
    except UnicodeDecodeError as error:
        origin, line = cutter.file.origin, cutter.line + cutter.buffer.count(b"\n", 0, error.start)
        raise InputError(f"{origin.place(line)}: {undecodable(origin.options.encoding)}") from error
