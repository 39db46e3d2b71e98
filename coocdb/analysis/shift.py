"""Finds the words whose contexts differ most between two slices.

1. The whole store is embedded once, so that both slices share one space and nothing is aligned.
2. A word's *use* in a document, or in a larger sampling unit, is the weighted mean of the vectors
   of its contexts there. Its `distance` is that between the mean uses of the two sides.
3. If the sides do not differ, any division of the uses between them is as likely as the real one.
   The test's statistic is that of Chen and Qin (2010), for the uses' directions from their median.
   Its variance and skewness over all divisions are known exactly, and a curve that is fitted to
   them gives p.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import chdtrc

from coocdb.analysis.content_words import are_stopwords
from coocdb.analysis.word_vectors import temporary_vectors
from coocdb.counting.by_document import DocumentPairs
from coocdb.counting.stream import owners
from coocdb.counting.sums.cells import Cells, merged, pack, sum_cells
from coocdb.counting.sums.external_sort import CellAccumulator
from coocdb.errors import notify
from coocdb.matrices.rows import Floats, unit_rows
from coocdb.matrices.svd import one_blas_thread
from coocdb.options.base import declared
from coocdb.options.query import SelectionOptions
from coocdb.queries.compare import other_slice
from coocdb.queries.plan.resampling import SamplingUnits, word_counts
from coocdb.queries.plan.scope import Scope, open_scope
from coocdb.queries.plan.selection import look_up, positions_by_id, select_words, word_table
from coocdb.queries.significance import LEVEL, adjusted
from coocdb.runtime.arrays import Flags, Integers, run_offsets, to_numpy
from coocdb.storage.tables.documents import Documents

_MOST_USES = 250  # of one word on one side; a commoner word is judged by a random sample
# A context that makes up this share of all tokens has half the weight of a rare one.
_HALF_WEIGHT_SHARE = 1e-3
_FEWEST_USES = 3  # on each side, without which the statistic has no skewness
# The true tail is heavier than three moments say. With this much more skewness, random sides give a
# p as low as 1e-4 or 1e-5 about as seldom as they should.
_TAIL_MARGIN = 1.4
_LEAST_SKEWNESS = 0.01  # the curve needs some, and with so little it is the normal one
_ROUNDING_ERROR = 1e-10
_MEDIAN_STEPS = 3  # more would hardly move it
_NEAR_MEDIAN = 0.01  # a use this near is not scaled up in full, nor are its rounding errors
_TELLING_CONTEXTS = 4
_COLUMNS = pa.schema(
    {
        "word": pa.string(),
        "count": pa.int64(),
        "against_count": pa.int64(),
        "distance": pa.float64(),
        "p": pa.float64(),
        "q": pa.float64(),
        "contexts": pa.list_(pa.string()),
        "against_contexts": pa.list_(pa.string()),
    }
)


@dataclass(frozen=True)
class ContextWords:
    """The words that have vectors, and so can be contexts."""

    words: list[str]
    ids: Integers
    weights: Floats  # the commoner a word is, the less it says of the words around it
    vectors: Floats  # centred, and multiplied by the weights
    may_be_shown: Flags


def shift(
    scope: Scope, against: str | None, min_documents: int, resample_by: str | None
) -> pa.Table:
    """Test each selected word. Those with a q below .05 come first, the most distant at the top."""
    scope = scope.about_list(scope.selection.words or ())
    here, there = scope.documents, other_slice(scope, against)
    sampling = SamplingUnits(scope, Documents.union([here, there]), resample_by)
    documents, units, is_here = sampling.of_sides(here, there)
    # Number the units anew: those of the first side first, and at random within each side. A word's
    # first uses on a side are then a random sample of them.
    order = np.lexsort((np.random.default_rng(0).random(len(is_here)), ~is_here))
    units, units_here = np.argsort(order)[units], int(is_here.sum())

    words = select_words(scope, documents).rows
    words = words.filter(to_numpy(words["documents"]) >= 2 * min_documents)
    words, uses = _choose_uses(scope, words, documents, units, units_here, min_documents)
    if not len(words):
        notify(
            f"too few {sampling.name}: no word is in {min_documents} on each side. "
            "Compare larger slices, or lower --min-documents"
        )
        return _COLUMNS.empty_table()

    contexts = _context_words(scope)
    blocks = _count_contexts(scope, documents, units, to_numpy(words["id"]), uses, contexts.ids)
    with one_blas_thread():
        compared = scope.session.resources.workers.map(partial(_compare_block, contexts), blocks)
        found = list(chain.from_iterable(compared))
    listed = words.drop_columns("id").to_pylist()
    rows = pa.Table.from_pylist([listed[row] | figures for row, figures in found], _COLUMNS)
    q = adjusted(to_numpy(rows["p"]))
    rows = rows.set_column(_COLUMNS.get_field_index("q"), "q", pa.array(q))
    return rows.take(np.lexsort((q, -to_numpy(rows["distance"]), q >= LEVEL)))


def _choose_uses(
    scope: Scope,
    words: pa.Table,
    documents: Documents,
    units: Integers,
    units_here: int,
    min_documents: int,
) -> tuple[pa.Table, Cells]:
    """Return the words that are in enough units on each side, and the uses to judge them by.

    The uses come as cells. A cell's row is the word's position in the returned table, and its
    column is the unit. In place of a count it has the use's place among those of the word: from 1
    on the first side, and from _MOST_USES + 1 on the second.
    """
    counts, rows = word_counts(scope, documents, to_numpy(words["id"])).by_unit(documents, units)
    sides = counts[:, :units_here][rows], counts[:, units_here:][rows]
    is_common = np.minimum(*(np.diff(side.indptr) for side in sides)) >= min_documents
    words, uses = words.select(["id", "word"]).filter(is_common), []
    for number, name in enumerate(["count", "against_count"]):
        side = sides[number][is_common].sorted_indices()
        words = words.append_column(name, pa.array(side.sum(axis=1).astype(np.int64)))
        owner = owners(side.indptr)
        places = np.arange(side.nnz) - side.indptr[owner]
        kept = np.flatnonzero(places < _MOST_USES)
        keys = pack(owner[kept], side.indices[kept] + number * units_here)
        uses.append(Cells(keys, places[kept] + number * _MOST_USES + 1))
    return words, merged(uses)


def _context_words(scope: Scope) -> ContextWords:
    """Embed the whole store, counted as the scope counts it, whatever vectors are stored."""
    request = scope.request.without(*declared(SelectionOptions)).replacing(index=scope.index.name)
    whole = open_scope(scope.session, request)
    vectors = temporary_vectors(whole)
    words = look_up(scope.session, word_table(whole), vectors.words)
    ids, frequencies = to_numpy(words["id"]), to_numpy(words["frequency"])
    shares = frequencies / frequencies.sum()
    weights = _HALF_WEIGHT_SHARE / (_HALF_WEIGHT_SHARE + shares)
    directions = unit_rows(vectors.array)
    # What all contexts have in common tells no two uses apart.
    centred = directions - np.average(directions, axis=0, weights=shares * weights)
    lower_case = [word.lower() for word in vectors.words]  # as the stop lists are
    is_hidden = are_stopwords(lower_case, frequencies) | np.isin(ids, scope.hidden.ids)
    weighted = (centred * weights[:, None]).astype(np.float32)
    return ContextWords(vectors.words, ids, weights.astype(np.float32), weighted, ~is_hidden)


def _count_contexts(
    scope: Scope,
    documents: Documents,
    units: Integers,
    words: Integers,
    uses: Cells,
    contexts: Integers,
) -> Iterator[Cells]:
    """Count each use's contexts, and yield them in blocks of whole words.

    A cell's row is the word's. Its column is the use's place times the number of contexts, plus the
    context's position among those.
    """
    rules, resources = scope.rules, scope.session.resources
    row_of, column_of = positions_by_id(scope, words), positions_by_id(scope, contexts)

    def count(batch: pa.Table) -> list[Cells]:
        # `pairs` gives each term in each document a label. `rows`, `columns`, `places` and `starts`
        # have an entry for each label, and `a` and `b` below are labels.
        pairs, parts = DocumentPairs(batch, rules, row_of >= 0, column_of >= 0), []
        rows, columns = row_of[pairs.terms], column_of[pairs.terms]
        places = uses.at(pack(rows, units[np.searchsorted(documents.numbers, pairs.documents)])) - 1
        starts = pack(rows, places * len(contexts))  # negative where the use was not chosen
        for a, b, counts in pairs.cells():
            kept = np.flatnonzero(starts.take(a) >= 0)
            keys = starts.take(a.take(kept)) + columns.take(b.take(kept))
            parts.append(sum_cells(keys, counts.take(kept)).narrowed())
        return parts

    cells = CellAccumulator(resources)
    for part in chain.from_iterable(resources.workers.map(count, scope.read(documents, rules))):
        cells.add(part)
    return cells.blocks("Comparing")


def _compare_block(contexts: ContextWords, block: Cells) -> list[tuple[int, dict[str, Any]]]:
    """Compare the two sides of each word in a block. Return its row, and its figures."""
    places, columns = np.divmod(block.columns, len(contexts.ids))
    offsets = run_offsets(pack(block.rows, places))  # between which each use's cells lie
    shape = len(offsets) - 1, len(contexts.ids)
    counts = csr_array((block.counts.astype(np.float32), columns, offsets), shape)
    uses = counts @ contexts.vectors / (counts @ contexts.weights)[:, None]
    rows, is_here = block.rows[offsets[:-1]], places[offsets[:-1]] < _MOST_USES
    found = []
    for start, stop in pairwise(run_offsets(rows).tolist()):
        middle = start + int(is_here[start:stop].sum())
        if min(middle - start, stop - middle) < _FEWEST_USES:  # as when most uses have no contexts
            continue
        here, there = uses[start:middle], uses[middle:stop]
        distance, direction = _distance(here, there), here.mean(axis=0) - there.mean(axis=0)
        p = p_of_difference(_directions(uses[start:stop]), len(here))
        sides = columns[offsets[start] : offsets[middle]], columns[offsets[middle] : offsets[stop]]
        telling = _telling_contexts(contexts, direction, sides, (middle - start, stop - middle))
        figures = {
            "distance": distance,
            "p": p,
            "contexts": telling[0],
            "against_contexts": telling[1],
        }
        found.append((int(rows[start]), figures))
    return found


def _distance(here: Floats, there: Floats) -> float:
    """Estimate the distance between two true means, by taking out the noise of small samples."""
    square = np.square(here.mean(axis=0) - there.mean(axis=0)).sum()
    noise = sum(side.var(axis=0, ddof=1).sum() / len(side) for side in (here, there))
    return math.sqrt(max(square - noise, 0))


def _directions(uses: Floats) -> Floats:
    """Return the direction in which each use lies from the spatial median of them all.

    Uses in short documents scatter more than those in long ones. Seen from the middle, they still
    lie in much the same directions, so a side's longer documents seldom pass for other contexts.
    """

    def nearness(centre: Floats) -> Floats:
        inverse: Floats = 1 / np.maximum(np.linalg.norm(uses - centre, axis=1), _NEAR_MEDIAN)
        return inverse

    median = uses.mean(axis=0)
    for _ in range(_MEDIAN_STEPS):  # Weiszfeld's algorithm
        weights = nearness(median)
        median = weights @ uses / weights.sum()
    directions: Floats = (uses - median) * nearness(median)[:, None]
    return directions


def standardised_difference(points: Floats, first: int) -> tuple[float, float]:
    """Compare the mean of the `first` points with that of the rest.

    Return the statistic's z-score and its skewness, over all ways to choose that many points.
    """
    n, centred = len(points), points - points.mean(axis=0)
    # Add a term for each row and column, so that all rows sum to 0 once the diagonal is cleared.
    products = centred @ centred.T
    lengths = products.diagonal().copy()
    terms = (lengths - lengths.sum() / (2 * (n - 1))) / (n - 2)
    products += terms
    products += terms[:, None]
    np.fill_diagonal(products, 0)
    statistic = float(products[:first, :first].sum())

    # Its mean is 0. The other moments follow from three sums over the products, and from
    # `chance[k]`, which is the chance that k given points are all among the chosen.
    chance = [math.perm(first, k) / math.perm(n, k) for k in range(7)]
    squares = np.einsum("ij,ij->i", products, products)
    cubes = np.vdot(products * products, products)
    triangles = np.square(products @ centred).sum() - (lengths + 2 * terms) @ squares
    variance = 2 * float(squares.sum()) * np.dot(chance[2:5], [1, -2, 1])
    third = 4 * float(cubes) * np.dot(chance[2:], [1, -6, 13, -12, 4])
    third += 8 * float(triangles) * np.dot(chance[3:], [1, -3, 3, -1])
    if variance < _ROUNDING_ERROR:  # every choice gives the same statistic
        return -math.inf, 0.0
    return statistic / math.sqrt(variance), third / variance**1.5


def p_of_difference(points: Floats, first: int) -> float:
    """Return the p of `standardised_difference`, from a chi-square curve of like skewness."""
    z, skewness = standardised_difference(points, first)
    degrees = 8 / max(skewness * _TAIL_MARGIN, _LEAST_SKEWNESS) ** 2
    return float(chdtrc(degrees, max(degrees + z * math.sqrt(2 * degrees), 0)))


def _telling_contexts(
    contexts: ContextWords,
    direction: Floats,
    sides: tuple[Integers, Integers],
    sizes: tuple[int, int],
) -> list[list[str]]:
    """Return the contexts that do most to draw each side away from the other, along `direction`.

    `sides` has each side's contexts, once for each use that has them, and `sizes` counts the uses.
    """
    found, places = np.unique(np.concatenate(sides), return_inverse=True)
    uses = [np.bincount(each, minlength=len(found)) for each in np.split(places, [len(sides[0])])]
    # `excess` is how much more of the first side's uses have a context, and `pull` is how far its
    # vector points towards that side. Both are negative for the second side's contexts.
    excess, pull = uses[0] / sizes[0] - uses[1] / sizes[1], contexts.vectors[found] @ direction
    telling = []
    for sign, own in zip((1, -1), uses, strict=True):
        is_telling = (
            contexts.may_be_shown[found] & (own > 1) & (sign * excess > 0) & (sign * pull > 0)
        )
        best = np.argsort(-(excess * pull)[is_telling], kind="stable")[:_TELLING_CONTEXTS]
        telling.append([contexts.words[each] for each in found[is_telling][best]])
    return telling
