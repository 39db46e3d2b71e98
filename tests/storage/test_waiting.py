"""The order in which processes that wait for a store get it."""

import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pytest
from support import built, ids, start

import coocdb
from coocdb.storage.file import locks

pytestmark = pytest.mark.filterwarnings("ignore:.* is busy")

# Says that it waits, on standard error, once it has tried a few times.
CALLER = """
import sys, warnings, coocdb, coocdb.storage.file.locks
warnings.showwarning = lambda message, *_: print(message, file=sys.stderr, flush=True)
warnings.simplefilter("always", coocdb.Notice)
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
# Permissions would not stop the superuser, so the refusal is made here.
READ_ONLY_FOLDER = """
import filelock
def refuse(*arguments, **keywords):
    raise PermissionError
filelock.FileLock.acquire = refuse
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


def make_wait(process, request):
    print(request, file=process.stdin, flush=True)
    assert "waiting" in process.stderr.readline()


def names():
    return sorted(path.name for path in Path().iterdir())


def test_a_waiting_reader_goes_before_the_next_writer_and_that_before_the_last(store, callers):
    writer, reader = callers(2)
    with store.transaction():
        store.add([{"id": "b", "text": "elk"}])
        make_wait(reader, "read")
        make_wait(writer, "next")
    store.add([{"id": "last", "text": "elk"}])
    assert reader.stdout.readline() == "a b\n"
    assert store.sql("FROM documents")["id"].to_pylist() == ["a", "b", "next", "last"]
    store.close()
    assert names() == ["s.duckdb"]


def test_later_readers_wait_for_a_writer_unless_it_is_killed(store, callers):
    killed, writer, reader = callers(3)
    with store.sql_batches("FROM documents"):
        make_wait(killed, "killed")
        make_wait(reader, "read")
        killed.kill()
        assert reader.stdout.readline() == "a\n"
        make_wait(writer, "b")
        make_wait(reader, "read")
        assert ids(store) == ["a"]  # a read inside a read cannot wait for the writer
    assert reader.stdout.readline() == "a b\n"
    assert names() == ["s.duckdb"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal that suspends")
def test_a_suspended_writer_holds_up_nobody(store, callers, monkeypatch):
    monkeypatch.setattr(locks, "_SUSPENDED_SECONDS", 0.2)
    (suspended,) = callers(1)
    with store.sql_batches("FROM documents"):
        make_wait(suspended, "suspended")
        suspended.send_signal(signal.SIGSTOP)
    assert ids(store) == ["a"]
    store.add([{"id": "b", "text": "elk"}])
    suspended.send_signal(signal.SIGCONT)
    assert suspended.stdout.readline() == "1\n"
    assert ids(store) == ["a", "b", "suspended"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's locks tell a plain client apart")
def test_a_writer_that_waits_for_a_plain_client_lets_readers_pass(store, callers):
    (writer,) = callers(1)
    with duckdb.connect("s.duckdb", read_only=True):
        make_wait(writer, "b")
        with start(sys.executable, "-c", CALLER) as reader:
            assert reader.communicate("read\n", timeout=30)[0] == "open\na\n"
    assert writer.stdout.readline() == "1\n"


def test_those_who_wait_for_one_store_do_not_hold_up_its_neighbour(store, callers):
    (writer,) = callers(1)
    with store.sql_batches("FROM documents"):
        make_wait(writer, "b")
        assert ids(built([{"id": "x", "text": "gnu"}], "other.duckdb", wait=0)) == ["x"]


def test_a_call_that_need_not_wait_writes_nothing_in_the_folder(store):
    before = Path().stat().st_mtime_ns
    assert ids(coocdb.open("s.duckdb", read_only=True)) == ["a"]
    assert Path().stat().st_mtime_ns == before


def test_a_reader_that_cannot_write_in_the_folder_gets_past_a_busy_writer(store, monkeypatch):
    monkeypatch.setattr("coocdb.storage.file.attachment._LONGEST_WRITING_SECONDS", 0.1)
    monkeypatch.setattr("coocdb.storage.file.database._IDLE_SECONDS", 1000)
    with start(sys.executable, "-c", READ_ONLY_FOLDER + CALLER) as reader:
        assert reader.stdout.readline() == "open\n"
        with store.transaction():
            store.add([{"id": "b", "text": "elk"}])
            make_wait(reader, "read")
        reader.stdin.close()
        while reader.poll() is None:
            store.remove(where="false")
        assert (reader.returncode, reader.stdout.read()) == (0, "a b\n")


def test_two_writers_and_two_readers_at_once(store, callers):
    processes = callers(4)
    requests = [[f"{name}{n}" for n in range(4)] for name in "xy"] + [["read"] * 8] * 2
    for process, lines in zip(processes, requests, strict=True):
        print(*lines, sep="\n", file=process.stdin, flush=True)
    outputs = [process.communicate(timeout=120)[0].splitlines() for process in processes]
    assert [process.returncode for process in processes] == [0] * 4
    assert list(map(len, outputs)) == [4, 4, 8, 8]
    assert ids(store) == ["a", *requests[0], *requests[1]]
    assert store.check().problems == []
