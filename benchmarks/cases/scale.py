"""Corpora that are larger than memory, on one machine and on a Dask cluster."""

import sys
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from statistics import median

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import CORES, cli, expect, once, process, timed

ALL_COUNTS = "SELECT count(*), sum(hash(word, context, count::BIGINT)) FROM counts"


def use_large_store(run, path: str):
    """Yield the figures of questions and small changes."""
    size = sum(file.stat().st_size for file in (Path(path), *Path().glob(f"{path}.parts/*/*")))
    yield Figure("The store's size", size, unit="bytes")
    lines = run.lines(run.scaled(1000))
    Path("more.txt").write_text("\n".join(lines), encoding="utf-8")
    yield Figure("Add 1,000 lines", cli("add", path, "more.txt", "--split", "lines"))
    for word in ("energy", "the"):
        yield Figure(f"`collocates {word}`", cli("collocates", path, word))
    with coocdb.open(path) as store:
        for word in ("energy", "the"):
            seconds = timed(store.collocates, word, limit=20)
            yield Figure(f"`collocates {word}`, open store", seconds, at_most=0.5)
        size = len(lines)
        ids = store.sql("SELECT id FROM documents")["id"]
        adjacent = [ids[n * size : (n + 1) * size].to_pylist() for n in range(5)]
        step = (len(ids) - 5 * size) // size
        scattered = [ids[5 * size + n :: step].to_pylist() for n in range(5)]
        for label, change, batches, target in (
            ("Add 1,000 lines", store.add, [lines] * 5, 0.5),
            ("Remove 1,000 adjacent lines", store.remove, adjacent, 0.5),
            ("Remove 1,000 scattered lines", store.remove, scattered, None),
        ):
            seconds = median(once(change, batch) for batch in batches)
            yield Figure(f"{label}, open store", seconds, at_most=target)


@case("english-x73.tok.txt", repeats=1)
def billion(run):
    """A billion tokens in one file."""
    path = "store.duckdb"
    yield Figure("`add`", run.add())
    export = cli("export", path, "ppmi.npz", "--values=ppmi", "--max-words=50000")
    yield Figure("`export` of the PPMI of 50,000 words", export)
    yield from use_large_store(run, path)
    yield Figure("`embed --max-words 100000`", cli("embed", path, "--max-words=100000"))


def add_on_cluster(run, path: str) -> dict:
    """Add the corpus with a worker for each core, and return what each kind of process used."""
    from benchmarks.dask_cluster import DaskCluster, peak_bytes, processor_seconds

    with DaskCluster(CORES) as cluster:
        # A first, small add loads coocdb into the workers, as on a cluster that is in use.
        Path("first.txt").write_text("\n".join(run.lines(100)), encoding="utf-8")
        cli("add", "first.duckdb", "first.txt", "--split=lines", "--scheduler", cluster.address)
        groups = {"scheduler": [cluster.scheduler], "workers": cluster.workers}
        before = {name: processor_seconds(*group) for name, group in groups.items()}
        writer = run.add("--scheduler", cluster.address, to=path)
        used = {name: processor_seconds(*group) - before[name] for name, group in groups.items()}
        return used | {"writer": writer, "worker's peak": max(map(peak_bytes, cluster.workers))}


@case("english-x73.tok.txt", repeats=1)
def billion_in_parts(run):
    """A billion tokens, added by a cluster, which leaves them in Parquet parts."""
    used = add_on_cluster(run, "store.duckdb")
    yield Figure("`add`", used["writer"])
    yield Figure("A worker's peak memory", used["worker's peak"], unit="bytes")
    yield from use_large_store(run, "store.duckdb")


@case("english-x10.tok.txt", "A local `add`", repeats=1)
def cluster(run):
    """`add --scheduler` on loopback."""
    local, used = run.add(to="local.duckdb"), add_on_cluster(run, "cluster.duckdb")
    with coocdb.open("local.duckdb") as first, coocdb.open("cluster.duckdb") as second:
        expect(first.sql(ALL_COUNTS) == second.sql(ALL_COUNTS), "the cluster's cells differ")
    yield Figure("`add`, with the writer's memory", used["writer"], local)
    writer = used["writer"].processor_seconds
    total = writer + used["scheduler"] + used["workers"]
    yield Figure("Processor time in all", total, local.processor_seconds, times_the_peer=1.7)
    yield Figure("Of that, the writer's", writer)
    yield Figure("Of that, the scheduler's", used["scheduler"])
    yield Figure("A worker's peak memory", used["worker's peak"], unit="bytes")


@case("english.tok.txt", "PySpark", repeats=1)
def spark(run):
    """`add --scheduler` against a plain PySpark job, if `pyspark` is installed."""
    writer, peer = add_on_cluster(run, "store.duckdb")["writer"], None
    if find_spec("pyspark"):
        import duckdb

        job = Path(__file__).parent.parent / "spark_counts.py"
        process(sys.executable, job, run.corpus, "cells", CORES, stdout=Path("seconds"))
        peer = float(Path("seconds").read_text().split()[-1])
        cells = "a AS word, b AS context, count * if(a = b, 2, 1) AS count FROM 'cells/*.parquet'"
        theirs = duckdb.sql(f"WITH counts AS (SELECT {cells}) {ALL_COUNTS}").fetchone()
        with duckdb.connect("store.duckdb", read_only=True) as client:
            ours = client.sql(f"{ALL_COUNTS} WHERE word >= context").fetchone()
        expect(ours == theirs, "Spark's cells differ")
    yield Figure("`add`", writer.seconds, peer, times_as_fast=5)


@case("english-x10.tok.txt", "`add` of all the text", repeats=1)
def merge(run):
    """`merge` of four stores."""
    with run.corpus.open("rb") as lines:
        size = sum(1 for _ in lines) // 4 + 1
        lines.seek(0)
        for part in range(4):
            Path(f"{part}.txt").write_bytes(b"".join(islice(lines, size)))
            cli("add", f"{part}.duckdb", f"{part}.txt", "--split", "lines")
    merged = cli("merge", "merged.duckdb", *(f"{part}.duckdb" for part in range(4)))
    yield Figure("`merge`", merged, run.add())


@case("english-x10.tok.txt", repeats=1)
def memory(run):
    """The peak memory of commands on the same text, cut into documents of different sizes."""
    text = run.corpus.read_bytes().replace(b"\n", b" ").decode("ascii", "ignore")
    for name, size, documents, limit in (
        ("4 kB documents", 4000, run.scaled(400_000), "2GB"),
        ("40 MB documents", run.scaled(40e6), 40, "2GB"),
        ("One of 100 MB", run.scaled(100e6), 1, "1GB"),
    ):
        (folder := Path(name)).mkdir()
        for number in range(documents):
            start = number * size % max(len(text) - size, 1)
            (folder / f"{number}.txt").write_text(text[start : start + size])
        store = f"{name}.duckdb"
        for label, command in {
            "`add`": ["add", store, folder],
            "`merge`": ["merge", f"{name} merged.duckdb", store],
            "`kwic`": ["kwic", store, "energy"],
            "`--where` on `text`": ["remove", store, "--dry-run", "--where=text LIKE '%energy%'"],
            "`remove` half": ["remove", store, "--where", "id GLOB '*[02468].txt'"],
            "`compact`": ["compact", store],
        }.items():
            peak = cli(*command, "--memory", limit).peak_bytes
            yield Figure(f"{name}: {label}", peak, unit="bytes")
