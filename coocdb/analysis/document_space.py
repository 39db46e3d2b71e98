"""Documents as points: what their words mean, and which words they are."""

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
from coocdb.matrices.vectors import Vectors
from coocdb.queries.cells import places_of, term_counts
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Integers, numbers, offsets_of, pc, spans_of_about
from coocdb.runtime.parallel import Result
from coocdb.runtime.progress import track
from coocdb.storage.tables.documents import BATCH_TOKENS, Documents, read

# The share of a similarity that comes from having words in common.
_WORDING_SHARE = 1 / 3
# Common words have the longer vectors, so meaning leans on IDF more than wording does.
_EXTRA_IDF_POWER = 0.5
# A document's point takes about as much memory as this many of its tokens do on their way.
_TOKENS_PER_POINT = 20
_MAIN_AXES = 16
_WORDS_FOR_AXES = 4096
_ROUNDING_ERROR = 1e-4


@dataclass(frozen=True)
class Points:
    """Documents, without their meanings: those take long to sum, and a search needs only a few."""

    wordings: csr_array  # TF-IDF, in rows of length 1 or empty
    least_lengths: Floats  # of the sums of their vectors: the lengths along the main axes alone


class DocumentSpace:
    """Places documents by the selected words of a whole store. It holds until the store changes."""

    def __init__(self, scope: Scope, vectors: Vectors) -> None:
        self.rules = scope.rules()
        self.words = scope.select().rows
        self._column_of = places_of(self.words["id"], scope.lexicon.size)
        holders = numbers(self.words["documents"])
        documents = scope.session.catalog.documents
        self._idf = np.log((documents + 1) / np.maximum(holders, 1)).astype(np.float32)
        # The words that have no vector share a last one, of zeros.
        rows = pc.index_in(self.words["word"], pa.array(vectors.words, pa.string()))
        self._vector_of = numbers(rows.fill_null(len(vectors)))
        stress, mass = np.zeros((2, len(vectors) + 1), np.float32)
        stress[self._vector_of] = self._idf**_EXTRA_IDF_POWER
        mass[self._vector_of] = holders * self._idf ** (1 + _EXTRA_IDF_POWER)
        self._vectors = np.zeros((len(vectors) + 1, vectors.dimensions), np.float32)
        with one_blas_thread():
            # Every text resembles the average.
            average = mass[:-1] @ vectors.array / max(mass[:-1].sum(), 1e-9)
            np.subtract(vectors.array, average, out=self._vectors[:-1])
            self._vectors *= stress[:, None]
            common = self._vectors[:_WORDS_FOR_AXES] * np.sqrt(mass[:_WORDS_FOR_AXES, None])
            self._on_main_axes = self._vectors @ main_axes(common, _MAIN_AXES)

    def meanings(self, wordings: csr_array) -> Floats:
        """The sum of each document's centred vectors, weighted by TF-IDF, at length 1 or 0."""
        return unit_rows(self._sums(self._vectors, wordings, slice(None), wordings.indptr))

    def points(self, wordings: csr_array) -> Points:
        sums = self._sums(self._on_main_axes, wordings, slice(None), wordings.indptr)
        return Points(wordings, row_lengths(sums))

    def lengths(self, wordings: csr_array, rows: Integers) -> Floats:
        """Of the whole sums of a few documents. SciPy would take longer to pick their rows."""
        starts = wordings.indptr.take(rows)
        sizes = wordings.indptr.take(rows + 1) - starts
        offsets = offsets_of(sizes).astype(np.int32)
        cells = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
        return row_lengths(self._sums(self._vectors, wordings, cells, offsets))

    def pulls(self, meaning: Floats) -> Floats:
        """The product of each word's vector with a meaning."""
        # Not BLAS, whose threads take longer to wake on a busy machine than this takes in all.
        products: Floats = np.einsum("ij,j->i", self._vectors, meaning)
        return products.take(self._vector_of)

    def of_tokens(self, ids: Integers, offsets: Integers) -> csr_array:
        """The wordings of the documents whose word ids lie between these offsets."""
        wordings = term_counts(self._column_of.take(ids), offsets, len(self.words))
        weights = np.log(wordings.data, dtype=np.float32)
        weights += 1
        weights *= self._idf.take(wordings.indices)
        wordings.data = np.square(weights)
        weights /= for_each_cell(wordings, np.sqrt(wordings.sum(axis=1)))
        wordings.data = weights
        return wordings

    def of_terms(self, terms: pa.Array) -> csr_array:
        """One document's. Its terms are spelled out, since their ids may be another call's."""
        places = pc.index_in(terms, self.words["word"]).drop_null()
        return self.of_tokens(numbers(self.words["id"].take(places)), np.array([0, len(places)]))

    def map(
        self, function: Callable[[csr_array], Result], scope: Scope, groups: list[Documents]
    ) -> Iterator[Result]:
        """A function of the wordings of each group of stored documents, on all cores."""
        session, columns = scope.session, columns_for([self.rules])

        def place(documents: pa.Table) -> Result:
            stream = stream_of(documents, self.rules)
            return function(self.of_tokens(stream.counted, stream.document_offsets))

        tracked = track(groups, "Reading", len(groups), lambda _: 1)
        return session.resources.workers.map(place, (read(session, g, columns) for g in tracked))

    def _sums(
        self, vectors: Floats, wordings: csr_array, cells: slice | Integers, offsets: Integers
    ) -> Floats:
        parts = wordings.data[cells], self._vector_of.take(wordings.indices[cells]), offsets
        sums: Floats = csr_array(parts, (len(offsets) - 1, len(vectors))) @ vectors
        return sums


@dataclass(frozen=True)
class Probe:
    """One document, to compare others with, as two numbers for each word."""

    space: DocumentSpace
    pulls: Floats
    wording: Floats

    @classmethod
    def of(cls, space: DocumentSpace, wordings: csr_array) -> Self:
        return cls(space, space.pulls(space.meanings(wordings)[0]), wordings.toarray()[0])


class Comparison:
    """Some documents with a probe. `bounds` is what their similarities cannot exceed."""

    def __init__(self, probe: Probe, points: Points) -> None:
        self._space, self._points = probe.space, points
        self._products = points.wordings @ probe.pulls
        self.overlaps = points.wordings @ probe.wording
        bounds = self._blend(slice(None), points.least_lengths, lowest_cosine=0)
        self.bounds = bounds + _ROUNDING_ERROR

    def similarities(self, rows: Integers) -> Floats:
        lengths = self._space.lengths(self._points.wordings, rows)
        return self._blend(rows, lengths, lowest_cosine=-1)

    def _blend(self, rows: slice | Integers, lengths: Floats, lowest_cosine: int) -> Floats:
        cosines = (self._products[rows] / np.maximum(lengths, 1e-20)).clip(lowest_cosine, 1)
        blend: Floats = (1 - _WORDING_SHARE) * cosines + _WORDING_SHARE * self.overlaps[rows]
        return blend


def in_groups(documents: Documents) -> list[Documents]:
    """Cut documents into groups that are small enough to place at once."""
    spans = spans_of_about(BATCH_TOKENS, documents.lengths + _TOKENS_PER_POINT)
    return [documents[span] for span in spans]


def sample_of(documents: Documents, tokens: int, most: int | None = None) -> Documents:
    """All the documents, or as many as hold about `tokens` tokens and are at most `most`."""
    size = min(len(documents) * tokens // max(documents.tokens, 1) + 1, most or len(documents))
    if size >= len(documents):
        return documents
    return documents[np.sort(np.random.default_rng(0).choice(len(documents), size, replace=False))]
