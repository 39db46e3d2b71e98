"""Scores the coherence of lists of words, as Röder, Both and Hinneburg (2015) define it.

A word's probability is the share of the windows that contain it. A window slides over a document
one token at a time, and a document that is no longer than the window is a single window.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress, islice

import numpy as np
import pyarrow as pa

from coocdb.counting.rules import Rules, stream_of
from coocdb.counting.stream import TermStream
from coocdb.errors import OptionError, listed, notify
from coocdb.matrices.rows import Floats
from coocdb.options.analysis import CoherenceMeasure
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import look_up_typed, word_table
from coocdb.runtime.arrays import Integers, offsets_of, to_numpy
from coocdb.storage.tables.documents import Documents
from coocdb.storage.tables.word_cache import UNKNOWN

_EPSILON = 1e-12  # as in the paper; it keeps the logarithm finite for a pair that never meets
_WHOLE_DOCUMENT = 1 << 40  # a window longer than any document
_COLUMNS = {"topic": pa.int64(), "words": pa.list_(pa.string()), "coherence": pa.float64()}


def _npmi_matrix(joint: Floats) -> Floats:
    """Return the NPMI of each two words of a topic."""
    alone = joint.diagonal()
    scores: Floats = np.log((joint + _EPSILON) / np.outer(alone, alone)) / -np.log(joint + _EPSILON)
    # For words that are in every window this is 0 / 0, which ε would turn into the worst score.
    return np.where(joint < 1, scores, 0)


def _npmi(joint: Floats) -> float:
    """Return the mean NPMI of the topic's pairs of words."""
    return float(_npmi_matrix(joint)[np.tril_indices(len(joint), -1)].mean())


def _c_v(joint: Floats) -> float:
    """Return the mean cosine between each word's row of NPMIs and the sum of all those rows."""
    vectors = _npmi_matrix(joint)
    topic = vectors.sum(axis=0)
    lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(topic)
    return float(np.mean(vectors @ topic / np.maximum(lengths, _EPSILON)))


def _umass(joint: Floats) -> float:
    """Return the mean log probability of each word, given one that is listed before it."""
    later, earlier = np.tril_indices(len(joint), -1)
    return float(np.log((joint[later, earlier] + _EPSILON) / joint[earlier, earlier]).mean())


# Each measure's window, and the function that scores a topic. It takes the matrix of the words'
# joint probabilities, whose diagonal has the probability of each word alone.
_MEASURES: dict[str, tuple[int, Callable[[Floats], float]]] = {
    "npmi": (10, _npmi),
    "c_v": (110, _c_v),
    "umass": (_WHOLE_DOCUMENT, _umass),
}


def coherence(
    scope: Scope,
    topics: Sequence[Sequence[str]],
    measure: CoherenceMeasure,
    documents: Documents | None = None,
) -> pa.Table:
    """Return a row for each topic, scored in these documents or else in the scope's."""
    width, score = _MEASURES[measure]
    rules, width = _windows_for(scope, width)
    found = _looked_up(scope, topics)
    ids = [np.array(list(words.values()), np.int64) for words in found]
    joints = _probabilities(
        scope, scope.documents if documents is None else documents, rules, ids, width
    )
    scored, scores, absent = [], [], list[str]()
    for words, joint in zip(found, joints, strict=True):
        occurs = joint.diagonal() > 0
        scored.append(list(compress(words, occurs)))
        absent += compress(words, ~occurs)
        scores.append(score(joint[np.ix_(occurs, occurs)]) if occurs.sum() > 1 else None)
    if absent:
        notify(
            f"{listed(dict.fromkeys(absent))} not among the counted words, so left out. "
            "Coherence is of the words that remain, and NULL for fewer than two"
        )
    return pa.table([range(1, len(topics) + 1), scored, scores], schema=pa.schema(_COLUMNS))


def _windows_for(scope: Scope, usual: int) -> tuple[Rules, int]:
    """Return the rules and the width of the windows: the measure's, unless the call gives any."""
    rules, given = scope.rules, scope.request.counting
    if given.context == "dependency":
        raise OptionError("coherence is taken in windows or units, not with --context dependency")
    width = given.window if scope.request.gives("window") else usual
    options = replace(rules.options, context=given.context, boundary=given.boundary)
    return replace(rules, options=options), _WHOLE_DOCUMENT if given.counts_units else width


def _looked_up(scope: Scope, topics: Sequence[Sequence[str]]) -> list[dict[str, int]]:
    """Return each topic's distinct words as the store spells them, with their ids."""
    whole = scope.whole_store()
    found = look_up_typed(whole, word_table(whole), [word for each in topics for word in each])
    ids = np.where(np.isin(to_numpy(found["id"]), whole.hidden.ids), UNKNOWN, to_numpy(found["id"]))
    words = zip(found["word"].to_pylist(), ids.tolist(), strict=True)
    return [dict(islice(words, len(topic))) for topic in topics]


def _probabilities(
    scope: Scope, documents: Documents, rules: Rules, topics: list[Integers], width: int
) -> list[Floats]:
    """Return, for each topic, the share of the windows that contain each two of its words."""
    ids = np.setdiff1d(np.concatenate([[UNKNOWN], *topics]), [UNKNOWN])
    # Each word's position among the sorted ids. All unknown words share one more, which is empty.
    positions = [np.where(topic == UNKNOWN, len(ids), ids.searchsorted(topic)) for topic in topics]

    def count(batch: pa.Table) -> tuple[int, list[Floats]]:
        windows, intervals = _intervals(stream_of(batch, rules), ids, width)
        return windows, [_overlaps([intervals[at] for at in topic]) for topic in positions]

    total, sums = 0, [np.zeros((len(topic), len(topic))) for topic in topics]
    for windows, counts in scope.session.resources.workers.map(count, scope.read(documents, rules)):
        total += windows
        for summed, more in zip(sums, counts, strict=True):
            summed += more
    return [summed / max(total, 1) for summed in sums]


def _intervals(stream: TermStream, ids: Integers, width: int) -> tuple[int, list[Floats]]:
    """Return the number of windows and, for each of the sorted ids, the windows that contain it.

    Windows are numbered through the batch. A word's windows are given as intervals that do not
    touch: start, end, start, end and so on. With a width of 3, a word at the positions 4, 5 and 20
    is in the windows [2, 6) and [18, 21).
    """
    offsets, tokens = stream.segment_offsets, stream.counted
    firsts = offsets_of(np.maximum(np.diff(offsets) - width + 1, 1))  # each segment's first window
    hits = np.flatnonzero(np.isin(tokens, ids, kind="table"))
    segments = np.repeat(np.arange(len(offsets) - 1), np.diff(hits.searchsorted(offsets)))
    at = hits - offsets[segments] + firsts[segments]  # the window that would start at each hit
    starts = np.maximum(at - width + 1, firsts[segments])
    ends = np.minimum(at + 1, firsts[segments + 1])

    # Sort the intervals by word, and join those that overlap. NumPy sorts narrow integers faster.
    words = ids.searchsorted(tokens[hits]).astype(np.min_scalar_type(len(ids)))
    order = np.argsort(words, kind="stable")
    words, starts, ends = words[order], starts[order], ends[order]
    is_edge = np.ones(len(hits) + 1, bool)
    is_edge[1:-1] = (words[1:] != words[:-1]) | (starts[1:] > ends[:-1])
    edges = np.column_stack([starts[is_edge[:-1]], ends[is_edge[1:]]]).astype(float).ravel()
    cuts = words[is_edge[:-1]].searchsorted(np.arange(len(ids)), "right")
    return int(firsts[-1]), np.split(edges, 2 * cuts)


def _overlaps(intervals: list[Floats]) -> Floats:
    """Return how many windows each two words have in common, given their intervals."""
    shared = np.zeros((len(intervals), len(intervals)))
    # Each word is compared with the rarer ones, so that the fewest intervals are looked up.
    order = [
        word for word in np.argsort([-len(each) for each in intervals]) if len(intervals[word])
    ]
    edges = np.concatenate([np.empty(0), *(intervals[word] for word in order)])
    offsets = offsets_of(np.array([len(intervals[word]) for word in order], np.int64))
    for rank, word in enumerate(order):
        own, start = intervals[word], offsets[rank]
        # The number of this word's windows before a point rises within its intervals, and is flat
        # between them. Its rise across another word's interval is what the two share there.
        before = np.repeat(offsets_of((own[1::2] - own[::2]).astype(np.int64)), 2)[1:-1]
        covered = np.interp(edges[start:], own, before)
        sums = np.add.reduceat(covered[1::2] - covered[::2], (offsets[rank:-1] - start) // 2)
        shared[word, order[rank:]] = shared[order[rank:], word] = sums
    return shared
