"""A word's best partners in each grammatical relation."""

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.dependencies import links_of
from coocdb.counting.rules import columns_for, stream_of
from coocdb.counting.terms import beside_tokens
from coocdb.queries.plan.scope import Scope
from coocdb.storage.tables.documents import Documents, batches

_LINKS = pa.schema({"relation": pa.string(), "is_head": pa.bool_(), "id": pa.int32()})


def sketch(scope: Scope, typed: str, min_pair_count: float, limit: int | None) -> pa.Table:
    """The scope counts in the dependency context."""
    session, word = scope.session, scope.word(typed)
    rules, documents = scope.rules(), Documents.union(scope.with_words(word))

    def links_in(batch: pa.Table) -> pa.Table:
        stream = stream_of(batch, rules)
        links = links_of(stream, rules.options.direction)
        own = np.flatnonzero(stream.words[links.words] == word.id)
        contexts, dependents = links.contexts[own], links.dependents[own]
        relations = beside_tokens(batch, "relations").take(stream.tokens_at(dependents)[0])
        return pa.table([relations, contexts == dependents, stream.contexts[contexts]], _LINKS)

    stored = batches(session, documents, columns_for([rules]), "Counting")
    links = [_LINKS.empty_table(), *session.resources.workers.map(links_in, stored)]
    return session.table(
        "sketch",
        links=pa.concat_tables(links),
        contexts=scope.select().columns,
        min_pair_count=min_pair_count,
        limit=limit,
    )
