import math
import random
from itertools import combinations, permutations
from statistics import fmean

import pytest
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from news_sample import news, store_of

import coocdb
from coocdb.cli import run
from coocdb.storage.tables import documents as stored

WORDS = [f"w{n}" for n in range(200)]
TOPICS = [WORDS[:5], WORDS[8:2:-1], ["w1", "w40"], WORDS[30:40]]
WIDTHS = {"npmi": 10, "c_v": 110, "umass": math.inf}


def by_definition(documents, topics, measure, width=None):
    width = width or WIDTHS[measure]
    windows = []
    for tokens in documents:
        size = min(width, len(tokens))
        windows += [set(tokens[at : at + size]) for at in range(len(tokens) - size + 1)]

    def share(*words):
        return sum(window.issuperset(words) for window in windows) / len(windows)

    def npmi(a, b):
        both = share(a, b) + 1e-12
        return math.log(both / share(a) / share(b)) / -math.log(both)

    def score(topic):
        if measure == "npmi":
            return fmean(npmi(a, b) for a, b in permutations(topic, 2))
        if measure == "umass":
            return fmean(
                math.log((share(a, b) + 1e-12) / share(a)) for a, b in combinations(topic, 2)
            )
        vectors = [[npmi(a, b) for b in topic] for a in topic]
        whole = [sum(column) for column in zip(*vectors, strict=True)]
        return fmean(
            sum(x * y for x, y in zip(v, whole, strict=True)) / math.hypot(*v) / math.hypot(*whole)
            for v in vectors
        )

    return pytest.approx([score(topic) for topic in topics], abs=1e-9)


def scores(store, topics=TOPICS, **options):
    return store.coherence(topics, **options)["coherence"].to_pylist()


def repetitive(seed):
    choices, weights = random.Random(seed), [1 / rank for rank in range(1, 201)]
    lengths = [0, 1, 9, 10, 11, 109, 110, 111, 400]
    return [WORDS, *(choices.choices(WORDS, weights, k=length) for length in lengths)]


@pytest.mark.parametrize("measure", WIDTHS)
@pytest.mark.parametrize(("seed", "batch"), [(0, stored.BATCH_TOKENS), (1, 50)])
def test_each_measure_is_its_definition(measure, seed, batch, monkeypatch):
    store = store_of(documents := repetitive(seed))
    monkeypatch.setattr(stored, "BATCH_TOKENS", batch)
    assert scores(store, measure=measure) == by_definition(documents, TOPICS, measure)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("npmi", "c_npmi"), ("c_v", "c_v"), ("umass", "u_mass")]
)
def test_gensim_agrees_where_no_word_repeats(ours, theirs):
    choices = random.Random(0)
    texts = [choices.sample(WORDS, length) for length in (200, 0, 3, 10, 60, 110, 150, 180)]
    model = CoherenceModel(
        topics=TOPICS, texts=texts, dictionary=Dictionary(texts), coherence=theirs, processes=1
    )
    assert scores(store_of(texts), measure=ours) == pytest.approx(model.get_coherence_per_topic())


def test_the_call_shapes_the_windows_and_the_index_only_takes_words_out():
    documents, stopwords = repetitive(2), WORDS[10:30]
    store = store_of(documents, stopwords=stopwords, window=2, direction="left")
    kept = [[word for word in tokens if word not in stopwords] for tokens in documents]
    assert scores(store) == by_definition(kept, TOPICS, "npmi")
    assert scores(store, window=3, measure="umass") == by_definition(kept, TOPICS, "umass", 3)
    assert scores(store, context="document") == by_definition(kept, TOPICS, "npmi", math.inf)
    assert scores(store, keep_gaps=True) == by_definition(documents, TOPICS, "npmi")
    assert scores(store_of(documents, context="document")) == by_definition(
        documents, TOPICS, "npmi"
    )


def test_sentences_slices_and_removals():
    rows = {"a": "Oil and gas rose. Gas fell. Oil sank.", "b": "Oil and gas.", "c": "Gas rose."}
    store = store_of([{"id": id, "text": text} for id, text in rows.items()])
    sentences = [["oil", "and", "gas", "rose"], ["gas", "fell"], ["oil", "sank"], ["gas", "rose"]]
    topics = [["oil", "gas", "rose"]]
    expected = by_definition(sentences, topics, "npmi", 3)
    assert scores(store, topics, boundary="sentence", window=3, where="id <> 'b'") == expected
    store.remove("b")
    assert scores(store, topics, context="sentence") == by_definition(sentences, topics, "npmi")


def test_words_are_folded_and_absent_ones_left_out_with_a_warning():
    with pytest.warns(coocdb.Notice, match="'nosuch', 'other' not among"):
        rows = news().coherence([["Oil", "nosuch", "GAS", "oil"], ["oil", "other"]]).to_pylist()
    assert rows == [
        {"topic": 1, "words": ["oil", "gas"], "coherence": scores(news(), [["oil", "gas"]])[0]},
        {"topic": 2, "words": ["oil"], "coherence": None},
    ]
    with pytest.warns(coocdb.Notice):
        assert scores(coocdb.open(), [["oil", "gas"]]) == [None]
    assert scores(news(), []) == []


@pytest.mark.parametrize(
    "text",
    [
        "oil gas 1,000\n7 8",
        "\ufeffoil  gas 1,000 \r\n\r\n7,8\r\n",
        'oil,gas,"1,000"\n,,\n7,8,\n',
        "oil; gas; 1,000\n7\t8\n",
    ],
)
def test_a_file_is_read_as_people_save_it(tmp_path, text):
    topics = [["oil", "gas", "1,000"], ["7", "8"]]
    (path := tmp_path / "topics.txt").write_bytes(text.encode())
    assert store_of(topics).coherence(path)["words"].to_pylist() == topics


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"oil gas\ncoal\n", "line 2: one word is no topic"),
        pytest.param(b"oil " * 4000, "5,000,000 is the most", id="huge"),
        (b"\n", "holds no topics"),
        ("oil café".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, data, message):
    (path := tmp_path / "topics.txt").write_bytes(data)
    with pytest.raises(coocdb.Error, match=message):
        news().coherence(path)


def test_one_flat_list_is_refused():
    with pytest.raises(coocdb.OptionError, match="list of lists"):
        news().coherence(["oil", "gas"])


def test_the_command(tmp_path, capfd):
    store_of([["soil carbon", "drought"], ["rain"]], path := str(tmp_path / "s.duckdb")).close()
    (file := tmp_path / "topics.txt").write_text("soil carbon, drought\n")
    assert run(["coherence", path, str(file), "--format", "tsv"]) == 0
    assert float(capfd.readouterr().out.split()[-1]) == pytest.approx(1)


@pytest.mark.parametrize("measure", ["npmi", "c_v"])
def test_words_that_are_everywhere_are_neither_the_best_topic_nor_the_worst(measure):
    store = store_of(["the of owl bee", "of the cow"])
    assert scores(store, [["the", "of"]], measure=measure) == [0]
