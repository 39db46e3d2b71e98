"""CSV and TSV. Arrow reads every cell as a string, so that 007 and NA stay as they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from coocdb.runtime.arrays import Integers, offsets_of, whole
from coocdb.sources.batch import Batch, joined
from coocdb.sources.chunks import Chunk
from coocdb.sources.files.blocks import Cutter, LineBlock, every_line
from coocdb.sources.files.lines import Lines, between, sizes
from coocdb.sources.files.streams import File, check_utf8, reading
from coocdb.sources.origin import PLACES_PER_FILE, Faults
from coocdb.sources.tables.arrow import Cells
from coocdb.sources.tables.csv_header import Header, find_header
from coocdb.sources.tables.csv_quoting import Quoting, in_standard_form, needs_quotes, rows_of
from coocdb.sources.tables.headers import MAX_TITLE_ROWS

_HEAD_BYTES = 1 << 20
_QUOTES_HINT = "; if quotes mean nothing in this file, use --ignore-quotes"
_CAUSES = {
    Quoting.STRAY: f"a quoted cell goes on after its closing quote{_QUOTES_HINT}",
    Quoting.UNCLOSED: f"a quote is opened and never closed at the end of a cell{_QUOTES_HINT}",
    Quoting.AMBIGUOUS: (
        f"a quoted cell runs on over lines that look like rows{_QUOTES_HINT}, "
        "and if they are one cell, --input-format csv"
    ),
}


def chunks(file: File) -> Iterator[Chunk]:
    with file.open() as stream:
        cutter = Cutter(file, stream)
        if cutter.is_at_end and not cutter.buffer.strip():
            return
        head = cutter.buffer[:_HEAD_BYTES].splitlines(keepends=True)[: 10 * MAX_TITLE_ROWS]
        header, above = find_header(head, file)
        cutter.drop(sum(map(len, head[:above])), above)
        is_quoting = needs_quotes(head, header.dialect)
        lines_are_rows = file.origin.options.ignore_quotes
        ambiguous: list[int] = []

        def last_lines(lines: Lines) -> Integers:
            nonlocal lines_are_rows, ambiguous
            if file.origin.options.ignore_quotes:
                return every_line(lines)
            files = np.zeros(len(lines), int) if cutter.is_at_end else None
            found, kinds = rows_of(lines, header.dialect, [is_quoting], files)
            lines_are_rows = not kinds.any() and bool(len(found) and found[-1] < len(found))
            starts = np.append(0, found + 1)[:-1]
            ambiguous = (starts[kinds == Quoting.AMBIGUOUS] + cutter.line).tolist()
            return found

        for block, size, rows in cutter.blocks(last_lines, _QUOTES_HINT):
            yield Chunk(Delimited(block, header, is_quoting, lines_are_rows, ambiguous), size, rows)


@dataclass(frozen=True)
class Delimited:
    block: LineBlock
    header: Header
    needs_quotes: bool  # not part of the header, by which small files are read together
    lines_are_rows: bool  # where cutting the file has shown that already
    ambiguous: list[int]  # lines that open such a cell, whose end may lie beyond the block

    def read(self) -> Batch:
        return self.read_all([self])

    @staticmethod
    def read_all(parts: list["Delimited"]) -> Batch:
        return joined([_read(list(run)) for _, run in groupby(parts, lambda part: part.header)])


def _read(parts: list[Delimited]) -> Batch:
    """Chunks that have the same header, as one table."""
    header, blocks = parts[0].header, [part.block for part in parts]
    loaded = [
        data if data.endswith(b"\n") else data + b"\n" for data in map(LineBlock.load, blocks)
    ]
    lines = Lines.of(b"".join(loaded))
    first_lines = np.searchsorted(lines.offsets, offsets_of(np.array([*map(len, loaded)])))
    files = np.repeat(np.arange(len(blocks)), np.diff(first_lines))
    if all(part.lines_are_rows for part in parts):
        last_lines, kinds = every_line(lines), np.zeros(len(lines), np.int64)
    else:
        need_quotes = [part.needs_quotes for part in parts]
        last_lines, kinds = rows_of(lines, header.dialect, need_quotes, files)
    bounds = np.append(0, last_lines + 1)
    starts, files = bounds[:-1], files[bounds[:-1]]
    first_rows = [block.first_row for block in blocks] - np.searchsorted(starts, first_lines[:-1])
    numbers = np.arange(len(starts)) + first_rows[files]
    places = starts + ([block.first_line for block in blocks] - first_lines[:-1])[files]
    faults = Faults([block.origin for block in blocks], places + files * PLACES_PER_FILE)

    for file, part in enumerate(parts):
        if part.ambiguous:
            kinds[(files == file) & np.isin(places, part.ambiguous)] = Quoting.AMBIGUOUS

    rows = check_utf8(between(lines.data, lines.offsets[bounds]), faults)
    for row in np.flatnonzero(kinds >= Quoting.STRAY):
        faults.add(row, _CAUSES[kinds[row]])
    rows = _standardised(rows, kinds, header.dialect.delimiter)
    chosen = np.flatnonzero(faults.are_sound() & ~lines.are_blank()[starts])
    if not len(chosen):
        return faults.batch()
    cells, ragged = _parse(rows if len(chosen) == len(rows) else rows.take(chosen), header, faults)
    for at, count in ragged.items():
        if count:
            row = chosen[at]
            faults.add(row, f"expected {len(header.names)} cells, found {count}")
            for later in range(1, bounds[row + 1] - bounds[row]):  # which may be rows themselves
                faults.add(row, f"this belongs to the bad row in line {places[row]}", later)
    kept = np.delete(chosen, list(ragged))
    faults.places = np.asarray(faults.places)[kept]
    batch = Cells(faults, numbers[kept], columns=cells).batch()
    for origin in faults.origins:
        batch.delimiters[None if origin.made_up else origin.name] = header.dialect.delimiter
    return batch


def _standardised(rows: pa.Array, kinds: Integers, delimiter: str) -> pa.Array:
    is_other = np.isin(kinds, (Quoting.BACKSLASHES, Quoting.PLAIN))
    if not is_other.any():
        return rows
    rows = rows.view(pa.binary())
    others = zip(rows.filter(is_other).to_pylist(), kinds[is_other], strict=True)
    standard = [in_standard_form(row, kind, delimiter) for row, kind in others]
    return pc.replace_with_mask(rows, pa.array(is_other), pa.array(standard)).view(pa.string())


def _parse(
    rows: pa.Array, header: Header, faults: Faults
) -> tuple[dict[str, pa.Array], dict[int, int]]:
    """The columns, and the rows that they lack, each with its number of cells or 0 if all empty."""
    names, (delimiter, *_), quotes_text = header
    data = rows.buffers()[2][: int(sizes(rows).sum())]
    ragged = {}

    def leave_out(row: Any) -> str:
        ragged[row.number - 1] = row.actual_columns if row.text.strip(f'{delimiter}" ') else 0
        return "skip"

    with reading(faults.origin):
        table = pyarrow.csv.read_csv(
            data,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=data.size + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=not faults.origin.options.ignore_quotes and '"',
                newlines_in_values=True,
                invalid_row_handler=leave_out,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["NA"],
                strings_can_be_null=quotes_text,
                quoted_strings_can_be_null=False,
            ),
        )
    return {name: whole(table[name].fill_null("")) for name in names}, ragged
