"""Tables as other tools write them: each row is added or listed, and none is lost in another."""

import bz2
import csv
import io
import json
import lzma
import random
import sqlite3
import tarfile
import zipfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import column, ids, rows

import coocdb
from coocdb.sources.files.archives import zstd

pytestmark = pytest.mark.usefixtures("folder")

TWO = ["red fox", "blue owl"]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.fixture
def store():
    with coocdb.open("s.duckdb") as store:
        yield store


def texts(store):
    return column(store, "SELECT text FROM documents ORDER BY id")


def fields(store):
    return list(map(json.loads, column(store, "SELECT fields FROM documents ORDER BY id")))


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        (
            "savedrecs.txt",
            "\ufeffPT\tAB\tUT\r\nJ\tred fox\tWOS:1\t\r\nJ\tblue owl\tWOS:2\t\r\n",
            {"input_format": "tsv", "text_field": "AB"},
        ),
        ("ends.csv", "n,text\n1,red fox,\n2,blue owl,\n", {}),
        ("header-ends.csv", "n,text,\n1,red fox\n2,blue owl\n", {}),
        ("write-table.tsv", '"by"\t"text"\n"1"\t"A"\t"red fox"\n"2"\t"B"\t"blue owl"\n', {}),
        ("unquoted.tsv", "by\ttext\n1\tA\tred fox\n2\tB\tblue owl\n", {}),
        ("spaces.csv", '"text" "n"\n"a" "red fox" 1\n"b" "blue owl" NA\n', {}),
        ("one.tsv", '"text"\n"1"\t"red fox"\n"2"\t"blue owl"\n', {}),
        ("empty-last.csv", '"text","note"\n"1","red fox",""\n"2","blue owl",""\n', {}),
        ("excel.csv", "sep=;\nn;text\n1;red fox\n2;blue owl\n", {}),
        ("legacy.csv", "V1,text,\nResponseID,Why?,\nR_1,red fox,\nR_2,blue owl,\n", {}),
        (
            "two-rows.csv",
            "StartDate,ResponseId,text\nAnfang,ID,Warum?\n1.3.2024,R_1,red fox\n,R_2,blue owl",
            {},
        ),
        (
            "monkey.csv",
            "Respondent ID,Collector ID,text\n,,Response\n1,7,red fox\n2,7,blue owl",
            {},
        ),
        ("noted.csv", "# Exported 1 May, 9:00\nn,text\n1,red fox\n2,blue owl", {}),
        ("columns.json", '{"text": ["red fox", "blue owl"], "label": [1, 0]}', {}),
        (
            "wrapped.json",
            '{"errors": [{}], "data": [{"text": "red fox"}, {"text": "blue owl"}]}',
            {},
        ),
    ],
)
def test_what_tools_write_is_two_documents(store, name, content, options):
    store.add_files(write(name, content), **options)
    assert (ids(store), texts(store)) == ([f"{name}:1", f"{name}:2"], TWO)


def test_qualtrics_has_three_header_rows(store):
    names, wording = ["StartDate", "Age", "Q1"], ["Start Date", "How old are you?", "Why?\nSay."]
    answers = [["2024-03-01 10:00:00", 9, TWO[0]], ["2024-03-02 11:00:00", 41, TWO[1]]]
    with Path("a.csv").open("w", newline="") as out:
        imports = [json.dumps({"ImportId": name}) for name in names]
        csv.writer(out).writerows([names, wording, [], imports, *answers])
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [names, wording, *answers]:
        book.active.append(row)
    book.save("b.xlsx")
    assert store.add_files(["a.csv", "b.xlsx"], text_field="Q1").added == 4
    assert column(store, "SELECT text FROM documents WHERE Age > 30") == [TWO[1]] * 2


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
def test_each_layout_of_pandas_json(store, orient):
    frame = pytest.importorskip("pandas").DataFrame({"text": TWO, "year": [2020, 2021]})
    frame.to_json("a.json", orient=orient)
    store.add_files("a.json")
    assert rows(store.sql("SELECT text, year FROM documents ORDER BY id")) == [
        ("red fox", 2020),
        ("blue owl", 2021),
    ]


def test_one_json_object_may_still_be_one_document(store):
    write("d/a.json", '{"text": ["New York", "is", "big"], "tags": ["X", "Y", "Z"]}')
    write("d/b.json", '{"text": "a post", "replies": [{"text": "a reply"}]}')
    write("d/c.json", '{"text": ["Oil rose.", "Gas fell."]}')
    write("d/d.json", '{"first": {"text": "labelled"}}')
    store.add_files("d")
    assert texts(store) == [None, "a post", "Oil rose.", "Gas fell.", "labelled"]
    assert fields(store)[-1] == {"index": "first"}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",type,body\n0,text,oil rose\n1,image,a cat\n", "'type', 'body'"),
        ('"type","body"\n"1","text","oil rose"\n', "'type', 'body'"),
        ("Authors,Title,Abstract\nA B.; C D.; E F.; G H.,T,A\n", "'Authors', 'Title', 'Abstract'"),
        ("Keywords,Abstract\noil; text; gas,A\ntea,B\n", "'Keywords', 'Abstract'"),
        ("Survey, 2024\nn;body\n1;a\n2;b, c, d, e\n", "'n', 'body'"),
        ("Abstract\na, b, c\nd\ne\n", "'Abstract'"),
    ],
)
def test_a_missing_field_lists_the_true_columns(store, content, names):
    with pytest.raises(coocdb.InputError, match=rf"no field 'text', only {names}\. "):
        store.add_files(write("a.csv", content))


SAID = ['"I said no.', "Oil rose.", 'That is final."']


@pytest.mark.parametrize("before", ["", "x\t"])
def test_tsv_rows_between_quotes_are_not_taken_for_one_cell(store, before):
    write("a.tsv", "".join(f"{before}{text}\n" for text in ["text", *SAID]))
    with pytest.raises(coocdb.InputError, match=r"a.tsv:2: .* look like rows.*ignore.quotes"):
        store.add_files("a.tsv")
    assert store.add_files("a.tsv", trust_quotes=True, id_prefix="one/").added == 1
    assert store.add_files("a.tsv", ignore_quotes=True).added == 3


def test_naming_the_format_as_a_pipe_must_does_not_let_stray_quotes_merge_rows(store):
    write("rows", 'id,text\ndan,"I said no\neve,yes\nfay,maybe\ngus,the pipe is 5"\n')
    with pytest.raises(coocdb.InputError, match=r"look like rows.*trust_quotes"):
        store.add_files("rows", input_format="csv")


def test_json_columns_may_hold_sentences_without_spaces(store):
    store.add_files(write("a.json", '{"text": ["石油が上がった", "好吃！"], "label": [1, 0]}'))
    assert texts(store) == ["石油が上がった", "好吃！"]


def test_rows_that_were_fetched_from_a_cursor_are_not_taken_for_tokens(store):
    with pytest.raises(coocdb.InputError, match=r"item 1: .*the cursor itself"):
        store.add([(1, "oil rose"), (2, "gas fell")])


def test_numbered_csv_rows_are_not_taken_for_one_cell(store):
    write("a.csv", "n,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(SAID, 9)))
    with pytest.raises(coocdb.InputError, match=r"a.csv:2: .* look like rows"):
        store.add_files("a.csv")
    assert store.add_files(write("b.csv", 'n,text\n1,"We had\nover 5,000 guests"\n')).added == 1


@pytest.mark.parametrize(
    "keys", [("17", "4", "230"), ("t_9", "t_12", "t_3"), ("2024-01-31", "2023-12-01", "2024-02-02")]
)
@pytest.mark.parametrize("form", ["{},{}\n", "{};{}\r\n", "{1},{0}\n"])
def test_csv_rows_with_keys_are_not_taken_for_one_cell(store, form, keys):
    write("a.csv", "".join(map(form.format, ["key", *keys], ["text", *SAID])))
    with pytest.raises(coocdb.InputError, match=r"a.csv:2: .* look like rows"):
        store.add_files("a.csv")


@pytest.mark.parametrize("form", ["{},{}\n", "{1};{0}\r\n"])
def test_csv_rows_without_keys_are_not_taken_for_one_cell(store, form):
    rows = "".join(map(form.format, ["who", "Ann", "Bo", "Cyril"], ["text", *SAID]))
    with pytest.raises(coocdb.InputError, match=r"a.csv:2: .* look like rows"):
        store.add_files(write("a.csv", rows))
    assert store.add_files("a.csv", ignore_quotes=True).added == 3
    with pytest.raises(coocdb.InputError, match=r"b.csv:2: .* look like rows"):
        store.add_files(write("b.csv", rows + form.format("Di", '"a,b;c"')))


@pytest.mark.parametrize(
    "content",
    [
        'who,text\nann,"So, ""no"""\ndan,"I said no\neve,yes, really\nfay,\ngus,the pipe is 5"\n',
        'who,text\nann,a\ndan,"I paid 1,000\n\neve,yes\ngus,the pipe is 5"\n',
        '"n","text"\n1,"a"\n2,"I said no\n3,the pipe is 5"\n',
        'text, who\na, ann\n"I said no, dan\nthe pipe is 5", gus\n',
    ],
)
def test_two_stray_quotes_never_make_rows_one_cell(store, content):
    with pytest.raises(coocdb.InputError, match=r"a.csv:3: .* look like rows"):
        store.add_files(write("a.csv", content))


@pytest.mark.parametrize("commits", [{0: "add", 1: "remove"}, {7: "add"}])
def test_a_delta_table_that_may_have_lost_rows_is_refused(store, folder, commits):
    (folder / "t/_delta_log").mkdir(parents=True)
    for version, action in commits.items():
        write(f"t/_delta_log/{version:020}.json", json.dumps({action: {"path": "a.parquet"}}))
    with pytest.raises(coocdb.InputError, match="Delta table"):
        store.add_files("t")


@pytest.mark.parametrize("marker", [".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_hudi_or_iceberg_table_is_refused(store, folder, marker):
    (folder / "t" / marker).parent.mkdir(parents=True)
    write(f"t/{marker}", "{}")
    with pytest.raises(coocdb.InputError, match="Hudi or Iceberg"):
        store.add_files("t")


@pytest.mark.parametrize("cell", ["Dear Ann\nwell, yes\nno, never", "Roses,\nviolets,\nand you"])
def test_lines_of_a_cell_may_each_have_a_comma(store, cell):
    store.add_files(write("a.csv", f'n,text\n1,"{cell}"\n'))
    assert texts(store) == [cell]


@pytest.mark.parametrize("size", [9, 20, 33, 1 << 20])
def test_an_ambiguous_cell_is_found_wherever_the_file_is_cut(store, monkeypatch, size):
    monkeypatch.setattr("coocdb.sources.files.blocks.BATCH_BYTES", size)
    write("a.tsv", "".join(f"x\t{text}\n" for text in ["text", *[*SAID, "good"] * 5]))
    report = store.add_files("a.tsv", skip_bad=True)
    listed = [int(row.split(":")[1]) for row in report.bad_rows]
    assert listed == [line for line in range(2, 22) if line % 4 != 1]
    assert texts(store) == ["good"] * 5


@pytest.mark.parametrize("mark", "\t|")
def test_wide_tsv_needs_no_option_for_its_quotes(store, mark):
    cells = [*SAID, '"So," he said', '"Never closed']
    write("a.tsv", "".join(mark.join(["a", "b", "c", f"{x}\n"]) for x in ["text", *cells]))
    write("b.tsv", 'a\tb\tc\ttext\n1\t2\t3\t"Two\n""lines"""\n')
    store.add_files(["a.tsv", "b.tsv"])
    assert texts(store) == [*cells, 'Two\n"lines"']


def test_an_open_quote_does_not_hide_that_rows_end_in_a_tab(store):
    store.add_files(write("a.tsv", 'text\tn\n"Oil\t1\t\nGas\t2\t\n'))
    assert texts(store) == ['"Oil', "Gas"]


@pytest.mark.parametrize("size", [20, 1 << 20])
def test_the_first_escaped_quote_decides_how_a_file_escapes_them(store, monkeypatch, size):
    monkeypatch.setattr("coocdb.sources.files.blocks.BATCH_BYTES", size)
    start = '"text","n"\n' + '"a",NA\n' * 6
    store.add_files(write("a.csv", start + '"a \\"b\\"",NA\n"\\"c\\"\nd",1\n'))
    store.add_files(write("b.csv", start + '"C:\\",2\n"""e\\""\nf",3\n'))
    assert [text for text in texts(store) if text != "a"] == ['a "b"', '"c"\nd', "C:\\", '"e\\"\nf']


def test_a_tsv_file_quotes_all_its_cells_in_one_way(store):
    store.add_files(write("a.tsv", 'n\ttext\n1\t"Yes"\n2\t"No," he said\n'))
    store.add_files(write("b.tsv", 'n\ttext\n1\t"Yes"\n2\t"""No,"" he said"\n'))
    assert texts(store) == ['"Yes"', '"No," he said', "Yes", '"No," he said']


@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("size", [50, 1 << 20])
def test_stray_quotes_hide_no_row(store, monkeypatch, name, mark, size):
    monkeypatch.setattr("coocdb.sources.files.blocks.BATCH_BYTES", size)
    generator = random.Random(3)
    forms = ["a b"] * 6 + ['"a b', '"a" b', 'a "b" c', '"a b"'] + ['a b"'] * (mark == "\t")
    lines = [f"{n}{mark}{generator.choice(forms)}{mark}x" for n in range(300)]
    report = store.add_files(write(name, "\n".join([f"n{mark}text{mark}y", *lines])), skip_bad=True)
    added = {row["n"] for row in fields(store)}
    listed = {int(row.split(":")[1]) - 2 for row in report.bad_rows}
    assert sorted([*added, *listed]) == list(range(300))
    causes = [row for row in report.bad_rows if "belongs to the bad row" not in row]
    assert all(f'{mark}"' in lines[int(row.split(":")[1]) - 2] for row in causes)
    if causes == report.bad_rows:
        assert all(f"{name}:{row['n'] + 1}" in ids(store) for row in fields(store)[::50])


def test_each_line_of_a_bad_row_is_listed(store):
    write("a.csv", 'n,text,y\nA,"a,x\nB,b, x\nC,c,5"\nD,d,x\nE,e,x\n')
    report = store.add_files("a.csv", skip_bad=True)
    assert [row.split()[0] for row in report.bad_rows] == ["a.csv:2:", "a.csv:3:", "a.csv:4:"]
    assert report.added == 2


def test_small_files_are_read_together_but_stay_apart(store):
    contents = [
        'n,text\n1,"open\n2,a',
        'n,text\r3,b"\r',
        "Title\nn,text\n\n4,c\n5\n",
        "text,n\nd,6",
    ]
    for name, content in zip("abcd", contents, strict=True):
        write(f"d/{name}.csv", content)
    report = store.add_files("d", skip_bad=True)
    assert ids(store) == ["d/a.csv:2", "d/b.csv:1", "d/c.csv:2", "d/d.csv:1"]
    assert texts(store) == ["a", 'b"', "c", "d"]
    assert [row.split()[0] for row in report.bad_rows] == ["d/a.csv:2:", "d/c.csv:5:"]


def test_a_call_in_which_every_row_is_bad_fails(cli):
    write("a.jsonl", "oil\ngas\n")
    assert "--skip-bad" not in cli("add s.duckdb a.jsonl", status=1).err
    assert "no row could be read: a.jsonl:1" in cli("add s.duckdb a.jsonl --skip-bad", status=1).err
    assert not Path("s.duckdb").exists()
    assert "--skip-bad" in cli("add s.duckdb", write("b.jsonl", '"oil"\ngas\n'), status=1).err


def test_several_text_fields(cli):
    write("a.csv", "Title,Abstract,n\nRed fox,Blue owl,1\n,Only this,2\nAnd this, ,3\n,,4\n")
    cli("add s.duckdb a.csv --text-field Title --text-field Abstract")
    with coocdb.open("s.duckdb") as store:
        store.add([{"id": "z", "a": "First", "b": 2}], text_field=["b", "a"])
        assert texts(store) == ["Red fox\n\nBlue owl", "Only this", "And this", "", "2\n\nFirst"]
    assert "'Body'" in cli("add s.duckdb a.csv --text-field Title --text-field Body", status=1).err


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "values"])
def test_paths_into_nested_fields(store, kind):
    tweets = [
        {"meta": {"key": 1, "n": 3}, "more": {"full": "Wind farms"}, "turns": [{"say": "a"}]},
        {"meta": {"key": 2, "n": 4}, "more": None, "turns": [{"say": "b"}]},
    ]
    write("a.jsonl", "\n".join(map(json.dumps, tweets)))
    pq.write_table(pa.Table.from_pylist(tweets), "a.parquet")
    add, source = (store.add, tweets) if kind == "values" else (store.add_files, f"a.{kind}")
    add(source, text_field=["more.full", "turns.0.say"], id_field="meta.key")
    assert (ids(store), texts(store)) == (["1", "2"], ["Wind farms\n\na", "b"])
    assert fields(store)[0] == {"meta": {"n": 3}, "turns": [{}]}
    assert tweets[0]["more"] == {"full": "Wind farms"}
    with pytest.raises(coocdb.InputError, match=r"no field 'more\.fulll'"):
        add(source, text_field="more.fulll")


def test_a_field_that_is_spelled_as_a_path_wins(store):
    store.add([{"a.b": "flat", "a": {"b": "nested"}}], text_field="a.b")
    assert texts(store) == ["flat"]


def test_a_partitioned_folder_is_read_as_pyarrow_reads_it(store):
    table = pa.table({"text": [*TWO, "c"], "year": [1990, 1991, 1991], "by": ["a/b c", "d", "d"]})
    pq.write_to_dataset(table, "set=1", ["year", "by"])
    for name in ("_SUCCESS", "_committed_1", "year=1990/_started_1", "_notes.txt", "_log/0.json"):
        write(f"set=1/{name}", "{}")
    assert len(store.add_files("set=1").passed_over) == 5
    found = store.sql('SELECT text, year, "by" FROM documents ORDER BY text')
    assert rows(found) == sorted(rows(pq.read_table("set=1")))
    assert set(fields(store)[0]) == {"year", "by"}


def test_partitions_of_other_tables(store):
    write("d/month=01/a.csv", "text\na")
    write("d/month=01/b.txt", "b")
    write("d/month=12/a.jsonl", '{"text": "c"}\n{"text": "d", "month": 11}')
    write("d/month=__HIVE_DEFAULT_PARTITION__/a.csv", "text\ne")
    write("d/posts/_draft.txt", "f")
    with zipfile.ZipFile("d/z.zip", "w") as archive:
        archive.writestr("month=3/a.csv", "text\ng")
        archive.writestr("month=3/_committed_1", "{}")
    store.add_files("d")
    assert [row.get("month") for row in fields(store)] == [1, None, 12, 11, None, None, 3]


def test_the_index_of_a_pandas_frame_gives_the_ids(store):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"text": [*TWO, "c"]}, pd.RangeIndex(101, 104, name="id"))
    frame.reset_index(drop=True).to_parquet("a.parquet")
    store.add_files("a.parquet")  # as a reader that overlooks the index stores it
    frame.to_parquet("a.parquet", row_group_size=2)
    with pytest.raises(coocdb.InputError, match=r"a\.parquet .*pandas index.*replace"):
        store.add_files("a.parquet")
    assert store.add_files("a.parquet", replace=True).removed == 3
    assert ids(store) == ["101", "102", "103"]
    assert store.add_files("a.parquet").skipped == 3


def test_the_report_names_the_other_sheets(cli):
    book = pytest.importorskip("openpyxl").Workbook()
    for sheet in (book.active, book.create_sheet("Later")):
        sheet.append(["text"])
        sheet.append(["oil"])
    book.save("a.xlsx")
    assert "a.xlsx (sheet Later)" in cli("add s.duckdb a.xlsx").err


def test_zstd_with_the_longest_window(store):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    data = packer.compress(b'{"text": "red fox"}\n') + packer.flush()
    with pytest.raises(OSError, match="memory"):
        pa.input_stream(pa.py_buffer(data), compression="zstd").read()
    assert store.add_files(write("a.jsonl.zst", data)).added == 1
    with pytest.raises(coocdb.InputError, match=r"b\.jsonl\.zst cannot be read"):
        store.add_files(write("b.jsonl.zst", data[:-3]))


@pytest.mark.parametrize(("suffix", "module"), [("tbz2", bz2), ("txz", lzma), ("tzst", zstd)])
def test_short_suffixes_of_compressed_tars(store, suffix, module):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        archive.add(write("a.txt", "oil"))
    store.add_files(write(f"a.{suffix}", module.compress(tar.getvalue())))
    assert ids(store) == [f"a.{suffix}/a.txt"]


def test_zip_names_without_the_flag_for_utf8(store):
    def write_zip(name):
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.writestr(name, "oil")
            archive.writestr("nYe.txt", "gas")
        unflagged = data.getvalue().replace(b"cafXX", "café".encode())
        return write("a.zip", unflagged.replace(b"nYe", "née".encode("cp437")))

    store.add_files(write_zip("café.txt".encode().decode("cp437")))  # as `zipfile` names it
    assert store.add_files(write_zip("cafXX.txt"), equal_files="moved").moved == 1
    assert ids(store) == ["a.zip/café.txt", "a.zip/née.txt"]


@pytest.mark.parametrize("kind", ["sqlite", "sqlite rows", "fetched rows", "duckdb"])
def test_a_database_cursor(store, kind):
    connection = duckdb.connect() if kind == "duckdb" else sqlite3.connect(":memory:")
    if "rows" in kind:
        connection.row_factory = sqlite3.Row
    cursor = connection.execute("SELECT 1 id, 'red fox' AS text, 7 n UNION SELECT 2, 'blue owl', 8")
    store.add(cursor.fetchall() if kind == "fetched rows" else cursor)
    connection.close()
    assert (ids(store), texts(store), fields(store)) == (["1", "2"], TWO, [{"n": 7}, {"n": 8}])
