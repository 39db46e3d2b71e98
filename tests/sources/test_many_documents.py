"""Files that hold many documents: those for --split-at, vertical files, RIS and PubMed."""

import json
import random
import re
import sys
from pathlib import Path

import pytest
from support import rows

import coocdb
from coocdb.options.ingest import SourceOptions
from coocdb.sources.batch import joined
from coocdb.sources.files.discovery import read_files

pytestmark = pytest.mark.usefixtures("folder")

MANUAL = (Path(__file__).parents[2] / "docs/guides/cleaning.md").read_text(encoding="utf-8")


def regex_of_manual(name):
    """Return the first --split-at after the paragraph that names this service."""
    return re.search(rf"(?s)\n## [^#]*?{name}.*?--split-at '(.*?)'", MANUAL)[1]


@pytest.fixture(params=[("\n", 1 << 20), ("\r\n", 64)], ids=["whole", "cut"])
def read(request, monkeypatch):
    """Write a file and return its documents, with either line ending and wherever it is cut."""
    ending, size = request.param
    monkeypatch.setattr("coocdb.sources.files.blocks.BATCH_BYTES", size)
    monkeypatch.setattr("coocdb.sources.chunks.BATCH_BYTES", size)

    def read(name, content, **options):
        Path(name).write_bytes(content.replace("\n", ending).encode())
        batches = read_files(name, SourceOptions(**options), Path("s.duckdb")).batches
        read.batch = joined([each.read() for each in batches])
        return [row | json.loads(row["fields"]) for row in read.batch.documents.to_pylist()]

    return read


def pick(documents, names):
    return [tuple(each.get(name) for name in names.split()) for each in documents]


def test_a_transcript_gives_its_turns(read):
    said = ["Ann Vale: Oil rose.", "Bo: Did it?\nWhen?", "Ann Vale: At 10:30."]
    cues = (f"{n}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{text}\n\n" for n, text in enumerate(said))
    found = read("a.vtt", "WEBVTT\n\n" + "".join(cues), split_at=regex_of_manual("Zoom"))
    assert pick(found, "id speaker text") == [
        ("a.vtt:1", "Ann Vale", "Oil rose."),
        ("a.vtt:2", "Bo", "Did it?\nWhen?"),
        ("a.vtt:3", "Ann Vale", "At 10:30."),
    ]


@pytest.mark.parametrize(
    "stamp", ["31/01/2024, 21:05 - ", "1/31/24, 9:05\u202fPM - ", "\u200e[31.01.24, 21:05:07] "]
)
def test_a_chat_gives_its_messages(read, stamp):
    chat = f"{stamp}Messages are encrypted\n{stamp}Ann: Oil rose\nNote: a lot\n{stamp}Bo: 12\n"
    found = read("a.txt", chat, split_at=regex_of_manual("WhatsApp"))
    assert pick(found, "speaker text") == [
        (None, "Messages are encrypted"),
        ("Ann", "Oil rose\nNote: a lot"),
        ("Bo", "12"),
    ]
    assert all(each["date"] in stamp and ":05" in each["time"] for each in found)


def test_a_file_of_articles_gives_them_with_typed_fields():
    article = (
        "Report {0}\n\nThe Herald\n\nMarch {0}, 2020 Tuesday\n\nLength: 2 words\n\nBody\n\n"
        "Oil rose.\n\nLoad-Date: March 9, 2020\n\nEnd of Document\n\n"
    )
    Path("a.txt").write_text("".join(map(article.format, (1, 2, 3))), "utf-8")
    store, split_at = coocdb.open(), regex_of_manual("Nexis")
    assert store.add_files("a.txt", split_at=split_at).added == 3
    found = store.sql("SELECT title, paper, day(date), text FROM documents ORDER BY id")
    assert rows(found) == [(f"Report {n}", "The Herald", n, "Oil rose.") for n in (1, 2, 3)]
    assert store.add_files("a.txt", split_at=split_at).skipped == 3


@pytest.mark.parametrize("pattern", ["x+", "^a", "(?=x)", "$", r"\n\n"])
def test_the_documents_are_what_re_split_leaves(read, pattern):
    generator = random.Random(pattern)
    for _ in range(10):
        text = "a x\n\n" + "".join(generator.choices("ax \n", k=30))
        expected = [each.strip() for each in re.split(f"(?m){pattern}", text) if each.strip()]
        assert [each["text"] for each in read("a.txt", text, split_at=pattern)] == expected


def test_a_group_may_be_the_id_and_a_match_may_have_no_text(read):
    found = read("a.html", "<p>Intro<p>#007 1<p>#8 2<p>b", split_at=r"#(?P<id>\d+) (?P<n>\d)")
    assert pick(found, "id n text") == [("a.html:1", None, "Intro"), ("007", 1, ""), ("8", 2, "b")]
    with pytest.warns(coocdb.Notice, match=r"matches nothing in a\.txt"):
        assert len(read("a.txt", "Oil rose", split_at="^#")) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_at": "(a"}, "not a regex"),
        ({"split_at": ""}, "needs a regex"),
        ({"split_at": "(?P<text>a)"}, "no group 'text'"),
        ({"split_at": "((a{999}){999}){999}"}, "repeats"),
        ({"split_at": "a", "split": "lines"}, "give one"),
        ({"split_at": "a", "input_format": "csv"}, "is for text"),
        ({"split_at": "(a|aa)+$", "skip_bad": True}, r"was stopped .* on a\.txt"),
    ],
)
def test_an_expression_that_cannot_serve_is_refused(monkeypatch, options, message):
    monkeypatch.setattr("coocdb.runtime.user_regex.FREE_SECONDS", 0.05)
    Path("a.txt").write_text("a" * 80 + "b")
    with pytest.raises(coocdb.OptionError, match=message):
        coocdb.open("s.duckdb").add_files("a.txt", **options)


VERTICAL = """<corpus>
<doc id="007" year="1987" title="R&amp;D > all" tags='oil'>
<text>
<!-- unused -->
<s n="1">
Prices\tNNS\tprice
<g/>
rose\tVBD\t<unknown>
</s>
<s>
<formula>\tSYM\t<formula>
&lt;\tSYM\t&lt;
</s>
</doc>
  <doc>
New York\tNP
</doc>
<doc year="1988">
</doc>
</corpus>
"""


def test_a_vertical_file_gives_tokens_tags_lemmas_and_sentences(read):
    found = read("a.vert", VERTICAL)
    assert pick(found, "id tokens tags lemmas sentences") == [
        (
            "007",
            ["Prices", "rose", "<formula>", "<"],
            ["NNS", "VBD", "SYM", "SYM"],
            ["price", None, "<formula>", "<"],
            [2, 2],
        ),
        ("a.vert:15", ["New York"], ["NP"], None, None),
        ("a.vert:18", [], None, None, None),
    ]
    assert json.loads(found[0]["fields"]) == {"year": 1987, "title": "R&D > all", "doc_tags": "oil"}
    assert pick(read("a.vert", VERTICAL, id_field=""), "id doc_id")[0] == ("a.vert:2", "007")


def test_a_vertical_file_is_counted_by_its_lemmas_and_sentences():
    Path("a.vrt").write_text(VERTICAL, "utf-8")
    store = coocdb.open(boundary="sentence", lemmas=True)
    store.add_files("a.vrt")
    assert store.collocates("price")["context"].to_pylist() == ["rose"]


@pytest.mark.parametrize(
    ("start", "options"),
    [
        ("", {"column_names": "n,word,lemma,tag"}),
        ("<!-- #vrt positional-attributes: ref word lemma pos msd -->\n", {}),
    ],
)
def test_the_columns_of_a_vertical_file_may_be_named(read, start, options):
    text = '<text id="{}">\n1\trose\trise\tV\tpast\n</text>\n'
    found = read("a.vrt", start + text.format("a") + text.format("b"), **options)
    assert pick(found, "id tokens lemmas tags") == [(n, ["rose"], ["rise"], ["V"]) for n in "ab"]


@pytest.mark.parametrize(
    ("line", "options", "cause"),
    [
        ("rose\trise\tV\tpast", {}, "there are 4 columns"),
        ("rose V rise", {}, "tabs before its tag"),
        ("rose", {"column_names": "word,tag"}, "expected 2 columns"),
    ],
)
def test_a_bad_line_of_a_vertical_file_is_refused_or_listed(read, line, options, cause):
    content = f'<doc id="a">\nOil\tN\n{line}\n</doc>\n<doc id="b">\nGas\tN\n</doc>\n'
    with pytest.raises(coocdb.InputError, match=f"^a.vert:3: .*{cause}"):
        read("a.vert", content, **options)
    assert pick(read("a.vert", content, skip_bad=True, **options), "tokens") == [
        (["Oil"],),
        (["Gas"],),
    ]
    assert read.batch.incomplete == ["a"]


RIS = """TY  - JOUR
ID  - 1
TI  - Soil carbon
AU  - Vale, A.
AU  - Berg, B.
AB  - Drought
lowers it.
AB  - Rain helps.
N2  - Drought lowers it.
KW  - soil
dry spells
PY  - 2020/03/01/
DO  - 10.1/a
ZZ  - odd
ER  -

2.
T1\xa0 –\xa0Rye
TY  - BOOK
A1  - Chen, C.
N2  - It grows.
Y1  - 1999//
ER  -
"""
PUBMED = """
PMID- 11
DP  - 2020 Mar 1
TI  - Soil
      carbon
AB  - Drought lowers it.
      Rain helps.
AU  - Vale, A.
AU  - Berg, B.
OT  - soil
OT  - dry
      spells
AID - S1 [pii]
AID - 10.1/a [doi]

PMID- 12
DP  - 1999
BTI - Rye
AB  - It grows.
AU  - Chen, C.
"""
REFERENCES = [("a.ris", RIS, ["a.ris:1", "a.ris:18"]), ("a.nbib", PUBMED, ["11", "12"])]


@pytest.mark.parametrize(("name", "content", "ids"), REFERENCES, ids=["ris", "pubmed"])
def test_references_give_rows(read, name, content, ids):
    found = read(name, content)
    assert [each["id"] for each in found] == ids
    assert pick(found, "title keywords authors year doi") == [
        ("Soil carbon", ["soil", "dry spells"], ["Vale, A.", "Berg, B."], 2020, "10.1/a"),
        ("Rye", [], ["Chen, C."], 1999, None),
    ]
    assert found[0]["text"] == "Soil carbon\n\nDrought lowers it. Rain helps."
    assert read(name, content, text_field="abstract")[1]["text"] == "It grows."
    found = read(name, content, token_field="keywords", separator=";", id_field="doi")
    assert pick(found, "id tokens")[0] == ("10.1/a", ["dry spells", "soil"])


@pytest.mark.parametrize("ids", ["LID - 10.1/a [doi]", "LID - 10.1/a [doi]\nAID - 10.1/a [doi]"])
def test_a_pubmed_doi_may_stand_under_either_tag(read, ids):
    found = read("a.nbib", f"PMID- 1\nTI  - Soil\nLID - e12 [pii]\n{ids}\n")
    assert found[0]["doi"] == "10.1/a"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ris", RIS.removesuffix("ER  -\n"), "a.ris:18: .* cut short"),
        ("a.ris", RIS.replace("ER  -\n", "", 1), "a.ris:1: .* cut short"),
        ("a.ris", "PT J\nTI Soil\nER\n", "no line such as 'TY  - JOUR'"),
        ("a.nbib", PUBMED.replace("      Rain", "Rain"), "a.nbib:2: .* neither a tag nor"),
        ("a.nbib", RIS, "no line such as 'PMID- 1'"),
    ],
    ids=lambda value: value[:6],
)
def test_no_reference_is_lost_silently(read, name, content, message):
    with pytest.raises(coocdb.InputError, match=message):
        read(name, content)


def test_references_name_their_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "rispy", None)
    with pytest.raises(coocdb.Error, match=r"rispy.*\[references\]"):
        read("a.ris", RIS)


@pytest.mark.parametrize(
    ("suffix", "advice"),
    [
        ("rtf", "Rich Text.*DOCX"),
        ("odt", "OpenDocument.*DOCX"),
        ("doc", "Word.*DOCX"),
        ("epub", "EPUB.*pandoc"),
        ("mbox", "mailbox.*Store.add"),
        ("bib", "BibTeX.*RIS"),
    ],
)
def test_a_format_that_is_not_read_is_named(suffix, advice):
    Path("d").mkdir()
    Path("d/a.txt").write_text("oil rose")
    Path(name := f"d/b.{suffix}").write_text("some codes")
    store = coocdb.open("s.duckdb")
    with pytest.raises(coocdb.InputError, match=f"{name} cannot be read: it is .*{advice}"):
        store.add_files(name)
    with pytest.warns(coocdb.Notice, match=advice):
        assert store.add_files("d").passed_over == [name]
    assert store.add_files(name, input_format="text").added == 1


def test_text_in_formatted_pieces_is_named(read):
    messages = [
        {"id": 1, "text": "Hi"},
        {"id": 2, "text": ["See ", {"type": "bold", "text": "it"}]},
    ]
    with pytest.raises(coocdb.InputError, match=r"result.json, row 2: .*Telegram.*jq -c"):
        read("result.json", json.dumps({"name": "Ann", "id": 7, "messages": messages}))
