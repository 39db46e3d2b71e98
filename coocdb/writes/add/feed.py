"""`add --commit-every`: a source that need never end, added in a series of transactions.

The caller's thread reads, since a generator may be tied to it, as a SQLite cursor is. Another
commits, since the source may fall silent at any time.
"""

import _thread
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import replace
from types import FrameType
from typing import Any

from coocdb.errors import Error, notify
from coocdb.reports import Report
from coocdb.sources.batch import BATCH_BYTES, Batch
from coocdb.sources.chunks import Chunk, Input, LazyBatch, grouped
from coocdb.sources.files.waiting import Stop, awaited, current_stop
from coocdb.sources.values import Value

# A commit comes early rather than have more than this wait for it.
_PENDING_BYTES = 8 * BATCH_BYTES
_BYTES_PER_PIECE = 200
_LISTED_BAD_ROWS = 1000
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_BEFORE_A_HINT = 3


class Feed:
    """Commits after so many `documents` or `seconds`, and lets go while no commit is due."""

    def __init__(
        self,
        documents: int | None,
        seconds: float | None,
        commit: Callable[[Input], Report],
        release: Callable[[], None],
    ) -> None:
        self._documents, self._seconds = documents, seconds
        self._commit, self._release = commit, release
        self.report = Report()
        self.commits = 0
        self._stop = Stop()
        self._signal: tuple[int, float] | None = None  # the first to come, and when
        self._wake: Callable[[], None] = lambda: None
        self._changed = threading.Condition()  # guards all below
        self._pending: deque[Chunk] = deque()
        self._pending_since = 0.0
        self._rows = self._bytes = 0  # that are pending, or taken for the open commit
        self._has_ended = False
        self._failure: BaseException | None = None

    def run(self, source: Input, finish: Callable[[], None]) -> Report:
        """Whatever ends the feed early is raised with what was committed as its `report`.

        If the input ends, `finish` is called after the last commit.
        """
        try:
            with self._handling_signals():
                self._read_and_commit(source)
                if not self._signal:
                    finish()
            if self._signal:
                _deliver(self._signal[0])
        except BaseException as error:
            error.report = self.report  # type: ignore[attr-defined]
            self._count_in(error)
            raise
        return self.report

    def _read_and_commit(self, source: Input) -> None:
        committer = threading.Thread(
            target=copy_context().run, args=[self._commit_all], daemon=True
        )
        committer.start()
        token, interrupt = current_stop.set(self._stop), None
        try:
            for part in awaited(source.batches):
                self._put(part)
        except KeyboardInterrupt as error:
            interrupt = None if self._stop.is_requested else error
        except BaseException as error:
            self._failure = self._failure or error
        finally:
            current_stop.reset(token)
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()
        committer.join()
        if failure := self._failure or interrupt:
            raise failure

    def _put(self, part: LazyBatch) -> None:
        if isinstance(part, Value):
            piece = Chunk(part, part.weight + _BYTES_PER_PIECE, 1)
        else:
            piece = _piece_of(part.read())
        with self._changed:
            if is_first := not self._pending:
                self._pending_since = time.monotonic()
            self._pending.append(piece)
            self._rows += piece.rows
            self._bytes += piece.weight
            if is_first or self._is_full():
                self._changed.notify_all()
            while self._is_full() and not self._failure:
                self._changed.wait()
        if self._failure:
            raise self._failure

    def _is_full(self) -> bool:
        return self._bytes >= _PENDING_BYTES or self._rows >= (self._documents or float("inf"))

    def _commit_all(self) -> None:
        try:
            while taken := self._take():
                self._include(self._commit(_source_of(taken)))
                with self._changed:
                    self._rows -= sum(chunk.rows for chunk in taken)
                    self._bytes -= sum(chunk.weight for chunk in taken)
                    self._changed.notify_all()  # the reader may go on
                    is_idle = self._seconds_left() != 0
                if is_idle:
                    self._release()
        except BaseException as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()
                if not self._has_ended:
                    self._wake()

    def _seconds_left(self) -> float | None:
        """Until the next commit, or None if only more input can bring one."""
        if self._has_ended or self._is_full():
            return 0
        if self._seconds is None or not self._pending:
            return None
        left = self._pending_since + self._seconds - time.monotonic()
        return min(max(left, 0), threading.TIMEOUT_MAX)

    def _take(self) -> list[Chunk]:
        """What the next commit adds, once it is due. Nothing when the feed is over."""
        taken: list[Chunk] = []
        with self._changed:
            while (left := self._seconds_left()) != 0:
                self._changed.wait(left)
            room = (
                self._documents if self._documents and not self._stop.is_requested else self._rows
            )
            while self._pending and not self._failure and (room or not self._pending[0].rows):
                piece = self._pending.popleft()
                if piece.rows > room:
                    first, rest = map(_piece_of, piece.content.read().split(room))
                    self._bytes += first.weight + rest.weight - piece.weight
                    self._pending.appendleft(rest)
                    piece = first
                taken.append(piece)
                room -= piece.rows
        return taken

    def _include(self, report: Report) -> None:
        self.commits += 1
        self.report.include(report)
        if unlisted := self.report.bad_rows[_LISTED_BAD_ROWS:]:
            del self.report.bad_rows[_LISTED_BAD_ROWS:]
            notify("\n  ".join([f"more bad rows left out ({len(unlisted):,}):", *unlisted]))

    def _count_in(self, error: BaseException) -> None:
        note = "Nothing was committed"
        if self.commits:
            batches = "1 batch stays" if self.commits == 1 else f"{self.commits:,} batches stay"
            note = f"{batches} committed: {self.report}"
        if rows := self._rows:
            note += f". Documents read but not committed: {rows:,}"
        if isinstance(error, Error):
            error.args = (f"{error.args[0].rstrip('.')}. {note}", *error.args[1:])
        else:
            error.add_note(note)

    @contextmanager
    def _handling_signals(self) -> Iterator[None]:
        """Only the main thread can. Elsewhere, a failed commit is raised with the next document."""
        with ExitStack() as restoring:
            is_main = threading.current_thread() is threading.main_thread()
            for number in _SIGNALS if is_main else ():
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    restoring.callback(
                        signal.signal, number, signal.signal(number, self._on_signal)
                    )
                    self._wake = lambda number=number: _signal_main_thread(number)  # type: ignore[misc]
            yield

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        now = time.monotonic()
        # A wrapper may pass on a Ctrl-C that this process gets too, so a second one needs a pause.
        if self._signal and number == signal.SIGINT and now - self._signal[1] > 1:
            self._failure = self._failure or KeyboardInterrupt()
            raise KeyboardInterrupt
        self._signal = self._signal or (number, now)
        self._stop.request()


def _source_of(pieces: Iterable[Chunk]) -> Input:
    return Input(grouped((piece, piece.weight) for piece in pieces))


def _piece_of(batch: Batch) -> Chunk:
    notes = 10 + len(batch.bad_rows)  # a table costs about as much as that many values
    return Chunk(batch, batch.documents.nbytes + notes * _BYTES_PER_PIECE, len(batch.documents))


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
    """The same source, which points to --commit-every if it stays open."""
    hint = (
        "the input is still open, and nothing is committed until it ends. "
        "For a feed, use --commit-every, such as 5s"
    )

    def parts() -> Iterator[LazyBatch]:
        # A long generator is far more often a finite one than a long pipe is.
        seconds = _SECONDS_BEFORE_A_HINT * (1 if source.is_pipe else 10)
        timer = threading.Timer(seconds, notify, [hint])
        timer.daemon = True
        timer.start()
        try:
            yield from source.batches
        finally:
            timer.cancel()

    return replace(source, batches=parts())
