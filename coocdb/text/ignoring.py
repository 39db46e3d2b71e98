"""Blanks out the text that --ignore keeps from becoming tokens.

Each ignored byte becomes a space, so a token has the same offsets in the blanked text as in the
stored one. Whatever looks for the tokens of a document therefore blanks it first, and can then cut
lines and sentences out of the text as it was written. `--ignore numbers` is about tokens and not
text, so the tokenizer applies that one.
"""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from coocdb.options.index import TokenOptions
from coocdb.runtime.arrays import Integers, bytes_of, distinct
from coocdb.runtime.user_regex import UserRegex
from coocdb.text.gutenberg import Wrapping
from coocdb.text.spans import byte_offsets

Spans = Iterable[tuple[int, int]]

# HTML's elements, with the obsolete ones that old pages still have.
_ELEMENTS = """
a abbr acronym address area article aside audio b base bdi bdo big blink blockquote body br button
canvas caption center cite code col colgroup data datalist dd del details dfn dialog div dl dt em
embed fieldset figcaption figure font footer form frame frameset h[1-6] head header hgroup hr html
i iframe img input ins kbd label legend li link main map mark marquee menu meta meter nav nobr
noframes noscript object ol optgroup option output p param picture pre progress q rp rt ruby s samp
script search section select slot small source span strike strong style sub summary sup table tbody
td template textarea tfoot th thead time title tr track tt u ul var video wbr
"""
# A tag with attributes must give one of them a value, since `a<b and c>d` is no tag.
_TAG = re.compile(
    rf"""(?xi) </? (?:{"|".join(_ELEMENTS.split())})
    (?: (?:\s++[\w:-]++)++ \s*+=\s*+ (?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++)
        (?: \s*+[\w:-]++ (?:\s*+=\s*+ (?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))? )*+ )?
    \s*+/?>""".encode()
)


def blanked(texts: pa.Array, options: TokenOptions) -> pa.Array:
    """Return whole documents' texts with spaces for what is ignored, at the same offsets."""
    found = []
    if "tags" in options.ignore:
        found.append(_search(texts, "<", lambda text: map(re.Match.span, _TAG.finditer(text))))
    if "gutenberg" in options.ignore:
        found.append(_search(texts, "***", lambda text: Wrapping.of(text).spans))
    found += [_matches(texts, pattern) for pattern in options.ignored_patterns]
    if not any(map(len, found)):
        return texts
    data, offsets = bytes_of(texts)
    codes = np.frombuffer(data, np.uint8)[: offsets[-1]].copy()
    for edges in found:
        # The edges cut the bytes into stretches, of which every second one is ignored.
        lengths = np.diff(edges, prepend=0, append=len(codes))
        codes[np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)] = ord(" ")
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(codes))


def _search(texts: pa.Array, clue: str, find: Callable[[memoryview], Spans]) -> Integers:
    """Return the starts and ends, alternating, of the spans that `find` gives for the texts.

    Only the texts that contain `clue` are searched, and NumPy picks those quickly.
    """
    data, offsets = bytes_of(texts)
    codes, view = np.frombuffer(data, np.uint8)[: offsets[-1]], memoryview(data).cast("B")
    places = offsets[0] + np.flatnonzero(codes[offsets[0] :] == ord(clue[0]))
    for distance, character in enumerate(clue[1:], 1):
        places = places[codes.take(places + distance, mode="clip") == ord(character)]
    rows = distinct(np.searchsorted(offsets, places, side="right") - 1)

    def edges() -> Iterator[int]:
        for start, end in zip(offsets[rows].tolist(), offsets[rows + 1].tolist(), strict=True):
            yield from (start + edge for span in find(view[start:end]) for edge in span)

    return np.fromiter(edges(), np.int64)


def _matches(texts: pa.Array, pattern: str) -> Integers:
    """Return the starts and ends, alternating, of the matches of a user's expression.

    The expression sees each line end as a line feed, so that it matches alike in files from any
    system.
    """

    def edges() -> Iterator[int]:
        expression, first = UserRegex(pattern, "--ignore"), 0
        for written in texts.to_pylist():
            text = written.replace("\r\n", "\n").replace("\r", "\n")
            for match in expression.matches(text, f"the text that starts {text[:40]!r}"):
                yield first + match.start()
                yield first + match.end()
            first += len(text)

    return byte_offsets(texts, np.fromiter(edges(), np.int64), joins_line_ends=True)
