"""Finds the locale format of each column: the order of day and month, and the decimal mark.

An option always decides the format. Without one, only the column's own values in its own file do.
`values.py` defines the words raw, reading and convention.

A document's column `fields` keeps each raw value as it was spelled. Its column `meanings` is a JSON
object with the parsed values. A string without an entry there is text, and a number without one is
that number. A number that is in doubt, such as 1.250 between semicolons, has its spelling as its
entry, which makes it text.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import pyarrow as pa

from coocdb.fields.profile import Examples, FileName, Profile
from coocdb.fields.values import (
    ALWAYS,
    COMMA,
    DATE_ORDERS,
    DAY_FIRST,
    DECIMAL_MARKS,
    MONTH_FIRST,
    NO_CENTURY,
    POINT,
    Fraction,
    decode_fields,
    encode_fields,
    field_readings,
)
from coocdb.options.ingest import LocaleOptions


@dataclass(frozen=True)
class LocaleFormat:
    """How the raw values of one column are parsed."""

    given: frozenset[str]  # the conventions that options name
    shown: frozenset[str] = frozenset()  # the conventions that some value of the column needs
    delimiter: str | None = None  # of a CSV file; None where numbers come typed, as in JSON

    @classmethod
    def of(cls, options: LocaleOptions) -> "LocaleFormat":
        """Return the format that the options give, before any value has been seen."""
        orders = {DAY_FIRST: options.day_first, MONTH_FIRST: options.month_first}
        marks = {mark: options.decimal_mark == mark for mark in DECIMAL_MARKS}
        return cls(frozenset(name for name, is_given in (orders | marks).items() if is_given))

    def parse(self, raw: Any) -> Any:
        """Return a raw value's entry in `meanings`, or None if it gets no entry."""
        choices = self.readings(raw)
        if not choices:
            return None
        convention = self._convention_for(raw)
        if type(raw) is not Fraction:
            return choices.get(convention)
        if convention not in choices:
            return str(raw)
        # A fraction that is read with a point needs no entry. It gets one if an option chose that
        # reading, so that a later `add` without the option does not put it in doubt.
        is_chosen = len(choices) > 1 and self.is_decided_by_option(raw)
        return choices[convention] if convention == COMMA or is_chosen else None

    def _convention_for(self, raw: Any) -> str:
        """Return the convention by which a value with readings is read, or "" if it is in doubt."""
        choices = self.readings(raw)
        if self.is_decided_by_option(raw):
            (convention,) = self.given & _rivals(choices)
            return convention
        if len(choices) == 1:
            return next(iter(choices))
        shown = self.shown & _rivals(choices)
        if len(shown) == 1 and NO_CENTURY not in choices:
            return next(iter(shown))
        # Without evidence, 1.250 is a fraction. But semicolons between cells put it in doubt,
        # since spreadsheets write those where the decimal mark is a comma.
        return POINT if type(raw) is Fraction and not shown and self.delimiter != ";" else ""

    def readings(self, raw: Any) -> dict[str, Any]:
        """Return what a raw value may mean. A number that came typed means only itself."""
        return {} if type(raw) is Fraction and not self.delimiter else field_readings(raw)

    def is_decided_by_option(self, raw: Any) -> bool:
        """Tell whether an option says how values like this one are read."""
        choices = self.readings(raw)
        return bool(choices) and ALWAYS not in choices and bool(self.given & _rivals(choices))

    def decides(self, raw: Any) -> bool:
        """Tell whether this format settles a value that an earlier `add` may have read otherwise.

        That is so if an option applies, or if the value depends on its column and has no default.
        """
        may_have_thousands = self.delimiter == ";" or COMMA in self.shown
        has_no_default = type(raw) is str or may_have_thousands
        return (self.depends_on_column(raw) and has_no_default) or self.is_decided_by_option(raw)

    def contradicts_option(self, raw: Any) -> bool:
        """Tell whether the value cannot be read as an option says."""
        return self.is_decided_by_option(raw) and self.given.isdisjoint(self.readings(raw))

    def depends_on_column(self, raw: Any) -> bool:
        """Tell whether the column's other values decide what this one means."""
        choices = self.readings(raw)
        return len(choices) > 1 and NO_CENTURY not in choices and not self.is_decided_by_option(raw)


def _rivals(choices: Mapping[str, Any]) -> frozenset[str]:
    """Return the two conventions between which these readings choose."""
    return DECIMAL_MARKS if DATE_ORDERS.isdisjoint(choices) else DATE_ORDERS


def is_in_doubt(raw: Any, parsed: Any) -> bool:
    """Tell whether a stored value has several readings, of which none was chosen."""
    is_text = type(parsed) is str if type(raw) is Fraction else parsed is None
    return is_text and len(field_readings(raw)) > 1


class ColumnFormats:
    """The locale formats of all columns of one call's files, as far as those have been read.

    `constants` maps each field of --set, which belongs to no file, to the delimiter to assume for
    it. `unnamed` is the name of --source, under which the documents of no file are stored.
    """

    def __init__(
        self,
        options: LocaleOptions,
        constants: Mapping[str, str | None] | None = None,
        unnamed: FileName = None,
    ) -> None:
        self._given = LocaleFormat.of(options).given
        self._constants, self._unnamed = constants or {}, unnamed
        self._delimiters: dict[FileName, str] = {}
        self._examples: dict[tuple[FileName, str], Examples] = defaultdict(dict)
        self._formats: dict[FileName, dict[str, LocaleFormat]] = defaultdict(dict)
        # The files with a value whose reading depends on the rest of its column.
        self._ambiguous: set[FileName] = set()
        # Whether later rows have changed the format of a column in one of those files.
        self.is_revised = False
        # The fields whose values, if they are stored already, may have to be parsed again.
        self.decided: set[str] = set()
        # For each field, one value that an option could not read, with its place.
        self.unparsed: dict[str, str] = {}

    def observe(self, profile: Profile, delimiters: Mapping[FileName, str]) -> None:
        """Update the formats from a profile of more documents, and their CSV files' delimiters."""
        self._delimiters |= {file or self._unnamed: mark for file, mark in delimiters.items()}
        for (file, name), examples in profile.examples.items():
            source = file or self._unnamed
            known = self._examples[source, name]
            before = self.of_column(source, name)
            known.update(examples)
            format = self._formats[source][name] = self._format(source, name)
            if before and before != format and source in self._ambiguous:
                self.is_revised = True
            for raw in known.values():
                if format.depends_on_column(raw):
                    self._ambiguous.add(source)
                if format.decides(raw):
                    self.decided.add(name)
                if format.contradicts_option(raw):
                    place = f" in {source}" if source else ""
                    self.unparsed.setdefault(name, f"{name} = {str(raw)!r}{place}")

    def of_column(self, source: FileName, name: str) -> LocaleFormat | None:
        return self._formats[source or self._unnamed].get(name)

    def is_ambiguous(self, source: FileName) -> bool:
        """Tell whether a file has a value that its later rows could still settle."""
        return (source or self._unnamed) in self._ambiguous

    def has_work(self) -> bool:
        """Tell whether any document gets a parsed value."""
        return any(map(self._to_parse, list(self._formats)))

    def parse(self, fields: pa.ChunkedArray, sources: pa.ChunkedArray) -> pa.Array:
        """Return the column `meanings` for documents that have these `fields` and `sources`."""

        @cache
        def parsers_of(source: FileName) -> list[tuple[str, Any]]:
            formats = self._to_parse(source or self._unnamed).items()
            return [(name, lru_cache(None, typed=True)(each.parse)) for name, each in formats]

        def parsed_values_of(source: FileName, text: str) -> bytes | None:
            record, parsed = decode_fields(text), {}
            for name, parse in parsers_of(source):
                if isinstance(raw := record.get(name), str) and (value := parse(raw)) is not None:
                    parsed[name] = value
            return encode_fields(parsed) if parsed else None

        if not (self._examples and any(map(parsers_of, sources.unique().to_pylist()))):
            return pa.nulls(len(fields), pa.string())
        return pa.array(map(parsed_values_of, sources.to_pylist(), fields.to_pylist()), pa.string())

    def _format(self, source: FileName, name: str) -> LocaleFormat:
        """Return the format that the column's examples show."""
        delimiter = self._constants.get(name, self._delimiters.get(source))
        format = LocaleFormat(self._given, delimiter=delimiter)
        readings = map(format.readings, self._examples[source, name].values())
        shown = {convention for each in readings if len(each) == 1 for convention in each}
        return replace(format, shown=frozenset(shown - {ALWAYS}))

    def _to_parse(self, source: FileName) -> dict[str, LocaleFormat]:
        """Return the formats of a file's columns, leaving out those that get no parsed value."""
        return {
            name: format
            for name, format in sorted(self._formats[source].items())
            if any(format.parse(raw) is not None for raw in self._examples[source, name].values())
        }
