"""Applies an index's options to stored documents, which gives the stream of terms to count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts import context_of
from coocdb.counting.contexts.base import Context
from coocdb.counting.replacements import Replacements, lie_between
from coocdb.counting.stream import GAP, NO_HEAD, TermStream
from coocdb.counting.terms import TermRules, Terms, beside_tokens, terms_of
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.runtime.arrays import Flags, Integers, flattened, offsets_of, pc, to_numpy
from coocdb.text.segments import columns_for_ends, segment_lengths


@dataclass(frozen=True)
class Rules:
    """Counting options, with the words of their lists looked up as ids."""

    options: CountingOptions
    token_options: TokenOptions
    stopwords: Integers | None = None  # the tokens and lemmas that do not count
    vocabulary: Integers | None = None  # the only terms that count
    terms: TermRules = TermRules()  # noqa: RUF009 (it is frozen)
    stop_runs: Replacements | None = None  # stopwords of several tokens, such as `e mail`
    spared: tuple[int, ...] = ()  # terms that count, whatever the stopwords and vocabulary say
    stored_segments: tuple[str, ...] = ()  # the kinds of segment whose ends every document has

    @property
    def context(self) -> Context:
        return context_of(self.options)

    @property
    def keeping_all(self) -> "Rules":
        """Return these rules without their stopwords and their vocabulary."""
        return replace(self, stopwords=None, vocabulary=None)

    def unpaired(
        self, boundary: Literal["document", "paragraph", "sentence"] = "document"
    ) -> "Rules":
        """Return rules with the same terms, for work that makes no pairs.

        Their streams have segments of the given kind, and no time goes into finding the
        sentences or the heads that the index's own context would need.
        """
        return replace(self, options=replace(self.options, context="window", boundary=boundary))

    @property
    def columns(self) -> list[str]:
        """Return the columns of the stored documents that counting by these rules reads."""
        columns = list(self.context.columns)
        if self.options.uses_tags:
            columns += ["tags"]
        if self.options.segment != "document":
            columns += columns_for_ends(self.options.segment, self.stored_segments)
        if self.terms.joins_words:
            columns += columns_for_ends("sentence", self.stored_segments)
        if self.terms.folded is not None:
            columns += ["given"]
        if self.terms.supplied is not None:
            columns += ["lemmas"]
        return columns


def columns_for(all_rules: Sequence[Rules]) -> list[str]:
    """Return the columns of the stored documents that any of these rules reads."""
    return list(dict.fromkeys(chain(["tokens"], *(rules.columns for rules in all_rules))))


def stream_of(documents: pa.Table, rules: Rules) -> TermStream:
    """Turn a batch of documents, with the `columns_for` the rules, into the terms that count."""
    options = rules.options
    terms = terms_of(documents, rules.terms, rules.token_options)
    words, document_offsets = terms.words, flattened(documents["tokens"])[1]
    segment_offsets = offsets_of(segment_lengths(documents, options.segment, rules.token_options))
    if options.segment == "document":  # even an empty document is a segment
        segment_counts = np.ones(len(documents), np.int64)
    else:
        segment_counts = np.diff(np.searchsorted(segment_offsets, document_offsets))

    # `kept` flags the tokens that take up a position, and is None as long as all of them do.
    has_dropped = rules.terms.change_words and words.min(initial=0) < 0
    kept = words >= 0 if has_dropped else None
    if (is_allowed := _allowed_by_lists(terms, document_offsets, rules)) is not None:
        if options.keep_gaps:
            words = np.where(is_allowed, words, GAP)
        else:
            kept = is_allowed if kept is None else kept & is_allowed

    # --tags chooses the words, and the contexts too unless --context-tags chooses others.
    of_any_tag = words
    if options.tags:
        words = np.where(_has_tag(documents, options.tags), of_any_tag, GAP)
    contexts = words
    if options.context_tags not in ((), options.tags):
        contexts = np.where(_has_tag(documents, options.context_tags), of_any_tag, GAP)
    stream = TermStream(
        words,
        contexts,
        segment_offsets,
        document_offsets,
        segment_counts=segment_counts,
        heads=rules.context.heads(documents),
        lasts=terms.lasts,
    )
    return stream if kept is None else _keep_only(stream, kept)


def _keep_only(stream: TermStream, kept: Flags) -> TermStream:
    """Take the other positions out of a stream, so that the kept ones move together."""
    positions = np.flatnonzero(kept)
    words, heads = stream.words.take(positions), stream.heads
    if heads is not None:
        # Each head gets its new position. A link to a head that was taken out is lost.
        heads = heads.take(positions)
        heads = np.where((heads != NO_HEAD) & kept[heads], offsets_of(kept)[heads], NO_HEAD)
    return replace(
        stream,
        words=words,
        contexts=words if stream.contexts is stream.words else stream.contexts.take(positions),
        segment_offsets=np.searchsorted(positions, stream.segment_offsets),
        document_offsets=np.searchsorted(positions, stream.document_offsets),
        kept=kept,
        heads=heads,
    )


def _allowed_by_lists(terms: Terms, document_offsets: Integers, rules: Rules) -> Flags | None:
    """Flag the terms that the stopwords and the vocabulary let count. Without lists, give None."""
    allowed = None
    if rules.stopwords is not None:
        is_stopword = [np.isin(form, rules.stopwords, kind="table") for form in terms.forms]
        allowed = ~np.any(is_stopword, axis=0)
        if terms.lasts is not None:  # a phrase counts even if it starts with a stopword
            allowed |= terms.lasts > np.arange(len(allowed))
        if rules.stop_runs is not None:  # a phrase is left out only if both its ends are in runs
            in_run = _in_runs(terms, document_offsets, rules.stop_runs)
            allowed &= ~(in_run if terms.lasts is None else in_run & in_run[terms.lasts])
    if rules.vocabulary is not None:
        is_listed = np.isin(terms.words, rules.vocabulary, kind="table")
        allowed = is_listed if allowed is None else allowed & is_listed
    if allowed is not None and rules.spared:
        allowed |= np.isin(terms.words, rules.spared)
    return allowed


def _in_runs(terms: Terms, document_offsets: Integers, runs: Replacements) -> Flags:
    """Flag the tokens that are part of one of the runs, within one document."""
    in_run = np.zeros(len(terms.words), bool)
    for form in terms.forms:
        places = np.flatnonzero(form >= 0)  # a run may span the marks that --fold drops
        found = runs.all_matches(form[places])
        found = found[lie_between(document_offsets, places[found.firsts], places[found.lasts])]
        in_run[places[np.append(found.firsts, found.absorbed)]] = True
    return in_run


def _has_tag(documents: pa.Table, tags: Sequence[str]) -> Flags:
    return to_numpy(pc.is_in(beside_tokens(documents, "tags"), pa.array(tags, pa.string())))
