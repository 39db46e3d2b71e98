"""A Dask scheduler and workers on loopback, each a process of its own."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil


class DaskCluster(ExitStack):
    def __init__(self, workers: int, memory: str = "4GB") -> None:
        super().__init__()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._file, self._memory = self._folder / "scheduler.json", memory
        self.scheduler = self._start("scheduler", "--port", 0)
        self.workers = [self.start_worker() for _ in range(workers)]
        self.wait_for_workers()
        self.address = json.loads(self._file.read_text())["address"]

    def start_worker(self) -> psutil.Popen:
        """Start a worker, which loads the large libraries before it joins."""
        ready = "import duckdb, pyarrow.compute, pyarrow.parquet, scipy.sparse"
        options = "--nthreads", 1, "--no-nanny", "--memory-limit", self._memory, "--preload", ready
        return self._start("worker", *options, "--local-directory", self._folder)

    def wait_for_workers(self) -> None:
        """Wait in another process, since a client starts threads and this one may fork."""
        wait = (
            "import distributed, sys\n"
            "with distributed.Client(scheduler_file=sys.argv[1], timeout=120) as client:\n"
            "    client.wait_for_workers(int(sys.argv[2]), timeout=120)"
        )
        subprocess.run([sys.executable, "-c", wait, self._file, str(len(self.workers))], check=True)

    def _start(self, program: str, *arguments: object) -> psutil.Popen:
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *map(str, arguments)]
        command += ["--scheduler-file", str(self._file), "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = psutil.Popen(command, stderr=subprocess.DEVNULL)
        self.callback(end, process)
        return process


def end(process: psutil.Popen) -> None:
    if process.poll() is None:
        process.kill()
        process.wait()


def processor_seconds(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def peak_bytes(process: psutil.Process) -> int:
    """Return the peak resident memory of a running process, on Linux only."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
