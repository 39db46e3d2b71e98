"""Cuts a file of lines into blocks of about one batch, which any thread or worker can parse.

Each reader says which lines end a *row*, its unit of one document, and blocks are cut only there. A
block of a plain UTF-8 file is just its place in the file, which the worker reads itself.
"""

import codecs
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coocdb.errors import InputError
from coocdb.runtime.arrays import Integers
from coocdb.sources.batch import BATCH_BYTES, BATCH_ROWS, MAX_DOCUMENT_BYTES, Batch
from coocdb.sources.chunks import Chunk, Deferred
from coocdb.sources.files.decoding import encoding_advice, encoding_of, refuse_nuls
from coocdb.sources.files.lines import Lines
from coocdb.sources.files.streams import File, Readable, reading
from coocdb.sources.files.waiting import awaited
from coocdb.sources.origin import TOO_LARGE, Faults, Origin

# Finding lines takes some 40 bytes for each, so their number needs a limit of its own.
MAX_DOCUMENT_LINES = 5_000_000

_START_BYTES = 4 << 20  # how far `look_for` searches
_ARRIVAL_BYTES = 1 << 20  # the most that one read takes from a feed's pipe
_ENDING_BYTES = 256
_TRICKLE_BYTES = 4096  # after a shorter read from a feed's pipe, the next one waits a moment
_PAUSE_SECONDS = 0.02
# This error handler turns undecodable bytes into invalid UTF-8, so that only their row is refused.
_MARK_BAD = "coocdb-mark-bad"
codecs.register_error(_MARK_BAD, lambda error: ("\udcff", error.end))


class Span(NamedTuple):
    """A stretch of a file on disk."""

    path: str
    start: int
    length: int
    ending: bytes  # its last bytes, which show whether the file has changed since


@dataclass(frozen=True)
class LineBlock:
    """Whole lines of UTF-8: their place in a plain file, or else the bytes."""

    origin: Origin
    content: Span | bytes
    first_line: int
    first_row: int  # from 1

    def lines(self) -> tuple[list[bytes], Faults]:
        """Return the lines, and an empty `Faults` whose places are their numbers in the file."""
        lines = self.load().splitlines()
        return lines, Faults(self.origin, np.arange(len(lines)) + self.first_line)

    def load(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        with reading(self.origin), Path(self.content.path).open("rb") as stream:
            stream.seek(self.content.start)
            data = stream.read(self.content.length)
        if len(data) < self.content.length:
            raise InputError(f"{self.origin.name} was cut short while it was being read")
        if not data.endswith(self.content.ending):
            raise InputError(f"{self.origin.name} was changed while it was being read")
        return data


def every_line(lines: Lines) -> Integers:
    return np.arange(len(lines))


class BlockCutter:
    """Reads a file as UTF-8. `buffer` holds what is read and not yet cut off into blocks."""

    def __init__(self, file: File, stream: Readable) -> None:
        self.file = file
        self.stream = stream
        self.decoder: codecs.IncrementalDecoder | None = None  # unless the file is UTF-8
        self.path = file.path  # where workers can read the same bytes themselves
        self.documents_per_commit, _ = file.origin.options.commit_interval
        self.arrivals: Iterator[bytes] | None = None  # what a feed's pipe has, as it comes
        if not file.origin.is_file and file.origin.options.commit_every:
            read = partial(getattr(stream, "read1", stream.read), _ARRIVAL_BYTES)
            self.arrivals = awaited(iter(read, b""))
        self.is_trickling = False
        self.buffer = b""
        self.offset, self.line = 0, 1  # where the buffer starts in the file
        self.is_at_end = False
        self.fill()
        if self.buffer.startswith(codecs.BOM_UTF8):
            self.drop(len(codecs.BOM_UTF8), lines=0)

    def drop(self, size: int, lines: int) -> None:
        """Take `size` bytes, which hold this many lines, off the start of the buffer."""
        self.buffer = self.buffer[size:]
        self.offset += size
        self.line += lines
        if self.path:
            self.file.meter.position = self.offset

    def chunks(
        self,
        parse: Callable[[LineBlock], Batch],
        last_lines: Callable[[Lines], Integers] = every_line,
        hint: str = "",
    ) -> Iterator[Chunk]:
        """Yield each of the `blocks` as a chunk that `parse` will read."""
        for block, size, rows in self.blocks(last_lines, hint):
            yield Chunk(Deferred(parse, block), size, rows)

    def blocks(
        self, last_lines: Callable[[Lines], Integers], hint: str = ""
    ) -> Iterator[tuple[LineBlock, int, int]]:
        """Yield each block with its bytes and rows. `last_lines` finds the lines that end a row.

        `hint` is added to the message about a row that is too large.
        """
        is_small = self.is_at_end and 0 < len(self.buffer) <= BATCH_BYTES // 64
        if is_small and not self.documents_per_commit:  # not worth cutting
            rows = max(self.buffer.count(b"\n"), self.buffer.count(b"\r")) + 1
            yield self._block(0, len(self.buffer), self.line, 1), len(self.buffer), rows
            return
        row = 1
        while self.buffer or not self.is_at_end:
            lines = Lines.of(self.buffer)
            cuts = self._cuts(lines, last_lines(lines))
            stops = lines.offsets[cuts]
            done = line = start = 0  # the rows, lines and bytes of the buffer that are in blocks
            while done < len(cuts):
                # A block also ends where a commit does, so that a bad row fails no earlier commit.
                most = self.documents_per_commit
                most = min(BATCH_ROWS, most - (row - 1) % most) if most else BATCH_ROWS
                last = min(done + most - 1, int(np.searchsorted(stops, start + BATCH_BYTES)))
                if last >= len(cuts) and not (self.is_at_end or self.arrivals):
                    break  # the rest fills no block, so read more first
                last = min(last, len(cuts) - 1)
                stop, rows = int(stops[last]), last + 1 - done
                yield self._block(start, stop, self.line + line, row), stop - start, rows
                done, line, start, row = last + 1, int(cuts[last]), stop, row + rows
            self._check_size(lines, int(cuts[-1]) if len(cuts) else 0, hint)
            del lines
            self.drop(start, line)
            self.fill()

    def bytes_of(self, block: LineBlock) -> bytes | memoryview:
        """Return the bytes of the block that `blocks` has just yielded, without reading again."""
        if isinstance(block.content, bytes):
            return block.content
        return memoryview(self.buffer)[block.content.start - self.offset :][: block.content.length]

    def _cuts(self, lines: Lines, last_lines: Integers) -> Integers:
        """Return for each whole row in the buffer how many lines lie before its end."""
        cuts = last_lines + 1
        if self.is_at_end:
            return np.append(cuts[cuts < len(lines)], len(lines))
        # A last line without its LF may go on in the bytes that are not read yet.
        return cuts if self.buffer.endswith(b"\n") else cuts[cuts < len(lines)]

    def look_for(self, pattern: re.Pattern[bytes]) -> bool:
        """Tell whether the start of the file has a match. On a pipe, wait until that is known."""
        while not pattern.search(self.buffer):
            if self.is_at_end or len(self.buffer) >= _START_BYTES:
                return False
            self.fill()
        return True

    def _check_size(self, lines: Lines, first: int, hint: str) -> None:
        """Refuse the unfinished row that starts at line `first`, if it is too large already."""
        size, count = len(self.buffer) - lines.offsets[first], len(lines) - first
        if size > MAX_DOCUMENT_BYTES or count > MAX_DOCUMENT_LINES:
            place = self.file.origin.place(self.line + first)
            raise InputError(f"{place}: {TOO_LARGE}, in {MAX_DOCUMENT_LINES:,} lines{hint}")

    def _block(self, start: int, stop: int, line: int, row: int) -> LineBlock:
        if self.path is None:
            return LineBlock(self.file.origin, self.buffer[start:stop], line, row)
        self.file.meter.position = self.offset + stop
        ending = self.buffer[max(start, stop - _ENDING_BYTES) : stop]
        span = Span(self.path, self.offset + start, stop - start, ending)
        return LineBlock(self.file.origin, span, line, row)

    def fill(self) -> None:
        """Read a little over a batch, or double the buffer if it holds that much."""
        size = max(BATCH_BYTES + BATCH_BYTES // 16, 2 * len(self.buffer))
        size = min(size, MAX_DOCUMENT_BYTES + 2 * BATCH_BYTES)
        blocks, size = [self.buffer] if self.buffer else [], size - len(self.buffer)
        while size > 0 and not self.is_at_end:
            block = self._next_arrival(self.arrivals) if self.arrivals else self.stream.read(size)
            if not blocks and not self.offset:
                self._choose_decoder(block)
            size -= len(block)
            self.is_at_end = not block
            blocks.append(self._in_utf8(block))
            # A feed stops at the first whole line. A huge row is still read in doubling steps,
            # since the caller searches the whole buffer again after each call.
            if self.arrivals and b"\n" in blocks[-1] and len(self.buffer) < BATCH_BYTES:
                break
        self.buffer = b"".join(blocks)

    def _choose_decoder(self, head: bytes) -> None:
        encoding = encoding_of(head, self.file.origin.options.encoding)
        refuse_nuls(head, encoding, self.file.origin)
        if not encoding.startswith("utf-8"):
            self.decoder, self.path = codecs.getincrementaldecoder(encoding)(_MARK_BAD), None

    def _next_arrival(self, arrivals: Iterator[bytes]) -> bytes:
        if self.is_trickling:  # let lines gather, since a block for each would cost too much
            time.sleep(_PAUSE_SECONDS)
        block = next(arrivals, b"")
        self.is_trickling = len(block) < _TRICKLE_BYTES
        return block

    def _in_utf8(self, block: bytes) -> bytes:
        if self.decoder is None:
            return block
        try:
            return self.decoder.decode(block, final=not block).encode(errors="surrogatepass")
        except UnicodeError as error:  # --encoding utf-16 raises it for a missing byte-order mark
            advice = encoding_advice("utf-16-le or utf-16-be")
            raise InputError(f"{self.file.origin.name}: {error}. {advice}") from error


def lines_starting(pattern: re.Pattern[bytes], lines: Lines) -> Integers:
    """Return the numbers of the lines that start with a match."""
    found = np.array([match.start() for match in pattern.finditer(lines.data)], np.int64)
    return np.flatnonzero(np.isin(lines.offsets, found))


def lines_before(pattern: re.Pattern[bytes], lines: Lines) -> Integers:
    """Return the last lines of documents, where a line that starts with a match begins the next."""
    first_lines = lines_starting(pattern, lines)
    return first_lines[first_lines > 0] - 1
