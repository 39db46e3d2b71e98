import csv
import io
import json
from dataclasses import replace
from urllib.parse import unquote

import duckdb
import networkx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
from gensim.corpora import MmCorpus
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st
from systems import IS_WINDOWS

import coocdb
from coocdb import Matrix, Vectors
from coocdb.errors import Notice
from coocdb.exports.escaping import WHITESPACE, escape_words, guard_formulas
from coocdb.exports.matrices import write_matrix
from coocdb.matrices.blocks import split_rows

pytestmark = pytest.mark.filterwarnings("ignore::coocdb.errors.Notice")

WORDS = [
    *("sea lion", "sea_lion", "sea%20lion", "50%", 'say "hi"', "a,b", "<b>&amp;", "=1+1", "'tis"),
    *("two\nlines", "cr\rlf", "tab\tbed", " ", "bell\a", "<unk>", "null", "007", "ठंडा"),
    *("é" * 2000, "é" * 2001),
]
MATRIX_FORMATS = [".npz", ".mtx", ".parquet", ".csv", ".tsv", ".graphml", ".bin"]


@pytest.fixture(params=[1, 1 / 3], ids=["whole", "weighted"])
def matrix(request):
    dense = np.random.default_rng(0).poisson(0.7, (len(WORDS), len(WORDS) - 2)) * request.param
    dense[0, 0], dense[3] = 10**12, 0
    return Matrix(dense, WORDS, WORDS[:1:-1], {"values": "count"}, None, np.arange(len(WORDS)))


@pytest.fixture
def vectors():
    array = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)
    return Vectors(array, WORDS, [5, 4, 3, 2, 1], {"exponent": 1})


def cells_of(matrix):
    cells = matrix.csr.todok().items()
    return {(matrix.words[i], matrix.contexts[j]): value for (i, j), value in cells}


def written(matrix, path):
    """Saved from several blocks, as an export does."""
    write_matrix(replace(matrix.stream(), blocks=split_rows(matrix.csr, 40)), path)
    return path


@pytest.mark.parametrize(
    ("name", "read"), [("m.npz", scipy.sparse.load_npz), ("m.mtx", scipy.io.mmread)]
)
def test_scipy_reads_matrices(matrix, tmp_path, name, read):
    assert (read(written(matrix, tmp_path / name)).toarray() == matrix.csr.toarray()).all()
    labels = json.loads((tmp_path / f"{name}.labels.json").read_bytes())
    assert labels == {"words": WORDS, "contexts": matrix.contexts, "settings": matrix.settings}


def test_gensim_reads_matrix_market(matrix, tmp_path):
    rows = MmCorpus(str(written(matrix, tmp_path / "m.mtx")))
    cells = {(WORDS[i], matrix.contexts[j]): v for i, row in enumerate(rows) for j, v in row}
    assert cells == cells_of(matrix)


@pytest.mark.parametrize("name", ["m.parquet", "m.csv", "m.tsv"])
def test_pandas_reads_tables(matrix, tmp_path, name):
    path = written(matrix, tmp_path / name)
    if name == "m.parquet":
        frame = pd.read_parquet(path)
    else:
        separator = "," if name == "m.csv" else "\t"
        frame = pd.read_csv(path, sep=separator, na_filter=False)
    guarded = {} if name == "m.parquet" else {"=1+1": "'=1+1", "'tis": "''tis"}
    assert list(frame.columns) == ["word", "context", "value"]
    cells = {(guarded.get(a, a), guarded.get(b, b)): v for (a, b), v in cells_of(matrix).items()}
    found = {(a, b): value for a, b, value in frame.itertuples(index=False)}
    assert found == pytest.approx(cells, rel=1e-15)


def test_networkx_reads_graphml(matrix, tmp_path):
    graph = networkx.read_graphml(written(matrix, tmp_path / "m.graphml"))
    assert [unquote(label) for _, label in graph.nodes(data="label")] == WORDS
    assert graph.nodes["a,b"]["frequency"] == WORDS.index("a,b")
    edges = {(unquote(a), unquote(b)): weight for a, b, weight in graph.edges(data="weight")}
    assert edges == cells_of(matrix)


def test_a_symmetric_graph_is_undirected_and_documents_are_not_words(tmp_path):
    Matrix([[2, 1], [1, 0]], list("ab")).save(path := tmp_path / "m.graphml")
    graph = networkx.read_graphml(path)
    assert type(graph) is networkx.Graph
    assert list(graph.edges(data="weight")) == [("a", "a", 2), ("a", "b", 1)]
    Matrix([[3]], ["1"], ["1"], {"rows": "documents"}).save(path)
    assert list(networkx.read_graphml(path).edges) == [("document:1", "word:1")]


def test_glove_records_point_at_vocabulary_lines(matrix, tmp_path):
    records = np.fromfile(written(matrix, tmp_path / "m.bin"), "<i4,<i4,<f8").tolist()
    assert {(WORDS[a - 1], WORDS[b - 1]): count for a, b, count in records} == cells_of(matrix)
    pieces = (tmp_path / "m.vocab.txt").read_bytes().split()
    words = pieces[::2]
    assert list(map(int, pieces[1::2])) == list(range(len(WORDS)))
    assert [unquote(word) for word in words[:-2]] == WORDS[:-2]
    assert len(set(words)) == len(WORDS)
    assert max(map(len, words)) < 1000
    assert b"<unk>" not in words
    with pytest.raises(coocdb.Error, match="not ppmi"):
        matrix.ppmi().save(tmp_path / "ppmi.bin")


@pytest.mark.parametrize("extension", MATRIX_FORMATS)
@pytest.mark.parametrize("words", [[], ["solo"]])
def test_a_matrix_without_cells_is_written(tmp_path, extension, words):
    Matrix(np.zeros((len(words), len(words))), words).save(tmp_path / f"m{extension}")
    assert (tmp_path / f"m{extension}").exists()


def test_a_loaded_matrix_keeps_its_margins(tmp_path):
    with coocdb.open() as store:
        store.add(["Oil prices rose and oil output fell", "gas prices fell"])
        store.export(path := tmp_path / "m.npz", max_words=3)
        expected = store.matrix(max_words=3, values="ppmi", smoothing=0.75)
    (tmp_path / "m.npz.labels.json").unlink()
    loaded = coocdb.load(path)
    assert cells_of(loaded.ppmi(0.75)) == cells_of(expected) != {}
    assert loaded["OIL", "prices"] == 2
    assert list(loaded.frequencies) == [2, 2, 2]


@pytest.mark.parametrize("name", ["v.vec", "v.bin"])
def test_gensim_finds_the_same_neighbours(vectors, tmp_path, name):
    with pytest.warns(Notice, match="'sea lion' is written 'sea%20lion'"):
        vectors.save(tmp_path / name)
    loaded = KeyedVectors.load_word2vec_format(tmp_path / name, binary=name == "v.bin")
    assert list(map(unquote, loaded.index_to_key)) == WORDS
    assert (loaded.vectors == vectors.array).all()
    words, scores = zip(*loaded.most_similar(["50%", "007"], ["null"]), strict=True)
    ours = vectors.similar("50%", "007", minus="null", limit=10)
    assert ours["word"].to_pylist() == list(map(unquote, words))
    assert ours["similarity"].to_pylist() == pytest.approx(scores, abs=1e-6)


def test_other_vector_formats(vectors, tmp_path):
    for name in ("v.npz", "v.parquet", "v.tsv"):
        vectors.save(tmp_path / name)
    with np.load(tmp_path / "v.npz") as members:
        assert members["words"].tolist() == WORDS
    loaded, frame = coocdb.load(tmp_path / "v.npz"), pd.read_parquet(tmp_path / "v.parquet")
    assert loaded.words == list(frame["word"]) == WORDS
    assert (list(loaded.singular_values), loaded.settings) == ([5, 4, 3, 2, 1], vectors.settings)
    projected = np.loadtxt(tmp_path / "v.tsv", np.float32, delimiter="\t")
    for array in (loaded.array, np.stack(frame["vector"]), projected):
        assert (array == vectors.array).all()
    lines = (tmp_path / "v.metadata.tsv").read_text(encoding="utf-8").splitlines()
    assert [unquote(line.strip()) for line in lines] == WORDS


@settings(derandomize=True, deadline=None)
@given(st.text("% 20Fa\n\u2028", min_size=1))
def test_escaping_can_be_undone(word):
    (escaped,) = escape_words([word], WHITESPACE, "file")
    assert escaped.split() == [escaped]
    assert unquote(escaped) == word


def test_formulas_are_guarded_and_numbers_are_not():
    risky, safe = ["=A1", "+x", "-1+2", "@a", "\t1", " =1", "'"], ["-5", "a=b", "", None]
    column, count = guard_formulas(pa.chunked_array([risky, safe]), ",")
    assert column.to_pylist() == [f"'{cell}" for cell in risky] + safe
    assert count == len(risky)


@pytest.mark.parametrize("name", ["m.csv", "m.tsv", "v.tsv"])
def test_no_delimiter_that_a_spreadsheet_expects_reveals_a_formula(tmp_path, name):
    words = ["=1+1", "nice;=2+2;", "a,+b", "a\t@b", "a\n-b", 'a;"=b"', "a;=b", "a;'=b"]
    store = coocdb.open()
    store.add([words])
    with pytest.warns(coocdb.Notice):
        (store.matrix().svd(2) if name == "v.tsv" else store.matrix()).save(tmp_path / name)
    text = (tmp_path / name.replace("v.", "v.metadata.")).read_text("utf-8")
    for delimiter in ",;\t":
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    rows = csv.reader(io.StringIO(text), delimiter="," if name == "m.csv" else "\t")
    assert len({row[0] for row in rows} - {"word"}) == len(words)


@pytest.mark.parametrize("extension", MATRIX_FORMATS)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, extension):
    def blocks():
        yield from [scipy.sparse.csr_array(np.ones((1, 9)))] * 8
        raise KeyboardInterrupt

    (path := tmp_path / f"m{extension}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_matrix(replace(Matrix(np.eye(9), WORDS[:9]).stream(), blocks=blocks()), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("m.xyz", "end it with one of"),
        ("missing/m.npz", "no folder"),
        ("folder.npz", "is a folder"),
        ("store.bin", "DuckDB database"),
        ("x" * 300 + ".npz", "cannot write" if IS_WINDOWS else "too long"),  # the system's words
    ],
)
def test_bad_paths_are_refused(tmp_path, name, message):
    (tmp_path / "folder.npz").mkdir()
    duckdb.connect(tmp_path / "store.bin").close()
    for each in (Matrix([[1]], "a"), Vectors([[1]], "a")):
        with pytest.raises(coocdb.Error, match=message):
            each.save(tmp_path / name)


def test_load_refuses_other_files(tmp_path):
    Matrix(np.eye(2), list("ab")).save(tmp_path / "good.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:200])
    with np.load(tmp_path / "good.npz") as good:
        np.savez(tmp_path / "indices.npz", **{**good, "indices": np.array([0, 9])})
        np.savez(tmp_path / "pickled.npz", **{**good, "data": np.array([1, None])})
    np.savez(tmp_path / "foreign.npz", x=[1])
    for name in ("missing", "cut", "indices", "pickled", "foreign"):
        with pytest.raises(coocdb.Error, match=f"cannot read .*{name}"):
            coocdb.load(tmp_path / f"{name}.npz")
