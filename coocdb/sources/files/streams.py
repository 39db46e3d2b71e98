"""Opens a file's bytes, whether they lie on disk, come from a pipe or are inside another file."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from coocdb.errors import InputError
from coocdb.sources.batch import BATCH_BYTES
from coocdb.sources.origin import Origin


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class CountingReader(io.RawIOBase):
    """Wraps a stream and counts the bytes read, since a pipe cannot tell its position.

    `head` is bytes that were already taken from the stream `rest`, and are to be read first.
    """

    def __init__(self, rest: Readable, head: bytes = b"") -> None:
        self.rest, self.head, self.position = rest, head, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        data, self.head = self.head[:size] or self.rest.read(size), self.head[size:]
        self.position += len(data)
        return data

    def tell(self) -> int:
        return self.position


@dataclass
class Meter:
    """How many bytes of a file on disk have been read, and how many they have unpacked to.

    An archive shares one with all files inside it, for the progress bar and the limit on expansion.
    """

    position: int = 0
    unpacked: int = 0


@dataclass
class File:
    """A file on disk, a pipe, or a member of an archive."""

    origin: Origin
    filename: str  # which shows the format: a.csv for the unpacked content of a.csv.gz
    meter: Meter
    content: str | Readable  # a path, or an open stream
    size: int = 0  # of the file at that path
    suffix: str = field(init=False)  # of `filename`, in lower case

    def __post_init__(self) -> None:
        stem, dot, extension = self.filename.rpartition("/")[2].rpartition(".")
        self.suffix = (dot + extension).lower() if stem else ""

    @property
    def path(self) -> str | None:
        """The path at which the bytes can be read again, if there is one."""
        return self.content if isinstance(self.content, str) and self.origin.is_file else None

    @contextmanager
    def open(self) -> Iterator[Any]:
        if not isinstance(self.content, str):
            yield self.content
        elif self.path is None:
            with Path(self.content).open("rb") as pipe:
                yield pipe
        else:  # Arrow can decompress its own kind of file without taking the GIL for each block
            with pa.OSFile(os.fsencode(self.path)) as stream:
                yield stream

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        """Open the file for random access. A stream is first copied to a temporary file."""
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
    """Turn I/O errors, and these `failures` of a library, into an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except (OSError, pa.ArrowException, *failures) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number else str(error).strip()
        raise InputError(f"{origin.name} cannot be read: {cause}") from error
