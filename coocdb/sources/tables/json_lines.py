"""Reads JSON Lines, which has a row on each line."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Chunk
from coocdb.sources.files.blocks import BlockCutter, LineBlock
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.lines import FILE_MARKS
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue
from coocdb.sources.plain import MAX_NESTING
from coocdb.sources.rows import read_items

_decode = msgspec.json.Decoder().decode


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        yield from BlockCutter(file, stream).chunks(_parse)


def _parse(block: LineBlock) -> Batch:
    def parse_line(line: bytes) -> Any:
        try:
            return _decode(line)
        except (msgspec.DecodeError, ValueError, RecursionError):
            pass
        # Try the slower `json`, which reads the NaN that Python writes, and names an error's place.
        text = decode_row(line, block.origin.options).lstrip("\ufeff")
        try:
            return json.loads(text) if text.strip().strip(FILE_MARKS) else None
        except (ValueError, RecursionError) as error:
            spans_lines = text.strip() in ("[", "{")
            hint = "; for rows that span lines, use --input-format json" if spans_lines else ""
            raise BadValue(not_json(error) + hint) from error

    lines, faults = block.lines()
    items: list[Any] = [{} if item is None else item for item in faults.each(parse_line, lines)]
    return read_items(items, faults, is_first=block.first_line == 1)


def not_json(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"values may be nested at most {MAX_NESTING} deep"
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return f"not valid JSON: {error}"
