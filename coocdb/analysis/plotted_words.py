"""Chooses the words that a plot or a network shows."""

from collections.abc import Sequence

from coocdb.analysis.content_words import content_words
from coocdb.errors import OptionError
from coocdb.options.query import ALL
from coocdb.options.word_lists import exact
from coocdb.queries.collocates import collocates
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import select_words

NO_WORDS = "there are no words to plot: add documents, or select more of them"
_NEIGHBOUR_CANDIDATES = 3000  # rarer neighbours would fill the picture with oddities


class PlottedWords:
    """The words of one plot.

    If --words names a single word, that is the `centre`, and the plot shows its neighbours too.
    In `scope`, each pattern that --words or --contexts lists is one term.
    """

    def __init__(self, scope: Scope) -> None:
        words = scope.selection.words or ()
        contexts = None if scope.selection.contexts == ALL else scope.selection.contexts
        self.scope = scope.about_list([*words, *(contexts or ())])
        self.centre: str | None = None
        if len(words) == 1 and contexts is None:
            self.scope = self.scope.about(words[0])
            self.centre = self.scope.terms[words[0]].text

    def typed(self, term: str) -> str:
        """Turn a term back into a query: the word or pattern that the user gave for it, if any.

        Otherwise it becomes `=term`, which means exactly that term and is not stemmed again.
        """
        own = (word for word, found in self.scope.terms.items() if found.text == term)
        return next(own, exact(term))

    def selecting(self, words: list[str] | None, contexts: Sequence[str] | None = None) -> Scope:
        """Return a scope that selects exactly these terms, or all terms for `None`."""
        typed = words and [*map(self.typed, words)]
        request = self.scope.request.with_words(typed).replacing(contexts=contexts)
        return self.scope.with_options(request)

    def candidates(self) -> list[str]:
        """Return the content words that may be shown as neighbours of the centre."""
        words = content_words(self.selecting(None), _NEIGHBOUR_CANDIDATES)["word"]
        return [word for word in words.to_pylist() if word != self.centre]

    def words(self, most: int) -> list[str]:
        """Return the selected words, the centre with its collocates, or common content words."""
        scope = self.scope
        if scope.selection.max_words:
            words: list[str] = select_words(scope).rows["word"].to_pylist()
        elif self.centre is None:  # `content_words` keeps a list of --words as it is
            words = content_words(scope, most)["word"].to_pylist()
            if not words and len(select_words(scope).rows) and not scope.selection.words:
                raise OptionError(
                    "there are no words to plot but function words: name them, or give --max-words"
                )
        else:
            scope = self.selecting(self.candidates())
            centre = self.typed(self.centre)
            top = collocates(
                scope, centre, "log_likelihood", min_pair_count=0, group_by=None, limit=most - 1
            )
            words = [self.centre, *top["context"].to_pylist()]
        if not words:
            raise OptionError(NO_WORDS)
        return words
