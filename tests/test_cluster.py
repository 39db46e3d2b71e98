"""`add --scheduler`, on a real Dask scheduler and worker processes on loopback."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from support import built, ids, lines, views

import coocdb

distributed = pytest.importorskip("distributed")
TEXTS = [{"id": str(n), "text": text} for n, text in enumerate(lines(200, words=40, length=8))]


@contextmanager
def running(program, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *map(str, arguments)]
    command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


class Cluster:
    def __init__(self, stack, folder, workers):
        file = ("--scheduler-file", folder / "scheduler.json")
        self.scheduler = stack.enter_context(running("scheduler", "--port", 0, *file))
        options = (*file, "--nthreads", 1, "--no-nanny", "--local-directory", folder)
        self.workers = [stack.enter_context(running("worker", *options)) for _ in range(workers)]
        self.client = distributed.Client(scheduler_file=file[1], set_as_default=False, timeout=60)
        stack.callback(self.client.close, timeout=2)
        self.client.wait_for_workers(workers, timeout=60)
        self.address = self.client.scheduler.address


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("dask"), workers=2)


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("coocdb.sources.values.BATCH_ROWS", 20)
    monkeypatch.setattr("coocdb.sources.chunks.BATCH_BYTES", 1000)
    monkeypatch.setattr("coocdb.sources.parts.BATCH_BYTES", 1000)
    monkeypatch.setattr("coocdb.changes.cluster._BATCHES_PER_TASK", 2)


def indexed(path=None):
    store = built(TEXTS[:5], path, weighting="harmonic", stopwords=["w1"])
    store.add_index("sentences", context="sentence")
    return store


def killing(process):
    for number, document in enumerate(TEXTS):
        if number == 150:
            process.kill()
        yield document


def test_one_large_file_equals_a_local_add(cli, cluster):
    Path("big.txt").write_text("\n".join(each["text"] for each in TEXTS))
    stores = [indexed("remote.duckdb"), indexed("local.duckdb")]
    with distributed.get_task_stream(cluster.client) as tasks:
        cli(f"add remote.duckdb big.txt --split lines --scheduler {cluster.address}")
    cli("add local.duckdb big.txt --split lines")
    assert len({task["worker"] for task in tasks.data}) == 2
    assert views(stores[0]) == views(stores[1])


def test_a_bad_row_on_a_worker_is_told_as_it_is_locally(cli, cluster):
    Path("bad.jsonl").write_text('{"text": "fine"}\n' * 300 + "oops\n")
    remote = cli(f"add s.duckdb bad.jsonl --scheduler {cluster.address}", status=1)
    assert remote == cli("add s.duckdb bad.jsonl", status=1)
    assert not Path("s.duckdb").exists()


def test_a_worker_is_killed_half_way(cluster):
    remote, local = indexed(), indexed()
    assert remote.add(killing(cluster.workers[0]), scheduler=cluster.client) == local.add(TEXTS)
    assert views(remote) == views(local)


def test_the_scheduler_is_lost_half_way(folder, cluster):
    """This ends the cluster, so it comes last."""
    store = indexed("s.duckdb")
    before = views(store)
    with pytest.raises(coocdb.Error, match=f"lost.*{cluster.address}"):
        store.add(killing(cluster.scheduler), scheduler=cluster.address, wait=1)
    assert views(store) == before


def test_the_scheduler_is_unreachable(cli):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"127.0.0.1:{closed.getsockname()[1]}"
    Path("new.txt").write_text("owl bee")
    store = built(TEXTS[:1], "s.duckdb")
    error = cli(f"add s.duckdb new.txt --scheduler {address} --wait 1", status=1).err
    assert address in error and error.count("\n") == 1
    assert ids(store) == ["0"]
