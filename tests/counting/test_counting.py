"""Every way of counting, against the naive counter."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Counts, window_counts
from support import (
    TAGGED,
    WORDS,
    assert_index,
    assert_scores,
    built,
    cells,
    close_to,
    corpora,
    corpus,
    counting_options,
    examples,
    lines,
    rows,
    tiny_sizes,
    views,
)

import coocdb

SHAPES = [{"context": unit} for unit in ("sentence", "paragraph", "document")] + [
    {"window": 3, "direction": direction, "weighting": weighting, "boundary": boundary}
    for direction, weighting, boundary in product(
        ("both", "left", "right"),
        ("none", "harmonic", "linear"),
        ("document", "paragraph", "sentence"),
    )
]
FILTERS = [
    {},
    {"stopwords": ["bee"], "context_tags": ["ADJ"]},
    {"vocabulary": WORDS[:4], "tags": ["NOUN", "VERB"], "keep_gaps": True},
    {"tags": ["NOUN", "ADJ"], "context_tags": ["ADJ", "VERB"]},
]


@pytest.fixture(scope="module")
def store():
    return built(corpus(20))


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "-".join(map(str, shape.values())))
def test_options_on_a_reading_call(store, shape):
    for filters in FILTERS:
        options = shape | filters
        if "context" in options:
            options.pop("keep_gaps", None)
        matrix, expected = store.matrix(**options), Counts(corpus(20), **options)
        assert expected.cells
        assert list(matrix.words) == list(matrix.contexts) == expected.words()
        assert cells(matrix) == close_to(expected.cells), options
        assert matrix.csr.has_canonical_format
        assert matrix.csr.dtype.kind == ("i" if shape.get("weighting", "none") == "none" else "f")


@examples(25)
@given(corpora, st.sets(st.integers(1, 8), max_size=2), counting_options, st.booleans())
def test_any_documents_in_any_batches(documents, cuts, options, tiny):
    documents = [TAGGED, *documents]
    expected = Counts(documents, **options)
    with tiny_sizes(tiny), coocdb.open(**options) as store:
        for start, stop in pairwise([0, *sorted(cuts), None]):
            store.add(each.record() for each in documents[start:stop])
        assert cells(store.matrix()) == close_to(expected.cells)
        assert_index(store, expected)
        assert_scores(store.sql("FROM associations"), expected)


@pytest.mark.parametrize("boundary", ["document", "sentence"])
def test_windows_across_the_ends_of_jobs(store, boundary):
    options = {"window": 4, "boundary": boundary, "context_tags": ["NOUN", "ADJ"]}
    with tiny_sizes():
        assert cells(store.matrix(**options)) == Counts(corpus(20), **options).cells


def test_an_override_changes_only_the_option_given():
    stored = {"window": 2, "weighting": "linear", "stopwords": ["bee"], "boundary": "sentence"}
    store = built(corpus(10))
    store.add_index("other", **stored)
    for override in ({"window": 4}, {"weighting": "none"}, {"stopwords": ["owl"]}, {}):
        expected = Counts(corpus(10), **stored | override)
        assert cells(store.matrix(index="other", **override)) == close_to(expected.cells)
    assert_index(store, Counts(corpus(10)))


@pytest.mark.parametrize("weighting", ["harmonic", "linear"])
def test_weights_in_the_widest_window(weighting):
    text = lines(1, words=300, length=400)[0]
    expected = window_counts([[(w, w) for w in text.split()]], 1000, "right", weighting)
    store = built([text], window=1000, direction="right", weighting=weighting)
    assert cells(store.matrix()) == close_to(expected)


def test_weighted_counts_are_identical_in_any_order():
    documents, options = corpus(12), {"window": 20, "weighting": "harmonic"}
    store = built([{"id": "passing", "text": "owl bee " * 30}], **options)
    for start in (8, 4, 0):
        store.add(each.record() for each in documents[start : start + 4])
    store.remove("passing")
    query = "FROM associations ORDER BY word, context"
    assert rows(store.sql(query)) == rows(built(documents, **options).sql(query))


def test_a_count_beyond_32_bits():
    store = built(["la " * 3000], window=1000, weighting="harmonic")
    expected = 2 * sum((3000 - distance) / distance for distance in range(1, 1001))
    assert store.matrix()["la", "la"] == pytest.approx(expected, rel=1e-6)
    assert store.collocates("la")["count"].to_pylist() == pytest.approx([expected], rel=1e-6)


def test_a_corpus_of_many_batches_that_spills(tmp_path, monkeypatch):
    monkeypatch.setattr("coocdb.sources.values.BATCH_ROWS", 3000)
    monkeypatch.setattr("coocdb.storage.session.CELLS_SHARE", 1e-3)
    texts = lines(20_000)
    numbers = np.array([[int(word[1:]) for word in text.split()] for text in texts])
    expected = np.zeros((2000, 2000), int)
    for distance in range(1, 6):
        np.add.at(expected, (numbers[:, :-distance], numbers[:, distance:]), 1)
    with built(texts, tmp_path / "s.duckdb") as store:
        matrix = store.matrix(words=[f"w{rank}" for rank in range(2000)])
    assert np.array_equal(matrix.csr.toarray(), expected + expected.T)
    assert [path.name for path in tmp_path.iterdir()] == ["s.duckdb"]


def test_word_lists_from_files_are_folded_and_kept(folder):
    (folder / "stop.txt").write_text("\ufeffSalt\r\n\r\n", "utf-8", newline="")
    (folder / "keep.txt").write_text("SALT\nPepper\noil\nand\n")
    store = built(["salt and pepper or oil"], stopwords="stop.txt", vocabulary="keep.txt", window=1)
    (folder / "stop.txt").unlink()
    store.add(["Pepper, salt, oil"])
    assert cells(store.matrix(direction="right")) == {("and", "pepper"): 1, ("pepper", "oil"): 2}


def test_a_unit_with_too_many_words_is_refused():
    store = built(["a b"], context="document")
    huge = {"id": "tome", "text": " ".join(f"w{number}" for number in range(200_000))}
    with pytest.raises(coocdb.Error, match=r"tome.*200,000.*`split`"):
        store.add([huge])
    assert store.info()["documents"] == 1


@pytest.mark.parametrize("option", ["stopwords", "vocabulary"])
def test_a_word_list_means_the_same_whenever_its_spellings_arrive(option):
    options = {option: ["Owl", "bee"]}
    text, given = {"id": "a", "text": "owl bee cow"}, {"id": "b", "tokens": ["Owl", "bee", "cow"]}
    store = built([text], **options)
    store.add([given])
    assert views(store) == views(built([given, text], **options))
    store.remove("b")
    assert views(store) == views(built([text], **options))
