"""The stores that released versions made, and what those answered: see data/make_old_stores.py."""

import json
import shutil
import tarfile
from pathlib import Path

from support import ARCHIVE, rows

FILES = {"settled": "s", "logged": "s", "rich": "rich", "baskets": "baskets", "parts": "parts"}


def unpack(version, name):
    """Return the path of an old store, and what its version answered to some queries."""
    with tarfile.open(ARCHIVE.with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(filter="data")
    if name == "logged":
        shutil.move("log/s.duckdb.wal", ".")
    return Path(f"{FILES[name]}.duckdb"), json.loads(Path("answers.json").read_bytes())[name]


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[name], value) for name, value in part.items())
    return whole == part


def assert_answers(store, expected):
    for query, answer in expected.items():
        found = json.loads(json.dumps(rows(store.sql(query))))
        if "vectors_info" in query:  # the settings gain the options that came later
            ((*found, settings),), ((*answer, earlier),) = found, answer
            assert holds(json.loads(settings), json.loads(earlier))
        assert found == answer, query
    assert store.check().problems == []
