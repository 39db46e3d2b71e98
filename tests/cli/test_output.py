"""What the command line prints, and what it costs to start."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from rich.cells import cell_len
from support import COOCDB, built, lines, python, start

import coocdb

ODD = ["a,b", 'say "hi"', "two\nlines", "tab\there", "007", " padded ", "中文", "\x1b[2J", "a\\b"]


@pytest.fixture
def store(folder):
    return built([ODD, *lines(5)], "s.duckdb")


def test_a_start_loads_only_what_it_needs(store):
    store.close()
    code = """import sys, coocdb.cli
for line in ("--help", "pairs s.duckdb"):
    print("loaded", coocdb.cli.run(line.split()), *sys.modules)"""
    printed = python(code).splitlines()
    by_help, by_pairs = (line.split() for line in printed if line.startswith("loaded 0"))
    assert not {"duckdb", "pyarrow", "scipy", "numpy", "pandas"} & {*by_help}
    assert "duckdb" in by_pairs and "pydantic" not in by_pairs


@pytest.mark.parametrize("command", ["", "similar", "index drop"])
def test_help_shows_an_example_and_no_python_types(cli, command):
    shown = cli(f"{command} --help").out
    assert f"Example: coocdb {command}" in shown
    assert not re.search(r"<\w+(\[\w+\])?>", shown)


def test_a_table_shows_20_rows_and_says_so(cli, store):
    query = "sql s.duckdb 'FROM range(25)'"
    table = cli(query)
    assert table.out.split() == ["range", *map(str, range(20))]
    assert "more" in table.err
    assert cli("sql s.duckdb 'FROM range(20)'").err == ""
    for options, count in {"--limit 22": 22, "--limit 0": 0, "--format csv": 25}.items():
        outcome = cli(f"{query} {options}")
        assert (len(outcome.out.splitlines()) - 1, outcome.err) == (count, "")
    assert len(cli("matrix s.duckdb").out.splitlines()) == 21
    assert len(store.matrix().words) > 20


def test_a_table_is_aligned_rounded_and_harmless(cli, store):
    query = "SELECT word, position / 3 AS third FROM tokens WHERE word NOT LIKE 'w%' ORDER BY 2"
    shown = cli("sql s.duckdb", query).out.removesuffix("\n").split("\n")
    assert len(shown) == len(ODD) + 1
    assert len(set(map(cell_len, shown))) == 1
    assert shown[1].split() == ["a,b", "0.333"]
    assert all(line.isprintable() for line in shown)


@pytest.mark.parametrize(
    "line",
    [
        "matrix s.duckdb --min-count 0 --limit 200",
        "kwic s.duckdb 中文",
        "pairs s.duckdb --limit 900",
    ],
)
def test_no_layout_passes_control_characters_on(cli, store, line):
    shown = cli(line).out
    assert "[2J" in shown
    assert shown.replace("\n", "").isprintable()


def test_csv_and_json_lines_are_exact(cli, store):
    expected = store.collocates("007").to_pylist()
    printed = cli("collocates s.duckdb 007 --format jsonl").out
    assert [json.loads(line) for line in printed.splitlines()] == expected
    for format, delimiter in (("csv", ","), ("tsv", "\t")):
        printed = cli(f"collocates s.duckdb 007 --format {format}").out
        read = csv.DictReader(io.StringIO(printed, newline=""), delimiter=delimiter)
        assert [{k: type(expected[0][k])(v) for k, v in row.items()} for row in read] == expected


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl"])
def test_no_format_passes_control_characters_on_to_a_terminal(cli, store, monkeypatch, format):
    query = "SELECT chr(27) || '[2J' AS a, chr(155) || '[2J' AS b"
    assert "\x9b[2J" in cli(f"sql s.duckdb --format {format}", query).out
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    shown = cli(f"sql s.duckdb --format {format}", query).out
    assert shown.count("[2J") == 2
    assert re.sub("[\t\n]", "", shown).isprintable()


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_csv_disarms_formulas_and_says_so(cli, store, format, delimiter):
    query = "SELECT '=1+1' AS a, '''b' AS b, -1 AS c, 'nice;=2+2;' AS d"
    outcome = cli(f"sql s.duckdb --format {format}", query)
    _, row = csv.reader(outcome.out.splitlines(), delimiter=delimiter)
    assert row == ["'=1+1", "''b", "-1", "nice;'=2+2;"]
    assert outcome.err


def test_any_type_can_be_printed(cli, store):
    query = """SELECT *, 2::HUGEINT ** 3 AS big, 1.5 AS exact, NULL AS nothing, [1] AS list,
        {'a': 1} AS struct, 'nan'::DOUBLE AS nan, INTERVAL 1 DAY AS span FROM documents"""
    for format in ("table", "csv", "tsv"):
        assert "added_at" in cli(f"sql s.duckdb --format {format}", query).out
    row = json.loads(cli("sql s.duckdb --format jsonl --limit 1", query).out)
    assert (row["length"], row["list"], row["nothing"]) == (len(ODD), [1], None)


@pytest.mark.parametrize(
    "value",
    [
        "INTERVAL '14 months 1 day 30:00:01.5'",
        "-INTERVAL '25 months 3 days 1 second'",
        "INTERVAL 0 DAY",
        "'0101'::BIT",
        "'12:30:00+02'::TIMETZ",
    ],
)
def test_values_that_arrow_cannot_spell_read_as_in_sql(cli, store, value):
    query = f"SELECT ({value})::VARCHAR AS a, {value} AS a, [{{'BIT': {value}}}, NULL] AS nested"
    text, plain, nested = json.loads(cli("sql s.duckdb --format jsonl", query).out).values()
    assert (plain, nested) == (text, [{"BIT": text}, None])
    printed = cli("sql s.duckdb --format tsv", query).out.splitlines()
    assert printed[0].split("\t") == ["a", "a", "nested"]
    # A spreadsheet would take text that starts with a minus for a formula.
    assert printed[1].split("\t")[1] == ("'" + text if text.startswith("-") else text)
    assert cli("sql s.duckdb", query).out.count(text) == 3


def test_indexes_on_the_command_line(cli, store):
    Path("stop.txt").write_text("w0")
    cli("index add s.duckdb narrow --window 2 --stopwords en --stopwords stop.txt")
    listed = map(json.loads, cli("index list s.duckdb --format jsonl").out.splitlines())
    assert [(each["name"], each["window"]) for each in listed] == [("main", 5), ("narrow", 2)]
    assert "w0" not in store.matrix(index="narrow").words
    cli("index drop s.duckdb narrow")
    with pytest.raises(coocdb.QueryError):
        store.sql("FROM narrow.counts")


def test_standard_input_in_and_a_closed_pipe_out(folder):
    adding = start(*COOCDB, "add", "s.duckdb", "-")
    assert adding.communicate("owl bee\nbee cow\n", 60)[0].startswith("added 2,")
    with start(*COOCDB, "sql", "s.duckdb", "FROM range(10000000)", "--format", "csv") as reading:
        assert reading.stdout.readline().strip() == "range"
        reading.stdout.close()
        assert (reading.stderr.read(), reading.wait(60)) == ("", 0)


def test_redirected_output_is_utf8_whatever_the_code_page(folder, monkeypatch):
    built(["Цена на нефть растёт"], "s.duckdb").close()
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as on a Western Windows
    with start(*COOCDB, "kwic", "s.duckdb", "нефть", encoding="utf-8") as kwic:
        assert "Цена на нефть растёт" in kwic.communicate(timeout=60)[0]
    with start(*COOCDB, "info", "нет.duckdb", encoding="utf-8") as info:
        assert "нет.duckdb" in info.communicate(timeout=60)[1]


def test_a_row_of_dots_does_not_stretch_a_concordance(cli, folder):
    built([f"Preface {'. ' * 60}1 Oil {'_' * 90} 2"], "s.duckdb")
    assert "Preface ... 1 Oil ___ 2" in cli("kwic s.duckdb oil").out
    assert "_" * 90 in cli("kwic s.duckdb oil --format csv").out
