"""`add` of the same text in different formats, and exports in each format."""

import csv
import gzip
import json
import random
import re
import string
import zlib
from collections.abc import Iterable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import coocdb
from benchmarks.case import Figure, case
from benchmarks.glove import glove_counts
from benchmarks.measure import Usage, cli, once, python, timed

CYRILLIC = str.maketrans(
    string.ascii_letters, "абцдефгхийклмнопярстувшжызАБЦДЕФГХИЙКЛМНОПЯРСТУВШЖЫЗ"
)
CHINESE = (  # noqa: SIM905
    "的 了 在 是 和 我们 他们 今天 明年 中国 世界 经济 发展 市场 价格 石油 政府 公司 银行 学生 "
    "老师 问题 研究 工作 生活 时间 城市 文化 历史 技术 认为 需要 可以 已经 因为 所以 重要 增长"
).split()


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def without_spaces(line: str) -> str:
    """Replace each word with a Chinese one, always the same, and drop the spaces."""
    line = re.sub(r"\w+", lambda word: CHINESE[zlib.crc32(word[0].encode()) % len(CHINESE)], line)
    return "".join(line.split())


# Each function writes a corpus's lines to a path, whose name is its key.
WRITERS = {
    "a.csv": lambda path, lines: write_csv(path, [("id", "text"), *enumerate(lines)]),
    "a.jsonl": lambda path, lines: write_lines(path, (json.dumps({"text": x}) for x in lines)),
    "a.parquet": lambda path, lines: pq.write_table(pa.table({"text": lines}), path),
    "a.txt.gz": lambda path, lines: path.write_bytes(gzip.compress("\n".join(lines).encode(), 6)),
    "cyrillic.txt": lambda path, lines: write_lines(path, (x.translate(CYRILLIC) for x in lines)),
    "chinese.txt": lambda path, lines: write_lines(path, map(without_spaces, lines)),
}


def add_as(run, name: str) -> Usage:
    """Measure `add` of the corpus in another format, which is written once for all runs."""
    if not (path := run.folder_for("formats") / name).exists():
        WRITERS[name](path, run.lines())
    return cli("add", f"{name}.duckdb", path, *(["--split", "lines"] if ".txt" in name else []))


@case("english.txt", "Plain text", headline=True)
def inputs(run):
    """`add` of text with punctuation, and of the commonest formats."""
    yield Figure("Plain text", plain := run.add())
    for label, name in {"CSV": "a.csv", "JSON Lines": "a.jsonl"}.items():
        yield Figure(label, add_as(run, name), plain, times_the_peer=1.3)


@case("english.txt", "Plain text")
def more_inputs(run):
    """`add` of other formats and other scripts."""
    plain = run.add()
    yield Figure("Parquet", add_as(run, "a.parquet"), plain)
    yield Figure("gzip", add_as(run, "a.txt.gz"), plain)
    yield Figure("Text that is not ASCII", add_as(run, "cyrillic.txt"), plain)
    yield Figure("Text without spaces", add_as(run, "chinese.txt"), plain)


@case("english.txt", "--ignore none")
def token_options(run):
    """`add` with text to ignore, and with hyphens kept."""
    plain = run.add("--ignore", "none")
    yield Figure("Tags and licences, as by default", run.add(), plain, times_the_peer=1.03)
    yield Figure("`--ignore numbers`", run.add("--ignore", "numbers"), plain)
    yield Figure("Notes in brackets, by a regex", run.add("--ignore", r"\[[^]]*\]"), plain)
    yield Figure("`--keep-hyphens`", run.add("--keep-hyphens"), plain)


@case("reuters.jsonl", "The row above")
def small_files(run):
    """`add` of a file for each document."""
    for folder in ("texts", "tables"):
        Path(folder).mkdir()
    for number, line in enumerate(run.lines()):
        text = json.loads(line)["text"]
        Path(f"texts/{number}.txt").write_text(text, encoding="utf-8")
        write_csv(Path(f"tables/{number}.csv"), [("id", "text", "size"), (number, text, len(text))])
    yield Figure("One file", one := run.add())
    yield Figure("A text file each", texts := cli("add", "texts.duckdb", "texts"), one)
    yield Figure("A CSV file each", cli("add", "tables.duckdb", "tables"), texts, times_the_peer=3)


@case("pages", "Parser and plain text")
def web_pages(run):
    """`add` of a folder of UTF-8 web pages, in processor time."""
    from selectolax.lexbor import LexborHTMLParser

    pages = run.add("--encoding", "utf-8").processor_seconds
    Path("texts").mkdir()
    with coocdb.open("store.duckdb", read_only=True) as store:
        for number, text in enumerate(store.sql("SELECT text FROM documents")[0].to_pylist()):
            Path(f"texts/{number}.txt").write_text(text, encoding="utf-8")
    parsing = once(lambda: [LexborHTMLParser(p.read_bytes()).text() for p in run.corpus.iterdir()])
    plain = cli("add", "texts.duckdb", "texts").processor_seconds
    yield Figure("`add`", pages, parsing + plain, times_the_peer=1.5)


@case(None, "DuckDB reading the CSV")
def wide_tables(run):
    """`add` of five million typed cells, and reading them back."""
    rng = random.Random(0)
    kinds = [
        lambda: rng.randrange(10**6),
        lambda: f"{rng.random() * 100:.2f}",
        lambda: f"name{rng.randrange(1000)}",
        lambda: f"{rng.randint(2000, 2024)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        lambda: rng.choice(["true", "false"]),
    ]
    for rows, fields, target in ((100_000, 50, 2.5), (5000, 1000, None)):
        table, path = Path(f"{fields}.csv"), f"{fields}.duckdb"
        cells = (
            ["oil rose", *(kinds[n % len(kinds)]() for n in range(fields))]
            for _ in range(run.scaled(rows))
        )
        write_csv(table, [["text", *(f"field{n}" for n in range(fields))], *cells])
        shape = f"{rows:,} rows of {fields:,} fields"
        yield Figure(f"{shape}: `add`", cli("add", path, table), at_most=target)
        peer = timed(lambda table=table: duckdb.read_csv(table).to_arrow_table())
        with coocdb.open(path, read_only=True) as store:
            yield Figure(f"{shape}: `FROM documents`", timed(store.sql, "FROM documents"), peer)
        reader = python(f"import coocdb; coocdb.open('{path}').sql('FROM documents')")
        yield Figure(f"{shape}: a reader's memory", reader.peak_bytes, unit="bytes")


@case("english.tok.txt", "GloVe's counting", headline=True)
def exports(run):
    """`export` of all counts, and `Matrix.save` in each format."""
    export = cli("export", run.store(), "all.npz")
    yield Figure("`export` of all counts to `.npz`", export, glove_counts(run), times_the_peer=0.15)
    with coocdb.open(run.store(), read_only=True) as store:
        counts = store.matrix(max_words=5000)
    for values, matrix, extensions in (
        ("Counts", counts, "npz mtx parquet csv tsv bin graphml"),
        ("PPMI", counts.ppmi(), "npz mtx parquet csv"),
    ):
        for extension in extensions.split():
            rate = matrix.csr.nnz / once(matrix.save, f"{values}.{extension}") / 1e6
            yield Figure(f"{values} to `.{extension}`, million cells a second", rate, unit="rate")
