"""The base class of `Matrix` and `Vectors`, which finds a word's row and compares rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.display.notebooks import displayable, table_html
from coocdb.display.values import elided
from coocdb.errors import OptionError, UnknownWordError
from coocdb.matrices.rows import Floats, unit_rows
from coocdb.options.arguments import (
    checked_choice,
    checked_word,
    checked_words,
    one_or_many,
    refuse,
)
from coocdb.options.index import TokenOptions
from coocdb.options.query import LimitOptions
from coocdb.options.word_lists import exact_term
from coocdb.text import roots
from coocdb.text.folding import spelling_in

_LONGEST_LABEL = 40
SHOWN = 10  # rows and columns in a notebook


class LabelledRows(ABC):
    """Rows that are labelled with `words`. `settings` records how they were made."""

    metrics: tuple[str, ...] = ("cosine", "dot", "euclidean")

    def __init__(self, words: Iterable[str], settings: Mapping[str, Any] | None) -> None:
        self.words = checked_words(words)
        if not isinstance(settings, Mapping | None):
            refuse("settings", "a dict", settings)
        self.settings = dict(settings or {})

    @cached_property
    def word_index(self) -> dict[str, int]:
        """A dict from each word to its row."""
        return {word: row for row, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        try:
            return self._spelling(self.word_index, checked_word(word)) in self.word_index
        except OptionError:
            return False

    def row_of(self, word: str) -> int:
        """Return a word's row. The word is tried as typed, then folded and stemmed as text was."""
        return self._position(self.word_index, word)

    def shared_rows(self, other: "LabelledRows") -> tuple[list[int], list[int]]:
        """Return the rows, here and in `other`, of the words that both have."""
        if not isinstance(other, LabelledRows):
            refuse("other", "a Matrix or Vectors", other)
        own_rows = [row for row, word in enumerate(self.words) if word in other.word_index]
        return own_rows, [other.word_index[self.words[row]] for row in own_rows]

    def similarity(self, a: str, b: str, metric: str = "cosine") -> float:
        """Compare two words' rows. `euclidean` is a distance; an empty row has cosine 0."""
        checked_choice(metric, self.metrics, "metric")
        first, second = self._row(self.row_of(a)), self._row(self.row_of(b))
        if metric == "euclidean":
            return float(np.linalg.norm(first - second))
        if metric == "jaccard":
            first, second = (first != 0).astype(float), (second != 0).astype(float)
        return float(_score(metric, first @ second, first @ first, second @ second))

    def similar(
        self,
        words: str | Iterable[str],
        *more: str,
        minus: str | Iterable[str] | None = (),
        metric: str = "cosine",
        among: Iterable[str] | None = None,
        limit: int | None = 20,
    ) -> pa.Table:
        """Return the words nearest to the sum of the rows of `words`, less those of `minus`.

        The given words are left out of the answer. For the cosine, each of their rows is first
        scaled to length 1. `among` names the only words that may be returned.
        """
        checked_choice(metric, self.metrics, "metric")
        limit = LimitOptions(limit=limit).limit
        added = [self.row_of(word) for word in (*one_or_many(words), *more)]
        subtracted = [] if minus is None else [self.row_of(word) for word in one_or_many(minus)]
        if not added:
            raise OptionError("similar needs at least one word")
        rows = np.array([self._row(row) for row in added + subtracted])
        if metric == "cosine":
            rows = unit_rows(rows)
        query = rows[: len(added)].sum(axis=0) - rows[len(added) :].sum(axis=0)
        if metric == "jaccard":
            # The query is a set of contexts, from which `minus` takes those that it outweighs.
            query = (query > 0 if subtracted else query != 0).astype(float)
        scores = _score(metric, *self._products(query, metric), query @ query)
        costs = scores if metric == "euclidean" else -scores
        allowed = np.full(len(self), among is None)
        if among is not None:
            known = self.word_index.keys() & checked_words(among)
            allowed[[self.word_index[word] for word in known]] = True
        allowed[added + subtracted] = False
        candidates = np.flatnonzero(allowed)
        nearest = candidates[_lowest(costs[candidates], limit)]
        found = pa.array([self.words[row] for row in nearest], pa.string())
        similarities = pa.array(scores[nearest], pa.float64())
        return displayable(pa.table({"word": found, "similarity": similarities}))

    @abstractmethod
    def _row(self, row: int) -> NDArray[np.float64]:
        """Return one row as a dense array."""

    @abstractmethod
    def _products(self, query: Floats, metric: str) -> tuple[Floats, Floats]:
        """Return every row's dot product with `query`, and with itself."""

    def _html(self, columns: Iterable[object], corner: NDArray[Any]) -> str:
        """Draw the top left corner of the values, for a notebook."""
        form = "," if corner.dtype.kind in "iu" else ".4g"
        rows = [
            [elided(word, _LONGEST_LABEL), *(f"{value:{form}}" for value in values)]
            for word, values in zip(self.words, corner.tolist(), strict=False)
        ]
        headings = ["", *(elided(str(label), _LONGEST_LABEL) for label in columns)]
        styles = ["text-align:left;font-weight:bold", *["text-align:right"] * corner.shape[1]]
        return table_html(headings, rows, styles, repr(self)[1:-1])

    def _spelling(self, index: Mapping[str, int], word: str) -> str:
        """Return a typed word as it is in `index`, or else folded and stemmed as the text was."""
        if word not in index and (term := exact_term(word)):
            return term
        tokens = self.settings.get("tokens")
        if tokens is None:
            return word
        options, counting = TokenOptions.recorded(tokens), self.settings.get("counting", {})
        spelling = spelling_in(index, word, options)
        if spelling not in index and counting.get("stem"):
            return " ".join(roots.stems(spelling.split(), counting["stem"]))
        if spelling not in index and counting.get("lemmas") and roots.can_look_up_lemmas():
            return " ".join(roots.lemmas(spelling.split(), options))
        return spelling

    def _position(self, index: Mapping[str, int], word: str) -> int:
        word = checked_word(word)
        spelling = self._spelling(index, word)
        if spelling not in index:
            raise UnknownWordError(word, index)
        return index[spelling]


def _score(metric: str, dots: Any, squares: Any, query_square: Any) -> Any:
    """Compute a metric from rows' dot products with a query, and the squared lengths of both."""
    if metric == "dot":
        return dots
    if metric == "euclidean":
        return np.sqrt(np.maximum(squares + query_square - 2 * dots, 0))
    if metric == "cosine":
        divisor = np.sqrt(squares * query_square)
    else:  # for Jaccard all values are 0 or 1, so this is the size of the union
        divisor = squares + query_square - dots
    return np.clip(dots / np.where(divisor > 0, divisor, 1), -1, 1)


def _lowest(costs: Floats, limit: int | None) -> NDArray[np.intp]:
    """Return the positions of the lowest costs, in order. Ties keep their order."""
    kept = np.arange(len(costs))
    if limit is not None and limit < len(costs):
        kept = np.flatnonzero(costs <= np.partition(costs, limit)[limit])
    return kept[np.argsort(costs[kept], kind="stable")][:limit]


def checked_array(values: object, what: str) -> NDArray[Any]:
    """Return the values as an array, and refuse anything but finite real numbers."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        refuse(what, "an array of numbers", values)
    if array.dtype.kind not in "biuf":
        refuse(what, "an array of numbers", values)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise OptionError(f"{what} cannot hold NaN or infinite values")
    return array
