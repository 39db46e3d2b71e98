"""One store among threads, processes and plain DuckDB clients."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import COOCDB, built, corpus, ids, lines, rows, start, views

import coocdb

HOLD = """
import sys, duckdb
held = duckdb.connect("s.duckdb", read_only=sys.argv[1] == "reader")
print("held", flush=True)
sys.stdin.read()
"""
CLIENT = """
import json, sys, duckdb
settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
for attaches in (False, True):
    with duckdb.connect(":memory:" if attaches else "s.duckdb", not attaches, settings) as client:
        if attaches:
            client.execute("ATTACH 's.duckdb' AS anything (READ_ONLY); USE anything")
        print(json.dumps([client.sql(query).fetchall() for query in sys.argv[1:]], default=str))
"""


@contextmanager
def held_by(role):
    with start(sys.executable, "-c", HOLD, role) as holder:
        assert holder.stdout.readline() == "held\n"
        yield holder


@pytest.fixture
def store(folder):
    Path("new.txt").write_text("elk yak")
    built([{"id": "a", "text": "owl bee"}], "s.duckdb").close()
    return coocdb.open("s.duckdb")


def test_readers_share_a_store_and_a_writer_gives_up_after_its_wait(cli, store):
    store.close()
    with held_by("reader"):
        assert "owl" in cli("pairs s.duckdb --window 1 --wait 0").out
        cli("check s.duckdb --wait 0")
        cli("remove s.duckdb a --dry-run --wait 0")
        error = cli("add s.duckdb new.txt --wait 0.1", status=3).err
        assert "busy" in error and "--wait" in error
        with pytest.raises(coocdb.BusyError):
            coocdb.open("s.duckdb", wait=0).remove("a")
    cli("add s.duckdb new.txt --wait 0")


def test_a_command_says_that_it_waits_and_then_goes_on(store):
    store.close()
    with held_by("writer") as holder, start(*COOCDB, "add", "s.duckdb", "new.txt") as adding:
        assert "waiting" in adding.stderr.readline()
        holder.stdin.close()
        assert adding.wait(60) == 0
    assert ids(coocdb.open("s.duckdb")) == ["a", "new.txt"]


def test_an_idle_store_lets_a_writer_in_and_sees_its_work(store):
    store.add([{"id": "b", "text": "owl cow"}])
    assert store.collocates("owl").num_rows == 2
    subprocess.run([*COOCDB, "add", "s.duckdb", "new.txt", "--wait", "30"], check=True)
    assert store.matrix()["elk", "yak"] == 1
    store.add([{"id": "c", "text": "gnu yak"}])
    assert store.check().problems == []


def test_adds_that_start_together_all_land(folder):
    texts = lines(300)
    for part in range(3):
        Path(f"{part}.txt").write_text("\n".join(texts[part::3]))
    adds = [start(*COOCDB, "add", "s.duckdb", f"{part}.txt", "--split=lines") for part in range(3)]
    for add in adds:
        _, errors = add.communicate(timeout=90)
        assert add.returncode == 0, errors
    assert (coocdb.open("s.duckdb").matrix().csr != built(texts).matrix().csr).nnz == 0


@pytest.mark.parametrize("path", [None, "s.duckdb"])
def test_threads(folder, path):
    store, documents = built([], path), corpus(8)

    def work(document):
        with store.transaction():
            store.add([document.record(), {"id": "passing", "text": "gnu gnu"}])
            store.remove("passing")
        assert "gnu" not in store.matrix().words

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, documents))
    assert views(store) == views(built(documents))


def test_a_plain_client_reads_every_view_of_every_index(folder):
    """Set PLAIN_DUCKDB_PYTHON to an interpreter with another version of DuckDB to try that."""
    dated = {"id": "x", "text": "owl gnu", "day": "2024-05-01", "topics": ["a"], "rate": 0.5}
    queries = ["SELECT * EXCLUDE (added_at) FROM documents", "FROM tokens"]
    for schema in ("", "narrow.", "whole."):
        names = ("vocabulary", "counts", "associations", "collocates('owl')")
        queries += [f"FROM {schema}{name}" for name in names]
    queries = [f"{query} ORDER BY ALL" for query in queries]
    with built(corpus(5), "s.duckdb") as store:
        store.add_index("narrow", window=2, direction="left", weighting="harmonic")
        store.add_index("whole", context="document")
        store.compact()
        store.add([dated])
        store.remove("d0")
        expected = json.dumps([rows(store.sql(query)) for query in queries], default=str)
    python = os.environ.get("PLAIN_DUCKDB_PYTHON", sys.executable)
    output = subprocess.check_output([python, "-c", CLIENT, *queries], text=True, timeout=60)
    opened, attached = map(json.loads, output.splitlines())
    assert opened == attached == json.loads(expected)
    assert all(opened) and opened[5] != opened[9] != opened[13]
