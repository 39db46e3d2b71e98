"""Chooses the words that an answer shows, by --words, --min-count, --max-words and --hide.

Choosing needs only the words' frequencies, so no pairs are counted here.
"""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from coocdb.counting.counter import STATISTICS
from coocdb.counting.rules import Rules
from coocdb.errors import OptionError, listed, notify
from coocdb.indexing.recount import recount
from coocdb.options.query import ALL, PAIR_SHAPERS, SelectionOptions
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.typed_words import QueryTerm
from coocdb.runtime.arrays import Integers, pc, to_numpy
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.documents import Documents
from coocdb.storage.tables.word_cache import UNKNOWN

# A table that a statement can read, with each counted word's `id`, `word` and STATISTICS.
WordTable = Sql | Query


@dataclass(frozen=True)
class SelectedWords:
    """The words of a matrix's rows and of its columns, in order.

    Both tables have `id`, `word` and STATISTICS. A listed word that is not counted has the id
    UNKNOWN, and zeros.
    """

    rows: pa.Table
    columns: pa.Table

    @property
    def is_square(self) -> bool:
        """Whether the columns are the rows, as they are without --contexts."""
        return self.rows is self.columns

    @property
    def ids(self) -> Integers:
        """The ids of the counted words on either side. An id may come twice."""
        ids = np.concatenate([to_numpy(self.rows["id"]), to_numpy(self.columns["id"])])
        return np.extract(ids != UNKNOWN, ids)

    def with_statistics_of(self, session: Session, words: WordTable) -> "SelectedWords":
        """Return the same words, with the statistics that they have in another count."""
        rows = look_up(session, words, self.rows["word"].to_pylist())
        if self.is_square:
            return SelectedWords(rows, rows)
        return SelectedWords(rows, look_up(session, words, self.columns["word"].to_pylist()))


def select_words(scope: Scope, documents: Documents | None = None) -> SelectedWords:
    """Choose words by their frequencies in these documents, or else in the scope's."""
    size = scope.session.catalog.documents
    if documents is not None or not scope.has_all_documents:
        size = len(scope.documents if documents is None else documents)
    return select_from(scope, word_table(scope, documents), size)


def select_from(scope: Scope, words: WordTable, documents: int) -> SelectedWords:
    """Choose from a table of words that were counted in this many documents."""
    session, selection, hidden = scope.session, scope.selection, scope.hidden.table

    def top(options: SelectionOptions) -> pa.Table:
        return session.table(
            "selection.top",
            words=words,
            hidden=hidden,
            hidden_words=len(hidden),
            min_count=options.min_count or 0,
            rank_by=options.rank_by,
            documents=documents,
            max_words=options.max_words,
            order=options.order,
        )

    def from_list(typed: Sequence[str], option: str) -> pa.Table:
        found = look_up_typed(scope, words, typed)
        _check_list(found, option)
        found = found.filter(pc.invert(pc.is_in(found["word"], hidden["word"])))
        return found.sort_by("word") if selection.order == "word" else found

    rows = top(selection) if selection.words is None else from_list(selection.words, "--words")
    if selection.contexts is None:
        return SelectedWords(rows, rows)
    if selection.contexts == ALL:
        return SelectedWords(rows, top(SelectionOptions(order=selection.order)))
    return SelectedWords(rows, from_list(selection.contexts, "--contexts"))


def top_words(scope: Scope, most: int) -> pa.Table:
    """Return the selected rows. If nothing else limits them, only the `most` commonest are fetched.

    That saves sorting the whole vocabulary for a caller that would drop the rest.
    """
    if not scope.request.gives("words", "max_words"):
        scope = scope.with_options(scope.request.replacing(max_words=most))
    return select_words(scope).rows


def positions_by_id(scope: Scope, ids: Integers) -> Integers:
    """Return an array that maps each id of the lexicon to its position in `ids`, or else to -1.

    One more entry at its end maps the id -1, which is GAP or UNKNOWN, to -1.
    """
    positions = np.full(scope.lexicon.size + 1, -1, np.int32)
    positions[ids] = np.arange(len(ids))
    positions[-1] = -1
    return positions


def _check_list(words: pa.Table, option: str) -> None:
    """Refuse a list that names a term twice, and warn of the words that are not counted."""
    times = Counter(words["word"].to_pylist())
    if repeated := [word for word in times if times[word] > 1]:
        raise OptionError(
            f"{option} lists {listed(repeated)} more than once. "
            "Words of one stem or lemma are one term; to name a term exactly, put = before it"
        )
    if unknown := words.filter(pc.equal(words["id"], UNKNOWN))["word"].to_pylist():
        notify(f"{option}: {listed(unknown)} not among the counted words, so left empty")


def pair_rules(
    scope: Scope, selected: SelectedWords | None = None, keep: Sequence[QueryTerm] = ()
) -> Rules:
    """Return the rules to count pairs by.

    With --close-gaps they take out every word but those to `keep` and the `selected` ones, which
    are the scope's own unless they are given.
    """
    if not scope.closes_gaps:
        return scope.rules
    kept = np.array([term.id for term in keep], np.int32)
    return replace(scope.rules, vocabulary=np.append((selected or select_words(scope)).ids, kept))


def word_table(scope: Scope, documents: Documents | None = None) -> WordTable:
    """Return the words of these documents, or else of the scope's. The index may have them."""
    if documents is None and _index_has_frequencies(scope) and not scope.patterns:
        return scope.index.words
    statistics = word_statistics(scope, documents)
    return Query("selection.counted", statistics=statistics, spellings=scope.lexicon.table)


def word_statistics(scope: Scope, documents: Documents | None) -> pa.Table:
    """Count each term's frequency and document frequency in these documents, or the scope's."""
    session, rules = scope.session, scope.rules.unpaired()
    if documents is not None:
        return recount(session, documents, [rules], pairs=False)[0].words()

    def count() -> pa.Table:
        if not _index_has_frequencies(scope):
            return word_statistics(scope, scope.documents)
        # Patterns change only the documents that contain them. So take the index's figures, and
        # exchange those documents' figures without the patterns for their figures with them.
        changed = Documents.union(chain.from_iterable(map(scope.postings, scope.patterns)))
        before, after = recount(session, changed, [scope.without_patterns(rules), rules], False)
        after.add_words(before.words(), -1)
        after.add_words(session.table("index.words", index=scope.index.key))
        return after.words()

    typed = tuple(scope.terms) if scope.patterns else ()
    key = "statistics", scope.index.name, scope.counting, scope.selection.where, typed
    return scope.cached(key, count)


def _index_has_frequencies(scope: Scope) -> bool:
    """Return whether the scope differs from its index at most in how words are paired."""
    pairing = {name: getattr(scope.index.options, name) for name in PAIR_SHAPERS}
    has_same_terms = replace(scope.counting, **pairing) == scope.index.options
    return has_same_terms and scope.has_all_documents


def look_up(session: Session, words: WordTable, terms: Sequence[str]) -> pa.Table:
    """Return a row of the table for each term, in order. An absent one gets UNKNOWN and zeros."""
    return _rows_for(terms, _fetch(session, words, terms))


def look_up_typed(scope: Scope, words: WordTable, typed: Sequence[str]) -> pa.Table:
    """Do as `look_up` for typed words: each means the likeliest of its terms that the table has."""
    spellings = scope.spellings(typed)
    found = _fetch(scope.session, words, list(chain.from_iterable(spellings)))
    return _rows_for(first_known(spellings, set(found["word"].to_pylist())), found)


def first_known(spellings: Sequence[Sequence[str]], known: Container[str]) -> list[str]:
    """Pick one of each word's spellings: the first that is known, or else the last."""
    return [next((each for each in ways if each in known), ways[-1]) for ways in spellings]


def _fetch(session: Session, words: WordTable, terms: Sequence[str]) -> pa.Table:
    """Return the table's rows for those of these terms that it has, in any order."""
    wanted = pa.table({"word": pa.array(terms, pa.string())})
    return session.table("selection.listed", wanted=wanted, words=words)


def _rows_for(terms: Sequence[str], found: pa.Table) -> pa.Table:
    labels = pa.array(terms, pa.string())
    found = found.take(pc.index_in(labels, found["word"]))
    statistics = {name: found[name].fill_null(0) for name in STATISTICS}
    return pa.table({"id": found["id"].fill_null(UNKNOWN), "word": labels, **statistics})
