"""Break changes at random moments, and see that the store holds all of each or none of it.

    python -m benchmarks.faults --runs 1000 --seed 0

After each fault the store must open, pass `check`, and equal the store from before the change
or from after it. The same command must then succeed, and nothing may be left beside the store.

In some runs a rival writer and a rival reader use the store meanwhile, and may be killed too. None
of their calls may fail, the reader may see no part of a change, and no finished add may be lost.

With `--change "cluster add"`, Dask workers on loopback do the add, and the writer, a worker or the
scheduler is killed. The add must succeed in spite of a killed worker.

An upgrade is tried on the tests' small store of format 1 with its log, or on `--old-store`.
"""

import argparse
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tarfile
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import duckdb

import coocdb
import coocdb.cli
from benchmarks.measure import CORES

STORE = "store.duckdb"
OLD_STORE = Path(__file__).parents[1] / "tests" / "data" / "format-1.tar.xz"
VIEWS = ("(SELECT id, text FROM documents)", "vocabulary", "counts")
SIGNALS = {"kill -9": signal.SIGKILL, "Ctrl-C": signal.SIGINT}
CHANGES = ("add", "remove", "compact", "first add", "upgrade")
CASES = [(change, fault) for change in CHANGES for fault in (*SIGNALS, "full disk")]
CASES.append(("add", "generator raises"))
CASES += [(change, f"{fault}, rivals") for change in CHANGES[:-1] for fault in SIGNALS]
# Not among the others: each run takes a cluster, which must be started again when it is killed.
ON_CLUSTER = "cluster add"
CLUSTER_CASES = [(ON_CLUSTER, each) for each in (*SIGNALS, "kill a worker", "kill the scheduler")]
RIVALS = "id LIKE 'rival%'"
_RIVAL_CALLS = 2


class BrokenPromiseError(Exception):
    pass


class SourceError(Exception):
    pass


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise BrokenPromiseError(otherwise)


class Child:
    """A function in a forked process, which starts with all its libraries loaded."""

    def __init__(self, function: Callable[[], object], largest_file: int = 0) -> None:
        (self._output, output), (self._errors, errors) = os.pipe(), os.pipe()
        self._process = os.fork()
        if not self._process:
            os.dup2(output, 1)
            os.dup2(errors, 2)
            os._exit(self._run(function, largest_file))
        os.close(output)
        os.close(errors)
        expect(os.read(self._output, 1), "the process did not start")

    def signal(self, number: int) -> None:
        os.kill(self._process, number)

    def finish(self) -> tuple[int, str, str]:
        """The exit status, standard output and standard error."""
        signal.signal(signal.SIGALRM, lambda *_: self.signal(signal.SIGKILL))
        signal.alarm(60)
        with os.fdopen(self._errors) as errors, os.fdopen(self._output) as output:
            said, printed = errors.read(), output.read()
        has_ended_in_time = signal.alarm(0)
        status = os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
        expect(has_ended_in_time, "a process hangs")
        return status, printed, said

    @staticmethod
    def _run(function: Callable[[], object], largest_file: int) -> int:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
            if largest_file:
                resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
            os.write(1, b"\n")
            function()
        except SystemExit as exit:
            return exit.code
        except KeyboardInterrupt:  # before the command listens for it
            return 128 + signal.SIGINT
        except BaseException:
            traceback.print_exc()
            return 1
        return 0


@dataclass
class Rehearsal:
    """A change when nothing goes wrong."""

    seconds: float
    size: int
    after: list | None


class Bench:
    def __init__(self, folder: Path, lines: int, rng: random.Random, old: Path | None) -> None:
        self.rng = rng
        self.original, self.new = folder / "original.duckdb", folder / "new.txt"
        self.path = folder / "run" / STORE
        self.rehearsals: dict[str, Rehearsal] = {}
        self.texts = self.text(lines)
        self.new.write_text("\n".join(self.texts))
        with coocdb.open(self.original) as store:
            store.add({"id": n, "text": text} for n, text in enumerate(self.text(lines)))
            store.add_index("whole", context="document")
            store.remove(where="id LIKE '%00'")  # leaves work for compact
        self.before = contents(self.original)
        self.old = old or unpacked(folder)
        self.cluster, self.processes = None, ExitStack()

    def text(self, lines: int) -> list[str]:
        return [
            " ".join(f"w{int(5000 ** self.rng.random())}" for _ in range(20)) for _ in range(lines)
        ]

    def run(self, change: str, fault: str) -> str:
        """Whether the store holds "all" or "none" of a change that was broken."""
        rehearsal = self.rehearse(change)
        self.reset(change)
        if change == "upgrade":
            return self.run_upgrade(fault, rehearsal)
        before = None if change == "first add" else self.before
        fault, _, has_rivals = fault.partition(", ")
        file, files = self.path.stat().st_ino if before else None, self.files()
        breaking = self.break_among_rivals if has_rivals else self.break_change
        has_succeeded = breaking(change, fault, rehearsal)
        if not has_succeeded and self.files() == files and change != ON_CLUSTER:
            return "none"

        found = contents(self.path)
        # A first add that is killed may leave a store with no documents, and so do rivals.
        may_be_empty = before is None and (fault == "kill -9" or has_rivals)
        is_empty = may_be_empty and found and found[0][0] == 0
        is_untouched = found == before or is_empty
        expect(is_untouched or found == rehearsal.after, "the store holds part of the change")
        is_done = self.path.stat().st_ino != file if change == "compact" else not is_untouched
        expect(is_done or not has_succeeded, "the command succeeded, but its change is lost")
        if found and change != ON_CLUSTER:  # or else it is the next change that clears up
            self.expect_nothing_beside()
        if not is_done:
            self.repeat(change)
            expect(contents(self.path) == rehearsal.after, "the repeated command went wrong")
            self.expect_nothing_beside()
        elif change == ON_CLUSTER:
            self.repeat(change)  # which skips all
            self.expect_nothing_beside()
        return "all" if is_done else "none"

    def run_upgrade(self, fault: str, rehearsal: Rehearsal) -> str:
        files = self.files()
        has_succeeded = self.break_change("upgrade", fault, rehearsal)
        if not has_succeeded and self.files() == files:
            return "none"
        with duckdb.connect(self.path, read_only=True) as client:
            is_done = client.sql("SELECT format_version FROM _store").fetchall() != [(1,)]
        expect(is_done or not has_succeeded, "the command succeeded, but the store is still old")
        expect(contents(self.path) == rehearsal.after, "the upgraded store differs")
        self.expect_nothing_beside()
        return "all" if is_done else "none"

    def break_change(self, change: str, fault: str, rehearsal: Rehearsal) -> bool:
        """Whether the command reported success all the same."""
        if fault == "generator raises":
            with coocdb.open(self.path) as store, suppress(SourceError):
                store.add(
                    failing(self.texts * self.rng.randrange(1, 40_000 // len(self.texts) + 2))
                )
            return False
        if fault == "full disk":
            process = self.start(change, self.rng.randrange(1, rehearsal.size))
        else:
            process = self.start(change)
            time.sleep(self.rng.uniform(0, rehearsal.seconds))
            if fault in SIGNALS:
                process.signal(SIGNALS[fault])
            elif fault == "kill a worker":
                self.cluster.workers.pop(self.rng.randrange(2)).kill()
            else:
                self.cluster.scheduler.kill()
        status, _, errors = process.finish()
        if fault == "kill a worker":
            self.cluster.workers.append(self.cluster.start_worker())
            self.cluster.wait_for_workers()
            expect(status == 0, f"the add did not outlive a worker: {errors}")
        if fault == "kill the scheduler":
            self.processes.close()
            self.cluster = None
        if fault in ("full disk", "kill the scheduler"):
            is_clear = errors.startswith("error: ") and "Traceback" not in errors
            expect(status == 0 or is_clear, f"no clear message: {errors}")
        if fault == "Ctrl-C":
            is_clear = "Traceback" not in errors and "error: " not in errors
            expect(is_clear, f"Ctrl-C was taken for an error: {errors}")
        return status == 0

    def break_among_rivals(self, change: str, fault: str, rehearsal: Rehearsal) -> bool:
        """The same while others use the store. What they added is then checked, and removed."""
        before = (0, None) if change == "first add" else self.before[0]
        rivals = [
            Child(partial(add_as_rival, self.path)),
            Child(partial(read_as_rival, self.path, [before, rehearsal.after[0]])),
        ]
        has_succeeded = self.break_change(
            change, fault, replace(rehearsal, seconds=2 * rehearsal.seconds)
        )
        if self.rng.random() < 0.5:
            self.rng.choice(rivals).signal(signal.SIGKILL)
        outcomes = [rival.finish() for rival in rivals]
        for status, _, errors in outcomes:
            expect(status in (0, -signal.SIGKILL), f"a rival failed: {errors}")
        added, stored = set(outcomes[0][1].split()), set()
        with suppress(coocdb.errors.NoStoreError), coocdb.open(self.path, wait=0) as store:
            stored = set(store.sql(f"SELECT id FROM documents WHERE {RIVALS}")["id"].to_pylist())
            store.remove(where=RIVALS)
        expect(added <= stored, f"a rival's documents are lost: {added - stored}")
        return has_succeeded

    def rehearse(self, change: str) -> Rehearsal:
        if change not in self.rehearsals:
            self.reset(change)
            self.repeat(change)  # here, so that the children find all that it imports
            self.reset(change)
            process, started = self.start(change), time.perf_counter()
            status, _, errors = process.finish()
            seconds = time.perf_counter() - started
            expect(status == 0, f"{change} fails without a fault: {errors}")
            size = self.path.stat().st_size
            self.rehearsals[change] = Rehearsal(seconds, size, contents(self.path))
        return self.rehearsals[change]

    def files(self) -> dict[str, bytes | bool]:
        """A run that leaves these as they were needs no further check."""
        paths = self.path.parent.iterdir()
        return {path.name: path.is_file() and path.read_bytes() for path in paths}

    def reset(self, change: str) -> None:
        shutil.rmtree(self.path.parent, ignore_errors=True)
        self.path.parent.mkdir()
        if change == "upgrade":
            shutil.copy(self.old, self.path)
            with suppress(FileNotFoundError):
                shutil.copy(f"{self.old}.wal", f"{self.path}.wal")
        elif change != "first add":
            shutil.copy(self.original, self.path)

    def start(self, change: str, largest_file: int = 0) -> Child:
        name = change.split()[-1]
        options = {"add": [self.new, "--split=lines"], "remove": ["--where=id < '5'"]}
        arguments = [name, self.path, *options.get(name, [])]
        if change == "upgrade":  # by a command that changes nothing else
            arguments = ["remove", self.path, "--where=false"]
        if change == ON_CLUSTER:
            from benchmarks.dask_cluster import DaskCluster

            self.cluster = self.cluster or self.processes.enter_context(DaskCluster(workers=2))
            arguments += ["--scheduler", self.cluster.address, "--wait=5"]
        return Child(partial(run_command, arguments), largest_file)

    def repeat(self, change: str) -> None:
        with coocdb.open(self.path) as store:
            if change == "compact":
                store.compact()
            elif change == "upgrade":
                store.remove(where="false")
            elif change == "remove":
                store.remove(where="id < '5'")
            else:
                store.add_files(self.new, split="lines")

    def expect_nothing_beside(self) -> None:
        others = {path.name for path in self.path.parent.iterdir()} - {STORE}
        if (parts := Path(f"{self.path}.parts")).name in others:
            with duckdb.connect(self.path, read_only=True) as client:
                listed = {name for (name,) in client.sql("SELECT name FROM _part").fetchall()}
            found = {path.relative_to(parts).as_posix() for path in parts.rglob("*")}
            others = others - {parts.name} | found - listed - {
                name.split("/")[0] for name in listed
            }
        expect(not others, f"left beside the store: {others}")


def unpacked(folder: Path) -> Path:
    with tarfile.open(OLD_STORE) as archive:
        archive.extractall(folder / "old", filter="data")
    shutil.move(folder / "old" / "log" / "s.duckdb.wal", folder / "old")
    return folder / "old" / "s.duckdb"


def failing(texts: list[str]):
    yield from texts
    raise SourceError


def run_command(arguments: list) -> None:
    sys.argv = ["coocdb", *map(str, arguments)]
    coocdb.cli.main()


def add_as_rival(path: Path) -> None:
    for number in range(_RIVAL_CALLS):
        with coocdb.open(path) as store:
            store.add([{"id": f"rival{number}", "text": "w1 w2 rival"}])
            print(f"rival{number}", flush=True)


def read_as_rival(path: Path, states: list[tuple]) -> None:
    for _ in range(2 * _RIVAL_CALLS):
        with suppress(coocdb.errors.NoStoreError), coocdb.open(path) as store:
            (seen,) = sums(store, [f"(SELECT id, text FROM documents WHERE NOT {RIVALS})"])
            expect(seen in states, "a reader saw part of a change")


def sums(store: coocdb.Store, views: list[str]) -> list[tuple]:
    """Each view's number of rows and a sum of their hashes."""
    query = " UNION ALL ".join(f"SELECT count(*), sum(hash(t)) FROM {view} AS t" for view in views)
    return [tuple(row.values()) for row in store.sql(query).to_pylist()]


def contents(path: Path) -> list | None:
    """The sums of all views, once the store has passed `check`."""
    with coocdb.open(path, wait=0) as store:
        try:
            report = store.check()
        except coocdb.errors.NoStoreError:
            return None
        expect(report.ok, f"check fails: {report.problems}")
        views = [*VIEWS, *(f"{name}.counts" for name in store.indexes()["name"].to_pylist()[1:])]
        return sums(store, views)


def run_cases(arguments: argparse.Namespace, job: int, cases: list[tuple[str, str]]) -> Counter:
    warnings.simplefilter("ignore", coocdb.Notice)
    rng, outcomes = random.Random(f"{arguments.seed} {job}"), Counter()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(Path(folder), arguments.lines, rng, arguments.old_store)
        stack.push(bench.processes)
        for case in cases:
            try:
                outcomes[case, bench.run(*case)] += 1
            except (BrokenPromiseError, coocdb.Error) as error:
                outcomes[case, "FAILED"] += 1
                print(f"{' and '.join(case)}: {error}", file=sys.stderr)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=CORES, help="runs at a time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lines", type=int, default=150, help="documents in each add")
    parser.add_argument("--change", choices=[*CHANGES, ON_CLUSTER], help="break only this one")
    parser.add_argument("--old-store", type=Path, help="a store of format 1, which is only copied")
    arguments = parser.parse_args()
    chosen = [case for case in CASES if arguments.change in (None, case[0])]
    chosen = chosen or CLUSTER_CASES
    shuffled = random.Random(arguments.seed).sample(chosen, len(chosen))
    cases, jobs = list(islice(cycle(shuffled), arguments.runs)), range(arguments.jobs)
    shares = [
        cases[len(cases) * job // len(jobs) : len(cases) * (job + 1) // len(jobs)] for job in jobs
    ]
    with ProcessPoolExecutor(len(jobs), multiprocessing.get_context("spawn")) as pool:
        outcomes = sum(pool.map(partial(run_cases, arguments), jobs, shares), Counter())

    columns = ("all", "none", "FAILED")
    print(f"{'change':<12}{'fault':<18}", *(f"{name:>7}" for name in columns))
    for case in chosen:
        print(f"{case[0]:<12}{case[1]:<18}", *(f"{outcomes[case, name]:>7}" for name in columns))
    failures = sum(outcomes[case, "FAILED"] for case in chosen)
    print(f"{len(cases):,} runs (target 1,000), of which {failures} failed (target 0)")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
