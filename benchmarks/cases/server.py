"""`coocdb serve`, with its clients on the same machine."""

import http.client
import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import COOCDB, expect, once, percentile_95
from benchmarks.run import words_by_frequency

TOKEN = os.urandom(16).hex()
HEADERS = {"Authorization": f"Bearer {TOKEN}"}
WORDS = ["energy", "oil", "freedom", "water", "said", "the"]


@contextmanager
def serving(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Start a server. Yield the link that it prints, and the store's 5,000 commonest words."""
    with coocdb.open(path, read_only=True) as store:
        words = words_by_frequency(store)[:5000]
    command = [*COOCDB, "serve", path, "--port", "0", "--allow-changes"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, env=os.environ | {"COOCDB_TOKEN": TOKEN}, **options) as server:
        try:
            expect(link := server.stdout.readline().strip(), "the server did not start")
            yield link, words
        finally:
            server.terminate()


def get(connection: http.client.HTTPConnection, path: str, **parameters: object) -> None:
    connection.request("GET", f"{path}?{urlencode(parameters)}", headers=HEADERS)
    answer = connection.getresponse()
    body = answer.read()
    expect(answer.status == 200, f"{path} answered {answer.status}: {body[:200]}")


def ask_until(is_over: Callable[[], bool], link: str, words: list[str], clients: int) -> list:
    """Have clients ask for collocates without pause, and return the time of every answer."""

    def client(seed: int) -> list[float]:
        connection, rng = http.client.HTTPConnection(urlsplit(link).netloc), random.Random(seed)
        times = []
        while not (times and is_over()):
            times.append(once(get, connection, "/api/collocates", word=rng.choice(words), limit=20))
        return times

    with ThreadPoolExecutor(clients) as pool:
        return [each for times in pool.map(client, range(clients)) for each in times]


@case("english.tok.txt", headline=True)
def server(run):
    """Suggestions while a word is typed, and eight clients at once."""
    with serving(run.store()) as (link, words):
        ask_until(lambda: True, link, words, 1)  # to load the libraries
        connection, times = http.client.HTTPConnection(urlsplit(link).netloc), []
        for word in WORDS[:3]:
            time.sleep(0.5 * run.scale)  # an idle server lets go of the store
            times += [once(get, connection, "/suggestions", word=word[:n]) for n in range(1, 4)]
        yield Figure("Suggestions, median", median(times))
        yield Figure("Suggestions, slowest", max(times), at_most=0.05)
        started = time.perf_counter()
        times = ask_until(lambda: time.perf_counter() > started + 3 * run.scale, link, words, 8)
        rate = len(times) / (time.perf_counter() - started)
        yield Figure("Answers a second", rate, unit="rate", at_least=100)


@case("english.tok.txt")
def upload(run):
    """Two clients' answers while the corpus is uploaded again."""
    import httpx

    with (
        serving(run.store_copy()) as (link, words),
        run.corpus.open("rb") as file,
        ThreadPoolExecutor(1) as pool,
    ):
        address = f"http://{urlsplit(link).netloc}/api/add_files?split=lines"
        sent = {"files": {"files": ("second.txt", file)}, "headers": HEADERS}
        posting = pool.submit(httpx.post, address, **sent, timeout=None, trust_env=False)
        times = ask_until(posting.done, link, words, 2)
        posting.result().raise_for_status()
    yield Figure("95% of answers within", percentile_95(times), at_most=0.5)


@contextmanager
def browsing(link: str) -> Iterator[Callable[[str], None]]:
    """Give a function that loads a page in Chromium, and waits for all but its slowest panels."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page()

        def load(address: str) -> None:
            page.goto(link.replace("/?", f"{address}&"))
            awaited = "[data-source]:not([data-turn='2'], .phrases)"
            page.wait_for_function("awaited => !document.querySelector(awaited)", arg=awaited)
            expect(page.locator(".network svg").count(), f"{address} has no network")

        yield load


@case("english.txt")
def word_page(run):
    """A word's page in Chromium, until it is complete."""
    with serving(run.store()) as (link, words), browsing(link) as load:
        load(f"/word?word={words[50]}")
        slowest = max(once(load, f"/word?word={word}") for word in WORDS if word in words)
    yield Figure("The slowest of six words", slowest, at_most=0.5)


@case("english.txt")
def corpus_page(run):
    """The Corpus page in Chromium, until all but its phrases have come."""
    with serving(run.store()) as (link, words), browsing(link) as load:
        load(f"/word?word={words[50]}")
        seconds = once(load, "/?index=main")
    yield Figure("The Corpus page", seconds, at_most=1.5)
