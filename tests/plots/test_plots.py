import importlib
import sys
from datetime import date
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from news_sample import ITEMS, news, store_of
from scipy.stats import rankdata

import coocdb
from coocdb.errors import Notice
from coocdb.plots.figure import Plot, save
from coocdb.plots.fonts import font_keywords
from coocdb.results.vectors import Vectors

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:Glyph")

DECADES = "year // 10 * 10"
SUBJECTS = [
    ["oil", "crude", "refinery", "gas", "coal"],
    ["wheat", "corn", "barley", "grain", "harvest"],
    ["dollar", "yen", "euro", "pound", "currency"],
]


def labels(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def assert_legible(figure):
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_three_subjects_make_three_clusters():
    figure = news().plot("words", words=[word for subject in SUBJECTS for word in subject])
    dots = figure.axes[0].collections[0]
    points, subjects = np.asarray(dots.get_offsets()), np.repeat(range(3), 5)
    centres = points.reshape(3, 5, 2).mean(axis=1)
    assert (np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1) == subjects).all()
    assert len(np.unique(dots.get_facecolors(), axis=0)) == 3
    assert_legible(figure)


@pytest.mark.parametrize("kind", ["words", "network"])
def test_maps_show_content_words_whose_labels_do_not_collide(kind):
    figure = news().plot(kind)
    assert "wheat" in labels(figure)
    assert "the" not in labels(figure)
    assert_legible(figure)
    around = labels(news().plot(kind, words=["Wheat"], limit=24))
    assert {"wheat", "barley"} <= set(around)


@pytest.mark.parametrize("limit", [1, 100, 250])
def test_a_network_has_each_label_on_its_dot_and_a_legend(limit):
    options = {"by": "logdice", "limit": limit, "min_pair_count": 2}
    figure, network = news().plot("network", **options), news().network(**options)
    axes = figure.axes[0]
    assert labels(figure) == network.nodes["word"].to_pylist()
    assert np.array_equal([t.get_position() for t in axes.texts], axes.collections[1].get_offsets())
    assert_legible(figure)
    lines, _, _ = figure.legends
    assert lines.get_title().get_text() == "logDice\nwithin 5 words"
    strongest = network.edges["logdice"][0].as_py()
    assert float(lines.get_texts()[-1].get_text()) == pytest.approx(strongest, abs=0.05)
    assert lines.legend_handles[-1].get_linewidth() == axes.collections[0].get_linewidths()[0]
    boxes = [legend.get_window_extent() for legend in figure.legends]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("count", [1, 2, 3, 12])
def test_equal_vectors_get_labels_apart(count):
    assert_legible(Vectors(np.ones((count, 1)), [f"word {n}" for n in range(count)]).plot())


def test_a_heatmap_holds_the_matrix():
    options = {"words": ["oil", "wheat", "dollar"], "contexts": ["prices", "rose"]}
    axes = news().plot("heatmap", by="count", **options).axes[0]
    assert (axes.collections[0].get_array().filled(0) == news().matrix(**options).csr).all()
    assert [label.get_text() for label in axes.get_yticklabels()] == options["words"]


def test_zipf_has_every_word_and_pair():
    words, _, pairs, *_ = news().plot("zipf").axes[0].lines
    assert words.get_xdata()[-1] == news().info()["words"]
    assert pairs.get_xdata()[-1] == len(news().pairs())
    assert pairs.get_ydata()[0] == news().pairs(limit=1)["count"][0].as_py()


def test_a_trend_has_the_numbers_of_the_command():
    _, line = news().plot("trend", words="energy,oil,solar", group_by=DECADES).axes[0].lines
    expected = news().trend("energy", "solar", group_by=DECADES)
    assert line.get_xdata().tolist() == expected["group"].to_pylist()
    assert line.get_ydata().tolist() == expected["per_million"].to_pylist()


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
@pytest.mark.parametrize("group_by", [DECADES, "section"])
def test_a_trend_draws_the_intervals_of_the_command(group_by):
    options = {"group_by": group_by, "resamples": 99}
    axes = news().plot("trend", words="said", **options).axes[0]
    lines = [each.get_segments() for each in axes.collections if hasattr(each, "get_segments")]
    expected = news().trend("said", **options).drop_null().to_pylist()
    drawn = [tuple(bar[:, 1]) for bar in lines[-1] if len(bar)]
    assert drawn == [(row["low"], row["high"]) for row in expected] != []


def test_a_trend_of_single_words_has_their_own_rates():
    for words in (["solar"], ["coal", "solar"]):
        figure = news().plot("trend", words=words, group_by=DECADES, separately=len(words) > 1)
        for word, line in zip(words, figure.axes[0].lines, strict=True):
            expected = news().trend(word, group_by=DECADES)["per_million"].to_pylist()
            assert list(line.get_ydata()) == expected
    assert len(news().plot("trend", words="energy", group_by=DECADES, limit=3).axes[0].lines) == 3


@pytest.mark.parametrize("first", [[], ["the"]])
def test_lines_of_overlapping_patterns_each_have_all_their_matches(first):
    words = ["farm*", "farmers", "f*", "central bank", "bank"]
    store = news()
    figure = store.plot("trend", words=[*first, *words], group_by=DECADES, separately=not first)
    for word, line in zip(words, figure.axes[0].lines, strict=True):
        expected = store.trend(*first, word, group_by=DECADES)["per_million"].to_pylist()
        assert list(line.get_ydata()) == expected


def test_a_trend_shows_the_evidence_for_each_point():
    axes, below = news().plot("trend", words="energy,solar", group_by=DECADES).axes
    expected = news().trend("energy", "solar", group_by=DECADES)
    counts, markers = np.array(expected["count"]), axes.collections[-1]
    assert np.array_equal(rankdata(markers.get_sizes()), rankdata(counts))
    is_hollow = (markers.get_facecolors() == 1).all(axis=1)
    assert np.array_equal(is_hollow, counts < 5) and is_hollow.any()
    heights = [top for _, (_, top) in below.collections[0].get_segments()]
    assert heights == expected["tokens"].to_pylist()


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({"group_by": DECADES}, "decade"),
        ({"group_by": "(year//5)*5"}, "year, in steps of 5"),
        ({"group_by": '"News_Desk"'}, "News Desk"),
        ({"group_by": "date_trunc('month', day)"}, "month"),
        ({"group_by": "year(day)"}, "year"),
        ({"group_by": "year >= 2000"}, "year ≥ 2000"),
        ({"group_by": "CASE WHEN year < 2000 THEN 'old' ELSE 'new' END"}, "groups by year"),
        ({"group_by": DECADES, "x_label": "era"}, "era"),
    ],
)
def test_the_groups_of_a_trend_are_named_in_words(options, label):
    assert dated().plot("trend", words="oil,rose", **options).axes[1].get_xlabel() == label


@cache
def dated():
    rows = [{"year": year, "day": date(year, 1, 1), "News_Desk": "a"} for year in (1990, 2010)]
    return store_of([{"text": "oil rose", **row} for row in rows])


def test_trends_over_dates_names_and_nulls():
    rows = [{"text": "oil rose", "day": date(2020, 1, n), "desk": f"$_{n}$"} for n in (1, 2)]
    store = store_of([*rows, {"text": "oil fell"}])
    for group_by in ("day", "desk"):
        with pytest.warns(Notice, match="NULL"):
            assert store.plot("trend", words="oil", group_by=group_by, by="pmi")._repr_png_()


@pytest.mark.parametrize(
    ("name", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_files_are_the_same_on_every_run(tmp_path, name, start):
    first, second = tmp_path / f"a.{name}", tmp_path / f"b.{name}"
    for path in (first, second):
        news().plot("words", path, words=SUBJECTS[0])
    assert first.read_bytes() == second.read_bytes()
    assert first.read_bytes().startswith(start)


def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(self, file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "old.png").write_text("old")
    monkeypatch.setattr(Plot, "savefig", fail)
    with pytest.raises(coocdb.Error, match="No space"):
        news().plot("zipf", path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("kind", ["words", "network", "heatmap", "trend"])
def test_dollars_are_not_mathematics(kind):
    words = [r"$\nosuch$", "$a^^b$", "_under", "two\nlines"]
    options = {"group_by": "length"} if kind == "trend" else {}
    store = store_of([words, ["more", "text"]])
    assert store.plot(kind, words=words, title=words[0], **options)._repr_png_()


def test_a_script_that_no_font_has_gets_one_message(tmp_path):
    unassigned = "\U000e1234\U000e1235"
    with pytest.warns(Notice, match="no installed font") as notices:
        save(Vectors(np.eye(2), [unassigned, "oil"]).plot(), tmp_path / "boxes.png")
    assert len(notices) == 1


@pytest.mark.filterwarnings("error")
def test_another_font_supplies_what_the_usual_one_lacks():
    assert len(font_keywords(["oil", "нефть"])["fontfamily"]) == 1
    assert len(font_keywords(["\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}"])["fontfamily"]) == 2


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("pie", {}, "one of 'words'"),
        ("zipf", {"path": "plot.bmp"}, r"\.png, \.svg, \.pdf"),
        ("zipf", {"by": "pmi"}, "`by` has no meaning"),
        ("trend", {"words": "oil"}, "`group_by`"),
        ("trend", {"words": "oil,coal", "group_by": "year", "where": "false"}, "nothing to plot"),
        ("words", {"words": "enrgy"}, "Did you mean 'energy'"),
        ("heatmap", {"max_words": 900}, "room for 500"),
        ("network", {"words": "oil,goalkeeper"}, "no pairs"),
        *(
            (kind, {"where": "false"}, "no words")
            for kind in ("words", "network", "heatmap", "zipf")
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:no document matches")
def test_bad_calls_are_refused(kind, options, message):
    with pytest.raises(coocdb.Error, match=message):
        news().plot(kind, **options)


def test_the_command_takes_words_after_the_file(cli, folder):
    store_of(ITEMS[:30], "news.duckdb").close()
    cli(line := "plot news.duckdb heatmap heat.svg oil prices")
    assert (folder / "heat.svg").exists()
    assert "not both" in cli(f"{line} --words coal", status=2).err


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(coocdb.Error, match=r'"\.\[plot\]"'):
        importlib.reload(coocdb.plots)


def test_a_network_by_lift_has_no_line_for_a_pair_below_chance():
    baskets = [["tea", "lemon"]] * 5 + [["beer", "crisps"]] * 5 + [["tea", "beer"]]
    figure = store_of(baskets).plot("network", by="lift", context="document")
    assert len(figure.axes[0].collections[0].get_segments()) == 2


def test_savefig_writes_a_sharp_image(tmp_path):
    figure = news().plot("zipf")
    figure.savefig(tmp_path / "zipf.png")
    assert imread(tmp_path / "zipf.png").shape[1] == 200 * figure.get_figwidth()


def test_long_keywords_that_differ_at_the_end_get_different_labels():
    long = "received signal strength indicator of a beacon"
    store = coocdb.open(context="document")
    store.add([[long, f"{long} (rssi)", "received signal strength indicator"], ["other"]])
    shown = labels(store.plot("network"))
    assert len(set(shown)) == 3 and "received signal strength indicator" in shown


def test_a_trends_legend_has_no_two_markers_alike():
    store = coocdb.open()
    store.add({"text": "oil " * count, "year": year} for year, count in enumerate([24, 240, 262]))
    figure = store.plot("trend", words=["oil"], group_by="year")
    texts = {text.get_text() for text in figure.findobj(Text)}
    assert {"24", "262"} <= texts and "240" not in texts
