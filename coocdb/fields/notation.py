"""The order of day and month, and the decimal mark, settled for each file.

Only the whole file can settle them, so its documents get their `meanings` once it is read: a JSON
object with the plain value of each written one, or with text for a number that is in doubt.
`fields` keeps the spelling.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, partial
from typing import Any

import pyarrow as pa

from coocdb.fields.profile import FRACTION, THOUSANDS, WRITTEN, FileName, Profile
from coocdb.fields.values import (
    COMMA,
    DAY_FIRST,
    MONTH_FIRST,
    NO_CENTURY,
    POINT,
    TEXT,
    Fraction,
    decode_fields,
    encode_fields,
    is_written,
    readings,
)
from coocdb.options.ingest import NotationOptions

UNKNOWN_DELIMITER = "unknown"
# Semicolons are the delimiter of those who write decimal commas.
_MAY_HAVE_DECIMAL_COMMAS = (";", UNKNOWN_DELIMITER)
_RIVALS = ({DAY_FIRST, MONTH_FIRST}, {POINT, COMMA})


class Notations:
    """`constants` are the fields of --set, which follow no file's conventions.

    `unnamed` is the source that documents of no file are stored under.
    """

    def __init__(
        self, options: NotationOptions, constants: Iterable[str] = (), unnamed: FileName = None
    ) -> None:
        orders = {DAY_FIRST: options.day_first, MONTH_FIRST: options.month_first}
        marks = {mark: options.decimal_mark == mark for mark in (POINT, COMMA)}
        self._given = {name for name, is_given in (orders | marks).items() if is_given}
        self._constants, self._unnamed = set(constants), unnamed
        self._clues: dict[FileName, set[tuple[str, str]]] = defaultdict(set)
        # Only of CSV files: in others, as in JSON, numbers come typed.
        self._delimiters: dict[FileName, str] = {}
        self._with_written_values: set[FileName] = set()

    def observe(self, profile: Profile, delimiters: Mapping[FileName, str]) -> bool:
        """Take in the clues of some documents. True if their files may need meanings."""
        self._delimiters |= {file or self._unnamed: mark for file, mark in delimiters.items()}
        need_meanings = False
        for file, clues in profile.clues.items():
            source = file or self._unnamed
            if delimiter := self._delimiters.get(source):
                clues = {(name, POINT if clue == FRACTION else clue) for name, clue in clues}
            else:
                clues = {each for each in clues if each[1] not in (FRACTION, THOUSANDS)}
            self._clues[source] |= clues
            found = {clue for _, clue in clues}
            may_be_grouped = delimiter in _MAY_HAVE_DECIMAL_COMMAS or self._given & {POINT, COMMA}
            if WRITTEN in found or (THOUSANDS in found and may_be_grouped):
                self._with_written_values.add(source)
            need_meanings |= WRITTEN in found or THOUSANDS in found
            need_meanings |= source in self._with_written_values
        return need_meanings

    def with_written_values(self) -> set[FileName]:
        """The files of which some documents need meanings."""
        return self._with_written_values

    def settled(self, documents: pa.Table, sources: Iterable[FileName]) -> pa.Table:
        """Documents with their `meanings`. Earlier ones stay, unless these files settle them."""
        if not (written := self.with_written_values()):
            return documents
        readers = cache(self._readers)
        meanings = documents["meanings"].to_pylist()
        # What `update` set did not come from the file.
        overlays = documents["overlay"].to_pylist() if "overlay" in documents.column_names else []
        for row, (source, fields) in enumerate(
            zip(sources, documents["fields"].to_pylist(), strict=True)
        ):
            if source in written:
                values, meant = decode_fields(fields), decode_fields(meanings[row] or "{}")
                overlay = decode_fields(overlays[row]) if overlays and overlays[row] else ()
                for name, read in readers(source).items():
                    if isinstance(value := values.get(name), str) and name not in overlay:
                        meant[name] = read(value, meant.get(name))
                meant = {name: value for name, value in meant.items() if value is not None}
                meanings[row] = encode_fields(meant).decode() if meant else None
        column = pa.array(meanings, pa.string())
        return documents.set_column(documents.column_names.index("meanings"), "meanings", column)

    def meanings_of(self, fields: pa.Array, delimiter: str | None) -> pa.Array:
        """The meanings for the rows of one whole table."""
        nulls = pa.nulls(len(fields), pa.string())
        rows = pa.table({"fields": fields, "meanings": nulls})
        self.observe(Profile.of(rows["fields"]), {None: delimiter} if delimiter else {})
        return self.settled(rows, [None] * len(rows))["meanings"].combine_chunks()

    def without_doubts(self, values: Mapping[str, Any], meant: Mapping[str, Any]) -> dict[str, Any]:
        """A document's meanings, with those that its file left open taken from the options."""
        settled = dict(meant)
        for name, value in values.items():
            if is_in_doubt(name, value, meant) and (given := self._given & readings(value).keys()):
                settled[name] = readings(value)[given.pop()]
        return settled

    def _readers(self, source: FileName) -> dict[str, Callable[[str, Any], Any]]:
        delimiter, clues = self._delimiters.get(source), defaultdict(set)
        for name, clue in self._clues[source]:
            clues[name].add(clue)
        # A list of pages such as 1,2 in a field of text says nothing of the file's numbers.
        telling = (each for name, each in clues.items() if name not in self._constants)
        in_file = set().union(*(each for each in telling if TEXT not in each))
        readers: dict[str, Callable[[str, Any], Any]] = {}
        for name in sorted(name for name, each in clues.items() if each & {WRITTEN, THOUSANDS}):
            others = set() if name in self._constants else in_file
            settled: set[str] = set()
            for rivals in _RIVALS:
                own, given, near = (rivals & each for each in (clues[name], self._given, others))
                if COMMA in rivals and (
                    given or (delimiter in (",", UNKNOWN_DELIMITER) and COMMA in near)
                ):
                    near = set()  # a cell such as "1,2" is too little to multiply a column by 1,000
                shown = own or near
                settled |= shown if len(shown) == 1 else given
            has_commas = delimiter in _MAY_HAVE_DECIMAL_COMMAS or COMMA in others | clues[name]
            read = partial(_meaning, settled, self._given, bool(delimiter), has_commas)
            readers[name] = lru_cache(None, typed=True)(read)
        return readers


def is_in_doubt(name: str, value: Any, meant: Mapping[str, Any]) -> bool:
    if type(value) is Fraction:
        return type(meant.get(name)) is str
    return type(value) is str and name not in meant and is_written(value)


def _meaning(
    settled: set[str], given: set[str], is_cell: bool, has_commas: bool, value: str, earlier: Any
) -> Any:
    """None where the value needs no meaning, or has none yet."""
    choices = readings(value)
    conventions = given if NO_CENTURY in choices else settled
    chosen = next((each for each in choices if each in conventions or len(choices) == 1), None)
    if type(value) is not Fraction:
        return choices[chosen] if chosen and is_written(value) else earlier
    if chosen == COMMA and is_cell:
        return choices[COMMA]
    if chosen or not choices:
        return None
    return str(value) if earlier is None and is_cell and has_commas else earlier
