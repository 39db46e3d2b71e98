"""Pairs each token of parsed text with its syntactic head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.base import Amounts, Context, Plan
from coocdb.counting.stream import GAP, NO_HEAD, TermStream
from coocdb.counting.sums.cells import Cells, count_keys, pack, row_sums, sums_by_id
from coocdb.counting.terms import beside_tokens
from coocdb.runtime.arrays import Flags, Integers, offsets_of, pc, to_numpy
from coocdb.text.segments import supplied_sentence_offsets


class DependencyContext(Context):
    """A pair is a token and its head, if their link has one of the --relations."""

    columns = ("heads", "relations", "sentences")

    def heads(self, documents: pa.Table) -> Integers:
        # A stored head counts from 1 within its sentence, and is 0 for a root.
        heads = to_numpy(beside_tokens(documents, "heads").fill_null(0))
        is_link = heads > 0
        if wanted := self.options.relations:
            relations = beside_tokens(documents, "relations")
            names = [each for each in relations.unique().to_pylist() if is_covered(each, wanted)]
            is_link &= to_numpy(pc.is_in(relations, pa.array(names, pa.string())))
        # Only pretokenised documents have heads, so no text needs cutting into sentences.
        lengths = np.diff(supplied_sentence_offsets(documents))
        return np.where(is_link, np.repeat(offsets_of(lengths)[:-1], lengths) + heads - 1, NO_HEAD)

    def plan(self, stream: TermStream, documents: pa.Table) -> Plan:
        return Plan([partial(self._count_links, stream)])

    def plan_submatrix(self, stream: TermStream, wanted: Flags) -> Plan:
        links = links_of(stream, self.options.direction)
        margins = {
            "row_sum": Amounts(*sums_by_id(stream.words[links.words])),
            "column_sum": Amounts(*sums_by_id(stream.contexts[links.contexts])),
        }
        words, contexts = (
            np.where(wanted.take(side), side, GAP) for side in (stream.words, stream.contexts)
        )
        only_wanted = replace(stream, words=words, contexts=contexts)
        return Plan([partial(self._count_links, only_wanted)], margins)

    def count_row(
        self, stream: TermStream, groups: Integers, word: int
    ) -> Iterator[tuple[str, Cells]]:
        links = links_of(stream, self.options.direction)
        link_groups = np.repeat(groups, np.diff(stream.document_offsets))[links.words]
        keys = pack(link_groups, stream.contexts[links.contexts])
        cells = count_keys(keys[stream.words[links.words] == word])
        column_sums = count_keys(keys)
        yield from [("column_sum", column_sums), ("total", row_sums(column_sums))]
        yield from [("cells", cells), ("row_sum", row_sums(cells))]

    def pair_positions(
        self, stream: TermStream, word: int, context: int
    ) -> tuple[Integers, Integers]:
        links = links_of(stream, self.options.direction)
        is_pair = (stream.words[links.words] == word) & (stream.contexts[links.contexts] == context)
        words, contexts = links.words[is_pair], links.contexts[is_pair]
        order = np.lexsort((contexts, words))
        return words[order], contexts[order]

    def _count_links(self, stream: TermStream) -> Cells:
        # A symmetric matrix is counted as a triangle, so each link is taken in one direction only.
        is_triangle = self.options.symmetric
        links = links_of(stream, "right" if is_triangle else self.options.direction)
        words, contexts = stream.words[links.words], stream.contexts[links.contexts]
        if is_triangle:
            words, contexts = np.maximum(words, contexts), np.minimum(words, contexts)
        return count_keys(pack(words, contexts)).narrowed()


@dataclass(frozen=True)
class Links:
    """For each pair, the positions of its word, of its context, and of the dependent of the two."""

    words: Integers
    contexts: Integers
    dependents: Integers


def links_of(stream: TermStream, direction: str) -> Links:
    """Find the pairs. The word is the head in the direction "right", the dependent in "left"."""
    assert stream.heads is not None
    dependents = np.flatnonzero(stream.heads != NO_HEAD)
    heads = stream.heads[dependents]
    sides = {"right": (heads, dependents, dependents), "left": (dependents, heads, dependents)}
    wanted = [positions for side, positions in sides.items() if direction in (side, "both")]
    words, contexts, dependents = map(np.concatenate, zip(*wanted, strict=True))
    is_pair = (stream.words[words] != GAP) & (stream.contexts[contexts] != GAP)
    return Links(words[is_pair], contexts[is_pair], dependents[is_pair])


def is_covered(relation: str | None, wanted: Sequence[str]) -> bool:
    """Say whether a relation is wanted. `nmod` covers subtypes such as `nmod:poss`; `=nmod` not."""
    name = relation or ""
    return f"={name}" in wanted or any(f"{name}:".startswith(f"{each}:") for each in wanted)
