"""Reads CSV and TSV files.

`chunks` reads the header and cuts the file between rows. Each `CsvBlock` is then parsed by itself:
its badly quoted rows are set aside, and Arrow reads the others. Arrow reads every cell as a string,
so that 007 and NA stay as they are until `cells.py` types them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from coocdb.runtime.arrays import Integers, offsets_of, whole
from coocdb.sources.batch import Batch, joined
from coocdb.sources.chunks import Chunk
from coocdb.sources.files.blocks import BlockCutter, LineBlock, every_line
from coocdb.sources.files.decoding import check_utf8
from coocdb.sources.files.lines import Lines, between, sizes
from coocdb.sources.files.streams import File, reading
from coocdb.sources.origin import PLACES_PER_FILE, Faults
from coocdb.sources.tables.cells import Cells
from coocdb.sources.tables.csv_header import Header, read_header
from coocdb.sources.tables.csv_quoting import Quoting, QuotingChoice, find_rows, merged_rows

_QUOTES_HINT = "; if quotes mean nothing in this file, use --ignore-quotes"
_STRAY = f"a quoted cell goes on after its closing quote{_QUOTES_HINT}"
_UNCLOSED = f"a quote is opened and never closed at the end of a cell{_QUOTES_HINT}"
_MERGED = (
    f"a quoted cell runs on over lines that look like rows{_QUOTES_HINT}, "
    "and if they are one cell, --trust-quotes"
)


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        cutter = BlockCutter(file, stream)
        if cutter.is_at_end and not cutter.buffer.strip():
            return
        header = read_header(cutter)
        ignore_quotes = file.origin.options.ignore_quotes
        choice = QuotingChoice(header.delimiter, header.may_be_unquoted, ignore_quotes)
        choice.observe(cutter.buffer, cutter.is_at_end)  # a small file skips `last_lines`
        lines_are_rows = False

        def last_lines(lines: Lines) -> Integers:
            """Return the lines that end a row, and note whether all lines do."""
            nonlocal lines_are_rows
            choice.observe(lines.data, cutter.is_at_end)
            lines_are_rows = choice.quoting is Quoting.NONE or b'"' not in lines.data
            if lines_are_rows:
                return every_line(lines)
            lines = Lines(choice.quoting.standardize(lines.data), lines.offsets, lines.ends)
            files = np.zeros(len(lines), np.int8) if cutter.is_at_end else None
            found, is_stray, is_unclosed = find_rows(lines, header.delimiter, files)
            is_sound = not (is_stray.any() or is_unclosed.any())
            lines_are_rows = is_sound and bool(len(found) and found[-1] == len(found) - 1)
            return found

        for block, size, rows in cutter.blocks(last_lines, _QUOTES_HINT):
            yield Chunk(CsvBlock(block, header, choice.quoting, lines_are_rows), size, rows)


@dataclass(frozen=True)
class CsvBlock:
    """A `LazyBatch` of some rows of a file. Blocks of many small files are parsed together."""

    block: LineBlock
    header: Header
    quoting: Quoting
    lines_are_rows: bool  # whether cutting the file has shown each line to be a well-quoted row

    def read(self) -> Batch:
        return self.read_all([self])

    @staticmethod
    def read_all(blocks: list["CsvBlock"]) -> Batch:
        alike = groupby(blocks, lambda each: (each.header, each.quoting))
        return joined([_read_alike(list(group)) for _, group in alike])


def _read_alike(alike: list[CsvBlock]) -> Batch:
    """Parse blocks that have the same header and quoting, perhaps of many files, as one table."""
    header, quoting, blocks = alike[0].header, alike[0].quoting, [each.block for each in alike]
    raw = [block.load() for block in blocks]
    loaded = [each if each.endswith(b"\n") else each + b"\n" for each in raw]
    lines = Lines.of(quoting.standardize(b"".join(loaded)))
    # `first_lines` has each block's first line among all `lines`, and `files` each line's block.
    first_lines = np.searchsorted(lines.offsets, offsets_of(np.array([*map(len, loaded)])))
    files = np.repeat(np.arange(len(blocks)), np.diff(first_lines))
    # Row i has the lines from bounds[i] up to bounds[i + 1].
    bounds, causes = np.arange(len(lines) + 1), dict[int, str]()
    if quoting is not Quoting.NONE and not all(each.lines_are_rows for each in alike):
        bounds, causes = _rows_and_causes(lines, header, files)

    # Each row gets its number and its line within its own file.
    starts, files = bounds[:-1], files[bounds[:-1]]
    first_rows = [block.first_row for block in blocks] - np.searchsorted(starts, first_lines[:-1])
    row_numbers = np.arange(len(starts)) + first_rows[files]
    line_numbers = starts + ([block.first_line for block in blocks] - first_lines[:-1])[files]
    faults = Faults([block.origin for block in blocks], line_numbers + files * PLACES_PER_FILE)

    def refuse(row: int, cause: str) -> None:
        """List every line of a bad row, since the later ones may be rows themselves."""
        faults.add(row, cause)
        for below in range(1, bounds[row + 1] - bounds[row]):
            faults.add(row, f"this belongs to the bad row in line {line_numbers[row]}", below)

    rows = check_utf8(between(lines.data, lines.offsets[bounds]), faults)
    for row, cause in causes.items():
        refuse(row, cause)
    chosen = np.flatnonzero(faults.are_sound() & ~lines.are_blank()[starts])
    if not len(chosen):
        return faults.batch()
    with reading(faults.origin):
        cells, ragged = _parse(rows if len(chosen) == len(rows) else rows.take(chosen), alike[0])
    for at, count in ragged.items():
        if count:
            refuse(chosen[at], f"expected {len(header.names):,} cells, found {count:,}")
    kept = np.delete(chosen, list(ragged))
    faults.places = faults.places[kept]
    batch = Cells(faults, row_numbers[kept], columns=cells).batch()
    for origin in faults.origins:
        batch.delimiters[origin.name if origin.is_file else None] = header.delimiter
    last_bytes = {block.origin.name: data[-1:] for block, data in zip(blocks, raw, strict=True)}
    if unfinished := {name for name, byte in last_bytes.items() if byte not in b"\r\n"}:
        # The last row of a file without a final line ending may still be being written.
        sources, ids = batch.documents.select(["source", "id"]).to_pydict().values()
        last_ids, sound = dict(zip(sources, ids, strict=True)), unfinished - set(batch.partly_read)
        batch.unterminated = [last_ids[name] for name in sound & last_ids.keys()]
    return batch


def _rows_and_causes(
    lines: Lines, header: Header, files: Integers
) -> tuple[Integers, dict[int, str]]:
    """Return the lines at which rows start and the last one stops, and what is wrong with rows."""
    last_lines, is_stray, is_unclosed = find_rows(lines, header.delimiter, files)
    bounds = np.append(0, last_lines + 1)
    causes = dict.fromkeys(np.flatnonzero(is_stray).tolist(), _STRAY)
    causes |= dict.fromkeys(np.flatnonzero(is_unclosed).tolist(), _UNCLOSED)
    if not header.trusts_quotes:
        per_row = len(header.names) - 1
        merged = merged_rows(lines, bounds, header.delimiter, per_row, header.punctuation)
        causes |= dict.fromkeys(merged, _MERGED)
    return bounds, causes


def _parse(rows: pa.Array, like: CsvBlock) -> tuple[dict[str, pa.Array], dict[int, int]]:
    """Return the rows' columns, and the ragged rows, which were left out.

    Each ragged row is mapped to its number of cells, or to 0 if they are all empty.
    """
    header, data, ragged = like.header, rows.buffers()[2][: int(sizes(rows).sum())], {}

    def leave_out(row: Any) -> str:
        is_empty = not row.text.strip(f'{header.delimiter}" ')
        ragged[row.number - 1] = 0 if is_empty else row.actual_columns
        return "skip"

    table = pyarrow.csv.read_csv(
        data,
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=data.size + 1, column_names=header.names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter,
            quote_char=like.quoting is not Quoting.NONE and '"',
            newlines_in_values=True,
            invalid_row_handler=leave_out,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(header.names, pa.string()),
            null_values=["NA"],
            strings_can_be_null=header.quotes_all_text,
            quoted_strings_can_be_null=False,
        ),
    )
    return {name: whole(table[name].fill_null("")) for name in header.names}, ragged
