"""Nothing is removed or doubled by accident: bad rows, moved files, sheets, and refusals."""

import gzip
import json
import os
import random
import shutil
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import duckdb
import openpyxl
import pytest
from support import column, ids, rows, views
from systems import needs_links

import coocdb
from coocdb import Report

LINES = {"split": "lines"}
MOVED = {"equal_files": "moved"}
LENIENT = {"replace": True, "skip_bad": True}


@pytest.fixture
def store(folder):
    return coocdb.open("s.duckdb")


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def texts(store):
    assert store.check().problems == []
    return sorted(column(store, "SELECT text FROM documents"))


def json_lines(words):
    return "".join(
        "{oops\n" if word == "!" else json.dumps({"text": word}) + "\n" for word in words
    )


def assert_as_fresh(store, *paths, **options):
    fresh = coocdb.open(store.path.with_name("fresh.duckdb"))
    fresh.add_files(paths, **options)
    assert views(store) == views(fresh)
    assert store.check().problems == []


TABLE = "text,n\n" + "".join(f"row {n},{n}\n" for n in range(50))
ARRAY = json.dumps([{"text": f"row {n}"} for n in range(50)])
PACKED = gzip.compress(b"".join(b"line %d\n" % n for n in range(5000)))
WORD = "{}\t{}\t_\t_\t_\t_\t_\t_\t_\t_\n"
TREEBANK = "# newdoc id = d\n" + WORD.format(1, "owl") + WORD.format(2, "bee")


@pytest.mark.parametrize(
    ("name", "sound", "damaged"),
    [
        ("a.csv", TABLE, TABLE.replace("row 1,", '"row 1,')),
        ("a.csv", TABLE, TABLE.replace("row 1,", '"row 1,').replace("row 9,", '"row" 9,')),
        ("a.csv", TABLE, TABLE.replace("row 7,", "row,7,")),
        ("a.csv", "text,n\nowl,1\n", 'text,n\n"owl,1\n'),
        ("a.json", ARRAY, ARRAY[:200]),
        ("a.jsonl", json_lines("abc"), json_lines("a!c")),
        ("a.txt", "owl\nbee\n", b"owl\nb\xffe\n"),
        ("a.txt.gz", PACKED, PACKED[:2000]),
        ("a.conllu", TREEBANK, TREEBANK.replace("bee\t", "bee ")),
    ],
    ids=range(9),
)
def test_what_was_not_read_is_not_removed(store, name, sound, damaged):
    options = LINES if ".txt" in name else {}
    other = write("b.txt", "A call fails if it can read nothing")
    store.add_files([write(name, sound), other], **options)
    before = views(store)
    report = store.add_files([write(name, damaged), other], **options, **LENIENT)
    assert report.bad_rows
    assert (report.added, report.replaced, report.removed) == (0, 0, 0)
    assert views(store) == before


@pytest.mark.parametrize(
    ("before", "after", "stored"),
    [
        ("abc", "a!x", "abx"),  # edited in place
        ("abc", "a!bc", "abc"),  # a bad row pushes the others down
        ("a!bc", "xa!bc", "abcx"),
        ("abcd", "!cd", "abcd"),  # the bad row may be a or b
        ("aab", "!!ba", "aab"),
    ],
)
def test_rows_that_shift_around_a_bad_one(store, before, after, stored):
    store.add_files(write("a.jsonl", json_lines(before)), skip_bad=True)
    store.add_files(write("a.jsonl", json_lines(after)), **LENIENT)
    assert texts(store) == list(stored)


def test_a_sound_file_still_loses_its_rows_beside_a_damaged_one(store):
    store.add_files([write("a.jsonl", json_lines("ab")), write("b.jsonl", json_lines("cd"))])
    paths = [write("a.jsonl", json_lines("a")), write("b.jsonl", json_lines("c!"))]
    assert store.add_files(paths, **LENIENT).removed == 1
    assert texts(store) == list("acd")


def corpus(name):
    write(f"{name}/a.txt", "owl bee")
    write(f"{name}/twin.txt", "owl bee")
    write(f"{name}/t.csv", "text,n\nelk yak,1\nyak gnu,2\n")
    write(f"{name}/own.jsonl", '{"id": "x", "text": "cow elk"}\n{"tokens": ["no", "id"]}\n')
    with zipfile.ZipFile(f"{name}/z.zip", "w") as archive:
        archive.writestr("in/m.txt", "gnu gnu")
    return 7


@pytest.mark.parametrize(
    ("place", "old", "new", "store_after", "corpus_after"),
    [
        ("p/db/s.duckdb", "p", "q", "q/db/s.duckdb", "q/corpus"),
        ("p/s.duckdb", "p/corpus", "p/texts", "p/s.duckdb", "p/texts"),
    ],
)
def test_a_moved_folder_doubles_nothing(folder, place, old, new, store_after, corpus_after):
    count = corpus("p/corpus")
    Path("p/db").mkdir()
    with coocdb.open(place) as store:
        store.add_files("p/corpus")
        times = column(store, "SELECT added_at::VARCHAR FROM documents")
    Path(old).rename(new)
    store = coocdb.open(store_after)
    with pytest.raises(coocdb.InputError, match=r"a\.txt' has all the texts of .*a\.txt', which"):
        store.add_files(corpus_after)
    assert store.add_files(corpus_after, **MOVED) == Report(moved=count)
    assert store.add_files(corpus_after, replace=True) == Report(skipped=count)
    assert column(store, "SELECT added_at::VARCHAR FROM documents") == times
    assert_as_fresh(store, corpus_after)


@pytest.mark.parametrize(
    ("place", "old", "new", "store_after", "corpus_after"),
    [
        ("p/s.duckdb", "p", "q", "q/s.duckdb", "q/corpus"),
        ("p/s.duckdb", "p/s.duckdb", "p/db/s.duckdb", "p/db/s.duckdb", "p/corpus"),
        ("p/db/s.duckdb", "p/db/s.duckdb", "p/s.duckdb", "p/s.duckdb", "p/corpus"),
    ],
)
def test_a_store_moves_with_its_corpus_or_without(
    folder, place, old, new, store_after, corpus_after
):
    count = corpus("p/corpus")
    Path("p/db").mkdir()
    with coocdb.open(place) as store:
        store.add_files("p/corpus")
        before = ids(store)
    Path(old).rename(new)
    store = coocdb.open(store_after)
    assert store.add_files(corpus_after, dry_run=True) == Report(skipped=count)
    Path(corpus_after, "t.csv").unlink()
    write(f"{corpus_after}/a.txt", "quite another text")
    assert store.add_files(corpus_after, sync=True) == Report(skipped=4, replaced=1, removed=2)
    assert ids(store) == [id for id in before if "t.csv" not in id] and store.check()


def test_a_name_is_no_path_from_the_folder_that_a_store_has_moved_to(folder):
    with coocdb.open("s.duckdb") as store:
        store.add_files(write("d/a.txt", "owl"))
    write("new/b.txt", "bee")
    store = coocdb.open(Path("s.duckdb").rename("new/s.duckdb"))
    assert store.add_files("new", sync=True).removed == 0
    assert store.add_files("d", commit_every=1) == Report(skipped=1)


def test_a_compressed_file_on_the_command_line(cli):
    cli("add s.duckdb --split lines", write("a.txt", "owl bee\nelk\n"))
    write("a.txt.gz", gzip.compress(Path("a.txt").read_bytes()))
    Path("a.txt").unlink()
    told = cli("add s.duckdb --split lines a.txt.gz --equal-files moved").out
    assert told == "added 0, skipped 0, replaced 0, removed 0, moved 2\n"
    assert ids(coocdb.open("s.duckdb")) == ["a.txt.gz:1", "a.txt.gz:2"]


def test_equal_files_that_both_exist_stay_two(store):
    corpus("one")
    write(os.fsdecode(b"one/caf\xe9.txt") if sys.platform == "linux" else "one/c.txt", "odd name")
    store.add_files("one")
    shutil.copytree("one", "two")
    assert store.add_files("two") == Report(added=7, skipped=1)
    assert column(store, "SELECT source FROM documents WHERE id = 'x'") == ["two/own.jsonl"]


@pytest.mark.parametrize("other", [{"id_prefix": "x/"}, LINES])
def test_a_file_that_is_read_otherwise_has_not_moved(store, other):
    store.add_files(write("a.txt", "owl bee"), set={"year": 1})
    Path("a.txt").rename("b.txt")
    assert store.add_files("b.txt", **{"set": {"year": 1}} | other) == Report(added=1)


def test_a_file_renamed_inside_its_archive(store):
    def pack(*names):
        with zipfile.ZipFile("z.zip", "w") as archive:
            for name in names:
                archive.writestr(name, "owl")
        return "z.zip"

    store.add_files(pack("v1/a.txt"))
    assert store.add_files(pack("v2/a.txt"), **MOVED) == Report(moved=1)
    assert store.add_files(pack("v2/a.txt", "v2/b.txt")) == Report(added=1, skipped=1)
    Path("z.zip").rename("y.zip")
    assert store.add_files("y.zip", **MOVED) == Report(moved=2)
    assert ids(store) == ["y.zip/v2/a.txt", "y.zip/v2/b.txt"]


def test_the_order_of_fields_does_not_hide_a_move(store):
    store.add_files(write("a.txt", "owl"), set={"x": 1, "y": "1"})
    Path("a.txt").rename("b.txt")
    assert store.add_files("b.txt", set={"y": "1", "x": 1}, **MOVED) == Report(moved=1)


@needs_links
def test_a_link_at_the_old_path(store):
    store.add_files(write("old/a.txt", "owl"))
    Path("old").rename("new")
    Path("old").symlink_to("new")
    assert store.add_files("old", **MOVED) == Report(moved=1)
    assert ids(store) == ["new/a.txt"]


def test_a_file_that_moved_may_have_grown_but_not_changed(store):
    store.add_files(write("one/log.txt", "a\nb\nc\n"), **LINES)
    shutil.rmtree("one")
    grown = write("two/log.txt", "a\nb\nc\nd\ne\n")
    assert store.add_files(grown, **LINES, **MOVED) == Report(added=2, moved=3)
    assert_as_fresh(store, grown, **LINES)
    shutil.rmtree("two")
    namesake = write("three/log.txt", "a\nb\nc\nd\nx\ne\n")
    assert store.add_files(namesake, **LINES, replace=True) == Report(added=6)


def test_another_file_under_the_old_name_is_an_edit(store):
    store.add_files(write("d/a.txt", "owl"))
    Path("d/a.txt").rename("d/b.txt")
    write("d/a.txt", "bee")
    with pytest.raises(coocdb.Error, match="overwrite 1 and remove 0 "):
        store.add_files("d")
    store.add_files("d", replace=True)
    assert_as_fresh(store, "d")


def test_the_files_of_a_merged_store_keep_their_ids(store):
    write("shard/a.txt", "owl")
    coocdb.open("shard/s.duckdb").add_files("shard")
    store.merge("shard/s.duckdb")
    assert store.add_files(write("twin.txt", "owl")) == Report(added=1)
    assert store.add_files("shard/a.txt") == Report(skipped=1)
    assert ids(store) == ["a.txt", "twin.txt"]


@pytest.mark.parametrize("seed", range(3))
def test_any_renames_and_copies_leave_a_fresh_store(store, seed):
    rng, names = random.Random(seed), (f"d/{number}.jsonl" for number in range(1000))
    for _ in range(4):
        for path in sorted(Path("d").glob("*")):
            rng.choice([Path.rename, shutil.copy, lambda *_: None])(path, next(names))
        write(next(names), json_lines(rng.choices("ab", k=rng.randint(1, 2))))
        store.add_files("d", replace=rng.random() < 0.5, **MOVED)
    assert_as_fresh(store, "d")


def workbook(name="b.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, words in sheets.items():
        sheet = book.create_sheet(title)
        for cell in ["text", *words] if words else ():
            sheet.append([cell])
    book.save(name)
    return name


def test_two_sheets_of_a_workbook(store):
    store.add_files(workbook(old="ab", new="ab"))
    assert store.add_files("b.xlsx", sheet="old") == Report(skipped=2)
    assert store.add_files("b.xlsx", sheet="new") == Report(added=2)
    assert ids(store) == ["b.xlsx#new:1", "b.xlsx#new:2", "b.xlsx:1", "b.xlsx:2"]
    workbook(new="x", old="ab")
    assert str(store.add_files("b.xlsx", replace=True)) == str(Report(replaced=1, removed=1))
    workbook(new="x", old="")
    assert store.add_files("b.xlsx", sheet="old", replace=True) == Report(removed=2)
    assert rows(store.sql("SELECT text, source FROM documents")) == [("x", "b.xlsx")]


def test_a_feed_names_the_sheet_in_every_commit(store):
    store.add_files(workbook(old="ab", new="cd"))
    store.add_files("b.xlsx", sheet="new", commit_every=1)
    assert store.add_files("b.xlsx", sheet="new").skipped == 2
    assert ids(store) == ["b.xlsx#new:1", "b.xlsx#new:2", "b.xlsx:1", "b.xlsx:2"]


def test_renamed_sheets_and_workbooks(store):
    for sheet in "pq":
        store.add_files(workbook(p="ab", q="cd"), sheet=sheet)
    workbook(r="ab", s="cd")
    assert store.add_files("b.xlsx", sheet="s", **MOVED) == Report(moved=2)
    assert store.add_files("b.xlsx", sheet="r") == Report(skipped=2)
    Path("b.xlsx").rename("c.xlsx")
    for sheet in "sr":
        assert store.add_files("c.xlsx", sheet=sheet, **MOVED) == Report(moved=2)
    assert texts(store) == list("abcd")


def test_a_sheet_whose_name_was_not_kept(folder):
    with coocdb.open("s.duckdb") as store:
        store.add_files(workbook(p="ab", q="cd", r="ef"), sheet="q")
        assert ids(store) == ["b.xlsx:1", "b.xlsx:2"]
    with duckdb.connect("s.duckdb") as connection:  # as in format 1
        connection.execute("UPDATE _source SET sheet = ''")
    store = coocdb.open("s.duckdb")
    with pytest.raises(coocdb.InputError, match="other content"):
        store.add_files("b.xlsx", sheet="r")
    assert store.add_files("b.xlsx", sheet="q") == Report(skipped=2)
    assert store.add_files("b.xlsx", sheet="r") == Report(added=2)
    assert str(store.add_files("b.xlsx", replace=True)) == str(Report(added=2))


def test_a_refusal_says_what_replace_would_do(store):
    store.add_files([write("app.log", "a\nb\nc\nd\ne\n"), write("b.log", "f\n")], **LINES)
    write("app.log", "x\ny\n")
    told = "`replace` would overwrite 2 and remove 3 of the documents stored from 'app.log'\\. "
    with pytest.raises(coocdb.Error, match=told):
        store.add_files(["app.log", "b.log"], **LINES)
    other = coocdb.open("other.duckdb")
    other.add_files("app.log", **LINES)
    with pytest.raises(coocdb.Error, match=told.replace("3", "0")):
        store.merge(other)
    assert texts(store) == list("abcdef")
    assert store.add_files("app.log", **LINES, replace=True) == Report(replaced=2, removed=3)


def test_a_refusal_of_baskets_says_it_too():
    store, options = coocdb.open(), {"basket_field": "order", "token_field": "item"}
    store.add([{"order": order, "item": "tea"} for order in "123"], **options)
    with pytest.raises(coocdb.Error, match=r"overwrite 2 and remove 0 .*`extend`"):
        store.add([{"order": order, "item": "jam"} for order in "124"], **options)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow shorter paths")
@pytest.mark.parametrize("name", ["d", "long"])
def test_folders_1100_deep(store, folder, name):
    for _ in range(1100):
        Path(name).mkdir()
        os.chdir(name)
    write("a.txt", "owl")
    try:
        if name == "d":
            assert coocdb.open().add_files(folder / name) == Report(added=1)
        else:
            with pytest.raises(coocdb.Error, match="longer than the system allows"):
                store.add_files(folder / name)
    finally:  # rmtree recurses
        Path("a.txt").unlink()
        for _ in range(1100):
            os.chdir("..")
            Path(name).rmdir()


def test_wildcards_in_sources_on_windows(cli, monkeypatch):
    for name in ("a.txt", "b.txt", "[c]/c.txt", "d.md"):
        write(name, name)
    monkeypatch.setattr("coocdb.cli.writes.sys", SimpleNamespace(platform="linux"))
    cli("add s.duckdb *.txt", status=1)
    monkeypatch.setattr("coocdb.cli.writes.sys", SimpleNamespace(platform="win32"))
    cli("add s.duckdb *.txt [c]/?.txt --id-prefix *")
    assert ids(coocdb.open("s.duckdb")) == ["*[c]/c.txt", "*a.txt", "*b.txt"]
    assert "*.csv" in cli("add s.duckdb *.csv", status=1).err
    assert cli("merge all.duckdb s*.duckdb").out.startswith("added 3")
