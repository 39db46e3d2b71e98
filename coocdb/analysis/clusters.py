"""Groups documents by what they are about, and finds the words that name each group."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from coocdb.analysis.content_words import content_words
from coocdb.analysis.document_space import DocumentSpace, StoreSpace, in_batches, sample_of
from coocdb.analysis.kmeans import find_centres, membership, nearest
from coocdb.analysis.word_vectors import vectors_for
from coocdb.errors import OptionError, notify
from coocdb.matrices.rows import Floats
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Integers, pc, to_numpy
from coocdb.storage.tables.documents import read

# Centres and names come from a sample of this size; then every document joins the nearest.
_SAMPLE_TOKENS = 5_000_000
_SAMPLE_DOCUMENTS = 30_000
_NAMING_CANDIDATES = 20_000  # names are taken from this many of the commonest content words
_NAME_LENGTH = 5  # words
_LEAST_EXCESS = 0.01  # so that words which are in every document are still ranked by weight
_NO_CLUSTER = -1  # the label of a document that has no embedding


def cluster(scope: Scope, clusters: int) -> pa.Table:
    """Return each document's id, its cluster (1 is the largest), and that cluster's words."""
    session, whole_store, documents = scope.session, scope.whole_store(), scope.documents
    _refuse_too_few(len(documents), clusters, "documents")
    space = StoreSpace(whole_store, vectors_for(whole_store, make_if_missing=True))
    # Very long documents must not leave the sample smaller than the number of clusters.
    tokens = max(_SAMPLE_TOKENS, 20 * clusters * documents.tokens // len(documents))
    batches = in_batches(sample_of(documents, tokens, _SAMPLE_DOCUMENTS))
    sample = list(space.map(lambda each: (each, space.embeddings(each)), session, batches))
    embeddings = np.concatenate([embeddings for _, embeddings in sample])
    is_embedded = embeddings.any(axis=1)
    _refuse_too_few(int(is_embedded.sum()), clusters, "documents with a word that has a vector")
    centres = find_centres(embeddings[is_embedded], clusters)
    tfidf = vstack([tfidf for tfidf, _ in sample], "csr")[is_embedded]
    members = membership(nearest(embeddings[is_embedded], centres), clusters)
    names = _names(whole_store, space, members, tfidf)

    all_embeddings = space.map(space.embeddings, session, in_batches(documents))
    labels = np.concatenate([_labels(embeddings, centres) for embeddings in all_embeddings])
    sizes = np.bincount(labels[labels != _NO_CLUSTER], minlength=clusters)
    if (filled := np.count_nonzero(sizes)) < clusters:
        notify(f"the documents are too much alike for more clusters than {filled}")
    if left_out := np.count_nonzero(labels == _NO_CLUSTER):
        notify(f"documents with no word that has a vector are in no cluster: {left_out:,}")
    # Number the clusters by their size.
    ranks = pa.array(np.argsort(np.argsort(-sizes, kind="stable")) + 1)
    found = pa.array(labels, mask=labels == _NO_CLUSTER)
    ids = read(session, documents, ["id"])["id"]
    return pa.table({"id": ids, "cluster": ranks.take(found), "words": names.take(found)})


def _refuse_too_few(found: int, clusters: int, what: str) -> None:
    if found < clusters:
        raise OptionError(f"--clusters {clusters} needs that many {what}, and there are {found}")


def _labels(embeddings: Floats, centres: Floats) -> Integers:
    return np.where(embeddings.any(axis=1), nearest(embeddings, centres), _NO_CLUSTER)


def _names(scope: Scope, space: DocumentSpace, members: csr_array, tfidf: csr_array) -> pa.Array:
    """Return each cluster's name: content words that are heavier and more widespread in it."""
    words = content_words(scope, _NAMING_CANDIDATES, space.words)["word"]
    tfidf = tfidf[:, to_numpy(pc.index_in(words, space.words["word"]))]
    names = []
    # By weight alone, a rare word in a few documents would name the whole cluster.
    for weight, share in zip(
        _excesses(members, tfidf), _excesses(members, tfidf.sign()), strict=True
    ):
        scores = weight * np.maximum(share, _LEAST_EXCESS)
        best = np.argsort(-scores, kind="stable")[:_NAME_LENGTH]
        names.append(words.take(best[scores[best] > 0]).to_pylist())
    return pa.array(names, pa.large_list(pa.large_string()))


def _excesses(members: csr_array, values: csr_array) -> Iterator[Floats]:
    """Yield, for each cluster, how far each column's mean in it exceeds the mean outside it."""
    sums, sizes = members @ values, members.sum(axis=1)
    totals = sums.sum(axis=0)
    for row, size in enumerate(sizes):
        inside = sums[[row]].toarray()[0]
        yield inside / max(size, 1) - (totals - inside) / max(sizes.sum() - size, 1)
