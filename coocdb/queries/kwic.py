"""Makes a concordance: finds a word's occurrences, samples and sorts them, and adds fields.

A "hit" is one occurrence of the word, or with --near one pair that was counted. Hits are found in
the stored tokens, as rows of numbers. Only those that are shown become text, in `lines.py`.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from coocdb.counting.rules import Rules, columns_for, stream_of
from coocdb.errors import OptionError, listed
from coocdb.indexing.occurrences import growing
from coocdb.options.query import KwicOptions
from coocdb.queries.lines import HITS, LINES, OFFSETS, lines
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import look_up, pair_rules
from coocdb.queries.plan.typed_words import QueryTerm
from coocdb.runtime.arrays import Integers, flattened, offsets_of, pc, run_offsets, to_numpy
from coocdb.runtime.engine import Sql, identifier
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.columns import PUBLIC_COLUMNS, Fields, typed_rows
from coocdb.storage.tables.documents import batches

# The sort keys that are not fields: a token to the left or right, or the match's own first token.
_NEIGHBOUR = re.compile(r"(?i)([LR])([1-9]\d{0,5})|word")
_NO_TOKEN = -1
_MIXER = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing
_HITS_AT_A_TIME = 1 << 16


def kwic(
    scope: Scope, typed: str, options: KwicOptions, limit: int | None, with_totals: bool = False
) -> Generator[pa.Table, None, None]:
    """Yield the lines in one or more tables, so that a long concordance is never all in memory.

    `with_totals` puts the term, and the numbers of all hits and their documents, in the metadata.
    """
    if options.near is None:
        scope, near = scope.allowing_phrases().about(typed, allow_uncounted=True), None
    else:
        scope = scope.about(typed, options.near, allow_uncounted=True)
        near = scope.terms[options.near]
    word = scope.terms[typed]
    neighbours = [*dict.fromkeys(filter(_NEIGHBOUR.fullmatch, options.sort))]
    totals = _stored_totals(scope, word) if with_totals and not near else None
    needs_all = options.sort or options.sample is not None or (with_totals and not totals)
    chunks = _find_hits(scope, word, near, neighbours, None if needs_all else limit)
    if needs_all:
        hits = pa.concat_tables(chunks).combine_chunks()
        totals = totals or (len(hits), len(run_offsets(to_numpy(hits["number"]))) - 1)
        if options.sample is not None:
            drawn = np.argsort(_random_keys(hits), kind="stable")[: options.sample]
            hits = hits.take(np.sort(drawn))
        if options.sort:
            hits = hits.take(_sort_order(scope, hits, options.sort, limit))
        chunks = iter([hits.slice(0, limit)])

    for hits in chunks:
        table = lines(scope.lexicon, hits, options.width)
        shown = _field_values(scope.session, hits, options.show, "--show")
        for position, name in enumerate((name for name in shown if name != "id"), 1):
            # A field that is named like a column of the lines, such as `word`, gets an underscore.
            table = table.add_column(position, name + "_" * (name in LINES.names), shown[name])
        if with_totals and totals:
            metadata = {"hits": str(totals[0]), "documents": str(totals[1]), "term": word.text}
            table = table.replace_schema_metadata(metadata)
        yield table


@contextmanager
def kwic_reader(
    scope: Scope, typed: str, options: KwicOptions, limit: int | None
) -> Iterator[pa.RecordBatchReader]:
    """Give a reader of the lines, without their offsets. Each batch is made when it is read."""
    with closing(kwic(scope, typed, options, limit)) as found:
        tables = (table.drop_columns(OFFSETS) for table in found)
        first = next(tables)  # now, so that an unknown word or field is refused before any output
        rows = (batch for table in chain([first], tables) for batch in table.to_batches())
        yield pa.RecordBatchReader.from_batches(first.schema, rows)


def _stored_totals(scope: Scope, word: QueryTerm) -> tuple[int, int] | None:
    """Return the word's frequency and document frequency, if the index counted every occurrence."""
    if not scope.is_stored or scope.counting.uses_tags or scope.counting.makes_terms:
        return None
    (row,) = look_up(scope.session, scope.index.words, [word.text]).to_pylist()
    return (row["frequency"], row["documents"]) if row["frequency"] else None


def _find_hits(
    scope: Scope,
    word: QueryTerm,
    near: QueryTerm | None,
    neighbours: Sequence[str],
    limit: int | None,
) -> Iterator[pa.Table]:
    """Yield the first `limit` hits in the order of the store, in at least one table.

    The columns are HITS, the document's `id_hash`, and the token at each of the `neighbours`.
    """
    terms = (word, near) if near else (word,)
    if near:
        # A stopword that is asked for is found where it would have been counted.
        spared = tuple(term.id for term in terms if not scope.is_counted(term))
        rules = replace(pair_rules(scope, keep=terms), spared=spared)
    else:
        rules = scope.rules.unpaired().keeping_all
    names, columns = [*HITS, "id_hash", *neighbours], [*columns_for([rules]), "id_hash"]
    # With a limit, read small batches first, since those may already have enough hits.
    read = batches if limit is None else growing
    found = (read(scope.session, each, columns) for each in scope.documents_with(*terms))
    no_hits = np.zeros((len(names), 0), np.int64)
    waiting, count, yielded = [no_hits], 0, 0
    for batch in chain.from_iterable(found):
        hits = _hits_in(batch, rules, word, near, neighbours)
        waiting.append(hits if limit is None else hits[:, : limit - count])
        count += waiting[-1].shape[1]
        if count == limit:
            break
        if count - yielded >= _HITS_AT_A_TIME:
            yield pa.table(list(np.hstack(waiting)), names)
            waiting, yielded = [no_hits], count
    yield pa.table(list(np.hstack(waiting)), names)


def _hits_in(
    batch: pa.Table,
    rules: Rules,
    word: QueryTerm,
    near: QueryTerm | None,
    neighbours: Sequence[str],
) -> Integers:
    """Return one batch's hits, as an array with a row for each column of `_find_hits`."""
    stream = stream_of(batch, rules)
    if near:
        words, nears = rules.context.pair_positions(stream, word.id, near.id)
    else:
        words = nears = np.flatnonzero(stream.words == word.id)
    tokens, offsets = flattened(batch["tokens"])
    in_batch = np.array([*stream.tokens_at(words), *stream.tokens_at(nears)])
    rows = np.searchsorted(offsets, in_batch[0], side="right") - 1
    first, last, near_first, near_last = in_batch - offsets[rows]
    number, id_hash = (to_numpy(batch[name])[rows] for name in ("number", "id_hash"))
    lengths = np.diff(offsets)[rows]
    columns = [number, lengths, first, last, near_first, near_last, id_hash]
    for side, distance in (_NEIGHBOUR.findall(name.upper())[0] for name in neighbours):
        at = last + int(distance) if side == "R" else first - int(distance or 0)
        beside = to_numpy(tokens).take(offsets[rows] + at, mode="clip")
        columns.append(np.where((at >= 0) & (at < lengths), beside, _NO_TOKEN))
    return np.array(columns, np.int64)


def _random_keys(hits: pa.Table) -> Integers:
    """Return a hash of each hit's document id and position, by which a sample is drawn.

    So a sample is the same in every store of these documents, and a larger one includes it.
    """
    mixed = np.zeros(len(hits), np.uint64)
    for name in ("id_hash", "first", "near_first"):
        mixed += to_numpy(hits[name]).astype(np.uint64)
        for _ in range(3):
            mixed = (mixed ^ mixed >> 32) * _MIXER
    return mixed.view(np.int64)


def _sort_order(scope: Scope, hits: pa.Table, keys: Sequence[str], limit: int | None) -> pa.Array:
    """Return the rows of the first `limit` hits, when sorted by neighbouring words and fields."""

    def values(key: str) -> pa.Array:
        if not _NEIGHBOUR.fullmatch(key):
            return next(iter(_field_values(scope.session, hits, [key], "--sort").values()))
        ids = to_numpy(hits[key])
        is_token = ids != _NO_TOKEN
        words = pc.utf8_lower(scope.lexicon.spell(ids[is_token]))
        return words.take(pa.array(offsets_of(is_token)[:-1], mask=~is_token)).fill_null("")

    columns = {f"key_{n}": values(key) for n, key in enumerate(keys)}
    table = pa.table({**columns, "place": np.arange(len(hits))})
    return scope.session.table("kwic.sorted", keys=table, limit=limit)["place"]


def _field_values(
    session: Session, hits: pa.Table, typed: Sequence[str], option: str
) -> dict[str, pa.Array]:
    """Return the typed columns of `documents`, each with a value for every hit."""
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
    distinct, places = np.unique(to_numpy(hits["number"]), return_inverse=True)
    rows = Query("slices.listed", numbers=pa.table({"number": distinct}))
    values = session.table(
        "kwic.fields",
        columns=Sql(", ".join(map(identifier, names))),
        documents=typed_rows(rows, [each for each in fields if each.name in names]),
    )
    return dict(zip(names, values.take(places).columns, strict=True))
