"""In a sandbox, SQL reaches only the store, and another thread can stop a call."""

from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import pytest

import coocdb
from coocdb.errors import collecting_notices
from coocdb.storage.user_sql.sandbox import Sandbox, StoppedError

ENDLESS = "(SELECT sum(hash(range)) FROM range(1000000000000000)) > 0"


@pytest.fixture
def store(folder):
    (folder / "private.csv").write_text("secret\nhunter2\n")
    with coocdb.open("s.duckdb") as store:
        store.add([{"id": "a", "text": "oil and gas", "year": 1}])
        store.add_index("narrow", window=1)
        yield store


def test_sql_reads_no_file(store):
    queries = [
        "FROM 'private.csv'",
        "FROM private.csv",
        "FROM 'priv*.csv'",
        "FROM read_csv('private.csv')",
        "FROM read_text('private.csv')",
        "FROM glob('*')",
        "FROM query_table('private.csv')",
        "FROM histogram('private.csv', secret)",
        "DESCRIBE 'private.csv'",
        "SUMMARIZE private.csv",
        "DESCRIBE private.csv",
        "EXPLAIN ANALYZE FROM 'private.csv'",
        "PIVOT 'private.csv' ON secret",
        """WITH "private.csv" AS (FROM "private.csv") FROM "private.csv" """,
    ]
    for query in queries:
        assert len(store.sql(query)), query  # which also leaves its functions marked as allowed
        with Sandbox().applied(), pytest.raises(coocdb.QueryError, match="no file"):
            store.sql(query)
    inner = "(SELECT secret FROM 'private.csv')"
    for options in ({"where": f"{inner} > ''"}, {"group_by": inner}):
        with Sandbox().applied(), pytest.raises(coocdb.QueryError, match="no file"):
            store.collocates("oil", **options)


def test_sql_still_reads_the_store(store):
    for query in [
        "FROM Counts JOIN narrow.counts USING (word, context)",
        "WITH mine AS (FROM range(3)) FROM mine, main.documents",
        "FROM narrow.collocates('oil')",
        "DESCRIBE documents",
        "SHOW TABLES",
    ]:
        with Sandbox().applied():
            rows = store.sql(query)
        assert len(rows) == len(store.sql(query)) > 0


@pytest.mark.parametrize("writes", [False, True])
def test_a_stopped_call_ends_and_changes_nothing(store, writes):
    sandbox, has_begun = Sandbox(), Event()

    def call():
        with sandbox.applied():
            has_begun.set()
            return store.remove(where=ENDLESS) if writes else store.sql(f"SELECT {ENDLESS}")

    with ThreadPoolExecutor() as pool:
        running = pool.submit(call)
        has_begun.wait()
        while wait([running], timeout=0.2).not_done:
            sandbox.stop()
    assert isinstance(running.exception(), StoppedError)
    assert store.remove("a").removed == 1


@pytest.mark.filterwarnings("error")
def test_notices_can_be_collected(store):
    with collecting_notices() as notices:
        store.pairs(where="year = 2")
    assert notices == ["no document matches `where` 'year = 2'"]
