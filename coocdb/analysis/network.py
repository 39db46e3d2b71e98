"""Builds a graph of the strongest pairs among some words, with communities and a layout."""

import numpy as np
import pyarrow as pa
from scipy.sparse.csgraph import shortest_path

from coocdb.analysis.plotted_words import PlottedWords
from coocdb.errors import OptionError
from coocdb.matrices.networks import Network, communities, edge_nodes, positions
from coocdb.matrices.rows import Floats
from coocdb.options.query import Ranking
from coocdb.queries.pairs import pairs_reader
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import select_words
from coocdb.runtime.arrays import Integers, pc

_EDGE_LENGTH = 100  # within a community; about what Gephi and Cytoscape expect
_BETWEEN_COMMUNITIES = 1.6  # in edge lengths
_FARTHEST = 4.0  # in edge lengths; also the distance between words that no path joins


def network(scope: Scope, by: Ranking | None, min_pair_count: float, limit: int) -> Network:
    """Return the graph whose edges are the `limit` strongest pairs among the plotted words."""
    plotted = PlottedWords(scope)
    # Choose fewer words than edges, so that the graph is connected. The collocates of one word meet
    # each other often, so still fewer of those are needed.
    chosen = plotted.words(max(2, limit // 3 if plotted.centre else 3 * limit // 4))
    scope = plotted.selecting(chosen, contexts=scope.selection.contexts)
    by = by or "log_likelihood"
    # A pair may come twice, once for each direction, and each word may pair with itself.
    with pairs_reader(scope, by, min_pair_count, None, 2 * limit + len(chosen)) as reader:
        top = reader.read_all()
    chance = 1 if by == "lift" else 0  # an edge needs a score above that of chance
    edges = _distinct(top.filter(pc.greater(top[by], chance)))[:limit]
    if not len(edges):
        lower = "lower --min-pair-count, " if min_pair_count else ""
        raise OptionError(
            "there are no pairs to plot: none of these words meet often enough. "
            f"Add documents, select more words, {lower}or draw --by count"
        )
    ends = zip(edges["word"].to_pylist(), edges["context"].to_pylist(), strict=True)
    words = pa.array(dict.fromkeys(word for pair in ends for word in pair), pa.string())
    selection = select_words(scope)
    counted = pa.concat_tables([selection.rows, selection.columns])
    groups, points = _arranged(edge_nodes(edges, words), len(words))
    nodes = {
        "word": words,
        "frequency": counted["frequency"].take(pc.index_in(words, counted["word"])),
        "community": groups + 1,
        "x": points[:, 0],
        "y": points[:, 1],
    }
    return Network(pa.table(nodes), edges, by)


def _distinct(ranked: pa.Table) -> pa.Table:
    """Keep the first row for each pair of two different words, whichever way round it is."""
    firsts: dict[frozenset[str], int] = {}
    ends = zip(ranked["word"].to_pylist(), ranked["context"].to_pylist(), strict=True)
    for row, (word, context) in enumerate(ends):
        if word != context:
            firsts.setdefault(frozenset((word, context)), row)
    return ranked.take(pa.array(firsts.values(), pa.int64()))


def _arranged(links: Integers, nodes: int) -> tuple[Integers, Floats]:
    """Return each node's community and position. The links must come strongest first."""
    weights = np.zeros((nodes, nodes))
    # The weights follow the ranks of the links, because the measures differ so much in scale.
    weights[links[:, 0], links[:, 1]] = 1 + np.linspace(1, 0, len(links)) ** 2
    weights = np.maximum(weights, weights.T)
    groups = communities(weights)
    lengths = (weights > 0) * np.where(groups[:, None] == groups, 1, _BETWEEN_COMMUNITIES)
    # Words with many links need more room around them.
    crowding = np.count_nonzero(weights, axis=1) ** 0.2
    lengths = lengths * np.outer(crowding, crowding) / np.mean(crowding[links]) ** 2
    distances = np.minimum(shortest_path(lengths, directed=False), _FARTHEST)
    return groups, np.round(_EDGE_LENGTH * positions(distances, locality=2).astype(float), 1)
