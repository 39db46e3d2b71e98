"""Packages that are installed only by those who need them."""

import importlib
from types import ModuleType

from coocdb.errors import Error


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f"{purpose} needs the package {module.partition('.')[0]}. "
            f'In the coocdb checkout, run: pip install ".[{extra}]"'
        ) from error
