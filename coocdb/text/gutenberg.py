"""Finds the header and the licence that Project Gutenberg puts around a book, for --ignore."""

import re

import numpy as np

from coocdb.runtime.arrays import Flags, Integers

# The licence has about 20 KB. A much longer stretch is other text that the book was joined to.
MOST_BYTES = 100_000

_MARKER = re.compile(
    rb"\*\*\* ?(START|END) OF TH(?:E|IS) (?:COPYRIGHTED )?PROJECT GUTENBERG([^\r\n]*)"
)
# A long title runs on into a second line, which then ends with the stars.
_SECOND_LINE = re.compile(rb"[^*\r\n]{1,200}+\*{3,}+[ \t]*+(?![^\r\n])")
_LINE_END = re.compile(rb"\r\n?|\n")
# A marker counts only at the start of a line, after any byte-order mark, indent or more stars.
_STARTS_LINE = re.compile(rb"(?:\A|[\r\n])(?:\xef\xbb\xbf)?[ \t*]*\Z")
_MOST_INDENT = 40


class Wrapping:
    """The spans of a text that lie outside its books, as offsets in bytes.

    They are the START and END lines, the stretch from the text's start or from an END line to a
    START line, and the stretch after the last END line. The text may arrive in parts.
    """

    def __init__(self) -> None:
        self.spans: list[tuple[int, int]] = []  # in order, and without overlaps
        self.size = 0
        self._outside_from: int | None = 0  # where the current stretch began, or None in a book
        self._title_may_go_on = False  # whether the last line read is a marker without its stars

    @classmethod
    def of(cls, text: bytes | memoryview) -> "Wrapping":
        """Return the wrapping of a whole text."""
        wrapping = cls()
        wrapping.read(text)
        wrapping.finish()
        return wrapping

    @property
    def is_settled(self) -> bool:
        """Whether no later part can add a span to the text that has been read."""
        return self._outside_from is None or self.size - self._outside_from > MOST_BYTES

    def read(self, lines: bytes | memoryview) -> None:
        """Take the next part of the text, which consists of whole lines."""
        if self._title_may_go_on and (second_line := _SECOND_LINE.match(lines)):
            end = self.size + second_line.end()
            self._add(self.size, end)
            if self._outside_from is not None:
                self._outside_from = end
        self._title_may_go_on = False
        for marker in _MARKER.finditer(lines):
            start, end = marker.span()
            if not _STARTS_LINE.search(lines[max(start - _MOST_INDENT, 0) : start]):
                continue
            if b"*" not in marker[2] and (line_end := _LINE_END.match(lines, end)):
                self._title_may_go_on = line_end.end() == len(lines)
                if second_line := _SECOND_LINE.match(lines, line_end.end()):
                    end = second_line.end()
            start, end, outside_from = self.size + start, self.size + end, self._outside_from
            if marker[1] == b"END":
                self._outside_from = end
            else:
                # The header before a START line is left out with it, unless it is too long for one.
                if outside_from is not None and start - outside_from <= MOST_BYTES:
                    start = outside_from
                self._outside_from = None
            self._add(start, end)
        self.size += len(lines)

    def finish(self) -> None:
        """Say that the text has ended, and add the licence after its last END line as a span."""
        # A stretch from 0 follows no END line, so it is ordinary text.
        if self._outside_from and not self.is_settled:
            self._add(self._outside_from, self.size)

    def _add(self, start: int, end: int) -> None:
        """Add a span, joined to the last one if they touch, since a document may cover both."""
        if self.spans and self.spans[-1][1] == start:
            start, _ = self.spans.pop()
        self.spans.append((start, end))


def lie_within(spans: list[tuple[int, int]], starts: Integers, ends: Integers) -> Flags:
    """Flag the documents, given by their offsets, that lie wholly inside one of the spans."""
    firsts, lasts = np.array(spans).reshape(-1, 2).T
    return ends <= np.append(-1, lasts)[np.searchsorted(firsts, starts, side="right")]
