"""Python values become the right documents."""

import json
from collections import namedtuple
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from coocdb.errors import InputError, OptionError
from coocdb.options.ingest import SourceOptions
from coocdb.sources.batch import BATCH_BYTES, joined
from coocdb.sources.values import read_values


def read(values, **options):
    return joined([part.read() for part in read_values(values, SourceOptions(**options)).batches])


def contents(values, **options):
    """Each document, less what is null or made up."""
    rows = read(values, **options).documents.drop_columns(["id", "positional"]).to_pylist()
    return [
        {name: value for name, value in row.items() if value not in (None, "{}")} for row in rows
    ]


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("a b", {"text": "a b"}),
        (float("nan"), {"text": ""}),
        ([], {"tokens": []}),
        (("A", 7), {"tokens": ["A", "7"]}),
        ({"b", "a"}, {"tokens": ["a", "b"]}),
        (np.array(["a", "b"]), {"tokens": ["a", "b"]}),
        ([["a", "b"], [], ["c"]], {"tokens": ["a", "b", "c"], "sentences": [2, 1]}),
        (
            {"text": "A.", "tokens": [["a"]], "tags": [["X"]]},
            {"text": "A.", "tokens": ["a"], "tags": ["X"], "sentences": [1]},
        ),
        ({"text": "a", "tags": ["news"]}, {"text": "a", "fields": '{"tags":["news"]}'}),
        (namedtuple("Row", "text n")("a", 1), {"text": "a", "fields": '{"n":1}'}),
    ],
)
def test_kinds_of_item(item, expected):
    assert contents([item]) == [expected]


def test_a_named_text_field_leaves_the_others_as_fields():
    row = {"tags": ["a", "b"], "text": "c", "tokens": ["d"]}
    expected = {"tokens": ["a", "b"], "fields": '{"text":"c","tokens":["d"]}'}
    assert contents([row], text_field="tags") == [expected]


def test_values_of_other_libraries_become_json():
    fields = {
        "day": (date(2024, 1, 2), "2024-01-02"),
        "time": (datetime(2024, 1, 2, 3, tzinfo=UTC), "2024-01-02T03:00:00+00:00"),
        "nanoseconds": (np.datetime64("2024-01-02T03:04:05", "ns"), "2024-01-02T03:04:05"),
        "numpy": ([np.int64(1), np.float32(0.5), np.bool_(True)], [1, 0.5, True]),
        "price": (Decimal("1.10"), 1.1),
        "gaps": ([float("inf"), Decimal("NaN"), np.nan], [None] * 3),
        "nested": ({1: {"b", "a"}}, {"1": ["a", "b"]}),
    }
    (row,) = contents([{"text": "a"} | {name: given for name, (given, _) in fields.items()}])
    assert json.loads(row["fields"]) == {name: stored for name, (_, stored) in fields.items()}


def test_periods_and_intervals_of_pandas_become_text():
    pd = pytest.importorskip("pandas")
    columns = {"text": ["a"], "month": [pd.Period("2020-01")], "age": pd.cut([30], [20, 40])}
    (row,) = contents(pd.DataFrame(columns))
    assert json.loads(row["fields"]) == {"month": "2020-01", "age": "(20, 40]"}


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_tables_and_frames(library):
    module = pytest.importorskip(library)
    columns = {
        "id": [7, None, 9, None],
        "Text": ["a", "b", None, None],
        "topics": [["x"], None, [], None],
        "day": [datetime(2024, 1, 2, 3), None, None, None],
    }
    table = pa.table(columns) if module is pa else module.DataFrame(columns)
    for values in (table, iter([table[:2], table[2:]])):
        batch = read(values)
        ids, texts, fields = (
            batch.documents[name].to_pylist() for name in ("id", "text", "fields")
        )
        assert (ids[::2], texts, batch.without_text) == (["7", "9"], ["a", "b", ""], 1)
        assert fields[0] == '{"topics":["x"],"day":"2024-01-02T03:00:00"}'
    assert contents(table["Text"][:2]) == [{"text": "a"}, {"text": "b"}]


def test_a_generator_is_streamed_and_may_reuse_its_dict():
    row, drawn = {"text": "a" * (BATCH_BYTES // 2)}, []

    def rows():
        while True:
            drawn.append(len(drawn))
            row["seen"] = drawn
            yield row

    batch = next(read_values(rows(), SourceOptions()).batches).read()
    assert batch.documents["fields"].to_pylist() == ['{"seen":[0]}', '{"seen":[0,1]}']


@pytest.mark.parametrize("failure", [TypeError("mine"), OSError("mine"), KeyboardInterrupt()])
def test_the_callers_exception_comes_through(failure):
    def rows():
        yield {"order": 1, "text": "a"}
        raise failure

    for options in ({}, {"basket_field": "order", "token_field": "text"}):
        with pytest.raises(type(failure)) as raised:
            read(rows(), **options)
        assert raised.value is failure


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ("\ud83d", "surrogate"),
        (["a", None], "a token must be a string"),
        (["a", ["b"]], "a token must be a string"),
        ([("the", "DET")], "pairs of a word and a tag"),
        ({"tokens": "a b"}, "not a list"),
        ({"tokens": [["a"], ["b", "c"]], "tags": [["X", "Y"], ["Z"]]}, "other sentences"),
        ({"text": "a", "id": ["b"]}, "the id must be a string"),
        ({"text": "a", "x": object()}, "cannot be stored"),
        ({"text": "a", "x": 10**5000}, "cannot be stored"),
        (Path("a.txt"), "add_files"),
        (3, "expected a text"),
    ],
)
def test_a_bad_item_is_refused_or_listed(item, cause):
    with pytest.raises(InputError, match=f"^item 2: .*{cause}"):
        read(["a", item, "b"])
    assert contents(["a", item, "b"], skip_bad=True) == [{"text": "a"}, {"text": "b"}]


@pytest.mark.parametrize("values", ["a text", Path("a.txt"), {"text": "a"}, None])
def test_what_is_no_list_of_documents_is_refused_at_once(values):
    with pytest.raises(InputError, match="a list of documents"):
        read_values(values, SourceOptions())


def test_wrong_calls():
    with pytest.raises(InputError, match="no field 'text', only 'body'"):
        read([{"body": "a"}])
    with pytest.raises(OptionError, match="add_files"):
        read(["a"], split="lines")
