"""Summarises the fields of a batch of documents, without a store.

A profile tallies the kinds of each field's values, from which the store chooses the column's SQL
type. It also keeps examples of the localised values, from which `locales.py` finds the column's
format. The profiles of several batches add up.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coocdb.fields.values import Fraction, decode_fields, field_readings, kind_of, split_object
from coocdb.runtime.arrays import Integers, pc, to_numpy

FileName = str | None  # None for Python values and standard input
Tally = Counter[tuple[str, str]]  # how many documents give each field a value of each kind
# Some raw values of a column, by their Python type and the conventions that can read them. Values
# that agree in those are all parsed alike, so one example of each is enough.
Examples = dict[tuple[Any, ...], str]

# These are tallied beside the kinds of value, and are part of the store's format.
HAS_PARSED_VALUE = "+meaning"
HAS_NAMESAKE = "+namesake"  # the document also has the field in another case

# Most JSON numbers match one of these patterns, and so are classified without being decoded. Each
# pattern has a number that stands for all its matches.
_LIKE_NUMBERS = {
    r"^-?\d{1,15}$": 0,
    r"^-?[1-9]\d{0,2}\.\d{3}$": Fraction("1.234"),
    r"^-?\d{1,14}\.(\d\d?|\d{4,40})$": Fraction("0.5"),
}


class FieldValues(NamedTuple):
    """The fields of some rows as a sparse table, with one entry for each field of each row.

    Entry i says that in row `rows[i]`, the field `names[columns[i]]` is `values[places[i]]`.
    """

    names: list[str]
    values: pa.Array  # as JSON, and mostly distinct
    rows: Integers  # in order
    columns: Integers
    places: Integers

    @classmethod
    def of(cls, objects: list[str]) -> "FieldValues":
        """Take JSON objects apart, without decoding their values."""
        records = list(map(split_object, objects))
        names = {name: at for at, name in enumerate(dict.fromkeys(chain.from_iterable(records)))}
        columns = np.fromiter(map(names.__getitem__, chain.from_iterable(records)), np.int64)
        joined = b"\0".join(chain.from_iterable(map(dict.values, records)))  # JSON has no raw NUL
        values = pc.split_pattern(pa.array([joined], pa.large_string()), "\0").values
        encoded = values.dictionary_encode()
        rows = np.repeat(np.arange(len(records)), [*map(len, records)])
        return cls(list(names), encoded.dictionary, rows, columns, to_numpy(encoded.indices))


@dataclass
class Profile:
    """A tally of the kinds of each field's raw values, and examples for each file and field."""

    kinds: Tally = field(default_factory=Counter)
    examples: dict[tuple[FileName, str], Examples] = field(default_factory=dict)

    @classmethod
    def of(cls, fields: pa.ChunkedArray, sources: pa.ChunkedArray | None = None) -> "Profile":
        """Profile documents that have these `fields` and come from these files."""
        profile, has_fields = cls(), pc.not_equal(fields, "{}")
        texts = fields.filter(has_fields).to_pylist()
        files = [None] * len(texts) if sources is None else sources.filter(has_fields).to_pylist()
        # --set gives many documents the same fields.
        if copies := Counter(zip(files, texts, strict=True)):
            values = FieldValues.of([text for _, text in copies])
            row_files = pa.array([file for file, _ in copies], pa.string())
            profile.add_values(values, row_files, np.array([*copies.values()]))
        return profile

    def add(self, other: "Profile") -> None:
        self.kinds.update(other.kinds)
        for column, examples in other.examples.items():
            self.examples.setdefault(column, {}).update(examples)

    def add_values(self, fields: FieldValues, files: pa.Array, copies: Integers) -> None:
        """Add rows, of which the r-th is from `files[r]` and stands for `copies[r]` documents."""
        names, values, rows, columns, places = fields
        classes, class_of_value = _classify(values)
        class_at, weights = class_of_value[places], copies[rows]  # for each entry
        pairs = columns * len(classes) + class_at  # one number for each column and class
        counts = np.bincount(pairs, weights)
        for pair in np.flatnonzero(counts).tolist():
            column, at = divmod(pair, len(classes))
            self.kinds[names[column], classes[at].kind] += int(counts[pair])

        # The first localised value of each file, column and class is its example.
        localised = np.flatnonzero(np.array([bool(each.conventions) for each in classes])[class_at])
        file_of_row = to_numpy(files.dictionary_encode(null_encoding="encode").indices)
        triples = file_of_row[rows[localised]].astype(np.int64) * len(counts) + pairs[localised]
        for first in localised[np.unique(triples, return_index=True)[1]]:
            file, name = files[rows[first]].as_py(), names[columns[first]]
            _, python_type, conventions = classes[class_at[first]]
            raw = decode_fields(values[places[first]].as_py())
            self.examples.setdefault((file, name), {}).setdefault((python_type, *conventions), raw)

        # Tally the rows that have two fields whose names differ only in case.
        folded = pa.array([name.casefold() for name in names]).dictionary_encode()
        if len(folded.dictionary) < len(names):
            keys = rows * len(names) + to_numpy(folded.indices)[columns]
            _, key_at, in_row = np.unique(keys, return_inverse=True, return_counts=True)
            for column, times in enumerate(np.bincount(columns, weights * (in_row[key_at] > 1))):
                if times:
                    self.kinds[names[column], HAS_NAMESAKE] += int(times)


class _ValueClass(NamedTuple):
    """What all values that are typed and parsed alike have in common."""

    kind: str
    python_type: type
    conventions: tuple[str, ...]  # those that can read the value


def _classify(values: pa.Array) -> tuple[list[_ValueClass], Integers]:
    """Return the classes of some JSON values, and for each value the number of its class."""
    classes: dict[tuple[Any, ...], int] = {}

    def class_of(value: Any) -> int:
        key = (kind_of(value), type(value), tuple(field_readings(value)))
        return classes.setdefault(key, len(classes))

    found = np.full(len(values), -1)
    for pattern, example in _LIKE_NUMBERS.items():
        found[to_numpy(pc.match_substring_regex(values, pattern))] = class_of(example)
    others = values.filter(found < 0).to_pylist()
    found[found < 0] = [class_of(value) for value in decode_fields(f"[{','.join(others)}]")]
    return [_ValueClass(*key) for key in classes], found


def changes_by_parsing(documents: pa.Table) -> Tally:
    """Return what to add to the tally of documents' raw values to get that of their parsed ones."""
    changes: Tally = Counter()
    rows = documents.select(["fields", "meanings"]).drop_null().to_pydict().values()
    for (fields, parsed_json), times in Counter(zip(*rows, strict=True)).items():
        raw = decode_fields(fields)
        for name, value in decode_fields(parsed_json).items():
            changes[name, HAS_PARSED_VALUE] += times
            changes[name, kind_of(value)] += times
            if name in raw:
                changes[name, kind_of(raw[name])] -= times
    return changes
