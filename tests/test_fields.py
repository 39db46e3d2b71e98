"""Fields as typed columns of `documents`."""

import json
import warnings
from datetime import date, datetime

import pytest
from support import built, column, ids, rows, tiny_sizes

import coocdb


def documents(*values, start=0):
    return [{"id": str(n), "text": "owl", "x": value} for n, value in enumerate(values, start)]


def values_of(store, name="x"):
    return column(store, f"SELECT {name} FROM documents ORDER BY id")


@pytest.mark.parametrize(
    ("given", "kind", "read"),
    [
        (2**53 + 1, "BIGINT", 2**53 + 1),
        (0.1, "DOUBLE", 0.1),
        (True, "BOOLEAN", True),
        ("007", "VARCHAR", "007"),
        ("2024-02-29", "DATE", date(2024, 2, 29)),
        ("2023-02-29", "VARCHAR", "2023-02-29"),
        ("03/04/2024", "VARCHAR", "03/04/2024"),
        ("2024-02-29T10:30:00", "TIMESTAMP", datetime(2024, 2, 29, 10, 30)),
        (date(2024, 2, 29), "DATE", date(2024, 2, 29)),
        (["crude", "gas"], "VARCHAR[]", ["crude", "gas"]),
        ([1, 2], "BIGINT[]", [1, 2]),
        ({"a": 1}, "JSON", '{"a":1}'),
    ],
)
def test_types(given, kind, read):
    store = built(documents(given, None))
    assert rows(store.sql("SELECT typeof(x), x FROM documents ORDER BY id")) == [
        (kind, read),
        (kind, None),
    ]


def test_a_later_call_may_bring_a_field_or_lack_one():
    store = built(documents(1))
    store.add([{"id": "1", "text": "bee cow", "topics": ["crude"]}])
    assert (values_of(store), values_of(store, "topics")) == ([1, None], [None, ["crude"]])
    assert list(store.matrix(where="list_contains(topics, 'crude')").words) == ["bee", "cow"]


def test_integers_widen_to_floats_until_the_floats_are_removed():
    store = built(documents(1))
    with warnings.catch_warnings(action="error"):
        store.add(documents(2.5, start=1))
    assert values_of(store) == [1, 2.5]
    store.remove("1")
    assert values_of(store, "typeof(x)") == ["BIGINT"]


@pytest.mark.parametrize(
    ("first", "later"), [(1, "n.d."), (1, True), (True, 2), ("2024-01-01", 5), ([1], "one")]
)
def test_a_value_that_does_not_fit_is_null_but_not_lost(first, later):
    store = built(documents(first))
    with pytest.warns(coocdb.Notice, match="'x'.*NULL"):
        store.add(documents(later, start=1))
    assert values_of(store, "x IS NULL") == [False, True]
    assert list(map(json.loads, values_of(store, "fields"))) == [{"x": first}, {"x": later}]


def test_types_do_not_depend_on_where_batches_are_cut():
    mixed = documents(None, None, 1, 2, "three", 4.5)
    with tiny_sizes():
        in_batches = built(mixed)
    assert (
        values_of(in_batches) == values_of(built(mixed)) == [None, None, "1", "2", "three", "4.5"]
    )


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
