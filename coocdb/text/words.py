"""Finding the tokens in folded text, by Unicode's rules for word boundaries or by a pattern."""

import re
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import Flags, Integers, bytes_of, offsets_of, pc, to_numpy, whole
from coocdb.text.folding import unicode_pattern
from coocdb.text.languages import elision

_STRINGS_AT_A_TIME = 1 << 18
# These patterns are for the `regex` package. A URL ends where Thai, Chinese or the like begins,
# since those scripts put no space after it.
_URL_LETTER = r"[\w--[\p{Line_Break=SA}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー]]"
_URL_INSIDE = rf"[{_URL_LETTER}\-.~:/?#@!$&'*+,;=%]"
_URL = (
    rf"(?<![A-Za-z0-9])(?i:(?:https?|ftp)://|www\.)(?=[^\W_]){_URL_LETTER}"
    rf"(?:{_URL_INSIDE}|\({_URL_INSIDE}*+\))*"
    rf"(?<=[{_URL_LETTER}/=)\-])"
)
_WWW = re.compile(r"\.(?<=[wW]{3}\.)")
_TAG = r"#(?=[\d_]*+\p{L})\w+|(?<![A-Za-z0-9_])@\w+"
_EMOJI = r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[#*0-9]\u20e3)(?![©®™])\X"
# Folding removes every vertical tab, and ICU breaks on both sides of one.
_PLACEHOLDER = "\v"
_IN_TOKEN = rf"[\p{{L}}\p{{N}}{_PLACEHOLDER}]"


def find_tokens(folded: str, options: TokenOptions) -> tuple[pa.Array, Integers]:
    """Return the tokens, and the offset in characters at which each starts."""
    if options.finds_words:
        return _words(folded, options)
    found = [match for match in re.finditer(options.pattern or r"\S+", folded) if match[0]]
    starts = np.array([match.start() for match in found], np.int64)
    return as_column(match[0] for match in found), starts


def have_letters(tokens: pa.Array) -> Flags:
    """Flag the tokens that --ignore numbers keeps."""
    return to_numpy(pc.match_substring_regex(tokens, r"\pL"))


def with_urls_as_words(text: str) -> str:
    """Overwrite each URL with letters, since its punctuation would seem to end sentences."""
    if not _may_have_url(text):
        return text
    return str(unicode_pattern(_URL).sub(lambda url: url[0][0] * len(url[0]), text))


def as_column(strings: Iterable[str]) -> pa.Array:
    """Build an Arrow array of strings, without holding them all as Python objects."""
    remaining = chain(strings)  # not iter(): an ICU breaker starts over at each iter()
    groups = iter(lambda: list(islice(remaining, _STRINGS_AT_A_TIME)), [])
    return whole(pa.chunked_array([pa.array(group, pa.string()) for group in groups], pa.string()))


def _words(folded: str, options: TokenOptions) -> tuple[pa.Array, Integers]:
    """Split text with ICU's word breaker, and keep the pieces that have a letter or a digit."""
    from icu4py.breakers import WordBreaker

    folded, protected = _protect_tokens(folded, options)
    if pattern := elision(options.language):
        folded = pattern.sub(r"\1 ", folded)
    if options.keep_hyphens:
        folded = folded.replace("\N{HYPHEN}", "-").replace("\N{NON-BREAKING HYPHEN}", "-")
    pieces = as_column(WordBreaker(folded, "root"))
    if options.keep_hyphens:
        pieces = _join_at_hyphens(pieces)
    # Most pieces are a space or an ASCII word, so only the others need the slower pattern.
    is_token = to_numpy(pc.ascii_is_alnum(pieces))
    unsure = ~is_token & ~to_numpy(pc.equal(pieces, " "))
    is_token[unsure] = to_numpy(pc.match_substring_regex(pieces.filter(unsure), _IN_TOKEN))
    lengths, pieces = to_numpy(pc.utf8_length(pieces)), pieces.filter(is_token)
    # ICU attaches a stray combining character to the space before it.
    from_start = pc.ascii_ltrim(pieces, " _")
    tokens = pc.ascii_rtrim(from_start, "_")
    starts = np.cumsum(lengths)[is_token] - to_numpy(pc.utf8_length(from_start))
    if protected:
        is_placeholder, originals = pc.equal(tokens, _PLACEHOLDER), as_column(protected)
        tokens = pc.replace_with_mask(tokens, is_placeholder, originals)
        growth = np.zeros(len(tokens), np.int64)
        growth[to_numpy(is_placeholder)] = to_numpy(pc.utf8_length(originals)) - 1
        starts += offsets_of(growth)[:-1]
    return tokens, starts


def _join_at_hyphens(pieces: pa.Array) -> pa.Array:
    """Join each hyphen that stands between two words to both of them."""
    hyphens = 1 + np.flatnonzero(to_numpy(pc.equal(pieces, "-"))[1:-1])
    is_inner = to_numpy(pc.match_substring_regex(pieces.take(hyphens - 1), r"[\pL\pN]\pM*$"))
    is_inner &= to_numpy(pc.match_substring_regex(pieces.take(hyphens + 1), r"^[\pL\pN]"))
    data, offsets = bytes_of(pieces)
    offsets = np.delete(offsets, np.append(hyphens[is_inner], hyphens[is_inner] + 1))
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), data)


def _may_have_url(text: str) -> bool:
    return "://" in text or bool(_WWW.search(text))


def _protect_tokens(folded: str, options: TokenOptions) -> tuple[str, list[str]]:
    """Replace each URL, emoji, hashtag or mention that is to stay whole with a placeholder.

    ICU would break these up or drop them. Return the new text, and the tokens that were replaced.
    """
    kinds = [_URL] if _may_have_url(folded) else []
    kinds += [_EMOJI, _TAG] if options.tokenizer == "social" else []
    if not kinds:
        return folded, []
    parts = unicode_pattern(f"({'|'.join(kinds)})").split(folded)
    return _PLACEHOLDER.join(parts[::2]), parts[1::2]
