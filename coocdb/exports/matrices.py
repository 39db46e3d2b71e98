"""Writing a matrix in the format that a file's extension names."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coocdb.errors import OptionError, notify
from coocdb.exports.escaping import WHITESPACE, escape_words, guard_formulas, quoted
from coocdb.exports.files import atomic_files, check_output
from coocdb.exports.graphml import write_graphml
from coocdb.exports.lines import cell_lines, texts
from coocdb.exports.npz import labels_path, matrix_labels, write_matrix_npz
from coocdb.matrices.blocks import cell_rows, with_first_rows
from coocdb.matrices.stream import MatrixStream
from coocdb.options.base import FilePath

_COLUMNS = ("word", "context", "value")
_GLOVE_RECORD = np.dtype([("word", "<i4"), ("context", "<i4"), ("count", "<f8")])
# GloVe reserves the word <unk>, so the "<" of that word is escaped too.
_NOT_IN_GLOVE = rf"{WHITESPACE}|^<(?=unk>\Z)"
_LONGEST_GLOVE_WORD = 999  # in bytes


def check_matrix_path(path: FilePath) -> Path:
    """Refuse an unknown extension or a place that cannot be written."""
    return check_output(path, _WRITERS, "a matrix")


def write_matrix(stream: MatrixStream, path: FilePath) -> None:
    target = check_matrix_path(path)
    _WRITERS[target.suffix.lower()](stream, target)


def _write_parquet(stream: MatrixStream, path: Path) -> None:
    """Write a row for each cell. The matrix's settings go in the file's metadata."""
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
    # The first table gives the file its schema, since the values may be integers or floats.
    no_cells = pa.table([words[:0], contexts[:0], pa.array([], pa.float64())], _COLUMNS)
    table = next(tables, no_cells)
    with (
        atomic_files(path) as (file,),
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
    """Write a line for each cell: word, context and value."""

    def cells(labels: pa.Array) -> list[str]:
        guarded, _ = guard_formulas(labels, delimiter)
        return [cell + delimiter for cell in quoted(guarded, delimiter).to_pylist()]

    words, contexts = texts(stream.words), texts(stream.contexts)
    with atomic_files(path) as (file,):
        file.write(f"{delimiter.join(_COLUMNS)}\n".encode())
        for _, lines in cell_lines(stream.blocks, cells(words), cells(contexts)):
            file.write(lines)
    if changed := guard_formulas(pa.concat_arrays([words, contexts]).unique(), delimiter)[1]:
        notify(
            f"{path}: gave {changed:,} of the words a ', "
            "so that no spreadsheet runs them as formulas. Parquet keeps words exact"
        )


def _write_matrix_market(stream: MatrixStream, path: Path) -> None:
    """Write Matrix Market's coordinate format, and the labels in a JSON file beside it."""
    shape = len(stream.words), len(stream.contexts)
    ordinals = [f"{number} " for number in range(1, max(shape) + 1)]  # the format counts from 1

    def header(cells: int) -> bytes:
        # The padding lets the header be written again in place, once the cells are counted.
        size = f"{shape[0]} {shape[1]} {cells:<20}"
        return f"%%MatrixMarket matrix coordinate real general\n{size}\n".encode()

    with atomic_files(path, labels_path(path)) as (file, labels_file):
        file.write(header(0))
        total = 0
        for cells, lines in cell_lines(stream.blocks, ordinals, ordinals):
            file.write(lines)
            total += cells
        file.seek(0)
        file.write(header(total))
        labels_file.write(matrix_labels(stream))


def _write_glove(stream: MatrixStream, path: Path) -> None:
    """Write the binary records and the vocabulary that GloVe's `shuffle` and `glove` read."""
    values = stream.settings.get("values", "count")
    if values != "count" or stream.settings.get("rows") == "documents":
        found = "rows of documents" if values == "count" else values
        raise OptionError(
            f"{path}: GloVe's .bin holds counts of words with words, not {found}. "
            "Export the counts, or choose another format such as .npz"
        )
    # GloVe has one vocabulary for both sides, and numbers its lines from 1.
    vocabulary = list(dict.fromkeys(stream.words + stream.contexts))
    ids = {word: line for line, word in enumerate(vocabulary, 1)}
    word_ids, context_ids = (
        np.array([ids[word] for word in side], np.int32) for side in (stream.words, stream.contexts)
    )
    row_sums, column_sums = np.zeros(len(word_ids)), np.zeros(len(context_ids))
    with atomic_files(path, path.with_suffix(".vocab.txt")) as (file, vocabulary_file):
        for first, block in with_first_rows(stream.blocks):
            if (block.data < 0).any():
                raise OptionError(f"{path}: GloVe's .bin holds counts, which are never negative")
            records = np.empty(block.nnz, _GLOVE_RECORD)
            records["word"] = word_ids[cell_rows(block, first)]
            records["context"] = context_ids[block.indices]
            records["count"] = block.data
            file.write(records.data)
            row_sums[first : first + block.shape[0]] = block.sum(axis=1)
            column_sums += block.sum(axis=0)
        # The vocabulary needs a frequency for each word, though GloVe's trainer ignores it. Where
        # the stream has none, the sum of the word's row or column is written.
        frequencies = np.zeros(len(vocabulary), np.int64)
        frequencies[context_ids - 1] = np.ceil(column_sums)
        known = stream.frequencies
        frequencies[word_ids - 1] = np.ceil(row_sums) if known is None else known
        spellings = escape_words(vocabulary, _NOT_IN_GLOVE, path, _LONGEST_GLOVE_WORD)
        lines = map("{} {}\n".format, spellings, frequencies.tolist())
        vocabulary_file.write("".join(lines).encode())


_WRITERS: dict[str, Callable[[MatrixStream, Path], None]] = {
    ".npz": write_matrix_npz,
    ".mtx": _write_matrix_market,
    ".parquet": _write_parquet,
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".graphml": write_graphml,
    ".bin": _write_glove,
}
