"""Documents grouped by what they are about, and the words that tell each group apart."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from coocdb.analysis.content_words import content_words
from coocdb.analysis.document_space import DocumentSpace, in_groups, sample_of
from coocdb.analysis.kmeans import find_centres, membership, nearest
from coocdb.analysis.word_vectors import vectors_for
from coocdb.errors import OptionError, notify
from coocdb.matrices.rows import Floats
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Integers, numbers, pc
from coocdb.storage.tables.documents import read

# Centres and names come from a sample of this size; then every document joins the nearest.
_SAMPLE_TOKENS = 5_000_000
_SAMPLE_DOCUMENTS = 30_000
_NAMING_CANDIDATES = 20_000
_NAME_LENGTH = 5
_LEAST_LEAD = 0.01  # so that words which every document holds are still ranked by weight
_NOWHERE = -1


def cluster(scope: Scope, clusters: int) -> pa.Table:
    session = scope.session
    whole = Scope(session, scope.request.without("where"))
    documents = scope.documents
    _refuse_too_few(len(documents), clusters, "documents")
    space = DocumentSpace(whole, vectors_for(whole))
    # Very long documents must not leave the sample smaller than the number of clusters.
    tokens = max(_SAMPLE_TOKENS, 20 * clusters * documents.tokens // len(documents))
    groups = in_groups(sample_of(documents, tokens, _SAMPLE_DOCUMENTS))
    sample = list(space.map(lambda each: (each, space.meanings(each)), scope, groups))
    meanings = np.concatenate([meanings for _, meanings in sample])
    is_placed = meanings.any(axis=1)
    _refuse_too_few(int(is_placed.sum()), clusters, "documents with a word that has a vector")
    centres = find_centres(meanings[is_placed], clusters)
    wordings = vstack([wordings for wordings, _ in sample], "csr")[is_placed]
    members = membership(nearest(meanings[is_placed], centres), clusters)
    names = _names(whole, space, members, wordings)

    everywhere = space.map(space.meanings, scope, in_groups(documents))
    labels = np.concatenate([_labels(meanings, centres) for meanings in everywhere])
    sizes = np.bincount(labels[labels != _NOWHERE], minlength=clusters)
    if (filled := np.count_nonzero(sizes)) < clusters:
        notify(f"the documents are too much alike for more clusters than {filled}")
    if unplaced := np.count_nonzero(labels == _NOWHERE):
        notify(f"documents with no word that has a vector are in no cluster: {unplaced:,}")
    ranks = pa.array(np.argsort(np.argsort(-sizes, kind="stable")) + 1)
    places = pa.array(labels, mask=labels == _NOWHERE)
    ids = read(session, documents, ["id"])["id"]
    return pa.table({"id": ids, "cluster": ranks.take(places), "words": names.take(places)})


def _refuse_too_few(found: int, clusters: int, what: str) -> None:
    if found < clusters:
        raise OptionError(f"--clusters {clusters} needs that many {what}, and there are {found}")


def _labels(meanings: Floats, centres: Floats) -> Integers:
    return np.where(meanings.any(axis=1), nearest(meanings, centres), _NOWHERE)


def _names(scope: Scope, space: DocumentSpace, members: csr_array, wordings: csr_array) -> pa.Array:
    """For each cluster, the content words that weigh more in it, and that more of it holds."""
    words = content_words(scope, _NAMING_CANDIDATES, space.words)["word"]
    wordings = wordings[:, numbers(pc.index_in(words, space.words["word"]))]
    names = []
    # By weight alone, a rare word in a few documents would name the whole cluster.
    for weight, share in zip(
        _leads(members, wordings), _leads(members, wordings.sign()), strict=True
    ):
        scores = weight * np.maximum(share, _LEAST_LEAD)
        best = np.argsort(-scores, kind="stable")[:_NAME_LENGTH]
        names.append(words.take(best[scores[best] > 0]).to_pylist())
    return pa.array(names, pa.large_list(pa.large_string()))


def _leads(members: csr_array, values: csr_array) -> Iterator[Floats]:
    """For each cluster, how far each column's mean in it exceeds the mean in the others."""
    sums, sizes = members @ values, members.sum(axis=1)
    totals = sums.sum(axis=0)
    for row, size in enumerate(sizes):
        inside = sums[[row]].toarray()[0]
        yield inside / max(size, 1) - (totals - inside) / max(sizes.sum() - size, 1)
