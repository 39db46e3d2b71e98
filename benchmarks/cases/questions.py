"""Questions to a store that does not change."""

from functools import partial

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import cli, once, python, timed
from benchmarks.run import five_words

HALF, ONE_PERCENT = "hash(id) % 2 = 0", "hash(id) % 100 = 0"


@case("english.tok.txt", "Importing DuckDB and Arrow", headline=True)
def questions(run):
    """The commonest questions, in an open store."""
    with coocdb.open(run.store(), read_only=True) as store:
        commonest, _, _, word, _ = five_words(store)
        collocates = partial(store.collocates, limit=20)
        for label, ask in {
            "A row of `counts`": lambda each: store.sql("FROM counts WHERE word = ?", [each]),
            "Top 20 `collocates`": collocates,
            "20 lines of `kwic`": partial(store.kwic, limit=20),
        }.items():
            yield Figure(label, timed(ask, word))
            yield Figure(f"{label}, of the commonest word", timed(ask, commonest))
        for label, options in {
            "in 1% of the documents": {"where": ONE_PERCENT},
            "in half the documents": {"where": HALF},
            "with `--window 3`": {"window": 3},
        }.items():
            yield Figure(f"`collocates` {label}", timed(collocates, word, **options), at_most=0.2)
        for by in ("count", "log_likelihood"):
            yield Figure(f"Top 20 `pairs` by `{by}`", timed(store.pairs, by=by, limit=20))
        yield Figure("Top 20 `words`", timed(store.words, limit=20), at_most=0.6)
        keywords = timed(store.keywords, where=HALF, limit=20)
        yield Figure("Top 20 `keywords` of half the documents", keywords, at_most=0.5)
    command, imports = cli("collocates", run.store(), word), python("import duckdb, pyarrow")
    yield Figure("`coocdb collocates`, whole process", command, imports, times_the_peer=2)


@case("english.tok.txt")
def more_questions(run):
    """Recounts, patterns and long answers, in an open store."""
    with coocdb.open(run.store(), read_only=True) as store:
        yield Figure("`matrix`, counted again", timed(store.matrix, where="true"))
        yield Figure("`matrix` of 1% of the documents", timed(store.matrix, where=ONE_PERCENT))
        pairs = store.sql("SELECT word, context FROM counts ORDER BY hash(word, context) LIMIT 1e4")
        yield Figure("`score` of 10,000 pairs", timed(store.score, pairs), at_most=0.2)
        yield Figure("`pairs --per-word 10`", timed(store.pairs, per_word=10), at_most=3)
        yield Figure("The top trigrams", timed(store.words, size=3, limit=20), at_most=2)
        rising = timed(store.compare, where=ONE_PERCENT, limit=20)
        yield Figure("The pairs rising in 1% of the documents", rising, at_most=0.5)
        query = "SELECT word FROM vocabulary ORDER BY abs(frequency - 10000), word LIMIT 1"
        lines = timed(store.kwic, store.sql(query)[0][0].as_py(), sort="R1,R2")
        yield Figure("A sorted `kwic` of about 10,000 lines", lines, at_most=0.3)
        for pattern in ("united states", "free*"):
            yield Figure(f"`collocates` of `{pattern}`", timed(store.collocates, pattern, limit=20))
            yield Figure(f"All of `kwic` of `{pattern}`", timed(store.kwic, pattern))


@case("reuters.jsonl")
def groups(run):
    """Questions about 1,000 groups of documents, in an open store."""
    with coocdb.open(run.store(), read_only=True) as store:
        grouped = {"group_by": "hash(id) % 1000"}
        yield Figure("`trend`", timed(store.trend, "oil", "prices", **grouped), at_most=0.3)
        collocates = timed(store.collocates, "oil", limit=10, **grouped)
        yield Figure("`collocates`", collocates, at_most=0.5)


@case("english-x10.tok.txt")
def questions_x10(run):
    """Questions that read all tokens of a large store, while it is open."""
    with coocdb.open(run.store(), read_only=True) as store:
        grouped = {"group_by": "hash(id) % 10"}
        trend = timed(store.trend, "oil", "prices", **grouped)
        yield Figure("`trend` of a pair", trend, at_most=1.5)
        yield Figure("`collocates --group-by`", timed(store.collocates, "oil", limit=2, **grouped))
        yield Figure("`kwic` of a phrase", timed(store.kwic, "oil prices", limit=20))


@case("english.txt")
def sentences(run):
    """Commands that need the sentences of text with punctuation."""
    path = run.store_copy()
    targets = {
        "collocates energy --boundary sentence": 1.3,
        "phrases": 1.4,
        "words --size 3": 1.25,
    }

    def ask(command: str):
        name, *options = command.split()
        return cli(name, path, *options)

    for command, target in targets.items():
        yield Figure(f"`{command}`", ask(command), at_most=target)
    yield Figure("`kwic the --out lines.csv`", ask("kwic the --out lines.csv"))
    cli("index", "add", path, "sentences", "--context", "sentence")
    for command, target in targets.items():
        yield Figure(f"`{command}`, with an index of sentences", ask(command), at_most=target / 2)


@case("english.tok.txt", "gensim")
def phrases(run):
    """Finding phrases, and counting with them."""

    def with_gensim() -> tuple[float, float]:
        """Return the seconds to learn the phrases, and those to apply them."""
        from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases

        lines = [line.split() for line in run.lines()]
        options = {"scoring": "npmi", "threshold": 0.5, "connector_words": ENGLISH_CONNECTOR_WORDS}
        models = []
        learning = once(lambda: models.append(Phrases(lines, min_count=5, **options).freeze()))
        return learning, once(lambda: sum(len(models[0][line]) for line in lines))

    def from_the_file() -> None:
        with coocdb.open("store.duckdb") as store:
            store.add_files(run.corpus, split="lines")
            store.add_index("main", replace=True, phrases=store.phrases()["phrase"].to_pylist())

    learning, applying = run.peer("gensim's Phrases", with_gensim)
    with coocdb.open(run.store(), read_only=True) as store:
        yield Figure("`phrases`, in an open store", timed(store.phrases), learning, times_as_fast=8)
    label = "`add`, `phrases` and `index add` with them"
    yield Figure(label, once(from_the_file), learning + applying, times_as_fast=4)
