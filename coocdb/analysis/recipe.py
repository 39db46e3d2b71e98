"""Which matrix `embed` factorises, where the caller leaves the choice open.

The numbers here were tuned on word similarity and analogy sets: see benchmarks/vectors.py.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coocdb.errors import Error, OptionError
from coocdb.matrices.blocks import for_each_cell
from coocdb.matrices.matrix import Matrix
from coocdb.matrices.stream import MatrixStream
from coocdb.matrices.weighting import reweighed, with_margins
from coocdb.options.analysis import EmbedOptions
from coocdb.options.base import declared
from coocdb.options.index import CountingOptions
from coocdb.options.query import WORD_CHOOSERS, ScopeOptions
from coocdb.queries.matrix import matrix_stream
from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Integers, numbers
from coocdb.storage.session import Session

DIMENSIONS = 100
WEIGHTS = ("values", "smoothing", "shift", "exponent")
_COUNTING = CountingOptions(window=8, weighting="harmonic")
_MIN_COUNT = 5
_TOKENS_KEPT = 0.8  # the minimum count is lowered until the words left cover this share
_MAX_WORDS = 100_000
_CONTEXTS = 15_000  # rarer contexts add more noise than meaning
_ROW_DAMPING, _COLUMN_DAMPING = 0.18, 0.21


@dataclass(frozen=True)
class Recipe:
    options: EmbedOptions
    request: ScopeOptions  # for the matrix of counts
    dimensions: int
    settings: dict[str, Any]  # equal for two recipes only if they make the same vectors

    def matrix(self, session: Session) -> Matrix:
        """The weighted matrix, in float32. The counts behind it are never all in memory."""
        must_fit = self.options.values != "sqrt"
        with matrix_stream(session, self.options.matrix(), self.request, must_fit) as stream:
            if self.options.values == "sqrt":
                return Matrix.from_stream(_as_damped_roots(stream))
            return Matrix.from_stream(reweighed(stream, lambda b, _: b.data.astype(np.float32)))


def choose_recipe(session: Session, options: EmbedOptions, request: ScopeOptions) -> Recipe:
    """Fill in what the counting and selection options leave open."""
    picks_words = not request.gives(*WORD_CHOOSERS)
    if picks_words:
        request = request.replacing(max_words=_MAX_WORDS)
    request.check_selection()
    scope = Scope(session, request)
    selection = scope.select()
    rows, columns = selection.rows, selection.columns
    if picks_words:
        min_count = _sensible_min_count(numbers(rows["frequency"]))
        request = request.replacing(min_count=min_count)
        rows = rows.filter(numbers(rows["frequency"]) >= min_count)
        columns = rows if selection.is_square else columns
    recounts = False
    is_open = not request.gives("index", *declared(CountingOptions))
    if options.values == "sqrt" and is_open and scope.options == CountingOptions():
        # Better counts than the default index's, from another index if one has them.
        if ready := [each.name for each in session.catalog.indexes if each.options == _COUNTING]:
            request = request.replacing(index=ready[0])
        else:
            request = request.replacing(window=_COUNTING.window, weighting=_COUNTING.weighting)
            recounts = True
    settings = _settings(Scope(session, request), options)
    if options.values == "sqrt" and selection.is_square and len(rows) > _CONTEXTS:
        columns = rows.sort_by([("frequency", "descending"), ("word", "ascending")])[:_CONTEXTS]
        request = request.replacing(contexts=columns["word"].to_pylist())
    is_huge = selection.is_square and len(rows) >= _MAX_WORDS
    if recounts and is_huge and not scope.closes_gaps:
        # Most cells of a huge corpus are of rarer words, which hardly change these words' sums.
        request = request.replacing(vocabulary=rows["word"].to_pylist(), keep_gaps=True)
    dimensions = _dimensions(options.dimensions, len(rows), len(columns))
    return Recipe(options, request, dimensions, settings | {"dimensions": dimensions})


def _sensible_min_count(frequencies: Integers) -> int:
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
    selection = asdict(scope.selection)
    del selection["index"], selection["words_file"]
    selection["hide"] = selection["hide"] or None
    for name in ("words", "contexts", "hide"):
        if isinstance(selection[name], tuple):  # spelled out, a removed word would stay behind
            digest = hashlib.sha256(json.dumps(selection[name]).encode()).hexdigest()
            selection[name] = f"a list of {len(selection[name])}, sha256 {digest[:16]}"
    return {
        "tokens": asdict(scope.session.catalog.token_options),
        "counting": scope.options.as_json(),
        **selection,
        **{name: getattr(options, name) for name in WEIGHTS},
    }


def _as_damped_roots(stream: MatrixStream) -> MatrixStream:
    """√O / (R^0.18 · C^0.21).

    The root evens out the noise of counts. Unlike PMI, the damping leaves common words, whose
    counts are the most reliable, with more weight than rare ones.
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
