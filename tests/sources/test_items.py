"""Keywords in a cell, baskets on lines, and sessions."""

import json
import random
from collections import defaultdict
from pathlib import Path

import pytest
from support import rows

import coocdb

pytestmark = pytest.mark.usefixtures("folder")

SESSIONS = {"basket_field": "user", "token_field": "page", "order_field": "at"}


@pytest.fixture
def store():
    with coocdb.open("s.duckdb") as store:
        yield store


def write(name, content):
    Path(name).write_bytes(content.encode())
    return name


def tokens(store):
    return dict(rows(store.sql("SELECT id, list(word ORDER BY position) FROM tokens GROUP BY 1")))


def count(store, word, context):
    found = store.sql("SELECT count FROM counts WHERE word = ? AND context = ?", [word, context])
    return found["count"].to_pylist()


def clicks(*visits):
    return [{"user": "u", "page": page, "at": at} for page, at in visits]


def test_keywords_in_a_cell_are_a_folded_set(store):
    cells = [
        "Machine learning; Soil carbon;",
        "Soil  carbon; machine learning; SOIL CARBON; 2020",
        "",
    ]
    write("a.csv", "Title,Author Keywords\n" + "".join(f"T,{cell}\n" for cell in cells))
    options = {"token_field": "Author Keywords", "separator": ";"}
    assert store.add_files("a.csv", **options).without_text == 1
    assert tokens(store)["a.csv:2"] == ["2020", "machine learning", "soil carbon"]
    assert count(store, "machine learning", "soil carbon") == [2]
    assert store.add_files("a.csv", **options).skipped == 3


def test_keywords_keep_their_case_where_text_does_and_a_text_is_not_counted(store):
    given = [{"id": 1, "tags": ["A | a", "b"], "text": "x"}, {"id": 2, "tags": None, "text": "y"}]
    store.add(given, token_field="tags", separator="|", keep_case=True)
    assert tokens(store) == {"1": ["A", "a", "b"]}


def test_keywords_of_a_basket(store):
    given = [{"by": "ann", "tags": "Oil; gas"}, {"by": "ann", "tags": "oil"}]
    store.add(given, basket_field="by", token_field="tags", separator=";")
    assert tokens(store) == {"ann": ["gas", "oil"]}


@pytest.mark.parametrize("mark", [",", ";", "\t", "::"])
def test_a_basket_on_each_line(store, mark):
    lines = "\ufeffwhole milk,rye bread,\r\nwhole milk,rye bread ,jam,jam\r\n,,\r\njam,,\r\n"
    write("a.csv", lines.replace(",", mark))
    store.add_files("a.csv", input_format="baskets", separator=None if mark == "," else mark)
    assert tokens(store) == {
        "a.csv:1": ["rye bread", "whole milk"],
        "a.csv:2": ["jam", "rye bread", "whole milk"],
        "a.csv:4": ["jam"],
    }
    assert count(store, "whole milk", "rye bread") == [2]


def test_items_of_a_line_may_be_quoted(store):
    store.add_files(write("a.txt", 'tea, "rye, dark",5" nails\n'), input_format="baskets")
    assert tokens(store) == {"a.txt:1": ['5" nails', "rye, dark", "tea"]}
    with pytest.raises(coocdb.InputError, match=r"b\.txt:1: the quotes"):
        store.add_files(write("b.txt", 'tea,"rye\ndark"\n'), input_format="baskets")


@pytest.mark.parametrize(("content", "mark"), [("a\na;b\n", ";"), ("1 2 3 \n4 5 \n", " ")])
def test_lines_without_commas_ask_for_the_separator(store, content, mark):
    with pytest.raises(coocdb.InputError, match=f"separator.? '{mark}'"):
        store.add_files(write("a.dat", content), input_format="baskets")


def test_sets_are_refused_by_a_store_that_counts_in_a_window(store):
    store.add(["a text"])
    with pytest.raises(coocdb.OptionError, match="no order"):
        store.add([{"tags": "a;b"}], token_field="tags", separator=";")


def test_sessions_keep_order_and_repeats(store, monkeypatch):
    monkeypatch.setattr("coocdb.sources.baskets.BATCH_ROWS", 20)
    generator = random.Random(4)
    given = [
        (generator.choice("uvwxy"), generator.choice("abc"), generator.randrange(30))
        for _ in range(200)
    ]
    write("a.csv", "user,page,At\n" + "".join("{},{},{}\n".format(*row) for row in given))
    store.add_files("a.csv", **SESSIONS, window=1, direction="right")
    expected, last = defaultdict(list), {}
    for user, page, last[user] in sorted(given, key=lambda row: row[2]):
        expected[user].append(page)
    assert tokens(store) == expected
    assert dict(rows(store.sql('SELECT id, "at" FROM documents'))) == last
    assert count(store, "a", "b") == [sum("".join(each).count("ab") for each in expected.values())]


@pytest.mark.parametrize(
    ("earlier", "later", "options"),
    [
        ("9", "10", {}),
        (2**60, 2**60 + 1, {}),
        (-0.5, 0.25, {}),
        ("9,5", "10", {}),
        ("9:05 AM", "13:00", {}),
        ("2024-01-01T12:00:00+02:00", "2024-01-01T11:00:00Z", {}),
        ("2024-01-01", "2024-01-01 00:00:01", {}),
        ("31/01/2024", "01/02/2024", {}),
        ("12/31/2023 9:05", "1/2/2024 8:00", {}),
        ("02/01/2024", "01/02/2024", {"day_first": True}),
        ("01/02/2024", "02/01/2024", {"month_first": True}),
    ],
)
def test_order_goes_by_meaning(store, earlier, later, options):
    store.add(clicks(("b", later), ("a", earlier)), **SESSIONS, **options)
    assert tokens(store) == {"u": ["a", "b"]}
    assert json.loads(store.sql("SELECT fields FROM documents")[0][0].as_py()) == {"at": later}


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_decimal_comma_in_the_column_orders_its_thousands(store, delimiter):
    text = "user|page|at\nu|c|1.250\nu|a|9,5\nu|b|30\n".replace("|", delimiter)
    other = write("b.jsonl", '{"user":"v","page":"a","at":1.250}\n{"user":"v","page":"b","at":2}')
    fractions = write("c.csv", "user,page,at\nw,b,2\nw,a,1.250\n")
    store.add_files([write("a.csv", text), other, fractions], **SESSIONS)
    assert tokens(store) == {"u": ["a", "b", "c"], "v": ["a", "b"], "w": ["a", "b"]}
    assert dict(rows(store.sql('SELECT id, "at" FROM documents'))) == {"u": 1250, "v": 2, "w": 2}


def test_thousands_between_semicolons_need_a_decimal_mark(store):
    with pytest.raises(coocdb.InputError, match=r"holds 1\.250.*decimal.mark"):
        store.add_files(write("a.csv", "user;page;at\nu;b;1.250\nu;a;30\n"), **SESSIONS)
    store.add_files(write("b.csv", "user;page;at\nu;b;1.25\nu;a;1.125\n"), **SESSIONS)
    assert tokens(store) == {"u": ["a", "b"]}


def test_extending_reads_thousands_with_the_decimal_mark(store):
    def add(page, at, **options):
        path = write(f"{page}.csv", f"user;page;at\nu;{page};{at}\n")
        store.add_files(path, **SESSIONS, decimal_mark="comma", **options)

    add("a", "900")
    add("b", "1.250", extend=True)
    with pytest.raises(coocdb.InputError, match=r"stored up to at = 1\.250"):
        add("c", "950", extend=True)
    assert tokens(store) == {"u": ["a", "b"]}


def test_no_row_overrules_an_option_for_the_order(store):
    with pytest.raises(coocdb.InputError, match="item 1: 'at' is '13/04/2024'"):
        store.add(clicks(("a", "13/04/2024")), **SESSIONS, month_first=True)


@pytest.mark.parametrize(
    ("value", "message"),
    [(None, "item 2: 'at' is empty"), ("soon", "item 2: .*number"), ("01/02/2024", "day.first")],
)
def test_an_order_in_doubt_is_refused(store, value, message):
    with pytest.raises(coocdb.InputError, match=message):
        store.add(clicks(("a", "2024-01-15"), ("b", value)), **SESSIONS)


def test_a_session_is_extended_by_later_rows_only(store):
    store.add(clicks(("b", 1), ("a", 2)), **SESSIONS)
    later = clicks(("a", 4), ("b", 2))
    assert store.add(later, **SESSIONS, extend=True).replaced == 1
    assert store.add(later, **SESSIONS, extend=True).skipped == 1
    with pytest.raises(coocdb.InputError, match="'u' is stored up to at = 4"):
        store.add(clicks(("c", 3), ("c", 5)), **SESSIONS, extend=True)
    assert tokens(store) == {"u": ["b", "a", "b", "a"]}
    assert store.check()


@pytest.mark.parametrize(
    "options",
    [
        {"separator": ";"},
        {"separator": "", "token_field": "page"},
        {"order_field": "at"},
        {**SESSIONS, "separator": ";"},
        {"input_format": "baskets", "token_field": "page"},
        {"input_format": "baskets", "extend": True},
    ],
)
def test_options_that_make_no_sense(store, options):
    with pytest.raises(coocdb.OptionError):
        store.add_files(write("a.csv", "user,page,at\nu,a,1"), **options)


def test_a_new_index_pairs_all_of_a_cells_keywords(store):
    cells = [{"keywords": None}, {"keywords": "a; b; c; d; e; f; g; h"}]
    store.add(cells, token_field="keywords", separator=";")
    store.add_index("stems", stem="en")
    store.add_index("near", window=1)
    store.add_index("main", replace=True, synonyms={"z": ["h"]})
    assert [len(store.pairs(index=name)) for name in ("stems", "near", "main")] == [28, 7, 28]
    text = coocdb.open(context="document")
    text.add_index("early")
    text.add(["a b c d e f g h"])
    text.add_index("plain")
    assert [len(text.pairs(index=name)) for name in ("early", "plain")] == [25, 25]


def test_keywords_that_look_like_function_words_are_plotted(store):
    def named(store):
        return {word for words in store.topics(1)["words"].to_pylist() for word in words}

    cells = ["R; IT; mining", "R; May; statistics", "IT; May; networks; coal"]
    store.add([{"keywords": cell} for cell in cells], token_field="keywords", separator=";")
    assert {"r", "it", "may"} <= set(map(str.lower, named(store)))
    tokenised = coocdb.open(context="document")
    tokenised.add([["the", "price", "of", "the", "oil"], ["the", "coal", "in", "the", "mine"]])
    assert "the" not in named(tokenised)
