"""Frequency lists and keywords, against NLTK, SciPy and their definitions."""

import math
from collections import Counter

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st
from news_sample import news
from scipy.stats import chi2_contingency
from support import built, corpora, corpus, examples, rows, tiny_sizes

import coocdb

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")


def runs_in(document, size):
    sentences = ([word for word, _ in each] for each in document.segments("sentence"))
    return Counter(" ".join(run) for each in sentences for run in nltk.ngrams(each, size))


def frequency_list(documents, size):
    held = [runs_in(each, size) for each in documents]
    lengths = [runs_in(each, 1).total() for each in documents]
    for word, n in sorted(sum(held, Counter()).items(), key=lambda item: (-item[1], item[0])):
        gaps = (abs(h[word] / n - k / sum(lengths)) for h, k in zip(held, lengths, strict=True))
        spread = sum(word in each for each in held), pytest.approx(sum(gaps) / 2, abs=1e-12)
        yield word, n, pytest.approx(1e6 * n / sum(lengths)), *spread


@examples(20)
@given(corpora, st.integers(1, 4), st.sampled_from([None, 0, 1, 4]), st.booleans(), st.booleans())
def test_words_and_runs_equal_those_of_nltk(documents, size, limit, sliced, tiny):
    sliced = sliced and documents
    store = built(documents, stopwords=["bee"])
    chosen = [each for each in documents if each.year > 2000 or not sliced]
    expected = [row for row in frequency_list(chosen, size) if row[0] != "bee"]
    with tiny_sizes(tiny), pytest.MonkeyPatch.context() as patch:
        patch.setattr("coocdb.queries.words._TOKENS_PER_RANK", 1)
        listed = store.words(size=size, limit=limit, where="year > 2000" if sliced else None)
    assert rows(listed) == expected[:limit]


@pytest.mark.parametrize("opening", ["", "the"])
def test_documents_without_a_counted_word_may_come_first(opening):
    store = coocdb.open(stopwords=["the"])
    store.add([opening, opening, opening, "cow owl owl", "owl cow"])
    listed = store.words().select(["word", "frequency", "documents"])
    assert rows(listed) == [("owl", 3, 2), ("cow", 2, 2)]


def test_runs_are_selected_as_words_are():
    documents = corpus(12)
    store, expected = built(documents), list(frequency_list(documents, 2))
    assert rows(store.words(size=2, min_count=4)) == [row for row in expected if row[1] >= 4]
    assert rows(store.words(size=2, max_words=5, order="word", limit=3)) == sorted(expected[:5])[:3]
    only = [row for row in expected if {*row[0].split()} <= {"owl", "cow"}]
    assert rows(store.words(size=2, vocabulary=["owl", "cow"])) == only
    assert rows(store.words(words=["unseen"])) == [("unseen", 0, 0, 0, None)]
    with pytest.raises(coocdb.OptionError, match="keep their stopwords"):
        store.words(size=2, stopwords="en")


def assert_keywords(table, here, there):
    here, there = (sum((runs_in(each, 1) for each in side), Counter()) for side in (here, there))
    assert sorted(table["word"].to_pylist()) == sorted(here + there)
    scores = table["log_likelihood"].to_pylist()
    assert scores == sorted(scores, reverse=True)
    for word, a, b, score, log_ratio in rows(table):
        assert (a, b) == (here[word], there[word])
        m, n = here.total(), there.total()
        g2 = chi2_contingency([[a, m - a], [b, n - b]], False, "log-likelihood").statistic
        assert score == pytest.approx(math.copysign(g2, a / m - b / n), abs=1e-9)
        assert log_ratio == pytest.approx(math.log2((a or 0.5) / m / ((b or 0.5) / n)), abs=1e-9)


def test_keywords_equal_the_g_test_of_scipy():
    documents = corpus(12)
    store = built(documents)
    store.remove([documents.pop().id])

    def of(*years):
        return [each for each in documents if each.year in years]

    assert_keywords(store.keywords(where="year = 2001"), of(2001), of(2000, 2002))
    assert_keywords(
        store.keywords(where="id = 'd1'"), documents[1:2], documents[:1] + documents[2:]
    )
    overlapping = store.keywords(where="year <= 2001", against="year >= 2001")
    assert_keywords(overlapping, of(2000, 2001), of(2001, 2002))
    for options, others in [
        ({}, of(2000, 2001)),
        ({"where": "year > 2000"}, of(2001)),
        ({"against": "year = 2000"}, of(2000)),
    ]:
        groups = store.keywords(group_by="year", **options)
        last = groups.filter([year == 2002 for year in groups["group"].to_pylist()])
        assert_keywords(last.drop_columns("group"), of(2002), others)


@pytest.mark.parametrize("against", [None, "year < 2000"])
def test_a_limit_keeps_the_ends_of_each_whole_ranking(against):
    asked = {"group_by": "unnest([section, 'any'])", "where": "year > 1995", "against": against}
    whole = rows(news().keywords(**asked))
    groups = [[row for row in whole if row[0] == name] for name in sorted({r[0] for r in whole})]
    assert rows(news().keywords(**asked, limit=400)) == [r for g in groups for r in g[:400]]
    both = news().keywords(**asked, limit=7, both_ends=True)
    assert rows(both) == [row for group in groups for row in group[:4] + group[-3:]]


def test_a_selection_hides_keywords_and_changes_no_score():
    slices = {"where": "section = 'energy'", "against": "section = 'space'"}
    common = [row for row in rows(news().keywords(**slices)) if row[1] + row[2] >= 9]
    assert rows(news().keywords(**slices, min_count=9)) == common


def test_keywords_need_something_to_compare():
    with pytest.raises(coocdb.OptionError, match="give `where` or `group_by`"):
        news().keywords()
    with pytest.warns(coocdb.Notice, match="no other documents"):
        assert not len(news().keywords(where="true"))


@pytest.mark.parametrize("question", ["keywords", "compare"])
@pytest.mark.parametrize(
    "sides", [{"where": "false"}, {"where": "true"}, {"where": "year > 2000", "against": "false"}]
)
def test_nothing_stands_out_against_an_empty_side(question, sides):
    with pytest.warns(coocdb.Notice):
        assert not len(getattr(news(), question)(**sides, limit=4, both_ends=True))


@pytest.mark.parametrize("question", ["keywords", "compare"])
def test_documents_on_both_sides_are_mentioned(question):
    with pytest.warns(coocdb.Notice, match="on both sides.*: 2$"):
        getattr(news(), question)(where="id IN ('n001', 'n002')", against="true", limit=1)


def test_a_trend_of_no_documents_says_so():
    with pytest.warns(coocdb.Notice, match="no document matches"):
        assert not len(news().trend("oil", group_by="year", where="false"))


def test_a_phrase_that_is_longer_than_the_runs_is_mentioned():
    with pytest.warns(coocdb.Notice, match="'the central bank' has 3 words"):
        news().words("the central bank", size=2)


def test_a_pattern_lists_its_matches_or_the_runs_that_hold_one():
    documents = corpus(12)
    store = built(documents)
    one, two, three = (list(frequency_list(documents, size)) for size in (1, 2, 3))
    assert rows(store.words("?e*")) == [row for row in one if row[0] in ("bee", "zebu")]
    assert rows(store.words("Owl *", limit=3)) == [r for r in two if r[0].startswith("owl ")][:3]
    assert {row[0] for row in rows(store.words("owl bee|elk"))} == {"owl bee", "elk"}
    assert rows(store.words("elk", size=3)) == [row for row in three if "elk" in row[0]]
    assert rows(store.words("owl b*", size=3)) == [row for row in three if "owl bee" in row[0]]
    shown = [row for row in two if "owl" not in row[0]]
    assert rows(store.words(size=2, hide=["owl"], limit=4)) == shown[:4]
    with pytest.raises(coocdb.UnknownWordError):
        store.words("gnu*")


@pytest.mark.parametrize("is_stored", [True, False])
def test_lists_are_of_terms(is_stored):
    terms = {"stem": "en", "phrases": ["new york"]}
    texts = ["New York prices rose. Price rises in New York", "Oil rose"]
    store = built([{"text": t, "n": n} for n, t in enumerate(texts)], **terms if is_stored else {})
    asked = {} if is_stored else terms
    assert [row[:2] for row in rows(store.words(limit=2, **asked))] == [
        ("new york", 2),
        ("price", 2),
    ]
    runs = store.words("prices", size=2, **asked)["word"].to_pylist()
    assert runs == ["new york price", "price rise", "price rose"]
    assert rows(store.keywords(where="n = 0", **asked))[0][:3] == ("new york", 2, 0)
    assert ("new york", "price", 4, 0) in [
        r[:4] for r in rows(store.compare(where="n = 0", **asked))
    ]
    assert store.trend("r*", group_by="n", **asked)["count"].to_pylist() == [2, 1]


@pytest.mark.parametrize(
    ("question", "options"), [("phrases", {}), ("words", {"size": 2}), ("words", {"size": 3})]
)
def test_a_hidden_phrase_hides_the_runs_that_hold_it(question, options):
    ask = getattr(news(), question)
    whole = rows(ask(**options))
    expected = [row for row in whole if " central bank " not in f" {row[0]} "]
    assert rows(ask(hide=["Central Bank", "zebu gnu"], **options)) == expected != whole


@pytest.mark.parametrize("question", ["words", "keywords"])
def test_listed_words_may_be_patterns(question):
    ask = getattr(news(), question)
    asked = {"words": ["oil", "central bank", "farm*"], "where": "year > 2000"}
    found = rows(ask(**asked))
    merged = {"central bank": ["central bank"], "farming": ["farm", "farms", "farmers"]}
    expected = ask(**asked | {"words": ["oil", *merged]}, synonyms=merged)
    assert [row[1:] for row in found] == [row[1:] for row in rows(expected)]
    assert {row[0] for row in found if row[1]} == set(asked["words"])
