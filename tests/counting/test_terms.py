"""Tokens become terms as the oracle says, and stay those terms whatever is upgraded."""

import random

import numpy as np
import pytest
from oracle import Counts
from support import (
    assert_index,
    built,
    cells,
    close_to,
    column,
    inflected_corpus,
    random_term_options,
    rows,
    tiny_sizes,
    views,
)

import coocdb
from coocdb.counting.replacements import Replacements, Sequences
from coocdb.text import roots


def terms(documents, **options):
    return dict(rows(built(documents, **options).sql("SELECT word, frequency FROM vocabulary")))


@pytest.mark.parametrize("corpus_seed", range(3))
def test_indexes_and_single_questions_agree_with_the_oracle(corpus_seed):
    documents = inflected_corpus(6 if corpus_seed == 0 else 12, corpus_seed)
    with tiny_sizes(corpus_seed == 0):
        plain, indexed = built(documents), built(documents)
        for seed in range(6 * corpus_seed, 6 * corpus_seed + 6):
            options = random_term_options(seed)
            indexed.add_index("main", replace=True, **options)
            assert_index(indexed, Counts(documents, **options))
            expected = Counts([each for each in documents if each.year != 2001], **options)
            assert cells(plain.matrix(where="year <> 2001", **options)) == close_to(expected.cells)


def test_the_longest_match_wins_from_left_to_right():
    rng = random.Random(0)
    for _ in range(200):
        variants = [tuple(rng.choices(range(3), k=rng.randint(1, 4))) for _ in range(4)]
        waiting = words = tuple(rng.choices(range(rng.randint(1, 4)), k=rng.randint(1, 60)))
        expected = []
        while waiting:
            longest = max((v for v in variants if waiting[: len(v)] == v), key=len, default=None)
            expected.append(10 + variants.index(longest) if longest else waiting[0])
            waiting = waiting[len(longest) if longest else 1 :]
        step = Replacements(Sequences.of(variants), np.arange(10, 14))
        assert step.applied_to(Sequences.of([words])).words.tolist() == expected


def test_a_phrase_ends_with_its_sentence_and_shelters_stopwords():
    texts = ["The Bank of England met. By the bank. Of England, little.", "bank of", "england"]
    found = terms(texts, phrases=["Bank of England"], stopwords=["the", "of", "by"])
    assert found == {"bank of england": 1, "met": 1, "bank": 2, "england": 2, "little": 1}


def test_a_stopword_does_not_take_out_its_stem():
    assert terms(["mine mining"], stem="en", stopwords=["mine"]) == {"mine": 1}
    assert terms(["was owls"], lemmas=True, stopwords=["be"]) == {"owl": 1}


def test_fold_leaves_the_tokens_of_text_alone():
    found = terms(["a -- b", ["A", "--", "B"]], tokenizer="whitespace", fold=True)
    assert found == {"a": 2, "b": 2, "--": 1}


def test_lemmas_are_looked_up_in_the_stores_language():
    assert terms(["Amava, amei e amar"], language="pt", lemmas=True) == {"amar": 3, "e": 1}
    german = {"language": "de", "lemmas": True}
    found = terms(["Reisen, Spiele, Arbeit: wir reisen"], keep_case=True, **german)
    assert found.keys() >= {"Reise", "Spiel", "Arbeit", "reisen"}
    assert terms([["Spiele"]], **german) == {"Spiel": 1}
    for documents, folding in ((["Spiele"], {}), ([["Spiele"]], {"fold": True})):
        with pytest.raises(coocdb.OptionError, match="keep_case"):
            terms(documents, **german, **folding)
    with pytest.raises(coocdb.Error, match="no dictionary"):
        terms(["家"], language="ja", lemmas=True)
    supplied = {"tokens": ["見た", "家"], "lemmas": ["見る", None]}
    assert terms([supplied], language="ja", lemmas=True) == {"見る": 1, "家": 1}


def test_lists_come_from_files_and_outlive_them(cli, tmp_path):
    (tmp_path / "a.txt").write_text("The U.S. and the United States on COVID-19 in New York")
    (tmp_path / "p.lst").write_bytes("\ufeffNew  York\r\n\r\ncovid-19\r\n".encode())
    (tmp_path / "s.lst").write_text("USA: U.S., united states ,\n\nvirus:covid-19\n")
    cli("add s.duckdb a.txt --phrases p.lst --synonyms s.lst --stopwords en")
    (tmp_path / "p.lst").unlink()
    with coocdb.open("s.duckdb") as store:
        store.add(["new york"])
        assert rows(store.sql("SELECT word, frequency FROM vocabulary")) == [
            ("new york", 2),
            ("usa", 2),
            ("virus", 1),
        ]
        assert "york" in column(store, "SELECT word FROM tokens")
        assert "--phrases (2 listed)" in store.indexes()["options"][0].as_py()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stem": "xx"}, "names no stemmer"),
        ({"stem": "en", "lemmas": True}, "give one"),
        ({"phrases": ["a b"], "tags": "NOUN"}, "single tokens"),
        ({"phrases": ["a b"], "context": "dependency"}, "single tokens"),
        ({"synonyms": {"x": ["a b"]}, "context": "dependency"}, "'a b'"),
        ({"synonyms": {"x": ["owl"], "y": ["owls"]}, "stem": "en"}, "'owls' under 'y'.*'x'"),
        ({"synonyms": ["owl"]}, "a dict"),
        ({"synonyms": "absent.txt"}, "cannot read"),
        ({"relations": "amod"}, "dependency"),
        ({"context": "dependency", "window": 2}, "shapes a window"),
        ({"context": "dependency", "relations": "obj"}, "There are: .*'amod'"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(coocdb.Error, match=message):
        built(inflected_corpus(0)).add_index("other", **options)


@pytest.mark.parametrize("step", [{"stem": "en"}, {"lemmas": True}])
def test_an_upgrade_leaves_removals_and_merges_exact(step, monkeypatch):
    options = {**step, "phrases": ["barn owls"], "synonyms": {"insects": ["bees"]}}
    first, second = {"id": "a", "text": "owls like cows"}, {"id": "b", "text": "barn owls, bees"}
    store, expected = built([first], **options), views(built([second], **options))
    store.remove("a")
    store.compact()
    store.add([first])
    for name in ("stems", "lemmas"):
        monkeypatch.setattr(roots, name, lambda words, **_: [word[:2] for word in words])
    store.merge(built([second], **options))
    assert store.check().problems == []
    store.remove("a")
    assert views(store) == expected


def test_compact_leaves_no_trace_of_removed_terms(tmp_path):
    secret = {"id": "b", "tokens": ["Xylophones", "Quixotically"], "lemmas": ["Zyzzyva", None]}
    with built([{"id": "a", "text": "owls"}, secret], tmp_path / "s.duckdb", fold=True) as store:
        store.add_index("stems", fold=True, stem="en")
        store.add_index("lemmas", fold=True, lemmas=True)
        store.remove("b")
        store.compact()
        assert sorted(column(store, "SELECT word FROM _word")) == ["owl", "owls"]
        store.drop_index("stems")
        store.drop_index("lemmas")
        assert column(store, "SELECT word FROM _word") == ["owls"]


@pytest.mark.filterwarnings("ignore::coocdb.Notice")
@pytest.mark.parametrize("main", [{}, {"stem": "en"}])
def test_vectors_are_of_terms_and_go_with_their_last_token(main):
    texts = {
        "a": "companies raised prices",
        "b": "a company lowers prices",
        "c": "rising charities",
    }
    store = built([{"id": id, "text": text} for id, text in texts.items()], **main)
    assert "companies" in store.embed(2, stem="en")
    assert "compani" in store.similar("prices", min_count=2)["word"].to_pylist()
    assert store.related(text="Companies", stem="en")["id"].to_pylist()[-1] == "c"
    store.remove(["a", "c"])
    store.add_index("main", replace=True)
    store.compact()
    assert sorted(store.vectors().words) == ["a", "compani", "lower", "price"]
    assert "charities" not in column(store, "SELECT source FROM _vector_source")
