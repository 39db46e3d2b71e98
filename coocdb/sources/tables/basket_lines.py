"""Reads files that have a basket of items on each line, and no header."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coocdb.errors import InputError
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Chunk
from coocdb.sources.fields import items_of
from coocdb.sources.files.blocks import BlockCutter, LineBlock, every_line
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue, Faults
from coocdb.sources.rows import RawRows

_OTHER_SEPARATOR = re.compile(rb"[;\t|]|(?m:^\d+( )\d+[ \d]*\r?$)")


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        cutter = BlockCutter(file, stream)
        is_in_doubt = not file.origin.options.separator and b"," not in cutter.buffer
        if is_in_doubt and (other := _OTHER_SEPARATOR.search(cutter.buffer)):
            mark = (other[1] or other[0]).decode()
            raise InputError(
                f"{file.origin.name} has no commas between its items: try --separator {mark!r}"
            )
        for block, size, rows in cutter.blocks(every_line):
            yield Chunk(Baskets(block), size, rows)


@dataclass(frozen=True)
class Baskets:
    block: LineBlock

    def read(self) -> Batch:
        lines = self.block.load().splitlines()
        numbers = np.arange(len(lines)) + self.block.first_line
        faults = Faults(self.block.origin, numbers)
        records = [{"tokens": items or None} for items in faults.each(self._items, lines)]
        return RawRows(faults.without_roles(), numbers, records).batch()

    def _items(self, line: bytes) -> list[str]:
        options = self.block.origin.options
        text, mark = decode_row(line, options).strip("\ufeff\x1a"), options.separator or ","
        if '"' not in text or len(mark) > 1:
            return items_of(text.split(mark))
        try:
            (cells,) = csv.reader(
                [text.strip()], delimiter=mark, skipinitialspace=True, strict=True
            )
        except (csv.Error, ValueError) as error:
            raise BadValue(f"the quotes around an item are broken: {error}") from error
        return items_of(cells)
