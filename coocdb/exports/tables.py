"""A matrix as a table with a row for each cell: word, context, value."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coocdb.errors import notify
from coocdb.exports.lines import cell_lines, texts
from coocdb.exports.quoting import guard_formulas, quoted
from coocdb.exports.targets import whole_files
from coocdb.matrices.blocks import cell_rows, with_first_rows
from coocdb.matrices.stream import MatrixStream

_COLUMNS = ("word", "context", "value")


def write_csv(stream: MatrixStream, path: Path) -> None:
    _write_delimited(stream, path, ",")


def write_tsv(stream: MatrixStream, path: Path) -> None:
    _write_delimited(stream, path, "\t")


def write_parquet(stream: MatrixStream, path: Path) -> None:
    words, contexts = pa.array(stream.words, pa.string()), pa.array(stream.contexts, pa.string())
    tables = (
        pa.table(
            [
                words.take(cell_rows(block, first)),
                pa.DictionaryArray.from_arrays(block.indices.astype(np.int32), contexts),
                block.data,
            ],
            _COLUMNS,
        )
        for first, block in with_first_rows(stream.blocks)
        if block.nnz
    )
    no_cells = pa.table([words[:0], contexts[:0], pa.array([], pa.float64())], _COLUMNS)
    table = next(tables, no_cells)
    with (
        whole_files(path) as (file,),
        # Without Arrow's schema, readers see plain strings rather than categories.
        pq.ParquetWriter(
            file,
            table.schema,
            store_schema=False,
            dictionary_pagesize_limit=1 << 26,
            write_statistics=["word", "value"],
        ) as writer,
    ):
        writer.add_key_value_metadata({"coocdb": json.dumps(stream.settings)})
        writer.write_table(table)
        for table in tables:
            writer.write_table(table)


def _write_delimited(stream: MatrixStream, path: Path, delimiter: str) -> None:
    def cells(labels: pa.Array) -> list[str]:
        guarded, _ = guard_formulas(labels, delimiter)
        return [cell + delimiter for cell in quoted(guarded, delimiter).to_pylist()]

    words, contexts = texts(stream.words), texts(stream.contexts)
    with whole_files(path) as (file,):
        file.write(f"{delimiter.join(_COLUMNS)}\n".encode())
        for _, lines in cell_lines(stream.blocks, cells(words), cells(contexts)):
            file.write(lines)
    if changed := guard_formulas(pa.concat_arrays([words, contexts]).unique(), delimiter)[1]:
        notify(
            f"{path}: gave {changed:,} of the words a ', "
            "so that no spreadsheet runs them as formulas. Parquet keeps words exact"
        )
