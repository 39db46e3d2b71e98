"""Typed words, patterns and hidden words."""

import warnings
from fnmatch import fnmatchcase
from itertools import product

import pytest
from oracle import Counts
from support import FORMS, assert_scores, built, inflected_corpus, rows

import coocdb
from coocdb.queries.plan.selection import select_words
from coocdb.stopwords import stopwords_of

DOCUMENTS = inflected_corpus(25, seed=1)
NEWS = [
    "The United  States backs free trade. Freedom, the states united.",
    "We stand united. States of COVID-19 fear for liberty.",
    "Women and a woman saw prices rise; the price of mining is mine.",
]


def variants_of(pattern):
    tokens = [*FORMS, "Owls"]
    return [
        " ".join(words)
        for alternative in pattern.split("|")
        for words in product(
            *([each for each in tokens if fnmatchcase(each, part)] for part in alternative.split())
        )
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"window": 2},
        {"window": 3, "stopwords": ["bee"], "direction": "right", "weighting": "linear"},
        {"context": "sentence", "stem": "en"},
        {"window": 2, "stem": "en", "phrases": ["was geese", "mine owl"]},
    ],
)
def test_a_pattern_is_a_synonym_for_one_call(options):
    store = built(DOCUMENTS, **options)
    for pattern in ["be*", "b?e* was|geese|mine"]:
        synonyms = {"synonyms": {pattern: variants_of(pattern)}}
        expected, found = Counts(DOCUMENTS, **options, **synonyms), store.collocates(pattern)
        assert len(found) == sum(word == pattern for word, _ in expected.cells) > 0
        assert_scores(found, expected)
        for selection in ({"group_by": "year"}, {"where": "year > 2000", "max_words": 4}):
            found = store.collocates(pattern, **selection)
            assert found == store.collocates(pattern, **selection, **synonyms)
        assert store.trend("owl", pattern, group_by="year") == store.trend(
            "owl", pattern, group_by="year", **synonyms
        )
        slices = {"where": "year = 2000", "against": "year > 2000"}
        assert store.compare(pattern, **slices) == store.compare(pattern, **slices, **synonyms)
        if "weighting" not in options:
            assert len(store.kwic(pattern)) == expected.frequency[pattern]
            assert len(store.kwic(pattern, near="owl")) == expected.cells[pattern, "owl"]


@pytest.mark.parametrize(
    ("typed", "options", "marked"),
    [
        ("united states", {}, ["United  States"]),
        ("United States", {"phrases": ["united states"]}, ["United  States"]),
        ("covid-19", {}, ["COVID-19"]),
        ("covid-1*", {}, ["COVID-19"]),
        ("FREE*", {}, ["free", "Freedom"]),
        ("wom?n", {}, ["Women", "woman"]),
        ("freedom | liberty", {}, ["Freedom", "liberty"]),
        ("free* trade|fear", {}, ["free trade", "fear"]),
        ("prices", {"stem": "en"}, ["prices", "price"]),
        ("libert*y", {"stem": "en"}, ["liberty"]),
        ("women", {"lemmas": True}, ["Women", "woman"]),
        ("usa", {"synonyms": {"usa": ["united states"]}}, ["United  States"]),
        ("of", {"stopwords": "en"}, ["of", "of"]),
        ("price of mining", {"stopwords": "en"}, ["price of mining"]),
    ],
)
def test_kwic_marks_the_whole_match_as_it_was_written(typed, options, marked):
    for lines in (built(NEWS, **options).kwic(typed), built(NEWS).kwic(typed, **options)):
        assert lines["word"].to_pylist() == marked
        assert all(any("".join(line[1:]) in text for text in NEWS) for line in rows(lines))


def test_kwic_finds_a_stopword_beside_a_word():
    lines = built(NEWS, stopwords="en", window=1).kwic("the", near="price", width=1)
    assert [line[1:] for line in rows(lines)] == [("rise; ", "the", " price")]


def test_a_term_that_is_spelled_exactly_so_wins():
    store = built([["a*", "x"], ["ab", "y"], ["a|b", "z"], ["ab x", "w"], ["ab", "x"]])
    for typed, context in [("a*", "x"), ("a|b", "z"), ("ab x", "w")]:
        assert store.collocates(typed)["context"].to_pylist() == [context]
    stemmed = built(["agreed terms", "agr lab"], stem="en")  # the stem of agre is agr
    assert stemmed.collocates("agre")["context"].to_pylist() == ["term"]


@pytest.mark.parametrize(
    "typed", ["zz*", "states free", "zebra|yak", "|", "liberti*", "fr%*", "#*"]
)
def test_a_pattern_that_matches_nothing_is_an_unknown_word(typed):
    store = built(NEWS, stem="en")
    for ask in (store.collocates, store.kwic):
        with pytest.raises(coocdb.UnknownWordError):
            ask(typed)


@pytest.mark.parametrize("options", [{}, {"stem": "en"}, {"lemmas": True}])
def test_a_listed_pattern_is_not_the_word_in_it(options):
    store, patterns = built(NEWS, **options), ["price*", "price?", "price|"]
    scored = store.score([(each, "rise") for each in patterns])
    assert [row[:3] for row in rows(scored)] == [(each, "rise", 0) for each in patterns]
    with pytest.warns(coocdb.Notice, match="no wildcards"):
        assert "cost" not in store.words(synonyms={"cost": ["price*"]})["word"].to_pylist()
    assert len(store.words("price of mining", phrases=["price of mining?"])) == 1


@pytest.mark.parametrize("options", [{}, {"stem": "fr"}, {"lemmas": True}, {"fold": True}])
def test_an_elision_is_a_phrase(options):
    text = built(["Il vend l'énergie, une énergie chère."], language="fr", **options)
    assert text.kwic("l'énergie")["word"].to_pylist() == ["l'énergie"]
    named = text.kwic("watt", synonyms={"watt": ["l'énergie"]})
    assert named["word"].to_pylist() == ["l'énergie"]
    parsed = built([["l'", "énergie", "une", "énergie"]], language="fr", **options)
    assert parsed.kwic("l'énergie")["word"].to_pylist() == ["l' énergie"]
    uncut = built([["l'énergie", "chère"]], language="fr", **options)
    assert uncut.kwic("l'énergie")["word"].to_pylist() == ["l'énergie"]


@pytest.mark.parametrize("typed", ["trade", "tra*", "backs free"])
def test_a_word_that_phrases_have_taken_in_is_explained(typed):
    store = built(NEWS, phrases=["free trade"], stem="en")
    with pytest.raises(coocdb.UnknownWordError, match="only as part of a term"):
        store.kwic(typed)
    with pytest.raises(coocdb.UnknownWordError, match="Did you mean"):
        store.kwic("womman")


@pytest.mark.parametrize("typed", ["price*", "free trade"])
def test_a_pattern_has_no_vector(typed):
    store = built(NEWS * 3, stem="en")
    store.embed(dimensions=2, min_count=1)
    with pytest.raises(coocdb.UnknownWordError, match="a phrase or a pattern has a vector only if"):
        store.similar(typed)


def test_listed_words_go_through_the_steps():
    store = built(NEWS, stem="en", synonyms={"liberty": ["freedom"]})
    assert store.matrix(words=["Prices", "freedom"]).words == ["price", "liberti"]
    assert store.matrix(vocabulary=["prices", "rising"]).words == ["price", "rise"]


@pytest.mark.parametrize("options", [{}, {"where": "length > 0"}, {"group_by": "1"}])
def test_hide_changes_no_count_or_score(options):
    store = built(NEWS, stem="en")
    everything = store.collocates("states", **options).to_pylist()
    shown = [row for row in everything if row["context"] not in ("the", "unit")]
    assert len(shown) == len(everything) - 2
    for hide in ("the,United", ["the", "united"]):
        assert store.collocates("states", hide=hide, **options).to_pylist() == shown
    top = store.collocates("states", hide="en", max_words=3, **options)
    assert "unit" in top["context"].to_pylist()


@pytest.mark.parametrize("options", [{}, {"where": "length > 0"}, {"stopwords": "en"}])
def test_a_language_hides_no_term_that_content_words_make(options):
    texts = ["the price of mining is mine", "beings " + "be " * 20, "us america"]
    store = built(texts, stem="en", synonyms={"usa": ["us", "america"]})

    def shown(*hide):
        return set(store.words(hide=[*stopwords_of("en"), *hide], **options)["word"].to_pylist())

    beings = {"be"} if "stopwords" in options else set()  # which are then all of that stem
    assert shown() == {"price", "mine", "usa"} | beings
    assert shown("mine") == shown("mining") == {"price", "usa"} | beings
    store.remove(where="text LIKE '%mining%'")
    store.add(["mine"])
    assert shown() == {"usa"} | beings


@pytest.mark.parametrize("options", [{}, {"stem": "en"}, {"where": "length > 0"}])
def test_hide_takes_patterns(options):
    store = built(["oil oils soil gas tin x", {"tokens": ["oil", "ti?", "tip"]}])

    def shown(hide):
        return set(store.words(hide=hide, **options)["word"].to_pylist())

    assert shown(None) - shown("Oil*,g?s|x") == {"oil", "oils", "gas", "x"} & shown(None)
    assert shown(None) - shown(["ti?", "*", "?"]) == {"ti?"}
    assert store.collocates("gas", hide="*oil*,ti*", **options)["context"].to_pylist() == ["x"]
    runs = store.words(size=2, hide=["oil* *oil*", "ti?"], **options)["word"].to_pylist()
    assert sorted(runs) == ["gas tin", "soil gas", "tin x"]


def test_hide_takes_a_code_or_a_file(cli, tmp_path):
    built(NEWS, "s.duckdb").close()
    (tmp_path / "mine.txt").write_text("united\nthe\n")
    assert cli("matrix s.duckdb --hide en --max-words 2 --format csv").out.startswith(
        "word,states,united"
    )
    assert "united" not in cli("pairs s.duckdb --hide mine.txt").out
    with pytest.raises(coocdb.Error, match="cannot read"), coocdb.open("s.duckdb") as store:
        store.pairs(hide="absent.txt")


def test_replacing_the_stopwords_of_an_index_is_noticed():
    with pytest.warns(coocdb.Notice, match="replaces.*hide") as notices:
        built(NEWS, stopwords="en").collocates("states", stopwords=["united"])
    assert len(notices) == 1
    with warnings.catch_warnings(action="error"):
        built(NEWS).collocates("states", stopwords=["united"])
        built(NEWS, stopwords=["the"]).collocates("states", stopwords="en")


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
@pytest.mark.parametrize("kind", ["heatmap", "network", "words"])
def test_plots_take_patterns(kind):
    store = built(NEWS * 3)
    for words in (["United States"], ["united states", "free*", "trade", "backs"]):
        figure = store.plot(kind, words=words)
        labels = {text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text"))}
        assert {word.lower() for word in words} <= labels


@pytest.mark.parametrize("option", ["stopwords", "vocabulary", "phrases"])
def test_a_wildcard_in_a_counting_list_is_pointed_out_once(cli, folder, option):
    (folder / "a.txt").write_text("coal mining")
    (folder / "list.txt").write_text("min*\n*\ncoal\n")
    for line in ("add s.duckdb a.txt", "words s.duckdb", "index add s.duckdb other"):
        assert cli(f"{line} --{option} list.txt").err.count("spelled 'min*' match") == 1


def test_resolving_words_changes_no_scope_and_their_order_does_not_matter():
    with built(NEWS)._scope({}) as scope:
        one, other = scope.about("free*").about("free"), scope.about("free", "free*")
        assert scope.is_stored and not scope.terms
        assert scope.about("free").is_stored and not one.is_stored
        assert one.terms == other.terms
        for each in (one, other):
            words = select_words(each).rows.to_pydict()
            frequency = dict(zip(words["word"], words["frequency"], strict=True))
            assert (frequency["free"], frequency["free*"], frequency.get("freedom")) == (1, 1, None)
