"""Every reader parses UTF-8. Other encodings are recoded first, and bad bytes found by row."""

import codecs
import re
from typing import Protocol

import pyarrow as pa

from coocdb.errors import InputError
from coocdb.options.sources import SourceOptions
from coocdb.sources.origin import BadValue, Faults, Origin

# What cannot be decoded is recoded as bytes that are not UTF-8, so that its row is refused.
_MARK_BAD = "coocdb-mark-bad"
codecs.register_error(_MARK_BAD, lambda error: ("\udcff", error.end))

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


def is_utf8(options: SourceOptions) -> bool:
    return options.encoding is None or codecs.lookup(options.encoding).name.startswith("utf-8")


class Recoded:
    """A stream in the encoding of the options, read as UTF-8."""

    def __init__(self, stream: Readable, origin: Origin) -> None:
        self.stream = stream
        self.origin = origin
        self.encoding = origin.options.encoding or "utf-8"
        self.decoder = codecs.getincrementaldecoder(self.encoding)(_MARK_BAD)
        self.is_at_start = True

    def read(self, size: int, /) -> bytes:
        while True:
            data = self.stream.read(size)
            if self.is_at_start:
                _refuse_other_mark(data, self.encoding, self.origin)
                self.is_at_start = False
            try:
                text = self.decoder.decode(data, final=not data)
            except UnicodeError as error:
                cause = undecodable(self.origin.options)
                raise InputError(f"{self.origin.place(1)}: {cause} ({error})") from error
            if text or not data:
                return text.encode(errors="surrogatepass")


def in_utf8(stream: Readable, origin: Origin) -> Readable:
    return stream if is_utf8(origin.options) else Recoded(stream, origin)


def is_binary(head: bytes, options: SourceOptions) -> bool:
    """Judge a file whose name says nothing: text has few control characters, or none."""
    if head.startswith(tuple(_BYTE_ORDER_MARKS)):
        return False
    text = head.decode(options.encoding or "utf-8", errors="replace")
    return text.startswith("%PDF-") or len(_CONTROL.findall(text)) > max(len(text) / 50, 1)


def refuse_wide(head: bytes, origin: Origin) -> None:
    """UTF-16 can pass for UTF-8 with a NUL after each letter, and would give garbled words."""
    _refuse_other_mark(head, "utf-8", origin)
    sample = head[:200]
    is_wide = (
        b"\0" in sample and max(sample[::2].count(0), sample[1::2].count(0)) > len(sample) / 3 > 2
    )
    if is_wide:
        name = "utf-16-le" if head[0] else "utf-16-be"
        raise InputError(f"{origin.place(1)}: this looks like UTF-16: try --encoding {name}")


def _refuse_other_mark(head: bytes, encoding: str, origin: Origin) -> None:
    """Any bytes pass for cp1252 and its kind, but a byte-order mark says what they are."""
    mark = next(filter(head.startswith, _BYTE_ORDER_MARKS), b"")
    if mark.decode(encoding, "replace") not in ("", "\ufeff"):
        name = _BYTE_ORDER_MARKS[mark]
        raise InputError(
            f"{origin.place(1)}: this is marked as {name.upper()}: add it with --encoding {name}"
        )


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


def check_utf8(strings: pa.Array, faults: Faults) -> None:
    """Note the rows that are not UTF-8."""
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        rows = strings.view(pa.binary()).to_pylist()
        faults.each(lambda row: decoded(row or b"", faults.origin.options), rows)
