"""What baskets need beyond other documents: a store that counts them whole, and --extend."""

from typing import Any

import pyarrow as pa

from coocdb.errors import InputError, OptionError
from coocdb.fields.overlay import decoded, digest, encoded, is_digest, only
from coocdb.fields.values import decode_fields, encode_fields
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import Integers
from coocdb.sources.order import positions
from coocdb.sources.origin import BadValue
from coocdb.storage.session import Session
from coocdb.storage.tables.catalog import MAIN
from coocdb.storage.tables.lexicon import STORED_WORDS


def refuse_misplaced_baskets(session: Session, reading: SourceOptions, extend: bool) -> None:
    if extend and not reading.basket_field:
        raise OptionError("--extend adds rows to baskets: give --basket-field and --token-field")
    if reading.gives_sets and not session.catalog.index(MAIN).options.counts_units:
        raise OptionError(
            "a basket's items have no order, but this store counts in a window. "
            "Add baskets to a store with --context document; a new store gets that by itself"
        )


def extended(
    session: Session, reading: SourceOptions, baskets: pa.Table, rows: Integers, stored: pa.Table
) -> pa.Table:
    """The baskets, with those at `rows` given the items that they have in `stored`."""
    items, fields = baskets["tokens"].to_pylist(), baskets["fields"].to_pylist()
    meanings, order = baskets["meanings"].to_pylist(), reading.order_field
    for row, old in zip(rows, stored.select(["id", "tokens", "fields"]).to_pylist(), strict=True):
        before, after = decode_fields(old["fields"]), decode_fields(fields[row])
        hidden = {k: v for k, v in before.items() if is_digest(v)}
        before |= {k: after[k] for k, v in hidden.items() if digest(k, after.get(k)) == v}
        earlier = old["tokens"]
        if not order:
            items[row] = list({*items[row], *earlier})
        elif before.get(order) == after[order] and earlier[-len(items[row]) :] == items[row]:
            items[row] = earlier  # these rows were added before
        elif is_digest(before.get(order)):
            raise InputError(
                f"`update` has erased the last {order!r} of the session {old['id']!r}, so --extend "
                "cannot tell whether these rows are later. Add all its rows with --replace"
            )
        elif _follows(decode_fields(baskets["first"][row].as_py()), before.get(order), reading):
            items[row] = earlier + items[row]
        else:
            raise InputError(
                f"the session {old['id']!r} is stored up to {order} = {before.get(order)}, and "
                "--extend adds only rows that are surely later. Add all its rows with --replace"
            )
        # A basket has the fields on which all its rows agree.
        merged = {k: v for k, v in after.items() if k == order or before.get(k) == v}
        fields[row] = encode_fields(merged).decode()
        parsed = only(decoded(meanings[row]), merged)
        meanings[row] = encoded(parsed) if parsed else None
    if not order:
        ids = pa.array(list({id for basket in items for id in basket}), pa.int32())
        spelled = session.table(
            "lexicon.spell", spellings=STORED_WORDS, wanted=pa.table({"id": ids})
        )
        words = dict(zip(spelled["id"].to_pylist(), spelled["word"].to_pylist(), strict=True))
        items = [sorted(basket, key=words.__getitem__) for basket in items]
    for name, values in (("tokens", items), ("fields", fields), ("meanings", meanings)):
        column = pa.array(values, baskets[name].type)
        baskets = baskets.set_column(baskets.column_names.index(name), name, column)
    return baskets


def _follows(value: Any, earlier: Any, reading: SourceOptions) -> bool:
    """Whether a value is not before the other, however both are read."""
    try:
        pairs = zip(positions(value, reading), positions(earlier, reading), strict=True)
    except BadValue:  # it was stored as a basket
        return False
    return {new >= old for new, old in pairs if new is not None and old is not None} == {True}
