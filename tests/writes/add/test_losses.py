"""No default loses a document: equal files, uploads, and the limits of `--sync`."""

import random
import shutil
import warnings
from pathlib import Path

import pytest
from support import column, ids, rows

import coocdb
from coocdb import Report
from coocdb.sources.files.discovery import UploadFolder

BASKETS = {"basket_field": "order", "token_field": "item"}


@pytest.fixture
def store(folder):
    with coocdb.open("s.duckdb") as opened:
        yield opened


def write(name, *lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
    return name


def table(name, size, word="row"):
    return write(name, "text", *(f"{word} {n}" for n in range(size)))


@pytest.mark.parametrize(("answer", "total"), [("moved", 2002), ("new", 2004)])
def test_equal_files_in_two_months_take_no_rows_with_them(cli, store, answer, total):
    for month in ("jan", "feb"):
        table(f"{month}/rows.csv", 1000, month)
        write(f"{month}/README.txt", "Monthly rows")
        write(f"{month}/LICENSE.txt", "Free to use")
    store.add_files("jan")
    shutil.rmtree("jan")
    told = cli("add s.duckdb feb --sync", status=1).err
    assert "'feb/LICENSE.txt'" in told and "'jan/LICENSE.txt'" in told
    told = cli(f"add s.duckdb feb --sync --equal-files {answer}").err
    assert len(ids(store)) == total and store.check()
    command = """coocdb remove STORE --where "source IN ('jan/rows.csv')\""""
    assert (command in told) == (answer == "moved")
    assert cli("add s.duckdb feb --sync").out.startswith("added 0, skipped 1,002, replaced 0")


@pytest.mark.parametrize("options", [{}, {"sync": True}, {"commit_every": 1}])
def test_an_equal_answer_does_not_take_over_a_document(store, options):
    store.add_files(write("d/alice.txt", "feeling fine"))
    store.update("d/alice.txt", set={"diagnosis": "flu"})
    Path("d/alice.txt").unlink()
    write("d/bob.txt", "feeling fine")
    with pytest.raises(coocdb.InputError, match=r"'d/bob\.txt' has all .* 'd/alice\.txt'"):
        store.add_files("d", **options)
    store.add_files("d", equal_files="new", **options)
    stored = dict(rows(store.sql("SELECT id, fields ->> 'diagnosis' FROM documents")))
    assert stored == {"d/bob.txt": None} | ({} if "sync" in options else {"d/alice.txt": "flu"})


def test_files_without_text_are_always_new(store):
    store.add_files(write("a.txt"))
    Path("a.txt").rename("b.txt")
    assert store.add_files("b.txt").added == 1


def test_equal_files_of_one_name_are_matched_first(store):
    store.add_files([write(f"old/{name}.txt", "yes") for name in "bc"])
    store.update("old/c.txt", set={"name": "c"})
    shutil.rmtree("old")
    files = [write(f"new/{name}.txt", "yes") for name in "cde"]
    assert store.add_files(files, equal_files="moved") == Report(added=1, moved=2)
    assert column(store, "SELECT id FROM documents WHERE name = 'c'") == ["new/c.txt"]


def test_a_moved_file_is_not_tokenised_again(store, monkeypatch):
    store.add_files(table("a.csv", 5))
    Path("a.csv").rename("b.csv")
    monkeypatch.setattr("coocdb.writes.add.prepare.tokenize", None)
    assert store.add_files("b.csv", equal_files="moved") == Report(moved=5)


def test_relative_to_only_names_the_files_of_a_synced_folder(store):
    def sync():
        return store.add_files("corpus", relative_to="corpus", sync=True)

    for name in "abc":
        write(f"corpus/{name}.txt", f"text {name}")
    assert sync() == Report(added=3)
    write("corpus/a.txt", "edited")
    Path("corpus/b.txt").unlink()
    Path("corpus/c.txt").rename("corpus/d.txt")
    assert sync() == Report(replaced=1, removed=1, moved=1)
    assert sorted(ids(store)) == ["a.txt", "d.txt"]


def test_a_name_is_no_path_from_another_base(folder):
    write("project/b.txt", "bee")
    with coocdb.open("project/s.duckdb") as store:
        store.add_files(write("jan/a.txt", "owl"), relative_to="jan")
        store.add_files("project")
        shutil.rmtree("jan")
        write("feb/c.txt", "elk")
        assert store.add_files("feb", relative_to="feb", sync=True) == Report(added=1)
        shutil.rmtree("feb")
        assert store.add_files("project", sync=True).removed == 0
        assert ids(store) == ["a.txt", "b.txt", "c.txt"]


@pytest.mark.parametrize(
    ("corpus", "adds_first"), [(".", False), ("texts", False), ("texts", True)]
)
def test_sync_removes_a_file_that_was_deleted_in_a_copied_project(folder, corpus, adds_first):
    for name in "ab":
        write(f"original/{corpus}/{name}.txt", f"text {name}")
    with coocdb.open("original/s.duckdb") as store:
        store.add_files(f"original/{corpus}")
    shutil.copytree("original", "copy")
    Path("copy", corpus, "b.txt").unlink()
    with coocdb.open("copy/s.duckdb") as store:
        if adds_first:
            store.add_files(f"copy/{corpus}")
        assert store.add_files(f"copy/{corpus}", sync=True).removed == 1
        assert column(store, "SELECT trim(text, chr(10)) FROM documents") == ["text a"]


def test_uploads_are_named_sources(store):
    for name in ("a", "b", "c", "a"):
        store.add_files(write(f"temporary/{name}.txt", "yes"), UploadFolder("temporary"))
        shutil.rmtree("temporary")
    assert ids(store) == ["a.txt", "b.txt", "c.txt"]
    write("d.txt", "yes")
    report = store.add_files(".", sync=True)
    assert (report.added, report.removed, report.moved) == (1, 0, 0)
    write("a.txt", "no")
    with pytest.raises(coocdb.InputError, match=r"from 'a\.txt', which `sync` does not name"):
        store.add_files(".", sync=True)


@pytest.mark.parametrize("loss", ["mount point", "empty file", "most"])
def test_sync_stops_at_a_suspicious_loss(store, loss):
    table("d/disk/in/a.csv", 200)
    table("d/b.csv", 1 if loss == "most" else 300)
    store.add_files("d")
    if loss == "empty file":
        write("d/disk/in/a.csv")
    else:
        shutil.rmtree("d/disk/in" if loss == "mount point" else "d/disk")
    with pytest.raises(coocdb.InputError, match=r"200 .*`allow_removals`"):
        store.add_files("d", sync=True)
    assert store.add_files("d", sync=True, allow_removals=True).removed == 200


@pytest.mark.parametrize(("gone", "staying"), [(100, 1), (200, 200)])
def test_a_smaller_loss_goes_through(store, gone, staying):
    store.add_files([table("d/in/a.csv", gone), table("d/b.csv", staying)])
    shutil.rmtree("d/in")
    assert store.add_files("d", sync=True).removed == gone


def test_sync_overwrites_no_other_source(store):
    store.add_files(write("crm.csv", "id,text", "1,owl", "2,bee"), sync=True)
    write("shop.csv", "id,text", "1,tea", "2,jam")
    with pytest.raises(coocdb.InputError, match=r"'1' is already stored .* from 'crm\.csv'"):
        store.add_files("shop.csv", sync=True)
    assert store.add_files("shop.csv", sync=True, replace=True) == Report(replaced=2)


def test_what_a_condition_keeps_out_goes_and_has_not_vanished(store):
    for consent, report in (("true", Report(added=150)), ("false", Report(removed=150))):
        write("a.csv", "id,text,consent", *(f"{n},owl,{consent}" for n in range(150)))
        assert store.add_files("a.csv", sync=True, where="consent") == report


def test_the_report_counts_what_is_withheld(cli, store):
    a, b, c = (f'{{"id": "{id}", "text": "owl"}}' for id in "abc")
    store.add_files(write("a.jsonl", a, b, c))
    write("a.jsonl", a, "{oops", c)
    report = store.add_files("a.jsonl", sync=True, skip_bad=True)
    assert (report.removed, report.withheld) == (0, 1)
    assert "not wholly read: 1" in cli("add s.duckdb a.jsonl --sync --skip-bad").err


def test_a_moved_treebank_is_compared_as_any_other(folder):
    def treebank(name, lemma):
        return write(name, f"1\tgeese\t{lemma}\t_\t_\t_\t_\t_\t_\t_", "")

    store = coocdb.open("s.duckdb", lemmas=True)
    store.add_files(treebank("d/a.conllu", "geese"))
    Path("d/a.conllu").unlink()
    treebank("d/b.conllu", "goose")
    assert store.add_files("d", sync=True) == Report(replaced=1)
    assert column(store, "SELECT word FROM vocabulary") == ["goose"]


def test_a_namesake_with_another_last_line_is_another_file(store):
    for name, answer in (("alice", "yes"), ("bob", "no")):
        Path(name).mkdir()
        Path(name, "form.txt").write_text(f"Do you agree?\n{answer}")
        assert store.add_files(name, split="lines") == Report(added=2)
        shutil.rmtree(name)


@pytest.mark.parametrize(
    ("before", "after", "has_grown"),
    [
        ("be,0", "be,0.5", True),
        ("be,", "be,2", True),
        ("be,0", "be,5", False),
        ("be,2\n", "be,23", False),
    ],
)
def test_only_an_unfinished_last_row_may_grow(store, before, after, has_grown):
    Path("a.csv").write_text(f"text,n\nowl,1\n{before}")
    store.add_files("a.csv")
    write("a.csv", "text,n", "owl,1", after, "cow,4")
    if has_grown:
        assert store.add_files("a.csv") == Report(added=1, skipped=1, replaced=1)
    else:
        with pytest.raises(coocdb.InputError, match="other content"):
            store.add_files("a.csv")


def test_many_logs_move_and_grow_with_work_in_proportion(store, monkeypatch):
    rng, files = random.Random(0), 300
    logs = [["started", *rng.choices(["up", "down"], k=6)] for _ in range(files)]
    store.add_files([write(f"old/{n}/log.txt", *log) for n, log in enumerate(logs)], split="lines")
    shutil.rmtree("old")
    for n, log in enumerate(logs):
        write(f"new/{n}/log.txt", *log, "stopped")
    tries, take = [], coocdb.writes.add.equal_files._Matcher._take

    def counted(matcher, candidates, rows):
        tries.append(len(candidates))
        return take(matcher, candidates, rows)

    monkeypatch.setattr("coocdb.writes.add.equal_files._Matcher._take", counted)
    report = store.add_files("new", split="lines", equal_files="moved")
    assert report == Report(added=files, moved=7 * files) and sum(tries) == files


@pytest.mark.parametrize(("where", "items"), [("status = 'ok'", "ab"), ("length > 1", "abc")])
def test_a_condition_filters_the_rows_of_baskets(store, where, items):
    write("a.csv", "order,item,status", "1,a,ok", "1,b,ok", "1,c,returned", "2,d,returned")
    store.add_files("a.csv", where=where, **BASKETS)
    assert rows(store.sql("SELECT id, word FROM tokens")) == [("1", item) for item in items]
    write("a.csv", "order,item,status", "1,a,returned")
    assert store.add_files("a.csv", where=where, sync=True, **BASKETS) == Report(removed=1)


@pytest.mark.parametrize("extends", [False, True])
@pytest.mark.parametrize("options", [{"sync": True}, {"replace": True}])
@pytest.mark.parametrize(("named", "other"), [("d1.csv", "d2.csv"), ("d2.csv", "d1.csv")])
def test_a_basket_keeps_the_items_of_a_file_that_is_not_named(
    store, extends, options, named, other
):
    files = [write("d1.csv", "order,item", "ann,tea"), write("d2.csv", "order,item", "ann,jam")]
    for some in files if extends else [files]:
        store.add_files(some, extend=extends, **BASKETS)
    with pytest.raises(coocdb.InputError, match=f"rows in '{other}'.*`allow_removals`"):
        store.add_files(named, **options, **BASKETS)
    assert store.add_files(named, allow_removals=True, **options, **BASKETS).replaced == 1
    assert column(store, "SELECT length FROM documents") == [1]


def test_a_call_with_the_same_tokens_is_not_the_same_call(store):
    with warnings.catch_warnings(action="error"):
        store.add(["Hello, world."])
        store.add(["HELLO! WORLD?"])
