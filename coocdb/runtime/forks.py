"""What a forked child must not take over from its parent: threads, locks and connections."""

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

    # Any ordinary reference would be dropped as the interpreter exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_inherited.copy()))
    for hook in in_child:
        hook()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_prepare, after_in_parent=_inherited.clear, after_in_child=_start_child
    )
