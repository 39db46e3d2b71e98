"""The pages show what `Store` answers, and each count leads to as many lines."""

import csv
import html
import io
import re
from xml.etree import ElementTree

import duckdb
import pytest
from serving import serving

import coocdb
from coocdb.web.pages import PAGES
from coocdb.web.rendering import render

MARKUP = "<i>'\"&</i>"
TEXTS = ["Oil and gas prices rose.", "Gas, oil and more oil.", "Coal and oil prices fell."]
DOCUMENTS = [
    {
        "id": f"{MARKUP}{n}",
        "text": f"{TEXTS[n % 3]} {MARKUP}",
        "year": 1900 + 7 * n,
        "day": f"20{n:02}-02-28",
        "score": n / 7,
        "draft": n % 2 == 0,
        "tags": ["a", "b"][: n % 3],
        MARKUP: MARKUP if n < 4 else "plain" if n < 9 else None,
    }
    for n in range(12)
]


@pytest.fixture(scope="module")
def client():
    store = coocdb.open()
    store.add([*DOCUMENTS, {"id": "given", "tokens": ["oil", MARKUP, "\x01", "oil"]}])
    links = {"heads": [2, 0, 2], "relations": ["compound", "root", "conj"]}
    store.add([{"id": "parsed", "tokens": ["coal", "gas", "coal"], **links}])
    store.add_index("weighted", weighting="harmonic")
    store.embed()
    with serving(store) as client:
        yield client


def shown(client, address, **parameters):
    answer = client.get(address, params=parameters or None)
    assert answer.status_code == 200 and "notice failure" not in answer.text, answer.text
    assert "<i>" not in answer.text
    return answer.text


def downloaded(client, address, name):
    return list(csv.DictReader(io.StringIO(client.get(f"{address}&download={name}.csv").text)))


def check_counts(client, page):
    counts = re.findall(r'class="count" href="([^"]+)"[^>]*>(\d+)<', page)
    assert counts
    for address, count in dict.fromkeys([*counts[:2], counts[-1]]):
        assert len(downloaded(client, html.unescape(address), "lines")) == int(count), address


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.path)
def test_every_part_shows_text_as_text_and_downloads(client, page):
    given = {"word": "oil", "near": "gas", "id": "given", "query": "FROM documents"}
    given |= {f"is.{MARKUP}": [MARKUP, "plain"], "from.year": "1901"}
    shown(client, page.path, **given)
    for panel in page.panels:
        part = shown(client, page.path, panel=panel.name, **given)
        files = [client.get(html.unescape(a)) for a in re.findall(r'download href="(.*?)"', part)]
        assert files[0].headers["content-type"].startswith("text/csv")
        assert len(files) == 1 + ("<svg" in part)
        for picture in files[1:]:
            assert "oil" in "".join(ElementTree.fromstring(picture.content).itertext())


@pytest.mark.parametrize(
    "address",
    [
        "/word?word=oil",
        "/word?word=oil&window=1&to.day=2005-02-28&is.tags=b",
        "/word?word=oil&is.draft=true&outside=1",
        "/word?word=oil|coal",
        "/word?word=and",
        "/word?word=oil&rows=0",
        "/word?word=oil prices",
        "/word/sketch?word=gas",
        "/word/sketch?word=coal",
        "/?panel=words&from.score=0.5",
        "/compare?panel=slice-a&is.tags=b",
        "/compare?panel=slice-b&is.tags=b&b.is.draft=false&word=oil",
        *(f"/word/trend?word=oil&over={over}" for over in ("year", "day", "score")),
        "/word/trend?word=oil&near=gas&over=tags&is.tags=a",
        "/word/trend?word=oil&near=gas&over=draft&from.year=1950&outside=1",
    ],
)
def test_a_count_leads_to_its_lines(client, address):
    check_counts(client, shown(client, address))


def test_lines_say_why_a_weighted_count_is_smaller(client):
    address = "/word/lines?word=oil&near=gas"
    assert "by its distance" in shown(client, f"{address}&index=weighted")
    assert "by its distance" not in shown(client, address)


def test_a_message_keeps_a_files_name_and_shows_code_as_text():
    page = render("failure.html", status=400, message="news.duckdb needs `embed <i>`")
    assert "<p>news.duckdb needs <code>embed &lt;i&gt;</code>.</p>" in page


def test_all_but_goes_with_the_last_condition(client):
    assert "outside=1" in shown(client, "/?outside=1&is.tags=a")
    assert "outside=1" not in shown(client, "/?outside=1")


def test_lines_are_sorted_or_sampled(client):
    lines = downloaded(client, "/word/lines?word=prices&order=R1,R2", "lines")
    assert [line["after"].split()[0] for line in lines] == ["fell."] * 4 + ["rose."] * 4
    assert "18 lines in 13 documents" in shown(client, "/word/lines?word=oil&order=sample&rows=2")


@pytest.mark.parametrize(("typed", "words"), [("O", ["oil"]), ("*l", ["oil", "coal", "fell"])])
def test_words_are_suggested(client, typed, words):
    rows = client.get("/suggestions", params={"word": typed}).json()["rows"]
    assert [row["word"] for row in rows] == words


def test_suggestions_follow_the_spelling_of_tokens():
    store = coocdb.open()
    store.add(["İstanbul’da Irmak café"], language="tr")
    typed = {"İstanbul’": "istanbul'da", "Ir": "ırmak", "cafe\u0301": "café"}
    with serving(store) as client:
        for start, word in typed.items():
            rows = client.get("/suggestions", params={"word": start}).json()["rows"]
            assert [row["word"] for row in rows] == [word]


def test_a_line_leads_to_its_own_hit(client):
    links = re.findall(r'href="(/document[^"]+)#hit"', shown(client, "/word/lines?word=oil"))
    marked = [shown(client, html.unescape(link)) for link in (*links[1:3], links[-1])]
    starts = [re.search(r'"text" dir="auto">(.*?)<mark id="hit">oil<', each)[1] for each in marked]
    assert list(map(html.unescape, starts)) == [
        "Gas, ",
        "Gas, oil and more ",
        f"oil {MARKUP} \ufffd ",
    ]


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("/word?word=oyl", "is not in this corpus"),
        ("/word?word=oil&from.year=x", "must be a number"),
        ("/word?word=oil&is.yaer=1", "No document has a field"),
        ("/word?word=oil&index=other", "other"),
        ("/word?word=oil&rows=-1", "whole number"),
        ("/word?word=oil&by=luck", "must be one of"),
        ("/document?id=gone", "There is no document"),
        ("/sql?query=SELECT 'infinity'::DATE", "cannot be shown"),
        ("/sql?query=SELEC", "syntax error"),
    ],
)
def test_a_mistake_is_said_on_the_page(client, address, said):
    answer = client.get(address)
    assert answer.status_code == 200 and said in answer.text


def test_keywords_are_not_hidden_as_function_words():
    store = coocdb.open()
    store.add([{"keywords": "IT; coal"}], token_field="keywords", separator=";")
    with serving(store) as client:
        assert (
            "it"
            in client.get("/?download=words.csv").text.replace(",", " ").replace('"', " ").split()
        )


def test_a_feed_is_sliced_and_followed_by_its_time_of_arrival(tmp_path):
    path = tmp_path / "feed.duckdb"
    with coocdb.open(path) as store:
        store.add(["oil fell"])
    with duckdb.connect(path) as connection:
        connection.execute("UPDATE _document_row SET added_at = added_at - INTERVAL 30 MINUTE")
    with coocdb.open(path) as store:
        store.add(["oil and oil rose"])
        with serving(store) as client:
            for age, hits in {"5 minutes ago": 2, "1 hour ago": 3}.items():
                address = f"/word/lines?word=oil&from.added_at={age}"
                assert f"selected>{age}" in shown(client, address)
                assert len(downloaded(client, address, "lines")) == hits
            trend = "/word/trend?word=oil"
            assert [row["count"] for row in downloaded(client, trend, "trend")] == ["1", "2"]
            check_counts(client, shown(client, trend))
            assert "must be a time" in client.get("/word?word=oil&from.added_at=1) OR (1").text


def test_a_wide_tables_year_is_offered():
    store = coocdb.open()
    store.add([{"text": "oil", "year": 2020} | {f"note{n}": "some text" for n in range(40)}])
    with serving(store) as client:
        assert 'name="from.year"' in shown(client, "/word?word=oil")


def test_keywords_that_stand_side_by_side_are_not_shown_as_phrases(client):
    assert "Commonest phrases" in shown(client, "/")
    store = coocdb.open()
    store.add([{"keywords": "oil; coal"}], token_field="keywords", separator=";")
    with serving(store) as of_keywords:
        assert "Commonest phrases" not in shown(of_keywords, "/")
