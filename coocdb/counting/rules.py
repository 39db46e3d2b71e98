"""Documents as one stream of term ids, with an index's rules for what counts applied to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from coocdb.counting.stream import GAP, NO_HEAD, TermStream
from coocdb.counting.terms import TermRules, Terms, beside_tokens, terms_of
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.runtime.arrays import Flags, Integers, flattened, numbers, offsets_of, pc
from coocdb.text.segments import segment_lengths, supplied_sentence_offsets


@dataclass(frozen=True)
class Rules:
    """Counting options, with their words looked up as ids."""

    options: CountingOptions
    token_options: TokenOptions
    stopwords: Integers | None = None  # tokens and lemmas
    vocabulary: Integers | None = None  # terms
    terms: TermRules = TermRules()  # noqa: RUF009 (it is frozen)
    spared: tuple[int, ...] = ()  # terms that stay, whatever those lists say

    @property
    def needs_text(self) -> bool:
        return self.options.segment != "document" or self.terms.joins_words

    @property
    def keeping_all(self) -> "Rules":
        """The same terms, with no stopword and no word outside the vocabulary taken out."""
        return replace(self, stopwords=None, vocabulary=None)


def stream_of(documents: pa.Table, rules: Rules) -> TermStream:
    options = rules.options
    terms = terms_of(documents, rules.terms, rules.token_options)
    words, document_offsets = terms.words, flattened(documents["tokens"])[1]
    segment_offsets = offsets_of(segment_lengths(documents, options.segment, rules.token_options))

    units = None
    if options.context == "document":
        units = np.ones(len(documents), np.int64)
    elif options.counts_units:
        units = np.diff(np.searchsorted(segment_offsets, document_offsets))

    kept = words >= 0 if rules.terms.change_words and words.min(initial=0) < 0 else None
    if (counts := _passing(terms, rules)) is not None:
        if options.keep_gaps:
            words = np.where(counts, words, GAP)
        else:
            kept = counts if kept is None else kept & counts

    contexts = words
    if options.context_tags:
        contexts = np.where(_tagged(documents, options.context_tags), words, GAP)
    if options.tags:
        words = np.where(_tagged(documents, options.tags), words, GAP)
    if options.context_tags in ((), options.tags):
        contexts = words
    heads = _heads(documents, options.relations) if options.context == "dependency" else None
    stream = TermStream(
        words, contexts, segment_offsets, document_offsets, None, units, heads, terms.lasts
    )
    return stream if kept is None else _closed_up(stream, kept)


def _closed_up(stream: TermStream, kept: Flags) -> TermStream:
    places = np.flatnonzero(kept)
    words, heads = stream.words.take(places), stream.heads
    if heads is not None:
        heads = heads.take(places)
        heads = np.where((heads != NO_HEAD) & kept[heads], offsets_of(kept)[heads], NO_HEAD)
    return replace(
        stream,
        words=words,
        contexts=words if stream.contexts is stream.words else stream.contexts.take(places),
        segment_offsets=np.searchsorted(places, stream.segment_offsets),
        document_offsets=np.searchsorted(places, stream.document_offsets),
        kept=kept,
        heads=heads,
    )


def _passing(terms: Terms, rules: Rules) -> Flags | None:
    """Where the stopwords and the vocabulary let a term count, if there are any."""
    passes = None
    if rules.stopwords is not None:
        passes = ~np.any([_among(form, rules.stopwords) for form in terms.forms], axis=0)
        if terms.lasts is not None:
            passes |= terms.lasts > np.arange(len(passes))
    if rules.vocabulary is not None:
        listed = _among(terms.words, rules.vocabulary)
        passes = listed if passes is None else passes & listed
    if passes is not None and rules.spared:
        passes |= np.isin(terms.words, rules.spared)
    return passes


def _among(words: Integers, ids: Integers) -> Flags:
    return np.isin(words, ids, kind="table")


def _tagged(documents: pa.Table, wanted: Sequence[str]) -> Flags:
    return numbers(pc.is_in(beside_tokens(documents, "tags"), pa.array(wanted, pa.string())))


def _heads(documents: pa.Table, wanted: Sequence[str]) -> Integers:
    """The place of each stored token's head, where that link counts."""
    heads = numbers(beside_tokens(documents, "heads").fill_null(0))
    # Only supplied tokens have heads, so no text needs cutting into sentences.
    lengths = np.diff(supplied_sentence_offsets(documents))
    counts = heads > 0
    if wanted:
        relations = beside_tokens(documents, "relations")
        names = [each for each in relations.unique().to_pylist() if is_covered(each, wanted)]
        counts &= numbers(pc.is_in(relations, pa.array(names, pa.string())))
    return np.where(counts, np.repeat(offsets_of(lengths)[:-1], lengths) + heads - 1, NO_HEAD)


def is_covered(relation: str | None, wanted: Sequence[str]) -> bool:
    """A relation covers its subtypes, as `nmod` does `nmod:poss`."""
    return any(f"{relation or ''}:".startswith(f"{each}:") for each in wanted)


def columns_for(all_rules: Sequence[Rules]) -> list[str]:
    """The columns that counting by these rules looks at."""
    columns = ["tokens"]
    if any(rules.options.counts_units for rules in all_rules):
        columns += ["id"]
    if any(rules.options.uses_tags for rules in all_rules):
        columns += ["tags"]
    if any(rules.needs_text for rules in all_rules):
        columns += ["text", "given", "sentences"]
    if any(rules.terms.folded is not None for rules in all_rules):
        columns += ["given"]
    if any(rules.terms.supplied is not None for rules in all_rules):
        columns += ["lemmas"]
    if any(rules.options.context == "dependency" for rules in all_rules):
        columns += ["heads", "relations", "sentences"]
    return list(dict.fromkeys(columns))
