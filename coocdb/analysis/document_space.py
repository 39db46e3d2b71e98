"""Represents documents as vectors, so that they can be compared and clustered.

A document has two representations. Its TF-IDF row says which words it has. Its embedding says what
they mean: it is the sum of their centred word vectors, weighted by TF-IDF and scaled to length 1.
The similarity of two documents is a blend of the cosines of both.

Summing word vectors is slow, and a search needs the exact sum of few documents. A sum along the
16 principal axes alone is quick, and is never longer than the full one. Dividing by that shorter
length gives an upper bound for the cosine, which rules out most documents.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from coocdb.counting.rules import columns_for, stream_of
from coocdb.matrices.blocks import for_each_cell
from coocdb.matrices.rows import Floats, row_lengths, unit_rows
from coocdb.matrices.svd import main_axes, one_blas_thread
from coocdb.queries.cells import term_counts
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import positions_by_id, select_words
from coocdb.results.vectors import Vectors
from coocdb.runtime.arrays import Integers, offsets_of, pc, ranges, spans_of_about, to_numpy
from coocdb.runtime.parallel import Result
from coocdb.runtime.progress import track
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import BATCH_TOKENS, Documents, read

_TFIDF_SHARE = 1 / 3  # of a similarity; the rest is the embeddings' cosine
# Common words have the longer vectors, so an embedding needs a stronger IDF than TF-IDF does.
_EXTRA_IDF_POWER = 0.5
# A document's results take about as much memory as the work on this many tokens.
_TOKENS_PER_DOCUMENT = 20
_MAIN_AXES = 16
_WORDS_FOR_AXES = 4096  # the principal axes are those of this many of the commonest words
_ROUNDING_ERROR = 1e-4


@dataclass(frozen=True)
class DocumentRows:
    """What a search keeps of a batch of documents."""

    tfidf: csr_array  # a row for each document, of length 1 or empty
    least_lengths: Floats  # lower bounds for the lengths of their sums of word vectors


class DocumentSpace:
    """Turns documents into TF-IDF rows and embeddings. It holds only arrays, and needs no store."""

    def __init__(self, words: pa.Table, documents: int, vectors: Vectors) -> None:
        """`words` has a row for each column: its `word`, and how many `documents` contain it."""
        self.words, document_frequency = words, to_numpy(words["documents"])
        self._idf = np.log((documents + 1) / np.maximum(document_frequency, 1)).astype(np.float32)
        # The words that have no vector all point to an extra row of zeros.
        rows = pc.index_in(self.words["word"], pa.array(vectors.words, pa.string()))
        self._vector_of = to_numpy(rows.fill_null(len(vectors)))
        weights, mass = np.zeros((2, len(vectors) + 1), np.float32)
        weights[self._vector_of] = self._idf**_EXTRA_IDF_POWER
        mass[self._vector_of] = document_frequency * self._idf ** (1 + _EXTRA_IDF_POWER)
        self._vectors = np.zeros((len(vectors) + 1, vectors.dimensions), np.float32)
        with one_blas_thread():
            # All documents resemble the average one, so it is subtracted. `mass` is how much each
            # word adds to that average.
            average = mass[:-1] @ vectors.array / max(mass[:-1].sum(), 1e-9)
            np.subtract(vectors.array, average, out=self._vectors[:-1])
            self._vectors *= weights[:, None]
            common = self._vectors[:_WORDS_FOR_AXES] * np.sqrt(mass[:_WORDS_FOR_AXES, None])
            self._on_main_axes = self._vectors @ main_axes(common, _MAIN_AXES)

    def embeddings(self, tfidf: csr_array) -> Floats:
        """Return an embedding for each TF-IDF row. It is zero if none of its words has a vector."""
        return unit_rows(self._sums(self._vectors, tfidf, slice(None), tfidf.indptr))

    def rows(self, tfidf: csr_array) -> DocumentRows:
        """Prepare a batch of documents for searches."""
        sums = self._sums(self._on_main_axes, tfidf, slice(None), tfidf.indptr)
        return DocumentRows(tfidf, row_lengths(sums))

    def lengths(self, tfidf: csr_array, rows: Integers) -> Floats:
        """Return the exact lengths of some documents' sums of word vectors.

        Their cells are picked by hand, because SciPy's indexing of rows takes longer.
        """
        starts, stops = tfidf.indptr.take(rows), tfidf.indptr.take(rows + 1)
        offsets = offsets_of(stops - starts).astype(np.int32)
        return row_lengths(self._sums(self._vectors, tfidf, ranges(starts, stops), offsets))

    def word_products(self, embedding: Floats) -> Floats:
        """Return the dot product of each word's vector with an embedding."""
        # This avoids BLAS, whose threads can take longer to wake than the whole product takes.
        products: Floats = np.einsum("ij,j->i", self._vectors, embedding)
        return products.take(self._vector_of)

    def tfidf(self, tokens: Integers, offsets: Integers) -> csr_array:
        """Return a row for the tokens between each two offsets. A token is a column, or else -1."""
        tfidf = term_counts(tokens, offsets, len(self.words))
        # A cell is (1 + log count) · IDF, and each row is then scaled to length 1. The squares are
        # put into the matrix for a moment, so that SciPy sums them by row.
        weights = np.log(tfidf.data, dtype=np.float32)
        weights += 1
        weights *= self._idf.take(tfidf.indices)
        tfidf.data = np.square(weights)
        weights /= for_each_cell(tfidf, np.sqrt(tfidf.sum(axis=1)))
        tfidf.data = weights
        return tfidf

    def tfidf_of_terms(self, terms: pa.Array) -> csr_array:
        """Return the row of one document, given the spellings of its terms."""
        columns = to_numpy(pc.index_in(terms, self.words["word"]).fill_null(-1))
        return self.tfidf(columns, np.array([0, len(columns)]))

    def _sums(
        self, vectors: Floats, tfidf: csr_array, cells: slice | Integers, offsets: Integers
    ) -> Floats:
        """Sum the word vectors of some TF-IDF cells, with one sum between each two offsets."""
        parts = tfidf.data[cells], self._vector_of.take(tfidf.indices[cells]), offsets
        sums: Floats = csr_array(parts, (len(offsets) - 1, len(vectors))) @ vectors
        return sums


class StoreSpace(DocumentSpace):
    """The space of a scope's selected words. It also turns stored documents into TF-IDF rows.

    It holds word ids, so it is valid only until the store's documents change.
    """

    def __init__(self, scope: Scope, vectors: Vectors) -> None:
        super().__init__(select_words(scope).rows, scope.session.catalog.documents, vectors)
        self._rules = scope.rules
        self._column_of = positions_by_id(scope, to_numpy(self.words["id"]))

    def map(
        self, function: Callable[[csr_array], Result], session: Session, batches: list[Documents]
    ) -> Iterator[Result]:
        """Read each batch of documents, and call a function with its TF-IDF rows, on all cores."""
        columns = columns_for([self._rules])

        def call(documents: pa.Table) -> Result:
            stream = stream_of(documents, self._rules)
            tokens = self._column_of.take(stream.counted)
            return function(self.tfidf(tokens, stream.document_offsets))

        tracked = track(batches, "Reading", len(batches), lambda _: 1)
        return session.resources.workers.map(call, (read(session, b, columns) for b in tracked))


@dataclass(frozen=True)
class QueryDocument:
    """The document that others are compared with, reduced to two numbers for each word."""

    space: DocumentSpace
    products: Floats  # of each word's vector with the document's embedding
    tfidf: Floats  # the document's weight for each word

    @classmethod
    def of(cls, space: DocumentSpace, tfidf: csr_array) -> Self:
        return cls(space, space.word_products(space.embeddings(tfidf)[0]), tfidf.toarray()[0])


class Comparison:
    """Compares a batch of documents with a query.

    `overlaps` are the cosines of their TF-IDF rows, and no similarity exceeds its `bounds`.
    """

    def __init__(self, query: QueryDocument, documents: DocumentRows) -> None:
        self._space, self._documents = query.space, documents
        self._products = documents.tfidf @ query.products
        self.overlaps = documents.tfidf @ query.tfidf
        # A shorter length raises only a positive cosine, so a negative one is bounded by 0.
        bounds = self._blend(slice(None), documents.least_lengths, lowest_cosine=0)
        self.bounds = bounds + _ROUNDING_ERROR

    def similarities(self, rows: Integers) -> Floats:
        """Return the exact similarities of some of the documents."""
        lengths = self._space.lengths(self._documents.tfidf, rows)
        return self._blend(rows, lengths, lowest_cosine=-1)

    def _blend(self, rows: slice | Integers, lengths: Floats, lowest_cosine: int) -> Floats:
        cosines = (self._products[rows] / np.maximum(lengths, 1e-20)).clip(lowest_cosine, 1)
        blend: Floats = (1 - _TFIDF_SHARE) * cosines + _TFIDF_SHARE * self.overlaps[rows]
        return blend


def in_batches(documents: Documents) -> list[Documents]:
    """Cut documents into batches that are small enough to turn into vectors at once."""
    spans = spans_of_about(BATCH_TOKENS, documents.lengths + _TOKENS_PER_DOCUMENT)
    return [documents[span] for span in spans]


def sample_of(documents: Documents, tokens: int, most: int | None = None) -> Documents:
    """Return a fixed random sample of about this many tokens, in no more than `most` documents."""
    size = min(len(documents) * tokens // max(documents.tokens, 1) + 1, most or len(documents))
    if size >= len(documents):
        return documents
    return documents[np.sort(np.random.default_rng(0).choice(len(documents), size, replace=False))]
