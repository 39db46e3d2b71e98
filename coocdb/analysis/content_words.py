"""Telling the words that carry a subject from function words, in a corpus of any language."""

import numpy as np
import pyarrow as pa

from coocdb.queries.plan.scope import Scope
from coocdb.runtime.arrays import Flags, Integers, numbers, pc
from coocdb.stopwords import languages, stopwords_of
from coocdb.storage.tables.documents import holds_items

_COMMON_WORDS = 5000
# A language is present if its list covers this share of the tokens, or if this share of the
# list is in use. The second finds the minor languages of a mixed corpus.
_SHARE_OF_TOKENS = 0.1
_SHARE_OF_LIST = 0.25
# Function words usually make up more of a text than this. Where the lists cover less,
# the language may have none, and statistics stand in.
_USUAL_SHARE = 0.25
_SUSPECTS = 150
_LEAST_VOCABULARY = 500
_SHORT = 0.8  # of the mean length of a word
_EVEN_SPREAD = 0.65  # of the documents that would hold the word, were its tokens shuffled


def content_words(scope: Scope, most: int, words: pa.Table | None = None) -> pa.Table:
    """The commonest selected words that carry a subject. Items and listed words all do."""
    considered = 2 * most + _COMMON_WORDS
    words = _commonest(scope, considered) if words is None else words
    words = words.filter(numbers(words["frequency"]) > 0)
    if scope.selection.words is not None:
        return words
    order = np.argsort(-numbers(words["frequency"]), kind="stable")
    words = words.take(order[:considered])
    if holds_items(scope.session):
        return words.slice(0, most)
    spellings = [word.lower() for word in words["word"].to_pylist()]
    frequencies = numbers(words["frequency"])
    is_content = ~are_listed(spellings, frequencies)
    usual = _USUAL_SHARE * frequencies.sum()
    if frequencies[~is_content].sum() < usual and not scope.options.takes_words_out:
        suspects = np.flatnonzero(_act_as_function_words(scope, words))
        # Too few of them means that the real ones were taken out before the text was added.
        is_content[suspects] &= frequencies[suspects].sum() < usual
    is_spelled_out = np.array([_is_spelled_out(word) for word in spellings], bool)
    # Where most words are numbers or letters, as the items of baskets can be, they are the subject.
    if is_spelled_out[:_COMMON_WORDS].sum() * 2 > min(len(spellings), _COMMON_WORDS):
        is_content &= is_spelled_out
    return words.filter(is_content).slice(0, most)


def are_listed(words: list[str], frequencies: Integers) -> Flags:
    """Which words, given by falling frequency, are stopwords of a language of the corpus."""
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
    return found


def _commonest(scope: Scope, most: int) -> pa.Table:
    """The selected words. Unless they were chosen, the rare ones need not be ranked or fetched."""
    if not scope.request.gives("words", "max_words"):
        scope = Scope(scope.session, scope.request.replacing(max_words=most))
    return scope.select().rows


def _act_as_function_words(scope: Scope, words: pa.Table) -> Flags:
    """Which of the commonest words are short, and spread over the documents as chance would."""
    suspects = words[:_SUSPECTS]
    frequencies, holders = numbers(suspects["frequency"]), numbers(suspects["documents"])
    # The items of a basket never repeat, and a small vocabulary has no ranks to judge by.
    if len(words) < _LEAST_VOCABULARY or np.array_equal(frequencies, holders):
        return np.zeros(len(suspects), bool)
    lengths, documents = np.unique(scope.documents.lengths, return_counts=True)
    shares = frequencies / scope.documents.tokens
    by_chance = np.array([documents @ -np.expm1(-share * lengths) for share in shares])
    letters = numbers(pc.utf8_length(words["word"][:_COMMON_WORDS]))
    is_short = letters[:_SUSPECTS] <= max(1, _SHORT * letters.mean())
    is_function_word: Flags = is_short & (holders >= _EVEN_SPREAD * by_chance)
    return is_function_word


def _is_spelled_out(word: str) -> bool:
    """Not a number, a mark or a lone letter of an alphabet that has capitals."""
    return any(map(str.isalpha, word)) and (len(word) > 1 or word.upper() == word)
