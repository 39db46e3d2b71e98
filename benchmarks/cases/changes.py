"""What changes to a store cost, and what they do to its readers."""

import shutil
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median

import duckdb

import coocdb
from benchmarks.case import Figure, case
from benchmarks.glove import glove_counts
from benchmarks.measure import cli, once, timed
from benchmarks.run import five_words

# What a plain DuckDB client asks. The tables `w20`, `w1000` and `pairs` are its own.
CLIENT_QUERIES = {
    "`counts` joined to 20 words": "FROM counts JOIN w20 USING (word)",
    "`counts` joined to 1,000 words": "FROM counts JOIN w1000 USING (word)",
    "`counts` joined to 10,000 pairs": "FROM counts JOIN pairs USING (word, context)",
    "The top 10 of `counts`": "FROM counts ORDER BY count DESC LIMIT 10",
    "The sum of `counts`": "SELECT sum(count) FROM counts",
    "`associations` joined to 20 words": "FROM associations JOIN w20 USING (word)",
    "The top 10 of `associations`": "FROM associations ORDER BY logdice DESC LIMIT 10",
    "The sum of `associations`": "SELECT sum(pmi) FROM associations",
}
_new_ids = (f"new/{number}" for number in count())


def documents(lines, ids=_new_ids) -> list[dict]:
    return [{"id": id, "text": text} for text, id in zip(lines, ids, strict=False)]


@case("english.tok.txt", "GloVe's recount", headline=True)
def changes(run):
    """Small changes in an open store."""
    glove, lines = glove_counts(run), iter(run.lines(20_000))
    with coocdb.open(run.store_copy()) as store:
        for size, target in ((1000, 0.03), (1, 0.007)):
            times = {"Add": [], "Replace": [], "Remove": []}
            for _ in range(9):
                added = documents(islice(lines, size))
                ids = [document["id"] for document in added]
                replacements = documents(islice(lines, size), ids)
                times["Add"].append(once(store.add, added))
                times["Replace"].append(once(store.add, replacements, replace=True))
                times["Remove"].append(once(store.remove, ids))
            for change, seconds in times.items():
                share = target if change == "Add" else None
                yield Figure(f"{change} {size:,}", median(seconds), glove, times_the_peer=share)


def client_tables(path: Path) -> dict:
    """Choose words from rank 1,000 on, and pairs that occur: the same ones for any checkout."""
    words = "SELECT word FROM vocabulary ORDER BY frequency DESC, word LIMIT {} OFFSET 1000"
    queries = {f"w{size}": words.format(size) for size in (20, 1000)}
    queries["pairs"] = "SELECT word, context FROM counts ORDER BY hash(word, context) LIMIT 10000"
    with duckdb.connect(path, read_only=True) as client:
        client.execute("SET enable_progress_bar = false")
        return {name: client.sql(query).to_arrow_table() for name, query in queries.items()}


def client_times(path: Path, tables: dict) -> dict[str, float]:
    with duckdb.connect(path, read_only=True) as client:
        client.execute("SET enable_progress_bar = false")
        for name, table in tables.items():
            client.register(name, table)
        return {
            label: timed(lambda query=query: client.sql(query).to_arrow_table())
            for label, query in CLIENT_QUERIES.items()
        }


@case("english.tok.txt")
def plain_sql(run):
    """A plain DuckDB client's queries on a fresh store."""
    for label, seconds in client_times(run.store(), client_tables(run.store())).items():
        yield Figure(label, seconds)


@case("english.tok.txt", repeats=1)
def sql_after_changes(run):
    """How many times as long those queries take after changes, for the one that suffers most."""
    tables = client_tables(run.store())
    fresh, growth = client_times(run.store(), tables), []
    # A positive number adds that many lines, and a negative one removes them.
    histories = {
        f"{verb} {size:,}": [sign * size]
        for size in (1, 1000, 35_000)
        for verb, sign in (("Add", 1), ("Remove", -1))
    }
    mixed = [*[1, -1, 1000, -1000] * 12, 35_000, -35_000] * 4
    histories["200 such changes"] = mixed[: run.scaled(200)]
    lines = cycle(run.lines())
    for label, history in histories.items():
        with coocdb.open(path := run.store_copy()) as store:
            ids = iter(store.sql("SELECT id FROM documents")["id"].to_pylist())
            for size in history:
                if size > 0:
                    store.add(documents(islice(lines, run.scaled(size))))
                else:
                    store.remove(list(islice(ids, run.scaled(-size))))
        slowdown = max(time / fresh[query] for query, time in client_times(path, tables).items())
        yield Figure(label, slowdown, unit="times", at_most=2.5)
        growth.append(path.stat().st_size / run.store().stat().st_size)
    yield Figure("The largest of those files", max(growth), unit="times", at_most=1.5)


@case("english.tok.txt", "Built at once", repeats=1)
def many_adds(run):
    """A store that was built in 1,000 adds."""
    everything, costs = documents(run.lines()), []
    for adds in (run.scaled(1000), 1):
        path, step = Path(f"{len(costs)}.duckdb"), -(-len(everything) // adds)
        with coocdb.open(path) as store:
            for start in range(0, len(everything), step):
                store.add(everything[start : start + step])
        with coocdb.open(path, read_only=True) as store:
            row = timed(store.sql, "FROM counts WHERE word = ?", [five_words(store)[3]])
            costs.append((row, timed(store.export, "counts.npz"), path.stat().st_size))
    rows, exports, sizes = zip(*costs, strict=True)
    yield Figure("A row of `counts`", *rows)
    yield Figure("`export`", *exports)
    yield Figure("The store's size", *sizes, unit="bytes")


@case("english.tok.txt", "The first `add`")
def updates(run):
    """Adding a file again after it has grown, and updating fields."""
    corpus, lines = Path(shutil.copy(run.corpus, "corpus.txt")), run.lines()
    add = "add", "store.duckdb", corpus, "--split", "lines"
    first = cli(*add)
    with corpus.open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines[: len(lines) // 100])
    yield Figure("`add` again, grown by 1%", cli(*add), first, times_the_peer=0.3)
    with coocdb.open("store.duckdb") as store:
        ids = cycle(store.sql("SELECT id FROM documents ORDER BY hash(id) LIMIT 30")[0].to_pylist())
        labels = count()
        one = timed(lambda: store.update(next(ids), set={"label": next(labels)}))
        yield Figure("`update` of one document", one, at_most=0.03)
        every = timed(lambda: store.update(where="true", set={"label": next(labels)}))
        yield Figure("`update` of all documents", every, at_most=1.5)


@case("english.tok.txt", "Plain words")
def terms(run):
    """What stems and phrases add to the cost of counting."""
    plain_add = run.add(to="plain.duckdb")
    with coocdb.open("plain.duckdb") as plain:
        phrases = plain.phrases(limit=10_000)["phrase"].to_pylist()
        Path("phrases.txt").write_text("\n".join(phrases), encoding="utf-8")
        plain_index = timed(plain.add_index, "other", replace=True)
        for option, value in (("stem", "en"), ("phrases", Path("phrases.txt"))):
            added = run.add(f"--{option}", value)
            yield Figure(f"`add --{option}`", added, plain_add, times_the_peer=1.3)
            index = timed(plain.add_index, "other", replace=True, **{option: value})
            yield Figure(f"`index add --{option}`", index, plain_index, times_the_peer=1.3)
            # Each line gets a new word, so that the stemmer has work to do.
            lines = (f"{line} w{n}s" for n, line in enumerate(cycle(run.lines(1000))))
            with coocdb.open("store.duckdb") as store:
                times = [once(store.add, documents(islice(lines, 1000))) for _ in range(5)]
            yield Figure(f"Adding 1,000 lines with `--{option}`", median(times))
