"""pairs for each word and in order of word, given pairs, and the views in both their states."""

import pandas
import polars
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Counts
from support import (
    TAGGED,
    WORDS,
    assert_index,
    assert_scores,
    built,
    cells,
    close_to,
    corpus,
    counting_options,
    examples,
    rows,
)

import coocdb

DOCUMENTS = corpus(30, seed=2)


@pytest.fixture(scope="module")
def store():
    store = built(DOCUMENTS[:20])
    store.add(each.record() for each in DOCUMENTS[20:])
    return store


def pairs_of(table):
    return rows(table.select(["word", "context"]))


@examples(6)
@given(counting_options)
def test_views_and_scores_are_exact_with_and_without_a_delta(options):
    asked = [(word, context) for word in [*WORDS, "unseen"] for context in WORDS]
    store = built([TAGGED, *DOCUMENTS[:8]], **options)

    def assert_exact(documents):
        counts = Counts(documents, **options)
        assert_index(store, counts)
        associations, scored = store.sql("FROM associations"), store.score(asked)
        assert_scores(associations, counts)
        assert (pairs_of(scored), scored.schema) == (asked, associations.schema)
        seen = scored.filter([bool(counts.cells[pair]) for pair in asked])
        assert sorted(rows(seen)) == sorted(rows(associations))
        assert {row[2:] for row in set(rows(scored)) - set(rows(seen))} == {(0, *[None] * 13)}

    assert_exact([TAGGED, *DOCUMENTS[:8]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coocdb.storage.tables.catalog._LARGEST_UPSERTED_BASE", 0)
        store.remove([each.id for each in DOCUMENTS[:6]])
        store.add([DOCUMENTS[9].record()])
    assert_exact(left := [TAGGED, *DOCUMENTS[6:8], DOCUMENTS[9]])
    store.compact()
    assert_exact(left)


def test_the_views_sum_nothing_unless_a_change_is_pending(monkeypatch):
    def sums():
        return "GROUP_BY" in str(store.sql("EXPLAIN (FORMAT json) FROM associations").to_pylist())

    store = built(DOCUMENTS[:5])
    assert not sums()
    store.add(["owl bee"])
    assert not sums()
    monkeypatch.setattr("coocdb.storage.tables.catalog._LARGEST_UPSERTED_BASE", 0)
    store.add(["owl bee cow"])
    assert sums()
    store.compact()
    assert not sums()


@pytest.mark.parametrize("by", ["count", "pmi", "confidence"])
@pytest.mark.parametrize(
    "options", [{}, {"direction": "left", "max_words": 5}, {"min_pair_count": 30}]
)
def test_each_word_has_the_top_of_its_collocates(store, by, options):
    words = store.matrix(max_words=options.get("max_words")).words
    for most in (2, 5000):
        expected = [store.collocates(word, by=by, limit=most, **options) for word in words]
        assert rows(store.pairs(per_word=most, by=by, **options)) == rows(
            pa.concat_tables(expected)
        )


@given(by=st.sampled_from(["count", "confidence"]), year=st.integers(2000, 2002))
@examples(4)
def test_pairs_in_order_of_word(store, by, year):
    counts = Counts(each for each in DOCUMENTS if each.year == year)
    table = store.pairs(order="word", by=by, where=f"year = {year}")
    assert sorted(pairs_of(table)) == sorted((w, c) for w, c in counts.cells if w <= c)
    assert_scores(table, counts)
    assert table[by].to_pylist() == sorted(table[by].to_pylist(), reverse=True)
    words = store.pairs(order="word", per_word=1)["word"].to_pylist()
    assert words == sorted(WORDS)


def test_score_takes_pairs_in_any_form(store):
    asked = [("OWL", "bee"), ("owl", "owl"), ("007", "NA"), ("owl", "bee")]
    expected = store.score(asked)
    counts = Counts(DOCUMENTS).cells
    first, own = counts["owl", "bee"], counts["owl", "owl"]
    assert expected["count"].to_pylist() == [first, own, 0, first]
    words, contexts = map(list, zip(*asked, strict=True))
    for form in (
        iter(asked),
        [{"word": word, "context": context} for word, context in asked],
        pa.table({"context": contexts, "n": range(4), "word": words}),
        pandas.DataFrame(asked),
        pandas.DataFrame(asked, index=[7, 2, 5, 1]),
        pandas.DataFrame(asked, columns=["word", "other"]).set_index("word"),
        polars.DataFrame({"a": words, "b": contexts}),
        pa.table({"context": contexts, "node": words}),
        pa.table({"partner": contexts, "word": words}),
        pa.table([words, contexts], ["term", "term"]),
    ):
        assert store.score(form) == expected
    assert store.score([]) == expected.slice(0, 0)
    sliced = store.score(asked[:1], where="year = 2001", window=2)
    assert_scores(sliced, Counts((d for d in DOCUMENTS if d.year == 2001), window=2))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", "word,context\nowl,bee\n007,NA\nowl,bee\n"),
        ("p.csv", "\ufeffContext; Word;n\r\nbee; Owl ;1\r\nNA;007;2\r\n\r\nbee;owl;3"),
        ("p.txt", "word\tcontext\nowl\tbee\n007\tNA\nowl\tbee\n"),
        (
            "p.jsonl",
            '{"word":"owl","context":"bee"}\n{"word":"007","context":"NA"}\n{"word":"owl","context":"bee"}',
        ),
    ],
)
def test_score_reads_a_file(store, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert store.score(tmp_path / name) == store.score(
        [("owl", "bee"), ("007", "NA"), ("owl", "bee")]
    )


def test_score_refuses_what_is_no_list_of_pairs(store, tmp_path):
    (tmp_path / "bare.csv").write_text("owl,bee\ncow,elk\n")
    (tmp_path / "short.csv").write_text("word,context\nowl,bee\ncow,\n")
    for bad, message in [
        (["ow"], "pair 1 is not"),
        ([("owl", "bee"), ("owl",)], "pair 2 is not"),
        ([("owl", None)], "each word of a pair"),
        (7, "takes pairs"),
        (pa.table({"a": ["x"], "b": ["y"], "c": ["z"]}), "'word' and 'context'"),
        (tmp_path / "bare.csv", "needs a header"),
        (tmp_path / "short.csv", "short.csv: pair 2 lacks"),
        (tmp_path / "absent.csv", "absent.csv"),
    ]:
        with pytest.raises(coocdb.Error, match=message):
            store.score(bad)


@pytest.mark.parametrize("values", ["count", "binary", "ppmi", "logdice"])
@pytest.mark.parametrize("options", [{}, {"include_self": True}, {"weighting": "harmonic"}])
def test_a_matrix_hides_rare_pairs_and_changes_no_other(store, values, options):
    counts, whole = cells(store.matrix(**options)), cells(store.matrix(values=values, **options))
    least = sorted(counts.values())[len(counts) // 2]
    kept = {pair: value for pair, value in whole.items() if counts[pair] >= least}
    assert 0 < len(kept) < len(whole)
    assert cells(store.matrix(values=values, min_pair_count=least, **options)) == close_to(kept)


def test_sql_joins_the_callers_tables(store):
    words = {"word": ["owl", "elk", "unseen"]}
    query = (
        "SELECT word, sum(count)::INT FROM counts JOIN mine USING (word) GROUP BY ALL ORDER BY ALL"
    )
    sums = Counts(DOCUMENTS).rows
    for table in (pa.table(words), pandas.DataFrame(words), polars.DataFrame(words).lazy()):
        found = store.sql(query, tables={"mine": table})
        assert rows(found) == [("elk", sums["elk"]), ("owl", sums["owl"])]
    shuffled = pandas.DataFrame(words).iloc[[2, 0, 1]]
    for frame in (shuffled, shuffled.set_index("word"), shuffled.set_index("word", drop=False)):
        assert store.sql("FROM mine", tables={"mine": frame}).to_pydict() == shuffled.to_dict(
            "list"
        )
    odd = 'a "b"; --'
    twice = 'SELECT count(*) FROM "a ""b""; --" AS x, "a ""b""; --" AS y'
    with store.transaction():
        assert rows(store.sql(twice, tables={odd: pa.table(words)})) == [(9,)]
        with pytest.raises(coocdb.Error, match="does not exist"):
            store.sql(twice)
    for tables in ({"Counts": pa.table(words)}, {"_x": pa.table(words)}, {"x": [1]}, [1]):
        with pytest.raises(coocdb.Error, match="tables"):
            store.sql("SELECT 1", tables=tables)
