"""Chooses the words, counts and weights that `embed` uses where the call leaves them open.

The constants were tuned on word similarity and analogy sets, with the benchmark of vectors.
"""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.errors import Error, OptionError
from coocdb.matrices.blocks import for_each_cell
from coocdb.matrices.stream import MatrixStream
from coocdb.matrices.weighting import reweighed, with_margins
from coocdb.options.analysis import EmbedOptions
from coocdb.options.base import declared
from coocdb.options.index import CountingOptions
from coocdb.options.query import WORD_CHOOSERS
from coocdb.queries.matrix import scope_matrix
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import select_words
from coocdb.results.matrix import Matrix
from coocdb.runtime.arrays import Integers, to_numpy

DIMENSIONS = 100
WEIGHTS = ("values", "smoothing", "shift", "exponent")
_BEST_COUNTING = CountingOptions(window=8, weighting="harmonic")
_MIN_COUNT = 5
_TOKENS_KEPT = 0.8  # the minimum count is lowered until the words left cover this share
_MAX_WORDS = 100_000
_CONTEXTS = 15_000  # rarer contexts add more noise than meaning
_ROW_DAMPING, _COLUMN_DAMPING = 0.18, 0.21


def choose_settings(scope: Scope, options: EmbedOptions) -> tuple[Scope, dict[str, Any]]:
    """Fill in what the call leaves open. Return the scope to count, and the settings.

    The settings are stored with the vectors. Equal settings give equal vectors of one corpus.
    """
    # Choose the words, unless the call does.
    request, picks_words = scope.request, not scope.request.gives(*WORD_CHOOSERS)
    if picks_words:
        request = request.replacing(max_words=_MAX_WORDS)
    request.check_selection()
    scope = scope.with_options(request)
    selected = select_words(scope)
    rows, columns = selected.rows, selected.columns
    if picks_words:
        min_count = _default_min_count(to_numpy(rows["frequency"]))
        request = request.replacing(min_count=min_count)
        rows = rows.filter(to_numpy(rows["frequency"]) >= min_count)
        columns = rows if selected.is_square else columns

    # Choose the window, unless the call or the index does. Some other index may already have it.
    recounts = False
    picks_counting = not request.gives("index", *declared(CountingOptions))
    if options.values == "sqrt" and picks_counting and scope.counting == CountingOptions():
        indexes, best = scope.session.catalog.indexes, _BEST_COUNTING
        if ready := [index.name for index in indexes if index.options == best]:
            request = request.replacing(index=ready[0])
        else:
            request = request.replacing(window=best.window, weighting=best.weighting)
            recounts = True
    settings = _settings(scope.with_options(request), options)

    # Cut a large vocabulary. The two lists follow from the settings and the corpus, so the
    # settings need not record them.
    if options.values == "sqrt" and selected.is_square and len(rows) > _CONTEXTS:
        columns = rows.sort_by([("frequency", "descending"), ("word", "ascending")])[:_CONTEXTS]
        request = request.replacing(contexts=columns["word"].to_pylist())
    is_huge = selected.is_square and len(rows) >= _MAX_WORDS
    if recounts and is_huge and not scope.closes_gaps:
        # Count only the selected words. Most cells of a huge corpus are of rarer ones, and those
        # hardly change the selected words' sums.
        request = request.replacing(vocabulary=rows["word"].to_pylist(), keep_gaps=True)
    settings["dimensions"] = _dimensions(options.dimensions, len(rows), len(columns))
    return scope.with_options(request), settings


def weighted_matrix(scope: Scope, options: EmbedOptions) -> Matrix:
    """Return the matrix to factorise, in float32. Its counts are weighted a block at a time."""
    with scope_matrix(scope, options.matrix(), must_fit=options.values != "sqrt") as stream:
        if options.values == "sqrt":
            return Matrix.from_stream(_as_damped_square_roots(stream))
        return Matrix.from_stream(reweighed(stream, lambda b, _: b.data.astype(np.float32)))


def _default_min_count(frequencies: Integers) -> int:
    enough = _TOKENS_KEPT * frequencies.sum()
    counts = range(_MIN_COUNT, 0, -1)
    return next(count for count in counts if frequencies[frequencies >= count].sum() >= enough)


def _dimensions(asked: int | None, words: int, contexts: int) -> int:
    most = min(words, contexts)
    if not most:
        raise Error("there are no words to embed: add documents, or select more of them")
    if asked is not None and asked > most:
        raise OptionError(
            f"--dimensions {asked} is too many: {words:,} words with {contexts:,} contexts "
            f"give at most {most:,}"
        )
    return asked or min(DIMENSIONS, most)


def _settings(scope: Scope, options: EmbedOptions) -> dict[str, Any]:
    """Return the record of how vectors are made, as JSON values."""
    selection = asdict(scope.selection)
    del selection["index"], selection["words_file"]
    selection["hide"] = selection["hide"] or None
    for name in ("words", "contexts", "hide"):
        # Record a list by its digest, so that no word of a removed document stays in the file.
        if isinstance(selection[name], tuple):
            digest = hashlib.sha256(json.dumps(selection[name]).encode()).hexdigest()
            selection[name] = f"a list of {len(selection[name])}, sha256 {digest[:16]}"
    return {
        "tokens": scope.session.catalog.token_options.as_json(),
        "counting": scope.counting.as_json(),
        **selection,
        **{name: getattr(options, name) for name in WEIGHTS},
        **options.matrix().sampling,
    }


def _as_damped_square_roots(stream: MatrixStream) -> MatrixStream:
    """Weight each count O, whose row and column sum to R and C, as √O / (R^0.18 · C^0.21).

    The square root evens out the noise of counts. Unlike PMI, this leaves more weight with common
    words than with rare ones, and their counts are the most reliable.
    """
    stream, margins = with_margins(stream)
    row_weights, column_weights = (
        (np.where(sums > 0, sums, 1) ** -damping).astype(np.float32)
        for sums, damping in ((margins.rows, _ROW_DAMPING), (margins.columns, _COLUMN_DAMPING))
    )

    def weigh(block: csr_array, rows: slice) -> NDArray[np.float32]:
        values: NDArray[np.float32] = np.sqrt(block.data, dtype=np.float32)
        values *= for_each_cell(block, row_weights[rows]) * column_weights[block.indices]
        return values

    return reweighed(stream, weigh)
