import math

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial import distance
from sklearn.feature_extraction.text import TfidfTransformer

import coocdb
from coocdb import Matrix, Vectors
from coocdb.matrices.blocks import join_rows, split_rows
from coocdb.matrices.stream import Margins, MatrixStream
from coocdb.matrices.weighting import as_ppmi

WORDS = [f"w{n}" for n in range(12)]


@pytest.fixture
def counts():
    dense = np.random.default_rng(1).poisson(0.9, (12, 9))
    dense[4] = dense[11] = dense[:, 2] = 0
    return dense


def labelled(dense, **more):
    return Matrix(dense, WORDS[: len(dense)], WORDS[: dense.shape[1]], **more)


def naive_ppmi(dense, smoothing, shift):
    rows, columns, total = dense.sum(1), dense.sum(0) ** smoothing, dense.sum()
    columns = columns * total / columns.sum()
    result = np.zeros(dense.shape)
    for i, j in zip(*dense.nonzero(), strict=True):
        result[i, j] = max(0, math.log2(dense[i, j] * total / rows[i] / columns[j] / shift))
    return result


@pytest.mark.parametrize(("smoothing", "shift"), [(1, 1), (0.75, 1), (0.5, 2), (0, 0.5)])
def test_ppmi_follows_its_formula(counts, smoothing, shift):
    counts[0, 2] = 1
    result = labelled(counts).ppmi(smoothing, shift)
    assert np.allclose(result.csr.toarray(), naive_ppmi(counts, smoothing, shift))
    assert result.csr.data.all()
    assert result.settings["values"] == "ppmi"
    assert result.margins is None


def test_ppmi_of_a_selection_in_blocks_equals_that_of_the_whole(counts):
    margins = Margins(counts.sum(1)[:8] * 1.0, counts.sum(0)[:5] * 1.0, counts.sum(), counts.sum(0))
    blocks = split_rows(csr_array(counts[:8, :5]), 3)
    stream = as_ppmi(MatrixStream(WORDS[:8], WORDS[:5], blocks, margins=margins), 0.75)
    assert np.allclose(
        Matrix.from_stream(stream).csr.toarray(), naive_ppmi(counts, 0.75, 1)[:8, :5]
    )


def test_weighting_leaves_the_counts_alone(counts):
    matrix = labelled(counts)
    assert np.allclose(
        matrix.tfidf().csr.toarray(), TfidfTransformer().fit_transform(counts).toarray()
    )
    assert (matrix.binary().csr.toarray() == (counts > 0)).all()
    matrix.ppmi(shift=2)
    assert (matrix.csr.toarray() == counts).all()


@pytest.mark.parametrize("cells", [1, 7, 1000])
@pytest.mark.parametrize("room", [0, 9, 1000])
def test_blocks_join_to_the_matrix(counts, cells, room):
    joined = join_rows(split_rows(csr_array(counts), cells), counts.shape, room)
    assert (joined.toarray() == counts).all()
    assert joined.indices.dtype == np.int32
    assert joined.has_canonical_format


def test_an_empty_matrix_works():
    empty = Matrix.from_stream(MatrixStream([], [], []))
    for each in (empty, empty.ppmi(0.75), empty.tfidf(), empty.binary()):
        assert each.csr.shape == each.to_pandas().shape == (0, 0)
        assert "0 words" in each._repr_html_()


ORACLES = {
    "cosine": lambda a, b: 1 - distance.cosine(a, b) if a.any() and b.any() else 0,
    "dot": np.dot,
    "euclidean": distance.euclidean,
    "jaccard": lambda a, b: 1 - distance.jaccard(a > 0, b > 0) if a.any() else 0,
}


@pytest.mark.parametrize("metric", ORACLES)
@pytest.mark.parametrize("row", [0, 4])
def test_metrics_agree_with_scipy(counts, metric, row):
    expected = {
        w: ORACLES[metric](counts[row], each) for w, each in zip(WORDS, counts, strict=True)
    }
    del expected[WORDS[row]]
    for rows in [labelled(counts)] + [Vectors(counts, WORDS)] * (metric != "jaccard"):
        pairwise = {word: rows.similarity(WORDS[row], word, metric) for word in expected}
        assert pairwise == pytest.approx(expected)
        found = rows.similar(WORDS[row], metric=metric)
        scores = found["similarity"].to_pylist()
        assert dict(zip(found["word"].to_pylist(), scores, strict=True)) == pytest.approx(expected)
        assert scores == sorted(scores, reverse=metric != "euclidean")
        assert rows.similar(WORDS[row], metric=metric, limit=3) == found[:3]


def test_words_are_found_as_typed_and_then_folded():
    matrix = Matrix([[0, 1], [2, 3]], ["Oil", "oil"], ["gas", "coal"], {"tokens": {}})
    assert (matrix["Oil", "COAL"], matrix["OIL", "coal"]) == (1, 3)
    assert type(matrix["oil", "gas"]) is int
    assert "OIL" in matrix
    assert "gas" not in matrix
    with pytest.raises(coocdb.UnknownWordError, match="Did you mean 'coal'"):
        matrix["oil", "coals"]


@pytest.mark.parametrize("sparse", [False, True])
def test_to_pandas(counts, sparse):
    matrix = labelled(counts).ppmi()
    frame = matrix.to_pandas(sparse)
    assert (list(frame.index), list(frame.columns)) == (matrix.words, matrix.contexts)
    assert (frame.to_numpy(float) == matrix.csr.toarray()).all()


def test_previews_escape_words():
    for each in (Matrix([[1]], ["<b>"]), Vectors([[1.5]], ["<b>"])):
        assert "&lt;b&gt;" in each._repr_html_()
        assert "<b>" not in each._repr_html_()


def test_align_undoes_a_rotation():
    random = np.random.default_rng(0)
    array, (turn, _) = random.normal(size=(12, 4)), np.linalg.qr(random.normal(size=(4, 4)))
    aligned = Vectors(array @ turn, WORDS).align(Vectors(array[9:1:-1], WORDS[9:1:-1]))
    assert np.allclose(aligned.array, array)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m["w0"], "word, context"),
        (lambda m: m.similarity("w0", "w1", "manhattan"), "metric must be"),
        (lambda m: m.similar([]), "at least one word"),
        (lambda m: m.similar(3.5), "must be a string"),
        (lambda m: m.similar("w0", limit=-1), "`limit`"),
        (lambda m: m.ppmi(shift=0), "`shift`"),
        (lambda m: m.ppmi(smoothing=math.nan), "`smoothing`"),
        (lambda m: m.svd(0), "at most 9"),
        (lambda m: m.svd(2, exponent=math.inf), "exponent"),
        (lambda m: m.svd(2).align(m.svd(3)), "2 dimensions"),
        (lambda m: m.svd(1).align(Vectors([[1]], ["x"])), "no word in common"),
        (lambda m: Matrix(-m.csr, m.words, m.contexts).ppmi(), "negative"),
        (lambda m: Matrix(m.csr, m.words), "cannot be labelled"),
        (lambda m: Matrix([[math.nan]], ["a"]), "NaN"),
    ],
)
def test_wrong_calls_are_explained(counts, call, message):
    with pytest.raises(coocdb.Error, match=message):
        call(labelled(counts))
