"""Which counts a reading command looks at, and which words of them it shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from coocdb.errors import OptionError
from coocdb.options.base import FilePath, Options, option
from coocdb.options.counting import CountingOptions
from coocdb.options.word_lists import read_word_file

ALL = "all"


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
    close_gaps: bool = option(False, "Count again with the unselected words taken out first.")
    order: Literal["frequency", "word"] = option("frequency", "The order of rows and columns.")

    def __post_init__(self) -> None:
        # The bare string means every context; in a list, "all" is a word like any other.
        all_contexts = isinstance(self.contexts, str) and self.contexts == ALL
        super().__post_init__()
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
        return self.words is not None or self.max_words is not None or (self.min_count or 0) > 1

    @property
    def hides_cells(self) -> bool:
        return self.hides_words or self.contexts is not None


# The groups of options that every reading command takes.
SCOPE_OPTIONS = (CountingOptions, SelectionOptions)
