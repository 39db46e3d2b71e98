"""Reads the topics that `coherence` scores: lists of words, from Python or from a file."""

import math
import os
import re
from collections.abc import Iterable, Mapping

from coocdb.errors import InputError, OptionError
from coocdb.options.arguments import checked_path, checked_words, native, refuse
from coocdb.options.word_lists import cells, read_lines

_MOST_PAIRS = 5_000_000  # a thousand topics of a hundred words
# A comma between digits may be part of a number.
_SEPARATORS = re.compile(r"\t|;|(?<!\d),|,(?!\d)")


def checked_topics(topics: object) -> list[list[str]]:
    """Return each topic's words, given a list of lists or a file with one topic a line."""
    if isinstance(topics, str | os.PathLike):
        lists = _read(checked_path(topics, "the file of topics"))
    else:
        lists = _as_lists(topics)
    if (pairs := sum(math.comb(len(words), 2) for words in lists)) > _MOST_PAIRS:
        raise OptionError(
            f"the topics have {pairs:,} pairs of words, and {_MOST_PAIRS:,} is the most: "
            "give the top ten or twenty words of each"
        )
    return lists


def _as_lists(topics: object) -> list[list[str]]:
    expected = "a list of lists of words, or the path of a file"
    given = native(topics)
    if not isinstance(given, Iterable) or isinstance(given, Mapping | bytes):
        refuse("topics", expected, topics)
    lists = []
    for number, topic in enumerate(map(native, given), 1):
        if isinstance(topic, str):
            refuse("topics", expected, topics)
        words = checked_words(topic, f"a word of topic {number}")
        if len(words) < 2:
            raise OptionError(f"topic {number} needs at least two words, not {words!r}")
        lists.append(words)
    return lists


def _read(path: str) -> list[list[str]]:
    topics = []
    for number, line in enumerate(read_lines(path, "topics"), 1):
        words = _words_of(line, f"{path}, line {number}")
        if len(words) == 1:
            raise InputError(f"{path}, line {number}: one word is no topic. Give one topic a line")
        if words:
            topics.append(words)
    if not topics:
        raise InputError(f"{path} holds no topics: give the words of one on each line")
    return topics


def _words_of(line: str, place: str) -> list[str]:
    """Split a line at its tabs, semicolons or commas. Only a line with none is split at spaces."""
    if not (separator := _SEPARATORS.search(line)) and len(words := line.split()) > 1:
        return words
    return [*filter(None, cells(line, place, separator[0] if separator else ","))]
