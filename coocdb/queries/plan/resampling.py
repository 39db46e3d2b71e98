"""What all tests and intervals share: counts by document, and the units that are resampled.

Words cluster in documents, so a resample takes or leaves whole documents, or the larger sampling
units of --resample-by. Each figure of an answer is a function of sums over those units. The
documents are therefore counted only once, and the sums of many resamples are one matrix product:

    sums (counts × resamples) = counts by unit (counts × units) @ weights (units × resamples)

A permutation test weighs a unit by 1 if it falls to the first side, and else by 0. A bootstrap
weighs it by how often it was drawn.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coocdb.counting.by_document import DocumentPairs, count_terms
from coocdb.counting.rules import Rules
from coocdb.counting.sums.cells import EMPTY, Cells, joined, merged, pack, sum_cells
from coocdb.errors import OptionError
from coocdb.queries.plan.scope import Scope
from coocdb.queries.plan.selection import positions_by_id
from coocdb.runtime.arrays import Flags, Integers
from coocdb.storage.tables.documents import Documents
from coocdb.storage.user_sql.slices import sampling_units

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FEW_UNITS = 10  # a result that rests on fewer is not to be relied on


class SamplingUnits:
    """Says which unit each of some documents belongs to."""

    def __init__(self, scope: Scope, documents: Documents, resample_by: str | None) -> None:
        self._documents, self._resample_by = documents, resample_by
        self._units = sampling_units(scope.session, documents, resample_by)
        # What a message calls the units.
        self.name = "documents" if resample_by is None else f"values of {resample_by!r}"

    def of(self, documents: Documents) -> Integers:
        """Return the unit of each of these documents. The units are numbered from 0."""
        return np.unique(self._ranks(documents), return_inverse=True)[1]

    def of_sides(self, here: Documents, there: Documents) -> tuple[Documents, Integers, Flags]:
        """Return the documents of two sides, the unit of each, and which units are `here`."""
        if shared := len(np.intersect1d(self._ranks(here), self._ranks(there))):
            advice = "" if self._resample_by is None else ", or a finer --resample-by"
            raise OptionError(
                f"a test moves whole {self.name} between the sides, but {shared:,} of them "
                f"{'is' if shared == 1 else 'are'} on both. Choose sides that share none{advice}"
            )
        documents = Documents.union([here, there])
        units = self.of(documents)
        is_here = np.bincount(units, documents.among(here)) > 0
        return documents, units, is_here

    def _ranks(self, documents: Documents) -> Integers:
        """Return each document's unit, as numbered among all the documents."""
        return self._units[np.searchsorted(self._documents.numbers, documents.numbers)]


@dataclass(frozen=True)
class DocumentCounts:
    """One count in each document for each row of an answer. Several rows may share a count."""

    matrix: "csr_array"  # it has a row for each document's number
    columns: Integers  # the column of each row of the answer

    @classmethod
    def of(cls, scope: Scope, batches: Iterable[Cells], columns: Integers) -> Self:
        """Join the cells of some batches. The column -1 stands for a count of 0."""
        cells = joined([EMPTY, *batches])
        # One more column stays empty, and -1 is turned into its position.
        width = max(cells.columns.max(initial=0), columns.max(initial=0)) + 2
        shape = scope.session.catalog.next_document, width
        return cls(sparse(cells.counts, cells.rows, cells.columns, shape), columns % width)

    def __getitem__(self, rows: Integers) -> Self:
        return replace(self, columns=self.columns[rows])

    def by_unit(self, documents: Documents, units: Integers) -> "tuple[csr_array, Integers]":
        """Return a matrix of the distinct counts by units, and its row for each answer's row."""
        distinct, rows = np.unique(self.columns, return_inverse=True)
        shape = units.max(initial=-1) + 1, len(units)
        members = sparse(np.ones(len(units)), units, np.arange(len(units)), shape)
        return (members @ self.matrix[documents.numbers][:, distinct]).T.tocsr(), rows


def sparse(
    values: NDArray[Any], rows: Integers, columns: Integers, shape: tuple[int, int]
) -> "csr_array":
    """Make a sparse matrix of floats. SciPy is slow to import, and most questions do without."""
    from scipy.sparse import csr_array

    return csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape, float)


def token_counts(scope: Scope, documents: Documents, rows: int) -> DocumentCounts:
    """Return the documents' lengths, as the count of each of this many rows."""
    lengths = Cells(pack(documents.numbers, np.zeros(1, int)), documents.lengths)
    return DocumentCounts.of(scope, [lengths], np.zeros(rows, int))


def word_counts(scope: Scope, documents: Documents, ids: Integers) -> DocumentCounts:
    """Count these terms in each document."""
    rules = scope.rules.unpaired()
    count = partial(count_terms, rules=rules, wanted=positions_by_id(scope, ids) >= 0)
    batches = scope.session.resources.workers.map(count, scope.read(documents, rules))
    return DocumentCounts.of(scope, batches, ids)


def pair_counts(
    scope: Scope, documents: Documents, rules: Rules, words: Integers, contexts: Integers
) -> dict[str, DocumentCounts]:
    """Count, in each document, the `count` of these pairs and the margins that `_scored` takes."""
    pairs, columns = np.unique(pack(words, contexts), return_inverse=True)
    # Looking a pair up in `listed` gives its column plus 1, or 0 if it is not asked for.
    listed = Cells(pairs, np.arange(1, len(pairs) + 1))
    is_word, is_context = (positions_by_id(scope, ids) >= 0 for ids in (words, contexts))

    def count(batch: pa.Table) -> dict[str, Cells]:
        found, parts = DocumentPairs(batch, rules, is_word, is_context), []
        for a, b, counts in found.cells():
            # A pair that is not listed gets the column -1, and so a negative key.
            keys = pack(found.documents[a], listed.at(pack(found.terms[a], found.terms[b])) - 1)
            parts.append(sum_cells(keys[keys >= 0], counts[keys >= 0]))
        return {"count": merged(parts), **found.margins()}

    batches = defaultdict(list)
    for counted in scope.session.resources.workers.map(count, scope.read(documents, rules)):
        for name, cells in counted.items():
            batches[name].append(cells)
    single = np.zeros(len(words), int)  # all rows share a document's one total
    columns_of = {"count": columns, "r": words, "c": contexts, "n": single}
    columns_of |= {"f1": words, "f2": contexts, "t": single}
    return {
        name: DocumentCounts.of(scope, batches[name], each) for name, each in columns_of.items()
    }
