"""The rows and columns that the selection options leave of an index."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from coocdb.counting.counter import STATISTICS
from coocdb.errors import OptionError, listed, notify
from coocdb.options.query import ALL, SelectionOptions
from coocdb.runtime.arrays import pc
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.word_cache import UNKNOWN

# For each typed word, the terms that it may mean, the likeliest first.
Speller = Callable[[Sequence[str]], list[list[str]]]
# A table of counted words, such as an index's: `id`, `word` and the statistics.
Vocabulary = Sql | Query


@dataclass(frozen=True)
class Selection:
    """Tables of `id`, `word` and the statistics, in order. An unknown word has the id UNKNOWN."""

    rows: pa.Table
    columns: pa.Table

    @property
    def is_square(self) -> bool:
        return self.rows is self.columns

    def counted_in(self, session: Session, vocabulary: Vocabulary) -> "Selection":
        """The same words, with the statistics that they have in another count."""
        rows = look_up(session, vocabulary, self.rows["word"].to_pylist())
        if self.is_square:
            return Selection(rows, rows)
        columns = look_up(session, vocabulary, self.columns["word"].to_pylist())
        return Selection(rows, columns)


def select(
    session: Session,
    vocabulary: Vocabulary,
    options: SelectionOptions,
    documents: int,
    spell: Speller,
    hidden: pa.Table,
) -> Selection:
    def top(options: SelectionOptions) -> pa.Table:
        return session.table(
            "selection.top",
            words=vocabulary,
            hidden=hidden,
            hidden_words=len(hidden),
            min_count=options.min_count or 0,
            rank_by=options.rank_by,
            documents=documents,
            max_words=options.max_words,
            order=options.order,
        )

    def named(typed: Sequence[str], option: str) -> pa.Table:
        words = look_up(session, vocabulary, typed, spell)
        _check_listed(words, option)
        words = words.filter(pc.invert(pc.is_in(words["word"], hidden["word"])))
        return words.sort_by("word") if options.order == "word" else words

    rows = top(options) if options.words is None else named(options.words, "--words")
    if options.contexts is None:
        return Selection(rows, rows)
    if options.contexts == ALL:
        return Selection(rows, top(SelectionOptions(order=options.order)))
    return Selection(rows, named(options.contexts, "--contexts"))


def first_known(spellings: Sequence[Sequence[str]], known: Container[str]) -> list[str]:
    """A spelling for each word: the first that is known, or else the last."""
    return [next((each for each in ways if each in known), ways[-1]) for ways in spellings]


def look_up(
    session: Session, vocabulary: Vocabulary, words: Sequence[str], spell: Speller | None = None
) -> pa.Table:
    """Terms, or with `spell` typed words, in their order, with their ids and statistics."""
    spellings = spell(words) if spell else [[word] for word in words]
    wanted = pa.table({"word": pa.array(chain.from_iterable(spellings), pa.string())})
    found = session.table("selection.named", wanted=wanted, words=vocabulary)
    if spell:
        words = first_known(spellings, set(found["word"].to_pylist()))
    labels = pa.array(words, pa.string())
    found = found.take(pc.index_in(labels, found["word"]))
    statistics = {name: found[name].fill_null(0) for name in STATISTICS}
    return pa.table({"id": found["id"].fill_null(UNKNOWN), "word": labels, **statistics})


def _check_listed(words: pa.Table, option: str) -> None:
    if repeated := [
        word for word, times in Counter(words["word"].to_pylist()).items() if times > 1
    ]:
        raise OptionError(f"{option} lists {listed(repeated)} more than once")
    if unknown := words.filter(pc.equal(words["id"], UNKNOWN))["word"].to_pylist():
        notify(f"{option}: {listed(unknown)} not among the counted words, so left empty")
