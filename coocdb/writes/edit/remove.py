"""Removing documents, and choosing them by their ids or by a condition."""

from collections.abc import Sequence

import pyarrow as pa

from coocdb.errors import InputError, listed
from coocdb.reports import Report
from coocdb.runtime.arrays import pc
from coocdb.storage.session import Session
from coocdb.storage.tables.documents import NONE, Documents, find_ids, read
from coocdb.storage.user_sql.slices import matching
from coocdb.storage.user_sql.statements import expression
from coocdb.writes.change import Change


def remove(
    session: Session, ids: Sequence[str] | None, where: str | None, missing_ok: bool, dry_run: bool
) -> Report:
    """Remove the documents with some ids, or those that match a condition."""
    documents = chosen(session, ids, where, missing_ok, "removed")
    report = Report(removed=len(documents))
    if dry_run:
        report.ids = read(session, documents, ["id"])["id"].to_pylist()
    else:
        change = Change(session)
        change.remove(documents)
        change.finish()
    return report


def chosen(
    session: Session, ids: Sequence[str] | None, where: str | None, missing_ok: bool, verb: str
) -> Documents:
    """Return the documents with some ids, or else those that match a condition, or else all.

    `verb`, such as "removed", is for the message about ids that are not stored.
    """
    if ids is None:
        if where is None or session.catalog.documents:
            return matching(session, where)
        # An empty store has no fields for the condition to name, so only its syntax is checked.
        expression(session, where, "--where")
        return NONE
    wanted = pa.array(ids, pa.string()).unique()
    _, found = find_ids(session, wanted, ["length"], session.catalog.next_document)
    absent = wanted.filter(pc.invert(pc.is_in(wanted, found["id"])))
    if len(absent) and not missing_ok:
        raise InputError(
            f"no document has the id {listed(absent.to_pylist())}, so nothing was {verb}. "
            "Use --missing-ok to pass over such ids"
        )
    return Documents.of(found.sort_by("number"))
