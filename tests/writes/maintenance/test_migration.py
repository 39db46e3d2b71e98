"""A store that coocdb 0.1.0 made, and what that version answered: see data/make_old_stores.py."""

import json
import os
import shutil
import tarfile
import tempfile
import warnings
from pathlib import Path

import duckdb
import pytest
from old_stores import assert_answers
from support import ARCHIVE, COOCDB, column, format_of, ids, rows, start

import coocdb
from coocdb.writes.maintenance import format_1, migration

STORE = Path("s.duckdb")
pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")


@pytest.fixture(autouse=True)
def answers(folder, tmp_path_factory, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    return json.loads(Path("answers.json").read_bytes())


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("state", ["settled", "logged"])
@pytest.mark.parametrize("read_only", [False, True])
def test_it_opens_whole(answers, state, read_only):
    if state == "logged":
        shutil.move("log/s.duckdb.wal", ".")
    STORE.chmod(0o640)
    before = files()
    with pytest.warns(coocdb.Notice, match="temporary copy" if read_only else "was upgraded to"):
        store = coocdb.open(STORE, read_only=read_only)
        store.info() if read_only else store.remove(where="false")
    with store, warnings.catch_warnings(action="error"):
        assert_answers(store, answers[state])
        assert store.info()["vectors"]["stale"] == (state == "logged")
    assert not list(Path(tempfile.gettempdir()).glob("coocdb-*"))
    if read_only:
        assert files() == before
    else:
        assert format_of(STORE) == 3
        assert set(files()) == set(before) - {Path("s.duckdb.wal")}
        assert os.name == "nt" or STORE.stat().st_mode & 0o777 == 0o640
        assert b"otter swam" not in STORE.read_bytes()


@pytest.mark.parametrize("state", ["settled", "logged"])
@pytest.mark.parametrize("line", ["info", "collocates wheat", "check", "compact --to ../c.duckdb"])
def test_a_command_that_only_reads_answers_and_leaves_it_as_it_was(
    cli, line, state, tmp_path_factory
):
    if state == "logged":
        shutil.move("log/s.duckdb.wal", ".")
    command, *rest = line.split()
    rest = [each.replace("..", str(tmp_path_factory.mktemp("copy"))) for each in rest]
    before = files()
    outcome = cli(f"{command} s.duckdb", *rest)
    assert outcome.out and outcome.err.count("temporary copy") == 1
    assert files() == before and not list(Path(tempfile.gettempdir()).glob("coocdb-*"))


def test_python_upgrades_it_at_the_first_change_and_not_before():
    before = files()
    with coocdb.open(STORE) as store:
        assert "s1" in ids(store)
        assert store.add(["Rye needs less."], dry_run=True).added == 1
        assert files() == before
        with store.transaction():
            assert "s1" in ids(store)
            store.remove("s1")
        assert "s1" not in ids(store)
        assert not list(Path(tempfile.gettempdir()).glob("coocdb-*"))
    assert format_of(STORE) == 3


@pytest.mark.parametrize("line", ["compact", "remove s1"])
def test_the_first_change_upgrades_it_and_says_so_once(cli, line):
    command, *rest = line.split()
    assert cli(f"{command} s.duckdb", *rest).err.count("upgraded") == 1
    assert format_of(STORE) == 3
    assert "upgraded" not in cli("info s.duckdb").err


def test_its_dates_and_numbers_are_understood():
    with coocdb.open(STORE) as store:
        assert store.remove(where="datum < '2024-01-01' AND preis > 1234", dry_run=True).ids == [
            "s2"
        ]


def test_the_same_add_counts_nothing_twice(cli):
    assert "added 0, skipped 5" in cli("add s.duckdb letters mixed.jsonl").out
    assert "added 0, skipped 3" in cli("add s.duckdb sales.csv").out
    assert "added 1, skipped 2" in cli("add s.duckdb notes.txt --split lines").out  # was removed
    with coocdb.open(STORE) as store:
        with pytest.warns(coocdb.Notice, match="an earlier call added exactly these"):
            store.add(["Barley needs rain.", "Oats need less rain."])
        store.remove(["t1", "s1"])
        assert store.check().problems == []
        assert column(store, "SELECT stale FROM vectors_info") == [True]


def rewrite_as_0_1_0_would_have(old, new, tokens, language="en"):
    """Give a stored document another text, with the tokens that version found in it."""
    with duckdb.connect(STORE) as client:
        ids = dict(client.sql("SELECT word, id FROM _word").fetchall())
        for word in sorted(set(tokens) - set(ids)):
            ((ids[word],),) = client.sql("SELECT next_word FROM _store").fetchall()
            client.execute("INSERT INTO _word VALUES (?, ?)", [ids[word], word])
            client.execute("UPDATE _store SET next_word = next_word + 1")
        client.execute(
            "UPDATE _document SET text = ?, tokens = ?, length = ? WHERE text = ?",
            [new, [ids[word] for word in tokens], len(tokens), old],
        )
        patch = json.dumps({"language": language})
        client.execute(
            "UPDATE _store SET token_options = json_merge_patch(token_options, ?)", [patch]
        )


def test_texts_get_the_tokens_of_a_fresh_store():
    text = "L’énergie &amp; le ﬁn _barley_. Voir https://a.fr/b"
    tokens = ["l'énergie", "amp", "le", "ﬁn", "_barley_", "voir", "https", "a.fr", "b"]
    rewrite_as_0_1_0_would_have("Barley needs rain.", text, tokens, language="fra")
    with coocdb.open(STORE) as store, coocdb.open(language="fr", window=3) as fresh:
        fresh.add_index("sentences", context="sentence", stopwords=["the", "a"])
        fresh.add(store.sql("SELECT id, text FROM documents WHERE id <> 't1'"))
        fresh.add([{"id": "t1", "tokens": [["dear", "wheat"], ["cheap", "rye", "fell"]]}])
        for view in (
            "(SELECT id, position, word FROM tokens)",
            "vocabulary",
            "counts",
            "sentences.counts",
        ):
            query = f"FROM {view} ORDER BY ALL"
            assert rows(store.sql(query)) == rows(fresh.sql(query))
        assert store.check().problems == []
        assert store.info()["vectors"]["stale"]
        assert store.kwic("fin")["word"].to_pylist() == ["ﬁn"]
        with pytest.warns(coocdb.Notice, match="an earlier call added exactly these"):
            store.add([text, "Oats need less rain."])


def test_a_code_of_no_language_still_means_english(answers):
    rewrite_as_0_1_0_would_have("", "", [], language="zz")
    with coocdb.open(STORE, language="en") as store:
        assert_answers(store, answers["settled"])


def test_a_file_that_cannot_be_written_is_read_through_a_copy(cli):
    STORE.chmod(0o444)
    before = files()
    outcome = cli("collocates s.duckdb wheat")
    assert "prices" in outcome.out and "temporary copy" in outcome.err
    assert files() == before


def test_a_reader_gets_past_a_connection_that_keeps_writers_out(answers):
    with duckdb.connect(STORE, read_only=True), coocdb.open(STORE, wait=0) as store:
        assert_answers(store, answers["settled"])
        with pytest.raises(coocdb.BusyError):
            store.remove("s1")
    assert format_of(STORE) == 1


def test_a_read_only_store_follows_the_file_once_that_is_upgraded():
    with coocdb.open(STORE, read_only=True) as store:
        assert "s1" in ids(store)
        with start(*COOCDB, "remove", STORE, "s1") as removing:
            assert removing.wait(60) == 0
        assert "s1" not in ids(store)


def test_merge_and_copies_take_it(answers, cli):
    before, documents = STORE.read_bytes(), next(iter(answers["settled"]))
    cli("merge all.duckdb s.duckdb")
    assert_answers(coocdb.open("all.duckdb"), {documents: answers["settled"][documents]})
    with coocdb.open(STORE, read_only=True) as store:
        store.compact(to="copy.duckdb")
    assert_answers(coocdb.open("copy.duckdb"), answers["settled"])
    assert STORE.read_bytes() == before


def test_an_old_copy_is_still_refreshed(cli):
    shutil.copy(STORE, "copy.duckdb")
    cli("compact s.duckdb --to copy.duckdb", status=1)
    with duckdb.connect("copy.duckdb") as client:
        client.execute("UPDATE _store SET is_copy = true")
    cli("compact s.duckdb --to copy.duckdb")
    assert format_of("copy.duckdb") == 3


def test_what_users_made_in_the_file_is_kept():
    with duckdb.connect(STORE) as client:
        client.execute("""
            CREATE TYPE mood AS ENUM ('glad', 'sad');
            CREATE TABLE "my notes" (id VARCHAR PRIMARY KEY, mood mood, loud AS (upper(id)));
            INSERT INTO "my notes" VALUES ('s1', 'sad');
            CREATE MACRO twice(x) AS 2 * x;
            CREATE VIEW narrow.mine AS
            SELECT loud, mood::VARCHAR, twice(length)
            FROM main."my notes" JOIN main.documents USING (id);
        """)
    with coocdb.open(STORE) as store:
        store.compact()
    assert format_of(STORE) == 3
    with duckdb.connect(STORE) as client:
        assert client.sql("FROM narrow.mine").fetchall() == [("S1", "sad", 8)]


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_failure_leaves_the_old_store(answers, error):
    def fail(*_):
        raise error

    before = files()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        patch.setattr(migration, "save_vectors", fail)
        coocdb.open(STORE).remove("s1")
    assert files() == before
    assert_answers(coocdb.open(STORE), answers["settled"])


def test_processes_that_start_together_all_succeed():
    lines = [("remove", STORE, "s1"), ("remove", STORE, "s2"), ("info", STORE)]
    processes = [start(*COOCDB, *line) for line in lines]
    said = "".join(process.communicate(timeout=90)[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0, 0], said
    assert said.count("was upgraded to") == 1
    assert {"s1", "s2", "s3"} & set(ids(coocdb.open(STORE))) == {"s3"}


def test_long_documents_are_not_read_all_at_once(monkeypatch):
    """Their tokens, which DuckDB would scan in one piece, are more than it is given room for."""
    with duckdb.connect(STORE) as client:
        client.execute("""
            INSERT INTO _document
            SELECT 100 + n, n, 0, NULL, 10000, NULL, false, now(), '{}', true,
                repeat([0], 10000), NULL, NULL
            FROM range(400) AS t(n);
            UPDATE _store SET next_document = 500;
        """)
    monkeypatch.setattr(format_1, "_BATCH_TOKENS", 200_000)
    monkeypatch.setattr(migration, "_memory_for", lambda *_: 16 * 10**6)
    with coocdb.open(STORE) as store:
        assert column(store, "SELECT count(*) FROM documents WHERE length = 10000") == [400]


@pytest.mark.parametrize(
    ("line", "answer"),
    [("add s.duckdb notes.txt --split lines", "added 1, skipped 2"), ("remove s.duckdb s1", "s1")],
)
def test_a_dry_run_does_not_upgrade_it(cli, line, answer):
    before = files()
    done = cli(f"{line} --dry-run")
    assert answer in done.out and done.err.count("temporary copy") == 1
    assert files() == before and not list(Path(tempfile.gettempdir()).glob("coocdb-*"))


@pytest.mark.parametrize("name", ["sales.csv", "sales.tsv"])
@pytest.mark.parametrize(("mark", "large"), [("comma", 3), ("point", 0)])
def test_a_number_keeps_its_value_until_it_is_read_again(mark, large, name):
    with duckdb.connect(STORE) as client:
        client.execute(
            "UPDATE _document SET fields = ?, source = ? WHERE source = 'sales.csv'",
            ['{"n":1.250,"m":"1,2"}', name],
        )
    with coocdb.open(STORE) as store:
        assert store.info(where="n = 1.25")["documents"] == 3
        store.update(where="n IS NOT NULL", decimal_mark=mark)
        assert store.remove(where="n > 1000").removed == large
