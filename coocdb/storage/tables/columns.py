"""The typed columns of the view `documents`, one for each field.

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
            if before["fields"].equals(after["fields"]):
                self.add(changes_by_parsing(documents), sign)
            else:
                self.count(documents, sign)

    def add(self, tally: Tally, sign: int = 1) -> None:
        self.tally.update({entry: sign * documents for entry, documents in tally.items()})
        if len(self.tally) > MAX_FIELDS and len({name for name, _ in +self.tally}) > MAX_FIELDS:
            raise InputError(
                f"a store's documents may have {MAX_FIELDS:,} distinct fields. "
                "Where the names are data, put them inside one field"
            )

    def columns(self) -> list[Column]:
        """Return the typed columns, in alphabetical order.

        Names that differ only in case share a column, unless some document has both.
        """
        spellings: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for (name, kind), documents in sorted((+self.tally).items()):
            spellings[name.casefold()][name][kind] = documents
        taken, columns = set(OWN_COLUMNS), []
        for _, named in sorted(spellings.items()):
            are_apart = any(HAS_NAMESAKE in kinds for kinds in named.values())
            for names in [(name,) for name in named] if are_apart else [tuple(named)[::-1]]:
                kinds = sum((named[name] for name in names), Counter[str]())
                kinds.pop(HAS_NAMESAKE, None)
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
            _tell_of_surprises(before, after)


def create_view(session: Statements, columns: Sequence[Column] = ()) -> None:
    typed = Query("fields.typed", rows=STORED, **_typed_columns(columns))
    session.run("fields.view", typed=typed)


def typed_rows(rows: Sql | Query, columns: Sequence[Column]) -> Query:
    """Return a query that shows rows of `_document` as the view does, with these columns."""
    fragments = _typed_columns([column for column in columns if not column.is_empty])
    # With no values to give it a type, a field compares with anything.
    nulls = (f", NULL AS {identifier(column.name)}" for column in columns if column.is_empty)
    fragments["columns"] = Sql(fragments["columns"] + "".join(nulls))
    return Query("fields.typed", rows=rows, **fragments)


def distinct_values(
    session: Statements, rows: Sql | Query, column: Column
) -> list[tuple[str, str]]:
    """Return a text column's distinct raw values, each with its parsed value as JSON or None."""
    value = identifier(column.name)
    meaning = _first_of(f"json_extract(meanings, {_pointer(name)})" for name in column.fields)
    return session.rows(
        "fields.values", rows=rows, value=value, meaning=meaning, **_typed_columns([column])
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

    def value(self, source: str, name: str, type: str) -> str:
        """Return SQL for a field of `source`, which is `fields` or `meanings`, as this type."""
        if not name:  # from_json takes no empty name
            return f"TRY_CAST({source} ->> '/' AS {type})"
        # Nor does it take one name in two cases, so each further case gets a call of its own.
        layer = self._cases[source, name.lower()]
        self._cases[source, name.lower()] += 1
        self._structures[source, layer][name] = type
        return f"struct_extract(_{source}_{layer}, {literal(name)})"

    def items(self) -> Sql:
        """Return the calls of from_json on which the values asked for so far depend."""
        return Sql(
            "".join(
                f", from_json({source}, {literal(json.dumps(types))}) AS _{source}_{layer}"
                for (source, layer), types in self._structures.items()
            )
        )


def _value_of(column: Column, reader: _JsonReader) -> str:
    """Return SQL for a column: the parsed value if there is one, but in text the raw one."""
    type = column.type
    sources = ["meanings", "fields"] if column.has_parsed_values and type != TEXT else ["fields"]
    values = [reader.value(source, name, type) for source in sources for name in column.fields]
    if type == TEXT and (
        "DOUBLE" in column.kinds or column.has_parsed_values or NUMERAL in column.kinds
    ):
        values = list(map(_as_spelled, values, column.fields))
    value = _first_of(values)
    return f"nullif({value}, 'NaN')" if type == "DOUBLE" and MISSING in column.kinds else value


def _as_spelled(value: str, name: str) -> str:
    key = re.escape(json.dumps(name, ensure_ascii=False))
    return statement("fields.as_spelled", value=value, pattern=literal(key + r":(-?\d[\d.eE+-]*)"))


def _first_of(values: Iterable[str]) -> Sql:
    first, *others = values
    return Sql(f"coalesce({first}, {', '.join(others)})" if others else first)


def _pointer(name: str) -> Sql:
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


def _tell_of_surprises(before: list[Column], after: list[Column]) -> None:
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
