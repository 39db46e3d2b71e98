"""Threads that read one store side by side, and while another changes it."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pyarrow as pa
import pytest
from support import built, ids, python

import coocdb
from coocdb.options.access import AccessOptions
from coocdb.runtime.progress import reporting_to
from coocdb.writes.maintenance import compact

A, B = {"id": "a", "text": "owl bee"}, {"id": "b", "text": "owl elk"}


@pytest.fixture(params=[None, "s.duckdb"], ids=["memory", "file"])
def store(request, folder):
    with built([A], request.param) as store:
        yield store


def elsewhere(function, *arguments, **keywords):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments, **keywords).result(30)


def contexts(store, **options):
    return sorted(store.collocates("owl", **options)["context"].to_pylist())


def test_another_thread_reads_the_state_before_a_transaction(store):
    with store.transaction():
        store.add([B])
        store.remove("a")
        store.add_index("narrow", window=1)
        assert contexts(store) == ["elk"]
        assert elsewhere(contexts, store) == ["bee"]
        assert elsewhere(contexts, store, window=2) == ["bee"]  # counted into temporary tables
        with pytest.raises(coocdb.OptionError, match="no index 'narrow'"):
            elsewhere(contexts, store, index="narrow")
        with pytest.raises(coocdb.BusyError, match="another thread"):
            elsewhere(store.remove, "a", wait=0)
    assert elsewhere(contexts, store, index="narrow") == ["elk"]


def test_a_reader_keeps_its_snapshot_through_a_commit_and_a_failed_change(store):
    with store.transaction():  # so that the file is attached for writing
        store.add([{"id": "c", "text": "gnu"}])
    with store._database.call(AccessOptions()) as session:
        elsewhere(store.add, [B])
        with pytest.raises(coocdb.InputError):
            elsewhere(store.add, [{"id": "d", "text": "yak"}, {"id": "a", "text": "other"}])
        read = session.connection.sql
        assert read("SELECT id FROM documents ORDER BY id").fetchall() == [("a",), ("c",)]
        assert read("SELECT context FROM collocates('owl')").fetchall() == [("bee",)]
    assert ids(store) == ["a", "b", "c"]


def test_a_store_that_is_being_created_has_nothing_to_read(folder):
    with coocdb.open() as store, store.transaction():
        store.add([A])
        assert elsewhere(ids, store) == []
    with coocdb.open("s.duckdb") as store, store.transaction():
        store.add([A])
        with pytest.raises(coocdb.StoreError, match="no store"):
            elsewhere(ids, store)
    assert ids(coocdb.open("s.duckdb")) == ["a"]


def test_a_writer_waits_for_those_who_read_a_file_attached_for_reading(folder):
    built([A], "s.duckdb").close()
    with coocdb.open("s.duckdb") as store, ThreadPoolExecutor(1) as pool:
        with store.sql_batches("SELECT id FROM documents") as reader:
            assert elsewhere(contexts, store) == ["bee"]
            with pytest.raises(coocdb.BusyError, match="another thread"):
                elsewhere(store.add, [B], wait=0)
            adding = pool.submit(store.add, [B])
            assert reader.read_all()["id"].to_pylist() == ["a"]
        assert adding.result(30).added == 1


def test_threads_read_while_a_file_is_compacted(folder, monkeypatch):
    store, copy, seen = built([A, B], "s.duckdb"), compact._copy, []

    def copy_and_read(*arguments):
        copy(*arguments)
        seen.append(elsewhere(contexts, store))

    monkeypatch.setattr(compact, "_copy", copy_and_read)
    store.compact()
    assert seen == [["bee", "elk"]] == [contexts(store)]


def test_each_snapshot_agrees_with_its_catalog(store):
    is_done = threading.Event()

    def read():
        while not is_done.is_set():
            with store._database.call(AccessOptions()) as session:
                stored = session.connection.execute("SELECT count(*) FROM documents").fetchall()
                assert stored == [(session.catalog.documents,)]

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for number in range(6):
                store.add([f"owl w{number}"])
            store.compact()
        finally:
            is_done.set()
    assert [each.result() for each in readers] == [None, None]
    assert store.check().problems == []


def test_stopping_one_session_leaves_the_others(folder):
    store, is_done = built([A], "s.duckdb"), threading.Event()

    def stop(session):
        while not is_done.wait(0.01):
            session.interrupt()

    with store._database.call(AccessOptions()) as session, ThreadPoolExecutor(1) as pool:
        pool.submit(stop, session)
        try:
            assert elsewhere(contexts, store) == ["bee"]
            with pytest.raises(KeyboardInterrupt), session.translating():
                session.connection.execute("SELECT sum(hash(range)) FROM range(1e11::BIGINT)")
        finally:
            is_done.set()
    assert contexts(store) == ["bee"]


def test_steps_and_statements_are_logged_and_progress_is_reported(store, caplog):
    reports = []
    with caplog.at_level(logging.DEBUG, "coocdb"), reporting_to(lambda *each: reports.append(each)):
        store.add([B])
        store.sql("SELECT ?, '?', ?", [42, "it's"])
    steps = [each.message for each in caplog.records if each.name == "coocdb"]
    statements = [each.message for each in caplog.records if each.name == "coocdb.sql"]
    assert "Adding" in steps and any(step.startswith("Committed") for step in steps)
    assert any("INSERT INTO" in each for each in statements)
    assert any("SELECT 42, '?', 'it''s'" in each for each in statements)
    assert not any("$" in each for each in statements if each.startswith("-- catalog."))
    assert ("Adding", 0) in [each[:2] for each in reports] and any(done for _, done, _ in reports)


def test_a_writer_that_waits_for_a_long_read_holds_up_no_short_one(folder):
    built([A], "s.duckdb").close()
    with coocdb.open("s.duckdb") as store, ThreadPoolExecutor(1) as pool:
        with store.sql_batches("FROM counts"):
            adding = pool.submit(store.add, [B])
            with pytest.raises(TimeoutError):
                adding.result(0.3)
            assert elsewhere(contexts, store, wait=0) == ["bee"]
        assert adding.result(30).added == 1


@pytest.mark.parametrize("in_transaction", [False, True])
def test_the_store_answers_inside_a_loop_over_batches(store, in_transaction):
    query, tables = "SELECT range AS n FROM range(200000), mine", {"mine": pa.table({"x": [1]})}
    with store.transaction() if in_transaction else nullcontext():
        store.add([B])
        seen = []
        with store.sql_batches(query, tables=tables) as batches:
            for batch in batches:
                seen += batch["n"].to_pylist()
                assert contexts(store) == contexts(store, window=2) == ["bee", "elk"]
                with store.sql_batches("FROM mine", tables=tables) as inner:
                    assert inner.read_all()["x"].to_pylist() == [1]
                with pytest.raises(coocdb.QueryError):
                    store.sql("SELECT nothing")
        for stream in (store.pairs_batches(), store.kwic_batches("owl")):
            with stream as reader:
                assert contexts(store) == ["bee", "elk"]
                assert len(reader.read_all()) == 2
    assert sorted(seen) == list(range(200000))


def test_a_change_inside_a_loop_over_batches_needs_a_transaction(store):
    with store.sql_batches("SELECT id FROM documents") as batches:
        for change in (lambda: store.add([B]), store.compact):
            with pytest.raises(coocdb.StoreError, match="still reading it"):
                change()
        assert batches.read_all()["id"].to_pylist() == ["a"]
    with (
        store.transaction(),
        store.sql_batches("SELECT id || '2' AS id, text FROM documents") as rows,
    ):
        store.add(rows)
    assert ids(store) == ["a", "a2"]


def test_calls_work_in_a_jupyter_kernel_without_ipywidgets():
    """DuckDB takes this stand-in for a kernel, as the first answer shows."""
    script = """
import sys, types
kernel = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules["IPython"] = types.ModuleType("IPython")
sys.modules["IPython"].get_ipython = lambda: kernel
sys.modules["ipywidgets"] = None
import duckdb, coocdb
try:
    duckdb.connect().execute("SET enable_progress_bar = false")
except duckdb.InvalidInputException:
    print("refused")
print(coocdb.open().add(["oil rose"], progress=lambda *_: None).added)
"""
    assert python(script).split() == ["refused", "1"]
