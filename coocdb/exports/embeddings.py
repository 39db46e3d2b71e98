"""Writing vectors in the format that a file's extension names."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coocdb.exports.escaping import WHITESPACE, escape_words
from coocdb.exports.lines import TEXT, concatenated, texts
from coocdb.exports.npz import write_vectors_npz
from coocdb.exports.targets import check_output, whole_files
from coocdb.matrices.vectors import Vectors
from coocdb.options.base import FilePath
from coocdb.runtime.parallel import threads

_NUMBERS_AT_A_TIME = 1 << 19
# The Projector splits at tabs and line ends, and skips lines that look blank. A spreadsheet
# would run a formula at the start of a word, or after a comma or semicolon in it.
_NOT_IN_METADATA = r"""[^\S ]|[\x00\ufeff]|^ | \Z|(?<![^,;])[ "]*[=+\-@]"""


def check_vectors_path(path: FilePath) -> Path:
    """Refuse an unknown extension or a place that cannot be written."""
    return check_output(path, _WRITERS, "vectors")


def write_vectors(vectors: Vectors, path: FilePath) -> None:
    target = check_vectors_path(path)
    _WRITERS[target.suffix.lower()](vectors, target)


def _write_word2vec_text(vectors: Vectors, path: Path) -> None:
    words = escape_words(vectors.words, WHITESPACE, path)
    with whole_files(path) as (file,):
        file.write(_word2vec_header(vectors))
        file.writelines(_number_lines(vectors, [f"{word} " for word in words], " "))


def _write_word2vec_binary(vectors: Vectors, path: Path) -> None:
    words = escape_words(vectors.words, WHITESPACE, path)
    rows = zip(words, vectors.array.astype("<f4", copy=False), strict=True)
    with whole_files(path) as (file,):
        file.write(_word2vec_header(vectors))
        file.writelines(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in rows)


def _write_projector(vectors: Vectors, path: Path) -> None:
    words = escape_words(vectors.words, _NOT_IN_METADATA, path)
    with whole_files(path, path.with_suffix(".metadata.tsv")) as (file, beside):
        file.writelines(_number_lines(vectors, [""] * len(words), "\t"))
        beside.write("".join(f"{word}\n" for word in words).encode())  # one column has no header


def _write_parquet(vectors: Vectors, path: Path) -> None:
    table = vectors.to_arrow().replace_schema_metadata({"coocdb": json.dumps(vectors.settings)})
    with whole_files(path) as (file,):
        pq.write_table(table, file, use_dictionary=False)


def _word2vec_header(vectors: Vectors) -> bytes:
    return f"{len(vectors)} {vectors.dimensions}\n".encode()


def _number_lines(vectors: Vectors, openings: list[str], separator: str) -> Iterator[pa.Buffer]:
    step = max(1, _NUMBERS_AT_A_TIME // vectors.dimensions)

    def lines(first: int) -> pa.Buffer:
        rows = vectors.array[first : first + step]
        offsets = np.arange(len(rows) + 1) * vectors.dimensions
        numbers = pa.LargeListArray.from_arrays(offsets, texts(rows.ravel()))
        joined = pc.binary_join(numbers, pa.scalar(separator, TEXT))
        return concatenated(texts(openings[first : first + step]), joined, "\n")

    return threads().map(lines, range(0, len(vectors), step))


_WRITERS: dict[str, Callable[[Vectors, Path], None]] = {
    ".vec": _write_word2vec_text,
    ".bin": _write_word2vec_binary,
    ".npz": write_vectors_npz,
    ".parquet": _write_parquet,
    ".tsv": _write_projector,
}
