"""Things that happen to a store's file behind its back."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest
from support import COOCDB, built, lines, python, start
from systems import windows_lacks

import coocdb
from coocdb.runtime import descriptors
from coocdb.storage.file import replacement

A, B = {"id": "a", "text": "owl bee"}, {"id": "b", "text": "cow elk"}
pytestmark = pytest.mark.usefixtures("folder")
on_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux has these locks and /proc"
)


def ids(path):
    with coocdb.open(path) as store:
        return sorted(store.sql("SELECT id FROM documents")["id"].to_pylist())


@windows_lacks("way to delete a file that is in use")
def test_a_file_deleted_while_attached_is_made_anew():
    coocdb.open("s.duckdb").add([A])
    Path("s.duckdb").unlink()
    with coocdb.open("s.duckdb") as store:
        store.add([B])
    assert ids("s.duckdb") == ["b"]


@on_linux
def test_copying_the_file_in_a_transaction_lets_no_other_writer_in():
    Path("n.txt").write_text("yak zebu")
    with coocdb.open("s.duckdb") as store, store.transaction():
        store.add([A])
        shutil.copy("s.duckdb", "copy.duckdb")
        other = subprocess.run(
            [*COOCDB, "add", "s.duckdb", "n.txt", "--wait=0"], capture_output=True
        )
    assert other.returncode == 3 and b"busy" in other.stderr
    assert ids("s.duckdb") == ["a"]


@windows_lacks("fork")
def test_a_forked_child_can_use_a_store_that_its_parent_has_used():
    script = f"""
import os, sys, coocdb
store = coocdb.open("s.duckdb")
store.add([{A}])
if not os.fork():
    store.add([{B}])
    sys.exit(0)
sys.exit(os.wait()[1] != 0)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0
    assert ids("s.duckdb") == ["a", "b"]


def test_a_store_in_constant_use_lets_a_writer_through():
    Path("n.txt").write_text("yak zebu")
    with coocdb.open("s.duckdb") as store:
        store.add([A])
        writer = subprocess.Popen([*COOCDB, "add", "s.duckdb", "n.txt", "--wait=30"])
        while writer.poll() is None:
            store.sql("SELECT 1")
            time.sleep(0.02)
    assert writer.returncode == 0 and ids("s.duckdb") == ["a", "n.txt"]


def test_a_backup_never_overwrites_the_store_or_a_changed_copy():
    with coocdb.open("live.duckdb") as live:
        live.add([A])
        live.compact(to="backup.duckdb")
        with coocdb.open("backup.duckdb") as backup:
            with pytest.raises(coocdb.StoreError, match="will not overwrite"):
                backup.compact(to="live.duckdb")
            backup.add([B])
        live.remove("a")
        with pytest.raises(coocdb.StoreError, match="will not overwrite"):
            live.compact(to="backup.duckdb")
    assert ids("backup.duckdb") == ["a", "b"]


@pytest.mark.parametrize("kept_bytes", [4, 200])
def test_a_log_torn_by_a_crash_is_cleared_away(kept_bytes):
    with coocdb.open("s.duckdb") as store:
        store.add([A])
    crash = f"import coocdb, os; s = coocdb.open('s.duckdb'); s.add([{B}]); os._exit(0)"
    subprocess.run([sys.executable, "-c", crash], check=True)
    log = Path("s.duckdb.wal")
    log.write_bytes(log.read_bytes()[:kept_bytes])
    before = Path("s.duckdb").read_bytes(), log.read_bytes()
    assert ids("s.duckdb") == ["a"]
    assert (Path("s.duckdb").read_bytes(), log.read_bytes()) == before  # reading changes nothing
    built([A], "s.duckdb").close()
    assert ids("s.duckdb") == ["a"]
    assert not log.exists()


def test_a_store_cut_short_is_refused_and_left_alone():
    built(lines(50), "whole.duckdb").close()
    whole, cut = Path("whole.duckdb").read_bytes(), Path("s.duckdb")
    at_blocks = range(3 * 4096, len(whole), 65536)
    for size in [1, 12, 4096, 8000, len(whole) // 2, len(whole) - 1, *at_blocks]:
        cut.write_bytes(whole[:size])
        with pytest.raises(coocdb.StoreError, match="is damaged"):
            coocdb.open(cut).add([A])
        assert cut.read_bytes() == whole[:size]


def test_a_store_whose_free_blocks_were_trimmed_is_not_taken_for_damaged():
    built([A], "s.duckdb").close()

    def is_trimmed_after_dropping(rows):
        with duckdb.connect("s.duckdb") as client:
            client.execute(f"CREATE TABLE big AS SELECT hash(range) FROM range({rows}); CHECKPOINT")
            client.execute("DROP TABLE big; CHECKPOINT")
        with duckdb.connect("s.duckdb", read_only=True) as client:
            size = "SELECT total_blocks * block_size FROM pragma_database_size()"
            ((listed,),) = client.sql(size).fetchall()
        return Path("s.duckdb").stat().st_size < listed

    # Whether DuckDB trims depends on where it happened to put its blocks.
    assert any(map(is_trimmed_after_dropping, range(200_000, 1_000_000, 100_000)))
    assert ids("s.duckdb") == ["a"]


def test_an_empty_file_becomes_a_store_unless_a_log_shows_that_it_was_one():
    for name in ("s.duckdb", "cut.duckdb", "cut.duckdb.wal"):
        Path(name).touch(mode=0o600)
    built([A], "s.duckdb").close()
    assert ids("s.duckdb") == ["a"]
    assert os.name == "nt" or Path("s.duckdb").stat().st_mode & 0o777 == 0o600
    with pytest.raises(coocdb.StoreError, match="is damaged"):
        built([A], "cut.duckdb")


@pytest.fixture
def no_inodes(monkeypatch):
    """Some network drives give every file the inode number 0."""

    def without_inode(function):
        def status_of(*arguments, **keywords):
            fields, named = function(*arguments, **keywords).__reduce__()[1]
            return os.stat_result((fields[0], 0, *fields[2:]), named)

        return status_of

    for name in ("stat", "lstat", "fstat"):
        monkeypatch.setattr(os, name, without_inode(getattr(os, name)))
    assert Path().stat().st_ino == 0


def test_a_store_works_where_files_have_no_inode_numbers(no_inodes):
    built([A], "s.duckdb").close()
    assert ids("s.duckdb") == ["a"]
    Path("stop.txt").write_text("elk")
    with coocdb.open("s.duckdb") as store:
        store.add([B])
        store.add_index("fewer", stopwords="stop.txt")
        store.export("counts.csv")
        store.export("counts.csv")
        store.compact()
        store.compact(to="copy.duckdb")
        store.compact(to="copy.duckdb")
        with pytest.raises(coocdb.Error):
            store.add_index("none", stopwords="copy.duckdb")
    assert ids("s.duckdb") == ids("copy.duckdb") == ["a", "b"]


def test_without_inode_numbers_one_file_is_never_read_in_place_of_another(no_inodes):
    built([A], "s.duckdb").close()  # Windows lets nobody read a file that is attached for writing
    with coocdb.open("s.duckdb") as store, store.sql_batches("FROM documents"):
        for name in ("one", "two"):
            Path(name).write_text(name)
        for name in ("one", "two"):
            with descriptors.reading(Path(name)) as file:
                assert file.read() == name.encode()
            assert descriptors.is_duckdb_file(Path("s.duckdb"))


IS_LOCKED = """
import fcntl
try:
    fcntl.lockf(open("s.duckdb", "r+"), fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    print("locked")
"""


@on_linux
@pytest.mark.parametrize("read_only", [False, True])
def test_a_users_own_connection_keeps_its_lock(read_only):
    built([A], "s.duckdb").close()
    other = built([B], "other.duckdb", wait=0)
    Path("link.csv").symlink_to("s.duckdb")
    calls = [
        lambda: coocdb.open("s.duckdb", wait=0.1).close(),
        lambda: coocdb.open("s.duckdb", wait=0).add([B]),
        lambda: coocdb.open("s.duckdb", wait=0).compact(),
        lambda: other.compact(to="s.duckdb"),
        lambda: other.export("link.csv"),
        lambda: other.merge("s.duckdb"),
        lambda: other.add_files("link.csv"),
        lambda: other.add_files(".", skip_bad=True),
        lambda: coocdb.load("s.duckdb"),
        lambda: other.add_index("x", stopwords="s.duckdb"),
    ]
    open_before = len(list(Path("/dev/fd").iterdir()))
    with duckdb.connect("s.duckdb", read_only=read_only):
        for number, call in enumerate(calls):
            with suppress(coocdb.Error):
                call()
            assert python(IS_LOCKED) == "locked\n", number
        assert len(list(Path("/dev/fd").iterdir())) <= open_before + 5
    built([B], "s.duckdb").close()
    assert python(IS_LOCKED) == ""


@on_linux
def test_a_reader_that_connects_between_calls_keeps_its_lock_and_takes_it_along():
    built([A], "s.duckdb").close()
    store = coocdb.open("s.duckdb")
    with duckdb.connect("s.duckdb", read_only=True):
        store.close()
        assert python(IS_LOCKED) == "locked\n"
    assert python(IS_LOCKED) == ""


@pytest.mark.parametrize("options", [[], ["--to", "copy.duckdb"]])
def test_compacts_that_start_together_all_succeed(folder, options):
    built([A], "s.duckdb").close()
    compacts = [start(*COOCDB, "compact", "s.duckdb", *options) for _ in range(3)]
    for compact in compacts:
        _, errors = compact.communicate(timeout=90)
        assert compact.returncode == 0, errors
    assert {path.name for path in folder.iterdir()} == {"s.duckdb", *options[1:]}
    assert all(ids(path) == ["a"] for path in folder.iterdir())


@on_linux
@pytest.mark.filterwarnings("ignore:.* is busy")
def test_where_an_open_file_cannot_be_replaced_it_is_closed_and_writers_stay_out(monkeypatch):
    Path("n.txt").write_text("yak zebu")
    store, replace, rivals = built([A], "s.duckdb"), Path.replace, []

    def as_on_windows(source, target):
        opened = {os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()}
        assert not opened & {str(source), str(target)}
        if not rivals:
            command = [*COOCDB, "add", "s.duckdb", "n.txt", "--wait=0"]
            rivals.append(subprocess.run(command, capture_output=True, text=True))
            raise PermissionError  # as while a reader has it open
        return replace(source, target)

    monkeypatch.setattr(replacement, "CAN_REPLACE_OPEN_FILES", False)
    monkeypatch.setattr(Path, "replace", as_on_windows)
    inode = Path("s.duckdb").stat().st_ino
    store.compact()
    assert "busy" in rivals[0].stderr
    assert Path("s.duckdb").stat().st_ino != inode and ids("s.duckdb") == ["a"]


NOT_ON_WINDOWS = ["a?b", "it's [a]*", "n" * 243, "é" * 121]
needs_any_name = windows_lacks(
    "file names with * or ?, and by default no paths over 260 characters"
)


@pytest.mark.parametrize(
    "stem",
    [
        "~s",
        "it's [a] нефть",
        *(pytest.param(each, marks=needs_any_name) for each in NOT_ON_WINDOWS),
    ],
    ids=len,
)
def test_odd_names_work(cli, folder, stem):
    Path("n.txt").write_text("yak zebu")
    store, copy, export = f"{stem}.duckdb", f"{stem}2.duckdb", f"{stem}.csv"
    cli("add", store, "n.txt")
    cli("compact", store)
    cli("compact", store, "--to", copy)
    cli("export", copy, export)
    assert {path.name for path in folder.iterdir()} == {"n.txt", store, copy, export}


@needs_any_name
@pytest.mark.parametrize(
    ("name", "cause"),
    [("why?/s.duckdb", "folder with ?"), ("n" * 253, "too long"), ("n" * 300, "too long")],
    ids=["question mark", "253", "300"],
)
def test_a_name_that_leaves_no_place_for_a_log_is_refused(cli, folder, name, cause):
    Path("why?").mkdir()
    Path("n.txt").write_text("yak zebu")
    cli("add s.duckdb n.txt")
    assert cause in cli("add", name, "n.txt", status=1).err
    assert cause in cli("compact s.duckdb --to", name, status=1).err
    assert {path.name for path in folder.rglob("*")} == {"why?", "n.txt", "s.duckdb"}
    if len(name) <= 255:
        cli("export s.duckdb", f"{name[:-4]}.csv")
        Path("s.duckdb").rename(name)
        outcome = cli("pairs", name, status=0 if "?" in name else 1)
        assert "yak" in outcome.out or cause in outcome.err
        assert cause in cli("remove", name, "n.txt", status=1).err


@windows_lacks("file names with a backslash")
def test_a_backslash_never_reaches_another_store(tmp_path):
    (tmp_path / "a").mkdir()
    with coocdb.open(tmp_path / "a" / "b.duckdb") as store:
        store.add(["owl bee"])
    named = tmp_path / "a\\b.duckdb"
    named.write_bytes(store.path.read_bytes())
    with pytest.raises(coocdb.Error, match="backslash"), coocdb.open(named) as other:
        other.remove(where="true")
