"""A co-occurrence database: exact word counts that follow every change.

>>> import coocdb
>>> store = coocdb.open(window=2)
>>> store.add(["Oil prices rose.", "Oil prices fell."])
Report(added=2)
>>> store.matrix()["oil", "prices"]
2
"""

import importlib
from typing import TYPE_CHECKING, Any

from coocdb.errors import (
    BusyError,
    Error,
    InputError,
    Notice,
    OptionError,
    QueryError,
    StoreError,
    UnknownWordError,
)

if TYPE_CHECKING:
    from coocdb.reports import CheckReport, Report
    from coocdb.results.loading import load
    from coocdb.results.matrix import Matrix
    from coocdb.results.vectors import Vectors
    from coocdb.store import Store, open

__version__ = "0.3.0"

__all__ = [
    "BusyError",
    "CheckReport",
    "Error",
    "InputError",
    "Matrix",
    "Notice",
    "OptionError",
    "QueryError",
    "Report",
    "Store",
    "StoreError",
    "UnknownWordError",
    "Vectors",
    "load",
    "open",
]

# Loaded on first use, so that importing coocdb loads none of DuckDB, Arrow and SciPy.
_HOMES = {
    "CheckReport": "reports",
    "Matrix": "results.matrix",
    "Report": "reports",
    "Store": "store",
    "Vectors": "results.vectors",
    "load": "results.loading",
    "open": "store",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'coocdb' has no attribute {name!r}")
        return getattr(importlib.import_module(f"coocdb.{_HOMES[name]}"), name)
