"""Links between tokens and their heads: from CoNLL-U and from lists, counted and sketched."""

import math
from collections import Counter

import pytest
from oracle import Counts
from support import assert_scores, built, cells, close_to, inflected_corpus, rows

import coocdb

TREEBANK = """\
# newdoc id = a
1-2 Ann's _ _ _ _ _ _ _ _
1 Ann Ann PROPN _ _ 4 nmod:poss _ _
2 's 's PART _ _ 1 case _ _
3 old old ADJ _ _ 4 amod _ _
4 Houses house NOUN _ _ 5 nsubj _ _
5 fell fall VERB _ _ 0 root _ _
5.1 fell fall VERB _ _ _ _ 5:conj _
6 . . PUNCT _ _ 5 punct _ _

1 Older old ADJ _ _ 2 amod _ _
2 geese _ NOUN _ _ 0 root _ _
"""


def treebank(path, text=TREEBANK):
    lines = (line if line[:1] == "#" else line.replace(" ", "\t") for line in text.split("\n"))
    path.write_text("\n".join(lines), "utf-8")
    return path


def test_a_treebank_keeps_forms_lemmas_heads_and_relations(tmp_path):
    store = coocdb.open(context="dependency", lemmas=True, fold=True, direction="right")
    store.add_files(treebank(tmp_path / "t.conllu"))
    assert cells(store.matrix(relations="nmod,amod")) == {
        ("house", "ann"): 1,
        ("house", "old"): 1,
        ("goose", "old"): 1,
    }
    assert [line[1:] for line in rows(store.kwic("house", near="old", width=1))] == [
        ("old ", "Houses", " fell")
    ]
    assert store.kwic("fell")["word"].to_pylist() == ["fell"]  # by the lemma that came with it
    assert store.kwic("old*")["word"].to_pylist() == ["old", "Older"]
    assert store.kwic("old house")["word"].to_pylist() == ["old Houses"]
    with pytest.raises(coocdb.Error, match="single tokens"):
        store.collocates("old house")


def test_a_bad_head_is_named_by_its_line(tmp_path):
    for head in ("9", "3", "x"):
        bad = treebank(tmp_path / "t.conllu", TREEBANK.replace("4 amod", f"{head} amod"))
        with pytest.raises(coocdb.Error, match=r"t.conllu:5: the head"):
            coocdb.open().add_files(bad)


def test_heads_survive_a_bad_line_and_a_missing_blank_one(tmp_path):
    text = TREEBANK.replace("1 Ann Ann PROPN _ _", "1 Ann").replace("\n\n", "\n")
    store = coocdb.open(context="dependency", direction="right", relations="amod,case")
    assert len(store.add_files(treebank(tmp_path / "t.conllu", text), skip_bad=True).bad_rows) == 1
    assert cells(store.matrix()) == {("Houses", "old"): 1, ("geese", "Older"): 1}


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"heads": [0]}, "2 tokens but 1 heads"),
        ({"heads": [1, 1]}, "count from 1"),
        ({"heads": [-1, 0]}, "count from 1"),
        ({"heads": [{}, 0]}, "count from 1"),
        ({"lemmas": ["a", "b", "c"]}, "3 lemmas"),
    ],
)
def test_lists_that_do_not_fit_the_tokens_are_refused(lists, message):
    with pytest.raises(coocdb.Error, match=message):
        built([{"tokens": ["a", "b"], **lists}])


def test_relations_of_another_kind_stay_a_field():
    store = built([{"tokens": ["a", "b"], "relations": ["works_for"], "heads": 2}])
    assert rows(store.sql("SELECT relations, heads FROM documents")) == [(["works_for"], 2)]
    with pytest.raises(coocdb.Error, match="parsed documents"):
        store.sketch("a")


def test_a_treebank_that_was_stored_without_its_syntax_is_not_counted_twice(tmp_path):
    lines = [line.split(" ") for line in TREEBANK.split("\n")]
    bare = [[*x[:2], "_", *x[3:6], "_", "_", *x[8:]] if len(x) == 10 else x for x in lines]
    store, path = coocdb.open(), tmp_path / "t.conllu"
    store.add_files(treebank(path, "\n".join(map(" ".join, bare))))
    before = cells(store.matrix())
    with pytest.warns(coocdb.Notice, match="replace"):
        assert store.add_files(treebank(path)).skipped == 1
    assert store.add_files(path, replace=True).replaced == 1
    assert cells(store.matrix()) == before
    assert store.sketch("old")["context"].to_pylist() == ["Houses"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lemmas": True, "fold": True, "stopwords": ["mine"]},
        {"direction": "left", "tags": ["NOUN"]},
    ],
)
def test_questions_agree_with_the_oracle(options):
    documents = inflected_corpus(40, seed=2)
    expected = Counts(documents, context="dependency", **options)
    store = built(documents)
    found = store.collocates("owl", context="dependency", **options)
    assert len(found) == sum(word == "owl" for word, _ in expected.cells)
    assert_scores(found, expected)
    assert (
        len(store.kwic("owl", near="bee", context="dependency", **options))
        == expected.cells["owl", "bee"]
    )

    links = Counter((r, role, c) for word, c, r, role in expected.links() if word == "owl")
    f1 = Counter(link[:2] for link in links.elements())
    sketch = rows(store.sketch("owl", **options))
    assert {row[:3]: row[3] for row in sketch} == links
    assert {row[:3]: row[4] for row in sketch} == close_to(
        {
            link: 14 + math.log2(2 * count / (f1[link[:2]] + expected.frequency[link[2]]))
            for link, count in links.items()
        }
    )
    visible = [row for row in sketch if row[2] != "owl"]
    firsts = {row[:2]: row for row in reversed(visible)}
    assert set(rows(store.sketch("owl", limit=1, hide=["owl"], **options))) == set(firsts.values())
