"""A store that is read and changed at the same time."""

import json
import multiprocessing
import random
import shutil
import subprocess
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count, cycle
from pathlib import Path

import numpy as np

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import COOCDB, expect, once, percentile_95
from benchmarks.run import five_words

SPAWN = multiprocessing.get_context("spawn")
LINES_A_SECOND, LINES_A_WRITE = 5000, 50


def count_documents(path: Path) -> int:
    with coocdb.open(path, read_only=True) as store:
        return store.sql("SELECT count(*) FROM documents")[0][0].as_py()


def keep_calling(role: str, number: int, path: Path, texts, seconds: float, ready) -> list[float]:
    """Ask for collocates, or add ten lines, without pause. Return the time of each call."""
    warnings.simplefilter("ignore", coocdb.Notice)
    rng, ids, times = random.Random(number), count(), []

    def call() -> None:
        if role == "read":
            store.collocates(rng.choice(texts))
        else:
            store.add({"id": f"{number}-{next(ids)}", "text": t} for t in rng.sample(texts, 10))

    with coocdb.open(path) as store:
        call()  # to load the libraries
        ready.wait(120)
        while sum(times) < seconds:
            times.append(once(call))
    return times


@case("english.tok.txt", headline=True)
def sharing(run):
    """Four readers and two writers, each a process."""
    with coocdb.open(path := run.store_copy(), read_only=True) as store:
        texts = {"read": five_words(store), "add": run.lines(5000)}
    roles, before, times = ["read"] * 4 + ["add"] * 2, count_documents(path), {}
    with SPAWN.Manager() as manager, ProcessPoolExecutor(len(roles), SPAWN) as pool:
        shared = 8 * run.scale, manager.Barrier(len(roles))
        jobs = [
            pool.submit(keep_calling, role, number, path, texts[role], *shared)
            for number, role in enumerate(roles)
        ]
        for role, job in zip(roles, jobs, strict=True):
            times.setdefault(role, []).extend(job.result())
    added = 10 * (len(times["add"]) + roles.count("add"))
    expect(count_documents(path) == before + added, "documents were lost")
    for role, target in (("read", 0.5), ("add", 1)):
        yield Figure(f"95% of {role}s within", percentile_95(times[role]), at_most=target)
        rate = roles.count(role) * len(times[role]) / sum(times[role])
        yield Figure(f"{role.title()}s a second", rate, unit="rate")
    yield Figure("The slowest call", max(*times["read"], *times["add"]), at_most=3)


@case("english.tok.txt")
def threads(run):
    """`collocates` while another thread adds the corpus again."""
    with coocdb.open(run.store_copy()) as store, ThreadPoolExecutor(1) as pool:
        before = {word: store.collocates(word) for word in five_words(store)}
        adding = pool.submit(store.add_files, shutil.copy(run.corpus, "again.txt"), split="lines")
        answers, times = [], []
        for word in cycle(before):
            times.append(once(lambda word=word: answers.append((word, store.collocates(word)))))
            if adding.done():
                break
        adding.result()
        after = {word: store.collocates(word) for word in before}
    is_whole = all(table in (before[word], after[word]) for word, table in answers)
    expect(is_whole, "a reader saw part of a change")
    yield Figure("95% of answers within", percentile_95(times), at_most=0.3)


def watch_feed(path: Path, stop) -> list[tuple[float, int]]:
    """Ask ten questions a second. Return the time of each, and the last line that it saw."""
    sightings = []
    with coocdb.open(path, read_only=True) as store:
        word = five_words(store)[3]
        while not stop.wait(0.1):
            store.collocates(word, limit=10)
            last = store.sql("SELECT max(id) FROM documents WHERE source = 'feed'")[0][0].as_py()
            sightings.append((time.time(), int(last or -1)))
    return sightings


def expire_feed(path: Path, age: int, stop) -> int:
    """Every `age` seconds, remove the feed's lines that are older. Return how many went."""
    old, removed = f"source = 'feed' AND added_at < now() - INTERVAL {age} SECOND", 0
    while not stop.wait(age):
        command = [*COOCDB, "remove", path, "--where", old, "--format", "json"]
        removed += json.loads(subprocess.check_output(command))["removed"]
    return removed


@case("english.tok.txt", repeats=1)
def feed(run):
    """A feed of 5,000 lines a second, with two readers and removals, that ends in `kill -9`."""
    import psutil

    path, lines, memory = run.store_copy(), cycle(run.lines()), []
    total = max(run.scaled(180), 5) * LINES_A_SECOND
    options = ["--input-format", "jsonl", "--source", "feed", "--commit-every", "1s"]
    with SPAWN.Manager() as manager, ProcessPoolExecutor(3, SPAWN) as pool:
        stop = manager.Event()
        readers = [pool.submit(watch_feed, path, stop) for _ in range(2)]
        removing = pool.submit(expire_feed, path, run.scaled(30), stop)
        adding = psutil.Popen([*COOCDB, "add", str(path), "-", *options], stdin=subprocess.PIPE)
        try:
            started = time.time() + 2  # by when all have started
            for first in range(0, total, LINES_A_WRITE):
                time.sleep(max(0, started + first / LINES_A_SECOND - time.time()))
                numbers = range(first, first + LINES_A_WRITE)
                rows = (json.dumps({"id": f"{n:09}", "text": next(lines)}) for n in numbers)
                adding.stdin.write("".join(f"{row}\n" for row in rows).encode())
                adding.stdin.flush()
                if first % LINES_A_SECOND == 0:
                    memory.append(adding.memory_info().rss)
        finally:
            adding.kill()
            adding.wait()
            stop.set()
        sightings, removed = [reader.result() for reader in readers][0], removing.result()  # noqa: RUF015
    with coocdb.open(path) as store:
        query = "SELECT id::BIGINT FROM documents WHERE source = 'feed' ORDER BY 1"
        kept = store.sql(query)[0].to_pylist()
        expect(kept == list(range(removed, removed + len(kept))), "the feed has a gap")
        expect(store.check().ok, "the store fails `check`")
    # A line's delay counts from when it was due. The kill cut off those of the last seconds.
    due = np.arange(0, total - 3 * LINES_A_SECOND, LINES_A_WRITE)
    times, last_lines = map(np.array, zip(*sightings, strict=True))
    first_seen = np.append(times, np.inf)[np.maximum.accumulate(last_lines).searchsorted(due)]
    delays = (first_seen - started - due / LINES_A_SECOND).tolist()
    yield Figure("95% of lines are visible within", percentile_95(delays), at_most=2)
    yield Figure("The feed's memory", max(memory), unit="bytes")
