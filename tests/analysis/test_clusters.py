from collections import Counter

import pytest
from news_sample import ITEMS, SECTION_OF, news, store_of

import coocdb
from coocdb.analysis import clusters
from coocdb.cli import run
from coocdb.errors import Notice
from coocdb.stopwords import stopwords_of


def purity(rows):
    cells = Counter((row["cluster"], SECTION_OF[row["id"]]) for row in rows)
    return sum(count for _, count in cells.most_common(6)) / len(rows)


def test_clusters_are_the_sections_and_are_named_by_content_words():
    rows = news().cluster(6).to_pylist()
    assert [row["id"] for row in rows] == list(SECTION_OF)
    assert purity(rows) > 0.85
    sizes = [size for _, size in sorted(Counter(row["cluster"] for row in rows).items())]
    assert sizes == sorted(sizes, reverse=True)
    names = {word for row in rows for word in row["words"]}
    assert {"wheat", "energy", "bank"} <= names
    assert names.isdisjoint(stopwords_of("en"))
    assert news().cluster(6).to_pylist() == rows


def test_a_rare_word_in_a_few_documents_does_not_name_a_cluster():
    subjects = ["oil gas coal crude fuel well", "wheat corn rye oats barley rice"]
    texts = [subject for subject in subjects for _ in range(20)]
    texts[:6] = [f"{subjects[0]} {'xand ' * 5}"] * 6
    names = store_of(texts).cluster(2)["words"][0].as_py()
    assert set(names) < set(subjects[0].split())


def test_documents_outside_the_sample_get_clusters_too(monkeypatch):
    monkeypatch.setattr(clusters, "_SAMPLE_DOCUMENTS", 150)
    rows = news().cluster(6).to_pylist()
    assert len(rows) == len(ITEMS)
    assert purity(rows) > 0.7


def test_where_picks_the_documents():
    rows = news().cluster(1, where="section = 'space'").to_pylist()
    assert {(row["cluster"], SECTION_OF[row["id"]]) for row in rows} == {(1, "space")}


def test_empty_and_equal_documents():
    store = store_of(["red fox runs", "red fox runs", "blue owl hoots", ""])
    with pytest.warns(Notice) as notices:
        assert store.cluster(3)["cluster"].to_pylist() == [1, 1, 2, None]
    assert "more clusters than 2" in str(notices[0].message)
    assert "in no cluster: 1" in str(notices[1].message)


@pytest.mark.parametrize("options", [{"clusters": 0}, {"clusters": 241}, {"where": "false"}])
def test_impossible_numbers_are_refused(options):
    with pytest.raises(coocdb.Error, match=r"`clusters(=\d+)?`"):
        news().cluster(**options)


def test_a_table_starts_with_the_summary(tmp_path, capfd):
    store_of(ITEMS[:60], path := str(tmp_path / "news.duckdb")).close()
    assert run(["cluster", path, "--clusters", "2"]) == 0
    header, *summary, gap, columns = capfd.readouterr().out.splitlines()[:5]
    assert header.split() == ["cluster", "documents", "words"]
    assert sum(int(line.split()[1]) for line in summary) == 60
    assert (gap, columns.split()) == ("", ["id", "cluster"])


def test_a_large_store_without_vectors_is_clustered(tmp_path, monkeypatch):
    monkeypatch.setattr("coocdb.analysis.word_vectors._QUICK_TOKENS", 100)
    with store_of(ITEMS, tmp_path / "news.duckdb") as store:
        with pytest.warns(Notice, match="coocdb embed"):
            assert purity(store.cluster(6).to_pylist()) > 0.85
        assert store.info()["vectors"] is None
