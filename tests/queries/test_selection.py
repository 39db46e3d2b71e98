"""Slices, selected words and the values of a matrix."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Counts
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from support import (
    TAGGED,
    assert_scores,
    built,
    cells,
    close_to,
    corpus,
    counting_options,
    examples,
    lines,
    word_lists,
)

import coocdb
from coocdb.queries.cells import term_counts

DOCUMENTS = [TAGGED, *corpus(12, seed=1)]
top_words = st.fixed_dictionaries(
    {},
    optional={
        "min_count": st.integers(2, 12),
        "max_words": st.integers(1, 5),
        "rank_by": st.sampled_from(["frequency", "tfidf"]),
        "order": st.sampled_from(["frequency", "word"]),
    },
)


@pytest.fixture(scope="module")
def store():
    return built(DOCUMENTS)


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
@examples(45)
@given(
    options=counting_options,
    year=st.sampled_from([None, 2001, 2002, 2003]),
    selection=top_words | st.fixed_dictionaries({"words": word_lists}),
    contexts=st.sampled_from([None, "all"]) | word_lists,
    close_gaps=st.booleans(),
)
def test_any_selection_of_any_slice(store, options, year, selection, contexts, close_gaps):
    documents = [each for each in DOCUMENTS if each.year >= (year or 0)]
    expected, order = Counts(documents, **options), selection.get("order", "frequency")
    words = selection.get("words") or expected.words(**selection)
    columns = expected.words(order=order) if contexts == "all" else contexts or words
    columns = sorted(columns) if order == "word" else columns
    close_gaps &= not options.get("keep_gaps") and bool({*selection} - {"rank_by", "order"})
    if close_gaps:
        kept = {*words, *columns}
        kept &= {*options.get("vocabulary", kept)}
        expected = Counts(documents, **options | {"vocabulary": kept})
    shown = {(w, c): n for (w, c), n in expected.cells.items() if w in words and c in columns}

    asked = options | selection | {"contexts": contexts, "close_gaps": close_gaps}
    asked["where"] = year and f"year >= {year}"
    if "max_words" not in selection:
        asked["rank_by"] = None
    matrix = store.matrix(**asked)
    assert (list(matrix.words), list(matrix.contexts)) == (words, columns)
    assert cells(matrix) == close_to(shown)
    ppmi = {pair: max(expected.scores(*pair)["pmi"], 0) for pair in shown}
    assert {pair: matrix.ppmi()[pair] for pair in shown} == pytest.approx(ppmi, abs=1e-6)
    pairs = store.pairs(**asked | {"order": None})
    assert_scores(pairs, expected)
    listed = {frozenset([row["word"], row["context"]]) for row in pairs.to_pylist()}
    assert listed == set(map(frozenset, shown))


def test_listed_words_line_up_across_slices(store, tmp_path):
    (tmp_path / "words.txt").write_text("Cow\nunicorn\nowl\n")
    with pytest.warns(coocdb.Notice, match="unicorn"):
        matrix = store.matrix(words_file=tmp_path / "words.txt", where="year = 2001")
    assert list(matrix.words) == ["cow", "unicorn", "owl"]
    assert matrix.csr[[1]].nnz == 0 < matrix["cow", "owl"]


def test_ties_are_ordered_by_code_point():
    store = built([["é", "b", "Z", "😀", "\uffff"], ["a", "z", "z"]])
    assert list(store.matrix().words) == ["z", "Z", "a", "b", "é", "\uffff", "😀"]


@pytest.mark.parametrize("options", [{}, {"weighting": "harmonic"}, {"context": "sentence"}])
def test_include_self(store, options):
    expected = Counts(DOCUMENTS, **options)
    own = expected.frequency if expected.is_window else expected.rows
    expected.cells.update({(word, word): count for word, count in own.items()})
    assert cells(store.matrix(include_self=True, **options)) == close_to(expected.cells)


@pytest.mark.parametrize("context", ["window", "document"])
def test_smoothed_and_shifted_ppmi_uses_the_sums_before_selection(store, context):
    counts = Counts(DOCUMENTS, context=context)
    rescaling = counts.columns.total() / sum(c**0.75 for c in counts.columns.values())
    shaping = {"smoothing": 0.75, "shift": 0.9}
    asked = store.matrix(values="ppmi", context=context, max_words=4, **shaping)
    derived = store.matrix(context=context, max_words=4).ppmi(**shaping)
    assert asked.csr.nnz
    for (word, other), count in counts.cells.items():
        if {word, other} <= {*asked.words}:
            due = counts.rows[word] * counts.columns[other] ** 0.75 * rescaling / counts.total
            ppmi = pytest.approx(max(np.log2(count / due / 0.9), 0), abs=1e-6)
            assert asked[word, other] == ppmi
            assert derived[word, other] == ppmi


def test_documents_agree_with_scikit_learn():
    texts = [*lines(60, words=80, length=12), ""]
    store = built([{"id": f"{n:02}", "text": text} for n, text in enumerate(texts)])
    terms = store.matrix(rows="documents", min_count=3)
    reference = CountVectorizer(vocabulary=terms.contexts).transform(texts)
    assert list(terms.words) == [f"{n:02}" for n in range(len(texts))]
    assert np.array_equal(terms.csr.toarray(), reference.toarray())

    tfidf = TfidfTransformer().fit_transform(reference).toarray()
    for matrix in (terms.tfidf(), store.matrix(rows="documents", min_count=3, values="tfidf")):
        np.testing.assert_allclose(matrix.csr.toarray(), tfidf, atol=1e-6)

    holds = (reference.toarray() > 0).astype(int)
    together = store.matrix(context="document", min_count=3, include_self=True)
    assert np.array_equal(together.csr.toarray(), holds.T @ holds)


def test_document_rows_follow_the_slice_and_the_index(store):
    options = {"stopwords": ["owl"], "tags": ["NOUN", "ADJ"]}
    terms = Counts([each for each in DOCUMENTS if each.year > 2000], **options).terms
    matrix = store.matrix(rows="documents", where="year > 2000", **options)
    assert list(matrix.words) == list(terms)
    assert cells(matrix) == {(id, w): n for id, row in terms.items() for w, n in row.items()}


def test_a_query_as_a_matrix(store):
    assert cells(store.matrix(sql="FROM counts")) == cells(store.matrix())
    query = "VALUES (10, 'a', 1.5), (9, 'b', 2), (10, 'a', 1), (9, 'a', 0)"
    assert cells(store.matrix(sql=query)) == {("10", "a"): 2.5, ("9", "b"): 2}
    own_sums = store.matrix(sql="VALUES ('a', 'x', 1), ('b', 'y', 3)", values="pmi")
    assert cells(own_sums) == close_to({("a", "x"): 2, ("b", "y"): np.log2(4 / 3)})
    assert store.matrix(sql="FROM counts WHERE false").csr.shape == (0, 0)
    for bad in ("FROM tokens", "VALUES (NULL, 'a', 1)", "VALUES ('a', 'b', 'c')"):
        with pytest.raises(coocdb.Error, match="`sql`"):
            store.matrix(sql=bad)


@pytest.mark.parametrize("rows", ["words", "documents"])
def test_a_matrix_that_cannot_fit_is_refused(store, monkeypatch, tmp_path, rows):
    monkeypatch.setattr("coocdb.runtime.machine.memory_bytes", lambda: 300)
    with pytest.raises(coocdb.Error, match=r"GB.*`max_words`"):
        store.matrix(rows=rows)
    with pytest.raises(coocdb.Error, match="`max_words`"):
        store.export(tmp_path / "m.npz", rows=rows)
    assert not list(tmp_path.iterdir())
    assert store.matrix(rows=rows, max_words=1).csr.nnz
    store.export(tmp_path / "m.parquet", rows=rows)


def test_fresh_counts_are_measured_before_they_are_refused(store, monkeypatch):
    asked = {"window": 2, "min_pair_count": 3, "values": "ppmi"}
    expected, kept = cells(store.matrix(**asked)), store.matrix(window=2, min_pair_count=3).csr.nnz
    assert expected
    monkeypatch.setattr("coocdb.queries.cells.fits_in_memory", lambda cells: cells <= kept + 9)
    assert cells(store.matrix(**asked)) == expected
    with pytest.raises(coocdb.Error, match="GB"):
        store.matrix(window=2)


@pytest.mark.parametrize("width", [4, 2**31 - 1])
def test_terms_are_counted_by_document_however_many_there_are(width):
    block = term_counts(np.array([3, -1, 3, 0, -1, 1], np.int32), np.array([0, 4, 4, 5, 6]), width)
    assert block[:, :4].toarray().tolist() == [[1, 0, 0, 2], [0] * 4, [0] * 4, [0, 1, 0, 0]]


def test_selection_options_on_the_command_line(cli):
    built(DOCUMENTS, "s.duckdb").close()
    line = "matrix s.duckdb --words cow,owl --contexts bee,elk --window 2 --where 'year > 2000'"
    counts = Counts([each for each in DOCUMENTS if each.year > 2000], window=2).cells
    assert list(map(json.loads, cli(line, "--format", "jsonl").out.splitlines())) == [
        {"word": w, "bee": counts[w, "bee"], "elk": counts[w, "elk"]} for w in ("cow", "owl")
    ]
