"""--ignore and --keep-hyphens: text that gives no tokens, or gives them in another way."""

import gzip
import io
from pathlib import Path

import oracle
import pyarrow as pa
import pytest
from clusters import cluster_of_threads, make_tasks_small
from hypothesis import given
from hypothesis import strategies as st
from old_stores import unpack
from support import built, cells, column, examples, rows

import coocdb
from coocdb.cli import run
from coocdb.options.index import TokenOptions
from coocdb.text.gutenberg import Wrapping
from coocdb.text.ignoring import blanked
from coocdb.text.spans import token_spans
from coocdb.text.tokenizer import tokenize_each

START = "*** START OF THE PROJECT GUTENBERG EBOOK OWLS ***"
END = "*** END OF THE PROJECT GUTENBERG EBOOK OWLS ***"
BOOK = f"""\ufeffThe Project Gutenberg eBook of Owls

Title: Owls

*** START OF THIS PROJECT GUTENBERG EBOOK OWLS, AND
THEIR WORK ***

Chapter 1

Owls work at night.
Émeus sleep.

{END}

Chapter 9 of the licence

Each electronic work is free.
"""
BOOK_TOKENS = ["chapter", "1", "owls", "work", "at", "night", "émeus", "sleep"]


def tokens_in(store):
    return column(store, "SELECT word FROM tokens ORDER BY id, position")


@pytest.mark.parametrize(
    ("text", "options", "tokens"),
    [
        ("Great kettle.<br /><br />Boils fast.", {}, "great kettle boils fast"),
        ("<P CLASS=x>a</P><a href='u?a>b' download\ntitle=\"t\">b</a>", {}, "a b"),
        ("<ibm> a<b and c>d <br", {}, "ibm a b and c d br"),
        ("a<br>b", {"ignore": "none"}, "a br b"),
        ("a<br>b 1", {"ignore": "numbers"}, "a b"),
        ("a<br>b 1", {"ignore": "none,numbers"}, "a br b"),
        ("a<br>b", {"tokenizer": "social"}, "a b"),
        ("a<br>b", {"tokenizer": "whitespace"}, "a<br>b"),
        ("a<br>b", {"tokenizer": "whitespace", "ignore": "tags"}, "a b"),
        ("3rd 1,000.5 ٣ covid-19", {"ignore": "numbers"}, "3rd covid"),
        ("1990-91 covid-19", {"ignore": "numbers", "keep_hyphens": True}, "covid-19"),
        ("Non-violent e‑mail -a- b--c", {"keep_hyphens": True}, "non-violent e-mail a b c"),
        ("l'arc-en-ciel", {"keep_hyphens": True, "language": "fr"}, "l arc-en-ciel"),
        ("é\r\nPage 1\r\nPage 2 b", {"ignore": r"^Page \d+$"}, "é page 2 b"),
        ("a [Loud\napplause] b (c)", {"ignore": [r"\[[^]]*\]", r"\(.\)"]}, "a b"),
        (
            f"Look for '{START}' first",
            {},
            "look for start of the project gutenberg ebook owls first",
        ),
    ],
)
def test_tokens(text, options, tokens):
    store = built([text], **options)
    assert tokens_in(store) == tokens.split()
    assert column(store, "SELECT text FROM documents") == [text]


PIECES = ["a", "É", "7", "-", "‐", "_", " ", ".", "\n", "\r\n", "\r", "[", "]", "中", "\u0301", "<"]
PIECES += ["<br />", "</i>", f"\n{START}\n", f"\n{END}\n"]
IGNORED = ["none", "tags", "gutenberg", "numbers", r"\[[^]]*\]", "^a.*$"]


@examples(200)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=5),
    st.lists(st.sampled_from(IGNORED), max_size=3),
    st.sampled_from([{}, {"keep_hyphens": True}, {"tokenizer": "whitespace"}, {"pattern": ".7?"}]),
)
def test_tokens_and_spans_equal_the_plain_definition(texts, ignore, more):
    options = TokenOptions(ignore=ignore, **more)
    assert TokenOptions(**vars(options)) == options
    found = blanked(pa.array(["a <br> b\r", *texts], pa.string())[1:], options).to_pylist()
    expected = [oracle.tokens(text, ignore=ignore, **more) for text in texts]
    assert tokenize_each(found, options) == expected
    assert [len(token_spans(text, options)[0]) for text in found] == [*map(len, expected)]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "how",
    [
        {},
        {"split": "lines"},
        {"split": "lines", "commit_every": 2},
        {"split": "paragraphs", "commit_every": 2},
        {"split": "paragraphs"},
        {"split_at": "^(?=Chapter)"},
        {"split_at": r"^(?=Chapter)|^\*+ END"},
    ],
)
def test_a_book_is_counted_alone_however_it_is_split(folder, how, ending):
    Path("a.txt").write_text(BOOK, encoding="utf-8", newline=ending)
    Path("b.txt.gz").write_bytes(gzip.compress((BOOK * 2).encode()))
    store = coocdb.open(boundary="sentence")
    store.add_files(["a.txt", "b.txt.gz"], **how)
    assert sorted(tokens_in(store)) == sorted(BOOK_TOKENS * 3)
    assert store.kwic("work")["word"].to_pylist() == ["work"] * 3
    assert column(store, "SELECT count(*) FROM documents WHERE text LIKE '%electronic%'")[0] >= 2
    assert store.check().problems == []


@examples(200)
@given(st.lists(st.sampled_from([START, f" {END}", START[:-3], END[:-3], "OWLS ***", "owl", ""])))
def test_a_wrapping_is_the_same_when_read_line_by_line(lines):
    parts, by_line = [f"{line}\r\n".encode() for line in lines], Wrapping()
    for part in parts:
        by_line.read(part)
    by_line.finish()
    text = b"".join(parts)

    def places(wrapping):
        return [at for span in wrapping.spans for at in range(*span) if text[at] not in b"\r\n"]

    assert places(by_line) == places(Wrapping.of(text)) == sorted(set(places(by_line)))


@pytest.mark.parametrize("interval", [10, "1h"])
def test_a_piped_feed_says_that_it_counts_a_whole_book(monkeypatch, interval):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(BOOK.encode())))
    store = coocdb.open()
    with pytest.warns(coocdb.Notice, match="counts its header and licence"):
        store.add_files("-", commit_every=interval)
    assert {"title", "night", "electronic"} <= set(tokens_in(store))


@pytest.mark.parametrize("pattern", [r"(\w+-?)+!", r"(\w+\s?)+!"])
def test_a_slow_pattern_is_stopped(monkeypatch, pattern):
    store = built(["Owl!"], pattern=pattern)
    monkeypatch.setattr("coocdb.runtime.user_regex.FREE_SECONDS", 0.05)
    with pytest.raises(coocdb.OptionError, match="was stopped"):
        store.add(["a" * 60])
    assert tokens_in(store) == ["owl!"]


def test_a_refusal_spells_an_expression_as_a_shell_takes_it(folder, capsys):
    Path("a.txt").write_text("owl")
    built(["owl"], ignore=r"\[\w+\]").compact(to="s.duckdb")
    assert run(["add", "s.duckdb", "a.txt", "--ignore", "numbers"])
    assert r"--ignore '\[\w+\]'" in capsys.readouterr().err


def test_a_book_is_counted_alone_on_a_cluster_and_after_a_merge(folder, monkeypatch):
    make_tasks_small(monkeypatch)
    Path("a.txt").write_text(BOOK, encoding="utf-8")
    with cluster_of_threads() as client, coocdb.open("s.duckdb") as store:
        store.add(["gnu"])  # so that the later texts wait for their tokens
        store.add_files("a.txt", split="lines", scheduler=client)
        merged = built([], context="sentence")
        merged.merge(store)
        assert (
            sorted(tokens_in(store)) == sorted(tokens_in(merged)) == sorted([*BOOK_TOKENS, "gnu"])
        )


@pytest.mark.parametrize("split", [None, "lines"])
@pytest.mark.parametrize("marker", [START, END])
def test_a_stray_marker_does_not_cost_a_corpus_its_text(folder, marker, split):
    half = ("owl" * 400 + "\n") * 100
    Path("a.txt").write_text(f"{half}{marker}\n{half}")
    store = coocdb.open()
    store.add_files("a.txt", split=split)
    assert store.info()["tokens"] == 200


def test_a_split_book_keeps_its_licence_if_nothing_is_ignored(folder):
    Path("a.txt").write_text(BOOK, encoding="utf-8")
    store = coocdb.open(ignore="none")
    store.add_files("a.txt", split="lines")
    assert "electronic" in tokens_in(store)


def test_a_concordance_shows_the_text_as_it_was_written():
    text = "<b title='b é'>Ö 12</b> [b] e-mail B<br>b 3"
    store = built([text], ignore=["numbers", r"\[.\]"], keep_hyphens=True)
    assert [line[1:] for line in rows(store.kwic("b"))] == [
        ("<b title='b é'>Ö 12</b> [b] e-mail ", "B", "<br>b 3"),
        ("<b title='b é'>Ö 12</b> [b] e-mail B<br>", "b", " 3"),
    ]
    assert store.kwic("E-mail")["word"].to_pylist() == ["e-mail"]


def test_sentences_and_paragraphs_end_where_they_were_written():
    text = "Owl 1 bee.<br />Cow\n<img alt='A. B'>\nelk.\n\nYak gnu."
    store = built([text], ignore="numbers", direction="right", window=1)
    sentences = {("owl", "bee"), ("cow", "elk"), ("yak", "gnu")}
    assert cells(store.matrix(boundary="sentence")).keys() == sentences
    assert cells(store.matrix(boundary="paragraph")).keys() == sentences | {("bee", "cow")}
    found = store.words(phrases=["bee cow", "cow elk"])["word"].to_pylist()
    assert sorted(found) == ["bee", "cow elk", "gnu", "owl", "yak"]


def test_no_phrase_is_proposed_across_ignored_text():
    store = built(["<i>red</i> 7 owl green bee", "cow"] * 9, ignore="numbers")
    found = set(store.phrases(min_count=2)[0].to_pylist())
    assert found and not any("red" in phrase for phrase in found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": "("}, "is not a regex"),
        ({"ignore": "Number"}, "Did you mean numbers"),
        ({"ignore": "tags,number"}, "Did you mean tags,numbers"),
        ({"ignore": ""}, "give none"),
        ({"keep_hyphens": True, "tokenizer": "whitespace"}, "has no effect"),
        ({"ignore": "(a|aa)+$"}, "was stopped .* 'b aaa"),
    ],
)
def test_what_cannot_serve_is_refused(monkeypatch, options, message):
    monkeypatch.setattr("coocdb.runtime.user_regex.FREE_SECONDS", 0.05)
    with pytest.raises(coocdb.OptionError, match=message):
        built(["b " + "a" * 20 + "b"] * 2000, **options)  # each text alone is within the limit


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
def test_an_upgraded_store_ignores_nothing(folder):
    with coocdb.open(unpack(2, "baskets")[0]) as store:
        store.add([{"id": "new", "text": "a<br>b"}])
        assert column(store, "SELECT length FROM documents WHERE id = 'new'") == [3]
        with pytest.raises(coocdb.OptionError, match="other tokens"):
            store.merge(built(["c d"]))
        assert store.merge(built(["c d"], ignore="none")).added == 1


def test_the_options_are_fixed_with_the_store(cli):
    Path("a.txt").write_text("a 1")
    cli("add s.duckdb a.txt --tokenizer whitespace --ignore numbers")
    assert "skipped 1" in cli("add s.duckdb a.txt --ignore numbers").out
    assert "created with --ignore numbers" in cli("add s.duckdb a.txt --ignore tags", status=2).err
