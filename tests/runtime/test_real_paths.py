"""One file has one path, however it is typed."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from support import ids
from systems import IS_WINDOWS

import coocdb
from coocdb.runtime import real_paths

COMPOSED, DECOMPOSED = "caf\xe9.txt", "cafe\u0301.txt"


@pytest.fixture
def notes(folder):
    Path("Notes").mkdir()
    Path("Notes", DECOMPOSED).write_text("owl bee")
    return folder / "Notes"


def test_names_are_spelled_as_on_the_disk_where_any_spelling_finds_them(notes, monkeypatch):
    monkeypatch.setattr(real_paths, "_KEEPS_TYPED_SPELLING", True)
    assert real_paths.real_path("Notes/new/x") == str(notes / "new" / "x")
    monkeypatch.setattr(os.path, "lexists", lambda path: True)  # as on macOS
    for typed in (f"notes/{COMPOSED}", f"NOTES/{DECOMPOSED.upper()}", f"Notes/{DECOMPOSED}"):
        assert real_paths.real_path(typed) == str(notes / DECOMPOSED)


def test_a_folder_typed_in_another_case_is_the_same_source_or_none(notes):
    with coocdb.open("s.duckdb") as store:
        store.add_files("Notes")
        if Path("notes").exists():
            assert store.add_files("notes") == coocdb.Report(skipped=1)
        else:
            with pytest.raises(coocdb.InputError, match="No such file"):
                store.add_files("notes")
        assert ids(store) == [f"Notes/{DECOMPOSED}"]


def test_files_behind_a_junction_are_named_by_where_they_lie(notes):
    Path("in").mkdir()
    if IS_WINDOWS:
        import _winapi

        with suppress(OSError):
            _winapi.CreateJunction("Notes", "in/junction")
    if not Path("in/junction", DECOMPOSED).exists():
        pytest.skip("only Windows has junctions, and Wine does not")
    with coocdb.open("s.duckdb") as store:
        store.add_files("in")
        assert ids(store) == [f"Notes/{DECOMPOSED}"]
