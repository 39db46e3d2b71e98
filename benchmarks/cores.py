"""How much of `add` cannot use more cores, and what that predicts for eight.

    uv run --with py-spy python benchmarks/cores.py CORPUS

py-spy samples the thread that holds the GIL. Serial is the main thread's own work,
what feeds DuckDB under its lock, and the other threads' time with the GIL.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import measure

SAMPLES_A_SECOND = 200
PREDICTED_CORES = 8
# The calling thread is one of those that DuckDB spreads these over.
PARALLEL_STATEMENTS = ("documents.insert", "index.append_to_base", "id_policy.repeated")


def timed_add(report: Path, arguments: list[str]) -> None:
    """Run the command in this process, with clocks on its serial parts."""
    import threading
    from contextlib import contextmanager

    import pyarrow as pa

    from coocdb import cli
    from coocdb.storage import statements

    seconds = {"in parallel statements": 0.0, "feeding DuckDB": 0.0}
    filled, read_once = statements.Statements._filled, statements._read_once

    @contextmanager
    def timed_statement(self, query):
        with filled(self, query) as prepared:
            started = time.thread_time()
            yield prepared
            if threading.current_thread() is threading.main_thread():
                is_parallel = query.name in PARALLEL_STATEMENTS
                seconds["in parallel statements"] += is_parallel * (time.thread_time() - started)

    def timed_reader(*given):
        def batches(reader):
            while True:
                started = time.thread_time()
                batch = next(reader, None)
                seconds["feeding DuckDB"] += time.thread_time() - started
                if batch is None:
                    return
                yield batch

        reader = read_once(*given)
        return pa.RecordBatchReader.from_batches(reader.schema, batches(reader))

    statements.Statements._filled, statements._read_once = timed_statement, timed_reader
    sys.argv[1:] = arguments
    try:
        cli.main()
    finally:
        seconds["main thread"] = time.thread_time() - seconds.pop("in parallel statements")
        report.write_text(json.dumps({"all": time.process_time(), **seconds}))


def gil_seconds_of_other_threads(samples: Path) -> float:
    held, text = Counter(), samples.read_text(errors="replace")
    # A frame that was read while it changed may have any name.
    for thread, count in re.findall(r"^thread \((\d+)\).*? (\d+)$", text, re.MULTILINE | re.DOTALL):
        held[int(thread)] += int(count)
    return (held.total() - held[min(held)]) / SAMPLES_A_SECOND  # the main thread came first


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    with tempfile.TemporaryDirectory() as folder:
        report, samples = Path(folder, "report.json"), Path(folder, "samples.txt")
        spy = ["py-spy", "record", "--gil", "--threads"]
        spy += ["--nonblocking", "--rate", SAMPLES_A_SECOND, "--format", "raw", "-o", samples]
        add = ["add", Path(folder, "store.duckdb"), corpus, "--split", "lines"]
        measure.process([*spy, "--", sys.executable, __file__, "--timed", report, *add])
        serial = json.loads(report.read_text())
        serial["GIL in other threads"] = gil_seconds_of_other_threads(samples)
    total = serial.pop("all")
    for name, seconds in serial.items():
        print(f"{name:22}{seconds:6.2f} s {seconds / total:6.1%}")
    alone = sum(serial.values())
    print(f"{'serial':22}{alone:6.2f} s {alone / total:6.1%} of {total:.1f} s of processor time")
    predicted = alone + (total - alone) / PREDICTED_CORES
    print(f"predicted for {PREDICTED_CORES} cores, by Amdahl's law: {predicted:.1f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--timed"]:
        timed_add(Path(sys.argv[2]), sys.argv[3:])
    else:
        main()
