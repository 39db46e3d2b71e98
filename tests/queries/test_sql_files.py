"""The statements in sql/ as a reader meets them: pasted, unchanged, into a plain client."""

import re
from pathlib import Path

import duckdb
import pytest
from news_sample import PATH
from support import rows

import coocdb
from coocdb.runtime.engine import source

FOLDER = Path(__file__).parents[2] / "sql"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("pasted") / "news.duckdb"
    with coocdb.open(path) as store:
        store.add_files(PATH)
        store.add(["Oil and gas prices rose, and oil fell."])
        store.remove(["n001"])
    return path


def pasted(path, *texts):
    with duckdb.connect(path) as client:
        client.begin()  # and never commit
        return [client.execute(text).fetchall() for text in texts][-1]


def test_pairs_are_counted_as_their_definition_says(path):
    counts = pasted(path, "FROM counts")
    assert sorted(pasted(path, source("window_pairs.definition"))) == sorted(counts) != []
    words = pasted(path, "SELECT unnest(tokens) FROM _document")
    assert pasted(path, source("window_pairs.following")) == [*words[1:], (-1,)]


def test_the_views_can_be_made_again_from_their_text(path):
    query = "FROM associations ORDER BY word, context"
    names = ["measures", "counts.counts_with_delta", "counts.publish"]
    dropped = "DROP VIEW counts; DROP VIEW _counts_1; DROP VIEW _associations_1"
    assert pasted(path, dropped, *map(source, names), query) == pasted(path, query)


def test_questions_answer_as_the_commands_do(path):
    ((word,),) = pasted(path, "SELECT word FROM _words_1 WHERE id = 100")
    with coocdb.open(path) as store:
        collocates, pairs = rows(store.collocates(word, limit=20)), rows(store.pairs(limit=20))
    assert pasted(path, source("collocates.stored")) == collocates != []
    assert pasted(path, source("pairs.top")) == pairs


def statements():
    for file in sorted(FOLDER.rglob("*.sql")):
        blocks = re.findall(r"^-- name: (\w+)", file.read_text("utf-8"), re.MULTILINE)
        yield from [f"{file.stem}.{block}" for block in blocks] or [file.stem]


def test_every_query_with_examples_runs_on_them(path):
    with_examples = [text for text in map(source, statements()) if "*/" in text]
    queries = [text for text in with_examples if "CREATE" not in text]
    assert len(queries) > 10
    with duckdb.connect(path, read_only=True) as client:
        for text in queries:
            assert client.sql(text).fetchall(), text


def test_no_stored_definition_calls_if():
    """DuckDB 2 stores it as a function, which 1.4 does not have."""
    for file in (FOLDER / "storage" / "schema").glob("*.sql"):
        assert not re.search(r"\bif\(", file.read_text("utf-8")), file.name
