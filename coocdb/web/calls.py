"""Runs the calls of requests on threads, within the server's limits."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa
from starlette.requests import Request

from coocdb.errors import collecting_notices
from coocdb.options.serve import ServeOptions
from coocdb.runtime.progress import reporting_to
from coocdb.storage.user_sql.sandbox import Sandbox
from coocdb.store import Store
from coocdb.web.failures import Refusal, for_client

Result = TypeVar("Result")

_READERS = 16
_POLL_SECONDS = 0.1
_MOST_ANSWER_BYTES = 200 * 10**6


class Calls:
    """Each call runs in a sandbox, and is stopped when its client leaves."""

    def __init__(self, store: Store, options: ServeOptions) -> None:
        self.store, self.options = store, options
        self.progress: dict[str, Any] | None = None  # of the change that is under way
        self._readers = ThreadPoolExecutor(_READERS, "coocdb-read")
        self._writer = ThreadPoolExecutor(1, "coocdb-change")

    async def read(self, request: Request, call: Callable[[], Result]) -> Result:
        """The call's notices are left in the state of the request."""
        deadline = time.monotonic() + self.options.time_limit
        return await self._run(request, call, self._readers, deadline, lambda *_: None)

    async def change(self, request: Request, call: Callable[[], Result]) -> Result:
        """A change has no limit on its time, and shows its progress to all."""

        def report(description: str, done: int, total: int | None) -> None:
            self.progress = {"description": description, "done": done, "total": total}

        def changing() -> Result:
            report("Starting", 0, None)
            try:
                return call()
            finally:
                self.progress = None

        return await self._run(request, changing, self._writer, float("inf"), report)

    def rows(self, ask: Callable[[int], pa.Table], limit: int | None) -> pa.Table:
        """What `ask` gives for a limit, unless that is more than an answer may hold."""
        most = self.options.max_rows
        rows = ask(most + 1 if limit is None else min(limit, most + 1))
        self._check_size(len(rows), rows.nbytes)
        return rows

    def sql(self, query: str, parameters: Any = None, limit: int | None = None) -> pa.Table:
        def ask(limit: int) -> pa.Table:
            with self.store.sql_batches(query, parameters, limit=limit) as reader:
                return self.gathered(reader)

        return self.rows(ask, limit)

    def gathered(self, reader: pa.RecordBatchReader) -> pa.Table:
        batches, nbytes = [], 0
        for batch in reader:
            batches.append(batch)
            self._check_size(0, nbytes := nbytes + batch.nbytes)
        return pa.Table.from_batches(batches, reader.schema)

    def shown(self, notices: list[str]) -> list[str]:
        return [for_client(each, self.store.path) for each in dict.fromkeys(notices)]

    def _check_size(self, rows: int, nbytes: int) -> None:
        if rows > self.options.max_rows or nbytes > _MOST_ANSWER_BYTES:
            raise Refusal(
                400,
                f"an answer may hold at most {self.options.max_rows:,} rows (--max-rows) and "
                f"{_MOST_ANSWER_BYTES // 10**6} MB. Give a `limit`, or ask for less",
            )

    async def _run(
        self,
        request: Request,
        call: Callable[[], Result],
        pool: ThreadPoolExecutor,
        deadline: float,
        report: Callable[[str, int, int | None], None],
    ) -> Result:
        sandbox = Sandbox()

        def advance(description: str, done: int, total: int | None) -> None:
            sandbox.check()  # for the steps that run no SQL
            report(description, done, total)

        def sandboxed() -> Result:
            with sandbox.applied(), reporting_to(advance), collecting_notices() as notices:
                result = call()
            request.state.notices = self.shown(notices)
            return result

        running = pool.submit(sandboxed)
        awaited = asyncio.wrap_future(running)
        try:
            while not (await asyncio.wait([awaited], timeout=_POLL_SECONDS))[0]:
                if await request.is_disconnected():
                    raise Refusal(400, "the client has left")
                if time.monotonic() > deadline:
                    raise Refusal(
                        503,
                        f"this was stopped after {self.options.time_limit:g} s (--time-limit). "
                        "Ask for less, or use the command line",
                    )
            return awaited.result()
        except MemoryError:
            raise Refusal(400, "this needs more memory than the server has (--memory)") from None
        finally:
            awaited.cancel()
            _stop(sandbox, running)


def _stop(sandbox: Sandbox, running: Future[Any]) -> None:
    if not running.done():
        sandbox.stop()
        asyncio.get_running_loop().call_later(_POLL_SECONDS, _stop, sandbox, running)
