"""What a reader takes for one word is one token, and is still shown as it was written."""

import unicodedata
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import built, cells, column, examples

import coocdb
from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import pc
from coocdb.text import tokenizer
from coocdb.text.folding import fold, fold_text
from coocdb.text.spans import token_spans
from coocdb.text.words import find_tokens

FRENCH, TURKISH, SOCIAL = {"language": "fr"}, {"language": "tr"}, {"tokenizer": "social"}
SCOTLAND = "🏴" + "".join(chr(0xE0000 + ord(each)) for each in "gbsct\x7f")

# Options, a text with bars around each token, and the tokens.
CASES = [
    ({}, "|ﬁnancial| |eﬃcient| |ĳs| |ſo|", "financial efficient ijs so"),
    ({}, "|ＡＩ| |AI| |２０２４| |ｶﾞｽ| |𝐛𝐨𝐥𝐝| |ﻛﺘﺎﺏ| |⽂|", "ai ai 2024 ガス bold كتاب 文"),
    ({}, "|Coke|™ |m||²| |น้ำ| |ㅋㅋ|", "coke m ² น้ำ ㅋㅋ"),
    ({}, "|word\u200e| |word\u2060| \ufeff|word\ufeff| \u202b|word\u202c|", "word word word word"),
    ({}, "|wo\u200brd| |Auf\u200clage| |word\u200d| |葛\U000e0100|", "word auflage word 葛"),
    ({}, "|می\u200cروم| |می\u200c\u200cروم| |ها\u200c|", "می\u200cروم می\u200cروم ها"),
    ({}, "|क्\u200dष| |ไป|\u200b|มา|", "क्\u200dष ไป มา"),
    ({}, "|كتاب| |كِتَاب| |كتـــاب| |ا\u0654ن|", "كتاب كتاب كتاب أن"),
    ({}, "|שָׁלוֹם| |\ufb2aלום| |ג'|", "שלום שלום ג'"),
    ({}, '|צה״ל| |צה"ל| |ג׳ון| |ٱلكتاب|', """צה"ל צה"ל ג'ון الكتاب"""),
    ({}, "_|cold|_ _|not| |at| |all|_, __|snake_case|__ ___", "cold not at all snake_case"),
    ({}, "_|été|_ _|don’t|_ |пʼять|", "été don't п'ять"),
    ({}, "&lt;|IBM|&gt; &amp; |caf&eacute;| |it&#39;s| |it&#x2019;s|", "ibm café it's it's"),
    ({}, "|a|&nbsp;|b|&#10;|c| &amp;lt; |AT|&|T|; &|lt| &|notit|;", "a b c at t lt notit"),
    ({}, "(|https://example.org/aB1?x=1&amp;y=_2|).", "https://example.org/ab1?x=1&y=_2"),
    (
        {},
        "|www.a.org/b_(c)|, |http://a.jp/b||を| |http|://",
        "www.a.org/b_(c) http://a.jp/b を http",
    ),
    ({}, "#|solar| @|handle| 🔥 |l'énergie| |I|", "solar handle l'énergie i"),
    (FRENCH, "|L|’|énergie| |qu|'|il| |aujourd'hui|", "l énergie qu il aujourd'hui"),
    (FRENCH, "|jusqu|'|à| |quelqu'un| |http://a.fr/l'eau|", "jusqu à quelqu'un http://a.fr/l'eau"),
    ({"language": "ita"}, "|dell|'|acqua| |un|'|ora| |McDonald's|", "dell acqua un ora mcdonald's"),
    ({"language": "ca-ES", "keep_case": True}, "|L|'|home| |coŀlegi|", "L home col·legi"),
    (TURKISH, "|Işık| |ışık| |IŞIK| |KIZ| |İzmir| |I\u0307z|", "ışık ışık ışık kız izmir iz"),
    ({"language": "az", "keep_case": True}, "|KIZ| |İz|", "KIZ İz"),
    (SOCIAL, "|@_Ann_| |#Solar||#été|! #|1| |a|@|b.org|", "@_ann_ #solar #été 1 a b.org"),
    (SOCIAL, "|go||🔥||🔥| |❤\ufe0f| |👍🏽| |👩\u200d🔬| ©", "go 🔥 🔥 ❤ 👍🏽 👩\u200d🔬"),
    (SOCIAL, f"|🇫🇷||🇩🇪| |{SCOTLAND}| |http://a.b/#c|", f"🇫🇷 🇩🇪 {SCOTLAND} http://a.b/#c"),
    ({"tokenizer": "whitespace"} | TURKISH, "|_ﬁ_| |&lt;| |Ｉ| |I|", "_ﬁ_ &lt; ｉ i"),
    ({"pattern": r"\w+"} | FRENCH, "|_ﬁ_| &|lt|; |İ|", "_ﬁ_ lt i"),
]


def bulk_tokens(texts, options):
    found = tokenizer.tokenize(pa.array(texts, pa.string()), options)
    return [found.words.take(each.values).to_pylist() for each in found.documents]


def frequencies(store):
    return dict(
        zip(*store.sql("SELECT word, frequency FROM vocabulary").to_pydict().values(), strict=True)
    )


@pytest.mark.parametrize(("options", "marked", "tokens"), CASES)
def test_tokens_and_where_they_stand(options, marked, tokens):
    text, written, options = (
        marked.replace("|", ""),
        marked.split("|")[1::2],
        TokenOptions(**options),
    )
    assert bulk_tokens([text], options) == [tokens.split(" ")]
    assert [text[a:b] for a, b in zip(*token_spans(text, options), strict=True)] == written
    if options.finds_words:
        assert [fold(word, options) for word in written] == tokens.split(" ")


@examples(150)
@given(
    st.lists(st.sampled_from([part for case in CASES for part in case[1].split("|")])).map("".join),
    st.sampled_from([{}, FRENCH, TURKISH, SOCIAL]),
)
def test_chunks_give_the_tokens_of_the_whole_text(text, options):
    options = TokenOptions(**options)
    whole, _ = find_tokens(" " + fold_text(text, options), options)
    assert bulk_tokens([text], options) == [whole.to_pylist()]


def test_icu_breaks_no_run_of_the_letters_that_are_kept_from_it():
    known = [chr(code) for code in range(0x2100) if unicodedata.category(chr(code)) != "Cn"]
    runs = pa.array(["한국어", *(run for c in known for run in (f"a{c}{c}1", f"{c}a"))])
    runs = runs.filter(pc.match_substring_regex(runs, tokenizer._ONE_WORD)).to_pylist()
    assert len(runs) > 5000
    assert find_tokens(" ".join(runs), TokenOptions())[0].to_pylist() == runs


def test_typed_words_follow_and_hits_are_shown_as_written():
    store = built(["Le ﬁn prix de l’_Énergie_ &amp; du caf&eacute;. Une énergie."], **FRENCH)
    assert store.kwic("_ÉNERGIE_", width=1).select(["before", "word", "after"]).to_pylist() == [
        {"before": "l’_", "word": "Énergie", "after": "_ &amp; du"},
        {"before": "Une ", "word": "énergie", "after": "."},
    ]
    assert store.kwic("café")["word"].to_pylist() == ["caf&eacute;"]
    assert store.matrix(words=["ﬁn", "ＰＲＩＸ"])["fin", "prix"] == 1


@pytest.mark.parametrize(
    ("language", "text", "left"),
    [
        ("fr", "L’énergie, qu'il achète jusqu'à l'aube lorsqu'on", "énergie achète aube"),
        ("it", "L'acqua dell'isola c'è, anch'io un'ora", "acqua isola ora"),
        ("ar", "كِتَاب فِي البيت", "كتاب البيت"),
        ("tr", "NASIL IŞIK İÇİN", "ışık"),
    ],
)
def test_stopwords_follow(language, text, left):
    assert set(frequencies(built([text], language=language, stopwords=language))) == {*left.split()}


def test_a_vocabulary_follows():
    store = built(["la fin de l'eau"], vocabulary=["ﬁn", "L’eau"], **FRENCH)
    assert set(frequencies(store)) == {"fin", "l", "eau"}


def test_supplied_tokens_stay_as_they_are():
    tokens = ["_ﬁ_", "&lt;", "l'eau", "word\u200e"]
    assert set(frequencies(built([tokens], **FRENCH))) == set(tokens)


def test_a_url_or_a_reference_ends_no_sentence():
    store = built(["See https://a.org/b?C=D!E now &amp; then. Go home."], context="sentence")
    assert {context for word, context in cells(store.matrix()) if word == "see"} == {
        *("https://a.org/b?c=d!e", "now", "then")
    }


@pytest.mark.parametrize(
    "text",
    [
        "&" + "amp;" * 10**5,
        "www." * 10**5,
        "http://a" + "(" * 10**5,
        "#1" * 10**5,
        "ب" + "\u200c" * 10**5,
        "_" * 10**5,
    ],
    ids=range(6),
)
def test_long_runs_are_no_trap(text):
    assert bulk_tokens([text + " end"], TokenOptions(**SOCIAL | FRENCH))[0][-1] == "end"


@pytest.mark.parametrize(
    ("given", "code"),
    [("deu", "de"), ("ger", "de"), ("DE", "de"), ("por_BR", "pt_BR"), ("sw", "sw"), ("grc", "grc")],
)
def test_a_language_is_understood(given, code):
    assert TokenOptions(language=given).language == code


@pytest.mark.parametrize("code", ["zz", "jp", "zzz", "german", ""])
def test_a_code_of_no_language_is_refused(code):
    with pytest.raises(coocdb.Error, match=r"names no language.* de, el, en, "):
        coocdb.open(language=code)


def test_a_store_takes_any_code_of_its_language(cli):
    Path("a.txt").write_text("Guten Tag")
    for code in ("deu", "de", "ger"):
        cli(f"add s.duckdb a.txt --language {code}")
    with coocdb.open("s.duckdb") as store:
        assert column(store, "SELECT token_options->>'language' FROM _store") == ["de"]


def test_a_tag_that_no_token_has_is_refused():
    document = {"tokens": ["red", "door"], "tags": ["ADJ", "NOUN"]}
    with pytest.raises(coocdb.Error, match=r"context_tags. JJ: no token .*ADJ.*NOUN"):
        built([document]).collocates("door", context_tags=["JJ"])
    with pytest.raises(coocdb.Error, match=r"tags. noun: no token"):
        built([document], tags=["noun"])
    assert len(built([document]).collocates("door", context_tags=["ADJ", "JJ"])) == 1
