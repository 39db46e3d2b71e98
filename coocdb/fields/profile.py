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

import pyarrow as pa

from coocdb.fields.values import LOCALISED, Fraction, decode_fields, kind_of, readings
from coocdb.runtime.arrays import pc

FileName = str | None  # None for Python values and standard input
Tally = Counter[tuple[str, str]]  # how many documents give each field a value of each kind
# A column's raw values that a locale format may act on. Values of one type that the same
# conventions can read are all treated alike, so one is kept for each such combination.
Examples = dict[tuple[Any, ...], str]

# These are tallied beside the kinds of value, and are part of the store's format.
HAS_PARSED_VALUE = "+meaning"
HAS_NAMESAKE = "+namesake"  # the document also has the field in another case

_LONGEST_EXACT_FRACTION = 16  # characters; a longer one may be an integer that a DOUBLE rounds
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
                    self.examples.setdefault((file, name), {}).setdefault(
                        (each, *readings(raw)), raw
                    )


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
