"""Writing and loading NumPy archives, which hold a whole matrix or vectors, and no pickle."""

import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy.sparse import csr_array

from coocdb.errors import InputError, notify
from coocdb.exports.targets import whole_files
from coocdb.matrices.matrix import Matrix
from coocdb.matrices.stream import Margins, MatrixStream
from coocdb.matrices.vectors import Vectors
from coocdb.options.arguments import checked_path
from coocdb.options.base import FilePath
from coocdb.runtime.descriptors import reading

_LARGEST_WORD_ARRAY = 1 << 27  # characters


def labels_path(path: Path) -> Path:
    return path.with_name(path.name + ".labels.json")


def matrix_labels(stream: MatrixStream) -> bytes:
    return _json(words=stream.words, contexts=stream.contexts, settings=stream.settings)


def write_matrix_npz(stream: MatrixStream, path: Path) -> None:
    """The members of `scipy.sparse.save_npz`, and ours beside them."""
    csr = stream.joined()
    labels = matrix_labels(stream)
    members: dict[str, Any] = {
        "format": b"csr",
        "_is_array": True,
        "shape": csr.shape,
        "data": csr.data,
        "indices": csr.indices,
        "indptr": csr.indptr,
        "labels": np.frombuffer(labels, np.uint8),
    }
    if stream.margins is not None:
        members |= {f"margins_{name}": value for name, value in vars(stream.margins).items()}
    if stream.frequencies is not None:
        members["frequencies"] = stream.frequencies
    with whole_files(path, labels_path(path)) as (file, beside):
        np.savez(file, **members)
        beside.write(labels)


def write_vectors_npz(vectors: Vectors, path: Path) -> None:
    labels = _json(words=vectors.words, settings=vectors.settings)
    members: dict[str, Any] = {
        "array": vectors.array,
        "singular_values": vectors.singular_values,
        "labels": np.frombuffer(labels, np.uint8),
    }
    # NumPy pads every string to the longest, so one huge token could take gigabytes.
    if len(vectors) * max(map(len, vectors.words), default=0) <= _LARGEST_WORD_ARRAY:
        members["words"] = np.array(vectors.words, np.str_)
    else:
        notify(f"{path}: a word is too long for a `words` array; `labels` has them all, as JSON")
    with whole_files(path) as (file,):
        np.savez(file, **members)


def load(path: FilePath) -> Matrix | Vectors:
    """Read a `.npz` that `save`, `export` or `embed --out` wrote."""
    path = checked_path(path, "the file to load")
    try:
        with reading(Path(os.path.expanduser(path))) as file, NpzFile(file) as members:  # noqa: PTH111
            labels = json.loads(members["labels"].tobytes())
            if "indptr" in members:
                return _matrix(members, labels)
            return Vectors(
                members["array"], labels["words"], members["singular_values"], labels["settings"]
            )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise InputError(
            f"cannot read {path}: it is not a .npz file saved by coocdb, or it is damaged"
        ) from error


def _matrix(members: Mapping[str, Any], labels: Mapping[str, Any]) -> Matrix:
    parts = members["data"], members["indices"], members["indptr"]
    csr = csr_array(parts, tuple(members["shape"]))
    csr.check_format()  # SciPy trusts indices, and would read out of bounds
    margins = None
    if "margins_total" in members:
        margins = Margins(*(members[f"margins_{each.name}"][()] for each in fields(Margins)))
    frequencies = np.asarray(members["frequencies"]) if "frequencies" in members else None
    return Matrix(
        csr, labels["words"], labels["contexts"], labels["settings"], margins, frequencies
    )


def _json(**values: Any) -> bytes:
    # ASCII, so that it reads the same under any default encoding.
    return json.dumps(values).encode()
