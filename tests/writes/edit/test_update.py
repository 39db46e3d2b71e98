"""`update`, and what later adds do to the fields that it set."""

import json
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from support import built, column, corpus, lines, rows, views

import coocdb

ROWS = [{"id": "a", "text": "owl bee", "year": 1}, {"id": "b", "text": "cow elk", "year": 2}]


def fields(store):
    return {
        id: json.loads(each) for id, each in rows(store.sql("SELECT id, fields FROM documents"))
    }


def test_set_and_unset_on_the_command_line(cli):
    store = built(ROWS, "s.duckdb")
    times = column(store, "SELECT added_at::VARCHAR FROM documents")
    assert cli("update s.duckdb a --set Year=7 --set ok=true").out == "updated 1\n"
    assert cli("update s.duckdb --where true --unset ok").out == "updated 1, unchanged 1\n"
    assert fields(store) == {"a": {"Year": 7}, "b": {"year": 2}}
    assert column(store, "SELECT year FROM documents") == [7, 2]
    assert column(store, "SELECT added_at::VARCHAR FROM documents") == times and store.check()
    assert "nothing was updated" in cli("update s.duckdb a z --set x=1", status=1).err
    for wrong in ("a", "--set x=1", "a --set text=x", "a --set x=1 --unset x", "a --from t.csv"):
        cli(f"update s.duckdb {wrong}", status=2)


@pytest.mark.filterwarnings("error")
def test_vectors_stay_fresh_and_slices_follow():
    texts = lines(60, words=30)
    store = built({"id": str(n), "text": text, "part": n % 2} for n, text in enumerate(texts))
    store.embed(dimensions=4)
    assert "2" not in store.related(id="1", where="part = 1", limit=60)["id"].to_pylist()
    store.update("2", set={"part": 1})
    assert "2" in store.related(id="1", where="part = 1", limit=60)["id"].to_pylist()


def test_an_update_lies_over_the_source():
    store = built(ROWS)
    store.update(["a", "b"], set={"label": "31.01.2024"}, unset="year")
    assert store.add(ROWS) == coocdb.Report(skipped=2)
    with pytest.raises(coocdb.InputError, match="other content"):
        store.add([ROWS[0] | {"more": 3}])
    store.add([ROWS[0] | {"text": "yak", "year": 3, "more": 1}], replace=True)
    assert fields(store)["a"] == {"more": 1, "label": "31.01.2024"}
    assert column(store, "SELECT label FROM documents") == [date(2024, 1, 31)] * 2
    assert store.add(ROWS[1:], set={"label": "2025-01-01"}) == coocdb.Report(skipped=1, updated=1)
    store.add(ROWS[:1], set={"year": 9}, replace=True)
    assert fields(store) == {"a": {"year": 9, "label": "31.01.2024"}, "b": {"label": "2025-01-01"}}
    assert store.check()


def test_a_source_that_takes_the_correction_is_no_conflict():
    store = built(ROWS)
    store.update("a", set={"year": 5})
    assert store.add([ROWS[0] | {"year": 5}]).skipped == 1


def test_at_a_place_it_follows_the_text(folder):
    store, log, whole = coocdb.open(), Path("log.txt"), Path("whole.txt")
    log.write_text("elk\nbee\nowl\ncow\n")
    whole.write_text("elk")
    store.add_files(log, split="lines")
    store.add_files(whole)
    store.update(where="NOT ends_with(id, ':1')", set={"seen": True})
    log.write_text("new\nnewer\nyak\nzebu\nelk\nbee\nowl\n")
    whole.write_text("edited")
    with pytest.warns(coocdb.Notice, match=r"log\.txt:4' are dropped"):
        report = store.add_files(log, split="lines", replace=True)
    store.add_files(whole, replace=True)
    assert report.updates_dropped == [f"{log.resolve().as_posix()}:4"]
    seen = column(store, "SELECT parse_filename(id) FROM documents WHERE seen ORDER BY id")
    assert seen == ["log.txt:6", "log.txt:7", "whole.txt"] and store.check()


@pytest.mark.parametrize("text", ["yes", "yes indeed"])
def test_rows_that_match_no_single_new_row_lose_their_notes(folder, text):
    store = coocdb.open("s.duckdb")
    Path("a.csv").write_text("text,name,score\nyes,ann,1\nyes,bob,2\n")
    store.add_files("a.csv")
    for row, note in enumerate(["of Ann", "of Bob"], 1):
        store.update(f"a.csv:{row}", set={"note": note})
    Path("a.csv").write_text(f"text,name,score\n{text},bob,3\n")
    with pytest.warns(coocdb.Notice, match="are dropped"):
        assert store.add_files("a.csv", sync=True).updates_dropped == ["a.csv:1", "a.csv:2"]
    assert fields(store) == {"a.csv:1": {"name": "bob", "score": 3}}


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
@pytest.mark.parametrize("labelled", ["1", "2", "12"])
@pytest.mark.parametrize(
    "after", [{"1": "bee"}, {"1": "bee", "2": "owl"}, {"1": "bee", "3": "owl"}]
)
def test_a_label_stays_with_its_text_when_files_change_names(folder, labelled, after):
    store, before = coocdb.open("s.duckdb"), {"1": "owl", "2": "bee"}
    Path("d").mkdir()
    for files in (before, after):
        Path("d/2.txt").unlink(missing_ok=True)
        for name, text in files.items():
            Path(f"d/{name}.txt").write_text(text)
        store.add_files("d", sync=True)
        for name in labelled if files is before else ():
            store.update(f"d/{name}.txt", set={"label": before[name]})
    labels = dict(rows(store.sql("SELECT text, fields ->> 'label' FROM documents")))
    kept = [before[name] for name in labelled]
    assert labels == {text: text if text in kept else None for text in after.values()}


def test_it_survives_a_move_a_merge_and_compact(folder):
    Path("a.txt").write_text("owl")
    with coocdb.open("one.duckdb") as one, coocdb.open("two.duckdb") as two:
        one.add_files("a.txt")
        one.update("a.txt", set={"x": 1})
        Path("a.txt").rename("b.txt")
        assert one.add_files("b.txt", equal_files="moved").moved == 1
        two.merge(one)
        two.compact()
        assert (two.add_files("b.txt").skipped, two.merge(one).skipped) == (1, 1)
        assert fields(two) == {"b.txt": {"x": 1}}


def test_from_a_table_beside_the_texts(cli):
    for name in ("d/007.txt", "d/b.txt", "d/x/c.txt", "d/y/c.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("owl")
    table = Path("d/metadata.csv")
    table.write_text("File;day;price\n007;01.02.2024;9,5\nb.txt;31.01.2024;\nx/c;;1\nz;;2\n")
    told = cli("add s.duckdb d").err
    assert "coocdb update" in told and told.count("metadata.csv") == 1
    done = cli("update s.duckdb --from d/metadata.csv --key file --format json")
    assert (json.loads(done.out)["updated"], json.loads(done.out)["unmatched"]) == (3, ["z"])
    assert "match no document" in done.err
    assert rows(coocdb.open("s.duckdb").sql("SELECT day, price FROM documents ORDER BY id")) == [
        (date(2024, 2, 1), 9.5),
        (date(2024, 1, 31), None),
        (None, 1),
        (None, None),
    ]
    assert "skipped 4" in cli("add s.duckdb d --sync").out
    for keys, cause in [("c", "several files"), ("b,2\nb", "two rows"), ("b,2\nb.txt", "one doc")]:
        table.write_text(f"file,n\n{keys},1\n")
        assert cause in cli("update s.duckdb --from d/metadata.csv --key file", status=1).err
    assert "--key" in cli("update s.duckdb --from d/metadata.csv --key name", status=1).err


def test_from_a_frame():
    store = built([{"id": 1, "text": "owl"}, {"id": 2, "text": "bee"}])
    report = store.update(table=pa.table({"n": [2, 3], "label": ["x", "y"]}), key="n")
    assert (report.updated, report.unmatched) == (1, ["3"])
    with pytest.warns(coocdb.Notice, match="'text' is left out"):
        store.update(table=pa.table({"id": ["1"], "text": ["cow"], "label": ["z"]}))
    assert fields(store) == {"1": {"label": "z"}, "2": {"label": "x"}}


@pytest.mark.parametrize(
    ("cell", "option", "meant"),
    [
        ("01/02/2024", {"day_first": True}, date(2024, 2, 1)),
        ("01/02/24", {"month_first": True}, date(2024, 1, 2)),
        ("1,234", {"decimal_mark": "comma"}, 1.234),
        ("1.234", {"decimal_mark": "comma"}, 1234),
        ("1.234", {"decimal_mark": "point"}, 1.234),
    ],
)
def test_values_are_settled_later(folder, cell, option, meant):
    Path("t.csv").write_text(f"text;x\nowl;{cell}\n")
    store = coocdb.open()
    store.add_files("t.csv")
    with pytest.raises(coocdb.QueryError, match="coocdb update"):
        store.info(where="x > '2000-01-01'" if "/" in cell else "x > 2")
    assert store.update(**option).updated == 1
    assert store.add_files("t.csv").skipped == 1
    assert column(store, "SELECT x FROM documents") == [meant] and store.check()


def test_an_index_is_defined_anew(cli):
    store = built(corpus(5), "s.duckdb")
    assert "--replace" in cli("index add s.duckdb main --window 1", status=2).err
    cli("index add s.duckdb main --context sentence --replace")
    assert views(store) == views(built(corpus(5), context="sentence"))


def test_every_change_reports_as_json(cli):
    built(lines(40, words=20), "other.duckdb").close()
    names = vars(coocdb.Report()).keys()
    for line in [
        "merge s.duckdb other.duckdb",
        "index add s.duckdb narrow --window 1",
        "index drop s.duckdb narrow",
        "embed s.duckdb --dimensions 2",
        "remove s.duckdb --where true --dry-run",
        "compact s.duckdb",
    ]:
        assert json.loads(cli(f"{line} --format json").out).keys() >= names
    checked = json.loads(cli("check s.duckdb --format json").out)
    assert checked == {"problems": [], "repaired": False, "ok": True}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_merge_keeps_what_either_store_settled(folder, order, together):
    Path("t.csv").write_text("text;day;price\nowl;01/02/2024;1.234\n")
    unsettled, settled = coocdb.open("a.duckdb"), coocdb.open("b.duckdb")
    unsettled.add_files("t.csv")
    settled.add_files("t.csv", day_first=True, decimal_mark="point")
    stores = [unsettled, settled][::order]
    target = coocdb.open() if together else stores.pop()
    assert target.merge(stores).skipped == 1
    assert rows(target.sql("SELECT day, price FROM documents")) == [(date(2024, 2, 1), 1.234)]
    assert target.check()


def test_a_feed_does_not_lose_the_updates_of_shifted_rows(folder):
    with coocdb.open("s.duckdb") as store:
        Path("a.txt").write_text("owl\nbee\ncow\nelk\n")
        store.add_files("a.txt", split="lines")
        store.update("a.txt:3", set={"seen": True})
        Path("a.txt").write_text("bee\ncow\nelk\n")
        with pytest.raises(coocdb.InputError, match="would lose the fields"):
            store.add_files("a.txt", split="lines", replace=True, commit_every=1)
        store.add_files("a.txt", split="lines", replace=True)
        assert rows(store.sql("SELECT id, text FROM documents WHERE seen")) == [("a.txt:2", "cow")]
