"""Turns the paths that a call names into its `Input`. This is where reading files starts.

`Listing` expands the paths into files. `Walk` then unpacks archives, passes over the files that
hold no documents, and has the reader of each other file cut it into chunks.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from coocdb.errors import InputError, OptionError
from coocdb.options.base import FilePath
from coocdb.options.ingest import TABLES, SourceOptions
from coocdb.sources.batch import NO_DOCUMENTS, Batch
from coocdb.sources.chunks import Chunk, Input, grouped
from coocdb.sources.fields import constants
from coocdb.sources.files.archives import members
from coocdb.sources.files.decoding import encoding_advice, encoding_of
from coocdb.sources.files.listing import Listing, home_of, is_hidden
from coocdb.sources.files.streams import CountingReader, File, reading
from coocdb.sources.formats import FORMAT_OF_SUFFIX, FORMATS, NOT_TEXT, PACKED, UNREAD, read_as
from coocdb.sources.origin import MissingFieldError, NoTextError

_HEAD_BYTES = 4096
# The control characters that text does not have. Tabs, line ends, Escape and Ctrl-Z are not among
# them.
_CONTROL = re.compile("[\0-\x07\x0e-\x19]")
# Files that come with saved web pages and hold no prose. Chrome names a script NAME.js.download.
_SCRIPTS_AND_STYLES = (".css", ".js", ".mjs", ".css.map", ".js.map", ".js.download")


class UploadFolder(str):
    """The server's temporary folder. As `relative_to`, it marks the files in it as uploads."""

    replaces: Sequence[str] = ()  # the stored sources whose place the uploads take


def read_files(
    paths: FilePath | Iterable[FilePath],
    options: SourceOptions,
    store_path: Path | None,
    relative_to: Path | None = None,
    upload: UploadFolder | None = None,
) -> Input:
    """Return the documents at one path or at many. "-" is standard input.

    Files are named relative to the store's folder, unless `relative_to` gives another.
    """
    constants(options)  # raises for a bad --set, before any file is read
    listing = Listing(options, store_path, relative_to)
    files = [file for path in _paths(paths) for file in listing.files(path)]
    walk = Walk(options, listing.passed_over)
    if files and not any(file.suffix in PACKED for file in files):
        options.check_formats({walk.format_of(file) for file in files})

    def chunks() -> Iterator[tuple[Chunk | None, int]]:
        yield from walk.chunks(files)
        if walk.formats:  # the formats of the files in archives are known only now
            options.check_formats(walk.formats)

    # A feed gets each chunk by itself, since grouping would hold one back until the next comes.
    one_by_one = (chunk.content for chunk, _ in chunks() if chunk)
    has_pipe = not all(file.path for file in files)
    return Input(
        one_by_one if options.commit_every else grouped(chunks()),
        None if has_pipe else sum(file.size for file in files),
        listing.passed_over,
        baskets=bool(options.basket_field),
        roots=listing.roots,
        links=listing.links,
        relative_to="" if listing.base == home_of(store_path) else listing.base,
        are_uploads=upload is not None,
        replaced_sources=list(upload.replaces) if upload else [],
        has_pipe=has_pipe,
        may_never_end=has_pipe,
        files=None if has_pipe else files,
    )


class Walk:
    """Goes through files and into archives, and hands each file to its reader."""

    def __init__(self, options: SourceOptions, passed_over: list[str]) -> None:
        self.options = options
        self.passed_over = passed_over
        self.formats: set[str] = set()  # of the files that have been read

    def format_of(self, file: File) -> str:
        return self.options.input_format or FORMAT_OF_SUFFIX.get(file.suffix, "text")

    def chunks(self, files: list[File]) -> Iterator[tuple[Chunk | None, int]]:
        """Yield each chunk with the bytes on disk that it covers, and None after each file."""
        for file in files:
            reported = 0
            for chunk in self._chunks(file, depth=0):
                position = max(reported, min(file.meter.position, file.size))
                yield chunk, position - reported
                reported = position
            yield None, file.size - reported

    def _chunks(self, file: File, depth: int) -> Iterator[Chunk]:
        """Yield the chunks of a file, which lies inside `depth` archives."""
        try:
            with reading(file.origin):
                if file.suffix in PACKED:
                    yield from self._unpack(file, depth)
                elif self._is_wanted(file):
                    yield from self._read(file)
                else:
                    self.passed_over.append(file.origin.name)
        except InputError as error:
            lacks_texts = isinstance(error, MissingFieldError) and not file.origin.is_named
            if lacks_texts and is_metadata(file.filename):
                self.passed_over.append(file.origin.name)
            else:
                yield Chunk(file.origin.left_out(error), 0, 0)

    def _unpack(self, file: File, depth: int) -> Iterator[Chunk]:
        for member in members(file, depth):
            is_entry = member.origin is not file.origin  # and not just a decompressed file
            if is_entry and any(map(is_hidden, member.filename.split("/"))):
                self.passed_over.append(member.origin.name)
            else:
                yield from self._chunks(member, depth + 1)

    def _read(self, file: File) -> Iterator[Chunk]:
        self.formats.add(self.format_of(file))
        # Only tables get fields from folders such as year=1990.
        if file.origin.folders and self.format_of(file) not in TABLES:
            file.origin = replace(file.origin, folders=())
        is_empty = True
        for chunk in read_as(FORMATS[self.format_of(file)], file):
            is_empty = False
            yield chunk
        if is_empty:  # report the file as read, so that --replace removes its stored documents
            yield Chunk(Batch(NO_DOCUMENTS, files=file.origin.files), 0, 0)

    def _is_wanted(self, file: File) -> bool:
        """Tell whether to read a file. If the user named it, raise rather than pass it over."""
        is_chosen = file.origin.is_named or self.options.input_format
        if not is_chosen and file.filename.lower().endswith(_SCRIPTS_AND_STYLES):
            return False
        cause = self._why_unreadable(file)
        if cause and file.origin.is_named:
            raise InputError(f"{file.origin.name} {cause}. --input-format names a file's format")
        return not cause

    def _why_unreadable(self, file: File) -> str | None:
        """Return why a file can give this call no documents, or None if it can."""
        options, format = self.options, self.format_of(file)
        if options.basket_field and format not in TABLES:
            return "is no table, so it holds no baskets"
        if options.separator and format not in (*TABLES, "baskets"):
            return "is no table, so it holds no items to separate"
        if file.origin.is_named and options.input_format:
            return None  # the user has said what this very file is
        if file.suffix in UNREAD and not options.input_format:
            # Such a file has text that the user would miss, so even in a folder it gets a warning.
            raise NoTextError(file.origin.name, f"it is {UNREAD[file.suffix]}")
        is_taken_for_text = file.suffix not in FORMAT_OF_SUFFIX and not FORMATS[format].is_binary
        if file.suffix in NOT_TEXT or (is_taken_for_text and _looks_binary(file)):
            return f"is not plain text, or has another encoding. {encoding_advice()}"
        return None


def is_metadata(name: str) -> bool:
    """Tell whether a file is named like a table of the other files' fields."""
    path = Path(name.lower())
    return path.stem in ("metadata", "meta") and FORMAT_OF_SUFFIX.get(path.suffix) in TABLES


def _looks_binary(file: File) -> bool:
    """Tell whether a file starts as a PDF does, or with more control characters than text has."""
    # A pipe is trusted: the user chose to send it, and reading a terminal would use up its Ctrl-D.
    if not file.origin.is_file:
        return False
    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
    if file.path is None:  # a file in an archive cannot be opened again, so put the bytes back
        file.content = CountingReader(stream, head)
    text = head.decode(encoding_of(head, file.origin.options.encoding), errors="replace")
    return text.startswith("%PDF-") or len(_CONTROL.findall(text)) > max(len(text) / 50, 1)


def _paths(paths: FilePath | Iterable[FilePath]) -> list[str]:
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"expected the path of a file or a folder, not {path!r}")
    return [os.fspath(path) for path in given]
