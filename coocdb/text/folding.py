"""The normalisation that text goes through before it is split, and that typed words follow."""

import re
import unicodedata
from collections.abc import Container

from coocdb.options.tokens import TokenOptions

# Line feeds stay: they end a word as a space does, and the bulk tokenizer counts them.
_OTHER_SPACES = re.compile(r"[^\S \n]")


def fold(text: str, options: TokenOptions) -> str:
    text = unicodedata.normalize("NFC", text)
    if options.finds_words:
        text = _OTHER_SPACES.sub(" ", text).replace("’", "'")
        text = unicodedata.normalize("NFC", text.replace("\N{SOFT HYPHEN}", ""))
        if not options.keep_case:
            text = text.replace("İ", "i")
    return text if options.keep_case else text.lower()


def spelling_in(known: Container[str], word: str, options: TokenOptions) -> str:
    """A typed word as it is where that is known, and otherwise folded as the text was."""
    return word if word in known else fold(word, options)
