"""The typed columns of the view `documents`, one for each field.

A document keeps its fields as JSON in two columns: `fields` has each value as it was spelled, and
`meanings` the parsed value of one such as `9,5`. This module writes the SQL that reads them.

The table `_field` counts how many stored documents give each field a value of each kind. A
column's type follows from that tally alone, so it changes back when an odd value is removed.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from coocdb.errors import InputError, notify
from coocdb.fields.profile import (
    HAS_NAMESAKE,
    HAS_PARSED_VALUE,
    Profile,
    Tally,
    changes_by_parsing,
)
from coocdb.fields.values import MISSING, NULL, NUMERAL, TEXT, Column
from coocdb.runtime.engine import Sql, identifier, literal, statement
from coocdb.storage.statements import Query, Statements

PUBLIC_COLUMNS = ("id", "text", "length", "source", "added_at", "fields")
OWN_COLUMNS = (*PUBLIC_COLUMNS, "_number", "_meaning")
FIELDS = ("fields", "meanings")
STORED = Sql("main._document")
MAX_FIELDS = 20_000


class Fields:
    """A tally of fields' values by kind: that of a whole store, or what a change adds to it."""

    def __init__(self, tally: Iterable[tuple[str, str, int]] = ()) -> None:
        self.tally = Counter({(name, kind): documents for name, kind, documents in tally})

    @classmethod
    def load(cls, session: Statements) -> "Fields":
        return cls(session.rows("fields.load"))

    def count(self, documents: pa.Table, sign: int = 1) -> None:
        """Add these documents' values to the tally, or subtract them if `sign` is -1."""
        self.add(Profile.of(documents["fields"]).kinds, sign)
        self.add(changes_by_parsing(documents), sign)

    def replace(self, before: pa.Table, after: pa.Table) -> None:
        """Subtract documents' values as they were, and add them as they are now."""
        for documents, sign in ((before, -1), (after, 1)):
            if before["fields"].equals(after["fields"]):  # only the parsed values have changed
                self.add(changes_by_parsing(documents), sign)
            else:
                self.count(documents, sign)

    def add(self, tally: Tally, sign: int = 1) -> None:
        self.tally.update({entry: sign * documents for entry, documents in tally.items()})
        # Unary + drops a Counter's entries that are zero or negative.
        if len(self.tally) > MAX_FIELDS and len({name for name, _ in +self.tally}) > MAX_FIELDS:
            raise InputError(
                f"a store's documents may have {MAX_FIELDS:,} distinct fields. "
                "Where the names are data, put them inside one field"
            )

    def columns(self) -> list[Column]:
        """Return the typed columns, in alphabetical order.

        Names that differ only in case share a column, unless some document has both.
        """
        # The tally of kinds for each spelling of a name, under the name's folded form.
        by_folded: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for (name, kind), documents in sorted((+self.tally).items()):
            by_folded[name.casefold()][name][kind] = documents
        taken, columns = set(OWN_COLUMNS), []
        for _, kinds_of in sorted(by_folded.items()):
            are_apart = any(HAS_NAMESAKE in kinds for kinds in kinds_of.values())
            # A shared column is named by the spelling that sorts last, such as `year` for `Year`.
            for names in [(name,) for name in kinds_of] if are_apart else [tuple(kinds_of)[::-1]]:
                kinds = sum((kinds_of[name] for name in names), Counter[str]())
                kinds.pop(HAS_NAMESAKE, None)  # this and the next are flags, not kinds of value
                has_parsed_values = bool(kinds.pop(HAS_PARSED_VALUE, 0))
                columns.append(Column(_free_name(names[0], taken), names, kinds, has_parsed_values))
        return columns

    def apply(self, session: Statements) -> None:
        """Add this tally to the stored one, and define the view anew if its columns change."""
        stored = Fields.load(session)
        before = stored.columns()
        stored.add(self.tally)
        after = stored.columns()
        rows = [(*entry, documents) for entry, documents in (+stored.tally).items()]
        schema = pa.schema({"name": "string", "kind": "string", "documents": "int64"})
        columns = list(zip(*rows, strict=True)) or [()] * len(schema)
        session.run("fields.save", tally=pa.table(columns, schema=schema))
        if _typed_columns(after) != _typed_columns(before):
            create_view(session, after)
            _notify_of_changes(before, after)


def create_view(session: Statements, columns: Sequence[Column] = ()) -> None:
    typed = Query("fields.typed", rows=STORED, **_typed_columns(columns))
    session.run("fields.view", typed=typed)


def typed_rows(rows: Sql | Query, columns: Sequence[Column]) -> Query:
    """Return a query that shows rows of `_document` as the view does, with these columns."""
    fragments = _typed_columns([column for column in columns if not column.is_empty])
    # A field without values becomes an untyped NULL, which can be compared with anything.
    nulls = (f", NULL AS {identifier(column.name)}" for column in columns if column.is_empty)
    fragments["columns"] = Sql(fragments["columns"] + "".join(nulls))
    return Query("fields.typed", rows=rows, **fragments)


def distinct_values(
    session: Statements, rows: Sql | Query, column: Column
) -> list[tuple[str, str]]:
    """Return a text column's distinct raw values, each with its parsed value as JSON or None."""
    value = identifier(column.name)
    parsed_value = _first_of(
        f"json_extract(meanings, {_json_pointer(name)})" for name in column.fields
    )
    return session.rows(
        "fields.values",
        rows=rows,
        value=value,
        parsed_value=parsed_value,
        **_typed_columns([column]),
    )


def _typed_columns(columns: Sequence[Column]) -> dict[str, Sql]:
    """Return two fragments of `fields.typed`: `parsed` reads the JSON, `columns` picks from it."""
    reader = _JsonReader()
    values = [f", {_value_of(column, reader)} AS {identifier(column.name)}" for column in columns]
    return {"columns": Sql("".join(values)), "parsed": reader.items()}


class _JsonReader:
    """Builds SQL that reads a document's JSON once for all fields, and not once for each."""

    def __init__(self) -> None:
        self._structures: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
        self._cases: Counter[tuple[str, str]] = Counter()

    def value(self, json_column: str, name: str, type: str) -> str:
        """Return SQL that reads a field, as this type, from `fields` or `meanings`."""
        if not name:  # from_json takes no empty name
            return f"TRY_CAST({json_column} ->> '/' AS {type})"
        # from_json refuses names that differ only in case, so those go to separate calls of it.
        call = self._cases[json_column, name.lower()]
        self._cases[json_column, name.lower()] += 1
        self._structures[json_column, call][name] = type
        return f"struct_extract(_{json_column}_{call}, {literal(name)})"

    def items(self) -> Sql:
        """Return the calls of from_json on which the values asked for so far depend."""
        calls = (
            f", from_json({json_column}, {literal(json.dumps(types))}) AS _{json_column}_{call}"
            for (json_column, call), types in self._structures.items()
        )
        return Sql("".join(calls))


def _value_of(column: Column, reader: _JsonReader) -> str:
    """Return SQL for a column. It prefers a field's parsed value, unless the column is text."""
    type = column.type
    is_parsed = column.has_parsed_values and type != TEXT
    json_columns = ["meanings", "fields"] if is_parsed else ["fields"]
    values = [reader.value(each, name, type) for each in json_columns for name in column.fields]
    has_numbers = column.has_parsed_values or "DOUBLE" in column.kinds or NUMERAL in column.kinds
    if type == TEXT and has_numbers:
        values = list(map(_as_spelled, values, column.fields))
    value = _first_of(values)
    return f"nullif({value}, 'NaN')" if type == "DOUBLE" and MISSING in column.kinds else value


def _as_spelled(value: str, name: str) -> str:
    """Return SQL that takes a number from the JSON's text, since parsing turns 1.10 into 1.1."""
    key = re.escape(json.dumps(name, ensure_ascii=False))
    return statement("fields.as_spelled", value=value, pattern=literal(key + r":(-?\d[\d.eE+-]*)"))


def _first_of(values: Iterable[str]) -> Sql:
    first, *others = values
    return Sql(f"coalesce({first}, {', '.join(others)})" if others else first)


def _json_pointer(name: str) -> Sql:
    return literal("/" + name.replace("~", "~0").replace("/", "~1"))


def _free_name(field_name: str, taken: set[str]) -> str:
    """Return a name for the field's column that is not `taken` in any case, and take it."""
    name = field_name.replace("\0", " ")
    if not name or name.lower() in OWN_COLUMNS:
        name = f"field_{name}"
    stem, number = name, 1
    while name.lower() in taken:
        number += 1
        name = f"{stem}_{number}"
    taken.add(name.lower())
    return name


def _notify_of_changes(before: list[Column], after: list[Column]) -> None:
    """Warn of a column that is not named as its field is, and of one that has turned to text."""
    earlier = {name: column for column in before for name in column.fields}
    for column in after:
        old = next((earlier[name] for name in column.fields if name in earlier), None)
        if column.name not in column.fields and not (old and old.name == column.name):
            notify(
                f"the field {column.fields[0]!r} is the column {column.name!r}: its name was taken"
            )
        if old and old.type != TEXT == column.type and column.kinds.keys() - {NULL, MISSING}:
            notify(
                f"the column {column.name!r} was {old.type}, and is now text: its values are mixed"
            )
