from concurrent.futures import ThreadPoolExecutor

import pytest
from news_sample import ITEMS, SECTION_OF, news, store_of

import coocdb
from coocdb.analysis import document_space, related, word_vectors
from coocdb.cli import run
from coocdb.errors import Notice

LATE = {"id": "late", "text": "Wheat and barley from the harvest filled the grain silos."}


def ids(rows):
    return rows["id"].to_pylist()


@pytest.fixture
def store():
    store = store_of(ITEMS)
    store.embed(30)
    return store


def test_the_nearest_documents_share_a_subject():
    asked = ITEMS[::11]
    found = [(item, id) for item in asked for id in ids(news().related(id=item["id"], limit=3))]
    assert sum(SECTION_OF[id] == item["section"] for item, id in found) > 0.85 * len(found)
    assert all(id != item["id"] for item, id in found)


def test_twenty_rows_come_by_falling_similarity():
    rows = news().related(text=ITEMS[7]["text"].upper())
    scores = rows["similarity"].to_pylist()
    assert rows.column_names == ["id", "similarity"]
    assert (len(rows), ids(rows)[0], scores[0]) == (20, ITEMS[7]["id"], pytest.approx(1, abs=1e-5))
    assert scores == sorted(scores, reverse=True)
    assert len(news().related(text="oil", limit=0)) == 0


@pytest.mark.parametrize("axes", [2, 16])
def test_skipping_hopeless_documents_changes_no_answer(store, monkeypatch, axes):
    monkeypatch.setattr(document_space, "_MAIN_AXES", axes)
    monkeypatch.setattr(document_space, "BATCH_TOKENS", 3000)
    monkeypatch.setattr(related, "_FIRST_CANDIDATES", 1)
    for item in ITEMS[::30]:
        everything = store.related(id=item["id"], limit=len(ITEMS))
        assert len(everything) == len(ITEMS) - 1
        assert store.related(id=item["id"], limit=5) == everything[:5]


def test_a_document_is_found_without_a_word_in_common():
    rows = news().related(text="goalkeeper", where="text NOT LIKE '%goalkeeper%'", limit=3)
    assert {SECTION_OF[id] for id in ids(rows)} == {"football"}


def test_where_only_filters():
    everything = news().related(id="n001", limit=1000).to_pylist()
    in_space = news().related(id="n001", limit=1000, where="section = 'space'").to_pylist()
    assert in_space == [row for row in everything if SECTION_OF[row["id"]] == "space"]
    assert len(news().related(id="n001", where="false")) == 0


def test_answers_follow_every_change(store):
    assert "late" not in ids(store.related(text="grain silos"))
    store.add([LATE, {"id": "new word", "text": "Quagga"}])
    assert "late" in ids(store.related(text="grain silos", limit=3))
    assert ids(store.related(text="quagga", limit=1)) == ["new word"]
    store.remove(["late"])
    assert "late" not in ids(store.related(text="grain silos", limit=1000))


def test_an_undone_transaction_leaves_no_trace(store):
    with pytest.raises(ZeroDivisionError), store.transaction():
        store.add([LATE])
        assert "late" in ids(store.related(text="grain silos"))
        raise ZeroDivisionError
    store.add(
        [{"id": "other", "text": "The rocket and the crew of astronauts reached Mars orbit."}]
    )
    assert not {"late", "other"} & set(ids(store.related(text="grain silos", limit=5)))


@pytest.mark.parametrize("share", [0, 3e-5])
def test_answers_are_the_same_where_little_can_be_cached(store, monkeypatch, share):
    ask = {"id": "n010", "where": "year % 3 = 0"}
    expected = store.related(**ask).to_pydict()
    monkeypatch.setattr(related, "_CACHE_SHARE", share)
    monkeypatch.setattr(document_space, "BATCH_TOKENS", 1000)
    for _ in range(2):
        found = store.related(**ask, memory="1GB").to_pydict()
        assert found["id"] == expected["id"]
        assert found["similarity"] == pytest.approx(expected["similarity"], abs=1e-5)


def test_a_search_is_not_misled_by_what_another_caches_meanwhile(store, monkeypatch):
    monkeypatch.setattr(document_space, "BATCH_TOKENS", 1000)
    ask = {"id": "n010", "limit": len(ITEMS)}
    expected = store.related(**ask, memory="1GB")  # which is cached apart from what follows
    with ThreadPoolExecutor(1) as pool:
        visit = related._SearchableDocuments.visit

        def interrupted(placed, scope):
            monkeypatch.setattr(related._SearchableDocuments, "visit", visit)
            groups = visit(placed, scope)
            yield next(groups)
            pool.submit(store.related, text="oil", where="id = 'n050'").result()
            yield from groups

        monkeypatch.setattr(related._SearchableDocuments, "visit", interrupted)
        assert store.related(**ask) == expected


def test_only_a_small_store_does_without_embed(tmp_path, monkeypatch):
    with store_of(ITEMS[:40], tmp_path / "news.duckdb") as store:
        with pytest.warns(Notice, match="coocdb embed"):
            assert SECTION_OF[ids(store.related(text="wheat"))[0]] == "farming"
        assert store.info()["vectors"] is None
        monkeypatch.setattr(word_vectors, "_QUICK_TOKENS", 100)
        with pytest.raises(coocdb.Error, match="coocdb embed"):
            store.related(text="wheat")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`id` or `text`"),
        ({"id": "n001", "text": "oil"}, "`id` or `text`"),
        ({"id": 7}, "has the id '7'"),
        ({"text": "zzz ?"}, "no word that is counted"),
        ({"text": ""}, "no word that is counted"),
        ({"text": "the", "stopwords": "en"}, "no word that is counted"),
        ({"text": "oil", "where": "colour = 1"}, "colour"),
    ],
)
def test_bad_questions_are_refused(options, message):
    with pytest.raises(coocdb.Error, match=message):
        news().related(**options)


def test_the_commands_print_rows(tmp_path, capfd):
    path = str(tmp_path / "news.duckdb")
    with store_of(ITEMS, path) as store:
        store.embed(30)
    assert run(["related", path, "--text", "wheat harvest", "--limit", "2"]) == 0
    header, *rows = capfd.readouterr().out.splitlines()
    assert (header.split(), len(rows)) == (["id", "similarity", "text"], 2)
    assert run(["cluster", path, "--clusters", "3"]) == 0
    assert capfd.readouterr().out.splitlines()[3].split()[0] == "3"  # the last of the summary
    assert run(["cluster", path, "--clusters", "3", "--format", "csv"]) == 0
    assert len(capfd.readouterr().out.splitlines()) == 1 + len(ITEMS)
    assert run(["topics", path, "--topics", "4", "--format", "jsonl"]) == 0
    assert len(capfd.readouterr().out.splitlines()) == 4
    assert run(["related", path]) == 2


def test_whatever_uses_stale_vectors_says_so(store):
    store.add([LATE])
    for call in (lambda: store.related(text="oil"), store.cluster, lambda: store.plot("words")):
        with pytest.warns(Notice, match="stale"):
            call()
