"""The benchmark runner works, and judges figures as its manual says."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT))

from benchmarks.case import Figure, all_cases  # noqa: E402
from benchmarks.tables import Row, manual_table, replace_table  # noqa: E402


def test_the_manual_has_a_place_for_every_case():
    manual = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^<!-- (\S+) -->$", manual, re.MULTILINE)) == sorted(all_cases())


@pytest.mark.parametrize(
    ("target", "is_met"),
    [
        ({"at_most": 2}, True),
        ({"at_most": 1.9}, False),
        ({"at_least": 2.1}, False),
        ({"times_as_fast": 4}, True),
        ({"times_as_fast": 4.1}, False),
        ({"times_the_peer": 0.25}, True),
        ({"times_the_peer": 0.24}, False),
    ],
)
def test_a_target_is_judged_by_the_median(target, is_met):
    row = Row([Figure("a", seconds, 8, **target) for seconds in (1, 2, 9)], [])
    assert (not list(row.problems())) == is_met


def test_a_target_without_its_peer_is_not_passed():
    (problem,) = Row([Figure("a", 1, None, times_as_fast=4)], []).problems()
    assert "not checked" in problem


@pytest.mark.parametrize(
    ("unit", "now", "verdict"),
    [("seconds", 1.1, ""), ("seconds", 1.3, "worse"), ("rate", 1.3, "better")],
)
def test_only_a_change_beyond_the_noise_counts(unit, now, verdict):
    baseline = [Figure("a", value, unit=unit) for value in (0.9, 1, 1.1)]
    assert Row([Figure("a", now, unit=unit)] * 3, baseline).verdict() == verdict


def test_a_new_table_replaces_only_its_own():
    case = all_cases()["svd"]
    table = manual_table(case, [Row([Figure("a", 0.0123)], [])])
    manual = "<!-- svd -->\n| old |\n|---|\n\n<!-- svd-peers -->\n| other |\n"
    assert replace_table(manual, case, table) == (
        "<!-- svd -->\n| Figure | coocdb |\n|---|---|\n| a | 12 ms |\n"
        "\n<!-- svd-peers -->\n| other |\n"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="peak memory is measured with wait4")
def test_the_baseline_runs_its_own_code(tmp_path):
    corpus, baseline = tmp_path / "corpus.txt", tmp_path / "old" / "coocdb"
    corpus.write_text("oil prices rose\n")
    baseline.mkdir(parents=True)
    (baseline / "__init__.py").write_text("Store = None\nNotice = Warning")
    (baseline / "__main__.py").write_text("open('store.duckdb', 'w').write('x' * 10**6)")
    options = ["--corpus", corpus, "--baseline", baseline.parent, "--repeats", "1"]
    command = [sys.executable, "-m", "benchmarks", "counting", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert re.search(r"\| The store's size \| [\d.]+ MB \| 1 MB \|", done.stdout), done.stderr
    assert "counting: `add`: not checked" in done.stdout
    assert done.returncode == 1
