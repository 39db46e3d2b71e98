"""Defines the batch of documents that every reader produces, and the limits on its size."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa

from coocdb.fields.profile import Profile

# One row for each document.
DOCUMENTS = pa.schema(
    [
        ("id", pa.string()),  # never null, and with --id-prefix before it
        ("text", pa.string()),  # as it came; "" where missing; null where only tokens were given
        ("tokens", pa.list_(pa.string())),  # given tokens, sentences joined; null for text
        ("tags", pa.list_(pa.string())),  # parallel to the tokens, or null
        ("lemmas", pa.list_(pa.string())),  # as the tags
        ("heads", pa.list_(pa.int32())),  # as the tags; from 1 within the sentence, 0 for its root
        ("relations", pa.list_(pa.string())),  # as the tags
        ("sentences", pa.list_(pa.int32())),  # the length of each given sentence, or null
        ("fields", pa.string()),  # a JSON object of the other fields; "{}" where there are none
        ("source", pa.string()),  # the file, as written in ids; null where there is none
        ("positional", pa.bool_()),  # whether the id is a path, or a place in a file
    ]
)

BATCH_BYTES = 4 << 20
BATCH_ROWS = 100_000
MAX_DOCUMENT_BYTES = 256 << 20


class Sheet(NamedTuple):
    """The sheet that was read from a workbook."""

    name: str
    is_default: bool
    all_names: list[str]


@dataclass
class Batch:
    """Documents, and what was noticed while reading them."""

    documents: pa.Table  # of the schema DOCUMENTS; may have no rows
    size: int = 0  # bytes of the source that this covers, for the progress bar
    without_text: int = 0  # rows whose text was missing
    bad_rows: list[str] = field(default_factory=list)  # "file:line: cause", under --skip-bad
    files: list[str] = field(default_factory=list)  # the sources read, even those now empty
    delimiters: dict[str | None, str] = field(default_factory=dict)  # of the sources that are CSV
    generated_ids: bool = False  # whether any document got a random id
    partly_read: list[str] = field(default_factory=list)  # the sources that the bad rows are in
    incomplete: list[str] = field(default_factory=list)  # ids of documents that lack a bad line
    sheets: dict[str, Sheet] = field(default_factory=dict)  # by source
    passed_over: dict[str, str] = field(default_factory=dict)  # files that gave no text, and why
    indexed: list[str] = field(default_factory=list)  # the sources whose ids are a RangeIndex
    has_keywords: bool = False  # whether the given tokens are yet to be folded as text is
    unterminated: list[str] = field(default_factory=list)  # ids of last lines without an ending
    # The ids of the pieces of a split file that belong to Project Gutenberg's header or licence.
    outside_book: list[str] = field(default_factory=list)
    giving: set[str | None] = field(default_factory=set)  # the sources that gave documents
    # For each file whose ids are places, a digest of the start of its first text.
    openings: dict[str, str] = field(default_factory=dict)
    profile: Profile | None = None  # of the documents' fields, once `profiled` has made it

    def profiled(self) -> Profile:
        """Return the profile of the documents' fields, and make it on the first call."""
        if self.profile is None:
            self.profile = Profile.of(self.documents["fields"], self.documents["source"])
        return self.profile

    def keep(self, documents: pa.Table) -> None:
        """Replace the documents by these, which may be fewer or have other fields."""
        if not documents["fields"].equals(self.documents["fields"]):
            self.profile = None
        self.documents = documents

    def without_documents(self) -> "Batch":
        """Return only what was noticed while reading."""
        return replace(self, documents=NO_DOCUMENTS, profile=None)

    def read(self) -> "Batch":
        """Return this batch, so that one that is already parsed can stand for a `LazyBatch`."""
        return self

    def split(self, rows: int) -> tuple["Batch", "Batch"]:
        """Return the first rows and the rest. The figures for the report go with the first."""
        first = replace(self, documents=self.documents[:rows], profile=None)
        rest = replace(first, documents=self.documents[rows:], size=0, without_text=0)
        rest.bad_rows, rest.passed_over = [], {}
        return first, rest


NO_DOCUMENTS = pa.Table.from_batches([], DOCUMENTS)


def joined(batches: Sequence[Batch]) -> Batch:
    """Join several batches into one, in order."""
    tables = [batch.documents for batch in batches] or [NO_DOCUMENTS]
    return Batch(
        pa.concat_tables(tables).combine_chunks(),
        size=sum(batch.size for batch in batches),
        without_text=sum(batch.without_text for batch in batches),
        bad_rows=[row for batch in batches for row in batch.bad_rows],
        files=list(dict.fromkeys(file for batch in batches for file in batch.files)),
        delimiters={file: mark for batch in batches for file, mark in batch.delimiters.items()},
        generated_ids=any(batch.generated_ids for batch in batches),
        partly_read=[file for batch in batches for file in batch.partly_read],
        incomplete=[id for batch in batches for id in batch.incomplete],
        sheets={file: sheet for batch in batches for file, sheet in batch.sheets.items()},
        passed_over={file: why for batch in batches for file, why in batch.passed_over.items()},
        indexed=[file for batch in batches for file in batch.indexed],
        has_keywords=any(batch.has_keywords for batch in batches),
        unterminated=[id for batch in batches for id in batch.unterminated],
        outside_book=[id for batch in batches for id in batch.outside_book],
        giving={source for batch in batches for source in batch.giving},
        openings={file: each for batch in batches[::-1] for file, each in batch.openings.items()},
        profile=batches[0].profile if len(batches) == 1 else None,
    )
