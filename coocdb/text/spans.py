"""Where each token stands in the original text.

Tokens are found in folded text, which may be longer or shorter than the original, and the store
keeps no offsets. So they are worked out again here, for concordances, sentences and clauses.
"""

import re
import string
from functools import partial

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import Integers, bytes_of, flattened, offsets_of, pc, to_numpy
from coocdb.text.folding import Replacer, fold_text
from coocdb.text.tokenizer import Tokens, chunked, tokenize
from coocdb.text.words import find_tokens, have_letters

_EDGES = string.punctuation + string.whitespace + "«»“”„‘’…"


def stretches(texts: pa.Array, offsets: Integers) -> pa.Array:
    """Return the strings between consecutive byte offsets in the texts' buffer, without copying."""
    places = pa.py_buffer(offsets.astype(np.int32))
    return pa.StringArray.from_buffers(len(offsets) - 1, places, bytes_of(texts)[0])


def byte_offsets(texts: pa.Array, characters: Integers, joins_line_ends: bool = False) -> Integers:
    """Turn offsets in characters, from the start of the first text, into offsets in the buffer.

    With `joins_line_ends`, CR LF counts as one character.
    """
    data, offsets = bytes_of(texts)
    codes = np.frombuffer(data, np.int8)[offsets[0] : offsets[-1]]
    is_later = codes < -64  # all bytes of a character but its first are of the form 10xxxxxx
    if joins_line_ends:
        is_later[1:] |= (codes[:-1] == ord("\r")) & (codes[1:] == ord("\n"))
        is_later[offsets[offsets < offsets[-1]] - offsets[0]] = False
    later = np.flatnonzero(is_later)
    before = np.searchsorted(later - np.arange(len(later)), characters, side="right")
    return np.asarray(offsets[0] + characters + before)


def byte_spans(
    texts: pa.Array, rows: Integers, positions: Integers, options: TokenOptions
) -> Integers:
    """Return two rows: where some tokens start in the texts' buffer, and where they end.

    Token i is the one at `positions[i]` in the text `rows[i]`, which must be `blanked`. The texts
    are cut at spaces into chunks, as the tokenizer cuts them. Most chunks are one word with some
    punctuation around it, and the slow `token_spans` sees only the distinct other ones.
    """
    offsets = bytes_of(texts)[1]
    if options.pattern is not None:  # a pattern may match across spaces, so it has no chunks
        return offsets[rows] + _spans_in(texts, rows, positions, options)
    # A text may run through several passages. `remaining` is each wanted token's position among the
    # tokens of its text that later passages hold.
    spans, remaining = np.tile(offsets[rows + 1], (2, 1)), positions
    for start, chunk_starts, chunks in chunked(texts):
        kinds, first_chunks = flattened(chunks.documents)
        in_chunks = tokenize(chunks.words, options)
        first_tokens = offsets_of(in_chunks.lengths().take(to_numpy(kinds)))
        firsts = first_tokens[first_chunks]
        lengths = np.diff(firsts)[rows]
        here = np.flatnonzero((remaining >= 0) & (remaining < lengths))
        tokens = firsts[rows[here]] + remaining[here]
        at = np.searchsorted(first_tokens, tokens, side="right") - 1
        wanted, places = to_numpy(kinds).take(at), tokens - first_tokens.take(at)
        inner = _bare_spans(chunks.words, in_chunks).take(wanted, axis=1)
        others = np.flatnonzero(inner[1] == 0)
        inner[:, others] = _spans_in(chunks.words, wanted[others], places[others], options)
        spans[:, here] = start + chunk_starts[at] + inner
        if ((remaining := remaining - lengths) < 0).all():
            break
    return spans


def _bare_spans(chunks: pa.Array, tokens: Tokens) -> Integers:
    """Return the byte span of the token in each chunk that is one word with punctuation around it.

    Other chunks get the span (0, 0).
    """
    from_start = pc.utf8_ltrim(chunks, _EDGES)
    cores = pc.utf8_rtrim(from_start, _EDGES)
    sizes = [to_numpy(pc.binary_length(each)) for each in (chunks, from_start, cores)]
    places, offsets = flattened(tokens.documents)
    singles = np.flatnonzero(np.diff(offsets) == 1)
    own = tokens.words.take(places.take(offsets[singles]))
    bare = singles[to_numpy(pc.equal(pc.utf8_lower(own), pc.utf8_lower(cores.take(singles))))]
    spans = np.zeros((2, len(chunks)), np.int64)
    spans[:, bare] = (sizes[0] - sizes[1])[bare]
    spans[1, bare] += sizes[2][bare]
    return spans


def _spans_in(
    texts: pa.Array, rows: Integers, positions: Integers, options: TokenOptions
) -> Integers:
    """Return the spans as `byte_spans` does, but in bytes from the start of each text."""
    is_used = np.bincount(rows, minlength=len(texts)) > 0
    if not is_used.any():
        return np.zeros((2, 0), np.int64)
    rows, used = offsets_of(is_used)[rows], texts.filter(is_used).to_pylist()
    joined = "\n".join(used)
    firsts = offsets_of(np.fromiter(map(len, used), np.int64) + 1)[:-1]
    if options.pattern is None:
        spans = np.array(token_spans(joined, options))
    else:
        each = zip(used, firsts, strict=True)
        spans = np.hstack([np.array(token_spans(text, options)) + first for text, first in each])
    found = spans[:, np.searchsorted(spans[0], firsts)[rows] + positions]
    to_bytes = partial(byte_offsets, pa.array([joined], pa.string()))
    return to_bytes(found) - to_bytes(firsts)[rows]


def token_spans(text: str, options: TokenOptions) -> tuple[Integers, Integers]:
    """Return the offset of each token's first character, and of the character after its last."""
    edits: list[Integers] = []  # for each edit, the new offset of every earlier character

    def edit(pattern: re.Pattern[str], replace: Replacer, before: str) -> str:
        widths = np.ones(len(before), np.int64)

        def noted(match: re.Match[str]) -> str:
            if (replacement := replace(match)) != match[0]:
                widths[match.start() : match.end()] = 0
                widths[match.start()] = len(replacement)
            return replacement

        after = pattern.sub(noted, before)
        if after != before:
            edits.append(offsets_of(widths))
        return after

    # The bulk tokenizer sees each chunk after a space, so this does too.
    lead = " " if options.finds_words else ""
    folded = lead + fold_text(text, options, edit)
    tokens, starts = find_tokens(folded.replace("\n", " ") if lead else folded, options)
    starts = starts - len(lead)
    ends = starts + to_numpy(pc.utf8_length(tokens))
    if "numbers" in options.ignore:
        is_kept = have_letters(tokens)
        starts, ends = starts[is_kept], ends[is_kept]
    for offsets in reversed(edits):
        # A span covers every character that its token has a part of, and dropped ones after it.
        ends = offsets[np.searchsorted(offsets, ends)]
        starts, ends = np.searchsorted(offsets, [starts, ends], side="right") - 1
    return starts, ends
