"""What the package needs of the machine that it is installed on."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support import python

import coocdb
from coocdb.exports.rows import encoded_rows

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGING = PROJECT["tool"]["setuptools"]


def test_times_are_shown_without_the_systems_zones(folder, monkeypatch):
    # Other packages may bring it here, but a plain install must have it too.
    assert any(each.startswith("tzdata") for each in PROJECT["project"]["dependencies"])
    with coocdb.open("s.duckdb") as store:
        store.add([{"text": "oil", "at": "2020-06-01T10:00:00Z"}])
    for name, value in {"PYTHONTZPATH": "", "TZDIR": str(folder), "TZ": "Europe/Berlin"}.items():
        monkeypatch.setenv(name, value)
    shown = python("""import coocdb.cli
for format in ("table", "csv", "jsonl"):
    coocdb.cli.run(["sql", "s.duckdb", 'SELECT "at" FROM documents', "--format", format])""")
    assert len(re.findall(r"12:00:00(\.0+)?\+02:?00", shown)) == 3


@pytest.mark.parametrize("zone", ["UTC", "Etc/UTC", "Europe/Berlin", "America/St_Johns", "+05:45"])
def test_times_in_csv_are_spelled_as_arrow_does(zone):
    try:
        pa.array([0], pa.timestamp("us", zone)).cast(pa.string())
    except pa.ArrowInvalid:
        pytest.skip("Wine has no time zones that Arrow can find")
    instants = np.random.default_rng(0).integers(-(10**15), 2 * 10**15, 200).tolist()
    times = pa.array(instants, pa.timestamp("us", zone))
    rows = pa.table({"at": pa.concat_arrays([times, pa.nulls(1, times.type)]), "n": range(201)})
    _, *lines = b"".join(encoded_rows(rows.schema, rows.to_batches(), "csv")).decode().splitlines()
    assert [line.split(",")[0] for line in lines] == [*times.cast(pa.string()).to_pylist(), ""]


@pytest.mark.parametrize(
    ("module", "extra", "options"),
    [("Stemmer", "stem", {"stem": "en"}), ("sentencex", "sentences", {"boundary": "sentence"})],
)
def test_only_one_option_needs_a_library_that_may_have_no_wheel(
    monkeypatch, module, extra, options
):
    monkeypatch.setitem(sys.modules, module, None)
    store = coocdb.open()
    store.add(["Oil rose. Gas fell."])
    assert len(store.collocates("oil", min_count=1)) == 3 and len(store.kwic("oil")) == 1
    assert extra in PROJECT["project"]["optional-dependencies"]
    with pytest.raises(coocdb.Error, match=re.escape(f'pip install ".[{extra}]"')):
        store.add_index("other", **options)


def test_the_wheel_holds_the_files_of_the_pages():
    data, web = PACKAGING["package-data"], ROOT / "coocdb" / "web"
    needed = {file for file in web.rglob("*.*") if file.suffix not in (".py", ".pyc")}
    assert needed <= {file for pattern in data["coocdb.web"] for file in web.glob(pattern)}


def test_the_wheel_lists_every_package():
    found = {".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("coocdb/**/*.py")}
    assert set(PACKAGING["packages"]) == {*found, "coocdb.sql"}
