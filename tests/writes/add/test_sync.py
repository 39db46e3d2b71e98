"""`add --sync` and `--dry-run`, and what a repeated add costs and allows."""

import io
import json
import zipfile
from pathlib import Path

import duckdb
import pytest
from support import column, ids, views
from systems import needs_links

import coocdb
import coocdb.writes.add.prepare


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content, "utf-8", newline="")


def table(*names):
    return "".join(json.dumps({"id": name, "text": f"owl {name}"}) + "\n" for name in names)


def records(*names):
    return [{"id": name, "text": f"owl {name}"} for name in names]


@pytest.fixture
def store(folder):
    with coocdb.open("s.duckdb") as opened:
        yield opened


def test_a_folder_is_kept_in_step(cli, store):
    write({"d/a.txt": "owl bee", "d/in/b.txt": "cow elk", "d/t.jsonl": table("x", "y")})
    write({"d2/c.txt": "yak", "d/m.txt": "moved away"})
    store.add_files(["d", "d2"])
    Path("d/in/b.txt").unlink()
    Path("d2/c.txt").unlink()
    Path("d/m.txt").rename("d/n.txt")
    write({"d/a.txt": "owl zebu", "d/t.jsonl": table("y", "z")})
    before = views(store)
    dry = json.loads(cli("add s.duckdb d --sync --dry-run --format json").out)
    assert views(store) == before and dry["ids"] == ["d/in/b.txt", "x"]
    done = cli("add s.duckdb d --sync").out
    assert done == "added 1, skipped 1, replaced 1, removed 2, moved 1\n"
    assert [dry[name] for name in ("added", "replaced", "removed", "moved")] == [1, 1, 2, 1]
    assert ids(store) == ["d/a.txt", "d/n.txt", "d2/c.txt", "y", "z"] and store.check()


def test_a_dry_run_makes_no_store_and_is_no_part_of_a_transaction(cli, store):
    write({"a.txt": "owl"})
    assert cli("add new.duckdb a.txt --dry-run").out.startswith("added 1,")
    assert not list(Path().glob("*new.duckdb*"))
    with store.transaction(), pytest.raises(coocdb.OptionError, match="transaction"):
        store.add(["owl"], dry_run=True)


def test_prefixes_merged_stores_and_names_are_other_sources(store):
    write({"t.jsonl": table("m")})
    with coocdb.open("other.duckdb") as other:
        other.add_files("t.jsonl")
    store.merge("other.duckdb")
    store.add(records("v"), source="t.jsonl")
    write({"t.jsonl": table("a", "b")})
    store.add_files("t.jsonl")
    store.add_files("t.jsonl", id_prefix="p/")
    write({"t.jsonl": table("a")})
    assert store.add_files("t.jsonl", sync=True).removed == 1
    assert store.add(records("w"), source="t.jsonl", sync=True).removed == 1
    assert ids(store) == ["a", "m", "p/a", "p/b", "w"]


def test_a_sheet_is_a_source(store):
    openpyxl = pytest.importorskip("openpyxl")

    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for name, names in sheets.items():
            sheet = book.create_sheet(name)
            for row in [["id", "text"], *([each, "owl"] for each in names)]:
                sheet.append(row)
        book.save("d/w.xlsx")

    write({"d/keep.txt": "bee"})
    save(one="ab", two="cd")
    store.add_files("d")
    store.add_files("d/w.xlsx", sheet="two")
    save(one="a", two="c")
    store.add_files("d", sync=True)
    assert ids(store) == ["a", "c", "d", "d/keep.txt"]
    store.add_files("d/w.xlsx", sheet="two", sync=True)
    Path("d/w.xlsx").unlink()
    store.add_files("d", sync=True)
    assert ids(store) == ["c", "d/keep.txt"]


def test_a_skipped_document_takes_its_latest_source(store):
    write({"a.jsonl": table("x", "y"), "b.jsonl": table("x", "z")})
    store.add_files("a.jsonl")
    store.add_files("b.jsonl")
    write({"a.jsonl": table("y"), "b.jsonl": table("z")})
    assert store.add_files("a.jsonl", sync=True).removed == 0
    assert store.add_files("b.jsonl", sync=True).removed == 1


def test_a_missing_or_empty_source_removes_nothing(store):
    write({"d/a.txt": "owl", "e/f.txt": "bee\ncow\n", "gone/g.txt": "elk"})
    store.add_files(["d", "e", "gone"], split="lines")
    store.add(records("v"), source="crm")
    before = ids(store)
    for name in ("d/a.txt", "gone/g.txt"):
        Path(name).unlink()
    Path("gone").rmdir()
    write({"e/f.txt": "", "e/new.txt": "yak"})
    with pytest.raises(coocdb.InputError, match="gone"):
        store.add_files("gone", sync=True)
    with pytest.warns(coocdb.Notice, match="no documents came from 'd', 'e/f.txt'"):
        store.add_files(["d", "e", "e/f.txt"], split="lines", sync=True)
    with pytest.warns(coocdb.Notice, match="'crm'"):
        store.add([], source="crm", sync=True)
    assert ids(store) == sorted([*before, "e/new.txt:1"])


def test_what_was_not_wholly_read_keeps_its_documents(store):
    def pack(**members):
        with zipfile.ZipFile("d/z.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(f"{name}.txt", text)

    write({"d/t.jsonl": table("x", "y"), "d/.hidden.txt": "elk", "d/ok.txt": "yak"})
    pack(p="owl", q="bee")
    store.add_files(["d", "d/.hidden.txt"])
    store.add(records("v", "w"), source="crm")
    write({"d/t.jsonl": table("x") + "oops\n", "d/z.zip": "cut short"})
    assert store.add_files("d", sync=True, skip_bad=True).removed == 0
    assert store.add([*records("v"), 7], source="crm", sync=True, skip_bad=True).removed == 0
    pack(p="owl")
    write({"d/t.jsonl": table("x")})
    assert store.add_files("d", sync=True, dry_run=True).ids == ["y", "d/z.zip/q.txt"]


def test_values_need_a_name_and_files_take_none(store):
    write({"a.txt": "owl"})
    with pytest.raises(coocdb.OptionError, match="name it with `source`"):
        store.add(["owl"], sync=True)
    with pytest.raises(coocdb.OptionError, match="known by their paths"):
        store.add_files("a.txt", source="crm")
    store.add([{"id": "a", "text": "owl", "day": "31.01.2024"}], source="crm")
    assert column(store, "SELECT source || year(day) FROM documents") == ["crm2024"]


@pytest.mark.parametrize("where", [None, "id <> 'none'"])
def test_stored_documents_are_not_tokenised_again(store, monkeypatch, where):
    write({"log.txt": "owl bee\ncow elk\n"})
    store.add_files("log.txt", split="lines")
    write({"log.txt": "owl bee\ncow elk\nyak\n"})
    seen, tokenize = [], coocdb.writes.add.prepare.tokenize

    def spy(texts, options):
        seen.extend(texts.to_pylist())
        return tokenize(texts, options)

    monkeypatch.setattr("coocdb.writes.add.prepare.tokenize", spy)
    assert store.add_files("log.txt", split="lines", where=where).skipped == 2
    assert seen == ["yak"]


@pytest.mark.parametrize("split", ["lines", "paragraphs"])
def test_an_unterminated_last_line_may_grow(store, split):
    def add(text):
        write({"log.txt": text})
        return store.add_files("log.txt", split=split)

    assert add("owl\n\nbee c").added == 2
    with pytest.raises(coocdb.InputError, match=r"log\.txt:3"):
        add("owl\n\nelk")
    assert add("owl\n\nbee cow") == coocdb.Report(skipped=1, replaced=1)
    assert add("owl\n\nbee cow elk\n") == coocdb.Report(skipped=1, replaced=1)
    with pytest.raises(coocdb.InputError, match="other content"):
        add("owl\n\nbee cow elk yak\n")
    assert column(store, "SELECT word FROM vocabulary ORDER BY 1") == ["bee", "cow", "elk", "owl"]


def test_it_names_what_it_must_leave_of_an_upgraded_store(folder):
    Path("t.csv").write_text("id,text\na,owl\nb,bee\n")
    with coocdb.open("s.duckdb") as store:
        store.add_files("t.csv")
    with duckdb.connect("s.duckdb") as plain:
        plain.execute("UPDATE _document_row SET provenance = NULL")
    Path("t.csv").write_text("id,text\na,owl\n")
    with coocdb.open("s.duckdb") as store, pytest.warns(coocdb.Notice, match="leaves 'b', which"):
        assert store.add_files("t.csv", sync=True) == coocdb.Report(skipped=1)


def test_a_pipe_is_not_synced(store, monkeypatch):
    store.add(records("a", "b"), source="crm")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(table("a").encode())))
    with pytest.raises(coocdb.OptionError, match="producer failed"):
        store.add_files("-", input_format="jsonl", source="crm", sync=True)
    assert ids(store) == ["a", "b"]


@needs_links
@pytest.mark.parametrize("feeding", [{}, {"commit_every": 2}])
def test_what_links_led_to_goes_with_them(store, feeding):
    write({f"out/{name}.txt": name for name in ("a", "b", "c", "more/d", "more/e")})
    Path("d").mkdir()
    for name in ("a.txt", "b.txt", "c.txt", "more"):
        Path("d", name).symlink_to(Path("../out", name))
    store.add_files("d", **feeding)
    for name in ("d/a.txt", "out/b.txt", "out/more/d.txt"):
        Path(name).unlink()
    assert store.add_files("d", sync=True).removed == 2
    assert ids(store) == ["out/b.txt", "out/c.txt", "out/more/e.txt"]
    Path("d/more").unlink()
    assert store.add_files("d", sync=True).removed == 1


@needs_links
@pytest.mark.parametrize("feeding", [{}, {"commit_every": 2}])
def test_a_file_that_moved_behind_a_link_is_still_synced(store, feeding):
    write({"d/a.txt": "owl", "d/in/b.txt": "bee"})
    store.add_files("d")
    Path("d/in").rename("out")
    Path("d/in").symlink_to("../out")
    assert store.add_files("d", equal_files="moved", **feeding).moved == 1
    Path("out/b.txt").unlink()
    assert store.add_files("d", sync=True).removed == 1
    assert ids(store) == ["d/a.txt"]


@needs_links
def test_a_broken_link_behind_another_removes_nothing(store):
    write({"d/a.txt": "owl", "out/b.txt": "bee", "disk/c.txt": "cow"})
    Path("d/outer").symlink_to("../out")
    Path("out/inner").symlink_to("../disk")
    assert store.add_files("d").added == 3
    Path("disk").rename("unmounted")
    assert store.add_files("d", sync=True).removed == 0
