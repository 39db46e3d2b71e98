"""The order in which processes that wait for a store get it."""

import signal
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import duckdb
import pytest
from support import built, ids, start

from coocdb.storage.file.turns import Queue

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's locks"),
    pytest.mark.filterwarnings("ignore:.* is busy"),
]

# Says that it waits, on standard error, once it has been in the queue for a few rounds.
CALLER = """
import sys, coocdb, coocdb.storage.file.locks
coocdb.storage.file.locks._QUIET_SECONDS = 0.05
store = coocdb.open("s.duckdb")
store._database.release()
print("open", flush=True)
for line in sys.stdin:
    if line == "read\\n":
        print(*store.sql("SELECT id FROM documents")["id"], flush=True)
    else:
        print(store.add([{"id": line.strip(), "text": "owl"}]).added, flush=True)
"""


@pytest.fixture
def store(folder):
    with built([{"id": "a", "text": "owl bee"}], "s.duckdb") as store:
        store._database.release()
        yield store


@pytest.fixture
def callers(store):
    with ExitStack() as stack:

        def started(count):
            processes = [start(sys.executable, "-c", CALLER) for _ in range(count)]
            for process in processes:
                stack.enter_context(process)
                stack.callback(process.kill)
            assert all(process.stdout.readline() == "open\n" for process in processes)
            return processes

        yield started


def enqueue(process, request):
    print(request, file=process.stdin, flush=True)
    assert "waiting" in process.stderr.readline()


def test_writers_go_in_order_and_readers_between_them(store, callers):
    first, second, reader = callers(3)
    with store.transaction():
        store.add([{"id": "b", "text": "elk"}])
        enqueue(first, "first")
        enqueue(second, "second")
        enqueue(reader, "read")
    store.add([{"id": "last", "text": "elk"}])
    assert reader.stdout.readline() == "a b\n"
    assert store.sql("FROM documents")["id"].to_pylist() == ["a", "b", "first", "second", "last"]


def test_later_readers_wait_for_a_writer_unless_it_is_killed_or_suspended(store, callers, folder):
    killed, suspended, reader = callers(3)
    with store.sql_batches("FROM documents"):
        enqueue(killed, "killed")
        enqueue(suspended, "suspended")
        enqueue(reader, "read")
        killed.kill()
        suspended.send_signal(signal.SIGSTOP)
        assert reader.stdout.readline() == "a\n"
    suspended.send_signal(signal.SIGCONT)
    assert suspended.stdout.readline() == "1\n"
    assert ids(store) == ["a", "suspended"]
    assert [path.name for path in folder.iterdir()] == ["s.duckdb"]


def test_a_writer_that_waits_for_a_plain_client_lets_readers_pass(store, callers):
    (writer,) = callers(1)
    with duckdb.connect("s.duckdb", read_only=True):
        enqueue(writer, "b")
        with start(sys.executable, "-c", CALLER) as reader:
            assert reader.communicate("read\n", timeout=30)[0] == "open\na\n"
    assert writer.stdout.readline() == "1\n"


def test_the_queue_of_one_store_does_not_hold_up_its_neighbour(store, callers):
    (writer,) = callers(1)
    with store.sql_batches("FROM documents"):
        enqueue(writer, "b")
        for name, has_rivals in ("s.duckdb", True), ("other.duckdb", False):
            with closing(Queue(Path(name).resolve(), write=False)) as queue:
                assert queue.has_rivals(only_ahead=True) is has_rivals


def test_without_a_queue_a_store_in_constant_use_still_pauses(store, callers, monkeypatch):
    (writer,) = callers(1)
    monkeypatch.setattr(Queue, "has_rivals", lambda *_, **__: None)
    monkeypatch.setattr("coocdb.storage.file.lease._LONGEST_HOLD_SECONDS", 0.1)
    monkeypatch.setattr("coocdb.storage.file.database._IDLE_SECONDS", 1000)
    with store.sql_batches("FROM documents"):
        enqueue(writer, "b")
    given_up_at = time.monotonic() + 30
    while ids(store) == ["a"]:
        assert time.monotonic() < given_up_at
