"""Dask clusters on loopback."""

import logging
import subprocess
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def cluster_of_threads():
    """A client whose workers live in this process: it starts at once, and sees what is patched."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def make_tasks_small(monkeypatch):
    """So that a few documents take several tasks in each step."""
    monkeypatch.setattr("coocdb.sources.values.BATCH_ROWS", 10)
    monkeypatch.setattr("coocdb.sources.files.blocks.BATCH_BYTES", 1000)
    monkeypatch.setattr("coocdb.sources.chunks.BATCH_BYTES", 1000)
    monkeypatch.setattr("coocdb.writes.cluster.staging.LEAST_PER_TASK", 1000)
    monkeypatch.setattr("coocdb.writes.cluster.cells.LEAST_PER_RANGE", 128)
    monkeypatch.setattr("coocdb.writes.cluster.client._FAN_IN", 2)


class Processes:
    """A scheduler and workers that can be killed. They end with the `ExitStack`."""

    def __init__(self, stack, folder, workers):
        distributed = pytest.importorskip("distributed")
        self._stack, self._folder = stack, folder
        self._file = ("--scheduler-file", folder / "scheduler.json")
        self.scheduler = self._start("scheduler", "--port", 0)
        self.workers = [self.start_worker() for _ in range(workers)]
        self.client = distributed.Client(
            scheduler_file=self._file[1], set_as_default=False, timeout=60
        )
        stack.callback(self.client.close, timeout=2)
        self.client.wait_for_workers(workers, timeout=60)
        self.address = self.client.scheduler.address

    def start_worker(self, *more):
        options = ("--nthreads", 1, "--no-nanny", "--local-directory", self._folder)
        return self._start("worker", *options, *more)

    def _start(self, program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}"]
        command += [*map(str, [*self._file, *arguments]), "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = self._stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self._stack.callback(process.kill)
        return process
