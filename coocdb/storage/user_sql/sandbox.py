"""Confines the server's calls: their SQL reads only the store, and they can be stopped.

The server runs each call inside `Sandbox.applied`. `read_only.py` then refuses SQL that reads
files, and each session that the call opens registers itself through `stoppable`.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from coocdb.errors import Error
from coocdb.storage.session import Session

_current: ContextVar["Sandbox | None"] = ContextVar("sandbox", default=None)


class StoppedError(Error):
    """A call that another thread stopped. Whatever it was changing is undone."""


class Sandbox:
    """One thread makes calls inside `applied`, and any other may `stop` them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sessions: list[Session] = []
        self._is_stopped = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Confine this thread's calls within a block. A stopped call raises StoppedError."""
        token = _current.set(self)
        try:
            self.check()
            yield
        except (KeyboardInterrupt, Error):  # a stream reports an interrupt as an ordinary error
            self.check()
            raise
        finally:
            _current.reset(token)

    def check(self) -> None:
        """Raise StoppedError if `stop` has been called."""
        if self._is_stopped:
            raise StoppedError("the call was stopped")

    def stop(self) -> None:
        """Interrupt the call. Repeat this until it ends: a statement that is starting misses it."""
        with self._lock:
            self._is_stopped = True
            for session in self._sessions:
                session.is_stopped = True
                session.interrupt()


def is_sandboxed() -> bool:
    return _current.get() is not None


@contextmanager
def stoppable(session: Session) -> Iterator[None]:
    """Let this thread's sandbox, if any, stop the session's statements within a block."""
    if (sandbox := _current.get()) is None:
        yield
        return
    with sandbox._lock:
        sandbox.check()
        sandbox._sessions.append(session)
    try:
        yield
    finally:
        with sandbox._lock:
            sandbox._sessions.remove(session)
            session.is_stopped = False  # so that the session can still run its rollback
