"""Runs the calls to `Store` on threads, within the server's limits on time and size."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa
from starlette.requests import Request

from coocdb.errors import collecting_notices
from coocdb.options.serve import ServeOptions
from coocdb.runtime.progress import reporting_to
from coocdb.storage.user_sql.sandbox import Sandbox
from coocdb.store import Store
from coocdb.web.responses import Refusal, for_client

Result = TypeVar("Result")

_READERS = 16
_POLL_SECONDS = 0.1
_MOST_ANSWER_BYTES = 200 * 10**6
_GIVE_WAY_SECONDS = 0.5  # time enough for a change to ask for the store


class _GiveWay(Exception):
    """Stops a slow read, so that a change can take the store."""


class Calls:
    """Runs each call in a `Sandbox`, and stops it when its client leaves or its time is up.

    A call's notices are left in `request.state.notices`.
    """

    def __init__(self, store: Store, options: ServeOptions) -> None:
        self.store, self.options = store, options
        self.progress: dict[str, Any] | None = None  # of the change that is under way
        self._changes_begun = 0
        self._readers = ThreadPoolExecutor(_READERS, "coocdb-read")
        self._writer = ThreadPoolExecutor(1, "coocdb-change")

    async def read(
        self, request: Request, call: Callable[[], Result], gives_way: bool = False
    ) -> Result:
        """Run a call that only reads.

        A change cannot begin until the reads before it have ended. So a call that `gives_way` is
        stopped when a change arrives, and is run again behind it.
        """
        deadline = time.monotonic() + self.options.time_limit
        changes_begun = self._changes_begun

        async def check() -> None:
            await _check_client(request)
            if time.monotonic() > deadline:
                raise Refusal(
                    503,
                    f"this was stopped after {self.options.time_limit:g} s (--time-limit). "
                    "Ask for less",
                )
            if gives_way and self._changes_begun > changes_begun:
                raise _GiveWay

        try:
            result, request.state.notices = await self._run(call, self._readers, check)
        except _GiveWay:
            await asyncio.sleep(_GIVE_WAY_SECONDS)
            return await self.read(request, call, gives_way)
        return result

    async def change(
        self, call: Callable[[], Result], request: Request | None = None
    ) -> tuple[Result, list[str]]:
        """Run a change after all earlier ones, and return its result and its notices.

        It has no time limit. It is undone if the client of `request`, where one is given, leaves.
        """

        def report(description: str, done: int, total: int | None) -> None:
            self.progress = {"description": description, "done": done, "total": total}

        def changing() -> Result:
            self._changes_begun += 1
            report("Starting", 0, None)
            try:
                return call()
            finally:
                self.progress = None

        return await self._run(changing, self._writer, lambda: _check_client(request), report)

    def limit_for(self, limit: int | None) -> int:
        """Return the limit to give a query: one row more than is allowed shows that it has more."""
        return int(min(self.options.max_rows + 1, math.inf if limit is None else limit))

    def checked(self, rows: pa.Table) -> pa.Table:
        """Return the rows, or refuse them if they are more than an answer may hold."""
        self._check_size(len(rows), rows.nbytes)
        return rows

    def checked_stream(self, reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
        """Return a reader that refuses to go on once it has given more than an answer may hold."""

        def batches() -> Iterator[pa.RecordBatch]:
            rows = nbytes = 0
            for batch in reader:
                rows, nbytes = rows + len(batch), nbytes + batch.nbytes
                self._check_size(rows, nbytes)
                yield batch

        return pa.RecordBatchReader.from_batches(reader.schema, batches())

    def sql(self, query: str, parameters: Any = None, limit: int | None = None) -> pa.Table:
        with self.store.sql_batches(query, parameters, limit=self.limit_for(limit)) as reader:
            return self.checked_stream(reader).read_all()

    def for_client(self, notices: list[str]) -> list[str]:
        return [for_client(each, self.store.path) for each in dict.fromkeys(notices)]

    def _check_size(self, rows: int, nbytes: int) -> None:
        if rows > self.options.max_rows or nbytes > _MOST_ANSWER_BYTES:
            raise Refusal(
                400,
                f"an answer may hold at most {self.options.max_rows:,} rows (--max-rows) and "
                f"{_MOST_ANSWER_BYTES // 10**6} MB. Ask for less; give a `limit`",
            )

    async def _run(
        self,
        call: Callable[[], Result],
        pool: ThreadPoolExecutor,
        check: Callable[[], Any],
        report: Callable[[str, int, int | None], None] = lambda *_: None,
    ) -> tuple[Result, list[str]]:
        """Run a call in the pool, and await `check` now and then. If that raises, stop the call."""
        sandbox = Sandbox()

        def advance(description: str, done: int, total: int | None) -> None:
            sandbox.check()  # so that steps which run no SQL can be stopped too
            report(description, done, total)

        def sandboxed() -> tuple[Result, list[str]]:
            with sandbox.applied(), reporting_to(advance), collecting_notices() as notices:
                return call(), self.for_client(notices)

        running = pool.submit(sandboxed)
        awaited = asyncio.wrap_future(running)
        try:
            while not (await asyncio.wait([awaited], timeout=_POLL_SECONDS))[0]:
                await check()
            return awaited.result()
        except MemoryError:
            raise Refusal(400, "this needs more memory than the server has (--memory)") from None
        finally:
            awaited.cancel()
            _stop(sandbox, running)


async def _check_client(request: Request | None) -> None:
    if request and await request.is_disconnected():
        raise Refusal(400, "the client has left")


def _stop(sandbox: Sandbox, running: Future[Any]) -> None:
    """Interrupt a call again and again until it ends."""
    if not running.done():
        sandbox.stop()
        asyncio.get_running_loop().call_later(_POLL_SECONDS, _stop, sandbox, running)
