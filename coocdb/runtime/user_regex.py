"""Runs a user's regular expression, and stops one that would take very long."""

import math
import re
import time
from collections.abc import Iterator
from typing import Any

from coocdb.errors import OptionError

# A sound expression searches a megabyte in a small part of a second.
FREE_SECONDS, SECONDS_PER_CHARACTER, SECONDS_PER_SEARCH = 5.0, 1e-6, 2e-5

_MOST_REPEATS = 1_000_000
_LEAST_REPEATS = re.compile(r"(\)?)\s*\{(\d{1,20})")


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
