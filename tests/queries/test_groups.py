"""One word in slices and groups, which is counted from the tokens around it."""

import warnings
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Counts
from support import (
    WORDS,
    assert_scores,
    built,
    corpus,
    counting_options,
    examples,
    rows,
    tiny_sizes,
)

DOCUMENTS = corpus(30, seed=2)
GROUPINGS = {
    "year": lambda document: [document.year],
    "id": lambda document: [document.id],
    "unnest([year, year + 1, 0])": lambda document: [document.year, document.year + 1, 0],
}
selections = st.sampled_from(
    [{}, {"min_count": 12}, {"max_words": 3}, {"max_words": 3, "rank_by": "tfidf"}]
)


@pytest.fixture(scope="module")
def store():
    return built(DOCUMENTS)


def letting_through(word, options):
    stopwords = [each for each in options.get("stopwords", ()) if each != word]
    return options | {
        "stopwords": stopwords,
        "vocabulary": [*options.get("vocabulary", WORDS), word],
    }


@examples(50)
@given(
    counting_options,
    st.sampled_from(WORDS),
    st.sampled_from([*GROUPINGS]),
    selections,
    st.booleans(),
)
def test_each_group_is_scored_as_if_it_were_the_corpus(
    store, options, word, group_by, selection, tiny
):
    options, groups_of = letting_through(word, options), GROUPINGS[group_by]
    with tiny_sizes(tiny):
        table = store.collocates(word, group_by=group_by, **options, **selection)
    found = rows(table.select(["group", "context"]))
    expected = set()
    for group in {group for each in DOCUMENTS for group in groups_of(each)}:
        counts = Counts([each for each in DOCUMENTS if group in groups_of(each)], **options)
        expected |= {(group, c) for c in counts.words(**selection) if counts.cells[word, c]}
        in_group = table.filter([g == group for g, _ in found]) if found else table
        assert_scores(in_group.drop_columns("group"), counts)
    assert sorted(found) == sorted(expected)


@examples(20)
@given(
    counting_options,
    st.sampled_from([{"max_words": 3}, {"max_words": 2, "contexts": WORDS[-2:]}]),
    st.booleans(),
)
def test_pairs_among_few_words_are_scored_as_among_all(store, options, selection, tiny):
    counts = Counts(DOCUMENTS, **options)
    with tiny_sizes(tiny), warnings.catch_warnings(action="ignore"):
        table = store.pairs(per_word=99, where="true", **options, **selection)
    words = counts.words(max_words=selection["max_words"])
    cells = product(words, selection.get("contexts", words))
    assert {row[:2] for row in rows(table)} == {cell for cell in cells if counts.cells[cell]}
    assert_scores(table, counts)


@examples(15)
@given(counting_options, st.sampled_from(WORDS))
def test_a_recount_gives_what_an_index_does(options, word):
    options = letting_through(word, options)
    indexed = built(DOCUMENTS, **options)
    if word in indexed.sql("FROM vocabulary")["word"].to_pylist():
        assert indexed.collocates(word, where="true") == indexed.collocates(word)


@pytest.mark.parametrize(
    "options",
    [
        {"words": "bee,elk"},
        {"max_words": 2, "contexts": "all"},
        {"contexts": "cow"},
        {"max_words": 4, "close_gaps": True},
    ],
)
def test_a_group_is_selected_from_as_its_slice_is(store, options):
    grouped = store.collocates("owl", group_by="year", **options)
    for year in (2000, 2001, 2002):
        group = grouped.filter([each == year for each in grouped["group"].to_pylist()])
        matrix = store.matrix(where=f"year = {year}", **options)
        assert set() < {*group["context"].to_pylist()} <= {*matrix.contexts}
        if "owl" in matrix.words:
            row = {c: matrix["owl", c] for c in matrix.contexts if matrix["owl", c]}
            assert dict(rows(group.select(["context", "count"]))) == row


def test_no_groups_give_no_rows(store):
    for options in ({}, {"max_words": 2}, {"max_words": 2, "close_gaps": True}):
        table = store.collocates("owl", group_by="year", where="year < 0", **options)
        assert (len(table), table.column_names[1:]) == (0, store.collocates("owl").column_names)
    assert not len(store.trend("owl", "bee", group_by="year", where="year < 0"))
