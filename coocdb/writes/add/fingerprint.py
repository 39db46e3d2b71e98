"""Noticing a call that was run before. Made-up ids cannot show that, but the content can."""

import hashlib
from typing import Any

import pyarrow as pa

from coocdb.errors import notify
from coocdb.runtime.arrays import numbers, pc, whole
from coocdb.writes.change import Change


class Fingerprint:
    def __init__(self) -> None:
        # One digest for each column, so that where the batches are cut makes no difference.
        self._digests = [hashlib.sha1(usedforsecurity=False) for _ in range(4)]
        self._documents = 0

    def update(self, documents: pa.Table) -> None:
        tokens = whole(documents["tokens"])
        columns: list[Any] = [
            numbers(tokens.flatten()),
            numbers(tokens.value_lengths()),
            numbers(pc.binary_length(documents["text"]).fill_null(-1)),
            "".join(documents["fields"].to_pylist()).encode(),
        ]
        for digest, column in zip(self._digests, columns, strict=True):
            digest.update(column)
        self._documents += len(documents)

    @property
    def digest(self) -> str | None:
        """None if it has seen no document."""
        return "".join(each.hexdigest() for each in self._digests) if self._documents else None


def record_call(change: Change, digest: str | None) -> None:
    if digest is None:
        return
    if change.session.rows("id_policy.seen_call", digest=digest):
        notify(
            "an earlier call added exactly these documents. They have no ids, so they are "
            "now counted again. Give them ids, and a repeated call is skipped"
        )
    change.session.run("id_policy.insert_call", digest=digest, document=change.first_new)
