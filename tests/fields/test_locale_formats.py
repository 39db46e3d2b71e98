"""What settles the order of day and month, and the decimal mark."""

import json
import random
from datetime import date
from pathlib import Path

import pytest
from clusters import cluster_of_threads, make_tasks_small
from serving import serving
from support import built, column, rows, tiny_sizes

import coocdb

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")


def write(name, delimiter="\t", **columns):
    lines = [["text", *columns], *(["owl", *row] for row in zip(*columns.values(), strict=True))]
    Path(name).write_text("".join(delimiter.join(line) + "\n" for line in lines), "utf-8")
    return name


def values(store, name="x"):
    return column(store, f"SELECT {name} FROM documents")


def test_an_option_is_not_overruled_by_another_column(folder, cli):
    write("t.tsv", x=["01/02/2024"], y=["12/31/2024"])
    done = cli("add s.duckdb t.tsv --day-first --format json")
    assert json.loads(done.out)["unparsed"] == ["y = '12/31/2024' in t.tsv"]
    assert "y = '12/31/2024' in t.tsv" in done.err
    with coocdb.open("s.duckdb") as store:
        assert rows(store.sql("SELECT x, y FROM documents")) == [(date(2024, 2, 1), "12/31/2024")]


@pytest.mark.parametrize("commit_every", [None, 1])
@pytest.mark.parametrize(
    ("option", "cell", "odd", "meant"),
    [
        ({"month_first": True}, "01/02/2024", "13/04/2024", date(2024, 1, 2)),
        ({"day_first": True}, "01/02/24", "4/13/24", date(2024, 2, 1)),
        ({"decimal_mark": "point"}, "1,250", "9,5", 1250),
        ({"decimal_mark": "point"}, "1.250", "9,5", 1.25),
        ({"decimal_mark": "comma"}, "1.250", "9.5", 1250),
    ],
)
def test_an_option_is_not_overruled_by_its_own_column(
    folder, option, cell, odd, meant, commit_every
):
    store = coocdb.open("s.duckdb")
    report = store.add_files(write("t.tsv", x=[cell, odd]), commit_every=commit_every, **option)
    assert report.unparsed == [f"x = '{odd}' in t.tsv"]
    store.add_files("t.tsv")  # nor by a later call without the option
    assert values(store) == [cell, odd]
    with pytest.raises(coocdb.QueryError, match=f"'{odd}'.*coocdb update"):
        store.info(where="x > '2000-01-01'" if "/" in cell else "x > 2")
    store.remove("t.tsv:2")
    assert (values(store), store.check().ok) == ([meant], True)


def test_an_option_holds_for_what_update_sets(folder):
    store = built([{"id": "a", "text": "owl"}])
    report = store.update(
        "a", set=["x=1.250", "y=12/31/2024"], decimal_mark="comma", day_first=True
    )
    assert (report.unparsed, values(store)) == (["y = '12/31/2024'"], [1250])
    store.update("a", set={"x": 1.125}, decimal_mark="comma")
    assert values(store) == [1.125]
    table = write("t.tsv", id=["a"], x=["1.250"], y=["1,2"])
    assert (store.update(table=table).unparsed, values(store)) == ([], [1.25])
    assert store.update(table=table, decimal_mark="point").unparsed == ["y = '1,2'"]


def test_only_a_chosen_document_is_read_again(folder):
    store = coocdb.open("s.duckdb")
    store.add_files(write("t.tsv", x=["01/02/2024"] * 2, n=["1.250"] * 2), month_first=True)
    right = {"day_first": True, "decimal_mark": "comma"}
    assert store.update(**right).updated == 0
    assert store.update("t.tsv:1", **right).updated == 1
    store.add_files("t.tsv")
    assert values(store) == [date(2024, 2, 1), date(2024, 1, 2)]
    assert values(store, "n") == [1250, 1.25]
    assert store.update(where="true", decimal_mark="point").updated == 2
    assert (values(store, "n"), store.check().ok) == ([1.25, 1.25], True)


def test_reading_again_repairs_what_a_wrong_option_left_as_text(folder):
    store = coocdb.open("s.duckdb")
    store.add_files(write("t.tsv", x=["01/02/2024", "13/04/2024"]), month_first=True)
    assert store.update(where="true", day_first=True).unparsed == []
    assert values(store) == [date(2024, 2, 1), date(2024, 4, 13)]
    report = store.update(where="true", month_first=True)
    assert report.unparsed == ["x = '13/04/2024' in t.tsv:2"]


def test_a_number_that_came_typed_is_never_read_again(folder):
    Path("t.jsonl").write_text('{"text": "owl", "x": 1.125, "y": "1,125"}\n')
    store = built([{"text": "bee", "x": 0.5}])
    store.add_files("t.jsonl")
    store.update(where="true", decimal_mark="comma")
    assert rows(store.sql("SELECT x, y FROM documents")) == [(0.5, None), (1.125, 1.125)]


def test_a_later_commit_of_a_feed_settles_the_earlier_ones(folder):
    store = coocdb.open("s.duckdb")
    days = ["01/02/2024", "03/02/2024", "13/02/2024"]
    store.add(({"text": "owl", "x": day} for day in days), commit_every=1)
    assert values(store) == [date(2024, 2, day) for day in (1, 3, 13)]
    assert store.check().ok


def test_the_decimal_mark_holds_for_the_order_of_a_session(folder):
    write("t.tsv", user=["u", "u"], page=["late", "early"], step=["1.250", "950"])
    with coocdb.open() as store:
        session = {"basket_field": "user", "token_field": "page", "order_field": "step"}
        store.add_files("t.tsv", decimal_mark="comma", **session)
        assert [row[2] for row in rows(store.sql("FROM tokens ORDER BY position"))] == [
            "early",
            "late",
        ]
        assert values(store, "step") == [1250]


# The last row settles `price`, and with the day first, `until` cannot be read.
MIXED = {
    "day": ["01/02/2024"] * 40,
    "until": ["12/31/2024"] * 40,
    "weight": ["1.250"] * 40,
    "price": ["1.250"] * 39 + ["9,5"],
}
FIRST_ROW = "SELECT day::VARCHAR, until, weight, price FROM documents WHERE id = 't.tsv:1'"
AS_READ = ("2024-02-01", "12/31/2024", 1.25, 1250)


def test_the_rules_hold_on_a_cluster(folder, monkeypatch):
    make_tasks_small(monkeypatch)
    with cluster_of_threads() as client, coocdb.open("s.duckdb") as store:
        store.add_files(write("t.tsv", **MIXED), scheduler=client)
        assert rows(store.sql(FIRST_ROW)) == [("01/02/2024", date(2024, 12, 31), 1.25, 1250)]
        report = store.add_files("t.tsv", scheduler=client, day_first=True)
        assert (report.skipped, report.unparsed) == (40, ["until = '12/31/2024' in t.tsv"])
        assert (rows(store.sql(FIRST_ROW)), store.check().ok) == ([AS_READ], True)


def test_the_rules_hold_for_an_upload(folder):
    files = [("files", ("t.tsv", Path(write("t.tsv", **MIXED)).read_bytes()))]
    with coocdb.open("s.duckdb") as store, tiny_sizes():
        store.add(["owl"])
        with serving(store, allow_changes=True) as client:
            report = client.post("/api/add_files?day_first=true", files=files).json()
        assert report["unparsed"] == ["until = '12/31/2024' in t.tsv"]
        assert rows(store.sql(FIRST_ROW)) == [AS_READ]


def expected(cells, delimiter, mark):
    """The numbers in a column of one file, by the rules of the manual. None stands for text."""
    readings = {
        "1.250": {"point": 1.25, "comma": 1250},
        "1,250": {"point": 1250, "comma": 1.25},
        "2.5": {"point": 2.5},
        "9,5": {"comma": 9.5},
        "7": {"point": 7, "comma": 7},
    }
    shown = [each for cell, each in (("2.5", "point"), ("9,5", "comma")) if cell in cells]

    def number(cell):
        if mark:
            return readings[cell].get(mark)
        if cell in ("2.5", "9,5", "7"):
            return max(readings[cell].values())
        if len(shown) == 1:
            return readings[cell][shown[0]]
        return 1.25 if cell == "1.250" and not shown and delimiter != ";" else None

    return list(map(number, cells))


@pytest.mark.parametrize("seed", range(8))
def test_each_column_of_each_file_follows_the_rules_however_it_is_cut(folder, seed):
    rng, store = random.Random(seed), coocdb.open("s.duckdb")
    mark, files = rng.choice([None, None, "point", "comma"]), {}
    for name in ("a.csv", "b.csv", "c.csv"):
        delimiter = rng.choice("\t;")
        spellings = [rng.sample(["1.250", "1,250", "2.5", "9,5", "7"], k) for k in (1, 2, 3)]
        columns = {f"{name[0]}{n}": rng.choices(each, k=6) for n, each in enumerate(spellings)}
        columns["shared"] = [rng.choice(["2.5", "9,5"])] * 6
        files[write(name, delimiter, **columns)] = delimiter, columns
    with tiny_sizes():
        store.add_files(list(files), decimal_mark=mark)
    for name, (delimiter, columns) in files.items():
        for field in sorted(columns.keys() - {"shared"}):
            numbers = expected(columns[field], delimiter, mark)
            found = column(store, f"SELECT {field} FROM documents WHERE source = '{name}'")
            assert found == (columns[field] if None in numbers else numbers)
    assert store.check().ok
