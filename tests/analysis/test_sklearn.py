"""`DocumentVectors` as scikit-learn's users work with it."""

import json
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import coocdb
from coocdb.sklearn import DocumentVectors

SAMPLE = Path(__file__).parents[2] / "docs" / "sample" / "news.jsonl"
NEWS = [json.loads(line) for line in SAMPLE.read_text("utf-8").splitlines()]
TEXTS, SECTIONS = [each["text"] for each in NEWS], [each["section"] for each in NEWS]


@pytest.fixture(scope="module")
def fitted():
    return DocumentVectors(20, stem="en", stopwords="en").fit(TEXTS)


def test_its_cosines_are_those_that_related_blends_with_tfidf():
    texts, query = [text.lower().replace(",", "").replace(".", "") for text in TEXTS], "wind power"
    store = coocdb.open(tokenizer="whitespace")
    store.add([{"id": place, "text": text} for place, text in enumerate(texts)])
    store.embed(20)
    found = Counter(word for text in texts for word in set(text.split()))

    def tfidf(text):
        counts = Counter(text.split())
        idf = {word: np.log((len(texts) + 1) / found[word]) for word in counts}
        weights = {word: (1 + np.log(count)) * idf[word] for word, count in counts.items()}
        return {word: each / np.linalg.norm([*weights.values()]) for word, each in weights.items()}

    vectors = DocumentVectors(20, tokenizer="whitespace").fit(texts).transform([*texts, query])
    for row in store.related(text=query).to_pylist():
        place = int(row["id"])
        shared = sum(w * tfidf(texts[place]).get(word, 0) for word, w in tfidf(query).items())
        blend = 2 / 3 * vectors[place] @ vectors[-1] + shared / 3
        assert row["similarity"] == pytest.approx(blend, abs=1e-4)


def test_a_texts_vector_does_not_depend_on_what_else_is_transformed(fitted):
    before = pickle.dumps(fitted)
    alone = fitted.transform(["Solar powered homes"])
    mixed = fitted.transform(["", "qzx wheat qzx", "solar power home", "qzx", "solar power home"])
    assert np.allclose(mixed[[2, 4]], alone) and np.linalg.norm(alone) == pytest.approx(1)
    assert not mixed[[0, 3]].any() and not fitted.transform(["", "the"]).any()
    assert fitted.transform([]).shape == (0, 20)
    assert pickle.dumps(fitted) == before


def test_it_pickles_without_its_texts_or_the_files_of_its_word_lists(tmp_path):
    (tmp_path / "stop.txt").write_text("oil\n")
    original = DocumentVectors(5, stopwords=tmp_path / "stop.txt").fit(TEXTS)
    (tmp_path / "stop.txt").unlink()
    saved = pickle.dumps(original)
    assert TEXTS[0][:20].encode() not in saved
    vectors = pickle.loads(saved).transform(["oil", *TEXTS[:3]])
    assert not vectors[0].any() and np.array_equal(vectors[1:], original.transform(TEXTS[:3]))


def test_it_works_in_a_pipeline_with_grid_search():
    pipeline = make_pipeline(DocumentVectors(stopwords="en"), LogisticRegression())
    grid = {"documentvectors__dimensions": [1, 20], "documentvectors__window": [8]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(pd.Series(TEXTS), SECTIONS)
    best = search.best_estimator_[0]
    assert clone(best).get_params() == {"dimensions": 20, "stopwords": "en", "window": 8}
    assert best.vectors_.settings["counting"]["window"] == 8
    assert search.best_score_ > 0.7 and pipeline[0].get_params().keys() == {
        "dimensions",
        "stopwords",
    }


def test_it_names_its_features_and_takes_token_lists():
    transformer = DocumentVectors(2).set_output(transform="pandas")
    frame = transformer.fit_transform([text.split() for text in TEXTS])
    assert frame.shape == (240, 2) and [*frame] == ["documentvectors0", "documentvectors1"]
    assert repr(DocumentVectors(2, window=3)) == "DocumentVectors(dimensions=2, window=3)"


@pytest.mark.parametrize("bad", ["one text", ["a", None], pd.DataFrame({"text": ["a"]}), [{}]])
def test_what_is_not_a_list_of_texts_is_refused(fitted, bad):
    with pytest.raises(coocdb.OptionError, match="must be a"):
        fitted.transform(bad)


def test_wrong_use_is_named():
    with pytest.raises(NotFittedError):
        DocumentVectors().transform(["oil"])
    with pytest.raises(coocdb.OptionError, match="Did you mean 'window'"):
        DocumentVectors(windw=2).fit(TEXTS)
