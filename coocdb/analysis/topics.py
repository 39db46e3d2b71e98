"""Finds topics, as the non-negative factors of the co-occurrence matrix of content words.

The commonest content words are counted in a wide window. Their counts become affinities, which are
factorised. Each word then joins the topic on which it loads most, and each topic is scored.
"""

import math

import numpy as np
import pyarrow as pa
from scipy.linalg import eigh, qr

from coocdb.analysis.coherence import coherence
from coocdb.analysis.content_words import content_words
from coocdb.analysis.document_space import sample_of
from coocdb.errors import notify
from coocdb.matrices.rows import Floats
from coocdb.options.query import PAIR_SHAPERS
from coocdb.options.word_lists import exact
from coocdb.queries.cells import word_matrix
from coocdb.queries.plan.counts import counts_of
from coocdb.queries.plan.scope import Scope
from coocdb.results.matrix import Matrix
from coocdb.runtime.arrays import Integers, to_numpy
from coocdb.storage.tables.documents import Documents

_WORDS = 2000
_MOST_WORDS = 5000
_LEAST_FREQUENCY = 3
# With only content words left in the text, this window spans a few sentences.
_WINDOW = 15
# Coherence is scored in windows of this many tokens. Nearly all words would meet in a whole book,
# and nearly none in ten tokens.
_PASSAGE = 110
_MOST_TOKENS = 30_000_000  # a larger corpus is sampled
_UPDATES = 60
_FREQUENCY_POWER = 0.2  # favours the commoner words of a topic, which name it better


def topics(scope: Scope, how_many: int | None, topic_words: int) -> pa.Table:
    """Return each topic's words and its coherence, the largest topic first."""
    candidates = _candidates(scope, how_many, topic_words)
    # By default the number of topics grows with the vocabulary: 2,000 words give 15.
    wanted = how_many or math.ceil(math.sqrt(len(candidates)) / 3)
    words, sample = candidates["word"].to_pylist(), sample_of(scope.documents, _MOST_TOKENS)
    groups = []
    if words:
        counts = _counts_among(words, scope, sample).csr.astype(np.float32).toarray()
        found = _find_topics(counts, to_numpy(candidates["frequency"]), wanted, topic_words)
        groups = [[words[row] for row in rows] for rows in found]
    if len(groups) < (how_many or 1):
        possible = f"more topics than {len(groups)}" if groups else "any topic"
        notify(f"too few words occur together for {possible}")
    # Coherence is scored in the same way, whatever options found the topics.
    request = scope.request.with_words(None).without(*PAIR_SHAPERS, "close_gaps", "rank_by")
    request = request.replacing(context="window", window=_PASSAGE)
    typed = [[*map(exact, words)] for words in groups]
    return coherence(scope.with_options(request), typed, "npmi", sample)


def _candidates(scope: Scope, how_many: int | None, topic_words: int) -> pa.Table:
    """Return the content words that topics are made of, without rare ones if enough remain."""
    needed = 5 * (how_many or 0) * topic_words
    most = scope.selection.max_words or max(_WORDS, needed)
    words = content_words(scope, min(most, _MOST_WORDS))
    if len(words) > _MOST_WORDS:
        notify(f"topics are made of the first {_MOST_WORDS:,} of the words that were listed")
    common = words.filter(to_numpy(words["frequency"]) >= _LEAST_FREQUENCY)
    has_enough = len(common) >= 10 * topic_words
    return (common if has_enough and not scope.selection.hides_words else words)[:_MOST_WORDS]


def _counts_among(words: list[str], scope: Scope, sample: Documents) -> Matrix:
    """Count the words' pairs in a wide window, unless the call or the index says otherwise."""
    words = [*map(exact, words)]
    request, documents = scope.request.with_words(words), None
    if not (request.gives("index", "context", "window") or scope.counting.context != "window"):
        request, documents = request.replacing(window=_WINDOW, vocabulary=words), sample
    with counts_of(scope.with_options(request), documents, write_cells=False) as counts:
        return Matrix.from_stream(word_matrix(counts, include_self=False, must_fit=False))


def _find_topics(counts: Floats, frequencies: Integers, topics: int, length: int) -> list[Integers]:
    """Return each topic's `length` best words, as rows of the square matrix `counts`.

    No word is in two topics, and a topic that is left with fewer than two words is dropped.
    """
    loadings = _factorise(_affinities(counts), min(topics, len(counts)))
    topic_of, strengths = loadings.argmax(axis=1), loadings.max(axis=1)
    ranking = np.argsort(-strengths * frequencies**_FREQUENCY_POWER, kind="stable")
    ranking = ranking[strengths[ranking] > 1e-3 * strengths.max(initial=0)]
    sizes = np.bincount(topic_of[ranking], (strengths * frequencies)[ranking], topics)
    members = (ranking[topic_of[ranking] == topic] for topic in np.argsort(-sizes, kind="stable"))
    return [words[:length] for words in members if len(words) > 1]


def _affinities(counts: Floats) -> Floats:
    """Return how far each pair exceeds chance. Square roots even out small counts' noise."""
    observed = (counts + counts.T).astype(np.float32)
    np.fill_diagonal(observed, 0)
    sums = np.maximum(observed.sum(axis=1), 1e-9)
    excess = np.maximum(np.sqrt(observed) - np.sqrt(np.outer(sums, sums / sums.sum())), 0)
    # Damp the commonest words, whose excess is large only because their counts are.
    excess /= np.outer(sums**0.125, sums**0.125)
    # Scale by degree, as regularised spectral clustering does, so that neither words with many
    # partners nor tiny cliques take all the topics.
    degrees = excess.sum(axis=1)
    scales = np.maximum(degrees + degrees.mean(), 1e-9) ** -0.5
    affinities: Floats = excess * np.outer(scales, scales)
    return affinities


def _factorise(affinities: Floats, rank: int) -> Floats:
    """Return the non-negative H for which H·Hᵀ is nearest to the affinities (symmetric NMF)."""
    loadings = _first_loadings(affinities, rank)
    # A multiplicative update cannot move a zero, and is very slow on subnormal numbers.
    loadings += 0.05 * loadings.mean()
    floor = 1e-6 * loadings.mean()
    for _ in range(_UPDATES):
        fitted = loadings @ (loadings.T @ loadings)
        loadings *= 0.5 + 0.5 * (affinities @ loadings) / np.maximum(fitted, 1e-20)
        np.maximum(loadings, floor, out=loadings)
    return loadings


def _first_loadings(affinities: Floats, rank: int) -> Floats:
    """Return a start that is not random: the top eigenvectors, each rotated towards one word.

    A pivoted QR picks those words, as the ones that are most unlike each other.
    """
    size = len(affinities)
    values, axes = eigh(affinities, subset_by_index=(size - rank, size - 1))
    _, anchors = qr(axes.T, mode="r", pivoting=True)
    left, _, right = np.linalg.svd(axes[anchors[:rank]].T)
    loadings: Floats = np.maximum(axes * np.sqrt(np.maximum(values, 0)) @ (left @ right), 0)
    return loadings
