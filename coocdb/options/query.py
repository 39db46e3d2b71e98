"""Which counts a reading command looks at, which words it shows, and what it gives back."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, Unpack

from coocdb.errors import OptionError
from coocdb.options.arguments import checked_text
from coocdb.options.base import FilePath, Options, declared, option, refuse_unused
from coocdb.options.index import CountingOptions
from coocdb.options.keywords import ScopeKeywords
from coocdb.options.word_lists import named_words, read_word_file

ALL = "all"
WORD_CHOOSERS = ("min_count", "max_words", "words", "words_file")
PAIR_SHAPERS = ("context", "window", "direction", "weighting", "boundary", "keep_gaps", "relations")


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(Options):
    """Selection"""

    index: str = option("main", "The index to read.", metavar="NAME")
    where: str | None = option(None, "Only documents that match this condition.", metavar="SQL")
    min_count: int | None = option(None, "Only words that occur this often.", low=0)
    max_words: int | None = option(None, "Only the top words.", low=1)
    rank_by: Literal["frequency", "tfidf"] = option("frequency", "What picks the top words.")
    words: Sequence[str] | None = option(None, "Exactly these words, in this order.", commas=True)
    words_file: FilePath | None = option(None, "The same from a file, one a line.", metavar="FILE")
    contexts: Sequence[str] | None = option(
        None, "The columns, where they differ from the rows; or all.", commas=True
    )
    hide: Sequence[str] = option(
        (),
        "Hide these words, changing no count. Repeatable.",
        metavar="CODE|FILE|A,B,C",
        files=True,
        parse=lambda name: named_words(checked_text(name, "--hide"), "hide"),
    )
    close_gaps: bool = option(False, "Count again with the unselected words taken out first.")
    order: Literal["frequency", "word"] = option(
        "frequency", "The order of rows and columns, and within a pair."
    )

    def __post_init__(self) -> None:
        # The bare string means every context; in a list, "all" is a word like any other.
        all_contexts = isinstance(self.contexts, str) and self.contexts == ALL
        # As for stopwords, a bare string names a list, and the strings in a list are words.
        if isinstance(self.hide, str):
            object.__setattr__(self, "hide", named_words(checked_text(self.hide, "--hide"), "hide"))
        super().__post_init__()
        lists = ([e] if isinstance(e, str) else named_words(e, "hide") for e in self.hide)
        # Repeats stay: a word that is named beside its language's list is hidden more surely.
        object.__setattr__(self, "hide", tuple(sorted(word for each in lists for word in each)))
        if all_contexts:
            object.__setattr__(self, "contexts", ALL)
        if self.words_file is not None:
            if self.words is not None:
                raise OptionError("--words and --words-file both list the words: give one")
            object.__setattr__(self, "words", tuple(read_word_file(self.words_file, "words_file")))
            object.__setattr__(self, "words_file", None)
        if self.words is not None and (self.min_count is not None or self.max_words is not None):
            raise OptionError(
                "--words selects exactly the words listed, so --min-count and --max-words "
                "have nothing to choose from: give one or the other"
            )

    @property
    def hides_words(self) -> bool:
        is_chosen = self.words is not None or self.max_words is not None
        return is_chosen or (self.min_count or 0) > 1 or bool(self.hide)

    @property
    def hides_cells(self) -> bool:
        return self.hides_words or self.contexts is not None


# The groups of options that every reading command takes.
SCOPE_OPTIONS = (SelectionOptions, CountingOptions)


@dataclass(frozen=True)
class ScopeOptions:
    """A call's selection and counting options. Those that it gave override the index's own."""

    selection: SelectionOptions
    counting: CountingOptions
    given: frozenset[str]
    named: tuple[str, ...] = ()  # the words that the call asks about, where any is a pattern

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        counting = CountingOptions.checked(keywords)
        # A file of words has become its words.
        given = {"words" if n == "words_file" else n for n in SelectionOptions.given(keywords)}
        selection = SelectionOptions.of(keywords)
        return cls(selection, CountingOptions(**counting), frozenset({*given, *counting}))

    def gives(self, *names: str) -> bool:
        return not self.given.isdisjoint(names)

    def counting_over(self, stored: CountingOptions) -> CountingOptions:
        return stored.overridden(self._values())

    def replacing(self, **changes: Unpack[ScopeKeywords]) -> Self:
        """These options with others in their place. `None` takes one out."""
        return replace(self.of({**self._values(), **changes}), named=self.named)

    def without(self, *names: str) -> Self:
        return replace(self.of(self._values() | dict.fromkeys(names)), named=self.named)

    def with_words(self, words: Sequence[str] | None) -> Self:
        """These options, with these words in place of those that they selected."""
        return self.without(*WORD_CHOOSERS, "contexts", "order").replacing(words=words)

    def refuse(self, *names: str, because: str) -> None:
        """Refuse those of these options that the call gave."""
        values = self._values()
        for name in names:
            refuse_unused(declared(*SCOPE_OPTIONS)[name], values.get(name), because)

    def check_selection(self, picks_words: bool = False) -> None:
        """Refuse what needs a selection, unless there is one, or the call picks its own words."""
        if not self.gives("max_words"):
            self.refuse("rank_by", because="it picks the words of --max-words, so give that too")
        if not (picks_words or self.gives(*WORD_CHOOSERS, "hide")):
            self.refuse("close_gaps", because="give --min-count, --max-words or --words too")

    def check_named_words(self) -> None:
        """For a call about the words that it names, whichever others are selected."""
        if not self.selection.close_gaps:
            because = "the words are named, so selecting others matters only to --close-gaps"
            self.refuse(*WORD_CHOOSERS, "contexts", "hide", because=because)

    def check_own_frequencies(self) -> None:
        """For a call that counts the words that it names, and no pairs."""
        because = "without a context, the word's own occurrences are counted"
        self.refuse(*PAIR_SHAPERS, "context_tags", "close_gaps", because=because)

    def _values(self) -> dict[str, Any]:
        values = vars(self.selection) | vars(self.counting)
        return {name: values[name] for name in self.given}


Measure = Literal[
    "expected",
    "pmi",
    "npmi",
    "lift",
    "support",
    "confidence",
    "t_score",
    "log_likelihood",
    "chi_square",
    "jaccard",
    "logdice",
    "mi",
    "mi3",
]
Ranking = Literal["count", Measure]
MEASURES: tuple[str, ...] = typing.get_args(Measure)


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(Options):
    """Matrix"""

    values: Literal["count", "binary", "ppmi", "tfidf", Measure] = option(
        "count", "What the cells hold: count, binary, ppmi, tfidf or a measure.", metavar="NAME"
    )
    rows: Literal["words", "documents"] = option("words", "Documents give a document-term matrix.")
    include_self: bool = option(False, "Add each word's own frequency to the diagonal.")
    smoothing: float = option(1, "For ppmi: the power of each context's sum.", low=0, high=1)
    shift: float = option(1, "For ppmi: subtract the log of this.", low=1e-9)
    sql: str | None = option(
        None, "Take the cells from a query: row label, column label, value.", metavar="QUERY"
    )
    min_pair_count: float = option(0, "Only pairs with at least this count.", low=0, metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.values != "ppmi" and (self.smoothing, self.shift) != (1, 1):
            raise OptionError("--smoothing and --shift shape PPMI: add --values ppmi")
        if self.include_self and (self.rows == "documents" or self.sql is not None):
            raise OptionError("--include-self needs a matrix of words by words from the counts")


@dataclass(frozen=True, kw_only=True)
class LimitOptions(Options):
    """Output"""

    limit: int | None = option(
        None, "At most this many rows. The command line's tables show 20.", low=0, high=10**15
    )


@dataclass(frozen=True, kw_only=True)
class FormatOptions(Options):
    """Output"""

    format: Literal["table", "csv", "tsv", "jsonl"] = option("table", "How rows are printed.")
    out: FilePath | None = option(
        None, "Write all rows to a .csv, .tsv, .jsonl or .parquet file.", metavar="FILE"
    )


@dataclass(frozen=True, kw_only=True)
class _PairFilter(Options):
    min_pair_count: float = option(0, "Only pairs with at least this count.", low=0, metavar="N")


@dataclass(frozen=True, kw_only=True)
class RankingOptions(_PairFilter):
    """Question"""

    by: Ranking | None = option(None, f"Rank by count, {', '.join(MEASURES)}.", metavar="MEASURE")


@dataclass(frozen=True, kw_only=True)
class ContrastOptions(Options):
    """Question"""

    against: str | None = option(
        None, "The slice to compare with. Default: all other documents.", metavar="SQL"
    )
    both_ends: bool = option(False, "Take half of the --limit rows from the end of the ranking.")

    def ends(self, limit: int | None) -> tuple[int | None, int]:
        """How many rows are wanted from the top of the ranking, and how many from its bottom."""
        if limit is None or not self.both_ends:
            return limit, 0
        return limit - limit // 2, limit // 2


@dataclass(frozen=True, kw_only=True)
class SpreadOptions(Options):
    """Question"""

    min_documents: int | None = option(
        None, "Only pairs found in this many documents, with a column of them.", low=0, high=10**15
    )


@dataclass(frozen=True, kw_only=True)
class PerWordOptions(Options):
    """Question"""

    per_word: int | None = option(
        None, "List this many contexts for every word.", low=1, high=10**9, metavar="K"
    )


@dataclass(frozen=True, kw_only=True)
class PairFileOptions(Options):
    """Question"""

    encoding: str | None = option(None, "The file's encoding, if not UTF-8.", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(_PairFilter, ContrastOptions):
    """Question"""


@dataclass(frozen=True, kw_only=True)
class WordListOptions(Options):
    """Question"""

    size: int = option(1, "List runs of this many words within a sentence.", low=1, high=20)

    def check(self, scope: ScopeOptions) -> None:
        if self.size > 1:
            scope.refuse("stopwords", because="runs of words keep their stopwords")
            scope.refuse(
                "words", "rank_by", because="it chooses single words, and --size is of runs"
            )


@dataclass(frozen=True, kw_only=True)
class SketchOptions(_PairFilter):
    """Question"""

    @staticmethod
    def with_links(keywords: Mapping[str, Any]) -> dict[str, Any]:
        """A call's keywords, made to count the links to heads, whatever its index counts."""
        given = CountingOptions.checked(keywords)
        if given.get("context", "dependency") != "dependency":
            raise OptionError("a sketch is of links to heads: drop --context")
        direction = given.get("direction", "both")
        links = {"context": "dependency", "direction": direction, "phrases": (), "window": None}
        return {**keywords, **links}


@dataclass(frozen=True, kw_only=True)
class GroupOptions(Options):
    """Question"""

    group_by: str | None = option(None, "Count each value of this apart.", metavar="SQL")


@dataclass(frozen=True, kw_only=True)
class KwicOptions(Options):
    """Question"""

    near: str | None = option(
        None, "Only where this word is its context.", metavar="WORD", word=True
    )
    width: int = option(8, "Tokens to show on each side.", low=0, high=10**6)
    sort: Sequence[str] = option(
        (), "Sort by neighbours such as R1 or L2, by word, or by fields.", commas=True
    )
    sample: int | None = option(
        None, "This many lines at random, the same each time.", low=1, high=10**15
    )
    show: Sequence[str] = option((), "Add these fields as columns.", commas=True)

    def check(self, scope: ScopeOptions) -> None:
        scope.check_named_words()
        if self.near is None:
            because = "without --near, every occurrence is shown"
            scope.refuse(*PAIR_SHAPERS, "context_tags", "close_gaps", because=because)
