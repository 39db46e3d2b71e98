"""Writes a matrix or vectors as a NumPy archive without pickles, which `coocdb.load` reads back."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from coocdb.errors import notify
from coocdb.exports.files import atomic_files
from coocdb.matrices.rows import Floats
from coocdb.matrices.stream import MatrixStream

_LARGEST_WORD_ARRAY = 1 << 27  # characters


def labels_path(path: Path) -> Path:
    """Return the path of the JSON file that holds a matrix file's words and contexts."""
    return path.with_name(path.name + ".labels.json")


def matrix_labels(stream: MatrixStream) -> bytes:
    """Return a matrix's labels as JSON. It is ASCII, so it reads the same in any encoding."""
    labels = {"words": stream.words, "contexts": stream.contexts, "settings": stream.settings}
    return json.dumps(labels).encode()


def write_matrix_npz(stream: MatrixStream, path: Path) -> None:
    """Write what `scipy.sparse.save_npz` would, and add the labels, margins and frequencies."""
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
    with atomic_files(path, labels_path(path)) as (file, labels_file):
        np.savez(file, **members)
        labels_file.write(labels)


def write_vectors_npz(
    path: Path, words: list[str], array: Floats, singular_values: Floats, settings: dict[str, Any]
) -> None:
    labels = json.dumps({"words": words, "settings": settings}).encode()
    members: dict[str, Any] = {
        "array": array,
        "singular_values": singular_values,
        "labels": np.frombuffer(labels, np.uint8),
    }
    # NumPy pads every string to the longest, so one huge token could take gigabytes.
    if len(words) * max(map(len, words), default=0) <= _LARGEST_WORD_ARRAY:
        members["words"] = np.array(words, np.str_)
    else:
        notify(f"{path}: a word is too long for a `words` array; `labels` has them all, as JSON")
    with atomic_files(path) as (file,):
        np.savez(file, **members)
