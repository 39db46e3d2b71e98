"""Two ways to spread counting over machines: merging stores, and a Dask cluster.

    python benchmarks/spreading.py CORPUS

CORPUS has one document a line. For the cluster, this measures the processor time of the writing
process against that of all processes, and predicts the speed-up from it by Amdahl's law.
"""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path

import measure
from distributed import Client, LocalCluster

PARTS = 4


def merging(corpus: Path, folder: Path) -> measure.Measurement:
    with corpus.open("rb") as lines:
        size = sum(1 for _ in lines) // PARTS + 1
        lines.seek(0)
        for part in range(PARTS):
            with (folder / f"{part}.txt").open("wb") as file:
                file.writelines(islice(lines, size))
    stores = [folder / f"{part}.duckdb" for part in range(PARTS)]
    for store in stores:
        measure.coocdb("add", store, store.with_suffix(".txt"), "--split", "lines")
    return measure.coocdb("merge", folder / "merged.duckdb", *stores)


def on_cluster(corpus: Path, folder: Path) -> tuple[measure.Measurement, float]:
    """The writer's measurement, and the processor time of the workers."""
    shape = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **shape) as cluster, Client(cluster) as client:
        before = sum(client.run(time.process_time).values())
        options = "--split", "lines", "--scheduler", cluster.scheduler_address
        writer = measure.coocdb("add", folder / "cluster.duckdb", corpus, *options)
        return writer, sum(client.run(time.process_time).values()) - before


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        local = measure.coocdb("add", folder / "whole.duckdb", corpus, "--split", "lines")
        print(f"add          {local}   {local.processor_seconds:.1f} s of processor time")
        merged = merging(corpus, folder)
        print(f"merge        {merged}   {local.seconds / merged.seconds:.2f} times as fast")
        writer, workers = on_cluster(corpus, folder)
        share = writer.processor_seconds / (writer.processor_seconds + workers)
        print(f"on a cluster {writer}   the writer has {share:.0%} of the processor time")
        print(f"  writer {writer.processor_seconds:.1f} s, workers {workers:.1f} s")
        for machines in (8, 64):
            speed_up = local.processor_seconds / (writer.processor_seconds + workers / machines)
            print(f"  predicted for {machines} workers: {speed_up:.1f} times one machine")


if __name__ == "__main__":
    main()
