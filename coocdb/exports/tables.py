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
    words, contexts = texts(stream.words), texts(stream.contexts)
    _, guarded = guard_formulas(pa.concat_arrays([words, contexts]).unique())
    _write_delimited(stream, path, ",", guard_formulas(words)[0], guard_formulas(contexts)[0])
    if guarded:
        notify(
            f"{path}: put a ' before {guarded:,} of the words, "
            "so that no spreadsheet runs them as formulas. Parquet keeps words exact"
        )


def write_tsv(stream: MatrixStream, path: Path) -> None:
    _write_delimited(stream, path, "\t", texts(stream.words), texts(stream.contexts))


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


def _write_delimited(
    stream: MatrixStream, path: Path, separator: str, words: pa.Array, contexts: pa.Array
) -> None:
    def cells(labels: pa.Array) -> list[str]:
        return [cell + separator for cell in quoted(labels, separator).to_pylist()]

    with whole_files(path) as (file,):
        file.write(f"{separator.join(_COLUMNS)}\n".encode())
        for _, lines in cell_lines(stream.blocks, cells(words), cells(contexts)):
            file.write(lines)
