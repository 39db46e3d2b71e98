"""What --replace removes: the documents that a file gave before, and is known to have lost."""

from collections.abc import Collection, Sequence

import numpy as np

from coocdb.runtime.arrays import Flags, Integers, numbers
from coocdb.storage.tables.documents import Documents
from coocdb.writes.add.id_policy import IdPolicy
from coocdb.writes.add.stored_files import StoredFile, digests, documents_of


def missing_from(
    policy: IdPolicy, files: Sequence[StoredFile], partly_read: Collection[str], prefix: str
) -> Documents:
    """A file with bad rows loses only the documents that it now gives at another place.

    If its rows have shifted, a place no longer tells an edited row from one that was not read.
    Where that would overwrite a document, the file is left as it was stored.
    """
    table = documents_of(policy.change.session, files, prefix)
    changed = ~Documents.of(table).among(Documents.union([policy.skipped, policy.withdrawn]))
    documents, owners = Documents.of(table)[changed], numbers(table["file"])[changed]
    is_old, is_replaced = (
        documents.numbers < policy.change.first_new,
        documents.among(policy.replaced),
    )
    is_missing = is_old & ~is_replaced

    in_doubt = np.array([file.source in partly_read for file in files])
    in_doubt &= np.isin(np.arange(len(files)), owners[is_old])
    doubtful = np.flatnonzero(in_doubt[owners])
    contents = digests(policy.change.session, documents[doubtful])
    by_file = np.argsort(owners[doubtful], stable=True)
    starts = np.flatnonzero(np.diff(owners[doubtful][by_file], prepend=-1))
    for group in np.split(by_file, starts)[1:]:
        rows, content = doubtful[group], contents[group]
        old, new = rows[is_old[rows]], rows[~is_old[rows]]
        has_shifted = _paired(content[is_old[rows]], content[~is_old[rows]])
        if has_shifted.any() and is_replaced[old[~has_shifted]].any():
            policy.withdraw(documents[new], instead=documents[old])
            is_missing[old] = False
            policy.report.bad_rows.append(
                f"{files[owners[old[0]]].source}: left as it was stored, since its rows have "
                "shifted and some cannot be read. Fix those, or remove its documents first"
            )
        else:
            is_missing[old] &= has_shifted
    return documents[is_missing]


def _paired(values: Integers, others: Integers) -> Flags:
    """Which values have an equal among the others, each of which serves once."""
    order, others = np.argsort(values, stable=True), np.sort(others)
    ordered = values[order]
    rank = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    is_paired = np.empty(len(values), bool)
    is_paired[order] = rank + np.searchsorted(others, ordered) < others.searchsorted(
        ordered, "right"
    )
    return is_paired
