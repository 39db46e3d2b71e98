"""Tests and intervals: how long they take, and how often they are wrong."""

import json
import random
import re
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import cli, once, timed
from benchmarks.run import five_words

HALF = "hash(id) % 2 = 0"
RESAMPLES = 999


def records_of(run):
    warnings.simplefilter("ignore", coocdb.Notice)
    return [json.loads(line) for line in run.lines()]


@case("reuters.jsonl", "SciPy")
def permutation_tests(run):
    """999 shuffles for all keywords, in an open store."""
    warnings.simplefilter("ignore", coocdb.Notice)
    with coocdb.open(run.store(), read_only=True) as store:
        ours = timed(store.keywords, where=HALF, resamples=RESAMPLES)
        matrix = store.matrix(rows="documents").csr
    sizes, totals = matrix.sum(axis=1), matrix.sum(axis=0)

    def excess(counts, tokens):
        spread = np.sqrt(tokens * (sizes.sum() - tokens.astype(float)))
        return np.abs(counts - totals * tokens / sizes.sum()) / spread

    def of_rows(here, there, axis):
        counts = here.sum(axis=axis)
        return excess(counts, counts.sum(axis=-1, keepdims=True))

    def of_numbers(here, there, axis):
        each = [excess(matrix[rows].sum(axis=0), sizes[rows].sum()) for rows in np.atleast_2d(here)]
        return np.squeeze(each)

    test = partial(stats.permutation_test, vectorized=True, alternative="greater")
    # The dense matrix is slow to shuffle, so this times the real sides and three shuffles.
    sides = np.array_split(matrix.astype(np.int16).toarray(), 2)
    each = min(once(test, sides, of_rows, n_resamples=3, batch=1) for _ in range(2)) / 4
    yield Figure("`keywords --resamples 999`", ours, at_most=1)
    yield Figure("SciPy shuffles the rows", ours, each * RESAMPLES, times_as_fast=10)
    numbers = np.array_split(np.arange(len(sizes)), 2)
    shuffled = once(test, numbers, of_numbers, n_resamples=RESAMPLES)
    yield Figure("SciPy shuffles the rows' numbers", ours, shuffled)


@case("english.tok.txt")
def intervals_and_shift(run):
    """Intervals in an open store, and `shift` as a whole process."""
    with coocdb.open(run.store(), read_only=True) as store:
        commonest, _, _, word, _ = five_words(store)
        ask = partial(timed, store.collocates, limit=20, resamples=RESAMPLES)
        yield Figure("Top 20 `collocates` with intervals", ask(word), at_most=2)
        yield Figure("The same, of the commonest word", ask(commonest), at_most=2)
    yield Figure("`shift` between halves", cli("shift", run.store(), "--where", HALF), at_most=40)


def false_findings(store, name, word, unit, draws):
    """Yield how often each test finds a difference between sides that are drawn at random."""
    by = None if unit == "id" else unit
    tests = {
        "keywords": partial(store.keywords, min_count=20, resamples=RESAMPLES),
        "compare": partial(store.compare, word, min_pair_count=10, resamples=RESAMPLES),
        "shift": store.shift,
    }
    for test, ask in tests.items():
        for sides, parts in (("halves", 2), ("a tenth", 10)):
            slices = (f"md5_number({unit} || ':{draw}') % {parts} = 0" for draw in range(draws))
            tables = [ask(where=each, resample_by=by) for each in slices]
            p = np.concatenate([table["p"].to_numpy() for table in tables])
            any_q = np.mean([(table["q"].to_numpy() < 0.05).any() for table in tables])
            label = f"{name}, `{test}`, {sides}"
            yield Figure(
                f"{label}: rows with p < .05", (p < 0.05).mean(), unit="score", at_most=0.06
            )
            yield Figure(f"{label}: draws with a q < .05", any_q, unit="score", at_most=0.1)


@case("reuters.jsonl", repeats=1)
def random_sides_of_reuters(run):
    """False findings among short documents."""
    warnings.simplefilter("ignore", coocdb.Notice)
    with coocdb.open(run.store(), read_only=True) as store:
        yield from false_findings(store, "Reuters", "oil", "id", run.scaled(20))


@case("speeches.jsonl", repeats=1)
def random_sides_of_speeches(run):
    """False findings among long documents, whole and split into lines."""
    Path("texts").mkdir()
    for number, record in enumerate(records_of(run)):
        Path(f"texts/{number}.txt").write_text(record["text"], "utf-8")
    with coocdb.open(run.store(), read_only=True) as store:
        yield from false_findings(store, "Speeches", "people", "id", run.scaled(20))
    with coocdb.open("lines.duckdb") as store:
        store.add_files("texts", split="lines")
        yield from false_findings(store, "Lines", "people", "source", run.scaled(20))


@case("reuters.jsonl", repeats=1)
def coverage(run):
    """How often an interval from a sample of 1,000 documents holds the whole corpus's value."""
    texts, rng = [record["text"] for record in records_of(run)], random.Random(0)
    with coocdb.open(run.store(), read_only=True) as store:
        words = store.words(limit=1000)
        pairs = store.pairs(min_documents=len(texts) // 20)
    # In a sample, each of these is expected in 50 documents or more.
    words = words.filter(words["documents"].to_numpy() >= len(texts) // 20)
    truths = {"per_million": words, "logdice": pairs}
    holds = {figure: [] for figure in truths}
    for _ in range(run.scaled(20)):
        with coocdb.open() as sample:
            sample.add({"id": n, "text": text} for n, text in enumerate(rng.choices(texts, k=1000)))
            found = {
                "per_million": sample.words(words=words["word"], resamples=RESAMPLES),
                "logdice": sample.score(pairs.select(["word", "context"]), resamples=RESAMPLES),
            }
        for figure, rows in found.items():
            truth = truths[figure][figure].to_numpy()
            holds[figure].append(
                (rows["low"].to_numpy() <= truth) & (truth <= rows["high"].to_numpy())
            )
    for figure, rows in truths.items():
        shares, is_rare = (
            np.mean(holds[figure], axis=0),
            rows["documents"].to_numpy() < len(texts) // 10,
        )
        for documents, chosen in (("50 to 100", is_rare), ("over 100", ~is_rare)):
            label = f"`{figure}`, {chosen.sum()} items in {documents} documents"
            yield Figure(label, shares[chosen].mean(), unit="score", at_least=0.92)


@case("reuters.jsonl", repeats=1)
def planted_shifts(run):
    """On one side, each of 20 words takes over another word's uses."""
    records, found, others = records_of(run), [], []
    with coocdb.open(run.store(), read_only=True) as store:
        query = "SELECT word FROM vocabulary WHERE frequency BETWEEN 100 AND 1000 ORDER BY word"
        words = [word for word in store.sql(query)["word"].to_pylist() if word.isalpha()]
    for seed in range(run.scaled(8)):
        rng = random.Random(seed)
        chosen = rng.sample(words, 40)
        planted = dict(zip(chosen[:20], chosen[20:], strict=True))
        replaced = re.compile(rf"\b({'|'.join(planted)})\b", re.IGNORECASE)
        plant = partial(replaced.sub, lambda match, planted=planted: planted[match[0].lower()])
        with coocdb.open() as store:
            store.add(
                each | {"text": plant(each["text"]), "side": 1} if rng.random() < 0.5 else each
                for each in records
            )
            rows = store.shift(where="side = 1").to_pylist()
        shifted = {row["word"] for row in rows if row["q"] < 0.05}
        found.append(len(shifted & {*planted.values()}))
        others.append(len(shifted) - found[-1])
    yield Figure("Planted words with q < .05, on average", np.mean(found), unit="rate", at_least=14)
    yield Figure("The fewest in a trial", min(found), unit="rate")
    yield Figure("Other words with q < .05, on average", np.mean(others), unit="rate", at_most=2)
    yield Figure("The most in a trial", max(others), unit="rate")
