"""Turns the paths that a call names into its input: files, folders, archives and pipes."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from coocdb.errors import InputError, OptionError
from coocdb.options.base import FilePath
from coocdb.options.ingest import TABLES, SourceOptions
from coocdb.sources.batch import NO_DOCUMENTS, Batch
from coocdb.sources.chunks import Chunk, Input, grouped
from coocdb.sources.fields import constants
from coocdb.sources.files.archives import members
from coocdb.sources.files.decoding import OWN_CALL, encoding_of
from coocdb.sources.files.listing import Listing, is_hidden
from coocdb.sources.files.streams import CountingReader, File, reading
from coocdb.sources.formats import FORMAT_OF_SUFFIX, FORMATS, NOT_TEXT, PACKED, UNREAD, read_as
from coocdb.sources.origin import MissingFieldError, NoTextError

_HEAD_BYTES = 4096
_CONTROL = re.compile("[\0-\x07\x0e-\x19]")
# What comes with web pages, and is no writing. Chrome saves a script as NAME.js.download.
_SCRIPTS_AND_STYLES = (".css", ".js", ".mjs", ".css.map", ".js.map", ".js.download")


def read_files(
    paths: FilePath | Iterable[FilePath],
    options: SourceOptions,
    store_path: Path | None,
    home: Path | None = None,
) -> Input:
    """Return the documents at one path or at many. "-" is standard input."""
    constants(options)
    listing = Listing(options, store_path, home)
    files = [file for path in _paths(paths) for file in listing.files(path)]
    walk = Walk(options, listing.passed_over)
    if files and not any(file.suffix in PACKED for file in files):
        options.check_formats({walk.format_of(file) for file in files})
    is_measured = all(file.path for file in files)
    size = sum(file.size for file in files) if is_measured else None
    chunks, has_pipe = walk.measured(files), any(file.origin.made_up for file in files)
    # A feed must not hold a chunk back until the next one comes.
    singly = (chunk.content for chunk, _ in chunks if chunk)
    return Input(
        singly if options.commit_every else grouped(chunks),
        size,
        listing.passed_over,
        baskets=bool(options.basket_field),
        roots=listing.roots,
        links=listing.links,
        are_uploads=home is not None,
        has_pipe=has_pipe,
        may_never_end=has_pipe,
        files=files if is_measured else None,
    )


class Walk:
    """Goes through files and into archives, and hands each file to its reader."""

    def __init__(self, options: SourceOptions, passed_over: list[str]) -> None:
        self.options = options
        self.passed_over = passed_over
        self.formats: set[str] = set()

    def format_of(self, file: File) -> str:
        return self.options.input_format or FORMAT_OF_SUFFIX.get(file.suffix, "text")

    def measured(self, files: list[File]) -> Iterator[tuple[Chunk | None, int]]:
        yield from self.chunks(files)
        if self.formats:  # what archives hold is known only now
            self.options.check_formats(self.formats)

    def chunks(self, files: list[File]) -> Iterator[tuple[Chunk | None, int]]:
        """Yield each chunk with the bytes on disk that it covers, and None after each file."""
        for file in files:
            told = 0
            for chunk in self._chunks(file, depth=0):
                position = max(told, min(file.meter.position, file.size))
                yield chunk, position - told
                told = position
            yield None, file.size - told

    def _chunks(self, file: File, depth: int) -> Iterator[Chunk]:
        try:
            with reading(file.origin):
                if file.suffix in PACKED:
                    yield from self._unpack(file, depth)
                elif self._is_wanted(file):
                    yield from self._read(file)
                else:
                    self.passed_over.append(file.origin.name)
        except InputError as error:
            lacks_texts = isinstance(error, MissingFieldError) and not file.origin.named
            if lacks_texts and is_metadata(file.filename):
                self.passed_over.append(file.origin.name)
            else:
                yield Chunk(file.origin.left_out(error), 0, 0)

    def _unpack(self, file: File, depth: int) -> Iterator[Chunk]:
        for member in members(file, depth):
            is_entry = member.origin is not file.origin
            if is_entry and any(map(is_hidden, member.filename.split("/"))):
                self.passed_over.append(member.origin.name)
            else:
                yield from self._chunks(member, depth + 1)

    def _read(self, file: File) -> Iterator[Chunk]:
        self.formats.add(self.format_of(file))
        if file.origin.folders and self.format_of(file) not in TABLES:
            file.origin = replace(file.origin, folders=())
        is_empty = True
        for chunk in read_as(FORMATS[self.format_of(file)], file):
            is_empty = False
            yield chunk
        if is_empty:  # --replace must still learn that it was read
            yield Chunk(Batch(NO_DOCUMENTS, files=file.origin.files), 0, 0)

    def _is_wanted(self, file: File) -> bool:
        """Tell whether a file can give documents. One that cannot is refused if it was named."""
        format = self.format_of(file)
        is_chosen = file.origin.named or self.options.input_format
        if not is_chosen and file.filename.lower().endswith(_SCRIPTS_AND_STYLES):
            return False
        if self.options.basket_field and format not in TABLES:
            cause = "is no table, so it holds no baskets"
        elif self.options.separator and format not in (*TABLES, "baskets"):
            cause = "is no table, so it holds no items to separate"
        elif file.origin.named and self.options.input_format:
            return True
        elif file.suffix in UNREAD and not self.options.input_format:
            raise NoTextError(file.origin.name, f"it is {UNREAD[file.suffix]}")
        elif file.suffix in NOT_TEXT or (
            file.suffix not in FORMAT_OF_SUFFIX
            and not FORMATS[format].is_binary
            and _is_binary(_head(file), self.options)
        ):
            cause = f"is not plain text, or has another encoding. {OWN_CALL} and the name of theirs"
        else:
            return True
        if file.origin.named:
            raise InputError(f"{file.origin.name} {cause}. --input-format names a file's format")
        return False


def is_metadata(name: str) -> bool:
    """Tell whether a file is named like a table of the other files' fields."""
    path = Path(name.lower())
    return path.stem in ("metadata", "meta") and FORMAT_OF_SUFFIX.get(path.suffix) in TABLES


def _is_binary(head: bytes, options: SourceOptions) -> bool:
    """Judge a file whose name says nothing: text has few control characters, or none."""
    text = head.decode(encoding_of(head, options.encoding), errors="replace")
    return text.startswith("%PDF-") or len(_CONTROL.findall(text)) > max(len(text) / 50, 1)


def _head(file: File) -> bytes:
    if file.origin.made_up:
        return b""  # a pipe was not sent by mistake, and a terminal ends only once
    with file.open() as stream:
        head: bytes = stream.read(_HEAD_BYTES)
    if file.path is None:
        file.content = CountingReader(stream, head)
    return head


def _paths(paths: FilePath | Iterable[FilePath]) -> list[str]:
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"expected the path of a file or a folder, not {path!r}")
    return [os.fspath(path) for path in given]
