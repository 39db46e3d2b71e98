"""`add --scheduler` on loopback, against a local `add`, `merge` and PySpark.

    python benchmarks/cluster.py CORPUS [--spark PYTHON] [--merge]

CORPUS has one document a line, and its tokens between spaces. PYTHON is an interpreter that has
pyspark. The times for 100 billion tokens are predicted from what is measured here.
"""

import argparse
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb
import measure
from dask_cluster import DaskCluster, peak_bytes, processor_seconds

from coocdb.runtime.parallel import CORES

IMPORTS = "import coocdb.cli, coocdb.writes.cluster.addition, distributed"
MERGED_STORES = 4
IDLE_SECONDS = 4
PREDICTED_TOKENS, CORES_PER_MACHINE = 10**11, 8
NETWORK_BYTES_PER_SECOND = 10**9  # of each machine, to the shared file system
# The command line, with the log on standard output.
WRITER = """
import logging, sys, coocdb.cli
logging.basicConfig(stream=sys.stdout, format="%(message)s")
logging.getLogger("coocdb").setLevel(logging.DEBUG)
logging.getLogger("coocdb.sql").setLevel(logging.INFO)
coocdb.cli.main()
"""


@dataclass
class ClusterRun:
    writer: measure.Measurement
    scheduler: float  # processor seconds
    workers: float
    idle: float  # what the scheduler would have used in that time without any task
    worker_peak: int
    log: str

    @property
    def total(self) -> float:
        return self.writer.processor_seconds + self.scheduler + self.workers

    def logged(self, pattern: str) -> float:
        return sum(map(float, re.findall(pattern, self.log)))


def on_cluster(corpus: Path, store: Path, memory: str) -> ClusterRun:
    log = store.with_suffix(".log")
    with DaskCluster(CORES, memory) as cluster:
        groups = [cluster.scheduler], cluster.workers
        time.sleep(1)
        idle = -processor_seconds(cluster.scheduler)
        time.sleep(IDLE_SECONDS)
        idle += processor_seconds(cluster.scheduler)
        before = [processor_seconds(*group) for group in groups]
        arguments = "add", store, corpus, "--split", "lines", "--scheduler", cluster.address
        writer = measure.process([sys.executable, "-c", WRITER, *arguments], stdout=log)
        used = [processor_seconds(*g) - earlier for g, earlier in zip(groups, before, strict=True)]
        idle = min(idle / IDLE_SECONDS * writer.seconds, used[0])
        return ClusterRun(
            writer, *used, idle, max(map(peak_bytes, cluster.workers)), log.read_text()
        )


def digest(store: Path | str, query: str) -> tuple:
    """The number of rows, and the sum of their hashes."""
    with duckdb.connect(store, read_only=store != ":memory:") as client:
        client.execute("SET enable_progress_bar = false")
        return client.execute(f"SELECT count(*), sum(hash(t)) FROM ({query}) AS t").fetchone()


def merging(corpus: Path, folder: Path) -> measure.Measurement:
    with corpus.open("rb") as lines:
        size = sum(1 for _ in lines) // MERGED_STORES + 1
        lines.seek(0)
        for part in range(MERGED_STORES):
            with (folder / f"{part}.txt").open("wb") as file:
                file.writelines(islice(lines, size))
    stores = [folder / f"{part}.duckdb" for part in range(MERGED_STORES)]
    for store in stores:
        measure.coocdb("add", store, store.with_suffix(".txt"), "--split", "lines")
    return measure.coocdb("merge", folder / "merged.duckdb", *stores)


def predict(run: ClusterRun, local: float, tokens: int, moved: float) -> None:
    """Every cost is taken to grow with the tokens, though words and cells grow more slowly.

    That leaves out the writer's imports and the scheduler's idling. Nothing is taken to overlap.
    """
    start = measure.process([sys.executable, "-c", IMPORTS])
    scale = PREDICTED_TOKENS / tokens
    writer = max(run.writer.processor_seconds - start.processor_seconds, 0)
    serial = (writer + run.scheduler - run.idle) * scale
    alone = local * scale / CORES_PER_MACHINE
    print(f"\nPREDICTION for 100 billion tokens in many files, {CORES_PER_MACHINE} cores a machine")
    speed = f"{NETWORK_BYTES_PER_SECOND / 1e9:g} GB/s"
    print(f"  if the shared file system gives every machine {speed} at the same time")
    print(f"  one machine, if add used all its cores: {alone / 60:.0f} min")
    for machines in (8, 64):
        work = run.workers * scale / (machines * CORES_PER_MACHINE)
        network = moved * scale / (machines * NETWORK_BYTES_PER_SECOND)
        total = serial + work + network
        print(
            f"  {machines:2} machines: {total / 60:.0f} min, {alone / total:.1f} times as fast "
            f"(writer and scheduler {serial / 60:.1f} min, workers {work / 60:.1f}, "
            f"network {network / 60:.1f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--spark", metavar="PYTHON")
    parser.add_argument("--merge", action="store_true")
    parser.add_argument("--worker-memory", default="4GB")
    arguments = parser.parse_args()
    corpus = arguments.corpus
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stores = whole, spread = folder / "local.duckdb", folder / "cluster.duckdb"
        local = measure.coocdb("add", whole, corpus, "--split", "lines")
        print(f"local add     {local} {local.processor_seconds:6.1f} s of processor time")
        run = on_cluster(corpus, spread, arguments.worker_memory)
        writer, ratio = run.writer.processor_seconds, run.total / local.processor_seconds
        print(f"on a cluster  {run.writer} {run.total:6.1f} s, {ratio:.2f} times that (target 1.7)")
        print(f"  writer    {writer:6.1f} s {writer / run.total:6.1%} (target 5%)")
        print(f"  scheduler {run.scheduler:6.1f} s {run.scheduler / run.total:6.1%} (target 3%)")
        peak = f"{run.worker_peak / 1e9:.2f} GB of {arguments.worker_memory}"
        print(f"  workers   {run.workers:6.1f} s, at most {peak} each")
        print("  steps:", ", ".join(re.findall(r"\w+ took [\d.]+ s", run.log)))
        shuffled, staged = run.logged(r"Shuffling (\d+)"), run.logged(r"Staged (\d+)")
        parts = [file.stat().st_size for file in Path(f"{spread}.parts").glob("*/*")]
        print(f"  {shuffled / 1e9:.2f} GB shuffled, of {staged / 1e9:.2f} GB of temporary files")
        print(f"  {len(parts)} parts of {sum(parts) / 1e9:.2f} GB in all", flush=True)
        for view in ("counts", "vocabulary"):
            ours, theirs = (digest(store, f"FROM {view}") for store in stores)
            print(f"  {view}: {theirs[0]:,} rows, {'equal' if ours == theirs else 'DIFFERENT'}")

        if arguments.spark:
            job, cells = Path(__file__).with_name("spark_counts.py"), folder / "spark"
            measure.process([arguments.spark, job, corpus, cells, CORES], stdout=folder / "seconds")
            spark = float((folder / "seconds").read_text().split()[-1])
            times = spark / run.writer.seconds
            print(f"PySpark       {spark:7.2f} s, {times:.1f} times as long (target 5)")
            half = f"SELECT a, b, count * if(a = b, 2, 1) FROM '{cells}/*.parquet'"
            same = "SELECT word, context, count::BIGINT FROM counts WHERE word >= context"
            is_equal = digest(":memory:", half) == digest(spread, same)
            print(f"  its cells are {'equal' if is_equal else 'DIFFERENT'}")
        if arguments.merge:
            merged = merging(corpus, folder)
            print(f"merge         {merged}, {local.seconds / merged.seconds:.2f} times as fast")
        with duckdb.connect(whole, read_only=True) as client:
            (tokens,) = client.execute("SELECT sum(length) FROM documents").fetchone()
        # The source is cut and then read. All else is written once, and read at most once.
        moved = 2 * (corpus.stat().st_size + staged + sum(parts))
        predict(run, local.processor_seconds, tokens, moved)


if __name__ == "__main__":
    main()
