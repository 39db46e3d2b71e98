import random

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

import coocdb
from coocdb.options.access import AccessOptions
from coocdb.storage.tables import lexicon
from coocdb.storage.tables.word_cache import UNKNOWN, WordCache, hashes_of

# The long ones differ only past the bytes that are hashed.
words = st.text("ab\0é", max_size=10) | st.sampled_from("xyz").map(("u" * 300).__add__)


@given(st.lists(st.lists(words, unique=True), max_size=8))
def test_a_word_is_found_as_in_a_dict_or_is_in_doubt(batches):
    cache, known = WordCache(), {}
    for batch in batches:
        ids, in_doubt = cache.find(pa.array(["before", *batch], pa.string())[1:])
        for word, id, is_in_doubt in zip(batch, ids, in_doubt, strict=True):
            assert id == (UNKNOWN if is_in_doubt else known.get(word, UNKNOWN))
            assert not is_in_doubt or len(word) > 300
        new = {word: len(known) + n for n, word in enumerate(set(batch) - set(known))}
        cache.add(pa.array(["before", *new], pa.string())[1:], np.array([*new.values()]))
        known |= new


def test_a_search_that_began_before_an_addition_is_not_misled_by_it():
    cache = WordCache()
    cache.add(pa.array([f"old{n}" for n in range(130)]), np.arange(130))
    before = cache._entries
    cache.add(pa.array([f"new{n}" for n in range(100)]), np.arange(130, 230))
    assert cache._entries.slots is before.slots
    cache._entries = before
    ids, in_doubt = cache.find(pa.array([f"{age}{n}" for age in ("old", "new") for n in range(99)]))
    assert ids.tolist() == [*range(99), *[UNKNOWN] * 99]
    assert not in_doubt.any()


def test_like_words_spread_over_the_slots():
    hashes = hashes_of(pa.array([f"{stem}{n}" for stem in ("", "item-no-") for n in range(2**15)]))
    assert len(np.unique(hashes)) == 2**16
    assert np.bincount((hashes >> 48).astype(int)).max() < 12


def test_temporary_words_with_one_hash_keep_their_ids():
    store, alike = coocdb.open(), ["u" * 300 + end for end in "xyz"]
    store.add(["a first text"])
    with store._database.call(AccessOptions()) as session:
        temporary = lexicon.Lexicon(session, is_kept=False)
        assert [temporary.enter_words(alike).tolist() for _ in range(2)] == [[3, 4, 5]] * 2


def test_words_keep_their_ids_when_the_cache_starts_over_in_mid_add(monkeypatch):
    monkeypatch.setattr(lexicon, "_MEMORY_SHARE", 1e-6)
    store, chance = coocdb.open(), random.Random(0)
    store.add([""])
    with store._database.call(AccessOptions(), write=True) as session:
        kept, expected = lexicon.Lexicon(session), {}
        for _ in range(12):
            words = [f"w{n}" for n in chance.sample(range(400), 60)]
            ids = [expected.setdefault(word, len(expected)) for word in words]
            assert kept.enter_words(words).tolist() == ids
        assert not kept._caches_all
