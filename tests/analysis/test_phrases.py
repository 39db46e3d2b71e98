"""Which runs of words are taken for expressions."""

import math
import random

import pytest
from support import built, lines, rows, tiny_sizes


def among_filler(*pieces, times=12, **options):
    """A store in which each piece stands between other words each time."""
    filler = iter(lines(2 * times * len(pieces), words=50_000, length=8))
    texts = [f"{next(filler)} {piece} {next(filler)}" for piece in pieces * times]
    random.Random(0).shuffle(texts)
    return built(texts, **options)


def found(store, **options):
    return {phrase: count for phrase, count, _ in rows(store.phrases(**options))}


@pytest.mark.parametrize("tiny", [False, True])
def test_expressions_are_found_whole(tiny):
    pieces = "the Bank of England", "the New York Stock Exchange is", "in New York", "Covid-19"
    store = among_filler(*pieces, times=6, stopwords="en")
    whole = {"bank of england": 6, "new york stock exchange": 6, "new york": 12, "covid 19": 6}
    with tiny_sizes(tiny):
        assert found(store) == whole
    assert found(store, min_count=7) == {"new york": 12}


@pytest.mark.parametrize("gap", [", ", ". ", " (", " - ", "\n\n", "—", "&amp;", "、", " « "])
def test_no_phrase_crosses_punctuation(gap):
    assert found(among_filler(f"salt{gap}pepper", "Olive\n öl")) == {"olive öl": 12}


@pytest.mark.parametrize("tiny", [False, True])
def test_a_count_is_that_of_the_lines(tiny):
    store = among_filler("olive oil", "bank of england")
    store.add(["An olive", "Oil, olive, oil. Olive. Oil at the bank (of England)", "olive: oil"])
    with tiny_sizes(tiny):
        counts = found(store)
    assert counts == {"olive oil": 14, "bank of england": 13}
    assert counts == {phrase: len(store.kwic(phrase)) for phrase in counts}
    assert found(store, hide="oli*").keys() == {"bank of england"}


def test_given_tokens_are_parted_by_their_marks_and_sentences():
    store = among_filler("olive oil")
    store.add([{"id": n, "tokens": [["salt", ",", "tea", "cup"], ["jam"]]} for n in range(9)])
    assert found(store) == {"olive oil": 12, "tea cup": 9}


def test_function_words_are_those_of_the_language_and_the_index():
    store = among_filler("o Banco de Portugal tem", language="pt")
    assert found(store, stopwords=["tem"]) == {"banco de portugal": 12}


def test_the_score_is_that_of_the_weakest_split():
    store = among_filler("bank of england", "bank", "bank", "england")
    tokens = store.info()["tokens"]
    npmi = math.log(12 * tokens / (36 * 24)) / math.log(tokens / 12)
    assert rows(store.phrases()) == [
        ("bank of england", 12, pytest.approx(npmi**2 * math.log2(12)))
    ]


def test_a_store_without_words_has_no_phrases():
    assert found(built([])) == found(built(["", "?"])) == {}


def test_stored_sentence_ends_give_the_same_phrases():
    texts = ["Crude oil rose. It was crude, oil. Not crude. Oil fell, crude oil fell."] * 6
    texts += [f"filler{n} " * 20 for n in range(20)]
    expected = built(texts).phrases()
    assert built(texts, context="sentence").phrases() == expected
    assert {"phrase": "crude oil", "count": 18} in expected.select(["phrase", "count"]).to_pylist()
