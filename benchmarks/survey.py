"""Time every command and view on real corpora and on shapes that nothing was tuned to.

    python benchmarks/survey.py [CORPUS...] [--shapes NAME...] [--cli]

A CORPUS is JSON Lines, or text with one document a line. Each step is timed through Python in an
open store, and with --cli as a whole process too. The ranking at the end divides each time by
the least that such work needs: a plain Python pass that splits the corpus's bytes into tokens
for steps that must read it all, and a hundredth of that plus 10 ms for those that need not.
"""

import argparse
import json
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import measure
import numpy as np

import coocdb
from coocdb.options.base import flag

SAMPLE = Path(__file__).parent.parent / "docs" / "sample" / "news.jsonl"
LETTERS = {"latin": "abcdefghijklmnopqrstuvwxyz", "greek": "αβγδεζηθικλμνξοπρστυφχψωάέ"}
NEEDS_NO_SCAN = {"collocates", "kwic", "similar", "related", "counts row", "collocates() row"}
SMALL_CHANGES = {"add one", "remove one", "1% slice"}


def zipf_lines(lines: int, length: int, words: int, script: str = "latin") -> Iterator[str]:
    ranks = np.exp(np.random.default_rng(0).random(lines * length) * np.log(words)).astype(int)
    digits = dict(zip(map(ord, "0123456789"), LETTERS[script], strict=False))
    for line in ranks.reshape(lines, length):
        yield " ".join(map(str, line.tolist())).translate(digits)


def with_fields(lines: Iterator[str]) -> Iterator[str]:
    for row, text in enumerate(lines):
        yield json.dumps({"text": text} | {f"field{n}": row * n % 1000 for n in range(50)})


SHAPES = {
    "tiny-documents": (".txt", {}, lambda: zipf_lines(1_000_000, 5, 100_000)),
    "huge-document": (".txt", {}, lambda: zipf_lines(1, 10_000_000, 200_000)),
    "huge-vocabulary": (".txt", {}, lambda: zipf_lines(100_000, 60, 10**11)),
    "not-ascii": (".txt", {}, lambda: zipf_lines(100_000, 50, 200_000, "greek")),
    "fifty-fields": (".jsonl", {}, lambda: with_fields(zipf_lines(100_000, 20, 50_000))),
    "window-50": (".txt", {"window": 50}, lambda: zipf_lines(10_000, 200, 50_000)),
}


def steps(store: coocdb.Store, folder: Path) -> Iterator[tuple[str, str, list, dict]]:
    """Each step's label, method, arguments and options."""
    word, other = store.sql("FROM vocabulary", limit=60)["word"].to_pylist()[-2:]
    top = {"limit": 20}
    halves = {"where": "length % 2 = 0", "against": "length % 2 = 1"}
    yield "info", "info", [], {}
    yield "counts row", "sql", [f"FROM counts WHERE word = '{word}'"], {}
    yield "collocates() row", "sql", [f"FROM collocates('{word}')"], {}
    for view in ("documents", "tokens", "vocabulary", "counts"):
        yield f"all of {view}", "sql", [f"SELECT max(hash(COLUMNS(*))) FROM {view}"], {}
    yield "all of associations", "sql", ["SELECT max(pmi) FROM associations"], {}
    yield "collocates", "collocates", [word], top
    yield "1% slice", "collocates", [word], top | {"where": "hash(id) % 100 = 0"}
    yield "recount", "collocates", [word], top | {"window": 4}
    yield "pairs", "pairs", [], top | {"by": "log_likelihood"}
    yield "kwic", "kwic", [word], top
    yield "compare", "compare", [word], top | halves
    yield "trend", "trend", [word, other], {"group_by": "hash(id) % 10"}
    yield "matrix", "matrix", [], {"max_words": 20}
    yield "export", "export", [folder / "out.npz"], {"values": "ppmi", "max_words": 50_000}
    yield "embed", "embed", [], {"max_words": 50_000}
    yield "similar", "similar", [word], {}
    yield "related", "related", [], {"text": f"{word} {other}"}
    yield "cluster", "cluster", [], {"clusters": 1 if store.info()["documents"] < 8 else 8}
    yield "topics", "topics", [], {}
    yield "plot", "plot", ["network", folder / "out.png"], {}
    yield "check", "check", [], {}
    yield "compact", "compact", [], {}


def as_flags(options: dict) -> list:
    return [part for name, value in options.items() for part in (flag(name), value)]


def survey(corpus: Path, options: dict, folder: Path, cli: bool) -> Iterator[tuple]:
    """Each step's label, its time through Python, and its measurement as a process."""
    path, copy = folder / "store.duckdb", folder / "merged.duckdb"
    options = options | ({} if corpus.suffix == ".jsonl" else {"split": "lines"})
    added = measure.coocdb("add", path, corpus, *as_flags(options))
    yield "add", added.seconds, added
    with coocdb.open(path) as store:
        for label, method, arguments, given in steps(store, folder):

            def call(method=method, arguments=arguments, given=given):
                return getattr(store, method)(*arguments, **given)

            try:
                seconds = measure.seconds(call, 3 if label in NEEDS_NO_SCAN else 1)
            except coocdb.Error as error:
                print(f"  {label}: {error}")
                continue
            whole = measure.coocdb(method, path, *arguments, *as_flags(given)) if cli else ""
            yield label, seconds, whole
        yield "add one", measure.seconds(lambda: store.add([{"id": "one", "text": "a b c"}])), ""
        yield "remove one", measure.seconds(lambda: store.remove(["one"])), ""
    for label, arguments in {
        "merge": ["merge", copy, path],
        "index add": ["index", "add", copy, "narrow", "--window", 2],
    }.items():
        whole = measure.coocdb(*arguments)
        yield label, whole.seconds, whole


def splitting_time(corpus: Path) -> float:
    with corpus.open("rb") as lines:
        return measure.seconds(lambda: sum(len(line.split()) for line in lines))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path, nargs="*", default=[SAMPLE])
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--cli", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", coocdb.Notice)
    ranking = []
    for source in [*arguments.corpora, *arguments.shapes]:
        with tempfile.TemporaryDirectory() as folder:
            corpus, options = source, {}
            if source in SHAPES:
                suffix, options, lines = SHAPES[source]
                corpus = Path(folder, source + suffix)
                with corpus.open("w", encoding="utf-8") as file:
                    file.writelines(line + "\n" for line in lines())
            scan = splitting_time(corpus)
            print(f"{corpus.name}: {corpus.stat().st_size / 1e6:,.1f} MB, split in {scan:.2f} s")
            for label, seconds, whole in survey(corpus, options, Path(folder), arguments.cli):
                print(f"  {label:22}{seconds:9.3f} s   {whole}", flush=True)
                need = 0.01 + scan / (100 if label in NEEDS_NO_SCAN | SMALL_CHANGES else 1)
                ranking.append((seconds / need, seconds, corpus.name, label))
    print("\nFurthest from what the work needs")
    for distance, seconds, name, label in sorted(ranking, reverse=True)[:25]:
        print(f"  {distance:7.0f}x {seconds:9.3f} s  {label} on {name}")


if __name__ == "__main__":
    main()
