"""Reads spreadsheets. Cells are spelled as they would be in CSV, and read by the same rules."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from coocdb.errors import listed
from coocdb.runtime import extras
from coocdb.sources.batch import NO_DOCUMENTS, Batch, Sheet
from coocdb.sources.chunks import Chunk, batched
from coocdb.sources.files.archives import check_expansion
from coocdb.sources.files.streams import File, reading
from coocdb.sources.key_fields import require_fields
from coocdb.sources.origin import Faults, MissingFieldError
from coocdb.sources.tables.arrow import distinct_names
from coocdb.sources.tables.cells import Cells
from coocdb.sources.tables.headers import (
    MAX_TITLE_ROWS,
    further_header_rows,
    header_row,
    refuse_header,
)


def chunks(file: File) -> Iterator[Chunk]:
    """Open the sheet that the call reads, find its header, and yield its rows in batches."""
    calamine = extras.require("python_calamine", "xlsx", f"Reading {file.origin.name}")
    origin, options = replace(file.origin, counts_lines=False), file.origin.options
    with reading(origin, calamine.CalamineError, zipfile.BadZipFile), file.seekable() as stream:
        if zipfile.is_zipfile(stream):
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist())
            check_expansion(file, unpacked, stream.seek(0, 2))
        stream.seek(0)
        workbook = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = workbook.sheets_metadata
        visible = [
            each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible
        ]
        if options.sheet is not None and options.sheet not in workbook.sheet_names:
            raise MissingFieldError(
                f"{origin.name} has no sheet {options.sheet!r}, only {listed(workbook.sheet_names)}"
            )
        default = (visible or workbook.sheet_names)[0]
        sheet = workbook.get_sheet_by_name(options.sheet or default, load_merged_cells=False)
    chosen = Sheet(sheet.name, sheet.name == default, workbook.sheet_names)
    sheet_of_file = dict.fromkeys(origin.files, chosen)
    yield Chunk(Batch(NO_DOCUMENTS, files=origin.files, sheets=sheet_of_file), 0, 0)
    if sheet.start is None:  # the sheet is empty
        return
    rows = ([_spelled(cell) for cell in row] for row in sheet.iter_rows())
    head = list(islice(rows, sheet.start[0] + MAX_TITLE_ROWS))
    if options.column_names:
        names, header_rows = list(options.column_names), 0
        require_fields(origin, names)
        names += [""] * (len(head[0]) - len(names))
    elif (number := header_row(head, options)) is not None:
        names, header_rows = head[number], number + 1
        header_rows += further_header_rows(names, head[header_rows:])
    else:
        hint = f", or another of the sheets {listed(visible)} with --sheet" if visible[1:] else ""
        refuse_header(origin, head, hint)
    names = distinct_names(names, origin)
    padded = (row + [""] * (len(names) - len(row)) for row in chain(head[header_rows:], rows))
    for some, numbers, size in batched((row, sum(map(len, row))) for row in padded):
        cells = (pa.array(column, pa.string()) for column in zip(*some, strict=True))
        columns = dict(zip(names, cells, strict=True))
        batch = Cells(Faults(origin, numbers + header_rows), numbers, columns=columns).batch()
        yield Chunk(replace(batch, sheets=sheet_of_file), size, len(some))


def _spelled(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return str(int(cell))  # a spreadsheet has no integers
    return str(cell.isoformat() if hasattr(cell, "isoformat") else cell)
