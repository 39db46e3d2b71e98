"""The short cuts of every context, against the naive counter's whole matrix."""

from collections import Counter

import numpy as np
import pytest
from oracle import Counts
from support import built, inflected_corpus

from coocdb.counting.counter import count_submatrix
from coocdb.counting.rules import columns_for, stream_of
from coocdb.indexing.recount import recount
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.index import CountingOptions
from coocdb.storage.tables.documents import read
from coocdb.storage.user_sql.slices import matching

DOCUMENTS = inflected_corpus(30, seed=2)
FEW = ["owl", "bee", "cow"]


@pytest.fixture(scope="module")
def store():
    return built(DOCUMENTS)


@pytest.mark.parametrize("tags", [{}, {"tags": ["NOUN", "ADJ"], "context_tags": ["ADJ", "VERB"]}])
@pytest.mark.parametrize(
    "shape",
    [
        {"window": 2},
        {"direction": "left", "boundary": "sentence"},
        {"context": "sentence"},
        {"context": "document"},
        {"context": "dependency"},
        {"context": "dependency", "direction": "right"},
    ],
    ids=str,
)
def test_a_submatrix_and_the_positions_of_pairs_agree_with_the_matrix(store, shape, tags):
    cells = Counts(DOCUMENTS, **shape, **tags).cells
    with store._reading() as session:
        tables, documents = tables_for_questions(session), matching(session)
        rules = tables.rules(CountingOptions.of(shape | tags))
        ids = dict(zip(FEW, tables.lexicon.enter_words(FEW).tolist(), strict=True))
        batch = read(session, documents, columns_for([rules]))
        (whole,) = recount(session, documents, [rules])
        list(whole.blocks())
        wanted = np.isin(np.arange(tables.lexicon.size + 1), list(ids.values()))
        few = count_submatrix([batch], rules, wanted, whole.words(), session.resources)
    expected = Counter({(ids[a], ids[b]): cells.get((a, b), 0) for a in FEW for b in FEW})
    assert +expected

    found = Counter()
    for block in few.blocks():
        for a, b, count in zip(block.rows, block.columns, block.counts.tolist(), strict=True):
            found[a, b] += count
            found[b, a] += count * rules.options.symmetric
    assert found == expected
    assert few.words() == whole.words()

    stream = stream_of(batch, rules)
    for (a, b), count in expected.items():
        words, contexts = rules.context.pair_positions(stream, a, b)
        pairs = list(zip(words.tolist(), contexts.tolist(), strict=True))
        assert pairs == sorted(set(pairs))
        assert [(stream.words[i], stream.contexts[j]) for i, j in pairs] == [(a, b)] * count
