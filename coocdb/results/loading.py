"""Reading back the `.npz` files that `exports/npz.py` writes."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy.sparse import csr_array

from coocdb.errors import InputError
from coocdb.matrices.stream import Margins
from coocdb.options.arguments import checked_path
from coocdb.options.base import FilePath
from coocdb.results.matrix import Matrix
from coocdb.results.vectors import Vectors
from coocdb.runtime.descriptors import reading
from coocdb.runtime.real_paths import with_home


def load(path: FilePath) -> Matrix | Vectors:
    """Read a `.npz` that `save`, `export` or `embed --out` wrote."""
    path = checked_path(path, "the file to load")
    try:
        with reading(Path(with_home(path))) as file, NpzFile(file) as members:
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
    arrays = members["data"], members["indices"], members["indptr"]
    csr = csr_array(arrays, tuple(members["shape"]))
    csr.check_format()  # SciPy trusts indices, and would read out of bounds
    margins = None
    if "margins_total" in members:
        # Indexing by () turns the total into a number, and leaves the other arrays as they are.
        margins = Margins(*(members[f"margins_{each.name}"][()] for each in fields(Margins)))
    frequencies = np.asarray(members["frequencies"]) if "frequencies" in members else None
    return Matrix(
        csr, labels["words"], labels["contexts"], labels["settings"], margins, frequencies
    )
