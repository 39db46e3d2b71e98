"""A summary of some documents' fields: the kinds of their values, and examples of their formats.

It needs no store, and the profiles of several batches add up. Values are looked at a column at a
time, and each distinct one once.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa

from coocdb.fields.values import (
    LOCALISED,
    Fraction,
    decode_fields,
    field_readings,
    kind_of,
    readings,
)
from coocdb.runtime.arrays import Integers, numbers, pc, whole

FileName = str | None  # None for Python values and standard input
Tally = Counter[tuple[str, str]]  # how many documents give each field a value of each kind
# A column's raw values that a locale format may act on. Values of one type that the same
# conventions can read are all treated alike, so one is kept for each such combination.
Examples = dict[tuple[Any, ...], str]

# These are tallied beside the kinds of value, and are part of the store's format.
HAS_PARSED_VALUE = "+meaning"
HAS_NAMESAKE = "+namesake"  # the document also has the field in another case

_LONGEST_EXACT_FRACTION = 16  # characters; a longer one may be an integer that a DOUBLE rounds
# The numbers that one pattern matches are all of the example's class, so none need be decoded.
_LIKE_NUMBERS = {
    r"^-?\d{1,15}$": 0,
    r"^-?[1-9]\d{0,2}\.\d{3}$": Fraction("1.234"),
    r"^-?\d{1,14}\.(\d\d?|\d{4,40})$": Fraction("0.5"),
}
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}").fullmatch


@dataclass
class Profile:
    kinds: Tally = field(default_factory=Counter)  # of the raw values
    examples: dict[tuple[FileName, str], Examples] = field(
        default_factory=dict
    )  # by file and field

    @classmethod
    def of(cls, fields: pa.ChunkedArray, sources: pa.ChunkedArray | None = None) -> "Profile":
        """Profile documents that have these `fields` and come from these files."""
        profile, has_fields = cls(), pc.not_equal(fields, "{}")
        texts = fields.filter(has_fields).to_pylist()
        files = [None] * len(texts) if sources is None else sources.filter(has_fields).to_pylist()
        alike = defaultdict(list)  # an update gives many documents the same fields
        for (file, text), copies in Counter(zip(files, texts, strict=True)).items():
            alike[file, copies].append(text)
        for (file, copies), its_texts in alike.items():
            profile._add_records(file, its_texts, copies)
        return profile

    def add(self, other: "Profile") -> None:
        self.kinds.update(other.kinds)
        for column, examples in other.examples.items():
            self.examples.setdefault(column, {}).update(examples)

    def add_table(
        self, names: list[str], values: pa.Array, places: Integers, sources: pa.ChunkedArray
    ) -> None:
        """Add rows of which row r has the JSON `values[places[r, c]]` in the field `names[c]`.

        A negative place means that the row lacks the field. `sources` are the rows' files.
        """
        classes, class_of_value = _classify(values)
        # Each cell gets a number that stands for its column and the class of its value.
        cells = np.append(class_of_value, len(classes))[places]
        width = len(classes) + 1
        cells += np.arange(len(names)) * width
        counts = np.bincount(cells.ravel(), minlength=len(names) * width).reshape(-1, width)[:, :-1]
        for column, at in np.argwhere(counts).tolist():
            self.kinds[names[column], classes[at][0]] += int(counts[column, at])
        for name in _namesakes(names):
            self.kinds[name, HAS_NAMESAKE] += len(places)

        files = whole(sources).dictionary_encode(null_encoding="encode")
        is_localised = np.tile([len(each) > 2 for each in classes] + [False], len(names))
        rows, columns = np.nonzero(is_localised[cells])
        keys = (
            numbers(files.indices).astype(np.int64)[rows] * len(is_localised) + cells[rows, columns]
        )
        for first in np.unique(keys, return_index=True)[1]:
            row, column = rows[first], columns[first]
            raw = decode_fields(values[places[row, column]].as_py())
            self._add_example(files[row].as_py(), names[column], raw)

    def _add_example(self, file: FileName, name: str, raw: str) -> None:
        self.examples.setdefault((file, name), {}).setdefault((type(raw), *readings(raw)), raw)

    def _add_records(self, file: FileName, texts: Iterable[str], copies: int) -> None:
        """Add JSON objects, each of which stands for `copies` documents."""
        rows_by_names = defaultdict(list)
        for record in map(decode_fields, texts):
            rows_by_names[tuple(record)].append(tuple(record.values()))
        columns: dict[str, list[Any]] = defaultdict(list)
        for names, rows in rows_by_names.items():
            for name, values in zip(names, zip(*rows, strict=True), strict=True):
                columns[name] += values
            for name in _namesakes(names):
                self.kinds[name, HAS_NAMESAKE] += copies * len(rows)
        for name, column in columns.items():
            types = set(map(type, column))
            for each in types:
                alike = column if len(types) == 1 else [v for v in column if type(v) is each]
                kinds, examples = _profile_values(alike)
                for kind, documents in kinds.items():
                    self.kinds[name, kind] += copies * documents
                for raw in filter(readings, examples):
                    self._add_example(file, name, raw)


def _classify(values: pa.Array) -> tuple[list[tuple[Any, ...]], Integers]:
    """Group JSON values by their kind, their type and the conventions that can read them.

    Return these classes, and for each value the place of its class among them.
    """
    classes: dict[tuple[Any, ...], int] = {}

    def class_of(value: Any) -> int:
        return classes.setdefault(
            (kind_of(value), type(value), *field_readings(value)), len(classes)
        )

    found = np.full(len(values), -1)
    for pattern, example in _LIKE_NUMBERS.items():
        found[numbers(pc.match_substring_regex(values, pattern))] = class_of(example)
    others = values.filter(found < 0).to_pylist()
    found[found < 0] = [class_of(value) for value in decode_fields(f"[{','.join(others)}]")]
    return list(classes), found


def _profile_values(values: list[Any]) -> tuple[dict[str, int], list[str]]:
    """Count values of one Python type by kind, and pick those that may serve as examples."""
    first = values[0]
    if type(first) is str:
        kinds: dict[str, int] = defaultdict(int)
        examples = []
        for text, documents in Counter(values).items():
            kinds[kind := kind_of(text)] += documents
            if kind == LOCALISED:
                examples.append(text)
        return kinds, examples
    if type(first) is Fraction:
        others = filter(readings, filterfalse(_MAY_BE_THOUSANDS, values))
        examples = [next(filter(_MAY_BE_THOUSANDS, values), ""), next(others, "")]
        is_uniform = max(map(len, values)) <= _LONGEST_EXACT_FRACTION
    elif type(first) is int:
        examples, is_uniform = [], kind_of(min(values)) == kind_of(max(values)) == "BIGINT"
    else:
        examples, is_uniform = [], type(first) is not list
    return {kind_of(first): len(values)} if is_uniform else Counter(map(kind_of, values)), examples


def _namesakes(names: Sequence[str]) -> list[str]:
    """Return the names that differ from another only in case."""
    if len(set(map(str.casefold, names))) == len(names):
        return []
    cases = Counter(map(str.casefold, names))
    return [name for name in names if cases[name.casefold()] > 1]


def changes_by_meanings(documents: pa.Table) -> Tally:
    """Return how documents' parsed values change the tally of their raw ones."""
    changes: Tally = Counter()
    rows = documents.select(["fields", "meanings"]).drop_null().to_pydict().values()
    for (fields, meanings), times in Counter(zip(*rows, strict=True)).items():
        raw = decode_fields(fields)
        for name, value in decode_fields(meanings).items():
            changes[name, HAS_PARSED_VALUE] += times
            changes[name, kind_of(value)] += times
            if name in raw:
                changes[name, kind_of(raw[name])] -= times
    return changes
