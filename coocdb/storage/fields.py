"""The users' fields as typed columns of `documents`, which a view reads from their JSON."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from coocdb.engine import Sql, identifier, literal, statement
from coocdb.errors import notify
from coocdb.storage.session import Session
from coocdb.storage.statements import Query

OWN_COLUMNS = ("id", "text", "length", "source", "added_at", "fields", "_number", "_row")

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO_PATTERNS = {
    "DATE": f"^{_DATE}$",
    "TIMESTAMP": f"^{_DATE}(?:[T ]{_TIME})?$",
    "TIMESTAMPTZ": rf"^{_DATE}(?:[T ]{_TIME}(?:Z|[+-]\d\d(?::?\d\d)?)?)?$",
    "TIME": f"^{_TIME}$",
}
# The other kinds of value that a column of each type holds. VARCHAR and JSON hold any.
_ALSO_HOLDS = {
    "DOUBLE": {"BIGINT"},
    "TIMESTAMP": {"DATE"},
    "TIMESTAMPTZ": {"DATE", "TIMESTAMP"},
    "DOUBLE[]": {"BIGINT[]"},
    "VARCHAR[]": {"BIGINT[]", "DOUBLE[]", "BOOLEAN[]"},
}
_WIDENS_TO = {"BIGINT": "DOUBLE", "BIGINT[]": "DOUBLE[]"}

KindCounts = list[tuple[str, str, int]]  # a field, a kind of value, and how many documents


@dataclass(frozen=True)
class Column:
    field: str
    name: str
    type: str


@dataclass
class Fields:
    """For each field and kind of value: the call that first brought it, and its documents."""

    kinds: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def load(cls, session: Session) -> "Fields":
        rows = session.rows("fields.load")
        return cls({(name, kind): (arrival, count) for name, kind, arrival, count in rows})

    def count(self, counts: KindCounts, arrival: int, sign: int = 1) -> None:
        for name, kind, documents in counts:
            first_arrival, before = self.kinds.pop((name, kind), (arrival, 0))
            if after := before + sign * documents:
                self.kinds[name, kind] = first_arrival, after

    def columns(self) -> list[Column]:
        arrivals: dict[str, dict[str, int]] = {}
        for (name, kind), (arrival, _) in sorted(self.kinds.items(), key=lambda e: (e[1][0], e[0])):
            arrivals.setdefault(name, {})[kind] = arrival
        taken = set(OWN_COLUMNS)
        return [Column(f, _free_name(f, taken), _type_of(kinds)) for f, kinds in arrivals.items()]

    def save(self, session: Session, before: list[Column]) -> None:
        rows = [(*key, *value) for key, value in self.kinds.items()]
        types = {"name": "string", "kind": "string", "arrival": "int64", "documents": "int64"}
        records = [dict(zip(types, row, strict=True)) for row in rows]
        session.run("fields.save", kinds=pa.Table.from_pylist(records, pa.schema(types)))
        if (columns := self.columns()) != before:
            session.run("schema.documents_view", columns=select_list(columns))


def kinds_in(session: Session, documents: pa.Table | Query) -> KindCounts:
    readers = {kind.lower(): _read_as(kind, "value") for kind in _ISO_PATTERNS}
    return session.rows("fields.kinds", documents=documents, **readers)


def select_list(columns: Iterable[Column]) -> Sql:
    """The typed columns, to follow others in a SELECT from rows that have `fields`."""
    items = []
    for column in columns:
        pointer = literal("/" + column.field.replace("~", "~0").replace("/", "~1"))
        value = f"json_extract(fields, {pointer})"
        items.append(f", {_read_as(column.type, value)} AS {identifier(column.name)}")
    return Sql("".join(items))


def report_surprises(added: KindCounts, before: list[Column], after: list[Column]) -> None:
    """Tell of fields under another name, and of values that read as NULL."""
    known = {column.field for column in before}
    for column in after:
        if column.name != column.field and column.field not in known:
            notify(f"the field {column.field!r} is the column {column.name!r}: its name was taken")
        misfits = sum(
            documents
            for name, kind, documents in added
            if name == column.field and not _holds(column.type, kind)
        )
        if misfits:
            notify(
                f"the column {column.name!r} is {column.type}, so it reads as NULL in {misfits:,} "
                "of these documents. Their values are whole in the column fields"
            )


def _holds(column_type: str, kind: str) -> bool:
    if column_type in ("VARCHAR", "JSON") or kind in ("NULL", column_type):
        return True
    is_empty_list = kind == "NULL[]" and column_type.endswith("[]")
    return is_empty_list or kind in _ALSO_HOLDS.get(column_type, ())


def _type_of(arrivals: dict[str, int]) -> str:
    """The type that holds the values of the first call that gave any, widened for later floats."""
    telling = {kind: arrival for kind, arrival in arrivals.items() if not kind.startswith("NULL")}
    if not telling:
        return "VARCHAR[]" if "NULL[]" in arrivals else "VARCHAR"
    first = [kind for kind, arrival in telling.items() if arrival == min(telling.values())]
    fitting = [each for each in first if all(_holds(each, kind) for kind in first)]
    chosen = fitting[0] if fitting else "VARCHAR"
    return _WIDENS_TO[chosen] if _WIDENS_TO.get(chosen) in telling else chosen


def _free_name(field_name: str, taken: set[str]) -> str:
    """DuckDB compares names without regard to case."""
    name = field_name.replace("\0", " ")
    if not name or name.lower() in OWN_COLUMNS:
        name = f"field_{name}"
    stem, number = name, 1
    while name.lower() in taken:
        number += 1
        name = f"{stem}_{number}"
    taken.add(name.lower())
    return name


def _read_as(column_type: str, value: str) -> Sql:
    if pattern := _ISO_PATTERNS.get(column_type):
        return statement("fields.as_time", value=value, type=column_type, pattern=literal(pattern))
    readers = {"VARCHAR": "as_text", "JSON": "as_json", "BOOLEAN": "as_boolean"}
    reader = readers.get(column_type, "as_list" if column_type.endswith("[]") else "as_number")
    return statement(f"fields.{reader}", value=value, type=column_type)
