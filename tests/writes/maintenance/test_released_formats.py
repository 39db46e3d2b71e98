"""Every store that a released version made opens whole: see data/make_old_stores.py."""

import shutil
from pathlib import Path

import duckdb
import pytest
from old_stores import FILES, assert_answers, unpack
from support import column, format_of, rows
from systems import needs_links

import coocdb

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")
STORES = [
    (version, name) for version in (1, 2) for name in FILES if (version, name) != (1, "parts")
]
PARTS = Path("parts.duckdb.parts")


def upgrade(path):
    with coocdb.open(path) as store:
        store.compact()


def schema(path):
    """The definitions of the tables, and the names and columns of the views and macros."""
    with duckdb.connect(path, read_only=True) as client:
        return client.sql("""
            SELECT schema_name, table_name, sql FROM duckdb_tables()
            UNION ALL
            SELECT schema_name, table_name, column_name || ' ' || data_type FROM duckdb_columns()
            WHERE NOT internal AND table_name <> 'documents'
            UNION ALL
            SELECT schema_name, function_name, parameters::VARCHAR FROM duckdb_functions()
            WHERE NOT internal
            ORDER BY ALL
        """).fetchall()


def make_fresh_twin(store, path):
    """A new store with indexes of the same names, and vectors of the same size."""
    indexes = "SELECT name, options ->> 'weighting' FROM _index ORDER BY number"
    with coocdb.open(path) as fresh:
        fresh.add(["a b c d e f g a c e"])
        for name, weighting in rows(store.sql(indexes))[1:]:
            fresh.add_index(name, weighting=weighting)
        if vectors := store.info()["vectors"]:
            fresh.embed(dimensions=vectors["dimensions"], min_count=1)


@pytest.mark.parametrize(("version", "name"), STORES)
def test_it_opens_whole_and_has_the_schema_of_a_fresh_store(folder, version, name):
    path, answers = unpack(version, name)
    upgrade(path)
    assert format_of(path) == 3
    with coocdb.open(path) as store:
        assert_answers(store, answers)
        make_fresh_twin(store, "fresh.duckdb")
    assert schema(path) == schema("fresh.duckdb")
    with coocdb.open(path) as store:
        store.remove(column(store, "SELECT id FROM documents"))
        for index in store.indexes()["name"].to_pylist():
            assert not len(store.sql(f"FROM {index}.counts"))


def test_reading_leaves_an_old_store_and_its_parts_as_they_were(folder):
    path, answers = unpack(2, "parts")
    before = {each: each.read_bytes() for each in Path().rglob("*") if each.is_file()}
    with coocdb.open(path, read_only=True) as store:
        assert_answers(store, answers)
    assert {each: each.read_bytes() for each in Path().rglob("*") if each.is_file()} == before


@pytest.mark.parametrize("name", ["rich", "parts"])
def test_what_update_did_outlasts_the_upgrade_and_the_next_sync(folder, name):
    path, _ = unpack(2, name)
    with coocdb.open(path) as store:
        report = store.add_files("shop/patients.csv", sync=True)
        assert (report.added, report.skipped, report.replaced) == (1, 2, 0)  # w3 had been removed
        query = "SELECT id, ward, diagnosis FROM documents WHERE id IN ('w1', 'w2') ORDER BY id"
        assert rows(store.sql(query)) == [("w1", "north", None), ("w2", "east", "croup")]
        stored = "SELECT COLUMNS(*)::VARCHAR FROM _document"
        assert "coocdb-digest" not in str(rows(store.sql(stored)))


@pytest.mark.parametrize("version", [1, 2])
def test_sync_leaves_the_documents_that_were_merged_before_the_upgrade(folder, version):
    with coocdb.open(unpack(version, "rich")[0]) as store:
        assert store.add_files("letters", sync=True) == coocdb.Report(skipped=2)
        assert "letters/cleo.txt" in column(store, "SELECT id FROM documents")
        Path("letters/ben.txt").unlink()
        assert store.add_files("letters", sync=True).removed == 1


def test_sync_leaves_what_may_have_been_uploaded_before_the_upgrade(folder):
    path, _ = unpack(2, "settled")
    Path("mixed.jsonl").unlink()  # format 2 stored an upload of this name just as it did the file
    Path("letters/ben.txt").unlink()
    Path("answers.json").unlink()
    shutil.rmtree("shop")
    with coocdb.open(path) as store:
        with pytest.warns(coocdb.Notice, match="leaves 'm1', 'm2'"):
            store.add_files(".", sync=True)
        stored = set(column(store, "SELECT id FROM documents"))
        assert {"m1", "m2", "m3"} <= stored and "letters/ben.txt" not in stored


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_that_moves_after_the_upgrade_is_noticed(folder, version):
    with coocdb.open(unpack(version, "rich")[0]) as store:
        Path("letters").rename("post")
        assert store.add_files("post", equal_files="moved") == coocdb.Report(moved=2)


def test_the_old_parts_are_deleted(folder):
    upgrade(unpack(2, "parts")[0])
    assert not PARTS.exists()


@needs_links
def test_old_parts_behind_a_link_are_left_for_the_copy_that_may_share_them(folder):
    path, answers = unpack(2, "parts")
    PARTS.rename("elsewhere")
    for link in (PARTS, Path("copy.duckdb.parts")):
        link.symlink_to("elsewhere")
    shutil.copy(path, "copy.duckdb")
    with pytest.warns(coocdb.Notice, match="may share the link"):
        upgrade(path)
    with coocdb.open("copy.duckdb", read_only=True) as copy:
        assert_answers(copy, answers)


@pytest.mark.parametrize("damage", [Path.unlink, lambda part: part.write_bytes(b"PAR1")])
def test_a_damaged_part_stops_the_upgrade(folder, damage):
    path, _ = unpack(2, "parts")
    damage(next(PARTS.glob("*/documents-*")))
    with pytest.raises(coocdb.StoreError, match="missing or has been altered"):
        upgrade(path)
    assert format_of(path) == 2


@pytest.mark.parametrize("name", ["rich", "parts"])
def test_what_users_made_in_the_file_is_kept(folder, name):
    path, _ = unpack(2, name)
    with duckdb.connect(path) as client:
        client.execute(f"""
            SET VARIABLE coocdb_parts = '{PARTS}';
            CREATE TABLE _words_99 AS SELECT 'w2' AS id;
            CREATE VIEW mine AS SELECT ward FROM _words_99 JOIN documents USING (id);
        """)
    upgrade(path)
    with duckdb.connect(path) as client:
        assert client.sql("FROM mine").fetchall() == [("east",)]
