"""Normalising single words: folding supplied tokens, stemming, and looking up lemmas."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec

from coocdb.errors import OptionError
from coocdb.options.index import TokenOptions
from coocdb.runtime.extras import require
from coocdb.text.folding import fold
from coocdb.text.languages import without_region

# simplemma knows these languages by other codes.
_DICTIONARIES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs", "fil": "tl"}
# In these languages only a capital marks a noun. In lower case, the dictionary takes German
# "Arbeit" for a form of "abarbeiten".
_CAPITALISE_NOUNS = ("de", "lb")


def is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def folded_tokens(tokens: list[str], options: TokenOptions) -> list[str | None]:
    """Fold each token. One that has no letter or digit becomes None."""
    folded = (fold(token, options) for token in tokens)
    return [word if is_word(word) else None for word in folded]


def stems(words: list[str], language: str) -> list[str]:
    """Return each word's Snowball stem, or the word itself if its stem would be empty."""
    found = require("Stemmer", "stem", "--stem").Stemmer(language, 0).stemWords(words)
    return [stem or word for stem, word in zip(found, words, strict=True)]


def lemmas(words: list[str], options: TokenOptions) -> list[str]:
    """Return each word's lemma from simplemma's dictionary.

    A word stays as it is if it has a digit, or if the language has no dictionary.
    """
    if (look_up := _dictionary(options.language)) is None:
        return words

    def lemma(word: str) -> str:
        if not is_word(word) or any(map(str.isdigit, word)):
            return word
        found = look_up(word)  # the dictionary may give capitals
        return fold(found, options) if fold(word, options) == word else found

    return [lemma(word) or word for word in words]


def can_look_up_lemmas() -> bool:
    """Tell whether the extra is installed. A store of supplied lemmas also works without it."""
    return find_spec("simplemma") is not None


def refuse_language_without_lemmas(language: str) -> None:
    if _dictionary(language) is None:
        raise OptionError(
            f"--lemmas: there is no dictionary for --language {language}, and some documents came "
            "without lemmas. Supply them, as CoNLL-U or beside the tokens, or use --stem"
        )


def refuse_lemmas_without_case(options: TokenOptions) -> None:
    if without_region(options.language) in _CAPITALISE_NOUNS and not options.keep_case:
        raise OptionError(
            f"--lemmas: in lower case, the nouns of --language {options.language} would be taken "
            "for verbs. Make the store with --keep-case, supply the lemmas, or use --stem"
        )


def _dictionary(language: str) -> Callable[[str], str] | None:
    """Return a function that looks up a lemma, or None if the language has no dictionary."""
    lemmatizer = require("simplemma", "lemmas", "Looking up lemmas").Lemmatizer(cache_max_size=0)
    code = _DICTIONARIES.get(code := without_region(language), code)
    with suppress(ValueError):
        # A trial lookup raises the error if simplemma lacks the language.
        lemmatizer.lemmatize("a", code)
        return lambda word: str(lemmatizer.lemmatize(word, code))
    return None
