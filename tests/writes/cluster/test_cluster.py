"""With --scheduler, a change gives what it gives on one machine."""

import gzip
import json
import logging
import pickle
import socket
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from clusters import cluster_of_threads, make_tasks_small
from in_parts import part_files
from support import TAGGED, built, corpus, ids, lines, views

import coocdb
from coocdb.errors import collecting_notices
from coocdb.writes.cluster import classify
from coocdb.writes.cluster.client import Cluster
from coocdb.writes.cluster.staging import stage

pytest.importorskip("distributed")
LINES = lines(120, words=40, length=8)
TEXTS = [{"id": str(n), "text": text, "year": 2000 + n % 3} for n, text in enumerate(LINES)]
PARSED = {
    "id": "parsed",
    "tokens": ["Owls", "ran", "!"],
    "lemmas": ["owl", "run", "!"],
    "heads": [2, 0, 2],
    "relations": ["nsubj", "root", "punct"],
}


@pytest.fixture(scope="module")
def client():
    with cluster_of_threads() as client:
        yield client


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch, folder):
    make_tasks_small(monkeypatch)


class Twins:
    """Two stores that get the same calls, one of them through the cluster."""

    def __init__(self, client):
        self.client = client
        self.remote, self.local = coocdb.open("remote.duckdb"), coocdb.open("local.duckdb")

    def locally(self, method, *arguments, **options):
        for store in (self.remote, self.local):
            getattr(store, method)(*arguments, **options)

    def call(self, method, *arguments, **options):
        """The report, or the error's message."""
        outcomes = []
        for store, scheduler in ((self.remote, self.client), (self.local, None)):
            with collecting_notices() as notices:
                try:
                    outcome = getattr(store, method)(*arguments, scheduler=scheduler, **options)
                except coocdb.Error as error:
                    outcome = str(error)
            outcomes.append((outcome, notices))
        assert outcomes[0] == outcomes[1]
        self.notices = notices
        return outcome

    def assert_equal(self):
        assert views(self.remote) == views(self.local)
        assert self.remote.check().ok


@pytest.fixture
def twins(client):
    twins = Twins(client)
    with twins.remote, twins.local:
        yield twins


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def parts(kind):
    return part_files(Path("remote.duckdb"), kind)


def test_one_large_file_is_split_among_tasks(cli, client):
    Path("big.txt").write_text("\n".join(LINES))
    cli(f"add remote.duckdb big.txt --split lines --scheduler {client.scheduler.address}")
    cli("add local.duckdb big.txt --split lines")
    assert len(parts("documents")) > 2 and len(parts("cells")) > 1
    assert len(list(Path("remote.duckdb.parts").glob("*/*"))) == len(parts("documents")) + len(
        parts("cells")
    )
    cli(f"index add remote.duckdb near --window 1 --scheduler {client.scheduler.address}")
    cli("index add local.duckdb near --window 1")
    with coocdb.open("remote.duckdb") as remote, coocdb.open("local.duckdb") as local:
        assert views(remote) == views(local)


def test_every_kind_of_index(twins):
    indexes = {
        "onward": {"direction": "right", "weighting": "harmonic", "stopwords": ["bee"]},
        "sentences": {"context": "sentence", "tags": ["NOUN"]},
        "links": {"context": "dependency", "lemmas": True, "fold": True},
        "stems": {"stem": "en", "phrases": ["owl bee"], "synonyms": {"beast": ["cow", "elk"]}},
    }
    documents = [each.record() for each in corpus(40)]
    twins.locally("add", [TAGGED.record(), PARSED])
    twins.call("add", documents[:20])
    twins.locally("remove", ["d3"])
    for name, options in indexes.items():
        twins.call("add_index", name, **options)
    later = {**PARSED, "id": "later", "tokens": ["Geese", "Flew", "?"], "lemmas": ["goose"] * 3}
    report = twins.call("add", [*documents, later, {"id": "new", "text": "Running owls"}])
    assert (report.added, report.skipped) == (23, 19)
    twins.assert_equal()


def test_a_small_add_leaves_the_cells_where_they_are_and_a_large_one_sums_them(twins, monkeypatch):
    monkeypatch.setattr("coocdb.indexing.updates._DELTA_ALLOWANCE", 0)
    twins.call("add", TEXTS[:60])
    cells = set(parts("cells"))
    twins.call("add", TEXTS[60:61])
    assert set(parts("cells")) == cells
    twins.assert_equal()
    twins.call("add", TEXTS[61:])
    twins.assert_equal()
    assert cells.isdisjoint(parts("cells"))


def test_the_more_threads_the_fewer_cells_the_writer_copies(twins, monkeypatch):
    twins.call("add", TEXTS[:100])
    cells = set(parts("cells"))
    monkeypatch.setattr(Cluster, "threads", lambda _: 512)
    twins.call("add", TEXTS[100:])
    twins.assert_equal()
    assert cells.isdisjoint(parts("cells"))


def test_the_rules_for_ids(twins):
    write_rows("a.jsonl", TEXTS[:10])
    twins.locally("add_files", "a.jsonl")
    write_rows("a.jsonl", TEXTS[:80] + TEXTS[20:22])
    report = twins.call("add_files", "a.jsonl")
    assert (report.added, report.skipped) == (70, 12)
    edited = [{**TEXTS[3], "text": "owl"}, {**TEXTS[50], "year": 1}, {**TEXTS[51], "text": "bee"}]
    write_rows("a.jsonl", [*edited, *TEXTS[60:]])
    assert "already stored with other content" in twins.call("add_files", "a.jsonl")
    assert len(twins.call("add_files", "a.jsonl", sync=True, dry_run=True).ids) == 57
    report = twins.call("add_files", "a.jsonl", sync=True)
    assert (report.added, report.replaced, report.removed, report.skipped) == (40, 3, 57, 20)
    twice = [{"id": "twice", "text": "owl"}, *TEXTS[:40], {"id": "twice", "text": "bee"}]
    assert "given twice" in twins.call("add", twice, replace=True)
    twins.assert_equal()


def test_a_document_in_two_files_belongs_to_the_last(twins):
    write_rows("a.jsonl", TEXTS[:40])
    write_rows("b.jsonl", TEXTS[30:60])
    assert twins.call("add_files", ["a.jsonl", "b.jsonl"]).skipped == 10
    twins.assert_equal()
    write_rows("a.jsonl", TEXTS[:1])
    assert twins.call("add_files", "a.jsonl", sync=True).removed == 29


def test_a_file_that_grows_and_moves(twins):
    Path("a.txt").write_text("\n".join(LINES[:50]) + "\nhalf a")
    twins.call("add_files", "a.txt", split="lines")
    Path("a.txt").write_text("\n".join([*LINES[:50], "half a line", *LINES[50:]]))
    assert twins.call("add_files", "a.txt", split="lines").replaced == 1
    Path("a.txt").rename("b.txt")
    assert "which is gone" in twins.call("add_files", "b.txt", split="lines")
    assert twins.call("add_files", "b.txt", split="lines", equal_files="moved").moved == 121
    twins.assert_equal()


def test_a_folder_with_archives_and_bad_rows(twins):
    Path("d").mkdir()
    Path("d/a.txt.gz").write_bytes(gzip.compress("\n".join(LINES).encode()))
    Path("d/b.jsonl").write_text('{"text": "fine"}\n' * 100 + "oops\n")
    Path("d/metadata.csv").write_text("file,year\na,1999\n")
    with zipfile.ZipFile("d/c.zip", "w") as archive:
        archive.writestr("c.txt", "owl bee")
        archive.writestr("c.png", "\0")
    assert "b.jsonl:101" in twins.call("add_files", "d", split="lines")
    assert not list(Path().glob("*.duckdb*"))
    report = twins.call("add_files", "d", split="lines", skip_bad=True)
    assert (report.added, len(report.bad_rows), len(report.passed_over)) == (221, 1, 2)
    twins.assert_equal()


@pytest.mark.parametrize(
    "where",
    [
        "date > '2024-03-01' AND length > 2",
        "text LIKE '%w3 %' AND id NOT IN (SELECT id FROM documents)",
    ],
)
def test_the_last_row_settles_dates_for_a_condition(twins, where):
    rows = [f"{n};0{n % 9 + 1}/0{n % 5 + 1}/2024;{n},5;{line}" for n, line in enumerate(LINES)]
    Path("a.csv").write_text("\n".join(["id;date;price;text", *rows, "z;25/01/2024;1;secret"]))
    twins.locally("add", TEXTS[:1], id_prefix="old")
    assert 0 < twins.call("add_files", "a.csv", where=where).added < len(rows)
    assert "no document has a field" in twins.call("add_files", "a.csv", where="yeer = 1")
    twins.assert_equal()
    assert not twins.remote.sql("FROM _word WHERE word = 'secret'")


def test_sheets_of_one_workbook(twins):
    book = pytest.importorskip("openpyxl").Workbook(write_only=True)
    for name, texts in (("one", LINES[:60]), ("two", LINES[60:])):
        sheet = book.create_sheet(name)
        for text in ["text", *texts]:
            sheet.append([text])
    book.save("w.xlsx")
    for sheet, added in ((None, 60), ("two", 60), ("two", 0)):
        assert twins.call("add_files", "w.xlsx", sheet=sheet).added == added
    assert "w.xlsx#two:2" in ids(twins.remote)
    twins.assert_equal()


def test_baskets_are_gathered_and_extended(twins):
    rows = [{"order": n % 30, "item": f"i{n % 7}"} for n in range(120)]
    fields = {"basket_field": "order", "token_field": "item"}
    twins.call("add", rows[:20], **fields)
    report = twins.call("add", rows[20:], extend=True, **fields)
    assert (report.added, report.replaced) == (10, 20)
    twins.assert_equal()


def test_the_rules_for_removals(twins):
    rows = [each | {"consent": True} for each in TEXTS]
    write_rows("a.jsonl", rows)
    twins.call("add_files", "a.jsonl")
    write_rows("a.jsonl", rows[:5])
    assert "have vanished" in twins.call("add_files", "a.jsonl", sync=True)
    write_rows("a.jsonl", [each | {"consent": False} for each in rows])
    assert twins.call("add_files", "a.jsonl", sync=True, where="consent").removed == 120
    write_rows("b.jsonl", "abcd")
    twins.call("add_files", "b.jsonl")
    Path("b.jsonl").write_text('oops\n"c"\n"d"\n')
    assert twins.call("add_files", "b.jsonl", sync=True, skip_bad=True).withheld == 4
    twins.assert_equal()


def test_a_condition_filters_the_rows_of_baskets(twins):
    write_rows("a.jsonl", [{"order": n % 9, "item": f"i{n}", "ok": n > 9} for n in range(40)])
    twins.call("add_files", "a.jsonl", basket_field="order", token_field="item", where="ok")
    assert len(twins.remote.sql("FROM tokens")) == 30
    twins.assert_equal()


def test_a_call_without_ids_is_known_again_however_it_was_run(client):
    with built(LINES, "s.duckdb") as store, pytest.warns(coocdb.Notice, match="earlier call"):
        store.add(LINES, scheduler=client)


def test_a_store_in_memory(client):
    remote, local = built(TEXTS[:5]), built(TEXTS[:5])
    for store, scheduler in ((remote, client), (local, None)):
        assert store.add(TEXTS, scheduler=scheduler).added == 115
        store.add_index("stems", stem="en", scheduler=scheduler)
    assert views(remote) == views(local)
    assert not list(Path().iterdir())


def test_no_content_reaches_the_writer(client, monkeypatch):
    """Not even to be compared or counted out. Only the writer has a `Session`."""
    columns, table = set(), coocdb.storage.session.Session.table

    def watched(session, name, **values):
        columns.update((result := table(session, name, **values)).column_names)
        return result

    monkeypatch.setattr("coocdb.storage.session.Session.table", watched)
    with coocdb.open("s.duckdb") as store:
        for count in (60, 120):
            write_rows("a.jsonl", TEXTS[:count])
            assert store.add_files("a.jsonl", scheduler=client, sync=True).added == 60
        write_rows("a.jsonl", [{**each, "text": "owl bee"} for each in TEXTS[:50]])
        report = store.add_files("a.jsonl", scheduler=client, sync=True)
        assert (report.replaced, report.removed) == (50, 70)
        store.add_index("stems", stem="en", scheduler=client)
    assert "id" in columns and columns.isdisjoint(["text", "tokens", "count"])


def test_an_erased_field_is_left_out_of_the_comparison(client):
    with coocdb.open("s.duckdb") as store:
        write_rows("a.jsonl", TEXTS[:6])
        store.add_files("a.jsonl", scheduler=client)
        store.update(where="true", unset="year")
        write_rows("a.jsonl", [TEXTS[0] | {"text": "owl"}, TEXTS[1] | {"year": 1}, *TEXTS[2:6]])
        report = store.add_files("a.jsonl", scheduler=client, sync=True)
        assert (report.skipped, report.replaced) == (5, 1)
        assert not len(store.sql("FROM _document WHERE fields <> '{}'"))


def test_a_worker_that_does_not_share_the_folder_is_found_first(client, monkeypatch, tmp_path):
    monkeypatch.setattr("coocdb.writes.cluster.staging.Staged.load", lambda _: tmp_path / "other")
    documents = iter(TEXTS)
    with pytest.raises(coocdb.Error, match=r"does not share the folder .*s\.duckdb\.parts"):
        coocdb.open("s.duckdb").add(documents, scheduler=client)
    assert len(list(documents)) == len(TEXTS)
    assert not list(Path().iterdir())


def test_a_worker_without_permission_is_told_from_one_without_the_folder(client, monkeypatch):
    def denied(_):
        raise coocdb.errors.StoreError("") from PermissionError()

    monkeypatch.setattr("coocdb.writes.cluster.staging.Staged.load", denied)
    with pytest.raises(coocdb.Error, match=r"lacks the permission.*umask 002"):
        coocdb.open("s.duckdb").add(TEXTS, scheduler=client)


def test_a_temporary_file_is_loaded_only_as_it_was_written():
    staged = stage(Path(), np.arange(9))
    assert staged.load().tolist() == list(range(9))
    for content in (staged.path.read_bytes()[:-1], pickle.dumps((pickle.dumps("other"), []))):
        staged.path.write_bytes(content)
        with pytest.raises(coocdb.Error, match="not as it was written"):
            staged.load()


def test_ids_that_share_their_stored_hash_are_not_compared(twins, monkeypatch):
    """Or else each task of a large add would read every part of a large store."""
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    twins.call("add", [{"id": "plumless", "text": "owl"}])
    monkeypatch.setattr(classify, "_digest", None)
    assert twins.call("add", [{"id": "buckeroo", "text": "bee"}]).added == 1


def test_a_sync_that_only_removes(twins, monkeypatch):
    monkeypatch.setattr("coocdb.indexing.updates._DELTA_ALLOWANCE", 0)
    twins.locally("add", TEXTS[:10], source="crm")
    twins.locally("add_index", "whole", context="document")
    twins.call("add", TEXTS, source="crm")
    for kept in (TEXTS[1:-1], TEXTS[5:30], [{"id": "5", "text": ""}]):
        assert twins.call("add", kept, source="crm", sync=True).removed
        twins.assert_equal()


def test_a_result_may_take_longer_to_fetch_than_the_writer_waits_at_a_time(client, monkeypatch):
    monkeypatch.setattr("coocdb.writes.cluster.client._POLL_SECONDS", 0.0005)
    assert Cluster(client, wait=60).map(bytes, [10**6] * 5) == [bytes(10**6)] * 5


def test_workers_that_stay_paused_end_the_call(client, monkeypatch):
    def set_status(name, dask_worker):
        dask_worker.status = type(dask_worker.status)[name]

    monkeypatch.setattr("coocdb.writes.cluster.client._POLL_SECONDS", 0.01)
    client.run(set_status, "paused")
    try:
        with pytest.raises(coocdb.Error, match="paused for lack of memory"):
            coocdb.open("s.duckdb").add(TEXTS, scheduler=client, wait=0)
    finally:
        client.run(set_status, "running")


def test_the_scheduler_is_unreachable(cli):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"127.0.0.1:{closed.getsockname()[1]}"
    Path("new.txt").write_text("owl bee")
    store = built(TEXTS[:1], "s.duckdb")
    level = logging.getLogger("distributed.client").level
    error = cli(f"add s.duckdb new.txt --scheduler {address} --wait 1", status=1).err
    assert address in error and error.count("\n") == 1
    assert ids(store) == ["0"]
    assert logging.getLogger("distributed.client").level == level
