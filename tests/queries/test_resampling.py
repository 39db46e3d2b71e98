"""Permutation tests, bootstrap intervals and bootstrap samples of the documents."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Counts
from scipy import stats
from support import (
    TAGGED,
    built,
    cells,
    close_to,
    corpus,
    counting_options,
    examples,
    inflected_corpus,
    rows,
)

import coocdb
from coocdb.options.query import MEASURES
from coocdb.queries import intervals

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")

DOCUMENTS = [*(replace(each, year=2000 + n % 3) for n, each in enumerate(corpus(9))), TAGGED]
SHUFFLES = 20_000
CHANCE = 0.015  # four standard errors of a p from that many shuffles


@cache
def small():
    return built(DOCUMENTS)


@cache
def bursty():
    """Each of 60 authors has words of their own liking, and writes four documents."""
    rng, store, texts = np.random.default_rng(0), coocdb.open(), []
    for author in range(60):
        rates = rng.gamma(0.5, 1 / np.arange(10, 110))
        for _ in range(4):
            words = rng.choice(100, rng.integers(20, 80), p=rates / rates.sum())
            texts.append({"author": author, "text": " ".join(f"w{each}" for each in words)})
    store.add(texts)
    return store


def exact_p(counts, sizes, is_here):
    kept = np.flatnonzero(sizes)
    counts, sizes = np.array(counts, float)[kept], np.array(sizes, float)[kept]
    is_here = np.array(is_here)[kept]

    def statistic(here, there, axis):
        """Return Pearson's chi-square of the counts on the two sides."""
        sides = here.astype(int), there.astype(int)
        observed = np.array([counts[side].sum(axis) for side in sides])
        expected = np.array([sizes[side].sum(axis) for side in sides]) * counts.sum() / sizes.sum()
        return ((observed - expected) ** 2 / expected).sum(axis=0).round(9)

    sides = np.flatnonzero(is_here), np.flatnonzero(~is_here)
    return stats.permutation_test(
        sides, statistic, n_resamples=np.inf, alternative="greater"
    ).pvalue


def assert_exact_keywords(found, units, is_here):
    terms = [Counts(unit).frequency for unit in units]
    assert len(found) > 3
    for row in found:
        p = exact_p([each[row["word"]] for each in terms], [t.total() for t in terms], is_here)
        assert row["p"] == pytest.approx(p, abs=CHANCE)


def test_keywords_agree_with_the_exact_test():
    table = small().keywords(where="year = 2001", resamples=SHUFFLES)
    is_here = [each.year == 2001 for each in DOCUMENTS]
    assert_exact_keywords(table.to_pylist(), [[each] for each in DOCUMENTS], is_here)
    assert table["q"].to_pylist() == pytest.approx(stats.false_discovery_control(table["p"]))
    assert table.drop_columns(["p", "q"]) == small().keywords(where="year = 2001")


def test_units_are_shuffled_whole():
    table = small().keywords(where="year > 2000", resample_by="year", resamples=SHUFFLES)
    years = [1999, 2000, 2001, 2002]
    units = [[each for each in DOCUMENTS if each.year == year] for year in years]
    assert_exact_keywords(table.to_pylist(), units, [year > 2000 for year in years])


def test_each_group_is_tested_against_the_rest_and_q_covers_all_groups():
    table = small().keywords(where="year > 1999", group_by="year", resamples=SHUFFLES)
    found = [row for row in table.to_pylist() if row["group"] == 2001]
    is_here = [each.year == 2001 for each in DOCUMENTS[:-1]]
    assert_exact_keywords(found, [[each] for each in DOCUMENTS[:-1]], is_here)
    assert table["q"].to_pylist() == pytest.approx(stats.false_discovery_control(table["p"]))


@pytest.mark.parametrize("word", ["owl", None])
@pytest.mark.parametrize(
    "options", [{}, {"weighting": "harmonic", "direction": "left"}, {"context": "sentence"}]
)
def test_compare_agrees_with_the_exact_test(word, options):
    table = small().compare(word, where="year > 2000", resamples=SHUFFLES, **options)
    counted = [Counts([each], **options) for each in DOCUMENTS]
    sizes = [each.rows[word] if word else each.total for each in counted]
    assert len(table) > 3
    for row in table.to_pylist()[:8]:
        counts = [each.cells[row.get("word", word), row["context"]] for each in counted]
        p = exact_p(counts, sizes, [each.year > 2000 for each in DOCUMENTS])
        assert row["p"] == pytest.approx(p, abs=CHANCE)


@pytest.mark.parametrize("method", ["keywords", "compare"])
def test_a_limit_changes_no_p_and_no_q(method):
    def ask(**options):
        return rows(getattr(small(), method)(where="year = 2001", resamples=99, **options))

    whole = ask()
    assert ask(limit=2) == whole[:2]
    assert ask(limit=3, both_ends=True) == [*whole[:2], whole[-1]]


def test_the_order_in_which_documents_came_changes_nothing():
    def answers(store):
        return (
            rows(store.keywords(where="year = 2001", resamples=99)),
            rows(store.collocates("owl", resamples=99)),
            cells(store.matrix(bootstrap_seed=3)),
        )

    assert answers(built(DOCUMENTS[::-1])) == answers(small())


@pytest.mark.parametrize("sides", [2, 10])
def test_random_sides_show_nothing_if_whole_authors_are_shuffled(sides):
    def share_found(**options):
        chosen = (random.Random(seed).sample(range(60), 60 // sides) for seed in range(10))
        tables = [
            bursty().keywords(where=f"author IN {c}", resamples=199, **options) for c in chosen
        ]
        return np.mean([table["p"].to_numpy() < 0.05 for table in tables])

    assert share_found(resample_by="author") <= 0.06 < 0.15 < share_found()


def random_text(rng, length):
    return " ".join(f"w{each}" for each in rng.integers(200, size=length))


def test_longer_documents_on_one_side_make_no_keywords():
    rng, store = np.random.default_rng(0), coocdb.open()
    store.add({"long": n < 20, "text": random_text(rng, 400 if n < 20 else 40)} for n in range(200))
    assert np.mean(store.keywords(where="long", resamples=199)["p"].to_numpy() < 0.05) < 0.1


def test_a_word_that_is_only_commoner_on_one_side_has_no_other_contexts_there():
    rng, store = np.random.default_rng(0), coocdb.open()
    store.add(
        {"n": n, "text": f"{random_text(rng, 5)} oil {random_text(rng, 5)}"} for n in range(120)
    )
    store.add({"n": n, "text": random_text(rng, 11)} for n in range(120, 1000))
    table = store.compare("oil", where="n < 60", resamples=199)
    assert np.mean(table["p"].to_numpy() < 0.05) < 0.1


def test_too_few_documents_with_the_compared_word_get_a_notice():
    store = coocdb.open()
    store.add({"n": n, "text": "oil price" if n < 22 else "gas price"} for n in range(40))
    with pytest.warns(coocdb.Notice, match="a side has only 2 "):
        store.compare("oil", where="n < 20", resamples=99)


def test_the_notice_of_too_few_resamples_counts_overlapping_patterns_together():
    with pytest.warns(coocdb.Notice, match="of the 3 tested rows"):
        bursty().keywords(where="author < 30", words=["w1", "w1*", "w2"], resamples=9)


def drawn(monkeypatch, times):
    """Make every resample draw the documents, in the order of their ids, so many times."""

    def draw(units, resamples):
        return units, np.tile(np.array(times[: units.max() + 1], float)[:, None], resamples)

    monkeypatch.setattr(intervals, "_draw", draw)


def assert_resampled_like_a_corpus(documents, options, measure):
    """A resample's measures are those of a corpus that repeats its documents."""
    times = [(2, 0, 1, 3, 1)[n % 5] for n in range(len(documents))]
    ordered = sorted(documents, key=lambda each: each.id)
    sample = [
        replace(d, id=f"{d.id}.{n}") for d, k in zip(ordered, times, strict=True) for n in range(k)
    ]
    expected, pairs = Counts(sample, **options), list(Counts(documents, **options).cells)
    with pytest.MonkeyPatch.context() as monkeypatch:
        drawn(monkeypatch, times)
        store = built(documents)
        table = store.score([*pairs, ("owl", "unseen")], by=measure, resamples=2, **options)
    scores = [expected.scores(*pair)[measure] if expected.cells[pair] else None for pair in pairs]
    assert table["low"].to_pylist() == pytest.approx([*scores, None], abs=1e-6)


@examples(10)
@given(counting_options, st.sampled_from(MEASURES))
def test_resampled_measures_for_any_way_of_counting(options, measure):
    assert_resampled_like_a_corpus(DOCUMENTS, options, measure)


@pytest.mark.parametrize("direction", ["both", "left"])
def test_resampled_measures_of_dependencies(direction):
    options = {"context": "dependency", "direction": direction}
    assert_resampled_like_a_corpus(inflected_corpus(9), options, "pmi")


@pytest.mark.parametrize(
    ("column", "ask"),
    [
        ("per_million", lambda s, **o: s.words(**o)),
        ("per_million", lambda s, **o: s.words("*e*", where="year > 2000", **o)),
        ("per_million", lambda s, **o: s.words(size=2, **o)),
        ("per_million", lambda s, **o: s.trend("owl bee", group_by="year % 2", **o)),
        (
            "per_million",
            lambda s, **o: s.trend("owl", "*e*", group_by="year % 2", weighting="linear", **o),
        ),
        ("logdice", lambda s, **o: s.collocates("*ow*", **o)),
        ("count", lambda s, **o: s.collocates("owl", by="count", weighting="harmonic", **o)),
        (
            "mi",
            lambda s, **o: s.collocates(
                "owl", by="mi", group_by="year % 2", max_words=3, close_gaps=True, **o
            ),
        ),
    ],
)
def test_a_resample_of_each_document_once_gives_the_figure_itself(monkeypatch, column, ask):
    drawn(monkeypatch, [1] * len(DOCUMENTS))
    table = ask(small(), resamples=2)
    assert table.drop_columns(["low", "high"]) == ask(small())
    figures = [each or None for each in table[column].to_pylist()]
    assert any(figures) and table["high"].to_pylist() == pytest.approx(figures)


@pytest.mark.parametrize("most_units", [2500, 100])
def test_intervals_agree_with_scipys_also_if_documents_are_pooled(monkeypatch, most_units):
    monkeypatch.setattr(intervals, "_MOST_UNITS", most_units)
    texts = [text.split() for text in bursty().sql("SELECT text FROM documents")[0].to_pylist()]
    (row,) = bursty().words("w1", resamples=4999).to_pylist()
    low, high = stats.bootstrap(
        ([text.count("w1") for text in texts], [len(text) for text in texts]),
        lambda counts, sizes, axis: 1e6 * counts.sum(axis) / sizes.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert (row["low"], row["high"]) == pytest.approx((low, high), abs=0.08 * (high - low))


def test_intervals_hold_the_true_rate():
    """Each of 300 groups is a corpus of its own, in which "a" comes in bursts."""
    rng, store = np.random.default_rng(0), coocdb.open()
    counts = rng.geometric(1 / 2, (300, 100)) * (rng.random((300, 100)) < 0.6)
    texts = np.char.add(np.char.multiply("a ", counts), "b b b b")
    store.add({"run": run, "text": str(text)} for run, each in enumerate(texts) for text in each)
    table, truth = store.trend("a", group_by="run", resamples=399), 1e6 * 1.2 / 5.2
    holds = (table["low"].to_numpy() < truth) & (truth < table["high"].to_numpy())
    assert 0.92 <= holds.mean() <= 0.98


def test_there_is_no_interval_of_one_document_or_of_no_occurrence():
    store = coocdb.open()
    store.add(
        {"year": y, "text": t} for y, t in [(1, "a b"), (2, "b"), (2, "b"), (3, "a"), (3, "b")]
    )
    table = store.trend("a", group_by="year", resamples=99)
    assert rows(table.select(["low", "high"])) == [(None, None), (None, None), (0, 1e6)]


@pytest.mark.parametrize(
    ("notice", "ask"),
    [
        (
            "too few documents for a test",
            lambda: small().keywords(where="year = 2001", resamples=99),
        ),
        ("too few documents to rely on", lambda: small().collocates("owl", resamples=99)),
        ("too few resamples for a 95%", lambda: bursty().words(resamples=20)),
        (
            "too few resamples for any q",
            lambda: bursty().keywords(where="author < 30", resamples=9),
        ),
        ("one by one: 4", lambda: bursty().words(resamples=99, resample_by="nullif(author, 1)")),
    ],
)
def test_weak_evidence_gets_a_notice(notice, ask):
    with pytest.warns(coocdb.Notice, match=notice):
        ask()


@pytest.mark.parametrize(
    ("message", "method", "options"),
    [
        ("on both", "keywords", {"where": "year = 2001", "against": "true", "resamples": 9}),
        ("on both", "compare", {"where": "id = 'd1'", "resample_by": "year", "resamples": 9}),
        ("add `resamples`", "words", {"resample_by": "year"}),
        ("add `bootstrap_seed`", "matrix", {"resample_by": "year"}),
        ("no document has a field 'yaer'", "words", {"resample_by": "yaer", "resamples": 9}),
        ("one value for each", "words", {"resample_by": "unnest([1, 2])", "resamples": 9}),
        ("counts none", "matrix", {"sql": "FROM counts", "bootstrap_seed": 1}),
    ],
)
def test_refusals(message, method, options):
    with pytest.raises(coocdb.Error, match=message):
        getattr(small(), method)(**options)


def test_empty_slices_give_no_rows():
    options = {"where": "year < 0", "resamples": 9}
    store = small()
    tables = [store.keywords(**options), store.compare(**options), store.words(**options)]
    tables += [store.collocates("owl", **options), store.trend("owl", group_by="year", **options)]
    assert not any(map(len, tables))
    assert store.matrix(where="year < 0", bootstrap_seed=0).shape == (0, 0)


@pytest.mark.parametrize("options", [{}, {"context": "sentence"}, {"max_words": 4, "window": 2}])
@pytest.mark.parametrize("resample_by", [None, "year"])
def test_a_bootstrap_sample_is_counted_with_its_repeats(options, resample_by):
    sampling = {"where": "year > 1999", "bootstrap_seed": 2, "resample_by": resample_by}
    ids, by_id = small().matrix(rows="documents", **sampling).words, {d.id: d for d in DOCUMENTS}
    times = Counter(ids)
    assert max(times.values()) > 1 and "tagged" not in times
    if resample_by:
        assert len({(each.year, times[each.id]) for each in DOCUMENTS[:-1]}) == 3
    else:
        assert len(ids) == len(DOCUMENTS) - 1
    copies = built([replace(by_id[id], id=str(number)) for number, id in enumerate(ids)])
    matrix = small().matrix(values="pmi", **sampling, **options)
    assert cells(matrix) == close_to(cells(copies.matrix(values="pmi", **options)))
    assert matrix.settings["bootstrap_seed"] == 2


def test_the_vectors_of_a_sample_are_not_stored():
    store = built(DOCUMENTS)
    stored = store.embed(3)
    first, again, other = (store.embed(3, bootstrap_seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.array, again.array) and not np.allclose(first["owl"], other["owl"])
    assert np.array_equal(store.vectors().array, stored.array)


def test_the_command_line_shows_the_interval_beside_its_measure(cli):
    small().compact("s.duckdb")
    assert " lift low high " in " ".join(
        cli("collocates s.duckdb owl --by lift --resamples 99").out.split()
    )
    assert "give --out" in cli("embed s.duckdb --bootstrap-seed 1", status=2).err
