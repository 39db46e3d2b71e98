"""The writer's side of Dask: running tasks, and telling why one failed."""

import asyncio
import logging
import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from coocdb.errors import Error, notify
from coocdb.options.arguments import refuse
from coocdb.runtime.extras import require
from coocdb.runtime.parallel import Item, Result
from coocdb.runtime.progress import track
from coocdb.writes.cluster.worker import SAME_VERSIONS, CheckedCall, is_stalled

_CONNECT_SECONDS = 10
_POLL_SECONDS = 1
_FAN_IN = 16  # how many results one task combines


@contextmanager
def connect(scheduler: Any, wait: float) -> Iterator["Cluster"]:
    """Connect to a scheduler, which is given by its address or as a `Client`."""
    distributed = require("distributed", "dask", "--scheduler")
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            if not isinstance(scheduler, str) and not hasattr(scheduler, "scheduler_address"):
                refuse("--scheduler", "an address or a distributed.Client", scheduler)
            # Silence Dask, which would log a traceback for each failure that we report anyway.
            for logger in map(logging.getLogger, ("distributed", "distributed.client")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
            timeout = min(max(wait, 1), _CONNECT_SECONDS)
            try:
                client = distributed.Client(scheduler, timeout=timeout, set_as_default=False)
            except (OSError, ValueError) as error:
                raise Error(f"cannot reach the Dask scheduler at {scheduler}: {error}") from error
            stack.enter_context(client)
        yield Cluster(client, wait)


class Cluster:
    """Runs tasks on Dask. Tasks leave their data in files, so it outlives a lost worker."""

    def __init__(self, client: Any, wait: float) -> None:
        self._client, self._wait = client, wait
        self._dumps = require("cloudpickle", "dask", "--scheduler").dumps
        self._address = client.scheduler.address if client.scheduler else "the client"

    def threads(self) -> int:
        """Return how many threads all the workers have now."""
        with self._explaining_failures():
            return sum(self._client.nthreads().values())

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], description: str = ""
    ) -> list[Result]:
        """Run a task for each item. Items and results pass the scheduler, so they must be small."""
        futures: deque[Any] = deque()
        try:
            for item in items:
                futures.append(self._submit(function, item))
            steps: Iterable[int] = range(len(futures))
            if description:
                steps = track(steps, description, len(futures), lambda _: 1)
            return [self._result(futures.popleft()) for _ in steps]
        finally:
            for future in futures:
                future.release()

    def run(self, function: Callable[[Item], Result], item: Item) -> Result:
        return self.map(function, [item])[0]

    def reduce(self, function: Callable[[Sequence[Item]], Item], items: Sequence[Item]) -> Item:
        """Combine items, a few in each task, until one is left."""
        while len(items) > 1:
            items = self.map(function, in_groups(items))
        return items[0]

    def on_every_worker(self, function: Callable[[Item], Result], item: Item) -> list[Result]:
        """Call a function on each worker, and return the results of those that are still alive."""
        # An ordinary task comes first, since it waits for a worker or has one started.
        results = [self.run(function, item)]
        with self._explaining_failures():
            call = self._call(function, item)
            for answer in self._client.run(pickle.loads, call, on_error="return").values():
                if not isinstance(answer, Exception):
                    results.append(answer[0])
                elif not isinstance(answer, OSError):  # an OSError means that the worker has died
                    raise answer
        return results

    def _call(self, function: Callable[[Any], Any], item: Any) -> bytes:
        """Pickle a call, which is made when a task unpickles it.

        If Dask itself unpickled our functions, a worker that lacks them would crash. This way only
        the task fails.
        """
        call: bytes = self._dumps(CheckedCall(function, item))
        return call

    def _submit(self, function: Callable[[Any], Any], item: Any) -> Any:
        with self._explaining_failures(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            task = partial(pickle.loads, self._call(function, item))
            return self._client.submit(task, key=f"coocdb-{uuid.uuid4().hex}")

    def _result(self, future: Any) -> Any:
        try:
            result, notices = self._awaited(future)
        finally:
            future.release()
        for notice in notices:
            notify(notice)
        return result

    def _awaited(self, future: Any) -> Any:
        """Wait for a task's result, and give up if the cluster has no worker that can run it.

        This polls, since a timeout of Dask's own would cancel all later fetches of the client.
        """
        with self._explaining_failures():
            gathering = self._client.gather(future, asynchronous=True)
            fetched = asyncio.run_coroutine_threadsafe(gathering, self._client.loop.asyncio_loop)
            had_workers_at = asked_at = time.monotonic()
            was_stalled = False
            while not wait([fetched], _POLL_SECONDS).done:
                if self.threads():
                    had_workers_at = time.monotonic()
                elif time.monotonic() - had_workers_at > self._wait:
                    raise Error(
                        f"the Dask scheduler at {self._address} has no workers, so nothing "
                        f"was added. Start some with: dask worker {self._address}"
                    )
                if time.monotonic() - asked_at > self._wait:  # seldom, as every worker is asked
                    asked_at, was_stalled = time.monotonic(), self._check_memory(was_stalled)
            return fetched.result()

    def _check_memory(self, was_stalled: bool) -> bool:
        """Tell whether all workers are stalled, and give up if they were at the last check too."""
        are_stalled = {*self._client.run(is_stalled, on_error="ignore").values()} == {True}
        if are_stalled and was_stalled:
            raise Error(
                f"all Dask workers at {self._address} are paused for lack of memory, so nothing "
                "was added. Restart them with a higher `dask worker --memory-limit`"
            )
        return are_stalled

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        """Turn Dask's exceptions into errors that say whether the scheduler or a task failed."""
        try:
            yield
        except Error:
            raise
        except (Exception, CancelledError) as error:
            # A task's own failures with files are coocdb errors, so an OSError is the connection's.
            outcome = f"at {self._address}, so nothing was added"
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise Error(f"lost the Dask scheduler {outcome}") from error
            hint = f". {SAME_VERSIONS}" if isinstance(error, ImportError | AttributeError) else ""
            raise Error(f"a task failed on the Dask cluster {outcome}: {error}{hint}") from error


def in_groups(items: Sequence[Item]) -> list[Sequence[Item]]:
    """Cut items into groups of as many as one task combines."""
    return [items[start : start + _FAN_IN] for start in range(0, len(items), _FAN_IN)]
