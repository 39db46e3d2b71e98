"""The options that say what a token is in a store, and what a pair is in an index."""

import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from coocdb.errors import OptionError, listed, notify
from coocdb.options.base import Option, Options, flag
from coocdb.options.word_lists import checked_synonyms, named_stopwords, read_word_file
from coocdb.runtime.extras import require
from coocdb.runtime.user_regex import UserRegex
from coocdb.stopwords import languages

_IGNORED_BY_DEFAULT = frozenset({"tags", "gutenberg"})
# A stopword of three words is more likely a row of words, and `the 120` or `the #note` a word
# with its frequency or a comment.
_UNLIKELY_RUN = re.compile(r" (?:[^ ]* |[#\d])")
_IGNORE_NAMES = _IGNORED_BY_DEFAULT | {"numbers", "none"}


class TokenOptions(Options, heading="Tokens"):
    """How text is cut into tokens. These options are fixed when a store is created."""

    tokenizer: Annotated[
        Literal["words", "social", "whitespace"],
        Option("Split into words; into words, #tags, @names and emoji; or at whitespace alone."),
    ] = "words"
    pattern: Annotated[str | None, Option("Tokens are the matches of this.", metavar="REGEX")] = (
        None
    )
    keep_case: Annotated[bool, Option("Do not lower-case the text.")] = False
    keep_hyphens: Annotated[bool, Option("Do not split words such as e-mail.")] = False
    ignore: Annotated[
        Sequence[str],
        Option(
            "Take no tokens from HTML tags, Project Gutenberg's licence, numbers, or the matches "
            "of a regex. Repeatable. The first two are ignored unless you give none.",
            metavar="tags|gutenberg|numbers|none|REGEX",
        ),
    ] = ()
    language: Annotated[
        str, Option("The language, for sentences, elision and case.", metavar="CODE")
    ] = "en"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (language := _standard_code(self.language)):
            raise OptionError(
                f"--language {self.language!r} names no language. Give its ISO 639 code of two "
                f"or three letters, such as {', '.join(languages())}"
            )
        self._set("language", language)
        self._set("ignore", _all_ignored(self.ignore, self.finds_words))
        if self.keep_hyphens and not self.finds_words:
            raise OptionError(
                "--keep-hyphens has no effect here: --pattern and --tokenizer whitespace "
                "say by themselves whether a hyphen splits a word"
            )
        if self.pattern is None:
            return
        if self.tokenizer != "words":
            raise OptionError("--pattern and --tokenizer both say what a token is: give one")
        try:
            re.compile(self.pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise OptionError(f"--pattern {self.pattern!r} is not a regex: {error}") from error

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Self:
        """Read the options that a file recorded.

        Versions before 0.3.0 ignored nothing, and 0.1.0 took an unknown language for English.
        """
        language = _standard_code(values.get("language", "en")) or "en"
        return cls(**{"ignore": "none", **values, "language": language})

    @classmethod
    def checked(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Check the token options among the keywords, and return them.

        --ignore gets no defaults yet, since those depend on the tokenizer of the store.
        """
        given = {name: cls.declared[name].checked(v) for name, v in cls.given(keywords).items()}
        cls(**given)  # raises if the options contradict each other
        return given

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"ignore": list(self.ignore)}

    @property
    def ignored_patterns(self) -> list[str]:
        """The values of --ignore that are regular expressions."""
        return [each for each in self.ignore if each not in _IGNORE_NAMES]

    @property
    def finds_words(self) -> bool:
        return self.tokenizer != "whitespace" and self.pattern is None


def _all_ignored(given: Sequence[str], finds_words: bool) -> tuple[str, ...]:
    """Add the defaults to the values of --ignore, and return them in one standard form.

    That form has `none` only where it is needed, so values of the same effect compare equal.
    """
    values = set()
    for value in given:
        names = {each.strip() for each in value.split(",")}
        values |= names if names <= _IGNORE_NAMES else {_checked_pattern(value)}
    defaults = _IGNORED_BY_DEFAULT if finds_words else frozenset()
    values = values - {"none"} if "none" in values else values | defaults
    needs_none = not values or not values >= defaults
    return ("none", *sorted(values)) if needs_none else tuple(sorted(values))


def _checked_pattern(value: str) -> str:
    """Return a regex of --ignore. Refuse one that looks like a misspelt name or list of names."""
    names = {name.removesuffix("s"): name for name in _IGNORE_NAMES}
    typed = (each.strip().lower().removesuffix("s") for each in value.split(","))
    if meant := ",".join(names[each] for each in typed if each in names):
        raise OptionError(f"--ignore {value!r} would be a regex. Did you mean {meant}?")
    if not value:
        raise OptionError("--ignore '' matches nothing. To ignore nothing, give none")
    UserRegex(value, "--ignore")  # raises if the regex is not valid
    return value


def _standard_code(code: str) -> str | None:
    """Return the shortest code of a language, such as `de` for `deu`, or None if there is none."""
    if not (match := re.fullmatch(r"([A-Za-z]{2,3})([-_]\w+)?", code)):
        return None
    language, region = match[1].lower(), match[2] or ""
    if language not in languages():  # a common code is known without the slow import
        import langcodes

        if not langcodes.tag_is_valid(language):
            return None
        if len(language) == 3:
            language = langcodes.Language.get(language).prefer_macrolanguage().language or language
    return language + region


def _stemmer_code(code: str) -> str:
    """Return the code by which Snowball knows a language, such as `pt` for `pt-BR`."""
    stemmers = require("Stemmer", "stem", "--stem")
    language = re.split("[-_](?=..$)", code.lower())[0]
    language = "no" if language in ("nb", "nn") else language
    try:
        stemmers.Stemmer(language)
    except (KeyError, UnicodeError):
        raise OptionError(
            f"--stem {code!r} names no stemmer. Give a code such as en or pt, for one of "
            + ", ".join(stemmers.algorithms())
        ) from None
    return language


MAX_WINDOW = 1000
TERM_STEPS = ("fold", "lemmas", "stem", "phrases", "synonyms")
# The options that shape each context's pairs. Units have none.
_OPTIONS_OF_CONTEXT = {
    "window": ("window", "direction", "weighting", "boundary", "keep_gaps"),
    "dependency": ("direction", "relations"),
}
# Divisible by 1 to 16, and fine enough that any other 1/d is within 1e-6 of its rounding.
_FINEST_SCALE = 720_720 * 1024


class CountingOptions(Options, heading="Counting"):
    """Which tokens are counted and which of them form pairs. These options define an index."""

    context: Annotated[
        Literal["window", "sentence", "paragraph", "document", "dependency"],
        Option("Count within a window, the units that hold both words, or links to heads."),
    ] = "window"
    window: Annotated[int, Option("Count words up to this far apart.", low=1, high=MAX_WINDOW)] = 5
    direction: Annotated[
        Literal["both", "left", "right"],
        Option("The side of the word on which its context stands."),
    ] = "both"
    weighting: Annotated[
        Literal["none", "harmonic", "linear"],
        Option("At distance d a pair weighs 1, 1/d, or (N + 1 - d)/N."),
    ] = "none"
    boundary: Annotated[
        Literal["document", "paragraph", "sentence"], Option("What a window never crosses.")
    ] = "document"
    relations: Annotated[
        Sequence[str], Option("Count only links of these relations.", commas=True)
    ] = ()
    fold: Annotated[
        bool, Option("Fold supplied tokens as text is, and drop their punctuation.")
    ] = False
    lemmas: Annotated[bool, Option("Count lemmas: those supplied, or else looked up.")] = False
    stem: Annotated[str, Option("Count Snowball stems, for a code such as en.", metavar="LANG")] = (
        ""
    )
    phrases: Annotated[
        Sequence[str],
        Option(
            "Count each phrase in this file as one term. Repeatable.", metavar="FILE", files=True
        ),
    ] = ()
    synonyms: Annotated[
        Any,
        Option(
            "Count variants as one term, from lines of 'term: variant, variant'.",
            metavar="FILE",
            python="Mapping[str, Words] | FilePath",
        ),
    ] = ()
    stopwords: Annotated[
        Sequence[str],
        Option("Take these words out first. Repeatable.", metavar="CODE|FILE", files=True),
    ] = ()
    vocabulary: Annotated[
        Sequence[str] | None,
        Option("Count only the words in this file. Repeatable.", metavar="FILE", files=True),
    ] = None
    keep_gaps: Annotated[bool, Option("Words taken out still take up a position.")] = False
    tags: Annotated[Sequence[str], Option("Count only tokens with these tags.", commas=True)] = ()
    context_tags: Annotated[
        Sequence[str], Option("Contexts must have these tags.", commas=True)
    ] = ()

    def __post_init__(self) -> None:
        # A bare string names a list; the strings in a list are words. Lists are then kept as
        # their words, so that an index never depends on a file.
        for name in ("stopwords", "vocabulary", "phrases"):
            if isinstance(getattr(self, name), str):
                self._set(name, Path(getattr(self, name)))
        super().__post_init__()
        for name in ("stopwords", "vocabulary", "phrases", "tags", "context_tags", "relations"):
            if (entries := getattr(self, name)) is not None:
                words = {word for entry in entries for word in _expanded(entry, name)}
                self._set(name, tuple(sorted(words)))
        self._set("synonyms", checked_synonyms(self.synonyms))
        self._set("stem", self.stem and _stemmer_code(self.stem))

    @classmethod
    def checked(cls, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Check the counting options among the keywords, and return them with their files read."""
        given = cls.given(keywords)
        _warn_of_listed_codes(given.get("stopwords"))
        options = cls(**given)
        _warn_of_wildcards(options)
        if doubtful := [each[:40] for each in options.stopwords if _UNLIKELY_RUN.search(each)]:
            notify(
                f"--stopwords takes out {listed(doubtful, 3)} only where those words stand in a "
                "row. For single words, put commas between them"
            )
        return {name: value for name, value in vars(options).items() if name in given}

    @classmethod
    def chooses_context(cls, keywords: Mapping[str, Any]) -> bool:
        """Return whether the keywords give --context, or an option of one, such as --window."""
        return (
            not cls.given(keywords)
            .keys()
            .isdisjoint(["context", *chain(*_OPTIONS_OF_CONTEXT.values())])
        )

    def overridden(self, keywords: Mapping[str, Any]) -> Self:
        """Return a copy in which the keywords replace these options.

        Options that the new context has no use for go back to their defaults.
        """
        if not (given := self.checked(keywords)):
            return self
        merged = vars(self) | given
        for name in (*_OPTIONS_OF_CONTEXT["window"], "relations"):
            if name in _OPTIONS_OF_CONTEXT.get(merged["context"], ()):
                continue
            default = getattr(CountingOptions, name)
            if name in given and (name == "window" or given[name] != default):
                raise _misplaced(name, merged["context"])
            merged[name] = default
        # --lemmas replaces the index's --stem, and --stem its --lemmas.
        for name, rival in (("lemmas", "stem"), ("stem", "lemmas")):
            if given.get(name) and rival not in given:
                merged[rival] = getattr(CountingOptions, rival)
        options = type(self)(**merged)
        options._refuse_contradictions()
        return options

    def _refuse_contradictions(self) -> None:
        if self.lemmas and self.stem:
            raise OptionError("--lemmas and --stem both reduce a word to its root: give one")
        if reason := self.needs_single_tokens:
            if self.phrases:
                raise OptionError(f"--phrases joins tokens, but {reason}")
            for variant in (each for _, variants in self.synonyms for each in variants):
                if " " in variant:
                    raise OptionError(f"--synonyms has the phrase {variant!r}, but {reason}")

    @property
    def counts_units(self) -> bool:
        return self.context not in _OPTIONS_OF_CONTEXT

    @property
    def makes_terms(self) -> bool:
        return any(self.term_steps)

    @property
    def word_steps(self) -> tuple[bool, bool, str]:
        """The options that replace a single word by another."""
        return self.fold, self.lemmas, self.stem

    @property
    def term_steps(self) -> tuple[Any, ...]:
        """The values of all options that turn tokens into terms."""
        return tuple(getattr(self, name) for name in TERM_STEPS)

    @property
    def needs_single_tokens(self) -> str | None:
        """The reason why no term may span several tokens, or None if a term may."""
        if self.context == "dependency":
            return "--context dependency links single tokens"
        return "--tags and --context-tags choose single tokens" if self.uses_tags else None

    @property
    def segment(self) -> str:
        """The stretch of text that no pair crosses."""
        return self.context if self.counts_units else self.boundary

    @property
    def symmetric(self) -> bool:
        return self.direction == "both" and self.context_tags in ((), self.tags)

    @property
    def uses_tags(self) -> bool:
        return bool(self.tags or self.context_tags)

    @property
    def takes_words_out(self) -> bool:
        return bool(self.stopwords) or self.vocabulary is not None or self.uses_tags

    @property
    def scale(self) -> int:
        """The whole number that stands for a weight of 1, so that a removal cancels exactly."""
        if self.weighting == "harmonic":
            return min(math.lcm(*range(1, self.window + 1)), _FINEST_SCALE)
        return self.window if self.weighting == "linear" else 1

    def weights(self) -> list[int]:
        """Return the weight of each distance, starting at 1, multiplied by `scale`."""
        scale, distances = self.scale, range(1, self.window + 1)
        if self.weighting == "harmonic":
            return [round(scale / distance) for distance in distances]
        if self.weighting == "linear":
            return [self.window + 1 - distance for distance in distances]
        return [1] * self.window

    def as_json(self) -> dict[str, Any]:
        values = {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}
        return values | {"synonyms": {term: list(variants) for term, variants in self.synonyms}}

    def summary(self, in_python: bool = False) -> str:
        """Return the options as they would be typed, leaving out those at their defaults."""
        names = [name for name, value in vars(self).items() if value != getattr(type(self), name)]
        names = [*dict.fromkeys(["window" if self.context == "window" else "context", *names])]
        if in_python:
            return ", ".join(_as_keyword(name, getattr(self, name)) for name in names)
        return " ".join(spelled(name, getattr(self, name)) for name in names)


def _misplaced(name: str, context: str) -> OptionError:
    if name == "relations":
        return OptionError("--relations chooses among links to heads: add --context dependency")
    counts = "links to heads" if context == "dependency" else "whole units"
    return OptionError(
        f"{flag(name)} shapes a window, but --context {context} counts {counts}, "
        "wherever the words stand in them. Drop it, or use --context window"
    )


def spelled(name: str, value: Any) -> str:
    """Describe an option and its value, for a message."""
    if value is True:
        return flag(name)
    if value is None or value is False or value in ((), ""):
        return f"no {flag(name)}"
    if name == "ignore":
        return " ".join(f"--ignore {shlex.quote(each)}" for each in value)
    if name in ("stopwords", "vocabulary"):
        return f"{flag(name)} ({len(value):,} words)"
    if name in ("phrases", "synonyms"):
        return f"{flag(name)} ({len(value):,} listed)"
    return f"{flag(name)} {','.join(value) if isinstance(value, tuple) else value}"


def _as_keyword(name: str, value: Any) -> str:
    if name in ("stopwords", "vocabulary", "phrases", "synonyms"):
        return f"{name}=<{len(value):,} entries>"
    return f"{name}={list(value) if isinstance(value, tuple) else value!r}"


def differences(stored: Options, asked: Options) -> str:
    """Describe how two groups of options differ, for a message."""
    unlike = []
    for name, value in vars(stored).items():
        if value != (other := getattr(asked, name)):
            has, wanted = spelled(name, value), spelled(name, other)
            if has == wanted:  # two lists of one length
                wanted = "other words"
            unlike.append(f"{has}, but this asks for {wanted}")
    return "; ".join(unlike)


def _expanded(entry: str | os.PathLike[str], name: str) -> list[str]:
    """Return the words that one value of a list stands for: itself, or those of its file."""
    if isinstance(entry, str):
        return [entry]
    return named_stopwords(entry) if name == "stopwords" else read_word_file(entry, name)


def _warn_of_wildcards(options: CountingOptions) -> None:
    lists = {name: getattr(options, name) or () for name in ("stopwords", "vocabulary", "phrases")}
    lists["synonyms"] = [variant for _, variants in options.synonyms for variant in variants]
    for name, entries in lists.items():
        marked = [each for each in entries if "*" in each or "|" in each]
        if patterns := [each for each in marked if any(map(str.isalnum, each))]:
            notify(
                f"{flag(name)} takes no wildcards or alternatives, "
                f"so only tokens spelled {listed(patterns)} match"
            )


def _warn_of_listed_codes(stopwords: object) -> None:
    if (
        isinstance(stopwords, list)
        and stopwords
        and all(isinstance(w, str) and w in languages() for w in stopwords)
    ):
        notify(
            f"stopwords={stopwords!r} is a list of words. "
            f"For a language's stopwords, pass stopwords={stopwords[0]!r}"
        )
