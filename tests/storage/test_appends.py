import random
import threading

import pyarrow as pa
import pytest

import coocdb
from coocdb.errors import StoreError
from coocdb.options.access import AccessOptions
from coocdb.runtime.parallel import threads
from coocdb.storage import appends
from coocdb.storage.appends import Appends

POOL = threads(2).executor


@pytest.fixture(autouse=True)
def small_row_groups(monkeypatch):
    monkeypatch.setattr(appends, "ROW_GROUP", 8)


def numbered(first, size):
    return pa.table({"n": pa.arange(first, first + size)})


@pytest.mark.parametrize("room", [1, 70, 200, 10**6])
def test_each_table_gets_its_rows_once_and_in_order(room):
    chance, stored, given = random.Random(room), {"a": [], "b": []}, {"a": [], "b": []}

    def insert(name, rows, values):
        stored[name] += [(n, values["mark"]) for n in pa.table(rows)["n"].to_pylist()]

    queue = Appends(insert)
    for step in range(400):
        name, mark = chance.choice("ab"), step // 90
        rows = numbered(len(given[name]), chance.randint(1, 12))
        given[name] += [(n, mark) for n in rows["n"].to_pylist()]
        queue.add(name, rows, {"mark": mark}, POOL, room)
        if chance.random() < 0.05:
            queue.hurry(POOL)
        if chance.random() < 0.05 or step == 399:
            queue.finish()
            assert stored == given


def test_batches_are_whole_row_groups_but_for_the_last():
    sizes = []
    queue = Appends(lambda _, rows, __: sizes.extend(map(len, rows)))
    for first in range(0, 27, 3):
        queue.add("a", numbered(first, 3), {}, POOL, 10**6)
    queue.finish()
    assert sizes == [8, 8, 8, 3]


def test_a_failure_in_the_background_fails_all_that_follows():
    has_run = threading.Event()

    def insert(*_):
        has_run.set()
        raise StoreError("the disk is full")

    queue = Appends(insert)
    queue.add("a", numbered(0, 8), {}, POOL, 10**6)
    assert has_run.wait(10)
    for _ in range(2):
        with pytest.raises(StoreError, match="the disk is full"):
            queue.finish()


def test_an_error_undoes_the_rows_that_are_stored_and_those_that_wait(tmp_path):
    def texts():
        yield from (f"word{n} and more" for n in range(30))
        raise OSError("the source broke")

    with coocdb.open(tmp_path / "s.duckdb") as store:
        store.add(["first text"])
        with pytest.raises(OSError, match="the source broke"), store.transaction():
            store.add([f"text {n}" for n in range(21)])
            store.add(texts())
        assert store.sql("SELECT text FROM documents").to_pylist() == [{"text": "first text"}]
        store.check()


def test_a_users_query_waits_for_the_rows_on_their_way(monkeypatch):
    """DuckDB refuses a call on a connection that is busy."""
    store, is_busy, is_asked = coocdb.open(), threading.Event(), threading.Event()
    store.add([""])
    take, hurry = appends._Waiting.take, Appends._hurry

    def slowly(waiting):
        rows = take(waiting)

        def batches():
            is_busy.set()
            is_asked.wait(10)
            yield from rows

        return pa.RecordBatchReader.from_batches(rows.schema, batches())

    monkeypatch.setattr(appends._Waiting, "take", slowly)
    monkeypatch.setattr(Appends, "_hurry", lambda self: (is_asked.set(), hurry(self)))
    with store._database.call(AccessOptions(), write=True) as session:
        session.append("lexicon.insert", pa.table({"id": range(8), "word": [*"abcdefgh"]}))
        assert is_busy.wait(10)
        assert store.sql("SELECT count(*) AS n FROM _word").to_pylist() == [{"n": 8}]
