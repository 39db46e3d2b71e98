"""The exceptions and notices that users see.

Messages are written with the command line's flags, such as --min-count. In Python they are shown
with keywords, such as `min_count`.
"""

import difflib
import inspect
import re
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice, takewhile

# Comparing spellings takes quadratic time, so a longer word gets no suggestions.
LONGEST_TYPO = 200


# This finds the flags in a message, in its last branch. The branches before it match users' text,
# which must stay as it is: a file's name at the start, the SQL that DuckDB quotes at the end, and
# anything in quotes.
_FLAG = re.compile(
    r"""^(?!--)[^:\n]*?\.[a-z]\w*(?=[: ]) | \nLINE\ \d+:.*
    | (?<!\w)(?P<quote>['"`])(?:\\.|(?!(?P=quote))[^\\])*+(?P=quote)
    | (?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*+)(?![\w/\\-]|\.\w)(?P<next>\ \w+)?""",
    re.VERBOSE | re.DOTALL,
)
# This maps each declared option to its choices, if it has any. `options.base` fills it. Anything
# else that looks like a flag is taken for a user's text.
OPTION_CHOICES: dict[str, set[str]] = {}
_shows_flags = False


@contextmanager
def showing_flags(shown: bool = True) -> Iterator[None]:
    """Have messages in every thread name options by their flags, as the command line does."""
    global _shows_flags
    before, _shows_flags = _shows_flags, shown
    try:
        yield
    finally:
        _shows_flags = before


def with_keywords(text: str) -> str:
    """Rewrite each flag in a text, such as --min-count or --values ppmi, as Python's keyword."""

    def spelled(match: re.Match[str]) -> str:
        name, following = (match["name"] or "").replace("-", "_"), match["next"] or ""
        if name not in OPTION_CHOICES:
            return match[0]
        if (value := following.strip()).isdecimal():
            return f"`{name}={value}`"
        if value in OPTION_CHOICES[name]:
            return f"`{name}={value!r}`"
        return f"`{name}`{following}"

    return _FLAG.sub(spelled, text)


def _worded(message: str) -> str:
    return message if _shows_flags else with_keywords(message)


class Error(Exception):
    """Something that the user can fix. The message names the cause and the place."""

    def __str__(self) -> str:
        return _worded(super().__str__())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class OptionError(Error, ValueError):
    """A wrong call: an unknown option, a bad value, or options that conflict."""


class InputError(Error, ValueError):
    """A source or a document that cannot be read or stored."""


class ConflictError(InputError):
    """A document whose id is already stored with other content."""

    ids: Iterable[str] = ()  # those that are known to conflict


class QueryError(Error):
    """SQL from the user that fails, or that would change the store."""


class StoreError(Error):
    """A store that is missing, damaged, too new, or cannot be written."""


class NoStoreError(StoreError):
    """A path that holds no store."""


class BusyError(StoreError):
    """Another process or thread held the store for longer than the wait."""


class UnknownWordError(Error, KeyError):
    """A word that was not counted. The message suggests similar spellings among `known`."""

    def __init__(self, word: str, known: Iterable[str] = (), reason: str = "") -> None:
        super().__init__(word)
        self.word = word
        self.reason = reason
        known = known if len(word) <= LONGEST_TYPO else ()
        self.suggestions = difflib.get_close_matches(str(word), known, n=3, cutoff=0.7)

    def __str__(self) -> str:
        reason = f": {_worded(self.reason)}" if self.reason else ""
        hint = f". Did you mean {listed(self.suggestions)}?" if self.suggestions else ""
        return f"unknown word {self.word!r}{reason}{hint}"


class Notice(UserWarning):
    """The call went through, but the user should know something."""


_OURS = ("coocdb", "contextlib", "functools")
_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Collect this thread's notices in a list, and issue no warnings for them.

    `warnings.catch_warnings` would not do, since all threads share its filters.
    """
    notices: list[str] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def notify(message: str) -> None:
    """Issue a `Notice` that points at the user's line. The command line prints it instead."""
    if (notices := _collected.get()) is not None:
        notices.append(_worded(message))
        return
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    inside = takewhile(lambda name: name.partition(".")[0] in _OURS, modules)
    users_line = len(list(inside)) + 1
    warnings.warn(_worded(message), Notice, stacklevel=users_line)


def listed(names: Iterable[str], most: int = 10) -> str:
    """Quote the first few names for a message, and count the rest."""
    remaining = iter(names)
    shown = ", ".join(repr(name) for name in islice(remaining, most))
    hidden = sum(1 for _ in remaining)
    return f"{shown} and {hidden:,} more" if hidden else shown
