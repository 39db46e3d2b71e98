"""A file to be read, on disk or inside another, and the pieces that readers cut it into."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from coocdb.errors import InputError
from coocdb.sources.batch import BATCH_BYTES, Part
from coocdb.sources.encoding import Readable
from coocdb.sources.origin import Origin


class Piece(NamedTuple):
    """At most a batch of one file."""

    part: Part
    weight: int  # bytes, once unpacked
    rows: int


@dataclass
class Meter:
    """How far a file on disk has been read, and how much has come out of it."""

    position: int = 0
    unpacked: int = 0


@dataclass
class File:
    origin: Origin
    filename: str  # less the suffixes of compression that has been undone
    meter: Meter
    content: str | Readable  # a path, or an open stream
    size: int = 0  # of the file at that path

    @property
    def suffix(self) -> str:
        stem, dot, extension = self.filename.rpartition("/")[2].rpartition(".")
        return (dot + extension).lower() if stem else ""

    @property
    def path(self) -> str | None:
        """Where the bytes can be read again."""
        return self.content if isinstance(self.content, str) and not self.origin.made_up else None

    @contextmanager
    def open(self) -> Iterator[Any]:
        if not isinstance(self.content, str):
            yield self.content
        elif self.path is None:
            with Path(self.content).open("rb") as pipe:
                yield pipe
        else:  # Arrow's own file lets it unpack without taking the GIL for each block
            with pa.OSFile(os.fsencode(self.path)) as stream:
                yield stream

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        """For formats that are read from their end. A stream goes to a temporary file."""
        if self.path is not None:
            with Path(self.path).open("rb") as stream:
                yield stream
            return
        with self.open() as stream, tempfile.SpooledTemporaryFile(4 * BATCH_BYTES) as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy


@contextmanager
def reading(origin: Origin, *failures: type[Exception]) -> Iterator[None]:
    """Tell a reader's failure as a fault of the file."""
    try:
        yield
    except InputError:
        raise
    except (OSError, pa.ArrowException, *failures) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number else str(error).strip()
        raise InputError(f"{origin.name} cannot be read: {cause}") from error
