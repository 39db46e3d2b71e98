"""Computes word vectors: reads a weighted matrix from the store, and takes its truncated SVD."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coocdb.analysis.embedding_settings import DIMENSIONS, WEIGHTS, choose_settings, weighted_matrix
from coocdb.errors import OptionError, notify
from coocdb.exports.vectors import check_vectors_path
from coocdb.indexing.stored_vectors import CorpusState, StoredVectors, save_vectors, stored_vectors
from coocdb.matrices.rows import Floats
from coocdb.matrices.svd import truncated_svd
from coocdb.options.analysis import EmbedOptions
from coocdb.options.query import ScopeOptions
from coocdb.queries.plan.scope import Scope, open_scope
from coocdb.results.loading import load
from coocdb.results.matrix import Matrix
from coocdb.results.vectors import Vectors
from coocdb.storage.session import Session

_ROUNDS = 3  # of power iteration in the SVD; more do not raise the benchmarks' scores
_SMALL_CHANGE = 0.05  # if no more of the corpus has changed, a warm start needs no such round


@dataclass(frozen=True)
class Embedding:
    """Everything that the vectors are computed from, so that the SVD needs no open store."""

    settings: dict[str, Any]
    state: CorpusState  # of the documents that were counted
    earlier: StoredVectors | None  # the stored vectors, which the SVD may start from
    target: Vectors | None  # the vectors that the result is rotated to match
    matrix: Matrix | None  # None if the earlier vectors are already the answer

    def vectors(self) -> Vectors:
        """Compute the vectors, or copy the stored ones, and rotate them to match any target."""
        if self.matrix is not None:
            vectors = self._factorised(self.matrix)
        else:
            assert self.earlier is not None
            vectors = self.earlier.vectors.copy()
        return vectors if self.target is None else vectors.align(self.target)

    def _factorised(self, matrix: Matrix) -> Vectors:
        """Take the SVD. It starts from the stored vectors, if they have the same settings."""
        settings, earlier, start, rounds = self.settings, self.earlier, None, _ROUNDS
        if earlier is not None and earlier.vectors.settings == settings:
            start = _in_order_of(matrix, earlier.vectors)
            if self.state.share_changed_since(earlier.made_from) <= _SMALL_CHANGE:
                rounds = 0
        factors = truncated_svd(matrix.csr, settings["dimensions"], start, rounds)
        array = factors.scaled(settings["exponent"]).astype(np.float32, copy=False)
        return Vectors(array, matrix.words, factors.values, settings)


def embed(
    reading: Callable[[], AbstractContextManager[Session]],
    writing: Callable[[], AbstractContextManager[Session]],
    options: EmbedOptions,
    request: ScopeOptions,
    is_refresh: bool,
) -> Vectors:
    """Compute vectors, write them to any --out, and store them if they are of all documents.

    `reading` and `writing` each open a session. `is_refresh` says that the call gave no option of
    counting, selection or weighting, so that the stored vectors' own settings apply.
    """
    if options.out is not None:
        check_vectors_path(options.out)
    with reading() as session:
        scope = open_scope(session, request)
        scope = scope.bootstrapped(options.bootstrap_seed, options.resample_by)
        prepared = prepare_embedding(scope, options, is_refresh)
    # Others may use the store during the SVD. If they change it, the vectors are marked stale.
    vectors, state = prepared.vectors(), prepared.state
    is_new = prepared.matrix is not None or prepared.target is not None
    del prepared  # frees the matrix
    if options.out is not None:
        vectors.save(options.out)
    if is_new and scope.has_all_documents:
        with writing() as session:
            save_vectors(session, vectors, state)
    return vectors


def prepare_embedding(scope: Scope, options: EmbedOptions, is_refresh: bool = False) -> Embedding:
    """Read what the vectors need from the store. Nothing is counted if the stored ones will do."""
    target = _alignment_target(options)
    if target is not None:
        options = replace(options, dimensions=target.dimensions)
    starts_afresh = options.from_scratch or not scope.has_all_documents
    earlier = None if starts_afresh else stored_vectors(scope.session)
    # A refresh repeats the stored vectors' weighting, unless it asks for other dimensions.
    if earlier and is_refresh and options.dimensions in (None, earlier.vectors.dimensions):
        options = _options_of(earlier.vectors, options)
        scope, settings = choose_settings(scope, options)
        _refuse_dropped_options(earlier.vectors, settings)
    else:
        scope, settings = choose_settings(scope, options)
    state = CorpusState.of(scope.session.catalog)
    if earlier and earlier.made_from == state and earlier.vectors.settings == settings:
        return Embedding(settings, state, earlier, target, None)
    matrix = weighted_matrix(scope, options)
    # Without --align-to, the new vectors keep the orientation of those that they replace.
    if earlier and target is None:
        target = _if_comparable(earlier.vectors, matrix, settings["dimensions"])
    return Embedding(settings, state, earlier, target, matrix)


def _alignment_target(options: EmbedOptions) -> Vectors | None:
    """Return the vectors of --align-to, loading them if it names a file."""
    if (given := options.align_to) is None:
        return None
    target = load(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(target, Vectors):
        raise OptionError(f"--align-to needs vectors, as embed saves with --out, not {target!r}")
    if options.dimensions not in (None, target.dimensions):
        raise OptionError(
            f"--dimensions is {options.dimensions}, "
            f"but the vectors of --align-to have {target.dimensions}"
        )
    return target


def _options_of(earlier: Vectors, options: EmbedOptions) -> EmbedOptions:
    """Return the options that made the earlier vectors.

    If they had the default number of dimensions, the number is left open, since the default grows
    with a small vocabulary.
    """
    is_default = min(DIMENSIONS, len(earlier)) <= earlier.dimensions <= DIMENSIONS
    dimensions = options.dimensions or (None if is_default else earlier.dimensions)
    return replace(options, dimensions=dimensions, **{k: earlier.settings[k] for k in WEIGHTS})


def _refuse_dropped_options(earlier: Vectors, settings: dict[str, Any]) -> None:
    """Refuse a refresh that would silently lose the stored counting or selection options.

    They cannot be applied again, because only a digest is stored of a list of words.
    """
    differing = {k for k, value in settings.items() if earlier.settings.get(k) != value}
    if differing - {"min_count", "dimensions"}:  # their defaults change with the corpus
        raise OptionError(
            "the stored vectors were made with other counting or selection options, which `info` "
            "shows. Give those again to refresh them, or --from-scratch to replace them"
        )


def _if_comparable(earlier: Vectors, matrix: Matrix, dimensions: int) -> Vectors | None:
    """Return the earlier vectors if the new ones can be aligned with them."""
    if earlier.dimensions != dimensions:
        notify(
            f"the new vectors have {dimensions} dimensions and those that they replace had "
            f"{earlier.dimensions}, so the two cannot be compared"
        )
        return None
    return None if earlier.word_index.keys().isdisjoint(matrix.words) else earlier


def _in_order_of(matrix: Matrix, earlier: Vectors) -> Floats:
    """Return the earlier vector of each of the matrix's words, and zeros for a new word."""
    start = np.zeros((len(matrix), earlier.dimensions), np.float32)
    rows, earlier_rows = matrix.shared_rows(earlier)
    start[rows] = earlier.array[earlier_rows]
    return start
