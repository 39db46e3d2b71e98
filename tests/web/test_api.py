"""Each route answers as the Python call does, and no request is an internal error."""

import csv
import io
import json
import os
import random

import news_sample
import pytest
from serving import serving

import coocdb
from coocdb.web.api import row_commands

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.Notice")

RECENT = {"where": "year >= 2010"}
CALLS = [
    ("cluster", {"clusters": 3}),
    ("coherence", {"topics": [["oil", "gas"], ["wheat", "barley"]], "measure": "umass"}),
    ("collocates", {"word": "energy"}),
    ("collocates", {"word": "energy", "stopwords": "en", "window": 2, "by": "pmi", "limit": 3}),
    ("collocates", {"word": "oil", "group_by": "section", "words": "oil,gas,prices"}),
    ("compare", {"word": "energy", "against": "year < 2000"} | RECENT),
    ("collocates", {"word": "oil|gas", "hide": "en"}),
    ("collocates", {"word": "oil prices", "hide": "the,a"}),
    ("indexes", {}),
    ("keywords", RECENT),
    ("kwic", {"word": "energy", "near": "solar", "offsets": True}),
    ("pairs", {"min_count": 20}),
    ("phrases", {"min_count": 3}),
    ("related", {"id": "n001"}),
    ("score", {"pairs": [("oil", "gas"), ("oil", "unseen")]}),
    ("shift", {"min_documents": 5} | RECENT),
    ("keywords", {"resamples": 99, "resample_by": "year", "min_count": 20} | RECENT),
    ("similar", {"word": ["wheat", "oil"], "minus": ["gas"]}),
    ("topics", {"topics": 3}),
    ("trend", {"word": "energy", "context_word": "solar", "group_by": "year // 10"}),
    ("trend", {"word": "energy", "group_by": "section"}),
    ("words", {"size": 2, "limit": 30}),
]


@pytest.fixture(scope="module")
def news():
    with serving(news_sample.news()) as client:
        yield client


@pytest.fixture
def changing(folder):
    with coocdb.open("s.duckdb") as store, serving(store, allow_changes=True) as client:
        yield client


def ids_in(client):
    rows = client.post("/api/sql", json={"query": "SELECT id FROM documents ORDER BY id"})
    return [row["id"] for row in rows.json()["rows"]]


def test_every_command_that_gives_rows_is_compared():
    assert {"sketch", *(name for name, _ in CALLS)} == set(row_commands())


def test_a_sketch_is_the_python_calls(changing):
    words = [f"w{n}" for n in range(30)]
    parsed = {"tokens": ["oil", *words], "heads": [0] + [1] * 30, "relations": ["conj"] * 31}
    changing.post("/api/add", json=parsed)
    expected = coocdb.open("s.duckdb").sketch("oil").to_pylist()
    assert expected and changing.get("/api/sketch?word=oil").json()["rows"] == expected


@pytest.mark.parametrize(("name", "given"), CALLS, ids=[name for name, _ in CALLS])
def test_an_answer_is_the_python_calls(news, name, given):
    sent, keywords = dict(given), dict(given)
    if name in ("coherence", "score"):
        lists = next(iter(given))
        sent[lists] = [",".join(each) for each in given[lists]]
    words = [keywords.pop(each) for each in ("word", "context_word") if each in keywords]
    expected = getattr(news_sample.news(), name)(*words, **keywords).to_pylist()
    rows = news.get(f"/api/{name}", params=sent).json()["rows"]
    assert rows and rows == expected


def test_a_listed_word_may_hold_a_comma(changing):
    changing.post("/api/add", json="1,000 tonnes")
    (row,) = changing.get("/api/score", params={"pairs": '"1,000", tonnes'}).json()["rows"]
    assert (row["word"], row["context"], row["count"]) == ("1,000", "tonnes", 1)
    shown = changing.get("/api/words", params={"hide": '"1,000"'}).json()["rows"]
    assert [row["word"] for row in shown] == ["tonnes"]
    pasted = {"words": '"x"\n"1,000" | and/or\n# more\n"tonnes"'}
    shown = changing.get("/api/words", params=pasted).json()["rows"]
    assert [row["word"] for row in shown] == ["1,000", "tonnes"]
    assert changing.get("/api/words", params={"hide": pasted["words"]}).json()["rows"] == []
    assert "CSV" in changing.get("/api/score", params={"pairs": '"a,b'}).json()["error"]


def test_info_sql_and_csv(news):
    store = news_sample.news()
    assert news.get("/api/info", params=RECENT).json() == store.info(**RECENT)
    query = {"query": "FROM counts WHERE word = ? ORDER BY context", "parameters": ["oil"]}
    assert news.post("/api/sql", json=query).json() == {"rows": store.sql(**query).to_pylist()}
    file = news.get("/api/kwic", params={"word": "oil", "format": "csv"})
    assert file.headers["content-disposition"] == 'attachment; filename="kwic.csv"'
    assert list(csv.DictReader(io.StringIO(file.text))) == store.kwic("oil").to_pylist()


def test_a_matrix_is_a_row_for_each_word(news):
    rows = news.get("/api/matrix?words=oil,gas&values=ppmi").json()["rows"]
    expected = news_sample.news().matrix(words="oil,gas", values="ppmi").csr.toarray().tolist()
    assert [[row["oil"], row["gas"]] for row in rows] == expected


def test_notices_come_with_the_answer(news):
    answer = news.get("/api/pairs", params={"where": "year = 1"}).json()
    assert answer == {"rows": [], "notices": ["no document matches `where` 'year = 1'"]}


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/api/collocates?word=enrgy", 404, "Did you mean 'energy'"),
        ("/api/collocates", 400, "word"),
        ("/api/collocates?word=oil&window=0", 400, "`window` must be from 1"),
        ("/api/collocates?word=oil&limit=ten", 400, "limit"),
        ("/api/collocates?word=oil&windw=2", 400, "'windw' is no parameter"),
        ("/api/pairs?where=yaer>1", 400, "no document has a field 'yaer'"),
        ("/api/nothing", 404, "Not Found"),
    ],
)
def test_a_mistake_is_named(news, address, status, cause):
    answer = news.get(address)
    assert answer.status_code == status and cause in answer.json()["error"]


def test_documents_are_added_and_removed(changing):
    assert changing.get("/api/info").json() == {
        "error": "there is no store at s.duckdb. Adding documents creates one"
    }
    body = '\ufeff{"id": "a", "text": "oil gas"}\r\n\r\n{"id": "b", "text": "oil"}'
    assert changing.post("/api/add?window=2", content=body).json()["added"] == 2
    assert changing.get("/api/info").json()["settings"]["window"] == 2
    other = json.dumps({"id": "a", "text": "coal"})
    assert changing.post("/api/add", content=other).status_code == 409
    assert changing.post("/api/add?replace=true", content=other).json()["replaced"] == 1
    broken = changing.post("/api/add", content='{"id": "c", "text": "x"}\n{"id"')
    assert broken.status_code == 400 and "line 2" in broken.json()["error"]
    assert changing.post("/api/remove", json={"ids": ["b"]}).json()["removed"] == 1
    assert ids_in(changing) == ["a"]


def test_an_uploaded_file_is_known_by_its_name_alone(changing, folder):
    files = [("files", ("../notes.txt", "oil\ngas\n")), ("files", ("t.csv", "id,text\nr,coal\n"))]
    for added, skipped in [(3, 0), (0, 3)]:
        report = changing.post("/api/add_files?split=lines", files=files).json()
        assert (report["added"], report["skipped"]) == (added, skipped)
    assert ids_in(changing) == ["notes.txt:1", "notes.txt:2", "r"]
    assert not [*folder.rglob("notes.txt"), *folder.parent.glob("notes.txt")]
    equal = [("files", ("other.txt", "oil\ngas\n"))]
    assert changing.post("/api/add_files?split=lines", files=equal).json()["added"] == 2
    for names in (["a.txt", "a.txt"], [".."], ["x" * 300]):
        refused = changing.post("/api/add_files", files=[("files", (n, "x")) for n in names])
        assert refused.status_code == 400 and "cannot be taken" in refused.json()["error"]


TEXTS = ["oil", "gas", "year", "year > 1", "a,b", "", " ", "'", "\0", "中文", "o*", "(", "x" * 300]
NUMBERS = [-1, 0, 1, 2, 3, 2**31, 2**63, 10**30]
QUERIES = ["FROM counts", "SELECT ?", "SELECT $a", "SELECT 'infinity'::DATE, 'nan'::DOUBLE"]


def generated(schema, description, rng):
    """A value that fits a schema, or now and then one that does not."""
    if rng.random() < 0.03:
        return rng.choice([*TEXTS, *NUMBERS])
    if "$ref" in schema:
        schema = description["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        return generated(rng.choice(schema["anyOf"]), description, rng)
    match schema.get("type"):
        case "array":
            return [generated(schema["items"], description, rng) for _ in range(rng.randint(0, 2))]
        case "object":
            properties = schema.get("properties", {"a": {}}).items()
            return {k: generated(v, description, rng) for k, v in properties if rng.random() < 0.7}
    choices = {
        "integer": NUMBERS,
        "number": [*NUMBERS, 0.5, "nan", "inf"],
        "boolean": [True, False],
        "null": [None],
        "string": QUERIES + TEXTS if schema.get("title") == "Query" else TEXTS + TEXTS[:3] * 4,
    }
    return rng.choice(schema.get("enum") or choices.get(schema.get("type"), TEXTS + NUMBERS))


def test_requests_generated_from_the_description_are_no_internal_error(changing):
    lines = [{"text": f"oil gas year and coal {n % 2}", "year": n} for n in range(6)]
    body = "\n".join(map(json.dumps, lines))
    changing.post("/api/add", content=body)
    description, rng, statuses = changing.get("/openapi.json").json(), random.Random(0), set()
    assert description["security"] == [{"token": []}]
    for _ in range(5 * int(os.environ.get("EXAMPLES_FACTOR", 1))):
        for path, methods in description["paths"].items():
            ((method, operation),) = methods.items()
            parameters = operation.get("parameters", [])
            chosen = [p for p in parameters if p["required"] or rng.random() < 2 / len(parameters)]
            sent = {"params": {p["name"]: generated(p["schema"], description, rng) for p in chosen}}
            content = operation.get("requestBody", {}).get("content", {})
            if "application/json" in content:
                sent["json"] = generated(content["application/json"]["schema"], description, rng)
            elif "multipart/form-data" in content:
                sent["files"] = {"files": (rng.choice(["a.jsonl", "b.zip", *TEXTS]), body)}
            elif content:
                sent["content"] = rng.choice([body, body, "[1]", "1", "null", b"\xff", *TEXTS])
            answer = changing.request(method, path, **sent)
            assert answer.status_code in (200, 400, 404, 409), (path, sent, answer.text)
            assert answer.status_code == 200 or answer.json()["error"]
            statuses.add(answer.status_code)
    assert {200, 400} <= statuses
