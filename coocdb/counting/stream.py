"""Documents as one stream of term ids, with an index's rules for what counts applied to it."""

from dataclasses import dataclass

import numpy as np

from coocdb.runtime.arrays import Flags, Integers

GAP = -1  # a position that is taken up, but by no word that counts
NO_HEAD = -1


@dataclass(frozen=True)
class TermStream:
    words: Integers  # GAP where the term may not be a pair's word
    contexts: Integers  # GAP where it may not be a pair's context; often `words` itself
    segment_offsets: Integers  # no pair crosses one of these
    document_offsets: Integers
    kept: Flags | None  # the stored tokens at which the positions start, unless all are
    units: Integers | None = None  # how many each document has, where units are counted
    heads: Integers | None = None  # in the dependency context, each one's position or NO_HEAD
    lasts: Integers | None = None  # as in `Terms`

    @property
    def counted(self) -> Integers:
        """The terms that count on either side."""
        return self.words if self.contexts is self.words else np.maximum(self.words, self.contexts)

    def tokens_at(self, positions: Integers) -> tuple[Integers, Integers]:
        """The first and the last of the batch's stored tokens that make each of these terms."""
        firsts = positions if self.kept is None else np.flatnonzero(self.kept)[positions]
        return firsts, firsts if self.lasts is None else self.lasts[firsts]


def owners(offsets: Integers) -> Integers:
    """For each position, the number of the stretch that it lies in."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
