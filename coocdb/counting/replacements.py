"""Finds sequences of words that become one term, for phrases, synonyms and patterns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np

from coocdb.counting.sums.cells import pack
from coocdb.runtime.arrays import Flags, Integers, offsets_of, ranges

_NONE = -1


@dataclass(frozen=True)
class Sequences:
    """Sequences of word ids, end to end. Each has at least one word."""

    words: Integers
    offsets: Integers

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> Self:
        words = np.fromiter(chain.from_iterable(sequences), np.int32)
        return cls(words, offsets_of(np.array([len(each) for each in sequences], np.int64)))

    @classmethod
    def joined(cls, pieces: Sequence["Sequences"]) -> Self:
        pieces = [cls.of([]), *pieces]
        lengths = np.concatenate([piece.lengths for piece in pieces])
        return cls(np.concatenate([piece.words for piece in pieces]), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, kept: Flags) -> "Sequences":
        return Sequences(self.words[np.repeat(kept, self.lengths)], offsets_of(self.lengths[kept]))

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    @property
    def firsts(self) -> Integers:
        return self.words[self.offsets[:-1]]

    @property
    def lasts(self) -> Integers:
        return self.words[self.offsets[1:] - 1]

    @property
    def key(self) -> tuple[bytes, bytes]:
        """Return a hashable value that is equal for equal sequences."""
        return self.words.astype(np.int32).tobytes(), self.offsets.tobytes()

    def tuples(self) -> list[tuple[int, ...]]:
        words, offsets = self.words.tolist(), self.offsets.tolist()
        return [tuple(words[start:stop]) for start, stop in pairwise(offsets)]


@dataclass(frozen=True)
class Matches:
    """The position of each match's first word and of its last, and the term that it becomes."""

    firsts: Integers
    lasts: Integers
    terms: Integers

    def __getitem__(self, kept: Flags | Integers) -> "Matches":
        return Matches(self.firsts[kept], self.lasts[kept], self.terms[kept])

    @property
    def absorbed(self) -> Integers:
        """Return the positions of all the matches' words except the first of each."""
        return ranges(self.firsts + 1, self.lasts + 1)


class Replacements:
    """Sequences of words, called variants, and the term that each one becomes.

    The variants form a trie that is stored as sorted arrays, one set for each depth. All positions
    of a text can then walk down the trie together, a depth at a time, with no Python loop over
    words. Of two equal variants, the first one counts.
    """

    def __init__(self, variants: Sequences, terms: Integers) -> None:
        self.variants, self.terms = variants, terms
        # The tables by word id have a spare last entry, which stands for all greater ids.
        size = int(variants.words.max(initial=0)) + 2
        # These three have an array for each depth. A node is an index into that depth's keys.
        self._keys: list[Integers] = []  # each node's parent and word, packed as a cell's key
        self._ends: list[Integers] = []  # the term of the variant that ends at each node, or _NONE
        self._words: list[Flags] = []  # by id: whether some variant has the word at this depth
        lengths = variants.lengths
        unfinished, nodes = np.arange(len(variants)), np.zeros(len(variants), np.int64)
        for depth in range(int(lengths.max(initial=1))):
            words = variants.words[variants.offsets[unfinished] + depth]
            keys, nodes = np.unique(pack(nodes, words), return_inverse=True)
            is_last = lengths[unfinished] == depth + 1
            ended, first = np.unique(nodes[is_last], return_index=True)
            self._keys.append(keys)
            self._ends.append(np.full(len(keys), _NONE, np.int32))
            self._ends[-1][ended] = terms[unfinished[is_last][first]]
            self._words.append(np.zeros(size, bool))
            self._words[-1][words] = True
            unfinished, nodes = unfinished[~is_last], nodes[~is_last]
        # By id: the word's node at depth 0, which saves a search at most positions of a text.
        self._first_nodes = np.cumsum(self._words[0], dtype=np.int32) - 1

    @property
    def joins_words(self) -> bool:
        return len(self._keys) > 1

    def find(self, words: Integers, are_unbroken: Callable[[Matches], Flags]) -> Matches:
        """Take the longest match at each position, from left to right, without overlaps.

        `are_unbroken` flags the matches that cross no boundary. The others are left out.
        """
        found = self.all_matches(words)
        if not self.joins_words:
            return found
        found = found[are_unbroken(found)]
        # The stable sort leaves the longest match at each position last, and only that one stays.
        found = found[np.argsort(found.firsts, kind="stable")]
        found = found[np.diff(found.firsts, append=len(words)) > 0]
        return found[_leftmost(found)]

    def applied_to(self, sequences: Sequences) -> Sequences:
        """Return the sequences with each match in them replaced by its term."""

        def are_unbroken(matches: Matches) -> Flags:
            return lie_between(sequences.offsets, matches.firsts, matches.lasts)

        found, words = self.find(sequences.words, are_unbroken), sequences.words.copy()
        words[found.firsts] = found.terms
        kept = np.ones(len(words), bool)
        kept[found.absorbed] = False
        return Sequences(words[kept], offsets_of(kept)[sequences.offsets])

    def all_matches(self, words: Integers) -> Matches:
        """Return every match, overlapping ones too, with the shorter ones first."""
        places = np.flatnonzero(self._words[0].take(words, mode="clip"))
        nodes: Integers = self._first_nodes.take(words.take(places))
        found = []
        for depth, (keys, ends) in enumerate(zip(self._keys, self._ends, strict=True)):
            if depth:  # keep the starting places whose next word leads to a child of their node
                places = places[: np.searchsorted(places, len(words) - depth)]
                following = words[depth:].take(places)
                candidates = np.flatnonzero(self._words[depth].take(following, mode="clip"))
                wanted = pack(nodes.take(candidates), following.take(candidates))
                slots = np.searchsorted(keys, wanted)
                in_trie = np.flatnonzero(keys.take(slots, mode="clip") == wanted)
                places, nodes = places.take(candidates.take(in_trie)), slots.take(in_trie)
            terms = ends.take(nodes)
            ended = np.flatnonzero(terms != _NONE)
            found.append((places[ended], places[ended] + depth, terms[ended]))
        return Matches(*map(np.concatenate, zip(*found, strict=True)))


def hold_any(rows: Integers, wanted: Sequences) -> Flags:
    """Flag the rows of a table of word ids that contain one of the wanted sequences."""
    width, holds = rows.shape[1], np.zeros(len(rows), bool)
    if len(wanted):
        found = Replacements(wanted, np.zeros(len(wanted), np.int32)).all_matches(rows.ravel())
        first_rows, last_rows = found.firsts // width, found.lasts // width
        holds[first_rows[first_rows == last_rows]] = True
    return holds


def lie_between(offsets: Integers, firsts: Integers, lasts: Integers) -> Flags:
    """Flag the pairs of a first and a last position that have no offset between them."""
    return lasts < offsets[np.searchsorted(offsets, firsts, side="right")]


def _leftmost(matches: Matches) -> Flags:
    """Flag the matches that remain when each, in order, rules out later ones that it overlaps."""
    count = len(matches.firsts)
    is_taken = np.ones(count + 1, bool)
    is_taken[1:count] = matches.firsts[1:] > np.maximum.accumulate(matches.lasts)[:-1]
    if is_taken.all():
        return is_taken[:count]
    # So far only the matches that overlap no earlier one are taken. If a match is taken, so is the
    # first that starts after its end. These links are followed by pointer jumping, which doubles
    # the step in each round, so that a long chain of overlaps takes few rounds.
    following = np.append(np.searchsorted(matches.firsts, matches.lasts, side="right"), count)
    while not is_taken[reached := following[is_taken]].all():
        is_taken[reached] = True
        following = following[following]
    return is_taken[:count]
