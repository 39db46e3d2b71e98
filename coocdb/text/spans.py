"""Where each token stands in the text as it came."""

import re
import unicodedata

import numpy as np

from coocdb.arrays import Integers, numbers, offsets_of, pc
from coocdb.options.tokens import TokenOptions
from coocdb.text.folding import fold
from coocdb.text.tokenizer import are_tokens, as_column, pieces_of

# How far back folding can reach from a character; composed sequences are much shorter.
_REACH = 16


def token_spans(text: str, options: TokenOptions) -> tuple[Integers, Integers]:
    """The offset of each token's first character, and of the character after its last."""
    folded = fold(text, options)
    if options.pattern is not None:
        found = [match.span() for match in re.finditer(options.pattern, folded) if match.group()]
        starts, ends = np.array(found, np.int64).reshape(-1, 2).T
    else:
        # The bulk tokenizer sees each chunk after a space, so this does too.
        pieces = as_column(pieces_of(" " + folded.replace("\n", " "), options))
        kept = numbers(are_tokens(pieces, options))
        ends = offsets_of(numbers(pc.utf8_length(pieces)))[1:][kept] - 1
        starts = ends - numbers(pc.utf8_length(pc.ascii_ltrim(pieces.filter(kept), " ")))
    if len(folded) == len(text) and unicodedata.is_normalized("NFC", text):
        return starts, ends
    folded_offsets = offsets_of(_folded_widths(text, options))
    starts, ends = np.searchsorted(folded_offsets, [starts, ends], side="right") - 1
    return starts, ends


def _folded_widths(text: str, options: TokenOptions) -> Integers:
    """How many characters each one adds to the folded text: none if it merges or is dropped."""
    widths = np.ones(len(text), np.int64)
    for match in re.finditer(r"[^\x00-\x7f]", text):
        at = match.start()
        before = text[max(0, at - _REACH) : at]
        widths[at] = len(fold(before + text[at], options)) - len(fold(before, options))
    return widths
