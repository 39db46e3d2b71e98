"""Tells content words from function words, in a corpus of any language.

Topics, clusters and plots show only content words. Function words are found by the stop lists of
the corpus's languages and, if those cover too little of the text, by their statistics.
"""

import numpy as np
import pyarrow as pa

from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import top_words
from coocdb.runtime.arrays import Flags, Integers, pc, to_numpy
from coocdb.stopwords import languages, stopwords_of
from coocdb.storage.tables.documents import holds_items

_COMMON_WORDS = 5000
# A language is present if its stop list covers this share of the tokens, or if this share of the
# list is in use. The second test finds the minor languages of a mixed corpus.
_SHARE_OF_TOKENS = 0.1
_SHARE_OF_LIST = 0.25
# Function words usually make up more of a text than this. If the stop lists cover less, the
# corpus may be in a language that has no list, and function words are told by statistics.
_USUAL_SHARE = 0.25
_SUSPECTS = 150  # how many of the commonest words those statistics test
_LEAST_VOCABULARY = 500
# A function word has at most this share of the mean length of a word, and is in at least that
# share of the documents that it would be in if the tokens were shuffled.
_SHORT, _EVEN_SPREAD = 0.8, 0.65


def content_words(scope: Scope, most: int, words: pa.Table | None = None) -> pa.Table:
    """Return the `most` commonest content words among these words, or else the selected ones.

    Words that --words lists, and the items of baskets, all count as content words.
    """
    considered = 2 * most + _COMMON_WORDS
    words = top_words(scope, considered) if words is None else words
    words = words.filter(to_numpy(words["frequency"]) > 0)
    if scope.selection.words is not None:
        return words
    order = np.argsort(-to_numpy(words["frequency"]), kind="stable")
    words = words.take(order[:considered])
    if holds_items(scope.session):
        return words.slice(0, most)
    spellings = [word.lower() for word in words["word"].to_pylist()]
    frequencies = to_numpy(words["frequency"])
    is_content = ~are_stopwords(spellings, frequencies)
    usual = _USUAL_SHARE * frequencies.sum()
    lists_cover_little = frequencies[~is_content].sum() < usual
    if lists_cover_little and not scope.counting.takes_words_out:
        suspects = np.flatnonzero(_act_as_function_words(scope, words))
        # Suspects that make up little of the text stay as content words: the real function words
        # were then taken out before the text was added.
        if frequencies[suspects].sum() >= usual:
            is_content[suspects] = False
    is_spelled_out = np.array([_is_spelled_out(word) for word in spellings], bool)
    # Numbers and single letters are dropped, unless they are most of the words, as codes can be.
    if is_spelled_out[:_COMMON_WORDS].sum() * 2 > min(len(spellings), _COMMON_WORDS):
        is_content &= is_spelled_out
    return words.filter(is_content).slice(0, most)


def are_stopwords(words: list[str], frequencies: Integers) -> Flags:
    """Return which words are stopwords of the corpus's languages. Give the commonest first."""
    lists = [set(stopwords_of(code)) for code in languages()]
    matches = np.array([[word in each for word in words] for each in lists], bool)
    sizes = np.array([len(each) for each in lists])
    shares = frequencies / max(frequencies.sum(), 1)
    found = np.zeros(len(words), bool)
    # Take one language at a time, so that a word in two lists is evidence for only one of them.
    while True:
        fresh = matches & ~found
        covered = fresh @ shares
        in_use = fresh[:, :_COMMON_WORDS].sum(axis=1) / sizes
        is_present = (covered >= _SHARE_OF_TOKENS) | (in_use >= _SHARE_OF_LIST)
        if not is_present.any():
            break
        found |= fresh[np.argmax(covered * is_present)]
    return found


def _act_as_function_words(scope: Scope, words: pa.Table) -> Flags:
    """Return which of the commonest words are short, and evenly spread over the documents."""
    suspects = words[:_SUSPECTS]
    frequencies = to_numpy(suspects["frequency"])
    document_frequencies = to_numpy(suspects["documents"])
    # The test needs a large vocabulary, and words that repeat within documents.
    if len(words) < _LEAST_VOCABULARY or np.array_equal(frequencies, document_frequencies):
        return np.zeros(len(suspects), bool)
    lengths, documents = np.unique(scope.documents.lengths, return_counts=True)
    shares = frequencies / scope.documents.tokens
    # By chance, a document of n tokens has a word with the probability 1 - exp(-share · n).
    by_chance = np.array([documents @ -np.expm1(-share * lengths) for share in shares])
    letters = to_numpy(pc.utf8_length(words["word"][:_COMMON_WORDS]))
    is_short = letters[:_SUSPECTS] <= max(1, _SHORT * letters.mean())
    is_function_word: Flags = is_short & (document_frequencies >= _EVEN_SPREAD * by_chance)
    return is_function_word


def _is_spelled_out(word: str) -> bool:
    """Return whether a word is more than a number, a mark or one letter of a cased alphabet."""
    return any(map(str.isalpha, word)) and (len(word) > 1 or word.upper() == word)
