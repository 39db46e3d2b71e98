"""Unpacks compressed files and archives as streams, and refuses any that is not whole."""

import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from coocdb.errors import InputError
from coocdb.sources.files.listing import partitions, printable
from coocdb.sources.files.streams import CountingReader, File, Readable, reading
from coocdb.sources.formats import COMPRESSED, TARRED

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_DEPTH = 5
# A file may unpack to FREE_BYTES, plus MAX_EXPANSION times the packed bytes read so far.
FREE_BYTES = 512 << 20
MAX_EXPANSION = 200

_READ_BYTES = 1 << 16
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800  # flags of a zip entry
_ZIP_ENTRY, _ZIP_END = b"PK\3\4", b"PK\5\6"  # how an entry and the closing record start
_DAMAGE = (
    EOFError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


def members(file: File, depth: int) -> Iterator[File]:
    """Yield the files inside a file. Each must be read before the next is asked for."""
    if depth >= MAX_DEPTH:
        raise InputError(f"{file.origin.name}: archives may be nested at most {MAX_DEPTH} deep")
    unpack = {".zip": _zip, ".tar": _tar}.get(file.suffix, _compressed)
    # `zipfile` raises RuntimeError for a password, and NotImplementedError for an unknown method.
    with reading(file.origin, *_DAMAGE, RuntimeError, NotImplementedError):
        yield from unpack(file)


def check_expansion(file: File, unpacked: int, packed: int) -> None:
    """Refuse a decompression bomb."""
    if unpacked > FREE_BYTES + MAX_EXPANSION * packed:
        raise InputError(
            f"{file.origin.name} unpacks to more than {MAX_EXPANSION} times its size. "
            "If it is sound, unpack it first"
        )


class Unpacked(CountingReader):
    """The stream of a file inside an archive, which checks the limit on expansion at each read.

    `tell` returns how many of the archive's packed bytes have been read.
    """

    def __init__(self, stream: Any, archive: File, tell: Callable[[], int]) -> None:
        super().__init__(stream)
        self.archive = archive
        self.archive_position = tell

    def read(self, size: int = -1, /) -> bytes:
        meter = self.archive.meter
        with reading(self.archive.origin, *_DAMAGE):
            data = super().read(size)
        meter.unpacked += len(data)
        if not isinstance(self.archive.content, Unpacked):  # only the outermost one is on disk
            meter.position = max(meter.position, self.archive_position())
        check_expansion(self.archive, meter.unpacked, meter.position)
        return data


def _compressed(file: File) -> Iterator[File]:
    """Yield the one file inside a compressed file, named without the suffix of its compression."""
    codec = COMPRESSED[file.suffix]
    name = file.filename[: -len(file.suffix)] + (".tar" if file.suffix in TARRED else "")
    with file.open() as stream:
        packed: Any = stream if file.path else CountingReader(stream)
        with _decompressed(packed, codec) as opened:
            yield File(file.origin, name, file.meter, Unpacked(opened, file, packed.tell))


def _decompressed(packed: Any, codec: str) -> Any:
    if codec == "zstd":  # Arrow refuses files made with `zstd --long=31`, such as Reddit's dumps
        return zstd.ZstdFile(packed, options={zstd.DecompressionParameter.window_log_max: 31})
    return _XzStreams(packed) if codec == "xz" else pa.input_stream(packed, compression=codec)


class _XzStreams(CountingReader):
    """Unpacks an xz file, which may be several streams with zero bytes between them.

    `LZMAFile` is not used, since it silently stops at such padding or at a damaged stream's start.
    """

    def __init__(self, packed: Readable) -> None:
        super().__init__(packed)
        self.stream = lzma.LZMADecompressor()

    def read(self, size: int = -1, /) -> bytes:
        while True:
            if self.stream.eof:
                data = self.stream.unused_data.lstrip(b"\0")
                while not data and (more := super().read(_READ_BYTES)):
                    data = more.lstrip(b"\0")
                if not data:
                    return b""
                self.stream = lzma.LZMADecompressor()
            elif not self.stream.needs_input:
                data = b""
            elif not (data := super().read(_READ_BYTES)):
                raise EOFError("it ends in the middle of a stream")
            if (unpacked := self.stream.decompress(data, size)) or not size:
                return unpacked


def _zip(file: File) -> Iterator[File]:
    with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
        _check_directory(archive, stream)
        packed_bytes = 0
        for entry in sorted(archive.infolist(), key=lambda entry: _name(entry).split("/")):
            if entry.is_dir():
                continue
            if entry.flag_bits & _IS_ENCRYPTED:
                raise InputError(f"{file.origin.name} has a password: unpack it first")
            with archive.open(entry) as member:
                # Entries are read by name, so count the packed bytes and not the place in the file.
                start = stream.tell()

                def position(before: int = packed_bytes - start) -> int:
                    return int(before + stream.tell())

                yield _member(file, _name(entry), Unpacked(member, file, position))
            packed_bytes += entry.compress_size


def _check_directory(archive: zipfile.ZipFile, stream: Any) -> None:
    """Refuse a zip whose directory lists fewer files than it has, which `zipfile` overlooks."""
    entries = archive.infolist()
    stream.seek(max(stream.seek(0, 2) - 2 * _READ_BYTES, 0))
    end_record = stream.read().rpartition(_ZIP_END)[2]
    stated_entries = int.from_bytes(
        end_record[6:8], "little"
    )  # 0xFFFF stands for any larger number
    stream.seek(0)
    # The file starts with an entry that the directory does not list.
    follows_another = stream.read(4) == _ZIP_ENTRY and all(each.header_offset for each in entries)
    if follows_another or stated_entries not in (len(entries) & 0xFFFF, 0xFFFF):
        raise zipfile.BadZipFile("it is damaged, or several zip files were joined into it")


def _name(entry: zipfile.ZipInfo) -> str:
    """Return an entry's name. macOS and Info-ZIP write UTF-8, but without the flag for it."""
    if not entry.flag_bits & _IS_UTF8:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


class _TarHeader(tarfile.TarInfo):
    """Reports a damaged or missing header, which `tarfile` would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the block of zeros that ends an archive
                raise
            raise tarfile.ReadError(f"it is damaged or cut short ({error})") from error


def _tar(file: File) -> Iterator[File]:
    with file.open() as stream:
        packed = CountingReader(stream)
        with tarfile.open(
            fileobj=packed, mode="r|", bufsize=_READ_BYTES, tarinfo=_TarHeader
        ) as archive:
            for entry in archive:
                if entry.isfile():
                    member = archive.extractfile(entry)
                    yield _member(file, entry.name, Unpacked(member, file, packed.tell))
            # Only zeros may follow. Reading them also verifies a compressed archive's checksum.
            while rest := archive.fileobj.read(_READ_BYTES):
                if rest.strip(b"\0"):
                    raise tarfile.ReadError("it is damaged, or several were joined into it")


def _member(archive: File, name: str, stream: Unpacked) -> File:
    name = printable(name).replace("\\", "/").removeprefix("./")
    outer = archive.origin
    origin = replace(
        outer,
        name=f"{outer.name}/{name}",
        is_named=False,
        folders=outer.folders + partitions(name.split("/")[:-1]),
        random_name=outer.random_name and f"{outer.random_name}/{name}",
    )
    return File(origin, name, archive.meter, stream)
