"""`compact --to FILE --overwrite`, which restores a backup."""

import os
import shutil
from pathlib import Path

import duckdb
import pytest
from in_parts import built_in_parts
from support import COOCDB, built, corpus, ids, python, start
from systems import needs_links

import coocdb

STORE = Path("s.duckdb")
RESTORE = "compact backup.duckdb --to s.duckdb --overwrite"


@pytest.fixture(autouse=True)
def backup(folder):
    built([{"id": "saved", "text": "oil rose"}], "backup.duckdb").close()


def make_store():
    return built([{"id": "later", "text": "gas fell"}], STORE)


def assert_restored():
    with coocdb.open(STORE) as store:
        assert ids(store) == ["saved"] and store.check().ok
    assert sorted(map(str, Path().iterdir())) == ["backup.duckdb", "s.duckdb"]


def test_it_replaces_another_store_only_when_asked(cli):
    make_store().close()
    STORE.chmod(0o600)
    assert "--overwrite" in cli(RESTORE.removesuffix(" --overwrite"), status=1).err
    cli(RESTORE)
    assert_restored()
    assert os.name == "nt" or STORE.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("size", [None, 0, 20_000], ids=["deleted", "emptied", "cut short"])
def test_it_replaces_a_damaged_store_and_its_log(cli, size):
    make_store().close()
    python("import coocdb, os; s = coocdb.open('s.duckdb'); s.add(['coal held']); os._exit(0)")
    assert Path("s.duckdb.wal").exists()
    STORE.unlink() if size is None else os.truncate(STORE, size)
    cli(RESTORE)
    assert_restored()


def test_the_parts_of_the_replaced_store_go_with_it(cli):
    built_in_parts(corpus(4), STORE).close()
    cli(RESTORE)
    assert_restored()


@needs_links
def test_a_backup_keeps_the_parts_that_it_shares_with_the_replaced_store(cli):
    built_in_parts(corpus(4), STORE).close()
    shutil.copy(STORE, "backup.duckdb")
    Path("backup.duckdb.parts").symlink_to("s.duckdb.parts")
    cli(RESTORE)
    assert ids(coocdb.open("backup.duckdb")) == ids(coocdb.open(STORE)) == ["d0", "d1", "d2", "d3"]


@pytest.mark.parametrize("is_database", [False, True])
def test_it_spares_a_file_that_is_no_store(cli, is_database):
    if is_database:
        with duckdb.connect(STORE) as client:
            client.execute("CREATE TABLE mine AS SELECT 1")
    else:
        STORE.write_text("my thesis")
    before = STORE.read_bytes()
    assert "not a coocdb store" in cli(RESTORE, status=1).err
    assert STORE.read_bytes() == before


def test_an_open_store_goes_on_with_the_restored_one():
    with make_store() as store:
        with start(*COOCDB, *RESTORE.split()) as restoring:
            assert restoring.wait(60) == 0
        store.add([{"id": "next", "text": "coal held"}])
        assert ids(store) == ["next", "saved"]


def test_a_change_under_way_is_not_lost():
    with make_store() as store:
        with store.transaction():
            store.add([{"id": "next", "text": "coal held"}])
            with start(*COOCDB, *RESTORE.split(), "--wait", 0) as restoring:
                assert "busy" in restoring.communicate(timeout=60)[1] and restoring.returncode == 3
        assert ids(store) == ["later", "next"]


def test_it_needs_a_target():
    with pytest.raises(coocdb.OptionError, match="needs"):
        coocdb.open("backup.duckdb").compact(overwrite=True)
