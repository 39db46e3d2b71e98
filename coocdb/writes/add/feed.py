"""`add --commit-every`: reading a source that may never end, and choosing when to commit.

The caller's thread reads, since a generator may be tied to it, as a SQLite cursor is. A second
thread commits, since the source may fall silent at any time. Whatever stops the reading, the
documents that were read by then are still committed.
"""

import _thread
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import replace
from types import FrameType
from typing import Any

from coocdb.errors import notify
from coocdb.reports import Report
from coocdb.sources.batch import BATCH_BYTES, Batch
from coocdb.sources.chunks import Chunk, Input, LazyBatch, grouped
from coocdb.sources.files.waiting import Stop, awaited, current_stop
from coocdb.sources.values import Value
from coocdb.writes.add.commits import Commits

_MAX_PENDING_BYTES = 8 * BATCH_BYTES  # a commit comes early once this much waits for it
_BYTES_PER_OBJECT = 200
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGHUP", "SIGINT", "SIGTERM")]
_SECONDS_BEFORE_A_HINT = 3


class Feed:
    """Hands what it reads to `commits`, after so many `documents` or `seconds`."""

    def __init__(self, commits: Commits, documents: int | None, seconds: float | None) -> None:
        self._commits, self._documents, self._seconds = commits, documents, seconds
        self._stop = Stop()
        self._handled_signals: list[signal.Signals] = []
        self._first_signal: tuple[int, float] | None = None  # its number, and when it came
        self._state = threading.Condition()  # guards the attributes below
        self._pending: deque[Chunk] = deque()
        self._pending_since = 0.0
        self._rows = self._bytes = 0  # that are pending, or are being committed
        self._is_reading = self._is_committing = True
        self._failure: BaseException | None = None

    def run(self, source: Input) -> Report:
        """Add the whole source. An exception that ends the feed tells what was committed."""
        try:
            with self._handling_signals():
                committer = threading.Thread(
                    target=copy_context().run, args=[self._commit_all], daemon=True
                )
                committer.start()
                self._read_all(source)
                if self._is_committing:
                    committer.join()
                if self._failure:
                    raise self._failure
                if not self._first_signal:
                    self._commits.finish()
            if self._first_signal:
                _deliver(self._first_signal[0])
        except BaseException as error:
            self._commits.describe_in(error, self._rows)
            raise
        return self._commits.report

    def _fail(self, error: BaseException) -> None:
        """Keep an error to raise after the last commit, and make the reading stop."""
        with self._state:
            self._failure = self._failure or error
            must_wake = self._is_reading and not self._stop.is_requested
            self._stop.is_requested = True
            if must_wake and self._handled_signals:
                _signal_main_thread(self._handled_signals[-1])

    # The reading thread

    def _read_all(self, source: Input) -> None:
        token, failure = current_stop.set(self._stop), None
        try:
            for batch in awaited(source.batches):
                self._put(batch)
        except BaseException as error:
            is_our_stop = isinstance(error, KeyboardInterrupt) and self._stop.is_requested
            failure = None if is_our_stop else error
        current_stop.reset(token)
        with self._state:
            self._failure, self._is_reading = self._failure or failure, False
            self._state.notify_all()

    def _put(self, batch: LazyBatch) -> None:
        """Queue a batch for its commit, and wait while the queue is full."""
        if isinstance(batch, Value):  # single values are parsed together, by their commit
            chunk = Chunk(batch, batch.weight + _BYTES_PER_OBJECT, 1)
        else:
            chunk = _chunk_of(batch := batch.read())
            if error := self._commits.bad_row_error(batch):  # so that a silent pipe fails at once
                self._fail(error)
        with self._state:
            if is_first := not self._pending:
                self._pending_since = time.monotonic()
            self._pending.append(chunk)
            self._rows += chunk.rows
            self._bytes += chunk.weight
            if is_first or self._is_full():
                self._state.notify_all()
            self._state.wait_for(lambda: not (self._is_full() and self._is_committing))

    def _is_full(self) -> bool:
        return self._bytes >= _MAX_PENDING_BYTES or self._rows >= (self._documents or float("inf"))

    # The committing thread

    def _commit_all(self) -> None:
        try:
            while (chunks := self._take()) and self._is_committing:
                batches = [each.read() for each in grouped((c, c.weight) for c in chunks)]
                self._commits.add(batches, self._fail)
                with self._state:
                    self._rows -= sum(chunk.rows for chunk in chunks)
                    self._bytes -= sum(chunk.weight for chunk in chunks)
                    self._state.notify_all()
                    is_idle = self._seconds_to_next_commit() != 0
                if is_idle:
                    self._commits.release_store()
        except BaseException as error:
            with self._state:
                self._fail(error)
                self._is_committing = False
                self._state.notify_all()

    def _seconds_to_next_commit(self) -> float | None:
        """Return 0 if a commit is due, and None if only more input can make one due."""
        if not self._is_reading or self._is_full():
            return 0
        if self._seconds is None or not self._pending:
            return None
        left = self._pending_since + self._seconds - time.monotonic()
        return min(max(left, 0), threading.TIMEOUT_MAX)

    def _take(self) -> list[Chunk]:
        """Wait until a commit is due, and return its chunks. Return none once the feed is over."""
        taken: list[Chunk] = []
        with self._state:
            while (seconds := self._seconds_to_next_commit()) != 0:
                self._state.wait(seconds)
            # A feed that is told to stop commits everything at once.
            room = self._rows if self._stop.is_requested else self._documents or self._rows
            while self._pending and (room or not self._pending[0].rows):
                chunk = self._pending.popleft()
                if chunk.rows > room:
                    first, rest = map(_chunk_of, chunk.content.read().split(room))
                    self._bytes += first.weight + rest.weight - chunk.weight
                    self._pending.appendleft(rest)
                    chunk = first
                taken.append(chunk)
                room -= chunk.rows
        return taken

    # Signals

    @contextmanager
    def _handling_signals(self) -> Iterator[None]:
        """Let the signals stop the feed during a block, if this is the main thread.

        In another thread, a feed notices a failed commit only when its next document comes.
        """
        with ExitStack() as restoring:
            is_main = threading.current_thread() is threading.main_thread()
            for number in _SIGNALS if is_main else ():
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    earlier_handler = signal.signal(number, self._on_signal)
                    restoring.callback(signal.signal, number, earlier_handler)
                    self._handled_signals.append(number)
            yield

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        now, first = time.monotonic(), self._first_signal
        # A second Ctrl-C gives up the last commit. It counts only after a pause, since a wrapper
        # may pass on a Ctrl-C that this process got too.
        if first and number == signal.SIGINT and now - first[1] > 1:
            self._failure, self._is_committing = self._failure or KeyboardInterrupt(), False
            raise KeyboardInterrupt
        self._first_signal = first or (number, now)
        self._stop.request()


def _chunk_of(batch: Batch) -> Chunk:
    objects = 10 + len(batch.bad_rows)  # an Arrow table costs about as much as ten objects
    return Chunk(batch, batch.documents.nbytes + objects * _BYTES_PER_OBJECT, len(batch.documents))


def _signal_main_thread(number: signal.Signals) -> None:
    if hasattr(signal, "pthread_kill"):  # which also ends a blocking read
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        _thread.interrupt_main(number)


def _deliver(number: int) -> None:
    """Do what the signal would have done, had it not waited for the commit."""
    handler: Any = signal.getsignal(number)
    if handler is signal.SIG_DFL:
        raise SystemExit(128 + number)
    handler(number, None)


def with_hint(source: Input) -> Input:
    """Return the same source, with a notice about --commit-every if it stays open."""
    hint = (
        "the input is still open, and nothing is committed until it ends. "
        "For a feed, use --commit-every, such as 5s"
    )

    def batches() -> Iterator[LazyBatch]:
        # A long generator is far more often a finite one than a long pipe is.
        seconds = _SECONDS_BEFORE_A_HINT * (1 if source.has_pipe else 10)
        timer = threading.Timer(seconds, notify, [hint])
        timer.daemon = True
        timer.start()
        try:
            yield from source.batches
        finally:
            timer.cancel()

    return replace(source, batches=batches())
