"""A few runs of the script that kills, interrupts and starves changes."""

import random
import runpy
from pathlib import Path

import pytest

pytest.importorskip("resource")
SCRIPT = Path(__file__).parents[1] / "benchmarks" / "faults.py"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return runpy.run_path(str(SCRIPT))["Bench"](
        tmp_path_factory.mktemp("faults"), 300, random.Random(0)
    )


@pytest.mark.parametrize(
    ("change", "fault"), [("add", "kill -9"), ("add", "Ctrl-C"), ("compact", "full disk")]
)
def test_a_broken_change_is_whole_or_absent(bench, change, fault):
    assert bench.run(change, fault) in ("all", "none")


def test_a_disk_too_full_to_create_the_store(bench):
    bench.reset("first add")
    _, errors = bench.start("first add", largest_file=6000).communicate(timeout=60)
    assert errors.startswith("error: ")
    assert not list(bench.path.parent.iterdir())
