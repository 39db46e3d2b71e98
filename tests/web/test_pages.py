"""The pages show what `Store` answers, and each count leads to as many lines."""

import csv
import html
import io
import random
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import duckdb
import pytest
from serving import serving

import coocdb
from coocdb.web.pages import PAGES
from coocdb.web.rendering import in_page_words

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
        "note": ["", " ", "two\nlines", '"quoted"'][n % 4],
        MARKUP: MARKUP if n < 4 else "plain" if n < 9 else None,
    }
    for n in range(12)
]


@pytest.fixture(scope="module")
def client():
    store = coocdb.open()
    store.add([*DOCUMENTS, {"id": "given", "tokens": ["oil", MARKUP, "\x01", "oil"]}])
    links = {"heads": [2, 0, 2], "relations": ["aux", "root", "aux:pass"]}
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


def links(page, kind):
    return [html.unescape(each) for each in re.findall(f'{kind} href="([^"#]+)', page)]


def column(page, opening):
    """Return the texts that follow a piece of markup."""
    return [html.unescape(each) for each in re.findall(f"{opening}([^<]*)", page)]


def check_counts(client, page):
    counts = re.findall(r'class="count" href="([^"]+)"[^>]*>(\d+)<', page)
    assert counts
    for address, count in dict.fromkeys([*counts[:3], counts[-1]]):
        assert len(downloaded(client, html.unescape(address), "lines")) == int(count), address


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.path)
def test_every_part_shows_text_as_text_and_downloads(client, page):
    given = {"word": "oil", "near": "gas", "id": "given", "query": "FROM documents"}
    given |= {f"is.{MARKUP}": [MARKUP, "plain"], "from.year": "1901"}
    shown(client, page.path, **given)
    for panel in page.panels:
        part = shown(client, page.path, panel=panel.name, **given)
        files = [client.get(each) for each in links(part, 'class="download"')]
        assert all(file.headers["content-type"].startswith("text/csv") for file in files[:1])
        has_rows = panel.name in ("facts", "document") or bool(re.search("<table|<ol|<svg", part))
        assert len(files) == has_rows + ("<svg" in part)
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
        "/word?word=oil&rows.collocates=0",
        "/word?word=*l&panel=matches",
        "/word?word=oil pri*|gas&panel=matches",
        "/word?word=oil prices",
        "/word/sketch?word=gas",
        "/word/sketch?word=coal",
        "/?panel=words&from.score=0.5",
        "/compare?panel=slice-a&is.tags=b",
        "/compare?panel=slice-b&is.tags=b&b.is.draft=false&word=oil",
        *(f"/word/trend?word=oil&over={over}" for over in ("year", "day", "score", "note")),
        *(f"/word/trend?word=oil&over=day&step.day={step}" for step in ("week", "decade")),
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


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        (
            "a.csv has no field 'x'. Name it with `text_field`",
            "a.csv has no field 'x'. Name it with “Text”.",
        ),
        ("the id '`a`. b' is taken. To keep both, use `id_prefix`", "The id '`a`. b' is taken."),
        ("no document matches `where` \"(x = 'a')\"", "No document matches this slice."),
        ("it took 3 s (--time-limit). Ask for less; give a `limit`", "It took 3 s. Ask for less."),
        ("the vectors are stale: `coocdb embed a.duckdb` refreshes them", "The vectors are stale."),
        (
            "it is a phrase, but `context='dependency'` is of words",
            "It is a phrase, but this index is of words.",
        ),
    ],
)
def test_a_message_is_put_in_the_pages_own_words(message, worded):
    assert in_page_words(message) == worded


def test_all_but_goes_with_the_last_condition(client):
    assert "outside=1" in shown(client, "/?outside=1&is.tags=a")
    assert "outside=1" not in shown(client, "/?outside=1")


def test_lines_are_sorted_or_sampled(client):
    lines = downloaded(client, "/word/lines?word=prices&order=R1,R2", "lines")
    assert [line["after"].split()[0] for line in lines] == ["fell."] * 4 + ["rose."] * 4
    sample = shown(client, "/word/lines?word=oil&sample=2")
    assert "18 lines in 13 documents" in sample and sample.count("<mark>") == 2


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


def documents_of(page):
    return [each for each in links(page, "<a") if each.startswith("/document")]


def test_a_line_leads_to_its_own_hit(client):
    found = documents_of(shown(client, "/word/lines?word=oil"))
    marked = [shown(client, link) for link in (*found[1:3], found[-1])]
    starts = [re.search(r'"text" dir="ltr">(.*?)<mark id="hit">oil<', each)[1] for each in marked]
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
        ("/word?word=oil&rows.collocates=-1", "whole number"),
        ("/word?word=oil&by=luck", "must be one of"),
        ("/document?id=gone", "There is no document"),
        ("/sql?query=SELECT 'infinity'::DATE", "cannot be shown"),
        ("/sql?query=SELEC", "yntax error"),
        ("/word/trend?word=oil&over=year&step.year=0.5", "a whole number above 0"),
        ("/word/trend?word=oil&over=day&step.day=moon", "a period such as"),
        ("/word?word=oil&window=0", "“Window” must be from 1"),
        ("/word/sketch?word=oil prices", "it is a phrase"),
        ("/word/lines?word=oil&near=gas&relation=obj", "no link has such a relation"),
    ],
)
def test_a_mistake_is_said_on_the_page(client, address, said):
    answer = client.get(address)
    assert answer.status_code == 200 and said in answer.text
    assert not re.search(r"`|--\w|_count|='", "".join(column(answer.text, 'role="alert">')))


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


CHORUS = "Sing the chorus again and again, " * 3000
NOVEL = "\n\n".join(f"Chapter {n}. Ça continue." + " La même phrase." * 60 for n in range(250))
LONG_PATH = "interviews/2024/spring/northern region/final/participant-17.txt"


@pytest.fixture(scope="module")
def large():
    """A server for a store with long answers, and the store."""
    store = coocdb.open()
    store.add([{"id": "song", "text": CHORUS}, {"id": "novel", "text": NOVEL + " Fin"}])
    store.add([{"id": LONG_PATH, "text": f"Alpha {'filler ' * 100}omega."}])
    store.add([{"text": "good " * (n + 1), "rating": round(1 + n / 10, 1)} for n in range(41)])
    years = [*range(1790, 2021, 2), 9999]
    store.add([{"text": "union", "year": y, "president": f"P{(y - 1790) // 8}"} for y in years])
    days = [f"2024-{month:02}-{day:02}" for month in range(1, 5) for day in range(1, 29)]
    store.add([{"text": "rain", "day": day} for day in [*days, "1990-01-01"]])
    store.add(
        [
            "O coração. The tea of ten teams, the United States.",
            "Racism, realism, realism.",
            "River tea",
        ]
    )
    store.add(["Untie the red fox by the river. A river bank, a red bank, a red fox bank."] * 5)
    store.add_index("sentences", context="sentence")
    with serving(store, max_rows=5000) as client:
        yield client, store


def test_a_download_is_whole_or_refused(large):
    client, store = large
    assert len(downloaded(client, "/sql?query=FROM range(603)", "answer")) == 603
    assert (
        downloaded(client, "/word/lines?word=chorus", "lines")
        == store.kwic("chorus", width=12).to_pylist()
    )
    assert len(downloaded(client, "/?index=main", "words")) == len(store.words(hide="en"))
    file = client.get("/document?id=novel&download=document.csv").text
    assert NOVEL + " Fin" in file
    for address in [
        "/word/lines?word=again&download=lines.csv",
        "/sql?query=FROM range(5001)&download=answer.csv",
    ]:
        refused = client.get(address, headers={"Accept": "text/html"})
        assert refused.status_code == 400 and "at most 5,000 rows and 200 MB" in refused.text


def test_a_download_is_named_and_labelled_by_what_it_holds(large):
    client, _ = large
    address = "/word/trend?word=red&near=fox&window=2&outside=1&from.year=1900&download=trend.csv"
    name = "Trend - red near fox - window 2 - all but, year from 1900.csv"
    assert client.get(address).headers["content-disposition"] == f'attachment; filename="{name}"'
    figure = client.get("/word/trend?word=union&over=year&to.year=1800&download=trend.svg")
    assert "Trend · union · year up to 1800" in figure.text
    header = client.get("/word?word=coração|a/b&download=collocates.csv").headers
    assert "''Collocates - coração_a_b - window 5 - all" in unquote(header["content-disposition"])


def test_a_trend_over_decimals_has_the_counts_of_the_slices(large):
    client, _ = large
    for step, size in [("", 1), ("0.2", 2), ("0.5", 5)]:
        rows = downloaded(client, f"/word/trend?word=good&over=rating&step.rating={step}", "trend")
        found = {float(row["group"]): int(row["count"]) for row in rows if row["group"]}
        starts = range(0, 41, size)
        assert found == {(10 + n) / 10: sum(range(n + 1, min(n + size, 41) + 1)) for n in starts}


@pytest.mark.parametrize(
    ("address", "first", "groups"),
    [
        ("word=union&over=year", "1790–1794", 48),
        ("word=union&over=year&is.president=P3", "1814", 4),
        ("word=union&over=year&step.year=100", "1700–1799", 5),
        ("word=rain&over=day&from.day=2024-01-01", "week from 2024-01-01", 17),
        ("word=rain&over=day&step.day=month", "1990-01", 5),
    ],
)
def test_a_trends_step_fits_its_slice_or_is_chosen(large, address, first, groups):
    labels = column(shown(large[0], f"/word/trend?{address}"), '<th scope="row"><bdi>')
    assert (labels[0], len(labels)) == (first, groups)


def test_a_trend_shows_its_intervals(large):
    client, store = large
    page = shown(client, "/word/trend?word=good&over=rating&step.rating=2&panel=trend")
    rows = store.trend("good", group_by="floor(rating / 2)", resamples=999).drop_null().to_pylist()
    assert rows and len(column(page, 'interval">')) >= len(rows)
    assert all(f"{row['low']:,.0f} to {row['high']:,.0f}" in page for row in rows)


def test_compare_marks_the_keywords_that_hold_up():
    texts = {"a": "oil and news", "b": "wheat and news"}
    documents = [{"text": texts[side], "side": side} for side in "ab" * 20]
    store = coocdb.open()
    store.add([*documents, {"text": "bursty " * 50, "side": "a"}])
    with serving(store) as client:
        page = shown(client, "/compare?is.side=a&panel=slice-a")
        marked = {
            column(row, "<bdi>")[0]: "✓" in row for row in re.findall("(?s)<tr>\n.*?</tr>", page)
        }
        assert marked == {"bursty": False, "oil": True}
        assert "share documents" in shown(client, "/compare?is.side=a&b.is.side=a&panel=slice-a")


def test_every_filter_is_shown_and_can_be_taken_off(client):
    page = shown(client, "/compare?in.year=1900/50&is.tags=b")
    assert column(page, "<li><bdi>") == ["year 1900–1949", "tags is b", "year 1900–1949"]
    assert links(page, "</bdi><a") == [
        "/compare?is.tags=b",
        "/compare?in.year=1900%2F50",
        "/compare?is.tags=b",
    ]
    assert column(shown(client, "/compare?in.year=1900/50"), "<li><bdi>") == ["year 1900–1949"]
    page = shown(client, "/word/lines?word=gas&near=oil&relation=aux&role=head&window=2")
    assert column(page, "<li><bdi>") == ["window 2", "as the head in aux"]
    assert "/word/lines?word=gas&near=oil&role=head&window=2" in links(page, "</bdi><a")
    assert "aux" not in shown(client, "/word/lines?word=gas&relation=aux&role=head")


@pytest.mark.parametrize(
    ("side", "labels"),
    [("a", ["tags is b", "draft is false"]), ("b", ["draft is false", "tags is b"])],
)
def test_the_second_slice_stays_when_a_word_is_followed(client, side, labels):
    page = shown(client, f"/compare?is.tags=b&b.is.draft=false&panel=slice-{side}")
    word = shown(client, links(page, '<th scope="row"><a')[0])
    back = next(each for each in links(word, "<a") if each.startswith("/compare"))
    assert column(shown(client, back), "<li><bdi>") == labels


def test_a_phrases_network_has_as_many_lines_as_each_edge_says(large):
    client, _ = large
    page = shown(client, "/word?word=red fox&window=3&panel=network")
    assert "river with bank" in page or "bank with river" in page
    check_edges(client, page)


def check_edges(client, page):
    edges = re.findall(r'href="(/word/lines[^"]+)"[^>]*>\s*<title>(.*?): (\d+)<', page)
    assert edges
    for address, tip, count in edges:
        assert len(downloaded(client, html.unescape(address), "lines")) == int(count), tip


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [("*ism", {"realism": "2", "racism": "1"}), ("united st*", {"united states": "1"})],
)
def test_a_pattern_lists_its_matches(large, pattern, matches):
    page = shown(large[0], "/word", word=pattern, panel="matches")
    assert dict(zip(column(page, "<bdi>"), column(page, 'lines">'), strict=True)) == matches


@pytest.mark.parametrize("stem", [None, "en"])
def test_matches_and_edges_lead_to_their_lines_across_sentences_and_stems(stem):
    store = coocdb.open(stem=stem)
    store.add(
        ["The wars. We went on, as wars we fight agreed. Universities agreed, wars went."] * 6
    )
    with serving(store) as client:
        for address in ["/word?word=war* w*&panel=matches", "/word?word=wars", "/?panel=words"]:
            check_counts(client, shown(client, address))
        check_edges(client, shown(client, "/word?word=wars we&window=3&panel=network"))


def test_a_words_page_gives_its_frequency_and_its_term():
    store = coocdb.open(stem="en")
    store.add(["Governments govern.", "The government."])
    with serving(store) as client:
        page = re.sub("<.*?>", "", shown(client, "/word?word=governments&panel=matches"))
    assert "3 times in 2 documents, counted as “govern”." in page


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("coracao", "coração"), ("teh", "the"), ("untied states", "united states")],
)
def test_a_slip_gets_the_likeliest_word_first(large, typed, meant):
    page = shown(large[0], "/word", word=typed).partition("Did you mean")[2]
    assert column(page, "<bdi>")[:1] == [meant]


def test_a_ranking_that_favours_rare_pairs_hides_them_and_says_so(large):
    client, _ = large
    address = "/word?word=river&by=pmi&all_words=1"
    page, whole = shown(client, address), shown(client, f"{address}&min_pair_count=0")
    assert "count below 5 are hidden" in page and min(map(int, column(page, 'lines">'))) >= 5
    assert "are hidden, since" not in whole and "1" in column(whole, 'lines">')


def test_a_concordance_and_a_novel_can_be_read_to_their_ends(large):
    client, _ = large
    last = shown(client, "/word/lines?word=again&page=60")
    assert "Here are 5,901 to 6,000" in last and 'rel="next"' not in last
    parts, addresses = [], ["/document?id=novel"]
    while addresses:
        parts.append(shown(client, addresses[0]))
        addresses = links(parts[-1], 'rel="next"')
    read = [text.strip() for part in parts for text in column(part, 'class="text" dir="ltr">')]
    assert len(parts) == 3 and "\n\n".join(read) == NOVEL + " Fin"
    (end,) = documents_of(shown(client, "/word/lines?word=fin"))
    assert '<mark id="hit">Fin</mark>' in shown(client, end)


def test_a_line_of_a_chorus_leads_to_its_own_place(large):
    link = documents_of(shown(large[0], "/word/lines?word=chorus"))[70]
    (before,) = column(shown(large[0], link), 'class="text" dir="ltr">')
    assert before.count("chorus") == 70


def test_a_line_shows_its_files_name_and_both_words(large):
    page = shown(large[0], "/word/lines?word=alpha&near=omega&index=sentences")
    assert "<bdi>…/participant-17.txt</bdi>" in page and "<b>omega</b>" in page
    assert "[…]" in page and "concordance wrapped" in page


@pytest.mark.parametrize(
    ("query", "place", "suggestion"),
    [
        (
            "SELECT 'frequncy é',\n  frequncy FROM vocabulary",
            "Line 2:   <mark>frequncy<",
            "frequency",
        ),
        ("SELECT word\nFROM Vocabulry", "Line 2: FROM <mark>Vocabulry<", "vocabulary"),
        ("SELECT lenght(word) FROM vocabulary", "Line 1: SELECT <mark>lenght<", "length"),
        ("SELECT 1,\n2 FROM counts c c", "Line 2: 2 FROM counts c <mark>c<", "yntax error"),
    ],
)
def test_a_mistake_in_sql_is_shown_in_its_place(client, query, place, suggestion):
    page = client.get("/sql", params={"query": query}).text
    assert place in page and suggestion in column(page, 'class="failure">')[0]


def test_compare_lists_the_words_whose_use_shifted():
    uses = {"a": "river water fish boat", "b": "money loan debt rate"}
    rng, documents = random.Random(0), []
    for side in "ab" * 30:
        texts = [" ".join(rng.sample(each.split(), 3)) for each in uses.values()]
        documents += [{"text": text, "side": side} for text in texts]
        documents.append({"text": f"bank {texts[side == 'b']}", "side": side})
    store = coocdb.open()
    store.add(documents)
    with serving(store) as client:
        page = shown(client, "/compare?is.side=a&panel=shifted")
        check_counts(client, page)
    assert column(page, "<bdi>")[0] == "bank" and "✓" in page.split("</tr>")[1]
