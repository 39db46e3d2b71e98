"""A mistake gets one clear message, and leaves the store as it was."""

import re
import shutil
from pathlib import Path

import duckdb
import pytest
from support import built, column, ids, views

import coocdb
import coocdb.cli

DOCUMENTS = [{"id": "a", "text": "Solar energy is cheap.", "year": 2020}]
INPUTS = {
    "good.txt": "owl bee",
    "broken.jsonl": '{"text": "fine"}\n{"text": oops}\n',
    "body.jsonl": '{"body": "no text field"}\n',
}
BAD_ADDS = [
    ("good.txt nowhere.txt", 1, "nowhere.txt"),
    ("good.txt broken.jsonl", 1, r"broken.jsonl\D+2"),
    ("good.txt body.jsonl", 1, "body"),
    ("good.txt --window 0", 2, "--window"),
    ("good.txt --window 1001", 2, "1,000"),
    ("good.txt --context document --window 3", 2, "--window"),
    ("good.txt --pattern '('", 2, "--pattern"),
    ("good.txt --stopwords klingon", 2, "klingon"),
    ("good.txt --memory lots", 2, "--memory"),
    ("good.txt --extend", 2, "--extend"),
    ("good.txt --where 'colour = 1'", 1, "colour"),
]
BAD_CALLS = [
    ("add s.duckdb good.txt --window 2", 2, "index add"),
    ("add s.duckdb good.txt --keep-case", 2, "--keep-case"),
    ("pairs s.duckdb --limit ten", 2, "--limit must be a whole number, not 'ten'"),
    ("pairs s.duckdb --min-pair-count nan", 2, "--min-pair-count must be a number"),
    ("pairs s.duckdb --direction up", 2, "--direction must be one of 'both'"),
    ("sql s.duckdb 'SELEC 1'", 1, "SELEC"),
    ("sql s.duckdb 'FROM nothing'", 1, "nothing"),
    ("sql s.duckdb 'SELECT word::INT FROM counts' --format csv", 1, "convert"),
    ("sql s.duckdb ''", 1, "one SQL statement"),
    ("collocates s.duckdb enrgy", 1, "'enrgy'.*'energy'"),
    ("collocates s.duckdb energy --index nope", 2, "'nope'.*'main'"),
    ("collocates s.duckdb is --stopwords en", 1, "--stopwords"),
    ("pairs s.duckdb --where 'yaer > 1'", 1, "--where.*yaer"),
    ("pairs s.duckdb --where 'year >'", 1, "--where"),
    ("pairs s.duckdb --tags NOUN", 2, "tags"),
    ("matrix s.duckdb --words solar,Solar", 2, "solar"),
    ("matrix s.duckdb --words-file nowhere.txt", 1, "nowhere.txt"),
    ("pairs s.duckdb --keep-gaps --close-gaps", 2, "--close-gaps"),
    ("export s.duckdb m.docx", 2, ".npz"),
    ("export s.duckdb s.duckdb", 2, "duckdb"),
    ("trend s.duckdb solar energy", 2, "--group-by"),
    ("trend s.duckdb solar energy --group-by decade", 1, "--group-by.*decade"),
    ("remove s.duckdb --where 'yaer > 1'", 1, "field 'yaer'.*'year'"),
    ("remove s.duckdb --where year", 1, "not a condition"),
    ("remove s.duckdb --where 1990", 1, "not a condition"),
    ("remove s.duckdb --where ''", 1, "--where"),
    ("remove s.duckdb --where 'false) OR (true'", 1, "--where"),
    ("index add s.duckdb main", 2, "main"),
    ("index add s.duckdb s", 2, "'s'"),
    ("index add s.duckdb 'a b'", 2, "a b"),
    ("index add s.duckdb nouns --tags NOUN", 2, "tags"),
    ("index drop s.duckdb main", 2, "main"),
    ("merge s.duckdb nowhere.duckdb", 1, "nowhere.duckdb"),
    ("merge new.duckdb s.duckdb good.txt", 1, "good.txt"),
    ("compact s.duckdb --to good.txt", 1, "good.txt"),
    ("add good.txt body.jsonl", 1, "good.txt is not a .*store"),
    ("info broken.jsonl", 1, "broken.jsonl is not a .*store"),
    ("add . good.txt", 1, "folder"),
    ("add nowhere/s.duckdb good.txt", 1, "nowhere"),
    ("add new.duckdb good.txt --tags NOUN", 2, "tags"),
    *[(f"add {s}.duckdb {line}", *rest) for s in ("s", "new") for line, *rest in BAD_ADDS],
    *[
        (line.format("new.duckdb"), 1, "no store at .*new.duckdb")
        for line in ("info {}", "remove {} a", "index add {} x", "compact {}", "check {} --repair")
    ],
]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    built(DOCUMENTS, folder / "s.duckdb").close()
    for name, content in INPUTS.items():
        (folder / name).write_text(content, "utf-8")
    return folder


@pytest.fixture
def files(original, folder):
    """A function that reads all files of a working directory that holds a store."""
    shutil.copytree(original, folder, dirs_exist_ok=True)
    return lambda: {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("line", "status", "message"), BAD_CALLS)
def test_a_bad_call(cli, files, line, status, message):
    before = files()
    outcome = cli(line, status=status)
    assert outcome.err.startswith("error: ") and outcome.err.count("error: ") == 1
    assert re.search(message, outcome.err), outcome.err
    assert outcome.out == ""
    assert files() == before


@pytest.mark.parametrize(
    "line", ["remove s.duckdb", "matrix s.duckdb --words", "pairs s.duckdb --where", "sql s.duckdb"]
)
def test_an_argument_that_is_not_utf_8(files, capfd, line):
    assert coocdb.cli.run([*line.split(), "'caf\udce9'"]) in (1, 2)
    assert capfd.readouterr().err.startswith("error: ")


@pytest.mark.parametrize(
    ("rest", "message"), [("good.txt --widow 2", "--widow"), ("", "Missing argument SOURCE...")]
)
def test_a_line_that_cannot_be_parsed(cli, files, rest, message):
    assert message in cli(f"add new.duckdb {rest}", status=2).err
    assert "new.duckdb" not in files()


def test_mistakes_in_python(files):
    store = coocdb.open("s.duckdb")
    mistakes = {
        "add_files": lambda: store.add("a bare string"),
        "'window'": lambda: store.matrix(widow=2),
        "whole number": lambda: store.matrix(window="2"),
        "index add": lambda: coocdb.open("s.duckdb", window=2),
        "no store": lambda: coocdb.open("new.duckdb").matrix(),
        "new.duckdb": lambda: coocdb.open("new.duckdb", read_only=True),
        "[Pp]arameter": lambda: store.sql("SELECT ?, ?", [1]),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(coocdb.Error, match=message):
            mistake()
    assert coocdb.open("s.duckdb", window=5).info()["documents"] == 1
    store.close()
    with pytest.raises(coocdb.Error, match="closed"):
        store.info()
    assert "new.duckdb" not in files()


@pytest.mark.parametrize("in_transaction", [False, True])
def test_sql_only_reads(files, in_transaction):
    store = coocdb.open("s.duckdb")
    before, names = views(store), files().keys()
    statements = [
        "DELETE FROM _document",
        "SELECT 1; DELETE FROM _document",
        "COMMIT; DELETE FROM _document",
        "WITH gone AS (DELETE FROM _document RETURNING id) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM _document",
        "EXPLAIN (ANALYZE) DELETE FROM _document",
        "DROP VIEW counts",
        "CREATE TABLE mine AS SELECT 1",
        "CREATE TEMPORARY VIEW counts AS SELECT 1",
        "COPY counts TO 'counts.csv'",
        "ATTACH 'other.duckdb'",
        "SET preserve_insertion_order = false",
        "ROLLBACK",
        "USE memory",
    ]

    def refuse_all():
        for statement in statements:
            with pytest.raises(coocdb.QueryError):
                store.sql(statement)
            with pytest.raises(coocdb.QueryError):
                store.matrix(sql=statement)

    if in_transaction:
        with store.transaction():
            store.add([{"id": "b", "text": "owl"}])
            refuse_all()
            store.remove("b")
    else:
        refuse_all()
    assert views(store) == before
    store.close()
    assert files().keys() == names


@pytest.mark.parametrize(
    "query",
    [
        "DESCRIBE counts",
        "SUMMARIZE vocabulary",
        "SHOW TABLES",
        "EXPLAIN FROM counts",
        "EXPLAIN (FORMAT json) FROM counts",
        "EXPLAIN (SELECT 1)",
        "PIVOT counts ON context USING sum(count)",
        "-- é\nSELECT 'DELETE; x' AS update; -- done",
    ],
)
def test_every_kind_of_reading_is_allowed(files, query):
    assert len(coocdb.open("s.duckdb").sql(query)) > 0


def test_parameters_are_bound(files):
    store = coocdb.open("s.duckdb")
    assert column(store, "SELECT frequency FROM vocabulary WHERE word = ?", "solar") == [1]
    assert len(store.sql("FROM collocates($word)", {"word": "solar"})) == 3


def test_a_read_only_store_refuses_every_change(files):
    before = files()
    with coocdb.open("s.duckdb", read_only=True) as store:
        changes = [lambda: store.add(["owl"]), lambda: store.remove("a"), store.compact]
        changes += [lambda: store.add_index("x"), lambda: store.check(repair=True)]
        for change in changes:
            with pytest.raises(coocdb.StoreError, match="read_only"):
                change()
        assert store.matrix(window=1, where="year = 2020").csr.sum() == 6
        assert store.check().ok
        assert ids(store) == ["a"]
    assert files() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE _store SET format_version = 99", "version 99.*[Uu]pgrade"),
        ("DROP TABLE _store", "not a coocdb store"),
    ],
)
def test_a_database_that_coocdb_cannot_read(cli, files, change, message):
    with duckdb.connect("s.duckdb") as raw:
        raw.execute(change)
    before = files()
    for line in ("info s.duckdb", "add s.duckdb good.txt", "compact s.duckdb"):
        assert re.search(message, cli(line, status=1).err)
    assert files() == before


def test_a_truncated_store(cli, files):
    path = Path("s.duckdb")
    path.write_bytes(path.read_bytes()[:20_000])
    assert "s.duckdb" in cli("check s.duckdb", status=1).err
    assert path.stat().st_size == 20_000
