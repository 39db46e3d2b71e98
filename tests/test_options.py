"""An option has an effect or is refused, and a message spells it as the user does."""

import pytest

import coocdb
from coocdb.errors import with_keywords

DOCUMENTS = [{"text": text, "year": n} for n, text in enumerate(["oil and gas", "oil gas coal"])]


@pytest.fixture(scope="module")
def store():
    store = coocdb.open()
    store.add(DOCUMENTS)
    return store


@pytest.mark.parametrize(
    ("method", "arguments", "needed", "idle"),
    [
        ("collocates", ["oil"], {}, {"order": "word"}),
        ("pairs", [], {}, {"rank_by": "tfidf"}),
        ("info", [], {}, {"close_gaps": True}),
        ("collocates", ["oil"], {}, {"keep_gaps": True}),
        ("matrix", [], {"min_count": 2}, {"keep_gaps": True}),
        ("kwic", ["oil"], {}, {"words": ["oil"]}),
        ("kwic", ["oil"], {}, {"window": 2}),
        ("kwic", ["oil"], {"near": "gas"}, {"weighting": "linear"}),
        ("trend", ["oil", "gas"], {"group_by": "year"}, {"min_count": 2}),
        ("matrix", [], {"rows": "documents"}, {"window": 2}),
        ("similar", ["oil"], {"max_words": 2}, {"close_gaps": True}),
        ("topics", [], {}, {"contexts": "all"}),
        ("plot", ["heatmap"], {"max_words": 2}, {"limit": 3}),
        ("remove", [], {"where": "false"}, {"missing_ok": True}),
    ],
)
def test_an_option_without_effect_is_refused(store, method, arguments, needed, idle):
    with pytest.raises(coocdb.OptionError, match=f"`{next(iter(idle))}` has no effect.*: "):
        getattr(store, method)(*arguments, **needed, **idle)


def test_selected_words_shape_kwic_once_gaps_are_closed(store):
    near = {"near": "gas", "window": 1}
    assert len(store.kwic("oil", **near)) == 1
    assert len(store.kwic("oil", **near, min_count=2, close_gaps=True)) == 2


def test_python_names_the_keyword_and_the_command_line_the_flag(cli):
    with coocdb.open("s.duckdb") as store:
        store.add(DOCUMENTS)
        with pytest.raises(coocdb.OptionError, match=r"^`min_count` must be at least 0"):
            store.pairs(min_count=-1)
        with pytest.warns(coocdb.Notice, match=r"^`words`: '--min-count' not among"):
            store.matrix(words=["--min-count"])
    assert "--min-count must be" in cli("pairs s.duckdb --min-count -1", status=2).err
    assert "--words: 'x' not among" in cli("matrix s.duckdb --words x").err
    assert "--order has no effect" in cli("kwic s.duckdb oil --order word", status=2).err


@pytest.mark.parametrize(
    "text",
    [
        repr("it's --by x"),
        repr("both ' and \" --by x"),
        repr("a --by b"),
        "notes --split 2.txt:3: cannot be read",
        "data/--split is empty",
        "there is no folder notes --old copy",
        "--missing cannot be read",
        "failed\nLINE 1: SELECT 1 + --by one",
    ],
)
def test_users_text_in_a_message_is_kept(text):
    assert with_keywords(text) == text


def test_flags_beside_users_text_are_spelled_as_keywords():
    message = "a --b.csv:2: the file's id '--x' is stored (--skip-bad). Use --id-prefix."
    assert with_keywords(message).endswith("id '--x' is stored (`skip_bad`). Use `id_prefix`.")


def test_a_choice_is_spelled_with_its_keyword(store):
    with pytest.raises(coocdb.OptionError, match=r"^`smoothing` and `shift` .*`values='ppmi'`$"):
        store.matrix(shift=2)


def test_a_repeated_flag_adds_to_a_list_and_replaces_no_value(cli, store):
    store.compact("s.duckdb")
    assert cli("matrix s.duckdb --words oil --words coal,gas --format csv").out.startswith(
        "word,oil,coal,gas"
    )
    refused = cli("remove s.duckdb --where 'year = 0' --where 'length > 1'", status=2)
    assert "--where takes one value" in refused.err
    assert cli("sql s.duckdb 'SELECT count(*) FROM documents' --limit 1 --limit 1").out[-2] == "2"


def test_the_repr_of_an_error_names_the_keyword():
    with pytest.raises(coocdb.OptionError) as caught:
        coocdb.open().pairs(min_count=-1)
    assert repr(caught.value).startswith("OptionError('`min_count` must be")


def test_help_groups_the_commands_and_puts_own_options_first(cli):
    shown = cli("--help").out
    places = [shown.index(each) for each in ("Build and", " merge ", "Query and", " kwic ")]
    assert places == sorted(places)
    shown = cli("collocates --help").out
    places = [shown.index(each) for each in ("--by", "--format", "--min-count", "--window")]
    assert places == sorted(places) and "--order" not in shown
