"""What baskets need beyond other documents: a store that counts them whole, and --extend."""

from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa

from coocdb.errors import InputError, OptionError, listed
from coocdb.fields.overlay import Record, decoded, encoded, only
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import Integers
from coocdb.sources.order import positions
from coocdb.sources.origin import BadValue
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.catalog import MAIN
from coocdb.storage.tables.lexicon import STORED_WORDS
from coocdb.writes.add.labels import Provenance, with_column
from coocdb.writes.add.sources import Survey


def refuse_misplaced_baskets(session: Session, reading: SourceOptions, extend: bool) -> None:
    """Refuse --extend without baskets, and baskets in a store that counts in a window."""
    if extend and not reading.basket_field:
        raise OptionError("--extend adds rows to baskets: give --basket-field and --token-field")
    if reading.gives_sets and not session.catalog.index(MAIN).options.counts_units:
        raise OptionError(
            "a basket's items have no order, but this store counts in a window. "
            "Add baskets to a store with --context document; a new store gets that by itself"
        )


def refuse_lost_items(session: Session, successors: Query, survey: Survey) -> None:
    """Refuse to drop items from a basket that has rows in a file which the call does not name."""
    unnamed = set()
    for source, stored in session.rows("changes.losing_items", successors=successors):
        provenance = Provenance.parse(stored)
        # `kind` says only how its files are named: a basket from Python values may have files too.
        kind = Provenance(is_upload=provenance.is_upload, has_own_base=provenance.has_own_base)
        unnamed |= {file for file in _files(source, provenance) if not survey.is_named(file, kind)}
    if unnamed:
        raise InputError(
            f"some baskets would lose items, and have rows in {listed(sorted(unnamed))}. Name "
            "those files too, or use --extend. To drop the items, give --allow-removals"
        )


def extended(
    session: Session, reading: SourceOptions, baskets: pa.Table, rows: Integers, stored: pa.Table
) -> pa.Table:
    """Return the incoming baskets, with those at `rows` joined to their `stored` versions."""
    changing = ["tokens", "fields", "meanings", "provenance"]
    items, fields, parsed_json, provenance = baskets.select(changing).to_pydict().values()
    order, sources = reading.order_field, baskets["source"].to_pylist()
    olds = stored.select(["id", "source", "overlay", *changing]).to_pylist()
    for row, old in zip(rows, olds, strict=True):
        before, after = decoded(old["fields"]), decoded(fields[row])
        if order:
            first = Decimal(baskets["first_position"][row].as_py())
            items[row] = _continued(old, items[row], first, after[order], reading)
        else:
            items[row] = list({*items[row], *old["tokens"]})
        # A basket has the fields on which all its rows agree.
        agreed = {k: v for k, v in after.items() if k == order or before.get(k) == v}
        parsed = only(decoded(parsed_json[row]), agreed)
        fields[row], parsed_json[row] = encoded(agreed), encoded(parsed) if parsed else None
        new = Provenance.parse(provenance[row])
        others = {*_files(old["source"], Provenance.parse(old["provenance"])), *new.other_files}
        others.discard(sources[row])
        provenance[row] = str(msgspec.structs.replace(new, other_files=tuple(sorted(others))))
    if not order:
        items = _alphabetical(session, items)
    for name, values in zip(changing, (items, fields, parsed_json, provenance), strict=True):
        baskets = with_column(baskets, name, pa.array(values, baskets[name].type))
    return baskets


def _files(source: str | None, provenance: Provenance) -> list[str]:
    """Return all files that gave rows to a stored basket."""
    return [*([source] if source and not provenance.is_name else []), *provenance.other_files]


def _continued(
    stored: Record, items: list[int], first: Decimal, last: Any, reading: SourceOptions
) -> list[int]:
    """Return an ordered basket's stored items and then the new ones.

    `first` is the position of the first new row, and `last` the raw --order-field of the last.
    """
    order, id = reading.order_field or "", stored["id"]
    earlier: list[int] = stored["tokens"]
    until = decoded(stored["fields"]).get(order)
    if only(decoded(stored["overlay"]), [order]):
        raise InputError(
            f"`update` has erased the last {order!r} of the session {id!r}, so --extend "
            "cannot tell whether these rows are later. Add all its rows with --replace"
        )
    if until == last and earlier[-len(items) :] == items:
        return earlier  # these rows were added before
    if not _is_at_or_after(first, decoded(stored["meanings"]).get(order, until), reading):
        raise InputError(
            f"the session {id!r} is stored up to {order} = {until}, and "
            "--extend adds only rows that are surely later. Add all its rows with --replace"
        )
    return earlier + items


def _is_at_or_after(position: Decimal, value: Any, reading: SourceOptions) -> bool:
    """Tell whether a position is not before a stored value of --order-field, in any reading."""
    try:
        return all(position >= each for each in positions(value, reading) if each is not None)
    except BadValue:  # the basket was stored without an order
        return False


def _alphabetical(session: Session, baskets: list[list[int]]) -> list[list[int]]:
    """Sort each basket's word ids by their words, as those of a newly read basket are."""
    ids = pa.array(list({id for basket in baskets for id in basket}), pa.int32())
    spelled = session.table("lexicon.spell", spellings=STORED_WORDS, wanted=pa.table({"id": ids}))
    words = dict(zip(spelled["id"].to_pylist(), spelled["word"].to_pylist(), strict=True))
    return [sorted(basket, key=words.__getitem__) for basket in baskets]
