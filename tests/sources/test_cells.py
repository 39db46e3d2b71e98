"""A table's cells are encoded and profiled all at once, with the result of doing each alone."""

import csv
import random

import pytest

from coocdb.fields.profile import Profile
from coocdb.fields.values import decode_fields, encode_fields
from coocdb.options.ingest import SourceOptions
from coocdb.sources.fields import typed
from coocdb.sources.files.discovery import read_files

CELLS = ["", " ", "0", "-0", "12", " 12 ", "12\n", "007", "+1", "9007199254740993", "9" * 19, "١٢"]
CELLS += ["1.250", "-1.250", "0.250", "1234.250", "2.5", "1e-05", "12E3", "1234567890123456789.0"]
CELLS += ["9,5", "1,250", "01/02/2024", "31.01.2024", "1/31/24", "2024-01-31", "9:05 AM", "NA"]
CELLS += ["TRUE", "null", 'a "b" \\ ç\t', "[1, 2.5]", "['a' 'b']", "[1", "{}"]


@pytest.mark.parametrize("seed", range(10))
def test_fields_and_their_profile(folder, seed):
    rng = random.Random(seed)
    names = rng.sample(
        ["a", "A", 'q"\\', "", "tags_", "tokens", "year", "Paper"], rng.randint(1, 7)
    )
    constants = rng.choice([{}, {"paper": "9,5"}, {"year": 1}])
    cells = [cell for cell in CELLS if "tokens" not in names or not cell.startswith("[")]
    expected = []
    for file in ("1.csv", "2.csv"):
        lines = [rng.choices(cells, k=len(names)) for _ in range(30)]
        with (folder / file).open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows([[*names, "text"], *([*line, "owl"] for line in lines)])
        for line in lines:
            named = {
                name or f"column_{place}": typed(cell)
                for place, (name, cell) in enumerate(zip(names, line, strict=True), 1)
                if name or cell.strip()
            }
            expected.append(named | constants)
    source = read_files(["1.csv", "2.csv"], SourceOptions(set=constants), None)
    (batch,) = (each.read() for each in source.batches)

    fields = batch.documents["fields"]
    found = [sorted(map(encode_fields, decode_fields(each).items())) for each in fields.to_pylist()]
    assert found == [sorted(map(encode_fields, each.items())) for each in expected]
    quick, slow = batch.profiled(), Profile.of(fields, batch.documents["source"])
    assert quick.kinds == slow.kinds
    assert {k: set(v) for k, v in quick.examples.items()} == {
        k: set(v) for k, v in slow.examples.items()
    }
