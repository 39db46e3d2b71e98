"""--out, on every command that prints rows."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
from news_sample import ITEMS, store_of
from systems import windows_lacks

from coocdb.cli.commands import COMMANDS


@pytest.fixture
def store(cli):
    store_of(ITEMS[:60], "s.duckdb").close()
    Path("pairs.csv").write_text("word,context\noil,prices\noil,unseen\n")


def test_every_command_with_a_format_for_rows_has_it(cli):
    with_rows = [each for each in COMMANDS if "format" in each.options and "limit" in each.options]
    assert len(with_rows) > 10
    assert all("out" in each.options for each in with_rows)


@pytest.mark.parametrize(
    "command",
    [
        "pairs s.duckdb --per-word 2",
        "score s.duckdb pairs.csv",
        "collocates s.duckdb the --group-by section",
        "kwic s.duckdb the",
        "matrix s.duckdb",
        "index list s.duckdb",
        "sql s.duckdb 'FROM counts WHERE count < 0'",
    ],
)
def test_the_file_holds_what_would_be_printed(cli, store, command):
    for format in ("csv", "tsv", "jsonl"):
        printed = cli(f"{command} --format {format}").out
        assert cli(f"{command} --out rows.{format}").out == ""
        assert Path(f"rows.{format}").read_text("utf-8") == printed
    cli(f"{command} --out rows.parquet")
    assert len(pq.read_table("rows.parquet")) == len(printed.splitlines())


def test_a_failure_leaves_the_file_as_it_was(cli, store):
    Path("rows.parquet").write_text("earlier")
    late = "SELECT if(range < 500000, range, error('late')) FROM range(500001)"
    for arguments, status, message in [
        (f'"{late}" --out rows.parquet', 1, "late"),
        ("'SELECT INTERVAL 1 DAY' --out rows.parquet", 1, "Parquet cannot hold"),
        ("'SELECT 1' --out rows.parquet --format csv", 2, "drop --format"),
        ("'SELECT 1' --out rows.xlsx", 2, ".parquet"),
        ("'SELECT 1' --out absent/rows.csv", 1, "no folder"),
    ]:
        assert message in cli(f"sql s.duckdb {arguments}", status=status).err
    assert Path("rows.parquet").read_text() == "earlier"
    assert not list(Path().glob(".coocdb-*"))


@windows_lacks("POSIX permissions")
def test_a_private_file_stays_private(cli, store):
    Path("rows.csv").touch(0o600)
    cli("sql s.duckdb 'FROM documents' --out rows.csv")
    assert Path("rows.csv").stat().st_size > 0
    assert Path("rows.csv").stat().st_mode & 0o777 == 0o600


def test_scores_do_not_replace_their_pairs(cli, store):
    Path("rated.csv").write_text(rated := "word,context,rating\noil,prices,9\n")
    assert "another file" in cli("score s.duckdb rated.csv --out ./rated.csv", status=2).err
    assert Path("rated.csv").read_text() == rated


@pytest.mark.parametrize(
    "value", ["'infinity'::DATE", "'-infinity'::TIMESTAMP", "1::BIGNUM", "1::VARIANT"]
)
def test_a_value_that_has_no_spelling_is_refused(cli, store, value):
    for name in ("rows.csv", "rows.jsonl"):
        assert "VARCHAR" in cli(f'sql s.duckdb "SELECT {value}" --out {name}', status=1).err
        assert not Path(name).exists()


def test_phrases_make_a_plain_list(cli):
    store_of(["Central bank rose.", "Oil fell."] * 6 + ["A central bank."], "s.duckdb").close()
    printed = cli("phrases s.duckdb --format tsv").out.splitlines()[1:]
    cli("phrases s.duckdb --out phrases.txt")
    assert Path("phrases.txt").read_text().splitlines() == [p.split("\t")[0] for p in printed] != []
