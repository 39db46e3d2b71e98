"""Keeps a forked child from using its parent's threads, locks and connections.

A module that holds such things adds a function to `before_fork` or to `in_child`.
"""

import os
import weakref
from collections.abc import Callable

Hook = Callable[[], object]

before_fork: list[Hook] = []
in_child: list[Hook] = []
# Closing a connection in a child would wait for threads that only the parent has.
never_closed_in_child: "weakref.WeakSet[object]" = weakref.WeakSet()

_inherited: list[object] = []


def _prepare() -> None:
    for hook in before_fork:
        hook()
    _inherited.extend(never_closed_in_child)


def _start_child() -> None:
    import ctypes

    # Leak the connections on purpose: an ordinary reference is dropped when the interpreter exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_inherited.copy()))
    for hook in in_child:
        hook()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_prepare, after_in_parent=_inherited.clear, after_in_child=_start_child
    )
