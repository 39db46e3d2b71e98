"""Sorting, sampling and counting the lines of a concordance."""

import re
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from news_sample import ITEMS, news, store_of
from support import built, examples, rows, tiny_sizes

import coocdb
from coocdb.options.index import TokenOptions
from coocdb.text.spans import token_spans

ITEM = {item["id"]: item for item in ITEMS}


def beside(line, key):
    if key in ("year", "section"):
        return ITEM[line["id"]][key]
    side = line["after"] if key[0] == "R" else line["before"]
    words = re.findall(r"\w+(?:['.,]\w+)*", side.lower())[:: 1 if key[0] == "R" else -1]
    return [*words, "", ""][int(key[1]) - 1]


@pytest.mark.parametrize("sort", ["R1,R2", "L1", "L2,R1", "section,R1,year"])
@pytest.mark.parametrize("word", ["the", "of the"])
def test_lines_are_sorted_by_neighbours_and_fields(word, sort):
    lines = news().kwic(word).to_pylist()
    lines.sort(key=lambda line: [beside(line, key) for key in sort.split(",")])
    assert news().kwic(word, sort=sort).to_pylist() == lines
    assert news().kwic(word, sort=sort.lower(), limit=5).to_pylist() == lines[:5]


def test_the_matches_of_a_pattern_are_sorted_whatever_their_case():
    store = built([{"tokens": ["Oil", "oats", "OAK"]}, "Olives"])
    assert store.kwic("o*|O*", sort="word")["word"].to_pylist()[-2:] == ["Oil", "Olives"]


def test_given_tokens_are_shown_in_the_text_that_they_spell():
    tokens = ["Do", "n't", " ", "sell", "crude oil", ",", "née", "oil", "."]
    texts = ["Don't  sell crude\noil, née oil.", None, "Another text"]
    store = built([{"id": n, "text": text, "tokens": tokens} for n, text in enumerate(texts)])
    spaced = ("Do ", "n't", "   sell")
    lines = [line[1:] for line in rows(store.kwic("n't", width=2))]
    assert lines == [("Do", "n't", "  sell"), spaced, spaced]
    assert rows(store.kwic("crude oil", width=4))[0][2:] == ("crude\noil", ", née oil.")


@pytest.mark.parametrize("typed", ["tin", "crude oil", "ti*|gas"])
@pytest.mark.parametrize("options", [{}, {"near": "rose"}, {"where": "length > 2"}])
def test_the_first_lines_are_found_in_any_stretch_of_the_store(typed, options):
    texts = ["coal fell"] * 20 + ["crude oil rose", "tin rose", "gas and tin rose"] * 50
    store = built(texts)
    every = rows(store.kwic(typed, **options))
    with tiny_sizes():
        assert rows(store.kwic(typed, limit=30, **options)) == every[:30]
        assert rows(store.kwic(typed, **options)) == every
    assert len(every) >= 50


def test_a_sample_is_repeatable_and_even():
    every, sample = rows(news().kwic("the")), rows(news().kwic("the", sample=150))
    assert [line for line in every if line in sample] == sample and len(sample) == 150
    assert {*rows(store_of(ITEMS[::-1]).kwic("the", sample=20))} < {*sample}
    thirds = Counter(every.index(line) * 3 // len(every) for line in sample)
    assert min(thirds.values()) > 35
    assert rows(news().kwic("the", sample=10**6)) == every
    assert {*rows(news().kwic("the", sample=150, sort="R1"))} == {*sample}


def test_fields_are_shown_as_columns(cli):
    lines = news().kwic("oil", show="year,Section", sort="R1")
    assert lines.column_names == ["id", "year", "section", "before", "word", "after"]
    assert all((r[1], r[2]) == (ITEM[r[0]]["year"], ITEM[r[0]]["section"]) for r in rows(lines))
    built([{"id": "a", "text": "oil", "word": "x\x1b", 'the "day"': 3}], "s.duckdb").close()
    shown = cli("kwic s.duckdb oil --show", 'word,the "day"').out
    assert shown == 'id  word_  the "day"  word\na   x\\x1b  3          oil\n'
    for option in ("show", "sort"):
        with pytest.raises(coocdb.OptionError, match=f"`{option}`.*'yaer'.*'year'"):
            news().kwic("oil", **{option: "yaer"})


@pytest.mark.parametrize("more", ["oil", "the", "oil --near prices", "oil --where 'year > 2000'"])
def test_a_table_gives_the_number_of_all_hits(cli, more):
    store_of(ITEMS, "s.duckdb", stopwords="en").close()
    ids = [line[:4] for line in cli(f"kwic s.duckdb {more} --format csv").out.splitlines()[1:]]
    said = cli(f"kwic s.duckdb {more} --sample 2").err + cli(f"kwic s.duckdb {more} --limit 1").err
    assert said == f"{len(ids)} hits in {len({*ids})} documents\n" * 2


PIECES = ["oil", " oil ", "Oil,", " ", "\n", "É", "İ", "石油", "&amp;", "ﬁ", "\xa0", "-", "e\u0301"]


@examples(15)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), max_size=4),
    st.sampled_from([{}, {"tokenizer": "whitespace"}, {"pattern": r"oil|\w \w|\w"}]),
)
def test_lines_are_cut_as_each_text_alone_would_be(texts, options):
    texts, expected = [*texts, "oil"], []
    for text in texts:
        starts, ends = token_spans(text, TokenOptions(**options))
        for at, (start, end) in enumerate(zip(starts, ends, strict=True)):
            left = starts[at - 2] if at > 2 else 0
            right = ends[at + 2] if at + 3 < len(ends) else None
            if text[start:end].lower() == "oil":
                expected.append((text[left:start], text[start:end], text[end:right]))
    store = built(texts, **options)
    with tiny_sizes():
        assert [line[1:] for line in rows(store.kwic("oil", width=2))] == expected


@pytest.mark.parametrize("options", [{}, {"limit": 0}, {"limit": 333}, {"near": "of"}])
def test_streamed_lines_equal_the_table(options, monkeypatch):
    expected = news().kwic("the", show="year", **options)
    monkeypatch.setattr("coocdb.queries.kwic._HITS_AT_A_TIME", 50)
    monkeypatch.setattr("coocdb.storage.tables.documents.BATCH_TOKENS", 3000)
    with news().kwic_batches("the", show="year", **options) as reader:
        batches = list(reader)
    assert pa.Table.from_batches(batches, expected.schema) == expected
    assert all(len(batch) < 300 for batch in batches)
