"""Works out which tokens the entries of a word list, such as --stopwords, stand for.

An entry can be read in several ways: as typed, as folded, and as the tokenizer would split it. All
these readings apply at once, whatever the store holds. If a reading were used only where another
finds nothing, a new document could change how the old ones count.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from coocdb.options.index import TokenOptions
from coocdb.options.word_lists import exact_term
from coocdb.text.folding import fold
from coocdb.text.languages import elided_forms, elision
from coocdb.text.tokenizer import tokenize_each

# An entry of this form is surely one token, so most lists never need the tokenizer.
_PLAIN_WORD = re.compile(r"[A-Za-z]+(?:'[A-Za-z]+)?")
# These entries are never tokenised, since that would drop their marks: `oil*`, `wom?n`, `oil|gas`,
# `#tag` and `=term`.
_LITERAL = re.compile(r"[*|]|^[#=]|^[^\s?]*\?\S*$")


@lru_cache(maxsize=8)
def single_tokens(
    entries: tuple[str, ...], options: TokenOptions, as_text: bool = True
) -> set[str]:
    """Return the tokens that the entries stand for wherever they occur.

    Those are each entry as typed and as folded, and with `as_text` the one token that text would
    make of it, such as `mr` for `Mr.`.
    """
    found = set(chain.from_iterable(spellings(entry, options) for entry in entries))
    readings = _as_text(entries, options).values() if as_text else ()
    return found.union(tokens[0] for tokens in readings if len(tokens) == 1)


def token_runs(entries: tuple[str, ...], options: TokenOptions) -> dict[str, list[str]]:
    """Return the entries that text splits into several tokens, such as `e-mail`, with those tokens.

    An entry is left out if the list has each of its tokens anyway.
    """
    singles, readings = single_tokens(entries, options), _as_text(entries, options)
    return {entry: tokens for entry, tokens in readings.items() if not singles.issuperset(tokens)}


def spellings(entry: str, options: TokenOptions) -> list[str]:
    """Return an entry as typed and as folded.

    In a language with elision, `le` also stands for `l`, and `qu'il` for `qu` and `il`.
    """
    if term := exact_term(entry):
        return [entry, term]
    folded = fold(entry, options)
    if not (options.finds_words and (pattern := elision(options.language))):
        return [entry, folded]
    if folded.endswith(tuple("aeiou'")) and folded[:-1].lower() in elided_forms(options.language):
        return [entry, folded, folded[:-1]]
    return [entry, folded, *filter(None, pattern.split(folded))]


@lru_cache(maxsize=8)
def _as_text(entries: tuple[str, ...], options: TokenOptions) -> dict[str, list[str]]:
    """Tokenise the entries that are more than a plain word.

    A reading must keep every letter and digit, so that `won't` never stands for `won`.
    """
    odd = [
        entry
        for entry in entries
        if not (options.finds_words and _PLAIN_WORD.fullmatch(entry)) and not _LITERAL.search(entry)
    ]
    return {
        entry: tokens
        for entry, tokens in zip(odd, tokenize_each(odd, options) if odd else (), strict=True)
        if tokens and _letters(tokens) == _letters([fold(entry, options)])
    }


def _letters(words: Iterable[str]) -> str:
    return "".join(filter(str.isalnum, "".join(words)))
