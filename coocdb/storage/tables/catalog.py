"""What a store knows about itself: its format, its options, its indexes and its totals."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from coocdb.errors import OptionError, StoreError, listed
from coocdb.options.index import CountingOptions, TokenOptions
from coocdb.runtime.engine import Sql
from coocdb.storage.parquet.parts import Part
from coocdb.storage.statements import Statements
from coocdb.storage.tables.columns import create_view

FORMAT_VERSION = 3
MAIN = "main"
# An upsert scans the base, at about 20 ns of processor time for each cell. Up to this size, a
# change of 1,000 lines takes about half a second or less on two cores.
_LARGEST_UPSERTED_BASE = 30_000_000


class OldFormatError(StoreError):
    """A store that has to be upgraded before anything else reads it."""


@dataclass(frozen=True)
class NewStore:
    """The options with which a store is created, if a change finds that there is none yet."""

    token_options: TokenOptions
    indexes: Mapping[str, CountingOptions]


@dataclass
class Index:
    """One way of counting, and the tables that hold its counts."""

    number: int
    name: str
    options: CountingOptions
    units: int = 0
    base_cells: int = 0
    delta_cells: int = 0
    upserted_cells: int = 0  # the changes made to the base since it was last written in order
    temporary: bool = False  # counted for one question

    @property
    def key(self) -> str:
        """The suffix of the names of its tables and views."""
        return f"t{self.number}" if self.temporary else str(self.number)

    @property
    def words(self) -> Sql:
        return Sql(f"_words_{self.key}")


@dataclass
class Catalog:
    """A store's state in one snapshot. sql/storage/schema/tables.sql explains the fields."""

    identity: str
    token_options: TokenOptions
    is_copy: bool = False
    revision: int = 0
    next_document: int = 0
    next_word: int = 0
    documents: int = 0
    tokens: int = 0
    removed_tokens: int = 0
    fields_revision: int = 0
    fed_at: int = 0  # in nanoseconds
    largest_document: int = 0  # in bytes
    indexes: list[Index] = field(default_factory=list)
    parts: tuple[Part, ...] = ()
    parts_folder: str | None = None  # where the views look; None if it has never had parts

    @property
    def segments(self) -> tuple[str, ...]:
        """Which of "sentence" and "paragraph" the indexes need. Documents store those ends."""
        kinds = {index.options.segment for index in self.indexes} - {"document"}
        if any(_may_join_words(index.options, self.token_options) for index in self.indexes):
            kinds.add("sentence")  # no term of several words crosses the end of a sentence
        return tuple(sorted(kinds))

    @property
    def live_parts(self) -> list[Part]:
        return [part for part in self.parts if not part.is_retired]

    @property
    def document_parts(self) -> list[Part]:
        """The parts of documents, sorted. Each holds all documents in its range of numbers."""
        return sorted((p for p in self.live_parts if p.index is None), key=lambda part: part.first)

    def cell_parts(self, index: Index) -> list[Part]:
        return [p for p in self.live_parts if p.index == index.number and not index.temporary]

    def takes_upserts(self, index: Index) -> bool:
        """Say whether an index's base is a table, and small enough to scan at every change."""
        return index.base_cells <= _LARGEST_UPSERTED_BASE and not self.cell_parts(index)

    def copy(self) -> "Catalog":
        return replace(self, indexes=[replace(index) for index in self.indexes])

    def index(self, name: str) -> Index:
        for index in self.indexes:
            if index.name.lower() == str(name).lower():
                return index
        names = listed(index.name for index in self.indexes)
        raise OptionError(f"there is no index {name!r}; the store has {names}")


def _may_join_words(options: CountingOptions, token_options: TokenOptions) -> bool:
    """Say whether a term may consist of several tokens, as a phrase or a synonym can."""
    entries = [entry for term, variants in options.synonyms for entry in (term, *variants)]
    are_single_tokens = token_options.pattern is None and all(
        e.isascii() and e.isalpha() for e in entries
    )
    return bool(options.phrases or (entries and not are_single_tokens))


def as_json(options: TokenOptions | CountingOptions) -> str:
    return json.dumps(vars(options))


def load_catalog(statements: Statements) -> Catalog | None:
    """Read the catalog, or return None if the database is empty. Refuse any other format."""
    tables = {name for (name,) in statements.rows("catalog.tables")}
    if not tables:
        return None
    rows = statements.table("catalog.store").to_pylist() if "_store" in tables else []
    if not rows or "format_version" not in rows[0]:
        raise StoreError(f"{statements.place} is a DuckDB database, but not a coocdb store")
    stored: dict[str, Any] = rows[0]
    if (version := stored.pop("format_version")) > FORMAT_VERSION:
        raise StoreError(
            f"{statements.place} has format version {version}, which is newer than this "
            f"coocdb reads ({FORMAT_VERSION}). Upgrade coocdb to open it"
        )
    if version < FORMAT_VERSION:
        raise OldFormatError(f"{statements.place} has the earlier format version {version}")
    stored["token_options"] = TokenOptions(**json.loads(stored["token_options"]))
    indexes = [
        Index(number, name, CountingOptions(**json.loads(options)), *totals)
        for number, name, options, *totals in statements.rows("catalog.indexes")
    ]
    if "_part" in tables:
        stored["parts"] = tuple(Part(*row) for row in statements.rows("parts.load"))
        ((stored["parts_folder"],),) = statements.rows("parts.folder")
    return Catalog(**stored, indexes=indexes)


def listed_parts(statements: Statements) -> list[Part]:
    """Return the parts of a store whose catalog is not loaded."""
    has_parts = ("_part",) in statements.rows("catalog.tables")
    return [Part(*row) for row in statements.rows("parts.load")] if has_parts else []


def create_catalog(statements: Statements, token_options: TokenOptions) -> Catalog:
    """Create the tables that every store has, and return the catalog, which has no index yet."""
    catalog = Catalog(uuid.uuid4().hex, token_options)
    statements.run("tables.create")
    statements.run("sources.create")
    create_view(statements)
    statements.run("measures")
    statements.run(
        "catalog.insert_store",
        format_version=FORMAT_VERSION,
        identity=catalog.identity,
        token_options=as_json(token_options),
    )
    return catalog


def save_catalog(statements: Statements, catalog: Catalog) -> None:
    statements.run("catalog.update_store", **vars(catalog))
    for index in catalog.indexes:
        statements.run("catalog.update_index", **vars(index))
