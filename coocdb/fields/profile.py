"""What one pass over documents' fields learns of them. It needs no store, and its parts add up.

Values are looked at a column at a time, and each distinct one once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from coocdb.fields.values import (
    ALWAYS,
    TEXT,
    UNSETTLED,
    Fraction,
    decode_fields,
    kind_of,
    readings,
)
from coocdb.runtime.arrays import pc

FileName = str | None  # None for Python values and standard input
Tally = Counter[tuple[str, str]]  # how many documents give each field a value of each kind

# Tallied beside the kinds of value.
HAS_MEANING = "+meaning"
HAS_NAMESAKE = "+namesake"  # the document also has the field in another case

# Clues to a file's notation. The others are TEXT, and each convention that some value needs.
WRITTEN = "written"  # a value that needs a meaning
THOUSANDS = "thousands"  # a number such as 1.234, whose point may group its digits
FRACTION = "fraction"  # any other number with a point

_LONGEST_EXACT_FRACTION = 16  # characters; a longer one may be an integer that a DOUBLE rounds


@dataclass
class Profile:
    kinds: Tally = field(default_factory=Counter)  # as spelled, without any meanings
    clues: dict[FileName, set[tuple[str, str]]] = field(default_factory=dict)  # with their fields

    @classmethod
    def of(cls, fields: pa.ChunkedArray, sources: pa.ChunkedArray | None = None) -> "Profile":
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
        for file, clues in other.clues.items():
            self.clues.setdefault(file, set()).update(clues)

    def _add_records(self, file: FileName, texts: Iterable[str], copies: int) -> None:
        shapes = defaultdict(list)
        for record in map(decode_fields, texts):
            shapes[tuple(record)].append(tuple(record.values()))
        columns: dict[str, list[Any]] = defaultdict(list)
        for names, rows in shapes.items():
            for name, values in zip(names, zip(*rows, strict=True), strict=True):
                columns[name] += values
            for name in _namesakes(names):
                self.kinds[name, HAS_NAMESAKE] += copies * len(rows)
        clues = self.clues.setdefault(file, set())
        for name, column in columns.items():
            families = set(map(type, column))
            for family in families:
                alike = column if len(families) == 1 else [v for v in column if type(v) is family]
                kinds, its_clues = _PROFILERS.get(family, _of_others)(alike)
                for kind, documents in kinds.items():
                    self.kinds[name, kind] += copies * documents
                clues.update((name, clue) for clue in its_clues)


def changes_by_meanings(documents: pa.Table) -> Tally:
    """What documents' `meanings` add to the tally of their `fields`, and take from it."""
    changes: Tally = Counter()
    rows = documents.select(["fields", "meanings"]).drop_null().to_pydict().values()
    for (fields, meanings), times in Counter(zip(*rows, strict=True)).items():
        spelled = decode_fields(fields)
        for name, value in decode_fields(meanings).items():
            changes[name, HAS_MEANING] += times
            changes[name, kind_of(value)] += times
            if name in spelled:
                changes[name, kind_of(spelled[name])] -= times
    return changes


_KindsAndClues = tuple[dict[str, int], Iterable[str]]


def _of_texts(texts: list[str]) -> _KindsAndClues:
    kinds: dict[str, int] = defaultdict(int)
    clues = set()
    for text, documents in Counter(texts).items():
        kinds[kind := kind_of(text)] += documents
        if kind == UNSETTLED:
            clues.add(WRITTEN)
            if len(choices := readings(text)) == 1 and ALWAYS not in choices:
                clues.update(choices)
    return kinds, clues | (kinds.keys() & {TEXT})


def _of_fractions(numbers: list[Fraction]) -> _KindsAndClues:
    are_exact = max(map(len, numbers)) <= _LONGEST_EXACT_FRACTION
    kinds = {"DOUBLE": len(numbers)} if are_exact else Counter(map(kind_of, numbers))
    distinct = set(numbers)
    thousands = [each for each in distinct if each[-4:-3] == "." and len(readings(each)) > 1]
    counts = {THOUSANDS: len(thousands), FRACTION: len(distinct) - len(thousands)}
    return kinds, [clue for clue, count in counts.items() if count]


def _of_integers(numbers: list[int]) -> _KindsAndClues:
    if kind_of(min(numbers)) == kind_of(max(numbers)) == "BIGINT":
        return {"BIGINT": len(numbers)}, ()
    return _of_others(numbers)


def _of_one_kind(values: list[Any]) -> _KindsAndClues:
    return {kind_of(values[0]): len(values)}, ()


def _of_others(values: list[Any]) -> _KindsAndClues:
    return Counter(map(kind_of, values)), ()


_PROFILERS: dict[type, Any] = {
    str: _of_texts,
    Fraction: _of_fractions,
    int: _of_integers,
    **dict.fromkeys([bool, dict, type(None)], _of_one_kind),
}


def _namesakes(names: Sequence[str]) -> list[str]:
    if len(set(map(str.casefold, names))) == len(names):
        return []
    cases = Counter(map(str.casefold, names))
    return [name for name in names if cases[name.casefold()] > 1]
