"""Which documents an add skips, refuses or replaces, and which a remove takes."""

import warnings
from pathlib import Path

import pytest
from support import built, cells, column, ids, rows, tiny_sizes, views

import coocdb
from coocdb import Report

A, B = {"id": "a", "text": "owl bee", "year": 1}, {"id": "b", "text": "bee cow", "year": 2}
BASKETS = {"basket_field": "order", "token_field": "item"}


@pytest.fixture
def store():
    return built([A, B])


def test_the_same_content_is_skipped(store):
    reordered = dict(reversed(A.items()))
    assert store.add([reordered, B, A | {"id": "c"}]) == Report(added=1, skipped=2)
    assert store.matrix()["owl", "bee"] == 2


@pytest.mark.parametrize("change", [{"text": "Owl bee"}, {"year": 3}, {"note": "new"}])
def test_other_content_is_refused_until_replaced(store, change):
    with pytest.raises(coocdb.Error, match=r"'a'.*`replace`.*`id_prefix`"):
        store.add([{"id": "c", "text": "elk"}, A | change])
    assert ids(store) == ["a", "b"]
    assert store.add([A | change, B], replace=True) == Report(replaced=1, skipped=1)
    assert views(store) == views(built([A | change, B]))


def test_id_prefix(store):
    assert store.add([A | {"year": 3}], id_prefix="x/").added == 1
    assert ids(store) == ["a", "b", "x/a"]


@pytest.mark.parametrize("tiny", [False, True], ids=["one batch", "several"])
@pytest.mark.parametrize("id", ["a", "new"])
def test_one_id_twice_in_a_call(store, tiny, id):
    first, between = A | {"id": id}, [B, B | {"id": "c"}]
    with tiny_sizes(tiny):
        for replace in (False, True):
            with pytest.raises(coocdb.Error, match=f"'{id}'"):
                store.add([first, *between, first | {"text": "elk"}], replace=replace)
        store.add([first, *between, first])
    assert ids(store) == sorted({"a", "b", "c", id})
    assert store.matrix()["owl", "bee"] == len({"a", id})


def test_a_repeated_call_without_ids_is_counted_again_with_a_warning(store):
    with warnings.catch_warnings(action="error"):
        store.add(["elk yak", "yak gnu"])
        store.add(["elk yak"])
    with pytest.warns(coocdb.Notice, match="earlier call"):
        assert store.add(["elk yak", "yak gnu"]).added == 2
    assert store.matrix()["elk", "yak"] == 3


def test_a_log_that_grows_and_then_shrinks(folder):
    log, store = folder / "log.txt", coocdb.open("s.duckdb")
    (folder / "other.txt").write_text("elk yak\n")
    log.write_text("owl bee\n\nbee cow\n")
    store.add_files(["log.txt", "other.txt"], split="lines")
    store.add_files(log, split="lines", id_prefix="copy/")
    log.write_text("owl bee\n\nbee cow\ncow gnu\n")
    assert store.add_files(log, split="lines") == Report(added=1, skipped=2)

    log.write_text("owl elk\n")
    with pytest.raises(coocdb.Error, match=r"log\.txt:1"):
        store.add_files(log, split="lines")
    assert store.add_files(log, split="lines", replace=True) == Report(replaced=1, removed=2)
    log.write_text("")
    assert store.add_files(log, split="lines", replace=True) == Report(removed=1)
    assert ids(store) == ["copy/log.txt:1", "copy/log.txt:3", "other.txt:1"]
    assert store.check().problems == []


def test_replace_keeps_documents_that_have_their_own_ids(folder):
    store = coocdb.open("s.duckdb")
    for id in "ab":
        Path("today.jsonl").write_text(f'{{"id": "{id}", "text": "owl"}}')
        store.add_files("today.jsonl", replace=True)
    assert ids(store) == ["a", "b"]


def test_a_file_has_one_id_from_any_directory(folder, monkeypatch):
    Path("texts").mkdir()
    Path("texts/a.txt").write_text("owl bee")
    store = coocdb.open("s.duckdb")
    store.add_files(".")
    monkeypatch.chdir("texts")
    assert store.add_files("a.txt") == Report(skipped=1)
    assert rows(store.sql("SELECT id, source FROM documents")) == [("texts/a.txt",) * 2]


def test_set_and_where_on_the_command_line(cli):
    Path("in.csv").write_text("id,text,year\na,owl bee,1999\nb,elk yak,2001\nc,yak,\n")
    added = cli("add s.duckdb in.csv --where 'year > 2000' --set batch=7 --set day=2024-05-01")
    assert added.out == "added 1, skipped 0, replaced 0, removed 0\n"
    store = coocdb.open("s.duckdb")
    assert rows(store.sql("SELECT id, batch + 1, month(day) FROM documents")) == [("b", 8, 5)]
    assert column(store, "SELECT word FROM vocabulary") == ["elk", "yak"]


def test_add_where_sees_lengths_and_fields_that_some_batches_lack():
    documents = [{"id": str(n), "text": "owl " * n} for n in range(5)]
    store = coocdb.open()
    with tiny_sizes():
        store.add([*documents, A, B], where="length > 3 OR year = 2")
    assert ids(store) == ["4", "b"]
    with pytest.raises(coocdb.Error, match="yaer"):
        store.add([A], where="yaer = 1")


def test_baskets_are_sets_that_can_be_extended():
    def orders(*entries):
        return [{"order": entry[0], "item": entry[1:]} for entry in entries]

    store = coocdb.open()
    assert store.add(orders("1tea", "2tea", "1Jam", "1tea"), **BASKETS).added == 2
    assert cells(store.matrix()) == {("tea", "Jam"): 1, ("Jam", "tea"): 1}
    assert store.add(orders("1Jam", "1tea"), **BASKETS) == Report(skipped=1)
    with pytest.raises(coocdb.Error, match="`extend`"):
        store.add(orders("1egg"), **BASKETS)
    for _ in range(2):
        store.add(orders("1egg", "2Jam", "3egg", "1tea"), extend=True, **BASKETS)
    whole = coocdb.open()
    whole.add(orders("1tea", "1Jam", "1egg", "2Jam", "2tea", "3egg"), **BASKETS)
    assert views(store) == views(whole)
    with pytest.raises(coocdb.Error, match="`context='document'`"):
        built([A]).add(orders("1tea"), **BASKETS)


def test_removed_words_and_pairs_vanish(store):
    assert store.remove(["a", "a"]) == Report(removed=1)
    assert views(store) == views(built([B]))
    with pytest.raises(coocdb.UnknownWordError):
        store.collocates("owl")
    store.remove(where="true")
    assert not any(views(store).values())
    assert store.add([A]).added == store.matrix()["owl", "bee"] == 1


def test_remove_on_the_command_line(cli):
    store = built([A, B], "s.duckdb")
    assert "'nobody'" in cli("remove s.duckdb a nobody", status=1).err
    assert cli("remove s.duckdb --where 'year > 1' --dry-run").out == "b\n"
    cli("remove s.duckdb", status=2)
    assert ids(store) == ["a", "b"]
    assert cli("remove s.duckdb a nobody --missing-ok").out == "removed 1\n"
    assert ids(store) == ["b"]


def test_a_rolling_window_of_days():
    store = built([{"id": day, "text": "owl", "day": f"2024-05-{day:02}"} for day in (1, 9, 20)])
    assert store.remove(where="day < DATE '2024-05-20' - INTERVAL 15 DAY").removed == 1
    assert store.remove([]).removed == 0
    assert store.remove(9).removed == 1
    assert ids(store) == ["20"]


def test_sync_does_not_overwrite_a_merged_namesake(folder):
    Path("theirs").mkdir()
    Path("theirs/1.txt").write_text("by Alice")
    Path("1.txt").write_text("by Bob")
    store, theirs = coocdb.open("s.duckdb"), coocdb.open("theirs/s.duckdb")
    theirs.add_files("theirs/1.txt")
    store.merge(theirs)
    with pytest.raises(coocdb.InputError, match=r"'1\.txt' is already stored.*came by `merge`"):
        store.add_files("1.txt", sync=True)
    assert store.add_files("1.txt", sync=True, replace=True) == coocdb.Report(replaced=1)


def test_an_id_in_two_files_belongs_to_the_last_or_is_refused_with_both(folder):
    for name, text in (("a", "owl"), ("b", "owl"), ("c", "bee")):
        Path(f"{name}.csv").write_text(f"id,text\n1,{text}\n")
    store = coocdb.open("s.duckdb")
    with pytest.raises(coocdb.InputError, match=r"given twice.* in 'a\.csv' and 'c\.csv'"):
        store.add_files(["a.csv", "c.csv"])
    store.add_files(["a.csv", "b.csv"])
    assert store.sql("SELECT source FROM documents").to_pylist() == [{"source": "b.csv"}]
