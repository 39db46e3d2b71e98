"""Files become the right documents, however they are saved and wherever they are cut."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import pickle
import random
import sys
import tarfile
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from systems import CAN_MAKE_LINKS, needs_links

from coocdb.errors import InputError, OptionError
from coocdb.options.ingest import SourceOptions
from coocdb.sources.baskets import gathered
from coocdb.sources.batch import DOCUMENTS, joined
from coocdb.sources.files.archives import zstd
from coocdb.sources.files.discovery import read_files

STORE = Path("store.duckdb")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def limit(monkeypatch):
    def set_everywhere(name, value):
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("coocdb.sources.") and hasattr(module, name):
                monkeypatch.setattr(module, name, value)

    for reader in ("delimited", "json_arrays", "parquet", "workbooks"):
        __import__(f"coocdb.sources.tables.{reader}")
    __import__("coocdb.sources.files.archives")
    return set_everywhere


@pytest.fixture(params=[None, 16], ids=["whole", "cut"])
def any_cut(request, limit):
    if request.param:
        limit("BATCH_BYTES", request.param)
        limit("BATCH_ROWS", 2)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def read(paths, **options):
    """Read as a worker would, and hold the source to its promises."""
    source = read_files(paths, SourceOptions(**options), STORE)
    batches = [pickle.loads(pickle.dumps(part)).read() for part in source.batches]
    if source.baskets:
        baskets = gathered(batches, SourceOptions(**options), 1 << 28)
        batches = [replace(b, documents=b.documents.select(DOCUMENTS.names)) for b in baskets]
    batch = joined(batches)
    assert source.size in (None, batch.size)
    assert batch.documents.schema == DOCUMENTS
    batch.documents.validate(full=True)
    batch.passed_over = source.passed_over
    return batch


def column(batch, name):
    values = batch.documents[name].to_pylist()
    return [json.loads(value) for value in values] if name == "fields" else values


def texts(batch):
    return dict(zip(column(batch, "id"), column(batch, "text"), strict=True))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_and_paragraphs(any_cut, ending):
    write("a.txt", "\ufeff" + ending.join(["one", " two", "\u00a0 ", "", "thrée", "four"]))
    lines = {"a.txt:1": "one", "a.txt:2": " two", "a.txt:5": "thrée", "a.txt:6": "four"}
    assert texts(read("a.txt", split="lines")) == lines
    paragraphs = {"x/a.txt:1": f"one{ending} two", "x/a.txt:5": f"thrée{ending}four"}
    assert texts(read("a.txt", split="paragraphs", id_prefix="x/")) == paragraphs


def test_lines_are_those_of_splitlines(limit):
    limit("BATCH_BYTES", 7)
    generator = random.Random(1)
    for _ in range(150):
        data = "".join(generator.choices("ab é\r\n\n", k=generator.randrange(40))).encode()
        numbered = enumerate(data.splitlines(), 1)
        expected = {f"a.txt:{number}": line.decode() for number, line in numbered if line.strip()}
        assert texts(read(write("a.txt", data), split="lines")) == expected


def test_a_part_of_a_plain_file_carries_no_text():
    write("a.txt", "some words\n" * 250_000)
    parts = list(read_files("a.txt", SourceOptions(split="lines"), STORE).batches)
    assert len(parts) == 3
    assert all(len(pickle.dumps(part)) < 2000 for part in parts)


def test_a_file_has_one_id_from_any_folder(tmp_path, monkeypatch):
    write("home/in/a.txt", "a")
    write("b.txt", "b")
    monkeypatch.chdir("home/in")
    for store, inside in [(tmp_path / "home/s.duckdb", "in/a.txt"), (None, Path.cwd() / "a.txt")]:
        (part,) = read_files(["../in/a.txt", Path("../../b.txt")], SourceOptions(), store).batches
        assert column(part.read(), "id") == [
            Path(inside).as_posix(),
            (tmp_path / "b.txt").as_posix(),
        ]


def test_a_folder_is_read_in_order_and_the_rest_is_passed_over():
    for name in ["d/b.txt", "d/a/z", "d/.git/x.txt", "d/paper.ps", "store.duckdb"]:
        write(name, "words\nmore words")
    write("d/picture", bytes(range(256)))
    write("d/c.csv", "body\nrow\n")
    os.link(STORE, "d/hard.txt")
    links = {"loop": Path("d"), "soft.txt": STORE} if CAN_MAKE_LINKS else {}
    for name, target in links.items():
        Path("d", name).symlink_to(target.resolve())
    batch = read("d", split="lines", text_field="body")
    assert column(batch, "id") == ["d/a/z:1", "d/a/z:2", "d/b.txt:1", "d/b.txt:2", "d/c.csv:1"]
    passed_over = sorted([".git", "hard.txt", "paper.ps", "picture", *links])
    assert sorted(batch.passed_over) == [f"d/{name}" for name in passed_over]


@pytest.mark.parametrize(
    ("path", "message"),
    [("missing.txt", "missing.txt.*No such file"), ("", "No such file"), (STORE, "store itself")],
)
def test_a_wrong_path_is_refused_at_once(path, message):
    write(STORE, "")
    with pytest.raises(InputError, match=message):
        read_files(path, SourceOptions(), STORE)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.json", "a.csv", "a.conllu"])
def test_an_empty_file_is_still_listed_as_read(name):
    assert read(write(name, "")).files == [name]


def test_standard_input_gets_new_ids(monkeypatch):
    ids = set()
    for _ in range(2):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\n\nb\n")))
        batch = read("-")
        assert (column(batch, "text"), column(batch, "source")) == (["a", "b"], [None, None])
        assert batch.generated_ids
        ids.update(column(batch, "id"))
    assert len(ids) == 4


def test_archives_inside_archives(any_cut):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.add(write("notes", "tarred"))
    files = {
        "z.txt.xz": lzma.compress(b"xz"),
        "y.jsonl.bz2": bz2.compress(b'{"text": "bz2"}'),
        "x.gz": gzip.compress(b"two ") + gzip.compress(b"members"),
        "w.tgz": tar.getvalue(),
        "v.zip": zipped({"a.csv.zst": pa.compress(b"text\nzst", "zstd", asbytes=True)}),
        "__MACOSX/._z.txt": "resource fork",
    }
    batch = read(write("all.zip", zipped(files)))
    assert texts(batch) == {
        "all.zip/v.zip/a.csv.zst:1": "zst",
        "all.zip/w.tgz/notes": "tarred",
        "all.zip/x.gz": "two members",
        "all.zip/y.jsonl.bz2:1": "bz2",
        "all.zip/z.txt.xz": "xz",
    }
    assert batch.passed_over == ["all.zip/__MACOSX/._z.txt"]


@needs_links
def test_folders_are_listed_where_every_inode_is_zero(monkeypatch):
    def stat(*arguments, real_stat=os.stat, **options):
        mode, _, *rest = real_stat(*arguments, **options)
        return os.stat_result((mode, 0, *rest))

    for name in ["a.txt", "d/b.txt", "d/e/c.txt", STORE]:
        write(name, "words")
    Path("d/e/loop").symlink_to(Path("d").resolve())
    Path("d/soft.txt").symlink_to(STORE.resolve())
    monkeypatch.setattr(os, "stat", stat)
    batch = read(["a.txt", "d"])
    assert column(batch, "id") == ["a.txt", "d/b.txt", "d/e/c.txt"]
    assert batch.passed_over == ["d/e/loop", "d/soft.txt"]
    with pytest.raises(InputError, match="store itself"):
        read(STORE)


def flips_and_cuts(data, step):
    for at in range(1, len(data), step):
        yield data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        yield data[:at]


def tarred(files, mode="w"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            archive.add(write(name, content))
    return data.getvalue()


TEN = {f"{number}.txt": f"text {number}" for number in range(10)}


def test_a_tar_with_a_damaged_or_missing_header_is_refused():
    data = tarred(TEN)
    at = tarfile.open(fileobj=io.BytesIO(data)).getmembers()[3].offset  # noqa: SIM115
    flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
    zeroed = data[:at] + bytes(512) + data[at + 512 :]
    assert len(texts(read(write("a.tar", data)))) == 10
    for damaged in (flipped, zeroed, data[:at], data[: at + 100], data + data):
        with pytest.raises(InputError, match=r"a\.tar cannot be read: it is damaged"):
            read(write("a.tar", damaged))


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tgz", tarred)])
def test_a_damaged_archive_never_passes_for_a_smaller_one(name, pack):
    files = dict(list(TEN.items())[:3])
    data = pack(files) if name == "a.zip" else gzip.compress(pack(files))
    for damaged in [*flips_and_cuts(data, 1), data + data]:
        with suppress(InputError):
            assert column(read(write(name, damaged)), "text") == list(files.values())


@pytest.mark.parametrize(
    ("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]
)
def test_every_stream_of_a_compressed_file_is_read_or_it_is_refused(suffix, module):
    name, first, second = f"a.txt.{suffix}", module.compress(b"one "), module.compress(b"two")
    assert texts(read(write(name, first + second))) == {name: "one two"}
    for rest in [*flips_and_cuts(second, 1), b"?" + second[1:], bytes(8) + second]:
        with suppress(InputError):  # zstd has no checksum by default, so its text may differ
            assert len(texts(read(write(name, first + rest)))[name]) == len("one two")


def test_xz_streams_may_be_padded():
    data = lzma.compress(b"one ") + bytes(1 << 17) + lzma.compress(b"two") + bytes(4)
    assert texts(read(write("a.txt.xz", data))) == {"a.txt.xz": "one two"}


@pytest.mark.parametrize("options", [{}, {"split": "lines"}, {"encoding": "cp1252"}])
def test_a_byte_order_mark_is_honoured_file_by_file(any_cut, options):
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        write(f"d/{encoding}.txt", "\ufeffcafé".encode(encoding))
        write(f"d/{encoding}.csv", "\ufefftext\ncafé".encode(encoding))
        write(f"d/{encoding}.json", '\ufeff["café"]'.encode(encoding))
        write(f"d/{encoding}.html", "\ufeff<meta charset=koi8-r>café".encode(encoding))
        write(f"d/{encoding}", "\ufeffcafé".encode(encoding))
    write("d/unmarked.txt", "café".encode(options.get("encoding", "utf-8")))
    assert column(read("d", **options), "text") == ["café"] * 16


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "utf-16-be", "utf-32"])
def test_advice_on_an_encoding_keeps_it_from_the_other_files(encoding):
    text = "小麦 flour" if encoding == "cp932" else "café noir"
    write("d/a.txt", "café")
    write("d/b.txt", text.encode(encoding))
    with pytest.raises(InputError, match=f"^d/b.txt:1: .* a call of their own.*{encoding}"):
        read("d")
    assert column(read("d/b.txt", encoding=encoding), "text") == [text]


def test_a_row_of_too_many_lines_or_columns_is_refused_by_the_limit(limit):
    names = [f"column {number}" for number in range(200_000)]
    for header in (["text", *names], [*names, "text"]):
        with pytest.raises(InputError, match=r"a\.csv has over 20,000 columns"):
            read(write("a.csv", ",".join(header) + "\n" + "1," * len(names) + "1\n"))
    limit("BATCH_BYTES", 64)
    limit("MAX_DOCUMENT_LINES", 100)
    with pytest.raises(InputError, match=r"a\.csv:3: .* 256 MB, in 100 lines"):
        read(write("a.csv", 'n,text\n1,a\n2,"' + "a\n" * 1000 + '"\n'))


def test_what_comes_with_a_saved_page_is_passed_over():
    kept = ["web/a.html", "web/text_files/b.txt"]
    for name in [*kept, "web/a_files/advert.html", "web/static/app.js", "web/static/site.css"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("words")
    batch = read("web")
    assert list(texts(batch)) == kept
    assert batch.passed_over == ["web/a_files", "web/static/app.js", "web/static/site.css"]
    assert len(texts(read("web", input_format="text"))) == 5
    assert len(texts(read("web/a_files"))) == len(texts(read("web/static/app.js"))) == 1


def test_limits_on_archives_and_documents(limit):
    data = zipped({"a.txt": "a"})
    for _ in range(5):
        data = zipped({"a.zip": data})
    with pytest.raises(InputError, match="nested at most"):
        read(write("deep.zip", data))
    limit("FREE_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(write("bomb.txt.gz", gzip.compress(b"a\n" * 1_000_000)), split="lines")
    limit("BATCH_BYTES", 16)
    limit("MAX_DOCUMENT_BYTES", 100)
    for name, start in [("a.txt", "x\n"), ("a.csv", "text\n"), ("a.json", '[\n"')]:
        with pytest.raises(InputError, match=f"{name}:2: a document may hold at most"):
            read(write(name, start + "a" * 500), **{"split": "lines"} if name == "a.txt" else {})


CSV = 'id,text\na,one\n\nb,"two\nlines"\n{}\nc,three\n'
JSONL = '{{"text": "one"}}\n\n{{"text": "two"}}\n\n\n{}\n{{"text": "three"}}\n'


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("a.csv", "x,too,many", "expected 2 cells, found 3"),
        ("a.csv", "few", "expected 2 cells, found 1"),
        ("a.csv", 'x,"so" he said', "after its closing quote"),
        ("a.csv", "x,caf\udce9", "`encoding`"),
        ("a.jsonl", '{"text": "cut', "not valid JSON"),
        ("a.jsonl", '{"text": "caf\udce9"}', "`encoding`"),
        ("a.jsonl", '{"text": "\\ud83d"}', "surrogate"),
        ("a.jsonl", '{"text": "a", "note": "\\ud83d"}', "surrogate"),
        ("a.jsonl", '{"text": {"en": "a"}}', "the text must be a string"),
        ("a.jsonl", '{"text": "a", "id": true}', "the id must be a string"),
        ("a.jsonl", '{"tokens": ["a"], "tags": []}', "1 tokens but 0 tags"),
        ("a.jsonl", "17", "expected a text"),
        pytest.param("a.jsonl", '{"x":' * 200 + "1" + "}" * 200, "nested", id="deep"),
        pytest.param("a.jsonl", "[" * 100_000, "nested", id="deeper"),
    ],
)
def test_a_bad_row_is_refused_or_listed(any_cut, name, row, cause):
    template = CSV if name == "a.csv" else JSONL
    write(name, template.format(row).encode(errors="surrogateescape"))
    with pytest.raises(InputError, match=f"^{name}:6: .*{cause}"):
        read(name)
    batch = read(name, skip_bad=True)
    assert [text.split()[0] for text in column(batch, "text")] == ["one", "two", "three"]
    assert [row.split()[0] for row in batch.bad_rows] == [f"{name}:6:"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", b"a\r\nb\r\n\xe9", {}, "a.txt:3: .*`encoding`"),
        ("a.txt", b"a\nb\n\x81", {"encoding": "cp1252", "split": "lines"}, "a.txt:3: .*cp1252"),
        ("a.csv", "text\nsome words".encode("utf-16-le"), {}, "`encoding` utf-16-le"),
        ("a.txt", "some words".encode("utf-32"), {}, "`encoding` .*utf-32"),
        ("a.csv", "text\na".encode("utf-32"), {"encoding": "utf-16"}, "`encoding` .*utf-32"),
        ("a.csv", b"text,ann\xe9e\na,1", {}, "a.csv:1: .*`encoding`"),
        ("a.csv", 'text\na\n"open\nb\n', {}, "a.csv:3: a quote is opened and never closed"),
        ("a.csv", "kind;body\ntext;a\n", {}, "no field 'text', only 'kind', 'body'"),
        ("a.csv", "text,text\na,b\n", {}, "two columns 'text'"),
        ("a.csv", "text\na\n", {"id_field": "key"}, "no field 'key'.*`id_field`"),
        ("a.jsonl", '{"body": "a"}', {"skip_bad": True}, "no field 'text', only 'body'"),
        ("a.json", '[{"text": "a"},\n{"text": b}]', {}, "a.json:2: not valid JSON.*column 10"),
        ("a.jsonl", '[\n{"text": "a"}\n]', {}, "a.jsonl:1: .*`input_format='json'`"),
        ("a.json", '[{"text": "a"}', {}, "a.json:1: not valid JSON"),
        ("a.json", b'[\n"a",\n"\xe9"]', {}, "a.json:3: .*`encoding`"),
        ("a.json", '["a", 2]', {}, "a.json, row 2: expected a text"),
        ("a.conllu", "# text = a\n1 a a\n", {}, "a.conllu:2: expected 10 columns"),
        ("a.txt.gz", gzip.compress(b"some words", mtime=0)[:-9], {}, "a.txt.gz cannot be read"),
        ("a.txt.xz", "words", {}, "a.txt.xz cannot be read"),
        ("a.zip", "words", {}, "a.zip cannot be read"),
        ("a.parquet", "words", {}, "a.parquet cannot be read"),
        ("a.xlsx", "words", {}, "a.xlsx cannot be read"),
        ("a.pdf", "%PDF-1.4", {}, "a.pdf cannot be read"),
    ],
)
def test_a_bad_file_is_named(name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content), **options)


@pytest.mark.parametrize("indent", [None, 12])
def test_json_is_read_as_the_json_module_reads_it(any_cut, indent):
    rows = [{"text": 'é"],\n' * size, "n": [size, {"x": 1e-5}]} for size in range(1, 40)]
    series = "\n".join(json.dumps(row, indent=indent, ensure_ascii=False) for row in rows)
    for content in (json.dumps(rows, indent=indent), series):
        batch = read(write("a.json", content + " " * 100))
        assert column(batch, "text") == [row["text"] for row in rows]
        assert column(batch, "fields") == [{"n": row["n"]} for row in rows]
    with pytest.raises(InputError, match="more follows the array"):
        read(write("a.json", f"{json.dumps(rows)}\n{json.dumps(rows)}"))


def test_skip_bad_goes_on_after_a_bad_file():
    for name, content in [("a.txt", b"\xe9"), ("b.json", '{"version": 1}'), ("c.txt", "good")]:
        write(f"d/{name}", content)
    batch = read("d", skip_bad=True)
    assert (texts(batch), batch.files, len(batch.bad_rows)) == ({"d/c.txt": "good"}, ["d/c.txt"], 2)


def test_csv_is_read_as_the_csv_module_reads_it(limit):
    limit("BATCH_BYTES", 24)
    generator = random.Random(2)

    def cell():
        text = "".join(generator.choices('ab",\n\r é', k=generator.randrange(6))) + "x"
        needs_quotes = text[0] == '"' or set(text) & set(",\n\r")
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    for _ in range(100):
        rows = [f"{cell()},{cell()}" for _ in range(generator.randrange(1, 12))]
        content = generator.choice(["\n", "\r\n", "\r"]).join(["note,text", *rows])
        expected = list(csv.DictReader(io.StringIO(content, newline="")))
        # Some of these cells have lines that look like rows, which are refused by default.
        batch = read(write("a.csv", content), input_format="csv", trust_quotes=True)
        assert column(batch, "text") == [row["text"] for row in expected]
        assert column(batch, "fields") == [{"note": row["note"].strip()} for row in expected]


def test_cells_are_typed_one_by_one(any_cut):
    cells = {"007": "007", "NA": "NA", "nan": "nan", "12E3": "12E3", "+49": "+49", "1,5": "1,5"}
    cells |= {"": None, " 12": 12, "-1.50": -1.5, "1e-05": 1e-5, "TRUE": True, "9" * 30: "9" * 30}
    cells |= {'["a"]': ["a"], "['a', 'b']": ["a", "b"], "[sic]": "[sic]", "[]": [], " a ": "a"}
    cells |= {"['a' 'b c' '']": ["a", "b c", ""], """["it's", 'b']""": ["it's", "b"]}
    cells |= {"""[['a' "b' 'c"], ['d']]""": [["a", "b' 'c"], ["d"]], "['a' ...]": "['a' ...]"}
    no_json = ["['a', 'b', ...]", "['a', b'c']", "['a', {1}]", "['a', 1j]", r"['\ud83d']"]
    cells |= {cell: cell for cell in [*no_json, "[" * 200 + "]" * 200]}
    batch = read(write("a.csv", "id;text;x\n" + "".join(f"007;null;{cell}\n" for cell in cells)))
    assert column(batch, "fields") == [{"x": value} for value in cells.values()]
    assert texts(batch) == {"007": "null"}


def test_untidy_headers_and_empty_rows():
    batch = read(write("a.csv", "Survey\n\nID, Text ,x,x,\n1,a,2,3,\n,,,,\n,,\n,,5,,\n"))
    assert texts(batch) == {"1": "a", "a.csv:4": ""}
    assert column(batch, "fields") == [{"x": 2, "x_4": 3}, {"x": 5, "x_4": None}]
    assert (batch.without_text, column(batch, "positional")) == (1, [False, True])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('text\tn\n"So," he said\t1\n', {"ignore_quotes": True}),
        ('n:text\n1:"""So,"" he said"\n', {"delimiter": ":"}),
        ('1\t"""So,"" he said"\n', {"column_names": "n,text"}),
        ('id\ttext\n1\t"""So,"" he said"\n', {"id_field": ""}),
    ],
)
def test_options_for_odd_tables(content, options):
    assert texts(read(write("a.tsv", content), **options)) == {"a.tsv:1": '"So," he said'}


def test_json_fields_are_strict_json():
    row = '{"id": 7, "text": "a", "x": NaN, "big": 123456789012345678901234567890, "tokens": 1}'
    batch = read(write("a.jsonl", row), set=["year=1987", "code=007"])
    fields = '{"x":null,"big":123456789012345678901234567890,"tokens":1,"year":1987,"code":"007"}'
    assert batch.documents.select(["id", "fields"]).to_pylist() == [{"id": "7", "fields": fields}]


@pytest.mark.parametrize("group_rows", [1, 3, 100])
def test_parquet_rows_are_numbered_across_row_groups(any_cut, group_rows):
    table = pa.table({"text": [["a", str(row)] for row in range(7)], "n": range(7)})
    pq.write_table(table, "a.parquet", row_group_size=group_rows)
    batch = read("a.parquet")
    assert column(batch, "id") == [f"a.parquet:{row}" for row in range(1, 8)]
    assert column(batch, "tokens") == table["text"].to_pylist()
    assert column(batch, "fields") == [{"n": row} for row in range(7)]


def test_sheets_of_a_workbook(any_cut):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["About this survey"])
    sheet = book.create_sheet("Answers")
    for row in [[], [None, "id", "text", "age"], [None, "007", 42, 30], [], [None, 8, "b", 0.5]]:
        sheet.append(row)
    book.save("a.xlsx")
    with pytest.raises(InputError, match=r"'Answers' with `sheet`"):
        read("a.xlsx")
    batch = read("a.xlsx", sheet="Answers")
    assert texts(batch) == {"007": "42", "8": "b"}
    assert column(batch, "fields") == [{"age": 30}, {"age": 0.5}]


def test_conllu_documents_sentences_and_contractions(any_cut):
    def line(number, form, lemma="_", tag="_"):
        return "\t".join([number, form, lemma, tag, *"______"])

    words = [line("1-2", "del"), line("1", "de", "de", "ADP"), line("2", "los", "el", "DET")]
    rest = ["", line("1", "#", tag="SYM"), line("1.1", "implied"), ""]
    first = [line("1", "Hola"), "", "# newdoc id = d1"]
    write("a.conllu", "\n".join([*first, *words, *rest, "# newdoc", line("1", "10 000")]))
    batch = read("a.conllu", token_field="lemma")
    assert column(batch, "id") == ["a.conllu", "d1", "a.conllu:11"]
    assert column(batch, "tokens") == [["Hola"], ["de", "el", "#"], ["10 000"]]
    assert column(batch, "tags") == [None, ["ADP", "DET", "SYM"], None]
    assert column(batch, "sentences") == [[1], [2, 1], [1]]


def test_baskets_are_sets_gathered_from_any_order_and_file(any_cut):
    write("d/a.csv", "order,item,day,n\n2,tea,mon,1\n1,milk,tue,1\n2,bread,mon,2\n3,,,\n")
    write("d/b.jsonl", '{"order": 2, "item": ["tea", "Zest"]}\n{"order": 1, "item": 42}')
    write("d/README.txt", "Orders")
    batch = read("d", basket_field="order", token_field="item", id_prefix="o")
    assert column(batch, "id") == ["o1", "o2", "o3"]
    assert column(batch, "tokens") == [["42", "milk"], ["Zest", "bread", "tea"], []]
    assert column(batch, "fields") == [{"day": "tue", "n": 1}, {"day": "mon"}, {}]
    assert batch.passed_over == ["d/README.txt"]
    with pytest.raises(InputError, match=r"c.csv:3: 'order' is empty"):
        read(write("c.csv", "order,item\n1,a\n,b\n"), basket_field="order", token_field="item")


@pytest.mark.parametrize(
    "options",
    [
        {"split": "lines"},
        {"sheet": "One"},
        {"basket_field": "order"},
        {"basket_field": "order", "token_field": "item", "text_field": "body"},
        {"text_field": "a", "id_field": "a"},
        {"encoding": "base64"},
        {"delimiter": "::"},
        {"set": ["year"]},
        {"set": ["a=1", "a=2"]},
        {"set": {"id": "a"}},
        {"set": {"a": object()}},
    ],
)
def test_options_that_make_no_sense(options):
    with pytest.raises(OptionError):
        read_files(write("a.csv", "text\na"), SourceOptions(**options), STORE)


def test_a_file_may_grow_after_it_is_cut_into_parts_but_not_change():
    Path("a.txt").write_text("one\ntwo\n")
    (part,) = read_files("a.txt", SourceOptions(split="lines"), STORE).batches
    Path("a.txt").write_text("one\ntwo\nthree\n")
    assert part.read().documents["text"].to_pylist() == ["one", "two"]
    Path("a.txt").write_text("zero\none\ntwo\n")
    with pytest.raises(InputError, match=r"a\.txt was changed while it was being read"):
        part.read()
