"""A document is counted out just as it was counted in, whatever a library answers by then."""

import re
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import duckdb
import pytest
from clusters import cluster_of_threads
from in_parts import built_in_parts
from support import built, rows

import coocdb
from coocdb.text import entries, segments

TEXTS = {
    "a": "Oil prices rose, gas fell. Oil. Prices fell\n\nGas rose, oil prices fell.",
    "b": "Gas, oil, prices. Gas rose.\n\nOil fell.",
    "c": "Prices rose. Oil, prices and gas fell.",
    "d": "",
}
pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")


def records(ids):
    return [{"id": id, "text": TEXTS[id]} for id in ids]


def counts(store, index="main"):
    return Counter({(a, b): count for a, b, count in rows(store.sql(f"FROM {index}.counts"))})


@contextmanager
def later_splitter():
    """Sentences end at commas and no longer at full stops, and paragraphs end at commas too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sentencex.segment", lambda _, text: re.split("(?<=,)", text))
        patch.setattr(segments, "_PARAGRAPH_START", re.compile(","))
        yield


@pytest.mark.parametrize(
    ("options", "is_added_later", "build"),
    [
        ({"boundary": "sentence"}, False, built),
        ({"context": "sentence"}, True, built),
        ({"context": "paragraph"}, False, built),
        ({"phrases": ["oil prices"]}, False, built),
        ({"synonyms": {"cost": ["oil prices"]}}, True, built),
        ({"boundary": "sentence"}, True, built_in_parts),
    ],
)
def test_a_removal_is_exact_under_another_splitter(folder, options, is_added_later, build):
    store = build(records("abcd"), Path("s.duckdb"), **({} if is_added_later else options))
    index, expected = "main", counts(built(records("c"), **options))
    if is_added_later:
        store.update("b", set={"year": 1999})
        store.remove("d")
        store.add_index(index := "later", **options)
        assert rows(store.sql("SELECT id FROM documents WHERE year = 1999")) == [("b",)]
    with later_splitter():
        assert counts(built(records("abc"), **options)) != counts(store, index)
        stores = [store]
        if build is built_in_parts:  # this copy takes the documents out of their parts
            store.compact(to="copy.duckdb")
            stores.append(coocdb.open("copy.duckdb"))
        for each in stores:
            assert each.check().problems == []
            each.remove(["a", "b"])
            assert counts(each, index) == expected


def test_old_and_new_documents_keep_their_own_sentences():
    store = built(records("ab"), boundary="sentence", window=1)
    with later_splitter():
        store.add(records("c"))
        store.remove("a")
    sentences = ["gas oil prices", "gas rose", "oil fell", "prices rose oil", "prices and gas fell"]
    pairs = Counter(pair for each in sentences for pair in pairwise(each.split()))
    assert counts(store) == pairs + Counter({(b, a): count for (a, b), count in pairs.items()})
    assert store.check().problems == []


@pytest.mark.parametrize("theirs", [{"boundary": "sentence"}, {}])
def test_a_merge_is_exact_under_another_splitter(theirs):
    ours = built(records("ab"), boundary="sentence")
    expected = counts(ours)
    with later_splitter():
        other = built(records("bc"), **theirs)
    ours.merge(other)
    assert ours.check().problems == []
    with later_splitter():
        ours.remove("c")
    assert counts(ours) == expected


def test_a_cluster_counts_out_by_the_stored_sentences(folder):
    with cluster_of_threads() as client, coocdb.open("s.duckdb", boundary="sentence") as store:
        store.add(records("abc"), scheduler=client)
        store.add_index("paragraphs", context="paragraph", scheduler=client)
        with later_splitter():
            emptied = [{"id": id, "text": ""} for id in "ab"]
            store.add(emptied, replace=True, scheduler=client)
        assert counts(store) == counts(built(records("c"), boundary="sentence"))
        assert counts(store, "paragraphs") == counts(built(records("c"), context="paragraph"))


def test_questions_go_by_the_stored_sentences():
    store = built(records("abc"), context="sentence")

    def answers():
        window = store.collocates("oil", context="window", boundary="sentence")
        return rows(window), rows(store.words(size=2)), rows(store.kwic("oil prices"))

    before = answers()
    with later_splitter():
        assert answers() == before


def test_ends_stay_within_the_tokens_that_an_earlier_tokenizer_found(folder):
    built([{"id": "a", "text": "Oil rose."}, *records("c")], "s.duckdb").close()
    with duckdb.connect("s.duckdb") as client:  # as if most of this text had given no tokens
        client.execute("UPDATE _document_row SET text = 'Oil rose by far. Gas.' WHERE id = 'a'")
    with coocdb.open("s.duckdb") as store:
        store.add_index("sentences", context="sentence")
        store.remove("a")
        assert counts(store, "sentences") == counts(built(records("c"), context="sentence"))


@contextmanager
def later_folding():
    """Listed words are no longer put in lower case."""
    entries.single_tokens.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(entries, "spellings", lambda word, _: [word])
        yield
    entries.single_tokens.cache_clear()


@pytest.mark.parametrize(
    "options", [{"stopwords": ["Gas"]}, {"vocabulary": ["Oil", "rose", "gas"]}]
)
def test_a_list_stands_for_the_same_tokens_under_other_unicode_tables(options):
    store, expected = built(records("ac"), **options), counts(built(records("c"), **options))
    with later_folding():
        store.merge(built(records("b"), **options))
        assert store.check().problems == []
        store.remove(["a", "b"])
    assert counts(store) == expected
