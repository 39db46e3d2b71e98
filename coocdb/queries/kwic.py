"""The lines of text behind a count."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from coocdb.counting.contexts.dependencies import links_of
from coocdb.counting.rules import Rules, columns_for, stream_of
from coocdb.counting.stream import TermStream
from coocdb.errors import OptionError, listed
from coocdb.indexing.occurrences import growing
from coocdb.options.query import KwicOptions
from coocdb.queries.lines import HITS, LINES, lines
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import look_up
from coocdb.queries.plan.typed_words import Word
from coocdb.queries.words import word_rules
from coocdb.runtime.arrays import Integers, flattened, numbers, offsets_of, pc, run_offsets
from coocdb.runtime.engine import Sql, identifier
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.columns import PUBLIC_COLUMNS, Fields, typed_rows
from coocdb.storage.tables.documents import batches

# What lines can be sorted by, besides fields: a token to the left or right, or the match's first.
_NEIGHBOUR = re.compile(r"(?i)([LR])([1-9]\d{0,5})|word")
_NO_TOKEN = -1
_MIXER = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio


def kwic(
    scope: Scope, typed: str, options: KwicOptions, limit: int | None, with_totals: bool = False
) -> pa.Table:
    scope = scope.without_links() if options.near is None else scope
    session, word = scope.session, scope.word(typed, counted=False)
    near = None if options.near is None else scope.word(options.near, counted=False)
    neighbours = list(dict.fromkeys(filter(_NEIGHBOUR.fullmatch, options.sort)))
    totals = _stored_totals(scope, word) if with_totals and not near else None
    needs_all = options.sort or options.sample is not None or (with_totals and not totals)
    hits = _found(scope, word, near, neighbours, None if needs_all else limit)
    totals = totals or (len(hits), len(run_offsets(numbers(hits["number"]))) - 1)

    if options.sample is not None:
        hits = hits.take(np.sort(np.argsort(_random_keys(hits), kind="stable")[: options.sample]))
    if options.sort:
        hits = hits.take(_sorted(scope, hits, options.sort, limit))
    hits = hits.slice(0, limit)
    table = lines(scope.lexicon, hits, options.width)
    shown = _fields(session, hits, options.show, "--show")
    for place, name in enumerate((name for name in shown if name != "id"), 1):
        table = table.add_column(place, name + "_" * (name in LINES.names), shown[name])
    if with_totals:
        return table.replace_schema_metadata({"hits": str(totals[0]), "documents": str(totals[1])})
    return table


def _stored_totals(scope: Scope, word: Word) -> tuple[int, int] | None:
    """The word's occurrences and its documents, where the index has counted them all."""
    if not scope.is_stored or scope.options.uses_tags or scope.options.makes_terms:
        return None
    (row,) = look_up(scope.session, scope.stored.words, [word.text]).to_pylist()
    return (row["frequency"], row["documents"]) if row["frequency"] else None


def _found(
    scope: Scope, word: Word, near: Word | None, neighbours: Sequence[str], enough: int | None
) -> pa.Table:
    """The hits in order, until there are enough. Each has `id_hash` and its neighbours too."""
    asked = (word, near) if near else (word,)
    if near:
        # A stopword that is asked for is found where it would have been counted.
        spared = tuple(each.id for each in asked if not scope.is_counted(each))
        rules = replace(scope.rules(focus=asked), spared=spared)
    else:
        rules = word_rules(scope).keeping_all
    names = [*HITS, "id_hash", *neighbours]

    def described(batch: pa.Table) -> Integers:
        rows, *positions = _hits(stream_of(batch, rules), batch, rules, word, near).T
        tokens, offsets = flattened(batch["tokens"])
        number, id_hash = (numbers(batch[name])[rows] for name in ("number", "id_hash"))
        lengths = np.diff(offsets)[rows]
        columns = [number, lengths, *positions, id_hash]
        for side, distance in (_NEIGHBOUR.findall(name.upper())[0] for name in neighbours):
            at = positions[1] + int(distance) if side == "R" else positions[0] - int(distance or 0)
            beside = numbers(tokens).take(offsets[rows] + at, mode="clip")
            columns.append(np.where((at >= 0) & (at < lengths), beside, _NO_TOKEN))
        return np.array(columns, np.int64)

    read = batches if enough is None else growing
    parts, count = [np.zeros((len(names), 0), np.int64)], 0
    columns = [*columns_for([rules]), "id_hash"]
    stretches = (read(scope.session, each, columns) for each in scope.with_words(*asked))
    for batch in chain.from_iterable(stretches):
        parts.append(described(batch))
        if enough is not None and (count := count + parts[-1].shape[1]) >= enough:
            break
    return pa.table(list(np.hstack(parts)), names)


def _random_keys(hits: pa.Table) -> Integers:
    """A random number for each hit, which follows from its document's id and its place there.

    So a sample is the same in every store of these documents, and a larger one includes it.
    """
    mixed = np.zeros(len(hits), np.uint64)
    for name in ("id_hash", "first", "near_first"):
        mixed += numbers(hits[name]).astype(np.uint64)
        for _ in range(3):
            mixed = (mixed ^ mixed >> 32) * _MIXER
    return mixed.view(np.int64)


def _sorted(scope: Scope, hits: pa.Table, keys: Sequence[str], limit: int | None) -> pa.Array:
    def values(key: str) -> pa.Array:
        if not _NEIGHBOUR.fullmatch(key):
            return next(iter(_fields(scope.session, hits, [key], "--sort").values()))
        ids = numbers(hits[key])
        is_token = ids != _NO_TOKEN
        words = pc.utf8_lower(scope.lexicon.spell(ids[is_token]))
        return words.take(pa.array(offsets_of(is_token)[:-1], mask=~is_token)).fill_null("")

    columns = {f"key_{n}": values(key) for n, key in enumerate(keys)}
    table = pa.table({**columns, "place": np.arange(len(hits))})
    return scope.session.table("kwic.sorted", keys=table, limit=limit)["place"]


def _fields(
    session: Session, hits: pa.Table, typed: Sequence[str], option: str
) -> dict[str, pa.Array]:
    """Columns of `documents`, with a value for each hit."""
    if not typed:
        return {}
    fields = Fields.load(session).columns()
    known = {name.lower(): name for name in (*PUBLIC_COLUMNS, *(each.name for each in fields))}
    if unknown := [name for name in typed if name.lower() not in known]:
        also = "L1, R2 and the like, 'word', " * (option == "--sort")
        raise OptionError(
            f"{option}: no document has a field {listed(unknown)}. "
            f"There are {also}{listed(known.values(), 40)}"
        )
    names = list(dict.fromkeys(known[name.lower()] for name in typed))
    distinct, places = np.unique(numbers(hits["number"]), return_inverse=True)
    rows = Query("slices.listed", numbers=pa.table({"number": distinct}))
    values = session.table(
        "kwic.fields",
        columns=Sql(", ".join(map(identifier, names))),
        documents=typed_rows(rows, [each for each in fields if each.name in names]),
    )
    return dict(zip(names, values.take(places).columns, strict=True))


def _hits(
    stream: TermStream, batch: pa.Table, rules: Rules, word: Word, near: Word | None
) -> Integers:
    """For each: its row of the batch, then the first and last token of the word and of the near
    word, from 0 within the document."""
    words = nears = np.flatnonzero(stream.words == word.id)
    if near and stream.heads is not None:
        links = links_of(stream, rules.options.direction)
        order = np.lexsort((links.contexts, links.words))
        words, nears = links.words[order], links.contexts[order]
        is_wanted = (stream.words[words] == word.id) & (stream.contexts[nears] == near.id)
        words, nears = words[is_wanted], nears[is_wanted]
    elif near:
        words, nears = _pairs(stream, rules, words, np.flatnonzero(stream.contexts == near.id))
    tokens = np.array([*stream.tokens_at(words), *stream.tokens_at(nears)])
    _, offsets = flattened(batch["tokens"])
    rows = np.searchsorted(offsets, tokens[0], side="right") - 1
    return np.column_stack([rows, *(tokens - offsets[rows])])


def _pairs(
    stream: TermStream, rules: Rules, words: Integers, contexts: Integers
) -> tuple[Integers, Integers]:
    """The positions of each pair that was counted: all in a window, and one for each unit."""
    options = rules.options
    segments = np.searchsorted(stream.segment_offsets, words, side="right") - 1
    if options.counts_units:
        first_in_unit = run_offsets(segments)[:-1]
        words, segments = words[first_in_unit], segments[first_in_unit]
    low, high = stream.segment_offsets[segments], stream.segment_offsets[segments + 1]
    if not options.counts_units:
        low = np.maximum(low, words - (0 if options.direction == "right" else options.window))
        high = np.minimum(high, words + 1 + (0 if options.direction == "left" else options.window))
    first, last = np.searchsorted(contexts, low), np.searchsorted(contexts, high)
    sizes = np.minimum(last - first, 1) if options.counts_units else last - first
    within = np.arange(sizes.sum()) - np.repeat(offsets_of(sizes)[:-1], sizes)
    words, nears = np.repeat(words, sizes), contexts[np.repeat(first, sizes) + within]
    # No word is its own context in a unit, and no token is in a window.
    differ = (
        stream.words[words] != stream.contexts[nears] if options.counts_units else words != nears
    )
    return words[differ], nears[differ]
