import json
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest

import coocdb
from coocdb.analysis import embed as embedding
from coocdb.analysis import embedding_settings
from coocdb.errors import Notice
from coocdb.matrices import svd

pytestmark = pytest.mark.filterwarnings("error::coocdb.errors.Notice")

TOPICS = ("oil", "farm", "bank", "ship")


def documents(count, seed=0, year=2000, chameleon="oil"):
    """Each is about one topic, whose words are named after it. One word takes sides."""
    random = np.random.default_rng(seed)
    for number in range(count):
        topic = TOPICS[number % len(TOPICS)]
        words = [f"{topic}{n}" for n in random.integers(0, 12, 14)]
        words += ["the", "of"] + ["chameleon"] * (topic == chameleon)
        text = " ".join(random.permutation(words))
        yield {"id": f"{seed}-{number}", "text": text, "year": year}


@pytest.fixture
def store(tmp_path):
    with coocdb.open(tmp_path / "s.duckdb") as store:
        store.add(documents(200))
        yield store


def words_of(table):
    return table["word"].to_pylist()


def cosines(a, b):
    norm = np.linalg.norm
    return {w: a[w] @ b[w] / norm(a[w]) / norm(b[w]) for w in a.words if w in b.word_index}


def assert_same_geometry(vectors, array):
    assert np.allclose(vectors.array @ vectors.array.T, array @ array.T, rtol=1e-3, atol=1e-4)


def by_the_book(counts, contexts):
    damped = counts**0.5 / np.outer(counts.sum(1) ** 0.18, counts.sum(0) ** 0.21)
    left, values, _ = np.linalg.svd(damped[:, :contexts])
    return left[:, :4] * values[:4] ** 0.25


def test_the_default_recipe_is_as_documented(store, monkeypatch):
    monkeypatch.setattr(embedding_settings, "_CONTEXTS", 30)
    counts = store.matrix(window=8, weighting="harmonic").csr.toarray()
    assert_same_geometry(store.embed(4), by_the_book(counts, 30))


def test_a_huge_vocabulary_is_cut_before_it_is_counted(store, monkeypatch):
    monkeypatch.setattr(embedding_settings, "_MAX_WORDS", 40)
    counts = store.matrix(window=8, weighting="harmonic", max_words=40).csr.toarray()
    assert_same_geometry(store.embed(4), by_the_book(counts, 40))


@pytest.mark.parametrize(
    "options", [{"values": "count"}, {"values": "ppmi", "smoothing": 0.75, "shift": 1.5}]
)
def test_textbook_recipes_equal_the_svd_of_the_matrix(store, options):
    expected = store.matrix(**options).svd(4, exponent=0.5)
    assert_same_geometry(store.embed(4, exponent=0.5, **options), expected.array)


def test_chosen_counting_is_respected(store):
    def window(store, **options):
        return store.embed(4, **options).settings["counting"]["window"]

    assert (window(store), window(store, window=2), window(store, index="main")) == (8, 2, 5)
    with coocdb.open(window=3) as narrow:
        narrow.add(documents(20))
        assert window(narrow) == 3


def test_an_index_with_the_recipes_counts_saves_the_recount(store, monkeypatch):
    recounted = store.embed(4)
    store.add_index("wide", window=8, weighting="harmonic")
    monkeypatch.delattr("coocdb.queries.plan.counts.recount")
    assert np.allclose(store.embed(4, from_scratch=True).array, recounted.array)


def test_neighbours_share_a_topic(store):
    store.embed(4)
    assert len(store.similar("OIL3")) == 20
    assert all(word.startswith("ship") for word in words_of(store.similar("ship0", limit=11)))
    analogy = store.similar("oil1", "farm1", minus="oil2", limit=5)
    assert all(word.startswith("farm") for word in words_of(analogy))
    assert set(words_of(store.similar("oil1", max_words=2))) == {"the", "of"}


def test_plain_duckdb_reads_the_vectors(store):
    vectors = store.embed(4)
    store.close()
    with duckdb.connect(store.path, read_only=True) as client:
        table = client.sql("FROM vectors")
        assert list(map(str, table.types)) == ["VARCHAR", "FLOAT[4]"]
        assert table.fetchall() == [(word, tuple(vectors[word])) for word in vectors.words]
        ((stale, settings),) = client.sql("SELECT stale, settings FROM vectors_info").fetchall()
    assert (stale, json.loads(settings)) == (False, vectors.settings)


@pytest.mark.parametrize("more", [4, 100])
def test_a_refresh_keeps_the_orientation_and_matches_a_cold_run(store, monkeypatch, more):
    monkeypatch.setattr(svd, "_EXACT_CELLS", 0)
    monkeypatch.setattr(svd, "_ROUNDS_WORK", 0)
    turn, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))
    first = store.embed(4)
    before = store.embed(align_to=coocdb.Vectors(first.array @ turn, first.words))
    store.add([*documents(more, seed=1), "newcomer oil1 oil2 oil3 " * 5])
    after = store.embed(4)
    assert min(cosines(before, after).values()) > 0.98
    cold = store.embed(4, from_scratch=True)
    assert "newcomer" in after
    assert min(cosines(cold.align(after), after).values()) > 0.99


def test_embedding_again_changes_nothing(store):
    first = store.embed(4)
    assert (store.embed(4).array == first.array).all()
    with pytest.warns(Notice, match="cannot be compared"):
        store.embed(3)
    assert store.vectors().dimensions == 3


def test_stale_vectors_say_so(store):
    assert store.info()["vectors"] is None
    store.embed(4)
    assert not store.info()["vectors"]["stale"]
    store.add(["oil1 latecomer"])
    assert store.info()["vectors"]["stale"]
    with pytest.warns(Notice, match="stale"):
        store.similar("oil1")
    store.embed(4)
    store.similar("oil1")


def test_the_store_is_free_during_the_svd_and_a_change_then_makes_vectors_stale(store, monkeypatch):
    def svd_beside_a_writer(*arguments):
        store.add(["oil1 meanwhile"])
        return svd.truncated_svd(*arguments)

    monkeypatch.setattr(embedding, "truncated_svd", svd_beside_a_writer)
    store.embed(4)
    assert store.info()["vectors"]["stale"]


@pytest.mark.parametrize("stopwords", [[], ["zzsecret"]], ids=["counted", "uncounted"])
def test_a_removed_word_is_gone(tmp_path, stopwords):
    with coocdb.open(tmp_path / "s.duckdb", stopwords=stopwords) as store:
        store.add([*documents(60), {"id": "x", "text": "zzsecret oil1 " * 6}])
        store.embed(4, stopwords=[])
        assert "zzsecret" in words_of(store.similar("oil1", limit=99))
        store.remove(["x"])
        assert "zzsecret" not in words_of(store.sql("FROM vectors"))
        with pytest.warns(Notice, match="stale"):
            assert "zzsecret" not in words_of(store.similar("oil1", limit=99))
        store.compact()
        assert "zzsecret" not in words_of(store.sql("FROM _vector"))
        store.remove(where="true")
        with pytest.warns(Notice, match="stale"):
            assert store.vectors().array.shape == (0, 4)


def test_aligned_slices_show_the_word_that_moved(store, tmp_path):
    store.add(documents(200, seed=1, year=2020, chameleon="farm"))
    with coocdb.open(store.path, read_only=True) as reader:
        early = reader.embed(4, where="year = 2000", out=tmp_path / "early.npz")
        late = reader.embed(where="year = 2020", align_to=tmp_path / "early.npz")
        with pytest.raises(coocdb.Error, match="read_only"):
            reader.embed()
    kept = cosines(early, late)
    assert min(kept, key=kept.get) == "chameleon"
    assert store.info()["vectors"] is None


@pytest.mark.parametrize("texts", [["solo"], ["solo", "up down"], ["la la la"]])
def test_tiny_stores_embed(texts):
    with coocdb.open() as store:
        store.add(texts)
        vectors = store.embed()
        assert set(vectors.words) == set(" ".join(texts).split())
        scores = store.similar(texts[0].split()[0])["similarity"].to_pylist()
        assert scores == [0] * (len(vectors) - 1)


def test_the_sample_corpus_embeds_with_no_options():
    with coocdb.open() as store:
        store.add_files([Path(__file__).parents[2] / "docs/sample/news.jsonl"])
        vectors = store.embed()
        assert vectors.dimensions == 100
        assert vectors.settings["min_count"] > 1
        assert len(store.similar("energy")) == 20


def test_wrong_calls_are_explained(store, tmp_path):
    def refused(message, call, *arguments, **options):
        with pytest.raises(coocdb.Error, match=message):
            call(*arguments, **options)

    store.add(["oil1 rarity"])
    store.export(tmp_path / "matrix.npz")
    refused("coocdb embed", store.similar, "oil1")
    refused("at most 51", store.embed, 300)
    refused("no words to embed", store.embed, min_count=10**6)
    refused("`values='ppmi'`", store.embed, smoothing=0.75)
    refused("Did you mean 'dimensions'", store.embed, dimension=3)
    refused("end it with", store.embed, out=tmp_path / "v.txt")
    refused("needs vectors", store.embed, align_to=tmp_path / "matrix.npz")
    refused("`align_to` have 1", store.embed, 2, align_to=coocdb.Vectors([[1]], ["oil1"]))
    assert store.info()["vectors"] is None
    store.embed(4)
    refused("too rare", store.similar, "rarity")
    refused("Did you mean 'chameleon'", store.similar, "oil1", minus="chamelon")


def test_the_commands(store, tmp_path):
    def run(command, *arguments):
        words = [sys.executable, "-m", "coocdb", command, store.path, *arguments]
        return subprocess.run(words, capture_output=True, text=True)

    store.close()
    assert run("embed", "--where", "year = 2000").returncode == 2
    embedded = run("embed", "--dimensions", "4", "--out", tmp_path / "v.npz")
    assert (embedded.returncode, embedded.stdout) == (0, "")
    found = run("similar", "oil1", "farm1", "--minus", "oil2", "--format", "jsonl")
    expected = coocdb.load(tmp_path / "v.npz").similar("oil1", "farm1", minus="oil2")
    assert list(map(json.loads, found.stdout.splitlines())) == expected.to_pylist()


def test_similar_takes_the_selection_options():
    store = coocdb.open()
    store.add([*documents(200), *documents(200, seed=1, year=2020, chameleon="farm")])
    for year, topic in ((2000, "oil"), (2020, "farm")):
        among = [f"{name}0" for name in TOPICS]
        found = words_of(store.similar("chameleon", where=f"year = {year}", words=among))
        assert (found[0], sorted(found)) == (f"{topic}0", sorted(among))
    assert store.info()["vectors"] is None
    store.embed(4)
    assert "the" not in words_of(store.similar("oil1", stopwords="en", limit=99))


@pytest.mark.parametrize(
    "counting",
    [{"index": "narrow"}, {"index": "main"}, {"window": 2}, {"vocabulary": ["oil1", "oil2", "of"]}],
    ids=str,
)
def test_similar_answers_from_the_counts_that_it_is_given(store, counting):
    store.add_index("narrow", window=1)
    default = store.embed().similar("oil1")
    found = store.similar("oil1", **counting)
    assert store.similar("oil1") == default != found
    assert found == store.embed(from_scratch=True, **counting).similar("oil1")
    small = store.embed(3, from_scratch=True, **counting)
    assert small.similar("oil1") == store.similar("oil1", **counting)


def test_similar_follows_an_index_that_is_defined_anew(store):
    store.add_index("other", window=1)
    narrow = store.similar("oil1", index="other")
    store.drop_index("other")
    store.add_index("other", window=3)
    assert narrow != store.similar("oil1", index="other") == store.similar("oil1", window=3)


def test_a_plain_refresh_never_drops_the_earlier_options(store):
    settings = store.embed(4, values="ppmi", shift=2).settings
    store.add(["oil1 oil2"])
    assert store.embed().settings == settings and not store.info()["vectors"]["stale"]
    assert store.embed(4, values="sqrt").settings["values"] == "sqrt"
    settings = store.embed(4, window=1).settings
    with pytest.raises(coocdb.OptionError, match="from_scratch"):
        store.embed()
    assert store.vectors().settings == settings
    assert store.embed(from_scratch=True).settings["counting"] != settings["counting"]
