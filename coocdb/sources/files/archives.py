"""The files inside compressed files and archives, read as streams."""

import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from coocdb.errors import InputError
from coocdb.sources.files.listing import partitions, printable
from coocdb.sources.files.streams import CountingReader, File, reading
from coocdb.sources.formats import COMPRESSED, TARRED

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_DEPTH = 5
FREE_BYTES = 512 << 20
MAX_EXPANSION = 200

_DAMAGE = (
    EOFError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


def members(file: File, depth: int) -> Iterator[File]:
    """Each member must be read before the next is drawn."""
    if depth >= MAX_DEPTH:
        raise InputError(f"{file.origin.name}: archives may be nested at most {MAX_DEPTH} deep")
    unpack = {".zip": _zip, ".tar": _tar}.get(file.suffix, _compressed)
    # A zip raises the last two for a password and for an unknown method.
    with reading(file.origin, *_DAMAGE, RuntimeError, NotImplementedError):
        yield from unpack(file)


def check_expansion(file: File, unpacked: int, packed: int) -> None:
    if unpacked > FREE_BYTES + MAX_EXPANSION * packed:
        raise InputError(
            f"{file.origin.name} unpacks to more than {MAX_EXPANSION} times its size. "
            "If it is sound, unpack it first"
        )


class Unpacked(CountingReader):
    """A member's bytes, counted against the limit on expansion."""

    def __init__(self, stream: Any, archive: File, tell: Callable[[], int]) -> None:
        super().__init__(stream)
        self.archive = archive
        self.archive_position = tell

    def read(self, size: int = -1, /) -> bytes:
        meter = self.archive.meter
        with reading(self.archive.origin, *_DAMAGE):
            data = super().read(size)
        meter.unpacked += len(data)
        if not isinstance(self.archive.content, Unpacked):
            meter.position = max(meter.position, self.archive_position())
        check_expansion(self.archive, meter.unpacked, meter.position)
        return data


def _compressed(file: File) -> Iterator[File]:
    codec = COMPRESSED[file.suffix]
    name = file.filename[: -len(file.suffix)] + (".tar" if file.suffix in TARRED else "")
    with file.open() as stream:
        packed: Any = stream if file.path else CountingReader(stream)
        with _decompressed(packed, codec) as opened:
            yield File(file.origin, name, file.meter, Unpacked(opened, file, packed.tell))


def _decompressed(packed: Any, codec: str) -> Any:
    if codec == "zstd":  # Arrow refuses the window of `zstd --long=31`, as Reddit's dumps have it
        return zstd.ZstdFile(packed, options={zstd.DecompressionParameter.window_log_max: 31})
    return lzma.LZMAFile(packed) if codec == "xz" else pa.input_stream(packed, compression=codec)


def _zip(file: File) -> Iterator[File]:
    with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
        read = 0
        for entry in sorted(archive.infolist(), key=lambda entry: _name(entry).split("/")):
            if entry.is_dir():
                continue
            if entry.flag_bits & 1:
                raise InputError(f"{file.origin.name} has a password: unpack it first")
            with archive.open(entry) as member:
                start = stream.tell()

                def position(before: int = read - start) -> int:
                    return int(before + stream.tell())

                yield _member(file, _name(entry), Unpacked(member, file, position))
            read += entry.compress_size


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without the flag for it, which `zipfile` reads as cp437."""
    if not entry.flag_bits & 0x800:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _tar(file: File) -> Iterator[File]:
    with file.open() as stream:
        packed = CountingReader(stream)
        with tarfile.open(fileobj=packed, mode="r|", bufsize=1 << 16) as archive:
            for entry in archive:
                if entry.isfile():
                    member = archive.extractfile(entry)
                    yield _member(file, entry.name, Unpacked(member, file, packed.tell))


def _member(archive: File, name: str, stream: Unpacked) -> File:
    name = printable(name).replace("\\", "/").removeprefix("./")
    origin = replace(archive.origin, name=f"{archive.origin.name}/{name}", named=False)
    origin = replace(origin, folders=origin.folders + partitions(name.split("/")[:-1]))
    if origin.made_up:
        origin = replace(origin, made_up=f"{origin.made_up}/{name}")
    return File(origin, name, archive.meter, stream)
