"""A batch of documents as one array of term ids, which is the input of all counting."""

from dataclasses import dataclass

import numpy as np

from coocdb.runtime.arrays import Flags, Integers

GAP = -1  # takes up a position but makes no pair, as a stopword does with --keep-gaps
NO_HEAD = -1


@dataclass(frozen=True)
class TermStream:
    """The terms of some documents end to end. A position is an index into `words`.

    A segment is the stretch of text that no pair crosses: a sentence, a paragraph or a document.
    Offsets say where each stretch starts, and then where the last one ends. With "a b. c" and
    "b a" cut into sentences, the stream is:

        words             a b c b a
        segment_offsets   0 2 3 5
        document_offsets  0 3 5
    """

    words: Integers  # the term at each position, or GAP where it may not be a pair's word
    contexts: Integers  # the same for a pair's context; this is usually the array `words` itself
    segment_offsets: Integers
    document_offsets: Integers
    kept: Flags | None = None  # which stored tokens start a position; None if all of them do
    segment_counts: Integers | None = None  # how many segments each document has
    heads: Integers | None = None  # the position of each term's syntactic head, or NO_HEAD
    lasts: Integers | None = None  # by stored token: the last token of the term that starts there

    @property
    def counted(self) -> Integers:
        """Return the term at each position that counts as a word or as a context, or else GAP."""
        return self.words if self.contexts is self.words else np.maximum(self.words, self.contexts)

    def segments_at(self, positions: Integers) -> Integers:
        """Return the number of the segment in which each position lies."""
        return np.searchsorted(self.segment_offsets, positions, side="right") - 1

    def tokens_at(self, positions: Integers) -> tuple[Integers, Integers]:
        """Return the first and the last of the batch's stored tokens that make up each term."""
        firsts = positions if self.kept is None else np.flatnonzero(self.kept)[positions]
        return firsts, firsts if self.lasts is None else self.lasts[firsts]


def owners(offsets: Integers) -> Integers:
    """Return for each position the number of its stretch: offsets 0 2 3 give 0 0 1."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
