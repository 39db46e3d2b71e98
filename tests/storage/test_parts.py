"""A store with parts does what a store in one file does, and its folder is kept safe."""

import os
import shutil
import sys
import threading
from datetime import UTC, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from in_parts import add_as_parts, built_in_parts, part_files
from oracle import Counts
from support import assert_index, built, cells, column, corpus, ids, rows, start, tiny_sizes, views
from systems import needs_links

import coocdb
from coocdb.counting.sums.cells import pack, sum_cells
from coocdb.storage.parquet import part_files as files
from coocdb.storage.parquet import stored_parts
from coocdb.storage.tables import counts, documents
from coocdb.storage.tables.catalog import save_catalog
from coocdb.storage.user_sql.sandbox import Sandbox

DOCUMENTS = corpus(12)
pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    built_in_parts(DOCUMENTS, folder / "s.duckdb", window=2).close()
    return folder


@pytest.fixture
def path(original, tmp_path):
    shutil.copytree(original, tmp_path / "here")
    with coocdb.open(tmp_path / "here" / "s.duckdb") as store:
        store.remove([], missing_ok=True)
    return store.path


@pytest.fixture
def store(path):
    with coocdb.open(path) as store:
        yield store


def contents(folder):
    return sorted(each.relative_to(folder) for each in folder.rglob("*") if ".parts" in str(each))


def plainly(path, query="SELECT count(*) FROM documents"):
    with duckdb.connect(path, read_only=True) as client:
        return client.execute(query).fetchall()


def test_questions_have_the_answers_of_one_file(store):
    single = built(DOCUMENTS, window=2)
    assert_index(store, Counts(DOCUMENTS, window=2))
    assert views(store) == views(single)
    for ask in (
        lambda each: each.collocates("owl"),
        lambda each: each.collocates("owl", where="year > 2000", window=3),
        lambda each: each.kwic("bee"),
        lambda each: each.pairs(),
        lambda each: each.words(size=2),
    ):
        assert rows(ask(store)) == rows(ask(single)) != []
    assert cells(store.matrix()) == cells(single.matrix())
    all_files = [store.path, *part_files(store.path)]
    assert store.info()["size"] == sum(file.stat().st_size for file in all_files)


@pytest.mark.parametrize(
    ("name", "options"),
    [("m.csv", {"values": "ppmi"}), ("m.bin", {}), ("m.mtx", {"rows": "documents"})],
)
def test_exports_are_those_of_one_file(store, tmp_path, name, options):
    written = []
    for at, each in enumerate((store, built(DOCUMENTS, window=2))):
        each.remove("d1")
        each.update("d4", set={"mood": "calm"})
        each.add([{"id": "local", "text": "owl gnu"}])
        (out := tmp_path / f"out{at}").mkdir()
        each.export(out / name, **options)
        written.append({f.name: f.read_bytes() for f in out.iterdir() if f.suffix != ".json"})
    assert written[0] == written[1] and written[0][name]


def test_a_part_has_the_columns_of_the_table(store):
    (first, *_), names = part_files(store.path, "documents"), "SELECT column_name, column_type FROM"
    table = store.sql(f"{names} (DESCRIBE SELECT * EXCLUDE (padding_of) FROM _document_row)")
    assert store.sql(f"{names} (DESCRIBE FROM read_parquet('{first}'))") == table


def test_changes_leave_it_equal_to_one_file(store):
    single, later = built(DOCUMENTS, window=2), corpus(20, seed=1)
    steps = [
        lambda each: each.add([document.record() for document in later[10:15]], replace=True),
        lambda each: each.update(["d1", "d7", "d13"], set={"mood": "calm" * 500}),
        lambda each: each.remove(["d0", "d7"]),
        lambda each: each.add_index("whole", context="document", stem="en"),
        lambda each: add(each, later[15:18]),
        lambda each: each.update(where="year = 2001", set={"year": 1990}),
        lambda each: add(each, later[18:], to_delta=True),
        lambda each: each.compact(),
        lambda each: each.add_index("main", replace=True, window=1),
        lambda each: each.drop_index("whole"),
    ]

    def add(each, more, to_delta=False):
        if each is store:
            add_as_parts(store, more, to_delta=to_delta)
        else:
            each.add([document.record() for document in more])

    with tiny_sizes():
        for step in steps:
            assert step(store) == step(single)
            assert views(store) == views(single)
    assert store.check().problems == []
    assert part_files(store.path, "cells") == []


def test_a_moved_file_renames_documents_in_parts(folder):
    (folder / "a").mkdir()
    (folder / "a" / "x.txt").write_text("owl bee\nbee cow\n")
    with coocdb.open("s.duckdb") as store:
        store.add_files("a/x.txt", split="lines")
        with store._writing() as session:
            held, work = documents.not_in_parts(session), stored_parts.work_folder(session)
            batch = documents.read(session, held, [documents.AS_GIVEN])
            documents.delete(session, held)
            stored_parts.add(session, work, [files.write_documents(work, [batch], None).part])
        (folder / "a").rename("b")
        assert store.add_files("b/x.txt", split="lines", equal_files="moved").added == 0
        assert ids(store) == ["b/x.txt:1", "b/x.txt:2"]
        assert store.remove("b/x.txt:2").removed == 1
        assert store.check().problems == []


@pytest.mark.parametrize("sizes", [[20_000], [900] * 4])
def test_a_part_whose_fields_grow_long_moves_to_the_table(store, monkeypatch, sizes):
    monkeypatch.setattr(documents, "_PADDING_ALLOWANCE", 5)
    monkeypatch.setattr(documents, "_BYTES_PER_ROW", 2000)
    single, before = built(DOCUMENTS, window=2), part_files(store.path, "documents")
    for each in (store, single):
        each.remove("d5")
        for at, size in enumerate(sizes):
            each.update(["d3", "d4"], set={f"note{at}": "x" * size})
    assert len(set(before) - set(part_files(store.path, "documents"))) == 1
    assert column(store, "FROM _tombstone") == column(store, "FROM _patch") == []
    assert views(store) == views(single) and store.check().problems == []


def test_merge_reads_and_extends_it(store, tmp_path):
    more = corpus(15, seed=2)[12:]
    target = built(more, window=2)
    store.update("d3", set={"mood": "calm"})
    target.merge(store)
    store.merge(built(more, window=2))
    assert views(store) == views(target)
    assert_index(store, Counts(DOCUMENTS + more, window=2))


def test_compact_rewrites_only_the_parts_that_held_what_is_gone(store):
    secrets = [{"id": "a", "text": "hush owl"}, {"id": "b", "text": "owl", "note": "whisper"}]
    before = part_files(store.path, "documents")
    add_as_parts(store, [*secrets, {"id": "c", "text": "alone"}], per_part=2)
    store.remove(["a", "c"])
    store.update("b", set={"mood": "calm"})
    expected = views(store)
    store.compact()
    (rewritten,) = set(part_files(store.path, "documents")) - set(before)
    assert set(before) < set(part_files(store.path, "documents"))
    assert pq.read_table(rewritten)["text"].to_pylist() == ["owl"]
    assert column(store, "SELECT count(*) FROM _tombstone") == [0]
    in_cells = "SELECT count(*) FROM read_parquet(?) WHERE a NOT IN (SELECT id FROM _word)"
    assert column(store, in_cells, list(map(str, part_files(store.path, "cells")))) == [0]
    assert views(store) == expected and store.check().problems == []
    store.remove(where="true")
    store.compact()
    assert contents(store.path.parent) == []


def test_compact_fails_while_it_cannot_delete_what_was_removed(store, monkeypatch):
    before = set(part_files(store.path, "documents"))
    store.remove("d1")
    with monkeypatch.context() as patch:
        patch.setattr("coocdb.storage.parquet.parts.delete", lambda *_: None)
        with pytest.raises(coocdb.Error, match=r"removed may still be in .*documents-"):
            store.compact()
    store.compact()
    assert len(before - set(part_files(store.path, "documents"))) == 1


def test_check_names_an_old_part_that_a_backup_brought_back(store):
    old = {file: file.read_bytes() for file in part_files(store.path, "documents")}
    store.remove("d1")
    store.compact()
    (gone,) = (file for file in old if not file.exists())
    store.add(["owl"])  # which forgets the retired part
    gone.write_bytes(old[gone])
    with pytest.warns(coocdb.Notice, match=f"does not use .*{gone.name}"):
        store.check()


def test_compact_to_spares_a_copy_that_has_got_parts(store, tmp_path):
    store.compact(to=tmp_path / "one.duckdb")
    with coocdb.open(tmp_path / "one.duckdb") as copy, copy._writing() as session:
        work, index = stored_parts.work_folder(session), session.catalog.indexes[0]
        part = files.write_cells(work, [sum_cells(pack(*np.ones((2, 1), int)), np.ones(1, int))])
        counts.replace_cells(session, index, work, [part])
        save_catalog(session, session.catalog)
    with pytest.raises(coocdb.Error, match="will not overwrite"):
        store.compact(to=tmp_path / "one.duckdb")


def test_compact_to_makes_one_file(store, tmp_path):
    store.add([{"id": "local", "text": "owl gnu"}])
    add_as_parts(store, [{"id": "last", "text": "gnu bee"}])
    store.remove("d2")
    store.update("d4", set={"mood": "calm"})
    expected, before = views(store), contents(store.path.parent)
    store.compact(to=tmp_path / "one.duckdb")
    assert contents(store.path.parent) == before and views(store) == expected
    store.close()
    shutil.rmtree(store.path.parent)
    with coocdb.open(tmp_path / "one.duckdb") as copy:
        assert views(copy) == expected and copy.check().problems == []
        assert ids(copy).count("local") == 1
        assert column(copy, "SELECT id FROM documents")[-2:] == ["local", "last"]
    assert [each.name for each in tmp_path.iterdir()] == ["one.duckdb"]


@pytest.mark.parametrize("name", ["it's {a} $b", "year=7", "her[e]", "h*"])
def test_a_copy_reads_its_own_parts_in_any_folder(path, name):
    if os.name == "nt" and "*" in name:
        pytest.skip("Windows has no file names with * or ?")
    copy = shutil.copytree(path.parent, path.parent.with_name(name)) / path.name
    for file in part_files(path):
        file.write_bytes(b"")
    with coocdb.open(copy, read_only=True) as store:
        assert views(store) == views(built(DOCUMENTS, window=2))
        with pytest.warns(coocdb.Notice, match="plain DuckDB clients"):
            store.check()
    with coocdb.open(copy) as store:
        assert store.check(repair=True).problems == []
        add_as_parts(store, [{"id": "new", "text": "owl gnu"}], to_delta=True)
        add_as_parts(store, [{"id": "newer", "text": "owl gnu"}])
    assert plainly(copy) == [(14,)]
    assert plainly(copy, "SELECT count FROM counts WHERE word = 'gnu'") == [(2,)]


def test_a_file_without_its_folder_is_refused_and_harms_no_parts(path):
    alone, before = shutil.copy(path, path.with_name("t.duckdb")), contents(path.parent)
    with coocdb.open(alone) as store:
        for call in (store.info, store.check, store.compact, lambda: store.remove("d1")):
            with pytest.raises(coocdb.Error, match=r"t\.duckdb\.parts.*missing.*s\.duckdb\.parts"):
                call()
    path.unlink()
    with built_in_parts(["another store"], path) as other:
        other.remove(where="true")
        other.compact()
        with pytest.warns(coocdb.Notice, match="does not use"):
            other.check()
    assert contents(path.parent) == before


def test_no_output_goes_among_the_parts(store, path, cli):
    part, before = part_files(path)[0], contents(path.parent)
    with pytest.raises(coocdb.Error, match="holds the parts of a store"):
        store.export(part)
    for target in (part, part.parent.with_name("new.csv")):
        assert "holds the parts" in cli(f"words '{path}' --out '{target}'", status=1).err
    assert contents(path.parent) == before and store.check()


def test_parts_are_no_source(store, path):
    (path.parent / "a.txt").write_text("owl gnu")
    shutil.copytree(path.with_name("s.duckdb.parts"), path.with_name("t.duckdb.parts"))
    assert store.add_files(path.parent).added == 1


def test_a_users_parquet_file_is_read_as_it_is_now(store, tmp_path):
    for text in ("a", "b", "longer"):
        pq.write_table(pa.table({"x": [text]}), tmp_path / "x.parquet")
        found = column(store, "FROM read_parquet(?) WHERE x = ?", str(tmp_path / "x.parquet"), text)
        assert found == [text]


@needs_links
def test_two_stores_do_not_change_one_folder(path):
    twin = shutil.copy(path, path.with_name("t.duckdb"))
    path.with_name("t.duckdb.parts").symlink_to(path.with_name("s.duckdb.parts"))
    with coocdb.open(twin) as store:
        assert len(ids(store)) == 12
        with pytest.raises(coocdb.Error, match="shares its parts"):
            store.compact()
        path.unlink()
        assert store.remove("d1").removed == 1


@needs_links
@pytest.mark.parametrize("is_original_moved", [False, True])
def test_check_says_that_a_copy_shares_the_parts_behind_a_link(path, tmp_path, is_original_moved):
    folder = path.with_name("s.duckdb.parts")
    folder.symlink_to(folder.rename(tmp_path / "other disk"))
    with coocdb.open(path) as original:
        assert original.check().ok
    copy = shutil.copytree(path.parent, tmp_path / "backup", symlinks=True) / path.name
    if is_original_moved:
        path.parent.rename(tmp_path / "moved")
    with coocdb.open(copy) as store, pytest.raises(coocdb.Error, match=r"shares? its parts"):
        store.check()


@needs_links
def test_a_copy_with_parts_of_its_own_outlasts_the_original(path, tmp_path):
    folder = path.with_name("s.duckdb.parts")
    folder.symlink_to(folder.rename(tmp_path / "other disk"))
    copy = shutil.copytree(path.parent, tmp_path / "backup") / path.name
    with coocdb.open(copy) as store, coocdb.open(path) as original:
        assert store.check().ok
        original.remove("d1")
        original.compact()
        assert store.check().ok and len(ids(store)) == 12


@needs_links
def test_repair_accepts_a_link_that_was_moved(path, tmp_path):
    folder = path.with_name("s.duckdb.parts")
    folder.symlink_to(folder.rename(tmp_path / "other disk"))
    with coocdb.open(path.parent.rename(tmp_path / "moved") / path.name) as store:
        assert store.check(repair=True).ok and store.check().ok


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[20] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize("harm", [os.unlink, flip_a_bit, lambda file: os.truncate(file, 100)])
def test_a_damaged_part_is_named(store, harm):
    expected = views(store)
    harm(file := part_files(store.path, "cells")[0])
    with pytest.raises(coocdb.Error, match=file.name):
        store.collocates("owl")
    (problem,) = store.check().problems
    assert file.name in problem
    assert store.check(repair=True).repaired and views(store) == expected
    harm(file := part_files(store.path, "documents")[1])
    for call in (store.info, lambda: store.add(["owl"]), lambda: store.check(repair=True)):
        with pytest.raises(coocdb.Error, match=file.name):
            call()


@needs_links
def test_a_folder_that_cannot_be_entered_is_named(store):
    store.remove("d1")
    store.compact()
    folder = store.path.with_name("s.duckdb.parts")
    shutil.rmtree(folder)
    folder.symlink_to(folder.name * 30)  # which, unlike a permission, stops the superuser too
    with pytest.raises(coocdb.Error, match="cannot read the part"):
        store.remove("d2")


def test_check_and_compact_find_damage_that_left_no_trace(store, tmp_path):
    status = (file := part_files(store.path, "documents")[0]).stat()
    flip_a_bit(file)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    for call in (store.check, store.compact, lambda: store.compact(to=tmp_path / "one.duckdb")):
        with pytest.raises(coocdb.Error, match=f"{file.name} has been altered"):
            call()


def test_a_rollback_leaves_the_folder_as_it_was(store):
    expected, before = views(store), contents(store.path.parent)
    with pytest.raises(KeyboardInterrupt), store.transaction():
        add_as_parts(store, [{"id": "new", "text": "owl gnu"}])
        assert "new" in ids(store)
        raise KeyboardInterrupt
    assert views(store) == expected and contents(store.path.parent) == before


KILLED = """
import os, sys, coocdb, coocdb.storage.file.attachment, in_parts
end = coocdb.storage.file.attachment.Attachment._end
def die(attachment, session, commit):
    if commit and session.catalog.parts:
        end(attachment, session, commit) if sys.argv[2] == "after" else None
        os._exit(9)
    end(attachment, session, commit)
coocdb.storage.file.attachment.Attachment._end = die
in_parts.add_as_parts(coocdb.open(sys.argv[1]), [{"id": "new", "text": "owl gnu"}])
"""


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_next_change_clears_only_what_a_killed_one_left(path, when):
    mine = [
        path.with_name("s.duckdb.parts") / "notes.unfinished",
        part_files(path)[0].with_stem("x"),
    ]
    for file in mine:
        file.write_text("mine")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with start(sys.executable, "-c", KILLED, path, when, env=environment) as killed:
        assert killed.wait() == 9, killed.stderr.read()
    with coocdb.open(path) as store:
        store.remove("d1")
        assert ("new" in ids(store)) == (when == "after") and store.check().problems == []
        listed = column(store, "SELECT name FROM _part WHERE NOT is_retired")
    folder = path.with_name("s.duckdb.parts")
    expected = {*mine, *(folder / name for name in listed)}
    assert {*folder.rglob("*")} == expected | {each.parent for each in expected} - {folder}


def test_old_parts_outlast_the_readers_of_their_snapshot(store):
    old = part_files(store.path, "cells")
    store.remove([], missing_ok=True)
    with store._reading() as session:
        writer = threading.Thread(target=add_as_parts, args=(store, ["gnu gnu"]))
        writer.start()
        writer.join()
        assert all(file.exists() for file in old)
        assert len(session.table("index.stored_rows", lowest=0, highest=99)) > 0
    assert len(ids(store)) == 13 and not any(file.exists() for file in old)


def test_the_sandbox_reads_parts_only_through_the_views(store):
    file = part_files(store.path, "documents")[0]
    with Sandbox().applied():
        assert len(ids(store)) == 12 and len(store.sql("FROM collocates('owl')")) > 0
        for query in (f"FROM '{file}'", "FROM read_parquet(_part_paths(['x']))"):
            with pytest.raises(coocdb.Error, match="reads only the store"):
                store.sql(query)


def test_row_groups_are_bounded_in_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_ROW_GROUP_BYTES", 3000)
    texts = ["x" * size for size in (10, 10, 5000, 10, 2000, 2000, 10)]
    batches = [
        pa.table(
            {"number": [2 * n], "id": [str(n)], "text": [text], "tokens": [[n]], "fields": ["{}"]}
        )
        for n, text in enumerate(texts)
    ]
    part = files.write_documents(tmp_path, batches, datetime.now(UTC)).part
    assert (part.rows, part.first, part.last) == (7, 0, 12)
    groups = files.read_documents(tmp_path / part.name, ["tokens"], without=[2])
    assert [each["number"].to_pylist() for each in groups] == [[0, 4], [6, 8, 10], [12]]
    assert part.largest > 5000
    assert files.write_documents(tmp_path, [], None) is None and len([*tmp_path.iterdir()]) == 1


def test_a_column_of_cells_lies_in_few_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CELLS_PER_STRIP", 2000)
    monkeypatch.setattr(files, "_CELLS_PER_GROUP", 100)
    a, b = np.random.default_rng(0).integers(0, 300, (2, 5000))
    run = sum_cells(pack(a, b), np.full(len(a), 2**40))
    blocks = [run.between(row << 32, row + 10 << 32) for row in range(0, 300, 10)]
    file = tmp_path / files.write_cells(tmp_path, blocks).name
    read = pa.Table.from_batches(files.read_cells(file, 40, 170))
    some = run.between(40 << 32, 170 << 32)
    assert sorted(rows(read)) == list(zip(some.rows, some.columns, some.counts, strict=True))
    footer = pq.read_metadata(file)
    bounds = [footer.row_group(n).column(1).statistics for n in range(footer.num_row_groups)]
    assert len(bounds) > 30 and sum(each.min <= 150 <= each.max for each in bounds) == 3
