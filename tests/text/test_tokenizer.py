"""Tokens, their spans, and the ends of sentences and paragraphs."""

import unicodedata
from itertools import combinations

import oracle
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import built, cells, column, examples, rows

from coocdb.options.index import TokenOptions
from coocdb.stopwords import languages, stopwords_of
from coocdb.text.spans import token_spans
from coocdb.text.tokenizer import tokenize

AWKWARD = (
    "aZ19 \n\r\t\x0b\x1c\x85\xa0\u2003\u202f\u3000\0.,:;'’\"_@-$"
    "\xad\u200b\u200c\u200d\u2060\ufeff\u0301\u0307\u0345\ufe0f\u20e3"
    "İIıΣςßéאב״中文字のカーｶﾞกาน้\u1100\u1161\u11a8한ि्क٣½😀🇫🇷"
    "ﬁＡ＿™ŀʼ‘«»ب\u064e\u0640\u0654\u05b8\u200eд#&"
)
# Python, ICU and Arrow may each know another version of Unicode.
characters = st.characters(exclude_categories=["Cs", "Cn"])
awkward = st.sampled_from([*AWKWARD, "&lt;", "&eacute;", "&#10;", "&#x301;"])
texts = st.lists(awkward, max_size=12).map("".join) | st.text(characters, max_size=12)
PATTERNS = [r"\w+(?: \d)?|^|\.", r"\b\w\w+\b|(?<![a-z])(\.|[!-/]*)"]
token_options = st.builds(
    lambda how, keep_case: how | {"keep_case": keep_case},
    st.sampled_from([{}, {}, {}, {"tokenizer": "whitespace"}, *({"pattern": p} for p in PATTERNS)]),
    st.booleans(),
)


def tokens_of(text, **options):
    return column(built([text], **options), "SELECT word FROM tokens ORDER BY position")


@examples(400)
@given(st.lists(texts, max_size=12), token_options)
def test_the_bulk_tokenizer_equals_the_plain_definition(documents, options):
    found = tokenize(pa.array(documents, pa.string()), TokenOptions(**options))
    words = found.words.to_pylist()
    assert len(words) == len(set(words))
    for text, numbers in zip(documents, found.documents.to_pylist(), strict=True):
        assert [words[number] for number in numbers] == oracle.tokens(text, **options)


@examples(400)
@given(texts, token_options)
def test_there_is_a_span_for_each_token(text, options):
    starts, ends = token_spans(text, TokenOptions(**options))
    assert len(starts) == len(oracle.tokens(text, **options))
    assert all(0 <= start < end <= len(text) for start, end in zip(starts, ends, strict=True))
    assert [*starts] == sorted(starts) and [*ends] == sorted(ends)


@examples(100)
@given(
    st.lists(
        st.sampled_from(["İZMİR", "cafe\u0301", "co\xadop", "It’s", "ΟΔΟΣ", "\u1112\u1161\u11ab"])
    ),
    st.sampled_from([" ", "\r\n", ",\xa0", " 😀 ", " \xad "]),
    st.booleans(),
)
def test_spans_hold_the_original_spelling(words, separator, keep_case):
    text = separator.join(words)
    spans = zip(*token_spans(text, TokenOptions(keep_case=keep_case)), strict=True)
    assert [text[start:end] for start, end in spans] == words


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("मुझे हिन्दी पसंद है।", "मुझे हिन्दी पसंद है"),
        ("مَرْحَبًا، يا عالم؟", "مرحبا يا عالم"),
        ("من می\u200cخواهم بروم", "من می\u200cخواهم بروم"),
        ("Η ΟΔΟΣ, ο Σοφός.", "η οδος ο σοφός"),
        ("İstanbul’da ılık", "istanbul'da ılık"),
        ("Tiếng Việt", "tiếng việt"),
        (unicodedata.normalize("NFD", "Tiếng Việt"), "tiếng việt"),
        ("我们喜欢音乐。", "我们 喜欢 音乐"),
        ("私は学生です。", "私 は 学生 です"),
        ("나는 학교에 간다.", "나는 학교에 간다"),
        ("ฉันรักภาษาไทย", "ฉัน รัก ภาษา ไทย"),
        ("no\xa0break\u202fhere", "no break here"),
        ("hy\xadphen well-known", "hyphen well known"),
        ("nul\0byte 👩\u200d🔬 smile😀now", "nul byte smile now"),
        ("U.S. pays $1,000.50 (don’t!)", "u.s pays 1,000.50 don't"),
    ],
)
def test_languages(text, tokens):
    store = built([text])
    assert column(store, "SELECT word FROM tokens ORDER BY position") == tokens.split(" ")
    assert rows(store.sql("SELECT text, length FROM documents")) == [(text, len(tokens.split()))]


def test_token_options():
    text = "It’s New York, #1!"
    assert tokens_of(text, keep_case=True) == ["It's", "New", "York", "1"]
    assert tokens_of(text, tokenizer="whitespace") == ["it’s", "new", "york,", "#1!"]
    assert tokens_of(text, pattern=r"(new) york|#\d") == ["new york", "#1"]
    assert tokens_of(text, pattern=r"[\b-z]+") == ["it", "s new york, #1!"]
    assert tokens_of(["It’s", "cafe\u0301", "!"]) == ["It’s", "cafe\u0301", "!"]


def test_a_typed_word_is_looked_up_as_it_is_and_then_folded():
    store = built(["Apple pie, café İzmir", ["Apple", "Inc"]], window=1)
    assert store.collocates("Apple")["context"].to_pylist() == ["Inc"]
    assert store.collocates("APPLE")["context"].to_pylist() == ["pie"]
    assert store.matrix(words=["CAFE\u0301", "İZMİR"])["café", "izmir"] == 1


@pytest.mark.parametrize(
    ("options", "marked"),
    [
        ({}, "Dr. Smith met Mr. Jones.| They paid 3.50 dollars, e.g. coins!| Why?"),
        ({}, "This line is\nwrapped by\r\nhand.| Next one\nfollows."),
        ({}, "A heading\n\n|Its body"),
        ({}, "Émile 😀 naps.| Zoë wakes up.| Both eat."),
        ({"language": "de"}, "Wir kaufen z. B. Obst bzw. Brot.| Dann gehen alle."),
        ({"language": "zh"}, "我们喜欢音乐。|他们学习历史。"),
        ({"language": "hi"}, "ठंडा पानी लाओ।| गरम चाय पियो।"),
        ({"context": "paragraph"}, "One. Two\nthree\r\nfour\r\n \t\r\n|five six\n\n\n|seven"),
    ],
)
def test_units_end_at_the_bars(options, marked):
    store = built([marked.replace("|", "")], **{"context": "sentence"} | options)
    units = [set(oracle.tokens(unit)) for unit in marked.split("|")]
    pairs = {frozenset(pair) for unit in units for pair in combinations(unit, 2)}
    assert set(map(frozenset, cells(store.matrix()))) == pairs
    assert column(store, "SELECT DISTINCT count / support FROM associations") == [len(units)]


def test_a_token_that_a_sentence_ends_in_stays_where_it_starts():
    documents = ["Zoë Co &lt;BK.N> rose far.", "No cut. Here", "Émile &lt;HYO.TO> fell again."]
    units = ["zoë co bk.n", "rose far", "no cut", "here", "émile hyo.to", "fell again"]
    pairs = {frozenset(pair) for unit in units for pair in combinations(unit.split(), 2)}
    assert set(map(frozenset, cells(built(documents, context="sentence").matrix()))) == pairs


@examples(10)
@given(
    st.lists(st.lists(texts | st.sampled_from([". A", "\n\n", "。"])).map("".join)), token_options
)
def test_any_text_can_be_counted_by_sentences(documents, options):
    store = built(documents, boundary="sentence", window=1, **options)
    assert store.info()["tokens"] == sum(len(oracle.tokens(d, **options)) for d in documents)
    whole = cells(store.matrix(boundary="document"))
    assert all(count <= whole[pair] for pair, count in cells(store.matrix()).items())


def test_stopword_lists_are_short_and_spelled_as_tokens():
    assert len(languages()) >= 15
    for language in languages():
        words = stopwords_of(language)
        assert 30 < len(words) < 400
        assert [word for word in words if oracle.tokens(word) != [word]] == [], language
    assert {"the", "of", "don't"} <= {*stopwords_of("en")}
    assert not {"billion", "man", "world", "new", "work"} & {*stopwords_of("en")}
