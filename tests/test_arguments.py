"""What Python callers pass: wrong arguments get a `coocdb.Error`, and other right ones work."""

import datetime
import inspect
import os
import random
import traceback
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import coocdb

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")

DOCUMENTS = [
    {"id": str(n), "text": text, "year": 2000 + n % 2}
    for n, text in enumerate(["oil gas rose", "oil coal fell", "gas coal rose", "oil gas fell"])
]
WRONG = [
    *(None, True, -1, 0, 2020, 10**30, 10**400, 1.5, float("nan"), float("inf"), 1j),
    *("", "no such", "a\0b.npz", "\ud800.npz", b"oil", Path("absent"), Path("a\0b")),
    *([], [None], [1.5], [["oil"]], ["oil", b"x"], [object()], ["\ud800"], [Path("absent")]),
    *((1, 2), {"oil"}, {}, {1: 2}, {"a": object()}, range(2), slice(1), object(), len, dict),
    *(datetime.date(2020, 1, 1), np.array(1), np.ones((2, 2)), np.array(["a", "b"])),
    *(pd.NA, pd.Series([1, 2]), pd.DataFrame({"a": [1]}), pa.array([1.5]), pa.table({"a": [1]})),
    *(pl.Series([1.5]), pl.DataFrame({"a": [1]}), pl.LazyFrame({"a": [1]})),
]
# For each call, arguments that work.
STORE = {
    "add": {"documents": ["oil"]},
    "add_files": {"paths": "in.jsonl"},
    "remove": {"ids": "absent", "missing_ok": True},
    "update": {"ids": "0", "set": {"label": 1}},
    "merge": {"others": "other.duckdb"},
    "add_index": {"name": "narrow"},
    "drop_index": {"name": "spare"},
    "compact": {},
    "check": {},
    "info": {},
    "indexes": {},
    "sql": {"query": "SELECT ?", "parameters": [1]},
    "sql_batches": {"query": "SELECT $a", "parameters": {"a": 1}},
    "matrix": {},
    "export": {"path": "m.npz"},
    "collocates": {"word": "oil"},
    "sketch": {"word": "oil"},
    "pairs": {},
    "pairs_batches": {},
    "score": {"pairs": [("oil", "gas")]},
    "words": {},
    "keywords": {"where": "year = 2000"},
    "phrases": {"min_count": 1},
    "kwic": {"word": "oil"},
    "kwic_batches": {"word": "oil"},
    "compare": {"word": "oil", "where": "year = 2000", "against": "year = 2001"},
    "trend": {"word": "oil", "context_word": "gas", "group_by": "year"},
    "shift": {"where": "year = 2000"},
    "embed": {},
    "vectors": {},
    "similar": {"word": "oil"},
    "related": {"id": "0"},
    "cluster": {"clusters": 2},
    "topics": {"topics": 1},
    "coherence": {"topics": [["oil", "gas"]]},
    "network": {"by": "count"},
    "plot": {"kind": "zipf"},
}
# Every wrong value goes to each of a call's own arguments, and this many to its options.
OPTION_DRAWS = 25 * int(os.environ.get("EXAMPLES_FACTOR", 1))


@pytest.fixture
def store(folder):
    Path("in.jsonl").write_text('{"id": "new", "text": "oil"}\n')
    store = coocdb.open()
    store.add([*DOCUMENTS, {"id": "parsed", "tokens": ["oil", "rose"], "heads": [2, 0]}])
    store.add_index("spare", window=1)
    store.embed(2)
    return store


def call(function, arguments):
    arguments = dict(arguments)
    places = inspect.signature(function).parameters.values()
    positional = [arguments.pop(p.name) for p in places if p.kind is p.POSITIONAL_ONLY]
    if isinstance(result := function(*positional, **arguments), AbstractContextManager):
        with result:
            pass


def foreign_errors(function, right):
    """Where each wrong argument, put among right ones, raises anything but a `coocdb.Error`."""
    call(function, right)
    places = inspect.signature(function).parameters.values()
    own = [p.name for p in places if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    options = [p.name for p in places if p.kind is p.KEYWORD_ONLY]
    drawn = [(name, value) for name in options for value in WRONG]
    drawn = random.Random(function.__name__).sample(drawn, min(OPTION_DRAWS, len(drawn)))
    found = []
    for name, value in [*((name, value) for name in own for value in WRONG), *drawn]:
        if name == "scheduler" and isinstance(value, str):  # it would be looked up as a host
            continue
        if name == "progress" and callable(value):  # a callback's own errors pass through
            continue
        try:
            call(function, right | {name: value})
        except coocdb.Error:
            pass
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(last.filename).name}:{last.lineno}"
            found.append(f"{function.__name__}({name}={value!r:.30}): {error!r:.90} at {place}")
    return "\n".join(found)


def methods_with_arguments(kind):
    members = inspect.getmembers(kind, callable)
    public = [(name, each) for name, each in members if not name.startswith("_")]
    return {name for name, each in public if set(inspect.signature(each).parameters) - {"self"}}


def test_every_method_of_a_store_is_tried():
    assert set(STORE) == methods_with_arguments(coocdb.Store)


@pytest.mark.parametrize("name", STORE)
def test_wrong_arguments_to_a_store(store, name):
    if name == "merge":
        store.compact("other.duckdb")
    found = foreign_errors(getattr(store, name), STORE[name])
    assert not found, found
    assert store.check()


def test_wrong_arguments_to_open_and_load(store):
    store.export("m.npz")
    assert not foreign_errors(coocdb.open, {})
    assert not foreign_errors(coocdb.load, {"path": "m.npz"})


@pytest.mark.parametrize("kind", ["Matrix", "Vectors"])
def test_wrong_arguments_to_matrices_and_vectors(store, kind):
    rows = store.matrix() if kind == "Matrix" else store.vectors()
    calls = {
        "similar": {"words": "oil"},
        "similarity": {"a": "oil", "b": "gas"},
        "save": {"path": "saved.npz"},
        "row_of": {"word": "oil"},
        "shared_rows": {"other": rows},
        "__contains__": {"word": "oil"},
    }
    if kind == "Matrix":
        made = {"csr": rows.csr, "words": rows.words}
        calls |= {"ppmi": {}, "svd": {"k": 2}, "to_pandas": {}}
        calls |= {"__getitem__": {"cell": ("oil", "gas")}, "from_stream": {"stream": rows.stream()}}
    else:
        made = {"array": rows.array, "words": rows.words}
        calls |= {"align": {"other": rows}, "plot": {}, "__getitem__": {"word": "oil"}}
    assert set(calls) >= methods_with_arguments(type(rows))
    found = [foreign_errors(getattr(rows, name), right) for name, right in calls.items()]
    found.append(foreign_errors(type(rows), made))
    assert not any(found), "\n".join(found)


def test_common_mistakes_are_named(store):
    with pytest.raises(coocdb.OptionError, match=r"parameters must be a list.*not 2020"):
        store.sql("SELECT ?", 2020)
    with pytest.raises(coocdb.OptionError, match="`to` must be a path, not True"):
        store.compact(True)
    with pytest.raises(coocdb.OptionError, match=r"`words` must be a string.*words\.txt"):
        store.collocates("oil", words=Path("words.txt"))


def test_a_generator_of_words_is_as_good_as_a_list(store):
    words = ["oil", "gas", "coal"]
    assert store.embed(2, words=iter(words)).words == words
    assert store.similar("oil", vocabulary=iter(words)) == store.similar("oil", vocabulary=words)
    assert store.cluster(2, words=iter(words)) == store.cluster(2, words=words)


def test_a_lazy_frame_is_read():
    store, frame = coocdb.open(), pl.LazyFrame(DOCUMENTS)
    assert store.add(frame.filter(pl.col("year") == 2001)).added == 2
    assert store.add([frame]).added == 2
    assert store.sql("SELECT id, text, year FROM documents ORDER BY id").to_pylist() == DOCUMENTS


def test_numpy_sees_the_numbers(store):
    vectors, matrix = store.vectors(), store.matrix()
    assert np.asarray(vectors) is vectors.array
    assert not np.shares_memory(np.array(vectors), vectors.array)
    assert np.asarray(vectors, float).dtype == float
    assert np.array_equal(matrix, matrix.csr.toarray())


@pytest.mark.parametrize("whole", [int, np.int32])
def test_whole_numbers_are_words(whole):
    store = coocdb.open()
    store.add([{"tokens": [262, n % 3, 1, 2, 7], "year": n % 2} for n in range(6)])
    matrix, vectors = store.matrix(), store.embed(2)
    questions = [
        lambda w: store.collocates(w(262), words=[w(1), w(2)]),
        lambda w: store.kwic(w(262), near=w(1)),
        lambda w: store.compare(w(262), where="year = 0", against="year = 1"),
        lambda w: store.trend(w(262), w(1), group_by="year"),
        lambda w: store.similar(w(262), w(1), minus=w(2)),
        lambda w: store.pairs(stopwords=[w(1)], vocabulary=[w(1), w(2), w(7)]),
        lambda w: store.matrix(words=[w(1)], contexts=[w(2), w(7)]).csr.toarray().tolist(),
        lambda w: (w(262) in matrix, w(5) in matrix, matrix[w(262), w(1)]),
        lambda w: (vectors[w(262)].tolist(), vectors.similarity(w(262), w(1))),
        lambda w: vectors.similar(w(262), minus=[w(1)], among=[w(2), w(7)]),
    ]
    for ask in questions:
        assert len(ask(str)) and ask(whole) == ask(str)
    assert whole(262) in matrix and True not in matrix
    for words in (range(3), np.arange(3), pa.array(["0", "1", "2"])):
        assert store.matrix(words=words).words == ["0", "1", "2"]
    assert coocdb.Vectors(np.eye(2), range(2)).words == ["0", "1"]
