"""Files are added after a preview, replaced and removed, through the pages' own forms."""

import html
import re
import threading
import time

import pytest
from serving import ENDLESS, serving

import coocdb
from coocdb.web import panels

QUESTION = "Qu’avez-vous pensé de l’accueil, et que faudrait-il améliorer ?\n(en détail)"
FRENCH = f'N°;"{QUESTION}";Âge\r\n1;L’été était très chaud;31\r\n2;Rien à dire;45\r\n'
SURVEY = "id,text\n1,good service\n2,slow service\n3,wrong row\n"


@pytest.fixture
def store(folder):
    with coocdb.open("s.duckdb") as store:
        yield store


@pytest.fixture
def client(store):
    with serving(store, allow_changes=True, wait=0.1) as client:
        client.follow_redirects = True
        client.headers["Accept"] = "text/html"
        yield client


def text_of(answer):
    assert answer.status_code == 200, answer.text
    return " ".join(html.unescape(re.sub("<[^>]*>", "", answer.text)).split())


def uploaded(client, files):
    answer = client.post("/changes/upload", files=[("files", each) for each in files.items()])
    return answer.json()["address"].partition("job=")[2]


def preview(client, job, **form):
    return client.get("/changes/add", params={"job": job, **form})


def finished(client, answer):
    while "data-job" in answer.text:
        time.sleep(0.02)
        answer = client.get(answer.url)
    return text_of(answer)


def added(client, job, **form):
    return finished(client, client.post("/changes/add", data={"job": job, **form}))


def texts(store):
    return store.sql("SELECT text FROM documents ORDER BY text")["text"].to_pylist()


def test_a_french_survey_from_excel_is_added_by_choices_in_its_preview(client, store):
    job = uploaded(client, {"enquête.csv": FRENCH.encode("cp1252")})
    assert "not UTF-8. Choose its “Encoding”" in text_of(preview(client, job))
    page = preview(client, job, encoding="cp1252")
    assert " ".join(QUESTION.split()) in text_of(page) and "Tick the columns" in page.text
    values = re.findall('name="text_field" value="(.*?)"', page.text)
    form = {"encoding": "cp1252", "text_field": html.unescape(values[1]), "id_field": "N°"}
    assert "1L’été était très chaud" in text_of(preview(client, job, **form))
    assert not store.path.exists()
    assert "Added 2 documents" in added(client, job, language="fr", **form)
    assert store.kwic("été")["id"].to_pylist() == ["1"]
    assert 'name="language"' not in preview(client, uploaded(client, {"a.txt": "oil"})).text


@pytest.mark.parametrize("header", ["id,text", "number,text"])
def test_a_corrected_file_replaces_the_one_that_the_user_names(client, store, header):
    survey = SURVEY.replace("id,text", header)
    added(client, uploaded(client, {"survey.csv": survey, "notes.txt": "a note"}))
    corrected = survey.replace("slow", "quick").replace("3,wrong row\n", "")
    page = preview(client, job := uploaded(client, {"survey (1).csv": corrected}))
    assert "Choose…" in page.text and "Replace survey.csv and its 3 documents" in page.text
    report = added(client, job, existing="replace:survey.csv")
    went = "1 document" if header == "id,text" else "3 documents"
    assert "Replaced by 2 documents" in report and f"{went} of the replaced file went" in report
    assert texts(store) == ["a note", "good service", "quick service"]


@pytest.mark.parametrize(
    ("header", "name", "kept"),
    [
        ("id", "survey (1).csv", [("good service", "x", None), ("quick service", "x", None)]),
        ("n", "survey.csv", [("good service", "x", None), ("quick service", "x", None)]),
        ("n", "survey (1).csv", [("good service", "x", None), ("quick service", None, None)]),
    ],
)
def test_a_replacement_keeps_what_update_set_and_unset(client, store, folder, header, name, kept):
    survey = f"{header},text,author\n1,good service,Ann\n2,slow service,\n"
    (folder / "survey.csv").write_text(survey, encoding="utf-8")
    store.add_files("survey.csv")
    store.update(where="true", set={"code": "x"})
    store.update(where="author = 'Ann'", unset="author")
    job = uploaded(client, {name: survey.replace("slow", "quick")})
    assert "Fields were set or erased later in survey.csv" in text_of(preview(client, job))
    report = added(client, job, existing="replace:survey.csv")
    rows = store.sql(
        "SELECT text, code, fields ->> 'author' AS author FROM documents ORDER BY text"
    ).to_pylist()
    assert [tuple(row.values()) for row in rows] == kept, report
    assert ("'survey.csv:2' are dropped" in report) == (kept[1][1] is None), report
    assert store.sql("SELECT DISTINCT source FROM documents")["source"].to_pylist() == [name]
    assert store.check().ok


def test_a_replacement_leaves_the_documents_of_other_sources_alone(client, store):
    added(client, uploaded(client, {"first.csv": SURVEY, "notes.txt": "a note"}))
    second = "id,text\n1,good service\n2,other answer\n"
    added(client, uploaded(client, {"second.csv": second}), existing="both")
    job = uploaded(client, {"fixed.csv": second.replace("other", "better")})
    assert "Nothing was added" in added(client, job, existing="replace:notes.txt")
    assert "Replaced by 2 documents" in added(client, job, existing="replace:second.csv")
    rows = store.sql("SELECT source, list(text ORDER BY id) AS texts FROM documents GROUP BY 1")
    assert {row["source"]: row["texts"] for row in rows.to_pylist()} == {
        "first.csv": ["good service", "slow service", "wrong row"],
        "fixed.csv": ["good service", "better answer"],
        "notes.txt": ["a note"],
    }


@pytest.mark.parametrize("name", ["survey.csv", "second.csv"])
def test_two_files_with_the_same_ids_are_both_kept(client, store, name):
    added(client, uploaded(client, {"survey.csv": SURVEY}))
    job = uploaded(client, {name: "id,text\n1,other answer\n"})
    assert "some of the same ids" in preview(client, job).text
    refusal = added(client, job, existing="new")
    assert "Nothing was added" in refusal and "Choose “Keep both”" in refusal
    assert "Added 1 document " in added(client, job, existing="both", id_field="id")
    assert len(texts(store)) == 4
    assert len(store.sql("SELECT DISTINCT source FROM documents")) == 2


def test_files_of_several_formats_are_all_kept_beside_their_namesakes(client, store):
    files = {"survey.csv": SURVEY, "notes.txt": "a note"}
    for existing in ["new", "both"]:
        added(client, uploaded(client, files), existing=existing, text_field="text", split="lines")
    ids = store.sql("SELECT id FROM documents WHERE text IN ('a note', 'wrong row')")["id"]
    assert set(ids.to_pylist()) == {"3", "notes.txt:1", "survey (2).csv:3", "notes (2).txt:1"}


def test_a_replacement_that_fails_removes_nothing_and_names_its_control(client, store):
    added(client, uploaded(client, {"a.jsonl": '{"text": "oil"}\n'}))
    job = uploaded(client, {"a.jsonl": '{"text": "gas"}\n{"text\n'})
    assert "“Leave out rows that cannot be read”" in added(client, job, existing="replace:a.jsonl")
    assert texts(store) == ["oil"]
    assert "Rows left out: 1" in added(client, job, existing="replace:a.jsonl", skip_bad="1")
    assert texts(store) == ["gas"]


def test_one_overlong_row_is_not_taken_for_the_header(client):
    job = uploaded(client, {"a.csv": "n;answer\n1;yes\n2;no\n3;a;b;c;d\n"})
    assert re.findall('"text_field" value="(.*?)"', preview(client, job).text) == ["n", "answer"]


def test_decimal_commas_and_a_comma_in_a_question_do_not_hide_the_columns(client):
    job = uploaded(client, {"a.csv": "n;Quoi, encore;note\n1;Rien, merci;4,5\n2;Tout;3,0\n"})
    labels = re.findall('aria-label="Text: (.*?)"', preview(client, job).text)
    assert labels == ["n", "Quoi, encore", "note"]


def test_a_small_dated_upload_does_not_take_over_the_trend(client, store):
    store.add([{"text": "oil", "year": year} for year in (1990, 2000)])
    added(client, uploaded(client, {"a.csv": "text,date\ngas,2024-01-31\n"}))
    assert 'value="year" selected' in client.get("/word/trend?word=oil").text


def test_a_source_is_removed_after_saying_what_will_go(client, store):
    files = {"it's wrong.txt": "a mistake", "x1.txt": "one", "x2.txt": "two", "right.txt": "oil"}
    added(client, uploaded(client, files))
    assert "it's wrong.txt" in text_of(client.get("/sources"))
    for chosen, documents, said in [
        ({"source": "it's wrong.txt"}, 1, "a mistake"),
        ({"find": "X1"}, 1, "one"),
    ]:
        asked = text_of(client.get("/changes/remove", params=chosen))
        assert "Remove 1 document?" in asked and said in asked
        stale = client.post("/changes/remove", data=chosen | {"documents": documents + 1})
        assert "Nothing was changed" in finished(client, stale)
        answer = client.post("/changes/remove", data=chosen | {"documents": documents})
        assert "Removed 1 document" in finished(client, answer)
    assert texts(store) == ["oil", "two"]


def test_uploads_wait_their_turn_and_a_report_outlives_its_connection(client, store):
    first, second, third = (uploaded(client, {f"{n}.txt": f"text {n}"}) for n in range(3))
    store.add(["already here"])
    with store.transaction():  # which holds the store for longer than the server waits
        store.add(["meanwhile"])
        client.post("/changes/add", data={"job": first}, follow_redirects=False)
        time.sleep(0.3)
        assert client.get("/changes/state", params={"job": first}).json()["is_running"]
    report = added(client, first)  # as when the form is sent again
    assert "Added 1 document " in report and "Next: 1.txt" in report
    assert "Add 2.txt" in text_of(client.post("/changes/discard", data={"job": second}))
    assert "Added 1 document " in added(client, third)
    assert texts(store) == ["already here", "meanwhile", "text 0", "text 2"]
    assert "no longer knows this change" in text_of(preview(client, "from an earlier server"))


def test_a_slow_panel_holds_up_no_change(client, store, monkeypatch):
    store.add(["oil"])
    has_started, info, answers = threading.Event(), store.info, []

    def endless_at_first(**options):
        if not has_started.is_set():
            has_started.set()
            store.sql(f"SELECT {ENDLESS}")
        return info(**options)

    monkeypatch.setattr(store, "info", endless_at_first)
    address = f"/?panel={panels.FACTS.name}"
    reader = threading.Thread(target=lambda: answers.append(client.get(address)))
    reader.start()
    assert has_started.wait(30)
    assert "Added 1 document" in added(client, uploaded(client, {"a.txt": "gas"}))
    reader.join()
    assert "distinct words" in text_of(answers[0])


def test_a_store_is_embedded_from_the_page(client, store):
    store.add(["oil and gas prices rose", "wheat and barley prices fell"] * 5)
    assert "has none yet" in text_of(client.get("/word/similar?word=oil"))
    assert "are ready" in finished(client, client.post("/changes/embed", data={"word": "oil"}))
    nearest = store.similar("oil")["word"][0].as_py()
    assert f"cosine {nearest}" in text_of(client.get("/word/similar?word=oil"))


@pytest.mark.parametrize("existing", ["", "both"])
def test_an_upload_never_looks_like_an_earlier_one_that_has_moved(client, store, existing):
    for name in ("alice.txt", "bob.txt"):
        added(client, uploaded(client, {name: "yes"}), existing=existing)
    assert texts(store) == ["yes", "yes"]
