"""A search for slow corners: many commands, on generated inputs that nothing was tuned to."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import once, timed
from benchmarks.run import words_by_frequency
from benchmarks.shapes import FORMATS, SHAPES, Input


def add(name: str, shape: Input, scale: float) -> tuple[Path, float]:
    """Write an input and add it to a new store. Return the store's path and the seconds."""
    (folder := Path(name)).mkdir()
    source, path = shape.write(folder, scale), folder / "store.duckdb"
    with coocdb.open(path) as store:
        return path, once(store.add_files, source, **shape.options)


def commands(store: coocdb.Store, shape: Input) -> dict[str, Callable[[], object]]:
    """Return the calls to time, in order: the changes come last."""
    word, other = words_by_frequency(store)[:200][-2:]
    half, grouped = {"where": "hash(id) % 2 = 0"}, {"group_by": shape.group_by}
    collocates = partial(store.collocates, word, limit=20)
    return {
        "info": store.info,
        "all of `documents`": partial(store.sql, "SELECT max(hash(COLUMNS(*))) FROM documents"),
        "all of `tokens`": partial(store.sql, "SELECT max(hash(COLUMNS(*))) FROM tokens"),
        "all of `associations`": partial(store.sql, "SELECT max(pmi) FROM associations"),
        "collocates": collocates,
        "collocates --where": partial(collocates, **half),
        "collocates --group-by": partial(collocates, **grouped, limit=2),
        "collocates --min-documents": partial(collocates, min_documents=2),
        "collocates --stem": partial(collocates, stem="en"),
        "collocates --context sentence": partial(collocates, context="sentence"),
        "collocates of a pattern": partial(store.collocates, f"{word[:3]}*", limit=20),
        "kwic --near": partial(store.kwic, word, near=other, limit=20),
        "kwic --sort": partial(store.kwic, word, sort="R1,L1"),
        "words --size 3": partial(store.words, size=3, limit=20),
        "phrases": partial(store.phrases, limit=20),
        "keywords --group-by": partial(store.keywords, **grouped, limit=2),
        "compare": partial(store.compare, **half, limit=20),
        "trend of a pair": partial(store.trend, word, other, **grouped),
        "pairs": partial(store.pairs, by="log_likelihood", limit=20),
        "pairs --per-word": partial(store.pairs, per_word=3, limit=20),
        "pairs --min-documents": partial(store.pairs, min_documents=2, limit=20),
        "export": partial(store.export, "out.npz", values="ppmi", max_words=20_000),
        "network": store.network,
        "topics": store.topics,
        "embed": partial(store.embed, max_words=5000),
        "related": partial(store.related, text=f"{word} {other}"),
        "update of all documents": partial(store.update, where="true", set={"seen": 1}),
        "remove of 1%": partial(store.remove, where="hash(id) % 100 = 0"),
        "index add": partial(store.add_index, "other", window=2, boundary="sentence"),
        "check": store.check,
        "compact": store.compact,
    }


@case(None, repeats=1)
def survey(run):
    """About 30 commands on each of twelve shapes of corpus. It prints each one's slowest."""
    for name, shape in SHAPES.items():
        path, seconds = add(name, shape, run.scale)
        times = {"add": seconds}
        with coocdb.open(path) as store:
            timed(store.matrix, where="true", max_words=2)  # to load the libraries
            for label, call in commands(store, shape).items():
                try:
                    times[label] = once(call)
                except coocdb.Error as error:  # not every command suits every shape
                    print(f"{name}: {label} is refused: {error}", file=sys.stderr)
        slowest = sorted(times, key=times.get, reverse=True)[:5]
        print(f"{name}:", ", ".join(f"{x} {times[x]:.2f} s" for x in slowest), file=sys.stderr)
        yield Figure(name, sum(times.values()))


@case(None, repeats=1)
def survey_formats(run):
    """`add` of about 200,000 tokens in each of the rarer formats, in one process."""
    for name, shape in FORMATS.items():
        yield Figure(name, add(name, shape, run.scale)[1])
