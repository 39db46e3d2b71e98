"""Generated documents and options, and ways to compare a store with the oracle."""

import os
import random
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import duckdb
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from oracle import Document

import coocdb

COOCDB = [sys.executable, "-m", "coocdb"]
ARCHIVE = Path(__file__).parent / "data" / "format-1.tar.xz"
WORDS = ["owl", "bee", "cow", "elk", "yak", "émeu", "zebu"]
TAGS = ["NOUN", "ADJ", "VERB"]
# Counting by tags is refused in a store that lacks them.
TAGGED = Document("tagged", [[[("owl", "NOUN"), ("bee", "ADJ"), ("bee", "VERB")]]], 1999, "tagged")


def examples(count):
    """Set EXAMPLES_FACTOR=20 for a longer search."""
    return settings(max_examples=count * int(os.environ.get("EXAMPLES_FACTOR", 1)))


def random_document(id, rng):
    def some(make, most):
        return [make() for _ in range(rng.randint(1, most))]

    def token():
        (word,) = rng.choices(WORDS, range(len(WORDS), 0, -1))
        return word, rng.choice(TAGS) if form == "tagged" else None

    form = rng.choice(["text", "text", "tokens", "tagged", "tagged"])
    paragraphs = some(lambda: some(lambda: some(token, 5), 3), 2 if form == "text" else 1)
    is_empty = form == "text" and rng.random() < 0.2
    return Document(id, [] if is_empty else paragraphs, rng.randint(2000, 2002), form)


def corpus(size, seed=0):
    rng = random.Random(seed)
    return [random_document(f"d{number}", rng) for number in range(size)]


def lines(count, words=2000, length=20, seed=0):
    """Plain text with a Zipfian vocabulary."""
    rng, names = random.Random(seed), [f"w{rank}" for rank in range(words)]
    tokens = rng.choices(names, [1 / (rank + 1) for rank in range(words)], k=count * length)
    return [" ".join(tokens[at : at + length]) for at in range(0, len(tokens), length)]


seeds = st.integers(0, 10**6)
corpora = st.builds(corpus, st.sampled_from([8, 5, 3, 2, 1, 0]), seeds)
word_lists = st.lists(st.sampled_from([*WORDS, "unseen"]), min_size=1, max_size=5, unique=True)
_tag_lists = st.lists(st.sampled_from(TAGS), min_size=1, max_size=2, unique=True)
_FILTERS = {
    "stopwords": word_lists.map(lambda words: words[:2]),
    "vocabulary": word_lists.map(lambda left_out: sorted({*WORDS} - {*left_out[:3]})),
    "tags": _tag_lists,
    "context_tags": _tag_lists,
}
_WINDOW = {
    "window": st.sampled_from([1, 2, 3, 5, 20]),
    "direction": st.sampled_from(["both", "left", "right"]),
    "weighting": st.sampled_from(["none", "harmonic", "linear"]),
    "boundary": st.sampled_from(["document", "paragraph", "sentence"]),
    "keep_gaps": st.booleans(),
}
_UNITS = {"context": st.sampled_from(["sentence", "paragraph", "document"])}


def _without_idle_gaps(options):
    """Questions refuse to keep gaps where no list makes any."""
    has_list = "stopwords" in options or "vocabulary" in options
    return options | {"keep_gaps": False} if options.get("keep_gaps") and not has_list else options


counting_options = st.one_of(
    st.fixed_dictionaries(_WINDOW, optional=_FILTERS).map(_without_idle_gaps),
    st.fixed_dictionaries(_UNITS, optional=_FILTERS),
)

# For terms: inflections, a stopword that shares its stem, and what only supplied tokens have.
FORMS = ["owl", "owls", "bee", "bees", "mine", "mining", "was", "geese"]
RELATIONS = ["amod", "nmod", "nmod:poss"]
PARSED = Document(
    "tagged",
    [[[("owl", "NOUN"), ("bee", "ADJ"), ("was", "VERB"), ("bee", "ADJ")]]],
    1999,
    "tagged",
    parse=[[("owl", 0, "root"), *(("bee", 1, relation) for relation in RELATIONS)]],
)


def inflected_document(id, rng):
    plain = random_document(id, rng)
    forms = FORMS + ["Owls", ","] * (plain.form != "text")
    paragraphs = [
        [[(rng.choice(forms), tag) for _, tag in sentence] for sentence in paragraph]
        for paragraph in plain.paragraphs
    ]

    def parsed(sentence):
        for place, (word, _) in enumerate(sentence, 1):
            head = rng.choice([each for each in range(len(sentence) + 1) if each != place])
            lemma = rng.choice([word, word.rstrip("s"), None, "Gnu"] if word != "," else [word])
            yield lemma, head, rng.choice(RELATIONS)

    is_parsed = plain.form != "text" and rng.random() < 0.7
    parse = [[*parsed(sentence)] for sentence in paragraphs[0]] if is_parsed else None
    return replace(plain, paragraphs=paragraphs, parse=parse)


def inflected_corpus(size, seed=0):
    rng = random.Random(seed)
    return [PARSED, *(inflected_document(f"d{number}", rng) for number in range(size))]


def random_term_options(seed):
    """Any steps from tokens to terms, with any context and any word lists that may go with them."""
    rng = random.Random(seed)

    def some(items, most):
        return rng.sample(items, rng.randint(1, most))

    context = rng.choice(["window", "window", "dependency", "sentence", "document"])
    options = {"context": context, **rng.choice([{}, {"stem": "en"}, {"lemmas": True}])}
    possible = {"fold": True, "stopwords": some([*FORMS, "be"], 2), "vocabulary": some(FORMS, 7)}
    if context == "window":
        options |= {"window": rng.randint(1, 3), "boundary": rng.choice(["document", "sentence"])}
        possible |= {"keep_gaps": True, "weighting": "harmonic"}
    if context == "dependency":
        possible["relations"] = some(RELATIONS, 2)
    if context in ("window", "dependency"):
        possible["direction"] = rng.choice(["left", "right"])
    synonyms = {rng.choice(["birds", "owls"]): ["geese"], "work": some(["mining", "bees"], 2)}
    if context == "dependency" or rng.random() < 0.2:
        possible |= {"tags": some(TAGS, 2), "context_tags": some(TAGS, 2)}
    else:
        lengths = rng.choices([2, 2, 3], k=rng.randint(1, 20))
        possible["phrases"] = [" ".join(rng.choices(FORMS, k=length)) for length in lengths]
        synonyms["night shift"] = [f"was {rng.choice(FORMS)}", "owls bee owl"]
    possible["synonyms"] = synonyms
    options |= {name: value for name, value in possible.items() if rng.random() < 0.5}
    return _without_idle_gaps(options)


term_options = st.builds(random_term_options, seeds)

_TINY = {
    "sources.values.BATCH_ROWS": 2,
    "storage.tables.documents.BATCH_TOKENS": 30,
    "indexing.occurrences._FIRST_STRETCH": 3,
    "storage.tables.counts._CELLS_AT_A_TIME": 7,
    "indexing.updates._DELTA_ALLOWANCE": 5,
    "storage.tables.catalog._LARGEST_UPSERTED_BASE": 12,
    "storage.tables.counts._CELLS_PER_UPSERT": 4,
    "storage.session.CELLS_SHARE": 1e-7,
    "storage.tables.documents._BYTES_PER_ROW": 64,
    "text.tokenizer._PASSAGE_BYTES": 40,
    "counting.contexts.windows._PAIRS_PER_JOB": 25,
    "counting.contexts.windows._PAIRS_IN_CACHE": 12,
    "counting.contexts.units._PAIRS_PER_JOB": 8,
    "counting.sums.external_sort._BLOCK_CELLS": 8,
    "counting.sums.external_sort._SAMPLE_STEP": 2,
}


@contextmanager
def tiny_sizes(active=True):
    """Make a few documents fill many batches, jobs and blocks, spill, and merge their deltas."""
    with pytest.MonkeyPatch.context() as patch:
        for path, value in _TINY.items() if active else ():
            module, _, name = path.rpartition(".")
            patch.setattr(import_module(f"coocdb.{module}"), name, value)
        yield


def built(documents, path=None, **options):
    store = coocdb.open(path, **options)
    store.add([each.record() if isinstance(each, Document) else each for each in documents])
    return store


def rows(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def column(store, query, *parameters):
    return store.sql(query, parameters or None)[0].to_pylist()


def ids(store):
    return column(store, "SELECT id FROM documents ORDER BY id")


def cells(matrix):
    stored = matrix.csr.tocoo()
    places = zip(stored.row, stored.col, stored.data.tolist(), strict=True)
    return {(matrix.words[row], matrix.contexts[at]): value for row, at, value in places}


def close_to(values):
    floats = {key: float(value) for key, value in values.items()}
    return pytest.approx(floats, rel=1e-6, abs=1e-9)


def assert_index(store, expected, index="main"):
    counts = rows(store.sql(f"FROM {index}.counts"))
    assert len(counts) == len(expected.cells)
    assert {(word, context): count for word, context, count in counts} == close_to(expected.cells)
    assert rows(store.sql(f"FROM {index}.vocabulary")) == expected.vocabulary()


def assert_scores(table, expected):
    for row in table.to_pylist():
        pair = row.pop("word"), row.pop("context")
        assert row == close_to({"count": expected.cells[pair], **expected.scores(*pair)}), pair


def views(store):
    """Everything that SQL shows of a store, but for when documents came."""
    queries = ["SELECT * EXCLUDE (added_at) FROM documents", "FROM tokens"]
    for index in sorted(store.indexes()["name"].to_pylist()):
        queries += [f"FROM {index}.{view}" for view in ("vocabulary", "associations")]
    tables = {query: store.sql(query) for query in queries}
    return {(query, str(table.schema)): _in_any_order(table) for query, table in tables.items()}


def _in_any_order(table):
    return sorted((sorted(row.items()) for row in table.to_pylist()), key=repr)


def format_of(path):
    with duckdb.connect(path, read_only=True) as client:
        return client.execute("SELECT format_version FROM _store").fetchone()[0]


def start(*command, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(list(map(str, command)), text=True, **pipes | options)


def python(code, *arguments):
    """The output of a fresh interpreter."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout
