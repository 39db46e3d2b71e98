"""From files to counts and columns: the format makes no difference."""

import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
import zipfile
from collections import Counter
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import coocdb

TEXTS = [
    'Oil prices rose, "sharply"; oil fell.',
    "Le café\ncoûte 007 euros",
    "NA null nan",
    "# not a comment\tnor a column",
]
WORDS = [
    ["oil", "prices", "rose", "sharply", "oil", "fell"],
    ["le", "café", "coûte", "007", "euros"],
    ["na", "null", "nan"],
    ["not", "a", "comment", "nor", "a", "column"],
]
ROWS = [{"id": f"00{number}", "text": text} for number, text in enumerate(TEXTS)]
LINES = "".join(text.replace("\n", " ") + "\n" for text in TEXTS)
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
BY_LINE = {"split": "lines"}


def delimited(header=("id", "text"), above=(), between=(), **dialect):
    writer = csv.writer(out := io.StringIO(), **dialect)
    writer.writerows([*above, header])
    for row in ROWS:
        writer.writerows([row.values(), *between])
    return out.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), out := io.BytesIO(), row_group_size=3)
    return out.getvalue()


def workbook():
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Answers"], [], ["ID", "Text "], *(list(row.values()) for row in ROWS)]:
        book.active.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for row in ROWS:
            archive.writestr(f"texts/{row['id']}.txt", row["text"])
    return out.getvalue()


def conllu(documents):
    """Each document is a list of (form, lemma, tag)."""
    lines = []
    for words in documents:
        lines += ["# newdoc", *("\t".join([str(n), *w, *"______"]) for n, w in enumerate(words, 1))]
    return "\n".join(lines) + "\n\n"


SAVED = {
    "lines": ("a.txt", LINES, BY_LINE),
    "Notepad": ("a.TXT", "\ufeff" + LINES.replace("\n", "\r\n").strip(), BY_LINE),
    "old Mac": ("a.txt", LINES.replace("\n", "\r"), BY_LINE),
    "decomposed": ("a.txt", unicodedata.normalize("NFD", LINES), BY_LINE),
    "UTF-16": ("a.txt", LINES.encode("utf-16"), BY_LINE | {"encoding": "utf-16"}),
    "paragraphs": ("a.txt", "\n \n\n".join(TEXTS), {"split": "paragraphs"}),
    "gzip": ("a.txt.gz", gzip.compress(LINES.encode()), BY_LINE),
    "bzip2": ("a.csv.bz2", bz2.compress(delimited().encode()), {}),
    "xz": ("a.jsonl.xz", lzma.compress(JSON_LINES.encode()), {}),
    "zstd": ("a.jsonl.zst", pa.compress(JSON_LINES.encode(), "zstd", asbytes=True), {}),
    "zip": ("a.zip", zipped, {}),
    "JSON Lines": ("a.jsonl", JSON_LINES, {}),
    "JSON Lines, Windows": ("a.jsonl", "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"), {}),
    "JSON Lines as .json": ("a.json", JSON_LINES, {}),
    "JSON Lines as .txt": ("a.txt", JSON_LINES, {"input_format": "jsonl"}),
    "JSON": ("a.json", json.dumps(ROWS, indent=2, ensure_ascii=False), {}),
    "JSON strings": ("a.json", json.dumps(TEXTS), {}),
    "JSON token lists": ("a.json", json.dumps(WORDS), {}),
    "CSV": ("a.csv", delimited(lineterminator="\n"), {}),
    "CSV, Excel": ("a.csv", "\ufeffsep=;\r\n" + delimited(delimiter=";"), {}),
    "CSV, all quoted": ("a.csv", delimited(quoting=csv.QUOTE_ALL), {}),
    "CSV, cp1252": ("a.csv", delimited().encode("cp1252"), {"encoding": "cp1252"}),
    "CSV, title": ("a.csv", delimited(("ID", "Text "), above=[["Survey", ""], []]), {}),
    "CSV, empty rows": ("a.csv", delimited(between=[["", ""], []]), {}),
    "CSV, other names": ("a.csv", delimited(("k", "v")), {"id_field": "k", "text_field": "v"}),
    "CSV with tabs": ("a.csv", delimited(delimiter="\t"), {}),
    "TSV, UTF-16": ("a.tsv", delimited(delimiter="\t").encode("utf-16"), {"encoding": "utf-16"}),
    "Parquet": ("a.parquet", lambda: parquet(text=TEXTS), {}),
    "Parquet token lists": ("a.parquet", lambda: parquet(tokens=WORDS), {}),
    "Parquet, gzip": ("a.parquet.gz", lambda: gzip.compress(parquet(text=TEXTS)), {}),
    "xlsx": ("a.xlsx", workbook, {}),
    "CoNLL-U": ("a.conllu", conllu([[(word, "_", "X") for word in each] for each in WORDS]), {}),
}


def counts(store):
    rows = store.sql("SELECT word, context, count FROM counts").to_pylist()
    return {(row["word"], row["context"]): row["count"] for row in rows}


@pytest.mark.parametrize(("name", "content", "options"), SAVED.values(), ids=SAVED)
def test_every_way_of_saving_gives_the_same_counts(tmp_path, name, content, options):
    content = content() if callable(content) else content
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    expected = Counter(
        (word, words[other])
        for words in WORDS
        for place, word in enumerate(words)
        for other in range(len(words))
        if 0 < abs(place - other) <= 2
    )
    with coocdb.open(tmp_path / "s.duckdb", window=2) as store:
        assert store.add_files(tmp_path / name, **options).added == len(TEXTS)
        assert store.add_files(tmp_path / name, **options).skipped == len(TEXTS)
        assert counts(store) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tags": ["NOUN"]}, {("house", "door"): 1, ("door", "house"): 1}),
        ({"tags": ["NOUN"], "context_tags": ["ADJ"]}, {("house", "old"): 1, ("door", "old"): 1}),
    ],
)
def test_lemmas_and_tags_of_a_treebank(tmp_path, options, expected):
    forms, lemmas = ["Old", "houses", "have", "doors"], ["old", "house", "have", "door"]
    words = zip(forms, lemmas, ["ADJ", "NOUN", "VERB", "NOUN"], strict=True)
    (tmp_path / "a.conllu").write_text(conllu([words]), "utf-8")
    with coocdb.open(tmp_path / "s.duckdb", **options) as store:
        store.add_files(tmp_path / "a.conllu", token_field="lemma")
        assert counts(store) == expected


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_fields_become_the_same_typed_columns(tmp_path, name):
    fields = {
        "year": 1987,
        "score": 0.5,
        "checked": True,
        "topics": ["crude", "gas"],
        "day": date(1987, 2, 26),
        "seen": datetime(1987, 2, 26, 15, 1, 2),
        "code": "007",
        "unclear": "01/02/1987",
    }
    row, path = fields | {"text": "oil"}, tmp_path / name
    if name == "a.csv":
        with path.open("w", newline="") as out:
            csv.writer(out).writerows([row, row.values()])
    elif name == "a.jsonl":
        path.write_text(json.dumps(row, default=lambda value: value.isoformat()))
    else:
        pq.write_table(pa.Table.from_pylist([row]), path)
    with coocdb.open(tmp_path / "s.duckdb") as store:
        store.add_files(path)
        assert store.sql(f"SELECT {', '.join(fields)} FROM documents").to_pylist() == [fields]


@pytest.mark.filterwarnings("ignore:the field")
def test_any_field_name_works(tmp_path):
    names = ["a b", 'it\'s "so"', "Year", "year", "source", "length", "fields", "$.x/~{0}", "年"]
    row = {name: 100 + number for number, name in enumerate(names)}
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([["text", *row], ["two words", *row.values()]])
    with coocdb.open(tmp_path / "s.duckdb") as store:
        store.add_files(tmp_path / "a.csv")
        (stored,) = store.sql("SELECT * FROM documents").to_pylist()
    assert (stored["length"], json.loads(stored["fields"])) == (2, row)
    assert set(row.values()) <= set(stored.values())


def test_a_grown_file_adds_only_its_new_rows(tmp_path):
    path = tmp_path / "a.csv"
    with coocdb.open(tmp_path / "s.duckdb") as store:
        path.write_text("text,n\none,1\ntwo,")
        store.add_files(path)
        path.write_text("text,n\none,1\ntwo,\nthree,2.5\n")
        report = store.add_files(path)
    assert (report.added, report.skipped) == (1, 2)


def test_baskets_are_counted_and_extended(tmp_path):
    (tmp_path / "a.csv").write_text("order,item\n1,tea\n2,tea\n1,milk\n1,tea\n")
    baskets = {"basket_field": "order", "token_field": "item"}
    with coocdb.open(tmp_path / "s.duckdb", context="document") as store:
        store.add_files(tmp_path / "a.csv", **baskets)
        store.add([{"order": 2, "item": "milk"}], extend=True, **baskets)
        assert counts(store) == {("tea", "milk"): 2, ("milk", "tea"): 2}
