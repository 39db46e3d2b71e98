"""Which counts a reading command looks at, which words it shows, and what it gives back."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack

from coocdb.errors import OptionError
from coocdb.options.arguments import checked_text, checked_word
from coocdb.options.base import FilePath, Option, Options, declared, flag
from coocdb.options.index import CountingOptions
from coocdb.options.word_lists import named_words, read_word_file, typed_entries

if TYPE_CHECKING:
    from coocdb.options.keywords import ScopeKeywords

ALL = "all"  # the value of --contexts that means every word
# The options that choose the words of an answer, and those that say which words make a pair.
WORD_CHOOSERS = ("min_count", "max_words", "words", "words_file")
PAIR_SHAPERS = ("context", "window", "direction", "weighting", "boundary", "keep_gaps", "relations")


class SelectionOptions(Options, heading="Selection"):
    """Which index, documents and words a query looks at."""

    index: Annotated[str, Option("The index to read.", metavar="NAME")] = "main"
    where: Annotated[
        str | None, Option("Only documents that match this condition.", metavar="SQL")
    ] = None
    min_count: Annotated[int | None, Option("Only words that occur this often.", low=0)] = None
    max_words: Annotated[int | None, Option("Only the top words.", low=1)] = None
    rank_by: Annotated[Literal["frequency", "tfidf"], Option("What picks the top words.")] = (
        "frequency"
    )
    words: Annotated[
        Sequence[str] | None, Option("Exactly these words, in this order.", commas=True)
    ] = None
    words_file: Annotated[FilePath | None, Option("The same from a file.", metavar="FILE")] = None
    contexts: Annotated[
        Sequence[str] | None,
        Option("The columns, where they differ from the rows; or all.", commas=True),
    ] = None
    hide: Annotated[
        Sequence[str],
        Option(
            "Hide these words, changing no count. Repeatable.",
            metavar="CODE|FILE|A,B,C",
            files=True,
            parse=lambda name: named_words(checked_text(name, "--hide"), "hide"),
        ),
    ] = ()
    close_gaps: Annotated[
        bool, Option("Count again with the unselected words taken out first.")
    ] = False
    order: Annotated[
        Literal["frequency", "word"], Option("The order of rows and columns, and within a pair.")
    ] = "frequency"

    def __post_init__(self) -> None:
        # The bare string means every context; in a list, "all" is a word like any other.
        all_contexts = isinstance(self.contexts, str) and self.contexts == ALL
        # As for stopwords, a bare string names a list, and the strings in a list are words.
        if isinstance(self.hide, str):
            self._set("hide", named_words(checked_text(self.hide, "--hide"), "hide"))
        for name in ("words", "contexts"):
            if isinstance(typed := getattr(self, name), str):
                self._set(name, typed_entries(checked_text(typed, flag(name)), name))
        super().__post_init__()
        lists = ([e] if isinstance(e, str) else named_words(e, "hide") for e in self.hide)
        # Repeats are kept: they show that a word was also named by itself, not only in a stop list.
        self._set("hide", tuple(sorted(word for each in lists for word in each)))
        if all_contexts:
            self._set("contexts", ALL)
        if self.words_file is not None:
            if self.words is not None:
                raise OptionError("--words and --words-file both list the words: give one")
            self._set("words", tuple(read_word_file(self.words_file, "words_file")))
            self._set("words_file", None)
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
    """A query's selection and counting options, and which of them the caller gave.

    The counting options that were given override the index's own, even where they equal a default.
    """

    selection: SelectionOptions
    counting: CountingOptions
    given: frozenset[str]  # the names of the options that the caller gave

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        counting = CountingOptions.checked(keywords)
        # --words-file counts as --words, since `SelectionOptions` reads the file into that option.
        given = {"words" if n == "words_file" else n for n in SelectionOptions.given(keywords)}
        selection = SelectionOptions.of(keywords)
        return cls(selection, CountingOptions(**counting), frozenset({*given, *counting}))

    def gives(self, *names: str) -> bool:
        """Return whether the caller gave any of these options."""
        return not self.given.isdisjoint(names)

    def counting_over(self, stored: CountingOptions) -> CountingOptions:
        """Return an index's counting options, with the caller's in their place."""
        return stored.overridden(self._values())

    def replacing(self, **changes: "Unpack[ScopeKeywords]") -> Self:
        """Return a copy with these options changed. A value of `None` removes an option."""
        return self.of({**self._values(), **changes})

    def without(self, *names: str) -> Self:
        return self.of(self._values() | dict.fromkeys(names))

    def with_words(self, words: Sequence[str] | None) -> Self:
        """Return a copy that selects exactly these words, or all words for `None`."""
        return self.without(*WORD_CHOOSERS, "contexts", "order").replacing(words=words)

    def refuse(self, *names: str, because: str) -> None:
        """Raise an `OptionError` if the caller gave any of these options."""
        values = self._values()
        for name in names:
            declared(*SCOPE_OPTIONS)[name].refuse(values.get(name), because)

    def check_selection(self, picks_words: bool = False) -> None:
        """Refuse --rank-by and --close-gaps where no words are selected.

        `picks_words` says that the query selects words by itself, as a plot does.
        """
        if not self.gives("max_words"):
            self.refuse("rank_by", because="it picks the words of --max-words, so give that too")
        if not (picks_words or self.gives(*WORD_CHOOSERS, "hide")):
            self.refuse("close_gaps", because="give --min-count, --max-words or --words too")

    def check_named_words(self) -> None:
        """Refuse a selection of words in a query that is only about the words that it names."""
        if not self.selection.close_gaps:
            because = "the words are named, so selecting others matters only to --close-gaps"
            self.refuse(*WORD_CHOOSERS, "contexts", "hide", because=because)

    def check_own_frequencies(self) -> None:
        """Refuse the options that shape pairs in a query that counts only single words."""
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
CellValues = Literal["count", "binary", "ppmi", "tfidf", Measure]
MEASURES: tuple[str, ...] = typing.get_args(Measure)
# These measures rank rare pairs first, so a table hides the pairs seen fewer than 5 times. If no
# pair is that common, it tries 2.
FAVOUR_RARE_PAIRS = ("pmi", "npmi", "mi", "lift")
LEAST_COUNTS = (5, 2)

# Options that several queries take, each as a parameter of its own.
By = Annotated[Ranking | None, Option(f"Rank by count, {', '.join(MEASURES)}.", metavar="MEASURE")]
MinPairCount = Annotated[float, Option("Only pairs with at least this count.", low=0, metavar="N")]
MinDocuments = Annotated[
    int | None,
    Option("Only pairs found in this many documents, with a column of them.", low=0, high=10**15),
]
PerWord = Annotated[
    int | None, Option("List this many contexts for every word.", low=1, high=10**9, metavar="K")
]
GroupBy = Annotated[str | None, Option("Count each value of this apart.", metavar="SQL")]
Against = Annotated[
    str | None, Option("The slice to compare with. Default: all other documents.", metavar="SQL")
]
BothEnds = Annotated[bool, Option("Take half of the --limit rows from the end of the ranking.")]
Limit = Annotated[
    int | None,
    Option(
        "At most this many rows. The command line's tables show 20.",
        low=0,
        high=10**15,
        heading="Output",
    ),
]
Shuffles = Annotated[
    int | None,
    Option(
        "Add p and q, from this many shuffles of the documents, such as 999.", low=1, high=10**6
    ),
]
Resamples = Annotated[
    int | None,
    Option(
        "Add a 95% interval, from this many bootstrap samples, such as 999.", low=1, high=20_000
    ),
]
ResampleBy = Annotated[
    str | None, Option("Resample the documents that share this value as one.", metavar="FIELD")
]
Smoothing = Annotated[float, Option("For ppmi: the power of each context's sum.", low=0, high=1)]
PpmiShift = Annotated[float, Option("For ppmi: subtract the log of this.", low=1e-9)]
BootstrapSeed = Annotated[
    int | None, Option("Count the bootstrap sample of the documents that has this seed.", low=0)
]


@dataclass(frozen=True)
class Resampling:
    """How many resamples a test or an interval takes, and the value of --resample-by."""

    resamples: int
    by: str | None

    @classmethod
    def of(cls, resamples: int | None, resample_by: str | None) -> Self | None:
        """Return None if no resamples are asked for."""
        if resamples is None and resample_by is not None:
            raise OptionError("--resample-by says what is resampled: add --resamples, such as 999")
        return None if resamples is None else cls(resamples, resample_by)


class MatrixOptions(Options, heading="Matrix"):
    """What the rows and cells of a matrix are."""

    values: Annotated[
        CellValues,
        Option("What the cells hold: count, binary, ppmi, tfidf or a measure.", metavar="NAME"),
    ] = "count"
    rows: Annotated[
        Literal["words", "documents"], Option("Documents give a document-term matrix.")
    ] = "words"
    include_self: Annotated[bool, Option("Add each word's own frequency to the diagonal.")] = False
    smoothing: Smoothing = 1
    shift: PpmiShift = 1
    sql: Annotated[
        str | None,
        Option("Take the cells from a query: row label, column label, value.", metavar="QUERY"),
    ] = None
    min_pair_count: MinPairCount = 0
    bootstrap_seed: BootstrapSeed = None
    resample_by: ResampleBy = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bootstrap_seed is None and self.resample_by is not None:
            raise OptionError("--resample-by says what is resampled: add --bootstrap-seed")
        if self.bootstrap_seed is not None and self.sql is not None:
            raise OptionError("--bootstrap-seed draws documents to count, and --sql counts none")
        if self.values != "ppmi" and (self.smoothing, self.shift) != (1, 1):
            raise OptionError("--smoothing and --shift shape PPMI: add --values ppmi")
        if self.include_self and (self.rows == "documents" or self.sql is not None):
            raise OptionError("--include-self needs a matrix of words by words from the counts")

    @property
    def sampling(self) -> dict[str, Any]:
        """The settings that record a bootstrap sample. There are none without one."""
        given = {"bootstrap_seed": self.bootstrap_seed, "resample_by": self.resample_by}
        return {name: value for name, value in given.items() if value is not None}


class LimitOptions(Options, heading="Output"):
    """The limit on rows, for callers that are not methods of `Store`."""

    limit: Limit = None


class FormatOptions(Options, heading="Output"):
    """How the command line prints rows."""

    format: Annotated[Literal["table", "csv", "tsv", "jsonl"], Option("How rows are printed.")] = (
        "table"
    )
    out: Annotated[
        FilePath | None,
        Option("Write all rows to a .csv, .tsv, .jsonl or .parquet file.", metavar="FILE"),
    ] = None


class KwicOptions(Options, heading="Concordance"):
    """Which lines a concordance has, and what each line shows."""

    near: Annotated[
        str | None, Option("Only where this word is its context.", metavar="WORD", python="Word")
    ] = None
    width: Annotated[int, Option("Tokens to show on each side.", low=0, high=10**6)] = 8
    sort: Annotated[
        Sequence[str],
        Option("Sort by neighbours such as R1 or L2, by word, or by fields.", commas=True),
    ] = ()
    sample: Annotated[
        int | None, Option("This many lines at random, the same each time.", low=1, high=10**15)
    ] = None
    show: Annotated[Sequence[str], Option("Add these fields as columns.", commas=True)] = ()

    def __post_init__(self) -> None:
        if self.near is not None:
            self._set("near", checked_word(self.near, "--near"))
        super().__post_init__()

    def check(self, scope: ScopeOptions) -> None:
        """Refuse the selection and counting options that would not change this concordance."""
        scope.check_named_words()
        if self.near is None:
            because = "without --near, every occurrence is shown"
            scope.refuse(*PAIR_SHAPERS, "context_tags", "close_gaps", because=because)
