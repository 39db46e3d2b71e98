"""Turns a file's bytes into text. No encoding is ever guessed."""

import codecs
import re

import pyarrow as pa
import webencodings

from coocdb.errors import InputError
from coocdb.options.ingest import SourceOptions
from coocdb.sources.origin import BadValue, Faults, Origin


def encoding_advice(names: str = "NAME") -> str:
    """Return the sentence that tells a user to give --encoding.

    It asks for a separate call, since the option holds for every file and would garble the others.
    """
    return f"Add the files of this encoding in a call of their own, with --encoding {names}"


def encoding_of(head: bytes, fallback: str | None) -> str:
    """Return the encoding that a file's byte-order mark names, or else `fallback`, or UTF-8."""
    codec = codecs.lookup(fallback or "utf-8")
    # `webencodings` does not know UTF-32, whose byte-order mark starts with that of UTF-16.
    if codec.name.startswith("utf-32"):
        return codec.name
    _, encoding = webencodings.decode(head[:4], webencodings.Encoding(codec.name, codec), "ignore")
    return str(encoding.name)


def decode(data: bytes, origin: Origin) -> str:
    """Return a whole file as text, or raise an error that names the first line that is not."""
    encoding = encoding_of(data, origin.options.encoding)
    refuse_nuls(data, encoding, origin)
    return decode_as(data, encoding, origin, undecodable(encoding))


def decode_as(
    data: bytes, encoding: str, origin: Origin, cause: str, errors: str = "strict"
) -> str:
    """Decode bytes, or raise an error with their first bad line and this `cause`."""
    try:
        return data.decode(encoding, errors).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace")
        line = 1 + len(re.findall(r"\r\n?|\n", before))
        raise InputError(f"{origin.place(line)}: {cause}") from error


def refuse_nuls(head: bytes, encoding: str, origin: Origin) -> None:
    """Refuse UTF-16 without a mark, and UTF-32, which decode without error into garbled words."""
    sample = head[:200].decode(encoding, "replace")
    if sample.count("\0") > max(len(sample) / 3, 1):
        raise InputError(
            f"{origin.place(1)}: this is full of NUL characters, as UTF-16 without a byte-order "
            f"mark and UTF-32 are. {encoding_advice('utf-16-le, utf-16-be or utf-32')}"
        )


def undecodable(encoding: str | None) -> str:
    """Return the message for bytes that are not in this encoding."""
    return (
        f"this is not {(encoding or 'utf-8').upper()}. {encoding_advice()}. Windows writes "
        "cp1252 in Western Europe and America, cp1251 in Russia and cp932 in Japan"
    )


def decode_row(data: bytes, options: SourceOptions) -> str:
    """Decode one row of a `LineBlock`, which is UTF-8 unless the file had bad bytes there."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise BadValue(undecodable(options.encoding)) from error


def check_utf8(strings: pa.Array, faults: Faults) -> pa.Array:
    """Note the rows that are not UTF-8 in `faults`, and return the same strings."""
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        rows = strings.view(pa.binary()).to_pylist()
        faults.each(lambda row: decode_row(row or b"", faults.origin.options), rows)
    return strings
