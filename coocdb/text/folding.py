"""Folding: normalising the characters and the case of text before it is split into tokens.

The words that users type are folded in the same way, so that they find their tokens.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Container
from functools import cache
from html.entities import html5
from itertools import groupby
from typing import Any

import numpy as np

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import Integers
from coocdb.text.languages import has_dotless_i

Replacer = Callable[[re.Match[str]], str]
# An editor replaces each match of a pattern in a text. Every step that changes the text's length
# calls one, so that a caller can trace tokens back to their places in the original.
Editor = Callable[[re.Pattern[str], Replacer, str], str]

# Feeds and exports often escape a text twice: &amp;lt;
_REFERENCE = re.compile(
    r"&(?:amp;)*([A-Za-z][A-Za-z0-9]{1,31};|#[0-9]{1,8};|#[xX][0-9a-fA-F]{1,6};)"
)
_ASCII_SPACES = str.maketrans("\t\v\f\r\x1c\x1d\x1e\x1f", " " * 8)
# This finds more combining marks in a row than any language uses. To `re` they are not `\w`.
_MANY_MARKS = re.compile(r"[^\w\s\x00-\u02ff]{32,}")
# People type plainer signs in place of the curly apostrophe, geresh, gershayim and alef wasla.
_AS_TYPED = {"’": "'", "\u05f3": "'", "\u05f4": '"', "\u0671": "\u0627"}
_DOTTED_I = re.compile("İ")

# The rest are patterns for the `regex` package, which has Unicode's properties.
_COMBINING = r"(?s).?[\p{NFC_QC=M}\p{NFC_QC=N}\P{ccc=0}]+"
# Only these get NFKC: ligatures, and wide, narrow, positional and mathematical forms. On all text,
# NFKC would join ™ and ² to a word, and take apart letters that ICU's dictionaries need whole.
_VARIANT = (
    r"[[\p{L}\p{Nd}\p{Nl}\p{Radical}\p{dt=wide}\p{dt=narrow}]"
    r"--[\p{dt=super}\p{dt=sub}\p{Thai}\p{Lao}\p{Hangul}\p{Extended_Pictographic}]]"
)
# These are dropped: invisible characters, the Arabic stroke that stretches a word, and vowel
# points. Hamza and madda stay, since they are parts of letters.
_IGNORED = (
    r"[\p{Default_Ignorable_Code_Point}\u0640\ufb1e\ufc5e-\ufc63\ufe70-\ufe7f"
    r"[\p{Mn}&&[\p{Block=Hebrew}\p{Block=Arabic}\p{Block=Arabic_Extended_A}\p{Block=Syriac}]]"
    r"--[\u0653-\u0655]]"
)
# The zero-width space, non-joiner and joiner and tags are invisible but sometimes have a meaning.
_JOINERS = re.compile("[\u200b-\u200d\U000e0020-\U000e007f]+")
_JOINING = r"[\p{Joining_Type=D}\p{Joining_Type=R}\p{Block=Arabic}&&[\p{L}\p{M}]]"
_MEANINGFUL_JOINER = (
    rf"(?<={_JOINING})[\u200c\u200d](?=[\u200b-\u200d]*+{_JOINING})"  # as in Persian
    r"|(?<=\p{ccc=Virama})[\u200c\u200d]|[\u200c\u200d](?=\p{ccc=Virama})"  # in Indic scripts
    r"|(?<=[\p{Line_Break=SA}\p{Han}\p{Hiragana}\p{Katakana}])\u200b"  # where words have no spaces
    r"|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}])\u200d(?=\p{Extended_Pictographic})"
    r"|(?<=\N{WAVING BLACK FLAG})[\U000e0020-\U000e007f]+"
)
_INNER_APOSTROPHE = re.compile(r"[‘ʼ](?<=[^\W\d_].)(?=[^\W\d_])")


def _substitute(pattern: re.Pattern[str], replace: Replacer, text: str) -> str:
    return pattern.sub(replace, text)


def fold_text(text: str, options: TokenOptions, edit: Editor = _substitute) -> str:
    """Normalise a text, and put it in lower case unless the options keep its case.

    Line feeds are neither added nor removed, since the tokenizer counts them.
    """
    if options.finds_words:
        text = _in_usual_characters(text, edit)
    if not unicodedata.is_normalized("NFC", text):
        text = edit(unicode_pattern(_COMBINING), _composed, text)
    if options.keep_case:
        return text
    if not options.finds_words:
        return edit(_DOTTED_I, lambda match: match[0].lower(), text).lower()
    if has_dotless_i(options.language):
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()


def fold(word: str, options: TokenOptions) -> str:
    """Return a typed word as it would be spelled as a token."""
    folded = fold_text(word, options)
    if options.finds_words and folded[:1] not in "#@" and "/" not in folded:
        return folded.strip("_") or folded
    return folded


def spelling_in(known: Container[str], word: str, options: TokenOptions) -> str:
    """Return a typed word unchanged if it is among `known`, and otherwise folded."""
    return word if word in known else fold(word, options)


@cache
def unicode_pattern(pattern: str) -> Any:
    """Compile a pattern with the `regex` package, which ASCII text never needs to load."""
    import regex

    return regex.compile(pattern, regex.VERSION1)


def code_points(text: str) -> Integers:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def _in_usual_characters(text: str, edit: Editor) -> str:
    """Decode HTML's character references, and replace or drop the variants of characters."""
    text = edit(_REFERENCE, _referenced, text)
    if text.isascii():
        return text.translate(_ASCII_SPACES)
    # Unicode's properties are slow to test, so only the distinct characters are.
    alphabet = "".join(map(chr, np.flatnonzero(np.bincount(code_points(text))).tolist()))
    if unusual := "".join(each for each in alphabet if _usual(each) != each):
        text = edit(re.compile(f"[{re.escape(unusual)}]"), lambda match: _usual(match[0]), text)
    if _JOINERS.search(alphabet):
        text = edit(_JOINERS, _meaningful_joiner, text)
    return _INNER_APOSTROPHE.sub("'", text)


def _referenced(match: re.Match[str]) -> str:
    """Return the characters that an HTML character reference stands for."""
    name = match[1]
    characters = html.unescape("&" + name) if name[0] == "#" else html5.get(name, "&" + name)
    return characters.replace("\n", " ")


@cache
def _usual(character: str) -> str:
    """Return the ordinary form of a character, which is empty for one that is ignored."""
    if character.isspace():
        return character if character == "\n" else " "
    if character in _AS_TYPED:
        return _AS_TYPED[character]
    if unicode_pattern(_IGNORED).match(character):
        return character if _JOINERS.match(character) else ""
    parts = unicodedata.normalize("NFKC", character)
    if parts != character and " " not in parts and unicode_pattern(_VARIANT).match(character):
        return "".join(map(_usual, parts))
    return character


def _meaningful_joiner(run: re.Match[str]) -> str:
    """Drop a run of zero-width characters, but keep its start if the script needs it."""
    meaningful = unicode_pattern(_MEANINGFUL_JOINER).match(run.string, run.start())
    return meaningful[0] if meaningful else ""


def _composed(match: re.Match[str]) -> str:
    """Return the match in NFC.

    Python takes quadratic time to order combining marks, so long runs of them are sorted first.
    """
    return unicodedata.normalize("NFC", _MANY_MARKS.sub(_in_canonical_order, match[0]))


def _in_canonical_order(match: re.Match[str]) -> str:
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in match.group())
    runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
