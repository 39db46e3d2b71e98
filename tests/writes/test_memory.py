"""Memory follows the bytes of documents, however they are divided among rows."""

import random
import sys

import duckdb
import pyarrow as pa
import pytest
from support import column, ids, python, rows

import coocdb
from coocdb.options.index import TokenOptions
from coocdb.runtime.parallel import Workers, threads
from coocdb.storage import memory
from coocdb.storage.statements import Statements
from coocdb.storage.tables import documents
from coocdb.text import segments, tokenizer

# Long words make many bytes of few tokens, which keeps the counting quick.
WORDS = [letter * 99 for letter in "abcdefg"]


@pytest.fixture
def little_memory(monkeypatch):
    """Leave DuckDB 40 MB, in place of the least that --memory can."""
    monkeypatch.setattr(memory, "_LEAST_FOR_DUCKDB", 40 * 10**6)
    monkeypatch.setattr(memory, "_LEAST_PER_DUCKDB_THREAD", 30 * 10**6)
    return {"memory": "250MB"}


def text_of(size):
    return " ".join(WORDS[at % len(WORDS)] for at in range(size // 100))


@pytest.mark.parametrize(
    ("number", "size", "field"),
    [(1200, 50_000, "text"), (150, 400_000, "text"), (2, 30_000_000, "text"), (150, 400_000, "a")],
)
def test_long_documents_go_through_every_change(folder, little_memory, number, size, field):
    long = text_of(size)
    names = [f"d{at}" for at in range(number)]
    with coocdb.open("s.duckdb", window=1, **little_memory) as store:
        store.add({"id": name, "text": "oil rose", field: long} for name in names)
        store.compact(to="copy.duckdb")
        assert store.remove(where="id[2:]::INTEGER % 2 = 1").removed == number // 2
        store.compact()
        assert column(store, "SELECT id FROM documents") == names[::2]
        query = f"SELECT count(*) FROM documents WHERE {field} = ?"
        assert column(store, query, long) == [number // 2]
        assert store.merge(["copy.duckdb"]).added == number // 2
        tokens = number * (size // 100 if field == "text" else 2)
        assert column(store, "SELECT count(*) FROM tokens") == [tokens]
        assert column(store, "SELECT sum(count)::BIGINT FROM counts") == [2 * (tokens - number)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_condition_on_text_holds_few_documents_at_a_time(folder):
    with coocdb.open("s.duckdb", window=1) as store:
        store.add({"id": str(at), "text": "a" * 400_000 + str(at % 2)} for at in range(300))
    code = """
import coocdb, re
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
with coocdb.open("s.duckdb", read_only=True) as store:
    store.sql("SELECT max(length(text)) FROM documents")
    before = peak()
    store.sql("SELECT count(*) FROM documents WHERE text LIKE '%b' OR id <> '7'")
    print(peak() - before)
"""
    assert int(python(code)) < 50_000  # kB, of 120 MB


def test_padding_is_hidden_and_goes_with_its_document():
    store = coocdb.open()
    store.add([{"id": id, "text": text_of(size)} for id, size in [("a", 9000), ("b", 100)]])
    assert column(store, "SELECT count(*) FROM _document_row") == [2 + 9]
    assert ids(store) == ["a", "b"]
    store.remove(["a"])
    assert column(store, "SELECT id FROM _document_row") == ["b"]
    assert column(store, "SELECT largest_document FROM _store")[0] < 1000


def test_batches_follow_bytes_where_there_are_no_tokens(monkeypatch):
    store = coocdb.open()
    store.add([{"id": str(at), "text": "." * 10_000} for at in range(20)])
    monkeypatch.setattr(documents, "BATCH_TOKENS", 2000)
    read, sizes = documents.read, []

    def measured(*arguments):
        sizes.append((table := read(*arguments)).nbytes)
        return table

    monkeypatch.setattr(documents, "read", measured)
    assert coocdb.open().merge([store]).added == 20
    assert 10_000 < max(sizes) < 40_000


@pytest.mark.parametrize("call", [lambda s: s.check(), lambda s: coocdb.open().merge([s])])
def test_duckdb_has_a_small_share_while_documents_are_counted(folder, monkeypatch, call):
    query = "SELECT current_setting('memory_limit')"
    read, limits = documents.read, set()

    def watched(session, some, columns):
        if "tokens" in columns:
            limits.update(session.connection.execute(query).fetchall()[0])
        return read(session, some, columns)

    with coocdb.open("s.duckdb") as store:
        store.add(["oil rose"])
        monkeypatch.setattr(documents, "read", watched)
        call(store)
    assert limits == {"238.4 MiB"}  # an eighth of 2 GB


def test_sql_streams_long_documents_a_few_at_a_time(monkeypatch):
    store = coocdb.open()
    store.add([{"id": str(at), "text": "." * 10_000} for at in range(20)])
    monkeypatch.setattr(documents, "BATCH_TOKENS", 2500)
    with store.sql_batches("FROM documents") as reader:
        assert [len(batch) for batch in reader] == [2] * 10


def test_a_large_task_takes_the_place_of_several():
    def drawn_for_the_first_result(nbytes):
        items = iter(range(10))
        next(Workers(threads().executor, 4).map(abs, items, lambda _: nbytes))
        return next(items)

    assert [drawn_for_the_first_result(size) for size in (0, 80 << 20, 200 << 20)] == [5, 2, 1]


@pytest.mark.parametrize("seed", range(5))
def test_passages_give_the_tokens_of_the_whole(monkeypatch, seed):
    rng = random.Random(seed)
    pieces = ["oil", "Öl", "it's", "3.5", "石油价格", " ", " ", "\n", "\u0301", ",", "\xa0"]
    texts = ["".join(rng.choices(pieces, k=rng.choice([0, 1, 60]))) for _ in range(12)]

    def spelled():
        tokens = tokenizer.tokenize(pa.array(texts)[1:], TokenOptions())
        words = tokens.words.to_pylist()
        assert len(set(words)) == len(words)
        return [[words[at] for at in each] for each in tokens.documents.to_pylist()]

    whole = spelled()
    monkeypatch.setattr(tokenizer, "_PASSAGE_BYTES", 7)
    assert spelled() == whole


def test_sentences_are_found_across_passages(monkeypatch):
    monkeypatch.setattr(segments, "_PASSAGE_LENGTH", 50)
    store = coocdb.open(context="sentence")
    store.add(["Oil rose again. Gas fell. " * 20 + "Coal " + "and " * 40 + "tin held."])
    found = rows(store.sql("FROM counts WHERE word IN ('oil', 'coal') ORDER BY ALL"))
    assert found == [
        *[("coal", context, 1) for context in ("and", "held", "tin")],
        *[("oil", context, 20) for context in ("again", "rose")],
    ]


def test_a_query_that_runs_out_of_memory_names_the_option(folder, little_memory):
    query = "SELECT len(list(repeat('x', 1000) || range)) FROM range(2000000)"
    with coocdb.open("s.duckdb", **little_memory) as store:
        store.add(["oil rose"])
        with pytest.raises(coocdb.Error, match=r"out of memory\. Allow more with `memory`$"):
            store.sql(query)


@pytest.mark.parametrize(
    ("kind", "prefix"),
    [
        (duckdb.TransactionException, "TransactionContext Error: Failed to commit: "),
        (duckdb.FatalException, "FATAL Error: Failed to create checkpoint because of error: "),
        (OSError, ""),  # as Arrow passes it on in mid-stream
    ],
)
def test_no_way_of_failing_passes_on_the_advice_of_duckdb(kind, prefix):
    connection = duckdb.connect(config={"memory_limit": "5MB", "temp_directory": ""})
    with pytest.raises(duckdb.OutOfMemoryException, match="SET ") as original:
        connection.execute("SELECT list(range) FROM range(10000000)").fetchall()

    def failing():
        raise kind(prefix + str(original.value).removeprefix("Out of Memory Error: "))
        yield

    with pytest.raises(coocdb.Error) as caught:
        list(Statements(connection, "s.duckdb").stream(failing()))
    assert str(caught.value) == "s.duckdb: out of memory. Allow more with `memory`"


@pytest.mark.parametrize("by_table", [False, True])
def test_fields_that_update_makes_long_get_padding(folder, by_table):
    long, names = text_of(100_000), [f"d{at}" for at in range(300)]
    with coocdb.open("s.duckdb", window=1) as store:
        store.add({"id": name, "text": "oil rose"} for name in [*names, "last"])
        before = store.sql("SELECT id, text, added_at FROM documents")
        if by_table:
            store.update(table=[{"id": name, "a": name + long} for name in names])
        else:
            store.update(names, set={"a": long})
        assert store.sql("SELECT id, text, added_at FROM documents").equals(before)
        assert 200_000 < column(store, "SELECT largest_document FROM _store")[0] < 201_000
        assert column(store, "SELECT count(padding_of) // 300 FROM _document_row") == [195]
        store.compact()
        store.update(names, unset=["a"])
        assert column(store, "SELECT max(size) FROM _document")[0] < 1000 and store.check()


def test_an_update_may_use_most_of_the_memory(folder, little_memory):
    with coocdb.open("s.duckdb", window=1, **little_memory) as store:
        store.add({"id": str(at), "text": "oil rose"} for at in range(3000))
        assert store.update(where="true", set={"a": text_of(10_000)}).updated == 3000
        assert column(store, "SELECT DISTINCT a FROM documents") == [text_of(10_000)]
