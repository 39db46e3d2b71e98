"""Time and memory of whole processes on a corpus far larger than memory.

    python benchmarks/scale.py CORPUS FOLDER [--cluster]

CORPUS has one document a line. FOLDER needs room for about five times its size. With
--cluster, Dask workers on loopback do the first add, which needs room for eight times.
"""

import argparse
import tempfile
import warnings
from itertools import islice
from pathlib import Path

import measure

import coocdb
from coocdb.runtime.parallel import CORES


def load(path: Path, corpus: Path, on_cluster: bool) -> measure.Measurement:
    command = "add", path, corpus, "--split", "lines"
    if not on_cluster:
        return measure.coocdb(*command)
    from dask_cluster import DaskCluster, peak_bytes

    with DaskCluster(CORES) as cluster:
        added = measure.coocdb(*command, "--scheduler", cluster.address)
        peak = max(map(peak_bytes, cluster.workers))
    sizes = [file.stat().st_size for file in (path, *Path(f"{path}.parts").glob("*/*"))]
    print(f"{len(sizes)} files of {sum(sizes) / 1e9:.2f} GB (target 8 for a billion tokens)")
    print(f"the writer used {added.processor_seconds:.1f} s, a worker at most {peak / 1e9:.2f} GB")
    return added


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cluster", action="store_true")
    parser.add_argument("--quick", action="store_true", help="no export and no vectors")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", coocdb.Notice)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        path, more, npz = (Path(name, each) for each in ("store.duckdb", "more.txt", "ppmi.npz"))
        added = load(path, arguments.corpus, arguments.cluster)
        with coocdb.open(path, read_only=True) as store:
            (first,) = store.sql("FROM vocabulary", limit=1)["word"].to_pylist()
            (cell,) = store.collocates(first, limit=1).to_pylist()
            info = store.info()
        print(f"{'add':40}{added}   {added.seconds / info['tokens'] * 1e9:.0f} ns a token")
        print(
            f"{info['tokens']:,} tokens, {info['words']:,} words, {info['pairs']:,} cells that sum "
            f"to {cell['count'] / cell['support']:,.0f}; the store has {info['size'] / 1e9:.2f} GB",
            flush=True,
        )
        with arguments.corpus.open(encoding="utf-8") as lines:
            more.write_text("".join(islice(lines, 1000)), encoding="utf-8")
        commands = {
            "add 1,000 lines": ["add", path, more, "--split", "lines"],
            f"collocates of {first}": ["collocates", path, first],
            "collocates of energy": ["collocates", path, "energy"],
            "PPMI of 50,000 words": ["export", path, npz, "--values=ppmi", "--max-words=50000"],
            "embed 100,000 words": ["embed", path, "--max-words=100000"],
        }
        for label, command in list(commands.items())[: 3 if arguments.quick else None]:
            print(f"{label:40}{measure.coocdb(*command)}", flush=True)
        with coocdb.open(path) as store:
            lines = more.read_text(encoding="utf-8").splitlines()
            # Of the first add, which a cluster leaves in parts. No two calls get the same line.
            step, query = (info["documents"] - 5000) // 1000, "SELECT id FROM _document WHERE "
            adjacent, scattered = (
                iter([store.sql(query + where, [n])["id"].to_pylist() for n in range(5)])
                for where in (
                    "number // 1000 = ?",
                    f"number BETWEEN 5000 AND {4999 + 1000 * step} AND number % {step} = ?",
                )
            )
            for label, call in {
                "add 1,000 lines": lambda: store.add(lines),
                "remove 1,000 adjacent lines": lambda: store.remove(next(adjacent)),
                "remove 1,000 scattered lines": lambda: store.remove(next(scattered)),
                f"collocates of {first}": lambda: store.collocates(first, limit=20),
                "collocates of energy": lambda: store.collocates("energy", limit=20),
            }.items():
                print(f"{label + ', open store':40}{measure.seconds(call, 5):7.2f} s (target 0.5)")


if __name__ == "__main__":
    main()
