"""`DocumentVectors`, a scikit-learn transformer that turns texts into dense vectors."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.analysis.document_space import DocumentSpace
from coocdb.errors import OptionError, collecting_notices
from coocdb.options.arguments import native, one_or_many, refuse
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.options.query import PAIR_SHAPERS
from coocdb.runtime.arrays import offsets_of, pc, to_numpy
from coocdb.runtime.extras import require
from coocdb.store import Store

if not TYPE_CHECKING:
    require("sklearn", "sklearn", "coocdb.sklearn")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted


class DocumentVectors(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn each text into the weighted sum of its words' vectors, as `Store.related` does.

    `fit` counts the texts in a temporary store and computes word vectors with this many
    `dimensions`. The other keywords are the token and counting options, and those of
    `Store.embed`. A fitted transformer keeps the words and their vectors, but no text.
    """

    def __init__(self, dimensions: int = 100, **options: Any) -> None:
        self.dimensions = dimensions
        self.options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"dimensions": self.dimensions, **self.options}

    def set_params(self, **params: Any) -> Self:
        self.dimensions = params.pop("dimensions", self.dimensions)
        self.options = self.options | params
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn word vectors and document frequencies from strings or lists of tokens."""
        # `checked` replaces files of stopwords and the like by their words, so that `transform`
        # does not depend on those files.
        settings = TokenOptions.given(self.options) | CountingOptions.checked(self.options)
        others = {name: value for name, value in self.options.items() if name not in settings}
        with Store(**settings) as store:
            documents = store.add(_checked_texts(X)).added
            if not documents:
                raise OptionError("DocumentVectors needs at least one text to learn from")
            self.vectors_ = store.embed(self.dimensions, **others)
            words = store.sql("SELECT word, documents FROM vocabulary ORDER BY word")
        has_vector = pc.is_in(words["word"], pa.array(self.vectors_.words, pa.string()))
        self._space = DocumentSpace(words.filter(has_vector), documents, self.vectors_)
        # `transform` needs the options that make terms, but not those of windows.
        self._term_settings = {k: v for k, v in settings.items() if k not in PAIR_SHAPERS}
        self._n_features_out = self.vectors_.dimensions
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return a vector of length 1 for each text, or zeros for one with no known word."""
        check_is_fitted(self)
        if not (texts := _checked_texts(X)):
            return np.zeros((0, self._n_features_out), np.float32)
        # This store only finds the terms, so it has the window that is cheapest to count.
        # Its notices would be about that store, so they are dropped.
        with Store(window=1, **self._term_settings) as store, collecting_notices():
            store.add(texts)
            counts = store.matrix(rows="documents")
        columns = pc.index_in(pa.array(counts.contexts, pa.string()), self._space.words["word"])
        cells = counts.csr
        # Expand the counts to one entry for each token: its column in the space, or -1 if unknown.
        tokens = np.repeat(to_numpy(columns.fill_null(-1))[cells.indices], cells.data)
        tfidf = self._space.tfidf(tokens, offsets_of(cells.sum(axis=1)))
        return np.asarray(self._space.embeddings(tfidf), np.float32)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _checked_texts(given: Any) -> list[Any]:
    """Return a list of strings or token lists, given any sequence or column of them."""
    if isinstance(given, str | bytes) or getattr(given, "ndim", 1) != 1:
        refuse("X", "a list of texts, or a single column of them", given)
    texts = [native(text) for text in one_or_many(given)]
    for position, text in enumerate(texts):
        if not isinstance(text, str | list | tuple):
            refuse(f"the text at position {position}", "a string or a list of tokens", text)
    return texts
