"""Users' SQL only reads, wherever it is taken."""

from contextlib import nullcontext

import duckdb
import pytest

import coocdb

DOCUMENTS = [
    {"id": "a", "text": "oil rose", "year": 2020},
    {"id": "b", "text": "oil fell", "year": 2021},
]
DELETE = "WITH d AS (DELETE FROM coocdb._document RETURNING 1) SELECT count(*) FROM d"
COPY = "WITH d AS (COPY (SELECT 1) TO 'p.csv')"
WRITING = [
    DELETE,
    f"FROM json_execute_serialized_sql(json_serialize_sql('{DELETE}'))",
    f"FROM system.main.\"JSON_execute_serialized_sql\"(json_serialize_sql('{DELETE}'))",
    f"FROM query('{DELETE}')",
    f"SELECT json_serialize_plan('{DELETE}')",
    f"{COPY} SELECT 1",
    f"{COPY} PIVOT (SELECT 1 a) ON a",
    f"PIVOT ({COPY} SELECT 1 a) ON a",
    f"PIVOT (SELECT 1 a) ON a IN ({DELETE})",
    f"PIVOT (SELECT 1 a) ON a USING sum(({DELETE}))",
    "PIVOT (SELECT 1 a) ON a USING first(write_log('x'))",
    f"EXPLAIN ANALYZE {DELETE}",
    f"EXPLAIN (ANALYZE, FORMAT json) {COPY} PIVOT (SELECT 1 a) ON a",
    "EXPLAIN ANALYZE DELETE FROM coocdb._document",
    "EXPLAIN (ANALYZE) CREATE TABLE t AS SELECT 1",
    f"DESCRIBE {DELETE}",
    "SUMMARIZE FROM enable_logging(storage = 'file', storage_path = 'logs')",
    "FROM enable_profiling(save_location = 'p.json')",
    "FROM checkpoint()",
    "SELECT ('x').write_log()",
    "SELECT [nextval(s) FOR s IN ['s']]",
    "SELECT pg_sleep(0)",
    "FROM read_csv('in.csv', rejects_table = '_document')",
    "FROM read_csv('in.csv', STORE_REJECTS := true)",
    "CALL checkpoint()",
    "PRAGMA enable_profiling",
    "SET threads = 1",
    "ATTACH 'other.duckdb'",
    "COMMIT",
]
READING = [
    "FROM read_csv('in.csv', header = true)",
    "FROM 'in.csv' JOIN documents USING (year)",
    "FROM read_text('in.csv'), glob('*.csv'), range(2), unnest([1]), json_each('[1]')",
    "SELECT random(), uuid(), today(), now(), current_date, if(true, 1, error('no'))",
    "SELECT list_sum([1]), nullif(1, 2), 'a'.upper(), unnest([1]), unlist([1])",
    "SELECT rank() OVER (), lag(id) OVER (), sum(year) OVER () FROM documents",
    "SELECT year, grouping(year), median(length) FROM documents GROUP BY CUBE (year)",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 3) FROM n",
    "FROM collocates('oil') UNION ALL FROM main.collocates('rose')",
    "FROM histogram(documents, year)",
    "FROM duckdb_views(), information_schema.schemata",
    "DESCRIBE documents",
    "SUMMARIZE vocabulary",
    "SHOW TABLES",
    "VALUES (1)",
    "explain analyze FROM counts;",
    "EXPLAIN (FORMAT json) (FROM counts)",
    "PIVOT counts ON context IN ('oil') USING sum(count)",
    "UNPIVOT vocabulary ON frequency, documents",
]
PIVOTS = [
    "pivot counts on context using sum(count) group by word order by word limit 2; -- é",
    "/* é */ PIVOT_WIDER counts ON upper(context) || 'é ON ' USING sum(count) AS s, max(count)",
    "PIVOT counts JOIN vocabulary USING (word) JOIN range(1) ON true ON context USING sum(count)",
    "PIVOT counts ON word IN ('oil' AS o), context",
    "PIVOT counts ON word IN (SELECT word FROM vocabulary)",
    "WITH c AS (FROM counts) PIVOT c ON context",
    "SELECT * FROM (PIVOT (PIVOT counts ON context) ON word) JOIN range(1) ON true",
    "(PIVOT counts ON context) UNION ALL BY NAME (PIVOT counts ON word)",
    "FROM counts PIVOT (sum(count) FOR context IN ('oil')) JOIN (PIVOT counts ON word) ON true",
]


@pytest.fixture(params=["s.duckdb", None], ids=["file", "memory"])
def store(request, folder):
    (folder / "in.csv").write_text("year\n2020\n")
    with coocdb.open(request.param) as store:
        store.add(DOCUMENTS)
        yield store


def places(store, query):
    condition = f"EXISTS ({query})"
    return [
        lambda: store.sql(query),
        lambda: store.matrix(sql=query),
        lambda: store.pairs(where=condition),
        lambda: store.compare("oil", where="true", against=condition),
        lambda: store.collocates("oil", group_by=condition),
        lambda: store.remove(where=condition),
        lambda: store.add(["gas"], where=condition),
    ]


@pytest.mark.parametrize("grouped", [False, True])
def test_what_would_write_is_refused_everywhere(store, folder, grouped):
    with store.transaction() if grouped else nullcontext():
        for query in WRITING:
            with pytest.raises(coocdb.QueryError, match="only reads"):
                store.sql(query)
            for call in places(store, query):
                with pytest.raises(coocdb.QueryError, match=r"only reads|Parser|not one SQL"):
                    call()
    assert store.sql("SELECT id FROM documents ORDER BY id")["id"].to_pylist() == ["a", "b"]
    assert {path.name for path in folder.iterdir() if "s.duckdb" not in path.name} == {"in.csv"}


def test_reading_is_allowed(store):
    for query in READING + PIVOTS:
        assert len(store.sql(query)), query
    with store.transaction():
        for query in READING:
            assert len(store.sql(query)), query
    where = "year IN (FROM read_csv('in.csv')) AND random() < 2 AND today() > '2000-01-01' -- é"
    assert store.remove(where=where).removed == 1


@pytest.mark.parametrize(
    "where", ["true) OR (true", "true; DELETE FROM _document", "true FROM checkpoint()", "true /*"]
)
def test_a_condition_stays_in_its_brackets(store, where):
    with pytest.raises(coocdb.QueryError, match="`where`"):
        store.remove(where=where)
    assert store.info()["documents"] == 2


def test_a_table_name_is_not_run_as_sql(store):
    for name in (f"({DELETE})", f'documents", ({DELETE}) AS "d'):
        for tables in ("$name", "[$name, $name]"):
            with pytest.raises(coocdb.QueryError), store.transaction():
                store.sql(f"FROM query_table({tables})", {"name": name})
    assert store.info()["documents"] == 2


def test_a_macro_is_allowed_if_its_body_is(folder):
    with coocdb.open("s.duckdb") as store:
        store.add(DOCUMENTS)
    with duckdb.connect("s.duckdb") as connection:
        connection.execute("CREATE MACRO decade(y) AS y // 10 * 10")
        connection.execute("CREATE MACRO run(q) AS TABLE FROM query(q)")
    with coocdb.open("s.duckdb") as store:
        assert store.sql("SELECT decade(2021) AS d").to_pylist() == [{"d": 2020}]
        with pytest.raises(coocdb.QueryError, match=r"query\(\) is not among"):
            store.sql("FROM run('SELECT 1')")


def test_a_misspelt_function_gets_duckdbs_suggestion(store):
    with pytest.raises(coocdb.QueryError, match=r'Did you mean "lower"'):
        store.sql("SELECT lowerr('A')")


def test_deep_nesting_is_an_error(store):
    with pytest.raises(coocdb.QueryError):
        store.sql("SELECT " + "+".join(["1"] * 50_000))
