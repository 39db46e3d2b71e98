"""Counts stored documents again, for a new index, a slice or a check."""

from collections.abc import Iterator, Sequence

import numpy as np

from coocdb.counting.contexts import context_of
from coocdb.counting.contexts.dependencies import is_covered
from coocdb.counting.counter import (
    IndexCounter,
    Work,
    count,
    counters_for,
    plan_all,
    plan_occurrences,
)
from coocdb.counting.row_counts import GroupedWork, RowCounts, count_row
from coocdb.counting.rules import Rules, columns_for
from coocdb.errors import OptionError, listed
from coocdb.indexing.listed_terms import ListReader
from coocdb.indexing.terms import tables_for_questions
from coocdb.options.base import flag
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import run_offsets, spans_of_about, to_numpy
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import BATCH_TOKENS, NONE, Documents, batches
from coocdb.text.entries import token_runs


def recount(
    session: Session, documents: Documents, rules: Sequence[Rules], pairs: bool = True
) -> list[IndexCounter]:
    """Count the documents once for each set of rules. Without `pairs`, count only their words."""
    counters = counters_for([each.options for each in rules], session.resources)
    planner = plan_all if pairs else plan_occurrences
    count(stored_work(session, documents, rules), counters, session.resources, planner=planner)
    return counters


def recount_row(
    session: Session,
    groups: Sequence[Documents],
    rules: Rules,
    word: int | None,
    with_documents: bool = False,
) -> RowCounts:
    """Count one word's row of the matrix in each group of documents, as `count_row` does."""
    work = grouped_work(session, groups, rules)
    return count_row(work, rules, word, session.resources, with_documents)


def grouped_work(
    session: Session, groups: Sequence[Documents], rules: Rules
) -> Iterator[GroupedWork]:
    """Yield batches with the group of each document. One that is in several is still read once."""
    members = np.concatenate([NONE.numbers, *(group.numbers for group in groups)])
    order = np.argsort(members, kind="stable")
    members = members[order]
    labels = np.repeat(np.arange(len(groups), dtype=np.int32), [*map(len, groups)])[order]
    lengths = np.concatenate([NONE.lengths, *(group.lengths for group in groups)])[order]
    # `members` now has each document once for each of its groups, and `labels` has those groups.
    distinct = Documents(members, lengths)[run_offsets(members)[:-1]]
    for batch in batches(session, distinct, columns_for([rules]), "Counting"):
        read = to_numpy(batch["number"])
        here = slice(*np.searchsorted(members, [read[0], read[-1] + 1]))
        if len(labels[here]) == len(batch):  # no document of this batch is in two groups
            yield batch, labels[here]
            continue
        rows = np.searchsorted(read, members[here])
        for span in spans_of_about(BATCH_TOKENS, lengths[here] + 1):
            yield batch.take(rows[span]), labels[here][span]


def refuse_missing_annotations(session: Session, options: CountingOptions) -> None:
    """Refuse options that need tags, heads, relations or tokens that no document came with."""
    _refuse_split_vocabulary(session, options)
    _refuse_unknown_tags(session, options)
    if "heads" in context_of(options).columns and not session.rows("documents.any_parsed"):
        raise OptionError(
            "links to heads need parsed documents, and there are none. Add CoNLL-U files, "
            "or documents that have tokens, heads and relations"
        )
    if options.relations:
        known = [name for (name,) in session.rows("documents.relations")]
        if not any(is_covered(name, options.relations) for name in known):
            raise OptionError(
                f"--relations {','.join(options.relations)}: no link has such a relation. "
                f"There are: {listed(known, 60) or 'none'}"
            )


def _refuse_split_vocabulary(session: Session, options: CountingOptions) -> None:
    """Refuse an entry of --vocabulary that text splits, unless a document may supply it whole."""
    runs = [*token_runs(tuple(options.vocabulary or ()), session.catalog.token_options)]
    if not runs or session.rows("documents.any_pretokenised"):
        return
    if options.phrases or options.synonyms:
        tables = tables_for_questions(session)
        reader = ListReader(tables.lexicon, tables.stem_or_lemma(options), options)
        found = reader.variants(runs, tables.lists(options).replacements)
        runs = [entry for entry, ways in zip(runs, found, strict=True) if len(ways[0]) > 1]
    if runs:
        raise OptionError(
            f"--vocabulary lists single terms, but this store splits {listed(runs)} into several. "
            "List the parts, join them with --phrases, or make a store with --keep-hyphens"
        )


def _refuse_unknown_tags(session: Session, options: CountingOptions) -> None:
    """Refuse a list of tags if no token has any of them. A small corpus may well lack some."""
    for name, tags in (("tags", options.tags), ("context_tags", options.context_tags)):
        if not tags or session.rows("documents.any_tagged", tags=list(tags)):
            continue
        if known := [tag for (tag,) in session.rows("documents.tags")]:
            raise OptionError(
                f"{flag(name)} {','.join(tags)}: no token has such a tag. "
                f"There are: {listed(known, 60)}"
            )
        raise OptionError(
            "--tags and --context-tags need tagged documents, and there are none. "
            "Add CoNLL-U files, or documents that have tokens and tags"
        )


def stored_work(session: Session, documents: Documents, rules: Sequence[Rules]) -> Iterator[Work]:
    """Read the documents in batches, with the columns that the rules need."""
    for batch in batches(session, documents, columns_for(rules), "Counting"):
        yield batch, rules
