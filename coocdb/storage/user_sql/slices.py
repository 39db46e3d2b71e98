"""Finds the documents that a user's --where condition selects, or that --group-by groups."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pyarrow as pa

from coocdb.errors import QueryError, listed, notify
from coocdb.fields.comparisons import Comparisons, ValuesOf
from coocdb.fields.uses import all_uses
from coocdb.fields.values import MISSING, NULL, Column
from coocdb.runtime.arrays import Integers, flattened, to_numpy
from coocdb.runtime.engine import Sql
from coocdb.storage.session import Session
from coocdb.storage.statements import Query
from coocdb.storage.tables.columns import (
    PUBLIC_COLUMNS,
    STORED,
    Fields,
    distinct_values,
    typed_rows,
)
from coocdb.storage.tables.documents import Documents
from coocdb.storage.user_sql.parse_trees import nodes
from coocdb.storage.user_sql.statements import blaming, expression

_ABSENT_COLUMN = re.compile(r'Referenced column "(.*?)" (?:was )?not found')


class Expression:
    """A user's SQL over the columns of `documents`."""

    def __init__(self, session: Session, text: str, option: str) -> None:
        self._session = session
        self._label = f"{option} {text!r}"
        self.sql, tree = expression(session, text, option)
        all_nodes = list(nodes(tree))
        # A use is one thing that the expression does with a column, such as comparing it.
        self._uses = all_uses(all_nodes, tree if option == "--group-by" else None)
        self.names = {name.lower() for node in all_nodes for name in node.get("column_names", ())}
        # `*` and the name of the view both stand for all of its columns.
        has_star = any(node.get("class") == "STAR" for node in all_nodes)
        self._uses_all_columns = has_star or "documents" in self.names

    def uses(self, column: str) -> bool:
        return self._uses_all_columns or column.lower() in self.names

    def named(self, columns: Iterable[Column]) -> list[Column]:
        """Return the columns that this expression uses.

        A column that holds only missing markers, such as NA, is text, but counts as NULL where the
        expression compares by order.
        """
        ordered = {use.column for use in self._uses if use.action == "order"}
        return [
            replace(each, kinds=Counter())
            if each.name.lower() in ordered and each.kinds.keys() <= {NULL, MISSING}
            else each
            for each in columns
            if self.uses(each.name)
        ]

    def check(self, columns: Sequence[Column], values_of: ValuesOf) -> Comparisons:
        """Refuse the expression if one of its comparisons would treat a value wrongly."""
        comparisons = Comparisons(self.named(columns), values_of)
        with blaming(self._label):
            comparisons.check(self._uses)
        return comparisons

    @contextmanager
    def blamed(self, columns: Sequence[Column], comparisons: Comparisons) -> Iterator[None]:
        """Make an SQL error name this expression, and the fields that may be the cause."""
        try:
            with blaming(self._label):
                yield
        except QueryError as error:
            if absent := _ABSENT_COLUMN.search(str(error)):
                names = listed([*PUBLIC_COLUMNS, *(column.name for column in columns)], 30)
                raise QueryError(
                    f"{self._label}: no document has a field {absent[1]!r}. "
                    f"The columns are {names}; text goes in 'single quotes'"
                ) from error
            if not self._session.is_aborted() and (cause := comparisons.explain_failure()):
                raise QueryError(f"{error} Note that {cause}") from error
            raise


def matching(session: Session, where: str | None = None, option: str = "--where") -> Documents:
    """Return the documents that match a user's condition, or all of them if there is none."""
    if where is None:
        return Documents.of(session.table("slices.all"))
    return Documents.of(_evaluate(session, "slices.matching", where, option))


def grouped(
    session: Session, group_by: str, among: Documents | None
) -> tuple[pa.Array, list[Documents]]:
    """Return the sorted values of a user's expression, and the documents that have each."""
    groups = _evaluate(session, "slices.grouped", group_by, "--group-by", among)
    (members, offsets), (lengths, _) = flattened(groups["numbers"]), flattened(groups["lengths"])
    every = Documents(to_numpy(members), to_numpy(lengths))
    return groups["group"], [every[start:stop] for start, stop in pairwise(offsets.tolist())]


def sampling_units(session: Session, documents: Documents, resample_by: str | None) -> Integers:
    """Number the documents so that those with the same value of --resample-by share a number."""
    among = None if len(documents) == session.catalog.documents else documents
    value = "id" if resample_by is None else resample_by
    ranked = _evaluate(session, "slices.sampling_units", value, "--resample-by", among)
    if len(ranked) != len(documents):
        raise QueryError(f"--resample-by {value!r} must give one value for each document")
    if alone := to_numpy(ranked["is_alone"]).sum():
        notify(f"documents with no value of {value!r} are resampled one by one: {alone:,}")
    return to_numpy(ranked["unit"])


def _evaluate(
    session: Session, statement: str, text: str, option: str, among: Documents | None = None
) -> pa.Table:
    """Run a statement with a user's `expression` over some `documents`, or else over all."""
    rows: Sql | Query = STORED
    if among is not None:
        rows = Query("slices.listed", numbers=pa.table({"number": among.numbers}))
    parsed, columns = Expression(session, text, option), Fields.load(session).columns()
    comparisons = parsed.check(columns, partial(distinct_values, session, rows))
    with parsed.blamed(columns, comparisons):
        documents = typed_rows(rows, parsed.named(columns))
        return session.table(statement, documents=documents, expression=parsed.sql)
