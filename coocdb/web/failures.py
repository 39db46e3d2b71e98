"""The status and the message of each failure."""

import os
from pathlib import Path

from starlette.exceptions import HTTPException

from coocdb.errors import BusyError, ConflictError, NoStoreError, StoreError, UnknownWordError

# The first that fits. Any other error of coocdb's is a fault of the request.
_STATUSES: dict[type[Exception], int] = {
    UnknownWordError: 404,
    NoStoreError: 404,
    ConflictError: 409,
    BusyError: 503,
    StoreError: 503,
    OSError: 503,
}


class Refusal(HTTPException):
    """A request that the server itself turns down."""

    def __str__(self) -> str:
        return self.detail


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def for_client(message: object, store: Path | None) -> str:
    """A message without the store's folder, which a client need not know."""
    text = str(message).encode(errors="backslashreplace").decode()
    return text.replace(os.fspath(store), store.name) if store else text
