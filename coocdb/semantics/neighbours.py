"""The nearest words, by a store's vectors."""

from collections.abc import Iterable

import pyarrow as pa

from coocdb.errors import UnknownWordError
from coocdb.options.embedding import SimilarOptions
from coocdb.queries.scope import Scope
from coocdb.storage.session import Session
from coocdb.storage.vectors import load_vectors


def similar(
    session: Session, words: Iterable[str], options: SimilarOptions, limit: int | None
) -> pa.Table:
    vectors, among = load_vectors(session), None
    scope = Scope(session, {"min_count": options.min_count, "max_words": options.max_words})
    if scope.selection.hides_words:
        among = scope.select().rows["word"].to_pylist()
    try:
        return vectors.similar(
            words, minus=options.minus, metric=options.metric, among=among, limit=limit
        )
    except UnknownWordError as error:
        typed = error.word
    scope.word(typed)  # refuses a word that is not in the store either
    raise UnknownWordError(
        typed,
        reason="it is in the store, but was too rare for a vector or came after they were made. "
        "Run embed again, perhaps with a lower --min-count",
    )
