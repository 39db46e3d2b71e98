"""Word vectors from counts: first what needs the store, then the SVD, which does not."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np

from coocdb.analysis.recipe import DIMENSIONS, WEIGHTS, Recipe, choose_recipe
from coocdb.errors import OptionError, notify
from coocdb.exports.embeddings import check_vectors_path
from coocdb.exports.npz import load
from coocdb.indexing.stored_vectors import CorpusState, StoredVectors, save_vectors, stored_vectors
from coocdb.matrices.matrix import Matrix
from coocdb.matrices.rows import Floats
from coocdb.matrices.svd import truncated_svd
from coocdb.matrices.vectors import Vectors
from coocdb.options.analysis import EmbedOptions
from coocdb.options.query import ScopeOptions
from coocdb.storage.session import Session

_ROUNDS = 3  # further ones no longer raise the scores
_SMALL_CHANGE = 0.05  # of the corpus: up to this, the earlier vectors need no further round


@dataclass(frozen=True)
class Embedding:
    """All that the vectors are computed from."""

    recipe: Recipe
    state: CorpusState
    earlier: StoredVectors | None
    target: Vectors | None  # the orientation to take
    matrix: Matrix | None  # None where the earlier vectors are already the answer

    def vectors(self) -> Vectors:
        if self.matrix is not None:
            vectors = self._factorised(self.matrix)
        else:
            assert self.earlier is not None
            vectors = self.earlier.vectors.copy()
        return vectors if self.target is None else vectors.align(self.target)

    def _factorised(self, matrix: Matrix) -> Vectors:
        recipe, earlier, start, rounds = self.recipe, self.earlier, None, _ROUNDS
        if earlier is not None and earlier.vectors.settings == recipe.settings:
            start = _in_order_of(matrix, earlier.vectors)
            if self.state.share_changed_since(earlier.made_from) <= _SMALL_CHANGE:
                rounds = 0
        factors = truncated_svd(matrix.csr, recipe.dimensions, start, rounds)
        array = factors.scaled(recipe.options.exponent).astype(np.float32, copy=False)
        return Vectors(array, matrix.words, factors.values, recipe.settings)


def embed(
    reading: Callable[[], AbstractContextManager[Session]],
    writing: Callable[[], AbstractContextManager[Session]],
    options: EmbedOptions,
    request: ScopeOptions,
    is_refresh: bool,
) -> Vectors:
    """Compute vectors, write any file of them, and store them unless they are of a slice.

    A refresh was given no option that says how to count or weigh, and keeps the stored ones.
    """
    if options.out is not None:
        check_vectors_path(options.out)
    with reading() as session:
        prepared = prepare_embedding(session, options, request, is_refresh)
    # The store is free meanwhile. Should it change, these vectors are stored as stale.
    vectors, state = prepared.vectors(), prepared.state
    is_new = prepared.matrix is not None or prepared.target is not None
    del prepared  # frees the matrix
    if options.out is not None:
        vectors.save(options.out)
    if is_new and request.selection.where is None:
        with writing() as session:
            save_vectors(session, vectors, state)
    return vectors


def prepare_embedding(
    session: Session, options: EmbedOptions, request: ScopeOptions, is_refresh: bool = False
) -> Embedding:
    target = _alignment_target(options)
    if target is not None:
        options = replace(options, dimensions=target.dimensions)
    is_apart = options.from_scratch or request.selection.where is not None
    earlier = None if is_apart else stored_vectors(session)
    if earlier and is_refresh and options.dimensions in (None, earlier.vectors.dimensions):
        recipe = choose_recipe(session, _repeating(earlier.vectors, options), request)
        _refuse_dropped_options(earlier.vectors, recipe)
    else:
        recipe = choose_recipe(session, options, request)
    state = CorpusState.of(session.catalog)
    if earlier and earlier.made_from == state and earlier.vectors.settings == recipe.settings:
        return Embedding(recipe, state, earlier, target, None)
    matrix = recipe.matrix(session)
    if earlier and target is None:
        target = _if_comparable(earlier.vectors, matrix, recipe.dimensions)
    return Embedding(recipe, state, earlier, target, matrix)


def _alignment_target(options: EmbedOptions) -> Vectors | None:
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


def _repeating(earlier: Vectors, options: EmbedOptions) -> EmbedOptions:
    """The options that made these vectors. The default dimensions follow the vocabulary."""
    is_default = min(DIMENSIONS, len(earlier)) <= earlier.dimensions <= DIMENSIONS
    dimensions = options.dimensions or (None if is_default else earlier.dimensions)
    return replace(options, dimensions=dimensions, **{k: earlier.settings[k] for k in WEIGHTS})


def _refuse_dropped_options(earlier: Vectors, recipe: Recipe) -> None:
    """Counting and selection cannot be repeated: of a list of words, only a digest is kept."""
    differing = {k for k, value in recipe.settings.items() if earlier.settings.get(k) != value}
    if differing - {"min_count", "dimensions"}:  # whose defaults follow the corpus
        raise OptionError(
            "the stored vectors were made with other counting or selection options, which `info` "
            "shows. Give those again to refresh them, or --from-scratch to replace them"
        )


def _if_comparable(earlier: Vectors, matrix: Matrix, dimensions: int) -> Vectors | None:
    if earlier.dimensions != dimensions:
        notify(
            f"the new vectors have {dimensions} dimensions and those that they replace had "
            f"{earlier.dimensions}, so the two cannot be compared"
        )
        return None
    return None if earlier.word_index.keys().isdisjoint(matrix.words) else earlier


def _in_order_of(matrix: Matrix, earlier: Vectors) -> Floats:
    """The earlier vector of each of the matrix's rows, and zeros for a new word."""
    start = np.zeros((len(matrix), earlier.dimensions), np.float32)
    rows, earlier_rows = matrix.shared_rows(earlier)
    start[rows] = earlier.array[earlier_rows]
    return start
