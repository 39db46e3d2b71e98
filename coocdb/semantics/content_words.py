"""Telling the words that carry a subject from function words, in a corpus of any language."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.arrays import Flags, numbers
from coocdb.queries.scope import Scope
from coocdb.text.stopword_lists import languages, stopwords_of

_COMMON_WORDS = 5000
# A language is present if its list covers this share of the tokens, or if this share of the
# list is in use. The second finds the minor languages of a mixed corpus.
_SHARE_OF_TOKENS = 0.1
_SHARE_OF_LIST = 0.25
# In a language with no list, the commonest words stand in for one.
_UNLISTED_SHARE_OF_TOKENS = 0.4
_UNLISTED_MOST_WORDS = 120
_UNLISTED_LEAST_VOCABULARY = 500


def content_words(scope: Scope, most: int, words: pa.Table | None = None) -> pa.Table:
    """The commonest selected words that carry a subject. Words that the user listed all do."""
    words = scope.select().rows if words is None else words
    words = words.filter(numbers(words["frequency"]) > 0)
    if scope.selection.words is not None:
        return words
    order = np.argsort(-numbers(words["frequency"]), kind="stable")
    words = words.take(order[: 2 * most + _COMMON_WORDS])
    spellings = [word.lower() for word in words["word"].to_pylist()]
    options = scope.options
    is_prose = not (options.counts_units or options.takes_words_out or options.uses_tags)
    is_content = ~_are_function_words(spellings, numbers(words["frequency"]), is_prose)
    is_spelled_out = np.array([_is_spelled_out(word) for word in spellings], bool)
    # Where most words are numbers or letters, as the items of baskets can be, they are the subject.
    if is_spelled_out[:_COMMON_WORDS].sum() * 2 > min(len(spellings), _COMMON_WORDS):
        is_content &= is_spelled_out
    return words.filter(is_content).slice(0, most)


def with_words(keywords: Mapping[str, Any], words: list[str] | None) -> dict[str, Any]:
    """A call's keywords, with these words in place of those that it selected."""
    choosers = dict.fromkeys(("min_count", "max_words", "words_file", "contexts", "order"))
    return {**keywords, **choosers, "words": words}


def _are_function_words(words: list[str], frequencies: Any, is_prose: bool) -> Flags:
    """`words` come by falling frequency."""
    lists = [set(stopwords_of(code)) for code in languages()]
    matches = np.array([[word in each for word in words] for each in lists], bool)
    sizes = np.array([len(each) for each in lists])
    shares = frequencies / max(frequencies.sum(), 1)
    found = np.zeros(len(words), bool)
    # One language at a time, so that words which two lists share vouch for only one of them.
    while True:
        fresh = matches & ~found
        covered = fresh @ shares
        in_use = fresh[:, :_COMMON_WORDS].sum(axis=1) / sizes
        is_present = (covered >= _SHARE_OF_TOKENS) | (in_use >= _SHARE_OF_LIST)
        if not is_present.any():
            break
        found |= fresh[np.argmax(covered * is_present)]
    is_unlisted = shares[found].sum() < 2 * _SHARE_OF_TOKENS
    if is_prose and is_unlisted and len(words) >= _UNLISTED_LEAST_VOCABULARY:
        found[:_UNLISTED_MOST_WORDS] |= (
            shares[:_UNLISTED_MOST_WORDS].cumsum() <= _UNLISTED_SHARE_OF_TOKENS
        )
    return found


def _is_spelled_out(word: str) -> bool:
    """Not a number, a mark or a lone letter of an alphabet that has capitals."""
    return any(map(str.isalpha, word)) and (len(word) > 1 or word.upper() == word)
