"""Word lists as people save them, and typed words: each entry has the effect that it seems to."""

from pathlib import Path

import pytest
from support import built, cells, column, rows

import coocdb
from coocdb.options.word_lists import read_word_file, typed_entries

TEXTS = ["The expert read the e-mail. Mail came to Mr. Vale, e", "mail by e-mail"]
LISTS = {
    "lines.txt": "expert\n\n read \nthe",
    "commas.txt": "expert, read,\nthe\n",
    "semicolons.txt": "expert;read;the",
    "mixed.txt": 'expert, "read"; the',
    "chinese.txt": "expert，read、the",
    "snowball.txt": " | A list, for tests\n|\nexpert | a comment\nread   |  to, from\nthe\n",
    "comments.txt": "#My own list\n# by, to\n##\nexpert # for now\nread\nthe\n",
    "r.txt": '"x"\n"expert"\n"read"\n"the"\n',
    "r.csv": '"","x"\n"1","expert"\n"2","read"\n"3","the"\n',
    "r-table.txt": '"x"\n"1" "expert"\n"2" "read"\n"3" "the"\n',
    "r-tabs.txt": '"x"\n"1"\t"expert"\n"2"\t"read"\n"3"\t"the"\n',
    "pandas.csv": ",mine\n0,expert\n1,read\n2,the\n",
    "sheet.csv": "sep=;\r\nStop words;\r\nexpert;\r\nread;\r\nthe;\r\n;\r\n",
    "words.csv": "word,frequency\nexpert,3\nread,2\nthe,1\n",
}


def frequencies(store, **options):
    return dict(row[:2] for row in rows(store.words(**options)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", LISTS)
def test_every_way_of_saving_a_list_gives_its_words(folder, name, encoding):
    Path(name).write_text(LISTS[name], encoding)
    assert read_word_file(name, "stopwords") == ["expert", "read", "the"]


def test_entries_that_look_like_syntax_stay_entries(folder):
    entries = ["word", "#tag", "c#", "oil|gas", ",", '"', "1,000", "new york"]
    Path("a.txt").write_text("\n".join([*entries, '"a, b # c"']))
    assert read_word_file("a.txt", "hide") == [*entries, "a, b # c"]
    assert typed_entries('"1,000",100,200, ;,oil | gas', "hide") == [
        "1,000",
        "100",
        "200",
        ";",
        "oil | gas",
    ]
    assert typed_entries(LISTS["snowball.txt"], "hide") == ["expert", "read", "the"]


@pytest.mark.parametrize("text", ["word,count\n;,3\n;-),2\nthe,1\n", 'word\n;\n";-)"\nthe\n'])
def test_a_word_of_a_table_may_hold_another_separator(folder, text):
    Path("a.csv").write_text(text)
    assert read_word_file("a.csv", "hide") == [";", ";-)", "the"]


def test_every_option_reads_its_file_in_the_same_way(folder):
    Path("a.txt").write_text(LISTS["r.txt"])
    Path("p.txt").write_text("# phrases\nexpert read, came to")
    Path("s.txt").write_text("# synonyms\npost: mail, e | for now")
    store, listed = built(TEXTS), {"expert", "read", "the"}
    others = frequencies(store).keys() - listed
    for option, shown in [
        ("stopwords", others),
        ("hide", others),
        ("vocabulary", listed),
        ("words_file", listed),
    ]:
        assert frequencies(store, **{option: "a.txt"}).keys() == shown
    found = frequencies(store, phrases="p.txt", synonyms="s.txt")
    assert (found["expert read"], found["came to"], found["post"]) == (1, 1, 7)


@pytest.mark.parametrize(
    ("option", "name", "text", "message"),
    [
        ("stopwords", "a.csv", "Begriff\nthe", "'Begriff', is read as part of the list"),
        ("stopwords", "a.txt", "expert read the", "only where those words stand in a row"),
        ("stopwords", "a.txt", "expert|read|the", "no wildcards or alternatives"),
        ("stopwords", "a.txt", "the 2\nread 1", "only where those words stand in a row"),
        ("stopwords", "a.txt", "# nothing", "lists no words"),
        ("phrases", "a.txt", "expert, read the", "no effect on 'expert'"),
    ],
)
def test_a_doubtful_list_is_mentioned(folder, option, name, text, message):
    Path(name).write_text(text)
    with pytest.warns(coocdb.Notice, match=message):
        built(TEXTS).words(**{option: name})


@pytest.mark.parametrize("steps", [{}, {"stem": "en"}, {"phrases": ["e mail"]}])
def test_a_stopword_of_several_tokens_takes_out_that_run(steps):
    stopwords = ["E-mail", "Mr.", "#expert"]
    store = built([*TEXTS, {"id": "gone", "text": "e-mail e"}], stopwords=stopwords, **steps)
    store.remove("gone")
    store.compact()
    by_hand = built(["The expert read the. Mail came to Vale, e", "mail by"], **steps)
    assert cells(store.matrix()) == cells(by_hand.matrix())
    assert cells(built(TEXTS).matrix(stopwords=stopwords, **steps)) == cells(by_hand.matrix())
    assert store.check().problems == []


def test_a_stopword_never_stands_for_a_part_of_itself():
    store = built(["we won top-10"], pattern="[a-z]{2,}", stopwords=["won't", "top-10"])
    assert frequencies(store).keys() == {"we", "won", "top"}


def test_a_list_of_terms_refuses_an_entry_of_several():
    store = built(TEXTS)
    with pytest.raises(coocdb.OptionError, match="'e-mail' is the tokens 'e', 'mail'"):
        store.collocates("expert", hide=["e-mail"])
    for attempt in (lambda **o: store.words(**o), lambda **o: built(TEXTS, **o)):
        with pytest.raises(coocdb.OptionError, match="splits 'e-mail' into several"):
            attempt(vocabulary=["e-mail", "the"])
    assert "mr" not in frequencies(store, hide=["Mr.", "x-ray", "e-mail", "e", "mail"])


@pytest.mark.parametrize(
    ("texts", "options", "term"),
    [
        (TEXTS, {"keep_hyphens": True}, "e-mail"),
        (TEXTS, {"phrases": ["e-mail"]}, "e mail"),
        ([["e-mail", "e", "mail", "e-mail"]], {}, "e-mail"),
    ],
)
def test_an_entry_that_is_one_term_applies(texts, options, term):
    assert frequencies(built(texts, vocabulary=["e-mail"], **options)) == {term: 2}
    store = built(texts, **options)
    assert frequencies(store).keys() - frequencies(store, hide=["e-mail"]).keys() == {term}


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
@pytest.mark.parametrize("question", ["words", "keywords"])
def test_a_row_is_the_same_whatever_else_is_listed(question):
    texts = ["climate change and climate change now", "change changes now", "a change", "climate"]
    store = built([{"text": text, "n": n} for n, text in enumerate(texts)])
    listed = ["climate change", "change", "chang*", "unseen", "change now", "now|climate"]

    def ask(words, **more):
        table = getattr(store, question)(words=words, where="n < 2", resamples=19, **more)
        return rows(table.drop_columns(["q"] * (question == "keywords")))

    together, alone = ask(listed), [row for word in listed for row in ask([word])]
    assert together == alone if question == "words" else sorted(together) == sorted(alone)
    assert ask(listed, limit=3) == together[:3]
    assert {row[0]: row[1] for row in together}["change"] == 3


GOVERNING = ["The government governs a government.", "A governmental university."] * 2


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_word_of_the_text_finds_its_own_stem(is_stored):
    store, asked = (
        (built(GOVERNING, stem="en"), {}) if is_stored else (built(GOVERNING), {"stem": "en"})
    )
    with pytest.warns(coocdb.Notice, match="counted as the term 'govern'.*'=government'"):
        lines = store.kwic("Government", totals=True, **asked)
    assert (len(lines), lines.schema.metadata[b"term"]) == (6, b"govern")
    assert store.kwic("=government", **asked)["word"].to_pylist() == ["governmental"] * 2
    assert len(store.kwic("universiti", **asked)) == 2  # a stem that is no word of the text
    listed = frequencies(store, words=["government", "=government"], **asked)
    assert listed == {"govern": 6, "government": 2}
    assert "govern" in frequencies(store, hide=["=government"], **asked)
    assert frequencies(store, vocabulary=["=government"], **asked) == {"government": 2}
    with pytest.raises(coocdb.UnknownWordError, match="exactly"):
        store.kwic("=governs", **asked)


def test_terms_that_an_analysis_picks_are_not_stemmed_again():
    store = built(GOVERNING * 5, stem="en")
    terms = column(store, "SELECT word FROM vocabulary WHERE word NOT IN ('a', 'the')")
    assert set(terms) == {"govern", "government", "universiti"}
    assert store.plot("heatmap") and len(store.topics(1, topic_words=2))
    store.embed(dimensions=2, min_count=1)
    assert "government" in store.similar("government")["word"].to_pylist()
    assert "govern" in store.similar("=government")["word"].to_pylist()


def test_the_concordance_names_its_term(cli):
    built(GOVERNING, "s.duckdb", stem="en").close()
    assert "6 hits of the term 'govern' in 2 documents" in "".join(cli("kwic s.duckdb governs")[1:])
