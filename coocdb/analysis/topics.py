"""Groups of words that occur together, and how coherent each is."""

import math

import numpy as np
import pyarrow as pa

from coocdb.analysis.coherence import coherence
from coocdb.analysis.content_words import content_words
from coocdb.analysis.document_space import sample_of
from coocdb.analysis.factorization import find_topics
from coocdb.errors import notify
from coocdb.matrices.matrix import Matrix
from coocdb.options.query import PAIR_SHAPERS
from coocdb.queries.cells import word_matrix
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import numbers
from coocdb.storage.tables.documents import Documents

_WORDS = 2000
_MOST_WORDS = 5000
_LEAST_FREQUENCY = 3
# Among content words alone, this spans a few sentences: a news item, or a passage of a book.
_WINDOW = 15
# Tokens in a window of coherence. Whole books hold every word, and ten tokens too few pairs.
_PASSAGE = 110
_MOST_TOKENS = 30_000_000


def topics(scope: Scope, how_many: int | None, topic_words: int) -> pa.Table:
    candidates = _candidates(scope, how_many, topic_words)
    wanted = how_many or math.ceil(math.sqrt(len(candidates)) / 3)
    words, sample = candidates["word"].to_pylist(), sample_of(scope.documents, _MOST_TOKENS)
    groups = []
    if words:
        counts = _counts_among(words, scope, sample).csr.astype(np.float32).toarray()
        found = find_topics(counts, numbers(candidates["frequency"]), wanted, topic_words)
        groups = [[words[row] for row in rows] for rows in found]
    if len(groups) < (how_many or 1):
        possible = f"more topics than {len(groups)}" if groups else "any topic"
        notify(f"too few words occur together for {possible}")
    # The same yardstick however the topics were found.
    request = scope.request.with_words(None).without(*PAIR_SHAPERS, "close_gaps", "rank_by")
    request = request.replacing(context="window", window=_PASSAGE)
    return coherence(Scope(scope.session, request), groups, "npmi", sample)


def _candidates(scope: Scope, how_many: int | None, topic_words: int) -> pa.Table:
    room = 5 * (how_many or 0) * topic_words
    most = scope.selection.max_words or max(_WORDS, room)
    words = content_words(scope, min(most, _MOST_WORDS))
    if len(words) > _MOST_WORDS:
        notify(f"topics are made of the first {_MOST_WORDS:,} of the words that were listed")
    common = words.filter(numbers(words["frequency"]) >= _LEAST_FREQUENCY)
    has_enough = len(common) >= 10 * topic_words
    return (common if has_enough and not scope.selection.hides_words else words)[:_MOST_WORDS]


def _counts_among(words: list[str], scope: Scope, sample: Documents) -> Matrix:
    """By a wide window over these words alone, unless the call or the store counts otherwise."""
    request, documents = scope.request.with_words(words), None
    if not (request.gives("index", "context", "window") or scope.options.context != "window"):
        request, documents = request.replacing(window=_WINDOW, vocabulary=words), sample
    with Scope(scope.session, request).counts(documents, pending=True) as counts:
        return Matrix.from_stream(word_matrix(counts, include_self=False, must_fit=False))
