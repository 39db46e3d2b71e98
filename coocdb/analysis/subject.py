"""The words that a plot or a network is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from coocdb.analysis.content_words import content_words
from coocdb.errors import OptionError
from coocdb.options.query import ALL
from coocdb.queries.collocates import collocates
from coocdb.queries.plan.scope import Scope

NO_WORDS = "there are no words to plot: add documents, or select more of them"
_NEIGHBOUR_CANDIDATES = 3000  # rarer words make a picture of oddities


@dataclass
class Subject:
    scope: Scope

    def __post_init__(self) -> None:
        selection = self.scope.selection
        contexts = () if selection.contexts == ALL else selection.contexts or ()
        self.scope.count_patterns_among([*(selection.words or ()), *contexts])

    @cached_property
    def centre(self) -> str | None:
        """The word that was given alone, which stands for itself and its neighbours."""
        words, contexts = self.scope.selection.words, self.scope.selection.contexts
        is_alone = words is not None and len(words) == 1 and contexts in (None, ALL)
        return self.scope.word(words[0]).text if words and is_alone else None

    def among(self, words: list[str] | None, contexts: Sequence[str] | None = None) -> Scope:
        request = self.scope.request.with_words(words).replacing(contexts=contexts)
        return Scope(self.scope.session, request)

    def candidates(self) -> list[str]:
        words = content_words(self.among(None), _NEIGHBOUR_CANDIDATES)["word"]
        return [word for word in words.to_pylist() if word != self.centre]

    def words(self, most: int) -> list[str]:
        """The selected words, the centre and its collocates, or the commonest content words."""
        if self.scope.selection.max_words:
            words: list[str] = self.scope.select().rows["word"].to_pylist()
        elif self.centre is None:
            words = content_words(self.scope, most)["word"].to_pylist()
            if not words and len(self.scope.select().rows) and not self.scope.selection.words:
                raise OptionError(
                    "there are no words to plot but function words: name them, or give --max-words"
                )
        else:
            among = self.among(self.candidates())
            top = collocates(among, self.centre, "log_likelihood", 0, None, most - 1)
            words = [self.centre, *top["context"].to_pylist()]
        if not words:
            raise OptionError(NO_WORDS)
        return words
