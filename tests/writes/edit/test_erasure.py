"""What `update` unsets or overwrites is gone from the store, yet its source is still known."""

import json
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from in_parts import built_in_parts
from support import built, column, rows

import coocdb

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")

HIDDEN = {"Email": "zq@xv.org", "born": "17.03.1961", "home": {"street": "Kwyjibo", "size": 1.10}}
ROWS = [{"id": "a", "text": "owl bee", "kept": "Plugh"} | HIDDEN, {"id": "b", "text": "cow"}]
TRACES = {"zq@xv", "17.03.1961", "1961-03-17", "Kwyjibo", "Xyzzy", "Plugh"}


def erase(store):
    store.update("a", set={"home": "Xyzzy"}, unset=["email", "born"])
    store.update("a", set={"home": "none"})


def traces(content):
    return {trace for trace in TRACES if trace in content}


def in_tables(path):
    with duckdb.connect(path, read_only=True) as client:
        names = client.sql("SHOW TABLES").fetchall()
        as_text = 'SELECT t::VARCHAR FROM "{}" AS t'
        return traces(str([client.sql(as_text.format(name)).fetchall() for (name,) in names]))


def in_files(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    unpacked = [str(pq.read_table(f).to_pydict()) for f in files if f.suffix == ".parquet"]
    return traces("".join([*unpacked, *(file.read_bytes().decode("latin-1") for file in files)]))


def fields(store):
    return [json.loads(each) for each in column(store, "SELECT fields FROM documents ORDER BY id")]


@pytest.mark.parametrize("build", [built, built_in_parts])
def test_a_value_is_in_no_table_and_after_compact_in_no_file(tmp_path, build):
    path = tmp_path / "s.duckdb"
    build(ROWS, path).close()
    assert in_files(tmp_path) >= {"zq@xv", "17.03.1961", "Kwyjibo"}
    with coocdb.open(path) as store:
        erase(store)
        assert store.add(ROWS) == coocdb.Report(skipped=2)
    assert in_tables(path) == {"Plugh"}
    with coocdb.open(path) as store:
        store.compact(to=tmp_path / "copy.duckdb")
        store.compact()
    assert in_files(tmp_path) == {"Plugh"}
    with coocdb.open(path) as store:
        assert store.add(ROWS) == coocdb.Report(skipped=2)
        assert store.add([ROWS[0] | {"born": "18.03.1961"}]) == coocdb.Report(skipped=1)
        with pytest.raises(coocdb.InputError, match="other content"):
            store.add([ROWS[0] | {"kept": "other"}])
        store.add([ROWS[0] | {"text": "elk"}], replace=True)
        assert fields(store) == [{"kept": "Plugh", "home": "none"}, {}] and store.check()
        store.compact()
    assert in_files(tmp_path) == {"Plugh"}


@pytest.mark.parametrize("own_id", [{"id": "a"}, {}])
def test_nothing_that_is_stored_depends_on_an_erased_value(folder, monkeypatch, own_id):
    monkeypatch.setattr("os.urandom", lambda size: bytes(size))
    stored = []
    for value in ("yes", "not"):
        store = built([own_id | {"text": "owl", "hiv": value}])
        store.update(where="true", unset="hiv")
        store.compact(to=f"{value}.duckdb")
        with duckdb.connect(f"{value}.duckdb") as client:
            tables = ["SELECT * EXCLUDE (added_at) FROM _document", "FROM _call", "FROM _field"]
            stored.append([client.sql(query).fetchall() for query in tables])
    assert stored[0] == stored[1]


def test_compact_forgets_how_a_removed_first_row_began(folder):
    Path("a.txt").write_text("Xyzzy\nowl\n")
    store = coocdb.open("s.duckdb")
    store.add_files("a.txt", split="lines")
    store.remove("a.txt:1")
    store.compact()
    assert column(store, "SELECT opening FROM _source") == [None]
    Path("a.txt").rename("b.txt")
    assert store.add_files("b.txt", split="lines", equal_files="moved").moved == 1


def test_names_in_two_cases_and_merged_overlays():
    store = built([{"id": "a", "text": "owl", "year": 1, "Year": 2}])
    store.update("a", unset="year")
    assert fields(store) == [{"Year": 2}]
    store.update("a", set={"Year": 3})
    assert fields(store) == [{"Year": 3}]

    ours, theirs = (built([{"id": "a", "text": "owl", "year": year}]) for year in (5, 1))
    ours.update("a", set={"seen": True})
    theirs.update("a", set={"year": 5, "seen": True})
    assert ours.merge(theirs).skipped == 1
    assert fields(ours) == [{"year": 5, "seen": True}]


def test_stores_that_erased_apart_are_merged():
    ours, theirs, empty = built(ROWS), built(ROWS), coocdb.open()
    erase(ours)
    erase(theirs)
    assert (ours.merge(theirs).skipped, ours.merge(built(ROWS)).skipped) == (2, 2)
    empty.merge(theirs)
    for store in (ours, empty):
        assert store.add(ROWS).skipped == 2
        assert traces(str(rows(store.sql("SELECT d::VARCHAR FROM _document d")))) == {"Plugh"}


def test_a_row_that_is_edited_in_its_place_keeps_its_unset(folder):
    store = coocdb.open("s.duckdb")
    Path("a.csv").write_text("text,hiv\nowl,yes\nbee,no\ncow,no\n")
    store.add_files("a.csv")
    store.update("a.csv:1", set={"seen": True}, unset="hiv")
    Path("a.csv").write_text("text,hiv\nowls,yes\nbee,no\ncow,no\n")
    store.add_files("a.csv", sync=True)
    assert fields(store)[0] == {"seen": True}
    Path("a.csv").write_text("text,hiv\nmore owls,yes\ncow,no\n")
    assert store.add_files("a.csv", sync=True).updates_dropped == ["a.csv:1"]
    assert fields(store) == [{}, {"hiv": "no"}]


@pytest.mark.parametrize(
    ("after", "emails"),
    [
        ("no,cy yes,ann maybe,bob", ["cy", None, "bob"]),  # it follows its text
        ("maybe,bob", ["bob"]),  # its row is gone
        ("maybe,bob yes!,ann", None),  # its row was edited and has shifted
        ("no,cy yes,dee yes,ann maybe,bob", None),  # two rows match it
        ("yes,bob yes,ann", None),  # its place only seems unchanged
    ],
)
def test_an_unset_follows_its_row_or_refuses_the_call(folder, after, emails):
    store = coocdb.open("s.duckdb")
    Path("a.csv").write_text("text,email\nyes,ann\nmaybe,bob\n")
    store.add_files("a.csv")
    store.update("a.csv:1", unset="email")
    Path("a.csv").write_text("\n".join(["text,email", *after.split(), ""]))
    if emails:
        store.add_files("a.csv", sync=True)
    else:
        with pytest.raises(coocdb.InputError, match=r"unset 'email' in 'a\.csv:1'"):
            store.add_files("a.csv", sync=True)
    assert [each.get("email") for each in fields(store)] == (emails or [None, "bob"])


def test_a_last_line_still_grows(folder):
    store, log = coocdb.open(), Path("log.txt")
    log.write_text("owl\nbe")
    store.add_files(log, split="lines", set={"host": "x"})
    store.update(where="true", set={"HOST": "y"})
    log.write_text("owl\nbee\n")
    assert store.add_files(log, split="lines", set={"host": "x"}).replaced == 1


def test_a_session_is_extended_unless_its_order_is_erased():
    options = {"basket_field": "user", "token_field": "page", "order_field": "at", "extend": True}
    clicks = [[{"user": "u", "page": f"p{at}", "at": at, "ip": "Xyzzy"}] for at in range(3)]
    store = coocdb.open()
    store.add(clicks[0], **options)
    store.update("u", unset="ip")
    assert store.add(clicks[0], **options).skipped == 1
    assert store.add(clicks[1], **options).replaced == 1
    assert not traces(str(rows(store.sql("SELECT d::VARCHAR FROM _document d"))))
    store.update("u", unset="at")
    with pytest.raises(coocdb.InputError, match="erased the last 'at'"):
        store.add(clicks[2], **options)


def test_an_unset_is_not_lost_when_its_file_is_renamed_and_its_row_edited(folder):
    store = coocdb.open("s.duckdb")
    Path("a.csv").write_text("text,hiv\nowl,yes\nbee,no\n")
    store.add_files("a.csv")
    store.update(where="true", unset="hiv")
    Path("a.csv").unlink()
    Path("b.csv").write_text("text,hiv\nowl,yes\nbees,no\n")
    with pytest.raises(coocdb.InputError, match=r"unset 'hiv' in 'a\.csv:2'.* 'b\.csv:2'"):
        store.add_files(".", sync=True)
