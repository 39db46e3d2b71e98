"""Writing a matrix in the format that a file's extension names."""

from collections.abc import Callable
from pathlib import Path

from coocdb.formats.files import check_output
from coocdb.formats.npz import write_matrix_npz
from coocdb.matrices.stream import MatrixStream
from coocdb.options.base import FilePath

_WRITERS: dict[str, Callable[[MatrixStream, Path], None]] = {
    ".npz": write_matrix_npz,
}


def check_matrix_path(path: FilePath) -> Path:
    """Refuse an unknown extension or a place that cannot be written."""
    return check_output(path, _WRITERS, "a matrix")


def write_matrix(stream: MatrixStream, path: FilePath) -> None:
    target = check_matrix_path(path)
    _WRITERS[target.suffix.lower()](stream, target)
