"""What `update` unsets or overwrites is gone from the store, yet its source is still known."""

import hashlib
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
        with pytest.raises(coocdb.InputError, match="other content"):
            store.add([ROWS[0] | {"born": "18.03.1961"}])
        store.add([ROWS[0] | {"text": "elk"}], replace=True)
        assert fields(store) == [{"kept": "Plugh", "home": "none"}, {}] and store.check()
        store.compact()
    assert in_files(tmp_path) == {"Plugh"}


def test_the_digest_is_as_documented_and_can_be_dropped():
    store = built([{"id": "a", "text": "owl", "x": {"b": 1.5, "a": "é"}}])
    store.update("a", unset="x")
    digest = hashlib.sha256(rb'{"x": {"a": "\u00e9", "b": 1.5}}').hexdigest()[:32]
    kept = "SELECT source_fields FROM _document"
    assert column(store, kept) == [f'{{"x":"coocdb-digest:{digest}"}}']
    store.add([{"id": "a", "text": "owl"}], replace=True)
    assert column(store, kept) == ["{}"]


def test_a_digest_never_shows_as_a_value():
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


def test_hidden_values_still_tell_files_and_rows_apart(folder):
    store = coocdb.open("s.duckdb")
    Path("a.csv").write_text("text,email\nyes,ann\nyes,bob\n")
    store.add_files("a.csv")
    store.update(where="email = 'bob'", set={"seen": True}, unset="email")
    Path("a.csv").rename("b.csv")
    assert store.add_files(".", sync=True).moved == 2
    Path("b.csv").write_text("text,email\nyes,bob\nyes,cy\nyes,ann\n")
    store.add_files("b.csv", sync=True)
    assert fields(store) == [{"seen": True}, {"email": "cy"}, {"email": "ann"}]
    Path("b.csv").unlink()
    Path("c.csv").write_text("text,email\nyes,dee\nyes,cy\nyes,ann\n")
    assert store.add_files("c.csv") == coocdb.Report(added=3)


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
    assert store.add(clicks[1], **options).skipped == 1
    with pytest.raises(coocdb.InputError, match="erased the last 'at'"):
        store.add(clicks[2], **options)
