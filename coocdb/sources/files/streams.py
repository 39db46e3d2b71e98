"""A file's bytes, on disk or inside another file, and the text that they spell."""

import codecs
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from coocdb.errors import InputError
from coocdb.options.ingest import SourceOptions
from coocdb.sources.batch import BATCH_BYTES
from coocdb.sources.origin import BadValue, Faults, Origin

_CONTROL = re.compile("[\0-\x07\x0e-\x19]")
# One of UTF-32's begins with one of UTF-16's, and so comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class CountingReader(io.RawIOBase):
    """Tells its position, as a pipe cannot. `head` is what was read from it already."""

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


def decode(data: bytes, origin: Origin, encoding: str | None = None) -> str:
    """A whole file as text, by default in the encoding of the options."""
    if encoding is None:
        check_encoding(data, origin)
    name = encoding or origin.options.encoding or "utf-8"
    try:
        return data.decode(name).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = len(f"{data[: error.start].decode(name, 'replace')}.".encode().splitlines())
        declared = f"the file declares {name}, but this is not. Fix that, or try --encoding utf-8"
        cause = declared if encoding else undecodable(origin.options)
        raise InputError(f"{origin.place(line)}: {cause}") from error


def marked_encoding(data: bytes) -> str | None:
    """The encoding that a byte-order mark declares."""
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)


def is_binary(head: bytes, options: SourceOptions) -> bool:
    """Judge a file whose name says nothing: text has few control characters, or none."""
    if head.startswith(tuple(_BYTE_ORDER_MARKS)):
        return False
    text = head.decode(options.encoding or "utf-8", errors="replace")
    return text.startswith("%PDF-") or len(_CONTROL.findall(text)) > max(len(text) / 50, 1)


def check_encoding(head: bytes, origin: Origin) -> None:
    """Any bytes pass for cp1252, and UTF-16 for UTF-8 with NULs, but the words would be garbled."""
    encoding = origin.options.encoding or "utf-8"
    mark = next(filter(head.startswith, _BYTE_ORDER_MARKS), b"")
    if mark.decode(encoding, "replace") not in ("", "\ufeff"):
        name = _BYTE_ORDER_MARKS[mark]
    elif (sample := head[:200].decode(encoding, "replace")).count("\0") > len(sample) / 3 > 2:
        name = "utf-16-le" if head[0] else "utf-16-be"
    else:
        return
    raise InputError(f"{origin.place(1)}: this looks like {name.upper()}: try --encoding {name}")


def undecodable(options: SourceOptions) -> str:
    return (
        f"this is not {options.encoding or 'UTF-8'}; "
        "name the file's encoding with --encoding, such as cp1252 or utf-16"
    )


def decoded(data: bytes, options: SourceOptions) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise BadValue(undecodable(options)) from error


def check_utf8(strings: pa.Array, faults: Faults) -> pa.Array:
    """Note the rows that are not UTF-8."""
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        rows = strings.view(pa.binary()).to_pylist()
        faults.each(lambda row: decoded(row or b"", faults.origin.options), rows)
    return strings
