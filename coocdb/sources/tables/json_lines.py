"""Reads JSON Lines, which has a row on each line."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Chunk
from coocdb.sources.files.blocks import BlockCutter, LineBlock, every_line
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue, Faults
from coocdb.sources.plain import MAX_NESTING
from coocdb.sources.rows import read_items

_decode = msgspec.json.Decoder().decode


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        for block, size, rows in BlockCutter(file, stream).blocks(every_line):
            yield Chunk(JsonLines(block), size, rows)


@dataclass(frozen=True)
class JsonLines:
    block: LineBlock

    def read(self) -> Batch:
        lines = self.block.load().splitlines()
        numbers = np.arange(len(lines)) + self.block.first_line
        faults = Faults(self.block.origin, numbers)
        parsed = faults.each(self._parse, lines)
        items: list[Any] = [{} if item is None else item for item in parsed]
        return read_items(items, numbers, faults, is_first=self.block.first_line == 1)

    def _parse(self, line: bytes) -> Any:
        try:
            return _decode(line)
        except (msgspec.DecodeError, ValueError, RecursionError):
            pass
        # Python's own module writes NaN, which is not JSON. It reads it too.
        text = decode_row(line, self.block.origin.options).lstrip("\ufeff")
        try:
            return json.loads(text) if text.strip().strip("\x1a") else None
        except (ValueError, RecursionError) as error:
            is_spread = text.strip() in ("[", "{")
            hint = "; for rows that span lines, use --input-format json" if is_spread else ""
            raise BadValue(not_json(error) + hint) from error


def not_json(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"values may be nested at most {MAX_NESTING} deep"
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    return f"not valid JSON: {error}"
