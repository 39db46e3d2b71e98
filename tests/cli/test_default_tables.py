"""A table picks the rows worth a first look, and other formats have every row."""

import pytest
from news_sample import news, store_of


@pytest.fixture
def sample(cli):
    news().compact("s.duckdb")
    return cli


@pytest.mark.parametrize(
    "command", ["keywords s.duckdb", "compare s.duckdb", "compare s.duckdb the"]
)
def test_a_ranking_shows_both_ends(sample, command):
    command += " --where 'year >= 2010'"
    table, every = sample(command), sample(f"{command} --format tsv").out.splitlines()
    shown = [line.split()[:2] for line in table.out.splitlines()]
    assert shown == [line.split()[:2] for line in every[:11] + every[-10:]]
    assert "the first 10 rows and the last 10" in table.err and len(every) > 100
    top = sample(f"{command} --limit 3").out.splitlines()
    assert [line.split()[:2] for line in top] == shown[:4]


@pytest.mark.parametrize(
    "command", ["pairs s.duckdb --by lift", "collocates s.duckdb oil --by pmi"]
)
def test_a_ranking_that_favours_rare_pairs_hides_them(sample, command):
    table = sample(command)
    assert table.out == sample(f"{command} --min-pair-count 5").out
    assert "below 5 are hidden" in table.err
    for more in ("--format tsv --limit 1", "--min-pair-count 0"):
        whole = sample(f"{command} {more}")
        assert int(whole.out.splitlines()[1].split()[2]) < 5 and "hidden" not in whole.err


def test_rare_pairs_are_shown_where_there_are_no_others(cli):
    store_of(["oil gas"], "s.duckdb").close()
    table = cli("pairs s.duckdb --by pmi")
    assert "gas" in table.out and not table.err


def test_hidden_lists_add_up(sample):
    table = sample("words s.duckdb --hide en --hide energy,oil --limit 1")
    assert table.out.splitlines()[1].split()[0] == "bank"
