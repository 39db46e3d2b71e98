"""Words whose contexts differ between two slices."""

import random
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from support import rows

import coocdb
from coocdb.analysis import shift

TOPICS = [[f"{topic}{n}" for n in range(12)] for topic in ("river", "money", "music", "sport")]


@cache
def documents():
    """Each of 120 authors writes twice on one topic, and "bank" moves from one topic to another."""
    rng, written = random.Random(0), []
    for author in range(120):
        topic, is_late = author % 4, author >= 60
        text = rng.choices(TOPICS[topic], k=20) + [rng.choice(each) for each in TOPICS]
        text += ["bank"] * (topic == is_late) + ["day", "the"]
        rng.shuffle(text)
        record = {"author": author, "is_late": is_late, "text": " ".join(text)}
        written += [record | {"id": f"{author}.{copy}"} for copy in range(2)]
    return written


@cache
def store():
    made = coocdb.open()
    made.add(documents())
    return made


@pytest.mark.parametrize("options", [{}, {"context": "document"}, {"weighting": "harmonic"}])
def test_the_word_that_moved_is_found_with_its_contexts(options):
    first, *others = store().shift(where="is_late", resample_by="author", **options).to_pylist()
    assert (first["word"], first["count"], first["against_count"]) == ("bank", 30, 30)
    assert first["q"] < 0.001 and first["distance"] > 2 * max(row["distance"] for row in others)
    assert first["contexts"] and {*first["contexts"]} <= {*TOPICS[1]}
    assert first["against_contexts"] and {*first["against_contexts"]} <= {*TOPICS[0]}
    unrelated = [row["q"] for row in others if row["word"] in TOPICS[2] + TOPICS[3]]
    assert len(unrelated) == 24 and min(unrelated) > 0.05


def test_random_sides_show_nothing_if_whole_authors_are_the_units():
    def share_found(**options):
        sides = (random.Random(seed).sample(range(120), 60) for seed in range(10))
        tables = [store().shift(where=f"author IN {side}", **options) for side in sides]
        return np.mean(np.concatenate([table["p"].to_numpy() < 0.05 for table in tables]))

    assert share_found(resample_by="author") <= 0.06 < 0.15 < share_found()


def test_longer_documents_on_one_side_make_no_shift():
    rng, uneven = random.Random(0), coocdb.open()

    def text(sentences):
        return "\n\n".join(" ".join(rng.choices(rng.choice(TOPICS), k=4)) for _ in range(sentences))

    uneven.add({"long": n < 100, "text": text(200 if n < 100 else 10)} for n in range(400))
    table = uneven.shift(where="long", context="sentence")
    assert len(table) == 48 and min(table["q"].to_pylist()) > 0.05


@pytest.mark.parametrize("first", [3, 5])
def test_the_moments_are_those_of_all_divisions(first):
    points = np.random.default_rng(first).exponential(size=(11, 3))
    products = points @ points.T
    np.fill_diagonal(products, np.nan)

    def statistic(here):
        a, b = list(here), sorted({*range(11)} - {*here})
        mean = [np.nanmean(products[np.ix_(x, y)]) for x, y in ((a, a), (b, b), (a, b))]
        return mean[0] + mean[1] - 2 * mean[2]

    every = [statistic(here) for here in combinations(range(11), first)]
    expected = stats.zscore(every)[0], stats.skew(every)
    assert shift.standardised_difference(points, first) == pytest.approx(expected)


@pytest.mark.parametrize("odd_ones", [[], [0], [-1]])
def test_rounding_errors_are_no_difference(odd_ones):
    """If at most one use is unlike the others, every division gives the same statistic."""
    for usual, odd in np.random.default_rng(0).random((5, 2, 100), np.float32) / 6:
        uses = np.tile(usual, (500, 1))
        uses[odd_ones] = -odd
        assert shift.p_of_difference(uses, 250) == 1


def test_neither_stored_vectors_nor_the_order_of_documents_matter():
    other = coocdb.open()
    other.add(documents()[::-1])
    other.embed(5)
    ours, theirs = (each.shift(where="is_late").sort_by("word") for each in (store(), other))
    assert theirs["p"].to_pylist() == pytest.approx(ours["p"].to_pylist(), rel=1e-3)


def test_a_common_word_is_judged_by_a_sample_but_counted_in_full(monkeypatch):
    monkeypatch.setattr(shift, "_MOST_USES", 12)
    table = store().shift(where="is_late", words="day,ban*")
    assert rows(table.select([0, 1, 2])) == [("ban*", 30, 30), ("day", 120, 120)]
    assert table["p"][0].as_py() < 0.001 < table["p"][1].as_py()


def test_a_word_needs_enough_documents_on_each_side():
    assert {*store().shift(where="is_late", min_documents=100)["word"].to_pylist()} == {
        "day",
        "the",
    }
    with pytest.warns(coocdb.Notice, match="too few documents: no word is in 10 on each side"):
        assert not len(store().shift(where="author < 4"))
    with pytest.raises(coocdb.OptionError, match="on both"):
        store().shift(where="is_late", resample_by="author % 2")


def test_the_command_prints_the_contexts(cli):
    store().compact("s.duckdb")
    heading, line = cli("shift s.duckdb --where is_late --limit 1").out.splitlines()
    assert heading.split()[3:] == ["distance", "p", "q", "contexts", "against_contexts"]
    assert line.startswith("bank") and line.count("money") == line.count("river") > 1
