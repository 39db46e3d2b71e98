"""Pairs of a token and its syntactic head."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from coocdb.counting.stream import GAP, NO_HEAD, TermStream
from coocdb.counting.sums.cells import Cells, count_keys, pack
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Integers


@dataclass(frozen=True)
class Links:
    """Positions in a stream: of each pair's word, of its context, and of the dependent."""

    words: Integers
    contexts: Integers
    dependents: Integers


def links_of(stream: TermStream, direction: str) -> Links:
    """The word is the head in the direction `right`, and the dependent in `left`."""
    assert stream.heads is not None
    dependents = np.flatnonzero(stream.heads != NO_HEAD)
    heads = stream.heads[dependents]
    sides = {"right": (heads, dependents, dependents), "left": (dependents, heads, dependents)}
    wanted = [places for side, places in sides.items() if direction in (side, "both")]
    words, contexts, dependents = map(np.concatenate, zip(*wanted, strict=True))
    counts = (stream.words[words] != GAP) & (stream.contexts[contexts] != GAP)
    return Links(words[counts], contexts[counts], dependents[counts])


def dependency_jobs(stream: TermStream, options: CountingOptions) -> Iterator[Callable[[], Cells]]:
    yield partial(_count_links, stream, options)


def _count_links(stream: TermStream, options: CountingOptions) -> Cells:
    links = links_of(stream, "right" if options.symmetric else options.direction)
    words, contexts = stream.words[links.words], stream.contexts[links.contexts]
    if options.symmetric:  # one triangle is enough
        words, contexts = np.maximum(words, contexts), np.minimum(words, contexts)
    return count_keys(pack(words, contexts)).narrowed()
