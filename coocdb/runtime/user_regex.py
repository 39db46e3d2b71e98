"""Runs a user's regular expression, and stops one that would take very long."""

import marshal
import math
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from coocdb.errors import OptionError

# A sound expression searches a megabyte in a small part of a second.
FREE_SECONDS, SECONDS_PER_CHARACTER, SECONDS_PER_SEARCH = 5.0, 1e-6, 2e-5

_MOST_REPEATS = 1_000_000
_LEAST_REPEATS = re.compile(r"(\)?)\s*\{(\d{1,20})")

# Only a repeated group can make a search take twice as long for each further character.
_REPEATED_GROUP = re.compile(r"\)\s*[*+{]")
# A trial is timed by the clock, so it needs room for a busy machine.
_TRIAL_MARGIN = 4
_TRIAL = """
import marshal, re, signal, sys
pattern, texts, seconds = marshal.loads(sys.stdin.buffer.read())
if hasattr(signal, "alarm"):  # so that the trial ends even if coocdb is killed
    signal.alarm(seconds)
expression = re.compile(pattern)
for text in texts:
    expression.sub("", text)
"""


def repeats_a_group(pattern: str) -> bool:
    return _REPEATED_GROUP.search(pattern) is not None


def refuse_if_slow(pattern: str, option: str, texts: list[str]) -> None:
    """Try an expression of Python's `re` on the texts, in a process that can be stopped.

    `re` has no time limit of its own. `UserRegex` cannot take its place for tokens, because the
    `regex` package counts other characters as parts of a word, so a store's tokens would change.
    """
    allowed = _TRIAL_MARGIN * (FREE_SECONDS + SECONDS_PER_CHARACTER * sum(map(len, texts)))
    command = [sys.executable, "-I", "-S", "-c", _TRIAL]
    given = marshal.dumps((pattern, texts, int(allowed) + 60))
    try:
        subprocess.run(command, input=given, capture_output=True, timeout=allowed, check=False)
    except subprocess.TimeoutExpired:
        raise OptionError(
            f"{option} {pattern!r} was stopped after {allowed:.0f} seconds. "
            r"Write it so that a word can match in only one way, as in \w+(?:-\w+)*"
        ) from None


class UserRegex:
    """The value of an `option`, in which ^ and $ match at each line."""

    def __init__(self, pattern: str, option: str) -> None:
        import regex

        self._name = f"{option} {pattern!r}"
        # The `regex` package, which has a time limit for searches, writes out repeats in memory.
        counts = [(bool(group), int(count)) for group, count in _LEAST_REPEATS.findall(pattern)]
        of_groups = math.prod(count or 1 for is_group, count in counts if is_group)
        of_others = max((count or 1 for is_group, count in counts if not is_group), default=1)
        if of_groups * of_others > _MOST_REPEATS:
            raise OptionError(f"{self._name} asks for over {_MOST_REPEATS:,} repeats")
        try:
            self._compiled = regex.compile(pattern, regex.MULTILINE)
        except (regex.error, RecursionError, ValueError) as error:
            raise OptionError(f"{self._name} is not a regex: {error}") from error
        self.group_names: list[str] = list(self._compiled.groupindex)
        self._allowed, self._spent = FREE_SECONDS, 0.0

    def matches(self, text: str, place: str) -> Iterator[Any]:
        """Yield the matches in a text.

        The limit is on the processor time of all this object's searches, so many short texts that
        are each a little slow are stopped too.
        """
        self._allowed += SECONDS_PER_CHARACTER * len(text)
        position = 0
        while position <= len(text):
            self._allowed += SECONDS_PER_SEARCH
            started, left = time.thread_time(), max(self._allowed - self._spent, 0.001)
            try:
                match = self._compiled.search(text, position, concurrent=False, timeout=left)
                self._spent += time.thread_time() - started
            except (TimeoutError, MemoryError):
                match, self._spent = None, math.inf
            if self._spent > self._allowed:
                raise OptionError(
                    f"{self._name} was stopped after {self._allowed:.0f} seconds on {place}. "
                    "Begin it with ^ or a fixed word, and put no repeat inside another"
                )
            if match is None:
                return
            yield match
            position = max(match.end(), match.start() + 1, position + 1)
