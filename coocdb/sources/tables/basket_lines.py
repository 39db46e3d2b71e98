"""Reads --input-format baskets: a file without a header, with one basket's items on each line."""

import csv
import re
from collections.abc import Iterator
from functools import partial

from coocdb.errors import InputError
from coocdb.options.ingest import SourceOptions
from coocdb.sources.batch import Batch
from coocdb.sources.chunks import Chunk
from coocdb.sources.fields import items_of
from coocdb.sources.files.blocks import BlockCutter, LineBlock
from coocdb.sources.files.decoding import decode_row
from coocdb.sources.files.lines import FILE_MARKS
from coocdb.sources.files.streams import File
from coocdb.sources.origin import BadValue
from coocdb.sources.rows import RawRows

# Signs that a file without commas has another separator: a semicolon, tab or bar, or a line of
# numbers with spaces between them, as in "12 7 305". In the last case the group is the space.
_OTHER_SEPARATOR = re.compile(rb"[;\t|]|(?m:^\d+( )\d+[ \d]*\r?$)")


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        cutter = BlockCutter(file, stream)
        lacks_commas = not file.origin.options.separator and b"," not in cutter.buffer
        if lacks_commas and (other := _OTHER_SEPARATOR.search(cutter.buffer)):
            mark = (other[1] or other[0]).decode()
            raise InputError(
                f"{file.origin.name} has no commas between its items: try --separator {mark!r}"
            )
        yield from cutter.chunks(_parse)


def _parse(block: LineBlock) -> Batch:
    lines, faults = block.lines()
    baskets = faults.each(partial(_items, block.origin.options), lines)
    records = [{"tokens": items or None} for items in baskets]
    return RawRows(faults.without_field_options(), faults.places, records).batch()


def _items(options: SourceOptions, line: bytes) -> list[str]:
    """Split a line into its distinct items. An item in quotes may hold the separator, as in CSV."""
    text, separator = decode_row(line, options).strip(FILE_MARKS), options.separator or ","
    if '"' not in text or len(separator) > 1:
        return items_of(text.split(separator))
    try:
        reader = csv.reader([text.strip()], delimiter=separator, skipinitialspace=True, strict=True)
        return items_of(next(reader))
    except (csv.Error, ValueError) as error:
        raise BadValue(f"the quotes around an item are broken: {error}") from error
