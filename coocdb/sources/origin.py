"""Says where rows come from, and collects the bad ones so that each is reported with its place."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from coocdb.errors import Error, InputError
from coocdb.options.ingest import SourceOptions
from coocdb.runtime.arrays import Flags, Integers
from coocdb.runtime.extras import require
from coocdb.sources.batch import MAX_DOCUMENT_BYTES, NO_DOCUMENTS, Batch

Result = TypeVar("Result")

PLACES_PER_FILE = 1 << 40
TOO_LARGE = f"a document may hold at most {MAX_DOCUMENT_BYTES >> 20} MB"
SKIP_BAD_HINT = " (--skip-bad leaves out bad rows)"


class BadValue(Exception):
    """Says what is wrong with one row. `Faults` catches it, and adds the file and the line."""


class MissingFieldError(InputError):
    """A source without the field that the call reads. `names` has its fields, if known."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)


class NoTextError(InputError):
    """A file whose text cannot be had. In a folder it is passed over, as an image is."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} cannot be read: {cause}")
        self.name, self.cause = name, cause

    def __reduce__(self) -> tuple[Any, ...]:  # so that a worker can pickle it
        return type(self), (self.name, self.cause)


@dataclass(frozen=True)
class Origin:
    """Where some rows come from: a file, a pipe, or the Python values of one call."""

    name: str  # as messages give it, and as a file's ids do; empty for Python values
    options: SourceOptions
    is_named: bool = (
        True  # false if the user did not name it, but it lies in a folder or an archive
    )
    random_name: str | None = None  # takes the place of a path in ids, where there is no file
    counts_lines: bool = True  # whether messages give a line's number, rather than a row's
    folders: tuple[str, ...] = ()  # the folders on its path that are named like year=1990

    @classmethod
    def without_file(cls, name: str, options: SourceOptions) -> Self:
        """Return the origin of a pipe or of Python values, whose documents get random ids."""
        return cls(name, options, random_name=os.urandom(16).hex())

    @property
    def is_file(self) -> bool:
        return self.random_name is None

    @property
    def files(self) -> list[str]:
        """The name in a list if this is a file, and otherwise an empty list."""
        return [self.name] if self.is_file else []

    @property
    def lists_bad_rows(self) -> bool:
        """Whether bad rows are listed and not raised. A feed raises them after its next commit."""
        return self.options.skip_bad or self.options.commit_every is not None

    def place(self, number: int) -> str:
        """Return how a message points at a line or a row, such as "news.csv:12"."""
        if not self.name:
            return f"item {number}"
        return f"{self.name}:{number}" if self.counts_lines else f"{self.name}, row {number}"

    def require(self, module: str, purpose: str) -> Any:
        """Import a module of the extra `documents`, or report that this file cannot be read."""
        try:
            return require(module, "documents", purpose)
        except Error as error:
            raise NoTextError(self.name, str(error)) from error

    def left_out(self, error: InputError) -> Batch:
        """Return an empty batch that reports why this file was not read, or raise the error.

        A file without text is passed over if it was only found in a folder. --skip-bad leaves out
        any file, except a named one that lacks the field to read, since then the call itself is
        wrong.
        """
        if isinstance(error, NoTextError) and not self.is_named:
            return Batch(NO_DOCUMENTS, passed_over={self.name: error.cause}, partly_read=self.files)
        is_wrong_call = self.is_named and isinstance(error, MissingFieldError)
        if is_wrong_call or not self.lists_bad_rows:
            raise error
        return Batch(NO_DOCUMENTS, bad_rows=[str(error)], partly_read=self.files)


class Faults:
    """Collects the bad rows of one batch, to raise the first or to list them all.

    `places` has each row's line or number in its file. Where a batch has rows of several files, the
    rows of the n-th origin have n * PLACES_PER_FILE added, so that one number says both.
    """

    def __init__(self, origin: Origin | list[Origin], places: Integers) -> None:
        self.origins = origin if isinstance(origin, list) else [origin]
        self.origin = self.origins[0]
        self.places = places
        self.causes: dict[int, str] = {}  # by place

    def without_field_options(self) -> Self:
        """Drop options such as --text-field, for rows whose fields the reader itself has named.

        One call may mix formats, and those options are meant for its tables.
        """
        given = self.origin.options
        options = SourceOptions(
            id_prefix=given.id_prefix,
            set=given.set,
            skip_bad=self.origin.lists_bad_rows,
            encoding=given.encoding,
        )
        self.origin = replace(self.origin, options=options)
        return self

    def add(self, row: int | np.integer[Any], cause: str, lines_below: int = 0) -> None:
        """Note what is wrong with a row, or with a line below its first. The first cause stays."""
        self.causes.setdefault(int(self.places[int(row)]) + lines_below, cause)

    def each(self, convert: Callable[[Any], Result], column: Iterable[Any]) -> list[Result | None]:
        """Convert each row's value; a bad one is noted, and gives None."""
        results: list[Result | None] = []
        for value in column:
            try:
                results.append(convert(value))
            except BadValue as cause:
                self.add(len(results), str(cause))
                results.append(None)
        return results

    @property
    def origin_of_row(self) -> Integers:
        """The position among the origins of each row's file."""
        files: Integers = self.places // PLACES_PER_FILE
        return files

    def are_sound(self) -> Flags:
        """Tell for each row whether no fault has been noted for it."""
        return ~np.isin(self.places, list(self.causes))

    def batch(self, documents: pa.Table = NO_DOCUMENTS) -> Batch:
        """Raise the first fault, or under --skip-bad list them all beside the sound documents."""
        batch = Batch(documents, files=[name for each in self.origins for name in each.files])
        for place, cause in sorted(self.causes.items()):
            origin = self.origins[place // PLACES_PER_FILE]
            batch.bad_rows.append(f"{origin.place(place % PLACES_PER_FILE)}: {cause}")
            if batch.partly_read[-1:] != origin.files:
                batch.partly_read += origin.files
        if batch.bad_rows and not self.origin.lists_bad_rows:
            hint = SKIP_BAD_HINT if len(documents) else ""
            raise InputError(batch.bad_rows[0] + hint)
        return batch
