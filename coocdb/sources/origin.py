"""Where rows come from, and how the faults in them are collected and reported."""

import os
from collections.abc import Callable, Iterable, Sequence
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
    """What is wrong with a row. `Faults` adds the place."""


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

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.cause)


@dataclass(frozen=True)
class Origin:
    """A file, standard input, or the values of one call."""

    name: str  # in messages; empty for Python values
    options: SourceOptions
    named: bool = True  # by the user, rather than found in a folder or an archive
    made_up: str | None = None  # stands for the path in ids, where there is no lasting one
    counts_lines: bool = True  # whether places are lines, rather than rows
    folders: tuple[str, ...] = ()  # on its path, those named like year=1990

    @classmethod
    def passing(cls, name: str, options: SourceOptions) -> Self:
        """Return the origin of a pipe or of Python values, whose documents get random ids."""
        return cls(name, options, made_up=os.urandom(16).hex())

    @property
    def files(self) -> list[str]:
        return [] if self.made_up else [self.name]

    @property
    def lists_bad_rows(self) -> bool:
        """Whether bad rows are listed and not raised. A feed raises them after its next commit."""
        return self.options.skip_bad or self.options.commit_every is not None

    def place(self, number: int) -> str:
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
        """Raise a file's error, or return a batch that reports it if the file may be left out."""
        if isinstance(error, NoTextError) and not self.named:
            return Batch(NO_DOCUMENTS, passed_over={self.name: error.cause}, partly_read=self.files)
        is_wrong_call = self.named and isinstance(error, MissingFieldError)
        if is_wrong_call or not self.lists_bad_rows:
            raise error
        return Batch(NO_DOCUMENTS, bad_rows=[str(error)], partly_read=self.files)


class Faults:
    """The bad rows of a batch. Columns are checked in turn, so they are found in no order.

    A place is a row's line or number. In a batch of several files, it also counts
    PLACES_PER_FILE for each earlier file.
    """

    def __init__(self, origin: Origin | list[Origin], places: Integers | Sequence[int]) -> None:
        self.origins = origin if isinstance(origin, list) else [origin]
        self.origin = self.origins[0]
        self.places = places
        self.causes: dict[int, str] = {}  # by place

    def without_roles(self) -> Self:
        """Ignore the options that name fields, for a format that has none."""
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
    def files(self) -> Integers:
        """The position among the origins of each row's file."""
        files: Integers = np.asarray(self.places) // PLACES_PER_FILE
        return files

    def are_sound(self) -> Flags:
        return ~np.isin(self.places, list(self.causes))

    def batch(self, documents: pa.Table = NO_DOCUMENTS) -> Batch:
        """Raise the first fault, or under --skip-bad list them all beside the sound documents."""
        batch = Batch(documents, files=[name for each in self.origins for name in each.files])
        for place, cause in sorted(self.causes.items()):
            origin = self.origins[place // PLACES_PER_FILE]
            batch.bad_rows.append(f"{origin.place(place % PLACES_PER_FILE)}: {cause}")
            batch.partly_read += origin.files if batch.partly_read[-1:] != origin.files else []
        if batch.bad_rows and not self.origin.lists_bad_rows:
            hint = SKIP_BAD_HINT if len(documents) else ""
            raise InputError(batch.bad_rows[0] + hint)
        return batch
