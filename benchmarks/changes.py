"""What small changes cost, beside counting the corpus again with GloVe, and what they leave.

    python benchmarks/changes.py CORPUS GLOVE_FOLDER [--small-adds 1000]

CORPUS has one document a line. --small-adds also builds the store in that many adds.
"""

import argparse
import statistics
import tempfile
from itertools import islice
from pathlib import Path

import measure

import coocdb

REPEATS = 15


def change_times(store: coocdb.Store, lines: list[str], size: int) -> dict[str, float]:
    times = {"add": [], "replace": [], "remove": []}
    for repeat in range(REPEATS):
        ids = [f"new/{size}/{repeat}/{place}" for place in range(size)]
        first, second = (
            [{"id": id, "text": text} for id, text in zip(ids, lines[start:], strict=False)]
            for start in (2 * repeat * size, (2 * repeat + 1) * size)
        )
        times["add"].append(measure.seconds(lambda: store.add(first)))  # noqa: B023
        times["replace"].append(measure.seconds(lambda: store.add(second, replace=True)))  # noqa: B023
        times["remove"].append(measure.seconds(lambda: store.remove(ids)))  # noqa: B023
    return {name: statistics.median(each) for name, each in times.items()}


def reading_costs(path: Path) -> dict[str, float]:
    size = path.stat().st_size
    with coocdb.open(path) as store:
        words = store.sql("FROM vocabulary", limit=20_000)["word"].to_pylist()[::500]
        query = "FROM counts WHERE word = ?"
        rows = [measure.seconds(lambda word=word: store.sql(query, [word])) for word in words]
        export = measure.seconds(lambda: store.export(path.with_suffix(".npz")), 3)
    return {
        "row (ms)": statistics.median(rows) * 1000,
        "export (s)": export,
        "file (MB)": size / 1e6,
    }


def after_small_adds(corpus: Path, adds: int, folder: Path) -> None:
    lines = corpus.read_text(encoding="utf-8").splitlines()
    documents = [{"id": str(place), "text": text} for place, text in enumerate(lines)]
    at_once, in_steps = folder / "at_once.duckdb", folder / "in_steps.duckdb"
    with coocdb.open(at_once) as store:
        store.add(documents)
    with coocdb.open(in_steps) as store:
        for step in range(adds):
            store.add(documents[step * len(lines) // adds : (step + 1) * len(lines) // adds])
    whole, stepwise = reading_costs(at_once), reading_costs(in_steps)
    for name, cost in whole.items():
        after = stepwise[name]
        print(f"{name:11}{cost:8.1f} at once {after:8.1f} in {adds:,} adds   {after / cost:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("glove", type=Path)
    parser.add_argument("--small-adds", type=int)
    arguments = parser.parse_args()
    with arguments.corpus.open(encoding="utf-8") as corpus:
        lines = list(islice(corpus, 2000 * REPEATS))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain = "-window-size", 5, "-distance-weighting", 0
        glove = measure.glove_counts(arguments.glove, arguments.corpus, folder, *plain)
        print(f"GloVe counts the corpus again in {glove.seconds:.1f} s")
        measure.coocdb("add", folder / "store.duckdb", arguments.corpus, "--split", "lines")
        with coocdb.open(folder / "store.duckdb") as store:
            for size in (1000, 1):
                for change, seconds in change_times(store, lines, size).items():
                    share = seconds / glove.seconds
                    print(f"{change:8}{size:6,} {seconds * 1000:7.1f} ms  {share:.2%} of GloVe")
        if arguments.small_adds:
            after_small_adds(arguments.corpus, arguments.small_adds, folder)


if __name__ == "__main__":
    main()
