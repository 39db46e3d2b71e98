"""A summary of some documents' fields: the kinds of their values, and examples of their formats.

It needs no store, and the profiles of several batches add up. Each distinct value is read once.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from coocdb.fields.values import Fraction, decode_fields, field_readings, kind_of
from coocdb.runtime.arrays import Integers, numbers, pc

FileName = str | None  # None for Python values and standard input
Tally = Counter[tuple[str, str]]  # how many documents give each field a value of each kind
# A column's raw values that a locale format may act on. Values of one type that the same
# conventions can read are all treated alike, so one is kept for each such combination.
Examples = dict[tuple[Any, ...], str]

# These are tallied beside the kinds of value, and are part of the store's format.
HAS_PARSED_VALUE = "+meaning"
HAS_NAMESAKE = "+namesake"  # the document also has the field in another case

# The numbers that one pattern matches are all of the example's class, so none need be decoded.
_LIKE_NUMBERS = {
    r"^-?\d{1,15}$": 0,
    r"^-?[1-9]\d{0,2}\.\d{3}$": Fraction("1.234"),
    r"^-?\d{1,14}\.(\d\d?|\d{4,40})$": Fraction("0.5"),
}
_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class FieldValues(NamedTuple):
    """The fields of some rows: row `rows[i]` has `values[places[i]]` as `names[columns[i]]`."""

    names: list[str]
    values: pa.Array  # as JSON, and mostly distinct
    rows: Integers  # in order
    columns: Integers
    places: Integers

    @classmethod
    def of(cls, objects: list[str]) -> "FieldValues":
        """Take JSON objects apart, without decoding their values."""
        records = list(map(_split_object, objects))
        names = {name: at for at, name in enumerate(dict.fromkeys(chain.from_iterable(records)))}
        columns = np.fromiter(map(names.__getitem__, chain.from_iterable(records)), np.int64)
        joined = b"\0".join(chain.from_iterable(map(dict.values, records)))  # JSON has no raw NUL
        values = pc.split_pattern(pa.array([joined], pa.large_string()), "\0").values
        encoded = values.dictionary_encode()
        rows = np.repeat(np.arange(len(records)), [*map(len, records)])
        return cls(list(names), encoded.dictionary, rows, columns, numbers(encoded.indices))


@dataclass
class Profile:
    """`kinds` tallies the raw values, and `examples` are those of each file's each field."""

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
        class_at, weights = class_of_value[places], copies[rows]
        pairs = columns * len(classes) + class_at  # one number for each column and class
        counts = np.bincount(pairs, weights)
        for pair in np.flatnonzero(counts).tolist():
            column, at = divmod(pair, len(classes))
            self.kinds[names[column], classes[at][0]] += int(counts[pair])

        # The first localised value of each file, column and class is its example.
        localised = np.flatnonzero(np.array([len(each) > 2 for each in classes])[class_at])
        file_of_row = numbers(files.dictionary_encode(null_encoding="encode").indices)
        triples = file_of_row[rows[localised]].astype(np.int64) * len(counts) + pairs[localised]
        for first in localised[np.unique(triples, return_index=True)[1]]:
            raw = decode_fields(values[places[first]].as_py())
            examples = self.examples.setdefault(
                (files[rows[first]].as_py(), names[columns[first]]), {}
            )
            examples.setdefault(classes[class_at[first]][1:], raw)

        folded = pa.array([name.casefold() for name in names]).dictionary_encode()
        if len(folded.dictionary) < len(names):  # some names differ only in case
            keys = rows * len(names) + numbers(folded.indices)[columns]
            _, key_at, in_row = np.unique(keys, return_inverse=True, return_counts=True)
            for column, times in enumerate(np.bincount(columns, weights * (in_row[key_at] > 1))):
                if times:
                    self.kinds[names[column], HAS_NAMESAKE] += int(times)


def _classify(values: pa.Array) -> tuple[list[tuple[Any, ...]], Integers]:
    """Group JSON values by their kind, their type and the conventions that can read them.

    Return these classes, and for each value the place of its class among them.
    """
    classes: dict[tuple[Any, ...], int] = {}

    def class_of(value: Any) -> int:
        key = (kind_of(value), type(value), *field_readings(value))
        return classes.setdefault(key, len(classes))

    found = np.full(len(values), -1)
    for pattern, example in _LIKE_NUMBERS.items():
        found[numbers(pc.match_substring_regex(values, pattern))] = class_of(example)
    others = values.filter(found < 0).to_pylist()
    found[found < 0] = [class_of(value) for value in decode_fields(f"[{','.join(others)}]")]
    return list(classes), found


def changes_by_parsing(documents: pa.Table) -> Tally:
    """Return how documents' parsed values change the tally of their raw ones."""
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
