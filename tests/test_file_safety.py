"""Things that happen to a store's file behind its back."""

import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support import COOCDB

import coocdb

A, B = {"id": "a", "text": "owl bee"}, {"id": "b", "text": "cow elk"}
pytestmark = pytest.mark.usefixtures("folder")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's locks or fork")


def ids(path):
    with coocdb.open(path) as store:
        return sorted(store.sql("SELECT id FROM documents")["id"].to_pylist())


@on_linux
def test_a_file_deleted_while_attached_is_made_anew():
    coocdb.open("s.duckdb").add([A])
    Path("s.duckdb").unlink()
    with coocdb.open("s.duckdb") as store:
        store.add([B])
    assert ids("s.duckdb") == ["b"]


@on_linux
def test_copying_the_file_in_a_transaction_lets_no_other_writer_in():
    Path("n.txt").write_text("yak zebu")
    with coocdb.open("s.duckdb") as store, store.transaction():
        store.add([A])
        shutil.copy("s.duckdb", "copy.duckdb")
        other = subprocess.run(
            [*COOCDB, "add", "s.duckdb", "n.txt", "--wait=0"], capture_output=True
        )
    assert other.returncode == 1 and b"busy" in other.stderr
    assert ids("s.duckdb") == ["a"]


@on_linux
def test_a_forked_child_can_use_a_store_that_its_parent_has_used():
    script = f"""
import os, sys, coocdb
store = coocdb.open("s.duckdb")
store.add([{A}])
if not os.fork():
    store.add([{B}])
    sys.exit(0)
sys.exit(os.wait()[1] != 0)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0
    assert ids("s.duckdb") == ["a", "b"]


def test_a_store_in_constant_use_lets_a_writer_through():
    Path("n.txt").write_text("yak zebu")
    with coocdb.open("s.duckdb") as store:
        store.add([A])
        writer = subprocess.Popen([*COOCDB, "add", "s.duckdb", "n.txt", "--wait=30"])
        while writer.poll() is None:
            store.sql("SELECT 1")
            time.sleep(0.02)
    assert writer.returncode == 0 and ids("s.duckdb") == ["a", "n.txt"]


def test_a_thread_waits_no_longer_than_told():
    errors = []

    def ask():
        with pytest.raises(coocdb.BusyError) as caught:
            store.info(wait=0)
        errors.append(str(caught.value))

    with coocdb.open() as store, store.transaction():
        thread = threading.Thread(target=ask)
        thread.start()
        thread.join()
    assert "another thread" in errors[0]


def test_a_backup_never_overwrites_the_store_or_a_changed_copy():
    with coocdb.open("live.duckdb") as live:
        live.add([A])
        live.compact(to="backup.duckdb")
        with coocdb.open("backup.duckdb") as backup:
            with pytest.raises(coocdb.StoreError, match="will not overwrite"):
                backup.compact(to="live.duckdb")
            backup.add([B])
        live.remove("a")
        with pytest.raises(coocdb.StoreError, match="will not overwrite"):
            live.compact(to="backup.duckdb")
    assert ids("backup.duckdb") == ["a", "b"]


@pytest.mark.parametrize("kept_bytes", [4, 200])
def test_a_log_torn_by_a_crash_is_cleared_away(kept_bytes):
    with coocdb.open("s.duckdb") as store:
        store.add([A])
    crash = f"import coocdb, os; s = coocdb.open('s.duckdb'); s.add([{B}]); os._exit(0)"
    subprocess.run([sys.executable, "-c", crash], check=True)
    log = Path("s.duckdb.wal")
    log.write_bytes(log.read_bytes()[:kept_bytes])
    assert ids("s.duckdb") == ["a"]
    assert not log.exists()
