"""The ways in which two words can occur together. `base.py` has the interface that they share."""

from coocdb.counting.contexts.base import Context
from coocdb.counting.contexts.dependencies import DependencyContext
from coocdb.counting.contexts.units import UnitContext
from coocdb.counting.contexts.windows import WindowContext
from coocdb.options.index import CountingOptions

_CONTEXTS: dict[str, type[Context]] = {
    "window": WindowContext,
    "sentence": UnitContext,
    "paragraph": UnitContext,
    "document": UnitContext,
    "dependency": DependencyContext,
}


def context_of(options: CountingOptions) -> Context:
    """Return the context that the options name with --context."""
    return _CONTEXTS[options.context](options)
