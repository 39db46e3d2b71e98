"""Writing vectors in the format that a file's extension names."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coocdb.exports.escaping import WHITESPACE, escape_words
from coocdb.exports.files import atomic_files, check_output
from coocdb.exports.lines import TEXT, concatenated, texts
from coocdb.exports.npz import write_vectors_npz
from coocdb.matrices.rows import Floats, vector_table
from coocdb.options.base import FilePath
from coocdb.runtime.parallel import threads

_EXTENSIONS = (".vec", ".bin", ".npz", ".parquet", ".tsv")
_NUMBERS_AT_A_TIME = 1 << 19
# What is escaped in the Embedding Projector's file of words. The Projector splits at tabs and line
# ends and skips lines that look blank, so only a plain space inside a word may stay. The last
# alternative is a formula at the start or after a comma or semicolon, as a spreadsheet runs those.
_NOT_IN_METADATA = r"""[^\S ]|[\x00\ufeff]|^ | \Z|(?<![^,;])[ "]*[=+\-@]"""


def check_vectors_path(path: FilePath) -> Path:
    """Refuse an unknown extension or a place that cannot be written."""
    return check_output(path, _EXTENSIONS, "vectors")


def write_vectors(
    path: FilePath,
    words: list[str],
    array: Floats,
    singular_values: Floats,
    settings: dict[str, Any],
) -> None:
    """Write `array`, which has a row for each word, in the format that the extension names."""
    target = check_vectors_path(path)
    match target.suffix.lower():
        case ".npz":
            write_vectors_npz(target, words, array, singular_values, settings)
        case ".parquet":
            table = vector_table(words, array)
            table = table.replace_schema_metadata({"coocdb": json.dumps(settings)})
            with atomic_files(target) as (file,):
                pq.write_table(table, file, use_dictionary=False)
        case ".tsv":
            _write_projector(target, words, array)
        case extension:
            _write_word2vec(target, words, array, is_binary=extension == ".bin")


def _write_word2vec(path: Path, words: list[str], array: Floats, is_binary: bool) -> None:
    words = escape_words(words, WHITESPACE, path)
    with atomic_files(path) as (file,):
        file.write(f"{len(words)} {array.shape[1]}\n".encode())
        if is_binary:
            rows = zip(words, array.astype("<f4", copy=False), strict=True)
            file.writelines(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in rows)
        else:
            file.writelines(_number_lines(array, [f"{word} " for word in words], " "))


def _write_projector(path: Path, words: list[str], array: Floats) -> None:
    """Write the Embedding Projector's two files. Metadata of one column has no header."""
    words = escape_words(words, _NOT_IN_METADATA, path)
    with atomic_files(path, path.with_suffix(".metadata.tsv")) as (file, metadata):
        file.writelines(_number_lines(array, [""] * len(words), "\t"))
        metadata.write("".join(f"{word}\n" for word in words).encode())


def _number_lines(array: Floats, prefixes: list[str], separator: str) -> Iterator[pa.Buffer]:
    """Yield the bytes of a line for each row: its prefix, and then its numbers."""
    step = max(1, _NUMBERS_AT_A_TIME // array.shape[1])

    def lines(first: int) -> pa.Buffer:
        rows = array[first : first + step]
        offsets = np.arange(len(rows) + 1) * array.shape[1]
        numbers = pa.LargeListArray.from_arrays(offsets, texts(rows.ravel()))
        joined = pc.binary_join(numbers, pa.scalar(separator, TEXT))
        return concatenated(texts(prefixes[first : first + step]), joined, "\n")

    return threads().map(lines, range(0, len(array), step))
