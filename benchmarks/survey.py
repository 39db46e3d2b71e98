"""Time every command, view and page, on real corpora and on shapes that nothing was tuned to.

    python benchmarks/survey.py [CORPUS...] [--shapes NAME...] [--cases REGEX] [--keep FOLDER]

A CORPUS is JSON Lines, or text with one document a line. With one, no shape is run unless named.
Each case runs through Python in an open store. The other routes add the same cost to every case,
so unless --routes names them, they take only the lookups of the sample and of each corpus.

The ranking at the end divides each processor time by what such work needs: a multiple of the time
that Python takes to split as much text, plus the route's time for the least of questions.
"""

import argparse
import inspect
import json
import re
import shutil
import socket
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
import measure
import uvicorn
from survey_cases import Case, Need, Subject, changes, pages, questions
from survey_inputs import FORMATS, LINES, SHAPES, Input, lines

import coocdb
from coocdb.options.base import flag
from coocdb.options.serve import ServeOptions
from coocdb.web.api import row_commands
from coocdb.web.app import application

ROUTES = {"python": 0.01, "http": 0.015, "cli": 0.3}  # the seconds of the least question
COMMANDS = {"add_files": "add", "indexes": "index list"}
COMMANDS |= {"add_index": "index add", "drop_index": "index drop"}
LARGE = 50_000_000  # tokens, from which the heavy cases run only when named
TOKEN = "a-token-for-the-survey"

Times = tuple[float, float]  # wall and processor seconds


@dataclass(frozen=True)
class Result:
    gap: float
    times: Times
    label: str
    route: str
    input: str

    def __str__(self) -> str:
        return "{:8.3f} s {:8.3f} s {:6.1f}x  {:7}{}".format(
            *self.times, self.gap, self.route, self.label
        )


def timed(call: Callable[[], object], repeats: int = 1) -> Times:
    """The run with the least processor time."""
    runs = []
    for _ in range(repeats):
        wall, processor = time.perf_counter(), time.process_time()
        call()
        runs.append((time.perf_counter() - wall, time.process_time() - processor))
    return min(runs, key=lambda run: run[1])


@cache
def seconds_per_token() -> float:
    text = lines(10_000, 50)
    return timed(lambda: sum(len(line.split()) for line in text), 5)[1] / 500_000


def as_flags(options: dict) -> Iterator[object]:
    for name, given in options.items():
        values = [f"{k}={v}" for k, v in given.items()] if isinstance(given, dict) else given
        for value in values if isinstance(values, list) else [values]:
            yield "--from" if name == "table" else flag(name)
            yield from () if value is True else [value]


def as_process(command: str, store: Path, arguments: tuple, options: dict) -> Times:
    listed = [each for given in arguments for each in (given if type(given) is list else [given])]
    run = measure.coocdb(*command.split(), store, *listed, *as_flags(options))
    return run.seconds, run.processor_seconds


@contextmanager
def serving(store: coocdb.Store) -> Iterator[httpx.Client]:
    """A server on a thread of this process, so that its processor time is counted."""
    app = application(store, ServeOptions(allow_changes=True, time_limit=600), TOKEN)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        address, headers = (
            f"http://127.0.0.1:{listener.getsockname()[1]}",
            {"Authorization": f"Bearer {TOKEN}"},
        )
        with httpx.Client(
            base_url=address, headers=headers, timeout=None, trust_env=False
        ) as client:
            yield client
        server.should_exit = True
        thread.join()


class Routes:
    """The ways into one store. Each gives None for a case that it does not offer."""

    def __init__(self, store: coocdb.Store, client: httpx.Client) -> None:
        self._store, self._client = store, client

    def python(self, case: Case, repeats: int) -> Times | None:
        method = getattr(self._store, case.method, None)
        return method and timed(lambda: method(*case.arguments, **case.options), repeats)

    def cli(self, case: Case, _: int) -> Times | None:
        if case.method in ("add", "network") or case.method.startswith("/"):
            return None
        command = COMMANDS.get(case.method, case.method)
        return as_process(command, self._store.path, case.arguments, case.options)

    def http(self, case: Case, repeats: int) -> Times | None:
        method, first = case.method, next(iter(case.arguments), None)
        request = {"method": "POST", "url": f"/api/{method}"}
        if method.startswith("/"):
            request = {"method": "GET", "url": method}
        elif method == "sql":
            request["json"] = {"query": first, **case.options}
        elif method == "remove":
            request["json"] = {"ids": first, **case.options}
        elif method == "add":
            request["content"] = "\n".join(map(json.dumps, first))
        elif method == "add_files" and not case.options:
            request["files"] = {"files": (first.name, first.read_bytes())}
        elif method in ("matrix", "info", *row_commands()):
            names = inspect.signature(getattr(self._store, method)).parameters
            given = dict(zip(names, case.arguments, strict=False)) | case.options
            if any(isinstance(value, Path) for value in given.values()):
                return None
            request |= {"method": "GET", "params": given}
        else:
            return None

        def ask() -> None:
            if (answer := self._client.request(**request)).is_error:
                raise coocdb.Error(answer.text)

        return timed(ask, repeats)


class Survey:
    """Of one input."""

    def __init__(self, name: str, shape: Input, arguments: argparse.Namespace) -> None:
        self.name, self.shape, self.arguments, self.results = name, shape, arguments, []

    def run(self, home: Path) -> None:
        source, path, added = self._built(home / f"{self.name}-{self.arguments.scale:g}")
        with coocdb.open(path, read_only=True) as store:
            (self.tokens,) = store.sql("SELECT sum(length)::BIGINT FROM documents")[0].to_pylist()
        print(f"\n{self.name}: {self.tokens:,} tokens", flush=True)
        if added:
            self._note("add", Need.COUNT, "cli", added)
        if self.name in FORMATS:
            return
        # Ids name a file by its path from the store, so the copy stands beside the original.
        copy = shutil.copy(path, path.with_name("changed.duckdb"))
        with (
            tempfile.TemporaryDirectory(dir=home) as scratch,
            coocdb.open(copy) as store,
            serving(store) as client,
        ):
            about, routes = Subject.of(store, Path(scratch)), Routes(store, client)
            for route in self.arguments.routes or ROUTES:
                for case in [*questions(about, self.shape), *pages(about)]:
                    # A second run leaves out imports, and what a first read costs.
                    is_quick = case.need is Need.LOOKUP or self.name == "sample"
                    self._ask(routes, route, case, 1 + is_quick)
            for route in reversed(self.arguments.routes or ROUTES):  # the large changes last
                for case in changes(about, source, self.shape, route):
                    self._ask(routes, route, case, 1)
        copy.unlink()

    def _built(self, folder: Path) -> tuple[Path, Path, Times | None]:
        """The source and its store, and the time of `add` unless the store was kept."""
        path, record = folder / "store.duckdb", folder / "source"
        if record.exists():
            return Path(record.read_text(encoding="utf-8")), path, None
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        source = self.shape.write(folder, self.arguments.scale).resolve()
        added = as_process("add", path, (source,), self.shape.options)
        record.write_text(str(source), encoding="utf-8")
        return source, path, added

    def _is_wanted(self, case: Case, route: str) -> bool:
        if named := self.arguments.cases:
            if not re.search(named, case.label):
                return False
        elif case.is_heavy and (self.shape.is_large or self.tokens >= LARGE):
            return False
        if self.arguments.routes or route == "python" or case.method.startswith("/"):
            return True
        return case.need is Need.LOOKUP and (self.name == "sample" or self.name not in SHAPES)

    def _ask(self, routes: Routes, route: str, case: Case, repeats: int) -> None:
        try:
            if self._is_wanted(case, route) and (times := getattr(routes, route)(case, repeats)):
                self._note(case.label, case.need, route, times)
        except (coocdb.Error, SystemExit) as error:
            print(f"{'refused':>29}  {route:7}{case.label}: {' '.join(str(error).split())[-150:]}")

    def _note(self, label: str, need: Need, route: str, times: Times) -> None:
        needed = ROUTES[route] + need.value * self.tokens * seconds_per_token()
        self.results.append(Result(times[1] / needed, times, label, route, self.name))
        print(self.results[-1], flush=True)


def main() -> None:
    inputs = SHAPES | FORMATS
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path, nargs="*")
    parser.add_argument("--shapes", nargs="*", choices=["all", *inputs])
    parser.add_argument("--cases", metavar="REGEX", help="only the cases whose label matches")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, help="every case by these routes")
    parser.add_argument("--scale", type=float, default=1, help="the size of the shapes")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="reuse the stores in here")
    arguments = parser.parse_args()
    names = arguments.shapes or ([] if arguments.corpora else ["all"])
    chosen = {name: inputs[name] for name in (inputs if "all" in names else names)}
    for corpus in arguments.corpora:
        options = {} if corpus.suffix == ".jsonl" else LINES
        chosen[corpus.name] = Input(lambda *_, corpus=corpus: corpus, options)

    warnings.simplefilter("ignore", coocdb.Notice)
    print(f"{'wall':>10}{'processor':>11}{'gap':>8}")
    surveys = [Survey(name, shape, arguments) for name, shape in chosen.items()]
    with tempfile.TemporaryDirectory() as temporary:
        for survey in surveys:
            survey.run(arguments.keep or Path(temporary))
    results = [result for survey in surveys for result in survey.results]
    print("\nFurthest from what the work needs")
    for result in sorted(results, key=lambda each: -each.gap)[:30]:
        print(f"{result} on {result.input}")


if __name__ == "__main__":
    main()
