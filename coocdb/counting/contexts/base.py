"""The interface of a context, which is a rule for when two terms of a stream make a pair."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import pyarrow as pa

from coocdb.counting.stream import TermStream
from coocdb.counting.sums.cells import Cells
from coocdb.counting.sums.pairs import Pairs
from coocdb.options.index import CountingOptions
from coocdb.runtime.arrays import Flags, Integers

# A piece of counting that is small enough for one thread. Its result is ready to be summed.
Job = Callable[[], Cells | Pairs]


class Amounts(NamedTuple):
    """An amount for each of some term ids. The amounts of an id that repeats are added up."""

    ids: Integers
    amounts: Integers


@dataclass(frozen=True)
class Plan:
    """The jobs that count the pairs of one stream, and what is known without running them."""

    jobs: list[Job]
    statistics: Mapping[str, Amounts] = field(default_factory=dict)  # such as "row_sum"
    units: int = 0


@dataclass(frozen=True)
class Context(ABC):
    """Counts pairs into a matrix with a row for each word and a column for each context word.

    If `options.symmetric`, plans count only the triangle in which the row is at least the column.
    Counts are whole numbers, in which a weight of 1 is `options.scale`.

    The margins are each word's `row_sum` and `column_sum`, and their total. Association measures
    compare a cell with them.
    """

    options: CountingOptions

    # The columns of the stored documents that this context reads, besides their tokens.
    columns: ClassVar[tuple[str, ...]] = ()
    # Whether the margins are the sums of the matrix's cells. If not, every plan gives them.
    margins_are_sums: ClassVar[bool] = True
    # The names of the statistics that the measures take as f1 and f2: how common a pair's word is,
    # and how common its context is.
    sizes: ClassVar[tuple[str, str]] = ("frequency", "frequency")

    def total(self, units: int, column_sums: Integers) -> int:
        """Return the measures' total `n`, from an index's units and its words' column sums."""
        return int(column_sums.sum())

    def heads(self, documents: pa.Table) -> Integers | None:
        """Return the position of each stored token's head, if this context pairs by heads."""
        return None

    @abstractmethod
    def plan(self, stream: TermStream, documents: pa.Table) -> Plan:
        """Plan to count all the pairs of a stream, which was made from these documents."""

    @abstractmethod
    def plan_submatrix(self, stream: TermStream, wanted: Flags) -> Plan:
        """Plan to count only the pairs of two wanted terms, and give the whole matrix's margins.

        `wanted` has a flag for each id, and then a last one, which is False, for GAP.
        """

    @abstractmethod
    def count_row(
        self, stream: TermStream, groups: Integers, word: int
    ) -> Iterator[tuple[str, Cells]]:
        """Count one word's contexts in each group of documents, with the margins of that group.

        `groups` has the group of each document. Yield the name of an attribute of `RowCounts`
        ("cells", "row_sum", "column_sum" or "total") with cells to add to it, as often as needed.
        """

    @abstractmethod
    def pair_positions(
        self, stream: TermStream, word: int, context: int
    ) -> tuple[Integers, Integers]:
        """Return the positions of the word and of the context in each counted pair, in order."""
