"""Tokenising many texts at once.

The texts are cut at whitespace into chunks, and only the distinct chunks are analysed. "Oil rose,
oil fell." has the chunks `Oil `, `rose, `, `oil ` and `fell.`. Most chunks are one word with some
punctuation around it, which Arrow can trim and fold. Only the others go to ICU's word breaker, in
`words.py`. Each chunk's tokens are then copied to every place where the chunk occurs.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import (
    Flags,
    Integers,
    as_lists,
    bytes_of,
    flattened,
    offsets_of,
    pc,
    to_numpy,
)
from coocdb.runtime.user_regex import refuse_if_slow, repeats_a_group
from coocdb.text.folding import code_points, fold_text
from coocdb.text.languages import has_dotless_i
from coocdb.text.words import as_column, find_tokens, have_letters

# No token starts or ends with this punctuation. `&`, `#` and `@` can start one.
_ASCII_EDGES = "!\"$%'()*+,-./:;<=>?[\\]^_`{|}~"
# Outside ASCII the apostrophe is not trimmed, since it can end a Hebrew word.
_OTHER_EDGES = _ASCII_EDGES.replace("'", "") + "«»‹›“”„‘‚¿¡…–—،؛؟।"
# ICU never breaks a run of these letters: those of the scripts before Thai, and a few more.
_LETTER = r"[^\P{L}\x{e00}-\x{109f}\x{1100}-\x{1dff}\x{2000}-\x{10ffff}]|[0-9]"
_ONE_WORD = rf"^(?:(?:{_LETTER})(?:{_LETTER}|[^\PM\x{{e00}}-\x{{10ffff}}])*|[가-힣]+)$"
_PASSAGE_BYTES = 8 << 20
# A user's pattern can be applied chunk by chunk if it has this form, because it then matches no
# space and has no anchor. `\b-` is excluded: in a class, it starts a range that may hold spaces.
_BLIND_TO_SPACES = re.compile(r"(?:\\[dw]|\\b(?!-)|\\[^\w\0- ]|[^\\.^$\0- ])*")
_ASCII_SPACE = re.compile(rb"[\t-\r ]")


@dataclass(frozen=True)
class Tokens:
    """Tokenised documents. `words` holds each word once, and `documents` lists positions in it."""

    words: pa.Array
    documents: pa.Array

    @classmethod
    def of_lists(cls, lists: pa.Array) -> "Tokens":
        """Encode a column that holds a list of strings for each document."""
        tokens, offsets = flattened(lists)
        return cls._encoded(tokens, offsets)

    @classmethod
    def _encoded(cls, tokens: pa.Array, offsets: Integers) -> "Tokens":
        encoded = tokens.dictionary_encode()
        return cls(encoded.dictionary, as_lists(encoded.indices, offsets))

    def lengths(self) -> Integers:
        """Return each document's number of tokens."""
        return to_numpy(self.documents.value_lengths())

    def only(self, is_kept: Flags) -> "Tokens":
        """Keep the tokens that are flagged, in a row of flags for all the documents' tokens."""
        places, offsets = flattened(self.documents)
        return Tokens(self.words, as_lists(places.filter(is_kept), offsets_of(is_kept)[offsets]))


def tokenize(texts: pa.Array, options: TokenOptions) -> Tokens:
    """Fold the texts and split them into tokens. A document's text must be `blanked` first."""
    if options.pattern is not None and not _BLIND_TO_SPACES.fullmatch(options.pattern):
        tokens = _tokenize_by_pattern(texts, options)
    else:
        passages = [_tokenize_chunks(chunks, options) for *_, chunks in chunked(texts)]
        tokens = passages[0] if len(passages) == 1 else _join_passages(passages)
    if "numbers" in options.ignore:
        return tokens.only(have_letters(tokens.words).take(to_numpy(tokens.documents.flatten())))
    return tokens


def refuse_slow_pattern(texts: pa.Array, options: TokenOptions) -> None:
    """Raise an error if a user's pattern that repeats a group takes very long over these texts."""
    if options.pattern is None or not repeats_a_group(options.pattern):
        return
    if _BLIND_TO_SPACES.fullmatch(options.pattern):
        searched = [_as_lines(chunks.words) for *_, chunks in chunked(texts)]
    else:
        searched = texts.to_pylist()
    refuse_if_slow(options.pattern, "--pattern", [fold_text(text, options) for text in searched])


def chunked(texts: pa.Array) -> Iterator[tuple[int, Integers, Tokens]]:
    """Cut the texts into chunks that end after each ASCII space.

    That takes much memory, so it is done for a passage of a few megabytes at a time. For each
    passage, yield its offset in the texts' buffer, its chunks' offsets within it, and the chunks of
    each text, encoded as `Tokens`.
    """
    data, offsets = bytes_of(texts)
    for start, stop in _passages(data, int(offsets[0]), int(offsets[-1])):
        chunks, firsts = _chunks_of(data[start:stop], offsets.clip(start, stop) - start)
        yield start, bytes_of(chunks)[1], Tokens._encoded(chunks, firsts)


def tokenize_each(texts: Sequence[str], options: TokenOptions) -> list[list[str]]:
    """Return the tokens of each of a few short texts, as Python strings."""
    found = tokenize(pa.array(texts, pa.string()), options)
    places, offsets = flattened(found.documents)
    lists: list[list[str]] = as_lists(found.words.take(places), offsets).to_pylist()
    return lists


def _passages(data: pa.Buffer, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Cut a range of bytes into passages. Each ends after a space, so no token is split."""
    while space := _ASCII_SPACE.search(memoryview(data), min(start + _PASSAGE_BYTES, stop), stop):
        yield start, space.end()
        start = space.end()
    yield start, stop


def _tokenize_chunks(chunks: Tokens, options: TokenOptions) -> Tokens:
    """Analyse the distinct chunks, and replace each chunk of each document with its tokens."""
    analysed = Tokens.of_lists(_analyse(chunks.words, options))
    chunk_numbers, chunk_offsets = flattened(chunks.documents)
    if (analysed.lengths() == 1).all():  # as in text that is tokenised already
        return Tokens(
            analysed.words, as_lists(analysed.documents.values.take(chunk_numbers), chunk_offsets)
        )
    by_chunk = analysed.documents.take(chunk_numbers)
    offsets = to_numpy(by_chunk.offsets)[chunk_offsets]
    return Tokens(analysed.words, as_lists(by_chunk.values, offsets))


def _join_passages(passages: list[Tokens]) -> Tokens:
    """Join the tokens of consecutive passages, and merge their vocabularies.

    Each passage has a list for every document, which is empty if the document lies outside it.
    """
    encoded = pa.concat_arrays([passage.words for passage in passages]).dictionary_encode()
    firsts = offsets_of(np.array([len(passage.words) for passage in passages])).tolist()
    tokens = [
        encoded.indices[first:].take(passage.documents.flatten())
        for first, passage in zip(firsts, passages, strict=False)
    ]
    lengths = np.sum([passage.lengths() for passage in passages], axis=0)
    return Tokens(encoded.dictionary, as_lists(pa.concat_arrays(tokens), offsets_of(lengths)))


def _chunks_of(data: pa.Buffer, offsets: Integers) -> tuple[pa.Array, Integers]:
    """Return the chunks of some texts, and the position of each text's first chunk.

    The chunks share the texts' bytes, whereas Arrow's own split would copy them.
    """
    codes = np.frombuffer(data, np.uint8)
    starts_chunk = np.empty(len(codes) + 1, bool)
    is_space = starts_chunk[1:]
    # The five control characters from tab to carriage return count as spaces too.
    np.less(np.subtract(codes, ord("\t"), out=is_space.view(np.uint8)), 5, out=is_space)
    is_space |= codes == ord(" ")
    starts_chunk[offsets] = True
    starts = np.flatnonzero(starts_chunk).astype(np.int32)
    chunks = pa.StringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), data)
    return chunks, np.searchsorted(starts, offsets)


def _analyse(chunks: pa.Array, options: TokenOptions) -> pa.Array:
    """Return a list of tokens for each chunk. Most are one ASCII word, which Arrow can fold."""
    chunks = pc.ascii_rtrim_whitespace(chunks)
    if options.pattern is not None:
        return _split(fold_text(_as_lines(chunks), options), options)
    trimmed = pc.ascii_trim(chunks, _ASCII_EDGES) if options.finds_words else chunks
    is_plain = to_numpy(pc.ascii_is_alnum(trimmed))
    if has_dotless_i(options.language):
        is_plain = is_plain & ~to_numpy(pc.match_substring(trimmed, "I"))
    is_other = ~is_plain & (to_numpy(pc.binary_length(trimmed)) > 0)
    plain = trimmed.filter(is_plain)
    plain = plain if options.keep_case else pc.ascii_lower(plain)
    return _interleave(is_plain, plain, is_other, _fold_and_split(chunks.filter(is_other), options))


def _fold_and_split(chunks: pa.Array, options: TokenOptions) -> pa.Array:
    """Tokenise the chunks that are not plain ASCII words. Those that fold to one word skip ICU."""
    if not len(chunks):  # returning early avoids loading ICU
        return pa.array([], pa.list_(pa.string()))
    folded = fold_text(_as_lines(chunks), options)
    if folded.isascii():  # plain ASCII words were taken out before, so these need ICU
        return _split(folded, options)
    chunks = pc.split_pattern(pa.array([folded], pa.string()), "\n").values[:-1]
    trimmed = pc.utf8_trim(chunks, _OTHER_EDGES) if options.finds_words else chunks
    is_word = to_numpy(pc.match_substring_regex(trimmed, _ONE_WORD))
    others = _split(_as_lines(chunks.filter(~is_word)), options)
    return _interleave(is_word, trimmed.filter(is_word), ~is_word, others)


def _split(lines: str, options: TokenOptions) -> pa.Array:
    """Return a list of tokens for each line of folded text, from one call of `find_tokens`.

    Each line gets a space before it, as its chunk had in the text.
    """
    lines = "\n" + lines
    tokens, starts = find_tokens(lines.replace("\n", " "), options)
    return as_lists(
        tokens, np.searchsorted(starts, np.flatnonzero(code_points(lines) == ord("\n")))
    )


def _as_lines(strings: pa.Array) -> str:
    """Join strings into one, with a line feed after each."""
    listed = as_lists(pa.concat_arrays([strings, pa.array([""])]), np.array([0, len(strings) + 1]))
    return str(pc.binary_join(listed, "\n")[0].as_py())


def _interleave(has_word: Flags, words: pa.Array, has_list: Flags, lists: pa.Array) -> pa.Array:
    """Return a list of tokens for each chunk, from the two groups that were analysed apart.

    A chunk with `has_word` gets the next of `words`, one with `has_list` gets the next of `lists`,
    and any other gets an empty list.
    """
    place = np.full(len(has_word), len(words) + len(lists))
    place[has_word] = np.arange(len(words))
    place[has_list] = len(words) + np.arange(len(lists))
    singles = as_lists(words, np.arange(len(words) + 1))
    return pa.concat_arrays([singles, lists, pa.array([[]], lists.type)]).take(place)


def _tokenize_by_pattern(texts: pa.Array, options: TokenOptions) -> Tokens:
    """Tokenise whole texts with a user's pattern, for a pattern whose matches may span chunks."""
    pattern = re.compile(options.pattern or "")
    lengths: list[int] = []

    def documents() -> Iterator[list[str]]:
        for text in texts.to_pylist():
            folded = fold_text(text, options)
            # findall is twice as quick, but gives the groups of a pattern that has any.
            matches = map(re.Match.group, pattern.finditer(folded))
            found = list(filter(None, matches if pattern.groups else pattern.findall(folded)))
            lengths.append(len(found))
            yield found

    tokens = as_column(chain.from_iterable(documents()))
    return Tokens._encoded(tokens, offsets_of(np.array(lengths, np.int64)))
