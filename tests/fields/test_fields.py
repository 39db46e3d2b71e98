"""Fields as typed columns of `documents`."""

import json
import random
import warnings
from collections import Counter
from datetime import UTC, date, datetime, time
from itertools import permutations

import pyarrow as pa
import pytest
from support import built, column, ids, rows, tiny_sizes, views

import coocdb
from coocdb.fields.locales import ColumnFormats
from coocdb.fields.profile import Profile
from coocdb.fields.values import MISSING_MARKS, decode_fields, field_readings, kind_of
from coocdb.writes.change import Change

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")


def documents(*values, start=0):
    return [{"id": str(n), "text": "owl", "x": value} for n, value in enumerate(values, start)]


def values_of(store, name="x"):
    return column(store, f"SELECT {name} FROM documents ORDER BY id")


def type_of(store):
    return values_of(store, "typeof(x)")[0]


@pytest.fixture
def table(folder):
    """Add a CSV file with a column x to a store, which is new unless it is given."""

    def add(*cells, name="t.csv", delimiter="\t", store=None, **options):
        lines = [("text", "x"), *(("owl", cell) for cell in cells)]
        (folder / name).write_text("".join(delimiter.join(line) + "\n" for line in lines), "utf-8")
        store = store or coocdb.open(folder / f"{random.random()}.duckdb")
        store.add_files(name, **options)
        return store

    return add


def chosen(store, where):
    """The places of the documents that match, counted from 1 in a file."""
    return [id.rpartition(":")[2] for id in store.remove(where=where, dry_run=True).ids]


@pytest.mark.parametrize(
    ("given", "kind", "read"),
    [
        (2**53 + 1, "BIGINT", 2**53 + 1),
        (2**64 + 1, "VARCHAR", str(2**64 + 1)),
        (0.1, "DOUBLE", 0.1),
        (6.02e23, "DOUBLE", 6.02e23),
        (True, "BOOLEAN", True),
        ("007", "VARCHAR", "007"),
        ("12", "VARCHAR", "12"),
        ("NA", "VARCHAR", "NA"),
        ("2024-02-29", "DATE", date(2024, 2, 29)),
        ("2023-02-29", "VARCHAR", "2023-02-29"),
        ("03/04/2024", "VARCHAR", "03/04/2024"),
        ("2024-02-29T10:30:00", "TIMESTAMP", datetime(2024, 2, 29, 10, 30)),
        (date(2024, 2, 29), "DATE", date(2024, 2, 29)),
        (["crude", "gas"], "VARCHAR[]", ["crude", "gas"]),
        ([], "VARCHAR[]", []),
        ([1, 2], "BIGINT[]", [1, 2]),
        ([1, 2.5], "DOUBLE[]", [1, 2.5]),
        ([2**60 + 1, 2.5], "JSON", f"[{2**60 + 1},2.5]"),
        ({"a": 1}, "JSON", '{"a":1}'),
    ],
)
def test_types(given, kind, read):
    store = built(documents(given, None))
    assert rows(store.sql("SELECT typeof(x), x FROM documents ORDER BY id")) == [
        (kind, read),
        (kind, None),
    ]


DAY = date(2024, 1, 31)
EVENING = datetime(2024, 1, 31, 21, 5)
WRITTEN = {
    DAY: "31.01.2024|31/01/2024|1/31/2024|31-1-2024|2024/01/31|2024.1.31|31. 1. 2024|31 Jan 2024|"
    "31-JAN-2024|Jan 31, 2024|January 31st, 2024|Wednesday, 31 January 2024|31. Januar 2024|"
    "31 janv. 2024|31 de enero de 2024|31 января 2024|2024年1月31日",
    EVENING: "31.01.2024 21:05 Uhr|1/31/2024 9:05 PM|2024-01-31 21:05|Jan 31, 2024, 9:05 p.m.|"
    "Wed Jan 31 21:05:00 2024|2024/01/31 21:05:00.000",
    EVENING.replace(tzinfo=UTC): "Wed, 31 Jan 2024 21:05:00 GMT|Wed Jan 31 21:05:00 +0000 2024|"
    "2024-01-31T22:05+01:00|2024-01-31 21:05:00 UTC|2024-01-31T21:05:00Z|31.01.2024 16:05 -0500|"
    "Wed, 31 Jan 2024 16:05:00 EST",
    time(9, 5): "9:05|09:05|9:05 AM",
    1234.5: "1,234.5|1.234,5|1234,5|1 234,5|1\xa0234,5|1'234.5|1234.50",
    1234567: "1,234,567|1.234.567|12,34,567|1\u202f234\u202f567",
    -9.5: "-9,5|−9,5|−9.5",
}


@pytest.mark.parametrize("meant", WRITTEN, ids=str)
def test_values_as_people_write_them(table, meant):
    cells = WRITTEN[meant].split("|")
    store = table(*cells)
    assert values_of(store) == [meant] * len(cells)
    spelled = column(store, "SELECT fields FROM documents")
    assert [json.loads(each, parse_float=str)["x"] for each in spelled] == cells


@pytest.mark.parametrize(
    "cell",
    [
        "1.2.10",
        "192.168.100.200",
        "601 234 567",
        "Report 31 Jan 2024",
        "30.02.2024",
        "1,2,3",
        "25:00",
    ],
)
def test_text_that_only_looks_written(table, cell):
    store = table(cell, day_first=True)
    assert (values_of(store), chosen(store, f"x = '{cell}'")) == ([cell], ["1"])


@pytest.mark.parametrize(
    "form", ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %b %Y", "%m/%d/%Y %I:%M %p"]
)
def test_a_condition_on_written_dates_removes_the_right_documents(table, form):
    days = [date(2024, 3, 15), date(2019, 12, 28), date(2025, 1, 2)]
    store = table(*(day.strftime(form) for day in days))
    assert chosen(store, "x < '2024-01-01'") == ["2"]
    assert values_of(store, "x::DATE") == days


def test_each_file_settles_its_own_day_order_and_decimal_mark(table):
    store = table("01/02/2024", "31/01/2024", name="a.csv")
    table("01/02/2024", "1/31/2024", name="b.csv", store=store)
    assert values_of(store) == [date(2024, 2, 1), DAY, date(2024, 1, 2), DAY]
    store = table("1.234", "1,234", "9,5", name="a.csv")
    table("1.234", "1,234", "9.5", name="b.csv", store=store)
    assert values_of(store) == [1234, 1.234, 9.5, 1.234, 1234, 9.5]
    assert store.check().ok


def test_no_column_settles_another(folder):
    (folder / "t.csv").write_text("text;x;until;n;price\nowl;01.02.2024;28.02.2024;1.500;9,5\n")
    with coocdb.open() as store:
        store.add_files("t.csv", set={"day": "03/04/2024"})
        found = rows(store.sql("SELECT x, until, n, price, day FROM documents"))
    assert found == [("01.02.2024", date(2024, 2, 28), "1.500", 9.5, "03/04/2024")]


def test_baskets_and_moved_files_are_settled_too(folder):
    (folder / "a.csv").write_text(
        "order;item;x;day\n1;tea;1.230;01.02.2024\n2;jam;9,5;01.02.2024\n"
    )
    with coocdb.open() as store:
        store.add_files("a.csv", basket_field="order", token_field="item")
        assert values_of(store) == [1230, 9.5]
    with coocdb.open("s.duckdb") as store:
        store.add_files("a.csv", text_field="item")
        (folder / "a.csv").rename("b.csv")
        report = store.add_files("b.csv", text_field="item", day_first=True, equal_files="moved")
        assert report.moved == 2
        assert values_of(store, "day") == [date(2024, 2, 1)] * 2


@pytest.mark.parametrize("delimiter", ["\t", ",", "|"])
def test_one_cell_does_not_multiply_another_column(folder, delimiter):
    lines = ["text x choices", 'owl 1.250 "1,2"', "bee 2.500 3"]
    (folder / "t.csv").write_text("\n".join(lines).replace(" ", delimiter))
    with coocdb.open() as store:
        store.add_files("t.csv")
        assert values_of(store) == [1.25, 2.5]


def test_a_json_number_is_never_thousands():
    assert values_of(built(documents(1.234, "9,5"))) == [1.234, 9.5]


def test_the_last_row_settles_the_first():
    given = documents(*["01/02/2024"] * 5, "13/01/2024")
    with tiny_sizes():
        assert values_of(built(given))[0] == date(2024, 2, 1)
        assert coocdb.open().add(given, where="x >= '2024-02-01'").added == 5


def test_a_file_that_grows_settles_its_earlier_rows(table):
    store = table("01/02/2024")
    assert values_of(table("01/02/2024", "31/01/2024", store=store)) == [date(2024, 2, 1), DAY]
    store.remove("t.csv:2")
    assert values_of(table("01/02/2024", store=store)) == [date(2024, 2, 1)]


@pytest.mark.parametrize(
    ("cells", "where", "flag", "option", "meant"),
    [
        (["01/02/2024"], "x < '2024-01-15'", "`day_first`", {"day_first": True}, date(2024, 2, 1)),
        (["01/02/2024"], "x < today()", "`day_first`", {"month_first": True}, date(2024, 1, 2)),
        (["1/31/24"], "year(x) = 2024", "`month_first`", {"month_first": True}, DAY),
        (["1,234"], "x > '5'", "`decimal_mark`", {"decimal_mark": "point"}, 1234),
        (["1.234", "950"], "x > 5", "`decimal_mark`", {"decimal_mark": "comma"}, 1234),
        (["1.234", "950"], "x = 1234", "`decimal_mark`", {"decimal_mark": "point"}, 1.234),
    ],
)
def test_what_no_file_settles_is_refused_until_an_option_does(
    table, cells, where, flag, option, meant
):
    store = table(*cells, delimiter=";")
    assert values_of(store) == cells
    with pytest.raises(coocdb.QueryError, match=f"'x'.*'{cells[0]}'.*{flag}"):
        store.remove(where=where)
    with pytest.raises(coocdb.QueryError, match=flag):
        table(*cells, delimiter=";", where=where)
    assert values_of(table(*cells, delimiter=";", store=store, **option))[0] == meant
    assert len(ids(store)) == len(cells)


@pytest.mark.parametrize(
    ("value", "kind"),
    [(1, "BIGINT"), (1.5, "DOUBLE"), (True, "BOOLEAN"), ("31.01.2024", "DATE"), ("09:05", "TIME")],
)
def test_missing_marks_are_null_among_typed_values(value, kind):
    marks = [*MISSING_MARKS, "NA", "N/A", "#N/A", "NaN", "NULL"]
    store = built(documents(value, *marks))
    assert (type_of(store), values_of(store, "x IS NULL")) == (kind, [False] + [True] * len(marks))


def test_na_among_countries_is_namibia(table):
    assert chosen(table("DE", "NA", "FR"), "x = 'NA'") == ["2"]


def test_a_bare_na_is_no_text_where_the_file_quotes_its_text(folder):
    (folder / "r.csv").write_text(
        '"","text","year","country"\n"1","oil",2001,"NA"\n"2",NA,999,NA\n"3","NA",NA,"DE"\n'
    )
    with coocdb.open() as store:
        assert store.add_files("r.csv").without_text == 1
        assert rows(store.sql("SELECT text, year, country FROM documents")) == [
            ("oil", 2001, "NA"),
            ("", 999, None),
            ("NA", None, "DE"),
        ]
        assert chosen(store, "year >= 2000") == chosen(store, "year >= '2000'") == ["1"]


def test_no_large_integer_is_rounded(table):
    cells = ["1234567890123456789", "1234567890123456790", "1.23457E+18"]
    store = table(*cells)
    assert values_of(store) == cells
    assert chosen(store, f"x = {cells[0]}") == chosen(store, f"x = '{cells[0]}'") == ["1"]
    gappy = ["1234567890123456789.0", "1234567890123456790.0"]
    assert values_of(table(*gappy)) == gappy


def test_a_mixed_column_shows_each_value_as_it_was_spelled(table):
    cells = ["1.10", "1.1", "1e-05", "9,5", "31.01.2024", "NA", "v2"]
    store = table(*cells)
    assert (values_of(store), chosen(store, "x = '1.1'")) == (cells, ["2"])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ((10001, "02134"), "VARCHAR"),
        ((1, 2.5, "NA"), "DOUBLE"),
        ((1, True), "VARCHAR"),
        (("2020-01-01", "2020-01-02T10:00:00"), "TIMESTAMP"),
        (("2024-01-01", 5), "VARCHAR"),
        (([1], "one"), "VARCHAR"),
        (([1], ["one"], []), "VARCHAR[]"),
        (([1], {"a": 1}), "JSON"),
    ],
)
def test_a_type_follows_from_the_values_now_stored(values, kind):
    given = documents(*values)
    for order in permutations(given):
        store = coocdb.open()
        for each in order:
            store.add([each])
        assert (type_of(store), views(store)) == (kind, views(built(given)))
        assert values_of(store, "x IS NULL") == [value == "NA" for value in values]
        store.remove("1")
        assert views(store) == views(built(given[:1] + given[2:]))


def test_a_column_that_turns_to_text_is_reported():
    store = built(documents(1))
    with warnings.catch_warnings(action="error"):
        store.add(documents(2.5, start=1))
    with pytest.warns(coocdb.Notice, match="'x' was DOUBLE"):
        store.add(documents("n.d.", start=2))


def test_add_where_sees_the_types_that_the_store_will_have(table):
    store = built(documents("2020-01-01"))
    assert store.add(documents("2020-01-02T10:00:00", start=1), where="x > '2019-01-01'").added == 1
    assert store.remove(where="x <= today() - 30").removed == 2
    store = table("10001", name="a.csv")
    table("02134", "2134", name="b.csv", store=store, where="x = '02134'")
    assert values_of(store) == ["10001", "02134"]


YEARS = ["999", "2001", "unknown"]
DATES = ["15.03.2024", "28.12.2019", "soon"]


@pytest.mark.parametrize(
    ("cells", "where", "offender"),
    [
        (YEARS, "x >= '2000'", "unknown"),
        (YEARS, "x >= 2000", "unknown"),
        (YEARS, "'2000' <= coalesce(trim(x), '0')", "unknown"),
        (YEARS, "x BETWEEN '1000' AND '3000'", "unknown"),
        (YEARS, "x = 999", "unknown"),
        (YEARS, "x = (SELECT max(x) FROM documents)", "unknown"),
        (YEARS, "id IN (SELECT id FROM documents ORDER BY x LIMIT 1)", "unknown"),
        (DATES, "x < '2024-01-01'", "soon"),
        (DATES, "x < '2024-01'", "soon"),
        (DATES, "x IN ('2024-03-15')", "soon"),
        (DATES, "x = today()", "soon"),
        (DATES, "TRY_CAST(x AS DATE) IS NULL", "soon"),
        (["Q1 2024", "Q4 2019"], "x < '2024-01-01'", "Q1 2024"),
        (["$12", "$9"], "x > '10'", r"\$12"),
        (["1.5", "007"], "x = 2", "1.5"),
        (["1.5", "007"], "x = 3 - 1", "1.5"),
        (DATES, "x[1:10] < '2024-01-01'", "soon"),
        (DATES, "x NOT LIKE '2024%'", "soon"),
        (DATES, "x NOT IN ['2024-03-15']", "soon"),
        (DATES, "id IN (SELECT id FROM (SELECT id, x AS y FROM documents) WHERE y < '2')", "soon"),
        (YEARS, "left(x, 4) || '' >= '2000'", "unknown"),
        (YEARS, "x COLLATE nocase >= '2000'", "unknown"),
        (["03/2024", "12/2019"], "x < '2024-01'", "03/2024"),
        (["03/2024", "12/2019"], "x < '01/2024'", "03/2024"),
        (["Mar 2024", "Dec 2019"], "x >= '2024-01'", "Dec 2019"),
        (["5%", "10%"], "x > '20%'", "5%"),
        (["$100", "$1000"], "x > '$200'", r"\$1000"),
        (["$5.00"], "x > 100", r"\$5.00"),
        (["2019-01", "2024-03"], "x >= '2019-01-01'", "2019-01"),
    ],
)
def test_a_condition_that_would_misread_a_value_is_refused(table, cells, where, offender):
    store = table(*cells)
    with pytest.raises(coocdb.QueryError, match=f"the field 'x'.*'{offender}'.*fields->>'x'"):
        store.remove(where=where)
    assert len(ids(store)) == len(cells)


@pytest.mark.parametrize(
    ("cells", "where", "places"),
    [
        (YEARS, "x = 'unknown'", "3"),
        (YEARS, "x = '999' OR x LIKE '2%'", "12"),
        (YEARS, "TRY_CAST(x AS INTEGER) >= 2000", "2"),
        (YEARS, "(fields->>'x') >= '2000'", "123"),
        (["Dune", "1984", "Emma"], "x < 'E'", "12"),
        (["10001", "02134"], "x >= '10000'", "1"),
        (["2020-01", "2021-03"], "x >= '2021' AND x < '2021-06'", "2"),
        (["", ""], "x < today() OR x > 5", ""),
        (["", ""], "x", ""),
        (["NA", "NA"], "x > 2000", ""),
        (["NA", "NA"], "x = 'NA'", "12"),
        (["2019-12", "2024-03-15", "2025"], "x BETWEEN '2019-01-01' AND '2024-12-31'", "12"),
        (["Catch-22", "Dune", "Area 51"], "x < 'Book 2'", "3"),
        (["Spring 1999", "Fall 2001"], "right(x, 4) >= '2000'", "2"),
        (DATES, "try_strptime(x, '%d.%m.%Y') < '2024-01-01' OR x IS NULL", "2"),
    ],
)
def test_a_condition_that_reads_every_value_rightly_is_taken(table, cells, where, places):
    assert chosen(table(*cells), where) == list(places)


def test_groupings_and_queries_are_held_to_the_same(table):
    store = table("01/02/2024", "03/01/2024")
    with pytest.raises(coocdb.QueryError, match="`day_first`"):
        store.collocates("owl", group_by="x")
    with pytest.raises(coocdb.QueryError, match="`day_first`"):
        store.sql("SELECT count(*) FROM documents d WHERE d.x < '2024-01-15'")
    with pytest.raises(coocdb.QueryError, match="is the day"):
        store.sql("SELECT left(x, 2) AS x FROM documents WHERE x = ?", ["2024-02-01"])
    assert len(store.sql("FROM (SELECT length(x) AS x FROM documents) WHERE x > 5")) == 2
    assert len(store.sql("SELECT x, count(*) FROM documents GROUP BY x ORDER BY x")) == 2
    with pytest.raises(coocdb.QueryError, match="'soon'"):
        table(*DATES).trend("owl", "owl", group_by="x")
    assert table(*YEARS).trend("owl", "owl", group_by="x")["group"].to_pylist() == sorted(YEARS)


def test_a_date_in_a_condition_starts_with_its_year(table):
    with pytest.raises(coocdb.QueryError, match="2024-01-31"):
        table("15.03.2024").remove(where="x > '15/03/24'")


def test_names_that_differ_in_case_are_one_column_unless_a_document_has_both(cli, folder):
    (folder / "1.csv").write_text("text,year\nowl,2001\nbee,1999\n")
    (folder / "2.csv").write_text("text,Year\ncow,2002\n")
    assert "added 2" in cli('add s.duckdb 2.csv 1.csv --where "year >= 2000"').out
    with coocdb.open("s.duckdb") as store:
        before = store.sql("SELECT * EXCLUDE (added_at) FROM documents")
        assert (before.column_names[5:], before["year"].to_pylist()) == (["year"], [2002, 2001])
        store.add([{"id": "both", "text": "elk", "year": 1, "Year": 2}])
        assert store.sql("FROM documents").column_names[6:] == ["Year", "year_2"]
        store.remove("both")
        assert store.sql("SELECT * EXCLUDE (added_at) FROM documents") == before


def test_a_later_call_may_bring_a_field_or_lack_one():
    store = built(documents(1))
    store.add([{"id": "1", "text": "bee cow", "topics": ["crude"]}])
    assert (values_of(store), values_of(store, "topics")) == ([1, None], [None, ["crude"]])
    assert list(store.matrix(where="list_contains(topics, 'crude')").words) == ["bee", "cow"]


def test_a_wide_table_takes_memory_in_proportion_to_its_cells(folder):
    header = ["text", *(f"column {n}" for n in range(1000))]
    lines = [header, *(["owl", *(f"answer {row}" for _ in header[1:])] for row in range(200))]
    (folder / "wide.csv").write_text("\n".join(map(",".join, lines)))
    with coocdb.open("s.duckdb", memory="250MB") as store:
        store.add_files("wide.csv")
        assert store.sql("FROM documents")["column 999"][199].as_py() == "answer 199"


def test_any_name_can_be_a_field():
    names = ["two words", 'a"b', "it's", "Year", "year", "source", "length", "ID2", "fields"]
    names += ["select", "a/b~c", "$.x", "{x}", "*", "0", "", "年", "number", "tokens_", "_number"]
    fields = {name: place for place, name in enumerate(names, 100)}
    with pytest.warns(coocdb.Notice, match="is the column"):
        store = built([{"id": "a", "text": "owl bee", **fields}])
    (row,) = store.sql("FROM documents").to_pylist()
    assert (row["length"], row["source"], json.loads(row["fields"])) == (2, None, fields)
    assert sorted(list(row.values())[6:]) == sorted(fields.values())
    for name, value in list(row.items())[6:]:
        quoted = name.replace('"', '""')
        assert store.remove(where=f'"{quoted}" = {value}', dry_run=True).ids == ["a"], name
    assert ids(store) == ["a"]


def test_tokens_have_positions_and_tags():
    tagged = {"id": "t", "tokens": [["Owls", "hunt"], ["Yes"]], "tags": [["N", "V"], ["I"]]}
    store = built([tagged, {"id": "u", "text": "The end"}], stopwords="en")
    assert rows(store.sql("FROM tokens ORDER BY id, position")) == [
        ("t", 1, "Owls", "N"),
        ("t", 2, "hunt", "V"),
        ("t", 3, "Yes", "I"),
        ("u", 1, "the", None),
        ("u", 2, "end", None),
    ]


SAMPLES = [1, -(2**60), 2**64, 0.5, 1.234, True, None, "NA", "007", "owl", "2024-01-31", [1], {}]
SAMPLES += [
    "31.01.2024",
    "01/02/2024",
    "9,5",
    ["a"],
    1234567890123456789.0,
    2**53 + 1,
    0.125,
    "1.234",
]


def _formats(profile):
    return {(column, key) for column, examples in profile.examples.items() for key in examples}


@pytest.mark.parametrize("seed", range(5))
def test_a_profile_is_the_sum_of_its_values_however_it_is_cut(seed):
    rng = random.Random(seed)
    records = [
        {name: rng.choice(SAMPLES) for name in rng.sample("abc", rng.randrange(4))}
        for _ in range(60)
    ]
    fields = pa.chunked_array([map(json.dumps, records)])
    values = [item for text in fields.to_pylist() for item in decode_fields(text).items()]
    expected = Counter((name, kind_of(value)) for name, value in values)
    whole, first, rest = (Profile.of(part) for part in (fields, fields[:25], fields[25:]))
    assert whole.kinds == first.kinds + rest.kinds == expected
    localised = [(name, raw) for name, raw in values if field_readings(raw)]
    formats = {((None, name), (type(raw), *field_readings(raw))) for name, raw in localised}
    assert _formats(whole) == _formats(first) | _formats(rest) == formats


@pytest.mark.parametrize("where", [None, "x > '2024-01-01'"])
def test_an_add_profiles_and_settles_each_document_once(table, monkeypatch, where):
    calls = Counter()

    def counted(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.update([name]) or function(*given))

    counted(Profile, "of")
    counted(ColumnFormats, "parse")
    counted(Change, "set_fields")
    store = table("01/02/2024", "31/01/2024", where=where)
    assert calls == {"of": 1, "parse": 1}
    assert (values_of(store), store.check().ok) == ([date(2024, 2, 1), DAY], True)
