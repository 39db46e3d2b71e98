"""`related`, `cluster`, `topics` and `coherence`, against scikit-learn and gensim.

Each line of reuters.jsonl has `id`, `split`, `topics` and `text`. The topics were assigned by staff
of Reuters and Carnegie Group. Each line of speeches.jsonl has `kind`, `year` and `text`.
"""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

import coocdb
from benchmarks.case import Figure, case
from benchmarks.measure import once, timed

NEAREST, TOPICS, TOPIC_WORDS = 10, 20, 10
# The peers run as they come, and with the settings that served them best on Reuters.
TFIDF_SETTINGS = {
    "default": {},
    "tuned": {"sublinear_tf": True, "stop_words": "english", "min_df": 2},
}


def tfidf_and_lsa(texts) -> Iterator[tuple]:
    """Yield the name of each setting, with the texts' TF-IDF vectors and their LSA vectors."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    for name, settings in TFIDF_SETTINGS.items():
        tfidf = TfidfVectorizer(**settings).fit_transform(texts)
        yield name, tfidf, normalize(TruncatedSVD(100, random_state=0).fit_transform(tfidf))


@case("reuters.jsonl", "scikit-learn", repeats=1)
def related(run):
    """The share of a test article's ten nearest training articles that have a topic of its own."""
    articles = [json.loads(line) for line in run.lines()]
    topics = {article["id"]: set(article["topics"]) for article in articles}
    ids = np.array(list(topics))
    is_test = np.array([article["split"] == "test" for article in articles])

    def score(neighbours) -> float:
        pairs = zip(ids[is_test], neighbours, strict=True)
        return np.mean([bool(topics[id] & topics[other]) for id, some in pairs for other in some])

    with coocdb.open(run.store_copy()) as store:
        store.embed()
        ask = partial(store.related, where="split <> 'test'", limit=NEAREST)
        ours = score(ask(id=id)["id"].to_pylist() for id in ids[is_test].tolist())
    for setting, tfidf, lsa in tfidf_and_lsa([article["text"] for article in articles]):
        for method, similarities in (
            ("TF-IDF", (tfidf[is_test] @ tfidf[~is_test].T).toarray()),
            ("LSA", lsa[is_test] @ lsa[~is_test].T),
        ):
            nearest = ids[~is_test][np.argpartition(-similarities, NEAREST)[:, :NEAREST]]
            yield Figure(f"Against {setting} {method}", ours, score(nearest), unit="score")


@case("reuters.jsonl", "TF-IDF and `TruncatedSVD`")
def classifier(run):
    """A scikit-learn pipeline on the articles that have just one of the eight commonest topics."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import Normalizer

    from coocdb.sklearn import DocumentVectors

    articles = [each for each in map(json.loads, run.lines()) if len(each["topics"]) == 1]
    commonest = dict(Counter(each["topics"][0] for each in articles).most_common(8))
    articles = [each for each in articles if each["topics"][0] in commonest]

    def part(split: str) -> tuple[list[str], list[str]]:
        chosen = [each for each in articles if each["split"] == split]
        return [each["text"] for each in chosen], [each["topics"][0] for each in chosen]

    def try_out(*steps) -> tuple[float, float]:
        model, scores = make_pipeline(*steps, LogisticRegression()), []
        seconds = once(lambda: scores.append(model.fit(*part("training")).score(*part("test"))))
        return seconds, scores[0]

    seconds, accuracy = try_out(DocumentVectors(100))
    for name, settings in TFIDF_SETTINGS.items():
        peer = try_out(TfidfVectorizer(**settings), TruncatedSVD(100, random_state=0), Normalizer())
        yield Figure(f"Accuracy, against {name} settings", accuracy, peer[1], unit="score")
        yield Figure(f"Fitting and predicting, against {name} settings", seconds, peer[0])


@case("english.txt")
def related_speed(run):
    """`related` in an open store."""
    with coocdb.open(run.store_copy()) as store:
        store.embed()
        query = "SELECT id, text FROM documents WHERE length > 5 ORDER BY md5(text) LIMIT 30"
        asked = store.sql(query).to_pylist()
        yield Figure("The first query", once(store.related, id=asked[0]["id"]))
        for key in ("id", "text"):
            times = [once(store.related, **{key: document[key]}) for document in asked]
            yield Figure(f"`related --{key}`", np.median(times))


def cluster_scores(task: str, labelled_texts) -> Iterator[Figure]:
    """Score clusters by their normalised mutual information with the known classes."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score

    labels, texts = zip(*labelled_texts, strict=True)
    classes, score = len(set(labels)), partial(normalized_mutual_info_score, labels)
    with coocdb.open() as store:
        store.add(texts)
        store.embed()
        ours = score(store.cluster(classes)["cluster"].to_pylist())
    for setting, _, lsa in tfidf_and_lsa(texts):
        models = (KMeans(classes, n_init=10, random_state=seed) for seed in range(5))
        peer = np.mean([score(model.fit_predict(lsa)) for model in models])
        yield Figure(f"{task}, against the {setting} peer", ours, peer, unit="score")


@case("reuters.jsonl", "k-means on LSA", repeats=1)
def cluster_reuters(run):
    """`cluster` of the articles that have just one topic, among the eight commonest."""
    articles = [json.loads(line) for line in run.lines()]
    commonest = Counter(topic for each in articles for topic in each["topics"]).most_common(8)
    kept = [each for each in articles if each["topics"] in [[topic] for topic, _ in commonest]]
    yield from cluster_scores("8 topics", [(each["topics"][0], each["text"]) for each in kept])


@case("speeches.jsonl", "k-means on LSA", repeats=1)
def cluster_speeches(run):
    """`cluster` of US presidents' speeches."""
    rows = [json.loads(line) for line in run.lines()]
    yield from cluster_scores("2 kinds", [(row["kind"], row["text"]) for row in rows])
    yield from cluster_scores("6 half centuries", [(r["year"] // 50, r["text"]) for r in rows])


@case("bbc.csv", "k-means on LSA", repeats=1)
def cluster_bbc(run):
    """`cluster` of a CSV file without a header, whose rows hold a class and a text."""
    with run.corpus.open(encoding="utf-8", newline="") as file:
        yield from cluster_scores("5 sections", csv.reader(file))


def token_lists(store: coocdb.Store) -> list[list[str]]:
    query = "SELECT list(word ORDER BY position) FROM tokens GROUP BY id ORDER BY id"
    return store.sql(query)[0].to_pylist()


def mean_npmi(topics: list[list[str]], documents: list[list[str]]) -> float:
    """Return the mean NPMI, by documents, of each topic's pairs. A pair that never meets has -1."""
    postings = {word: set() for topic in topics for word in topic}
    for number, tokens in enumerate(documents):
        for word in postings.keys() & set(tokens):
            postings[word].add(number)

    def npmi(a: str, b: str) -> float:
        sets = postings[a] & postings[b], postings[a], postings[b]
        both, first, second = (len(each) / len(documents) for each in sets)
        return np.log(both / first / second) / -np.log(both) if both else -1

    return np.mean([np.mean([npmi(*pair) for pair in combinations(t, 2)]) for t in topics])


@case("reuters.jsonl", repeats=1)
def topics(run):
    """20 `topics` of ten words. Every method gets the same tokens."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel
    from sklearn.decomposition import NMF
    from sklearn.feature_extraction import text

    def content(tokens: list[str]) -> list[str]:
        words = (token for token in tokens if len(token) > 1 and token[0].isalpha())
        return [word for word in words if word not in text.ENGLISH_STOP_WORDS]

    def top_words(weights) -> list[list[str]]:
        return words[np.argsort(-weights)[:, :TOPIC_WORDS]].tolist()

    def by_lda() -> list[list[str]]:
        corpus = list(Sparse2Corpus(counts, documents_columns=False))
        model = LdaModel(corpus, TOPICS, dict(enumerate(words)), passes=10, random_state=0)
        return top_words(model.get_topics())

    def by_nmf() -> list[list[str]]:
        model = NMF(TOPICS, init="nndsvd", max_iter=400, random_state=0)
        return top_words(model.fit(text.TfidfTransformer().fit_transform(counts)).components_)

    def judge(find) -> tuple[float, float, float]:
        found = []
        seconds = once(lambda: found.extend(find()))
        return seconds, mean_npmi(found, documents), len(set().union(*found)) / TOPICS / TOPIC_WORDS

    with coocdb.open(run.store(), read_only=True) as store:
        documents = token_lists(store)
        vectorizer = text.CountVectorizer(analyzer=content, min_df=5, max_df=0.5)
        counts, words = vectorizer.fit_transform(documents), vectorizer.get_feature_names_out()
        ours = judge(lambda: store.topics(TOPICS)["words"].to_pylist())
    units = {"Time": "seconds", "NPMI": "score", "Share of distinct words": "score"}
    for name, find in (("gensim's LDA", by_lda), ("scikit-learn's NMF", by_nmf)):
        for (label, unit), value, peer in zip(units.items(), ours, judge(find), strict=True):
            yield Figure(f"{label}, against {name}", value, peer, unit)


@case("reuters.jsonl", "gensim")
def coherence(run):
    """`coherence` of 20 topics, in an open store."""
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    with coocdb.open(run.store(), read_only=True) as store:
        texts, found = token_lists(store), store.topics(TOPICS)["words"].to_pylist()
        model = partial(CoherenceModel, topics=found, texts=texts, dictionary=Dictionary(texts))
        for ours, theirs in (("npmi", "c_npmi"), ("c_v", "c_v")):
            peer = once(lambda theirs=theirs: model(coherence=theirs).get_coherence())
            seconds = timed(store.coherence, found, measure=ours)
            yield Figure(f"`{ours}`", seconds, peer, times_as_fast=10)
