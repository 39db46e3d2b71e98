"""Transactions, check and repair, and compacting."""

import os
import random
from pathlib import Path

import duckdb
import pytest
from support import built, corpus, ids, lines, tiny_sizes, views

import coocdb
from coocdb.counting.counter import IndexCounter

A, B = {"id": "a", "text": "owl bee"}, {"id": "b", "text": "bee cow"}


def test_a_transaction_sees_its_own_changes_and_can_undo_the_store(folder):
    store = coocdb.open("s.duckdb")
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.add([A])
        assert store.matrix(window=1)["owl", "bee"] == 1
        raise KeyboardInterrupt
    assert not list(folder.iterdir())
    assert store.add([A]).added == 1


@pytest.mark.parametrize("path", [None, "s.duckdb"])
@pytest.mark.parametrize(
    "fail",
    [
        lambda store: store.add([{"id": "c", "text": "elk"}, A | {"text": "yak"}]),
        lambda store: store.remove(["a", "nobody"]),
        lambda store: store.sql("SELECT word::INT FROM counts"),
        lambda store: store.sql("FROM nothing"),
        lambda store: store.collocates("unicorn"),
    ],
    ids=["add", "remove", "running query", "bad query", "unknown word"],
)
def test_a_failure_caught_inside_a_transaction_loses_nothing_silently(folder, path, fail):
    store, kept = built([A], path), [A, B]
    try:
        with store.transaction():
            store.add([B])
            with pytest.raises(coocdb.Error):
                fail(store)
    except coocdb.StoreError:
        kept = [A]
    assert ids(store) == [each["id"] for each in kept]
    assert store.info()["documents"] == len(kept)
    assert store.check().problems == []


def test_a_source_may_read_the_store_that_it_feeds():
    store = built([A])
    store.add({"id": id + "2", "text": ids(store)[0]} for id in "ab")
    assert ids(store) == ["a", "a2", "b2"]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE _base_1 SET count = count + 1 WHERE rowid = 0",
        "DELETE FROM _base_2 WHERE rowid = 0",
        "CREATE OR REPLACE MACRO _total_1() AS 1e9",
        "INSERT INTO _delta_1 VALUES (900, 800, 1)",
        "UPDATE _words_1 SET row_sum = 1 WHERE word = 'owl'",
        "UPDATE _words_1 SET word = 'awl' WHERE word = 'owl'",
        "DELETE FROM _words_2 WHERE word = 'owl'",
        "UPDATE _index SET units = 1 WHERE name = 'whole'",
        "UPDATE _store SET tokens = 1",
    ],
)
def test_check_finds_damage_and_repair_fixes_it(cli, damage):
    with built(corpus(4), "s.duckdb") as store:
        store.add_index("whole", context="document")
        sound = views(store), store.info()["tokens"]
    with duckdb.connect("s.duckdb") as raw:
        raw.execute(damage)
    assert "--repair" in cli("check s.duckdb", status=1).err
    assert "repaired" in cli("check s.duckdb --repair").out
    assert cli("check s.duckdb").out.startswith("ok")
    with coocdb.open("s.duckdb") as store:
        assert (views(store), store.info()["tokens"]) == sound


def test_compact_leaves_no_trace_of_removed_documents(folder):
    # Lists of words may be compressed, so they are searched through SQL as well.
    secret = {"id": "qqidqq", "text": "Owl zzwordzz.", "qqfieldqq": "qqvalueqq"}
    traces = [b"qqidqq", b"zzwordzz", b"qqfieldqq", b"qqvalueqq"]
    with built([secret, *corpus(30)], "s.duckdb") as store:
        store.add_index("whole", context="document")
        store.embed(dimensions=2, min_count=1)
    assert all(trace in Path("s.duckdb").read_bytes() for trace in traces)
    with coocdb.open("s.duckdb") as store:
        store.remove("qqidqq")
        before = views(store)
        store.compact(to="copy.duckdb")
        store.compact()
        assert views(store) == views(coocdb.open("copy.duckdb")) == before
    assert sorted(path.name for path in folder.iterdir()) == ["copy.duckdb", "s.duckdb"]
    for path in folder.iterdir():
        assert [trace for trace in traces if trace in path.read_bytes()] == []
        with duckdb.connect(":memory:") as raw:
            raw.execute(f"ATTACH '{path}' AS store (READ_ONLY); USE store")
            for (table,) in raw.sql("SELECT table_name FROM duckdb_tables()").fetchall():
                assert "zzwordzz" not in str(
                    raw.sql(f"SELECT t::VARCHAR FROM {table} t").fetchall()
                )


def test_compact_shrinks_the_file_and_keeps_its_permissions(cli):
    noise = [random.Random(seed).randbytes(20_000).hex() for seed in range(50)]
    with built([A, *({"text": "elk", "noise": each} for each in noise)], "s.duckdb") as store:
        store.remove(where="id <> 'a'")
    path = Path("s.duckdb")
    path.chmod(0o600)
    size = path.stat().st_size
    cli("compact s.duckdb")
    assert path.stat().st_size < size
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


def test_compact_to_refreshes_a_copy_but_spares_another_store(cli):
    built([A], "s.duckdb").close()
    built([B], "other.duckdb").close()
    cli("compact s.duckdb --to copy.duckdb")
    built([B], "s.duckdb").close()
    original = Path("s.duckdb").read_bytes()
    cli("compact s.duckdb --to copy.duckdb")
    cli("compact s.duckdb --to other.duckdb", status=1)
    assert Path("s.duckdb").read_bytes() == original
    assert (ids(coocdb.open("copy.duckdb")), ids(coocdb.open("other.duckdb"))) == (
        ["a", "b"],
        ["b"],
    )


def test_deltas_are_merged_without_compact():
    texts = lines(3000, words=300)
    store = coocdb.open()
    for start in range(0, len(texts), 300):
        store.add(texts[start : start + 300])
    stored = store.sql("SELECT count(*) FROM (FROM _base_1 UNION ALL FROM _delta_1)")[0][0].as_py()
    assert stored < store.info()["pairs"]
    assert (store.matrix().csr != built(texts).matrix().csr).nnz == 0


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_ctrl_c_while_counts_are_written_stays_ctrl_c(monkeypatch, error):
    store, blocks = built([A]), IndexCounter.blocks

    def interrupted(counter):
        yield from blocks(counter)
        raise error

    monkeypatch.setattr(IndexCounter, "blocks", interrupted)
    with tiny_sizes(), pytest.raises(error):
        store.add(lines(20))
    assert ids(store) == ["a"]


def test_a_rolling_window_goes_on_once_it_has_emptied_the_store():
    store = coocdb.open()
    store.add([{"text": "owl bee", "day": "2020-01-01"}], where="day < current_date")
    assert [store.remove(where="day < today() - 30").removed for _ in range(2)] == [1, 0]


def test_merge_keeps_arrival_times_and_column_types_and_takes_a_prefix():
    other, merged = coocdb.open(), coocdb.open()
    other.add([{"id": "a", "text": "owl bee", "y": 1}])
    other.add([{"id": "b", "text": "owl cow", "y": "9,5"}])
    merged.merge(other, id_prefix="jan/")
    query = "SELECT added_at, y FROM documents ORDER BY id"
    assert merged.sql(query).equals(other.sql(query))
    assert merged.sql("SELECT id FROM documents")["id"].to_pylist() == ["jan/a", "jan/b"]
