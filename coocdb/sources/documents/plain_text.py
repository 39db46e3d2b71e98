"""Reads text files: a document each, or one for each line, paragraph or match of --split-at.

The text of web pages, PDF files and the like comes here too, through `extracted`.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.errors import InputError, OptionError, notify
from coocdb.fields.overlay import Record
from coocdb.runtime.arrays import Integers
from coocdb.runtime.user_regex import UserRegex
from coocdb.sources.batch import BATCH_BYTES, MAX_DOCUMENT_BYTES, NO_DOCUMENTS, Batch, joined
from coocdb.sources.chunks import Chunk, Deferred, batched
from coocdb.sources.fields import typed
from coocdb.sources.files.blocks import BlockCutter, LineBlock, every_line
from coocdb.sources.files.decoding import decode
from coocdb.sources.files.lines import Lines, spans
from coocdb.sources.files.streams import File, Readable, reading
from coocdb.sources.origin import PLACES_PER_FILE, TOO_LARGE, Faults, Origin
from coocdb.sources.rows import RawRows
from coocdb.text.gutenberg import Wrapping, lie_within


class Excerpt(NamedTuple):
    """The text of a file of which some pages could not be read."""

    text: str
    passed_over: dict[str, str]  # those pages, and why


# A function that takes a whole file's bytes and returns its text.
Extractor = Callable[[bytes, Origin], str | Excerpt]


def chunks(file: File) -> Iterator[Chunk]:
    if file.origin.options.split_at is not None:
        yield from extracted(file, decode)
        return
    split = file.origin.options.split or (None if file.origin.is_file else "lines")
    if split is None:
        yield _whole_text(file, decode)
        return
    with file.open() as stream:
        last_lines = every_line if split == "lines" else _paragraph_ends
        cutter = BlockCutter(file, stream)
        yield from (_split_feed if cutter.arrivals else _split)(cutter, last_lines)


def _split(cutter: BlockCutter, last_lines: Callable[[Lines], Integers]) -> Iterator[Chunk]:
    """Cut a file into blocks, and tell each one which of its spans lie outside a Gutenberg book.

    Only a later line shows that the first ones were a header, so a block may have to wait.
    """
    wrapping, waiting = Wrapping(), list[tuple[LineBlock, int, int, int]]()

    def release() -> Iterator[Chunk]:
        for block, start, size, rows in waiting:
            outside_book = [(first - start, last - start) for first, last in wrapping.spans]
            yield Chunk(Deferred(_parse_split, block, outside_book), size, rows)
        waiting.clear()
        wrapping.spans.clear()

    for block, size, rows in cutter.blocks(last_lines):
        waiting.append((block, wrapping.size, size, rows))
        wrapping.read(cutter.bytes_of(block))
        if wrapping.is_settled:
            yield from release()
    wrapping.finish()
    yield from release()


def _split_feed(cutter: BlockCutter, last_lines: Callable[[Lines], Integers]) -> Iterator[Chunk]:
    """Cut a feed's pipe into blocks. They cannot wait, so a Gutenberg book only gets a warning."""
    has_warned = False
    for block, size, rows in cutter.blocks(last_lines):
        if not has_warned and Wrapping.of(cutter.bytes_of(block)).spans:
            has_warned = True
            notify(
                "this feed has a Project Gutenberg book, and counts its header and licence too. "
                "To leave them out, add the book as a file, or without --commit-every"
            )
        yield Chunk(Deferred(_parse_split, block, []), size, rows)


def _parse_split(block: LineBlock, outside_book: list[tuple[int, int]]) -> Batch:
    """Make a document of each line or paragraph. `outside_book` has spans of the block's bytes."""
    origin, lines = block.origin, Lines.of(block.load())
    is_filled = ~lines.are_blank()
    first = last = np.flatnonzero(is_filled)  # the first and last line of each document
    if origin.options.split == "paragraphs":
        edges = np.flatnonzero(np.diff(is_filled, prepend=False, append=False))
        first, last = edges[::2], edges[1::2] - 1
    starts, ends, numbers = lines.offsets[first], lines.ends[last], first + block.first_line
    faults = Faults(origin, numbers).without_field_options()
    is_outside = lie_within(outside_book, starts, ends) if outside_book else None
    columns = {"text": spans(lines.data, starts, ends)}
    batch = RawRows(faults, numbers, [], columns, is_outside).batch()
    lacks_line_ending = len(ends) and ends[-1] == len(lines.data)
    if lacks_line_ending and origin.is_file and numbers[-1] not in faults.causes:
        batch.unterminated = batch.documents["id"][-1:].to_pylist()
    return batch


def extracted(file: File, text_of: Extractor) -> Iterator[Chunk]:
    """Take a file's text out of it with `text_of`, and read that as a text file."""
    options = file.origin.options
    if options.split is None and options.split_at is None:
        yield _whole_text(file, text_of)
        return
    if not file.origin.is_file and options.split_at is not None and options.commit_every:
        raise OptionError("--split-at waits for the end of a pipe, so --commit-every has no effect")
    with file.open() as stream:
        text, unread = _extract(text_of, _read_whole(stream, file.origin), file.origin)
    yield from (Chunk(batch, 0, 0) for batch in unread)
    if options.split_at is not None:
        yield from _split_at(text.decode(errors="surrogatepass"), options.split_at, file.origin)
        return
    # For --split, the text is read as a file of its own, which is now in UTF-8.
    origin = replace(file.origin, options=replace(options, encoding=None))
    yield from chunks(replace(file, origin=origin, content=io.BytesIO(text)))


def _split_at(text: str, pattern: str, origin: Origin) -> Iterator[Chunk]:
    """Make a document of the text after each match, and of that before the first."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")

    # In this copy each character is one byte, so its offsets are those of the text.
    outside_book = Wrapping.of(text.encode("ascii", "replace")).spans
    edges: list[tuple[int, int]] = []  # of each document

    def documents() -> Iterator[tuple[Record, int]]:
        start, fields, is_first = 0, Record(), True
        # Each match ends the document before it, and the final None ends the last document.
        for match in chain(UserRegex(pattern, "--split-at").matches(text, origin.name), [None]):
            body = text[start : match.start() if match else None]
            if body.strip() or any(value is not None for value in fields.values()):
                edges.append((start, start + len(body)))
                yield fields | {"text": body.strip()}, len(body)
            if match:
                start, groups, is_first = match.end(), match.groupdict("").items(), False
                fields = {k: v.strip() or None if k == "id" else typed(v) for k, v in groups}
            elif origin.is_named and is_first:
                notify(f"--split-at matches nothing in {origin.name}, so that is one document")

    for records, numbers, size in batched(documents()):
        faults = Faults(replace(origin, counts_lines=False), numbers).without_field_options()
        is_outside = lie_within(outside_book, *np.array(edges[: len(records)]).reshape(-1, 2).T)
        del edges[: len(records)]
        yield Chunk(RawRows(faults, numbers, records, {}, is_outside).batch(), size, len(records))


def _whole_text(file: File, text_of: Extractor) -> Chunk:
    """Return a file as one document. A file on disk is left for a worker to open."""
    if file.path:
        return Chunk(WholeText(file.origin, file.path, text_of), file.size, 1)
    with file.open() as stream:
        data = _read_whole(stream, file.origin)
    return Chunk(WholeText(file.origin, data, text_of), len(data), 1)


@dataclass(frozen=True)
class WholeText:
    """A `LazyBatch` of one file that is one document. Many of them are parsed together."""

    origin: Origin
    content: str | bytes  # a path, or what it holds
    text_of: Extractor

    def read(self) -> Batch:
        return self.read_all([self])

    @staticmethod
    def read_all(files: list["WholeText"]) -> Batch:
        origins, texts, left_out = [], [], []
        for file in files:
            try:
                text, unread = _extract(file.text_of, file._load(), file.origin)
                texts.append(text)
                left_out += unread
                origins.append(file.origin)
            except InputError as error:
                left_out.append(file.origin.left_out(error))
        if not origins:
            return joined(left_out)
        faults = Faults(origins, np.arange(len(origins)) * PLACES_PER_FILE + 1)
        columns = {"text": pa.array(texts, pa.binary()).view(pa.string())}
        numbers = np.zeros(len(texts), int)  # so that each id is the bare path
        batch = RawRows(faults.without_field_options(), numbers, columns=columns).batch()
        return joined([batch, *left_out])

    def _load(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        with reading(self.origin), io.FileIO(self.content) as stream:
            return _read_whole(stream, self.origin)


def _extract(text_of: Extractor, data: bytes, origin: Origin) -> tuple[bytes, list[Batch]]:
    """Return the text as UTF-8, and a batch that reports any pages that could not be read."""
    found = text_of(data, origin)
    text, passed_over = (found, {}) if isinstance(found, str) else found
    unread = [Batch(NO_DOCUMENTS, passed_over=passed_over)] if passed_over else []
    return text.encode(errors="surrogatepass"), unread


def _read_whole(stream: Readable, origin: Origin) -> bytes:
    blocks, size = [], 0
    # The first read is short, since most files are small and a long read allocates much memory.
    while block := stream.read(BATCH_BYTES if size >> 16 else 1 << 16):
        blocks.append(block)
        size += len(block)
        if size > MAX_DOCUMENT_BYTES:
            raise InputError(f"{origin.name}: {TOO_LARGE}; divide the file, as with --split")
    return b"".join(blocks)


def _paragraph_ends(lines: Lines) -> Integers:
    return np.flatnonzero(lines.are_blank())
